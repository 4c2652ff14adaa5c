//! What is spent, and what stops it.

use serde_json::{Value, json};

use crate::support::world::{World, column, eventually, negative_total_finding, print_record};

/// A line of script that reports the use of so many tokens.
fn reports_tokens(tokens: u64) -> String {
    print_record(&json!({"type": "usage", "input_tokens": tokens}))
}

/// One field of the report's first reviewer, as text.
fn reviewer_field(report: &Value, field: &str) -> String {
    column(report, "reviewers", field).swap_remove(0)
}

/// A change with one reviewer and these lines under `[budget]`. Its review is estimated at about
/// 1,800 tokens.
fn with_budget(budget: &str, script: &str) -> World {
    let world = World::new();
    world.configure_panel("rules = false", &[("ann", script)]);
    world.append_config(&format!("[budget]\n{budget}"));
    world
}

#[test]
fn a_change_is_charged_across_revisions_and_an_organisation_across_changes() {
    let world = with_budget(
        "change_tokens = 10_000\norg_tokens_per_month = 19_000",
        &format!("{}cover", reports_tokens(9_000)),
    );

    world.json("review", 0);
    world.commit(&[("shop/text.py", "GREETING = 'Hi'\n")]);
    let report = world.json("review --check", 3);
    assert!(
        reviewer_field(&report, "detail")
            .contains("only 1k tokens of change_tokens (10k tokens) is left"),
        "{report}"
    );
    assert_eq!(column(&report, "hunks", "state"), ["clear", "unreviewed"]);

    world.similar_branch("second");
    world.json("review", 0);
    world.similar_branch("third");
    let report = world.json("review", 3);
    assert!(reviewer_field(&report, "detail").contains("org_tokens_per_month"));
    assert_eq!(world.requests("ann").len(), 2);

    // A month later, the organisation can spend again.
    let db = rusqlite::Connection::open(world.home.join("state/swisscheese.db")).unwrap();
    db.execute("UPDATE spend SET at = at - 32 * 86400000", [])
        .unwrap();
    world.json("review", 0);
}

#[test]
fn concurrent_runs_cannot_overspend_together() {
    let world = with_budget(
        "org_tokens_per_month = 4_500",
        &format!("wait_for_gate; {}cover", reports_tokens(2_000)),
    );
    let runs: Vec<_> = (0..5).map(|_| world.start("review")).collect();
    let run_count = || world.json("runs", 0)["runs"].as_array().unwrap().len();

    eventually(
        || world.read("ann.log"),
        || run_count() == 5 && !world.requests("ann").is_empty(),
    );

    world.open_gate();
    let mut codes: Vec<_> = runs
        .into_iter()
        .map(|mut run| run.wait().unwrap().code().unwrap())
        .collect();
    codes.sort();
    assert_eq!(codes, [0, 0, 3, 3, 3]);
    assert_eq!(world.requests("ann").len(), 2);
}

#[test]
fn a_task_waits_for_what_another_does_not_spend() {
    let world = World::new();
    let script = format!("{}cover", reports_tokens(100));
    world.configure_panel("", &[("ann", &script), ("oli", &script), ("gus", &script)]);
    world.append_config("[budget]\nrun_tokens = 3_000");

    let report = world.json("review", 0);

    assert_eq!(report["decision"], "approve");
}

#[test]
fn a_killed_run_is_charged_what_it_had_reserved() {
    let world = with_budget("change_tokens = 2_000", "wait_for_gate");

    let mut run = world.start("review");
    eventually(String::new, || !world.requests("ann").is_empty());

    run.kill().unwrap();
    run.wait().unwrap();
    let report = world.json("review", 3);
    assert_eq!(reviewer_field(&report, "status"), "over-budget");
}

#[test]
fn a_call_that_exceeds_the_budget_is_stopped_and_keeps_its_findings() {
    let world = with_budget(
        "run_tokens = 5_000",
        &format!(
            "{}{}wait_for_gate; cover",
            print_record(&negative_total_finding()),
            reports_tokens(6_000)
        ),
    );

    let report = world.json("review", 3);

    assert!(
        reviewer_field(&report, "detail").starts_with("it was stopped after 6k tokens"),
        "{report}"
    );
    assert_eq!(column(&report, "hunks", "state"), ["flagged", "unreviewed"]);
}

#[test]
fn a_correction_must_fit_the_budget_too() {
    let world = with_budget("run_tokens = 5_000", &reports_tokens(4_000));

    let report = world.json("review", 3);

    assert_eq!(reviewer_field(&report, "status"), "over-budget");
    assert_eq!(world.requests("ann").len(), 1);
}

#[test]
fn too_many_turns_end_a_call() {
    let world = with_budget(
        "max_turns = 2",
        &format!("{}wait_for_gate", reports_tokens(1).repeat(3)),
    );

    let report = world.json("review", 3);

    assert_eq!(
        reviewer_field(&report, "detail"),
        "it took more than 2 turns (max_turns)"
    );
}

#[test]
fn dollars_count_where_a_price_is_known() {
    let world = with_budget(
        "change_usd = 0.11",
        &format!("{}cover", reports_tokens(10_000)),
    );

    let report = world.json("review", 0);
    assert_eq!(report["reviewers"][0]["usage"]["cost_usd"], Value::Null);

    let shown = world.run("show").stdout;
    assert!(shown.contains("10k tokens, cost unknown"));
    assert!(shown.contains("only budgets in tokens limit it"));

    world.edit(
        "state/config.toml",
        "family =",
        "price = { input = 10, output = 50 }\nfamily =",
    );
    let report = world.json("review --full", 0);
    assert_eq!(report["reviewers"][0]["usage"]["cost_usd"], 0.1);

    let report = world.json("review --full", 3);
    assert!(reviewer_field(&report, "detail").contains("only $0.01 of change_usd ($0.11) is left"));
}

#[test]
fn a_reported_cost_counts_without_tokens_and_beside_tokens_of_unknown_price() {
    let cost = print_record(&json!({"type": "usage", "cost_usd": 3}));

    for script in [
        format!("{cost}cover"),
        format!("{cost}{}cover", reports_tokens(10)),
    ] {
        let world = with_budget("org_usd_per_month = 2", &script);

        let stdout = world.run("review").stdout;
        assert!(stdout.contains("$3.00 spent"), "{stdout}");

        world.json("review --full", 3);
        assert_eq!(world.requests("ann").len(), 1);
    }
}

#[test]
fn on_the_default_branch_each_base_begins_another_change() {
    let world = with_budget(
        "change_tokens = 10_000",
        &format!("{}cover", reports_tokens(9_000)),
    );
    world.git("checkout -q main");

    for greeting in ["A = 1\n", "A = 2\n"] {
        world.write(&[("shop/text.py", greeting)]);

        let ran = world.run("review --full");
        assert_eq!(ran.code, 0);

        let ran = world.run("review --full");
        assert_eq!(ran.code, 3);

        world.commit(&[]);
    }
}

#[test]
fn a_reported_cost_prices_the_next_estimate() {
    let usage = print_record(&json!({"type": "usage", "input_tokens": 2_000, "cost_usd": 0.8}));
    let world = with_budget("org_usd_per_month = 1", &format!("{usage}cover"));

    world.json("review", 0);
    let report = world.json("review --full", 3);
    assert_eq!(reviewer_field(&report, "status"), "over-budget");
}

#[test]
fn the_payer_does_not_change_unless_the_user_says_so() {
    let mut world = World::new();
    world.install_codex();

    let report = world.json("review", 0);
    assert_eq!(report["reviewers"][0]["billing"]["kind"], "subscription");

    std::fs::write(world.home.join("logged-out"), "").unwrap();
    world.set_env("CODEX_API_KEY", "would-be-billed");
    let report = world.json("review", 0);
    assert_eq!(column(&report, "reviewers", "name"), ["rules"]);
    let warnings = report["warnings"].to_string();
    assert!(
        warnings.contains("would now be billed to the key in CODEX_API_KEY"),
        "{warnings}"
    );

    let report = world.json("review --reviewer codex", 0);
    assert_eq!(report["reviewers"][0]["billing"]["kind"], "key");
    let warnings = report["warnings"].to_string();
    assert!(
        warnings.contains("and not to your ChatGPT plan"),
        "{warnings}"
    );
}

#[test]
fn a_login_does_not_stand_in_for_a_key_that_is_not_set() {
    let world = World::new();
    world.install_codex();
    world.configure("[[reviewer]]\nname = 'real'\nagent = 'codex'\nenv = ['CODEX_API_KEY']");

    let report = world.json("review", 3);

    assert!(reviewer_field(&report, "detail").starts_with("CODEX_API_KEY is not set"));
    assert_eq!(world.read("bin/codex.log"), "");
}
