//! Whatever goes wrong is a hole, and leaves nothing running.

use serde_json::json;

use super::world::{World, column, eventually, is_alive, negative, says};

#[test]
fn each_way_to_fail_has_its_reason_and_clears_nothing() {
    let world = World::new();
    let mut misquoted = negative();
    misquoted["quote"] = "return nothing".into();
    let crashes_in_correction = format!(
        "[ $(field task) = review ] || exit 9\n{}cover",
        says(&misquoted)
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
        world.panel(
            &format!("quorum = 1\n{limit}"),
            &[("bad", script), ("oli", "cover")],
        );
        let report = world.json("review", 3);
        assert!(
            column(&report, "reviewers", "detail")[0].contains(reason),
            "{script}: {}",
            report["reviewers"]
        );
        assert_eq!(
            (&report["decision"], &report["hunks"][1]["votes"]["bad"]),
            (&json!("incomplete"), &json!("unseen"))
        );
    }
}

#[test]
fn a_killed_run_keeps_its_findings_ends_its_processes_and_resumes_what_is_left() {
    let world = World::new();
    // Where it can, the grandchild leaves the process group.
    let stray = "$(command -v setsid) sleep 300 & echo $! > $0.stray\n";
    world.panel(
        "rules = false",
        &[
            (
                "ann",
                &format!("{stray}{}wait_for_gate; cover", says(&negative())),
            ),
            ("oli", "cover"),
        ],
    );
    let mut process = world.start("review");
    eventually(
        || world.latest().to_string(),
        || {
            let report = world.latest();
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
    let killed = world.latest();
    assert_eq!(
        column(&killed, "reviewers", "detail"),
        ["the run was interrupted", "null"]
    );

    world.open_gate();
    let progress = world
        .run(&format!(
            "review --resume {}",
            killed["run"].as_str().unwrap()
        ))
        .stderr;
    assert!(
        progress.contains("ann: done") && !progress.contains("oli") && !progress.contains("failed"),
        "{progress}"
    );
    let resumed = world.latest();
    assert_eq!(resumed["holes"], json!([]));
    assert_eq!(
        column(&resumed, "findings", "sources"),
        column(&killed, "findings", "sources")
    );
    assert_eq!(
        [world.requests("ann").len(), world.requests("oli").len()],
        [2, 1]
    );
    eventually(
        || "what a reviewer leaves running ends with it".into(),
        || !is_alive(&world.read("ann.stray")),
    );
}

#[test]
fn the_cap_stops_the_next_task_and_leaves_a_hole() {
    let world = World::new();
    let spends =
        says(&json!({"type": "usage", "input_tokens": 9_500, "output_tokens": 10})) + "cover";
    world.panel(
        "rules = false\nparallel = 1\n[budget]\nrun_tokens = 10_000",
        &[("ann", &spends), ("oli", "cover")],
    );
    let report = world.json("review", 3);
    assert_eq!(
        column(&report, "reviewers", "status"),
        ["done", "over-budget"]
    );
    assert_eq!(
        (
            world.requests("oli").len(),
            &report["reviewers"][0]["usage"]["input_tokens"]
        ),
        (0, &json!(9_500))
    );
}

#[test]
fn the_authors_family_returns_when_another_fails() {
    let world = World::new();
    for (last, code, statuses) in [
        ("cover", 0, ["benched", "done", "done"]),
        ("exit 1", 3, ["done", "done", "failed"]),
    ] {
        world.panel(
            "rules = false",
            &[("ann", "cover"), ("oli", "cover"), ("gus", last)],
        );
        assert_eq!(
            column(
                &world.json("review --full --author ann", code),
                "reviewers",
                "status"
            ),
            statuses
        );
    }
}

#[test]
fn many_processes_share_one_new_store() {
    let world = World::new();
    let processes: Vec<_> = (0..6).map(|_| world.start("review")).collect();
    assert!(
        processes
            .into_iter()
            .all(|mut process| process.wait().unwrap().success())
    );
    assert_eq!(column(&world.json("runs", 0), "runs", "run").len(), 6);
}

#[test]
fn a_benched_reviewer_returns_when_another_cannot_even_start() {
    let world = World::new();
    world.panel("", &[("ann", "cover"), ("oli", "cover"), ("gus", "cover")]);
    world.edit(
        "state/config.toml",
        "'gus'\nagent = 'command'\ncommand = ['sh'",
        "'gus'\nagent = 'command'\ncommand = ['missing'",
    );
    assert_eq!(
        column(&world.json("review --author ann", 3), "reviewers", "status"),
        ["done", "done", "failed", "done"]
    );
}
