//! From reviewers' records to reports, marks and scores.

use serde_json::json;

use super::world::{World, column, negative, says};

#[test]
fn marks_change_the_decision_the_report_file_and_the_scores() {
    let world = World::new();
    let flags = says(&negative()) + "cover";
    world.panel(
        "rules = false",
        &[("ann", &flags), ("gus", "cover"), ("oli", &flags)],
    );
    let report = world.json("review --check", 1);
    assert_eq!(
        (&report["decision"], column(&report, "hunks", "state")),
        (&json!("escalate"), vec!["contested".into(), "clear".into()])
    );
    assert_eq!(world.latest(), report);
    assert_eq!(world.run("show --fail-on critical").code, 0);

    let later_source = report["findings"][0]["sources"][1]["id"].as_str().unwrap();
    assert_eq!(
        world.json(&format!("mark {later_source} accept"), 0)["decision"],
        "request-changes"
    );
    world.run(&format!(
        "mark {later_source} false-positive --reason clamped"
    ));
    assert_eq!(
        column(&world.json("runs", 0), "runs", "decision"),
        ["approve"]
    );
    assert!(
        world
            .read(&format!(
                "state/runs/{}/report.md",
                report["run"].as_str().unwrap()
            ))
            .contains("false-positive (clamped)")
    );
    let stats = world.json("stats", 0);
    assert_eq!(
        ["raised", "accepted", "false_positive"]
            .map(|field| column(&stats, "reviewers", field).concat()),
        ["101", "000", "101"]
    );
}

#[test]
fn a_filter_hides_findings_and_changes_no_decision() {
    let world = World::new();
    world.panel("", &[("ann", &(says(&negative()) + "cover"))]);
    let report = world.json("review --min-severity critical --check", 1);
    assert_eq!(
        (&report["findings"], &report["filtered"]),
        (&json!([]), &json!(1))
    );
}

#[test]
fn a_fault_goes_back_once_and_the_log_is_printed_in_order() {
    let world = World::new();
    let mut misquoted = negative();
    misquoted["quote"] = "return nothing".into();
    world.panel(
        "rules = false",
        &[(
            "ann",
            &format!(
                "if [ $(field task) = review ]; then {} else {} fi; cover",
                says(&misquoted),
                says(&negative())
            ),
        )],
    );
    let events: Vec<serde_json::Value> = world
        .run("review --format jsonl")
        .stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(
        events
            .iter()
            .zip(1..)
            .all(|(event, seq)| event["seq"] == seq)
    );
    let kinds = column(&json!({ "events": events }), "events", "type").join(" ");
    assert!(
        kinds.contains("correction-requested finding-revised") && kinds.ends_with("review-done"),
        "{kinds}"
    );
    assert_eq!(
        world.requests("ann")[1]["corrections"][0]["finding"]["quote"],
        "return nothing"
    );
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
    world.set("GH_TOKEN", "not-for-reviewers");
    world.panel(
        "",
        &[("ann", "env > $0.env; cd $(field checkout); find . ! -type d > $0.files; cat keys.py > $0.keys; cover")],
    );
    let report = world.json("review", 0);
    assert_eq!(
        column(&report, "findings", "claim"),
        ["The change adds a GitHub token"]
    );
    let mut files: Vec<String> = world.read("ann.files").lines().map(str::to_owned).collect();
    files.sort();
    assert_eq!(files, ["./keys.py", "./shop/cart.py", "./shop/text.py"]);
    assert_eq!(world.read("ann.keys"), "TOKEN = '[REDACTED]'\n");
    assert!(!world.read("ann.env").contains("GH_TOKEN"));
    let found = std::process::Command::new("grep")
        .args(["-rl", &secret])
        .arg(&world.home)
        .output()
        .unwrap();
    assert_eq!((found.status.code(), found.stdout), (Some(1), Vec::new()));
    assert_eq!(
        world.home.join("state/scratch").read_dir().unwrap().count(),
        0,
        "the snapshot is gone"
    );
}

#[test]
fn a_large_change_goes_out_in_batches_that_cover_it() {
    let world = World::new();
    world.commit(&[(
        "big.txt",
        &(0..3000)
            .map(|n| format!("{n} {}\n", "x".repeat(60)))
            .collect::<String>(),
    )]);
    world.panel("quorum = 1", &[("ann", "cover")]);
    assert_eq!(world.json("review", 0)["decision"], "approve");
    assert!(world.read("ann.log").lines().count() >= 3);
}

#[test]
fn the_demo_shows_everything_and_leaves_the_store_alone() {
    let world = World::new();
    let report = world.json("demo", 0);
    let states = column(&report, "hunks", "state");
    assert!(
        states.len() >= 20
            && ["clear", "flagged", "contested", "unreviewed"]
                .iter()
                .all(|state| states.contains(&state.to_string()))
    );
    assert_eq!(
        report["findings"][0]["sources"].as_array().unwrap().len(),
        4
    );
    assert!(
        column(&report, "reviewers", "status").contains(&"failed".into())
            && report["rejected"] == json!([])
    );
    assert!(
        world
            .run("demo --format jsonl")
            .stdout
            .contains("finding-revised")
    );
    assert!(report["warnings"][0].as_str().unwrap().contains("scripted"));
    assert_eq!(world.home.join("state").read_dir().unwrap().count(), 0);
}

#[test]
fn a_run_without_a_voter_says_so_and_passes_no_check() {
    let ran = World::new().run("--check");
    assert!(
        ran.code == 3 && ran.stdout.contains("No voter") && ran.stdout.contains("swisscheese demo"),
        "{}",
        ran.stdout
    );
}

#[test]
fn a_resumed_run_and_a_later_mark_hide_what_the_first_run_hid() {
    for commits in [true, false] {
        let world = World::new();
        world.git("checkout -q main");
        world.commit(&[("notes.txt", "Log in with q8Zr2LmW5xT1\n")]);
        world.git("checkout -qb keys");
        let files = [("keys.py", "password = 'q8Zr2LmW5xT1'\n")];
        if commits {
            world.commit(&files)
        } else {
            world.write(&files)
        }
        world.panel(
            "",
            &[("ann", "cat $(field checkout)/notes.txt >> $0.notes; exit 1")],
        );
        let report = world.json(if commits { "review HEAD" } else { "review" }, 3);
        world.json(
            &format!("review --resume {}", report["run"].as_str().unwrap()),
            3,
        );
        assert_eq!(
            world.read("ann.notes"),
            "Log in with [REDACTED]\n".repeat(2)
        );
        world.json(
            &format!(
                "mark {} accept --reason q8Zr2LmW5xT1",
                column(&report, "findings", "id")[0]
            ),
            0,
        );
        assert_eq!(
            column(&world.latest(), "findings", "mark_reason"),
            ["[REDACTED]"]
        );
    }
}

#[test]
fn a_key_file_is_still_one_under_its_new_name() {
    let world = World::new();
    let rest = "A=1\nB=2\nC=3\nD=4\nE=5\nF=6\nG=7\nH=8\nI=9\n";
    world.commit(&[(".env", &format!("{rest}DB=horse\n"))]);
    world.git("mv .env .env.example");
    world.commit(&[(".env.example", &format!("{rest}DB=\n"))]);
    world.panel("", &[("ann", "cover")]);
    let report = world.json("review HEAD", 0);
    assert_eq!(
        [
            column(&report, "files", "status"),
            column(&report, "files", "skipped")
        ],
        [["renamed"], ["key file"]]
    );
}
