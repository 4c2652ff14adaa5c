//! GitHub's side of the fake forge.

use base64::prelude::*;
use serde_json::{Value, json};

use super::http::{Request, Response};
use super::{Kind, Note, State, Status, TIME, account_id, number_after, time};

/// Ids do not fit 32 bits.
const FIRST_ID: usize = 1 << 33;

fn user(name: &str) -> Value {
    json!({"login": name, "id": account_id(name), "type": if name.ends_with("[bot]") { "Bot" } else { "User" }})
}

pub fn answer(state: &mut State, request: &Request) -> Response {
    let ok = |body| Response::json(200, body);
    let list = |items: Vec<Value>, field: &str| {
        let (page, next) = request.page(items);
        let response = ok(if field.is_empty() {
            page
        } else {
            json!({field: page})
        });
        let link = |next| {
            format!(
                "<{}{}?{}&page={next}>; rel=\"next\"",
                state.url, request.path, request.query
            )
        };
        next.into_iter()
            .fold(response, |response, next| response.with("Link", link(next)))
    };
    let open = || state.pulls.iter().filter(|(_, pull)| pull.is_open());
    let path = request
        .path
        .trim_start_matches("/api/")
        .replacen("v3/repos/acme/shop", "R", 1);
    let parts: Vec<&str> = path.split('/').collect();
    let number = number_after("pulls", &parts)
        .or(number_after("issues", &parts))
        .unwrap_or_default();
    let notes = || {
        state
            .notes
            .iter()
            .zip(FIRST_ID..)
            .filter(|(note, _)| note.is_on(number))
    };
    match (&*request.method, &parts[..]) {
        ("GET", ["v3", "user"]) => ok(user("me")),
        ("GET", ["v3", "search", "issues"]) => {
            let issue = |number| json!({"number": number, "state": "open", "title": "Simplify", "user": user("author"), "repository_url": format!("{}/api/v3/repos/acme/shop", state.url)});
            list(
                open()
                    .filter(|(_, pull)| pull.reviewers.contains(&"me"))
                    .map(|(number, _)| issue(number))
                    .collect(),
                "items",
            )
        }
        ("GET", ["v3", "repos", "me", "shop"]) => {
            ok(json!({"full_name": "me/shop", "parent": {"full_name": "acme/shop"}}))
        }
        ("GET", ["R"]) => ok(
            json!({"full_name": "acme/shop", "clone_url": format!("{}/acme/shop.git", state.url)}),
        ),
        ("GET", ["R", "pulls"]) => {
            list(open().map(|(number, _)| pull(state, *number)).collect(), "")
        }
        ("GET", ["R", "pulls", "comments"]) => {
            let said = |(number, author, body)| json!({"pull_request_url": format!("pulls/{number}"), "user": user(author), "body": body, "path": "shop/cart.py"});
            ok(super::PAST.map(said).into())
        }
        ("GET", ["R", "pulls", "comments", id, "reactions"]) => {
            let thumbs = &state.notes[id.parse::<usize>().unwrap() - FIRST_ID].thumbs;
            list(thumbs.iter().map(|(name, is_up)| json!({"user": user(name), "content": if *is_up { "+1" } else { "-1" }, "created_at": TIME})).collect(), "")
        }
        (_, ["R", "pulls", _, ..]) if !state.pulls.contains_key(&number) => {
            Response::error(404, "Not Found")
        }
        ("GET", ["R", "pulls", _]) => ok(pull(state, number)),
        ("GET", ["R", "pulls", _, "files"]) => list(
            state
                .diff(number, &state.head(Kind::GitHub, number))
                .into_iter()
                .map(|[_, path, patch]| json!({"filename": path, "patch": patch}))
                .collect(),
            "",
        ),
        ("GET", ["R", "pulls", _, "comments"]) => list(
            notes()
                .filter(|(note, _)| !note.path.is_empty())
                .map(|(note, id)| comment(state, note, id))
                .collect(),
            "",
        ),
        ("GET", ["R", "pulls", _, "reviews"]) => list(reviews(state, number), ""),
        ("GET", ["R", "issues", _, "comments"]) => {
            let plain = notes().filter(|(note, _)| note.path.is_empty() && note.state.is_empty());
            let comment = |(note, id): (&Note, usize)| json!({"id": id, "user": user(&note.author), "body": note.body, "created_at": TIME});
            list(plain.map(comment).collect(), "")
        }
        ("POST", ["R", "issues", _, "comments"]) => {
            let body = request.json()["body"].as_str().unwrap().into();
            state.notes.push(Note {
                pull: Some(number),
                author: "me".into(),
                body,
                ..Note::default()
            });
            Response::json(201, json!({"id": 1}))
        }
        ("GET", ["R", "issues", _, "events"]) => {
            let event = |at| json!({"event": "base_ref_changed", "created_at": time(at)});
            list(
                state.pulls[&number]
                    .retargeted_at
                    .map(event)
                    .into_iter()
                    .collect(),
                "",
            )
        }
        ("PUT", ["R", "pulls", _, "reviews", id, "dismissals"]) => {
            state.notes[id.parse::<usize>().unwrap() - FIRST_ID].state = "DISMISSED".into();
            ok(json!({}))
        }
        ("POST", ["R", "pulls", _, "reviews"]) => match review(state, number, &request.json()) {
            Ok(notes) => {
                state.notes.extend(notes);
                ok(json!({"id": 1}))
            }
            Err(why) => Response::json(
                422,
                json!({"message": "Unprocessable Entity", "errors": [why]}),
            ),
        },
        ("POST", ["R", "statuses", commit]) => {
            let sent = request.json();
            let text = |field: &str| sent[field].as_str().unwrap().to_owned();
            let commit = commit.to_string();
            state.statuses.push(Status {
                commit,
                state: text("state"),
                description: text("description"),
                place: String::new(),
            });
            Response::json(201, sent)
        }
        ("POST", ["R", "pulls", _, "requested_reviewers"]) => {
            match request.json()["reviewers"][0].as_str() {
                Some(name) if state.writers.contains(name) => {
                    state.asked.push(name.into());
                    ok(json!({}))
                }
                _ => Response::error(422, "Reviews may only be requested from collaborators"),
            }
        }
        ("GET", ["R", "issues", "3"]) => {
            ok(json!({"number": 3, "title": "Totals are wrong", "body": "ISSUE_TEXT"}))
        }
        ("GET", ["R", "commits", _, "check-runs"]) => list(
            vec![json!({"name": "pipeline", "conclusion": "failure"})],
            "check_runs",
        ),
        ("GET", ["R", "commits", _, "status"]) => list(
            vec![json!({"context": "lint", "state": "success"})],
            "statuses",
        ),
        ("GET", ["R", "collaborators", name, "permission"]) => {
            ok(json!({"permission": if state.writers.contains(name) { "write" } else { "read" }}))
        }
        ("PUT", ["R", "pulls", _, "reviews", id]) => {
            state.notes[id.parse::<usize>().unwrap() - FIRST_ID].body =
                request.json()["body"].as_str().unwrap().into();
            ok(json!({}))
        }
        ("POST", ["graphql"])
            if request.json()["variables"]["id"].is_string() && state.cannot_resolve =>
        {
            ok(
                json!({"errors": [{"type": "FORBIDDEN", "message": "Resource not accessible by integration"}]}),
            )
        }
        ("POST", ["graphql"]) if request.json()["variables"]["id"].is_string() => {
            let sent = request.json();
            let id: usize = sent["variables"]["id"]
                .as_str()
                .unwrap()
                .strip_prefix("thread ")
                .unwrap()
                .parse()
                .unwrap();
            state.notes[id - FIRST_ID].is_resolved = sent["query"]
                .as_str()
                .unwrap()
                .contains(" resolveReviewThread(");
            ok(json!({"data": {}}))
        }
        ("POST", ["graphql"]) => {
            let thread = |(note, id): (&Note, usize)| {
                let posts = state
                    .notes
                    .iter()
                    .zip(FIRST_ID..)
                    .filter(|(post, own)| *own == id || post.answers == Some(id - FIRST_ID));
                let post = |(post, id): (&Note, usize)| json!({"fullDatabaseId": id.to_string(), "editor": post.editor.map(user)});
                json!({"id": format!("thread {id}"), "isResolved": note.is_resolved, "comments": {"nodes": posts.map(post).collect::<Vec<_>>()}})
            };
            let threads = json!({"nodes": state.notes.iter().zip(FIRST_ID..).map(thread).collect::<Vec<_>>(), "pageInfo": {"hasNextPage": false}});
            ok(
                json!({"data": {"viewer": {"login": "me"}, "repository": {"pullRequest": {"reviewThreads": threads}}}}),
            )
        }
        _ => Response::error(404, "Not Found"),
    }
}

/// App 11 is installed as number 22. Its signature is not checked.
pub fn app(request: &Request) -> Response {
    let claims = request.headers["authorization"]
        .split('.')
        .nth(1)
        .and_then(|part| BASE64_URL_SAFE_NO_PAD.decode(part).ok());
    let claims: Value = serde_json::from_slice(&claims.unwrap_or_default()).unwrap_or_default();
    match &*request.path {
        _ if claims["iss"] != "11"
            || claims["exp"].as_u64() > claims["iat"].as_u64().map(|then| then + 600) =>
        {
            Response::error(401, "A JSON web token could not be decoded")
        }
        "/api/v3/repos/acme/shop/installation" => Response::json(200, json!({"id": 22})),
        "/api/v3/app/installations/22/access_tokens" => {
            Response::json(201, json!({"token": super::TOKEN}))
        }
        _ => Response::error(404, "Not Found"),
    }
}

fn pull(state: &State, number: u64) -> Value {
    let pull = &state.pulls[&number];
    let source = if pull.is_from_fork {
        "fork/shop"
    } else {
        "acme/shop"
    };
    json!({
        "number": number, "title": format!("Simplify {number}"), "body": pull.description, "user": user(pull.author),
        "state": if pull.is_open() { "open" } else { "closed" }, "merged_at": pull.merged_onto.as_ref().map(|_| TIME),
        "author_association": if pull.author == "stranger" { "NONE" } else { "MEMBER" },
        "draft": pull.is_draft, "html_url": format!("{}/acme/shop/pull/{number}", state.url), "updated_at": time(pull.updated_at),
        "labels": pull.labels.iter().map(|name| json!({"name": name})).collect::<Vec<_>>(),
        "requested_reviewers": pull.reviewers.iter().map(|name| user(name)).collect::<Vec<_>>(),
        "head": {"ref": "feature", "sha": state.head(Kind::GitHub, number), "repo": {"full_name": source}},
        "base": {"ref": pull.target_branch(), "sha": state.target(number), "repo": {"full_name": "acme/shop"}},
    })
}

fn comment(state: &State, note: &Note, id: usize) -> Value {
    let (side, line) = note
        .new
        .map_or(("LEFT", note.old), |line| ("RIGHT", Some(line)));
    let mut comment = json!({
        "id": id, "user": user(&note.author), "body": note.body, "path": note.path, "created_at": TIME, "side": side,
        "original_line": line, "start_line": note.start, "start_side": note.start.map(|_| side),
        "reactions": {"total_count": note.thumbs.len()},
    });
    line.filter(|_| note.head == state.head(Kind::GitHub, note.pull.unwrap_or(7)))
        .into_iter()
        .for_each(|line| comment["line"] = line.into());
    note.answers
        .into_iter()
        .for_each(|first| comment["in_reply_to_id"] = (first + FIRST_ID).into());
    comment
}

/// Ours, and then the approvals of people.
fn reviews(state: &State, number: u64) -> Vec<Value> {
    let mut reviews = Vec::new();
    for (note, id) in state
        .notes
        .iter()
        .zip(FIRST_ID..)
        .filter(|(note, _)| note.is_on(number))
    {
        let word = match note.state.as_str() {
            "" => continue,
            "COMMENT" => "COMMENTED",
            "APPROVE" => "APPROVED",
            "REQUEST_CHANGES" => "CHANGES_REQUESTED",
            other => other,
        };
        reviews.push(
            json!({"id": id, "user": user(&note.author), "body": note.body, "state": word, "commit_id": note.head}),
        );
    }
    for approval in state
        .approvals
        .iter()
        .filter(|approval| approval.pull == number)
    {
        reviews.push(json!({
            "id": approval.at, "user": user(approval.by), "body": "", "state": "APPROVED", "commit_id": approval.head,
            "submitted_at": time(approval.at),
        }));
    }
    reviews
}

/// One fault rejects all of it.
fn review(state: &State, number: u64, sent: &Value) -> Result<Vec<Note>, &'static str> {
    let latest = state.head(Kind::GitHub, number);
    let (head, event, body) = (
        sent["commit_id"].as_str().unwrap_or(&latest),
        sent["event"].as_str().unwrap(),
        sent["body"].as_str().unwrap(),
    );
    let check = |holds: bool, why| holds.then_some(()).ok_or(why);
    check(
        state.notes.iter().all(|note| note.state != "PENDING"),
        "User can only have one pending review per pull request",
    )?;
    check(
        ["COMMENT", "APPROVE", "REQUEST_CHANGES"].contains(&event),
        "Invalid event",
    )?;
    check(
        event == "COMMENT" || state.pulls[&number].author != "me",
        "Can not approve your own pull request",
    )?;
    check(
        (1..=65_536).contains(&body.chars().count()),
        "Body is empty or too long",
    )?;
    check(
        state.commits(Kind::GitHub, number).contains(head),
        "The commit is not part of the pull request",
    )?;
    let note = Note {
        pull: Some(number),
        author: "me".into(),
        head: head.into(),
        ..Note::default()
    };
    let mut notes = vec![Note {
        body: body.into(),
        state: event.into(),
        ..note.clone()
    }];
    for comment in sent["comments"].as_array().unwrap() {
        let (path, lines) = (
            comment["path"].as_str().unwrap(),
            state.lines(number, head, comment["path"].as_str().unwrap()),
        );
        let find = |side: &Value, line: &Value| {
            lines.iter().find(|(_, old, new)| {
                if side == "LEFT" {
                    new.is_none() && *old == line.as_u64()
                } else {
                    side == "RIGHT" && *new == line.as_u64()
                }
            })
        };
        let (hunk, old, new) =
            *find(&comment["side"], &comment["line"]).ok_or("Line could not be resolved")?;
        let start = comment.get("start_line").map(|line| {
            find(&comment["start_side"], line)
                .filter(|first| first.0 == hunk && line.as_u64() < comment["line"].as_u64())
        });
        check(start != Some(None), "Start line could not be resolved")?;
        notes.push(Note {
            body: comment["body"].as_str().unwrap().into(),
            path: path.into(),
            old,
            new,
            start: comment["start_line"].as_u64(),
            ..note.clone()
        });
    }
    Ok(notes)
}
