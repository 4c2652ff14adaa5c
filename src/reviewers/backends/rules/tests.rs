//! Holds every rule to its fixtures in `tests/rules/RULE.txt`.
//!
//! A case starts with `fires PATH...` or `quiet PATH...`, and goes on with the lines of a hunk. It
//! is tried once for each path. `·` is dropped, which keeps scanners from taking a fixture for a
//! leak, and `\u{…}` is that character.

use std::collections::HashSet;

use regex::{Captures, Regex};

use super::*;
use crate::change::testing::change_of;
use crate::syntax::Language;

const LANGUAGES: [Language; 5] = [
    Language::Rust,
    Language::Python,
    Language::Javascript,
    Language::Go,
    Language::Java,
];

/// All rules but the one on syntax, which reads whole files.
fn hunk_rules(packs: &Packs) -> impl Iterator<Item = &Rule> {
    packs
        .rules()
        .iter()
        .map(|(rule, _)| &**rule)
        .filter(|rule| rule.finds != crate::config::Finder::Syntax)
}

#[test]
fn a_new_file_must_parse_unless_it_is_test_data_or_has_a_preprocessor() {
    let fires = |path: &str, line: &str| {
        let change = crate::change::testing::change_from(&format!(
            "--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+{line}\n"
        ));
        !syntax_errors::broken_files(&change).is_empty()
    };
    assert!(
        ["a.rs", "a.py", "a.js", "a.ts", "a.go", "a.java", "a.rb"]
            .iter()
            .all(|path| fires(path, "(") && !fires(path, ""))
    );
    assert!(
        ["testdata/a.go", "a.c", "a.txt"]
            .iter()
            .all(|path| !fires(path, "("))
    );
}

/// Each fixture of `rule`: whether it should fire, its path, and the lines of its hunk.
fn cases(rule: &Rule) -> Vec<(bool, String, String)> {
    let path = format!("{}/tests/rules/{}.txt", env!("CARGO_MANIFEST_DIR"), rule.id);
    let text = std::fs::read_to_string(&path)
        .expect(&path)
        .replace('·', "");
    let character = |found: &Captures| {
        char::from_u32(u32::from_str_radix(&found[1], 16).unwrap())
            .unwrap()
            .to_string()
    };
    let text = Regex::new(r"\\u\{(\w+)\}")
        .unwrap()
        .replace_all(&text, character);
    let case = Regex::new(r"(?m)^(fires|quiet) (.+)\n((?:[-+ ].*\n)+)").unwrap();
    let for_each_path = |found: Captures| {
        found[2]
            .split(' ')
            .map(|path| (&found[1] == "fires", path.into(), found[3].into()))
            .collect::<Vec<_>>()
    };
    case.captures_iter(&text).flat_map(for_each_path).collect()
}

#[test]
fn every_rule_fires_on_its_fixtures_and_not_on_its_near_misses() {
    let packs = Packs::shipped();
    let mut wrong = Vec::new();
    for rule in hunk_rules(&packs) {
        for (should_fire, path, body) in cases(rule) {
            let change = change_of(&[(&path, &body)]);
            let hits = Search::new(&change, packs.rules(), false)
                .hits(rule)
                .unwrap();
            let fires = !hits.is_empty();
            if fires != should_fire {
                wrong.push(format!(
                    "{} should {} in {path}:\n{body}",
                    rule.id,
                    if should_fire { "fire" } else { "be quiet" }
                ));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_rule_has_both_kinds_of_fixture_in_every_language() {
    for rule in hunk_rules(&Packs::shipped()) {
        let have: HashSet<_> = cases(rule)
            .into_iter()
            .map(|(fires, path, _)| (fires, Language::of(&path)))
            .collect();
        for wanted in LANGUAGES
            .into_iter()
            .flat_map(|language| [(true, language), (false, language)])
        {
            assert!(have.contains(&wanted), "{} lacks {wanted:?}", rule.id);
        }
    }
}

#[test]
fn code_that_only_moves_between_files_is_no_finding() {
    let removed = "-def test_a():\n-    assert f(verify=False)\n";
    let added = "+def test_a():\n+        assert f(verify=False)\n";
    assert_eq!(
        review(
            &change_of(&[("test_a.py", removed), ("test_b.py", added)]),
            &Packs::shipped(),
            false
        )
        .unwrap(),
        [Value::Null; 0]
    );
}

#[test]
fn a_repeated_fault_is_reported_a_few_times_and_counted() {
    let body: String = (0..9)
        .map(|n| format!("+get(url{n}, verify=False)\n"))
        .collect();
    let records = review(&change_of(&[("a.py", &body)]), &Packs::shipped(), false).unwrap();
    assert_eq!(records.len(), MAX_FINDINGS_PER_FILE);
    assert!(
        records[0]["evidence"]
            .as_str()
            .unwrap()
            .contains("4 more places")
    );
}

#[test]
fn in_a_stored_change_a_random_string_is_still_no_secret() {
    let change = change_of(&[("a.py", "+run('Xq7Zk2Vw9Jh4Qp8Rt3Yb6Nm1Kd5')\n")]);
    let stored = crate::redact::Redactor::default().change(&change).unwrap();
    assert_eq!(&*stored.files[0].hunks[0].body, "+run('[REDACTED]')\n");
    assert!(review(&stored, &Packs::shipped(), true).unwrap().is_empty());
}

#[test]
fn in_a_stored_change_a_placeholder_is_still_a_secret() {
    let change = change_of(&[("a.py", "+TOKEN = '[REDACTED]'\n")]);
    assert_eq!(
        [false, true].map(
            |is_redacted| review(&change, &Packs::shipped(), is_redacted)
                .unwrap()
                .len()
        ),
        [0, 1]
    );
}
