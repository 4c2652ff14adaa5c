//! Decides what to post: which remarks the forge lacks, where each can go, and whether the verdict
//! can be given. This only reads from the forge.

use super::anchor::{Anchor, ForgeFile};
use super::outgoing::{OutgoingReview, PlacedRemark};
use super::posted::PostedSummaries;
use super::receipt::PostReceipt;
use super::remarks::{Remark, Submission, remarks};
use super::summary::summary;
use crate::forge::connection::Connection;
use crate::forge::marker::hash_key;
use crate::forge::threads::{find_thread, uncounted_bot_comments};
use crate::forge::{Result, is_same_account, platform_for};
use crate::model::{PostablePart, Pull, PullState, PullSummary, Thread, Verdict, pluralize};
use crate::review::Review;

/// The limit on line comments in one review. Reviews with about a hundred are known to fail.
const MAX_LINE_COMMENTS: usize = 50;

/// Builds the review to send from the parts that `submission` selects and the forge lacks.
pub fn plan(
    connection: &Connection,
    pull: &Pull,
    review: &Review,
    submission: &Submission,
) -> Result<OutgoingReview> {
    let viewer = connection.viewer()?;
    let current = &pull.summary;
    let reviewed = &review.info.pull.as_deref().unwrap_or(pull).summary;
    let is_outdated = !reviewed.is_same_change(current);
    let posted = PostedSummaries::new(connection.forge.summaries(pull, viewer)?);

    let (old_remarks, new_remarks): (Vec<Remark>, Vec<Remark>) = remarks(review)
        .into_iter()
        .filter(|remark| submission.parts.contains(&remark.part))
        .partition(|remark| is_posted(remark, review, &pull.threads, &posted, is_outdated));
    let files = if new_remarks.is_empty() || is_outdated {
        review
            .index
            .files()
            .iter()
            .map(|file| ForgeFile::from_local(file))
            .collect()
    } else {
        connection.forge.files(pull)?
    };

    let threads = if is_outdated { &[][..] } else { &pull.threads };
    let mut outgoing = OutgoingReview {
        verdict: submission.verdict,
        head: reviewed.head.clone(),
        rules: platform_for(current.id.project.forge).posting_rules(),
        message: user_message(review, submission),
        summary: summary(review, threads),
        result_key: result_key(review, reviewed, threads),
        remarks: place_remarks(new_remarks, review, &files),
        posted,
        receipt: initial_receipt(current, submission.verdict, &old_remarks),
    };

    if is_outdated {
        let change = describe_change(reviewed, current);
        outgoing.summary += &format!(" Since then {change}.");
        outgoing.downgrade_to_comment(&change);
    } else if current.state != PullState::Open {
        outgoing.downgrade_to_comment(&format!("it is {}", current.state));
    } else if submission.verdict != Verdict::Comment
        && !outgoing.rules.can_author_give_verdict
        && is_same_account(viewer, &current.author)
    {
        outgoing.downgrade_to_comment("it is your own pull request");
    }
    Ok(outgoing)
}

/// Whether the forge already has `remark`, either in a summary or as one of our threads.
fn is_posted(
    remark: &Remark,
    review: &Review,
    threads: &[Thread],
    summaries: &PostedSummaries,
    is_outdated: bool,
) -> bool {
    if remark.keys.iter().any(|key| summaries.contains_key(key)) {
        return true;
    }
    // A thread with the same key on other lines is about a different finding in identical code. So
    // the place is compared too, as long as the line numbers are those of the review.
    if !is_outdated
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
    on_forge.anchor(&remark.place, local)
}

/// Returns what the user wrote about the whole change, or an empty string.
fn user_message(review: &Review, submission: &Submission) -> String {
    submission
        .parts
        .iter()
        .find(|part| matches!(part, PostablePart::Introduction(_)))
        .and_then(|part| review.annotations.edited_texts.get(part))
        .cloned()
        .unwrap_or_default()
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

fn initial_receipt(pull: &PullSummary, verdict: Verdict, already_posted: &[Remark]) -> PostReceipt {
    let mut receipt = PostReceipt::empty(pull, verdict);
    receipt.already_posted = already_posted.len();
    let edited = already_posted
        .iter()
        .filter(|remark| remark.is_edited)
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
