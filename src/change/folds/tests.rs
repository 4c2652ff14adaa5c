//! What is found, and what must not be. `cockpit::fold_tests` checks the rows that result.

use super::*;
use crate::change::testing::{change_from, change_of};
use crate::model::{Change, RedactedLineHash};

const BLOCK: &str =
    "let total = sum(items);\nlet tax = rate(country);\nlog(total, tax);\nsend(invoice);\n";

fn marked(prefix: &str, text: &str) -> String {
    text.lines()
        .map(|line| format!("{prefix}{line}\n"))
        .collect()
}

fn find(change: &Change) -> Folds {
    Folds::find(&change.info, &change.files, &mut |_, _| None)
}

fn moved_block() -> Change {
    change_of(&[("a.rs", &marked("-", BLOCK)), ("b.rs", &marked("+", BLOCK))])
}

fn reindented(path: &str, text: &str) -> Change {
    change_of(&[(path, &(marked("- ", text) + &marked("+   ", text)))])
}

fn twinned_lines(folds: &Folds) -> usize {
    let lines = folds
        .by_hunk
        .values()
        .flatten()
        .flat_map(|fold| &fold.lines);
    lines.filter(|line| !line.is_edit()).count()
}

#[test]
fn a_block_moves_once_and_its_copy_is_new() {
    let added = marked("+", BLOCK);
    let folds = find(&change_of(&[
        ("a.rs", &marked("-", BLOCK)),
        ("b.rs", &added),
        ("c.rs", &added),
    ]));
    assert!(matches!(
        folds.of_hunk(0)[0].kind,
        FoldKind::MovedTo(OtherEnd {
            file: 1,
            line: 1,
            ..
        })
    ));
    assert!(folds.of_hunk(2).is_empty());
}

#[test]
fn trivial_blocks_do_not_move() {
    let text = "}\n}\n\nreturn result;\n}\n";
    assert!(
        find(&change_of(&[
            ("a.rs", &marked("-", text)),
            ("b.rs", &marked("+", text))
        ]))
        .is_empty()
    );
}

#[test]
fn nothing_moves_into_an_excluded_file() {
    let mut change = moved_block();
    change
        .info
        .excluded
        .insert("b.rs".into(), "generated".into());
    assert!(find(&change).is_empty());
}

#[test]
fn a_redacted_line_has_no_twin() {
    let mut change = moved_block();
    let file = Arc::make_mut(&mut change.files[1]);
    file.redacted_lines.push(RedactedLineHash {
        hunk: file.hunks[0].id,
        position: 1,
        digest: String::new(),
    });
    assert_eq!(twinned_lines(&find(&change)), 6);
}

#[test]
fn indentation_has_a_meaning_unless_the_language_is_known_to_ignore_it() {
    let spacing = |path| find(&reindented(path, BLOCK)).of_hunk(0)[0].spacing;
    for path in [
        "a.py",
        "a.yml",
        "Makefile",
        "a.hs",
        "a.md",
        "a.sh",
        "a.unheard",
    ] {
        assert_eq!(spacing(path), Spacing::Significant, "{path}");
    }
    for path in ["a.rs", "a.js", "a.json", "a.jsonc"] {
        assert_eq!(spacing(path), Spacing::Reindented, "{path}");
    }
}

#[test]
fn indentation_in_a_string_has_a_meaning() {
    let visible = find(&reindented("a.js", &format!("text = `\n{BLOCK}")));
    assert_eq!(visible.of_hunk(0)[0].spacing, Spacing::Significant);

    let body = marked("- ", BLOCK) + &marked("+   ", BLOCK);
    let change = change_from(&format!("--- a/a.js\n+++ b/a.js\n@@ -2,4 +2,4 @@\n{body}"));
    let whole: Arc<str> = format!("text = `\n{}`;\n", marked(" ", BLOCK)).into();
    let folds = Folds::find(&change.info, &change.files, &mut |_, _| {
        Some(Arc::clone(&whole))
    });
    assert_eq!(folds.of_hunk(0)[0].spacing, Spacing::Significant);
}

#[test]
fn a_rename_with_a_new_mode_is_not_pure() {
    let is_pure = |mode: &str| {
        let patch = format!("diff --git a/a b/b\n{mode}rename from a\nrename to b\n");
        is_pure_rename(&change_from(&patch).files[0])
    };
    assert!(is_pure(""));
    assert!(!is_pure("old mode 100644\nnew mode 100755\n"));
}

/// Each of these would take minutes if the time were quadratic.
#[test]
fn huge_and_repetitive_changes_are_fine() {
    let equal = "count += step;\n".repeat(50_000);
    let removed = marked("-", &equal);
    let scattered = "+count += step;\n context\n".repeat(25_000);
    let cases = [
        (
            change_of(&[("a.rs", &removed), ("b.rs", &marked("+", &equal))]),
            100_000,
        ),
        (change_of(&[("a.rs", &removed), ("b.rs", &scattered)]), 0),
        (reindented("a.rs", &equal), 100_000),
    ];
    for (change, expected) in cases {
        assert_eq!(twinned_lines(&find(&change)), expected);
    }

    let files: Vec<_> = (0..1_700)
        .map(|n| (format!("f{n}.rs"), marked(["-", "+"][n % 2], BLOCK)))
        .collect();
    let files: Vec<_> = files
        .iter()
        .map(|(path, body)| (path.as_str(), body.as_str()))
        .collect();
    assert_eq!(twinned_lines(&find(&change_of(&files))), 1_700 * 4);
}
