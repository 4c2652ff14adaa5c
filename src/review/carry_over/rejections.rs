//! Carries the records that failed validation. They cite no lines, so they go with their hunks.

use std::sync::Arc;

use super::trace::Tracer;
use super::{CarryOverContext, Relation};
use crate::model::{HunkId, InvalidFinding, Severity};
use crate::review::state::Review;

impl CarryOverContext<'_> {
    /// Returns the record on its current hunks, if it is still needed.
    ///
    /// A record goes with the cached result that it is part of. A critical finding that waits for a
    /// person, and a record that a person has accepted, stay for as long as the change touches
    /// their file. No recheck can tell that they are fixed.
    pub(super) fn carry_rejection(
        &self,
        rejection: &InvalidFinding,
        last: &Review,
        relation: Relation,
    ) -> Option<Arc<InvalidFinding>> {
        let tracer = self.tracer(last);
        let is_critical = rejection.error.severity == Severity::Critical;
        let is_open = match last.mark_of(&rejection.id) {
            Some(given) => given.mark.is_acceptance(),
            None => is_critical,
        };
        let mut hunks = same_hunks(&tracer, &rejection.error.hunks);
        if hunks.is_empty() && is_open && relation != Relation::Unrelated {
            hunks = hunks_of_same_files(&tracer, &rejection.error.hunks);
        }
        let matters = is_open || is_critical || (self.is_in_reused_result)(&rejection.id);
        if hunks.is_empty() || !matters {
            return None;
        }
        let mut carried = rejection.clone();
        carried.error.hunks = hunks;
        Some(Arc::new(carried))
    }
}

/// The hunks of the current change that equal these earlier ones.
fn same_hunks(tracer: &Tracer, hunks: &[HunkId]) -> Vec<HunkId> {
    let index = &tracer.earlier.index;
    index
        .numbers(hunks)
        .flat_map(|hunk| tracer.equal_hunks(index.file(hunk), &[index.hunk(hunk)]))
        .collect()
}

/// All current hunks of the files that held these earlier ones.
fn hunks_of_same_files(tracer: &Tracer, hunks: &[HunkId]) -> Vec<HunkId> {
    let index = &tracer.earlier.index;
    let files = index
        .numbers(hunks)
        .filter_map(|hunk| tracer.current_file(index.file(hunk)));
    let mut hunks: Vec<HunkId> = files
        .flat_map(|file| &file.hunks)
        .map(|hunk| hunk.id)
        .collect();
    hunks.sort_unstable();
    hunks.dedup();
    hunks
}
