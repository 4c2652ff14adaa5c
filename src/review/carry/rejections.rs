//! Carries the records that failed the check. They cite no lines, so they go with their hunks.

use std::sync::Arc;

use super::trace::Tracer;
use super::{Carrier, Relation};
use crate::model::{HunkId, Rejection, Severity};
use crate::review::Review;

impl Carrier<'_> {
    /// A record goes with the cached result that it is part of. A critical that waits for a person,
    /// and a record that a person has accepted, stay for as long as the change touches their file.
    /// No recheck can tell that they are fixed.
    pub(super) fn carry_rejection(
        &self,
        rejection: &Rejection,
        last: &Review,
        relation: Relation,
    ) -> Option<Arc<Rejection>> {
        let tracer = self.tracer(last);
        let is_critical = rejection.fault.severity == Severity::Critical;
        let is_open = last
            .mark_of(&rejection.id)
            .map_or(is_critical, |given| given.mark.upholds());
        let mut hunks = same_hunks(&tracer, &rejection.fault.hunks);
        if hunks.is_empty() && is_open && relation != Relation::Unrelated {
            hunks = hunks_of_same_files(&tracer, &rejection.fault.hunks);
        }
        let matters = is_open || is_critical || (self.is_needed)(&rejection.id);
        if hunks.is_empty() || !matters {
            return None;
        }
        let mut carried = rejection.clone();
        carried.fault.hunks = hunks;
        Some(Arc::new(carried))
    }
}

fn same_hunks(tracer: &Tracer, hunks: &[HunkId]) -> Vec<HunkId> {
    let index = &tracer.then.index;
    let numbers = hunks.iter().filter_map(|hunk| index.number(*hunk));
    numbers
        .flat_map(|hunk| tracer.equals(index.file(hunk), &[index.hunk(hunk)]))
        .collect()
}

fn hunks_of_same_files(tracer: &Tracer, hunks: &[HunkId]) -> Vec<HunkId> {
    let index = &tracer.then.index;
    let files = hunks
        .iter()
        .filter_map(|hunk| tracer.successor(index.file(index.number(*hunk)?)));
    let mut hunks: Vec<HunkId> = files
        .flat_map(|file| &file.hunks)
        .map(|hunk| hunk.id)
        .collect();
    hunks.sort_unstable();
    hunks.dedup();
    hunks
}
