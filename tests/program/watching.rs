//! The inbox, and the queue of `watch`.

use super::forge::{Fault, Forge, Kind, Pull, Response, on_both};
use super::terminal::Terminal;
use super::world::{column, eventually, negative, says};

fn states(forge: &Forge) -> Vec<String> {
    let jobs = serde_json::from_str(&forge.world.run("watch status --format json").stdout).unwrap();
    let mut states: Vec<_> = column(&jobs, "jobs", "number")
        .iter()
        .zip(column(&jobs, "jobs", "state"))
        .map(|(number, state)| format!("{number} {state}"))
        .collect();
    states.sort();
    states
}

fn with_three(forge: &Forge) {
    forge.open(
        8,
        Pull {
            author: "author",
            is_draft: true,
            ..Pull::default()
        },
    );
    forge.open(
        9,
        Pull {
            author: "author",
            reviewers: vec!["me"],
            ..Pull::default()
        },
    );
}

#[test]
fn the_inbox_has_mine_first_and_each_with_its_last_result() {
    on_both("cover", |forge| {
        with_three(forge);
        forge.world.json("review 7", 0);
        let inbox = forge.world.json("inbox", 0);
        assert_eq!(column(&inbox, "pulls", "number"), ["9", "7", "8"]);
        assert_eq!(
            (
                &inbox["pulls"][1]["decision"],
                &inbox["pulls"][1]["heat"]["clear"]
            ),
            (&"no-findings".into(), &2.into())
        );
        forge.push("new.py", "x = 1\n");
        assert!(
            forge
                .world
                .run("inbox")
                .stdout
                .contains("new push (was no-findings)")
        );
        forge.world.repo = forge.world.home.clone();
        assert_eq!(
            column(&forge.world.json("inbox", 0), "pulls", "number"),
            ["9"]
        );
    });
}

#[test]
fn from_the_inbox_several_are_reviewed_in_turn_and_the_queue_is_steered() {
    let forge = Forge::new(Kind::GitHub, "cover");
    with_three(&forge);
    let mut terminal = Terminal::open(&forge.world, "inbox");
    terminal.see("waits for you");
    terminal.press("  \r");
    for number in [9, 7] {
        terminal.see(&format!("Simplify {number} · acme/shop#{number}"));
        terminal.see("✓ ann");
        terminal.press("q");
    }
    eventually(
        || terminal.text(),
        || terminal.text().matches("no-findings").count() == 2,
    );
    terminal.press("ip");
    ["draft · ignored", "watching is paused"]
        .iter()
        .for_each(|text| terminal.see(text));
    terminal.press("r");
    terminal.see("draft · waiting");
    terminal.press("q");
    terminal.ends_well();
}

#[test]
fn each_revision_is_reviewed_once_and_posted_only_if_asked() {
    on_both(&(says(&negative()) + "cover"), |forge| {
        with_three(forge);
        let watch = |args: &str| {
            (
                forge.world.run(&format!("watch --once {args}")).code,
                forge.world.requests("ann").len(),
            )
        };
        assert_eq!([watch("--backlog 1"), watch("")], [(0, 1); 2]);
        assert_eq!(
            (states(forge), forge.posted().1.len()),
            (
                vec!["7 skipped".into(), "8 skipped".into(), "9 done".into()],
                0
            )
        );
        for (reviews, before, after) in [(1, "pause", "resume"), (2, "ignore 7", "retry 7")] {
            forge.push("new.py", before);
            forge.world.run(&format!("watch {before}"));
            assert_eq!(watch(""), (0, reviews));
            forge.world.run(&format!("watch {after}"));
            assert_eq!(watch("--post"), (0, reviews + 1));
        }
        assert_eq!(
            forge.posted().0.len(),
            2,
            "also for 9, which was reviewed before --post"
        );
    });
}

#[test]
fn a_job_is_worked_by_one_process_and_taken_up_after_its_death() {
    let forge = Forge::new(Kind::GitLab, "wait_for_gate; cover");
    let mut first = forge.world.start("watch");
    eventually(String::new, || forge.world.requests("ann").len() == 1);
    assert_eq!(
        (forge.world.run("watch --once").code, states(&forge)),
        (0, vec!["7 running".into()])
    );
    first.kill().unwrap();
    first.wait().unwrap();
    forge.world.open_gate();
    forge.world.run("watch --once");
    assert_eq!(
        (states(&forge), forge.world.requests("ann").len()),
        (vec!["7 done".into()], 2)
    );
    assert_eq!(
        column(&forge.world.json("runs", 0), "runs", "decision"),
        ["no-findings"]
    );
}

#[test]
fn a_forges_fault_is_retried_later_and_a_reviewers_only_when_asked() {
    let forge = Forge::new(Kind::GitHub, r#"[ -e "$HOME/gate" ] && cover || exit 1"#);
    forge.stage(
        "/pulls/7",
        Fault::Instead(Response::error(403, "Forbidden")),
    );
    assert!(
        forge
            .world
            .run("watch --once")
            .stderr
            .contains("again in 5 s")
    );
    forge.world.run("watch retry 7");
    assert_eq!([0, 1].map(|_| forge.world.run("watch --once").code), [3, 0]);
    assert_eq!(
        (states(&forge), forge.world.requests("ann").len()),
        (vec!["7 failed".into()], 1)
    );
    forge.world.open_gate();
    forge.world.run("watch retry 7");
    forge.world.run("watch --once");
    assert_eq!(states(&forge), ["7 done"]);
}
