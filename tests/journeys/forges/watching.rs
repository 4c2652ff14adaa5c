//! The inbox, and the queue of `watch`.

use crate::support::forge::{Fault, Forge, Kind, Pull, Response, on_both_forges};
use crate::support::terminal::Terminal;
use crate::support::world::{column, eventually, negative_total_finding, print_record};

/// The jobs of the queue, each as its number and its state, such as `7 done`.
fn job_states(forge: &Forge) -> Vec<String> {
    let stdout = forge.world.run("watch status --format json").stdout;
    let status = serde_json::from_str(&stdout).unwrap();
    let numbers = column(&status, "jobs", "number");
    let states = column(&status, "jobs", "state");

    let mut jobs: Vec<String> = numbers
        .iter()
        .zip(states)
        .map(|(number, state)| format!("{number} {state}"))
        .collect();
    jobs.sort();
    jobs
}

/// Runs `watch --once`, which must succeed, and returns the number of reviews so far.
fn watch_once(forge: &Forge, args: &str) -> usize {
    let ran = forge.world.run(&format!("watch --once {args}"));
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    forge.world.requests("ann").len()
}

/// Beside pull request 7, opens 8 as a draft, and 9 with a request for the user's review.
fn open_two_more(forge: &Forge) {
    forge.open(
        8,
        Pull {
            author: "author",
            is_draft: true,
            ..Pull::default()
        },
    );
    forge.open(
        9,
        Pull {
            author: "author",
            reviewers: vec!["me"],
            ..Pull::default()
        },
    );
}

#[test]
fn the_inbox_lists_review_requests_first_and_shows_each_last_result() {
    on_both_forges("cover", |forge| {
        open_two_more(forge);

        forge.world.json("review 7", 0);
        let inbox = forge.world.json("inbox", 0);
        assert_eq!(column(&inbox, "pulls", "number"), ["9", "7", "8"]);
        assert_eq!(inbox["pulls"][1]["decision"], "no-findings");
        assert_eq!(inbox["pulls"][1]["heat"]["clear"], 2);

        forge.push("new.py", "x = 1\n");
        let stdout = forge.world.run("inbox").stdout;
        assert!(stdout.contains("new push (was no-findings)"), "{stdout}");

        forge.world.repo = forge.world.home.clone();
        let inbox = forge.world.json("inbox", 0);
        assert_eq!(column(&inbox, "pulls", "number"), ["9"]);
    });
}

#[test]
fn the_inbox_reviews_several_pull_requests_in_turn_and_controls_the_queue() {
    let forge = Forge::new(Kind::GitHub, "cover");
    open_two_more(&forge);

    let mut terminal = Terminal::open(&forge.world, "inbox");
    terminal.wait_for_text("waits for you");

    terminal.press("  \r");

    for number in [9, 7] {
        terminal.wait_for_text(&format!("Simplify {number} · acme/shop#{number}"));
        terminal.wait_for_text("✓ ann");

        terminal.press("q");
    }

    eventually(
        || terminal.text(),
        || {
            let screen = terminal.text();
            screen.contains("Inbox ·") && screen.matches("no-findings").count() == 2
        },
    );

    terminal.press("ip");
    for text in ["draft · ignored", "watching is paused"] {
        terminal.wait_for_text(text);
    }

    terminal.press("r");
    terminal.wait_for_text("draft · waiting");

    terminal.press("q");
    terminal.expect_clean_exit();
}

#[test]
fn each_revision_is_reviewed_once_and_posted_only_if_asked() {
    on_both_forges(
        &(print_record(&negative_total_finding()) + "cover"),
        |forge| {
            open_two_more(forge);

            assert_eq!(watch_once(forge, "--backlog 1"), 1);
            assert_eq!(watch_once(forge, ""), 1);
            assert_eq!(job_states(forge), ["7 skipped", "8 skipped", "9 done"]);

            let (_, summaries) = forge.posted();
            assert_eq!(summaries.len(), 0);

            for (reviews, before, after) in [(1, "pause", "resume"), (2, "ignore 7", "retry 7")] {
                forge.push("new.py", before);

                forge.world.run(&format!("watch {before}"));
                assert_eq!(watch_once(forge, ""), reviews);

                forge.world.run(&format!("watch {after}"));
                assert_eq!(watch_once(forge, "--post"), reviews + 1);
            }

            let (line_comments, _) = forge.posted();
            assert_eq!(
                line_comments.len(),
                2,
                "also for 9, which was reviewed before --post"
            );
        },
    );
}

#[test]
fn a_job_runs_in_one_process_and_another_resumes_it_after_a_kill() {
    let forge = Forge::new(Kind::GitLab, "wait_for_gate; cover");

    let mut first = forge.world.start("watch");
    eventually(String::new, || forge.world.requests("ann").len() == 1);

    let ran = forge.world.run("watch --once");
    assert_eq!(ran.code, 0);
    assert_eq!(job_states(&forge), ["7 running"]);

    first.kill().unwrap();
    first.wait().unwrap();
    forge.world.open_gate();
    forge.world.run("watch --once");
    assert_eq!(job_states(&forge), ["7 done"]);
    assert_eq!(forge.world.requests("ann").len(), 2);

    let runs = forge.world.json("runs", 0);
    assert_eq!(column(&runs, "runs", "decision"), ["no-findings"]);
}

#[test]
fn a_forge_failure_is_retried_later_and_a_reviewer_failure_only_when_asked() {
    let forge = Forge::new(Kind::GitHub, r#"[ -e "$HOME/gate" ] && cover || exit 1"#);
    forge.stage_fault(
        "/pulls/7",
        Fault::Instead(Response::error(403, "Forbidden")),
    );

    let stderr = forge.world.run("watch --once").stderr;
    assert!(stderr.contains("retrying in 5 s"), "{stderr}");

    forge.world.run("watch retry 7");
    let ran = forge.world.run("watch --once");
    assert_eq!(ran.code, 3);

    let ran = forge.world.run("watch --once");
    assert_eq!(ran.code, 0);
    assert_eq!(job_states(&forge), ["7 failed"]);
    assert_eq!(forge.world.requests("ann").len(), 1);

    forge.world.open_gate();
    forge.world.run("watch retry 7");
    forge.world.run("watch --once");
    assert_eq!(job_states(&forge), ["7 done"]);
}
