//! The merge gate: which status a commit gets, and whose marks and approvals can change it.

use crate::support::forge::{Fault, Forge, Kind, Note, Pull, Response, on_both_forges};
use crate::support::output::assert_contains;
use crate::support::scenes::{INJECTION, coupons_source, injection_finding, reviewer_script};
use crate::support::server::{
    AUTHOR, MATE, READER, SHARED, Server, allow_approval, teammate, wait_for_calls, wait_for_status,
};
use crate::support::terminal::Terminal;
use crate::support::world::{eventually, negative_total_finding, print_record};

/// The script of a reviewer that reports the bug of [`stack_on_a_bug`] when it is in the diff.
fn injection_reviewer() -> String {
    reviewer_script(Some(&injection_finding(INJECTION)), "still-present")
}

/// Puts a bug on the branch `side`, and a clean commit on top of it in pull request 7. The pull
/// request then has the bug against `main`, and is clean against `side`.
fn stack_on_a_bug(forge: &Forge) {
    forge.commit("shop/coupons.py", &coupons_source("code = 1", INJECTION));
    forge.publish("HEAD", "refs/heads/side");
    forge.push("shop/tax.py", "RATE = 19\n");
}

/// Whether any commit has ever had the status `success`.
fn has_had_a_success(forge: &Forge) -> bool {
    let state = forge.state();
    state
        .statuses
        .iter()
        .any(|status| status.state == "success")
}

/// Checks the current status of pull request 7.
#[track_caller]
fn assert_waits_for_approval(forge: &Forge) {
    let status = forge.status(7);
    assert!(
        status.starts_with("pending waiting for an approval"),
        "{status}"
    );
}

#[test]
fn a_commit_has_the_worst_status_of_its_open_pull_requests() {
    on_both_forges(&injection_reviewer(), |forge| {
        stack_on_a_bug(forge);
        let server = Server::start(forge, "--post");
        wait_for_status(forge, "failure");

        forge.open(
            8,
            Pull {
                author: "author",
                target: Some("side"),
                ..Pull::default()
            },
        );
        server.send_webhook(forge, 8);
        server.wait_until_idle();
        assert_eq!(server.job_of(8)["state"], "done");
        assert!(!has_had_a_success(forge));

        forge.edit(7, |pull| pull.is_closed = true);
        server.send_webhook(forge, 7);
        wait_for_status(forge, "success");
    });
}

#[test]
fn a_success_against_one_base_does_not_count_for_a_new_pull_request_to_another() {
    on_both_forges(&injection_reviewer(), |forge| {
        stack_on_a_bug(forge);
        forge.retarget(7, "side");
        let server = Server::start(forge, "--post");
        wait_for_status(forge, "success");

        forge.open(
            8,
            Pull {
                author: "author",
                is_draft: true,
                ..Pull::default()
            },
        );
        server.send_webhook(forge, 8);
        wait_for_status(forge, "pending");
    });
}

#[test]
fn a_success_ends_when_the_target_branch_is_reset_under_it() {
    on_both_forges(&injection_reviewer(), |forge| {
        stack_on_a_bug(forge);
        forge.retarget(7, "side");
        let _server = Server::start(forge, "--post");
        wait_for_status(forge, "success");

        forge.publish("main", "refs/heads/side");
        wait_for_status(forge, "failure");
    });
}

/// Replaces pull request 7 with a change to a lock file, which no reviewer reads.
fn change_only_a_lock_file(forge: &Forge) {
    forge.author_git("reset -q --hard main");
    forge.push("package-lock.json", "{}\n");
}

#[test]
fn a_lock_file_waits_for_an_approval_of_its_head_by_a_writer_who_is_not_the_author() {
    on_both_forges("cover", |forge| {
        forge.state().writers.insert("author");
        change_only_a_lock_file(forge);
        let server = Server::start(forge, "--post");
        wait_for_status(
            forge,
            "pending waiting for an approval by a maintainer: \
             a person must look at package-lock.json",
        );

        forge.approve(7, "author");
        forge.approve(7, "reader");
        server.send_webhook(forge, 7);
        server.wait_until_idle();
        assert!(!has_had_a_success(forge));

        forge.approve(7, "owner");
        server.send_webhook(forge, 7);
        wait_for_status(forge, "owner has approved package-lock.json");

        forge.push("package-lock.json", "{\"packages\": {}}\n");
        server.send_webhook(forge, 7);
        server.wait_until_idle();
        assert_waits_for_approval(forge);
    });
}

#[test]
fn an_approval_in_the_cockpit_counts_too() {
    let forge = Forge::new(Kind::GitHub, "cover");
    change_only_a_lock_file(&forge);
    let server = Server::start(&forge, "--post");
    wait_for_status(&forge, "a person must look");

    let world = teammate(MATE);
    let mut terminal = Terminal::open(&world, &format!("show --server {}", server.url));
    // The file is shown before the review has arrived, and until then there is nothing to post.
    terminal.wait_for_text("SKIPPED");
    terminal.press(":submit\r");
    terminal.wait_for_text("Post to ");
    terminal.press("\rapprove\r");

    wait_for_status(&forge, "mate has approved");
}

#[test]
fn a_mark_opens_the_gate_only_while_its_owner_may_write_and_is_not_the_author() {
    on_both_forges(
        &(print_record(&negative_total_finding()) + "cover"),
        |forge| {
            forge.state().writers.insert("author");
            let server = Server::start(forge, "--post");
            server.wait_for_job(forge, "done");

            for token in [READER, AUTHOR, SHARED] {
                server.dismiss_all(7, token);
                server.wait_until_idle();
            }
            assert!(!has_had_a_success(forge), "{}", forge.status(7));
            assert_contains(&forge.status(7), "do not count");

            server.dismiss_all(7, MATE);
            wait_for_status(forge, "success");

            forge.state().writers.remove("mate");
            wait_for_status(forge, "failure");
        },
    );
}

#[test]
fn only_someone_who_may_write_can_control_the_queue() {
    let refusals = [
        (READER, "reader has no write access"),
        (SHARED, "a token of your own"),
    ];
    on_both_forges("cover", |forge| {
        let server = Server::start(forge, "--post");
        server.wait_for_job(forge, "done");

        for command in ["ignore 7", "retry 7", "pause", "resume"] {
            for (token, reason) in refusals {
                let output = server.run_watch_command(forge, token, command);
                let error = String::from_utf8(output.stderr).unwrap();
                assert!(error.contains(reason), "{command}: {error}");
            }
            let output = server.run_watch_command(forge, MATE, command);
            assert!(output.status.success(), "{command}");
        }

        // The shared token is enough to look at the queue.
        let output = server.run_watch_command(forge, SHARED, "status");
        let table = String::from_utf8(output.stdout).unwrap();
        assert_contains(&table, &forge.head(7)[..8]);
    });
}

#[test]
fn an_ignored_paused_or_draft_pull_request_loses_an_outdated_success() {
    for action in ["ignore 7", "pause", "draft"] {
        on_both_forges(&injection_reviewer(), |forge| {
            allow_approval(forge, "cover");
            stack_on_a_bug(forge);
            forge.retarget(7, "side");
            let server = Server::start(forge, "--post");
            eventually(|| server.daemon.log(), || forge.is_approved(7));

            if action == "draft" {
                forge.edit(7, |pull| pull.is_draft = true);
            } else {
                assert!(
                    server
                        .run_watch_command(forge, MATE, action)
                        .status
                        .success()
                );
            }
            forge.retarget(7, "main");
            server.send_webhook(forge, 7);

            wait_for_status(forge, "pending");
            eventually(|| server.daemon.log(), || !forge.is_approved(7));
            assert_eq!(forge.world.requests("ann").len(), 1, "{action}");
        });
    }
}

#[test]
fn an_approval_does_not_cover_files_that_a_reset_of_the_target_adds_even_after_reopening() {
    on_both_forges("cover", |forge| {
        forge.commit("yarn.lock", "unread\n");
        forge.publish("HEAD", "refs/heads/side");
        forge.push("package-lock.json", "{}\n");
        forge.retarget(7, "side");
        forge.approve(7, "owner");
        let server = Server::start(forge, "--post");
        wait_for_status(forge, "owner has approved");

        forge.publish("main", "refs/heads/side");
        for is_closed in [true, false] {
            forge.edit(7, |pull| pull.is_closed = is_closed);
            server.send_webhook(forge, 7);
            server.wait_until_idle();
        }

        assert_waits_for_approval(forge);
    });
}

#[test]
fn a_pull_request_with_two_merge_bases_has_a_hole() {
    let forge = Forge::new(Kind::GitHub, "cover");
    let commit = |parents: &str, message: &str| {
        forge.author_git(&format!("commit-tree main^{{tree}} {parents} -m {message}"))
    };
    let one = commit("-p main", "One");
    let other = commit("-p main", "Other");
    let both = format!("-p {one} -p {other}");
    forge.publish(&commit(&both, "Target"), "refs/heads/main");
    forge.author_git(&format!("reset -q --hard {}", commit(&both, "Own")));
    forge.push("shop/tax.py", "RATE = 19\n");

    let _server = Server::start(&forge, "--post");

    wait_for_status(
        &forge,
        "error incomplete: the pull request has several merge bases",
    );
}

#[test]
fn a_reply_that_someone_else_has_edited_is_no_mark() {
    let forge = Forge::new(
        Kind::GitHub,
        &(print_record(&negative_total_finding()) + "cover"),
    );
    let server = Server::start(&forge, "--post");
    server.wait_for_job(&forge, "done");

    let thread = forge
        .state()
        .notes
        .iter()
        .position(|note| !note.path.is_empty());
    let reply = Note {
        answers: thread,
        editor: Some("author"),
        ..forge.note("owner", "False positive.")
    };
    forge.state().notes.push(reply);
    server.send_webhook(&forge, 7);
    server.wait_until_idle();
    assert!(!has_had_a_success(&forge));

    forge.state().notes.last_mut().unwrap().editor = Some("owner");
    server.send_webhook(&forge, 7);
    wait_for_status(&forge, "success");
}

#[test]
fn a_success_is_withdrawn_soon_after_a_series_of_failed_writes() {
    let forge = Forge::new(Kind::GitHub, &injection_reviewer());
    stack_on_a_bug(&forge);
    forge.retarget(7, "side");
    let server = Server::start(&forge, "--post");
    wait_for_status(&forge, "success");

    forge.retarget(7, "main");
    for failed in 1..=5 {
        for _ in 0..2 {
            forge.stage_fault(
                "/statuses/",
                Fault::Instead(Response::error(502, "Bad gateway")),
            );
        }
        server.send_webhook(&forge, 7);
        eventually(
            || server.daemon.log(),
            || forge.count_requests(" 502") >= failed,
        );
    }

    forge.state().faults.clear();
    wait_for_status(&forge, "failure");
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
    wait_for_status(&forge, "success");

    // The review of another pull request keeps the draining server alive.
    forge.commit("shop/fee.py", "FEE = 2\n");
    forge.open(
        8,
        Pull {
            author: "author",
            ..Pull::default()
        },
    );
    server.send_webhook(&forge, 8);
    wait_for_calls(&forge.world, "ann", 2);

    server.daemon.terminate();
    forge.retarget(7, "main");
    server.send_webhook(&forge, 7);
    wait_for_status(&forge, "pending");
}

#[test]
fn a_success_that_waits_out_a_rate_limit_is_checked_again() {
    let forge = Forge::new(
        Kind::GitHub,
        &format!("wait_for_gate; {}", injection_reviewer()),
    );
    stack_on_a_bug(&forge);
    forge.retarget(7, "side");
    let server = Server::start(&forge, "--post");
    wait_for_status(&forge, "pending");

    let rate_limit = Response::error(429, "Slow down").with_header("Retry-After", 3);
    forge.stage_fault("/statuses/", Fault::Instead(rate_limit));
    forge.world.open_gate();
    eventually(|| server.daemon.log(), || forge.count_requests(" 429") == 1);

    forge.retarget(7, "main");
    server.send_webhook(&forge, 7);
    wait_for_status(&forge, "failure");
    assert!(!has_had_a_success(&forge));
}

#[test]
fn an_approval_that_a_person_has_dismissed_is_not_given_again() {
    let forge = Forge::new(Kind::GitHub, "cover");
    allow_approval(&forge, "cover");
    let server = Server::start(&forge, "--post");
    server.wait_for_job(&forge, "done");

    let approval = forge
        .state()
        .notes
        .iter()
        .position(|note| note.state == "APPROVE")
        .unwrap();
    forge.state().notes[approval].state = "DISMISSED".into();
    server.send_webhook(&forge, 7);
    server.wait_until_idle();

    assert!(!forge.is_approved(7));
}
