//! Probes, the fallback without a sandbox, `doctor` and `init`. No world has a sandbox.

use super::world::{World, column};

fn with_codex(review: &str, seat: &str) -> World {
    let world = World::new();
    world.install_codex();
    world.configure(&format!(
        "[review]\n{review}\n[[reviewer]]\nname = 'real'\nagent = 'codex'\n{seat}"
    ));
    world
}

#[test]
fn a_cli_is_probed_again_only_when_it_has_changed() {
    let world = with_codex("", "");
    (0..2).for_each(|_| drop(world.json("review", 0)));
    assert_eq!(world.read("bin/codex.probed").len(), 1);
    world.install_codex();
    world.json("review", 0);
    assert_eq!(world.read("bin/codex.probed").len(), 2);
}

#[test]
fn a_missing_safety_flag_refuses_the_seat() {
    let world = with_codex("", "");
    world.edit("bin/codex.help", "--ignore-rules", "--ignore-rules-maybe");
    assert!(
        column(&world.json("review", 3), "reviewers", "detail")[0]
            .contains("lacks `--ignore-rules`")
    );
    world.configure("");
    assert_eq!(
        column(&world.json("review", 0), "reviewers", "name"),
        ["rules"]
    );
    assert_eq!(world.read("bin/codex.log"), "");
}

#[test]
fn a_missing_feature_and_a_foreign_model_are_degradations() {
    let world = with_codex("", "model = 'claude-opus'");
    world.edit("bin/codex.help", "--output-schema", "");
    let ran = world.run("review --format markdown");
    assert!(
        ran.stdout.contains("corrections are not held to a schema")
            && ran.stdout.contains("runs its default model")
    );
    assert_eq!(world.latest()["reviewers"][0]["family"], "openai");
    assert!(!world.read("bin/codex.args").contains("claude"));
}

#[test]
fn an_untested_version_warns_or_is_refused() {
    for (strict, code) in [(false, 0), (true, 3)] {
        let world = with_codex(&format!("strict_versions = {strict}"), "");
        std::fs::write(world.home.join("bin/codex.version"), "codex-cli 99.0.0").unwrap();
        assert!(
            world
                .json("review", code)
                .to_string()
                .contains("version 99.0.0 is untested")
        );
    }
}

#[test]
fn a_required_sandbox_that_is_missing_starts_nothing() {
    let world = with_codex("sandbox = 'require'", "");
    let ran = world.run("review");
    assert!(
        ran.code == 2 && ran.stderr.contains("a sandbox is required"),
        "{}",
        ran.stderr
    );
    assert_eq!(
        (world.read("bin/codex.log"), world.latest().is_null()),
        (String::new(), true)
    );
    world.json("review --reviewer rules", 0);
}

#[test]
fn without_a_sandbox_someone_elses_commit_gets_no_linter_and_no_shell() {
    let world = with_codex("", "");
    world.install("lint", r#": > "$0.ran"; echo '{"runs":[{"results":[]}]}'"#);
    world.also("[[reviewer]]\nname = 'lint'\nagent = 'sarif'\ncommand = ['lint']");
    let review = |statuses: [&str; 3], has_tools: bool| {
        let report = world.json("review", if has_tools { 0 } else { 3 });
        assert!(
            report["warnings"]
                .to_string()
                .contains("There is no sandbox")
        );
        assert_eq!(column(&report, "reviewers", "status"), statuses);
        assert_eq!(
            std::fs::remove_file(world.home.join("bin/lint.ran")).is_ok(),
            has_tools
        );
        assert_eq!(
            world
                .read("bin/codex.args")
                .contains("--disable shell_tool"),
            !has_tools
        );
    };
    review(["done"; 3], true);
    world.git("commit -q --allow-empty -m Other --author Other<other@example.test>");
    world.commit(&[("shop/text.py", "GREETING = 'Hi'\n")]);
    review(["done", "failed", "done"], false);
}

#[test]
fn an_agent_whose_model_is_unknown_does_not_join_one_that_it_could_be_running() {
    let mut world = World::new();
    world.install_codex();
    world.install_agent("copilot", "exit 1");
    world.set("COPILOT_GITHUB_TOKEN", "a-dummy-token");
    assert!(
        world.json("review", 0)["warnings"]
            .to_string()
            .contains("copilot was not seated: its model is unknown")
    );
    world.configure("[agent.copilot]\nmodel = 'claude-sonnet'");
    assert_eq!(
        column(&world.json("review", 3), "reviewers", "family")[..2],
        ["openai", "anthropic"]
    );
}

#[test]
fn doctor_gives_a_fix_for_each_fault_even_with_broken_settings() {
    let world = World::new();
    world.install_codex();
    world.configure("[review]\nqourum = 1");
    let checkup = world.json("doctor", 0);
    assert_eq!(checkup["faults"][0]["fix"], "did you mean `quorum`?");
    assert_eq!(
        column(&checkup, "agents", "usable")[..3],
        ["false", "true", "false"]
    );
    let text = world.run("doctor").stdout;
    assert!(
        text.contains("your ChatGPT plan (subscription)")
            && text.contains("npm install -g @google/gemini-cli@"),
        "{text}"
    );
    assert!(text.contains("Sandbox   is missing"), "{text}");
}

#[test]
fn init_writes_settings_that_load_also_with_every_example_switched_on() {
    let world = World::new();
    world.install_codex();
    assert!(
        world
            .run("init")
            .stdout
            .contains("Agents that are ready: codex")
    );
    let written = world.read("state/config.toml");
    assert_eq!(
        column(&world.json("review", 0), "reviewers", "name")[0],
        "codex"
    );
    assert_eq!(
        (world.run("init").code, &world.read("state/config.toml")),
        (2, &written)
    );
    world.configure(
        &regex::Regex::new(r"(?m)^# (\w+ = |\[\[)")
            .unwrap()
            .replace_all(&written, "$1"),
    );
    let checkup = world.json("doctor", 0);
    assert_eq!(
        (
            checkup["faults"].to_string(),
            column(&checkup, "reviewers", "name").len()
        ),
        ("[]".into(), 2)
    );
}

#[test]
fn doctor_names_settings_that_would_stop_the_cockpit() {
    let world = World::new();
    for (settings, word) in [("theme = 'drak'", "drak"), ("[keys]\nacept = 'A'", "acept")] {
        world.configure(settings);
        assert!(
            world.json("doctor", 0)["faults"][0]["cause"]
                .as_str()
                .unwrap()
                .contains(word)
        );
    }
}
