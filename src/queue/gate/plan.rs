//! What should be on the forge for one pull request. Nothing here knows which event led to the
//! question.

use std::collections::BTreeSet;

use crate::forge;
use crate::model::{CommitStatus, Decision, FileDiff, Passage, StatusState};
use crate::review::{Clearance, Review};

pub struct Facts<'a> {
    pub progress: Progress<'a>,
    /// Whether the settings let the gate approve in this repository.
    pub may_approve: bool,
    /// Someone with write access, not the author, who has approved this head against this target.
    pub approver: Option<String>,
    /// Whether anyone has given a mark on the forge or with a token, be it one that counts or not.
    pub has_marks: bool,
    /// The decision if all of those counted.
    pub with_all_marks: Option<Decision>,
}

/// How far the review of the present head, target and merge base has come.
pub enum Progress<'a> {
    /// With only the marks that count.
    Reviewed(&'a Review),
    Queued,
    Retrying,
    /// It has failed too often to be tried again unasked.
    Parked,
    /// It waits for a maintainer's word, for this reason.
    Held(String),
    Ignored,
    Paused,
}

#[derive(Debug)]
pub struct Plan {
    /// That of this pull request alone. Its commit gets the worst over all that have it as their
    /// head.
    pub status: CommitStatus,
    pub approves: bool,
    /// The findings that should each have a comment.
    pub comments: Vec<Passage>,
    /// The files whose code owners should be asked, under their names before and after any rename.
    pub escalated_files: BTreeSet<String>,
    /// Whether the status turns on someone's approval or write access.
    pub depends_on_people: bool,
}

pub fn plan(facts: &Facts) -> Plan {
    let waiting = |why: &str| CommitStatus::new(StatusState::Pending, format!("waiting: {why}"));
    let status = match &facts.progress {
        Progress::Reviewed(review) => return plan_for_review(review, facts),
        Progress::Queued => waiting("the review is queued or under way"),
        Progress::Retrying => waiting("the review has failed, and will be tried again"),
        Progress::Held(why) => waiting(&format!(
            "{why}. A maintainer can comment: @swisscheese review"
        )),
        Progress::Ignored => {
            waiting("reviews are paused here. A maintainer can comment: @swisscheese resume")
        }
        Progress::Paused => waiting("the server's queue is paused"),
        Progress::Parked => CommitStatus::new(
            StatusState::Error,
            "the review has failed again and again; see the server's log, and then comment: @swisscheese review",
        ),
    };
    Plan {
        status,
        approves: false,
        comments: Vec::new(),
        escalated_files: BTreeSet::new(),
        depends_on_people: false,
    }
}

fn plan_for_review(review: &Review, facts: &Facts) -> Plan {
    let outcome = review.outcome();
    let decision = outcome.decision;
    let reason = if facts.with_all_marks.is_some_and(|other| other != decision) {
        "marks by the author, or by anyone without write access, do not count".to_owned()
    } else {
        outcome.reasons.first().cloned().unwrap_or_default()
    };
    let unread = review
        .clearance()
        .and_then(|clearance| left_to_a_person(review, clearance));
    let (state, description) = match (decision, &unread, &facts.approver) {
        (Decision::Block | Decision::Escalate | Decision::RequestChanges, ..) => {
            (StatusState::Failure, format!("{decision}: {reason}"))
        }
        (Decision::Incomplete, ..) => (StatusState::Error, format!("{decision}: {reason}")),
        (_, Some(unread), None) => (
            StatusState::Pending,
            format!("waiting for an approval by a maintainer: a person must look at {unread}"),
        ),
        (_, Some(unread), Some(approver)) => (
            StatusState::Success,
            format!("{decision}: {approver} has approved {unread}"),
        ),
        (Decision::Approve | Decision::NoFindings | Decision::Skipped, None, _) => {
            (StatusState::Success, format!("{decision}: {reason}"))
        }
    };
    Plan {
        status: CommitStatus::new(state, description),
        approves: facts.may_approve && decision == Decision::Approve && unread.is_none(),
        comments: findings(review),
        escalated_files: escalated_files(review),
        depends_on_people: unread.is_some() || facts.has_marks,
    }
}

/// What no reviewer has vouched for in a review in which nothing stands.
fn left_to_a_person(review: &Review, clearance: Clearance) -> Option<String> {
    let files: Vec<String> = review
        .index
        .files()
        .iter()
        .filter_map(|file| file_for_a_person(review, file))
        .collect();
    let mut subjects = match files.as_slice() {
        [] | [_] => files,
        [file, others @ ..] => vec![format!("{file} and {} more", others.len())],
    };
    match clearance {
        Clearance::Doubts => subjects.push("a warning that was muted or failed the check".into()),
        Clearance::RandomStrings => {
            subjects.push("a random-looking string that reviewers did not see".into())
        }
        Clearance::PartOfPull => subjects.push("the paths that were not reviewed".into()),
        Clearance::NothingToReview | Clearance::BelowQuorum { .. } | Clearance::Approved => {}
    }
    if subjects.is_empty() {
        None
    } else {
        Some(subjects.join(", and "))
    }
}

/// A file that reviewers do not get, or a change that can do harm without changing a line.
fn file_for_a_person(review: &Review, file: &FileDiff) -> Option<String> {
    let what = match (review.info.exclusion(file), &file.mode) {
        (Some(why), _) => why,
        (None, Some(mode)) => mode,
        (None, None) if file.old_path.is_some() && !file.has_line_changes() => "renamed",
        (None, None) => return None,
    };
    Some(format!("{} ({what})", file.path))
}

/// People's own comments are left out, since they may still be writing them.
fn findings(review: &Review) -> Vec<Passage> {
    let passages = forge::remarks(review)
        .into_iter()
        .map(|remark| remark.passage);
    passages
        .filter(|passage| matches!(passage, Passage::Finding(_)))
        .collect()
}

fn escalated_files(review: &Review) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    for hunk in review.reviewable() {
        if review.heat(hunk).escalated {
            let file = review.index.file(hunk);
            paths.extend([file.path.clone(), file.former_path().to_owned()]);
        }
    }
    paths
}
