//! Where an agent sends the code, as the user is told and asked about it. The agents are scripts.

use crate::support::world::{World, column};

/// Writes Codex settings that send its calls to a gateway at `host`.
fn choose_gateway(world: &World, host: &str) {
    let settings = format!(
        "model_provider = 'corp'\nmodel = 'qwen3-coder'\n\
         [model_providers.corp]\nbase_url = 'https://{host}/v1'\n\
         experimental_bearer_token = 'gateway-pass-4711'\n"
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
    assert!(plan.contains("SENT TO"), "{plan}");
    assert!(plan.contains("  gateway.test  "), "{plan}");

    let stdout = world.run("doctor").stdout;
    assert!(stdout.contains("sent to   gateway.test\n"), "{stdout}");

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
    let warnings = report["warnings"].to_string();
    assert!(warnings.contains("via elsewhere.test"), "{warnings}");
    assert!(!world.read("bin/codex.args").contains("elsewhere"));
}

#[test]
fn a_route_that_cannot_be_followed_starts_nothing_and_says_why() {
    let mut world = World::new();
    world.install_agent(
        "claude",
        r#"[ "$1" = auth ] && echo '{"loggedIn":true}' && exit; : > "$0.ran""#,
    );
    world.set_env("CLAUDE_CODE_USE_VERTEX", "1");

    let report = world.json("review", 0);
    let warnings = report["warnings"].to_string();
    assert!(
        warnings.contains("claude was skipped: it is set up for Google Vertex AI"),
        "{warnings}"
    );

    world.configure("[agent.claude]\nenabled = true");
    let report = world.json("review", 3);
    assert_eq!(column(&report, "reviewers", "status")[0], "failed");
    assert!(!world.home.join("bin/claude.ran").exists());
}

#[test]
fn a_key_that_the_server_repeats_is_not_reported() {
    let world = World::new();
    let rejection = r#"
        message="no such $CODEX_PROVIDER_TOKEN"
        echo "{\"type\":\"turn.failed\",\"error\":{\"message\":\"$message\"}}""#;
    world.install_agent("codex", &format!("cat > /dev/null; {rejection}; exit 1"));
    world.configure("[[reviewer]]\nname = 'real'\nagent = 'codex'");
    choose_gateway(&world, "gateway.test");

    let report = world.json("review", 3);
    let detail = &column(&report, "reviewers", "detail")[0];
    assert!(detail.contains("no such [REDACTED]"), "{detail}");

    let helper = "auth = { command = 'sh', args = ['-c', 'echo made-$((4700 + 11))-now'] }";
    world.edit(
        ".codex/config.toml",
        "experimental_bearer_token = 'gateway-pass-4711'",
        helper,
    );
    let report = world.json("review --full", 3);
    let detail = &column(&report, "reviewers", "detail")[0];
    assert!(detail.contains("no such [REDACTED]"), "{detail}");
}
