//! How much of a change one call has, and so how much it is worth sending beside the diff.
//!
//! A change gets background in proportion to its diff, and its calls share that. Otherwise the
//! review of a one-line fix would cost nearly as much as that of the whole change.

use std::collections::HashSet;

use crate::model::{Change, HunkId};

/// A change gets a byte of background for this many bytes of its hunks, or else this many bytes for
/// each hunk, since each has its own surroundings.
const DIFF_BYTES_PER_BACKGROUND_BYTE: usize = 5;
const BYTES_PER_HUNK: usize = 200;
/// The least background for a change, and for one of its calls, in bytes.
const MIN_FOR_CHANGE: usize = 5_000;
const MIN_FOR_CALL: usize = 700;
/// A small part has fewer bytes than this, and its change is this many times larger.
const SMALL_PART_BYTES: usize = 5_000;
const SMALL_PART_RATIO: usize = 5;

#[derive(Clone, Copy)]
pub struct Portion {
    /// The size of the call's hunks, in bytes.
    call: usize,
    /// The size of all hunks, in bytes.
    change: usize,
    hunks_in_change: usize,
}

impl Portion {
    pub fn of(change: &Change, hunks: &[HunkId]) -> Self {
        let wanted: HashSet<&HunkId> = hunks.iter().collect();
        let mut portion = Self {
            call: 0,
            change: 0,
            hunks_in_change: 0,
        };
        for hunk in change.reviewable_files().flat_map(|file| &file.hunks) {
            portion.change += hunk.body.len();
            portion.hunks_in_change += 1;
            if wanted.contains(&hunk.id) {
                portion.call += hunk.body.len();
            }
        }
        portion
    }

    /// The call's room for background, in bytes.
    pub fn background_bytes(self) -> usize {
        let for_change = MIN_FOR_CHANGE
            .max(self.change / DIFF_BYTES_PER_BACKGROUND_BYTE)
            .max(self.hunks_in_change * BYTES_PER_HUNK);
        MIN_FOR_CALL.max(for_change.saturating_mul(self.call) / self.change.max(1))
    }

    /// Whether the call has only a few lines of a larger change, as after a fix.
    pub fn is_small_part(self) -> bool {
        self.call < SMALL_PART_BYTES && self.call * SMALL_PART_RATIO < self.change
    }
}
