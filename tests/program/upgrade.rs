//! Marks that were stored in version 2 of the store.
//!
//! `tests/stores/marks/2.db` was written by commit 11ec248, which [`write_the_store`] was pointed
//! at.

use std::path::{Path, PathBuf};

use rusqlite::Connection;
use serde_json::{Value, json};

use super::scenes::{HARMLESS, INJECTION, coupons, injection};
use super::world::{World, column, negative, says};

/// Where the store says that the repository is.
const STORED_ROOT: &str = "/home/dev/shop";
const DUMMY_KEY: &str = "API_KEY = \"localT3st41Key\"\n";
const REFUND: &str = "def refund(order):\n    pay(order.customer, order.total)\n";

fn fixture() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stores/marks/2.db")
}

fn first_revision() -> World {
    let world = World::new();
    world.commit(&[
        ("shop/coupons.py", &coupons("code = 1", HARMLESS)),
        ("shop/keys.py", DUMMY_KEY),
        ("shop/refund.py", REFUND),
    ]);
    world
}

/// The release carried the false-positive mark on the harmless query over to this one.
fn second_revision(world: &World) {
    world.commit(&[("shop/coupons.py", &coupons("code = 1", INJECTION))]);
}

fn seat(world: &World, findings: &[Value]) {
    let reports: String = findings.iter().map(says).collect();
    let ann = format!("[ $(field task) = review ] || exit 1\n{reports}cover");
    world.panel("sandbox = 'off'", &[("ann", &ann), ("oli", "cover")]);
}

fn move_root(store: &Connection, from: &str, to: &str) {
    store
        .execute(
            "UPDATE run SET change = replace(change, ?1, ?2)",
            (from, to),
        )
        .unwrap();
    store
        .execute(
            "UPDATE repository SET key = replace(key, ?1, ?2)",
            (from, to),
        )
        .unwrap();
}

#[test]
#[ignore = "writes the fixture; SWISSCHEESE_RELEASE names the program of that commit"]
fn write_the_store() {
    let release = std::env::var("SWISSCHEESE_RELEASE").unwrap();
    let world = first_revision();
    let run = |args: &str| -> Value {
        serde_json::from_slice(
            &world
                .command(&release, &format!("{args} --format json"))
                .output()
                .unwrap()
                .stdout,
        )
        .unwrap()
    };
    let twice = json!({"type": "finding", "severity": "critical", "category": "correctness", "path": "shop/refund.py",
                       "line_start": 2, "quote": "pay(order.customer, order.total)", "claim": "An order can be refunded twice"});
    let rude = json!({"type": "finding", "severity": "critical", "category": "correctness", "path": "shop/text.py",
                      "line_start": 1, "quote": "Welcome", "claim": "The translations lack this greeting"});
    seat(&world, &[negative(), injection(HARMLESS), twice, rude]);
    for finding in run("review")["findings"].as_array().unwrap() {
        let mark = match finding["path"].as_str().unwrap() {
            "shop/refund.py" => "accept",
            "shop/cart.py" => "dismiss",
            _ => "false-positive",
        };
        run(&format!(
            "mark {} {mark} --reason Checked",
            finding["id"].as_str().unwrap()
        ));
    }
    second_revision(&world);
    seat(&world, &[injection(INJECTION)]);
    assert!(!column(&run("review"), "findings", "mark").contains(&"null".to_owned()));

    let store = Connection::open(world.home.join("state/swisscheese.db")).unwrap();
    move_root(&store, world.repo.to_str().unwrap(), STORED_ROOT);
    store
        .execute("VACUUM INTO ?", [fixture().to_str()])
        .unwrap();
}

/// The second revision with the old store. Unless `is_in_place`, the repository is no longer where
/// the store says.
fn upgraded(is_in_place: bool) -> World {
    let world = first_revision();
    second_revision(&world);
    seat(&world, &[]);
    let path = world.home.join("state/swisscheese.db");
    std::fs::copy(fixture(), &path).unwrap();
    if is_in_place {
        move_root(
            &Connection::open(path).unwrap(),
            STORED_ROOT,
            world.repo.to_str().unwrap(),
        );
    }
    world
}

/// Each finding's file with its mark, in the order of the files.
fn marks(report: &Value) -> Vec<String> {
    let describe = |finding: &Value| {
        let mark = match finding["lapsed_mark"]["mark"].as_str() {
            Some(mark) => format!("lapsed {mark} {}", finding["lapsed_mark"]["reason"]),
            None => format!(
                "{} {}",
                finding["mark"].as_str().unwrap_or("none"),
                finding["mark_reason"]
            ),
        };
        format!("{}: {mark}", finding["path"].as_str().unwrap())
    };
    let mut marks: Vec<String> = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect();
    // The built-in rules report the injection too, and nobody has marked that.
    marks.retain(|mark| mark != "shop/coupons.py: none null");
    marks.sort();
    marks
}

const MARKS: [&str; 5] = [
    "shop/cart.py: dismiss \"Checked\"",
    "shop/coupons.py: lapsed false-positive \"Checked\"",
    "shop/keys.py: false-positive \"Checked\"",
    "shop/refund.py: accept \"Checked\"",
    "shop/text.py: false-positive \"Checked\"",
];

#[test]
fn old_marks_keep_counting_in_a_new_review_except_on_a_rewritten_line() {
    assert_eq!(marks(&upgraded(true).json("review", 0)), MARKS);
}

#[test]
fn old_runs_show_their_marks_without_their_repository() {
    assert_eq!(marks(&upgraded(false).latest()), MARKS);
}

#[test]
fn an_old_mark_on_a_hidden_value_lapses_when_that_value_changes() {
    let world = upgraded(true);
    world.commit(&[("shop/keys.py", "API_KEY = \"q7Lm2Xv9Rt4Bn8Kd\"\n")]);
    assert_eq!(
        marks(&world.json("review", 0))[2],
        "shop/keys.py: lapsed false-positive \"Checked\""
    );
}

#[test]
fn an_old_mark_whose_function_cannot_be_recovered_stays_visible() {
    let world = upgraded(false);
    world.json("runs", 0);
    move_root(
        &Connection::open(world.home.join("state/swisscheese.db")).unwrap(),
        STORED_ROOT,
        world.repo.to_str().unwrap(),
    );
    assert_eq!(
        marks(&world.json("review", 0))[4],
        "shop/text.py: lapsed false-positive \"Checked\""
    );
}
