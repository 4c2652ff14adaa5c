//! A linter either checks the change or leaves a hole.

use serde_json::{Value, json};

use crate::support::output::assert_contains;
use crate::support::world::{World, column};

/// A world with two voters that find nothing, and a linter that runs `command`.
fn world_with_linter(command: &[&str]) -> World {
    let world = World::new();
    world.configure_panel("rules = false", &[("ann", "cover"), ("oli", "cover")]);
    let command = json!(command);
    world.append_config(&format!(
        "[[reviewer]]\nname = 'lint'\nagent = 'sarif'\ncommand = {command}"
    ));
    world
}

/// A script that prints a SARIF log with these results.
fn print_sarif(results: &[Value]) -> String {
    let log = json!({"version": "2.1.0", "runs": [{"results": results}]});
    format!("echo '{log}'")
}

/// Runs a review, and checks that it is incomplete because the linter failed with `reason`.
fn assert_linter_fails(world: &World, reason: &str) {
    let report = world.json("review --check", 3);

    assert_eq!(report["decision"], "incomplete");
    assert_eq!(
        column(&report, "reviewers", "status"),
        ["done", "done", "failed"]
    );
    assert_contains(&column(&report, "reviewers", "detail")[2], reason);
}

#[test]
fn a_linter_that_finds_nothing_lets_the_change_be_approved() {
    let world = world_with_linter(&["sh", "-c", &print_sarif(&[])]);

    let report = world.json("review", 0);

    assert_eq!(report["decision"], "approve");
}

#[test]
fn a_linter_that_may_not_run_on_a_strangers_change_is_a_hole() {
    let world = world_with_linter(&["sh", "-c", &print_sarif(&[])]);
    world.git("-c user.email=stranger@example.test commit -q --allow-empty -m Theirs");

    assert_linter_fails(&world, "how to get a sandbox");
}

#[test]
fn a_linter_that_is_not_installed_is_a_hole() {
    let world = world_with_linter(&["no-such-linter"]);

    assert_linter_fails(&world, "install it");
}

#[test]
fn a_linter_that_crashes_after_printing_no_results_is_a_hole() {
    let script = print_sarif(&[]) + "; exit 2";
    let world = world_with_linter(&["sh", "-c", &script]);

    assert_linter_fails(&world, "an error and no results");
}

#[test]
fn a_path_relative_to_a_subfolder_is_matched_to_its_file() {
    let location = json!({"artifactLocation": {"uri": "cart.py"}, "region": {"startLine": 2}});
    let result = json!({
        "message": {"text": "It can be negative"},
        "locations": [{"physicalLocation": location}],
    });
    let script = format!("cd shop && {}", print_sarif(&[result]));
    let world = world_with_linter(&["sh", "-c", &script]);

    let report = world.json("review", 0);

    assert_eq!(column(&report, "findings", "path"), ["shop/cart.py"]);
}
