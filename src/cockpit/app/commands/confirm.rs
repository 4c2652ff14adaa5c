//! What happens when the store answers a write: the confirmation, the move to the next finding, or
//! the recovery from a failure.

use super::{selection, triage};
use crate::cockpit::actions::Action;
use crate::cockpit::app::App;
use crate::cockpit::overlays::{Editor, OverlayEvent};
use crate::cockpit::panes::diff::Block;
use crate::cockpit::state::{AfterWrite, Draft, Effect, PendingWrite, Undo};
use crate::model::{FindingId, UserError};

pub fn on_stored(app: &mut App, result: Result<(), UserError>) {
    app.layout();
    let Some(write) = app.state.writes.take_oldest() else {
        return;
    };
    if let Err(error) = result {
        recover(app, write);
        app.state.warn(format!("NOT saved: {error}"));
        return;
    }

    // A user who has gone on to something else in the meantime is left there.
    let may_move = !app.overlays.is_top_taking_text();
    match write.after {
        AfterWrite::Inform(message) | AfterWrite::ThreadDrafted(message) => {
            app.state.inform(message)
        }
        AfterWrite::TextSaved(..) => app.overlays.notify(OverlayEvent::TextSaved, &mut app.state),
        AfterWrite::Marked(message, id) => after_mark(app, &message, &id),
        AfterWrite::Seen(block) => {
            if may_move && block == app.state.panes.diff.block() {
                after_seen(app, block);
            }
        }
        AfterWrite::Undone(step) => {
            if may_move && let Some(id) = &step.finding {
                selection::go_to_finding(app, id);
            }
            app.state.inform(format!("Undid {}", step.description));
        }
    }
}

fn after_mark(app: &mut App, message: &str, id: &FindingId) {
    let is_still_selected = app.state.panes.findings.selected.as_ref() == Some(id);
    let mut has_moved = false;
    if is_still_selected && app.state.writes.is_idle() {
        has_moved = triage::advance(app);
    }

    let model = &app.state.model;
    let mut message = format!("{message} ({} undoes).", model.keymap.label(Action::Undo));
    if let Some(hidden) = triage::hidden_by_filter(model) {
        message += &format!(" {hidden}.");
    } else if !has_moved && model.queue.with_nits().is_empty() && !model.is_reviewing() {
        message += &format!(" {}.", triage::why_nothing_is_next(model));
    }
    if std::mem::take(&mut app.state.writes.has_ignored_key) {
        message += " The key after it came too soon, and did nothing.";
    }
    app.state.inform(message);
}

fn after_seen(app: &mut App, block: Option<Block>) {
    if app.state.panes.diff.is_in_triage() {
        triage::advance(app);
        return;
    }

    let state = &mut app.state;
    let was_file = block.is_some_and(Block::is_file);
    let is_next = |next: Block| next.is_file() || (!was_file && next.is_hunk());
    state.panes.diff.jump(&state.model, true, is_next);
    state.panes.follow_cursor(&state.model);
}

fn recover(app: &mut App, failed: PendingWrite) {
    app.state.writes.forget(&failed);
    match failed.after {
        AfterWrite::TextSaved(draft, text) => restore_text(app, *draft, text),
        AfterWrite::Undone(step) => app.state.writes.undo_history.push(Undo::Step(*step)),
        _ => {}
    }
}

/// Reopens the editor on a text that could not be stored. If the user closes it unchanged and the
/// write fails again, the text goes to the clipboard.
fn restore_text(app: &mut App, draft: Draft, text: String) {
    if app.overlays.position::<Editor>().is_some() {
        return;
    }

    let previous = app.state.writes.restored_text.replace(text.clone());
    if previous.as_ref() == Some(&text) {
        app.state.emit(Effect::Copy(text));
    } else {
        app.overlays.open(Editor::with_unsaved_text(draft, &text));
    }
}
