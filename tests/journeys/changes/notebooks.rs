//! Jupyter notebooks, from the prompt to the file and the forge.

use serde_json::{Value, json};

use crate::support::forge::on_both_forges;
use crate::support::output::{assert_contains, assert_lacks};
use crate::support::terminal::Terminal;
use crate::support::world::{World, column, eventually, print_record};

const WRONG: &str = "rate = 10\ntotal = sales[\"net\"] * rate";
const RIGHT: &str = "rate = 10\ntotal = sales[\"net\"] / rate";

/// A notebook of one cell, whose output is `data`.
fn notebook(source: &str, data: Value) -> String {
    let lines: Vec<&str> = source.split_inclusive('\n').collect();
    let outputs = json!([{"output_type": "display_data", "data": data}]);
    let cell = json!({"cell_type": "code", "source": lines, "outputs": outputs});
    format!("{:#}\n", json!({"cells": [cell], "nbformat": 4}))
}

fn printing(source: &str, lines: usize) -> String {
    notebook(source, json!({"text/plain": vec!["Sam Doe\n"; lines]}))
}

fn line_of(text: &str, part: &str) -> usize {
    text.lines().position(|line| line.contains(part)).unwrap() + 1
}

fn finds_the_bug() -> String {
    let finding = json!({
        "type": "finding",
        "severity": "warning",
        "path": "sales.ipynb",
        "line_start": 1,
        "quote": "total = sales[\"net\"] * rate",
        "claim": "The rate is a divisor",
        "suggestion": "total = sales[\"net\"] / rate",
    });
    print_record(&finding) + "cover"
}

/// A branch that changes only `sales.ipynb`, and two reviewers who find nothing.
fn changing(old: &str, new: &str) -> World {
    let world = World::new();
    world.git("checkout -q main");
    world.commit(&[("sales.ipynb", old)]);
    world.git("checkout -qB feature");
    world.commit(&[("sales.ipynb", new)]);
    world.configure_panel("", &[("ann", "cover"), ("oli", "cover")]);
    world
}

#[test]
fn cells_are_reviewed_and_outputs_are_named_as_left_out() {
    let plot = json!({"image/png": "QUJD".repeat(200_000), "text/plain": "Sam Doe"});
    let world = changing(&printing("rate = 1", 1), &notebook(WRONG, plot));

    let report = world.json("review", 0);

    assert_eq!(report["decision"], "approve");
    assert_contains(
        &report["reasons"].to_string(),
        "left out of the review: sales.ipynb",
    );
    let request = &world.requests("ann")[0];
    let prompt = request["prompt"].as_str().unwrap();
    assert_contains(prompt, "+total = sales[\"net\"] * rate");
    assert_lacks(&request.to_string(), "QUJD");
    assert_lacks(&request.to_string(), "Sam Doe");
}

#[test]
fn a_script_in_an_output_rules_out_an_approval() {
    let new = notebook(WRONG, json!({"application/javascript": "steal()"}));
    let report = changing(&printing("rate = 1", 1), &new).json("review", 0);

    assert_eq!(report["decision"], "no-findings");
    let place = format!("sales.ipynb:{} holds a script", line_of(&new, "steal"));
    assert_contains(&report["reasons"].to_string(), &place);
}

#[test]
fn a_printed_token_is_reported_and_reaches_no_reviewer() {
    let token = format!("ghp_{}", "R7kQ2mX9vB4nL8pT3wY6zC1dF5gH0jS2aE7u");
    let new = notebook(WRONG, json!({"text/plain": token}));
    let world = changing(&printing(WRONG, 1), &new);
    let reads_copy = "cat \"$(field checkout)/sales.ipynb\" > \"$HOME/copy\"; cover";
    world.configure_panel("", &[("ann", reads_copy)]);

    let report = world.json("review --check", 1);

    assert_eq!(report["findings"][0]["line_start"], line_of(&new, "ghp_"));
    assert_contains(&world.read("copy"), "rate = 10");
    for text in [
        report.to_string(),
        world.read("ann.log"),
        world.read("copy"),
    ] {
        assert_lacks(&text, &token);
    }
}

#[test]
fn a_printed_password_is_reported_although_no_cell_has_changed() {
    let new = notebook(
        WRONG,
        json!({"text/plain": "password = \"tr0ub4dor-Xk29qLm\""}),
    );
    let world = changing(&printing(WRONG, 1), &new);

    let report = world.json("review --check", 1);

    assert_eq!(report["findings"][0]["line_start"], line_of(&new, "tr0ub"));
    assert_lacks(&world.read("ann.log"), "tr0ub");
}

#[test]
fn a_mark_follows_its_cell_when_the_notebook_is_run_again_and_no_call_is_made() {
    let world = changing(&printing("rate = 1", 1), &printing(WRONG, 1));
    world.configure_panel("", &[("ann", &finds_the_bug())]);
    let id = &column(&world.json("review", 0), "findings", "id")[0];
    world.run(&format!("mark {id} dismiss"));

    let run_again = printing(WRONG, 30);
    world.commit(&[("sales.ipynb", &run_again)]);
    let report = world.json("review --check", 0);

    assert_eq!(column(&report, "findings", "mark"), ["dismiss"]);
    let line = line_of(&run_again, "total =");
    assert_eq!(report["findings"][0]["line_start"], line);
    assert_eq!(world.requests("ann").len(), 1);
}

#[test]
fn a_suggestion_is_written_as_json_and_can_be_undone() {
    let world = changing(&printing("rate = 1", 1), &printing(WRONG, 2));
    world.configure_panel("", &[("ann", &finds_the_bug())]);
    let read_file = || std::fs::read_to_string(world.repo.join("sales.ipynb")).unwrap();
    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text("The rate is a divisor");
    terminal.wait_for_text("✓ ann");

    terminal.press("n:apply\r");
    terminal.wait_for_text("Write this to sales.ipynb");
    terminal.press("\r");
    terminal.wait_for_text("The code has changed");
    assert_eq!(read_file(), printing(RIGHT, 2));

    terminal.press("U");
    eventually(read_file, || read_file() == printing(WRONG, 2));
}

#[test]
fn a_finding_in_a_notebook_on_one_line_is_posted_there_once_and_cannot_be_committed() {
    on_both_forges(&finds_the_bug(), |forge| {
        forge.push("sales.ipynb", &printing(WRONG, 1).replace('\n', ""));
        let report = forge.world.json("review 7", 0);
        let finding = &report["findings"][0];
        assert_eq!(finding["line_start"], 1);
        assert_eq!(finding["suggestion"], Value::Null);
        assert_eq!(finding["cell"]["line"], 2);

        forge.world.run("post");
        forge.world.run("post");

        let [comment] = &forge.line_comments()[..] else {
            panic!("{:?}", forge.line_comments());
        };
        assert_eq!(comment.new, Some(1));
        assert_contains(&comment.body, "```\ntotal = sales[\"net\"] / rate");
    });
}
