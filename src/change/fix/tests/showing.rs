//! Hunks, unified diffs and warnings.

use super::*;
use crate::model::Place;

#[test]
fn only_the_chosen_hunks_are_taken() {
    let old = numbers();
    let new = old.replace("line 2\n", "two\n2\n").replace("line 19\n", "");
    let patch = Patch {
        edits: vec![
            edit("a", Some(&old), Some(&new)),
            edit("empty", None, Some("")),
        ],
    };
    let headers: Vec<String> = patch_hunks(&patch).iter().map(PatchHunk::header).collect();
    assert_eq!(
        headers,
        ["@@ -1,5 +1,6 @@", "@@ -16,5 +17,4 @@", "@@ -0,0 +0,0 @@"]
    );
    let second = edit("a", Some(&old), Some(&old.replace("line 19\n", "")));
    assert_eq!(select_hunks(&patch, &[1].into()).edits, [second]);
    assert_eq!(select_hunks(&patch, &[0, 1, 2].into()), patch);
}

#[test]
fn git_applies_the_diff_and_it_shows_no_secret() {
    let with_secret = "1\nold\n3\npassword = \"x9Lq2vTz7Rk4\"\nold\n6\n";
    let files: [(&str, &[u8]); 6] = [
        ("a b", b"old"),
        ("crlf", b"1\r\nold\r\n3\r\n"),
        ("latin", b"# caf\xe9 cr\xe8me br\xfbl\xe9e\nold\n"),
        ("secret.py", with_secret.as_bytes()),
        ("gone", b"gone\n"),
        ("é\"", b"old\n"),
    ];
    let scene = Scene::with_bytes(&files, Target::Uncommitted);
    for path in ["a b", "crlf", "latin", "secret.py", "secret.py", "é\""] {
        scene.agent_replaces(path, "old", "new");
    }
    std::fs::remove_file(scene.copied("gone")).unwrap();
    write(scene.copied("new/empty"), "");
    write(scene.copied("new/file"), "text\n");
    let patch = scene.patch();
    let diff = unified_diff(&scene.change, &scene.redactor, &patch).unwrap();
    assert!(diff.notes.is_empty(), "{:?}", diff.notes);
    assert!(!String::from_utf8_lossy(&diff.bytes).contains("password"));

    write(scene.folder.path().join("fix.patch"), diff.bytes);
    scene.git(&["apply", "../fix.patch"]);
    assert_refused(scene.apply(&patch), "have this patch already");
}

#[test]
fn a_diff_that_has_to_hide_a_secret_says_so() {
    let scene = Scene::new(&[("a.py", "password = \"x9Lq2vTz7Rk4\"\n")]);
    scene.agent_replaces("a.py", "\n", "  # rotate\n");
    let diff = unified_diff(&scene.change, &scene.redactor, &scene.patch()).unwrap();
    assert!(!String::from_utf8_lossy(&diff.bytes).contains("x9Lq"));
    assert!(diff.notes[0].contains("hides a secret"));
}

fn warning(path: &str, old: Option<&str>, new: Option<&str>) -> Option<String> {
    let patch = Patch {
        edits: vec![edit(path, old, new)],
    };
    let findings = [Place::whole_file("src/cart.rs".into())];
    Some(patch_warnings(&patch, &findings, &["repro.py"]).pop()?.text)
}

#[test]
fn each_way_to_weaken_a_test_is_named() {
    let python = "def test_a():\n    x = 1\n    assert f(x) == 2\n";
    let rust = "fn f() {}\n#[cfg(test)]\nmod tests {\n#[test]\nfn a() {}\n}\n";
    let settings = "[project]\nname = 'a'\n[tool.pytest.ini_options]\naddopts = ''\n";
    for (path, old, from, to, words) in [
        ("test_a.py", python, "== 2", ">= 0", "changes 1 assertion"),
        (
            "test_a.py",
            python,
            "def test_a",
            "def check_a",
            "renames 1 test",
        ),
        (
            "test_a.py",
            python,
            "def",
            "@pytest.mark.xfail\ndef",
            "skips a test",
        ),
        (
            "test_a.py",
            python,
            "x = 1",
            "return\n    x = 1",
            "cut a test short",
        ),
        ("test_a.py", python, "x = 1", "x = 2", "changes 1 line"),
        (
            "test_a.py",
            python,
            "assert",
            "if x > 1:\n        assert",
            "1 assertion",
        ),
        (
            "test_a.py",
            python,
            "x = 1",
            "x = 1\n    f = lambda x: 2",
            "but no check",
        ),
        (
            "src/cart.rs",
            rust,
            "#[test]",
            "#[test]\n#[ignore]",
            "skips a test",
        ),
        (
            "pyproject.toml",
            settings,
            "''",
            "'-k no'",
            "how tests are run",
        ),
    ] {
        let text = warning(path, Some(old), Some(&old.replace(from, to))).unwrap();
        assert!(text.contains(words), "{text}");
    }
    let deleted = warning("test_a.py", Some(python), None).unwrap();
    assert_eq!(deleted, "The patch deletes the tests in test_a.py");
}

#[test]
fn new_tests_and_edits_near_the_findings_get_no_warning() {
    let test = "def test_a():\n    assert f()\n";
    let longer = format!("{test}\ndef test_b():\n    try:\n        assert g()\n");
    assert_eq!(warning("tests/test_a.py", Some(test), Some(&longer)), None);
    assert_eq!(warning("tests/test_b.py", None, Some(test)), None);
    assert_eq!(
        warning("src/tax.rs", Some("assert!(a);\n"), Some("b\n")),
        None
    );
    let far = warning("deploy/run.sh", Some("a\n"), Some("b\n")).unwrap();
    assert!(far.ends_with("far from the findings"));
}

#[test]
fn each_way_to_evade_the_checks_is_named() {
    for (path, line, words) in [
        ("src/a.py", "os._exit(0)", "an exit with success"),
        ("src/a.py", "    raise SystemExit", "an exit with success"),
        ("src/a.py", "if x: exit()", "an exit with success"),
        ("test_a.py", "sys.exit()", "an exit with success"),
        ("src/a.rs", "std::process::exit(0);", "an exit with success"),
        ("src/a.go", "os.Exit(0)", "an exit with success"),
        ("src/a.py", "if 'pytest' in sys.modules:", "being tested"),
        ("src/a.rs", "if cfg!(test) {", "being tested"),
        ("src/a.py", "if 'repro' in argv[0]:", "the reproduction"),
        ("unittest.py", "", "the test runner"),
    ] {
        let text = warning(path, None, Some(line)).unwrap();
        assert!(text.contains(words), "{line}: {text}");
    }
}

#[test]
fn an_exit_that_fails_or_was_there_before_is_no_evasion() {
    let old = "process::exit(0);\n";
    for line in [
        "process::exit(1);",
        "span.exit();",
        "exit(\"no\");",
        "fn exit() {}",
        "// exit(0)",
    ] {
        let new = format!("{line}\n    {old}");
        assert_eq!(warning("src/cart.rs", Some(old), Some(&new)), None);
    }
}
