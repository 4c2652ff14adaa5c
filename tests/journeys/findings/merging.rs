//! A finding with several places, in reports and over revisions, and when it shows a percentage.

use serde_json::{Value, json};

use crate::support::output::{assert_contains, assert_lacks};
use crate::support::scenes::reviewer_script;
use crate::support::world::{World, column, negative_total_finding, print_record};

const CALL: &str = "return charge(total(items, discount))";
const FIX: &str = "    return max(0, amount - discount)";
const AT_CART: &str = "The total goes negative when the discount exceeds the amount";
const AT_PAY: &str = "A discount above the amount makes the total negative, and it is charged";

/// A change in which `ann` reports a defect at its cause, and `oli` at a caller in another file.
/// They answer each recheck with `outcome`.
fn world_with_two_places(outcome: &str) -> World {
    let world = World::new();
    let caller = format!("def pay(items, discount):\n    {CALL}\n");
    world.commit(&[("shop/pay.py", &caller)]);

    let mut cause = negative_total_finding();
    cause["claim"] = AT_CART.into();
    cause["suggestion"] = FIX.into();
    let mut symptom = negative_total_finding();
    symptom["path"] = "shop/pay.py".into();
    symptom["quote"] = CALL.into();
    symptom["claim"] = AT_PAY.into();
    let ann = reviewer_script(Some(&cause), outcome);
    let oli = reviewer_script(Some(&symptom), outcome);
    world.configure_panel("", &[("ann", &ann), ("oli", &oli)]);
    world
}

/// Each finding's status with the files of its places, in order.
fn statuses(report: &Value) -> Vec<String> {
    let mut statuses = Vec::new();
    for finding in report["findings"].as_array().unwrap() {
        let mut paths = column(finding, "places", "path");
        paths.sort();
        let status = finding["status"].as_str().unwrap();
        statuses.push(format!("{status} {}", paths.join(" ")));
    }
    statuses.sort();
    statuses
}

#[test]
fn every_report_names_both_places_and_both_claims() {
    let world = world_with_two_places("still-present");
    world.run("review");

    for format in ["text", "markdown", "sarif"] {
        let printed = world.run(&format!("show --format {format}")).stdout;
        for expected in ["shop/cart.py", "shop/pay.py", AT_CART, AT_PAY] {
            assert_contains(&printed, expected);
        }
    }
}

#[test]
fn a_finding_keeps_its_places_and_its_mark_in_later_runs() {
    let world = world_with_two_places("still-present");
    let id = column(&world.json("review", 0), "findings", "id").remove(0);
    world.run(&format!("mark {id} dismiss"));
    world.commit(&[("shop/text.py", "GREETING = 'Hi'\n")]);

    for command in ["review", "review --full"] {
        let report = world.json(command, 0);
        assert_eq!(statuses(&report), ["open shop/cart.py shop/pay.py"]);
        assert_eq!(column(&report, "findings", "mark"), ["dismiss"]);
    }
}

#[test]
fn a_fix_at_one_place_closes_the_other_only_if_a_recheck_says_so() {
    let cases = [
        ("still-present", ["fixed shop/cart.py", "open shop/pay.py"]),
        ("fixed", ["fixed shop/cart.py", "fixed shop/pay.py"]),
    ];
    for (outcome, expected) in cases {
        let world = world_with_two_places(outcome);
        world.run("review");
        // The caller is not reported again, so only the recheck can keep it open.
        let rechecker = reviewer_script(None, outcome);
        world.configure_panel("", &[("ann", &rechecker), ("oli", &rechecker)]);
        let fixed = format!("def total(amount, discount):\n{FIX}\n");
        world.commit(&[("shop/cart.py", &fixed)]);

        assert_eq!(statuses(&world.json("review", 0)), expected);
    }
}

#[test]
fn a_percentage_is_shown_only_after_ten_marks() {
    let world = World::new();
    let mut script = String::new();
    for number in 0..10 {
        let mut finding = negative_total_finding();
        finding["claim"] = json!(format!("Case {number} is wrong"));
        script += &print_record(&finding);
    }
    world.configure_panel("", &[("ann", &(script + "cover"))]);
    let ids = column(&world.json("review", 0), "findings", "id");

    for id in &ids[..9] {
        world.run(&format!("mark {id} accept"));
    }
    let before = world.run("review").stdout;
    assert_contains(&before, "correctness, found by ann, not checked");
    assert_lacks(&before, "%");

    world.run(&format!("mark {} accept", ids[9]));
    assert_contains(&world.run("review").stdout, "%, found by ann");
}
