//! Replying to a thread, resolving it and reopening it. Each only stores a draft, which `:submit`
//! sends.

use crate::cockpit::actions::Action;
use crate::cockpit::app::App;
use crate::cockpit::overlays::Editor;
use crate::cockpit::state::{AfterWrite, Draft, UndoStep};
use crate::model::{Annotation, Thread, ThreadAction, ThreadDraft};

/// Opens the editor on the reply to the selected thread.
pub fn reply(app: &mut App) {
    let Some(thread) = selected_thread(app) else {
        return;
    };
    let drafts = &app.state.model.review.annotations.drafts;
    let editor = match drafts.unsent_reply(&thread) {
        Some(draft) => Editor::new(Draft::Reply(draft.clone()), draft.text()),
        None => Editor::new(Draft::Reply(ThreadDraft::new(&thread)), ""),
    };
    app.overlays.open(editor);
}

/// Resolves an open thread, reopens a resolved one, or takes back the draft that would.
pub fn toggle_resolved(app: &mut App) {
    let Some(thread) = selected_thread(app) else {
        return;
    };
    let drafts = &app.state.model.review.annotations.drafts;
    let will_be_resolved = match drafts.unsent_resolution(&thread) {
        Some(draft) => draft.action == Some(ThreadAction::Resolve),
        None => thread.is_resolved,
    };
    set_resolved(app, !will_be_resolved);
}

/// Leaves the selected thread resolved, or open, after the next `:submit`.
pub fn set_resolved(app: &mut App, is_resolved: bool) {
    let Some(thread) = selected_thread(app) else {
        return;
    };
    let state = &mut app.state;
    // A draft that is still being saved would not be seen here, and the thread would get two.
    if state.writes.is_thread_draft_pending() {
        state.inform("Still saving; try again in a moment");
        return;
    }

    let drafts = &state.model.review.annotations.drafts;
    let previous = match drafts.unsent_resolution(&thread) {
        Some(draft) => draft.clone(),
        None => ThreadDraft::new(&thread),
    };
    let (action, message) = match (thread.is_resolved, is_resolved) {
        (false, true) => (Some(ThreadAction::Resolve), ":submit will resolve it"),
        (true, false) => (Some(ThreadAction::Reopen), ":submit will reopen it"),
        (false, false) => (None, "The thread stays open"),
        (true, true) => (None, "The thread stays resolved"),
    };
    let mut message = message.to_owned();
    if action.is_some() && thread.can_resolve == Some(false) {
        message += ", but the forge says that your token may not";
    }
    if action == previous.action {
        state.inform(message);
        return;
    }

    let annotation = Annotation::ThreadDraft(previous.with_action(action));
    let undo = UndoStep {
        description: "the change to the thread".into(),
        annotations: vec![Annotation::ThreadDraft(previous)],
        finding: None,
    };
    state.store(
        vec![annotation],
        Some(undo),
        AfterWrite::ThreadDrafted(message),
    );
}

fn selected_thread(app: &mut App) -> Option<Thread> {
    let thread = app.selected_thread().cloned();
    if thread.is_none() {
        let key = app.state.model.keymap.label(Action::NextThread);
        app.state
            .inform(format!("No thread is selected; {key} goes to the next"));
    }
    thread
}
