//! Nothing that was confirmed is lost: not to a kill, to pruning, to damage or to an upgrade.

use std::io::Read;
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use serde_json::{Value, json};

use super::forge::{Forge, Kind};
use super::terminal::Terminal;
use super::world::{PROGRAM, World, column, negative, says};

fn database(world: &World) -> rusqlite::Connection {
    rusqlite::Connection::open(world.home.join("state/swisscheese.db")).unwrap()
}

/// `SWISSCHEESE_KILLS` sets how many runs are killed.
#[test]
fn a_kill_at_any_moment_loses_nothing_that_was_shown_or_confirmed() {
    let (world, mut chance) = (World::new(), fastrand::Rng::with_seed(1));
    world.panel(
        "",
        &[
            ("ann", &(says(&negative()) + "sleep 0.1; cover")),
            ("oli", "sleep 0.2; cover"),
        ],
    );
    let started = Instant::now();
    let id = column(&world.json("review", 0), "findings", "id").remove(0);
    let (span, first) = (
        started.elapsed(),
        world.latest()["run"].as_str().unwrap().to_owned(),
    );
    for round in 0..std::env::var("SWISSCHEESE_KILLS").map_or(20, |number| number.parse().unwrap())
    {
        world.git(&format!("checkout -qb b{round}"));
        let before = world.latest()["run"].clone();
        let mut review = world
            .command(PROGRAM, "review --format jsonl")
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut mark = world.start(&format!("mark {id} accept --reason r{round}"));
        std::thread::sleep(span.mul_f64(chance.f64()));
        let _ = (review.kill(), mark.kill(), review.wait());
        if mark.wait().unwrap().success() {
            assert_eq!(
                world.json(&format!("show {first}"), 0)["findings"][0]["mark_reason"],
                format!("r{round}")
            );
        }
        let (mut shown, report) = (String::new(), world.latest());
        review
            .stdout
            .take()
            .unwrap()
            .read_to_string(&mut shown)
            .unwrap();
        if report["run"] == before {
            assert_eq!(shown, "");
            continue;
        }
        assert!(
            world.run("show --format jsonl").stdout.starts_with(&shown),
            "{shown}"
        );
        assert!(!shown.contains("finding-emitted") || report["findings"][0].is_object());
        for (status, detail) in column(&report, "reviewers", "status").iter().zip(column(
            &report,
            "reviewers",
            "detail",
        )) {
            let is_interrupted = status == "failed"
                && detail.contains("interrupted")
                && report["holes"][0].is_string();
            assert!(status == "done" || is_interrupted, "{report}");
        }
        let resumed = world.json(
            &format!("review --resume {}", report["run"].as_str().unwrap()),
            0,
        );
        assert_eq!(
            (column(&resumed, "findings", "status"), &resumed["holes"]),
            (vec!["open".into()], &json!([]))
        );
    }
    assert_eq!(
        database(&world).query_row("PRAGMA integrity_check", [], |row| row.get(0)),
        Ok("ok".to_owned())
    );
}

#[test]
fn pruning_keeps_the_scores_and_what_a_later_run_carries() {
    let world = World::new();
    world.panel("", &[("ann", &(says(&negative()) + "cover"))]);
    let run = || world.json("review", 0)["run"].as_str().unwrap().to_owned();
    let gone = run();
    world.run(&format!(
        "mark {} dismiss",
        column(&world.latest(), "findings", "id")[0]
    ));
    world.similar_branch("other");
    let origin = run();
    database(&world)
        .execute(
            "UPDATE run SET started_at = started_at - 100 * 86400000",
            [],
        )
        .unwrap();
    world.commit(&[("shop/text.py", "GREETING = 'Hi'\n")]);
    let (latest, stats) = (run(), world.json("stats", 0));
    assert_eq!(
        world.json("prune --before 90d", 0)["runs"],
        json!([]),
        "the marked branch is still there"
    );
    world.git("tag deleted feature");
    world.git("branch -D feature");
    assert_eq!(
        [" --dry-run", ""]
            .map(|more| world.json(&format!("prune --before 90d{more}"), 0)["runs"].clone()),
        [json!([gone]), json!([gone])]
    );
    assert_eq!(
        (
            column(&world.json("runs", 0), "runs", "run"),
            world.json("stats", 0)
        ),
        (vec![latest, origin], stats)
    );
    assert!(!world.home.join("state/runs").join(&gone).exists());
    assert_eq!(
        column(&world.json("review", 0), "findings", "history"),
        ["carried"]
    );
    assert!(
        world
            .run(&format!("show {gone}"))
            .stderr
            .contains("was pruned")
    );
    world.git("checkout -qb feature deleted");
    assert_eq!(
        world.json("review", 0)["findings"][0]["claim"],
        negative()["claim"],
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
        assert!(
            ran.code == 2 && ran.stderr.contains("move it aside"),
            "{command}: {}",
            ran.stderr
        );
    }
    assert_eq!(std::fs::read(&path).unwrap(), bytes);
}

/// What each command prints of a store, for a while yet.
fn readings(world: &World) -> Value {
    let runs = column(&world.json("runs", 0), "runs", "run")
        .into_iter()
        .map(|run| format!("show {run}"));
    let commands = runs.chain(["runs", "stats --since 2020-01", "mutes"].map(String::from));
    let mut readings: serde_json::Map<_, _> = commands
        .map(|command| (command.clone(), world.json(&command, 0)))
        .collect();
    readings.insert(
        "watch status".into(),
        serde_json::from_str(&world.run("watch status --format json").stdout).unwrap(),
    );
    readings.into()
}

/// Fields may have been added since.
fn assert_holds(now: &Value, then: &Value, at: &str) {
    match then {
        Value::Object(fields) => fields
            .iter()
            .for_each(|(name, value)| assert_holds(&now[name], value, &format!("{at}.{name}"))),
        Value::Array(items) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{at}");
            items
                .iter()
                .enumerate()
                .for_each(|(nth, item)| assert_holds(&now[nth], item, &format!("{at}.{nth}")));
        }
        _ => assert_eq!(now, then, "{at}"),
    }
}

fn assert_opens_whole(store: &Path) {
    let world = World::new();
    std::fs::copy(store, world.home.join("state/swisscheese.db")).unwrap();
    let then: Value =
        serde_json::from_slice(&std::fs::read(store.with_extension("json")).unwrap()).unwrap();
    assert_holds(&readings(&world), &then, &store.display().to_string());
}

#[test]
fn the_store_of_every_release_opens_whole() {
    let paths = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/stores")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let stores: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "db"))
        .collect();
    stores.iter().for_each(|store| assert_opens_whole(store));
    let latest: u32 = {
        let world = World::new();
        world.run("runs");
        database(&world)
            .query_row("PRAGMA user_version", [], |row| row.get(0))
            .unwrap()
    };
    assert!(
        stores
            .iter()
            .any(|store| store.ends_with(format!("{latest}.db"))),
        "add one with SWISSCHEESE_KEEP=tests/stores/{latest}.db"
    );
}

/// `SWISSCHEESE_KEEP` names a new file for it, which makes it a fixture.
#[test]
fn a_populated_store_opens_whole_elsewhere() {
    let stance = |position| {
        format!(
            r#"printf %s "$request" | grep -oE '"id":"f[a-z0-9]+","' | cut -d'"' -f4 | sed 's/.*/{{"type":"stance","finding":"&","position":"{position}","argument":"See line 2"}}/'"#
        )
    };
    let mut critical = negative();
    critical["severity"] = "critical".into();
    let usage = says(&json!({"type": "usage", "input_tokens": 900, "cost_usd": 0.25}));
    let ann = format!(
        "[ $(field task) = review ] && {}{usage}{}\ncover",
        says(&critical),
        stance("agree")
    );
    let forge = Forge::new(Kind::GitHub, "");
    let (world, settings) = (&forge.world, forge.world.read("state/config.toml"));
    world.panel(
        "debate = 'auto'\nsandbox = 'off'",
        &[
            ("ann", &ann),
            ("oli", &format!("{}\ncover", stance("challenge"))),
        ],
    );
    world.also(&settings[settings.find("[[forge]]").unwrap()..]);
    world.run("watch --once --post");
    world.run(&format!(
        "mark {} accept --reason Seen",
        column(&world.latest(), "findings", "id")[0]
    ));
    let mut terminal = Terminal::open(world, "show");
    terminal.see("The total can go negative");
    terminal.press("GcIs this wanted?\x13");
    terminal.see("Is this wanted?");
    super::world::eventually(
        || world.latest().to_string(),
        || world.latest()["comments"][0].is_object(),
    );
    drop(terminal);
    forge.push("new.py", "x = 1\n");
    world.run("watch --once");
    world.edit("oli", "\ncover", "\nexit 1");
    world.run("-C ../repo review");
    let store = std::env::var_os("SWISSCHEESE_KEEP").map_or(world.home.join("copy.db"), Into::into);
    database(world)
        .execute("VACUUM INTO ?", [store.to_str()])
        .unwrap();
    std::fs::write(
        store.with_extension("json"),
        format!("{}\n", readings(world)),
    )
    .unwrap();
    assert!(
        world.json("runs", 0)["runs"][2].is_object()
            && readings(world).to_string().contains("See line 2")
    );
    assert_opens_whole(&store);
}
