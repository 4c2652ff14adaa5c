//! Changing what the diff shows: folds, more context, the layout, and which hunks are on show.

use std::collections::HashSet;

use super::{Block, DiffPane};
use crate::cockpit::view_model::ViewModel;

const FIRST_CONTEXT_LINES: u32 = 10;
/// As an amount of context, this shows every line up to the next hunk.
const ALL_LINES: u32 = u32::MAX;

impl DiffPane {
    /// Lays its diff out as `other` does.
    pub fn take_options_of(&mut self, other: &Self) {
        self.geometry = other.geometry;
        self.height = other.height;
        self.outline.folds.whitespace = other.outline.folds.whitespace;
    }

    pub fn toggle_split(&mut self, model: &ViewModel) {
        self.rearrange(model, |pane| {
            pane.geometry.is_split = !pane.geometry.is_split
        });
    }

    pub fn toggle_wrap(&mut self, model: &ViewModel) {
        self.scroll_x = 0;
        self.rearrange(model, |pane| pane.geometry.wraps = !pane.geometry.wraps);
    }

    pub(super) fn toggle_fold(&mut self, model: &ViewModel) {
        if self.toggle_fold_at_cursor(model) {
            return;
        }
        self.rearrange(model, |pane| match pane.block() {
            Some(Block::Hunk(hunk)) => {
                let is_folded = pane.outline.is_hunk_folded(model, hunk);
                pane.outline.hunk_folds.insert(hunk, !is_folded);
            }
            Some(Block::File(file)) => {
                let is_folded = pane.outline.is_file_folded(model, file);
                pane.outline.file_folds.insert(file, !is_folded);
            }
            _ => {}
        });
    }

    /// Shows more context, three times as much each time: around the cursor's hunk or, from a
    /// file's header, around all its hunks.
    pub fn widen(&mut self, model: &ViewModel, file: usize) {
        let hunks = match self.hunk() {
            Some(hunk) => hunk..hunk + 1,
            None => model.shown().index.of_file(file),
        };
        self.rearrange(model, |pane| {
            for hunk in hunks {
                let current = pane.outline.context.get(&hunk);
                let lines = current.map_or(FIRST_CONTEXT_LINES, |lines| lines.saturating_mul(3));
                pane.outline.context.insert(hunk, lines);
            }
        });
    }

    pub fn toggle_whole_file(&mut self, model: &ViewModel, file: usize) {
        let hunks = model.shown().index.of_file(file);
        let is_whole = hunks
            .clone()
            .all(|hunk| self.outline.context.get(&hunk) == Some(&ALL_LINES));
        self.rearrange(model, |pane| {
            for hunk in hunks {
                if is_whole {
                    pane.outline.context.remove(&hunk);
                } else {
                    pane.outline.context.insert(hunk, ALL_LINES);
                }
            }
        });
    }

    /// Shows only the hunks that changed since the last review, if the filter says so.
    pub fn apply_only_changes(&mut self, model: &ViewModel) {
        let only = if model.filter.only_changes && model.shown_part().is_none() {
            model.review.revised_hunks()
        } else {
            None
        };
        if only != self.outline.only {
            self.rearrange(model, |pane| pane.outline.only = only);
        }
    }

    pub fn is_in_triage(&self) -> bool {
        self.outline.queue.is_some()
    }

    /// Adds the hunks that have come to need the user, at the end so that nothing moves.
    pub fn extend_triage_queue(&mut self, model: &ViewModel) {
        let Some(queue) = &self.outline.queue else {
            return;
        };
        let queued: HashSet<_> = queue.iter().collect();
        let mut new = model.triage_hunks();
        new.retain(|hunk| !queued.contains(hunk));
        if !new.is_empty() {
            self.rearrange(model, |pane| {
                pane.outline.queue.get_or_insert_default().extend(new)
            });
            // A user who waits at the end of the queue sees the new hunk come in above it.
            if self.block() == Some(Block::End) {
                self.go_to_end(model);
            }
        }
    }
}
