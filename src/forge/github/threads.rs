//! Reads review comments, and groups them into threads.
//!
//! The REST API lists the comments. Only GraphQL knows whether a thread is resolved and who has
//! edited a comment, and it answers only with a token. It has no conditional requests either, so a
//! poll reuses its last answer for as long as the comments stay the same.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::models::{RepositoryComment, ReviewComment};
use super::{graphql, pull_path, repository_path};
use crate::forge::api::PastComment;
use crate::forge::http::Client;
use crate::forge::json::milliseconds;
use crate::forge::marker::hash_key;
use crate::forge::{Result, is_same_account};
use crate::model::{Attachment, Place, Post, Project, PullId, Side, Thread};

/// How old a poll's knowledge of resolved threads may be. Resolving one changes no comment.
pub const MAX_POLLED_AGE: Duration = Duration::from_secs(5 * 60);
const MAX_CACHED_PULLS: usize = 200;
const MAX_ORIGINAL_LINES: usize = 4;

/// What GraphQL says of each thread, by the id of its first comment.
type Details = Arc<HashMap<String, graphql::ReviewThread>>;

/// The last answer from GraphQL for each pull request.
#[derive(Default)]
pub struct DetailsCache(Mutex<BTreeMap<PullId, CachedDetails>>);

struct CachedDetails {
    /// A hash of the comments that there were.
    comments: String,
    read_at: Instant,
    details: Details,
}

impl DetailsCache {
    fn get_or_read(
        &self,
        client: &Client,
        id: &PullId,
        comments: &[ReviewComment],
        max_age: Duration,
    ) -> Result<Details> {
        let texts: Vec<_> = comments
            .iter()
            .map(|comment| (comment.id, &comment.body))
            .collect();
        let comments = hash_key(&texts);
        if let Some(cached) = self.lock().get(id)
            && cached.comments == comments
            && cached.read_at.elapsed() < max_age
        {
            return Ok(Arc::clone(&cached.details));
        }

        let details = Arc::new(graphql::threads(client, id)?);
        let mut cache = self.lock();
        if cache.len() >= MAX_CACHED_PULLS {
            cache.clear();
        }
        let cached = CachedDetails {
            comments,
            read_at: Instant::now(),
            details: Arc::clone(&details),
        };
        cache.insert(id.clone(), cached);
        Ok(details)
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<PullId, CachedDetails>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The threads of a pull request. What only GraphQL knows may be up to `max_age` old.
pub fn list(
    client: &Client,
    id: &PullId,
    cache: &DetailsCache,
    max_age: Duration,
) -> Result<Vec<Thread>> {
    let mut comments: Vec<ReviewComment> = client.list(&format!("{}/comments", pull_path(id)))?;
    comments.sort_by_key(|comment| comment.id);
    // A comment that is deleted or added between two pages shifts the others.
    comments.dedup_by_key(|comment| comment.id);
    let details_by_first_id = if !comments.is_empty() && client.host.token.is_some() {
        cache.get_or_read(client, id, &comments, max_age)?
    } else {
        Details::default()
    };

    let mut threads = BTreeMap::new();
    for comment in comments {
        let first_id = comment.in_reply_to_id.unwrap_or(comment.id);
        let details = details_by_first_id.get(&first_id.to_string());
        let thread = threads
            .entry(first_id)
            .or_insert_with(|| start_thread(&comment, details));
        let editor = details.and_then(|details| details.editor_of(comment.id));
        let author = comment.user.account();
        thread.posts.push(Post {
            id: comment.id,
            is_edited_by_another: editor.is_some_and(|name| !is_same_account(name, &author.name)),
            author,
            text: comment.body,
            at: milliseconds(comment.created_at),
            may_have_reactions: comment.reactions.total_count > 0,
        });
    }
    Ok(threads.into_values().collect())
}

/// An empty thread at the place of its `first` comment.
fn start_thread(first: &ReviewComment, details: Option<&graphql::ReviewThread>) -> Thread {
    let attachment = if first.subject_type == "file" {
        Attachment::File
    } else if first.line.is_some() {
        Attachment::Lines
    } else {
        Attachment::Outdated
    };
    let mut thread = Thread::new(place(first, attachment), attachment, false);
    if let Some(details) = details {
        thread.id = details.id.clone();
        thread.is_resolved = details.is_resolved;
        thread.can_resolve = details.can_resolve();
    }
    // The hunk ends at the line that the comment is on.
    let lines: Vec<&str> = first.diff_hunk.lines().skip(1).collect();
    thread.original_diff = lines[lines.len().saturating_sub(MAX_ORIGINAL_LINES)..].join("\n");
    thread
}

fn place(comment: &ReviewComment, attachment: Attachment) -> Place {
    let (start, end) = if attachment == Attachment::Outdated {
        (comment.original_start_line, comment.original_line)
    } else {
        (comment.start_line, comment.line)
    };
    let line_end = end.unwrap_or(1);
    let line_start = match start {
        // A place has only one side, so a range that spans both is cut down to its last line.
        Some(start) if start < line_end && comment.start_side == comment.side => start,
        _ => line_end,
    };
    let side = if comment.side == "LEFT" {
        Side::Old
    } else {
        Side::New
    };
    Place {
        path: comment.path.clone(),
        side,
        line_start,
        line_end,
    }
}

/// The latest page of the repository's review comments, without those on the pull request `except`.
pub fn recent_comments(
    client: &Client,
    project: &Project,
    except: Option<u32>,
) -> Result<Vec<PastComment>> {
    let query = "sort=created&direction=desc&per_page=100";
    let path = format!("{}/pulls/comments?{query}", repository_path(project));
    let mut comments: Vec<RepositoryComment> = client.get(&path)?;
    if let Some(number) = except {
        let suffix = format!("/{number}");
        comments.retain(|comment| !comment.pull_request_url.ends_with(&suffix));
    }
    let comments = comments.into_iter().map(|comment| PastComment {
        id: comment.id,
        path: comment.path,
        author: comment.user.account(),
        text: comment.body,
        created_at: milliseconds(comment.created_at),
    });
    Ok(comments.collect())
}
