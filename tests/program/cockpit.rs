//! Whole journeys through the cockpit, in a real pseudo-terminal.

use super::terminal::Terminal;
use super::world::{World, column, eventually, is_alive, negative, says};

#[test]
fn a_finding_streams_in_is_marked_and_is_all_there_on_return() {
    let world = World::new();
    world.panel(
        "rules = false",
        &[
            ("ann", &(says(&negative()) + "wait_for_gate; cover")),
            ("oli", "cover"),
        ],
    );
    let mut terminal = Terminal::open(&world, "");
    terminal.see("The total can go negative");
    terminal.see("✓ oli");
    terminal.press("nx");
    terminal.see("Marked shop/cart.py:2: dismiss");
    assert_eq!(column(&world.latest(), "findings", "mark"), ["dismiss"]);
    terminal.press("q");
    terminal.see("still at work");
    terminal.press("q");
    terminal.ends_well();
    eventually(
        || "the reviewer ends".into(),
        || !is_alive(&world.read("ann.pid")),
    );

    world.open_gate();
    let mut terminal = Terminal::open(&world, "");
    terminal.see("APPROVE");
    assert_eq!(
        [world.requests("ann").len(), world.requests("oli").len()],
        [2, 1]
    );
    world.run(&format!(
        "mark {} accept",
        column(&world.latest(), "findings", "id")[0]
    ));
    terminal.see("REQUEST CHANGES");
    terminal.press("q");
    terminal.ends_well();
}

#[test]
fn a_comment_is_stored_as_it_is_typed_and_a_signal_restores_the_terminal() {
    let world = World::new();
    let mut terminal = Terminal::open(&world, "");
    terminal.see("INCOMPLETE");
    terminal.press("GcWhy this word?");
    eventually(
        || terminal.text(),
        || column(&world.latest(), "comments", "text") == ["Why this word?"],
    );
    let pid = rustix::process::Pid::from_raw(terminal.child.process_id().unwrap() as i32).unwrap();
    rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
    terminal.ends_well();
}

#[test]
fn a_reviewer_can_be_followed_cancelled_and_run_again() {
    let world = World::new();
    world.panel(
        "rules = false",
        &[("ann", "echo Reading with care >&2; wait_for_gate; cover")],
    );
    let mut terminal = Terminal::open(&world, "");
    terminal.see("REVIEWING");
    terminal.press("L\r");
    terminal.see("Reading with care");
    terminal.press(":cancel ann\r");
    terminal.see("ann · failed");
    eventually(
        || "the reviewer ends".into(),
        || !is_alive(&world.read("ann.pid")),
    );
    terminal.press("qq");
    terminal.ends_well();

    world.open_gate();
    let mut terminal = Terminal::open(&world, "");
    terminal.see("ann cancelled");
    terminal.press(":rerun ann\r");
    terminal.see("NO FINDINGS");
}

#[test]
fn a_detected_panel_waits_for_consent_once() {
    let world = World::new();
    world.install_codex();
    let mut terminal = Terminal::open(&world, "");
    terminal.see("sent to chatgpt.com; billed to your ChatGPT plan");
    assert_eq!(world.read("bin/codex.log"), "");
    // The first Enter may come too soon to count.
    eventually(
        || "the panel starts".into(),
        || {
            terminal.press("\r");
            !world.read("bin/codex.log").is_empty()
        },
    );
    terminal.see("NO FINDINGS");
    Terminal::open(&world, "--full").see("NO FINDINGS");
}

#[test]
fn one_key_raises_the_cap_and_goes_on() {
    let world = World::new();
    world.panel("[budget]\nrun_tokens = 10", &[("ann", "cover")]);
    let mut terminal = Terminal::open(&world, "");
    terminal.see("left work undone");
    terminal.press("+");
    terminal.see("NO FINDINGS");
}

#[test]
fn the_editor_gets_the_line_and_context_comes_from_the_repository() {
    let mut world = World::new();
    let lines: String = (1..=40).map(|n| format!("row {n}.\n")).collect();
    world.commit(&[("long.txt", &lines)]);
    world.write(&[("long.txt", &lines.replace("row 20.", "row twenty."))]);
    world.install("edit", "echo \"$@\" > \"$HOME/edited\"");
    world.set("EDITOR", "edit");
    let mut terminal = Terminal::open(&world, "--uncommitted --no-review");
    terminal.see("Work on feature");
    terminal.press("/twenty\rz");
    terminal.see("row 30.");
    terminal.press("e");
    eventually(
        || world.read("edited"),
        || world.read("edited") == format!("+20 {}/long.txt\n", world.repo.display()),
    );
    terminal.see("row 30.");
    terminal.press("q");
    terminal.ends_well();
}

#[test]
fn a_theme_is_reloaded_when_its_file_changes() {
    let world = World::new();
    let theme = world.home.join("state/themes/mine.toml");
    std::fs::create_dir(theme.parent().unwrap()).unwrap();
    std::fs::write(&theme, "[styles]\nbar = 'on 17'").unwrap();
    world.configure("theme = 'mine'");
    let terminal = Terminal::open(&world, "--no-review");
    let has_bar = |index| {
        terminal
            .screen
            .lock()
            .unwrap()
            .screen()
            .cell(0, 0)
            .unwrap()
            .bgcolor()
            == vt100::Color::Idx(index)
    };
    eventually(|| "the theme shows".into(), || has_bar(17));
    std::fs::write(&theme, "[styles]\nbar = 'on 52'").unwrap();
    eventually(|| "the new theme shows".into(), || has_bar(52));
}
