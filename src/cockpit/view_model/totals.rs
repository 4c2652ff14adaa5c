//! What is counted over the whole change: its size, its chapters and its heat.
//!
//! These are worked out when the review changes, and not for each frame. So the cost of a frame
//! does not depend on the size of the change.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use super::{ProofState, Shown, ViewModel};
use crate::change::Chapter;
use crate::model::{HunkId, HunkState};
use crate::report;

/// The state of a part of the change, as the heat strip shows it. A later variant is worse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum HeatLevel {
    /// It is not sent to reviewers, or there is no run.
    #[default]
    NotSent,
    Clear,
    Waiting,
    Unreviewed,
    Contested,
    Flagged,
}

impl HeatLevel {
    /// The state of a hunk with this heat, if reviewers have got as far as giving it one.
    pub fn state(self) -> Option<HunkState> {
        match self {
            Self::NotSent | Self::Waiting => None,
            Self::Clear => Some(HunkState::Clear),
            Self::Unreviewed => Some(HunkState::Unreviewed),
            Self::Flagged => Some(HunkState::Flagged),
            Self::Contested => Some(HunkState::Contested),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct ChapterTotals {
    /// The positions of its files in the reading order. In path order they are not together, and
    /// only the length means anything.
    pub positions: Range<usize>,
    pub added: u64,
    pub removed: u64,
    pub heat: HeatLevel,
}

#[derive(Default)]
pub struct Totals {
    pub added: u64,
    pub removed: u64,
    pub chapters: BTreeMap<Chapter, ChapterTotals>,
    /// How many of the hunks that are sent to reviewers are in each state.
    pub hunk_states: BTreeMap<HunkState, usize>,
    /// The heat of each hunk in reading order. A file without hunks has one entry.
    pub heat: Vec<HeatLevel>,
    /// For each entry of `heat`, what tests have shown there.
    pub proofs: Vec<Option<ProofState>>,
    /// Whether any finding has a reproduction, or is getting one.
    pub has_proofs: bool,
    /// For each position in the reading order, the index of that file's first entry in `heat`.
    pub heat_starts: Vec<usize>,
    /// The hunks that have changed since the last review, and a sentence about that.
    pub revised_hunks: HashSet<HunkId>,
    pub since: Option<String>,
}

impl Totals {
    pub(super) fn of(shown: Shown) -> Self {
        let review = &shown.model.review;
        let mut totals = Self {
            since: report::since(review).map(|since| since.to_string()),
            has_proofs: review
                .findings
                .all()
                .any(|finding| ProofState::of(finding).is_some()),
            ..Self::default()
        };
        if let Some(baseline) = &review.baseline {
            totals.revised_hunks.extend(&baseline.changed_hunks);
        }
        for (position, &file) in shown.order.files().iter().enumerate() {
            totals.add_file(shown, position, file);
        }
        totals
    }

    fn add_file(&mut self, shown: Shown, position: usize, number: usize) {
        let index = shown.index;
        let file = &index.files()[number];
        self.added += u64::from(file.added);
        self.removed += u64::from(file.removed);

        let start = self.heat.len();
        self.heat_starts.push(start);
        let least = if shown.is_unreadable(number) {
            HeatLevel::Unreviewed
        } else {
            HeatLevel::NotSent
        };
        for hunk in index.of_file(number) {
            let level = shown
                .hunk_in_review(hunk)
                .map(|hunk| shown.model.heat_level(hunk));
            self.heat.push(level.unwrap_or_default().max(least));
            self.proofs.push(shown.proof_state(hunk));
            if let Some(state) = shown.hunk_state(hunk) {
                *self.hunk_states.entry(state).or_default() += 1;
            }
        }
        if file.hunks.is_empty() {
            self.heat.push(least);
            self.proofs.push(None);
        }

        let chapter = self
            .chapters
            .entry(shown.order.chapter(number))
            .or_default();
        if chapter.positions.is_empty() {
            chapter.positions = position..position;
        }
        chapter.positions.end += 1;
        chapter.added += u64::from(file.added);
        chapter.removed += u64::from(file.removed);
        for level in &self.heat[start..] {
            chapter.heat = chapter.heat.max(*level);
        }
    }

    /// The worst heat among the files at these positions of the reading order.
    pub fn worst_heat(&self, positions: Range<usize>) -> HeatLevel {
        let levels = &self.heat[self.entries(positions)];
        levels.iter().copied().max().unwrap_or_default()
    }

    /// The most telling proof among the files at these positions of the reading order.
    pub fn strongest_proof(&self, positions: Range<usize>) -> Option<ProofState> {
        let states = &self.proofs[self.entries(positions)];
        states.iter().flatten().copied().max()
    }

    fn entries(&self, positions: Range<usize>) -> Range<usize> {
        let start_of = |position| {
            self.heat_starts
                .get(position)
                .copied()
                .unwrap_or(self.heat.len())
        };
        start_of(positions.start)..start_of(positions.end)
    }
}

impl ViewModel {
    /// The heat of a hunk of the whole change.
    pub(super) fn heat_level(&self, hunk: usize) -> HeatLevel {
        match self.known_hunk_state(hunk) {
            Some(HunkState::Clear) => HeatLevel::Clear,
            Some(HunkState::Unreviewed) => HeatLevel::Unreviewed,
            Some(HunkState::Flagged) => HeatLevel::Flagged,
            Some(HunkState::Contested) => HeatLevel::Contested,
            None if self.hunk_state(hunk).is_some() => HeatLevel::Waiting,
            None => HeatLevel::NotSent,
        }
    }
}
