//! The gate: which status a commit gets, and whose word can change it.

use super::forge::{Fault, Forge, Kind, Note, Pull, Response, on_both};
use super::scenes::{INJECTION, coupons, injection, reviewer};
use super::server::{
    AUTHOR, MATE, READER, SHARED, Server, may_approve, status_says, teammate, wait_for_calls,
};
use super::terminal::Terminal;
use super::world::{eventually, negative, says};

fn finds_the_injection() -> String {
    reviewer(Some(&injection(INJECTION)), "still-present")
}

/// Puts a bug on the branch `side`, and a clean commit on top of it in request 7.
fn stack_on_a_bug(forge: &Forge) {
    forge.commit("shop/coupons.py", &coupons("code = 1", INJECTION));
    forge.publish("HEAD", "refs/heads/side");
    forge.push("shop/tax.py", "RATE = 19\n");
}

fn has_had_a_success(forge: &Forge) -> bool {
    forge
        .state()
        .statuses
        .iter()
        .any(|status| status.state == "success")
}

#[test]
fn a_commit_has_the_worst_status_of_its_open_pull_requests() {
    on_both(&finds_the_injection(), |forge| {
        stack_on_a_bug(forge);
        let server = Server::start(forge, "--post");
        status_says(forge, "failure");
        forge.open(
            8,
            Pull {
                author: "author",
                target: Some("side"),
                ..Pull::default()
            },
        );
        server.tell(forge, 8);
        server.settle();
        assert_eq!(server.job_of(8)["state"], "done");
        assert!(!has_had_a_success(forge));

        forge.edit(7, |pull| pull.is_closed = true);
        server.tell(forge, 7);
        status_says(forge, "success");
    });
}

#[test]
fn a_success_against_one_base_does_not_stand_for_a_new_pull_request_to_another() {
    on_both(&finds_the_injection(), |forge| {
        stack_on_a_bug(forge);
        forge.retarget(7, "side");
        let server = Server::start(forge, "--post");
        status_says(forge, "success");
        forge.open(
            8,
            Pull {
                author: "author",
                is_draft: true,
                ..Pull::default()
            },
        );
        server.tell(forge, 8);
        status_says(forge, "pending");
    });
}

#[test]
fn a_success_ends_when_the_target_branch_is_reset_under_it() {
    on_both(&finds_the_injection(), |forge| {
        stack_on_a_bug(forge);
        forge.retarget(7, "side");
        let _server = Server::start(forge, "--post");
        status_says(forge, "success");
        forge.publish("main", "refs/heads/side");
        status_says(forge, "failure");
    });
}

fn change_only_a_lock_file(forge: &Forge) {
    forge.author("reset -q --hard main");
    forge.push("package-lock.json", "{}\n");
}

#[test]
fn a_lock_file_waits_for_an_approval_of_its_head_by_a_writer_who_is_not_the_author() {
    on_both("cover", |forge| {
        forge.state().writers.insert("author");
        change_only_a_lock_file(forge);
        let server = Server::start(forge, "--post");
        status_says(
            forge,
            "pending waiting for an approval by a maintainer: a person must look at package-lock.json",
        );
        forge.approve(7, "author");
        forge.approve(7, "reader");
        server.tell(forge, 7);
        server.settle();
        assert!(!has_had_a_success(forge));

        forge.approve(7, "owner");
        server.tell(forge, 7);
        status_says(forge, "owner has approved package-lock.json");

        forge.push("package-lock.json", "{\"packages\": {}}\n");
        server.tell(forge, 7);
        server.settle();
        assert!(
            forge
                .status(7)
                .starts_with("pending waiting for an approval"),
            "{}",
            forge.status(7)
        );
    });
}

#[test]
fn an_approval_in_the_cockpit_counts_too() {
    let forge = Forge::new(Kind::GitHub, "cover");
    change_only_a_lock_file(&forge);
    let server = Server::start(&forge, "--post");
    status_says(&forge, "a person must look");
    let world = teammate(MATE);
    let mut terminal = Terminal::open(&world, &format!("show --server {}", server.url));
    terminal.see("package-lock.json");
    terminal.press(":submit\r");
    terminal.press("\rapprove\r");
    status_says(&forge, "mate has approved");
}

#[test]
fn a_mark_opens_the_gate_only_while_its_owner_may_write_and_is_not_the_author() {
    on_both(&(says(&negative()) + "cover"), |forge| {
        forge.state().writers.insert("author");
        let server = Server::start(forge, "--post");
        server.job(forge, "done");
        for token in [READER, AUTHOR, SHARED] {
            server.dismiss_all(7, token);
            server.settle();
        }
        assert!(
            !has_had_a_success(forge) && forge.status(7).contains("do not count"),
            "{}",
            forge.status(7)
        );

        server.dismiss_all(7, MATE);
        status_says(forge, "success");
        forge.state().writers.remove("mate");
        status_says(forge, "failure");
    });
}

#[test]
fn only_someone_who_may_write_can_steer_the_queue() {
    on_both("cover", |forge| {
        let server = Server::start(forge, "--post");
        server.job(forge, "done");
        for order in ["ignore 7", "retry 7", "pause", "resume"] {
            for (token, why) in [
                (READER, "reader has no write access"),
                (SHARED, "a token of your own"),
            ] {
                let refusal = String::from_utf8(server.steer(forge, token, order).stderr).unwrap();
                assert!(refusal.contains(why), "{order}: {refusal}");
            }
            assert!(server.steer(forge, MATE, order).status.success(), "{order}");
        }
        let table = String::from_utf8(server.steer(forge, SHARED, "status").stdout).unwrap();
        assert!(table.contains(&forge.head(7)[..8]), "{table}");
    });
}

#[test]
fn a_pull_request_that_is_set_aside_loses_a_success_that_no_longer_holds() {
    for order in ["ignore 7", "pause", "draft"] {
        on_both(&finds_the_injection(), |forge| {
            may_approve(forge, "cover");
            stack_on_a_bug(forge);
            forge.retarget(7, "side");
            let server = Server::start(forge, "--post");
            eventually(|| server.daemon.log(), || forge.is_approved(7));
            if order == "draft" {
                forge.edit(7, |pull| pull.is_draft = true);
            } else {
                assert!(server.steer(forge, MATE, order).status.success());
            }
            forge.retarget(7, "main");
            server.tell(forge, 7);
            status_says(forge, "pending");
            eventually(|| server.daemon.log(), || !forge.is_approved(7));
            assert_eq!(forge.world.requests("ann").len(), 1, "{order}");
        });
    }
}

#[test]
fn an_approval_does_not_cover_what_a_reset_of_the_target_brings_in_not_even_after_reopening() {
    on_both("cover", |forge| {
        forge.commit("yarn.lock", "unread\n");
        forge.publish("HEAD", "refs/heads/side");
        forge.push("package-lock.json", "{}\n");
        forge.retarget(7, "side");
        forge.approve(7, "owner");
        let server = Server::start(forge, "--post");
        status_says(forge, "owner has approved");
        forge.publish("main", "refs/heads/side");
        for is_closed in [true, false] {
            forge.edit(7, |pull| pull.is_closed = is_closed);
            server.tell(forge, 7);
            server.settle();
        }
        assert!(
            forge
                .status(7)
                .starts_with("pending waiting for an approval"),
            "{}",
            forge.status(7)
        );
    });
}

#[test]
fn a_pull_request_with_two_merge_bases_has_a_hole() {
    let forge = Forge::new(Kind::GitHub, "cover");
    let commit = |parents: &str, name: &str| {
        forge.author(&format!("commit-tree main^{{tree}} {parents} -m {name}"))
    };
    let both = format!(
        "-p {} -p {}",
        commit("-p main", "One"),
        commit("-p main", "Other")
    );
    forge.publish(&commit(&both, "Target"), "refs/heads/main");
    forge.author(&format!("reset -q --hard {}", commit(&both, "Own")));
    forge.push("shop/tax.py", "RATE = 19\n");
    let _server = Server::start(&forge, "--post");
    status_says(&forge, "error incomplete: it has several merge bases");
}

#[test]
fn a_reply_that_someone_else_has_edited_is_no_mark() {
    let forge = Forge::new(Kind::GitHub, &(says(&negative()) + "cover"));
    let server = Server::start(&forge, "--post");
    server.job(&forge, "done");
    let answers = forge
        .state()
        .notes
        .iter()
        .position(|note| !note.path.is_empty());
    let reply = Note {
        answers,
        editor: Some("author"),
        ..forge.note("owner", "False positive.")
    };
    forge.state().notes.push(reply);
    server.tell(&forge, 7);
    server.settle();
    assert!(!has_had_a_success(&forge));
    forge.state().notes.last_mut().unwrap().editor = Some("owner");
    server.tell(&forge, 7);
    status_says(&forge, "success");
}

#[test]
fn a_success_is_withdrawn_soon_after_a_run_of_failed_writes() {
    let forge = Forge::new(Kind::GitHub, &finds_the_injection());
    stack_on_a_bug(&forge);
    forge.retarget(7, "side");
    let server = Server::start(&forge, "--post");
    status_says(&forge, "success");
    forge.retarget(7, "main");
    for failed in 1..=5 {
        for _ in 0..2 {
            forge.stage(
                "/statuses/",
                Fault::Instead(Response::error(502, "Bad gateway")),
            );
        }
        server.tell(&forge, 7);
        eventually(String::new, || forge.count(" 502") >= failed);
    }
    forge.state().faults.clear();
    status_says(&forge, "failure");
}

#[test]
fn a_success_is_withdrawn_while_the_server_drains() {
    let forge = Forge::new(
        Kind::GitHub,
        "case $request in *coupons*) wait_for_gate ;; esac; cover",
    );
    stack_on_a_bug(&forge);
    forge.retarget(7, "side");
    let server = Server::start(&forge, "--post");
    status_says(&forge, "success");
    forge.commit("shop/fee.py", "FEE = 2\n");
    forge.open(
        8,
        Pull {
            author: "author",
            ..Pull::default()
        },
    );
    server.tell(&forge, 8);
    wait_for_calls(&forge.world, "ann", 2);
    server.daemon.terminate();
    forge.retarget(7, "main");
    server.tell(&forge, 7);
    status_says(&forge, "pending");
}

#[test]
fn a_success_that_waits_out_a_rate_limit_is_checked_again() {
    let forge = Forge::new(
        Kind::GitHub,
        &format!("wait_for_gate; {}", finds_the_injection()),
    );
    stack_on_a_bug(&forge);
    forge.retarget(7, "side");
    let server = Server::start(&forge, "--post");
    status_says(&forge, "pending");
    forge.stage(
        "/statuses/",
        Fault::Instead(Response::error(429, "Slow down").with("Retry-After", 3)),
    );
    forge.world.open_gate();
    eventually(String::new, || forge.count(" 429") == 1);
    forge.retarget(7, "main");
    server.tell(&forge, 7);
    status_says(&forge, "failure");
    assert!(!has_had_a_success(&forge));
}

#[test]
fn an_approval_that_a_person_has_dismissed_is_not_given_again() {
    let forge = Forge::new(Kind::GitHub, "cover");
    may_approve(&forge, "cover");
    let server = Server::start(&forge, "--post");
    server.job(&forge, "done");
    forge
        .state()
        .notes
        .iter_mut()
        .find(|note| note.state == "APPROVE")
        .unwrap()
        .state = "DISMISSED".into();
    server.tell(&forge, 7);
    server.settle();
    assert!(!forge.is_approved(7));
}
