//! The cache of each voter's result for each hunk, so that unchanged hunks are not sent again.
//!
//! A wrong hit would be a false all-clear. So a key holds everything that the result depends on:
//! the hunk and the conventions that apply to it ([`keys`]), the code that gives it its meaning
//! ([`dependencies`]), and the reviewer's *identity*, which is its model, pack and prompt.

mod dependencies;
mod keys;

use std::collections::{HashMap, HashSet};

pub use self::dependencies::Dependencies;
pub use self::keys::HunkKeys;
use crate::model::{Change, FileDiff, FindingId, HunkId, ReviewEvent, ReviewerName, RunId, TaskId};
use crate::review::Review;
use crate::store::{CachedResult, SeriesId, Store, StoreError};

/// The results of earlier runs that a new run can use.
#[derive(Default)]
pub struct CachedResults(HashMap<(ReviewerName, HunkId), CachedResult>);

impl CachedResults {
    /// Looks up every hunk of `change` for each of `voters`, which come with their identities.
    pub fn load(
        store: &Store,
        series: SeriesId,
        change: &Change,
        keys: &HunkKeys,
        voters: &[(&ReviewerName, String)],
    ) -> Result<Self, StoreError> {
        // A copy of a new file is not a rename of it, and what was found stays with the original.
        let paths: HashSet<&str> = change.files.iter().map(|file| file.path.as_str()).collect();
        let is_for_file = |result: &CachedResult, file: &FileDiff| {
            let is_renamed =
                change.info.only_paths.is_empty() && !paths.contains(result.path.as_str());
            result.path == file.path || is_renamed
        };

        let mut results = HashMap::new();
        for (name, identity) in voters {
            for file in change.reviewable_files() {
                for hunk in &file.hunks {
                    let Some(key) = keys.key(identity, hunk.id) else {
                        continue;
                    };
                    let mut stored = store.cached_results(series, &key)?.into_iter();
                    if let Some(result) = stored.find(|result| is_for_file(result, file)) {
                        results.insert(((*name).clone(), hunk.id), result);
                    }
                }
            }
        }
        tracing::debug!(hits = results.len(), "looked up cached results");
        Ok(Self(results))
    }

    pub fn get(&self, reviewer: &ReviewerName, hunk: HunkId) -> Option<&CachedResult> {
        self.0.get(&(reviewer.clone(), hunk))
    }

    pub fn count_for(&self, reviewer: &ReviewerName) -> usize {
        self.0.keys().filter(|(name, _)| name == reviewer).count()
    }

    /// The findings that are part of these results, and so must be carried into the new run.
    pub fn findings(&self) -> HashSet<&FindingId> {
        let results = self.0.values();
        results.flat_map(|result| &result.findings).collect()
    }

    /// Drops each result whose findings `carried` does not all bring to its hunk, so that a mistake
    /// in following a finding cannot turn into an all-clear.
    pub fn drop_incomplete(&mut self, carried: &[ReviewEvent]) {
        let mut hunks_of_finding = HashMap::new();
        for event in carried {
            match event {
                ReviewEvent::FindingCarried { finding, .. } => {
                    hunks_of_finding.insert(&finding.id, &finding.details.hunks);
                }
                ReviewEvent::RejectionCarried { rejection } => {
                    hunks_of_finding.insert(&rejection.id, &rejection.error.hunks);
                }
                _ => {}
            }
        }
        self.0.retain(|(_, hunk), result| {
            result.findings.iter().all(|id| {
                let hunks = hunks_of_finding.get(id);
                hunks.is_some_and(|hunks| hunks.contains(hunk))
            })
        });
    }
}

/// What to cache of a review that has succeeded: a key and a result for each hunk that it covered.
pub fn entries_for_task(
    review: &Review,
    run: &RunId,
    task: TaskId,
    keys: &HunkKeys,
    identity: &str,
) -> Vec<(String, CachedResult)> {
    let Some(task) = review.panel.tasks.get(&task) else {
        return Vec::new();
    };
    let mut entries = Vec::new();
    for &hunk in &task.covered {
        if let Some(number) = review.index.number(hunk)
            && let Some(key) = keys.key(identity, hunk)
        {
            let result = CachedResult {
                run: run.clone(),
                path: review.index.file(number).path.clone(),
                confidence: task.confidence,
                findings: reported_on(review, &task.reviewer, hunk),
            };
            entries.push((key, result));
        }
    }
    entries
}

/// All that `reviewer` has reported on `hunk` and that is not fixed, whether valid or not.
fn reported_on(review: &Review, reviewer: &ReviewerName, hunk: HunkId) -> Vec<FindingId> {
    let mut ids = Vec::new();
    for finding in review.findings.on_hunk(hunk) {
        if finding.is_fixed() {
            continue;
        }
        for source in &finding.sources {
            if source.origin.reviewer == *reviewer && source.details.hunks.contains(&hunk) {
                ids.push(source.id.clone());
            }
        }
    }
    for rejection in &review.findings.rejected {
        if rejection.origin.reviewer == *reviewer && rejection.error.hunks.contains(&hunk) {
            ids.push(rejection.id.clone());
        }
    }
    ids
}
