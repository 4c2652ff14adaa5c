//! Usage limits, crashes, failing tools and silence, with scripts that replay what the real agent
//! CLIs printed.

use serde_json::Value;

use super::agents::replays;
use super::world::{World, column, eventually, is_alive};

/// A `claude` that notes each call in `bin/claude.log`, and is at its usage limit.
fn install_claude_at_its_limit(world: &World) {
    let notes_the_call = r#"[ "$1" = auth ] || echo '{}' >> "$0.log""#;
    world.install_agent(
        "claude",
        &format!("{notes_the_call}\n{}", replays("claude-limit", 1)),
    );
}

/// A `codex` that runs `before`, clears whatever it is asked about, and runs `after`.
fn install_codex_with(world: &World, before: &str, after: &str) {
    world.install_codex();
    let script = world.read("bin/codex");
    let (start, answer) = script.trim_end().rsplit_once('\n').unwrap();
    world.install("codex", &format!("{start}\n{before}\n{answer}\n{after}"));
}

fn charged_tokens(seat: &Value) -> u64 {
    seat["estimated_tokens"].as_u64().unwrap() + seat["usage"]["input_tokens"].as_u64().unwrap()
}

#[test]
fn a_usage_limit_stops_that_agents_calls_for_free_and_the_others_go_on() {
    let world = World::new();
    install_claude_at_its_limit(&world);
    world.install_codex();
    let seats = [("one", "claude"), ("two", "claude"), ("other", "codex")];
    let seats =
        seats.map(|(name, agent)| format!("[[reviewer]]\nname = '{name}'\nagent = '{agent}'\n"));
    world.configure(&format!(
        "[review]\nparallel = 1\nrules = false\nsandbox = 'off'\n{}",
        seats.concat()
    ));
    let report = world.json("review", 3);
    assert_eq!(
        column(&report, "reviewers", "status"),
        ["failed", "failed", "done"]
    );
    assert_eq!(world.requests("bin/claude").len(), 1);
    for seat in [&report["reviewers"][0], &report["reviewers"][1]] {
        assert!(
            seat["detail"]
                .as_str()
                .unwrap()
                .contains("usage limit until 2030-01-01 00:00 UTC"),
            "{seat}"
        );
        assert_eq!(charged_tokens(seat), 0);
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
        ["codex", "codex-2", "codex-3", "rules"]
    );
    let warnings = report["warnings"].to_string();
    assert!(
        warnings.contains("claude cannot work now, and was replaced by codex"),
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
        ["failed", "failed", "failed", "done"]
    );
    assert_eq!(
        report["reviewers"]
            .as_array()
            .unwrap()
            .iter()
            .map(charged_tokens)
            .sum::<u64>(),
        0
    );
}

#[test]
fn a_detected_agent_that_crashes_with_a_word_about_logins_is_a_hole_and_is_charged() {
    let world = World::new();
    let crashes =
        "cat > /dev/null; echo 'TypeError in authenticate(), line 401: no api key' >&2; exit 1";
    let logged_in = replays("claude-read", 0).lines().next().unwrap().to_owned();
    world.install_agent("claude", &format!("{logged_in}\n{crashes}"));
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
    let failed = r#"{"type":"item.completed","item":{"type":"command_execution","exit_code":127,"aggregated_output":"no shell"}}"#;
    install_codex_with(
        &world,
        &format!("echo >> \"$0.calls\"; echo '{failed}'"),
        "",
    );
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
    install_codex_with(&world, "wait_for_gate", "");
    let report = world.json("review --reviewer codex", 3);
    assert!(
        column(&report, "reviewers", "detail")[0].contains("(idle_timeout)"),
        "{}",
        report["reviewers"]
    );
}

#[test]
fn an_agent_that_has_delivered_its_result_is_not_waited_for() {
    let world = World::new();
    world.configure("[review]\nsandbox = 'off'");
    install_codex_with(
        &world,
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
