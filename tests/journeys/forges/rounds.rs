//! A whole review of two rounds, in a terminal, on each forge.

use crate::support::forge::{Forge, Kind, Note};
use crate::support::output::{assert_contains, assert_lacks};
use crate::support::terminal::Terminal;
use crate::support::world::{eventually, negative_total_finding, print_record};

const FIXED: &str = "def total(amount, discount):\n    return max(0, amount - discount)\n";

/// A reviewer that reports the negative total while its line is there, and then calls it fixed.
fn reviewer() -> String {
    let report = print_record(&negative_total_finding());
    format!(
        r#"case $(field task) in
            recheck)
                id=$(field id | grep '^f.\{{6\}}$')
                echo "{{\"type\":\"recheck\",\"finding\":\"$id\",\"outcome\":\"fixed\"}}" ;;
            *)
                case $request in *'+    return amount - discount'*) {report} esac
                cover ;;
        esac"#
    )
}

/// Accepts the finding and requests changes. Returns the index of the note that begins its thread.
fn first_review(forge: &Forge) -> usize {
    let mut terminal = Terminal::open(&forge.world, "7");
    terminal.wait_for_text("✓ ann");
    terminal.wait_for_text("Welcome");
    terminal.press("na");
    terminal.wait_for_text("(U undoes)");

    terminal.press(":submit\reOne thing to fix.\x13\rrequest\r");
    terminal.wait_for_text("Posted 1 line comment and the summary (request-changes)");
    terminal.press("q");
    terminal.expect_clean_exit();

    assert_contains(&forge.summaries()[0].body, "One thing to fix.");
    let state = forge.state();
    let mut notes = state.notes.iter();
    notes.position(|note| note.path == "shop/cart.py").unwrap()
}

/// The target branch moves on. The author replies, rebases, amends the fix in, and force-pushes.
fn author_answers(forge: &Forge, thread: usize) {
    let reply = Note {
        answers: Some(thread),
        ..forge.note("author", "Clamped, and rebased")
    };
    forge.state().notes.push(reply);

    forge.author_git("checkout -q main");
    forge.commit("shop/tax.py", "UPSTREAM_RATE = 19\n");
    forge.publish("main", "refs/heads/main");
    forge.author_git("checkout -q feature");
    forge.author_git("rebase -q main");
    forge.commit("shop/cart.py", FIXED);
    forge.author_git("reset -q --soft HEAD~");
    forge.author_git("commit -q --amend --no-edit");
    forge.set_head(7, "HEAD");
}

fn review_in_two_rounds(kind: Kind) {
    let forge = Forge::new(kind, &reviewer());
    let thread = first_review(&forge);
    assert!(!forge.is_approved(7));
    author_answers(&forge, thread);

    let mut terminal = Terminal::open(&forge.world, "7");
    terminal.wait_for_text("✓ ann");
    terminal.wait_for_text("Welcome");
    terminal.press("d");
    terminal.wait_for_text("End of revision 1 → 2");
    let shows_only_the_fix = || {
        let screen = terminal.text();
        screen.contains("return amount - discount")
            && screen.contains("return max(0, amount - discount)")
            && !screen.contains("Welcome")
    };
    eventually(|| terminal.text(), shows_only_the_fix);
    assert_lacks(&terminal.text(), "UPSTREAM_RATE");

    terminal.press("t");
    terminal.wait_for_text("Clamped, and rebased");
    terminal.press("cThanks, that does it.\x13X");
    terminal.wait_for_text("to be resolved");
    assert!(forge.replies_to(thread).is_empty());

    terminal.press(":submit\r");
    terminal.wait_for_text("Your summary is empty");
    terminal.press("\rapprove\r");
    terminal.wait_for_text("Posted 1 reply, the summary (approve) and 1 resolved thread");
    assert_eq!(forge.replies_to(thread), ["Thanks, that does it."]);
    assert!(forge.state().notes[thread].is_resolved);
    assert!(forge.is_approved(7));
    assert_eq!(forge.line_comments().len(), 2);
}

#[test]
fn on_github_a_review_goes_from_the_first_look_to_the_approval() {
    review_in_two_rounds(Kind::GitHub);
}

#[test]
fn on_gitlab_a_review_goes_from_the_first_look_to_the_approval() {
    review_in_two_rounds(Kind::GitLab);
}

#[test]
fn a_comment_on_a_line_that_only_a_commit_has_names_it_and_goes_on_no_line_like_it() {
    let forge = Forge::new(Kind::GitHub, "cover");
    let source = |a: &str, b: &str| format!("def a():\n    return {a}\ndef b():\n    return {b}\n");
    forge.push("shop/cart.py", &source("None", "1"));
    let commit = forge.head(7);
    forge.push("shop/cart.py", &source("2", "1"));
    forge.push("shop/cart.py", &source("2", "None"));

    let mut terminal = Terminal::open(&forge.world, "7");
    terminal.wait_for_text("✓ ann");
    terminal.press("))");
    terminal.wait_for_text("End of commit 2/4");
    terminal.press("/return None\rcThis is about a.\x13");
    terminal.wait_for_text("outdated");
    terminal.press(":submit\r");
    terminal.wait_for_text("Your summary is empty");
    terminal.press("\rcomment\r");
    terminal.wait_for_text("Posted");

    let (comments, summaries) = forge.posted();
    assert!(comments.is_empty(), "{comments:?}");
    let expected = format!("`shop/cart.py:2` in commit {commit:.10}\n\nThis is about a.");
    assert_contains(&summaries[0].body, &expected);
}
