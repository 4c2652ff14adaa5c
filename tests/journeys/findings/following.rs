//! Findings, marks, comments and cached results follow their code, whatever its branch or its
//! folder is called.

use serde_json::json;

use crate::support::scenes::{
    HARMLESS, configure_ann_and_oli, coupons_source, injection_finding, review_and_mark, task_count,
};
use crate::support::terminal::Terminal;
use crate::support::world::{World, column, eventually, negative_total_finding, print_record};

/// A change with an accepted critical, which every reviewer misses from then on, and its id.
fn accepted_critical() -> (World, String) {
    let world = World::new();
    world.commit(&[("shop/coupons.py", &coupons_source("code = 1", HARMLESS))]);
    configure_ann_and_oli(&world, Some(&injection_finding(HARMLESS)));
    let id = review_and_mark(&world, "accept");
    configure_ann_and_oli(&world, None);
    (world, id)
}

/// Reviews `target`, and expects the accepted critical to block it without a call.
fn assert_follows(world: &World, id: &str, target: &str) {
    let before = task_count(world);
    let report = world.json(&format!("review --check {target}"), 1);

    assert_eq!(report["decision"], "block");
    assert_eq!(column(&report, "findings", "id"), [id]);
    assert_eq!(task_count(world), before);
}

/// Runs the git commands in `steps`, and expects the accepted critical to block `target`.
fn assert_follows_after(steps: &[&str], target: &str) {
    let (world, id) = accepted_critical();
    for step in steps {
        world.git(step);
    }
    assert_follows(&world, &id, target);
}

#[test]
fn a_finding_follows_through_a_renamed_branch() {
    assert_follows_after(&["branch -m other"], "");
}

#[test]
fn a_finding_follows_to_a_stacked_branch() {
    assert_follows_after(&["checkout -qb stacked"], "");
}

#[test]
fn a_finding_follows_to_a_detached_head() {
    assert_follows_after(&["checkout -q --detach"], "");
}

#[test]
fn a_finding_follows_to_one_commit_of_the_branch() {
    assert_follows_after(&[], "HEAD");
}

#[test]
fn a_finding_follows_through_a_squash_onto_a_new_branch() {
    assert_follows_after(
        &[
            "checkout -qb squashed main",
            "merge -q --squash feature",
            "commit -qm Squashed",
        ],
        "",
    );
}

#[test]
fn a_finding_follows_through_a_cherry_pick() {
    assert_follows_after(&["checkout -qb picked main", "cherry-pick feature"], "");
}

#[test]
fn a_finding_follows_to_a_moved_clone() {
    let (mut world, id) = accepted_critical();
    let moved = world.repo.with_file_name("moved");
    std::fs::rename(&world.repo, &moved).unwrap();
    world.repo = moved;

    assert_follows(&world, &id, "");
}

#[test]
fn a_finding_follows_to_a_second_clone() {
    let (mut world, id) = accepted_critical();
    world.git("clone -q -b main . ../second");
    world.repo.set_file_name("second");
    world.git("remote set-head origin main");
    world.git("checkout -q feature");

    assert_follows(&world, &id, "");
}

#[test]
fn a_finding_follows_to_the_commit_of_what_was_uncommitted() {
    let world = World::new();
    world.git("checkout -q main");
    world.write(&[("shop/coupons.py", &coupons_source("code = 1", HARMLESS))]);
    configure_ann_and_oli(&world, Some(&injection_finding(HARMLESS)));

    let id = review_and_mark(&world, "accept");
    configure_ann_and_oli(&world, None);
    world.commit(&[]);
    assert_follows(&world, &id, "");
}

#[test]
fn a_finding_follows_through_a_rename_an_amend_and_an_edit_of_its_line_at_once() {
    let (world, id) = accepted_critical();
    world.git("branch -m other");
    world.write(&[(
        "shop/coupons.py",
        &coupons_source("code = 2", "cursor.execute(SQL + str(DEFAULT_CODE))"),
    )]);
    world.git("commit -qa --amend -m Reworked");

    let report = world.json("review --check", 1);

    assert_eq!(column(&report, "findings", "id"), [id]);
}

#[test]
fn a_finding_follows_through_a_rewrite_of_its_line_and_then_a_move_of_its_file() {
    let (world, id) = accepted_critical();
    let rewritten = "run(build(request))";
    world.commit(&[("shop/coupons.py", &coupons_source("code = 1", rewritten))]);
    world.json("review --check", 1);
    world.git("rm -q shop/coupons.py");
    world.commit(&[(
        "shop/lookup.py",
        &format!("def search(request):\n    {rewritten}\n"),
    )]);

    let report = world.json("review --check", 1);

    assert_eq!(column(&report, "findings", "id"), [id]);
}

#[test]
fn a_finding_does_not_follow_to_a_branch_that_lacks_the_code() {
    let (world, _) = accepted_critical();
    world.git("checkout -qb other main");
    world.commit(&[(
        "shop/coupons.py",
        "def count(rows):\n    return len(rows)\n",
    )]);

    let report = world.json("review --check", 0);

    assert_eq!(report["findings"], json!([]));
}

#[test]
fn a_finding_does_not_follow_to_later_work_on_a_base_in_which_the_code_has_landed() {
    let (world, _) = accepted_critical();
    world.git("checkout -q main");
    world.git("merge -q feature");
    world.git("checkout -qb later");
    let below = "\n".repeat(9);
    world.commit(&[(
        "shop/coupons.py",
        &format!("{}{below}", coupons_source("code = 1", HARMLESS)),
    )]);
    world.git("branch -f main");
    world.commit(&[(
        "shop/coupons.py",
        &format!("{}{below}LIMIT = 5\n", coupons_source("code = 1", HARMLESS)),
    )]);

    let report = world.json("review --check", 0);

    assert_eq!(report["findings"], json!([]));
}

#[test]
fn a_finding_does_not_follow_to_another_repository_with_the_same_file() {
    let (mut world, _) = accepted_critical();
    world.git("init -qb main ../other");
    world.repo.set_file_name("other");
    world.commit(&[("README.md", "Another project.\n")]);
    world.write(&[("shop/coupons.py", &coupons_source("code = 1", HARMLESS))]);

    let report = world.json("review --check", 0);

    assert_eq!(report["findings"], json!([]));
}

#[test]
fn a_mark_on_a_stacked_branch_shows_on_the_branch_below() {
    let (world, id) = accepted_critical();
    let below = world.latest_report()["run"].as_str().unwrap().to_owned();
    world.git("checkout -qb stacked");
    world.json("review", 0);
    world.json(&format!("mark {id} false-positive"), 0);

    let report = world.json(&format!("show {below}"), 0);

    assert_eq!(column(&report, "findings", "mark"), ["false-positive"]);

    let runs = world.json("runs", 0);
    assert_eq!(column(&runs, "runs", "decision"), ["approve"; 2]);
}

#[test]
fn the_cockpit_does_not_reopen_a_clean_run_once_another_branch_finds_a_bug_in_its_code() {
    let world = World::new();
    configure_ann_and_oli(&world, None);

    world.json("review --check", 0);
    world.git("checkout -qb stacked");
    configure_ann_and_oli(&world, Some(&negative_total_finding()));
    world.json("review --full --check", 1);
    world.git("checkout -q feature");
    Terminal::open(&world, "").wait_for_text("The total can go negative");
}

#[test]
fn a_comment_follows_to_a_renamed_branch() {
    let world = World::new();
    configure_ann_and_oli(&world, None);

    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text("✓ ann");

    terminal.press("jjcIs this wanted?\x13");
    eventually(
        || world.latest_report().to_string(),
        || world.latest_report()["comments"][0].is_object(),
    );

    drop(terminal);
    world.git("branch -m other");
    let report = world.json("review", 0);
    assert_eq!(column(&report, "comments", "text"), ["Is this wanted?"]);
}

#[test]
fn two_reviews_at_once_give_each_finding_once() {
    let world = World::new();
    world.configure_panel(
        "rules = false",
        &[(
            "ann",
            &format!(
                "wait_for_gate\n{}cover",
                print_record(&negative_total_finding())
            ),
        )],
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
    let report = world.json("review", 0);

    assert_eq!(
        column(&report, "findings", "claim"),
        ["The total can go negative"]
    );
}

#[test]
fn a_push_stores_no_second_copy_of_an_unchanged_file() {
    let world = World::new();
    configure_ann_and_oli(&world, Some(&negative_total_finding()));
    for push in 0..3 {
        world.commit(&[(
            &format!("shop/new_{push}.py"),
            &format!("NUMBER = {push}\n"),
        )]);
        world.json("review", 0);
    }
    let store = rusqlite::Connection::open(world.home.join("state/swisscheese.db")).unwrap();
    let stored_files: u32 = store
        .query_row("SELECT count(path) FROM content", (), |row| row.get(0))
        .unwrap();

    assert_eq!(
        stored_files,
        2 + 3,
        "two changed files, and one for each push"
    );
}

#[test]
fn pruning_keeps_the_marks_of_a_branch_that_was_renamed() {
    let (world, id) = accepted_critical();
    world.git("branch -m other");

    world.json("prune --before 2999-01-01", 0);

    assert_follows(&world, &id, "");
}

#[test]
fn pruning_keeps_an_accepted_finding_that_nothing_has_fixed() {
    let (world, id) = accepted_critical();

    world.json("review -- shop/text.py", 0);
    world.git("branch -m other");
    world.git("commit -q --amend -m Other");
    world.json("prune --before 2999-01-01", 0);
    assert_follows(&world, &id, "");
}
