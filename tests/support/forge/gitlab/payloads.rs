//! The forge's state in the JSON of GitLab's API.

use serde_json::{Value, json};

use crate::support::forge::state::{
    Kind, Note, PAST_COMMENTS, START_TIME, State, account_id, time,
};

pub fn user(name: &str) -> Value {
    json!({
        "username": name.trim_end_matches("[bot]"),
        "id": account_id(name),
        "bot": name.ends_with("[bot]"),
    })
}

pub fn issue(project: u64, description: &str) -> Value {
    json!({
        "iid": 3,
        "project_id": project,
        "title": "Totals are wrong",
        "description": description,
    })
}

/// The commit at which `head` left the target of a merge request.
pub fn merge_base(state: &State, number: u64, head: &str) -> String {
    let pull = &state.pulls[&number];
    let target = pull.merged_onto.as_deref().unwrap_or(pull.target_branch());
    state.git(&format!("merge-base {target} {head}"))
}

pub fn merge_request(state: &State, number: u64) -> Value {
    let pull = &state.pulls[&number];
    let head = state.head(Kind::GitLab, number);
    let source = if pull.is_from_fork { 6 } else { 5 };
    let request_state = match pull.merged_onto {
        Some(_) => "merged",
        None if pull.is_closed => "closed",
        None => "opened",
    };
    let default_pipeline =
        json!({"id": 70, "project_id": source, "sha": head, "ref": "feature", "status": "failed"});
    let reviewers: Vec<Value> = pull.reviewers.iter().copied().map(user).collect();
    json!({
        "source_project_id": source,
        "head_pipeline": pull.pipeline.as_ref().unwrap_or(&default_pipeline),
        "id": 900 + number,
        "iid": number,
        "project_id": 5,
        "title": format!("Simplify {number}"),
        "description": pull.description,
        "author": user(pull.author),
        "state": request_state,
        "labels": pull.labels,
        "draft": pull.is_draft,
        "web_url": format!("{}/{}/-/merge_requests/{number}", state.url, state.repository),
        "updated_at": time(pull.updated_at),
        "created_at": START_TIME,
        "changes_count": "2",
        "references": {"full": format!("{}!{number}", state.repository)},
        "source_branch": "feature",
        "target_branch": pull.target_branch(),
        "reviewers": reviewers,
        "sha": head,
        "diff_refs": {
            "base_sha": merge_base(state, number, &head),
            "start_sha": state.target(number),
            "head_sha": head,
        },
    })
}

/// Those who have been asked for a review, and those who have requested changes.
pub fn reviewers(state: &State, number: u64) -> Vec<Value> {
    let mut reviewers = Vec::new();
    for name in &state.pulls[&number].reviewers {
        reviewers.push(json!({"user": user(name), "state": "unreviewed"}));
    }
    for note in &state.notes {
        if note.is_on(number) && note.state == "REQUEST_CHANGES" {
            reviewers.push(json!({"user": user(&note.author), "state": "requested_changes"}));
        }
    }
    reviewers
}

pub fn diffs(state: &State, number: u64) -> Vec<Value> {
    let mut diffs = Vec::new();
    for file in state.diff(number, &state.head(Kind::GitLab, number)) {
        diffs.push(json!({
            "old_path": file.old_path,
            "new_path": file.new_path,
            "diff": file.hunks,
        }));
    }
    diffs
}

/// One version of the merge request for each of its commits.
pub fn versions(state: &State, number: u64) -> Vec<Value> {
    let pull = &state.pulls[&number];
    let created_at = pull.pushed_at.max(pull.retargeted_at.unwrap_or_default());
    let mut versions = Vec::new();
    for head in state.commits(Kind::GitLab, number).lines() {
        versions.push(json!({
            "head_commit_sha": head,
            "base_commit_sha": merge_base(state, number, head),
            "start_commit_sha": state.target(number),
            "created_at": time(created_at),
        }));
    }
    versions
}

/// The discussions of merge request 1, which was merged long ago.
pub fn past_discussions() -> Value {
    let mut discussions = Vec::new();
    for (number, author, body) in PAST_COMMENTS {
        if number == 1 {
            let position = json!({"new_path": "shop/cart.py"});
            let note = json!({"author": user(author), "body": body, "position": position});
            discussions.push(json!({"notes": [note]}));
        }
    }
    discussions.into()
}

pub fn discussions(state: &State, number: u64) -> Vec<Value> {
    let mut discussions = Vec::new();
    for first_index in 0..state.notes.len() {
        let mut notes = Vec::new();
        for (index, note) in state.notes.iter().enumerate() {
            if note.is_on(number) && note.answers.unwrap_or(index) == first_index {
                notes.push(comment(note, index + 1));
            }
        }
        if !notes.is_empty() {
            discussions.push(json!({
                "id": notes[0]["id"].to_string(),
                "individual_note": notes.len() == 1 && notes[0]["position"].is_null(),
                "notes": notes,
            }));
        }
    }
    discussions
}

fn comment(note: &Note, id: usize) -> Value {
    let mut position = Value::Null;
    if !note.path.is_empty() {
        position = json!({
            "head_sha": note.head,
            "new_path": note.path,
            "old_line": note.old,
            "new_line": note.new,
        });
    }
    json!({
        "id": id,
        "author": user(&note.author),
        "body": note.body,
        "created_at": START_TIME,
        "system": false,
        "resolved": note.is_resolved,
        "position": position,
    })
}

pub fn reactions(note: &Note) -> Vec<Value> {
    let mut reactions = Vec::new();
    for (name, is_up) in &note.thumbs {
        let emoji = if *is_up { "thumbsup" } else { "thumbsdown" };
        reactions.push(json!({"user": user(name), "name": emoji, "created_at": START_TIME}));
    }
    reactions
}
