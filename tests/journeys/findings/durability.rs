//! Nothing that was confirmed is lost: not to a kill, to pruning, to damage or to an upgrade.

use std::io::Read;
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use serde_json::{Value, json};

use crate::support::forge::{Forge, Kind};
use crate::support::terminal::Terminal;
use crate::support::world::{
    PROGRAM, World, column, eventually, negative_total_finding, print_record,
};

/// Opens the store directly.
fn database(world: &World) -> rusqlite::Connection {
    rusqlite::Connection::open(world.home.join("state/swisscheese.db")).unwrap()
}

/// `SWISSCHEESE_KILLS` sets how many runs are killed.
#[test]
fn a_kill_at_any_moment_loses_nothing_that_was_shown_or_confirmed() {
    let world = World::new();
    let mut random = fastrand::Rng::with_seed(1);
    world.configure_panel(
        "",
        &[
            (
                "ann",
                &(print_record(&negative_total_finding()) + "sleep 0.1; cover"),
            ),
            ("oli", "sleep 0.2; cover"),
        ],
    );
    let started = Instant::now();
    let id = column(&world.json("review", 0), "findings", "id").remove(0);
    let review_time = started.elapsed();
    let first = world.latest_report()["run"].as_str().unwrap().to_owned();
    let kills = std::env::var("SWISSCHEESE_KILLS").map_or(20, |number| number.parse().unwrap());

    for round in 0..kills {
        world.git(&format!("checkout -qb b{round}"));
        let before = world.latest_report()["run"].clone();
        let mut review = world
            .command(PROGRAM, "review --format jsonl")
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();

        let mut mark = world.start(&format!("mark {id} accept --reason r{round}"));
        std::thread::sleep(review_time.mul_f64(random.f64()));
        // Either process may have ended already.
        let _ = review.kill();
        let _ = mark.kill();
        review.wait().unwrap();
        if mark.wait().unwrap().success() {
            let report = world.json(&format!("show {first}"), 0);
            assert_eq!(report["findings"][0]["mark_reason"], format!("r{round}"));
        }

        let mut shown = String::new();
        let mut pipe = review.stdout.take().unwrap();
        let report = world.latest_report();
        pipe.read_to_string(&mut shown).unwrap();
        // A review that was killed before it saved its run must have shown nothing.
        if report["run"] == before {
            assert_eq!(shown, "");
            continue;
        }
        let stdout = world.run("show --format jsonl").stdout;
        assert!(stdout.starts_with(&shown), "{stdout}");
        if shown.contains("finding-emitted") {
            assert!(report["findings"][0].is_object());
        }

        let statuses = column(&report, "reviewers", "status");
        let details = column(&report, "reviewers", "detail");
        for (status, detail) in statuses.iter().zip(details) {
            if status != "done" {
                assert_eq!(status, "failed", "{report}");
                assert!(detail.contains("interrupted"), "{report}");
                assert!(report["holes"][0].is_string(), "{report}");
            }
        }

        let run = report["run"].as_str().unwrap();
        let resumed = world.json(&format!("review --resume {run}"), 0);
        assert_eq!(column(&resumed, "findings", "status"), ["open"]);
        assert_eq!(resumed["holes"], json!([]));
    }

    let integrity: String = database(&world)
        .query_row("PRAGMA integrity_check", [], |row| row.get(0))
        .unwrap();

    assert_eq!(integrity, "ok");
}

/// Runs a review, and returns the id of its run.
fn review_run_id(world: &World) -> String {
    world.json("review", 0)["run"].as_str().unwrap().to_owned()
}

#[test]
fn pruning_keeps_the_scores_and_the_findings_that_a_later_run_reuses() {
    let world = World::new();
    world.configure_panel(
        "",
        &[("ann", &(print_record(&negative_total_finding()) + "cover"))],
    );

    let pruned_run = review_run_id(&world);
    let id = column(&world.latest_report(), "findings", "id").remove(0);
    world.run(&format!("mark {id} dismiss"));
    world.similar_branch("other");
    let origin = review_run_id(&world);
    database(&world)
        .execute(
            "UPDATE run SET started_at = started_at - 100 * 86400000",
            [],
        )
        .unwrap();
    world.commit(&[("shop/text.py", "GREETING = 'Hi'\n")]);
    let latest = review_run_id(&world);
    let stats = world.json("stats", 0);
    let pruned = world.json("prune --before 90d", 0);
    assert_eq!(
        pruned["runs"],
        json!([]),
        "the marked branch is still there"
    );

    world.git("tag deleted feature");
    world.git("branch -D feature");
    for args in ["prune --before 90d --dry-run", "prune --before 90d"] {
        assert_eq!(world.json(args, 0)["runs"], json!([pruned_run]), "{args}");
    }

    let runs = world.json("runs", 0);
    assert_eq!(column(&runs, "runs", "run"), [latest, origin]);

    let stats_after = world.json("stats", 0);
    assert_eq!(stats_after, stats);
    assert!(!world.home.join("state/runs").join(&pruned_run).exists());

    let report = world.json("review", 0);
    assert_eq!(column(&report, "findings", "history"), ["carried"]);

    let stderr = world.run(&format!("show {pruned_run}")).stderr;
    assert!(stderr.contains("was pruned"), "{stderr}");

    world.git("checkout -qb feature deleted");
    let report = world.json("review", 0);
    assert_eq!(
        report["findings"][0]["claim"],
        negative_total_finding()["claim"],
        "what was pruned is read again"
    );
}

#[test]
fn damage_inside_the_database_is_reported_and_left_alone() {
    let world = World::new();

    world.run("review");
    let path = world.home.join("state/swisscheese.db");
    let mut bytes = std::fs::read(&path).unwrap();
    bytes[4096..].fill(0xAA);
    std::fs::write(&path, &bytes).unwrap();

    for command in ["review", "runs", "stats", "prune --before 1d"] {
        let ran = world.run(command);

        assert_eq!(ran.code, 2, "{command}: {}", ran.stderr);
        assert!(
            ran.stderr.contains("move it aside"),
            "{command}: {}",
            ran.stderr
        );
    }

    assert_eq!(std::fs::read(&path).unwrap(), bytes);
}

/// What each command that reads the store prints, keyed by its arguments.
fn store_outputs(world: &World) -> Value {
    let mut outputs = json!({});
    for run in column(&world.json("runs", 0), "runs", "run") {
        let command = format!("show {run}");
        outputs[&command] = world.json(&command, 0);
    }
    for command in ["runs", "stats --since 2020-01", "mutes"] {
        outputs[command] = world.json(command, 0);
    }

    let status = world.run("watch status --format json").stdout;
    outputs["watch status"] = serde_json::from_str(&status).unwrap();
    outputs
}

/// Expects `actual` to have all that `expected` has. It may have more fields, added since.
fn assert_includes(actual: &Value, expected: &Value, path: &str) {
    match expected {
        Value::Object(fields) => {
            for (name, value) in fields {
                assert_includes(&actual[name], value, &format!("{path}.{name}"));
            }
        }
        Value::Array(items) => {
            assert_eq!(actual.as_array().map(Vec::len), Some(items.len()), "{path}");
            for (index, item) in items.iter().enumerate() {
                assert_includes(&actual[index], item, &format!("{path}.{index}"));
            }
        }
        _ => assert_eq!(actual, expected, "{path}"),
    }
}

/// Expects a copy of `store` to give the outputs that are saved in the JSON file beside it.
fn assert_opens_intact(store: &Path) {
    let world = World::new();
    std::fs::copy(store, world.home.join("state/swisscheese.db")).unwrap();
    let saved = std::fs::read(store.with_extension("json")).unwrap();
    let expected: Value = serde_json::from_slice(&saved).unwrap();

    assert_includes(
        &store_outputs(&world),
        &expected,
        &store.display().to_string(),
    );
}

#[test]
fn the_store_of_every_release_opens_intact() {
    let paths = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/stores")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let stores: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "db"))
        .collect();

    for store in &stores {
        assert_opens_intact(store);
    }

    let world = World::new();
    world.run("runs");

    let latest: u32 = database(&world)
        .query_row("PRAGMA user_version", [], |row| row.get(0))
        .unwrap();
    assert!(
        stores
            .iter()
            .any(|store| store.ends_with(format!("{latest}.db"))),
        "add one with SWISSCHEESE_KEEP=tests/stores/{latest}.db"
    );
}

/// A script that takes `position` on every finding in its request.
fn stance(position: &str) -> String {
    let ids = r#"printf %s "$request" | grep -oE '"id":"f[a-z0-9]+","' | cut -d'"' -f4"#;
    let record = format!(
        r#"{{"type":"stance","finding":"&","position":"{position}","argument":"See line 2"}}"#
    );
    format!("{ids} | sed 's/.*/{record}/'")
}

/// Set `SWISSCHEESE_KEEP` to a new file to keep the copy, as a fixture for `tests/stores`.
pub fn assert_copy_opens_intact(world: &World) {
    let store = std::env::var_os("SWISSCHEESE_KEEP").map_or(world.home.join("copy.db"), Into::into);
    database(world)
        .execute("VACUUM INTO ?", [store.to_str()])
        .unwrap();
    std::fs::write(
        store.with_extension("json"),
        format!("{}\n", store_outputs(world)),
    )
    .unwrap();
    assert_opens_intact(&store);
}

#[test]
fn a_populated_store_opens_intact_elsewhere() {
    let mut critical = negative_total_finding();
    critical["severity"] = "critical".into();
    let usage = print_record(&json!({"type": "usage", "input_tokens": 900, "cost_usd": 0.25}));
    let ann = format!(
        "[ $(field task) = review ] && {}{usage}{}\ncover",
        print_record(&critical),
        stance("agree")
    );
    let forge = Forge::new(Kind::GitHub, "");
    let world = &forge.world;
    let settings = forge.world.read("state/config.toml");
    world.configure_panel(
        "debate = 'auto'\nsandbox = 'off'",
        &[
            ("ann", &ann),
            ("oli", &format!("{}\ncover", stance("challenge"))),
        ],
    );
    world.append_config(&settings[settings.find("[[forge]]").unwrap()..]);

    world.run("watch --once --post");
    let id = column(&world.latest_report(), "findings", "id").remove(0);
    world.run(&format!("mark {id} accept --reason Seen"));
    let mut terminal = Terminal::open(world, "show");
    terminal.wait_for_text("The total can go negative");

    terminal.press("GcIs this wanted?\x13");
    terminal.wait_for_text("Is this wanted?");
    eventually(
        || world.latest_report().to_string(),
        || world.latest_report()["comments"][0].is_object(),
    );

    drop(terminal);
    forge.push("new.py", "x = 1\n");
    world.run("watch --once");
    world.edit("oli", "\ncover", "\nexit 1");
    world.run("-C ../repo review");
    let runs = world.json("runs", 0);
    assert!(runs["runs"][2].is_object());
    assert!(store_outputs(world).to_string().contains("See line 2"));
    assert_copy_opens_intact(world);
}
