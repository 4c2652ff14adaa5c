//! What is in view on each screen, the order of reading, and the queue.

use crossterm::event::{MouseButton, MouseEventKind};

use super::{Harness, MEDIUM, NARROW, WIDE, finding};
use crate::change::testing::change_of;
use crate::model::{Change, ChangeSummary, Mark};

/// A changelog that sorts first, two files of code and a test.
fn mixed_change() -> Change {
    let long: String = (0..300)
        .map(|number| format!("+coin_{number} = {number}\n"))
        .collect();
    change_of(&[
        ("CHANGES.md", &"+An entry.\n".repeat(30)),
        ("shop/cart.py", "+total = amount - discount\n"),
        ("shop/wallet.py", &long),
        ("tests/test_cart.py", "+assert total\n"),
    ])
}

fn finish_all(cockpit: &mut Harness) {
    for reviewer in 0..3 {
        cockpit.stage.finish(reviewer);
    }
    cockpit.sync();
}

#[test]
fn a_change_opens_on_its_code_and_can_be_switched_to_path_order() {
    let mut cockpit = Harness::of(&mixed_change(), NARROW);
    let first = cockpit.screen();
    assert!(first.contains("amount - discount"), "{first}");
    assert!(first.contains("Code 1/2 · file 1/4"), "{first}");

    let by_path = cockpit.press("O g").screen();
    assert!(by_path.contains("An entry."), "{by_path}");
}

#[test]
fn every_screen_has_the_heat_the_findings_and_the_reviewers() {
    for size in [NARROW, (100, 30), MEDIUM, WIDE] {
        let mut cockpit = Harness::of(&mixed_change(), size);
        cockpit.stage.raise(
            0,
            finding("warning", "shop/wallet.py", 290, "Counted twice"),
        );
        finish_all(&mut cockpit);

        let screen = cockpit.screen();
        let heat = screen.lines().nth(1).unwrap();
        assert!(heat.contains("[─]") && heat.contains('▓'), "{screen}");
        assert!(screen.contains("Counted twice"), "{screen}");
        assert!(screen.contains("✓ gus"), "{screen}");
        assert!(cockpit.app.state.panes.diff.height >= usize::from(size.1 / 2));
    }
}

#[test]
fn a_finding_is_announced_even_if_worse_ones_fill_the_list() {
    let mut cockpit = Harness::of(&mixed_change(), NARROW);
    for (line, claim) in [
        (50, "Leak"),
        (100, "Race"),
        (150, "Overflow"),
        (200, "Crash"),
    ] {
        cockpit
            .stage
            .raise(0, finding("critical", "shop/wallet.py", line, claim));
    }
    cockpit
        .stage
        .raise(0, finding("nit", "shop/wallet.py", 250, "An odd name"));
    cockpit.sync();

    let screen = cockpit.screen();
    assert!(screen.contains("latest: • An odd name"), "{screen}");
}

#[test]
fn a_click_on_the_heat_strip_goes_to_that_hunk() {
    let mut cockpit = Harness::of(&mixed_change(), NARROW);
    cockpit.stage.raise(
        0,
        finding("warning", "tests/test_cart.py", 1, "It tests nothing"),
    );
    finish_all(&mut cockpit);
    let screen = cockpit.screen();
    let column = screen
        .lines()
        .nth(1)
        .unwrap()
        .chars()
        .position(|sign| sign == '▓');

    cockpit.mouse(
        MouseEventKind::Down(MouseButton::Left),
        column.unwrap() as u16,
        1,
    );

    assert!(cockpit.screen().contains("assert total"));
}

#[test]
fn the_heatmap_folds_clear_files_and_names_its_columns_in_full() {
    let mut cockpit = Harness::of(&mixed_change(), MEDIUM);
    finish_all(&mut cockpit);

    let screen = cockpit.screen();
    let left: Vec<String> = screen
        .lines()
        .map(|row| row.chars().take(29).collect())
        .collect();
    let wallet = left
        .iter()
        .position(|row| row.contains("wallet.py"))
        .unwrap();
    assert!(left[wallet].contains("□ ○ ○ ○"), "{screen}");
    assert!(left[wallet + 1].contains("Tests"), "{screen}");
    assert!(left[4].contains("ann ╮ │ │"), "{screen}");
}

#[test]
fn a_summary_that_arrives_is_labelled_and_moves_nothing() {
    let mut cockpit = Harness::of(&mixed_change(), NARROW);
    cockpit.app.state.model.expects_summary = true;
    let before = cockpit.press("O O g j").row_of("amount - discount");

    cockpit.app.state.model.review.summary = Some(ChangeSummary {
        reviewer: "ann".into(),
        text: "It adds a wallet. ".repeat(40),
        chapters: Vec::new(),
    });
    finish_all(&mut cockpit);

    assert!(
        cockpit
            .screen()
            .contains("AI summary by ann: It adds a wallet.")
    );
    assert_eq!(cockpit.row_of("amount - discount"), before);
}

#[test]
fn the_queue_holds_a_finding_that_all_agree_on() {
    let mut cockpit = Harness::of(&mixed_change(), NARROW);
    for reviewer in 0..3 {
        cockpit.stage.raise(
            reviewer,
            finding("warning", "shop/cart.py", 1, "It goes negative"),
        );
    }
    finish_all(&mut cockpit);

    let screen = cockpit.press("E").screen();
    assert!(screen.contains("┃ It goes negative"), "{screen}");
    assert!(!screen.contains("Triage is done"), "{screen}");

    let screen = cockpit.press("a").screen();
    assert_eq!(cockpit.marks(), [Some(Mark::Accept)]);
    assert!(screen.contains("Triage is done"), "{screen}");
}

#[test]
fn the_queue_has_findings_then_holes_and_nits_last() {
    let mut cockpit = Harness::reviewed(NARROW);
    let steps = [
        "┃ SQL injection",
        "┃ One query for each item",
        "gus did not finish: rate limit",
        "┃ This route has no test",
        "┃ SQL injection",
    ];
    for expected in steps {
        let screen = cockpit.press("n").screen();
        assert!(screen.contains(expected), "{expected}: {screen}");
    }
}

#[test]
fn triage_is_not_done_while_a_reviewer_has_failed_unnoticed() {
    let mut cockpit = Harness::reviewed(NARROW);

    let screen = cockpit.press("E x x").screen();
    assert!(screen.contains("This review has holes"), "{screen}");
    assert!(!screen.contains("Triage is done"), "{screen}");

    let screen = cockpit.press("R").screen();
    assert!(screen.contains("Triage is done"), "{screen}");
    assert!(screen.contains("INCOMPLETE"), "{screen}");
}

#[test]
fn a_card_shows_the_evidence_the_votes_and_the_fix() {
    let screen = Harness::reviewed(NARROW).press("n n").screen();

    assert!(screen.contains("has a fix"), "{screen}");
    assert!(
        screen.contains("┃ It follows from the cited line."),
        "{screen}"
    );
    assert!(screen.contains("● ann  · oli  ✗ gus"), "{screen}");
}

#[test]
fn a_comment_beside_a_finding_takes_the_heavy_frame_and_the_mark_keys_do_nothing() {
    let mut cockpit = Harness::reviewed(WIDE);

    let screen = cockpit.press("n k c Hm esc j j a").screen();

    assert_eq!(screen.matches('┏').count(), 1, "{screen}");
    assert!(screen.contains("No finding is selected"), "{screen}");
    assert_eq!(cockpit.marks(), [None; 3]);
}

#[test]
fn a_filter_takes_the_selection_off_what_it_hides() {
    let mut cockpit = Harness::reviewed(WIDE);

    cockpit.press("n n : filter_severity:critical enter x");

    assert_eq!(cockpit.marks(), [None; 3]);
}

#[test]
fn the_first_screen_of_the_help_has_the_main_keys_and_every_sign() {
    let screen = Harness::reviewed(NARROW).press("?").screen();

    assert!(screen.contains("next thing that needs you"), "{screen}");
    assert!(
        screen.contains("– skipped"),
        "the last sign is in view: {screen}"
    );
}

#[test]
fn a_burst_of_keys_does_not_mark_a_finding_that_was_never_drawn() {
    let mut cockpit = Harness::reviewed(NARROW);

    cockpit.type_keys("n x");
    cockpit.confirm_writes();
    assert_eq!(cockpit.marks(), [None; 3]);
    assert!(
        cockpit
            .screen()
            .contains("before this finding was on screen")
    );

    assert_eq!(cockpit.press("x").marks()[0], Some(Mark::Dismiss));
}

#[test]
fn a_card_that_turns_critical_under_the_user_refuses_one_mark() {
    let mut cockpit = Harness::of(&mixed_change(), NARROW);
    cockpit.stage.raise(
        0,
        finding("warning", "shop/cart.py", 1, "The total goes negative"),
    );
    cockpit.sync();
    cockpit.press("n");
    cockpit.stage.raise(
        1,
        finding("critical", "shop/cart.py", 1, "The total goes negative"),
    );
    cockpit.sync();

    assert_eq!(cockpit.press("x").marks(), [None]);
    assert_eq!(cockpit.press("x").marks(), [Some(Mark::Dismiss)]);
}

#[test]
fn a_critical_that_arrives_behind_the_user_comes_before_any_nit() {
    let mut cockpit = Harness::of(&mixed_change(), NARROW);
    cockpit
        .stage
        .raise(0, finding("warning", "shop/wallet.py", 50, "A leak"));
    cockpit
        .stage
        .raise(0, finding("nit", "shop/wallet.py", 150, "An odd name"));
    cockpit.sync();
    cockpit.press("n");
    cockpit
        .stage
        .raise(0, finding("critical", "shop/wallet.py", 250, "A crash"));
    cockpit.sync();

    let screen = cockpit.press("n").screen();

    assert!(screen.contains("┃ A crash"), "{screen}");
}
