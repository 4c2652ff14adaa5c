//! The routes of the fake GitHub.

mod payloads;
mod reviews;

use base64::prelude::*;
use serde_json::{Value, json};

use self::payloads::user;
use super::TOKEN;
use super::http::{Request, Response};
use super::state::{Kind, Note, State, Status, time};

/// The id of the first note. GitHub's ids do not fit 32 bits.
const FIRST_ID: usize = 1 << 33;

/// Answers a request that has a valid token.
pub fn answer(state: &mut State, request: &Request) -> Response {
    let path = request.path.trim_start_matches("/api/");
    let parts: Vec<&str> = path.split('/').collect();
    match (request.method.as_str(), parts.as_slice()) {
        ("GET", ["v3", "user"]) => Response::ok(user("me")),
        ("GET", ["v3", "search", "issues"]) => list_in(
            "items",
            state,
            request,
            payloads::search(state, &request.query),
        ),
        ("GET", ["v3", "repos", "me", "shop"]) => {
            Response::ok(json!({"full_name": "me/shop", "parent": {"full_name": "acme/shop"}}))
        }
        (_, ["v3", "repos", "acme", "shop", rest @ ..]) => answer_repository(state, request, rest),
        ("POST", ["graphql"]) => answer_graphql(state, &request.json()),
        _ => not_found(),
    }
}

/// Answers a request for `path` below the repository.
fn answer_repository(state: &mut State, request: &Request, path: &[&str]) -> Response {
    match (request.method.as_str(), path) {
        ("GET", []) => {
            let clone_url = format!("{}/acme/shop.git", state.url);
            Response::ok(json!({"full_name": "acme/shop", "clone_url": clone_url}))
        }
        ("GET", ["pulls"]) => {
            let pulls = state
                .open_pulls()
                .map(|(number, _)| payloads::pull(state, *number));
            list(state, request, pulls.collect())
        }
        ("GET", ["pulls", "comments"]) => Response::ok(payloads::past_comments()),
        ("GET", ["pulls", "comments", id, "reactions"]) => list(
            state,
            request,
            payloads::reactions(&state.notes[note_index(id)]),
        ),
        (_, ["pulls", number, rest @ ..]) => {
            answer_pull(state, request, number.parse().unwrap_or_default(), rest)
        }
        (_, ["issues", number, rest @ ..]) => {
            answer_issue(state, request, number.parse().unwrap_or_default(), rest)
        }
        ("POST", ["statuses", commit]) => {
            let sent = request.json();
            state.statuses.push(Status {
                commit: commit.to_string(),
                state: sent["state"].as_str().unwrap().into(),
                description: sent["description"].as_str().unwrap().into(),
                place: String::new(),
            });
            Response::json(201, sent)
        }
        ("GET", ["commits", _, "check-runs"]) => {
            let check = json!({"name": "pipeline", "conclusion": "failure"});
            let skipped = json!({"name": "deploy", "conclusion": "skipped"});
            list_in("check_runs", state, request, vec![check, skipped])
        }
        ("GET", ["commits", _, "status"]) => {
            let status = json!({"context": "style", "state": "success"});
            list_in("statuses", state, request, vec![status])
        }
        ("GET", ["collaborators", name, "permission"]) => {
            let permission = if state.writers.contains(name) {
                "write"
            } else {
                "read"
            };
            Response::ok(json!({"permission": permission}))
        }
        _ => not_found(),
    }
}

/// Answers a request for `path` below a pull request.
fn answer_pull(state: &mut State, request: &Request, number: u64, path: &[&str]) -> Response {
    if !state.pulls.contains_key(&number) {
        return not_found();
    }
    match (request.method.as_str(), path) {
        ("GET", []) => Response::ok(payloads::pull(state, number)),
        ("GET", ["files"]) => {
            let mut files = Vec::new();
            for file in state.diff(number, &state.head(Kind::GitHub, number)) {
                files.push(json!({"filename": file.new_path, "patch": file.hunks}));
            }
            list(state, request, files)
        }
        ("GET", ["comments"]) => list(state, request, payloads::line_comments(state, number)),
        ("POST", ["comments"]) => reviews::add_file_comment(state, number, &request.json()),
        ("POST", ["comments", id, "replies"]) => {
            reviews::add_reply(state, number, note_index(id), &request.json())
        }
        ("GET", ["reviews"]) => list(state, request, payloads::reviews(state, number)),
        ("POST", ["reviews"]) => match reviews::validate(state, number, &request.json()) {
            Ok(notes) => {
                state.notes.extend(notes);
                Response::ok(json!({"id": 1}))
            }
            Err(reason) => {
                let error = json!({"message": "Unprocessable Entity", "errors": [reason]});
                Response::json(422, error)
            }
        },
        ("PUT", ["reviews", id]) => {
            state.notes[note_index(id)].body = request.json()["body"].as_str().unwrap().into();
            Response::ok(json!({}))
        }
        ("PUT", ["reviews", id, "dismissals"]) => {
            state.notes[note_index(id)].state = "DISMISSED".into();
            Response::ok(json!({}))
        }
        ("POST", ["requested_reviewers"]) => match request.json()["reviewers"][0].as_str() {
            Some(name) if state.writers.contains(name) => {
                state.asked.push(name.into());
                Response::ok(json!({}))
            }
            _ => Response::error(422, "Reviews may only be requested from collaborators"),
        },
        _ => not_found(),
    }
}

/// Answers a request for `path` below an issue. On GitHub a pull request is an issue too.
fn answer_issue(state: &mut State, request: &Request, number: u64, path: &[&str]) -> Response {
    match (request.method.as_str(), path) {
        ("GET", []) if number == 3 => {
            Response::ok(json!({"number": 3, "title": "Totals are wrong", "body": "ISSUE_TEXT"}))
        }
        ("GET", ["comments"]) => list(state, request, payloads::plain_comments(state, number)),
        ("POST", ["comments"]) => {
            state.notes.push(Note {
                pull: Some(number),
                author: "me".into(),
                body: request.json()["body"].as_str().unwrap().into(),
                ..Note::default()
            });
            Response::json(201, json!({"id": 1}))
        }
        ("GET", ["events"]) => {
            let mut events = Vec::new();
            if let Some(clock) = state.pulls[&number].retargeted_at {
                events.push(json!({"event": "base_ref_changed", "created_at": time(clock)}));
            }
            list(state, request, events)
        }
        _ => not_found(),
    }
}

/// Resolves or reopens the thread that a query names. Any other query lists the threads.
fn answer_graphql(state: &mut State, sent: &Value) -> Response {
    let Some(thread) = sent["variables"]["id"].as_str() else {
        return Response::ok(payloads::threads(state, &sent["variables"]));
    };
    if state.cannot_resolve {
        let message = "Resource not accessible by integration";
        return Response::ok(json!({"errors": [{"type": "FORBIDDEN", "message": message}]}));
    }

    let id = thread.strip_prefix("thread ").unwrap();
    if state.notes[note_index(id)].is_deleted {
        let message = format!("Could not resolve to a node with the global id of '{thread}'");
        return Response::ok(json!({"errors": [{"type": "NOT_FOUND", "message": message}]}));
    }
    let query = sent["query"].as_str().unwrap();
    state.notes[note_index(id)].is_resolved = query.contains(" resolveReviewThread(");
    Response::ok(json!({"data": {}}))
}

/// Logs in a GitHub App. App 11 is installed as number 22. Its signature is not checked.
pub fn answer_app(request: &Request) -> Response {
    let claims = jwt_claims(&request.headers["authorization"]).unwrap_or_default();
    let latest_expiry = claims["iat"].as_u64().map(|issued| issued + 600);
    if claims["iss"] != "11" || claims["exp"].as_u64() > latest_expiry {
        return Response::error(401, "A JSON web token could not be decoded");
    }

    match request.path.as_str() {
        "/api/v3/repos/acme/shop/installation" => Response::ok(json!({"id": 22})),
        "/api/v3/app/installations/22/access_tokens" => {
            Response::json(201, json!({"token": TOKEN}))
        }
        _ => not_found(),
    }
}

fn jwt_claims(token: &str) -> Option<Value> {
    let encoded = token.split('.').nth(1)?;
    let decoded = BASE64_URL_SAFE_NO_PAD.decode(encoded).ok()?;
    serde_json::from_slice(&decoded).ok()
}

/// The index in [`State::notes`] of the note with this id.
fn note_index(id: &str) -> usize {
    id.parse::<usize>().unwrap() - FIRST_ID
}

/// The requested page of `items`, as an array.
fn list(state: &State, request: &Request, items: Vec<Value>) -> Response {
    let (page, next) = request.page(items);
    link_next_page(Response::ok(page), state, request, next)
}

/// The requested page of `items`, as `field` of an object.
fn list_in(field: &str, state: &State, request: &Request, items: Vec<Value>) -> Response {
    let (page, next) = request.page(items);
    link_next_page(Response::ok(json!({field: page})), state, request, next)
}

fn link_next_page(
    response: Response,
    state: &State,
    request: &Request,
    next: Option<usize>,
) -> Response {
    let Some(next) = next else {
        return response;
    };
    let url = format!(
        "{}{}?{}&page={next}",
        state.url, request.path, request.query
    );
    response.with_header("Link", format!("<{url}>; rel=\"next\""))
}

fn not_found() -> Response {
    Response::error(404, "Not Found")
}
