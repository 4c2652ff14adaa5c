//! Calls that go through PostgreSQL to workers. `tests/postgres.py` starts one for these tests.

use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::forge::{Forge, Kind};
use super::server::{Daemon, Server};
use super::world::{column, eventually, is_alive, negative, says};

/// The option that names a new, empty database.
fn database() -> String {
    let url = std::env::var("TEST_POSTGRES").expect("run these tests through tests/postgres.py");
    let name = format!("test{}", fastrand::u64(..));
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut connection = PgConnection::connect(&url).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}")))
            .execute(&mut connection)
            .await
            .unwrap();
    });
    format!("--postgres {}/{name}", url.rsplit_once('/').unwrap().0)
}

/// It has a folder of its own, and so no clone and no store.
fn worker(forge: &Forge, args: &str) -> Daemon {
    let folder = forge
        .world
        .home
        .join(format!("worker{}", fastrand::u64(..)));
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(
        folder.join("config.toml"),
        forge.world.read("state/config.toml"),
    )
    .unwrap();
    Daemon::start(
        &forge.world,
        &format!("worker {args}"),
        &[("SWISSCHEESE_HOME", folder.to_str().unwrap())],
        "taking calls",
    )
}

fn with_oli(script: &str) -> Forge {
    let forge = Forge::new(Kind::GitHub, script);
    std::fs::copy(forge.world.home.join("ann"), forge.world.home.join("oli")).unwrap();
    forge.world.also(&format!(
        "[[reviewer]]\nname = 'oli'\nagent = 'command'\ncommand = ['sh', {:?}]",
        forge.world.home.join("oli")
    ));
    forge
}

#[test]
fn a_worker_fetches_the_commit_and_takes_only_calls_for_what_it_has() {
    let forge = with_oli(&format!(
        "grep -q Welcome \"$(field checkout)/shop/text.py\" || exit 1\n{}cover",
        says(&negative())
    ));
    let postgres = database();
    let (server, first) = (
        Server::start(&forge, &postgres),
        worker(&forge, &format!("{postgres} --reviewer ann")),
    );
    eventually(
        || forge.world.latest()["reviewers"].to_string(),
        || column(&forge.world.latest(), "reviewers", "status") == ["done", "running"],
    );
    first.terminate();
    first.ends_well();
    assert!(forge.world.requests("oli").is_empty());
    let _second = worker(&forge, &postgres);
    server.job(&forge, "done");
    assert_eq!(
        forge.world.latest()["findings"][0]["sources"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    assert!(
        forge.world.requests("ann")[0]["checkout"]
            .as_str()
            .unwrap()
            .contains("/worker")
    );
}

#[test]
fn text_that_is_left_over_on_a_worker_is_followed_up() {
    let script = format!(
        "if [ $(field task) = review ]; then echo 'It can go negative'; cover; else {} fi",
        says(&negative())
    );
    let forge = Forge::new(Kind::GitHub, &script);
    let postgres = database();
    let server = Server::start(&forge, &postgres);
    let _worker = worker(&forge, &postgres);
    server.job(&forge, "done");
    assert_eq!(
        forge.world.requests("ann")[1]["corrections"][0]["finding"],
        "It can go negative"
    );
    assert_eq!(
        column(&forge.world.latest(), "findings", "claim"),
        ["The total can go negative"]
    );
}

#[test]
fn the_call_of_a_dead_worker_goes_to_another_and_its_findings_count_once() {
    let (forge, postgres) = (
        Forge::new(Kind::GitLab, &(says(&negative()) + "wait_for_gate; cover")),
        database(),
    );
    let (server, first) = (
        Server::start(&forge, &format!("{postgres} --post")),
        worker(&forge, &postgres),
    );
    eventually(
        || first.log(),
        || forge.world.latest()["findings"][0].is_object(),
    );
    drop(first);
    forge.world.open_gate();
    let _second = worker(&forge, &postgres);
    server.job(&forge, "done");
    let report = forge.world.latest();
    assert_eq!(
        (
            forge.posted().0.len(),
            report["findings"][0]["sources"].as_array().unwrap().len()
        ),
        (1, 1)
    );
    assert!(
        report["warnings"].to_string().contains("a worker was lost")
            && forge.world.requests("ann").len() == 2
    );
}

#[test]
fn what_one_worker_has_spent_stops_the_call_of_another() {
    let usage = says(&serde_json::json!({"type": "usage", "input_tokens": 60_000}));
    let (forge, postgres) = (
        with_oli(&format!("{usage}wait_for_gate; cover")),
        database(),
    );
    forge.world.also("[budget]\nrun_tokens = 100_000");
    let _workers =
        ["ann", "oli"].map(|name| worker(&forge, &format!("{postgres} --reviewer {name}")));
    let (server, statuses) = (Server::start(&forge, &postgres), || {
        column(&forge.world.latest(), "reviewers", "status")
    });
    let alive = || {
        ["ann.pid", "oli.pid"]
            .iter()
            .filter(|file| is_alive(&forge.world.read(file)))
            .count()
    };
    eventually(
        || format!("{:?}", statuses()),
        || statuses().contains(&"over-budget".into()) && alive() == 1,
    );
    forge.world.open_gate();
    assert!(
        server.job(&forge, "failed")["detail"]
            .as_str()
            .unwrap()
            .contains("run_tokens")
    );
}
