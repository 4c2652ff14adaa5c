//! Switching the panes between the whole change and a part of its history.

use std::sync::Arc;

use super::{Effect, State};
use crate::cockpit::actions::Action;
use crate::cockpit::highlight::Request;
use crate::cockpit::view_model::{HistoryDiff, OpenDiff};

impl State {
    pub fn show_history_diff(&mut self, diff: Arc<HistoryDiff>) {
        let mut old_texts = Vec::new();
        for (number, file) in diff.comparison.files.iter().enumerate() {
            if let Some(text) = &file.compared.old_text {
                old_texts.push((diff.first_key + number, Arc::clone(text)));
            }
        }
        self.emit(Effect::Highlighter(Request::OldTexts(old_texts)));

        self.navigation.forget_jumps();
        let folds = Arc::clone(&diff.comparison.folds);
        self.model.open_diff = Some(OpenDiff::new(diff));
        self.model.refresh();
        self.panes.start_history_diff(&self.model, folds);
    }

    /// Goes back to where the user was in the whole change, and stops waiting for anything else.
    pub fn show_whole_change(&mut self) {
        self.model.history.wanted = None;
        if self.model.open_diff.take().is_some() {
            self.navigation.forget_jumps();
            self.model.refresh();
            self.panes.return_to_whole_change(&self.model);
        }
    }

    /// Shows the whole change, because the part of the history on screen does not have `what`.
    pub fn leave_history_for(&mut self, what: &str) {
        let Some(part) = self.model.shown_part() else {
            return;
        };
        let title = self.model.history.title(part);
        let action = if self.model.history.commit(part).is_some() {
            Action::Commits
        } else {
            Action::Changes
        };
        let key = self.model.keymap.label(action);
        self.show_whole_change();
        self.inform(format!(
            "{what} is not in {title}, so this is the whole change; {key} goes back"
        ));
    }
}
