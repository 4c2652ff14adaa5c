//! A finding with several places, in reports and over revisions, and when it shows a percentage.

use serde_json::{Value, json};

use crate::support::output::{assert_contains, assert_lacks};
use crate::support::scenes::reviewer_script;
use crate::support::terminal::Terminal;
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
    let id = column(&world.json("review", 0), "findings", "id").remove(0);
    world.run(&format!("mark {id} accept"));

    for format in ["text", "markdown", "sarif", "codequality", "task"] {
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

const QUERIES: &str = "def a(cur, n):\n    cur.run(X + n)\n\ndef b(cur, m):\n    cur.run(Y + m)\n";

/// A change with one mistake made twice in a hunk. `ann` reports the first, and `oli` the second.
fn world_with_a_mistake_made_twice() -> World {
    let world = World::new();
    world.commit(&[("shop/q.py", QUERIES)]);
    let at = |line: u32, quote: &str| {
        let mut finding = negative_total_finding();
        finding["path"] = "shop/q.py".into();
        finding["line_start"] = line.into();
        finding["quote"] = quote.into();
        finding["claim"] = "The query is built by concatenation".into();
        finding
    };
    let mut first = at(2, "cur.run(X + n)");
    first["suggestion"] = "    cur.run(X, [n])".into();
    let ann = reviewer_script(Some(&first), "still-present");
    let oli = reviewer_script(Some(&at(5, "cur.run(Y + m)")), "still-present");
    world.configure_panel("", &[("ann", &ann), ("oli", &oli)]);
    world
}

#[test]
fn the_same_claim_about_nearby_lines_is_listed_with_its_lines() {
    let printed = world_with_a_mistake_made_twice().run("review").stdout;
    assert_contains(&printed, "shop/q.py:2");
    assert_contains(&printed, "Also at shop/q.py:5");
}

#[test]
fn a_suggestion_does_not_close_a_report_on_nearby_lines_that_it_leaves_alone() {
    let world = world_with_a_mistake_made_twice();
    world.run("review");
    let rechecker = reviewer_script(None, "still-present");
    world.configure_panel("", &[("ann", &rechecker), ("oli", &rechecker)]);
    world.commit(&[("shop/q.py", &QUERIES.replace("X + n", "X, [n]"))]);

    for command in ["review", "review --full"] {
        let report = world.json(command, 0);
        assert!(statuses(&report).contains(&"open shop/q.py".to_owned()));
        assert_eq!(report["decision"], "request-changes");
    }
}

#[test]
fn two_claims_of_one_answer_that_differ_in_a_comparison_stay_apart() {
    let world = World::new();
    let mut script = String::new();
    for claim in ["Fails when discount < 0", "Fails when discount == 0"] {
        let mut finding = negative_total_finding();
        finding["claim"] = claim.into();
        script += &print_record(&finding);
    }
    world.configure_panel("", &[("ann", &(script + "cover"))]);

    assert_eq!(statuses(&world.json("review", 0)).len(), 2);
}

#[test]
fn a_debater_is_told_the_place_of_each_claim() {
    let world = world_with_two_places("still-present");
    world.edit("state/config.toml", "debate = 'off'", "debate = 'auto'");
    world.append_config(&world.reviewer("gus", "cover"));
    world.run("review");

    let sent = world.read("gus.log");
    assert_contains(&sent, "correctness at shop/");
    assert_contains(&sent, "raises it: At shop/");
}

#[test]
fn a_card_that_is_taller_than_the_screen_is_not_dismissed_unread() {
    let world = World::new();
    let mut scripts = Vec::new();
    for number in 0..5 {
        let mut finding = negative_total_finding();
        finding["claim"] = json!(format!("{AT_CART}, {AT_PAY}, as in case {number}"));
        scripts.push(print_record(&finding) + "cover");
    }
    let names = ["ann", "oli", "gus", "jay", "kim"].into_iter();
    let panel: Vec<_> = names.zip(scripts.iter().map(String::as_str)).collect();
    world.configure_panel("", &panel);
    world.run("review");

    let mut terminal = Terminal::open_with_size(&world, "", 24, 80);
    terminal.wait_for_text("The total goes negative");
    terminal.press("n");
    terminal.wait_for_text("x dismiss");
    terminal.press("x");
    terminal.wait_for_text("more claims than you have seen");
    terminal.press("\r");
    terminal.wait_for_text("c note");
    terminal.press("x");
    terminal.wait_for_text("shop/cart.py:2 dismissed");
}
