//! Starts an agent's fix or shows it, and reports what the engine answers.
//!
//! A fix runs while the user reads, so nothing here opens a page unless a key has asked for it.

use crate::cockpit::actions::Action;
use crate::cockpit::app::App;
use crate::cockpit::overlays::{PatchPage, StartFixPage, TakePatchPage};
use crate::cockpit::state::{State, Undo};
use crate::engine::{Command, FixCommand, FixUpdate};
use crate::model::{Head, UserError, join_with_and, pluralize};

/// More files than this are counted, and not named.
const MAX_NAMED_FILES: usize = 3;

pub fn open(app: &mut App) {
    let model = &app.state.model;
    let latest = model.review.fixes.latest();
    if latest.is_some_and(|fix| !fix.is_for_earlier_revision || !model.has_accepted_findings()) {
        show_patch(app);
    } else {
        let question = StartFixPage::open(None, &mut app.state);
        app.overlays.open_page(question);
    }
}

pub fn show_patch(app: &mut App) {
    if app.state.model.review.fixes.latest().is_some() {
        app.state.send(Command::Fix(FixCommand::Refresh));
        app.overlays.open_page(PatchPage::default());
    } else {
        let key = app.state.model.keymap.label(Action::AgentFix);
        app.state.inform(format!(
            "There is no patch yet; {key} has an agent make one"
        ));
    }
}

pub fn cancel(state: &mut State) {
    if state.model.review.fixes.running().is_some() {
        state.send(Command::Fix(FixCommand::Cancel));
        state.inform("Stopping the fix");
    } else {
        state.inform("No fix is running");
    }
}

pub fn on_update(app: &mut App, update: FixUpdate) {
    let state = &mut app.state;
    match update {
        FixUpdate::Planned(plan) => {
            // The terms of a question must not change while the user is reading them.
            if let Some(page) = app.overlays.page_mut::<StartFixPage>()
                && page.plan.is_none()
            {
                page.plan = Some(plan);
            }
        }
        FixUpdate::Refused(error) => state.warn(format!("The fix did not start: {error}")),
        FixUpdate::Activity(text) => state.model.fix.activity = text,
        FixUpdate::Ended | FixUpdate::Interrupted => {
            app.stale.review = true;
            if app.overlays.page::<PatchPage>().is_none() {
                announce_ending(state);
            }
            super::leave::on_idle(app);
        }
        FixUpdate::Refreshed(Ok(())) => {}
        FixUpdate::Refreshed(Err(error)) => state.warn(error.to_string()),
        FixUpdate::Checked(result) => {
            if let Some(page) = app.overlays.page_mut::<TakePatchPage>() {
                page.error = result.err();
            }
        }
        FixUpdate::Applied(result) => on_applied(state, result),
        FixUpdate::Undone(result) => on_undone(state, result),
    }
}

fn announce_ending(state: &mut State) {
    let Some(fix) = state.model.review.fixes.latest() else {
        return;
    };
    let key = state.model.keymap.label(Action::AgentFix);
    let more = if fix.result.is_some() {
        "shows the patch"
    } else {
        "says more"
    };
    let message = format!("{}. {key} {more}", fix.headline());
    state.inform(message);
}

fn on_applied(state: &mut State, result: Result<Vec<String>, UserError>) {
    match result {
        Ok(paths) => {
            state.writes.undo_history.push(Undo::Patch);
            let key = state.model.keymap.label(Action::Undo);
            let mut files = file_list(&paths);
            if state.model.review.info.head == Head::Index {
                files += ", but not staged";
            }
            state.inform(format!("Applied to {files} ({key} undoes)"));
        }
        Err(error) => state.warn(format!("Nothing was written: {error}")),
    }
}

fn on_undone(state: &mut State, result: Result<Vec<String>, UserError>) {
    match result {
        Ok(paths) => {
            // The next `U` must not reach past this patch to an earlier one.
            state
                .writes
                .undo_history
                .retain(|undo| *undo != Undo::Patch);
            state.inform(format!("Undid the patch in {}", file_list(&paths)));
        }
        Err(error) => state.warn(format!("Nothing was undone: {error}")),
    }
}

fn file_list(paths: &[String]) -> String {
    if paths.len() > MAX_NAMED_FILES {
        pluralize(paths.len(), "file")
    } else {
        join_with_and(paths)
    }
}
