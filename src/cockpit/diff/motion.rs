//! Moving through the diff.

use super::{Block, DiffPane, Position, Spot};
use crate::cockpit::model::Model;

/// Rows kept between the cursor and the edge that it moves towards.
const MARGIN: usize = 5;

impl DiffPane {
    fn margin(&self) -> usize {
        MARGIN.min(self.height.saturating_sub(1) / 3)
    }

    /// Moves the cursor by at least `rows`, to where it can rest. Returns how far it came.
    fn advance(&mut self, model: &Model, rows: usize, forward: bool) -> usize {
        // No card is longer than this.
        let ahead: Vec<Position> = self
            .walk(model, self.cursor, forward)
            .take(rows + 24)
            .collect();
        let mut travelled = 0;
        for (passed, at) in ahead.into_iter().enumerate() {
            if travelled < rows && self.layout(model, at.block).is_stop(at.row) {
                (self.cursor, travelled) = (at, passed + 1);
            }
        }
        travelled
    }

    /// One row on. The view follows only near its edge.
    pub fn step(&mut self, model: &Model, forward: bool) {
        let (travelled, margin, bottom) = (
            self.advance(model, 1, forward),
            self.margin(),
            self.height.saturating_sub(1),
        );
        if forward {
            let below = self.walk(model, self.cursor, true).take(margin).count();
            self.y = (self.y + travelled).min(bottom - below);
        } else {
            self.y = self.y.saturating_sub(travelled).max(margin);
        }
        self.look(model);
    }

    /// Moves view and cursor together.
    pub fn scroll(&mut self, model: &Model, rows: usize, forward: bool) {
        let travelled = self.advance(model, rows, forward);
        self.y = if forward {
            self.y + travelled.saturating_sub(rows)
        } else {
            self.y.saturating_sub(travelled.saturating_sub(rows))
        };
        self.fill(model);
    }

    /// Shows no void past the end while there are rows above.
    fn fill(&mut self, model: &Model) {
        let bottom = self.height.saturating_sub(1);
        let below = self.walk(model, self.cursor, true).take(bottom).count();
        self.y = self.y.max(bottom - below);
        self.look(model);
    }

    /// Puts the cursor at `at`, on screen row `y`.
    pub fn put(&mut self, model: &Model, at: Position, y: usize) {
        (self.cursor, self.y) = (at, y);
        if !self.layout(model, at.block).is_stop(at.row) {
            let is_gap = self.block() == Some(Block::Gap);
            let travelled = self.advance(model, 1, is_gap);
            self.y = if is_gap {
                y + travelled
            } else {
                y.saturating_sub(travelled)
            };
        }
        self.look(model);
    }

    /// Goes to `at`, and scrolls only if it is not well in view.
    pub fn reveal(&mut self, model: &Model, at: Position) {
        let in_view = self
            .visible
            .iter()
            .position(|row| row.at == at)
            .filter(|y| y + self.margin() < self.height);
        self.put(model, at, in_view.unwrap_or(self.height / 3));
        if in_view.is_none() {
            self.fill(model);
        }
    }

    /// Brings a block to the top of the screen.
    pub fn go_to_block(&mut self, model: &Model, block: usize) {
        let under_header = matches!(
            self.outline.blocks().get(block.wrapping_sub(1)),
            Some(Block::File(_))
        );
        self.put(model, Position { block, row: 0 }, usize::from(under_header));
        self.fill(model);
    }

    pub fn go_to_end(&mut self, model: &Model) {
        let block = self.outline.blocks().len().saturating_sub(1);
        let row = self.layout(model, block).rows.len() - 1;
        self.put(
            model,
            Position { block, row },
            self.height.saturating_sub(1),
        );
    }

    /// Goes to the next or previous block that `is_wanted`. From inside one, its own start is the
    /// previous.
    pub fn jump(
        &mut self,
        model: &Model,
        forward: bool,
        is_wanted: impl Fn(Block) -> bool,
    ) -> bool {
        let (Position { block, row }, blocks) = (self.cursor, self.outline.blocks());
        let found = match forward {
            true => (block + 1..blocks.len()).find(|at| is_wanted(blocks[*at])),
            false => (0..block + usize::from(row > 0)).rfind(|at| is_wanted(blocks[*at])),
        };
        found
            .inspect(|block| self.go_to_block(model, *block))
            .is_some()
    }

    /// Goes to a spot in a hunk, unfolding it, and leaving triage if the hunk is not in the queue.
    pub fn go_to(&mut self, model: &Model, hunk: usize, spot: &Spot) {
        if self.outline.position(Block::Hunk(hunk)).is_none()
            || self.outline.is_hunk_folded(model, hunk)
        {
            self.rearrange(model, |pane| {
                pane.outline.queue.take_if(|queue| !queue.contains(&hunk));
                pane.outline
                    .only
                    .iter_mut()
                    .for_each(|only| only.extend([hunk]));
                pane.outline
                    .file_folds
                    .insert(model.review.index.file_number(hunk), false);
                pane.outline.hunk_folds.insert(hunk, false);
            });
        }
        if let Some(block) = self.outline.position(Block::Hunk(hunk)) {
            let row = self.layout(model, block).row_of(spot).unwrap_or(0);
            self.reveal(model, Position { block, row });
        }
    }

    /// Goes to a file's header, leaving triage if need be.
    pub fn go_to_file(&mut self, model: &Model, file: usize) {
        if self.outline.position(Block::File(file)).is_none() {
            self.rearrange(model, |pane| {
                pane.outline.queue = None;
                pane.outline
                    .only
                    .iter_mut()
                    .for_each(|only| only.extend(model.review.index.of_file(file)));
            });
        }
        self.outline
            .position(Block::File(file))
            .into_iter()
            .for_each(|block| self.go_to_block(model, block));
    }

    /// Goes to a share of the way down, as a click on the scrollbar does.
    pub fn go_to_share(&mut self, model: &Model, share: f64) {
        let offsets = self.outline.offsets();
        let line = (offsets.last().copied().unwrap_or(0) as f64 * share) as usize;
        match offsets
            .partition_point(|offset| *offset <= line)
            .checked_sub(1)
            .filter(|block| block + 1 < offsets.len())
        {
            Some(block) => {
                let row = (line - offsets[block]).min(self.layout(model, block).rows.len() - 1);
                self.put(model, Position { block, row }, self.height / 3);
                self.fill(model);
            }
            None => self.go_to_end(model),
        }
    }
}
