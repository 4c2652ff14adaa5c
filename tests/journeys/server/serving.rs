//! `serve`: webhooks, approvals, restarts, and the team's routes.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use base64::prelude::*;
use reqwest::blocking::{RequestBuilder, Response as HttpResponse};
use serde_json::{Value, json};

use crate::support::forge::{Fault, Forge, Kind, Response, on_both_forges};
use crate::support::output::{assert_contains, assert_lacks, json_lines};
use crate::support::scenes::{
    HARMLESS, INJECTION, coupons_source, injection_finding, reviewer_script,
};
use crate::support::server::{
    AUTHOR, MATE, SECRET, Server, allow_approval, teammate, wait_for_calls, wait_for_status,
    webhook_body,
};
use crate::support::terminal::Terminal;
use crate::support::world::{World, eventually, negative_total_finding, print_record};

/// Posts annotations to the latest run, as the owner of `token`.
fn annotate(server: &Server, token: &str, annotations: &Value) -> HttpResponse {
    let request = server.post("/runs/latest/annotations").bearer_auth(token);
    request.json(annotations).send().unwrap()
}

/// Announces a webhook of a gigabyte, and returns the status line of the response.
fn announce_huge_webhook(server: &Server) -> String {
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    let head = "POST /webhooks/github HTTP/1.1\r\nHost: x\r\nContent-Length: 999999999\r\n\r\n";
    stream.write_all(head.as_bytes()).unwrap();
    BufReader::new(stream).lines().next().unwrap().unwrap()
}

/// Opens the first pull request of the server's inbox, and waits for its finding.
fn open_from_inbox(world: &World, server: &Server) -> Terminal {
    let mut terminal = Terminal::open(world, &format!("inbox --server {}", server.url));
    terminal.wait_for_text("Simplify 7");
    terminal.press("\r");
    terminal.wait_for_text("The total can go negative");
    terminal
}

/// Subscribes to a stream of events as a teammate.
fn subscribe(request: RequestBuilder) -> HttpResponse {
    request.bearer_auth(MATE).send().unwrap()
}

/// Reads a stream of server-sent events to its end, and returns those whose data is JSON.
fn read_events(stream: HttpResponse) -> Vec<Value> {
    let mut events = Vec::new();
    for line in BufReader::new(stream).lines() {
        if let Some(data) = line.unwrap().strip_prefix("data: ")
            && let Ok(event) = serde_json::from_str(data)
        {
            events.push(event);
        }
    }
    events
}

#[test]
fn the_server_does_not_start_without_a_secret_or_a_sandbox() {
    let mut forge = Forge::new(Kind::GitHub, "cover");

    let output = forge.world.run("serve");
    assert_eq!(output.code, 2);
    assert_contains(&output.stderr, "SWISSCHEESE_WEBHOOK_SECRET");

    forge.world.set_env("SWISSCHEESE_WEBHOOK_SECRET", SECRET);
    forge.world.edit("state/config.toml", "sandbox = 'off'", "");
    let output = forge.world.run("serve");
    assert_eq!(output.code, 2);
    assert_contains(&output.stderr, "there is no sandbox");
}

#[test]
fn webhooks_are_validated_and_only_the_newest_waiting_head_is_reviewed() {
    on_both_forges("wait_for_gate; cover", |forge| {
        forge.world.edit("state/config.toml", "poll = 1\n", "");
        let server = Server::start(forge, "");
        let first = webhook_body(forge, 7);
        let deliver = |secret, body: &str| server.deliver(forge.kind, secret, body);
        wait_for_calls(&forge.world, "ann", 1);

        assert_eq!(deliver("wrong", &first), 401);
        assert_eq!(deliver(SECRET, "{"), 400);
        assert_eq!(deliver(SECRET, &first.replace("acme", "other")), 403);
        assert_eq!(deliver(SECRET, "{}"), 204);
        assert_eq!(deliver(SECRET, &first), 202);

        // During the first review come two pushes, each delivered three times, and a stale webhook.
        for text in ["x = 1\n", "x = 2\n"] {
            forge.push("new.py", text);
            for _ in 0..3 {
                assert_eq!(deliver(SECRET, &webhook_body(forge, 7)), 202);
            }
        }
        let stale = first.replace(
            r#""state""#,
            r#""updated_at":"2020-01-01T00:00:00Z","state""#,
        );
        assert_eq!(deliver(SECRET, &stale), 202);
        forge.world.open_gate();
        server.wait_for_job(forge, "done");

        // A head that has been reviewed is not reviewed again.
        assert_eq!(deliver(SECRET, &webhook_body(forge, 7)), 202);
        assert_eq!(server.wait_for_job(forge, "done")["attempts"], 1);
        let requests = forge.world.requests("ann");
        assert_eq!(requests.len(), 2);
        assert_contains(&requests[1]["prompt"].to_string(), "x = 2");
        assert!(forge.summaries().is_empty());

        assert_contains(&announce_huge_webhook(&server), "413");

        let metrics = server.get("/metrics").send().unwrap().text().unwrap();
        assert_contains(&metrics, "jobs{state=\"done\"} 1\n");
        assert_contains(&metrics, "total{status=\"401\"} 1\n");
        assert_lacks(&server.daemon.log(), SECRET);
    });
}

#[test]
fn the_gate_approves_only_where_it_may_and_never_past_a_lock_file() {
    on_both_forges("cover", |forge| {
        let world = &forge.world;
        allow_approval(forge, "cover");
        forge.push("Cargo.lock", "version = 4\n");
        let server = Server::start(forge, "--post");
        wait_for_status(forge, "a person must look at Cargo.lock");
        drop(server);

        // The lock file is gone, but the settings no longer allow approvals.
        forge.author_git("rm -q Cargo.lock");
        forge.push("new.py", "x = 1\n");
        world.edit("state/config.toml", "approve = [", "# approve = [");
        Server::start(forge, "--post").wait_for_job(forge, "done");
        assert!(!forge.is_approved(7));

        // They allow them again.
        world.edit("state/config.toml", "# approve", "approve");
        forge.push("new.py", "x = 2\n");
        Server::start(forge, "--post").wait_for_job(forge, "done");
        assert!(forge.is_approved(7));
        assert!(forge.status(7).starts_with("success approve"));

        // The lock file comes back.
        forge.push("Cargo.lock", "version = 4\n");
        Server::start(forge, "--post").wait_for_job(forge, "done");
        assert!(!forge.is_approved(7));
    });
}

#[test]
fn a_head_that_moves_during_its_review_is_not_approved() {
    on_both_forges("wait_for_gate; cover", |forge| {
        allow_approval(forge, "cover");
        let server = Server::start(forge, "--post");
        wait_for_calls(&forge.world, "ann", 1);

        // A draining server finishes its review, and starts none of the new head.
        server.daemon.terminate();
        forge.push("new.py", "x = 1\n");
        assert_eq!(server.get("/healthz").send().unwrap().status(), 503);
        forge.world.open_gate();
        server.daemon.expect_clean_exit();

        assert_eq!(forge.world.latest_report()["decision"], "approve");
        assert!(!forge.is_approved(7));
    });
}

#[test]
fn an_escalated_hunk_goes_to_its_code_owner_and_only_a_teammates_mark_opens_the_gate() {
    let mut critical = negative_total_finding();
    critical["severity"] = "critical".into();
    on_both_forges(&(print_record(&critical) + "cover"), |forge| {
        allow_approval(forge, "cover");
        forge.author_git("checkout -q main");
        forge.commit("CODEOWNERS", "cart.py @owner @nobody\ntext.py @other\n");
        forge.publish("main", "refs/heads/main");
        forge.author_git("checkout -q feature");

        let server = Server::start(forge, "--post");
        server.wait_for_job(forge, "done");
        assert!(forge.status(7).starts_with("fail"));
        assert_eq!(forge.line_comments().len(), 1);
        assert_eq!(forge.state().asked, ["owner"]);
        assert!(!forge.is_approved(7));

        // The author dismisses the finding, which does not count.
        let author = teammate(AUTHOR);
        let mut terminal = open_from_inbox(&author, &server);
        terminal.press("nx");
        wait_for_status(forge, "marks by the author");
        for summary in forge.summaries() {
            assert_lacks(&summary.body, "Automated review: passed");
        }
        drop(terminal);
        assert!(!forge.is_approved(7));

        // A teammate sees that mark, and marks the finding as a false positive.
        let mate = teammate(MATE);
        let mut terminal = open_from_inbox(&mate, &server);
        terminal.wait_for_text("dismiss");
        terminal.press("]jjjF");
        wait_for_status(forge, "success approve");
        drop(terminal);

        let miss = json!([{"type": "miss", "id": "c1"}]);
        assert_eq!(annotate(&server, MATE, &miss).status(), 204);
        assert_eq!(annotate(&server, AUTHOR, &miss).status(), 403);

        eventually(|| server.daemon.log(), || forge.is_approved(7));
        assert_eq!(forge.line_comments().len(), 1);
        assert_eq!(forge.world.requests("ann").len(), 1);
        let report = teammate(MATE).json(&format!("show --server {}", server.url), 0);
        assert_eq!(report["findings"][0]["mark"], "false-positive");
    });
}

#[test]
fn a_dismissal_on_a_local_branch_does_not_open_the_gate() {
    let forge = Forge::new(
        Kind::GitHub,
        &(print_record(&negative_total_finding()) + "cover"),
    );
    allow_approval(&forge, "cover");
    let output = forge.world.run("-C ../repo review --format json");
    let local_report: Value = serde_json::from_str(&output.stdout).unwrap();
    let id = local_report["findings"][0]["id"].as_str().unwrap();
    forge.world.json(&format!("mark {id} dismiss"), 0);

    Server::start(&forge, "--post").wait_for_job(&forge, "done");

    wait_for_status(&forge, "failure");
    assert!(!forge.is_approved(7));
}

#[test]
fn the_gate_closes_again_when_a_line_that_a_teammate_marked_is_rewritten() {
    let script = reviewer_script(Some(&injection_finding(HARMLESS)), "still-present");
    let forge = Forge::new(Kind::GitHub, &script);
    allow_approval(&forge, "cover");
    forge.push("shop/coupons.py", &coupons_source("code = 1", HARMLESS));
    let server = Server::start(&forge, "--post");
    server.wait_for_job(&forge, "done");

    let id = &forge.world.latest_report()["findings"][0]["id"];
    let mark = json!([{"type": "mark", "sources": [id], "mark": "false-positive"}]);
    annotate(&server, MATE, &mark).error_for_status().unwrap();
    wait_for_status(&forge, "success");

    forge.push("shop/coupons.py", &coupons_source("code = 1", INJECTION));
    server.wait_for_job(&forge, "done");
    wait_for_status(&forge, "failure");
    assert!(!forge.is_approved(7));
}

#[test]
fn a_killed_run_is_resumed_and_a_late_subscriber_gets_every_event_once() {
    let forge = Forge::new(
        Kind::GitHub,
        &(print_record(&negative_total_finding()) + "cover"),
    );
    allow_approval(&forge, "wait_for_gate; cover");
    let server = Server::start(&forge, "--post");
    wait_for_calls(&forge.world, "oli", 1);
    eventually(
        || "ann is done".into(),
        || forge.world.latest_report()["reviewers"][0]["status"] == "done",
    );

    drop(server);
    let server = Server::start(&forge, "--post");
    wait_for_calls(&forge.world, "oli", 2);

    // The webhook secret opens none of the team's routes.
    for route in [
        "/inbox",
        "/queue",
        "/runs/latest",
        "/runs/latest/events",
        "/runs/latest/change",
        "/runs/latest/news",
    ] {
        let response = server.get(route).bearer_auth(SECRET).send().unwrap();
        assert_eq!(response.status(), 401, "{route}");
    }

    let stream = subscribe(server.get("/runs/latest/events"));
    forge.world.open_gate();
    let live = read_events(stream);
    let job = server.wait_for_job(&forge, "done");
    let stored = json_lines(&forge.world.run("show --format jsonl").stdout);
    assert_eq!(live, stored);

    // A subscriber that reconnects gets only what it has missed.
    let last_seen = live[2]["seq"].to_string();
    let request = server
        .get("/runs/latest/events")
        .header("Last-Event-ID", last_seen);
    assert_eq!(read_events(subscribe(request)), stored[3..]);

    assert_eq!(forge.world.requests("ann").len(), 1);
    assert_eq!(forge.line_comments().len(), 1);
    assert_eq!(job["attempts"], 2);
}

#[test]
fn an_annotation_starts_no_new_run_even_if_the_panel_has_changed() {
    let forge = Forge::new(
        Kind::GitHub,
        &(print_record(&negative_total_finding()) + "cover"),
    );
    let first_job = Server::start(&forge, "").wait_for_job(&forge, "done");
    allow_approval(&forge, "cover");
    let server = Server::start(&forge, "");

    annotate(&server, MATE, &json!([{"type": "miss", "id": "c1"}]));

    assert_eq!(server.wait_for_job(&forge, "done")["run"], first_job["run"]);
    assert_eq!(forge.world.requests("oli").len(), 0);
}

#[test]
fn a_job_is_retried_after_a_forge_error_but_not_after_a_reviewer_has_failed() {
    let forge = Forge::new(Kind::GitHub, "exit 1");
    forge.stage_fault(
        "GET /api/v3/repos/acme/shop/pulls/7/comments",
        Fault::Instead(Response::error(403, "Forbidden")),
    );

    let server = Server::start(&forge, "--post");
    assert_eq!(server.daemon.wait_for_log("failed")["retry_in_seconds"], 5);

    forge.world.run("watch retry 7");
    let job = server.wait_for_job(&forge, "failed");
    assert_contains(job["detail"].as_str().unwrap(), "ann");
    wait_for_status(&forge, "error incomplete");
    server.daemon.wait_for_log("gave up");
}

#[test]
fn a_github_app_logs_in_with_its_key() {
    let forge = Forge::new(Kind::GitHub, "cover");
    forge.world.edit(
        "state/config.toml",
        "token_env = 'FORGE_TOKEN'",
        "app_id = 11\napp_key = 'app.pem'",
    );

    // While the key is missing, the error names its file.
    assert_contains(&forge.world.run("review 7").stderr, "app.pem");

    let key = KeyPair::generate(KeySize::Rsa2048)
        .unwrap()
        .as_der()
        .unwrap();
    let label = "PRIVATE KEY";
    let encoded = BASE64_STANDARD.encode(key.as_ref());
    let pem = format!("-----BEGIN {label}-----\n{encoded}\n-----END {label}-----\n");
    std::fs::write(forge.world.home.join("state/app.pem"), pem).unwrap();

    Server::start(&forge, "--post").wait_for_job(&forge, "done");

    assert!(forge.count_requests("access_tokens 201") > 0);
    assert_eq!(forge.summaries().len(), 1);
}
