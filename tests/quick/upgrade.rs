//! Marks that were stored in version 2 of the store.
//!
//! `tests/stores/marks/2.db` was written by commit 11ec248, which [`write_the_store`] was pointed
//! at.

use std::path::{Path, PathBuf};

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::scenes::{HARMLESS, INJECTION, coupons_source, injection_finding};
use crate::support::world::{World, column, negative_total_finding, print_record};

/// Where the store says that the repository is.
const STORED_ROOT: &str = "/home/dev/shop";
const DUMMY_KEY: &str = "API_KEY = \"localT3st41Key\"\n";
const REFUND: &str = "def refund(order):\n    pay(order.customer, order.total)\n";

fn fixture() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stores/marks/2.db")
}

/// A world with the first of the two revisions that the old store has reviewed.
fn world_at_first_revision() -> World {
    let world = World::new();
    world.commit(&[
        ("shop/coupons.py", &coupons_source("code = 1", HARMLESS)),
        ("shop/keys.py", DUMMY_KEY),
        ("shop/refund.py", REFUND),
    ]);
    world
}

/// Rewrites the harmless query. The old release wrongly kept its false-positive mark.
fn commit_second_revision(world: &World) {
    world.commit(&[("shop/coupons.py", &coupons_source("code = 1", INJECTION))]);
}

/// Configures `ann`, who reports `findings` and fails any other task, and `oli`, who finds nothing.
fn configure_reviewers(world: &World, findings: &[Value]) {
    let reports: String = findings.iter().map(print_record).collect();
    let ann = format!("[ $(field task) = review ] || exit 1\n{reports}cover");
    world.configure_panel("sandbox = 'off'", &[("ann", &ann), ("oli", "cover")]);
}

/// Rewrites the path of the repository in a store.
fn move_root(store: &Connection, from: &str, to: &str) {
    for statement in [
        "UPDATE run SET change = replace(change, ?1, ?2)",
        "UPDATE repository SET key = replace(key, ?1, ?2)",
    ] {
        store.execute(statement, (from, to)).unwrap();
    }
}

fn store_path(world: &World) -> PathBuf {
    world.home.join("state/swisscheese.db")
}

/// Makes the old store refer to the repository of this world.
fn point_store_at_repository(world: &World) {
    let store = Connection::open(store_path(world)).unwrap();
    move_root(&store, STORED_ROOT, world.repo.to_str().unwrap());
}

#[test]
#[ignore = "writes the fixture; SWISSCHEESE_RELEASE names the program of that commit"]
fn write_the_store() {
    let release = std::env::var("SWISSCHEESE_RELEASE").unwrap();
    let world = world_at_first_revision();
    let run = |args: &str| -> Value {
        let mut command = world.command(&release, &format!("{args} --format json"));
        serde_json::from_slice(&command.output().unwrap().stdout).unwrap()
    };

    let double_refund = json!({
        "type": "finding",
        "severity": "critical",
        "category": "correctness",
        "path": "shop/refund.py",
        "line_start": 2,
        "quote": "pay(order.customer, order.total)",
        "claim": "An order can be refunded twice",
    });
    let untranslated = json!({
        "type": "finding",
        "severity": "critical",
        "category": "correctness",
        "path": "shop/text.py",
        "line_start": 1,
        "quote": "Welcome",
        "claim": "The translations lack this greeting",
    });
    configure_reviewers(
        &world,
        &[
            negative_total_finding(),
            injection_finding(HARMLESS),
            double_refund,
            untranslated,
        ],
    );

    for finding in run("review")["findings"].as_array().unwrap() {
        let mark = match finding["path"].as_str().unwrap() {
            "shop/refund.py" => "accept",
            "shop/cart.py" => "dismiss",
            _ => "false-positive",
        };
        let id = finding["id"].as_str().unwrap();
        run(&format!("mark {id} {mark} --reason Checked"));
    }

    commit_second_revision(&world);
    configure_reviewers(&world, &[injection_finding(INJECTION)]);
    assert!(!column(&run("review"), "findings", "mark").contains(&"null".to_owned()));

    let store = Connection::open(store_path(&world)).unwrap();
    move_root(&store, world.repo.to_str().unwrap(), STORED_ROOT);
    store
        .execute("VACUUM INTO ?", [fixture().to_str()])
        .unwrap();
}

/// A world at the second revision, with the old store. The store still refers to [`STORED_ROOT`].
fn world_with_old_store() -> World {
    let world = world_at_first_revision();
    commit_second_revision(&world);
    configure_reviewers(&world, &[]);
    std::fs::copy(fixture(), store_path(&world)).unwrap();
    world
}

/// Each finding's file with its mark, in the order of the files.
fn marks(report: &Value) -> Vec<String> {
    let mut marks = Vec::new();
    for finding in report["findings"].as_array().unwrap() {
        let path = finding["path"].as_str().unwrap();
        let lapsed = &finding["lapsed_mark"];
        if let Some(mark) = lapsed["mark"].as_str() {
            marks.push(format!("{path}: lapsed {mark} {}", lapsed["reason"]));
        } else {
            let mark = finding["mark"].as_str().unwrap_or("none");
            marks.push(format!("{path}: {mark} {}", finding["mark_reason"]));
        }
    }

    // The built-in rules report the injection too, and nobody has marked that.
    marks.retain(|mark| mark != "shop/coupons.py: none null");
    marks.sort();
    marks
}

const EXPECTED_MARKS: [&str; 5] = [
    "shop/cart.py: dismiss \"Checked\"",
    "shop/coupons.py: lapsed false-positive \"Checked\"",
    "shop/keys.py: false-positive \"Checked\"",
    "shop/refund.py: accept \"Checked\"",
    "shop/text.py: false-positive \"Checked\"",
];

#[test]
fn old_marks_keep_counting_in_a_new_review_except_on_a_rewritten_line() {
    let world = world_with_old_store();
    point_store_at_repository(&world);

    let report = world.json("review", 0);

    assert_eq!(marks(&report), EXPECTED_MARKS);
}

#[test]
fn old_runs_show_their_marks_without_their_repository() {
    let world = world_with_old_store();

    assert_eq!(marks(&world.latest_report()), EXPECTED_MARKS);
}

#[test]
fn an_old_mark_on_a_redacted_value_lapses_when_that_value_changes() {
    let world = world_with_old_store();
    point_store_at_repository(&world);
    world.commit(&[("shop/keys.py", "API_KEY = \"q7Lm2Xv9Rt4Bn8Kd\"\n")]);

    let report = world.json("review", 0);

    assert_eq!(
        marks(&report)[2],
        "shop/keys.py: lapsed false-positive \"Checked\""
    );
}

#[test]
fn an_old_mark_whose_function_cannot_be_recovered_stays_visible() {
    let world = world_with_old_store();
    // This upgrades the store while its repository cannot be found.
    world.json("runs", 0);
    point_store_at_repository(&world);

    let report = world.json("review", 0);

    assert_eq!(
        marks(&report)[4],
        "shop/text.py: lapsed false-positive \"Checked\""
    );
}
