//! Whole journeys through the cockpit, in a real pseudo-terminal.

use rustix::process::{Pid, Signal, kill_process};

use crate::support::terminal::Terminal;
use crate::support::world::{
    World, column, eventually, is_alive, negative_total_finding, print_record,
};

/// Waits until the process of the reviewer `ann` has ended.
fn wait_for_reviewer_exit(world: &World) {
    eventually(
        || "the reviewer ends".into(),
        || !is_alive(&world.read("ann.pid")),
    );
}

/// The background colour of the top left cell, which is in the title bar.
fn bar_color(terminal: &Terminal) -> vt100::Color {
    let parser = terminal.screen.lock().unwrap();
    parser.screen().cell(0, 0).unwrap().bgcolor()
}

#[test]
fn a_finding_can_be_marked_during_a_run_and_the_run_resumes_after_quitting() {
    let world = World::new();
    let ann = print_record(&negative_total_finding()) + "wait_for_gate; cover";
    world.configure_panel("rules = false", &[("ann", &ann), ("oli", "cover")]);

    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text("The total can go negative");
    terminal.wait_for_text("✓ oli");
    terminal.press("nx");
    terminal.wait_for_text("shop/cart.py:2 dismissed");
    assert_eq!(
        column(&world.latest_report(), "findings", "mark"),
        ["dismiss"]
    );

    // Quitting asks first, and stops the reviewer.
    terminal.press("q");
    terminal.wait_for_text("still at work");
    terminal.press("q");
    terminal.expect_clean_exit();
    wait_for_reviewer_exit(&world);

    // Only the unfinished reviewer runs again.
    world.open_gate();
    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text("APPROVE");
    assert_eq!(world.requests("ann").len(), 2);
    assert_eq!(world.requests("oli").len(), 1);

    // A mark from the command line shows in the open cockpit.
    let id = &column(&world.latest_report(), "findings", "id")[0];
    world.run(&format!("mark {id} accept"));
    terminal.wait_for_text("REQUEST CHANGES");
    terminal.press("q");
    terminal.expect_clean_exit();
}

#[test]
fn a_comment_is_stored_as_it_is_typed_and_a_signal_restores_the_terminal() {
    let world = World::new();
    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text("INCOMPLETE");

    terminal.press("GcWhy this word?");
    eventually(
        || terminal.text(),
        || column(&world.latest_report(), "comments", "text") == ["Why this word?"],
    );

    let pid = Pid::from_raw(terminal.child.process_id().unwrap() as i32).unwrap();
    kill_process(pid, Signal::TERM).unwrap();
    terminal.expect_clean_exit();
}

#[test]
fn a_reviewer_can_be_followed_cancelled_and_run_again() {
    let world = World::new();
    let ann = "echo Reading with care >&2; wait_for_gate; cover";
    world.configure_panel("rules = false", &[("ann", ann)]);

    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text("REVIEWING");
    terminal.press("L\r");
    terminal.wait_for_text("Reading with care");

    terminal.press(":cancel ann\r");
    terminal.wait_for_text("ann · failed");
    wait_for_reviewer_exit(&world);
    terminal.press("qq");
    terminal.expect_clean_exit();

    world.open_gate();
    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text("ann cancelled");
    terminal.press(":rerun ann\r");
    terminal.wait_for_text("NO FINDINGS");
}

#[test]
fn a_detected_panel_waits_for_consent_once() {
    let world = World::new();
    world.install_codex();

    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text("sent to chatgpt.com; billed to your ChatGPT plan");
    assert_eq!(world.read("bin/codex.log"), "");

    // The first Enter may come too soon to count.
    eventually(
        || "the panel starts".into(),
        || {
            terminal.press("\r");
            !world.read("bin/codex.log").is_empty()
        },
    );
    terminal.wait_for_text("NO FINDINGS");

    // The next run does not ask again.
    Terminal::open(&world, "--full").wait_for_text("NO FINDINGS");
}

#[test]
fn one_key_raises_the_budget_and_continues_the_run() {
    let world = World::new();
    world.configure_panel("[budget]\nrun_tokens = 10", &[("ann", "cover")]);

    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text("left work undone");
    terminal.press("+");
    terminal.wait_for_text("NO FINDINGS");
}

#[test]
fn the_editor_gets_the_line_and_context_comes_from_the_repository() {
    let mut world = World::new();
    let lines: String = (1..=40).map(|n| format!("row {n}.\n")).collect();
    world.commit(&[("long.txt", &lines)]);
    world.write(&[("long.txt", &lines.replace("row 20.", "row twenty."))]);
    world.install("edit", "echo \"$@\" > \"$HOME/edited\"");
    world.set_env("EDITOR", "edit");

    let mut terminal = Terminal::open(&world, "--uncommitted --no-review");
    terminal.wait_for_text("Work on feature");
    terminal.press("/twenty\rz");
    terminal.wait_for_text("row 30.");

    terminal.press("e");
    let expected_args = format!("+20 {}/long.txt\n", world.repo.display());
    eventually(
        || world.read("edited"),
        || world.read("edited") == expected_args,
    );
    terminal.wait_for_text("row 30.");
    terminal.press("q");
    terminal.expect_clean_exit();
}

fn install_recording_editor(world: &mut World) {
    let script =
        r#"{ echo "$1"; echo "$2"; cat "$2"; } > "$HOME/new"; mv "$HOME/new" "$HOME/edited""#;
    world.install("edit", script);
    world.set_env("EDITOR", "edit");
}

/// Presses `keys` and `e`. Returns the editor's line argument, its file, and that file's text.
fn open_in_editor(world: &World, terminal: &mut Terminal, keys: &str) -> [String; 3] {
    std::fs::write(world.home.join("edited"), "").unwrap();
    terminal.press(&format!("{keys}e"));
    eventually(|| terminal.text(), || !world.read("edited").is_empty());
    terminal.wait_for_text("shop/");
    let edited = world.read("edited");
    let mut parts = edited.splitn(3, '\n').map(str::to_owned);
    std::array::from_fn(|_| parts.next().unwrap())
}

#[test]
fn the_editor_gets_a_copy_of_what_is_on_screen_unless_the_work_tree_has_it() {
    let mut world = World::new();
    install_recording_editor(&mut world);
    world.write(&[
        ("shop/cart.py", "one\nstaged\n"),
        ("shop/new.py", "fresh\n"),
    ]);
    world.git("rm -q shop/text.py");
    world.git("add -A");
    world.write(&[("shop/cart.py", "later\n")]);
    let mut terminal = Terminal::open(&world, "--staged --no-review");
    terminal.wait_for_text("fresh");

    let [line, copy, text] = open_in_editor(&world, &mut terminal, "/staged\r");
    assert_eq!([line, text], ["+2", "one\nstaged\n"]);
    assert!(copy.ends_with("/cart.py"));
    terminal.wait_for_text("read-only copy of shop/cart.py (as staged)");

    let [_, path, _] = open_in_editor(&world, &mut terminal, "/fresh\r");
    assert_eq!(path, format!("{}/shop/new.py", world.repo.display()));

    let [line, _, text] = open_in_editor(&world, &mut terminal, "/Welcome\r");
    assert_eq!([line, text], ["+1", "GREETING = 'Welcome'\n"]);
    terminal.wait_for_text("(before the change)");

    terminal.press("q");
    terminal.expect_clean_exit();
    assert!(!std::path::Path::new(&copy).exists());
}

#[test]
fn the_editor_and_a_question_get_the_code_of_the_commit_on_screen() {
    let mut world = World::new();
    install_recording_editor(&mut world);
    world.commit(&[("shop/text.py", "GREETING = 'Howdy'\n")]);
    let script = "if [ \"$(field task)\" = ask ]; then echo 'It is friendlier.'; else cover; fi";
    world.configure_panel("", &[("ann", script)]);
    world.append_config("tasks = ['ask']");
    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text("NO FINDINGS");
    terminal.press(")");
    terminal.wait_for_text("Welcome");

    let [_, _, text] = open_in_editor(&world, &mut terminal, "/Welcome\r");
    assert_eq!(text, "GREETING = 'Welcome'\n");
    terminal.wait_for_text("(commit 1/2, new side)");

    terminal.press("Awhy?\r");
    terminal.wait_for_text("It is friendlier.");
    let request = world.requests("ann").pop().unwrap();
    assert!(request.to_string().contains(">    1 GREETING = 'Welcome'"));
}

#[test]
fn a_theme_is_reloaded_when_its_file_changes() {
    let world = World::new();
    let theme = world.home.join("state/themes/mine.toml");
    std::fs::create_dir(theme.parent().unwrap()).unwrap();
    std::fs::write(&theme, "[styles]\nbar = 'on 17'").unwrap();
    world.configure("theme = 'mine'");

    let terminal = Terminal::open(&world, "--no-review");

    eventually(
        || "the theme shows".into(),
        || bar_color(&terminal) == vt100::Color::Idx(17),
    );

    std::fs::write(&theme, "[styles]\nbar = 'on 52'").unwrap();
    eventually(
        || "the new theme shows".into(),
        || bar_color(&terminal) == vt100::Color::Idx(52),
    );
}
