//! Reads GitLab's discussions as threads and as past comments.

use super::models::{Discussion, MergedRequest, Note, PastDiscussion, Position};
use super::{merge_request_path, project_path};
use crate::forge::Result;
use crate::forge::api::PastComment;
use crate::forge::http::Client;
use crate::forge::json::milliseconds;
use crate::model::{Attachment, Place, Post, Project, Side, Thread};

/// How many earlier merge requests are read for their comments.
const MAX_PAST_REQUESTS: usize = 6;

/// Converts a discussion to a thread. None if it is not one, or has only system notes.
pub fn from_discussion(discussion: Discussion, head: &str) -> Option<Thread> {
    if !discussion.is_thread() {
        return None;
    }
    let first = discussion.notes.first()?;
    let mut thread = match &first.position {
        Some(position) => Thread::new(place(position), attachment(position, head), first.resolved),
        None => Thread::new(
            place(&Position::default()),
            Attachment::Pull,
            first.resolved,
        ),
    };
    // GitLab says whether a thread can be resolved at all, but not by whom.
    if first.resolvable == Some(false) {
        thread.can_resolve = Some(false);
    }
    thread.id = discussion.id;
    thread.posts = discussion
        .notes
        .into_iter()
        .filter(|note| !note.system)
        .map(post)
        .collect();
    if thread.posts.is_empty() {
        None
    } else {
        Some(thread)
    }
}

pub fn post(note: Note) -> Post {
    Post {
        id: note.id,
        author: note.author.account(),
        text: note.body,
        at: milliseconds(note.created_at),
        may_have_reactions: true,
        is_edited_by_another: false,
    }
}

fn place(position: &Position) -> Place {
    let range_start = &position.line_range.start;
    let (side, start, end) = if position.new_line.is_some() {
        (Side::New, range_start.new_line, position.new_line)
    } else {
        (Side::Old, range_start.old_line, position.old_line)
    };
    let line_end = end.unwrap_or(1);
    let line_start = match start {
        Some(start) if start < line_end => start,
        _ => line_end,
    };
    Place {
        path: position.new_path.clone(),
        side,
        line_start,
        line_end,
    }
}

/// Works out what a note is attached to. GitLab updates a position to each new head as long as the
/// line still exists, so a position on an older head is outdated.
fn attachment(position: &Position, head: &str) -> Attachment {
    if position.new_line.is_none() && position.old_line.is_none() {
        Attachment::File
    } else if position.head_sha == head {
        Attachment::Lines
    } else {
        Attachment::Outdated
    }
}

/// Returns the comments on the last few merged requests that have any. GitLab has no endpoint that
/// lists all comments of a project.
pub fn recent_comments(
    client: &Client,
    project: &Project,
    except: Option<u32>,
) -> Result<Vec<PastComment>> {
    let path = format!(
        "{}/merge_requests?state=merged&per_page=50",
        project_path(project)
    );
    let mut requests: Vec<MergedRequest> = client.get(&path)?;
    requests.retain(|request| request.user_notes_count != Some(0) && Some(request.iid) != except);

    let mut comments = Vec::new();
    for request in requests.iter().take(MAX_PAST_REQUESTS) {
        let path = merge_request_path(&project.pull(request.iid));
        let discussions: Vec<PastDiscussion> =
            client.get(&format!("{path}/discussions?per_page=100"))?;
        for note in discussions
            .into_iter()
            .flat_map(|discussion| discussion.notes)
        {
            if note.system {
                continue;
            }
            comments.push(PastComment {
                id: note.id,
                path: note.position.new_path,
                author: note.author.account(),
                text: note.body,
                created_at: milliseconds(note.created_at),
            });
        }
    }
    Ok(comments)
}
