//! Moving through the diff. Each motion sets the cursor and its row on screen, and the rest of the
//! view follows from those.

use super::layout::Row;
use super::{Block, DiffPane, Position, RowKey};
use crate::cockpit::view_model::ViewModel;

/// The rows kept between the cursor and the edge that it moves towards.
const SCROLL_MARGIN: usize = 5;
/// The cursor passes over a card in one step, so it looks this far for the card's end.
const MAX_CARD_ROWS: usize = 24;

impl DiffPane {
    fn scroll_margin(&self) -> usize {
        SCROLL_MARGIN.min(self.height.saturating_sub(1) / 3)
    }

    /// Moves the cursor by at least `rows`, to where it can rest. Returns how far it came.
    fn advance(&mut self, model: &ViewModel, rows: usize, forward: bool) -> usize {
        let ahead: Vec<Position> = self
            .walk(model, self.cursor, forward)
            .take(rows + MAX_CARD_ROWS)
            .collect();
        let mut distance = 0;
        for (index, at) in ahead.into_iter().enumerate() {
            if distance < rows && self.layout(model, at.block).can_hold_cursor(at.row) {
                self.cursor = at;
                distance = index + 1;
            }
        }
        distance
    }

    /// Moves by one row. The view scrolls only near its edge.
    pub(super) fn step(&mut self, model: &ViewModel, forward: bool) {
        let distance = self.advance(model, 1, forward);
        let margin = self.scroll_margin();
        if forward {
            let below = self.walk(model, self.cursor, true).take(margin).count();
            self.y = (self.y + distance).min(self.height.saturating_sub(1) - below);
        } else {
            self.y = self.y.saturating_sub(distance).max(margin);
        }
        self.update_visible(model);
    }

    /// Moves the view and the cursor together.
    pub(super) fn scroll(&mut self, model: &ViewModel, rows: usize, forward: bool) {
        let overshoot = self.advance(model, rows, forward).saturating_sub(rows);
        self.y = if forward {
            self.y + overshoot
        } else {
            self.y.saturating_sub(overshoot)
        };
        self.fill_screen(model);
    }

    /// Scrolls back if there is empty space past the end, and there are rows above to show.
    fn fill_screen(&mut self, model: &ViewModel) {
        let bottom = self.height.saturating_sub(1);
        let below = self.walk(model, self.cursor, true).take(bottom).count();
        self.y = self.y.max(bottom - below);
        self.update_visible(model);
    }

    /// Puts the cursor at `at`, on screen row `y`. From a gap it goes on to the next row, and from
    /// inside a card back to the card's top.
    pub fn place_cursor(&mut self, model: &ViewModel, at: Position, y: usize) {
        self.cursor = at;
        self.y = y;
        if !self.layout(model, at.block).can_hold_cursor(at.row) {
            let forward = self.block() == Some(Block::Gap);
            let distance = self.advance(model, 1, forward);
            self.y = if forward {
                y + distance
            } else {
                y.saturating_sub(distance)
            };
        }
        self.update_visible(model);
    }

    /// Goes to `at`, and scrolls only if it is not well in view.
    pub(super) fn reveal(&mut self, model: &ViewModel, at: Position) {
        match self.visible.iter().position(|row| row.at == at) {
            Some(y) if y + self.scroll_margin() < self.height => self.place_cursor(model, at, y),
            _ => {
                self.place_cursor(model, at, self.height / 3);
                self.fill_screen(model);
            }
        }
    }

    /// Brings a block to the top of the screen, under its heading if that comes just before.
    pub fn go_to_block(&mut self, model: &ViewModel, block: usize) {
        let previous = self.outline.blocks().get(block.wrapping_sub(1));
        let y = usize::from(matches!(previous, Some(Block::File(_) | Block::Chapter(_))));
        self.place_cursor(model, Position { block, row: 0 }, y);
        self.fill_screen(model);
    }

    /// Shows the end, with the cursor on the last row of the diff and not on the note below it.
    pub fn go_to_bottom(&mut self, model: &ViewModel) {
        self.go_to_end(model);
        if self.block() == Some(Block::End) && !self.is_in_triage() {
            let distance = self.advance(model, 1, false);
            self.y = self.y.saturating_sub(distance);
            self.update_visible(model);
        }
    }

    /// Goes to the note at the end of the diff.
    pub fn go_to_end(&mut self, model: &ViewModel) {
        let block = self.outline.blocks().len().saturating_sub(1);
        let row = self.layout(model, block).rows.len() - 1;
        self.place_cursor(
            model,
            Position { block, row },
            self.height.saturating_sub(1),
        );
    }

    /// Goes to the next or previous block that `is_wanted`, and returns whether there is one. From
    /// inside a block, the previous one is its own start.
    pub fn jump(
        &mut self,
        model: &ViewModel,
        forward: bool,
        is_wanted: impl Fn(Block) -> bool,
    ) -> bool {
        let Position { block, row } = self.cursor;
        let blocks = self.outline.blocks();
        let found = if forward {
            (block + 1..blocks.len()).find(|index| is_wanted(blocks[*index]))
        } else {
            (0..block + usize::from(row > 0)).rfind(|index| is_wanted(blocks[*index]))
        };

        let Some(block) = found else { return false };
        self.go_to_block(model, block);
        true
    }

    /// Goes to a row of a hunk. It unfolds the hunk, and leaves triage if that does not show it.
    pub fn go_to(&mut self, model: &ViewModel, hunk: usize, key: &RowKey) {
        let is_shown = self.outline.position(Block::Hunk(hunk)).is_some();
        if !is_shown || self.outline.is_hunk_folded(model, hunk) {
            self.rearrange(model, |pane| {
                let outline = &mut pane.outline;
                if outline
                    .queue
                    .as_ref()
                    .is_some_and(|queue| !queue.contains(&hunk))
                {
                    outline.queue = None;
                }
                if let Some(only) = &mut outline.only {
                    only.insert(hunk);
                }
                outline.unfold(model, hunk);
            });
        }

        if let Some(block) = self.outline.position(Block::Hunk(hunk)) {
            self.unfold_row(model, block, key);
            let row = self.layout(model, block).row_of(key).unwrap_or(0);
            self.reveal(model, Position { block, row });
            self.show_whole_card(model);
        }
    }

    /// Brings a hunk to the top of the screen, and unfolds it if need be.
    pub fn show_hunk(&mut self, model: &ViewModel, hunk: usize) {
        self.go_to(model, hunk, &RowKey::Header);
        self.go_to_block(model, self.cursor.block);
    }

    /// If the cursor is on a card, scrolls so that all of it shows, with some of its code above.
    fn show_whole_card(&mut self, model: &ViewModel) {
        let layout = self.layout(model, self.cursor.block);
        let rows = &layout.rows[self.cursor.row..];
        let is_card_end = |row: &Row| matches!(row, Row::Card(card) if card.is_last);
        if let Some(Row::Card(_)) = rows.first()
            && let Some(last) = rows.iter().position(is_card_end)
        {
            let lowest = self.height.saturating_sub(last + 1);
            self.y = self.y.max(self.height / 3).min(lowest);
            self.update_visible(model);
        }
    }

    /// Goes to a file's header, leaving triage if need be.
    pub fn go_to_file(&mut self, model: &ViewModel, file: usize) {
        if self.outline.position(Block::File(file)).is_none() {
            self.rearrange(model, |pane| {
                pane.outline.queue = None;
                if let Some(only) = &mut pane.outline.only {
                    only.extend(model.shown().index.of_file(file));
                }
            });
        }
        if let Some(block) = self.outline.position(Block::File(file)) {
            self.go_to_block(model, block);
        }
    }

    /// Goes to a card under a file's header.
    pub fn go_to_file_card(&mut self, model: &ViewModel, file: usize, key: &RowKey) {
        if self.outline.position(Block::File(file)).is_none() {
            self.go_to_file(model, file);
        }
        if let Some(block) = self.outline.position(Block::File(file)) {
            let row = self.layout(model, block).row_of(key).unwrap_or(0);
            self.reveal(model, Position { block, row });
            self.show_whole_card(model);
        }
    }

    /// Whether the cursor's own block has the row `key`, further down.
    pub fn is_below_cursor(&self, key: &RowKey) -> bool {
        self.cursor_row()
            .is_some_and(|cursor| cursor.layout.row_of(key) > Some(cursor.at.row))
    }

    /// The file that the cursor is in, or else the next one below it.
    pub fn file_from_cursor(&self, model: &ViewModel) -> Option<usize> {
        let mut blocks = self.outline.blocks().iter().skip(self.cursor.block);
        blocks.find_map(|block| block.file(model))
    }

    /// Goes to a fraction of the way down, as a click on the scrollbar does.
    pub(super) fn go_to_fraction(&mut self, model: &ViewModel, fraction: f64) {
        let offsets = self.outline.offsets();
        let total = offsets.last().copied().unwrap_or(0);
        let line = (total as f64 * fraction) as usize;
        let next_block = offsets.partition_point(|offset| *offset <= line);
        if next_block == 0 || next_block == offsets.len() {
            self.go_to_end(model);
            return;
        }

        let block = next_block - 1;
        let row = (line - offsets[block]).min(self.layout(model, block).rows.len() - 1);
        self.place_cursor(model, Position { block, row }, self.height / 3);
        self.fill_screen(model);
    }
}
