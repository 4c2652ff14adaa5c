//! Retries, the limit on processes, and finding them.

use crate::support::world::{World, column, eventually};

/// A script that runs `first` and exits with the code for a temporary failure, and runs `later` on
/// every further call.
fn fails_once(first: &str, later: &str) -> String {
    format!(r#"[ -e "$0.tried" ] || {{ : > "$0.tried"; {first}; exit 75; }}; {later}"#)
}

#[test]
fn a_temporary_failure_is_retried_once_and_the_failed_try_clears_nothing() {
    let world = World::new();
    world.configure_panel(
        "rules = false",
        &[
            ("ann", &fails_once(":", "cover")),
            ("oli", "exit 75"),
            ("gus", &fails_once("cover", ":")),
            ("eve", "exit 1"),
        ],
    );

    let ran = world.run("review");

    assert!(
        ran.stderr
            .contains("ann: retrying in 5 s: it ended with exit status 75"),
        "{}",
        ran.stderr
    );
    assert_eq!(
        column(&world.latest_report(), "reviewers", "status"),
        ["done", "failed", "failed", "failed"]
    );
    assert_eq!(world.requests("ann").len(), 2);
    assert_eq!(world.requests("oli").len(), 2);
    assert_eq!(world.requests("eve").len(), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn ps_shows_the_processes_of_this_installation_alone() {
    let world = World::new();
    let other = World::new();
    world.configure_panel(
        "parallel = 1",
        &[("ann", "wait_for_gate; cover"), ("oli", "cover")],
    );

    let mut run = world.start("review");
    eventually(String::new, || !world.requests("ann").is_empty());

    let listed = world.json("ps", 0);
    let pid = world.read("ann.pid").trim().to_owned();
    assert!(column(&listed, "processes", "pid").contains(&pid));
    for reviewer in column(&listed, "processes", "reviewer") {
        assert_eq!(reviewer, "ann");
    }
    assert_eq!(listed["processes"][0]["run"], world.latest_report()["run"]);
    assert_eq!(other.run("ps").stdout, "No reviewer is running.\n");

    world.open_gate();
    run.wait().unwrap();
    let stdout = world.run("ps").stdout;
    assert_eq!(stdout, "No reviewer is running.\n");
}
