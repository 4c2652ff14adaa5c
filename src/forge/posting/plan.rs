//! Decides what to post: which remarks the forge lacks, where each can go, and whether the verdict
//! can be given. It does no I/O.

use super::anchor::{Anchor, ForgeFile};
use super::outgoing::{OutgoingReview, PlacedRemark};
use super::receipt::PostReceipt;
use super::remarks::{Remark, Submission, remarks};
use super::report::report;
use super::target::PostTarget;
use crate::forge::marker::hash_key;
use crate::forge::threads::{find_thread, uncounted_bot_comments};
use crate::forge::{is_same_account, platform_for};
use crate::model::{PostablePart, PullState, PullSummary, Thread, Verdict, pluralize};
use crate::review::Review;

/// The limit on line comments in one review. Reviews with about a hundred are known to fail.
const MAX_LINE_COMMENTS: usize = 50;

/// Builds the review to send from the parts that `submission` selects and the forge lacks.
pub fn plan(target: &PostTarget, review: &Review, submission: &Submission) -> OutgoingReview {
    let current = &target.pull.summary;
    let reviewed = target.reviewed(review);
    let is_outdated = target.has_moved_on_from(review);

    let (old_remarks, mut new_remarks): (Vec<Remark>, Vec<Remark>) = remarks(review)
        .into_iter()
        .filter(|remark| submission.parts.contains(&remark.part))
        .partition(|remark| is_posted(remark, review, target));
    for remark in &mut new_remarks {
        if submission.without_suggestion.contains(&remark.part) {
            remark.suggestion = None;
        }
        if submission.without_proof.contains(&remark.part) {
            remark.proof = None;
        }
    }
    let placed_remarks = match &target.files {
        Some(files) if !is_outdated => place_remarks(new_remarks, review, files),
        _ => {
            let local = review.index.files().iter();
            let files: Vec<_> = local.map(|file| ForgeFile::from_local(file)).collect();
            place_remarks(new_remarks, review, &files)
        }
    };

    let (threads, later_change) = if is_outdated {
        (&[][..], Some(describe_change(reviewed, current)))
    } else {
        (&target.pull.threads[..], None)
    };
    let mut outgoing = OutgoingReview {
        verdict: submission.verdict,
        head: reviewed.head.clone(),
        rules: platform_for(current.id.project.forge).posting_rules(),
        message: user_message(review, submission),
        report: None,
        result_key: result_key(review, reviewed, threads),
        remarks: placed_remarks,
        posted: target.posted.clone(),
        receipt: initial_receipt(current, review, submission.verdict, &old_remarks),
    };
    if review.run.is_some() && submission.parts.contains(&PostablePart::Report) {
        outgoing.report = Some(report(review, threads, later_change.as_deref()));
    }

    if let Some(change) = &later_change {
        outgoing.downgrade_to_comment(change);
    } else if current.state != PullState::Open {
        outgoing.downgrade_to_comment(&format!("it is {}", current.state));
    } else if submission.verdict != Verdict::Comment
        && !outgoing.rules.can_author_give_verdict
        && is_same_account(&target.viewer, &current.author)
    {
        outgoing.downgrade_to_comment("it is your own pull request");
    }
    outgoing
}

/// Whether the forge already has `remark`, either in a summary or as one of our threads.
pub fn is_posted(remark: &Remark, review: &Review, target: &PostTarget) -> bool {
    let threads = &target.pull.threads;
    if remark
        .keys
        .iter()
        .any(|key| target.posted.contains_key(key))
    {
        return true;
    }
    // A comment of the user's does not come back after someone has deleted it on the forge.
    if matches!(remark.part, PostablePart::Comment(_))
        && review
            .annotations
            .drafts
            .was_sent(&remark.part, &remark.text)
    {
        return true;
    }
    // A thread with the same key on other lines is about a different finding in identical code. So
    // the place is compared too, as long as the line numbers are those of the review.
    if !target.has_moved_on_from(review)
        && let PostablePart::Finding(id) = &remark.part
        && let Some(finding) = review.findings.get(id)
    {
        return find_thread(review, finding, threads).is_some();
    }
    threads
        .iter()
        .filter_map(|thread| thread.ours.as_ref())
        .any(|ours| ours.keys.iter().any(|key| remark.keys.contains(key)))
}

/// Anchors the first remarks that can go on lines. The others go into the summary.
fn place_remarks(remarks: Vec<Remark>, review: &Review, files: &[ForgeFile]) -> Vec<PlacedRemark> {
    let mut placed = Vec::new();
    let mut anchored = 0;
    for remark in remarks {
        let anchor = if anchored < MAX_LINE_COMMENTS {
            find_anchor(&remark, review, files)
        } else {
            None
        };
        if anchor.is_some() {
            anchored += 1;
        }
        placed.push(PlacedRemark { remark, anchor });
    }
    placed
}

fn find_anchor(remark: &Remark, review: &Review, files: &[ForgeFile]) -> Option<Anchor> {
    if !remark.is_on_diff {
        return None;
    }
    let path = &remark.place.path;
    let local = review
        .index
        .files()
        .iter()
        .find(|file| file.path == *path)?;
    let on_forge = files.iter().find(|file| file.path == *path)?;
    if remark.place.is_whole_file() && matches!(remark.part, PostablePart::Comment(_)) {
        return Some(on_forge.whole_file_anchor());
    }
    on_forge.anchor(&remark.place, local)
}

/// Returns what the user wrote about the whole change, or an empty string.
fn user_message(review: &Review, submission: &Submission) -> String {
    let revision = &review.info.revision;
    let part = PostablePart::Introduction(revision.clone());
    match review.annotations.unsent_summary(revision) {
        Some(text) if submission.parts.contains(&part) => text.to_owned(),
        _ => String::new(),
    }
}

/// Identifies the result of a review. Its cost and its reviewers are left out, since a change in
/// those is not worth a new summary.
fn result_key(review: &Review, reviewed: &PullSummary, threads: &[Thread]) -> String {
    hash_key(&(
        &reviewed.head,
        &reviewed.target_branch,
        review.outcome().decision,
        review.reason_keys(),
        uncounted_bot_comments(review, threads),
    ))
}

fn initial_receipt(
    pull: &PullSummary,
    review: &Review,
    verdict: Verdict,
    already_posted: &[Remark],
) -> PostReceipt {
    let mut receipt = PostReceipt::empty(pull, verdict);
    receipt.already_posted = already_posted.len();
    let drafts = &review.annotations.drafts;
    let edited = already_posted
        .iter()
        .filter(|remark| remark.is_edited && !drafts.was_sent(&remark.part, &remark.text))
        .count();
    if edited > 0 {
        receipt.notices.push(format!(
            "your edits were not sent for {} posted before; edit the comments on the pull request",
            pluralize(edited, "finding")
        ));
    }
    receipt
}

/// Says how the pull request differs from what was reviewed.
fn describe_change(reviewed: &PullSummary, current: &PullSummary) -> String {
    if reviewed.head == current.head {
        "the target branch has changed, and the new diff was not reviewed".to_owned()
    } else {
        format!(
            "the head has moved on to {:.10}, which was not reviewed",
            current.head
        )
    }
}
