//! Source that is not UTF-8.

use serde_json::{Value, json};

use super::terminal::Terminal;
use super::world::{World, column, eventually, says};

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

/// UTF-16 gets a byte order mark.
fn encoded(encoding: &str, text: &str) -> Vec<u8> {
    let units = std::iter::once(0xfeff).chain(text.encode_utf16());
    match encoding {
        "UTF-16LE" => units.flat_map(u16::to_le_bytes).collect(),
        "UTF-16BE" => units.flat_map(u16::to_be_bytes).collect(),
        label => encoding_rs::Encoding::for_label(label.as_bytes())
            .unwrap()
            .encode(text)
            .0
            .into_owned(),
    }
}

fn save(world: &World, path: &str, encoding: &str, text: &str) {
    std::fs::write(world.repo.join(path), encoded(encoding, text)).unwrap();
}

/// A new branch without changes, whose base has what `prepare` writes.
fn branching(prepare: impl Fn(&World)) -> World {
    let world = World::new();
    world.git("checkout -q main");
    prepare(&world);
    world.commit(&[("base.txt", "base\n")]);
    world.git("checkout -qB feature");
    world.panel("", &[("ann", "cover"), ("oli", "cover")]);
    world
}

/// The hunks that another review sends to `ann`. It must end without a hole.
fn sent(world: &World, args: &str) -> String {
    let before = world.requests("ann").len();
    world.json(&format!("review --check {args}"), 0);
    world
        .requests("ann")
        .into_iter()
        .skip(before)
        .flat_map(|request| column(&request, "hunks", "text"))
        .collect()
}

fn marked(marker: char, text: &str) -> String {
    text.lines()
        .map(|line| format!("{marker}{line}\n"))
        .collect()
}

fn finding(quote: &str, suggestion: &str) -> Value {
    json!({"type": "finding", "severity": "warning", "category": "correctness", "path": "gate.txt", "line_start": 2,
           "quote": quote, "claim": "This is the wrong answer", "suggestion": suggestion})
}

#[test]
fn an_untracked_file_is_sent_as_its_text_and_not_again_once_it_is_committed() {
    for (encoding, text) in SAMPLES {
        let world = branching(|_| ());
        save(&world, "gate.txt", encoding, text);
        assert!(sent(&world, "").ends_with(&marked('+', text)), "{encoding}");
        world.commit(&[]);
        assert_eq!(sent(&world, ""), "", "{encoding}");
    }
}

#[test]
fn an_edit_is_sent_as_text_from_the_work_tree_the_index_and_a_commit() {
    for (encoding, text) in SAMPLES {
        let world = branching(|world| save(world, "gate.txt", encoding, text));
        save(&world, "gate.txt", encoding, &format!("{text}allow();\n"));
        let expected = format!("@@ -1,2 +1,3 @@\n{}+allow();\n", marked(' ', text));
        assert_eq!(sent(&world, ""), expected, "{encoding}");
        world.git("add -A");
        assert_eq!(sent(&world, "--staged --full"), expected, "{encoding}");
        world.commit(&[]);
        assert_eq!(sent(&world, "HEAD --full"), expected, "{encoding}");
    }
}

#[test]
fn a_deleted_utf16_file_is_sent_as_its_text() {
    let world = branching(|world| save(world, "gate.txt", "UTF-16LE", RUSSIAN));
    world.git("rm -q gate.txt");
    assert!(sent(&world, "").ends_with(&marked('-', RUSSIAN)));
}

#[test]
fn each_file_of_a_patch_has_its_own_encoding() {
    let world = branching(|_| ());
    save(&world, "a.txt", "GBK", CHINESE);
    save(&world, "b.txt", "windows-1251", RUSSIAN);
    world.commit(&[("c.txt", GERMAN)]);
    world.git("diff main --output=../home/change.patch");
    let hunks = sent(&world, "-C ../home --patch change.patch");
    assert!(
        [CHINESE, RUSSIAN, GERMAN]
            .iter()
            .all(|text| hunks.contains(&marked('+', text))),
        "{hunks}"
    );
}

#[test]
fn a_declared_encoding_outranks_a_guess_before_and_after_the_file_is_added() {
    let world = branching(|world| {
        world.write(&[(
            ".gitattributes",
            "gate.txt working-tree-encoding=ISO-8859-15\n",
        )])
    });
    save(&world, "gate.txt", "ISO-8859-15", "price = \"5 €\";\n");
    assert!(sent(&world, "").ends_with("+price = \"5 €\";\n"));
    world.commit(&[]);
    assert_eq!(sent(&world, ""), "");
}

#[test]
fn declared_utf16_needs_no_byte_order_mark() {
    let world = branching(|world| {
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
    assert!(sent(&world, "").ends_with(&marked('+', GERMAN)));
}

#[test]
fn an_edit_to_legacy_text_is_read_again() {
    let world = branching(|_| ());
    save(&world, "gate.txt", "windows-1251", RUSSIAN);
    sent(&world, "");
    save(
        &world,
        "gate.txt",
        "windows-1251",
        &RUSSIAN.replace("гость", "админ"),
    );
    assert!(sent(&world, "").contains("админ"));
}

#[test]
fn the_same_text_in_other_bytes_is_read_again() {
    let world = branching(|_| ());
    for encoding in ["UTF-8", "windows-1251", "KOI8-U", "UTF-16LE", "UTF-16BE"] {
        save(&world, "gate.txt", encoding, RUSSIAN);
        assert!(sent(&world, "").contains("гость"), "{encoding}");
    }
}

#[test]
fn a_conversion_is_a_hunk_though_the_text_is_the_same() {
    let world = branching(|world| world.write(&[("run.sh", "check\n")]));
    save(&world, "run.sh", "UTF-16LE", "check\n");
    assert!(sent(&world, "").ends_with("converted run.sh from UTF-8 to UTF-16LE\n"));
}

#[test]
fn what_cannot_be_decoded_is_a_hole() {
    let cut_short = &encoded("UTF-16LE", RUSSIAN)[..41];
    let mixed = [RUSSIAN.as_bytes(), b"role = \"\xe0\xe4\";\n"].concat();
    for bytes in [cut_short, &mixed, b"\xff\xfe\nrm -rf $HOME\n\n"] {
        let world = branching(|_| ());
        std::fs::write(world.repo.join("gate.txt"), bytes).unwrap();
        assert_eq!(
            column(&world.json("review --check", 3), "files", "skipped"),
            ["undecodable"]
        );
        world.commit(&[]);
        assert_eq!(
            column(&world.json("review --check", 3), "files", "skipped"),
            ["undecodable"]
        );
    }
}

#[test]
fn a_finding_can_quote_decoded_text() {
    let world = branching(|_| ());
    save(&world, "gate.txt", "GBK", CHINESE);
    world.panel(
        "",
        &[("ann", &(says(&finding("\"拒绝访问\"", "")) + "cover"))],
    );
    assert_eq!(
        column(&world.json("review", 0), "findings", "line_start"),
        ["2"]
    );
}

#[test]
fn reviewers_get_changed_and_unchanged_files_decoded_and_redacted() {
    let token = ["ghp", "r8Kq2VnT5xLw9BdZ3mHc7YfJ1sPa6GuE4oNi"].join("_");
    for (encoding, text) in SAMPLES {
        let secret = format!("{text}token = \"{token}\"\n");
        let world = branching(|world| save(world, "old.txt", encoding, &secret));
        save(&world, "new.txt", encoding, &secret);
        world.panel(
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
fn applying(encoding: &str, text: &str, line: &str) -> (World, Terminal) {
    let world = branching(|_| ());
    save(&world, "gate.txt", encoding, text);
    world.panel(
        "",
        &[("ann", &(says(&finding("answer =", line)) + "cover"))],
    );
    let mut terminal = Terminal::open(&world, "");
    terminal.see("This is the wrong answer");
    terminal.see("✓ ann");
    terminal.press("n:apply\r");
    terminal.see("Write this to gate.txt:2?");
    terminal.press("\r");
    (world, terminal)
}

#[test]
fn a_suggestion_is_written_and_undone_in_the_encoding_of_its_file() {
    for encoding in ["windows-1251", "UTF-16LE"] {
        let (world, mut terminal) = applying(encoding, RUSSIAN, "answer = \"никто\";");
        let holds = |text: &str| {
            std::fs::read(world.repo.join("gate.txt")).unwrap() == encoded(encoding, text)
        };
        terminal.see("The code has changed");
        assert!(holds(&RUSSIAN.replace("гость", "никто")), "{encoding}");
        terminal.press("U");
        eventually(|| terminal.text(), || holds(RUSSIAN));
    }
}

#[test]
fn a_suggestion_that_the_encoding_cannot_hold_is_refused() {
    let (world, terminal) = applying("windows-1251", RUSSIAN, "answer = \"→\";");
    terminal.see("has a character that windows-1251");
    assert_eq!(
        std::fs::read(world.repo.join("gate.txt")).unwrap(),
        encoded("windows-1251", RUSSIAN)
    );
}
