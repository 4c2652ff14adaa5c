//! Which blocks the diff has, and in which order. It is cheap to rebuild, since it lays nothing
//! out.

use std::collections::{BTreeSet, HashMap};

use super::folds::{FoldState, is_quiet_rename};
use crate::change::{Chapter, is_pure_rename};
use crate::cockpit::view_model::ViewModel;
use crate::model::Side;

/// The diff is a list of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Block {
    /// The short overview at the top.
    Overview,
    /// The heading of a chapter.
    Chapter(Chapter),
    /// The empty row between two files.
    Gap,
    /// A file's header.
    File(usize),
    Hunk(usize),
    /// The end of the change or of the queue, with the decision.
    End,
}

impl Block {
    pub fn is_file(self) -> bool {
        matches!(self, Self::File(_))
    }

    /// Whether it is a note about the change, and no part of its diff.
    pub fn is_note(self) -> bool {
        matches!(self, Self::Overview | Self::Chapter(_) | Self::End)
    }

    pub fn is_hunk(self) -> bool {
        matches!(self, Self::Hunk(_))
    }

    pub fn hunk(self) -> Option<usize> {
        match self {
            Self::Hunk(hunk) => Some(hunk),
            _ => None,
        }
    }

    /// The block of the whole change that is nearest to this one.
    pub fn in_whole_change(self, model: &ViewModel) -> Option<Self> {
        let shown = model.shown();
        if shown.history_diff().is_none() {
            return Some(self);
        }
        match self
            .hunk()
            .and_then(|hunk| shown.overlap(hunk).hunks.first().copied())
        {
            Some(hunk) => Some(Self::Hunk(hunk)),
            None => shown.file_in_review(self.file(model)?).map(Self::File),
        }
    }

    /// The file that the block belongs to.
    pub fn file(self, model: &ViewModel) -> Option<usize> {
        match self {
            Self::File(file) => Some(file),
            Self::Hunk(hunk) => Some(model.shown().index.file_number(hunk)),
            Self::Overview | Self::Chapter(_) | Self::Gap | Self::End => None,
        }
    }
}

/// How many more unchanged lines to show around a hunk.
#[derive(Clone, Copy)]
pub struct ExtraContext {
    pub before: u32,
    pub after: u32,
    /// How many lines are left out above those before it.
    pub skipped: u32,
}

#[derive(Default)]
pub struct Outline {
    blocks: Vec<Block>,
    /// An estimate of the lines before each block, and then of all lines, for the scrollbar.
    offsets: Vec<usize>,
    /// How many files of the reading order have their blocks.
    file_count: usize,
    /// In triage, the hunks on show. Those that are dealt with stay, so that nothing moves.
    pub queue: Option<Vec<usize>>,
    /// Outside triage, the only hunks on show.
    pub only: Option<BTreeSet<usize>>,
    /// What the user has folded or unfolded. It overrides seen marks and exclusions.
    pub file_folds: HashMap<usize, bool>,
    pub hunk_folds: HashMap<usize, bool>,
    /// The moved and re-spaced blocks inside the hunks.
    pub folds: FoldState,
    /// How many more lines the user wants around each hunk.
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
        self.blocks.iter().position(|other| *other == block)
    }

    pub fn rebuild(&mut self, model: &ViewModel) {
        self.blocks.clear();
        self.offsets = vec![0];
        self.file_count = 0;

        let Some(queue) = self.queue.clone() else {
            self.extend(model);
            return;
        };
        for hunk in queue {
            self.start_section(model, Block::File(model.shown().index.file_number(hunk)));
            self.push(model, Block::Hunk(hunk));
        }
        self.start_section(model, Block::End);
    }

    /// Adds the files that have been loaded since the last call.
    pub fn extend(&mut self, model: &ViewModel) {
        if self.queue.is_some() {
            return;
        }

        let files = model.shown().order.files();
        // A commit that edits nothing still has its message.
        if self.blocks.is_empty() && (!files.is_empty() || model.shown_part().is_some()) {
            self.start_section(model, Block::Overview);
        }
        let mut heading = None;
        for (position, &file) in files.iter().enumerate().skip(self.file_count) {
            // The overview stands in for the heading of the first chapter.
            if position > 0 {
                heading = model
                    .shown()
                    .order
                    .chapter_starting_at(position)
                    .or(heading);
            }
            let hunks = model.shown().index.of_file(file);
            let hunks: Vec<usize> = hunks.filter(|hunk| self.shows(*hunk)).collect();
            if self.only.is_some() && hunks.is_empty() {
                continue;
            }

            match heading.take() {
                Some(chapter) => {
                    self.start_section(model, Block::Chapter(chapter));
                    self.push(model, Block::File(file));
                }
                None if self.blocks.last() == Some(&Block::Overview) => {
                    self.push(model, Block::File(file));
                }
                None if self.continues_renames(model, file) => self.push(model, Block::File(file)),
                None => self.start_section(model, Block::File(file)),
            }
            if !self.is_file_folded(model, file) {
                for hunk in hunks {
                    self.push(model, Block::Hunk(hunk));
                }
            }
        }
        self.file_count = files.len();

        if model.is_loaded() && self.blocks.last() != Some(&Block::End) {
            self.start_section(model, Block::End);
        }
    }

    /// Whether `file` was only renamed, and follows the one row of another such file.
    fn continues_renames(&self, model: &ViewModel, file: usize) -> bool {
        let is_rename = |file: usize| is_pure_rename(&model.shown().index.files()[file]);
        matches!(self.blocks.last(), Some(&Block::File(last)) if is_rename(last) && is_rename(file))
    }

    fn shows(&self, hunk: usize) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(&hunk))
    }

    /// Adds `block`, after a gap unless it is the first.
    fn start_section(&mut self, model: &ViewModel, block: Block) {
        if self.blocks.is_empty() {
            self.offsets = vec![0];
        } else {
            self.push(model, Block::Gap);
        }
        self.push(model, block);
    }

    fn push(&mut self, model: &ViewModel, block: Block) {
        let mut lines = 1;
        if let Block::Hunk(hunk) = block {
            let hunk = model.shown().index.hunk(hunk);
            lines += hunk.old_lines.max(hunk.new_lines) as usize;
        }
        self.offsets.push(self.offsets[self.blocks.len()] + lines);
        self.blocks.push(block);
    }

    /// Unfolds a hunk and its file.
    pub fn unfold(&mut self, model: &ViewModel, hunk: usize) {
        self.file_folds
            .insert(model.shown().index.file_number(hunk), false);
        self.hunk_folds.insert(hunk, false);
    }

    /// By default a file is folded if it is excluded, seen or only renamed. In triage none is.
    pub fn is_file_folded(&self, model: &ViewModel, file: usize) -> bool {
        if self.queue.is_some() {
            return false;
        }
        if let Some(&is_folded) = self.file_folds.get(&file) {
            return is_folded;
        }

        let review = &model.review;
        let index = model.shown().index;
        let has_hunks = !index.of_file(file).is_empty();
        let is_excluded = review.info.exclusion_reason(&index.files()[file]).is_some();
        has_hunks
            && (is_excluded || model.shown().is_file_seen(file) || is_quiet_rename(model, file))
    }

    /// By default a hunk is folded if it is seen, unless triage still needs it.
    pub fn is_hunk_folded(&self, model: &ViewModel, hunk: usize) -> bool {
        if let Some(&is_folded) = self.hunk_folds.get(&hunk) {
            return is_folded;
        }
        model.shown().is_seen(hunk) && !(self.queue.is_some() && model.has_finding_to_mark(hunk))
    }

    /// Two hunks share the lines between them, and the first takes its share first.
    pub fn extra_context(&self, model: &ViewModel, hunk: usize) -> ExtraContext {
        let index = model.shown().index;
        let file = index.file_number(hunk);
        let siblings = index.of_file(file);
        let file_length = model.text(file).map(|text| text.line_count());

        let lines = |hunk| index.hunk(hunk).range(Side::New);
        // Nothing more can be shown until the file has been read.
        let wanted = |hunk| match self.context.get(&hunk) {
            Some(&wanted) if file_length.is_some() => wanted,
            _ => 0,
        };
        let after = |hunk: usize| {
            let next_start = if hunk + 1 < siblings.end {
                lines(hunk + 1).start
            } else {
                file_length.unwrap_or(0) + 1
            };
            wanted(hunk).min(next_start.saturating_sub(lines(hunk).end))
        };

        let start = lines(hunk).start;
        let has_previous = hunk > siblings.start;
        let is_previous_shown = has_previous && self.queue.is_none() && self.shows(hunk - 1);
        let first_hidden = if is_previous_shown {
            lines(hunk - 1).end + after(hunk - 1)
        } else {
            1
        };
        let hidden = start.saturating_sub(first_hidden);

        let mut before = wanted(hunk).min(hidden);
        if has_previous {
            // The previous hunk's lines are changed ones, even where that hunk is not shown.
            before = before.min(start.saturating_sub(lines(hunk - 1).end));
        }
        ExtraContext {
            before,
            after: after(hunk),
            skipped: hidden - before,
        }
    }
}
