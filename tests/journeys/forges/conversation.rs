//! Reading what people say on a pull request, in the cockpit and in the inbox.

use crate::support::forge::{Fault, Forge, Kind, Note, Response, on_both_forges};
use crate::support::terminal::Terminal;
use crate::support::world::eventually;

/// A reply in the thread that the note with index `first` began.
fn reply(forge: &Forge, first: usize, author: &str, body: &str) -> Note {
    Note {
        answers: Some(first),
        ..forge.note(author, body)
    }
}

fn wait_for_all(terminal: &Terminal, texts: &[&str]) {
    for text in texts {
        terminal.wait_for_text(text);
    }
}

#[test]
fn the_page_of_a_pull_request_has_comments_verdicts_requests_and_checks() {
    on_both_forges("cover", |forge| {
        for text in ["First", "Second", "Only the **cart** needs eyes"] {
            forge.comment("reader", text);
        }
        let objection = Note {
            path: String::new(),
            state: "REQUEST_CHANGES".into(),
            ..forge.note("mate", "Wait for the release")
        };
        forge.state().notes.push(objection);
        forge.approve(7, "owner");
        forge.edit(7, |pull| pull.reviewers = vec!["stranger"]);

        let mut terminal = Terminal::open(&forge.world, "7");
        terminal.wait_for_text("✓ ann");
        terminal.press("pG");

        wait_for_all(
            &terminal,
            &[
                "Only the cart needs eyes",
                "Wait for the release",
                "✗ mate requested changes",
                "✓ owner approved",
                "stranger is asked for a review",
                "✗ pipeline · failing",
                "✓ style · passing",
                "- deploy · skipped",
            ],
        );
    });
}

#[test]
fn an_idle_poll_is_conditional_and_a_reply_still_arrives() {
    on_both_forges("cover", |forge| {
        let question = forge.note("me", "Is this right?");
        forge.state().notes.push(question);
        let terminal = Terminal::open(&forge.world, "7");
        wait_for_all(&terminal, &["Is this right?", "✓ ann"]);
        let last_of_a_poll = if forge.kind == Kind::GitHub {
            "/reviews"
        } else {
            "/approvals"
        };
        let wait_for_polls = |count| {
            eventually(String::new, || {
                forge.count_requests(last_of_a_poll) >= count
            });
        };
        wait_for_polls(1);

        forge.state().log.clear();
        wait_for_polls(2);
        let log = forge.state().log.clone();
        assert!(log.iter().all(|line| line.ends_with(" 304")), "{log:#?}");

        let answer = reply(forge, 0, "author", "I think so");
        forge.state().notes.push(answer);
        wait_for_all(&terminal, &["I think so", "1 reply · waits for you"]);
    });
}

#[test]
fn a_long_thread_is_read_through_all_its_pages() {
    let forge = Forge::new(Kind::GitHub, "cover");
    let mut notes = vec![forge.note("owner", "One"), forge.note("owner", "Two")];
    notes[0].is_resolved = true;
    notes[1].is_resolved = true;
    notes.push(forge.note("owner", "Three"));
    for number in 1..=4 {
        notes.push(reply(&forge, 2, "author", &format!("Answer {number}")));
    }
    notes.last_mut().unwrap().editor = Some("mate");
    forge.state().notes.extend(notes);

    let mut terminal = Terminal::open(&forge.world, "7");
    terminal.wait_for_text("4 replies");
    terminal.press("t\r");

    wait_for_all(
        &terminal,
        &["Answer 1", "Answer 4", "edited by someone else"],
    );
}

#[test]
fn the_diff_is_shown_without_the_threads_but_the_review_waits_for_them() {
    let forge = Forge::new(Kind::GitHub, "cover");
    let finding = forge.note("lint[bot]", "Something is off here");
    forge.state().notes.push(finding);
    let refusal = Response::error(403, "Forbidden");
    forge.stage_fault("/pulls/7/comments", Fault::Instead(refusal));

    let mut terminal = Terminal::open(&forge.world, "7");
    wait_for_all(&terminal, &["amount - discount", "no review has started"]);
    assert_eq!(forge.world.requests("ann").len(), 0);

    terminal.press("P");
    wait_for_all(&terminal, &["✓ ann", "✓ lint"]);
}

#[test]
fn a_branch_or_a_commit_that_is_gone_is_named() {
    on_both_forges("cover", |forge| {
        let fails_with = |words: &str| {
            let ran = forge.world.run("review 7");
            assert_eq!(ran.code, 2);
            assert!(ran.stderr.contains(words), "{}", ran.stderr);
        };
        let head = forge.head(7);
        // The API goes on naming the commits, which git no longer hands out.
        let hide = |refs: &str| {
            forge.author_git(&format!(
                "-C ../home/forge.git config uploadpack.hideRefs {refs}"
            ));
        };

        hide("refs/heads/main");
        fails_with("the branch `main`, which acme/");

        hide(if forge.kind == Kind::GitHub {
            "refs/pull"
        } else {
            "refs/merge-requests"
        });
        fails_with(&format!("no longer has commit {}", &head[..8]));
    });
}

#[test]
fn the_inbox_shows_replies_ci_size_and_age_also_outside_a_clone() {
    on_both_forges("cover", |forge| {
        let notes = [
            forge.note("me", "Is this right?"),
            reply(forge, 0, "author", "Yes"),
        ];
        forge.state().notes.extend(notes);
        forge.comment("owner", "What do you think, @me?");
        // On GitHub a review ends the request for it. On GitLab one stays a reviewer.
        if forge.kind == Kind::GitLab {
            forge.edit(7, |pull| pull.reviewers = vec!["me"]);
        }
        forge.world.repo = forge.world.home.clone();

        let entry = &forge.world.json("inbox", 0)["pulls"][0];

        assert_eq!(entry["activity"]["replies"], 2);
        assert_eq!(entry["activity"]["ci"], "failing");
        assert_eq!(entry["activity"]["size"]["files"], 2);
        assert!(entry["created_at"].is_i64());
    });
}

#[test]
fn a_push_is_new_in_the_inbox_only_if_the_user_has_looked_before_it() {
    let forge = Forge::new(Kind::GitHub, "cover");
    let has_new_push = || forge.world.json("inbox", 0)["pulls"][0]["has_new_push"] == true;
    forge.world.json("review 7", 0);
    forge.push("new.py", "FIRST = 1\n");
    assert!(!has_new_push());

    let mut terminal = Terminal::open(&forge.world, "7");
    terminal.wait_for_text("✓ ann");
    terminal.press("q");
    terminal.expect_clean_exit();
    assert!(!has_new_push());

    forge.push("new.py", "SECOND = 2\n");
    assert!(has_new_push());
}
