//! The gate: which status a commit gets, and whose word can change it.

use super::forge::{Forge, Kind, Pull, on_both};
use super::scenes::{INJECTION, coupons, injection, reviewer};
use super::server::{AUTHOR, MATE, READER, SHARED, Server, may_approve, status_says, teammate};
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
    forge.state().statuses.iter().any(|status| status.state == "success")
}

#[test]
fn a_commit_has_the_worst_status_of_its_open_pull_requests() {
    on_both(&finds_the_injection(), |forge| {
        stack_on_a_bug(forge);
        let server = Server::start(forge, "--post");
        status_says(forge, "failure");
        forge.open(8, Pull { author: "author", target: Some("side"), ..Pull::default() });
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
        forge.open(8, Pull { author: "author", is_draft: true, ..Pull::default() });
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
        status_says(forge, "pending waiting for an approval by a maintainer: a person must look at package-lock.json");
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
        assert!(forge.status(7).starts_with("pending waiting for an approval"), "{}", forge.status(7));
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
        assert!(!has_had_a_success(forge) && forge.status(7).contains("do not count"), "{}", forge.status(7));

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
            for (token, why) in [(READER, "reader has no write access"), (SHARED, "a token of your own")] {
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
