//! Where a finding of an earlier run is shown in the current change.

use std::ops::Range;

use crate::model::{FileDiff, Hunk, HunkId, LineKind, Place, Side};

/// Some lines that the hunks of the current change show.
#[derive(Clone, Debug, PartialEq)]
pub struct Site {
    pub place: Place,
    pub hunks: Vec<HunkId>,
    /// Whether `place` is exactly the lines that were cited, so that a suggestion still fits.
    pub is_exact_match: bool,
    /// Whether the cited lines are still somewhere in the file. Unlike `is_exact_match`, this is
    /// also true if they have left the diff, in which case `place` is only near them.
    pub has_same_lines: bool,
}

impl Site {
    /// Returns the part of `lines` that the hunks of `file` show. If `lines` is empty because they
    /// were deleted, the lines on either side of the gap are used.
    pub fn new(
        file: &FileDiff,
        side: Side,
        lines: Range<u32>,
        has_same_lines: bool,
    ) -> Option<Self> {
        let wanted = if lines.is_empty() {
            lines.start.saturating_sub(1).max(1)..lines.start + 1
        } else {
            lines.clone()
        };
        let overlaps = |hunk: &&Hunk| {
            let shown = hunk.range(side);
            shown.start.max(wanted.start) < shown.end.min(wanted.end)
        };
        let hunks: Vec<&Hunk> = file.hunks.iter().filter(overlaps).collect();
        let start = wanted.start.max(hunks.first()?.range(side).start);
        let end = wanted.end.min(hunks.last()?.range(side).end);
        Some(Self {
            place: Place {
                path: file.path.clone(),
                side,
                line_start: start,
                line_end: end - 1,
            },
            hunks: hunks.iter().map(|hunk| hunk.id).collect(),
            is_exact_match: has_same_lines && lines == (start..end),
            has_same_lines,
        })
    }

    /// Returns where `place` has shifted to, if the `current` and `earlier` files have identical
    /// hunks. This avoids reading either version of the file. `first` is the first earlier hunk
    /// that contains `place`.
    pub fn in_unchanged_diff(
        earlier: &FileDiff,
        current: &FileDiff,
        place: &Place,
        first: &Hunk,
    ) -> Option<Self> {
        let earlier_bodies = earlier.hunks.iter().map(|hunk| &hunk.body);
        let current_bodies = current.hunks.iter().map(|hunk| &hunk.body);
        if !earlier_bodies.eq(current_bodies) {
            return None;
        }
        let position = earlier.hunks.iter().position(|hunk| hunk.id == first.id)?;
        let offset = place
            .line_start
            .checked_sub(first.range(place.side).start)?;
        let start = current.hunks[position].range(place.side).start + offset;
        Self::new(
            current,
            place.side,
            start..start + place.lines().len() as u32,
            true,
        )
    }

    /// The first changed line of the hunk nearest to `place`.
    pub fn nearest(file: &FileDiff, place: &Place) -> Option<Self> {
        let distance = |hunk: &&Hunk| hunk.range(place.side).start.abs_diff(place.line_start);
        let hunk = file.text_hunks().min_by_key(distance)?;
        let line = hunk.lines().find(|line| line.kind != LineKind::Context)?;
        let side = if line.new.is_some() {
            Side::New
        } else {
            Side::Old
        };
        let number = line.number(side)?;
        Self::new(file, side, number..number + 1, false)
    }

    /// Returns the same place, flagged as not holding the lines that the finding cited.
    pub fn with_other_lines(self) -> Self {
        Self {
            is_exact_match: false,
            has_same_lines: false,
            ..self
        }
    }
}
