//! Retries, the limit on processes, and finding them.

use super::world::{World, column, eventually};

#[test]
fn a_passing_fault_is_retried_once_and_the_failed_try_clears_nothing() {
    let world = World::new();
    let first_time = |then: &str, later: &str| {
        format!(r#"[ -e "$0.tried" ] || {{ : > "$0.tried"; {then}; exit 75; }}; {later}"#)
    };
    let scripts = [
        ("ann", &*first_time(":", "cover")),
        ("oli", "exit 75"),
        ("gus", &first_time("cover", ":")),
        ("eve", "exit 1"),
    ];
    world.panel("rules = false", &scripts);
    let ran = world.run("review");
    assert!(
        ran.stderr
            .contains("ann: retry in 5 s: it ended with exit status 75"),
        "{}",
        ran.stderr
    );
    assert_eq!(
        column(&world.latest(), "reviewers", "status"),
        ["done", "failed", "failed", "failed"]
    );
    assert_eq!(
        ["ann", "oli", "eve"].map(|name| world.requests(name).len()),
        [2, 2, 1]
    );
}

#[cfg(target_os = "linux")]
#[test]
fn ps_shows_the_processes_of_this_installation_alone() {
    let (world, other) = (World::new(), World::new());
    world.panel(
        "parallel = 1",
        &[("ann", "wait_for_gate; cover"), ("oli", "cover")],
    );
    let mut run = world.start("review");
    eventually(String::new, || !world.requests("ann").is_empty());
    let listed = world.json("ps", 0);
    assert!(column(&listed, "processes", "pid").contains(&world.read("ann.pid").trim().to_owned()));
    assert!(
        column(&listed, "processes", "reviewer")
            .iter()
            .all(|name| name == "ann")
    );
    assert_eq!(listed["processes"][0]["run"], world.latest()["run"]);
    assert_eq!(other.run("ps").stdout, "No reviewer is running.\n");
    world.open_gate();
    run.wait().unwrap();
    assert_eq!(world.run("ps").stdout, "No reviewer is running.\n");
}
