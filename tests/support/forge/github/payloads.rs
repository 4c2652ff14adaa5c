//! The forge's state in the JSON of GitHub's API.

use serde_json::{Value, json};

use super::FIRST_ID;
use crate::support::forge::http::PAGE_SIZE;
use crate::support::forge::state::{
    Kind, Note, PAST_COMMENTS, START_TIME, State, account_id, time,
};

pub fn user(name: &str) -> Value {
    let kind = if name.ends_with("[bot]") {
        "Bot"
    } else {
        "User"
    };
    json!({"login": name, "id": account_id(name), "type": kind})
}

pub fn pull(state: &State, number: u64) -> Value {
    let pull = &state.pulls[&number];
    let source = if pull.is_from_fork {
        "fork/shop"
    } else {
        "acme/shop"
    };
    let labels: Vec<Value> = pull
        .labels
        .iter()
        .map(|name| json!({"name": name}))
        .collect();
    let reviewers: Vec<Value> = pull.reviewers.iter().copied().map(user).collect();
    json!({
        "number": number,
        "title": format!("Simplify {number}"),
        "body": pull.description,
        "user": user(pull.author),
        "state": if pull.is_open() { "open" } else { "closed" },
        "merged_at": pull.merged_onto.as_ref().map(|_| START_TIME),
        "author_association": if pull.author == "stranger" { "NONE" } else { "MEMBER" },
        "draft": pull.is_draft,
        "html_url": format!("{}/acme/shop/pull/{number}", state.url),
        "updated_at": time(pull.updated_at),
        "created_at": START_TIME,
        "changed_files": 2,
        "additions": 2,
        "deletions": 2,
        "labels": labels,
        "requested_reviewers": reviewers,
        "head": {
            "ref": "feature",
            "sha": state.head(Kind::GitHub, number),
            "repo": {"full_name": source},
        },
        "base": {
            "ref": pull.target_branch(),
            "sha": state.target(number),
            "repo": {"full_name": "acme/shop"},
        },
    })
}

/// The open pull requests that we have opened, have reviewed or are asked to, as `query` says.
pub fn search(state: &State, query: &str) -> Vec<Value> {
    let mut issues = Vec::new();
    for (number, pull) in state.open_pulls() {
        let is_found = if query.contains("reviewed-by") {
            notes_on(state, *number).any(|(note, _)| note.author == "me")
        } else if query.contains("author") {
            pull.author == "me"
        } else {
            pull.reviewers.contains(&"me")
        };
        if is_found {
            issues.push(json!({
                "number": number,
                "state": "open",
                "title": "Simplify",
                "user": user("author"),
                "repository_url": format!("{}/api/v3/repos/acme/shop", state.url),
            }));
        }
    }
    issues
}

pub fn past_comments() -> Value {
    let mut comments = Vec::new();
    for (number, author, body) in PAST_COMMENTS {
        comments.push(json!({
            "pull_request_url": format!("pulls/{number}"),
            "user": user(author),
            "body": body,
            "path": "shop/cart.py",
        }));
    }
    comments.into()
}

pub fn reactions(note: &Note) -> Vec<Value> {
    let mut reactions = Vec::new();
    for (name, is_up) in &note.thumbs {
        let content = if *is_up { "+1" } else { "-1" };
        reactions.push(json!({"user": user(name), "content": content, "created_at": START_TIME}));
    }
    reactions
}

/// The notes of a pull request, each with its id.
fn notes_on(state: &State, number: u64) -> impl Iterator<Item = (&Note, usize)> {
    state
        .notes
        .iter()
        .zip(FIRST_ID..)
        .filter(move |(note, _)| note.is_on(number))
}

/// The comments on a pull request as a whole.
pub fn plain_comments(state: &State, number: u64) -> Vec<Value> {
    let mut comments = Vec::new();
    for (note, id) in notes_on(state, number) {
        if note.path.is_empty() && note.state.is_empty() {
            comments.push(json!({
                "id": id,
                "user": user(&note.author),
                "body": note.body,
                "created_at": START_TIME,
            }));
        }
    }
    comments
}

pub fn line_comments(state: &State, number: u64) -> Vec<Value> {
    notes_on(state, number)
        .filter(|(note, _)| !note.path.is_empty())
        .map(|(note, id)| line_comment(state, number, note, id))
        .collect()
}

fn line_comment(state: &State, number: u64, note: &Note, id: usize) -> Value {
    let side = if note.new.is_some() { "RIGHT" } else { "LEFT" };
    let line = note.new.or(note.old);
    let mut comment = json!({
        "id": id,
        "user": user(&note.author),
        "body": note.body,
        "path": note.path,
        "created_at": START_TIME,
        "side": side,
        "subject_type": if line.is_some() { "line" } else { "file" },
        "original_line": line,
        "start_line": note.start,
        "start_side": note.start.map(|_| side),
        "reactions": {"total_count": note.thumbs.len()},
    });
    if let Some(line) = line
        && note.head == state.head(Kind::GitHub, number)
    {
        comment["line"] = line.into();
    }
    if let Some(first) = note.answers {
        comment["in_reply_to_id"] = (first + FIRST_ID).into();
    }
    comment
}

/// Our reviews, and then the approvals of people.
pub fn reviews(state: &State, number: u64) -> Vec<Value> {
    let mut reviews = Vec::new();
    for (note, id) in notes_on(state, number) {
        let review_state = match note.state.as_str() {
            "" => continue,
            "COMMENT" => "COMMENTED",
            "APPROVE" => "APPROVED",
            "REQUEST_CHANGES" => "CHANGES_REQUESTED",
            other => other,
        };
        reviews.push(json!({
            "id": id,
            "user": user(&note.author),
            "body": note.body,
            "state": review_state,
            "commit_id": note.head,
        }));
    }
    for approval in &state.approvals {
        if approval.pull == number {
            reviews.push(json!({
                "id": approval.at,
                "user": user(approval.by),
                "body": "",
                "state": "APPROVED",
                "commit_id": approval.head,
                "submitted_at": time(approval.at),
            }));
        }
    }
    reviews
}

/// The answer to a GraphQL query for a page of review threads, or of the comments of one.
pub fn threads(state: &State, variables: &Value) -> Value {
    let after = variables["after"].as_str();
    if let Some(id) = variables["thread"].as_str() {
        let first_index = super::note_index(id.strip_prefix("thread ").unwrap());
        return json!({"data": {"node": {"comments": thread_comments(state, first_index, after)}}});
    }

    let mut threads = Vec::new();
    for (first_index, first) in state.notes.iter().enumerate() {
        if first.path.is_empty() || first.answers.is_some() || first.is_deleted {
            continue;
        }
        threads.push(json!({
            "id": format!("thread {}", FIRST_ID + first_index),
            "isResolved": first.is_resolved,
            "comments": thread_comments(state, first_index, None),
        }));
    }
    json!({"data": {
        "viewer": {"login": "me"},
        "repository": {"pullRequest": {"reviewThreads": connection(threads, after)}},
    }})
}

fn thread_comments(state: &State, first_index: usize, after: Option<&str>) -> Value {
    let mut comments = Vec::new();
    for (index, note) in state.notes.iter().enumerate() {
        if index == first_index || note.answers == Some(first_index) {
            let id = (FIRST_ID + index).to_string();
            comments.push(json!({"fullDatabaseId": id, "editor": note.editor.map(user)}));
        }
    }
    connection(comments, after)
}

/// The page of `nodes` that follows the cursor `after`.
fn connection(nodes: Vec<Value>, after: Option<&str>) -> Value {
    let start = after.map_or(0, |cursor| cursor.parse().unwrap());
    let end = nodes.len().min(start + PAGE_SIZE);
    json!({
        "nodes": nodes[start..end],
        "pageInfo": {"hasNextPage": end < nodes.len(), "endCursor": end.to_string()},
    })
}
