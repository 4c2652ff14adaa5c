//! Which blocks the diff has, in which order: what is folded, what has more context, and the triage
//! queue.

use std::collections::HashMap;

use super::layout::{Block, Surroundings};
use crate::cockpit::model::Model;
use crate::model::Side;

#[derive(Default)]
pub struct Outline {
    blocks: Vec<Block>,
    /// How many lines come before each block and after the last, as the scrollbar reckons.
    offsets: Vec<usize>,
    /// How many files have their blocks.
    files: usize,
    /// In triage, the hunks on show. Those that are dealt with stay, so that nothing moves.
    pub queue: Option<Vec<usize>>,
    /// Otherwise, the only hunks on show.
    pub only: Option<std::collections::BTreeSet<usize>>,
    /// The user's own choices, which outrank seen marks and exclusions.
    pub file_folds: HashMap<usize, bool>,
    pub hunk_folds: HashMap<usize, bool>,
    /// How many more lines to show around a hunk.
    pub context: HashMap<usize, u32>,
}

impl Outline {
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    pub fn offsets(&self) -> &[usize] {
        &self.offsets
    }

    pub fn position(&self, block: Block) -> Option<usize> {
        self.blocks.iter().position(|own| *own == block)
    }

    pub fn rebuild(&mut self, model: &Model) {
        (self.blocks, self.offsets, self.files) = (Vec::new(), vec![0], 0);
        for hunk in self.queue.clone().unwrap_or_default() {
            self.push(
                model,
                [
                    Block::File(model.review.index.file_number(hunk)),
                    Block::Hunk(hunk),
                ],
            );
        }
        if self.queue.is_some() {
            self.push(model, [Block::End]);
        }
        self.extend(model);
    }

    /// Adds the files that have been loaded since the last call.
    pub fn extend(&mut self, model: &Model) {
        let loaded = model.review.index.files().len();
        if self.queue.is_some() {
            return;
        }
        for file in std::mem::replace(&mut self.files, loaded)..loaded {
            let (is_open, all) = (
                !self.is_file_folded(model, file),
                model.review.index.of_file(file),
            );
            let hunks: Vec<usize> = all.filter(|hunk| self.shows(*hunk)).collect();
            if self.only.is_none() || !hunks.is_empty() {
                self.push(
                    model,
                    std::iter::once(Block::File(file))
                        .chain(hunks.into_iter().filter(|_| is_open).map(Block::Hunk)),
                );
            }
        }
        // A change has its revision once it is whole.
        if self.blocks.is_empty() && !model.review.info.revision.is_empty() {
            self.push(model, [Block::End]);
        }
    }

    pub fn shows(&self, hunk: usize) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(&hunk))
    }

    fn push(&mut self, model: &Model, section: impl IntoIterator<Item = Block>) {
        if self.blocks.is_empty() {
            self.offsets = vec![0];
        }
        let gap = (!self.blocks.is_empty()).then_some(Block::Gap);
        for block in gap.into_iter().chain(section) {
            let hunk = if let Block::Hunk(hunk) = block {
                Some(model.review.index.hunk(hunk))
            } else {
                None
            };
            let lines = 1 + hunk.map_or(0, |hunk| hunk.old_lines.max(hunk.new_lines) as usize);
            self.offsets.push(self.offsets[self.blocks.len()] + lines);
            self.blocks.push(block);
        }
    }

    pub fn is_file_folded(&self, model: &Model, file: usize) -> bool {
        let (review, mut hunks) = (&model.review, model.review.index.of_file(file));
        let is_excluded = review.info.exclusion(&review.index.files()[file]).is_some();
        let by_default =
            || !hunks.is_empty() && (is_excluded || hunks.all(|hunk| review.is_seen(hunk)));
        self.queue.is_none()
            && self
                .file_folds
                .get(&file)
                .copied()
                .unwrap_or_else(by_default)
    }

    pub fn is_hunk_folded(&self, model: &Model, hunk: usize) -> bool {
        let by_default =
            || model.review.is_seen(hunk) && !(self.queue.is_some() && model.needs_me(hunk));
        self.hunk_folds
            .get(&hunk)
            .copied()
            .unwrap_or_else(by_default)
    }

    /// Two hunks share the lines between them, and the first takes its share first.
    pub fn surroundings(&self, model: &Model, hunk: usize) -> Surroundings {
        let (index, file) = (&model.review.index, model.review.index.file_number(hunk));
        let (siblings, lines) = (index.of_file(file), |hunk| {
            index.hunk(hunk).range(Side::New)
        });
        let length = model
            .texts
            .get(&file)
            .and_then(Option::as_ref)
            .map(|text| text.line_count());
        let wanted = |hunk| length.and(self.context.get(&hunk).copied()).unwrap_or(0);
        let after = |hunk: usize| {
            let next = if hunk + 1 < siblings.end {
                lines(hunk + 1).start
            } else {
                length.unwrap_or(0) + 1
            };
            wanted(hunk).min(next.saturating_sub(lines(hunk).end))
        };
        let follows = hunk > siblings.start && self.queue.is_none() && self.shows(hunk - 1);
        let gap = lines(hunk).start.saturating_sub(if follows {
            lines(hunk - 1).end + after(hunk - 1)
        } else {
            1
        });
        let own_gap = if hunk > siblings.start {
            lines(hunk).start.saturating_sub(lines(hunk - 1).end)
        } else {
            gap
        };
        let before = wanted(hunk).min(gap).min(own_gap);
        Surroundings {
            before,
            after: after(hunk),
            skipped: gap - before,
        }
    }
}
