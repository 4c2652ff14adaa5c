//! The cockpit asks one reviewer for a summary, pays for it once, and never depends on it.

use serde_json::{Value, json};

use crate::support::output::{assert_contains, assert_lacks};
use crate::support::terminal::Terminal;
use crate::support::world::{World, column, eventually, print_record};

const SUMMARY: &str = "Totals take a discount";

fn writes_summary() -> String {
    print_record(&json!({"type": "summary", "text": SUMMARY, "chapters": []}))
}

/// Two reviewers that clear everything. Only `oli` takes summaries, and runs `on_summary` for one.
fn world_with(settings: &str, on_summary: &str) -> World {
    let world = World::new();
    let script =
        format!("if [ \"$(field task)\" = summarise ]; then\n{on_summary}\nelse cover; fi");
    world.configure_panel(settings, &[("ann", "cover"), ("oli", &script)]);
    world.append_config("tasks = ['ask', 'summarise', 'prove', 'fix']");
    world
}

fn summary_requests(world: &World, name: &str) -> Vec<Value> {
    let mut requests = world.requests(name);
    requests.retain(|request| request["task"] == "summarise");
    requests
}

fn open_until(world: &World, text: &str) {
    let mut terminal = Terminal::open(world, "");
    terminal.wait_for_text(text);
    terminal.wait_for_text("APPROVE");
    terminal.press("q");
    terminal.expect_clean_exit();
}

#[test]
fn a_summary_is_labelled_and_survives_reopening_and_a_rebase() {
    let world = world_with("", &writes_summary());
    open_until(&world, &format!("AI summary by oli: {SUMMARY}"));
    open_until(&world, SUMMARY);

    world.git("checkout -q main");
    world.commit(&[("NOTES", "Unrelated\n")]);
    world.git("checkout -q feature");
    world.git("rebase -q main");
    open_until(&world, SUMMARY);

    assert_eq!(summary_requests(&world, "oli").len(), 1);
    assert_eq!(summary_requests(&world, "ann").len(), 0);
}

#[test]
fn the_request_has_no_secret_and_no_excluded_file() {
    let world = world_with("exclude = ['private/**']\nrules = false", &writes_summary());
    world.commit(&[
        ("private/plan.py", "CANARY = 1\n"),
        ("shop/login.py", "password = 'q8Zr2LmW5xT1'\n"),
    ]);
    Terminal::open(&world, "").wait_for_text(SUMMARY);

    let request = summary_requests(&world, "oli")[0].to_string();
    assert_contains(&request, "shop/login.py");
    for hidden in ["q8Zr2LmW5xT1", "CANARY", "private/plan.py"] {
        assert_lacks(&request, hidden);
    }
}

#[test]
fn a_slow_summary_holds_up_neither_the_decision_nor_quitting() {
    let world = world_with("", "wait_for_gate");
    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text("APPROVE");
    eventually(
        || "the summary is asked for".into(),
        || !summary_requests(&world, "oli").is_empty(),
    );
    assert_eq!(world.json("show --check", 0)["decision"], "approve");
    terminal.press("q");
    terminal.expect_clean_exit();

    assert_eq!(world.json("show --check", 0)["decision"], "approve");
}

#[test]
fn a_failed_summary_fails_no_reviewer() {
    let world = world_with("", "exit 1");
    let terminal = Terminal::open(&world, "");
    terminal.wait_for_text("APPROVE");
    eventually(
        || "the summary is asked for".into(),
        || !summary_requests(&world, "oli").is_empty(),
    );

    let statuses = column(&world.latest_report(), "reviewers", "status");
    assert!(statuses.iter().all(|status| status == "done"));
}

#[test]
fn neither_a_review_nor_reopening_it_asks_for_a_summary() {
    let world = world_with("", &writes_summary());
    world.json("review", 0);
    open_until(&world, "APPROVE");

    assert_eq!(summary_requests(&world, "oli").len(), 0);
}

#[test]
fn the_summary_can_be_turned_off() {
    let world = world_with("summary = false", &writes_summary());
    open_until(&world, "APPROVE");

    assert_eq!(summary_requests(&world, "oli").len(), 0);
}
