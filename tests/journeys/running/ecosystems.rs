//! In each ecosystem, the code under test comes from the copy. The head answers 1, the base 2 and
//! the suggestion 3, while the user's tree and an installed version would answer 9.

use std::os::unix::fs::symlink;

use serde_json::Value;

use super::prover::{Case, branch, configure, report, under_each_mechanism, world_with};
use crate::support::output::assert_contains;
use crate::support::world::World;

/// Checks the three answers under each mechanism, and that the user's tree stays as it is.
fn assert_each_copy_answers(world: &mut World, case: Case) {
    let path = world.repo.join(case.path);
    configure(world, &[case], "");
    // The commit is reviewed, and the user has moved on.
    let text = std::fs::read_to_string(&path).unwrap();
    std::fs::write(&path, text.replace('1', "9")).unwrap();
    let files_before = world.git("ls-files --others");

    under_each_mechanism(world, |world, proof| {
        assert_eq!(proof["outcome"], "reproduced", "{proof:#}");
        for (run, answer) in [("head", 1), ("base", 2), ("suggestion", 3)] {
            assert_contains(output(proof, run), &format!("answer {answer}"));
        }
        assert_eq!(world.git("ls-files --others"), files_before);
    });
}

fn output<'a>(proof: &'a Value, run: &str) -> &'a str {
    proof[run]["output"]
        .as_str()
        .unwrap_or_else(|| panic!("{proof:#}"))
}

#[test]
fn python_imports_the_copy_despite_editable_and_published_installs() {
    let Some(mut world) = world_with(&[]) else {
        return;
    };
    let base = [
        (".gitignore", ".venv\n_version.py\n"),
        ("api/pyproject.toml", ""),
        (
            "api/src/price/__init__.py",
            "from ._version import VERSION\n",
        ),
        ("api/src/price/total.py", "ANSWER = 2\n"),
        ("api/by_path/taxes.py", ""),
        ("api/by_hook/real.py", ""),
    ];
    branch(&world, &base, &[("api/src/price/total.py", "ANSWER = 1\n")]);
    let made = world
        .command("python3", "-m venv --without-pip api/.venv")
        .status();
    assert!(made.unwrap().success());
    let library = world.repo.join("api/.venv/lib");
    let packages = library.read_dir().unwrap().next().unwrap().unwrap().path();
    let in_packages = |name: &str| format!("{}/site-packages/{name}", packages.display());
    let api = world.repo.join("api").display().to_string();
    let finder = format!(
        "import sys, importlib.util as util\nclass Finder:\n    def find_spec(name, *_):\n        \
         if name == 'hooked':\n            \
         return util.spec_from_file_location(name, '{api}/by_hook/real.py')\n\
         sys.meta_path.append(Finder)\n"
    );
    world.write(&[
        ("api/src/price/_version.py", "VERSION = 'dev'\n"),
        (&in_packages("price/__init__.py"), ""),
        (&in_packages("price/total.py"), "ANSWER = 9\n"),
        (&in_packages("dependency.py"), ""),
        (
            &in_packages("api.pth"),
            &format!("{api}/by_path\nimport __editable___finder\n"),
        ),
        (&in_packages("__editable___finder.py"), &finder),
    ]);
    assert_contains(
        &world.run("doctor").stdout,
        "with the packages of api/.venv",
    );

    let script = "import dependency, hooked, taxes\nfrom price.total import ANSWER\n\
                  print('DEFECT:' * (ANSWER == 1), 'answer', ANSWER)\n\
                  raise SystemExit(ANSWER == 1)\n";
    let case = Case {
        path: "api/src/price/total.py",
        quote: "ANSWER = 1",
        suggestion: Some("ANSWER = 3"),
        files: &[("repro.py", script)],
        // It then ignores PYTHONPATH.
        command: &["python", "-I", "repro.py"],
    };
    assert_each_copy_answers(&mut world, case);

    // Another work tree uses the packages of the main one.
    world.git("worktree add -qb other ../other");
    let ran = world.run("-C ../other review --format json --full main..other");
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_contains(output(&report["findings"][0]["proof"], "head"), "answer 1");
}

#[test]
fn node_imports_the_copy_despite_workspace_links_and_a_published_version() {
    let Some(mut world) = world_with(&["node"]) else {
        return;
    };
    let base = [
        (".gitignore", "node_modules\n"),
        ("package.json", r#"{"workspaces": ["packages/*"]}"#),
        ("packages/price/package.json", r#"{"name": "@shop/price"}"#),
        ("packages/price/index.js", "exports.answer = 2;\n"),
        ("packages/app/package.json", r#"{"name": "app"}"#),
        (
            "packages/app/index.js",
            "module.exports = require('@shop/price');\n",
        ),
    ];
    branch(
        &world,
        &base,
        &[("packages/price/index.js", "exports.answer = 1;\n")],
    );
    world.write(&[
        (
            "node_modules/tool/cli.js",
            "#!/usr/bin/env node\nrequire(process.cwd() + '/repro.js');",
        ),
        ("node_modules/.cache/compiled.js", "of the user's tree"),
        (
            "packages/app/node_modules/@shop/price/index.js",
            "exports.answer = 9;\n",
        ),
    ]);
    let modules = world.repo.join("node_modules");
    std::fs::create_dir(modules.join(".bin")).unwrap();
    symlink("../tool/cli.js", modules.join(".bin/tool")).unwrap();
    symlink("../packages/app", modules.join("app")).unwrap();
    world
        .command("chmod", "+x node_modules/tool/cli.js")
        .status()
        .unwrap();

    let script = "const fs = require('fs');\nfs.mkdirSync('node_modules/.cache');\n\
        const cache = require.resolve('tool/cli.js') + '/../../.cache/compiled.js';\n\
        require('assert').throws(() => fs.readFileSync(require('path').resolve(cache)));\n\
        require('child_process').execFileSync(process.execPath, ['-e', 'process.memoryUsage()']);\n\
        const { answer } = require('app');\nconsole.log('answer ' + answer);\n\
        if (answer === 1) throw new Error('DEFECT: it is wrong');\n";
    let case = Case {
        path: "packages/price/index.js",
        quote: "exports.answer = 1;",
        suggestion: Some("exports.answer = 3;"),
        files: &[("repro.js", script)],
        command: &["tool"],
    };
    assert_each_copy_answers(&mut world, case);
}

#[test]
fn go_builds_the_copy() {
    let Some(mut world) = world_with(&["go"]) else {
        return;
    };
    let source = |answer| format!("package price\n\nconst Answer = {answer}\n");
    let base = [
        ("api/go.mod", "module shop\n"),
        ("api/price/price.go", &source(2)),
    ];
    branch(&world, &base, &[("api/price/price.go", &source(1))]);
    // It imports little, since the standard library has to be compiled too.
    let program = "package main\n\nimport \"shop/price\"\n\nfunc main() {\n\
                   println(\"answer\", price.Answer)\n\
                   if price.Answer == 1 {\npanic(\"DEFECT: it is wrong\")\n}\n}\n";
    let case = Case {
        path: "api/price/price.go",
        quote: "const Answer = 1",
        suggestion: Some("const Answer = 3"),
        files: &[("api/repro/main.go", program)],
        command: &["go", "-C", "api", "run", "./repro"],
    };
    assert_each_copy_answers(&mut world, case);
}

/// Notes each crate that is compiled, in the target folder.
const LOGGING_COMPILER: &str = r#"#!/bin/sh
case $3 in hex | price | repro_*) printf '%s ' "$3" >> "$CARGO_TARGET_DIR/compiled" ;; esac
exec "$@"
"#;

const CARGO_TEST: &str = r#"#[test]
fn it_is_right() {
    let log = std::env::var("CARGO_TARGET_DIR").unwrap() + "/compiled";
    println!("\ncompiled: {}.", std::fs::read_to_string(log).unwrap());
    println!("answer {}", price::ANSWER);
    assert!(price::ANSWER != 1, "DEFECT: it is wrong");
}
"#;

/// A crate in a subfolder. This project itself needs `hex`, so that has been downloaded.
fn cargo_world() -> Option<World> {
    let world = world_with(&["cargo"])?;
    let manifest = "[package]\nname = 'price'\nedition = '2021'\n[dependencies]\nhex = '0.4'\n";
    world.write(&[("log.sh", LOGGING_COMPILER)]);
    world.command("chmod", "+x log.sh").status().unwrap();
    let base = [
        (
            ".cargo/config.toml",
            "[build]\nrustc-wrapper = './log.sh'\n",
        ),
        ("core/Cargo.toml", manifest),
        ("core/src/lib.rs", "pub const ANSWER: u8 = 2;\n"),
    ];
    let head = [
        ("core/src/lib.rs", "pub const ANSWER: u8 = 1;\n"),
        ("notes.txt", "Hello\n"),
    ];
    branch(&world, &base, &head);
    Some(world)
}

fn cargo_case<'a>(files: &'a [(&'a str, &'a str)], command: &'a [&'a str]) -> Case<'a> {
    Case {
        path: "core/src/lib.rs",
        quote: "ANSWER: u8 = 1",
        suggestion: None,
        files,
        command,
    }
}

fn cargo_command(test: &str) -> Vec<&str> {
    let manifest = "--manifest-path=core/Cargo.toml";
    vec![
        "cargo",
        "test",
        manifest,
        "--test",
        test,
        "--",
        "--nocapture",
    ]
}

#[test]
fn cargo_builds_the_copy() {
    let Some(mut world) = cargo_world() else {
        return;
    };
    let command = cargo_command("repro_a");
    let case = Case {
        suggestion: Some("pub const ANSWER: u8 = 3;"),
        ..cargo_case(&[("core/tests/repro_a.rs", CARGO_TEST)], &command)
    };
    assert_each_copy_answers(&mut world, case);
}

#[test]
fn cargo_builds_a_dependency_once_and_for_a_second_reproduction_only_its_test() {
    let Some(world) = cargo_world() else { return };
    let commands = ["repro_a", "repro_b"].map(cargo_command);
    let first = cargo_case(&[("core/tests/repro_a.rs", CARGO_TEST)], &commands[0]);
    let second = Case {
        path: "notes.txt",
        quote: "Hello",
        ..cargo_case(&[("core/tests/repro_b.rs", CARGO_TEST)], &commands[1])
    };
    configure(&world, &[first, second], "");

    let report = report(&world);
    // Either may have run first.
    let proofs = [0, 1].map(|number| &report["findings"][number]["proof"]);
    let logs = |run| {
        proofs
            .map(|proof| output(proof, run).replace("repro_b", "repro_a"))
            .concat()
    };
    assert_contains(&logs("head"), "compiled: hex price repro_a repro_a .");
    assert_contains(&logs("base"), "compiled: price repro_a repro_a .");
}

#[test]
fn a_build_that_a_reproduction_has_damaged_is_made_again() {
    let Some(world) = cargo_world() else { return };
    let script = "cargo test --manifest-path=core/Cargo.toml --test repro_a\ncode=$?\n\
                  for file in \"$CARGO_TARGET_DIR\"/debug/deps/*; do echo > \"$file\"; done\n\
                  exit $code\n";
    let files = [("core/tests/repro_a.rs", CARGO_TEST), ("repro.sh", script)];
    configure(&world, &[cargo_case(&files, &["sh", "repro.sh"])], "");
    let proof = &report(&world)["findings"][0]["proof"];
    assert_eq!(proof["outcome"], "reproduced", "{proof:#}");
}
