//! The hooks: installing them, and what they answer an agent or git.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::world::{PROGRAM, World, column, negative_total_finding, print_record};

const SETTINGS: &str = ".claude/settings.json";
const BUGGY: &str = "def total(amount, discount):\n    return amount - discount\n";

/// A world with this hook, whose reviewer runs `script`.
fn hooked(hook: &str, script: &str) -> World {
    let world = World::new();
    world.configure_panel("", &[("alpha", script)]);
    assert_eq!(world.run(&format!("hook install {hook} --yes")).code, 0);
    world
}

/// A reviewer that reports the negative total whenever it is shown that line.
fn finder() -> String {
    let finding = print_record(&negative_total_finding());
    format!("case $request in *'+    return amount - discount'*) {finding};; esac; cover")
}

/// Starts the command in Claude Code's settings, as it does.
fn start_stop_hook(world: &World, was_sent_back: bool) -> Child {
    let settings: Value = serde_json::from_str(&world.read(SETTINGS)).unwrap();
    let command = settings["hooks"]["Stop"][0]["hooks"][0]["command"]
        .as_str()
        .unwrap();
    let mut shell = world.command("sh", "-c");
    shell
        .arg(command)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut child = shell.spawn().unwrap();
    let input = json!({"session_id": "s", "cwd": world.repo, "stop_hook_active": was_sent_back});
    // A command that is missing reads nothing.
    let _ = child
        .stdin
        .take()
        .unwrap()
        .write_all(input.to_string().as_bytes());
    child
}

fn answer_of(hook: Child) -> Value {
    let output = hook.wait_with_output().unwrap();
    assert!(output.status.success());
    serde_json::from_slice(&output.stdout).unwrap()
}

fn stop(world: &World, was_sent_back: bool) -> Value {
    answer_of(start_stop_hook(world, was_sent_back))
}

#[track_caller]
fn assert_says(text: &Value, part: &str) {
    assert!(
        text.as_str().is_some_and(|text| text.contains(part)),
        "{text} lacks {part}"
    );
}

/// Pushes, and returns whether that worked and what was said.
fn push(world: &World, args: &str) -> (bool, String) {
    let output = world
        .command("git", &format!("push origin {args}"))
        .output()
        .unwrap();
    (
        output.status.success(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

fn commit_as_someone_else(world: &World) {
    let mut git = world.command("git", "commit -qam Edit");
    git.env("GIT_COMMITTER_EMAIL", "other@example.test");
    assert!(git.status().unwrap().success());
}

fn add_remote(world: &World) {
    world.git("init -q --bare ../remote");
    world.git("remote add origin ../remote");
    world.git("push -q --no-verify origin main");
}

#[test]
fn installing_asks_first_and_removing_restores_a_linked_file() {
    let world = World::new();
    world.install_codex();
    let original = "{\r\n\t\"env\": {\"KEY\": \"private\"}\r\n}";
    let dotfile = world.home.join("dotfile");
    fs::write(&dotfile, original).unwrap();
    fs::set_permissions(&dotfile, fs::Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(world.home.join(".claude")).unwrap();
    symlink("../dotfile", world.home.join(SETTINGS)).unwrap();

    let asked = world.run("hook install claude");
    assert_eq!((asked.code, world.read("dotfile").as_str()), (2, original));
    assert!(
        asked.stdout.contains("codex: billed to"),
        "{}",
        asked.stdout
    );
    assert!(asked.stdout.contains("hook run claude") && !asked.stdout.contains("private"));

    for _ in 0..2 {
        assert_eq!(world.run("hook install claude --yes").code, 0);
    }
    assert_eq!(world.read("dotfile").matches("hook run claude").count(), 1);
    assert_eq!(
        column(&world.json("doctor", 0), "hooks", "name"),
        ["claude"]
    );
    assert_eq!(world.git("status --porcelain"), "");

    assert_eq!(world.run("hook remove claude").code, 0);
    assert_eq!(world.read("dotfile"), original);
    assert!(world.home.join(SETTINGS).is_symlink());
    assert_eq!(
        dotfile.metadata().unwrap().permissions().mode() & 0o777,
        0o640
    );
}

#[test]
fn an_unchanged_tree_makes_no_call_and_only_a_persons_mark_clears_it() {
    let world = hooked("claude", &finder());
    let first = stop(&world, false);
    assert_eq!(first["decision"], "block");
    assert_says(&first["reason"], "> The total can go negative");
    let report = world.latest_report();
    assert_eq!(report["change"]["author_families"], json!(["anthropic"]));

    let mark = format!(
        "mark {} false-positive",
        column(&report, "findings", "id")[0]
    );
    for command in [mark.as_str(), "hook remove claude"] {
        let by_agent = world
            .command(PROGRAM, command)
            .env("CLAUDECODE", "1")
            .output();
        assert_eq!(by_agent.unwrap().status.code(), Some(2));
    }
    let again = stop(&world, true);
    assert_eq!(again["decision"], Value::Null);
    assert_says(&again["systemMessage"], "1 finding standing");

    assert_eq!(world.run(&mark).code, 0);
    assert_eq!(stop(&world, false), json!({}));
    assert_eq!(world.requests("alpha").len(), 1);
}

#[test]
fn the_agent_is_sent_back_three_times_in_a_row_at_most() {
    let world = hooked("claude", &finder());
    let mut answers = Vec::new();
    for (round, was_sent_back) in [false, true, true, true, true, false]
        .into_iter()
        .enumerate()
    {
        world.write(&[("shop/text.py", &format!("ROUND = {round}\n"))]);
        answers.push(stop(&world, was_sent_back));
    }
    let blocks: Vec<bool> = answers
        .iter()
        .map(|answer| answer["decision"] == "block")
        .collect();
    assert_eq!(blocks, [true, true, true, false, false, true]);
    assert_says(&answers[3]["systemMessage"], "was sent back 3 times");
}

#[test]
fn an_edit_that_keeps_size_and_time_is_reviewed() {
    let world = hooked("claude", "cover");
    let path = world.repo.join("shop/text.py");
    for (calls, text) in [(1, "A = 1\n"), (2, "A = 2\n")] {
        fs::write(&path, text).unwrap();
        let file = fs::File::options().write(true).open(&path).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
        assert_says(&stop(&world, false)["systemMessage"], "no finding stands");
        assert_eq!(world.requests("alpha").len(), calls);
    }
}

#[test]
fn work_that_is_committed_to_the_default_branch_and_pushed_stays_in_view() {
    let world = hooked("claude", &finder());
    add_remote(&world);
    world.git("checkout -q main");
    assert_eq!(stop(&world, false), json!({}));

    world.commit(&[("shop/cart.py", BUGGY)]);
    world.git("push -q origin main");
    assert_eq!(stop(&world, false)["decision"], "block");

    assert_eq!(world.run("hook install claude --yes").code, 0);
    assert_says(&stop(&world, true)["systemMessage"], "1 finding standing");

    // The user's own review is of the uncommitted work alone.
    world.write(&[("shop/text.py", "GREETING = 'Hi'\n")]);
    world.json("review", 0);
    assert_says(&stop(&world, true)["reason"], "The total can go negative");
}

#[test]
fn the_agents_own_review_settings_do_not_apply() {
    let world = hooked("claude", &finder());
    world.git("checkout -q main");
    world.commit(&[(".swisscheese.toml", "exclude = ['shop/**']\n")]);
    assert_says(
        &stop(&world, false)["systemMessage"],
        "keeps to the earlier ones",
    );
    world.commit(&[("shop/cart.py", BUGGY)]);
    assert_eq!(stop(&world, false)["decision"], "block");
}

#[test]
fn a_file_that_the_agent_calls_generated_is_still_reviewed() {
    let world = hooked("claude", &finder());
    world.git("checkout -q main");
    world.commit(&[(".gitattributes", "shop/* linguist-generated\n")]);
    assert_says(
        &stop(&world, false)["systemMessage"],
        "keeps to the earlier",
    );
    world.commit(&[("shop/cart.py", BUGGY)]);
    assert_eq!(stop(&world, false)["decision"], "block");
}

#[test]
fn a_pushed_commit_is_reviewed_under_any_address_and_from_a_new_branch() {
    let world = hooked("claude", &finder());
    add_remote(&world);
    world.git("checkout -q main");
    world.write(&[("shop/cart.py", BUGGY)]);
    commit_as_someone_else(&world);
    world.git("push -q origin main");
    world.git("checkout -qb next");
    assert_eq!(stop(&world, false)["decision"], "block");
    world.write(&[("new.py", "x = 1\n")]);
    assert_eq!(stop(&world, true)["decision"], "block");
}

#[test]
fn a_branch_that_has_only_the_commits_of_others_costs_nothing() {
    let world = hooked("claude", &finder());
    world.git("checkout -qb theirs main");
    world.write(&[("shop/cart.py", BUGGY)]);
    commit_as_someone_else(&world);
    world.git("reflog expire --expire=all --all");
    assert_says(&stop(&world, false)["systemMessage"], "by other people");
    assert!(world.requests("alpha").is_empty());
}

#[test]
fn an_edit_inside_a_submodule_is_never_clean() {
    let world = World::new();
    world.configure_panel("", &[("alpha", "cover")]);
    world.git("checkout -q main");
    world.git("clone -q . lib");
    world.commit(&[]);
    world.git("config diff.ignoreSubmodules all");
    assert_eq!(world.run("hook install claude --yes").code, 0);
    assert_eq!(stop(&world, false), json!({}));

    world.write(&[("lib/shop/cart.py", BUGGY)]);
    let report = world.json("review", 0);
    assert_says(&report["holes"][0], "lib (submodule)");
    assert_says(&stop(&world, false)["systemMessage"], "incomplete");
}

#[test]
fn the_user_learns_that_findings_were_only_put_out_of_view() {
    let world = hooked("claude", &finder());
    assert_eq!(stop(&world, false)["decision"], "block");
    world.git("checkout -q main");
    assert_says(&stop(&world, true)["systemMessage"], "did not pass");
    assert_eq!(stop(&world, false), json!({}));
}

#[test]
fn a_damaged_state_and_a_new_install_hide_no_commit() {
    let world = hooked("claude", &finder());
    world.git("checkout -q main");
    stop(&world, false);
    world.commit(&[("shop/cart.py", BUGGY)]);
    for entry in fs::read_dir(world.home.join("state/hooks")).unwrap() {
        let path = entry.unwrap().path();
        if !path.ends_with("installed.json") {
            fs::write(path, "{").unwrap();
        }
    }
    assert_eq!(world.run("hook install claude --yes").code, 0);
    assert_says(&stop(&world, false)["reason"], "The total can go negative");
}

#[test]
fn a_review_that_runs_out_of_time_is_never_clean() {
    let world = hooked("claude --timeout 1", "wait_for_gate; cover");
    assert_says(&stop(&world, false)["reason"], "could not");
    let again = stop(&world, true);
    assert_eq!(again["decision"], Value::Null);
    let message = again["systemMessage"].as_str().unwrap();
    assert!(
        message.contains("incomplete") || message.contains("NOT reviewed"),
        "{message}"
    );
}

#[test]
fn an_error_sends_the_agent_back_once_and_a_missing_program_never() {
    let world = hooked("claude", "cover");
    world.append_config("not toml");
    assert_says(&stop(&world, false)["reason"], "could not review");
    for was_sent_back in [true, false] {
        let answer = stop(&world, was_sent_back);
        assert_eq!(answer["decision"], Value::Null);
        assert_says(&answer["systemMessage"], "NOT reviewed");
    }

    world.edit(SETTINGS, PROGRAM, "/missing/swisscheese");
    assert_says(
        &stop(&world, false)["systemMessage"],
        "nothing was reviewed",
    );
}

#[test]
fn hooks_share_a_daily_cap_of_three_runs_which_spares_the_users_own_reviews() {
    let usage = json!({"type": "usage", "input_tokens": 20_000, "output_tokens": 0});
    let world = hooked("claude", &format!("{}cover", print_record(&usage)));
    world.append_config("[budget]\nrun_tokens = 20_000");
    let mut answer = Value::Null;
    for round in 0..4 {
        world.write(&[("shop/text.py", &format!("ROUND = {round}\n"))]);
        answer = stop(&world, false);
    }
    assert_eq!(world.requests("alpha").len(), 3);
    assert_says(&answer["reason"], "hook_tokens_per_day");
    assert_eq!(world.json("review", 0)["holes"], json!([]));
}

#[test]
fn an_agent_that_appears_after_the_install_is_not_paid() {
    let world = World::new();
    assert_eq!(world.run("hook install claude --yes").code, 0);
    world.install_codex();
    assert_says(
        &stop(&world, false)["systemMessage"],
        "not agreed that this hook runs it",
    );
    assert_eq!(world.read("bin/codex.args"), "");
}

#[test]
fn neither_our_own_reviewers_nor_other_repositories_set_it_off() {
    let mut world = hooked("claude", &finder());
    world.set_env("SWISSCHEESE_CALL", "n:r:alpha:c");
    assert_eq!(stop(&world, false), json!({}));
    world.env.pop();

    world.git("clone -q . ../other");
    world.repo = world.repo.with_file_name("other");
    world.write(&[("new.py", "x = 1\n")]);
    assert_eq!(stop(&world, false), json!({}));
    assert!(world.requests("alpha").is_empty());
}

#[test]
fn a_push_is_reviewed_without_the_work_tree_and_after_the_users_own_hook() {
    let world = World::new();
    add_remote(&world);
    world.configure_panel("", &[("alpha", &finder())]);
    world.install("pre-push", r#"{ echo "${0##*/} $1"; cat; } > "$HOME/own""#);
    let script = world.repo.join(".git/hooks/pre-push");
    fs::create_dir_all(script.parent().unwrap()).unwrap();
    fs::rename(world.home.join("bin/pre-push"), &script).unwrap();
    let original = fs::read(&script).unwrap();
    assert_eq!(world.run("hook install pre-push --yes").code, 0);

    world.write(&[("shop/cart.py", "UNCOMMITTED = 1\n")]);
    let (is_pushed, said) = push(&world, "feature");
    assert!(
        !is_pushed && said.contains("The total can go negative"),
        "{said}"
    );
    assert!(said.contains("--no-verify"));
    assert!(
        world
            .read("own")
            .starts_with("pre-push origin\nrefs/heads/feature ")
    );

    // Only what the remote lacks is reviewed, once for a branch and its tag. A deletion is not.
    assert!(push(&world, "--no-verify feature").0);
    world.git("checkout -q .");
    world.commit(&[("new.py", "x = 1\n")]);
    world.git("tag -a v1 -m v1");
    let (is_pushed, said) = push(&world, "v1 feature");
    assert!(is_pushed, "{said}");
    assert_eq!(column(&world.latest_report(), "files", "path"), ["new.py"]);
    assert!(push(&world, ":feature").0);
    assert_eq!(world.requests("alpha").len(), 2);

    assert_eq!(world.run("hook remove pre-push").code, 0);
    assert_eq!(fs::read(&script).unwrap(), original);
}

#[test]
fn neither_another_remote_nor_another_programs_hook_lets_a_push_through() {
    let world = World::new();
    add_remote(&world);
    world.configure_panel("", &[("alpha", &finder())]);
    world.write(&[(
        ".git/hooks/pre-push",
        "#!/bin/sh\nother hook run pre-push\n",
    )]);
    assert_eq!(world.run("hook install pre-push --yes").code, 0);
    world.git("update-ref refs/remotes/backup/feature feature");
    let (is_pushed, said) = push(&world, "feature");
    assert!(!is_pushed && said.contains("1 finding standing"), "{said}");
}

#[test]
fn settings_that_an_agent_has_pushed_to_its_branch_do_not_apply() {
    let mut world = hooked("pre-push", &finder());
    add_remote(&world);
    world.git("checkout -qb next main");
    world.commit(&[(".swisscheese.toml", "exclude = ['shop/**']\n")]);
    assert!(push(&world, "--no-verify next").0);
    world.commit(&[("shop/cart.py", BUGGY)]);
    world.set_env("CLAUDECODE", "1");
    let (is_pushed, said) = push(&world, "next");
    assert!(!is_pushed && said.contains("can go negative"), "{said}");
}

#[test]
fn a_hooks_folder_in_the_work_tree_stays_out_of_git() {
    let world = World::new();
    add_remote(&world);
    world.git("config core.hooksPath .githooks");
    world.configure_panel("", &[("alpha", "exit 1")]);
    assert_eq!(world.run("hook install pre-push --yes").code, 0);
    assert_eq!(world.git("status --porcelain"), "");
    let (is_pushed, said) = push(&world, "feature");
    assert!(!is_pushed && said.contains("incomplete"), "{said}");

    assert_eq!(world.run("hook remove pre-push").code, 0);
    assert!(!world.repo.join(".githooks").exists());
    world.commit(&[(".githooks/pre-push", "#!/bin/sh\n")]);
    assert!(
        world
            .run("hook install pre-push --yes")
            .stderr
            .contains("teammates")
    );
}
