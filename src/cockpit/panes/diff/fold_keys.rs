//! What opens and closes the folds inside hunks: keys, searches, jumps and the worker's answer.

use std::sync::Arc;

use super::folds::{Choice, Whitespace};
use super::layout::Row;
use super::{Block, DiffPane, Position, RowKey};
use crate::change::{Folds, Spacing, is_pure_rename};
use crate::cockpit::view_model::ViewModel;
use crate::model::Side;

impl DiffPane {
    /// Takes in the worker's answer. With `keeps_screen`, the hunks on screen stay as they are.
    pub fn set_folds(&mut self, model: &ViewModel, found: Arc<Folds>, keeps_screen: bool) {
        if found.is_empty() {
            return;
        }
        let cursor = self.line_at_cursor();
        let state = &mut self.outline.folds;
        state.found = found;
        if keeps_screen {
            state.held = self
                .visible
                .iter()
                .filter_map(|row| row.block.hunk())
                .collect();
        } else if let Some((hunk, side, number)) = cursor
            && let Some(index) = state.with_line(model, hunk, side, number)
        {
            // A bookmark has put the cursor there.
            state.choices.insert((hunk, index), Choice::Opened);
        }
        self.refresh(model, Block::is_hunk);
    }

    /// Goes on to the next setting for white space, and returns it.
    pub fn cycle_whitespace(&mut self, model: &ViewModel) -> Whitespace {
        let state = &mut self.outline.folds;
        state.whitespace = match state.whitespace {
            Whitespace::WhereItMatters => Whitespace::Hidden,
            Whitespace::Hidden => Whitespace::Shown,
            Whitespace::Shown => Whitespace::WhereItMatters,
        };
        state.held.clear();
        let found = &state.found;
        state
            .choices
            .retain(|(hunk, index), _| found.of_hunk(*hunk)[*index].spacing == Spacing::Same);
        self.refresh(model, Block::is_hunk);
        self.outline.folds.whitespace
    }

    /// Whether the cursor is on the one row of a fold or of a renamed file.
    pub fn is_on_fold(&self, model: &ViewModel) -> bool {
        self.cursor_row()
            .is_some_and(|row| match (row.row(), row.block) {
                (Row::Fold(_), _) => true,
                (Row::FileHeader, Block::File(file)) => {
                    is_pure_rename(&model.shown().index.files()[file])
                }
                _ => false,
            })
    }

    fn line_at_cursor(&self) -> Option<(usize, Side, u32)> {
        let (side, number) = self.cursor_row()?.code_lines().next()?.address();
        Some((self.hunk()?, side, number))
    }

    /// Opens or closes the fold that the cursor is on or in. Returns whether there is one.
    pub(super) fn toggle_fold_at_cursor(&mut self, model: &ViewModel) -> bool {
        let Some(hunk) = self.hunk() else {
            return false;
        };
        if let Some((_, side, number)) = self.line_at_cursor()
            && self.outline.folds.is_held(hunk)
            && self
                .outline
                .folds
                .with_line(model, hunk, side, number)
                .is_some()
        {
            self.outline.folds.held.remove(&hunk);
            self.refresh(model, Block::is_hunk);
            return true;
        }

        let layout = self.layout(model, self.cursor.block);
        let Some((row, fold)) = layout.fold_around(self.cursor.row) else {
            return false;
        };
        let choice = if fold.is_open {
            Choice::Closed { cards: fold.cards }
        } else {
            Choice::Opened
        };
        let y = self.y.saturating_sub(self.cursor.row - row);
        self.place_cursor(model, Position { row, ..self.cursor }, y);
        self.choose(model, hunk, fold.index, choice);
        true
    }

    pub(super) fn open_for_search(&mut self, model: &ViewModel, hunk: usize, index: usize) {
        let state = &mut self.outline.folds;
        let before = state.choices.get(&(hunk, index)).copied();
        state.opened_by_search = Some(((hunk, index), before));
        self.choose(model, hunk, index, Choice::Opened);
    }

    /// Leaves open what earlier searches have opened, as a new one starts.
    pub fn keep_search_folds(&mut self) {
        self.outline.folds.opened_by_search = None;
    }

    /// Closes the fold that a search opened while its text was still being typed.
    pub fn close_search_fold(&mut self, model: &ViewModel) {
        let state = &mut self.outline.folds;
        let Some((fold, before)) = state.opened_by_search.take() else {
            return;
        };
        match before {
            Some(choice) => state.choices.insert(fold, choice),
            None => state.choices.remove(&fold),
        };
        self.refresh(model, Block::is_hunk);
    }

    fn choose(&mut self, model: &ViewModel, hunk: usize, index: usize, choice: Choice) {
        self.outline.folds.choices.insert((hunk, index), choice);
        self.refresh(model, |block| block == Block::Hunk(hunk));
    }

    /// Opens the folds that hide a line, or the lines that a card is about. `block` is a position
    /// in the outline.
    pub fn unfold_row(&mut self, model: &ViewModel, block: usize, key: &RowKey) {
        let Some(hunk) = self
            .outline
            .blocks()
            .get(block)
            .and_then(|block| block.hunk())
        else {
            return;
        };
        let layout = self.layout(model, block);
        for (row, fold) in layout.folds() {
            let is_wanted = match key {
                RowKey::Line(..) => layout.row_of(key) == Some(row),
                RowKey::Card(_) => fold.cards > 0,
                _ => false,
            };
            if is_wanted && !fold.is_open {
                self.choose(model, hunk, fold.index, Choice::Opened);
            }
        }
    }

    /// Unfolds the renamed files among `hunks` that have got a card.
    pub fn unfold_cited_renames(&mut self, model: &ViewModel, hunks: impl Iterator<Item = usize>) {
        let index = model.shown().index;
        for hunk in hunks {
            let file = index.file_number(hunk);
            if is_pure_rename(&index.files()[file])
                && !self.is_in_triage()
                && !self.outline.is_file_folded(model, file)
                && self.outline.position(Block::Hunk(hunk)).is_none()
            {
                self.rearrange(model, |_| {});
                return;
            }
        }
    }
}
