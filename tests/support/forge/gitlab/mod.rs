//! The routes of the fake GitLab.

mod payloads;
mod writes;

use serde_json::{Value, json};

use self::payloads::{merge_request, user};
use super::http::{Request, Response};
use super::state::{ACCOUNTS, Kind, State, account_id, time};

/// Answers a request that has a valid token.
pub fn answer(state: &mut State, request: &Request) -> Response {
    let path = request.path.trim_start_matches("/api/v4/");
    let parts: Vec<&str> = path.split('/').collect();
    match (request.method.as_str(), parts.as_slice()) {
        // A project that has moved cannot be written to by its name.
        ("POST" | "PUT", _) if path.contains("%2F") => {
            Response::error(405, "Non GET methods are not allowed for moved projects")
        }
        ("GET", ["user"]) => Response::ok(user("me")),
        ("GET", ["users"]) => {
            let mut users = Vec::new();
            for name in ACCOUNTS {
                let parameter = format!("username={name}");
                if request.query.split('&').any(|pair| pair == parameter) {
                    users.push(user(name));
                }
            }
            list(request, users)
        }
        ("GET", ["merge_requests"]) if request.query.contains("scope=all") => {
            let waiting_for_us = state
                .open_pulls()
                .filter(|(_, pull)| pull.reviewers.contains(&"me"))
                .map(|(number, _)| merge_request(state, *number));
            list(request, waiting_for_us.collect())
        }
        ("GET", ["projects", "me%2Fshop"]) => {
            Response::ok(json!({"forked_from_project": {"path_with_namespace": state.repository}}))
        }
        ("POST", ["projects", "6", "statuses", sha]) => {
            writes::set_status(state, 6, sha, &request.json())
        }
        (_, ["projects", "5" | "acme%2Fweb%2Fshop", rest @ ..]) => {
            answer_project(state, request, rest)
        }
        _ => not_found(),
    }
}

/// Answers a request for `path` below the project.
fn answer_project(state: &mut State, request: &Request, path: &[&str]) -> Response {
    match (request.method.as_str(), path) {
        ("GET", []) => {
            let clone_url = format!("{}/{}.git", state.url, state.repository);
            Response::ok(json!({"id": 5, "http_url_to_repo": clone_url}))
        }
        ("GET", ["members", "all", id]) => {
            let has_id = |name: &str| account_id(name).to_string() == *id;
            if state.writers.iter().any(|name| has_id(name)) {
                Response::ok(json!({"access_level": 30}))
            } else if has_id("reader") {
                Response::ok(json!({"access_level": 20}))
            } else {
                not_found()
            }
        }
        ("GET", ["pipelines"]) => {
            let pipelines = state
                .open_pulls()
                .filter_map(|(_, pull)| pull.pipeline.clone());
            Response::ok(pipelines.collect())
        }
        ("GET", ["pipelines", _, "jobs"]) => {
            let jobs = vec![
                json!({"name": "style", "status": "success", "allow_failure": false}),
                json!({"name": "deploy", "status": "skipped", "allow_failure": false}),
                json!({"name": "flaky", "status": "failed", "allow_failure": true}),
            ];
            list(request, jobs)
        }
        ("GET", ["pipelines", _, "bridges"]) => list(request, Vec::new()),
        ("GET", ["merge_requests"]) if request.query.contains("state=merged") => {
            Response::ok(json!([{"iid": 1, "user_notes_count": 2}, {"iid": 7}]))
        }
        ("GET", ["merge_requests"]) => {
            let open = state
                .open_pulls()
                .map(|(number, _)| merge_request(state, *number));
            list(request, open.collect())
        }
        ("GET", ["merge_requests", "1", "discussions"]) => {
            Response::ok(payloads::past_discussions())
        }
        (_, ["merge_requests", number, rest @ ..]) => {
            answer_merge_request(state, request, number.parse().unwrap_or_default(), rest)
        }
        ("POST", ["statuses", sha]) => writes::set_status(state, 5, sha, &request.json()),
        ("GET", ["repository", "commits", sha, "statuses"]) => {
            let mut running = Vec::new();
            if let Some(latest) = state.statuses.iter().rfind(|status| status.commit == *sha)
                && latest.state == "pending"
            {
                running.push(json!({"status": "running", "description": latest.description}));
            }
            list(request, running)
        }
        ("GET", ["repository", "commits", sha]) => {
            let parents = state.git(&format!("rev-parse {sha}^@"));
            Response::ok(json!({"parent_ids": parents.lines().collect::<Vec<_>>()}))
        }
        _ => not_found(),
    }
}

/// Answers a request for `path` below a merge request.
fn answer_merge_request(
    state: &mut State,
    request: &Request,
    number: u64,
    path: &[&str],
) -> Response {
    if !state.pulls.contains_key(&number) {
        return not_found();
    }
    match (request.method.as_str(), path) {
        ("GET", []) => Response::ok(merge_request(state, number)),
        ("GET", ["closes_issues"]) => {
            let issues = vec![
                payloads::issue(5, "ISSUE_TEXT"),
                payloads::issue(6, "ANOTHER_PROJECTS_TEXT"),
            ];
            list(request, issues)
        }
        ("GET", ["diffs"]) => list(request, payloads::diffs(state, number)),
        ("GET", ["versions"]) => list(request, payloads::versions(state, number)),
        ("GET", ["discussions"]) => list(request, payloads::discussions(state, number)),
        ("GET", ["notes", id, "award_emoji"]) => {
            list(request, payloads::reactions(&state.notes[note_index(id)]))
        }
        ("GET", ["reviewers"]) => list(request, payloads::reviewers(state, number)),
        ("GET", ["approvals"]) => {
            let mut approvers = Vec::new();
            for approval in &state.approvals {
                if approval.pull == number {
                    let approved_at = time(approval.at);
                    approvers.push(json!({"user": user(approval.by), "approved_at": approved_at}));
                }
            }
            Response::ok(json!({"approved_by": approvers}))
        }
        ("PUT", []) => {
            if request.json()["reviewer_ids"] == json!([account_id("owner")]) {
                state.asked.push("owner".into());
            }
            Response::ok(json!({}))
        }
        ("POST", ["approve"]) => {
            if request.json()["sha"] != state.head(Kind::GitLab, number) {
                return Response::error(409, "SHA does not match HEAD of source branch");
            }
            if state.has_our_approval(number) || state.pulls[&number].author == "me" {
                return Response::error(401, "401 Unauthorized");
            }
            writes::approve(state, number);
            Response::json(201, json!({}))
        }
        ("POST", ["unapprove"]) => {
            state.remove_approval(number, "me");
            Response::json(201, json!({}))
        }
        ("PUT", ["notes", id]) => {
            state.notes[note_index(id)].body = request.json()["body"].as_str().unwrap().into();
            Response::ok(json!({}))
        }
        ("PUT" | "POST", ["discussions", id, ..]) if !state.notes[note_index(id)].is_on(number) => {
            Response::error(404, "404 Discussion Not Found")
        }
        ("POST", ["discussions", id, "notes"]) => {
            writes::add_reply(state, number, note_index(id), &request.json())
        }
        ("PUT", ["discussions", _]) if state.cannot_resolve => {
            Response::error(403, "403 Forbidden")
        }
        ("PUT", ["discussions", id]) => {
            state.notes[note_index(id)].is_resolved = request.json()["resolved"].as_bool().unwrap();
            Response::ok(json!({}))
        }
        ("POST", ["discussions" | "notes"]) => writes::add_note(state, number, &request.json()),
        _ => not_found(),
    }
}

/// The index in [`State::notes`] of the note with this id.
fn note_index(id: &str) -> usize {
    id.parse::<usize>().unwrap() - 1
}

/// The requested page of `items`.
fn list(request: &Request, items: Vec<Value>) -> Response {
    let (page, next) = request.page(items);
    let next = next.map(|number| number.to_string()).unwrap_or_default();
    Response::ok(page).with_header("X-Next-Page", next)
}

fn not_found() -> Response {
    Response::error(404, "404 Not found")
}
