//! Whatever goes wrong is a hole, and leaves nothing running.

use serde_json::json;

use crate::support::world::{
    World, column, eventually, is_alive, negative_total_finding, print_record,
};

#[test]
fn each_way_to_fail_has_its_reason_and_clears_nothing() {
    let world = World::new();
    let mut misquoted = negative_total_finding();
    misquoted["quote"] = "return nothing".into();
    let crashes_in_correction = format!(
        "[ $(field task) = review ] || exit 9\n{}cover",
        print_record(&misquoted)
    );

    for (limit, script, reason) in [
        (
            "",
            "cover; echo Out of luck >&2; exit 1",
            "exit status 1: Out of luck",
        ),
        ("", "echo 'Looks good! {'", "did not say which hunks"),
        ("", &crashes_in_correction, "exit status 9"),
        ("", "cat /dev/zero", "more than 64 MB"),
        ("idle_timeout = 1", "cover; wait_for_gate", "idle_timeout"),
        (
            "timeout = 1",
            "while :; do echo .; sleep 0.1; done",
            "(timeout)",
        ),
    ] {
        world.configure_panel(
            &format!("quorum = 1\n{limit}"),
            &[("bad", script), ("oli", "cover")],
        );

        let report = world.json("review", 3);

        let detail = &column(&report, "reviewers", "detail")[0];
        assert!(detail.contains(reason), "{detail}");
        assert_eq!(report["decision"], "incomplete");
        assert_eq!(report["hunks"][1]["votes"]["bad"], "unseen");
    }
}

#[test]
fn a_killed_run_keeps_its_findings_ends_its_processes_and_resumes_what_is_left() {
    let world = World::new();
    // Where it can, the grandchild leaves the process group.
    let stray = "$(command -v setsid) sleep 300 & echo $! > $0.stray\n";
    world.configure_panel(
        "rules = false",
        &[
            (
                "ann",
                &format!(
                    "{stray}{}wait_for_gate; cover",
                    print_record(&negative_total_finding())
                ),
            ),
            ("oli", "cover"),
        ],
    );

    let mut process = world.start("review");
    eventually(
        || world.latest_report().to_string(),
        || {
            let report = world.latest_report();
            column(&report, "findings", "id").len() == 1
                && column(&report, "reviewers", "status") == ["running", "done"]
        },
    );

    process.kill().unwrap();
    process.wait().unwrap();
    eventually(
        || "the reviewer's processes end".into(),
        || !is_alive(&world.read("ann.pid")) && !is_alive(&world.read("ann.stray")),
    );
    let killed = world.latest_report();
    assert_eq!(
        column(&killed, "reviewers", "detail"),
        ["the run was interrupted", "null"]
    );

    world.open_gate();
    let run = killed["run"].as_str().unwrap();
    let progress = world.run(&format!("review --resume {run}")).stderr;
    assert!(progress.contains("ann: done"), "{progress}");
    assert!(!progress.contains("oli"), "{progress}");
    assert!(!progress.contains("failed"), "{progress}");
    let resumed = world.latest_report();
    assert_eq!(resumed["holes"], json!([]));
    assert_eq!(
        column(&resumed, "findings", "sources"),
        column(&killed, "findings", "sources")
    );
    assert_eq!(world.requests("ann").len(), 2);
    assert_eq!(world.requests("oli").len(), 1);
    eventually(
        || "what a reviewer leaves running ends with it".into(),
        || !is_alive(&world.read("ann.stray")),
    );
}

#[test]
fn the_budget_stops_the_next_task_and_leaves_a_hole() {
    let world = World::new();
    let spends =
        print_record(&json!({"type": "usage", "input_tokens": 9_500, "output_tokens": 10}))
            + "cover";
    world.configure_panel(
        "rules = false\nparallel = 1\n[budget]\nrun_tokens = 10_000",
        &[("ann", &spends), ("oli", "cover")],
    );

    let report = world.json("review", 3);

    assert_eq!(
        column(&report, "reviewers", "status"),
        ["done", "over-budget"]
    );
    assert_eq!(world.requests("oli").len(), 0);
    assert_eq!(report["reviewers"][0]["usage"]["input_tokens"], 9_500);
}

#[test]
fn the_authors_family_is_skipped_unless_another_reviewer_fails() {
    let world = World::new();

    for (last, code, statuses) in [
        ("cover", 0, ["benched", "done", "done"]),
        ("exit 1", 3, ["done", "done", "failed"]),
    ] {
        world.configure_panel(
            "rules = false",
            &[("ann", "cover"), ("oli", "cover"), ("gus", last)],
        );

        let report = world.json("review --full --author ann", code);

        assert_eq!(column(&report, "reviewers", "status"), statuses);
    }
}

#[test]
fn many_processes_share_one_new_store() {
    let world = World::new();
    let processes: Vec<_> = (0..6).map(|_| world.start("review")).collect();

    for mut process in processes {
        assert!(process.wait().unwrap().success());
    }

    let runs = world.json("runs", 0);

    assert_eq!(column(&runs, "runs", "run").len(), 6);
}

#[test]
fn the_authors_family_reviews_when_another_reviewer_cannot_start() {
    let world = World::new();
    world.configure_panel("", &[("ann", "cover"), ("oli", "cover"), ("gus", "cover")]);
    world.edit(
        "state/config.toml",
        "'gus'\nagent = 'command'\ncommand = ['sh'",
        "'gus'\nagent = 'command'\ncommand = ['missing'",
    );

    let report = world.json("review --author ann", 3);

    assert_eq!(
        column(&report, "reviewers", "status"),
        ["done", "done", "failed", "done"]
    );
}
