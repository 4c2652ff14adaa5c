//! Divides the change among the cells of the heat strip, which `bars::heat` draws.

use super::diff::Block;
use crate::cockpit::view_model::{HeatLevel, ProofState, ViewModel};

/// The columns that are kept for the margin, the brackets and the count of what needs the user.
const RESERVED_COLUMNS: usize = 27;
/// In a small change, each hunk takes this many cells.
const MAX_CELLS_PER_HUNK: usize = 3;

#[derive(Default)]
pub struct HeatStrip {
    cells: Vec<HeatLevel>,
    /// For each cell, one of its entries that has a reproduced finding.
    reproduced: Vec<Option<usize>>,
    /// The screen width and the model's generation that the cells were made for.
    made_for: (u16, u64),
}

impl HeatStrip {
    pub fn cells(&self) -> &[HeatLevel] {
        &self.cells
    }

    /// The first of the entries in `cell` that has a reproduced finding.
    fn reproduced_entry(&self, model: &ViewModel, cell: usize) -> Option<usize> {
        let proofs = &model.totals.proofs;
        let mut entries = entries_of(cell, self.cells.len(), proofs.len());
        entries.find(|entry| proofs[*entry] == Some(ProofState::Reproduced))
    }

    /// Whether a test has shown a defect in the part of the change that `cell` stands for.
    pub fn is_reproduced(&self, cell: usize) -> bool {
        self.reproduced[cell].is_some()
    }

    /// Works the cells out again if the review or the width has changed.
    pub fn update(&mut self, model: &ViewModel, width: u16) {
        if self.made_for == (width, model.generation) {
            return;
        }
        self.made_for = (width, model.generation);

        let heat = &model.totals.heat;
        let available = usize::from(width).saturating_sub(RESERVED_COLUMNS);
        let count = available.min(heat.len() * MAX_CELLS_PER_HUNK);
        self.cells = combine(heat, count);
        self.reproduced = (0..count)
            .map(|cell| self.reproduced_entry(model, cell))
            .collect();
    }

    /// The cell that stands for a block of the diff.
    pub fn cell_of(&self, model: &ViewModel, block: Block) -> Option<usize> {
        let last = self.cells.len().checked_sub(1)?;
        let totals = &model.totals;
        let block = block.in_whole_change(model)?;
        let entry = match block {
            Block::End => return Some(last),
            Block::Overview | Block::Gap => 0,
            Block::Chapter(chapter) => {
                totals.heat_starts[totals.chapters.get(&chapter)?.positions.start]
            }
            Block::File(file) => *totals.heat_starts.get(model.order.position(file)?)?,
            Block::Hunk(hunk) => {
                let file = model.review.index.file_number(hunk);
                let offset = hunk - model.review.index.of_file(file).start;
                totals.heat_starts.get(model.order.position(file)?)? + offset
            }
        };
        // The middle of the entry's share, which may be less than a cell or several.
        Some(((2 * entry + 1) * self.cells.len() / (2 * totals.heat.len())).min(last))
    }

    /// The block that a click on `cell` leads to: the worst of those that the cell stands for.
    pub fn block_at(&self, model: &ViewModel, cell: usize) -> Option<Block> {
        let totals = &model.totals;
        let level = self.cells.get(cell)?;
        let mut entries = entries_of(cell, self.cells.len(), totals.heat.len());
        let worst = entries.find(|entry| totals.heat[*entry] == *level);
        let entry = self.reproduced[cell].or(worst)?;

        let position = totals.heat_starts.partition_point(|start| *start <= entry) - 1;
        let file = model.order.files()[position];
        let hunk = model
            .review
            .index
            .of_file(file)
            .nth(entry - totals.heat_starts[position]);
        Some(hunk.map_or(Block::File(file), Block::Hunk))
    }
}

/// Spreads `heat` over `count` cells. Each gets the worst of the entries that fall in it.
fn combine(heat: &[HeatLevel], count: usize) -> Vec<HeatLevel> {
    let mut cells = Vec::with_capacity(count);
    for cell in 0..count {
        let levels = &heat[entries_of(cell, count, heat.len())];
        cells.push(levels.iter().copied().max().unwrap_or_default());
    }
    cells
}

/// The entries whose middle is in `cell`, or else the one entry that covers it.
fn entries_of(cell: usize, cells: usize, entries: usize) -> std::ops::Range<usize> {
    if cells > entries {
        let entry = (2 * cell + 1) * entries / (2 * cells);
        return entry..entry + 1;
    }
    let first_in = |cell: usize| (2 * cell * entries + cells - 1) / (2 * cells);
    first_in(cell)..first_in(cell + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_flagged_hunk_shows_however_many_share_its_cell() {
        for entries in [1, 7, 53, 54, 1000] {
            for flagged in 0..entries {
                let mut heat = vec![HeatLevel::Clear; entries];
                heat[flagged] = HeatLevel::Flagged;

                let cells = combine(&heat, 53);
                let middle = (2 * flagged + 1) * 53 / (2 * entries);
                assert_eq!(cells[middle], HeatLevel::Flagged, "{flagged} of {entries}");
            }
        }
    }
}
