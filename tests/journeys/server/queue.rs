//! Which pull requests the server reviews, how comments control it, and how it reports a pull
//! request that has to wait.

use crate::support::forge::{Forge, Kind, Note, Pull, on_both_forges};
use crate::support::output::assert_contains;
use crate::support::server::{SECRET, Server, wait_for_calls, wait_for_status, webhook_body};
use crate::support::world::{eventually, negative_total_finding, print_record};

/// How many tasks the reviewer has received.
fn task_count(forge: &Forge) -> usize {
    forge.world.requests("ann").len()
}

/// How many commands in comments the server has replied to.
fn reply_count(forge: &Forge) -> usize {
    let comments = forge.summaries();
    comments
        .iter()
        .filter(|note| note.body.starts_with("Got `"))
        .count()
}

/// The text of all these notes.
fn joined_bodies(notes: &[Note]) -> String {
    notes.iter().map(|note| note.body.as_str()).collect()
}

/// Makes pull request 7 come from the fork of someone without write access.
fn move_to_strangers_fork(forge: &Forge) {
    forge.edit(7, |pull| {
        pull.author = "stranger";
        pull.is_from_fork = true;
    });
}

#[test]
fn a_strangers_fork_waits_for_a_maintainer_and_so_does_its_next_push() {
    on_both_forges("cover", |forge| {
        move_to_strangers_fork(forge);
        let server = Server::start(forge, "--post");
        wait_for_status(forge, "pending waiting: its author has no write access");

        forge.comment("stranger", "@swisscheese review");
        server.send_webhook(forge, 7);
        server.wait_until_idle();
        assert_eq!(task_count(forge), 0);
        assert_eq!(reply_count(forge), 0);

        forge.comment("owner", "@swisscheese review");
        server.send_webhook(forge, 7);
        wait_for_status(forge, "success");

        forge.push("new.py", "x = 1\n");
        server.send_webhook(forge, 7);
        wait_for_status(forge, "its author has no write access");
        assert_eq!(task_count(forge), 1);
        assert_eq!(reply_count(forge), 1);
    });
}

#[test]
fn watch_reviews_a_strangers_fork_only_if_the_settings_say_so() {
    on_both_forges("cover", |forge| {
        move_to_strangers_fork(forge);

        let output = forge.world.run("watch --once");
        assert_contains(&output.stderr, "its author has no write access");
        assert_eq!(task_count(forge), 0);

        forge.world.append_config("[queue]\nforks = 'review'");
        forge.world.run("watch --once");
        assert_eq!(task_count(forge), 1);
    });
}

#[test]
fn a_reply_on_a_draft_starts_no_review() {
    on_both_forges("cover", |forge| {
        forge.edit(7, |pull| pull.is_draft = true);
        let server = Server::start(forge, "--post");

        forge.comment("stranger", "hi");
        server.send_webhook(forge, 7);

        wait_for_status(forge, "it is a draft");
        server.wait_until_idle();
        assert_eq!(task_count(forge), 0);
    });
}

#[test]
fn a_pull_request_is_reviewed_once_it_fits_the_filters() {
    on_both_forges("cover", |forge| {
        forge.world.append_config("[queue]\nskip_labels = ['wip']");
        forge.edit(7, |pull| pull.labels = vec!["WIP"]);

        let server = Server::start(forge, "--post");
        wait_for_status(forge, "it has the label WIP");

        forge.edit(7, |pull| pull.labels.clear());
        server.send_webhook(forge, 7);
        wait_for_status(forge, "success");
    });
}

#[test]
fn one_pull_request_cannot_use_up_the_monthly_budget() {
    let usage = r#"echo '{"type":"usage","input_tokens":120000,"output_tokens":0}'; cover"#;
    let forge = Forge::new(Kind::GitHub, usage);
    forge
        .world
        .append_config("[budget]\norg_tokens_per_month = 400000");
    forge.world.run("watch --once");

    forge.push("new.py", "x = 1\n");
    assert_eq!(forge.world.run("watch --once").code, 3);
    assert_eq!(task_count(&forge), 1);

    // Another pull request is still reviewed.
    forge.open(
        8,
        Pull {
            author: "author",
            ..Pull::default()
        },
    );
    forge.world.run("watch --once");
    assert_eq!(task_count(&forge), 2);
}

#[test]
fn each_command_is_answered_and_carried_out_once_even_across_a_restart() {
    on_both_forges("cover", |forge| {
        let server = Server::start(forge, "--post");
        server.wait_for_job(forge, "done");

        forge.comment("owner", "@swisscheese full");
        for _ in 0..3 {
            server.send_webhook(forge, 7);
        }
        wait_for_calls(&forge.world, "ann", 2);
        server.wait_until_idle();
        drop(server);

        forge.comment("owner", "@swisscheese pause");
        forge.push("new.py", "x = 1\n");
        let server = Server::start(forge, "--post");
        wait_for_status(forge, "reviews are paused here");
        assert_eq!(task_count(forge), 2);

        forge.comment("mate", "@swisscheese resume");
        server.send_webhook(forge, 7);
        wait_for_status(forge, "success");
        server.wait_until_idle();
        assert_eq!(task_count(forge), 3);
        assert_eq!(reply_count(forge), 3);
    });
}

#[test]
fn a_late_webhook_does_not_keep_a_reopened_pull_request_from_review() {
    on_both_forges("cover", |forge| {
        let late = webhook_body(forge, 7);
        forge.edit(7, |pull| pull.is_closed = true);
        let server = Server::start(forge, "--post");

        server.deliver(forge.kind, SECRET, &late);
        server.wait_until_idle();
        assert_eq!(task_count(forge), 0);

        forge.edit(7, |pull| pull.is_closed = false);
        server.send_webhook(forge, 7);
        wait_for_status(forge, "success");
    });
}

#[test]
fn a_maintainers_thumbs_down_is_acted_on_without_a_reply() {
    on_both_forges(
        &(print_record(&negative_total_finding()) + "cover"),
        |forge| {
            let server = Server::start(forge, "--post");
            server.wait_for_job(forge, "done");

            let thread = forge
                .state()
                .notes
                .iter()
                .position(|note| !note.path.is_empty())
                .unwrap();
            forge.state().notes[thread].thumbs.push(("owner", false));

            wait_for_status(forge, "success");
        },
    );
}

#[test]
fn what_was_reviewed_before_posting_was_turned_on_is_posted() {
    on_both_forges(
        &(print_record(&negative_total_finding()) + "cover"),
        |forge| {
            Server::start(forge, "").wait_for_job(forge, "done");

            let _server = Server::start(forge, "--post");

            wait_for_status(forge, "failure");
            eventually(
                || "one line comment".into(),
                || forge.line_comments().len() == 1,
            );
            assert_eq!(task_count(forge), 1);
        },
    );
}

#[test]
fn a_pull_request_beyond_the_backlog_gets_a_status_and_a_log_line() {
    on_both_forges("cover", |forge| {
        let server = Server::start(forge, "--post --backlog 0");

        wait_for_status(forge, "it was open before watching began");
        server.daemon.wait_for_log("held back");
        assert_eq!(task_count(forge), 0);
    });
}

#[test]
fn a_line_comment_that_gitlab_always_fails_on_moves_to_the_summary() {
    let mut greeting = negative_total_finding();
    greeting["path"] = "shop/text.py".into();
    greeting["line_start"] = 1.into();
    greeting["quote"] = "Welcome".into();
    greeting["claim"] = "The greeting is not translated".into();
    let forge = Forge::new(
        Kind::GitLab,
        &(print_record(&negative_total_finding()) + &print_record(&greeting) + "cover"),
    );
    forge.state().crashes_on = Some("go negative");

    Server::start(&forge, "--post").wait_for_job(&forge, "done");

    assert_contains(&joined_bodies(&forge.line_comments()), "not translated");
    assert_contains(&joined_bodies(&forge.summaries()), "go negative");
}

#[test]
fn kills_of_the_server_do_not_count_against_a_job() {
    let forge = Forge::new(Kind::GitHub, "wait_for_gate; cover");
    for kills in 1..=5 {
        // The server is killed when it is dropped.
        let _server = Server::start(&forge, "--post");
        wait_for_calls(&forge.world, "ann", kills);
    }

    forge.world.open_gate();
    let _server = Server::start(&forge, "--post");

    wait_for_status(&forge, "success");
}

#[test]
fn the_server_does_not_start_without_a_voter() {
    let mut forge = Forge::new(Kind::GitHub, "cover");
    forge.world.set_env("SWISSCHEESE_WEBHOOK_SECRET", SECRET);
    forge
        .world
        .edit("state/config.toml", "agent = 'command'", "agent = 'sarif'");
    forge
        .world
        .edit("state/config.toml", "family = 'ann'\n", "");

    let output = forge.world.run("serve");

    assert_eq!(output.code, 2, "{}", output.stderr);
    assert_contains(&output.stderr, "no AI reviewer is available");
}

#[test]
fn an_idle_poll_asks_about_no_single_pull_request() {
    on_both_forges("cover", |forge| {
        forge.open(
            8,
            Pull {
                author: "author",
                ..Pull::default()
            },
        );
        let server = Server::start(forge, "--post");
        eventually(
            || server.daemon.log(),
            || server.job_of(8)["state"] == "done",
        );
        server.wait_until_idle();

        let listings =
            || forge.count_requests("/pulls 304") + forge.count_requests("/merge_requests 304");
        let single_requests =
            || forge.count_requests("/pulls/") + forge.count_requests("/merge_requests/");
        let listings_before = listings();
        let requests_before = single_requests();
        eventually(
            || forge.state().log.join("\n"),
            || listings() >= listings_before + 2,
        );

        assert_eq!(single_requests(), requests_before);
    });
}

#[test]
fn a_strangers_pull_request_from_a_branch_of_the_repository_waits_too() {
    let forge = Forge::new(Kind::GitHub, "cover");
    forge.edit(7, |pull| pull.author = "stranger");

    let output = forge.world.run("watch --once");

    assert_contains(&output.stderr, "its author has no write access");
    assert_eq!(task_count(&forge), 0);
}

#[test]
fn a_maintainers_command_does_not_cover_a_push_that_is_seen_in_the_same_poll() {
    let forge = Forge::new(Kind::GitHub, "cover");
    move_to_strangers_fork(&forge);
    forge.world.run("watch --once --post");

    forge.comment("owner", "@swisscheese review");
    forge.push("new.py", "x = 1\n");
    forge.world.run("watch --once --post");

    assert_eq!(task_count(&forge), 0);
    assert_contains(&forge.summaries()[0].body, "post the command again");
}
