//! A kill while code runs, or while a fix is made, leaves nothing behind and loses nothing.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::prover::{Case, SHOWS_NEGATIVE_TOTAL, configure, working_mechanisms, world_with};
use crate::support::world::{PROGRAM, World, eventually};

const KILLS_PER_THREAD: usize = 25;
const MAX_THREADS: usize = 8;

/// A world with a TMPDIR of its own, and a reviewer whose reproduction is `script`.
fn world_that_runs(script: &str) -> Option<World> {
    let mut world = world_with(&[])?;
    let temp = temp_of(&world);
    std::fs::create_dir(&temp).unwrap();
    world.set_env("TMPDIR", temp.to_str().unwrap());
    configure(&world, &[Case::negative_total(&[("repro.py", script)])], "");
    Some(world)
}

fn temp_of(world: &World) -> PathBuf {
    world.home.with_file_name("temp")
}

fn files_in(world: &World, folder: &Path) -> String {
    let args = format!("{} -mindepth 1", folder.display());
    String::from_utf8(world.command("find", &args).output().unwrap().stdout).unwrap()
}

/// The command lines of the processes that work in the world's folders, or name one.
fn processes(world: &World) -> Vec<String> {
    let root = world.home.parent().unwrap();
    let mut found = Vec::new();
    for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        let line = std::fs::read_to_string(entry.path().join("cmdline")).unwrap_or_default();
        let folder = entry.path().join("cwd").read_link().unwrap_or_default();
        if folder.starts_with(root) || line.contains(root.to_str().unwrap()) {
            found.push(line);
        }
    }
    found
}

fn assert_nothing_is_left(world: &World) {
    eventually(
        || processes(world).join("\n"),
        || processes(world).is_empty(),
    );
    let files = || files_in(world, &temp_of(world));
    eventually(files, || files().is_empty());
}

#[test]
fn a_kill_leaves_no_process_and_no_copy_and_a_start_removes_what_a_crash_has_left() {
    let script = "import os, time\nos.mkdir('locked')\nopen('locked/started', 'w')\n\
                  os.chmod('locked', 0o500)\ntime.sleep(120)\n";
    let Some(world) = world_that_runs(script) else {
        return;
    };
    world.write(&[
        ("../temp/swisscheese-dead/in-use", ""),
        ("../temp/swisscheese-live/in-use", ""),
    ]);
    let live = temp_of(&world).join("swisscheese-live");
    let lock = File::open(live.join("in-use")).unwrap();
    lock.lock().unwrap();
    let files = || files_in(&world, &temp_of(&world));

    let mut review = world.start("review");
    eventually(files, || files().contains("started"));
    review.kill().unwrap();
    review.wait().unwrap();

    // This fails if it has been removed.
    std::fs::remove_dir_all(live).unwrap();
    assert_nothing_is_left(&world);
}

/// Kills a command at a random moment after one of `steps`, which are parts of its progress lines.
/// Returns those lines, and counts the kill unless the command had ended by then.
fn kill(world: &World, args: &str, steps: &[&str], kills: &AtomicUsize) -> String {
    let step = fastrand::choice(steps).unwrap();
    let mut child = world
        .command(PROGRAM, args)
        .stdout(Stdio::null())
        .stderr(File::create(world.home.join("progress")).unwrap())
        .spawn()
        .unwrap();
    let started = Instant::now();
    let progress = || world.read("progress");
    eventually(progress, || !progress().is_empty());
    // The time that it takes to start tells how fast this machine is.
    let wait = started.elapsed().mul_f64(1.5 * fastrand::f64());
    eventually(progress, || progress().contains(step));
    let deadline = Instant::now() + wait;
    while Instant::now() < deadline && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(2));
    }
    child.kill().unwrap();
    if child.wait().unwrap().code().is_none() {
        let number = kills.fetch_add(1, Ordering::Relaxed) + 1;
        eprintln!("kill {number}: {}", progress().lines().last().unwrap());
    }
    assert_nothing_is_left(world);
    progress()
}

/// Returns the finding, once the review has been resumed.
fn kill_a_review(world: &World, kills: &AtomicUsize) -> Value {
    let steps = ["ann: done", "writing a test"];
    let progress = kill(world, "review", &steps, kills);

    let report = world.latest_report();
    let stored = &report["findings"][0];
    assert_eq!(stored["status"], "open", "{report}");
    if progress.contains(": reproduced") {
        assert_eq!(stored["proof"]["outcome"], "reproduced", "{report}");
    }
    assert_ne!(stored["proof"]["outcome"], "not-reproduced", "{report}");
    let resume = format!("review --resume {}", report["run"].as_str().unwrap());
    let finding = world.json(&resume, 0)["findings"][0].clone();
    assert_eq!(finding["proof"]["outcome"], "reproduced", "{finding}");
    finding
}

fn kill_a_fix(world: &World, kills: &AtomicUsize, finding: &Value) {
    let id = finding["id"].as_str().unwrap();
    assert_eq!(world.run(&format!("mark {id} accept")).code, 0);
    let steps = ["is editing", "running the reproductions", "is reviewing"];
    kill(world, "fix --apply", &steps, kills);

    let stored = &world.latest_report()["findings"][0];
    assert!(stored["mark"].is_string(), "{stored}");
    assert_eq!(stored["proof"], finding["proof"]);
    assert_eq!(stored["status"], "open");
    let last = world.run("fix --last --format json");
    let fix: Value = serde_json::from_str(&last.stdout).unwrap_or_default();
    assert_ne!(fix["state"], "running");
    if last.code == 0 || fix["verdict"] == "works" {
        // The kill may come after the last check is stored, and before the end of the fix is.
        assert_eq!(fix["holes"], serde_json::json!([]), "{fix}");
        assert_eq!(fix["findings"][0]["status"], "fixed", "{fix}");
        assert_eq!(fix["findings"][0]["evidence"]["kind"], "reproduction");
    }
    if world.git("status --porcelain").is_empty() {
        let again = if last.code == 0 { "--last" } else { "" };
        world.json(&format!("fix --apply {again}"), 0);
    } else {
        assert_eq!(last.code, 0, "{fix}");
    }
    let changes = world.git("status --porcelain");
    let changes: Vec<&str> = changes.lines().map(str::trim).collect();
    assert_eq!(changes, ["M shop/cart.py", "M shop/text.py"]);
    assert!(
        world
            .read("../repo/shop/cart.py")
            .contains("max(0, amount - discount)")
    );
}

fn kill_repeatedly(kills: &AtomicUsize, wanted: usize) {
    while kills.load(Ordering::Relaxed) < wanted {
        let Some(mut world) = world_that_runs(SHOWS_NEGATIVE_TOTAL) else {
            return;
        };
        world.set_env(
            "SWISSCHEESE_SANDBOX",
            fastrand::choice(working_mechanisms()).unwrap(),
        );
        let finding = kill_a_review(&world, kills);
        kill_a_fix(&world, kills, &finding);

        assert_nothing_is_left(&world);
        assert_eq!(files_in(&world, &world.home.join("state/scratch")), "");
        let store = rusqlite::Connection::open(world.home.join("state/swisscheese.db")).unwrap();
        let integrity = store.query_row("PRAGMA integrity_check", [], |row| row.get(0));
        assert_eq!(integrity, Ok("ok".to_owned()));
    }
}

/// `SWISSCHEESE_KILLS` sets how many commands are killed.
#[test]
fn a_kill_at_any_moment_of_proving_or_fixing_loses_nothing_and_clears_nothing() {
    let wanted: usize = std::env::var("SWISSCHEESE_KILLS").map_or(2, |text| text.parse().unwrap());
    let kills = AtomicUsize::new(0);
    std::thread::scope(|scope| {
        for _ in 0..wanted.div_ceil(KILLS_PER_THREAD).min(MAX_THREADS) {
            scope.spawn(|| kill_repeatedly(&kills, wanted));
        }
    });
}
