//! The key of each reason, which stays the same when its message is reworded.
//!
//! A posted review holds a hash of these keys, by which a later run knows that the result is
//! already on the pull request. That run may have another store, as in CI, so most keys give places
//! and counts instead of ids.

use serde_json::{Value, json};

use super::AllClearKind;
use super::reasons::{HoleSummary, Reason};
use crate::review::state::Review;

pub fn key(review: &Review, reason: &Reason) -> Value {
    match reason {
        Reason::BlockingFindings(ids) => {
            let mut places: Vec<String> = ids
                .iter()
                .filter_map(|id| review.findings.get(id))
                .map(|finding| finding.details().place.to_string())
                .collect();
            places.sort();
            json!({ "blocking-findings": places })
        }
        Reason::EscalatedHunks(hunks) => json!({ "escalated-hunks": hunks.len() }),
        Reason::OutstandingFindings(ids) => json!({ "outstanding-findings": ids.len() }),
        Reason::CommentsOnBugs(places) => json!({ "comments-on-bugs": places.len() }),
        Reason::AllClear(kind) => all_clear_key(*kind),
        Reason::Hole(hole) => hole_key(hole),
        Reason::MutedWarnings(warnings) => json!({ "muted-warnings": warnings }),
        Reason::RejectedWarnings(ids) => json!({ "rejected-warnings": ids }),
        Reason::RandomStrings(places) => json!({ "random-strings": places }),
        Reason::OnlyPaths(paths) => json!({ "only-paths": paths }),
        Reason::OutOfScope(ids) => json!({ "out-of-scope": ids }),
        Reason::ExcludedFiles(paths) => json!({ "excluded-files": paths }),
        Reason::UnreadFiles(files) => json!({ "unread-files": files }),
        Reason::NotebookConcern(path, concern) => json!({ "notebook": [path, concern.kind] }),
        Reason::NotebookOutputs(paths) => json!({ "notebook-outputs": paths }),
    }
}

fn all_clear_key(kind: AllClearKind) -> Value {
    match kind {
        AllClearKind::NothingToReview => json!("nothing-to-review"),
        AllClearKind::PartOfPull => json!("part-of-pull"),
        AllClearKind::UnmarkedWarnings => json!("unmarked-warnings"),
        AllClearKind::RandomStrings => json!("unseen-strings"),
        AllClearKind::UnreadCode => json!("unread-code"),
        AllClearKind::BelowQuorum { hunks, .. } => json!({ "below-quorum": hunks }),
        AllClearKind::Approved => json!("approved"),
    }
}

fn hole_key(hole: &HoleSummary) -> Value {
    match hole {
        HoleSummary::Recorded(reason) => json!({ "recorded": reason }),
        HoleSummary::StillWorking(reviewer) => json!({ "still-working": reviewer }),
        HoleSummary::Failed { reviewer, reason } => json!({ "failed": [reviewer, reason] }),
        HoleSummary::NotRun { reviewer, reason } => json!({ "not-run": [reviewer, reason] }),
        HoleSummary::NoTask(reviewer) => json!({ "no-task": reviewer }),
        HoleSummary::SeveralMergeBases => json!("several-merge-bases"),
        HoleSummary::UnreadHunks(hunks) => json!({ "unread-hunks": hunks.len() }),
        HoleSummary::PartlyReadHunks { hunks, .. } => json!({ "partly-read-hunks": hunks.len() }),
        HoleSummary::UnreadableFiles(files) => json!({ "unreadable-files": files }),
        HoleSummary::WeakenedCriticals(ids) => json!({ "weakened-criticals": ids }),
        HoleSummary::RejectedCriticals(ids) => json!({ "rejected-criticals": ids }),
        HoleSummary::AcceptedRejections(ids) => json!({ "accepted-rejections": ids }),
    }
}
