//! An agent's route, as the user is told of it and asked about it. The agents are stand-ins.

use super::world::{World, column};

fn choose_gateway(world: &World, host: &str) {
    let settings = format!(
        "model_provider = 'corp'\nmodel = 'qwen3-coder'\n\
         [model_providers.corp]\nbase_url = 'https://{host}/v1'\nexperimental_bearer_token = 'gateway-pass-4711'\n"
    );
    std::fs::create_dir_all(world.home.join(".codex")).unwrap();
    std::fs::write(world.home.join(".codex/config.toml"), settings).unwrap();
}

#[test]
fn plan_doctor_and_the_report_name_the_host_that_the_call_is_given() {
    let world = World::new();
    world.install_codex();
    choose_gateway(&world, "gateway.test");
    let plan = world.run("plan").stdout;
    assert!(
        plan.contains("SENT TO") && plan.contains("  gateway.test  "),
        "{plan}"
    );
    assert!(
        world
            .run("doctor")
            .stdout
            .contains("sent to   gateway.test\n")
    );
    let report = world.json("review", 0);
    assert_eq!(report["reviewers"][0]["destination"], "gateway.test");
    assert_eq!(report["reviewers"][0]["family"], "alibaba");
    assert!(
        world
            .read("bin/codex.args")
            .contains("https://gateway.test/v1")
    );
}

#[test]
fn a_new_server_is_not_sent_the_code_until_the_user_agrees() {
    let world = World::new();
    world.install_codex();
    choose_gateway(&world, "gateway.test");
    world.json("review", 0);
    choose_gateway(&world, "elsewhere.test");
    let report = world.json("review --full", 0);
    assert_eq!(column(&report, "reviewers", "name"), ["rules"]);
    assert!(
        report["warnings"]
            .to_string()
            .contains("via elsewhere.test"),
        "{report}"
    );
    assert!(!world.read("bin/codex.args").contains("elsewhere"));
}

#[test]
fn a_route_that_cannot_be_followed_starts_nothing_and_says_why() {
    let mut world = World::new();
    world.install_agent(
        "claude",
        r#"[ "$1" = auth ] && echo '{"loggedIn":true}' && exit; : > "$0.ran""#,
    );
    world.set("CLAUDE_CODE_USE_VERTEX", "1");
    let report = world.json("review", 0);
    assert!(
        report["warnings"]
            .to_string()
            .contains("claude was not seated: it is set up for Google Vertex AI")
    );
    world.configure("[agent.claude]\nenabled = true");
    assert_eq!(
        column(&world.json("review", 3), "reviewers", "status")[0],
        "failed"
    );
    assert!(!world.home.join("bin/claude.ran").exists());
}

#[test]
fn a_key_that_the_server_repeats_is_not_reported() {
    let world = World::new();
    let rejection = r#"echo "{\"type\":\"turn.failed\",\"error\":{\"message\":\"no such $CODEX_PROVIDER_TOKEN\"}}""#;
    world.install_agent("codex", &format!("cat > /dev/null; {rejection}; exit 1"));
    world.configure("[[reviewer]]\nname = 'real'\nagent = 'codex'");
    choose_gateway(&world, "gateway.test");
    assert!(
        column(&world.json("review", 3), "reviewers", "detail")[0].contains("no such [REDACTED]")
    );
    let helper = "auth = { command = 'sh', args = ['-c', 'echo made-$((4700 + 11))-now'] }";
    world.edit(
        ".codex/config.toml",
        "experimental_bearer_token = 'gateway-pass-4711'",
        helper,
    );
    assert!(
        column(&world.json("review --full", 3), "reviewers", "detail")[0]
            .contains("no such [REDACTED]")
    );
}
