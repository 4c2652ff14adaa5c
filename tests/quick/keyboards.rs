//! Other keyboard layouts, and keys that are typed before the first paint, in a real terminal.

use crate::support::terminal::Terminal;
use crate::support::world::{World, column, eventually, negative_total_finding, print_record};

const CLAIM: &str = "The total can go negative";
/// The keys in the places of `n` and `a` on a Russian keyboard, as the kitty protocol sends them.
const RUSSIAN_NEXT_AND_ACCEPT: &str = "\x1b[1090::110;;1090u\x1b[1092::97;;1092u";

fn with_finding() -> World {
    let mut world = World::new();
    // With this terminal the cockpit asks for the colours, and reads keys while it waits.
    world.set_env("TERM", "xterm-256color");
    world.configure_panel(
        "rules = false",
        &[("ann", &(print_record(&negative_total_finding()) + "cover"))],
    );
    world
}

fn wait_for_accept(world: &World, terminal: &Terminal) {
    eventually(
        || terminal.text(),
        || column(&world.latest_report(), "findings", "mark") == ["accept"],
    );
}

#[test]
fn keys_typed_before_the_first_paint_are_kept() {
    let world = with_finding();
    let mut terminal = Terminal::open(&world, "");
    terminal.press("/привет\r");
    terminal.wait_for_text("No match for привет");
}

#[test]
fn keys_typed_before_the_first_paint_mark_nothing() {
    let world = with_finding();
    world.run("review");
    let mut terminal = Terminal::open(&world, "");
    terminal.press("nx");
    terminal.wait_for_text("so it did nothing");
    assert_ne!(
        column(&world.latest_report(), "findings", "mark"),
        ["dismiss"]
    );

    // The `n` has selected the finding.
    terminal.wait_for_text(CLAIM);
    terminal.press("a");
    wait_for_accept(&world, &terminal);
}

#[test]
fn a_russian_layout_works_by_place_with_the_keyboard_protocol() {
    let world = with_finding();
    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text(CLAIM);
    terminal.press(RUSSIAN_NEXT_AND_ACCEPT);
    wait_for_accept(&world, &terminal);
}

#[test]
fn without_the_protocol_a_russian_layout_moves_and_explains_why_it_cannot_mark() {
    let world = with_finding();
    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text(CLAIM);
    terminal.press("тф");
    terminal.wait_for_text("Switch to a Latin keyboard layout");
    terminal.press("a");
    wait_for_accept(&world, &terminal);
}
