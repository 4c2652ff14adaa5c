//! A linter either checks the change or leaves a hole.

use serde_json::{Value, json};

use super::world::{World, column};

/// Two voters that clear everything, and a linter that runs `command`.
fn with_linter(command: &[&str]) -> World {
    let world = World::new();
    world.panel("rules = false", &[("ann", "cover"), ("oli", "cover")]);
    world.also(&format!(
        "[[reviewer]]\nname = 'lint'\nagent = 'sarif'\ncommand = {}",
        json!(command)
    ));
    world
}

fn printing(results: &[Value]) -> String {
    format!(
        "echo '{}'",
        json!({"version": "2.1.0", "runs": [{"results": results}]})
    )
}

fn assert_is_hole(world: &World, reason: &str) {
    let report = world.json("review --check", 3);
    assert_eq!(report["decision"], "incomplete");
    assert_eq!(
        column(&report, "reviewers", "status"),
        ["done", "done", "failed"]
    );
    assert!(
        column(&report, "reviewers", "detail")[2].contains(reason),
        "{report}"
    );
}

#[test]
fn a_linter_that_finds_nothing_lets_the_change_be_approved() {
    assert_eq!(
        with_linter(&["sh", "-c", &printing(&[])]).json("review", 0)["decision"],
        "approve"
    );
}

#[test]
fn a_linter_that_may_not_run_on_a_strangers_change_is_a_hole() {
    let world = with_linter(&["sh", "-c", &printing(&[])]);
    world.git("-c user.email=stranger@example.test commit -q --allow-empty -m Theirs");
    assert_is_hole(&world, "how to get a sandbox");
}

#[test]
fn a_linter_that_is_not_installed_is_a_hole() {
    assert_is_hole(&with_linter(&["no-such-linter"]), "install it");
}

#[test]
fn a_linter_that_crashes_after_printing_no_results_is_a_hole() {
    assert_is_hole(
        &with_linter(&["sh", "-c", &(printing(&[]) + "; exit 2")]),
        "an error and no results",
    );
}

#[test]
fn results_made_in_a_subfolder_are_on_their_files() {
    let place = json!({"artifactLocation": {"uri": "cart.py"}, "region": {"startLine": 2}});
    let result = json!({"message": {"text": "It can be negative"}, "locations": [{"physicalLocation": place}]});
    let world = with_linter(&["sh", "-c", &format!("cd shop && {}", printing(&[result]))]);
    assert_eq!(
        column(&world.json("review", 0), "findings", "path"),
        ["shop/cart.py"]
    );
}
