//! The history of a change in the cockpit: the diff since the last look, revisions and commits.

use crate::support::output::{assert_contains, assert_lacks};
use crate::support::scenes::{
    INJECTION, configure_ann_and_oli, coupons_source, injection_finding, task_count,
};
use crate::support::terminal::Terminal;
use crate::support::world::{World, eventually};

/// Opens the change without a review, and leaves again.
fn look(world: &World) {
    let mut terminal = Terminal::open(world, "--no-review");
    terminal.wait_for_text("End of the change");
    terminal.press("q");
    terminal.expect_clean_exit();
}

fn commit_as(world: &World, message: &str, files: &[(&str, &str)]) {
    world.write(files);
    world.git("add -A");
    world.git(&format!("commit -qm {message}"));
}

fn drop_unreachable_commits(world: &World) {
    world.git("reflog expire --expire=now --all");
    world.git("gc -q --prune=now");
}

#[test]
fn the_diff_starts_from_the_last_look_and_not_from_the_last_run() {
    let world = World::new();
    configure_ann_and_oli(&world, None);
    world.write(&[("shop/tax.py", "RATE = 'looked at'\n")]);
    look(&world);
    world.write(&[("shop/tax.py", "RATE = 'only reviewed'\n")]);
    world.json("review", 0);
    world.write(&[("shop/tax.py", "RATE = 'latest'\n")]);

    let mut terminal = Terminal::open(&world, "--no-review");
    terminal.wait_for_text("Since you last looked, a moment ago: 1 file changed");
    terminal.press("d");
    terminal.wait_for_text("End of revision 1 → 3");
    assert_contains(&terminal.text(), "RATE = 'looked at'");
    assert_lacks(&terminal.text(), "Welcome");

    terminal.press(":revisions\r");
    terminal.wait_for_text("APPROVE");
    terminal.press("vk\r");
    terminal.wait_for_text("End of revision 1 → 2");
    assert_contains(&terminal.text(), "RATE = 'only reviewed'");
    assert_contains(&terminal.text(), "not in the change as it is now");
}

#[test]
fn after_a_rebase_whose_old_head_is_gone_only_the_resolved_conflict_shows() {
    let world = World::new();
    look(&world);
    world.git("checkout -q main");
    world.commit(&[
        ("shop/text.py", "GREETING = 'Good day'\n"),
        ("shop/upstream.py", "FROM_MAIN = 1\n"),
    ]);
    world.git("checkout -q feature");
    world.git("rebase -q -X theirs main");
    drop_unreachable_commits(&world);

    let mut terminal = Terminal::open(&world, "--no-review");
    terminal.wait_for_text("1 file changed, new base");
    terminal.press("d");
    terminal.wait_for_text("End of revision 1 → 2");

    let screen = terminal.text();
    assert_contains(&screen, "conflict with the new base");
    assert_contains(&screen, "Good day");
    assert_lacks(&screen, "FROM_MAIN");
    assert_lacks(&screen, "discount");
}

#[test]
fn a_commit_has_its_own_findings_and_its_marks_and_comments_belong_to_the_review() {
    let world = World::new();
    configure_ann_and_oli(&world, Some(&injection_finding(INJECTION)));
    let source = coupons_source("check(request)", INJECTION);
    commit_as(&world, "Find-coupons", &[("shop/coupons.py", &source[..])]);
    let source = source.replace("check(", "validate(") + "LIMIT = 3\n";
    commit_as(&world, "Limit-coupons", &[("shop/coupons.py", &source[..])]);
    world.run("review");
    let tasks = task_count(&world);

    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text("SQL injection");
    terminal.press("(");
    terminal.wait_for_text("End of commit 3/3");
    assert_lacks(&terminal.text(), "critical · security");
    terminal.press("/LIMIT =\rcWhy three?\x1b");
    eventually(
        || terminal.text(),
        || world.latest_report()["comments"][0]["text"] == "Why three?",
    );
    assert_eq!(world.latest_report()["comments"][0]["line_end"], 5);

    terminal.wait_for_text("end the search");
    terminal.press("(");
    terminal.wait_for_text("End of commit 2/3");
    terminal.press("n");
    terminal.wait_for_text("┏");
    terminal.press("a");
    terminal.wait_for_text("accepted critical");
    assert_contains(&terminal.text(), "Only commit 2/3: Find-coupons");
    assert_eq!(world.latest_report()["findings"][0]["mark"], "accept");
    assert_eq!(task_count(&world), tasks);
}

#[test]
fn a_hunk_is_seen_only_once_each_commit_that_wrote_it_has_been_read() {
    let world = World::new();
    world.git("checkout -qb other main");
    world.commit(&[("a.py", "ONE = 1\n")]);
    world.commit(&[("a.py", "ONE = 1\nA = 1\nB = 1\nC = 1\nD = 1\n")]);
    world.commit(&[("a.py", "ONE = 1\nA = 1\nB = 1\nC = 1\nD = 1\nLAST = 1\n")]);

    let mut terminal = Terminal::open(&world, "--no-review");
    terminal.wait_for_text("End of the change");
    terminal.press("(");
    terminal.wait_for_text("End of commit 3/3");
    terminal.press("r");
    terminal.wait_for_text("It is not marked as seen in the whole change");
    assert_lacks(&terminal.text(), "✓ seen");
    terminal.press("(");
    terminal.wait_for_text("End of commit 2/3");
    terminal.press("r");
    terminal.wait_for_text("✓ seen");
    terminal.press("\x1b");
    terminal.wait_for_text("End of the change");
    assert_contains(&terminal.text(), "✓ seen");
}

#[test]
fn a_stored_run_hides_the_secrets_of_its_commits_and_says_when_they_are_gone() {
    let world = World::new();
    configure_ann_and_oli(&world, None);
    world.commit(&[("keys.py", "password = \"hV3kq9ZpL2xWm8RtA1\"\n")]);
    world.commit(&[("keys.py", "password = read()\n")]);
    world.run("review");

    let mut terminal = Terminal::open(&world, "show");
    terminal.wait_for_text("password = read()");
    terminal.press("(");
    terminal.wait_for_text("End of commit 3/3");
    assert_contains(&terminal.text(), "password = \"[REDACTED]\"");
    terminal.press("q");
    terminal.expect_clean_exit();

    world.git("checkout -q main");
    world.git("branch -qD feature");
    drop_unreachable_commits(&world);
    let mut terminal = Terminal::open(&world, "show");
    terminal.wait_for_text("password = read()");
    terminal.press(")");
    terminal.wait_for_text("is no longer in the repository, since its branch was deleted");
}

#[test]
fn a_seen_edit_that_has_moved_between_the_same_neighbours_is_not_folded_as_seen() {
    let world = World::new();
    let block = "a\nb\nc\nd\ne\nf\ng\nh\n";
    let edited = block.replace("d\n", "d\nCHECK\n");
    world.git("checkout -q main");
    world.commit(&[("x.txt", &format!("{block}{block}"))]);
    world.git("checkout -qb other");
    world.commit(&[("x.txt", &format!("{edited}{block}"))]);
    let mut terminal = Terminal::open(&world, "--no-review");
    terminal.wait_for_text("End of the change");
    terminal.press("r");
    terminal.wait_for_text("✓ seen");
    terminal.press("q");
    terminal.expect_clean_exit();
    world.commit(&[("x.txt", &format!("{block}{edited}"))]);

    let mut terminal = Terminal::open(&world, "--no-review");
    terminal.wait_for_text("Since you last looked");
    terminal.press("d");
    terminal.wait_for_text("End of revision 1 → 2");

    assert_contains(&terminal.text(), "+ CHECK");
}

#[test]
fn a_comment_on_a_line_that_was_taken_back_does_not_store_that_line() {
    let world = World::new();
    configure_ann_and_oli(&world, None);
    world.commit(&[
        ("keys.py", "password = 'q8Zr2LmW5xT1'\n"),
        ("use.py", "connect(q8Zr2LmW5xT1)\n"),
    ]);
    world.commit(&[("keys.py", "A = 1\n"), ("use.py", "B = 1\n")]);
    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text("APPROVE");
    terminal.press("))");
    terminal.wait_for_text("End of commit 2/3");
    terminal.press("/connect\rcRotate it.\x13");
    terminal.wait_for_text("outdated");
    terminal.press("q");
    terminal.expect_clean_exit();

    let database = std::fs::read(world.home.join("state/swisscheese.db")).unwrap();
    let stored = String::from_utf8_lossy(&database);
    assert!(stored.contains("Rotate it.") && !stored.contains("q8Zr2LmW5xT1"));
}
