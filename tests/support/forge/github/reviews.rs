//! The rules by which GitHub accepts a review, a reply and a comment on a file.

use serde_json::{Value, json};

use crate::support::forge::http::Response;
use crate::support::forge::repository::DiffLine;
use crate::support::forge::state::{Kind, Note, State};

/// Returns the notes that a review adds, or GitHub's error. One fault rejects the whole review.
pub fn validate(state: &State, number: u64, sent: &Value) -> Result<Vec<Note>, &'static str> {
    let latest = state.head(Kind::GitHub, number);
    let head = sent["commit_id"].as_str().unwrap_or(&latest);
    let event = sent["event"].as_str().unwrap();
    let body = sent["body"].as_str().unwrap();

    if state.notes.iter().any(|note| note.state == "PENDING") {
        return Err("User can only have one pending review per pull request");
    }
    if !["COMMENT", "APPROVE", "REQUEST_CHANGES"].contains(&event) {
        return Err("Invalid event");
    }
    if event != "COMMENT" && state.pulls[&number].author == "me" {
        return Err("Can not approve your own pull request");
    }
    if !is_valid_body(body) {
        return Err("Body is empty or too long");
    }
    if !state.commits(Kind::GitHub, number).contains(head) {
        return Err("The commit is not part of the pull request");
    }

    let template = Note {
        pull: Some(number),
        author: "me".into(),
        head: head.into(),
        ..Note::default()
    };
    let mut notes = vec![Note {
        body: body.into(),
        state: event.into(),
        ..template.clone()
    }];
    for comment in sent["comments"].as_array().unwrap() {
        let path = comment["path"].as_str().unwrap();
        let lines = state.lines(number, head, path);
        let end = comment["line"].as_u64();
        let start = comment["start_line"].as_u64();

        let Some(last) = find_line(&lines, &comment["side"], end) else {
            return Err("Line could not be resolved");
        };
        if comment.get("start_line").is_some() {
            let first = find_line(&lines, &comment["start_side"], start);
            if first.is_none_or(|first| first.hunk != last.hunk) || start >= end {
                return Err("Start line could not be resolved");
            }
        }
        notes.push(Note {
            body: comment["body"].as_str().unwrap().into(),
            path: path.into(),
            old: last.old,
            new: last.new,
            start,
            ..template.clone()
        });
    }
    Ok(notes)
}

/// Adds a comment that is not part of a review. Only those on a whole file are supported here.
pub fn add_file_comment(state: &mut State, number: u64, sent: &Value) -> Response {
    let [body, head, path] = ["body", "commit_id", "path"].map(|name| sent[name].as_str().unwrap());
    let files = state.diff(number, head);
    if sent["subject_type"] != "file"
        || !is_valid_body(body)
        || !state.commits(Kind::GitHub, number).contains(head)
        || !files.iter().any(|file| file.new_path == path)
    {
        return Response::error(422, "Validation Failed");
    }
    state.notes.push(Note {
        pull: Some(number),
        author: "me".into(),
        body: body.into(),
        path: path.into(),
        head: head.into(),
        ..Note::default()
    });
    Response::json(201, json!({"body": body}))
}

/// Adds a reply. It must be to the first comment of a thread.
pub fn add_reply(state: &mut State, number: u64, first: usize, sent: &Value) -> Response {
    let parent = &state.notes[first];
    if !parent.is_on(number) || parent.path.is_empty() || parent.answers.is_some() {
        return Response::error(404, "Parent comment not found");
    }
    let body = sent["body"].as_str().unwrap();
    if !is_valid_body(body) {
        return Response::error(422, "Validation Failed");
    }
    state.reply(first, body);
    Response::json(201, json!({"body": body}))
}

fn is_valid_body(body: &str) -> bool {
    (1..=65_536).contains(&body.chars().count())
}

/// Finds a line by its side and number. Only removed lines are on the left.
fn find_line<'a>(lines: &'a [DiffLine], side: &Value, number: Option<u64>) -> Option<&'a DiffLine> {
    match side.as_str()? {
        "LEFT" => lines
            .iter()
            .find(|line| line.new.is_none() && line.old == number),
        "RIGHT" => lines.iter().find(|line| line.new == number),
        _ => None,
    }
}
