//! Calls that go through PostgreSQL to workers. `tests/postgres.py` starts one for these tests.

use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::support::forge::{Forge, Kind};
use crate::support::output::assert_contains;
use crate::support::prover::add_prover;
use crate::support::server::{Daemon, Server};
use crate::support::world::{column, eventually, is_alive, negative_total_finding, print_record};

/// Creates an empty database, and returns the option that names it.
fn create_database() -> String {
    let url = std::env::var("TEST_POSTGRES").expect("run these tests through tests/postgres.py");
    let name = format!("test{}", fastrand::u64(..));
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut connection = PgConnection::connect(&url).await.unwrap();
        let statement = sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}")));
        statement.execute(&mut connection).await.unwrap();
    });

    let (server, _) = url.rsplit_once('/').unwrap();
    format!("--postgres {server}/{name}")
}

/// Starts a worker with a folder of its own, so that it has no clone and no store.
fn start_worker(forge: &Forge, args: &str) -> Daemon {
    start_worker_with(forge, args, &forge.world.read("state/config.toml"), &[])
}

/// Starts a worker that has a sandbox and takes only reproductions, of `repository`.
fn start_runner(forge: &Forge, postgres: &str, repository: &str) -> Daemon {
    let config = forge.world.read("state/config.toml");
    let config = config
        .replace("sandbox = 'off'", "")
        .replace("[proof]", &format!("[proof.repository.'{repository}']"));
    let env = [
        ("SWISSCHEESE_SANDBOX", "bubblewrap"),
        ("PATH", "/usr/bin:/bin"),
    ];
    start_worker_with(forge, &format!("{postgres} --reviewer none"), &config, &env)
}

fn start_worker_with(forge: &Forge, args: &str, config: &str, env: &[(&str, &str)]) -> Daemon {
    let folder = forge
        .world
        .home
        .join(format!("worker{}", fastrand::u64(..)));
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("config.toml"), config).unwrap();
    let home = [("SWISSCHEESE_HOME", folder.to_str().unwrap())];

    Daemon::start(
        &forge.world,
        &format!("worker {args}"),
        &[env, &home].concat(),
        "taking calls",
    )
}

/// A GitHub whose reviewers, `ann` and `oli`, both run `script`.
fn forge_with_two_reviewers(script: &str) -> Forge {
    let forge = Forge::new(Kind::GitHub, script);
    let oli = forge.world.home.join("oli");
    std::fs::copy(forge.world.home.join("ann"), &oli).unwrap();
    forge.world.append_config(&format!(
        "[[reviewer]]\nname = 'oli'\nagent = 'command'\ncommand = ['sh', {oli:?}]"
    ));
    forge
}

/// How many of the two reviewers have a running process.
fn running_reviewers(forge: &Forge) -> usize {
    let pids = [forge.world.read("ann.pid"), forge.world.read("oli.pid")];
    pids.iter().filter(|pid| is_alive(pid)).count()
}

#[test]
fn a_worker_fetches_the_commit_and_takes_only_the_tasks_of_its_reviewers() {
    let forge = forge_with_two_reviewers(&format!(
        "grep -q Welcome \"$(field checkout)/shop/text.py\" || exit 1\n{}cover",
        print_record(&negative_total_finding())
    ));
    let postgres = create_database();
    let server = Server::start(&forge, &postgres);

    let first = start_worker(&forge, &format!("{postgres} --reviewer ann"));
    eventually(
        || forge.world.latest_report()["reviewers"].to_string(),
        || column(&forge.world.latest_report(), "reviewers", "status") == ["done", "running"],
    );
    first.terminate();
    first.expect_clean_exit();
    assert!(forge.world.requests("oli").is_empty());

    let _second = start_worker(&forge, &postgres);
    server.wait_for_job(&forge, "done");
    let finding = &forge.world.latest_report()["findings"][0];
    assert_eq!(finding["sources"].as_array().unwrap().len(), 2);
    let request = &forge.world.requests("ann")[0];
    assert_contains(request["checkout"].as_str().unwrap(), "/worker");
}

#[test]
fn text_that_is_left_over_on_a_worker_is_followed_up() {
    let script = format!(
        "if [ $(field task) = review ]; then echo 'It can go negative'; cover; else {} fi",
        print_record(&negative_total_finding())
    );
    let forge = Forge::new(Kind::GitHub, &script);
    let postgres = create_database();
    let server = Server::start(&forge, &postgres);

    let _worker = start_worker(&forge, &postgres);
    server.wait_for_job(&forge, "done");

    let correction = &forge.world.requests("ann")[1]["corrections"][0];
    assert_eq!(correction["finding"], "It can go negative");
    assert_eq!(
        column(&forge.world.latest_report(), "findings", "claim"),
        ["The total can go negative"]
    );
}

#[test]
fn the_task_of_a_dead_worker_goes_to_another_and_its_findings_count_once() {
    let forge = Forge::new(
        Kind::GitLab,
        &(print_record(&negative_total_finding()) + "wait_for_gate; cover"),
    );
    let postgres = create_database();
    let server = Server::start(&forge, &format!("{postgres} --post"));
    let first = start_worker(&forge, &postgres);
    eventually(
        || first.log(),
        || forge.world.latest_report()["findings"][0].is_object(),
    );

    drop(first);
    forge.world.open_gate();
    let _second = start_worker(&forge, &postgres);
    server.wait_for_job(&forge, "done");

    let report = forge.world.latest_report();
    let sources = report["findings"][0]["sources"].as_array().unwrap();
    assert_eq!(sources.len(), 1);
    assert_eq!(forge.line_comments().len(), 1);
    assert_contains(&report["warnings"].to_string(), "a worker was lost");
    assert_eq!(forge.world.requests("ann").len(), 2);
}

#[test]
fn what_one_worker_has_spent_stops_the_task_of_another() {
    let usage = print_record(&serde_json::json!({"type": "usage", "input_tokens": 60_000}));
    let forge = forge_with_two_reviewers(&format!("{usage}wait_for_gate; cover"));
    let postgres = create_database();
    // With few turns each task reserves little, so that both run at once.
    forge
        .world
        .append_config("[budget]\nrun_tokens = 100_000\nmax_turns = 2");
    let _ann = start_worker(&forge, &format!("{postgres} --reviewer ann"));
    let _oli = start_worker(&forge, &format!("{postgres} --reviewer oli"));

    let server = Server::start(&forge, &postgres);
    let statuses = || column(&forge.world.latest_report(), "reviewers", "status");

    eventually(
        || format!("{:?}", statuses()),
        || statuses().contains(&"over-budget".into()) && running_reviewers(&forge) == 1,
    );
    forge.world.open_gate();

    let job = server.wait_for_job(&forge, "failed");
    assert_contains(job["detail"].as_str().unwrap(), "run_tokens");
}

/// Serves a pull request with one finding, while a worker may run the code of `repository`. The
/// server itself has no sandbox. Returns the report.
fn report_with_runner_of(repository: &str) -> serde_json::Value {
    let script = print_record(&negative_total_finding()) + "cover";
    let forge = Forge::new(Kind::GitHub, &script);
    add_prover(&forge);
    forge.world.append_config("[proof]\nmode = 'always'");
    let postgres = create_database();
    let _reviewers = start_worker(&forge, &postgres);
    let _runner = start_runner(&forge, &postgres, repository);

    let server = Server::start(&forge, &postgres);
    server.wait_for_job(&forge, "done");
    forge.world.latest_report()
}

#[test]
fn a_worker_runs_the_reproduction_of_a_finding() {
    let proof = &report_with_runner_of("acme/shop")["findings"][0]["proof"];
    assert_eq!(proof["outcome"], "reproduced", "{proof}");
    assert_eq!(proof["base"]["result"], "passed");
}

#[test]
fn a_worker_runs_no_code_that_its_own_settings_do_not_allow() {
    let report = report_with_runner_of("acme/other");
    assert!(report["findings"][0]["proof"].is_null());
    assert_eq!(report["findings"][0]["standing"], true);
    assert_contains(&report.to_string(), "under [proof] for acme/shop");
}
