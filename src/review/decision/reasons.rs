//! The reasons for a decision, as data.
//!
//! A reason has two texts: a message for people, which may be reworded, and a key for hashes, which
//! may not. Both are made from the list that this file builds.

use std::collections::BTreeSet;

use super::{AllClearKind, ClaimState, Conclusion, Evidence, Hole, UnmarkedWarning};
use crate::model::{Concern, FindingId, Place, ReviewerName};
use crate::review::state::Review;

/// One line under the decision. Hunks are given by their numbers.
#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    BlockingFindings(Vec<FindingId>),
    EscalatedHunks(Vec<usize>),
    OutstandingFindings(Vec<FindingId>),
    CommentsOnBugs(Vec<Place>),
    AllClear(AllClearKind),
    Hole(HoleSummary),
    MutedWarnings(Vec<(FindingId, Place)>),
    RejectedWarnings(Vec<FindingId>),
    /// The places of the strings that were hidden only for their randomness.
    RandomStrings(Vec<String>),
    OnlyPaths(Vec<String>),
    /// Outstanding findings of earlier runs, on lines that this run leaves out.
    OutOfScope(Vec<FindingId>),
    ExcludedFiles(Vec<String>),
    /// The vendored and minified files, each with which of the two it is.
    UnreadFiles(Vec<(String, String)>),
    NotebookConcern(String, Concern),
    /// The notebooks whose new outputs or images were left out.
    NotebookOutputs(Vec<String>),
}

/// One hole, or all holes of one kind.
#[derive(Clone, Debug, PartialEq)]
pub enum HoleSummary {
    Recorded(String),
    StillWorking(ReviewerName),
    Failed {
        reviewer: ReviewerName,
        reason: String,
    },
    NotRun {
        reviewer: ReviewerName,
        reason: String,
    },
    NoTask(ReviewerName),
    SeveralMergeBases,
    UnreadHunks(Vec<usize>),
    PartlyReadHunks {
        hunks: Vec<usize>,
        missing: BTreeSet<ReviewerName>,
    },
    /// The path of each file, and why it cannot be read.
    UnreadableFiles(Vec<(String, String)>),
    WeakenedCriticals(Vec<FindingId>),
    RejectedCriticals(Vec<FindingId>),
    AcceptedRejections(Vec<FindingId>),
}

impl Reason {
    /// All reasons, the main one first. The order is hashed too, so it must not change.
    pub fn list(review: &Review, evidence: &Evidence, conclusion: Conclusion) -> Vec<Self> {
        let mut reasons = Vec::new();
        if let Some(reason) = main_reason(conclusion) {
            reasons.push(reason);
        }
        reasons.extend(summarize_holes(evidence).into_iter().map(Self::Hole));
        reasons.extend(unmarked_warnings(evidence));
        reasons.extend(limits_of_scope(review));
        reasons
    }

    pub fn is_hole(&self) -> bool {
        matches!(self, Self::Hole(_))
    }
}

/// An incomplete review has no main reason beside its holes.
fn main_reason(conclusion: Conclusion) -> Option<Reason> {
    match conclusion {
        Conclusion::Block(ids) => Some(Reason::BlockingFindings(ids)),
        Conclusion::Escalate { hunks } => Some(Reason::EscalatedHunks(hunks)),
        Conclusion::OutstandingFindings(ids) => Some(Reason::OutstandingFindings(ids)),
        Conclusion::CommentsOnBugs(places) => Some(Reason::CommentsOnBugs(places)),
        Conclusion::Incomplete => None,
        Conclusion::AllClear(all_clear) => Some(Reason::AllClear(all_clear.kind())),
    }
}

fn summarize_holes(evidence: &Evidence) -> Vec<HoleSummary> {
    let mut summaries = Vec::new();
    let mut unread = Vec::new();
    let mut partly_read = Vec::new();
    let mut missing_readers = BTreeSet::new();
    let mut unreadable = Vec::new();
    let mut weakened = Vec::new();
    let mut rejected = Vec::new();
    let mut accepted = Vec::new();
    for hole in evidence.holes().cloned() {
        match hole {
            Hole::Recorded(reason) => summaries.push(HoleSummary::Recorded(reason)),
            Hole::StillWorking(reviewer) | Hole::AwaitedHunk(reviewer) => {
                let summary = HoleSummary::StillWorking(reviewer);
                if !summaries.contains(&summary) {
                    summaries.push(summary);
                }
            }
            Hole::Failed { reviewer, reason } => {
                summaries.push(HoleSummary::Failed { reviewer, reason });
            }
            Hole::NotRun { reviewer, reason } => {
                summaries.push(HoleSummary::NotRun { reviewer, reason });
            }
            Hole::NoTask(reviewer) => summaries.push(HoleSummary::NoTask(reviewer)),
            Hole::SeveralMergeBases => summaries.push(HoleSummary::SeveralMergeBases),
            Hole::UnreadHunk(hunk) => unread.push(hunk),
            Hole::PartlyReadHunk { hunk, missing } => {
                partly_read.push(hunk);
                missing_readers.extend(missing);
            }
            Hole::UnreadableFile { path, reason } => unreadable.push((path, reason)),
            Hole::WeakenedCritical(id) => weakened.push(id),
            Hole::RejectedCritical(id) => rejected.push(id),
            Hole::AcceptedRejection(id) => accepted.push(id),
        }
    }

    if !unread.is_empty() {
        summaries.push(HoleSummary::UnreadHunks(unread));
    }
    if !partly_read.is_empty() {
        summaries.push(HoleSummary::PartlyReadHunks {
            hunks: partly_read,
            missing: missing_readers,
        });
    }
    if !unreadable.is_empty() {
        summaries.push(HoleSummary::UnreadableFiles(unreadable));
    }
    if !weakened.is_empty() {
        weakened.sort();
        summaries.push(HoleSummary::WeakenedCriticals(weakened));
    }
    if !rejected.is_empty() {
        summaries.push(HoleSummary::RejectedCriticals(rejected));
    }
    if !accepted.is_empty() {
        summaries.push(HoleSummary::AcceptedRejections(accepted));
    }
    summaries
}

fn unmarked_warnings(evidence: &Evidence) -> Vec<Reason> {
    let mut muted = Vec::new();
    let mut rejected = Vec::new();
    for claim in evidence.claims.iter().flatten() {
        match claim {
            ClaimState::Unmarked(UnmarkedWarning::Muted(id, place)) => {
                muted.push((id.clone(), place.clone()));
            }
            ClaimState::Unmarked(UnmarkedWarning::Rejected(id)) => rejected.push(id.clone()),
            ClaimState::Outstanding(_) | ClaimState::Closed => {}
        }
    }

    let mut reasons = Vec::new();
    if !muted.is_empty() {
        muted.sort_by_cached_key(|(id, place)| format!("{place} [{id}]"));
        reasons.push(Reason::MutedWarnings(muted));
    }
    if !rejected.is_empty() {
        reasons.push(Reason::RejectedWarnings(rejected));
    }
    reasons
}

/// What the reviewers were not shown.
fn limits_of_scope(review: &Review) -> Vec<Reason> {
    let info = &review.info;
    let mut reasons = Vec::new();
    if !info.random_strings.is_empty() {
        let places = info.random_strings.iter();
        let places = places.map(|place| review.place_in_file(place).to_string());
        reasons.push(Reason::RandomStrings(places.collect()));
    }
    if !info.only_paths.is_empty() {
        reasons.push(Reason::OnlyPaths(info.only_paths.clone()));
    }
    if let Some(baseline) = &review.baseline
        && !baseline.out_of_scope.is_empty()
    {
        reasons.push(Reason::OutOfScope(baseline.out_of_scope.clone()));
    }

    let mut with_outputs = Vec::new();
    for (file, notebook) in review.notebooks() {
        if notebook.has_new_outputs {
            with_outputs.push(file.path.clone());
        }
    }
    let mut excluded = Vec::new();
    let mut unread = Vec::new();
    for (path, why) in &info.excluded {
        if info.unread.contains(path) {
            unread.push((path.clone(), why.clone()));
        } else if !with_outputs.contains(path) {
            excluded.push(path.clone());
        }
    }
    if !unread.is_empty() {
        reasons.push(Reason::UnreadFiles(unread));
    }
    for (path, concern) in review.notebook_concerns() {
        reasons.push(Reason::NotebookConcern(path, concern));
    }
    if !with_outputs.is_empty() {
        reasons.push(Reason::NotebookOutputs(with_outputs));
    }
    if !excluded.is_empty() {
        reasons.push(Reason::ExcludedFiles(excluded));
    }
    reasons
}
