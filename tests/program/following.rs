//! Findings, marks, comments and cached results follow their code, whatever its branch or its
//! folder is called.

use serde_json::{Value, json};

use super::scenes::{HARMLESS, calls, coupons, injection, review_and_mark, seat};
use super::terminal::Terminal;
use super::world::{World, column, eventually, negative, says};

/// A critical is accepted, and from then on every reviewer misses it.
fn accepted() -> (World, String) {
    let world = World::new();
    world.commit(&[("shop/coupons.py", &coupons("code = 1", HARMLESS))]);
    seat(&world, Some(&injection(HARMLESS)));
    let id = review_and_mark(&world, "accept");
    seat(&world, None);
    (world, id)
}

/// Reviews `target`, and expects the accepted critical to block it without a call.
fn assert_follows(world: &World, id: &str, target: &str) {
    let before = calls(world);
    let report = world.json(&format!("review --check {target}"), 1);
    assert_eq!(
        json!([report["decision"], column(&report, "findings", "id")]),
        json!(["block", [id]])
    );
    assert_eq!(calls(world), before);
}

fn follows_through(steps: &[&str], target: &str) {
    let (world, id) = accepted();
    for step in steps {
        world.git(step);
    }
    assert_follows(&world, &id, target);
}

#[test]
fn through_a_renamed_branch() {
    follows_through(&["branch -m other"], "");
}

#[test]
fn to_a_stacked_branch() {
    follows_through(&["checkout -qb stacked"], "");
}

#[test]
fn to_a_detached_head() {
    follows_through(&["checkout -q --detach"], "");
}

#[test]
fn to_one_commit_of_the_branch() {
    follows_through(&[], "HEAD");
}

#[test]
fn through_a_squash_onto_a_new_branch() {
    follows_through(
        &[
            "checkout -qb squashed main",
            "merge -q --squash feature",
            "commit -qm Squashed",
        ],
        "",
    );
}

#[test]
fn through_a_cherry_pick() {
    follows_through(&["checkout -qb picked main", "cherry-pick feature"], "");
}

#[test]
fn to_a_moved_clone() {
    let (mut world, id) = accepted();
    let moved = world.repo.with_file_name("moved");
    std::fs::rename(&world.repo, &moved).unwrap();
    world.repo = moved;
    assert_follows(&world, &id, "");
}

#[test]
fn to_a_second_clone() {
    let (mut world, id) = accepted();
    world.git("clone -q -b main . ../second");
    world.repo.set_file_name("second");
    world.git("remote set-head origin main");
    world.git("checkout -q feature");
    assert_follows(&world, &id, "");
}

#[test]
fn to_the_commit_of_what_was_uncommitted() {
    let world = World::new();
    world.git("checkout -q main");
    world.write(&[("shop/coupons.py", &coupons("code = 1", HARMLESS))]);
    seat(&world, Some(&injection(HARMLESS)));
    let id = review_and_mark(&world, "accept");
    seat(&world, None);
    world.commit(&[]);
    assert_follows(&world, &id, "");
}

#[test]
fn through_a_rename_an_amend_and_an_edit_of_its_line_at_once() {
    let (world, id) = accepted();
    world.git("branch -m other");
    world.write(&[(
        "shop/coupons.py",
        &coupons("code = 2", "cursor.execute(SQL + str(DEFAULT_CODE))"),
    )]);
    world.git("commit -qa --amend -m Reworked");
    assert_eq!(
        column(&world.json("review --check", 1), "findings", "id"),
        [id]
    );
}

#[test]
fn through_a_rewrite_of_its_line_and_then_a_move_of_its_file() {
    let (world, id) = accepted();
    let rewritten = "run(build(request))";
    world.commit(&[("shop/coupons.py", &coupons("code = 1", rewritten))]);
    world.json("review --check", 1);
    world.git("rm -q shop/coupons.py");
    world.commit(&[(
        "shop/lookup.py",
        &format!("def search(request):\n    {rewritten}\n"),
    )]);
    assert_eq!(
        column(&world.json("review --check", 1), "findings", "id"),
        [id]
    );
}

#[test]
fn not_to_a_branch_that_lacks_the_code() {
    let (world, _) = accepted();
    world.git("checkout -qb other main");
    world.commit(&[(
        "shop/coupons.py",
        "def count(rows):\n    return len(rows)\n",
    )]);
    assert_eq!(world.json("review --check", 0)["findings"], json!([]));
}

#[test]
fn not_to_later_work_on_a_base_in_which_the_code_has_landed() {
    let (world, _) = accepted();
    world.git("checkout -q main");
    world.git("merge -q feature");
    world.git("checkout -qb later");
    let below = "\n".repeat(9);
    world.commit(&[(
        "shop/coupons.py",
        &format!("{}{below}", coupons("code = 1", HARMLESS)),
    )]);
    world.git("branch -f main");
    world.commit(&[(
        "shop/coupons.py",
        &format!("{}{below}LIMIT = 5\n", coupons("code = 1", HARMLESS)),
    )]);
    assert_eq!(world.json("review --check", 0)["findings"], json!([]));
}

#[test]
fn not_to_another_repository_with_the_same_file() {
    let (mut world, _) = accepted();
    world.git("init -qb main ../other");
    world.repo.set_file_name("other");
    world.commit(&[("README.md", "Another project.\n")]);
    world.write(&[("shop/coupons.py", &coupons("code = 1", HARMLESS))]);
    assert_eq!(world.json("review --check", 0)["findings"], json!([]));
}

#[test]
fn a_mark_on_a_stacked_branch_shows_on_the_branch_below() {
    let (world, id) = accepted();
    let below = world.latest()["run"].as_str().unwrap().to_owned();
    world.git("checkout -qb stacked");
    world.json("review", 0);
    world.json(&format!("mark {id} false-positive"), 0);
    assert_eq!(
        column(&world.json(&format!("show {below}"), 0), "findings", "mark"),
        ["false-positive"]
    );
    assert_eq!(
        column(&world.json("runs", 0), "runs", "decision"),
        ["approve"; 2]
    );
}

#[test]
fn the_cockpit_does_not_reopen_a_clean_run_once_another_branch_has_found_a_bug_in_its_code() {
    let world = World::new();
    seat(&world, None);
    world.json("review --check", 0);
    world.git("checkout -qb stacked");
    seat(&world, Some(&negative()));
    world.json("review --full --check", 1);
    world.git("checkout -q feature");
    Terminal::open(&world, "").see("The total can go negative");
}

#[test]
fn a_comment_follows_to_a_renamed_branch() {
    let world = World::new();
    seat(&world, None);
    let mut terminal = Terminal::open(&world, "");
    terminal.see("✓ ann");
    terminal.press("jjcIs this wanted?\x13");
    eventually(
        || world.latest().to_string(),
        || world.latest()["comments"][0].is_object(),
    );
    drop(terminal);
    world.git("branch -m other");
    assert_eq!(
        column(&world.json("review", 0), "comments", "text"),
        ["Is this wanted?"]
    );
}

#[test]
fn two_reviews_at_once_give_each_finding_once() {
    let world = World::new();
    world.panel(
        "rules = false",
        &[("ann", &format!("wait_for_gate\n{}cover", says(&negative())))],
    );
    let reviews = [world.start("review"), world.start("review")];
    eventually(
        || world.read("ann.log"),
        || world.requests("ann").len() == 2,
    );
    world.open_gate();
    for mut review in reviews {
        review.wait().unwrap();
    }
    let report: Value = world.json("review", 0);
    assert_eq!(
        column(&report, "findings", "claim"),
        ["The total can go negative"]
    );
}

#[test]
fn a_push_stores_no_second_copy_of_an_unchanged_file() {
    let world = World::new();
    seat(&world, Some(&negative()));
    for push in 0..3 {
        world.commit(&[(
            &format!("shop/new_{push}.py"),
            &format!("NUMBER = {push}\n"),
        )]);
        world.json("review", 0);
    }
    let store = rusqlite::Connection::open(world.home.join("state/swisscheese.db")).unwrap();
    assert_eq!(
        store.query_row("SELECT count(path) FROM content", (), |row| row.get(0)),
        Ok(2 + 3)
    );
}

#[test]
fn pruning_keeps_the_marks_of_a_branch_that_was_renamed() {
    let (world, id) = accepted();
    world.git("branch -m other");
    world.json("prune --before 2999-01-01", 0);
    assert_follows(&world, &id, "");
}

#[test]
fn pruning_keeps_an_accepted_finding_that_nothing_has_fixed() {
    let (world, id) = accepted();
    world.json("review -- shop/text.py", 0);
    world.git("branch -m other");
    world.git("commit -q --amend -m Other");
    world.json("prune --before 2999-01-01", 0);
    assert_follows(&world, &id, "");
}
