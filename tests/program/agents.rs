//! The detected panel, with scripts that stand in for the agent CLIs and replay what the real ones
//! printed.

use super::world::{World, column};

pub fn replays(stream: &str, exit: u8) -> String {
    let logged_in =
        r#"[ "$1" = auth ] && echo '{"loggedIn":true,"authMethod":"claude.ai"}' && exit"#;
    format!(
        "{logged_in}\ncat > /dev/null; cat '{}/tests/streams/{stream}.jsonl'; exit {exit}",
        env!("CARGO_MANIFEST_DIR")
    )
}

#[test]
fn an_answer_that_is_empty_or_cut_short_fails_although_the_agent_reports_success() {
    let world = World::new();
    for stream in [
        "claude-empty",
        "claude-read",
        "claude-schema-ignored",
        "codex-empty",
        "codex-schema-ignored",
        "gemini-truncated",
        "opencode-empty",
        "qwen-truncated",
        "copilot-truncated",
    ] {
        let agent = stream.split('-').next().unwrap();
        world.install_agent(agent, &replays(stream, 0));
        world.configure(&format!("[[reviewer]]\nname = 'real'\nagent = '{agent}'"));
        let report = world.json("review", 3);
        assert_eq!(
            column(&report, "hunks", "state"),
            ["unreviewed"; 2],
            "{stream}"
        );
        let seat = &report["reviewers"][0];
        assert!(
            seat["detail"]
                .as_str()
                .unwrap()
                .contains("did not say which hunks"),
            "{seat}"
        );
        assert!(
            seat["usage"]["input_tokens"]
                .as_u64()
                .max(seat["estimated_tokens"].as_u64())
                >= Some(2000),
            "both calls count"
        );
    }
}

#[test]
fn an_agent_that_was_enabled_and_is_not_installed_is_a_hole() {
    let world = World::new();
    world.install_codex();
    world.configure("[agent.claude]\nenabled = true");
    let report = world.json("review --check", 3);
    assert_eq!(
        column(&report, "reviewers", "status"),
        ["failed", "done", "done"]
    );
}

#[test]
fn an_agent_that_was_enabled_and_has_a_new_payer_is_a_hole_until_that_is_confirmed() {
    let mut world = World::new();
    world.install_codex();
    world.configure("[agent.codex]\nenabled = true");
    world.json("review", 0);
    std::fs::write(world.home.join("logged-out"), "").unwrap();
    world.set("CODEX_API_KEY", "would-be-billed");
    for _ in 0..2 {
        let report = world.json("review --full", 3);
        assert!(
            column(&report, "reviewers", "detail")[0].contains("would now be billed"),
            "{report}"
        );
    }
}

#[test]
fn an_agent_that_cannot_log_in_is_replaced_and_the_other_sits_three_times() {
    let world = World::new();
    world.install_agent("claude", &replays("claude-nokey", 1));
    world.install_codex();
    let report = world.json("review", 0);
    assert_eq!(
        column(&report, "reviewers", "name"),
        ["codex", "codex-2", "codex-3", "rules"]
    );
    assert_eq!(
        column(&report, "reviewers", "pack")[..3],
        ["correctness", "security", "performance"]
    );
    assert!(
        report["warnings"]
            .to_string()
            .contains("claude cannot log in, and was replaced by codex")
    );
    assert_eq!(report["decision"], "no-findings");
}

#[test]
fn an_agent_that_was_named_and_cannot_log_in_is_a_hole() {
    let world = World::new();
    world.install_agent("claude", &replays("claude-nokey", 1));
    world.install_codex();
    let report = world.json("review --reviewer claude --reviewer codex", 3);
    assert_eq!(column(&report, "reviewers", "status"), ["failed", "done"]);
}

#[test]
fn a_key_in_the_environment_does_not_replace_a_login() {
    let mut world = World::new();
    world.install_codex();
    world.set("CODEX_API_KEY", "would-be-billed");
    world.json("review --reviewer codex", 0);
    assert!(
        world.read("bin/codex.env").contains("HOME=")
            && !world.read("bin/codex.env").contains("CODEX_API_KEY")
    );
}

#[test]
fn without_a_terminal_an_agent_that_was_never_confirmed_is_not_run() {
    let world = World::new();
    world.install_codex();
    assert!(world.run("").stdout.contains("you have not agreed"));
    assert_eq!(world.read("bin/codex.log"), "");
}
