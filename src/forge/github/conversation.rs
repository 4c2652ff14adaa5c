//! Reads what is said on a pull request outside its threads: comments and reviews.

use super::models::{AnyComment, Review, ReviewState, User};
use super::{issue_path, pull_path};
use crate::forge::Result;
use crate::forge::api::Reviews;
use crate::forge::http::Client;
use crate::forge::json::milliseconds;
use crate::model::{GeneralComment, Participant, Post, Pull, PullId, ReviewStatus};

pub fn general_comments(client: &Client, id: &PullId) -> Result<Vec<GeneralComment>> {
    let comments: Vec<AnyComment> = client.list(&format!("{}/comments", issue_path(id)))?;
    let comments = comments.into_iter().map(|comment| {
        let at = milliseconds(comment.posted_at());
        GeneralComment {
            post: post(comment.id, &comment.user, comment.body, at),
            verdict: None,
        }
    });
    Ok(comments.collect())
}

/// Reads the reviews, and adds them to the requests for one that `pull` came with.
pub fn reviews(client: &Client, pull: &Pull) -> Result<Reviews> {
    let listed: Vec<Review> = client.list(&format!("{}/reviews", pull_path(&pull.summary.id)))?;
    let mut reviews = Reviews {
        participants: pull.conversation.participants.clone(),
        texts: Vec::new(),
    };
    for review in listed {
        let status = match review.state {
            ReviewState::Approved => ReviewStatus::Approved,
            ReviewState::ChangesRequested => ReviewStatus::ChangesRequested,
            ReviewState::Commented => ReviewStatus::Commented,
            ReviewState::Dismissed => ReviewStatus::Dismissed,
            ReviewState::Pending | ReviewState::Other => continue,
        };
        let at = milliseconds(review.submitted_at);
        let post = post(review.id, &review.user, review.body, at);

        // Each reply in a thread is a review of its own, so the author has some too.
        if !post.author.is(&pull.summary.author) {
            let participant = Participant::entry(&mut reviews.participants, &post.author.name);
            let has_verdict = participant
                .status
                .is_some_and(|last| last != ReviewStatus::Commented);
            // A comment leaves an earlier verdict standing.
            if status != ReviewStatus::Commented || !has_verdict {
                participant.status = Some(status);
                participant.is_outdated =
                    review.commit_id.is_some_and(|id| id != pull.summary.head);
            }
        }
        if status != ReviewStatus::Commented || !post.text.trim().is_empty() {
            reviews.texts.push(GeneralComment {
                post,
                verdict: Some(status),
            });
        }
    }
    Ok(reviews)
}

fn post(id: u64, user: &User, text: String, at: i64) -> Post {
    Post {
        id,
        author: user.account(),
        text,
        at,
        may_have_reactions: true,
        is_edited_by_another: false,
    }
}
