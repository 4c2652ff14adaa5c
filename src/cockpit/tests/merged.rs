//! A finding that has two places.

use serde_json::json;

use super::{Harness, MEDIUM};
use crate::change::testing::change_of;
use crate::model::Mark;

const AT_CART: &str = "The total goes negative when the discount exceeds the amount";
const AT_PAY: &str = "Total negative if discount exceeds amount";

/// A cockpit in which `ann` has reported the cause, and its card is selected.
fn with_cause() -> Harness {
    let change = change_of(&[
        ("cart.py", "+return amount - discount\n"),
        ("pay.py", "+return charge(total(items, discount))\n"),
    ]);
    let mut cockpit = Harness::of(&change, MEDIUM);
    let cause = json!({
        "severity": "critical", "category": "correctness", "path": "cart.py", "line_start": 1,
        "quote": "return amount - discount", "claim": AT_CART,
    });
    cockpit.stage.raise(0, cause);
    cockpit.sync();
    cockpit.press("n");
    cockpit
}

fn report_caller(cockpit: &mut Harness) {
    let symptom = json!({
        "severity": "warning", "category": "correctness", "path": "pay.py", "line_start": 1,
        "quote": "return charge(total(items, discount))", "claim": AT_PAY,
    });
    cockpit.stage.raise(1, symptom);
    cockpit.sync();
}

#[test]
fn the_card_lists_the_other_place_which_points_back_to_it() {
    let mut cockpit = with_cause();
    report_caller(&mut cockpit);

    let screen = cockpit.screen();
    for expected in [
        "Also at pay.py:1, from oli:",
        AT_PAY,
        "part of the finding at cart.py:1",
    ] {
        assert!(screen.contains(expected), "{screen}");
    }
}

#[test]
fn a_mark_is_refused_once_when_a_place_has_just_been_added() {
    let mut cockpit = with_cause();
    report_caller(&mut cockpit);

    assert_eq!(cockpit.press("x").marks(), [None]);
    assert_eq!(cockpit.press("x").marks(), [Some(Mark::Dismiss)]);
}
