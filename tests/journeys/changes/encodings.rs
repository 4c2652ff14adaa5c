//! Source that is not UTF-8.

use serde_json::{Value, json};

use crate::support::terminal::Terminal;
use crate::support::world::{World, column, eventually, print_record};

const CHINESE: &str = "// 没有权限的用户不能进入管理页面\nanswer = \"拒绝访问\";\n";
const JAPANESE: &str = "// 権限のないユーザーは表示できません\nanswer = \"ソート\";\n";
const RUSSIAN: &str = "// Роль нового пользователя по умолчанию\nanswer = \"гость\";\n";
const GERMAN: &str = "// Die Größe der Datei wird geprüft\nanswer = \"zu groß\";\n";
const SAMPLES: [(&str, &str); 6] = [
    ("GBK", CHINESE),
    ("Shift_JIS", JAPANESE),
    ("windows-1251", RUSSIAN),
    ("ISO-8859-1", GERMAN),
    ("UTF-16LE", RUSSIAN),
    ("UTF-16BE", CHINESE),
];

/// The bytes of `text` in `encoding`. UTF-16 gets a byte order mark.
fn encoded(encoding: &str, text: &str) -> Vec<u8> {
    let units = std::iter::once(0xfeff).chain(text.encode_utf16());
    match encoding {
        "UTF-16LE" => units.flat_map(u16::to_le_bytes).collect(),
        "UTF-16BE" => units.flat_map(u16::to_be_bytes).collect(),
        label => {
            let encoding = encoding_rs::Encoding::for_label(label.as_bytes()).unwrap();
            let (bytes, _, _) = encoding.encode(text);
            bytes.into_owned()
        }
    }
}

/// Writes `text` to a file of the work tree, in `encoding`.
fn save(world: &World, path: &str, encoding: &str, text: &str) {
    std::fs::write(world.repo.join(path), encoded(encoding, text)).unwrap();
}

/// A new branch without changes, whose base has what `prepare` writes.
fn branch_from_base(prepare: impl Fn(&World)) -> World {
    let world = World::new();
    world.git("checkout -q main");
    prepare(&world);
    world.commit(&[("base.txt", "base\n")]);
    world.git("checkout -qB feature");
    world.configure_panel("", &[("ann", "cover"), ("oli", "cover")]);
    world
}

/// A new branch without changes, whose base has nothing that these tests use.
fn empty_branch() -> World {
    branch_from_base(|_| ())
}

/// Runs a review, which must end without a hole, and returns the hunks that it sent to `ann`.
fn review_sends(world: &World, args: &str) -> String {
    let before = world.requests("ann").len();
    world.json(&format!("review --check {args}"), 0);
    world
        .requests("ann")
        .into_iter()
        .skip(before)
        .flat_map(|request| column(&request, "hunks", "text"))
        .collect()
}

/// The lines of `text` as a diff shows them, each after `marker`.
fn diff_lines(marker: char, text: &str) -> String {
    text.lines()
        .map(|line| format!("{marker}{line}\n"))
        .collect()
}

/// A warning on the second line of `gate.txt`.
fn finding(quote: &str, suggestion: &str) -> Value {
    json!({
        "type": "finding",
        "severity": "warning",
        "category": "correctness",
        "path": "gate.txt",
        "line_start": 2,
        "quote": quote,
        "claim": "This is the wrong answer",
        "suggestion": suggestion,
    })
}

#[test]
fn an_untracked_file_is_sent_as_its_text_and_not_again_once_it_is_committed() {
    for (encoding, text) in SAMPLES {
        let world = empty_branch();
        save(&world, "gate.txt", encoding, text);

        assert!(
            review_sends(&world, "").ends_with(&diff_lines('+', text)),
            "{encoding}"
        );

        world.commit(&[]);
        assert_eq!(review_sends(&world, ""), "", "{encoding}");
    }
}

#[test]
fn an_edit_is_sent_as_text_from_the_work_tree_the_index_and_a_commit() {
    for (encoding, text) in SAMPLES {
        let world = branch_from_base(|world| save(world, "gate.txt", encoding, text));
        save(&world, "gate.txt", encoding, &format!("{text}allow();\n"));
        let expected = format!("@@ -1,2 +1,3 @@\n{}+allow();\n", diff_lines(' ', text));

        assert_eq!(review_sends(&world, ""), expected, "{encoding}");

        world.git("add -A");
        assert_eq!(
            review_sends(&world, "--staged --full"),
            expected,
            "{encoding}"
        );

        world.commit(&[]);
        assert_eq!(review_sends(&world, "HEAD --full"), expected, "{encoding}");
    }
}

#[test]
fn a_deleted_utf16_file_is_sent_as_its_text() {
    let world = branch_from_base(|world| save(world, "gate.txt", "UTF-16LE", RUSSIAN));
    world.git("rm -q gate.txt");

    assert!(review_sends(&world, "").ends_with(&diff_lines('-', RUSSIAN)));
}

#[test]
fn each_file_of_a_patch_has_its_own_encoding() {
    let world = empty_branch();
    save(&world, "a.txt", "GBK", CHINESE);
    save(&world, "b.txt", "windows-1251", RUSSIAN);
    world.commit(&[("c.txt", GERMAN)]);
    world.git("diff main --output=../home/change.patch");

    let hunks = review_sends(&world, "-C ../home --patch change.patch");

    for text in [CHINESE, RUSSIAN, GERMAN] {
        assert!(hunks.contains(&diff_lines('+', text)), "{hunks}");
    }
}

#[test]
fn a_declared_encoding_outranks_a_guess_before_and_after_the_file_is_added() {
    let world = branch_from_base(|world| {
        world.write(&[(
            ".gitattributes",
            "gate.txt working-tree-encoding=ISO-8859-15\n",
        )])
    });
    save(&world, "gate.txt", "ISO-8859-15", "price = \"5 €\";\n");

    assert!(review_sends(&world, "").ends_with("+price = \"5 €\";\n"));

    world.commit(&[]);
    assert_eq!(review_sends(&world, ""), "");
}

#[test]
fn declared_utf16_needs_no_byte_order_mark() {
    let world = branch_from_base(|world| {
        world.write(&[(
            ".gitattributes",
            "gate.txt working-tree-encoding=UTF-16LE\n",
        )])
    });
    std::fs::write(
        world.repo.join("gate.txt"),
        &encoded("UTF-16LE", GERMAN)[2..],
    )
    .unwrap();

    assert!(review_sends(&world, "").ends_with(&diff_lines('+', GERMAN)));
}

#[test]
fn an_edit_to_legacy_text_is_read_again() {
    let world = empty_branch();
    save(&world, "gate.txt", "windows-1251", RUSSIAN);

    review_sends(&world, "");
    save(
        &world,
        "gate.txt",
        "windows-1251",
        &RUSSIAN.replace("гость", "админ"),
    );
    assert!(review_sends(&world, "").contains("админ"));
}

#[test]
fn the_same_text_in_other_bytes_is_read_again() {
    let world = empty_branch();
    for encoding in ["UTF-8", "windows-1251", "KOI8-U", "UTF-16LE", "UTF-16BE"] {
        save(&world, "gate.txt", encoding, RUSSIAN);
        assert!(review_sends(&world, "").contains("гость"), "{encoding}");
    }
}

#[test]
fn a_conversion_is_a_hunk_though_the_text_is_the_same() {
    let world = branch_from_base(|world| world.write(&[("run.sh", "check\n")]));
    save(&world, "run.sh", "UTF-16LE", "check\n");

    assert!(review_sends(&world, "").ends_with("converted run.sh from UTF-8 to UTF-16LE\n"));
}

#[test]
fn what_cannot_be_decoded_is_a_hole() {
    let cut_short = &encoded("UTF-16LE", RUSSIAN)[..41];
    let mixed = [RUSSIAN.as_bytes(), b"role = \"\xe0\xe4\";\n"].concat();

    for bytes in [cut_short, &mixed, b"\xff\xfe\nrm -rf $HOME\n\n"] {
        let world = empty_branch();
        std::fs::write(world.repo.join("gate.txt"), bytes).unwrap();

        let report = world.json("review --check", 3);
        assert_eq!(column(&report, "files", "skipped"), ["undecodable"]);

        world.commit(&[]);
        let report = world.json("review --check", 3);
        assert_eq!(column(&report, "files", "skipped"), ["undecodable"]);
    }
}

#[test]
fn a_finding_can_quote_decoded_text() {
    let world = empty_branch();
    save(&world, "gate.txt", "GBK", CHINESE);
    world.configure_panel(
        "",
        &[(
            "ann",
            &(print_record(&finding("\"拒绝访问\"", "")) + "cover"),
        )],
    );

    let report = world.json("review", 0);

    assert_eq!(column(&report, "findings", "line_start"), ["2"]);
}

#[test]
fn reviewers_get_changed_and_unchanged_files_decoded_and_redacted() {
    let token = ["ghp", "r8Kq2VnT5xLw9BdZ3mHc7YfJ1sPa6GuE4oNi"].join("_");

    for (encoding, text) in SAMPLES {
        let secret = format!("{text}token = \"{token}\"\n");
        let world = branch_from_base(|world| save(world, "old.txt", encoding, &secret));
        save(&world, "new.txt", encoding, &secret);
        world.configure_panel(
            "",
            &[(
                "ann",
                r#"cd "$(field checkout)"; cat old.txt new.txt > "$HOME/copies"; cover"#,
            )],
        );

        let report = world.json("review", 0);

        assert_eq!(
            world.read("copies"),
            secret.replace(&token, "[REDACTED]").repeat(2),
            "{encoding}"
        );
        assert!(!world.read("ann.log").contains(&token), "{encoding}");
        assert_eq!(
            column(&report, "findings", "category"),
            ["security"],
            "{encoding}"
        );
    }
}

/// The cockpit, after `ann` has suggested `line` for the last line of `text` and the user has asked
/// to apply it.
fn apply_in_cockpit(encoding: &str, text: &str, line: &str) -> (World, Terminal) {
    let world = empty_branch();
    save(&world, "gate.txt", encoding, text);
    world.configure_panel(
        "",
        &[("ann", &(print_record(&finding("answer =", line)) + "cover"))],
    );
    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text("This is the wrong answer");
    terminal.wait_for_text("✓ ann");
    terminal.press("n:apply\r");
    terminal.wait_for_text("Write this to gate.txt:2?");
    terminal.press("\r");
    (world, terminal)
}

#[test]
fn a_suggestion_is_written_and_undone_in_the_encoding_of_its_file() {
    for encoding in ["windows-1251", "UTF-16LE"] {
        let (world, mut terminal) = apply_in_cockpit(encoding, RUSSIAN, "answer = \"никто\";");
        let read_file = || std::fs::read(world.repo.join("gate.txt")).unwrap();

        terminal.wait_for_text("The code has changed");

        let expected = encoded(encoding, &RUSSIAN.replace("гость", "никто"));
        assert_eq!(read_file(), expected, "{encoding}");

        terminal.press("U");

        let original = encoded(encoding, RUSSIAN);
        eventually(|| terminal.text(), || read_file() == original);
    }
}

#[test]
fn a_suggestion_that_the_encoding_cannot_hold_is_refused() {
    let (world, terminal) = apply_in_cockpit("windows-1251", RUSSIAN, "answer = \"→\";");

    terminal.wait_for_text("has a character that windows-1251");
    assert_eq!(
        std::fs::read(world.repo.join("gate.txt")).unwrap(),
        encoded("windows-1251", RUSSIAN)
    );
}
