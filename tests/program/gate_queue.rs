//! What the server reviews unasked, what it is told in comments, and that nothing is stuck in
//! silence.

use super::forge::{Forge, Kind, Note, Pull, on_both};
use super::server::{SECRET, Server, delivery, status_says, wait_for_calls};
use super::world::{eventually, negative, says};

fn calls(forge: &Forge) -> usize {
    forge.world.requests("ann").len()
}

fn answers(forge: &Forge) -> usize {
    forge
        .posted()
        .1
        .iter()
        .filter(|note| note.body.starts_with("Got `"))
        .count()
}

fn make_a_strangers(forge: &Forge) {
    forge.edit(7, |pull| {
        pull.author = "stranger";
        pull.is_from_fork = true;
    });
}

#[test]
fn a_strangers_fork_waits_for_a_maintainer_and_so_does_its_next_push() {
    on_both("cover", |forge| {
        make_a_strangers(forge);
        let server = Server::start(forge, "--post");
        status_says(forge, "pending waiting: its author has no write access");
        forge.comment("stranger", "@swisscheese review");
        server.tell(forge, 7);
        server.settle();
        assert_eq!((calls(forge), answers(forge)), (0, 0));

        forge.comment("owner", "@swisscheese review");
        server.tell(forge, 7);
        status_says(forge, "success");

        forge.push("new.py", "x = 1\n");
        server.tell(forge, 7);
        status_says(forge, "its author has no write access");
        assert_eq!((calls(forge), answers(forge)), (1, 1));
    });
}

#[test]
fn watch_reviews_a_strangers_fork_only_if_the_settings_say_so() {
    on_both("cover", |forge| {
        make_a_strangers(forge);
        assert!(
            forge
                .world
                .run("watch --once")
                .stderr
                .contains("its author has no write access")
        );
        assert_eq!(calls(forge), 0);
        forge.world.also("[queue]\nforks = 'review'");
        forge.world.run("watch --once");
        assert_eq!(calls(forge), 1);
    });
}

#[test]
fn a_reply_on_a_draft_starts_no_review() {
    on_both("cover", |forge| {
        forge.edit(7, |pull| pull.is_draft = true);
        let server = Server::start(forge, "--post");
        forge.comment("stranger", "hi");
        server.tell(forge, 7);
        status_says(forge, "it is a draft");
        server.settle();
        assert_eq!(calls(forge), 0);
    });
}

#[test]
fn a_pull_request_is_reviewed_once_it_fits_the_filters() {
    on_both("cover", |forge| {
        forge.world.also("[queue]\nskip_labels = ['wip']");
        forge.edit(7, |pull| pull.labels = vec!["WIP"]);
        let server = Server::start(forge, "--post");
        status_says(forge, "it has the label WIP");
        forge.edit(7, |pull| pull.labels.clear());
        server.tell(forge, 7);
        status_says(forge, "success");
    });
}

#[test]
fn one_pull_request_cannot_use_up_the_month() {
    let usage = r#"echo '{"type":"usage","input_tokens":120000,"output_tokens":0}'; cover"#;
    let forge = Forge::new(Kind::GitHub, usage);
    forge.world.also("[budget]\norg_tokens_per_month = 400000");
    forge.world.run("watch --once");
    forge.push("new.py", "x = 1\n");
    assert_eq!(
        (forge.world.run("watch --once").code, calls(&forge)),
        (3, 1)
    );
    forge.open(
        8,
        Pull {
            author: "author",
            ..Pull::default()
        },
    );
    forge.world.run("watch --once");
    assert_eq!(calls(&forge), 2);
}

#[test]
fn each_command_is_answered_and_obeyed_once_also_across_a_restart() {
    on_both("cover", |forge| {
        let server = Server::start(forge, "--post");
        server.job(forge, "done");
        forge.comment("owner", "@swisscheese full");
        for _ in 0..3 {
            server.tell(forge, 7);
        }
        wait_for_calls(&forge.world, "ann", 2);
        server.settle();
        drop(server);

        forge.comment("owner", "@swisscheese pause");
        forge.push("new.py", "x = 1\n");
        let server = Server::start(forge, "--post");
        status_says(forge, "reviews are paused here");
        assert_eq!(calls(forge), 2);

        forge.comment("mate", "@swisscheese resume");
        server.tell(forge, 7);
        status_says(forge, "success");
        server.settle();
        assert_eq!((calls(forge), answers(forge)), (3, 3));
    });
}

#[test]
fn a_late_delivery_does_not_keep_a_reopened_pull_request_from_review() {
    on_both("cover", |forge| {
        let late = delivery(forge, 7);
        forge.edit(7, |pull| pull.is_closed = true);
        let server = Server::start(forge, "--post");
        server.deliver(forge.kind, SECRET, &late);
        server.settle();
        assert_eq!(calls(forge), 0);
        forge.edit(7, |pull| pull.is_closed = false);
        server.tell(forge, 7);
        status_says(forge, "success");
    });
}

#[test]
fn a_maintainers_thumbs_down_is_acted_on_without_a_reply() {
    on_both(&(says(&negative()) + "cover"), |forge| {
        let server = Server::start(forge, "--post");
        server.job(forge, "done");
        let thread = forge
            .state()
            .notes
            .iter()
            .position(|note| !note.path.is_empty())
            .unwrap();
        forge.state().notes[thread].thumbs.push(("owner", false));
        status_says(forge, "success");
    });
}

#[test]
fn what_was_reviewed_before_posting_was_turned_on_is_posted() {
    on_both(&(says(&negative()) + "cover"), |forge| {
        Server::start(forge, "").job(forge, "done");
        let _server = Server::start(forge, "--post");
        status_says(forge, "failure");
        eventually(String::new, || forge.posted().0.len() == 1);
        assert_eq!(calls(forge), 1);
    });
}

#[test]
fn what_lies_beyond_the_backlog_has_a_status_and_a_log_line() {
    on_both("cover", |forge| {
        let server = Server::start(forge, "--post --backlog 0");
        status_says(forge, "it was open before watching began");
        server.daemon.logs("held back");
        assert_eq!(calls(forge), 0);
    });
}

#[test]
fn a_comment_that_gitlab_always_fails_on_holds_back_nothing() {
    let mut greeting = negative();
    greeting["path"] = "shop/text.py".into();
    greeting["line_start"] = 1.into();
    greeting["quote"] = "Welcome".into();
    greeting["claim"] = "The greeting is not translated".into();
    let forge = Forge::new(
        Kind::GitLab,
        &(says(&negative()) + &says(&greeting) + "cover"),
    );
    forge.state().crashes_on = Some("go negative");
    Server::start(&forge, "--post").job(&forge, "done");
    let (on_lines, summaries) = forge.posted();
    let bodies = |notes: Vec<Note>| notes.into_iter().map(|note| note.body).collect::<String>();
    assert!(
        bodies(on_lines).contains("not translated") && bodies(summaries).contains("go negative")
    );
}

#[test]
fn kills_of_the_server_do_not_count_against_a_job() {
    let forge = Forge::new(Kind::GitHub, "wait_for_gate; cover");
    for kills in 1..=5 {
        let _server = Server::start(&forge, "--post");
        wait_for_calls(&forge.world, "ann", kills);
    }
    forge.world.open_gate();
    let _server = Server::start(&forge, "--post");
    status_says(&forge, "success");
}

#[test]
fn it_does_not_start_without_a_reviewer_that_can_clear_a_hunk() {
    let mut forge = Forge::new(Kind::GitHub, "cover");
    forge.world.set("SWISSCHEESE_WEBHOOK_SECRET", SECRET);
    forge
        .world
        .edit("state/config.toml", "agent = 'command'", "agent = 'sarif'");
    forge
        .world
        .edit("state/config.toml", "family = 'ann'\n", "");
    let ran = forge.world.run("serve");
    assert!(
        ran.code == 2 && ran.stderr.contains("no reviewer can clear a hunk"),
        "{}",
        ran.stderr
    );
}

#[test]
fn an_idle_poll_asks_about_no_single_pull_request() {
    on_both("cover", |forge| {
        forge.open(
            8,
            Pull {
                author: "author",
                ..Pull::default()
            },
        );
        let server = Server::start(forge, "--post");
        eventually(String::new, || server.job_of(8)["state"] == "done");
        server.settle();
        let listings = || forge.count("/pulls 304") + forge.count("/merge_requests 304");
        let about_one = || forge.count("/pulls/") + forge.count("/merge_requests/");
        let listings_before = listings();
        let requests_before = about_one();
        eventually(
            || forge.state().log.join("\n"),
            || listings() >= listings_before + 2,
        );
        assert_eq!(about_one(), requests_before);
    });
}

#[test]
fn a_strangers_pull_request_from_a_branch_of_the_repository_waits_too() {
    let forge = Forge::new(Kind::GitHub, "cover");
    forge.edit(7, |pull| pull.author = "stranger");
    assert!(
        forge
            .world
            .run("watch --once")
            .stderr
            .contains("its author has no write access")
    );
    assert_eq!(calls(&forge), 0);
}

#[test]
fn a_maintainers_word_does_not_cover_a_push_that_the_server_sees_together_with_it() {
    let forge = Forge::new(Kind::GitHub, "cover");
    make_a_strangers(&forge);
    forge.world.run("watch --once --post");
    forge.comment("owner", "@swisscheese review");
    forge.push("new.py", "x = 1\n");
    forge.world.run("watch --once --post");
    assert!(calls(&forge) == 0 && forge.posted().1[0].body.contains("say it again"));
}
