//! From a finding to its fix: `:apply` writes a suggestion, and `:fix` hands the work to the
//! author.

use super::selection;
use crate::cockpit::actions::Action;
use crate::cockpit::app::App;
use crate::cockpit::overlays::{ApplyPage, TaskPage};
use crate::cockpit::state::{Effect, State, Undo};
use crate::engine::Rewrite;
use crate::model::{Head, UserError};
use crate::report::{self, Filter};

pub fn preview_suggestion(app: &mut App) {
    let Some(id) = selection::finding_in_view(app) else {
        return;
    };
    let review = &app.state.model.review;
    let suggestion = review
        .findings
        .get(&id)
        .and_then(|finding| review.best_suggestion(finding));

    if suggestion.is_none() {
        app.state
            .inform("This finding has no suggestion that fits its lines");
    } else if review.info.head == Head::Patch {
        app.state
            .inform("You are reviewing a patch, so there is no work tree to write to");
    } else {
        app.overlays.open_page(ApplyPage { id });
    }
}

/// Reports a write to the work tree. The rewrite is `None` if the write was itself an undo.
pub fn on_undone(state: &mut State, result: Result<(), UserError>) {
    match result {
        Ok(()) => state.inform("Undid the suggestion in the work tree"),
        Err(error) => state.warn(format!("Nothing was written: {error}")),
    }
}

pub fn on_applied(state: &mut State, result: Result<Rewrite, UserError>) {
    match result {
        Ok(rewrite) => {
            state
                .writes
                .undo_history
                .push(Undo::Rewrite(Box::new(rewrite)));
            let key = state.model.keymap.label(Action::Undo);
            state.inform(format!("Applied to the work tree ({key} undoes)"));
        }
        Err(error) => state.warn(format!("Nothing was written: {error}")),
    }
}

pub fn copy_task(app: &mut App) {
    let report = report::report(&app.state.model.review, &Filter::default());
    let Some(text) = report::task(&report) else {
        app.state.inform(
            "There is nothing for the author to fix yet; accept a finding, or write a comment",
        );
        return;
    };
    app.state.emit(Effect::Copy(text.clone()));
    app.overlays.open_page(TaskPage { text });
    app.state
        .inform("Copied the task; `swisscheese show --format task` prints it too");
}
