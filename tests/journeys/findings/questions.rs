//! A person asks one reviewer a question in the cockpit, and the review stays as it was.

use serde_json::Value;

use crate::support::output::{assert_contains, assert_lacks};
use crate::support::terminal::Terminal;
use crate::support::world::{World, eventually};

/// Two reviewers that run `on_review`. Only `oli` takes questions, and runs `on_ask` for one.
fn world_with(settings: &str, on_review: &str, on_ask: &str) -> World {
    let world = World::new();
    let script = format!("if [ \"$(field task)\" = ask ]; then\n{on_ask}\nelse {on_review}; fi");
    world.configure_panel(settings, &[("ann", on_review), ("oli", &script)]);
    world.append_config("tasks = ['ask']");
    world
}

fn questions(world: &World, name: &str) -> Vec<Value> {
    let mut requests = world.requests(name);
    requests.retain(|request| request["task"] == "ask");
    requests
}

fn open_reviewed(world: &World) -> Terminal {
    let terminal = Terminal::open(world, "");
    terminal.wait_for_text("APPROVE");
    terminal
}

#[test]
fn an_answer_streams_takes_a_follow_up_becomes_a_comment_and_outlasts_a_push() {
    let on_ask = "case $request in *'An earlier question'*) echo 'Clamp it at zero.';;\n\
                  *) echo 'It **can** be.'; wait_for_gate; echo '{\"type\":\"finding\"}';; esac";
    let world = world_with("", "cover", on_ask);
    let mut terminal = open_reviewed(&world);
    terminal.press("/return amount\rAcan this be negative?\r");
    terminal.wait_for_text("oli: It can be.");
    world.open_gate();
    terminal.wait_for_text("follow up");
    assert_contains(&terminal.text(), r#"{"type":"finding"}"#);

    terminal.press("Aand the fix?\r");
    terminal.wait_for_text("Clamp it at zero.");
    terminal.wait_for_text("follow up");
    terminal.press("c");
    terminal.wait_for_text("Comment on shop/cart.py:2");
    terminal.press("\x03qq");
    terminal.expect_clean_exit();

    let asked = questions(&world, "oli");
    assert_eq!((asked.len(), questions(&world, "ann").len()), (2, 0));
    let follow_up = asked[1]["prompt"].as_str().unwrap();
    for part in [
        ">    2     return amount",
        "can this be negative?",
        "It **can** be.",
    ] {
        assert_contains(follow_up, part);
    }
    let report = world.latest_report();
    assert_eq!(report["decision"], "approve");
    assert_eq!(report["comments"][0]["text"], "Clamp it at zero.");

    world.commit(&[("shop/tax.py", "RATE = 19\n")]);
    let mut terminal = open_reviewed(&world);
    terminal.press("Q");
    terminal.wait_for_text("oli: It can be.");
}

#[test]
fn a_question_during_the_review_can_be_stopped_and_keeps_what_has_arrived() {
    let world = world_with("", "wait_for_gate; cover", "echo 'So far.'; sleep 600");
    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text("of 2M tokens");
    terminal.press(":ask why?\r");
    terminal.wait_for_text("oli: So far.");
    terminal.press("x");
    terminal.wait_for_text("you stopped it");
    assert_contains(&terminal.text(), "oli: So far.");
    world.open_gate();
    terminal.wait_for_text("APPROVE");
}

#[test]
fn a_failed_answer_on_a_reopened_run_leaves_the_report_as_it_was() {
    let world = world_with("", "cover", "echo 'out of luck' >&2; exit 9");
    let before = world.json("review", 0);
    let mut terminal = open_reviewed(&world);
    terminal.press(":ask why?\r");
    terminal.wait_for_text("oli did not answer");
    terminal.press("qq");
    terminal.expect_clean_exit();

    let after = world.latest_report();
    for field in ["run", "decision", "hunks", "warnings"] {
        assert_eq!(after[field], before[field], "{field}");
    }
    assert_eq!(after["reviewers"][1]["status"], "done");
}

#[test]
fn a_question_carries_no_secret_and_nothing_of_an_excluded_file() {
    let settings = "exclude = ['private/**']\nrules = false";
    let world = world_with(settings, "cover", "echo 'It is hidden.'");
    world.commit(&[
        ("private/plan.py", "CANARY = 1\n"),
        ("shop/login.py", "password = 'q8Zr2LmW5xT1'\n"),
    ]);
    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text("of 2M tokens");
    terminal.press(":files private/plan.py\r:ask why?\r");
    terminal.wait_for_text("reviewers do not get private/plan.py");
    terminal.press("q/password\r:ask is q8Zr2LmW5xT1 safe?\r");
    terminal.wait_for_text("It is hidden.");

    let asked = questions(&world, "oli");
    assert_eq!(asked.len(), 1);
    assert_contains(&asked[0].to_string(), ">    1 password");
    for hidden in ["q8Zr2LmW5xT1", "CANARY"] {
        assert_lacks(&asked[0].to_string(), hidden);
    }
}

#[test]
fn a_question_that_the_budget_has_no_room_for_is_not_sent() {
    let world = world_with("[budget]\nrun_tokens = 10", "cover", "echo Yes");
    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text("left work undone");
    terminal.press(":ask why?\r");
    terminal.wait_for_text("Not asked: the budget has no room");
    assert!(!world.home.join("oli.log").exists());
}

#[test]
fn a_command_that_takes_no_questions_gets_none_and_the_user_is_told_what_to_do() {
    let world = world_with("", "cover", "echo Yes");
    let mut terminal = open_reviewed(&world);
    terminal.press(":ask @ann why?\r");
    terminal.wait_for_text("ann is a `command` reviewer");
    assert!(questions(&world, "ann").is_empty() && questions(&world, "oli").is_empty());
}

#[test]
fn a_question_on_a_commit_hides_a_secret_that_only_another_of_its_files_reveals() {
    let world = world_with("", "cover", "echo 'It is hidden.'");
    world.commit(&[
        ("keys.py", "password = 'q8Zr2LmW5xT1'\n"),
        ("use.py", "connect(q8Zr2LmW5xT1)\n"),
    ]);
    world.commit(&[("keys.py", "A = 1\n"), ("use.py", "B = 1\n")]);
    let mut terminal = open_reviewed(&world);
    terminal.press("))");
    terminal.wait_for_text("End of commit 2/3");
    terminal.press("/connect\r:ask is q8Zr2LmW5xT1 safe?\r");
    terminal.wait_for_text("It is hidden.");

    let asked = questions(&world, "oli")[0].to_string();
    assert_contains(&asked, "connect([REDACTED])");
    assert_lacks(&asked, "q8Zr2LmW5xT1");
}

#[test]
fn a_question_on_a_commit_hides_a_secret_that_only_a_distant_commit_reveals() {
    let world = world_with("", "cover", "echo 'It is hidden.'");
    world.commit(&[("keys.py", "password = 'q8Zr2LmW5xT1'\n")]);
    for number in 0..6 {
        world.commit(&[("keys.py", &format!("A = {number}\n"))]);
    }
    world.commit(&[("use.py", "connect(q8Zr2LmW5xT1)\n")]);
    world.commit(&[("use.py", "B = 1\n")]);
    let mut terminal = open_reviewed(&world);
    terminal.press("(");
    terminal.wait_for_text("End of commit 10/10");
    terminal.press("/connect\r:ask is this safe?\r");
    terminal.wait_for_text("It is hidden.");

    let asked = questions(&world, "oli")[0].to_string();
    assert_contains(&asked, "connect([REDACTED])");
    assert_lacks(&asked, "q8Zr2LmW5xT1");
}

#[test]
fn leaving_needs_no_confirmation_once_the_reviewers_have_finished() {
    let world = world_with("", "wait_for_gate; cover", "echo Yes");
    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text("of 2M tokens");
    eventually(|| terminal.text(), || world.home.join("oli.log").exists());
    terminal.press("q");
    terminal.wait_for_text("Leave?");
    world.open_gate();
    terminal.expect_clean_exit();
    assert_eq!(world.latest_report()["decision"], "approve");
}
