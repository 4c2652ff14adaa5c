//! Decides what should be on the forge for one pull request. The plan depends only on the current
//! facts, never on the event that triggered the sync.

use std::collections::BTreeSet;

use crate::forge;
use crate::model::{CommitStatus, ConcernKind, Decision, FileDiff, PostablePart, StatusState};
use crate::review::{AllClearKind, Review};

/// Everything that the plan depends on.
pub struct GateFacts<'a> {
    pub progress: ReviewProgress<'a>,
    /// Whether the settings let the gate approve in this repository.
    pub may_approve: bool,
    /// Someone with write access, not the author, who has approved this head against this target.
    pub approver: Option<String>,
    /// Whether anyone has given a mark on the forge or with a token, whether it counts or not.
    pub has_marks: bool,
    /// The decision if all of those marks counted.
    pub with_all_marks: Option<Decision>,
}

/// How far the review of the current head, target and merge base has come.
pub enum ReviewProgress<'a> {
    /// The review is finished. It includes only the marks that count for the gate.
    Reviewed(&'a Review),
    Queued,
    Retrying,
    /// The review has failed too often to be retried automatically.
    GaveUp,
    /// The review is waiting for a maintainer's command, for the given reason.
    Held(String),
    /// Someone has paused reviews of this pull request.
    PullPaused,
    /// Someone has paused the whole queue.
    QueuePaused,
}

#[derive(Debug)]
pub struct GatePlan {
    /// The status of this pull request alone. If several pull requests share a head commit, the
    /// commit gets the worst of their statuses.
    pub status: CommitStatus,
    pub approves: bool,
    /// The findings that should each have a comment.
    pub comments: Vec<PostablePart>,
    /// The files whose code owners should be asked, under their names before and after any rename.
    pub escalated_files: BTreeSet<String>,
    /// Whether the status depends on someone's approval or write access.
    pub depends_on_people: bool,
}

/// Decides the commit status, the approval and the comments for one pull request.
pub fn plan(facts: &GateFacts) -> GatePlan {
    let waiting = |why: &str| CommitStatus::new(StatusState::Pending, format!("waiting: {why}"));
    let status = match &facts.progress {
        ReviewProgress::Reviewed(review) => return plan_for_review(review, facts),
        ReviewProgress::Queued => waiting("the review is queued or under way"),
        ReviewProgress::Retrying => waiting("the review has failed, and will be tried again"),
        ReviewProgress::Held(why) => waiting(&format!(
            "{why}. A maintainer can comment: @swisscheese review"
        )),
        ReviewProgress::PullPaused => {
            waiting("reviews are paused here. A maintainer can comment: @swisscheese resume")
        }
        ReviewProgress::QueuePaused => waiting("the server's queue is paused"),
        ReviewProgress::GaveUp => CommitStatus::new(
            StatusState::Error,
            "the review failed repeatedly; see the server's log, and then comment: \
             @swisscheese review",
        ),
    };
    GatePlan {
        status,
        approves: false,
        comments: Vec::new(),
        escalated_files: BTreeSet::new(),
        depends_on_people: false,
    }
}

fn plan_for_review(review: &Review, facts: &GateFacts) -> GatePlan {
    let decision = review.outcome().decision;
    let reason = if facts.with_all_marks.is_some_and(|other| other != decision) {
        "marks by the author, or by anyone without write access, do not count".to_owned()
    } else {
        review
            .public_reasons()
            .into_iter()
            .next()
            .unwrap_or_default()
    };
    let unchecked = review
        .all_clear_kind()
        .and_then(|all_clear_kind| manual_check_reason(review, all_clear_kind));
    let (state, description) = match (decision, &unchecked, &facts.approver) {
        (Decision::Block | Decision::Escalate | Decision::RequestChanges, ..) => {
            (StatusState::Failure, format!("{decision}: {reason}"))
        }
        (Decision::Incomplete, ..) => (StatusState::Error, format!("{decision}: {reason}")),
        (_, Some(unchecked), None) => (
            StatusState::Pending,
            format!("waiting for an approval by a maintainer: a person must look at {unchecked}"),
        ),
        (_, Some(unchecked), Some(approver)) => (
            StatusState::Success,
            format!("{decision}: {approver} has approved {unchecked}"),
        ),
        (Decision::Approve | Decision::NoFindings | Decision::Skipped, None, _) => {
            (StatusState::Success, format!("{decision}: {reason}"))
        }
    };
    GatePlan {
        status: CommitStatus::new(state, description),
        approves: facts.may_approve && decision == Decision::Approve && unchecked.is_none(),
        comments: findings_to_post(review),
        escalated_files: escalated_files(review),
        depends_on_people: unchecked.is_some() || facts.has_marks,
    }
}

/// Describes what a person must still check in a review that has no outstanding finding. None if
/// the reviewers covered everything.
fn manual_check_reason(review: &Review, all_clear_kind: AllClearKind) -> Option<String> {
    let files: Vec<String> = review
        .index
        .files()
        .iter()
        .filter_map(|file| file_manual_check_reason(review, file))
        .collect();
    let mut subjects = match files.as_slice() {
        [] | [_] => files,
        [file, others @ ..] => vec![format!("{file} and {} more", others.len())],
    };
    match all_clear_kind {
        AllClearKind::UnmarkedWarnings => subjects.push("a doubtful warning".into()),
        AllClearKind::RandomStrings => {
            subjects.push("a possible secret that was hidden from reviewers".into())
        }
        AllClearKind::PartOfPull => subjects.push("the paths that were not reviewed".into()),
        // The files that hold unread code are named above.
        AllClearKind::UnreadCode
        | AllClearKind::NothingToReview
        | AllClearKind::BelowQuorum { .. }
        | AllClearKind::Approved => {}
    }
    if subjects.is_empty() {
        None
    } else {
        Some(subjects.join(", and "))
    }
}

/// Describes `file` if a person must check it: reviewers do not see it, or it can do harm without a
/// changed line, through a mode change or a rename.
fn file_manual_check_reason(review: &Review, file: &FileDiff) -> Option<String> {
    let notebook = file.notebook.as_ref();
    let concern = notebook.and_then(|notebook| notebook.concern);
    let what = match (review.info.exclusion_reason(file), &file.mode) {
        (Some(why), _) => why,
        (None, Some(mode)) => mode,
        (None, None) if concern.is_some_and(|concern| concern.kind == ConcernKind::Invalid) => {
            "invalid notebook"
        }
        (None, None) if notebook.is_some_and(|notebook| notebook.has_new_outputs) => {
            "notebook outputs"
        }
        (None, None) if file.old_path.is_some() && !file.has_line_changes() => "renamed",
        (None, None) => return None,
    };
    Some(format!("{} ({what})", file.path))
}

/// The findings to post. People's own comments are left out, since they may still be writing them.
fn findings_to_post(review: &Review) -> Vec<PostablePart> {
    forge::remarks(review)
        .into_iter()
        .map(|remark| remark.part)
        .filter(|part| matches!(part, PostablePart::Finding(_)))
        .collect()
}

fn escalated_files(review: &Review) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    for hunk in review.reviewable_hunks() {
        if review.heat(hunk).escalated {
            let file = review.index.file(hunk);
            paths.extend([file.path.clone(), file.base_path().to_owned()]);
        }
    }
    paths
}
