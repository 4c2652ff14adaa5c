//! Usage limits, crashes, failing tools and silence, with scripts that replay what the real agent
//! CLIs printed.

use serde_json::{Value, json};

use super::agents::{LOGGED_IN, replays};
use crate::support::world::{World, column, eventually, is_alive};

/// A `claude` that notes each call in `bin/claude.log`, and is at its usage limit.
fn install_claude_at_its_limit(world: &World) {
    let notes_the_call = r#"[ "$1" = auth ] || echo '{}' >> "$0.log""#;
    world.install_agent(
        "claude",
        &format!("{notes_the_call}\n{}", replays("claude-limit", 1)),
    );
}

/// The tokens that count against the budget for a reviewer of the report.
fn charged_tokens(reviewer: &Value) -> u64 {
    let estimated = reviewer["estimated_tokens"].as_u64().unwrap();
    let reported = reviewer["usage"]["input_tokens"].as_u64().unwrap();
    estimated + reported
}

#[test]
fn a_usage_limit_stops_that_agents_calls_for_free_and_the_others_go_on() {
    let world = World::new();
    install_claude_at_its_limit(&world);
    world.install_codex();
    world.configure("[review]\nparallel = 1\nrules = false\nsandbox = 'off'");
    for (name, agent) in [("one", "claude"), ("two", "claude"), ("other", "codex")] {
        world.append_config(&format!("[[reviewer]]\nname = '{name}'\nagent = '{agent}'"));
    }

    let report = world.json("review", 3);

    assert_eq!(
        column(&report, "reviewers", "status"),
        ["failed", "failed", "done"]
    );
    assert_eq!(world.requests("bin/claude").len(), 1);

    for reviewer in [&report["reviewers"][0], &report["reviewers"][1]] {
        let detail = reviewer["detail"].as_str().unwrap();

        assert!(
            detail.contains("usage limit until 2030-01-01 00:00 UTC"),
            "{detail}"
        );
        assert_eq!(charged_tokens(reviewer), 0);
    }
}

#[test]
fn a_detected_agent_at_its_usage_limit_is_replaced() {
    let world = World::new();
    install_claude_at_its_limit(&world);
    world.install_codex();

    let report = world.json("review --check", 0);

    assert_eq!(
        column(&report, "reviewers", "name"),
        ["codex", "codex-2", "rules"]
    );
    let warnings = report["warnings"].to_string();
    assert!(
        warnings.contains("claude is unavailable, and was replaced by codex"),
        "{warnings}"
    );
    assert!(warnings.contains("2030-01-01"), "{warnings}");
}

#[test]
fn the_only_detected_agent_stays_as_a_hole_at_its_usage_limit() {
    let world = World::new();
    install_claude_at_its_limit(&world);

    let report = world.json("review", 3);

    assert_eq!(
        column(&report, "reviewers", "status"),
        ["failed", "failed", "done"]
    );
    for reviewer in report["reviewers"].as_array().unwrap() {
        assert_eq!(charged_tokens(reviewer), 0);
    }
}

#[test]
fn a_detected_agent_that_crashes_with_a_word_about_logins_is_a_hole_and_is_charged() {
    let world = World::new();
    let crashes =
        "cat > /dev/null; echo 'TypeError in authenticate(), line 401: no api key' >&2; exit 1";

    world.install_agent("claude", &format!("{LOGGED_IN}\n{crashes}"));
    world.install_codex();

    let report = world.json("review", 3);

    assert_eq!(
        column(&report, "reviewers", "status"),
        ["failed", "done", "done"]
    );
    assert!(charged_tokens(&report["reviewers"][0]) > 0);
}

#[test]
fn a_review_whose_tools_all_failed_is_degraded_and_is_not_reused() {
    let world = World::new();
    let failed = json!({
        "type": "item.completed",
        "item": {"type": "command_execution", "exit_code": 127, "aggregated_output": "no shell"},
    });
    world.install_codex_with(&format!("echo >> \"$0.calls\"; echo '{failed}'"), "");

    for calls in [1, 2] {
        let report = world.json("review --reviewer codex", 0);

        let degradations = report["reviewers"][0]["degradations"].to_string();
        assert!(
            degradations.contains("tool calls all failed: no shell"),
            "{degradations}"
        );
        assert_eq!(world.read("bin/codex.calls").lines().count(), calls);
    }
}

#[test]
fn an_agent_that_never_begins_its_turn_is_idle() {
    let world = World::new();
    world.configure("[review]\nidle_timeout = 1");
    world.install_codex_with("wait_for_gate", "");

    let report = world.json("review --reviewer codex", 3);

    let detail = &column(&report, "reviewers", "detail")[0];
    assert!(detail.contains("`idle_timeout`"), "{detail}");
}

#[test]
fn an_agent_that_has_delivered_its_result_is_not_waited_for() {
    let world = World::new();
    world.configure("[review]\nsandbox = 'off'");
    world.install_codex_with(
        "",
        "while [ -d \"$HOME\" ]; do echo 'still here' >&2; sleep 0.2; done",
    );

    let report = world.json("review --reviewer codex", 0);

    assert_eq!(column(&report, "hunks", "state"), ["clear"; 2]);
    eventually(
        || "the agent ends".into(),
        || !is_alive(&world.read("bin/codex.pid")),
    );
}
