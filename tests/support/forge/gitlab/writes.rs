//! The rules by which GitLab accepts statuses, approvals and notes.

use serde_json::{Value, json};

use super::payloads::merge_base;
use crate::support::forge::http::Response;
use crate::support::forge::state::{Approval, Kind, Note, State, Status};

/// Sets a commit status. Like GitLab, it refuses to go from running to running.
pub fn set_status(state: &mut State, project: u64, sha: &str, sent: &Value) -> Response {
    let Some(reference) = sent["ref"].as_str() else {
        return Response::error(404, "404 References for commit Not Found");
    };
    let place = format!("{project} {sha} {reference} {}", sent["pipeline_id"]);
    let new_state = match sent["state"].as_str().unwrap() {
        "running" => "pending",
        "failed" => "failure",
        other => other,
    };

    let latest = state.statuses.iter().rfind(|status| status.place == place);
    if new_state == "pending" && latest.is_some_and(|status| status.state == "pending") {
        return Response::error(400, "Cannot transition status via :run from :running");
    }

    state.statuses.push(Status {
        commit: sha.into(),
        state: new_state.into(),
        description: sent["description"].as_str().unwrap().into(),
        place,
    });
    Response::json(201, sent.clone())
}

/// Records our approval of the current head.
pub fn approve(state: &mut State, number: u64) {
    let head = state.head(Kind::GitLab, number);
    state.approvals.push(Approval {
        pull: number,
        by: "me",
        head,
        at: state.clock,
    });
}

/// Adds a note of ours.
pub fn add_note(state: &mut State, number: u64, sent: &Value) -> Response {
    let position = &sent["position"];
    let note = Note {
        pull: Some(number),
        author: "me".into(),
        body: sent["body"].as_str().unwrap().replace('\r', ""),
        path: position["new_path"].as_str().unwrap_or_default().into(),
        old: position["old_line"].as_u64(),
        new: position["new_line"].as_u64(),
        head: position["head_sha"].as_str().unwrap_or_default().into(),
        ..Note::default()
    };

    if position.is_object() {
        if !is_in_diff(state, number, position, &note) {
            let message = "400 Bad request - Note {:line_code=>[\"must be a valid line code\"]}";
            return Response::error(400, message);
        }
        if state
            .crashes_on
            .is_some_and(|text| note.body.contains(text))
        {
            return Response::error(500, "500 Internal Server Error");
        }
    }

    run_quick_actions(state, number, &note.body);
    state.notes.push(note);
    Response::json(201, json!({"id": state.notes.len()}))
}

/// Adds a note of ours to the discussion that the note at `first` began.
pub fn add_reply(state: &mut State, number: u64, first: usize, sent: &Value) -> Response {
    let body = sent["body"].as_str().unwrap().replace('\r', "");
    run_quick_actions(state, number, &body);
    state.reply(first, &body);
    Response::json(201, json!({"id": state.notes.len()}))
}

/// Like GitLab, this obeys the quick action `/approve` in the text of any note.
fn run_quick_actions(state: &mut State, number: u64, body: &str) {
    let body = body.to_lowercase();
    if body.lines().any(|line| line.starts_with("/approve")) {
        approve(state, number);
    }
}

/// Whether the position of a note names the right commits, a changed file and a line of its diff.
fn is_in_diff(state: &State, number: u64, position: &Value, note: &Note) -> bool {
    if position["base_sha"] != merge_base(state, number, &note.head)
        || position["start_sha"] != state.target(number)
    {
        return false;
    }

    let files = state.diff(number, &note.head);
    let has_file = files
        .iter()
        .any(|file| position["old_path"] == file.old_path && file.new_path == note.path);
    let lines = state.lines(number, &note.head, &note.path);
    let has_line = lines
        .iter()
        .any(|line| line.old == note.old && line.new == note.new);
    match position["position_type"].as_str() {
        Some("text") => has_file && has_line,
        Some("file") => has_file && note.old.is_none() && note.new.is_none(),
        _ => false,
    }
}
