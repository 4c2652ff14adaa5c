//! Replying to threads, resolving them and reopening them, while things go wrong.

use crate::support::forge::{Fault, Forge, Kind, Response, on_both_forges};
use crate::support::output::assert_contains;
use crate::support::terminal::Terminal;

/// Opens the cockpit on a pull request with two threads. It drafts a reply to each, and resolves
/// the first.
fn draft_on_two_threads(forge: &Forge) -> (Terminal, [usize; 2]) {
    let threads = ["owner", "mate"].map(|name| forge.start_thread(name, "Why is this safe?"));
    let mut terminal = Terminal::open(&forge.world, "7");
    terminal.wait_for_text("✓ ann");
    terminal.wait_for_text("» mate");

    terminal.press("tcFirst answer\x13X");
    terminal.wait_for_text("to be resolved");
    terminal.press("tcSecond answer\x13");
    terminal.wait_for_text("┃ Second answer");
    (terminal, threads)
}

fn reply_request(forge: &Forge) -> &'static str {
    match forge.kind {
        Kind::GitHub => "POST /api/v3/repos/acme/shop/pulls/7/comments/",
        Kind::GitLab => "POST /api/v4/projects/5/merge_requests/7/discussions/",
    }
}

/// Leaves the cockpit, which stores what is still being typed.
fn quit(mut terminal: Terminal) {
    terminal.press("q");
    terminal.expect_clean_exit();
}

#[test]
fn each_draft_is_sent_once_whichever_request_fails() {
    on_both_forges("cover", |forge| {
        let (terminal, [first, second]) = draft_on_two_threads(forge);
        quit(terminal);
        assert!(forge.line_comments().is_empty());

        // The first reply does not arrive, and the second arrives without a response.
        forge.stage_fault(reply_request(forge), Fault::Instead(Response::lost()));
        forge.stage_fault(reply_request(forge), Fault::After(Response::lost()));
        let ran = forge.world.run("post");
        assert_eq!(ran.code, 2);
        assert_contains(&ran.stdout, "Posted 1 reply and the summary");
        assert_contains(
            &ran.stdout,
            "your reply in owner's thread at shop/cart.py:2 was not sent",
        );
        assert!(!forge.state().notes[first].is_resolved);

        assert_contains(
            &forge.world.run("post").stdout,
            "Posted 1 reply and 1 resolved thread",
        );
        assert_eq!(forge.replies_to(first), ["First answer"]);
        assert_eq!(forge.replies_to(second), ["Second answer"]);
        assert!(forge.state().notes[first].is_resolved);

        // What has been sent is no draft any more, so it does not undo what others do next.
        forge.state().notes[first].is_resolved = false;
        assert_contains(&forge.world.run("post").stdout, "Posted nothing new");
    });
}

#[test]
fn a_reply_is_not_sent_again_after_a_crash_that_left_no_record_of_it() {
    let forge = Forge::new(Kind::GitLab, "cover");
    let (terminal, [first, _]) = draft_on_two_threads(&forge);
    quit(terminal);
    let database = forge.world.home.join("state/swisscheese.db");
    let store = rusqlite::Connection::open(&database).unwrap();

    // This is what a crash before the first record would leave behind.
    forge.world.json("post", 0);
    let forgotten = store.execute("DELETE FROM annotation WHERE key GLOB 'sent *'", []);
    assert_eq!(forgotten.unwrap(), 3);

    assert_contains(&forge.world.run("post").stdout, "Posted nothing new");
    assert_eq!(forge.replies_to(first), ["First answer"]);
}

#[test]
fn a_reply_to_a_deleted_thread_is_kept_and_can_go_into_the_summary() {
    on_both_forges("cover", |forge| {
        let (mut terminal, [first, second]) = draft_on_two_threads(forge);
        forge.state().notes[first].is_deleted = true;

        terminal.press(":submit\r\rcomment\r");
        terminal.wait_for_text("has been deleted; your text is kept");
        assert_eq!(forge.replies_to(second), ["Second answer"]);

        terminal.press("\r:submit\r");
        terminal.wait_for_text("Space moves your reply into your summary");
        terminal.press("G ");
        terminal.wait_for_text("Moved it into your summary");
        terminal.press("\rcomment\r");
        terminal.wait_for_text("Posted the summary");
        let expected = "In reply to owner's thread at shop/cart.py:2:\n\nFirst answer";
        assert_contains(&forge.summaries()[1].body, expected);
    });
}

#[test]
fn a_token_that_may_not_resolve_is_told_so_and_the_rest_is_sent() {
    on_both_forges("cover", |forge| {
        let (mut terminal, [first, _]) = draft_on_two_threads(forge);
        forge.state().cannot_resolve = true;

        terminal.press(":submit\r\rapprove\r");

        terminal.wait_for_text("Posted 2 replies and the summary (approve)");
        terminal.wait_for_text("owner's thread at shop/cart.py:2 was not resolved");
        assert_eq!(forge.replies_to(first), ["First answer"]);
        assert!(forge.is_approved(7));
        let stdout = forge.world.run("post").stdout;
        assert_contains(&stdout, "does not let your token resolve");
    });
}

#[test]
fn a_resolved_thread_is_reopened_with_a_reply_that_runs_no_quick_action() {
    on_both_forges("cover", |forge| {
        let thread = forge.start_thread("owner", "Why is this safe?");
        let mut terminal = Terminal::open(&forge.world, "7");
        terminal.wait_for_text("✓ ann");
        terminal.press("t\r");
        terminal.wait_for_text("c reply");
        forge.edit(7, |_| {});
        forge.state().notes[thread].is_resolved = true;
        terminal.wait_for_text("· resolved");

        terminal.press("c/approve is premature\x13X");
        terminal.wait_for_text("to be reopened");
        terminal.press("\r:submit\r\rcomment\r");

        terminal.wait_for_text("1 reopened thread");
        assert!(!forge.state().notes[thread].is_resolved);
        assert_contains(&forge.replies_to(thread)[0], "/approve is premature");
        assert!(!forge.is_approved(7));
    });
}
