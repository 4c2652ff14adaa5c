//! Probes of agents, the fallback without a sandbox, `doctor` and `init`. No world has a sandbox.

use regex::Regex;
use serde_json::json;

use crate::support::output::{assert_contains, assert_lacks};
use crate::support::world::{World, column};

/// A world with a fake Codex as its reviewer. The arguments are more lines for the tables
/// `[review]` and `[[reviewer]]`.
fn world_with_codex(review: &str, reviewer: &str) -> World {
    let world = World::new();
    world.install_codex();
    world.configure(&format!(
        "[review]\n{review}\n[[reviewer]]\nname = 'real'\nagent = 'codex'\n{reviewer}"
    ));
    world
}

/// How often Codex has been asked for its version. It writes one byte each time.
fn probe_count(world: &World) -> usize {
    world.read("bin/codex.probed").len()
}

#[test]
fn an_agent_is_probed_again_only_when_it_has_changed() {
    let world = world_with_codex("", "");

    world.json("review", 0);
    world.json("review", 0);
    assert_eq!(probe_count(&world), 1);

    world.install_codex();
    world.json("review", 0);
    assert_eq!(probe_count(&world), 2);
}

#[test]
fn an_agent_that_lacks_a_safety_flag_is_never_run() {
    let world = world_with_codex("", "");
    world.edit("bin/codex.help", "--ignore-rules", "--ignore-rules-maybe");

    let configured = world.json("review", 3);
    assert_contains(
        &column(&configured, "reviewers", "detail")[0],
        "lacks `--ignore-rules`",
    );

    world.configure("");
    let detected = world.json("review", 0);
    assert_eq!(column(&detected, "reviewers", "name"), ["rules"]);
    assert_eq!(world.read("bin/codex.log"), "");
}

#[test]
fn an_agent_runs_with_warnings_if_it_lacks_a_feature_or_the_configured_model() {
    let world = world_with_codex("", "model = 'claude-opus'");
    world.edit("bin/codex.help", "--output-schema", "");

    let output = world.run("review --format markdown");

    assert_contains(
        &output.stdout,
        "cannot be made to answer in the right format",
    );
    assert_contains(&output.stdout, "runs its default model");
    assert_eq!(world.latest_report()["reviewers"][0]["family"], "openai");
    assert_lacks(&world.read("bin/codex.args"), "claude");
}

#[test]
fn an_untested_version_warns_or_is_refused() {
    for (strict, exit_code) in [(false, 0), (true, 3)] {
        let world = world_with_codex(&format!("strict_versions = {strict}"), "");
        std::fs::write(world.home.join("bin/codex.version"), "codex-cli 99.0.0").unwrap();

        let report = world.json("review", exit_code);

        assert_contains(&report.to_string(), "version 99.0.0 is untested");
    }
}

#[test]
fn a_required_sandbox_that_is_missing_starts_nothing() {
    let world = world_with_codex("sandbox = 'require'", "");

    let output = world.run("review");

    assert_eq!(output.code, 2, "{}", output.stderr);
    assert_contains(&output.stderr, "a sandbox is required");
    assert_eq!(world.read("bin/codex.log"), "");
    assert!(world.latest_report().is_null());

    // The built-in rules need no sandbox.
    world.json("review --reviewer rules", 0);
}

#[test]
fn without_a_sandbox_someone_elses_commit_gets_no_linter_and_no_shell() {
    let world = world_with_codex("", "");
    world.install("lint", r#": > "$0.ran"; echo '{"runs":[{"results":[]}]}'"#);
    world.append_config("[[reviewer]]\nname = 'lint'\nagent = 'sarif'\ncommand = ['lint']");
    let linter_trace = world.home.join("bin/lint.ran");

    let own = world.json("review", 0);

    assert_contains(&own["warnings"].to_string(), "There is no sandbox");
    assert_eq!(column(&own, "reviewers", "status"), ["done"; 3]);
    assert!(linter_trace.exists());
    assert_lacks(&world.read("bin/codex.args"), "--disable shell_tool");

    std::fs::remove_file(&linter_trace).unwrap();
    world.git("commit -q --allow-empty -m Other --author Other<other@example.test>");
    world.commit(&[("shop/text.py", "GREETING = 'Hi'\n")]);

    let foreign = world.json("review", 3);

    assert_contains(&foreign["warnings"].to_string(), "There is no sandbox");
    assert_eq!(
        column(&foreign, "reviewers", "status"),
        ["done", "failed", "done"]
    );
    assert!(!linter_trace.exists());
    assert_contains(&world.read("bin/codex.args"), "--disable shell_tool");
}

#[test]
fn an_agent_is_skipped_while_it_could_be_of_the_same_model_family_as_another() {
    let mut world = World::new();
    world.install_codex();
    world.install_agent("copilot", "exit 1");
    world.set_env("COPILOT_GITHUB_TOKEN", "a-dummy-token");

    let report = world.json("review", 0);
    assert_contains(
        &report["warnings"].to_string(),
        "copilot was skipped: its model is unknown",
    );

    world.configure("[agent.copilot]\nmodel = 'claude-sonnet'");
    let report = world.json("review", 3);
    assert_eq!(
        column(&report, "reviewers", "family")[..2],
        ["openai", "anthropic"]
    );
}

#[test]
fn doctor_gives_a_fix_for_each_fault_even_with_broken_settings() {
    let world = World::new();
    world.install_codex();
    world.configure("[review]\nqourum = 1");

    let report = world.json("doctor", 0);
    let text = world.run("doctor").stdout;

    assert_eq!(report["faults"][0]["fix"], "did you mean `quorum`?");
    assert_eq!(
        column(&report, "agents", "usable")[..3],
        ["false", "true", "false"]
    );
    assert_contains(&text, "your ChatGPT plan (subscription)");
    assert_contains(&text, "npm install -g @google/gemini-cli@");
    assert_contains(&text, "Sandbox   none works here");
}

#[test]
fn init_writes_settings_that_load_even_with_every_example_uncommented() {
    let world = World::new();
    world.install_codex();

    let output = world.run("init");
    let settings = world.read("state/config.toml");
    assert_contains(&output.stdout, "Agents that are ready: codex");

    let report = world.json("review", 0);
    assert_eq!(column(&report, "reviewers", "name")[0], "codex");

    // A second `init` does not overwrite them.
    assert_eq!(world.run("init").code, 2);
    assert_eq!(world.read("state/config.toml"), settings);

    let commented_example = Regex::new(r"(?m)^# (\w+ = |\[\[)").unwrap();
    world.configure(&commented_example.replace_all(&settings, "$1"));
    let report = world.json("doctor", 0);
    assert_eq!(report["faults"], json!([]));
    assert_eq!(column(&report, "reviewers", "name").len(), 3);
}

#[test]
fn doctor_names_settings_that_would_stop_the_cockpit() {
    let world = World::new();
    for (settings, typo) in [("theme = 'drak'", "drak"), ("[keys]\nacept = 'A'", "acept")] {
        world.configure(settings);

        let report = world.json("doctor", 0);

        assert_contains(report["faults"][0]["cause"].as_str().unwrap(), typo);
    }
}

#[test]
fn only_verbose_logs_the_kind_and_the_causes_of_an_error() {
    let world = World::new();

    let quiet = world.run("review --patch missing.diff");
    let verbose = world.run("review --patch missing.diff --verbose");

    assert!(quiet.stderr.starts_with("error: "), "{}", quiet.stderr);
    assert_eq!(verbose.code, 2);
    assert_contains(&verbose.stderr, "kind=usage");
    assert_contains(&verbose.stderr, "caused by: No such file");
    assert_contains(&verbose.stderr, &quiet.stderr);
}

#[test]
fn doctor_says_that_it_has_not_run_a_command_reviewer() {
    let world = World::new();
    world.configure_panel("", &[("ann", "cover")]);

    assert_contains(&world.run("doctor").stdout, "it was not run");
}
