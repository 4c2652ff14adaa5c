//! Keeps the user's place in the whole change, while the panes show a part of its history.

use std::mem;
use std::sync::Arc;

use super::diff::DiffPane;
use super::hunks::HunksPane;
use super::{PaneId, Panes};
use crate::change::Folds;
use crate::cockpit::view_model::ViewModel;

pub(super) struct SetAside {
    diff: DiffPane,
    hunks: HunksPane,
    /// The folds of the whole change, if they have arrived in the meantime.
    folds: Option<Arc<Folds>>,
}

impl Panes {
    /// Starts at the top of the diff that `model` now shows.
    pub fn start_history_diff(&mut self, model: &ViewModel, folds: Arc<Folds>) {
        let mut fresh = DiffPane::new();
        fresh.take_options_of(&self.diff);
        let diff = mem::replace(&mut self.diff, fresh);
        let hunks = mem::take(&mut self.hunks);
        self.whole_change.get_or_insert(SetAside {
            diff,
            hunks,
            folds: None,
        });

        self.focus = PaneId::Diff;
        self.findings.selected = None;
        self.diff.rearrange(model, |_| {});
        self.diff.set_folds(model, folds, false);
    }

    pub fn return_to_whole_change(&mut self, model: &ViewModel) {
        let Some(mut whole) = self.whole_change.take() else {
            return;
        };
        whole.diff.take_options_of(&self.diff);
        whole.diff.colours.forget_requests();
        self.diff = whole.diff;
        self.hunks = whole.hunks;

        self.diff.rearrange(model, |_| {});
        if let Some(folds) = whole.folds {
            self.diff.set_folds(model, folds, true);
        }
        self.diff.extend_triage_queue(model);
        if model.filter.only_changes != self.diff.outline.only.is_some() {
            self.diff.apply_only_changes(model);
        }
        self.follow_cursor(model);
    }

    /// Takes in the folds of the whole change. See [`DiffPane::set_folds`].
    pub fn set_folds(&mut self, model: &ViewModel, folds: Folds, keeps_screen: bool) {
        match &mut self.whole_change {
            Some(whole) => whole.folds = Some(Arc::new(folds)),
            None => self.diff.set_folds(model, Arc::new(folds), keeps_screen),
        }
    }
}
