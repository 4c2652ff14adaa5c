//! Posts a review to GitLab: the line comments, then the verdict, then the summary.
//!
//! Each line comment is a separate discussion. Draft notes would take one request, but publishing
//! them also sends the user's hand-written drafts, and silently drops a badly placed one.

use serde_json::{Value, json};

use super::GitLab;
use super::models::{ApprovalState, DiffRefs, MergeRequest, Note, Version};
use crate::forge::http::Client;
use crate::forge::posting::anchor::Anchor;
use crate::forge::posting::outgoing::{LineComment, OutgoingReview};
use crate::forge::posting::rules::PostingRules;
use crate::forge::{ForgeError, Result, is_same_account};
use crate::model::{PullId, Verdict};

/// How many times a comment is sent when GitLab answers 500, before it moves to the summary.
const MAX_COMMENT_TRIES: u32 = 2;

pub static POSTING_RULES: PostingRules = PostingRules {
    has_quick_actions: true,
    has_range_comments: false,
    suggestion_tag: |lines_above| format!("suggestion:-{lines_above}+0"),
    max_suggestion_lines_above: 100,
    summary_shows_verdict: false,
    can_author_give_verdict: true,
};

pub fn submit(
    gitlab: &GitLab,
    id: &PullId,
    viewer: &str,
    review: &mut OutgoingReview,
) -> Result<()> {
    let client = &gitlab.client;
    let request = gitlab.merge_request(id)?;
    let path = request.write_path();
    let comments = review.line_comments();
    let diff_refs = if comments.is_empty() {
        None
    } else {
        find_diff_refs(client, &request, &review.head)?
    };

    let mut unconfirmed = None;
    for comment in &comments {
        let Some(diff_refs) = &diff_refs else {
            let error = client.unexpected("no diff of the reviewed commit");
            review.move_to_summary(comment, &error);
            continue;
        };
        match post_discussion(gitlab, id, &path, diff_refs, comment) {
            Ok(()) => {}
            Err(error) if is_internal_error(&error) || error.is_invalid_request() => {
                review.move_to_summary(comment, &error);
            }
            // A gateway gave up on the request, but the comment may still arrive. The next post
            // will find out, so continue with the other comments.
            Err(
                error @ ForgeError::Unconfirmed {
                    status: Some(_), ..
                },
            ) => unconfirmed = Some(error),
            Err(error) => return Err(error),
        }
    }

    send_verdict(client, &path, viewer, review)?;
    if let Some(body) = review.summary_text(false) {
        client.post(&format!("{path}/notes"), &json!({"body": body}))?;
        review.record_summary_as_sent();
    }
    match unconfirmed {
        Some(error) => Err(error),
        None => Ok(()),
    }
}

/// Returns the commits of the diff whose head is `head`, which may be an earlier version.
fn find_diff_refs(client: &Client, request: &MergeRequest, head: &str) -> Result<Option<DiffRefs>> {
    if request.diff_refs.head_sha == head {
        return Ok(Some(request.diff_refs.clone()));
    }
    let versions: Vec<Version> = client.list(&format!("{}/versions", request.write_path()))?;
    let version = versions
        .into_iter()
        .find(|version| version.head_commit_sha == head);
    Ok(version.map(Version::into_diff_refs))
}

/// Posts one line comment. GitLab may have stored a comment that it does not confirm, so this looks
/// for it. It is sent again only after a 500, when the first request is known to have ended.
fn post_discussion(
    gitlab: &GitLab,
    id: &PullId,
    write_path: &str,
    diff_refs: &DiffRefs,
    comment: &LineComment,
) -> Result<()> {
    let path = format!("{write_path}/discussions");
    let body = json!({"body": comment.body, "position": position_json(diff_refs, &comment.anchor)});
    let mut tries = 1;
    loop {
        let error = match gitlab.client.post(&path, &body) {
            Err(error @ ForgeError::Unconfirmed { .. }) => error,
            result => return result,
        };
        let is_stored = gitlab
            .discussions(id)?
            .iter()
            .filter_map(|discussion| discussion.notes.first())
            .any(|note| is_same_comment(note, comment));
        if is_stored {
            return Ok(());
        }
        if tries == MAX_COMMENT_TRIES || !is_internal_error(&error) {
            return Err(error);
        }
        tries += 1;
    }
}

/// Whether a write failed in GitLab itself (500), and not in a gateway in front of it.
fn is_internal_error(error: &ForgeError) -> bool {
    matches!(
        error,
        ForgeError::Unconfirmed {
            status: Some(500),
            ..
        }
    )
}

fn is_same_comment(note: &Note, comment: &LineComment) -> bool {
    let Some(position) = &note.position else {
        return false;
    };
    note.body == comment.body
        && position.new_path == comment.anchor.path
        && position.new_line == comment.anchor.last.new
        && position.old_line == comment.anchor.last.old
}

fn position_json(diff_refs: &DiffRefs, anchor: &Anchor) -> Value {
    let mut position = json!({
        "position_type": if anchor.is_whole_file() { "file" } else { "text" },
        "base_sha": diff_refs.base_sha,
        "start_sha": diff_refs.start_sha,
        "head_sha": diff_refs.head_sha,
        "old_path": anchor.old_path,
        "new_path": anchor.path,
    });
    // An unchanged line needs both of its numbers.
    if let Some(number) = anchor.last.old {
        position["old_line"] = number.into();
    }
    if let Some(number) = anchor.last.new {
        position["new_line"] = number.into();
    }
    position
}

/// Approves, or takes an approval back if the review requests changes.
fn send_verdict(
    client: &Client,
    path: &str,
    viewer: &str,
    review: &mut OutgoingReview,
) -> Result<()> {
    if review.verdict == Verdict::Comment {
        return Ok(());
    }
    let had_approved = has_approved(client, path, viewer)?;
    let result = match review.verdict {
        Verdict::Approve if !had_approved => {
            client.post(&format!("{path}/approve"), &json!({"sha": review.head}))
        }
        Verdict::RequestChanges if had_approved => {
            client.post(&format!("{path}/unapprove"), &json!({}))
        }
        _ => return Ok(()),
    };
    match result {
        Ok(()) => {}
        Err(ForgeError::Unconfirmed { .. })
            if has_approved(client, path, viewer)? != had_approved => {}
        // GitLab answers 401 to someone who may not approve.
        Err(ForgeError::Unauthorized { .. }) => {
            review.downgrade_to_comment("GitLab does not let you approve this");
        }
        Err(error @ ForgeError::Refused { .. }) => review.downgrade_to_comment(&error.to_string()),
        Err(error) => return Err(error),
    }
    Ok(())
}

fn has_approved(client: &Client, path: &str, viewer: &str) -> Result<bool> {
    let state: ApprovalState = client.get(&format!("{path}/approvals"))?;
    let mut approvers = state.approved_by.iter();
    Ok(approvers.any(|approver| is_same_account(&approver.user.username, viewer)))
}
