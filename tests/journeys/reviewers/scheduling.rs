//! Calls are started and paused so that a budget pays for finished reviews, not unfinished ones.

use serde_json::{Value, json};

use crate::support::world::{
    World, column, eventually, is_alive, negative_total_finding, print_record,
};

/// A script that reports `count` turns of `tokens` each.
fn turns(count: usize, tokens: u64) -> String {
    print_record(&json!({"type": "usage", "input_tokens": tokens})).repeat(count)
}

/// Three reviewers that run the same script.
fn three_reviewers(budget: &str, script: &str) -> World {
    let world = World::new();
    world.configure_panel(
        "rules = false",
        &[("ann", script), ("oli", script), ("gus", script)],
    );
    world.append_config(&format!("[budget]\n{budget}"));
    world
}

/// The number of calls to `ann`, `oli` and `gus`.
fn call_counts(world: &World) -> [usize; 3] {
    ["ann", "oli", "gus"].map(|name| world.requests(name).len())
}

/// The status of each reviewer.
fn statuses(report: &Value) -> Vec<String> {
    column(report, "reviewers", "status")
}

/// Starts a review whose reviewers wait at the gate, and returns its exit code once all three have
/// been there.
fn run_side_by_side(world: &World, args: &str, expected_calls: [usize; 3]) -> i32 {
    let mut run = world.start(args);
    eventually(
        || format!("{:?}", call_counts(world)),
        || call_counts(world) == expected_calls,
    );
    world.open_gate();
    run.wait().unwrap().code().unwrap()
}

#[test]
fn a_small_review_runs_in_parallel_with_no_history() {
    let world = three_reviewers("", "wait_for_gate; cover");

    let code = run_side_by_side(&world, "review", [1, 1, 1]);

    assert_eq!(code, 0);
}

#[test]
fn history_lets_cheap_calls_share_a_tight_budget() {
    let world = three_reviewers(
        "run_tokens = 50_000",
        &format!("wait_for_gate; {}cover", turns(1, 10_000)),
    );
    world.open_gate();

    world.json("review", 0);
    std::fs::remove_file(world.home.join("gate")).unwrap();
    assert_eq!(run_side_by_side(&world, "review --full", [2, 2, 2]), 0);
}

#[test]
fn a_budget_that_fits_one_call_buys_one_review() {
    let world = three_reviewers(
        "run_tokens = 110_000",
        &format!("{}cover", turns(10, 10_000)),
    );

    let report = world.json("review", 3);

    assert_eq!(statuses(&report), ["done", "over-budget", "over-budget"]);
    assert_eq!(call_counts(&world), [1, 0, 0]);
}

#[test]
fn calls_that_report_only_at_their_end_do_not_overrun_together() {
    let world = three_reviewers(
        "run_tokens = 250_000",
        &format!("{}cover", turns(1, 100_000)),
    );

    let report = world.json("review", 3);

    assert_eq!(statuses(&report), ["done", "done", "over-budget"]);
    assert_eq!(call_counts(&world), [1, 1, 0]);
}

#[test]
fn costs_that_are_reported_only_at_the_end_do_not_overrun_together() {
    let usage = print_record(&json!({"type": "usage", "input_tokens": 10_000, "cost_usd": 2}));
    let world = three_reviewers("change_usd = 5", &format!("{usage}cover"));

    let report = world.json("review", 3);

    assert_eq!(statuses(&report), ["done", "done", "over-budget"]);
}

#[test]
fn a_short_call_still_runs_after_a_long_one() {
    let world = World::new();
    let long = turns(15, 10_000) + "cover";
    let short = turns(1, 5_000) + "cover";
    world.configure_panel(
        "rules = false\n[budget]\nrun_tokens = 200_000",
        &[("ann", &long), ("oli", &short)],
    );

    let report = world.json("review", 0);

    assert_eq!(report["decision"], "approve");
}

/// A file of assignments to variables whose names start with `prefix`, too long to share a task.
fn long_file(prefix: &str) -> String {
    (0..1500)
        .map(|n| format!("{prefix}_{n} = compute({n}, 'a value of some length')\n"))
        .collect()
}

#[test]
fn the_riskiest_batch_is_the_one_that_gets_read() {
    let world = World::new();
    world.commit(&[
        ("app/plain.py", &long_file("plain")),
        ("web/auth.py", &long_file("secure")),
    ]);
    world.configure_panel("rules = false", &[("ann", &(turns(30, 40_000) + "cover"))]);

    world.json("review", 3);

    let requests = world.requests("ann");
    assert_eq!(requests.len(), 1);
    assert!(column(&requests[0], "hunks", "path").contains(&"web/auth.py".to_owned()));
}

#[test]
fn a_correction_goes_before_a_new_task() {
    let world = World::new();
    let forgetful = format!(
        "if [ $(field task) = review ]; then {}else {}cover; fi",
        turns(1, 3_000),
        turns(1, 5_000)
    );
    world.configure_panel(
        "rules = false\n[budget]\nrun_tokens = 9_000",
        &[("ann", &forgetful), ("oli", "cover")],
    );

    let report = world.json("review", 3);

    assert_eq!(statuses(&report), ["done", "over-budget"]);
}

/// Starts a review in which `ann` spends at a pace that may take the whole budget, and returns once
/// `oli` is paused.
///
/// Both then wait at the gate. Only Linux shows that a process is stopped.
#[cfg(target_os = "linux")]
fn start_until_paused(world: &World) -> std::process::Child {
    let older = format!(
        "{}{}wait_for_gate; cover",
        turns(10, 45_000),
        print_record(&negative_total_finding())
    );
    let wait_for_older =
        "trap '' HUP; while [ ! -e \"$HOME/go\" ] && [ -d \"$HOME\" ]; do sleep 0.05; done";
    let younger = format!(
        "{wait_for_older}\n{}wait_for_gate; cover",
        turns(10, 30_000)
    );
    world.configure_panel("rules = false", &[("ann", &older), ("oli", &younger)]);
    let run = world.start("review");
    eventually(String::new, || {
        world.requests("oli").len() == 1
            && !column(&world.latest_report(), "findings", "id").is_empty()
    });
    std::fs::write(world.home.join("go"), "").unwrap();
    // A shell that has just forked waits for its stopped child, and shows as "D" meanwhile.
    let state = || {
        std::fs::read_to_string(format!("/proc/{}/stat", world.read("oli.pid").trim()))
            .unwrap_or_default()
    };
    eventually(state, || {
        state().contains(") T ") || state().contains(") D ")
    });
    run
}

#[test]
#[cfg(target_os = "linux")]
fn a_younger_call_is_paused_for_an_older_one_and_then_goes_on() {
    let world = World::new();
    let mut run = start_until_paused(&world);
    world.open_gate();
    run.wait().unwrap();

    assert_eq!(statuses(&world.latest_report()), ["done", "done"]);
    assert_eq!(call_counts(&world), [1, 1, 0]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_paused_call_ends_when_the_run_is_killed() {
    let world = World::new();
    let mut run = start_until_paused(&world);
    run.kill().unwrap();
    run.wait().unwrap();

    eventually(String::new, || !is_alive(&world.read("oli.pid")));
}

#[test]
fn calls_that_fit_together_all_finish_however_fast_they_spend() {
    let world = three_reviewers("", &format!("{}cover", turns(12, 50_000)));

    let report = world.json("review", 0);

    assert_eq!(statuses(&report), ["done", "done", "done"]);
    assert_eq!(call_counts(&world), [1, 1, 1]);
}

#[test]
fn another_process_does_not_start_what_the_month_cannot_pay_for() {
    let world = World::new();
    let script = format!("wait_for_gate; {}cover", turns(1, 100_000));
    world.configure_panel(
        "rules = false\n[budget]\norg_tokens_per_month = 150_000",
        &[("ann", &script)],
    );

    let mut first = world.start("review");
    eventually(String::new, || world.requests("ann").len() == 1);

    world.git("checkout -qb other main");
    world.commit(&[("other.py", "OTHER = 1\n")]);
    let mut second = world.start("review");
    eventually(String::new, || {
        world.latest_report()["hunks"][0]["path"] == "other.py"
    });

    world.open_gate();
    assert_eq!(first.wait().unwrap().code(), Some(0));
    assert_eq!(second.wait().unwrap().code(), Some(3));
    assert_eq!(world.requests("ann").len(), 1);
}

#[test]
fn a_killed_run_is_not_charged_its_headroom() {
    let world = World::new();
    world.configure_panel(
        "rules = false\n[budget]\nchange_tokens = 10_000",
        &[("ann", "wait_for_gate; cover")],
    );

    let mut run = world.start("review");
    eventually(String::new, || world.requests("ann").len() == 1);

    run.kill().unwrap();
    run.wait().unwrap();
    world.open_gate();
    let report = world.json("review", 0);
    assert_eq!(statuses(&report), ["done"]);
}
