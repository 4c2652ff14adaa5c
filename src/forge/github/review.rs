//! Posts a review to GitHub, which takes the line comments, the verdict and the summary in one
//! request. A reply, and a comment on a whole file, each need a request of their own.

use serde_json::{Value, json};

use super::models::{Review, ReviewComment, ReviewState};
use super::pull_path;
use crate::forge::http::Client;
use crate::forge::posting::anchor::LineNumbers;
use crate::forge::posting::outgoing::{LineComment, OutgoingReview};
use crate::forge::posting::rules::PostingRules;
use crate::forge::{ForgeError, Result, is_same_account};
use crate::model::{PullId, PullSummary, Thread, Verdict};

pub static POSTING_RULES: PostingRules = PostingRules {
    has_quick_actions: false,
    has_range_comments: true,
    suggestion_tag: |_lines_above| "suggestion".to_owned(),
    max_suggestion_lines_above: u32::MAX,
    summary_shows_verdict: true,
    can_author_give_verdict: false,
};

/// The reviews that `viewer` has written, oldest first.
pub fn list_by(client: &Client, id: &PullId, viewer: &str) -> Result<Vec<Review>> {
    let mut reviews: Vec<Review> = client.list(&format!("{}/reviews", pull_path(id)))?;
    reviews.retain(|review| {
        let login = review.user.login.as_deref();
        login.is_some_and(|login| is_same_account(login, viewer))
    });
    Ok(reviews)
}

/// There can be only one pending review. It is a person's draft, so we neither send nor delete it.
pub fn check_none_is_pending(client: &Client, id: &PullId, viewer: &str) -> Result<()> {
    let earlier = list_by(client, id, viewer)?;
    if earlier
        .iter()
        .any(|review| review.state == ReviewState::Pending)
    {
        return Err(ForgeError::PendingReview(id.clone()));
    }
    Ok(())
}

/// GitHub takes a reply only to the first comment of a thread.
pub fn reply(client: &Client, id: &PullId, thread: &Thread, text: &str) -> Result<()> {
    let Some(first) = thread.posts.first() else {
        return Err(client.unexpected("a thread without comments"));
    };
    let path = format!("{}/comments/{}/replies", pull_path(id), first.id);
    client.post(&path, &json!({"body": text}))
}

pub fn submit(client: &Client, pull: &PullSummary, review: &mut OutgoingReview) -> Result<()> {
    let mut unconfirmed = None;
    for comment in review.line_comments() {
        if !comment.anchor.is_whole_file() {
            continue;
        }
        match post_file_comment(client, &pull.id, &review.head, &comment) {
            Ok(()) => {}
            Err(error) if error.is_invalid_request() => review.move_to_summary(&comment, &error),
            // It may still arrive, so it cannot go into the summary. The next post will find out.
            Err(error @ ForgeError::Unconfirmed { .. }) => unconfirmed = Some(error),
            Err(error) => return Err(error),
        }
    }
    post_review(client, pull, review)?;
    match unconfirmed {
        Some(error) => Err(error),
        None => Ok(()),
    }
}

fn post_file_comment(
    client: &Client,
    id: &PullId,
    head: &str,
    comment: &LineComment,
) -> Result<()> {
    let path = format!("{}/comments", pull_path(id));
    let request = json!({
        "body": comment.body,
        "commit_id": head,
        "path": comment.anchor.path,
        "subject_type": "file",
    });
    let result = client.post(&path, &request);
    if matches!(result, Err(ForgeError::Unconfirmed { .. })) {
        let stored: Vec<ReviewComment> = client.list(&path)?;
        if stored.iter().any(|stored| stored.body == comment.body) {
            return Ok(());
        }
    }
    result
}

/// Posts the review. GitHub rejects a review as a whole without saying which part is wrong. So
/// after each rejection we drop one part and retry: the verdict, the line comments, or the commit
/// id.
fn post_review(client: &Client, pull: &PullSummary, review: &mut OutgoingReview) -> Result<()> {
    let path = format!("{}/reviews", pull_path(&pull.id));
    let mut sends_commit_id = true;
    loop {
        let mut on_lines = review.line_comments();
        on_lines.retain(|comment| !comment.anchor.is_whole_file());
        let comments: Vec<Value> = on_lines.iter().map(comment_json).collect();
        let Some(body) = review.summary_text(!comments.is_empty()) else {
            return Ok(());
        };
        let mut request =
            json!({"event": event(review.verdict), "body": body, "comments": comments});
        if sends_commit_id {
            request["commit_id"] = review.head.clone().into();
        }
        let Err(error) = client.post(&path, &request) else {
            review.record_summary_as_sent();
            return Ok(());
        };
        if !error.is_invalid_request() {
            return Err(error);
        }

        let message = error.to_string();
        if review.verdict != Verdict::Comment && message.to_lowercase().contains("approve") {
            review.downgrade_to_comment(&message);
        } else if !comments.is_empty() {
            for comment in &on_lines {
                review.move_to_summary(comment, &error);
            }
        } else if sends_commit_id && review.head != pull.head {
            // A force-push has taken the reviewed commit out of the pull request.
            sends_commit_id = false;
        } else {
            return Err(error);
        }
    }
}

fn event(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Comment => "COMMENT",
        Verdict::Approve => "APPROVE",
        Verdict::RequestChanges => "REQUEST_CHANGES",
    }
}

fn comment_json(comment: &LineComment) -> Value {
    let anchor = &comment.anchor;
    let (side, line) = side_and_number(anchor.last);
    let mut json = json!({"path": anchor.path, "body": comment.body, "side": side, "line": line});
    if let Some(first) = anchor.first {
        let (start_side, start_line) = side_and_number(first);
        if start_side == side {
            json["start_side"] = start_side.into();
            json["start_line"] = start_line.into();
        }
    }
    json
}

/// Returns the side and the number by which GitHub identifies `line`: its new number, unless the
/// line was removed.
fn side_and_number(line: LineNumbers) -> (&'static str, Option<u32>) {
    if line.new.is_some() {
        ("RIGHT", line.new)
    } else {
        ("LEFT", line.old)
    }
}
