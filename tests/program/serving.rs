//! `serve`: deliveries, the gate, restarts, and the team's routes.

use std::io::{BufRead, BufReader, Write};

use aws_lc_rs::encoding::AsDer;
use base64::prelude::*;
use serde_json::Value;

use super::forge::{Fault, Forge, Kind, Response, on_both};
use super::scenes::{HARMLESS, INJECTION, coupons, injection, reviewer};
use super::server::{
    AUTHOR, MATE, SECRET, Server, delivery, may_approve, status_says, teammate, wait_for_calls,
};
use super::terminal::Terminal;
use super::world::{World, eventually, negative, says};

#[test]
fn it_does_not_start_without_a_secret_or_a_sandbox() {
    let mut forge = Forge::new(Kind::GitHub, "cover");
    let refusal = |world: &World| {
        Some(world.run("serve"))
            .filter(|ran| ran.code == 2)
            .unwrap()
            .stderr
    };
    assert!(refusal(&forge.world).contains("SWISSCHEESE_WEBHOOK_SECRET"));
    forge.world.set("SWISSCHEESE_WEBHOOK_SECRET", SECRET);
    forge.world.edit("state/config.toml", "sandbox = 'off'", "");
    assert!(refusal(&forge.world).contains("there is no sandbox"));
}

#[test]
fn a_revision_is_reviewed_once_a_newer_replaces_a_waiting_one_and_the_rest_is_refused() {
    on_both("wait_for_gate; cover", |forge| {
        forge.world.edit("state/config.toml", "poll = 1\n", "");
        let (server, first) = (Server::start(forge, ""), delivery(forge, 7));
        let deliver = |secret, body: &str| server.deliver(forge.kind, secret, body);
        wait_for_calls(&forge.world, "ann", 1);
        assert_eq!(
            [
                deliver("wrong", &first),
                deliver(SECRET, "{"),
                deliver(SECRET, &first.replace("acme", "other")),
                deliver(SECRET, "{}"),
                deliver(SECRET, &first)
            ],
            [401, 400, 403, 204, 202]
        );
        for text in ["x = 1\n", "x = 2\n"] {
            forge.push("new.py", text);
            assert_eq!(
                [0; 3].map(|_| deliver(SECRET, &delivery(forge, 7))),
                [202; 3]
            );
        }
        let late = first.replace(
            "\"state\"",
            "\"updated_at\":\"2020-01-01T00:00:00Z\",\"state\"",
        );
        assert_eq!(deliver(SECRET, &late), 202);
        forge.world.open_gate();
        server.job(forge, "done");
        assert_eq!(
            (
                deliver(SECRET, &delivery(forge, 7)),
                &server.job(forge, "done")["attempts"]
            ),
            (202, &1.into())
        );
        let prompts: Vec<String> = forge
            .world
            .requests("ann")
            .iter()
            .map(|it| it["prompt"].to_string())
            .collect();
        assert!(
            prompts.len() == 2 && prompts[1].contains("x = 2") && forge.posted().1.is_empty(),
            "{}",
            prompts.len()
        );
        let mut huge =
            std::net::TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
        huge.write_all(
            b"POST /webhooks/github HTTP/1.1\r\nHost: x\r\nContent-Length: 999999999\r\n\r\n",
        )
        .unwrap();
        assert!(
            BufReader::new(huge)
                .lines()
                .next()
                .unwrap()
                .unwrap()
                .contains("413")
        );
        let metrics = server.get("/metrics").send().unwrap().text().unwrap();
        assert!(
            metrics.contains("jobs{state=\"done\"} 1\n")
                && metrics.contains("total{status=\"401\"} 1\n"),
            "{metrics}"
        );
        assert!(!server.daemon.log().contains(SECRET));
    });
}

#[test]
fn the_gate_approves_only_where_it_may_and_never_past_a_lock_file() {
    on_both("cover", |forge| {
        may_approve(forge, "cover");
        forge.push("Cargo.lock", "version = 4\n");
        let server = Server::start(forge, "--post");
        status_says(forge, "a person must look at Cargo.lock");
        drop(server);
        forge.author("rm -q Cargo.lock");
        forge.push("new.py", "x = 1\n");
        forge
            .world
            .edit("state/config.toml", "approve = [", "# approve = [");
        Server::start(forge, "--post").job(forge, "done");
        assert!(!forge.is_approved(7));
        forge
            .world
            .edit("state/config.toml", "# approve", "approve");
        forge.push("new.py", "x = 2\n");
        Server::start(forge, "--post").job(forge, "done");
        assert!(forge.is_approved(7) && forge.status(7).starts_with("success approve"));
        forge.push("Cargo.lock", "version = 4\n");
        Server::start(forge, "--post").job(forge, "done");
        assert!(!forge.is_approved(7));
    });
}

#[test]
fn a_head_that_moves_during_its_review_is_not_approved() {
    on_both("wait_for_gate; cover", |forge| {
        may_approve(forge, "cover");
        let server = Server::start(forge, "--post");
        wait_for_calls(&forge.world, "ann", 1);
        server.daemon.terminate();
        forge.push("new.py", "x = 1\n");
        assert_eq!(server.get("/healthz").send().unwrap().status(), 503);
        forge.world.open_gate();
        server.daemon.ends_well();
        assert!(forge.world.latest()["decision"] == "approve" && !forge.is_approved(7));
    });
}

#[test]
fn owners_are_called_to_what_is_escalated_and_only_a_teammates_mark_opens_the_gate() {
    let mut critical = negative();
    critical["severity"] = "critical".into();
    on_both(&(says(&critical) + "cover"), |forge| {
        may_approve(forge, "cover");
        forge.author("checkout -q main");
        forge.commit("CODEOWNERS", "cart.py @owner @nobody\ntext.py @other\n");
        forge.publish("main", "refs/heads/main");
        forge.author("checkout -q feature");
        let server = Server::start(forge, "--post");
        server.job(forge, "done");
        assert!(forge.status(7).starts_with("fail"));
        assert_eq!(
            (forge.posted().0.len(), forge.state().asked.clone()),
            (1, vec!["owner".into()])
        );
        for (token, status) in [(AUTHOR, "marks by the author"), (MATE, "success approve")] {
            assert!(!forge.is_approved(7));
            let world = teammate(token);
            let mut terminal = Terminal::open(&world, &format!("inbox --server {}", server.url));
            terminal.see("Simplify 7");
            terminal.press("\r");
            terminal.see("The total can go negative");
            if token == MATE {
                terminal.see("dismiss");
            }
            terminal.press(if token == AUTHOR { "nx" } else { "]jjjF" });
            status_says(forge, status);
            assert!(
                token == MATE
                    || forge
                        .posted()
                        .1
                        .iter()
                        .all(|summary| !summary.body.contains("Swisscheese: approve"))
            );
        }
        let miss = |token| {
            server
                .post("/runs/latest/annotations")
                .bearer_auth(token)
                .json(&serde_json::json!([{"type": "miss", "id": "c1"}]))
                .send()
                .unwrap()
                .status()
        };
        assert_eq!([miss(MATE), miss(AUTHOR)], [204, 403]);
        eventually(|| server.daemon.log(), || forge.is_approved(7));
        assert!(forge.posted().0.len() == 1 && forge.world.requests("ann").len() == 1);
        assert_eq!(
            teammate(MATE).json(&format!("show --server {}", server.url), 0)["findings"][0]["mark"],
            "false-positive"
        );
    });
}

#[test]
fn a_dismissal_on_a_local_branch_does_not_open_the_gate() {
    let forge = Forge::new(Kind::GitHub, &(says(&negative()) + "cover"));
    may_approve(&forge, "cover");
    let local: Value =
        serde_json::from_str(&forge.world.run("-C ../repo review --format json").stdout).unwrap();
    forge.world.json(
        &format!(
            "mark {} dismiss",
            local["findings"][0]["id"].as_str().unwrap()
        ),
        0,
    );
    Server::start(&forge, "--post").job(&forge, "done");
    status_says(&forge, "failure");
    assert!(!forge.is_approved(7));
}

#[test]
fn the_gate_closes_again_when_a_line_that_a_teammate_dismissed_is_rewritten() {
    let forge = Forge::new(
        Kind::GitHub,
        &reviewer(Some(&injection(HARMLESS)), "still-present"),
    );
    may_approve(&forge, "cover");
    forge.push("shop/coupons.py", &coupons("code = 1", HARMLESS));
    let server = Server::start(&forge, "--post");
    server.job(&forge, "done");
    let finding = &forge.world.latest()["findings"][0];
    let mark =
        serde_json::json!([{"type": "mark", "sources": [finding["id"]], "mark": "false-positive"}]);
    server
        .post("/runs/latest/annotations")
        .bearer_auth(MATE)
        .json(&mark)
        .send()
        .unwrap()
        .error_for_status()
        .unwrap();
    status_says(&forge, "success");

    forge.push("shop/coupons.py", &coupons("code = 1", INJECTION));
    server.job(&forge, "done");
    status_says(&forge, "failure");
    assert!(!forge.is_approved(7));
}

#[test]
fn after_a_kill_only_what_is_unfinished_runs_and_a_late_subscriber_gets_every_event_once() {
    let forge = Forge::new(Kind::GitHub, &(says(&negative()) + "cover"));
    may_approve(&forge, "wait_for_gate; cover");
    let server = Server::start(&forge, "--post");
    wait_for_calls(&forge.world, "oli", 1);
    eventually(
        || "ann is done".into(),
        || forge.world.latest()["reviewers"][0]["status"] == "done",
    );
    drop(server);
    let server = Server::start(&forge, "--post");
    wait_for_calls(&forge.world, "oli", 2);
    for route in [
        "/inbox",
        "/queue",
        "/runs/latest",
        "/runs/latest/events",
        "/runs/latest/change",
        "/runs/latest/news",
    ] {
        assert_eq!(
            server
                .get(route)
                .bearer_auth(SECRET)
                .send()
                .unwrap()
                .status(),
            401,
            "{route}"
        );
    }
    let events = |request: reqwest::blocking::RequestBuilder| {
        let lines = BufReader::new(request.bearer_auth(MATE).send().unwrap()).lines();
        lines.filter_map(|line| {
            serde_json::from_str::<Value>(line.unwrap().strip_prefix("data: ")?).ok()
        })
    };
    let stream = events(server.get("/runs/latest/events"));
    forge.world.open_gate();
    let live: Vec<Value> = stream.collect();
    let job = server.job(&forge, "done");
    let stored: Vec<Value> = forge
        .world
        .run("show --format jsonl")
        .stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(live, stored);
    assert_eq!(
        Vec::from_iter(events(
            server
                .get("/runs/latest/events")
                .header("Last-Event-ID", live[2]["seq"].to_string())
        )),
        stored[3..]
    );
    assert_eq!(
        (
            forge.world.requests("ann").len(),
            forge.posted().0.len(),
            &job["attempts"]
        ),
        (1, 1, &2.into())
    );
}

#[test]
fn a_reply_costs_nothing_though_the_panel_has_changed() {
    let forge = Forge::new(Kind::GitHub, &(says(&negative()) + "cover"));
    let first = Server::start(&forge, "").job(&forge, "done");
    may_approve(&forge, "cover");
    let server = Server::start(&forge, "");
    let mark = serde_json::json!([{"type": "miss", "id": "c1"}]);
    server
        .post("/runs/latest/annotations")
        .bearer_auth(MATE)
        .json(&mark)
        .send()
        .unwrap();
    assert_eq!(
        (
            &server.job(&forge, "done")["run"],
            forge.world.requests("oli").len()
        ),
        (&first["run"], 0)
    );
}

#[test]
fn a_fault_of_the_forge_is_tried_again_later_and_a_failed_reviewer_is_parked() {
    let forge = Forge::new(Kind::GitHub, "exit 1");
    forge.stage(
        "GET /api/v3/repos/acme/shop/pulls/7/comments",
        Fault::Instead(Response::error(403, "Forbidden")),
    );
    let server = Server::start(&forge, "--post");
    assert_eq!(server.daemon.logs("failed")["retry_in_seconds"], 5);
    forge.world.run("watch retry 7");
    assert!(
        server.job(&forge, "failed")["detail"]
            .as_str()
            .unwrap()
            .contains("ann")
    );
    status_says(&forge, "error incomplete");
    server.daemon.logs("parked");
}

#[test]
fn a_github_app_logs_in_with_its_key() {
    let forge = Forge::new(Kind::GitHub, "cover");
    forge.world.edit(
        "state/config.toml",
        "token_env = 'FORGE_TOKEN'",
        "app_id = 11\napp_key = 'app.pem'",
    );
    assert!(forge.world.run("review 7").stderr.contains("app.pem"));
    let key = aws_lc_rs::rsa::KeyPair::generate(aws_lc_rs::rsa::KeySize::Rsa2048)
        .unwrap()
        .as_der()
        .unwrap();
    let pem = format!(
        "-----BEGIN {0}-----\n{1}\n-----END {0}-----\n",
        "PRIVATE KEY",
        BASE64_STANDARD.encode(key.as_ref())
    );
    std::fs::write(forge.world.home.join("state/app.pem"), pem).unwrap();
    Server::start(&forge, "--post").job(&forge, "done");
    assert!(forge.count("access_tokens 201") > 0 && forge.posted().1.len() == 1);
}
