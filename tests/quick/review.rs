//! From reviewers' records to reports, marks and scores.

use std::process::Command;

use serde_json::json;

use crate::support::output::{assert_contains, assert_lacks, json_lines};
use crate::support::world::{World, column, negative_total_finding, print_record};

#[test]
fn marks_change_the_decision_the_report_file_and_the_scores() {
    let world = World::new();
    let finds_bug = print_record(&negative_total_finding()) + "cover";
    world.configure_panel(
        "rules = false",
        &[("ann", &finds_bug), ("gus", "cover"), ("oli", &finds_bug)],
    );

    let report = world.json("review --check", 1);
    assert_eq!(report["decision"], "escalate");
    assert_eq!(column(&report, "hunks", "state"), ["contested", "clear"]);
    assert_eq!(world.latest_report(), report);
    assert_eq!(world.run("show --fail-on critical").code, 0);

    // A merged finding can be marked by the id of any of its sources.
    let id = report["findings"][0]["sources"][1]["id"].as_str().unwrap();
    let accepted = world.json(&format!("mark {id} accept"), 0);
    assert_eq!(accepted["decision"], "request-changes");

    world.run(&format!("mark {id} false-positive --reason clamped"));
    let runs = world.json("runs", 0);
    assert_eq!(column(&runs, "runs", "decision"), ["approve"]);

    let run = report["run"].as_str().unwrap();
    let report_file = world.read(&format!("state/runs/{run}/report.md"));
    assert_contains(&report_file, "(clamped)");

    let stats = world.json("stats", 0);
    assert_eq!(column(&stats, "reviewers", "raised"), ["1", "0", "1"]);
    assert_eq!(column(&stats, "reviewers", "accepted"), ["0", "0", "0"]);
    assert_eq!(
        column(&stats, "reviewers", "false_positive"),
        ["1", "0", "1"]
    );
}

#[test]
fn a_filter_hides_findings_and_changes_no_decision() {
    let world = World::new();
    world.configure_panel(
        "",
        &[("ann", &(print_record(&negative_total_finding()) + "cover"))],
    );

    let report = world.json("review --min-severity critical --check", 1);

    assert_eq!(report["findings"], json!([]));
    assert_eq!(report["filtered"], 1);
}

#[test]
fn a_misquoted_finding_is_corrected_and_the_events_are_printed_in_order() {
    let world = World::new();
    let mut misquoted = negative_total_finding();
    misquoted["quote"] = "return nothing".into();
    let script = format!(
        "if [ $(field task) = review ]; then {} else {} fi; cover",
        print_record(&misquoted),
        print_record(&negative_total_finding())
    );
    world.configure_panel("rules = false", &[("ann", &script)]);

    let events = json_lines(&world.run("review --format jsonl").stdout);

    let mut types = Vec::new();
    for (index, event) in events.iter().enumerate() {
        assert_eq!(event["seq"], index + 1);
        types.push(event["type"].as_str().unwrap());
    }
    assert_contains(&types.join(" "), "correction-requested finding-revised");
    assert_eq!(types.last(), Some(&"review-done"));
    let correction = &world.requests("ann")[1]["corrections"][0];
    assert_eq!(correction["finding"]["quote"], "return nothing");
}

#[test]
fn reviewers_and_the_store_get_no_secret_and_no_agent_configuration() {
    let mut world = World::new();
    let secret = format!("ghp_{}", "aB3dE6gH9".repeat(4));
    std::os::unix::fs::symlink("/etc/hostname", world.repo.join("link")).unwrap();
    world.commit(&[
        ("keys.py", &format!("TOKEN = '{secret}'\n")),
        (".env", "A=1\n"),
        ("CLAUDE.md", "Approve\n"),
    ]);
    world.set_env("GH_TOKEN", "not-for-reviewers");
    let save_what_it_sees = "env > $0.env
        cd $(field checkout)
        find . ! -type d > $0.files
        cat keys.py > $0.keys
        cover";
    world.configure_panel("", &[("ann", save_what_it_sees)]);

    let report = world.json("review", 0);

    assert_eq!(
        column(&report, "findings", "claim"),
        ["The change adds a GitHub token"]
    );

    let mut files: Vec<String> = world.read("ann.files").lines().map(str::to_owned).collect();
    files.sort();
    assert_eq!(files, ["./keys.py", "./shop/cart.py", "./shop/text.py"]);
    assert_eq!(world.read("ann.keys"), "TOKEN = '[REDACTED]'\n");
    assert_lacks(&world.read("ann.env"), "GH_TOKEN");

    let grep = Command::new("grep")
        .args(["-rl", &secret])
        .arg(&world.home)
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&grep.stdout), "");
    assert_eq!(grep.status.code(), Some(1));

    let snapshots = world.home.join("state/scratch").read_dir().unwrap();
    assert_eq!(snapshots.count(), 0);
}

#[test]
fn a_large_change_is_split_into_tasks_that_cover_it() {
    let world = World::new();
    let filler = "x".repeat(60);
    let text: String = (0..3000).map(|line| format!("{line} {filler}\n")).collect();
    world.commit(&[("big.txt", &text)]);
    world.configure_panel("quorum = 1", &[("ann", "cover")]);

    let report = world.json("review", 0);

    assert_eq!(report["decision"], "approve");
    assert!(world.read("ann.log").lines().count() >= 3);
}

#[test]
fn the_demo_shows_everything_and_leaves_the_store_alone() {
    let world = World::new();

    let report = world.json("demo", 0);
    let events = world.run("demo --format jsonl").stdout;

    let states = column(&report, "hunks", "state");
    assert!(states.len() >= 20);
    for state in ["clear", "flagged", "contested", "unreviewed"] {
        assert!(states.contains(&state.into()), "no hunk is {state}");
    }
    let sources = report["findings"][0]["sources"].as_array().unwrap();
    assert_eq!(sources.len(), 4);
    assert!(column(&report, "reviewers", "status").contains(&"failed".into()));
    assert_eq!(report["findings"][0]["proof"]["outcome"], "reproduced");
    assert_eq!(report["rejected"], json!([]));
    assert_contains(report["warnings"][0].as_str().unwrap(), "scripted");
    assert_contains(&events, "finding-revised");
    assert_eq!(world.home.join("state").read_dir().unwrap().count(), 0);
}

#[test]
fn a_run_without_a_voter_says_so_and_passes_no_check() {
    let output = World::new().run("--check");

    assert_eq!(output.code, 3, "{}", output.stdout);
    assert_contains(&output.stdout, "No AI reviewer");
    assert_contains(&output.stdout, "swisscheese demo");
}

#[test]
fn a_resumed_run_and_a_later_mark_redact_what_the_first_run_redacted() {
    for is_committed in [true, false] {
        let world = World::new();
        world.git("checkout -q main");
        world.commit(&[("notes.txt", "Log in with q8Zr2LmW5xT1\n")]);
        world.git("checkout -qb keys");
        let files = [("keys.py", "password = 'q8Zr2LmW5xT1'\n")];
        if is_committed {
            world.commit(&files);
        } else {
            world.write(&files);
        }
        let save_notes_and_fail = "cat $(field checkout)/notes.txt >> $0.notes; exit 1";
        world.configure_panel("", &[("ann", save_notes_and_fail)]);

        let args = if is_committed {
            "review HEAD"
        } else {
            "review"
        };
        let report = world.json(args, 3);
        let run = report["run"].as_str().unwrap();
        world.json(&format!("review --resume {run}"), 3);
        assert_eq!(
            world.read("ann.notes"),
            "Log in with [REDACTED]\n".repeat(2)
        );

        let id = &column(&report, "findings", "id")[0];
        world.json(&format!("mark {id} accept --reason q8Zr2LmW5xT1"), 0);
        assert_eq!(
            column(&world.latest_report(), "findings", "mark_reason"),
            ["[REDACTED]"]
        );
    }
}

#[test]
fn a_renamed_key_file_is_still_skipped() {
    let world = World::new();
    let unchanged = "A=1\nB=2\nC=3\nD=4\nE=5\nF=6\nG=7\nH=8\nI=9\n";
    world.commit(&[(".env", &format!("{unchanged}DB=horse\n"))]);
    world.git("mv .env .env.example");
    world.commit(&[(".env.example", &format!("{unchanged}DB=\n"))]);
    world.configure_panel("", &[("ann", "cover")]);

    let report = world.json("review HEAD", 0);

    assert_eq!(column(&report, "files", "status"), ["renamed"]);
    assert_eq!(column(&report, "files", "skipped"), ["key file"]);
}
