//! Each mechanism of the sandbox, tried by scripts on files that the tests make.
//!
//! A machine may lack a mechanism, and its tests then say so and pass. `tests/live` requires both
//! of Linux's, and also tries the network.

use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::support::world::{World, column, eventually, is_alive};

/// Pieces of what `doctor` says when this machine does not have a mechanism.
const UNAVAILABLE: [&str; 5] = [
    "not on PATH",
    "(bwrap: ",
    "has no Landlock",
    "needs Linux",
    "is missing",
];

/// A world whose reviewers run under `mechanism`, if this machine has it.
///
/// Landlock is kept to what Ubuntu 24.04 has.
fn confined_by(mechanism: &str) -> Option<World> {
    let mut world = World::new();
    world.set_env("SWISSCHEESE_SANDBOX", mechanism);
    world.set_env("SWISSCHEESE_LANDLOCK_ABI", "4");
    world.set_env(
        "PATH",
        &format!("{}:/usr/bin:/bin", world.home.join("bin").display()),
    );

    let doctor = world.json("doctor", 0);
    let fault = &doctor["sandbox"]["fault"];
    let cause = fault["cause"].as_str().unwrap_or_default();
    if UNAVAILABLE.iter().any(|words| cause.contains(words)) {
        eprintln!("skipped: {cause}");
        return None;
    }
    assert_eq!(*fault, Value::Null);
    Some(world)
}

/// A world for each mechanism that this machine has.
fn each_mechanism() -> impl Iterator<Item = World> {
    let names: &[&str] = if cfg!(target_os = "macos") {
        &["seatbelt"]
    } else {
        &["bubblewrap", "landlock"]
    };
    names.iter().filter_map(|name| confined_by(name))
}

/// Why a reviewer that runs `script` has failed.
fn failure_of(world: &World, script: &str, limits: &str) -> String {
    let command = serde_json::json!(["/bin/sh", "-c", script]);
    world.configure(&format!(
        "[review]\nsandbox = 'require'\nrules = false\n[sandbox]\n{limits}\n\
         [[reviewer]]\nname = 'ann'\nagent = 'command'\ncommand = {command}"
    ));
    let report = world.json("review", 3);
    assert_eq!(column(&report, "reviewers", "sandboxed"), ["true"]);
    column(&report, "reviewers", "detail").remove(0)
}

#[test]
fn a_command_cannot_touch_the_home_and_its_failure_names_the_settings_to_change() {
    for world in each_mechanism() {
        let private = world.home.join("private");
        std::fs::write(&private, "mine").unwrap();
        let mode = || private.metadata().unwrap().permissions().mode();
        let mode_before = mode();
        let script = format!(
            "file={private:?}
             {{ seen=$(cat $file); chmod 0 $file; echo theirs >> $file; }} 2>/dev/null
             echo kept > note && echo too > $TMPDIR/note &&
                 echo \"Saw <$seen> $(cat note) $(cat $TMPDIR/note)\" >&2
             exit 1"
        );
        let reason = failure_of(&world, &script, "");

        assert!(reason.contains("Saw <> kept too"), "{reason}");
        assert!(reason.contains("`read`"), "{reason}");
        assert!(reason.contains("`hosts`"), "{reason}");
        assert_eq!(world.read("private").as_str(), "mine");
        assert_eq!(mode(), mode_before);
    }
}

#[test]
fn a_reviewer_is_stopped_at_each_limit() {
    let cases = [
        (
            "memory_mb = 30",
            "kept=$(head -c 60000000 /dev/zero | tr '\\0' x); sleep 600",
            "30 MB of memory",
        ),
        (
            "processes = 10",
            "for n in 1 2 3 4 5 6 7 8 9 10 11 12; do (sleep 600 &); done; sleep 600",
            "10 processes",
        ),
        (
            "disk_mb = 2",
            "for to in a $TMPDIR/b $HOME/c; do head -c 900000 /dev/urandom > $to; done; sleep 600",
            "2 MB of disk",
        ),
        (
            "disk_mb = 2",
            "head -c 9000000 /dev/urandom > a",
            "2 MB of disk",
        ),
    ];

    for world in each_mechanism() {
        for (limit, script, words) in cases {
            // Only Linux gives orphans to the supervisor.
            if script.contains('&') && !cfg!(target_os = "linux") {
                continue;
            }
            let reason = failure_of(&world, script, limit);

            assert!(
                reason.contains(&format!("the sandbox stopped it at its limit of {words}")),
                "{reason}"
            );
        }
    }
}

#[test]
fn under_landlock_a_process_that_leaves_its_parent_group_and_environment_is_still_ended() {
    let Some(world) = confined_by("landlock") else {
        return;
    };
    let script = "(env -i setsid sh -c 'echo $$ > pid; exec sleep 600' >/dev/null 2>&1 &)
                  until [ -s pid ]; do sleep 0.05; done; echo \"Left <$(cat pid)>\" >&2; exit 1";
    let reason = failure_of(&world, script, "");
    let pid = reason.split(['<', '>']).nth(1).unwrap();

    eventually(|| reason.clone(), || !is_alive(pid));
}

#[test]
fn where_bubblewrap_is_refused_doctor_names_landlock_and_what_it_leaves_open() {
    let Some(mut world) = confined_by("landlock") else {
        return;
    };
    world.set_env("SWISSCHEESE_SANDBOX", "");
    world.install(
        "bwrap",
        "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1",
    );

    let text = world.run("doctor").stdout;

    for words in [
        "Landlock with seccomp (setting: ",
        "allows    sending signals",
        "uid map: Permission denied",
    ] {
        assert!(text.contains(words), "{text}");
    }
}

#[test]
fn a_mechanism_that_runs_its_program_and_confines_nothing_is_not_relied_on() {
    let mut world = World::new();
    world.set_env("SWISSCHEESE_SANDBOX", "bubblewrap");
    world.install(
        "bwrap",
        r#"while [ "$1" != -- ]; do shift; done; shift 4; exec "$@""#,
    );

    let sandbox = &world.json("doctor", 0)["sandbox"];

    assert_eq!(
        sandbox["fault"]["cause"],
        "bubblewrap does not work here (a forbidden file could be read)"
    );
    assert_eq!(sandbox["mechanism"], Value::Null);
}

#[test]
fn an_unknown_mechanism_is_named_with_the_known_ones() {
    let mut world = World::new();
    world.set_env("SWISSCHEESE_SANDBOX", "docker");

    let stdout = world.run("doctor").stdout;

    assert!(
        stdout.contains("set it to bubblewrap, landlock or seatbelt"),
        "{stdout}"
    );
}

/// Makes Codex the only reviewer, with the sandbox in `mode` and the paths in `read` readable.
///
/// The script that stands in for Codex needs the files beside it, which hold its version and help.
fn configure_codex(world: &World, mode: &str, read: &str) {
    world.configure(&format!(
        "[review]\nsandbox = '{mode}'\n[[reviewer]]\nname = 'real'\n\
         agent = 'codex'\nread = [{read}]"
    ));
}

#[test]
fn an_agent_that_cannot_start_in_the_sandbox_runs_without_it_unless_one_is_required() {
    let Some(world) = each_mechanism().next() else {
        return;
    };
    world.install_codex();
    configure_codex(&world, "auto", "");

    let report = world.json("review", 0);
    assert_eq!(column(&report, "reviewers", "sandboxed")[0], "false");
    let warnings = report["warnings"].to_string();
    assert!(
        warnings.contains("it runs without a sandbox: it does not start in"),
        "{warnings}"
    );

    configure_codex(&world, "require", "");
    let report = world.json("review --full", 3);
    let detail = &column(&report, "reviewers", "detail")[0];
    assert!(detail.contains("under `read`"), "{detail}");
}

#[test]
fn an_agent_that_is_logged_in_only_outside_the_sandbox_fails_with_that_reason() {
    let Some(world) = each_mechanism().next() else {
        return;
    };
    std::fs::write(world.home.join("keychain"), "").unwrap();
    world.install_agent(
        "codex",
        r#"cat "$HOME/keychain" && echo 'Logged in using ChatGPT'"#,
    );
    configure_codex(&world, "require", "'~/bin'");
    let reason = column(&world.json("review", 3), "reviewers", "detail").remove(0);

    assert!(reason.contains("it is not logged in inside"), "{reason}");
    assert!(reason.contains("set CODEX_API_KEY"), "{reason}");
}

#[test]
fn codex_loses_its_shell_where_neither_its_sandbox_nor_ours_works() {
    let world = World::new();
    world.install_codex();
    world.edit(
        "bin/codex.help",
        "--ignore-rules",
        "--ignore-rules\nUsage: codex sandbox\n",
    );
    let script = world.read("bin/codex");
    world.install(
        "codex",
        &format!("[ \"$1 $2\" = 'sandbox --' ] && exit 1\n{script}"),
    );
    configure_codex(&world, "auto", "");

    let report = world.json("review", 0);

    let degradations = &column(&report, "reviewers", "degradations")[0];
    assert!(
        degradations.contains("its own sandbox does not work on this machine"),
        "{degradations}"
    );
    assert!(
        world
            .read("bin/codex.args")
            .contains("--disable shell_tool")
    );
}
