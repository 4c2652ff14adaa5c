//! What is read back from an agent's copy.

use std::os::unix::fs::symlink;

use super::*;

#[test]
fn litter_is_passed_over_and_what_else_is_left_out_is_named() {
    let scene = Scene::new(&[(".gitignore", "build/\n"), ("a.py", "a\n")]);
    for path in [
        "__pycache__/a.pyc",
        "a.py~",
        "build/out",
        ".git/config",
        "CLAUDE.md",
    ] {
        write(scene.copied(path), b"\0");
    }
    let edits = scene.read().unwrap();
    assert_eq!(edits.patch, Patch::default());
    assert!(edits.notes[0].contains(".git/config, CLAUDE.md"));
    assert!(edits.notes[1].contains("build/out (ignored by git)"));
}

#[test]
fn a_file_that_a_patch_cannot_carry_is_an_error() {
    let scene = Scene::new(&[("a.py", "a\n"), ("logo.png", "\0png")]);
    write(scene.real("mine.txt"), "written since");
    let huge = "data\n".repeat(200_000);
    for (path, content, words) in [
        ("big.txt", huge.as_str(), "too large"),
        ("blob", "\0", "binary"),
        (".env", "A=b", "keys or passwords"),
        ("logo.png", "text", "not shown"),
        ("mine.txt", "text", "not shown"),
        ("b.py", "key = '[REDACTED]'", "in place of a secret"),
        (
            "c.py",
            "password = \"x9Lq2vTz7Rk4\"",
            "looks like a secret at c.py:1",
        ),
    ] {
        write(scene.copied(path), content);
        assert_refused(scene.read(), words);
        std::fs::remove_file(scene.copied(path)).unwrap();
    }
}

#[test]
fn an_encrypted_file_is_not_in_the_copy_and_cannot_be_written() {
    let attributes = "vault/* filter=git-crypt diff=git-crypt\n";
    let scene = Scene::new(&[(".gitattributes", attributes), ("vault/a", "plain\n")]);
    assert!(!scene.copied("vault/a").exists());
    write(scene.copied("vault/a"), "other\n");
    assert_refused(scene.read(), "keeps encrypted");
}

#[test]
fn a_symlink_is_not_followed_and_a_pipe_is_not_opened() {
    let scene = Scene::new(&[("a.py", "a\n")]);
    std::fs::remove_file(scene.copied("a.py")).unwrap();
    symlink(scene.real("a.py"), scene.copied("a.py")).unwrap();
    assert_refused(scene.read(), "a.py, which is a symlink");

    std::fs::remove_file(scene.copied("a.py")).unwrap();
    Command::new("mkfifo")
        .arg(scene.copied("a.py"))
        .status()
        .unwrap();
    assert_refused(scene.read(), "not a regular file");
}

#[test]
fn an_editors_line_endings_and_final_newline_are_no_change() {
    let scene = Scene::new(&[("a", "1\r\n2\r\n3"), ("b", "1\n2\n")]);
    write(scene.copied("a"), "1\ntwo\n3\n");
    write(scene.copied("b"), "1\r\n2");
    let expected = edit("a", Some("1\r\n2\r\n3"), Some("1\r\ntwo\r\n3"));
    assert_eq!(scene.patch().edits, [expected]);
}

#[test]
fn a_later_round_starts_from_the_earlier_patch_and_includes_it() {
    let scene = Scene::new(&[("a", "1\n"), ("b", "2\n")]);
    let earlier = Patch {
        edits: vec![
            edit("a", Some("1\n"), Some("one\n")),
            edit("b", Some("2\n"), None),
            edit("new/c", None, Some("3\n")),
        ],
    };
    let folder = scene.folder.path().join("second");
    let copy = FixerCopy::create(&scene.change, &scene.redactor, &folder, &earlier).unwrap();
    let edits = copy.read_patch(&scene.change, &scene.redactor).unwrap();
    assert_eq!(edits.patch, earlier);
}
