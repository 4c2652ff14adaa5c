//! GitLab's side of the fake forge.

use serde_json::{Value, json};

use super::http::{Request, Response};
use super::{ACCOUNTS, Approval, Kind, Note, State, Status, TIME, account_id, number_after, time};

fn user(name: &str) -> Value {
    json!({"username": name.trim_end_matches("[bot]"), "id": account_id(name), "bot": name.ends_with("[bot]")})
}

pub fn answer(state: &mut State, request: &Request) -> Response {
    let ok = |body| Response::json(200, body);
    let list = |items: Vec<Value>| {
        let (page, next) = request.page(items);
        ok(page).with(
            "X-Next-Page",
            next.map(|page| page.to_string()).unwrap_or_default(),
        )
    };
    let open = || state.pulls.iter().filter(|(_, pull)| pull.is_open());
    let path = request.path.trim_start_matches("/api/v4/");
    let (is_by_name, path) = (
        path.contains("%2F"),
        path.replacen("projects/acme%2Fweb%2Fshop", "P", 1)
            .replacen("projects/5", "P", 1),
    );
    let path = path.replacen("P/merge_requests", "M", 1);
    let parts: Vec<&str> = path.split('/').collect();
    let number = number_after("M", &parts).unwrap_or_default();
    match (&*request.method, &parts[..]) {
        // As for a project that has moved.
        ("POST" | "PUT", _) if is_by_name => {
            Response::error(405, "Non GET methods are not allowed for moved projects")
        }
        ("GET", ["user"]) => ok(user("me")),
        ("GET", ["merge_requests"]) if request.query.contains("scope=all") => list(
            open()
                .filter(|(_, pull)| pull.reviewers.contains(&"me"))
                .map(|(number, _)| merge_request(state, *number))
                .collect(),
        ),
        ("GET", ["projects", "me%2Fshop"]) => {
            ok(json!({"forked_from_project": {"path_with_namespace": state.repository}}))
        }
        ("GET", ["P"]) => ok(
            json!({"id": 5, "http_url_to_repo": format!("{}/{}.git", state.url, state.repository)}),
        ),
        ("GET", ["P", "members", "all", id])
            if state
                .writers
                .iter()
                .any(|name| account_id(name).to_string() == *id) =>
        {
            ok(json!({"access_level": 30}))
        }
        ("GET", ["P", "members", "all", id]) if account_id("reader").to_string() == *id => {
            ok(json!({"access_level": 20}))
        }
        ("GET", ["P", "pipelines"]) => ok(open()
            .filter_map(|(_, pull)| pull.pipeline.clone())
            .collect()),
        ("GET", ["M"]) if request.query.contains("state=merged") => {
            ok(json!([{"iid": 1, "user_notes_count": 2}, {"iid": 7}]))
        }
        ("GET", ["M", "1", "discussions"]) => {
            let said = |(_, author, body)| json!({"notes": [{"author": user(author), "body": body, "position": {"new_path": "shop/cart.py"}}]});
            ok(super::PAST
                .into_iter()
                .filter(|(number, ..)| *number == 1)
                .map(said)
                .collect())
        }
        ("GET", ["M"]) => list(
            open()
                .map(|(number, _)| merge_request(state, *number))
                .collect(),
        ),
        (_, ["M", _, ..]) if !state.pulls.contains_key(&number) => {
            Response::error(404, "404 Not found")
        }
        ("GET", ["M", _]) => ok(merge_request(state, number)),
        ("GET", ["M", _, "closes_issues"]) => {
            let issue = |project, text| json!({"iid": 3, "project_id": project, "title": "Totals are wrong", "description": text});
            list(vec![
                issue(5, "ISSUE_TEXT"),
                issue(6, "ANOTHER_PROJECTS_TEXT"),
            ])
        }
        ("GET", ["M", _, "diffs"]) => list(
            state
                .diff(number, &state.head(Kind::GitLab, number))
                .into_iter()
                .map(|[old, new, diff]| json!({"old_path": old, "new_path": new, "diff": diff}))
                .collect(),
        ),
        ("GET", ["M", _, "versions"]) => {
            let pull = &state.pulls[&number];
            let version = |head| {
                json!({
                    "head_commit_sha": head, "base_commit_sha": base(state, number, head), "start_commit_sha": state.target(number),
                    "created_at": time(pull.pushed_at.max(pull.retargeted_at.unwrap_or_default())),
                })
            };
            list(
                state
                    .commits(Kind::GitLab, number)
                    .lines()
                    .map(version)
                    .collect(),
            )
        }
        ("GET", ["M", _, "discussions"]) => {
            let thread = |first| {
                state
                    .notes
                    .iter()
                    .enumerate()
                    .filter(move |(id, note)| {
                        note.is_on(number) && note.answers.unwrap_or(*id) == first
                    })
                    .map(note)
                    .collect::<Vec<_>>()
            };
            list(
                (0..state.notes.len())
                    .map(thread)
                    .filter(|notes| !notes.is_empty())
                    .map(|notes| json!({"id": notes[0]["id"].to_string(), "notes": notes}))
                    .collect(),
            )
        }
        ("GET", ["M", _, "notes", id, "award_emoji"]) => {
            let thumbs = &state.notes[id.parse::<usize>().unwrap() - 1].thumbs;
            list(thumbs.iter().map(|(name, is_up)| json!({"user": user(name), "name": if *is_up { "thumbsup" } else { "thumbsdown" }, "created_at": TIME})).collect())
        }
        ("GET", ["M", _, "approvals"]) => {
            let approvals = state
                .approvals
                .iter()
                .filter(|approval| approval.pull == number);
            let approvers = approvals.map(
                |approval| json!({"user": user(approval.by), "approved_at": time(approval.at)}),
            );
            ok(json!({"approved_by": approvers.collect::<Vec<_>>()}))
        }
        ("GET", ["users"]) => {
            let is_asked = |name: &&str| {
                request
                    .query
                    .split('&')
                    .any(|pair| pair == format!("username={name}"))
            };
            list(ACCOUNTS.into_iter().filter(is_asked).map(user).collect())
        }
        ("POST", ["P", "statuses", sha]) => set_status(state, 5, sha, &request.json()),
        ("POST", ["projects", "6", "statuses", sha]) => set_status(state, 6, sha, &request.json()),
        ("GET", ["P", "repository", "commits", sha, "statuses"]) => {
            let running = state
                .statuses
                .iter()
                .rfind(|status| status.commit == *sha)
                .filter(|it| it.state == "pending");
            list(
                running
                    .map(|status| json!({"status": "running", "description": status.description}))
                    .into_iter()
                    .collect(),
            )
        }
        ("GET", ["P", "repository", "commits", sha]) => {
            let parents = state.git(&format!("rev-parse {sha}^@"));
            ok(json!({"parent_ids": parents.lines().collect::<Vec<_>>()}))
        }
        ("PUT", ["M", _]) => {
            state.asked.extend(
                (request.json()["reviewer_ids"] == json!([account_id("owner")]))
                    .then(|| "owner".into()),
            );
            ok(json!({}))
        }
        ("POST", ["M", _, "approve"])
            if request.json()["sha"] != state.head(Kind::GitLab, number) =>
        {
            Response::error(409, "SHA does not match HEAD of source branch")
        }
        ("POST", ["M", _, "approve"])
            if state.has_our_approval(number) || state.pulls[&number].author == "me" =>
        {
            Response::error(401, "401 Unauthorized")
        }
        ("POST", ["M", _, action @ ("approve" | "unapprove")]) => {
            state
                .approvals
                .retain(|approval| (approval.pull, approval.by) != (number, "me"));
            if *action == "approve" {
                approve(state, number);
            }
            Response::json(201, json!({}))
        }
        ("PUT", ["M", _, kind, id]) => {
            let (note, sent) = (
                &mut state.notes[id.parse::<usize>().unwrap() - 1],
                request.json(),
            );
            match *kind {
                "notes" => note.body = sent["body"].as_str().unwrap().into(),
                _ => note.is_resolved = sent["resolved"].as_bool().unwrap(),
            }
            ok(json!({}))
        }
        ("POST", ["M", _, "discussions" | "notes"]) => add(state, number, &request.json()),
        _ => Response::error(404, "404 Not found"),
    }
}

fn set_status(state: &mut State, project: u64, sha: &str, sent: &Value) -> Response {
    let Some(reference) = sent["ref"].as_str() else {
        return Response::error(404, "404 References for commit Not Found");
    };
    let place = format!("{project} {sha} {reference} {}", sent["pipeline_id"]);
    let word = match sent["state"].as_str().unwrap() {
        "running" => "pending",
        "failed" => "failure",
        other => other,
    };
    let latest = state.statuses.iter().rfind(|status| status.place == place);
    if word == "pending" && latest.is_some_and(|status| status.state == word) {
        return Response::error(400, "Cannot transition status via :run from :running");
    }
    let description = sent["description"].as_str().unwrap().into();
    state.statuses.push(Status {
        commit: sha.into(),
        state: word.into(),
        description,
        place,
    });
    Response::json(201, sent.clone())
}

fn approve(state: &mut State, number: u64) {
    let head = state.head(Kind::GitLab, number);
    state.approvals.push(Approval {
        pull: number,
        by: "me",
        head,
        at: state.clock,
    });
}

fn base(state: &State, number: u64, head: &str) -> String {
    state.git(&format!(
        "merge-base {} {head}",
        state.pulls[&number]
            .merged_onto
            .as_deref()
            .unwrap_or(state.pulls[&number].target_branch())
    ))
}

fn merge_request(state: &State, number: u64) -> Value {
    let (pull, head) = (&state.pulls[&number], state.head(Kind::GitLab, number));
    let source = if pull.is_from_fork { 6 } else { 5 };
    let word = match pull.merged_onto {
        Some(_) => "merged",
        None if pull.is_closed => "closed",
        None => "opened",
    };
    let usual =
        json!({"id": 70, "project_id": source, "sha": head, "ref": "feature", "status": "failed"});
    json!({
        "source_project_id": source, "head_pipeline": pull.pipeline.as_ref().unwrap_or(&usual),
        "id": 900 + number, "iid": number, "project_id": 5, "title": format!("Simplify {number}"), "description": pull.description,
        "author": user(pull.author), "state": word, "labels": pull.labels, "draft": pull.is_draft,
        "web_url": format!("{}/{}/-/merge_requests/{number}", state.url, state.repository), "updated_at": time(pull.updated_at),
        "references": {"full": format!("{}!{number}", state.repository)}, "source_branch": "feature", "target_branch": pull.target_branch(),
        "reviewers": pull.reviewers.iter().map(|name| user(name)).collect::<Vec<_>>(),
        "sha": head, "diff_refs": {"base_sha": base(state, number, &head), "start_sha": state.target(number), "head_sha": head},
    })
}

fn note((id, note): (usize, &Note)) -> Value {
    let position = json!({"head_sha": note.head, "new_path": note.path, "old_line": note.old, "new_line": note.new});
    json!({
        "id": id + 1, "author": user(&note.author), "body": note.body, "created_at": TIME, "system": false,
        "resolved": note.is_resolved, "position": (!note.path.is_empty()).then_some(position),
    })
}

fn add(state: &mut State, number: u64, sent: &Value) -> Response {
    let (at, body) = (
        &sent["position"],
        sent["body"].as_str().unwrap().replace('\r', ""),
    );
    let [head, path] =
        ["head_sha", "new_path"].map(|name| at[name].as_str().unwrap_or_default().to_owned());
    let (old, new) = (at["old_line"].as_u64(), at["new_line"].as_u64());
    let is_placed = || {
        at["position_type"] == "text"
            && (&at["base_sha"], &at["start_sha"])
                == (
                    &json!(base(state, number, &head)),
                    &json!(state.target(number)),
                )
            && state
                .diff(number, &head)
                .iter()
                .any(|[old_path, new_path, _]| at["old_path"] == *old_path && *new_path == path)
            && state
                .lines(number, &head, &path)
                .iter()
                .any(|line| (line.1, line.2) == (old, new))
    };
    if at.is_object() && !is_placed() {
        return Response::error(
            400,
            "400 Bad request - Note {:line_code=>[\"must be a valid line code\"]}",
        );
    }
    if at.is_object() && state.crashes_on.is_some_and(|text| body.contains(text)) {
        return Response::error(500, "500 Internal Server Error");
    }
    if body
        .lines()
        .any(|line| line.to_lowercase().starts_with("/approve"))
    {
        approve(state, number);
    }
    state.notes.push(Note {
        pull: Some(number),
        author: "me".into(),
        body,
        path,
        old,
        new,
        head,
        ..Note::default()
    });
    Response::json(201, json!({"id": state.notes.len()}))
}
