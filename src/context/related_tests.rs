//! Whether the change is tested: its lines that no test runs, and the tests that belong to each
//! file.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::blast_radius::Dependent;
use super::changed_code::ChangedCode;
use super::checkout::Checkout;
use super::layer::{LayerContent, hunk_ids, start_of_inline_tests};
use super::paths::{distance, last_part, module_of};
use crate::change::FileText;
use crate::model::{Change, ContextItem, FileDiff, FileStatus, Layer, Side};
use crate::syntax::{Grammar, is_test_path};

const MAX_TESTS_PER_FILE: usize = 4;
const TEST_SUFFIXES: [&str; 6] = ["_test", "_tests", "_spec", "Tests", "Test", "Spec"];

/// The paths of tests, by the [`subject`] that their names give.
type TestsBySubject<'a> = HashMap<String, Vec<&'a str>>;

pub fn gather(
    change: &Change,
    checkout: Option<&Checkout>,
    dependents: &[Dependent],
    code: &ChangedCode,
) -> LayerContent {
    let mut items = untested_line_items(change);
    if let Some(checkout) = checkout {
        items.extend(related_test_items(change, checkout, dependents, code));
    }
    LayerContent {
        items,
        gaps: Vec::new(),
    }
}

fn untested_line_items(change: &Change) -> Vec<ContextItem> {
    let mut items = Vec::new();
    for file in change.reviewable_files() {
        let Some(untested) = change.info.external_context.untested.get(&file.path) else {
            continue;
        };
        for hunk in &file.hunks {
            let range = hunk.range(Side::New);
            let lines: Vec<u32> = untested
                .iter()
                .copied()
                .filter(|line| range.contains(line))
                .collect();
            if !lines.is_empty() {
                let topic = "Added lines that no test runs:";
                let text = format!("{}: {}", file.path, format_lines(&lines));
                items.push(ContextItem::new(Layer::Coverage, topic, text, 0).for_hunks([hunk.id]));
            }
        }
    }
    items
}

fn related_test_items(
    change: &Change,
    checkout: &Checkout,
    dependents: &[Dependent],
    code: &ChangedCode,
) -> Vec<ContextItem> {
    let changed_paths: HashSet<&str> = change.files.iter().map(|file| &*file.path).collect();
    let mut all_paths: BTreeSet<&str> = checkout.files.keys().map(String::as_str).collect();
    all_paths.extend(&changed_paths);

    let mut by_subject = TestsBySubject::new();
    for path in all_paths {
        if is_test_path(path) {
            by_subject.entry(subject(path)).or_default().push(path);
        }
    }

    let mut items = Vec::new();
    for file in change.reviewable_files() {
        if file.status == FileStatus::Deleted || file.hunks.is_empty() {
            continue;
        }

        let mut descriptions = Vec::new();
        for test in tests_of(&file.path, &by_subject, dependents) {
            descriptions.push(format!(
                "{test} ({})",
                change_label(changed_paths.contains(test))
            ));
        }
        if let Some(text) = code.texts.get(&file.path) {
            descriptions.extend(describe_inline_tests(file, text));
        }
        if descriptions.is_empty() {
            let needs_tests = !is_test_path(&file.path) && Grammar::of(&file.path).is_some();
            if !needs_tests {
                continue;
            }
            descriptions.push("none found".into());
        }

        let text = format!("{}: {}", file.path, descriptions.join(", "));
        items.push(
            ContextItem::background(Layer::Coverage, "Related tests:", text, 1)
                .for_hunks(hunk_ids(file)),
        );
    }
    items
}

/// The tests that are named after `path`, nearest first, and then those that use it.
fn tests_of<'a>(
    path: &str,
    by_subject: &TestsBySubject<'a>,
    dependents: &'a [Dependent],
) -> Vec<&'a str> {
    let group_of = |path: &str| Grammar::of(path).map(|grammar| grammar.group);
    let mut tests = Vec::new();
    if !is_test_path(path)
        && let Some(named) = by_subject.get(&subject(path))
    {
        tests.extend(
            named
                .iter()
                .copied()
                .filter(|test| group_of(test) == group_of(path)),
        );
        tests.sort_by_key(|test| distance(test, path));
    }
    for dependent in dependents {
        if dependent.changed_path == path && dependent.path != path && is_test_path(&dependent.path)
        {
            tests.push(&dependent.path);
        }
    }

    let mut seen = HashSet::new();
    tests.retain(|test| seen.insert(*test));
    tests.truncate(MAX_TESTS_PER_FILE);
    tests
}

/// Describes the inline `#[cfg(test)]` tests of a Rust file, if it has any.
fn describe_inline_tests(file: &FileDiff, text: &FileText) -> Option<String> {
    let start = start_of_inline_tests(text)?;
    let mut lines = file.hunks.iter().flat_map(|hunk| hunk.lines());
    let is_changed = lines.any(|line| line.old.is_none() && line.new > Some(start));
    Some(format!(
        "its own, from line {start} ({})",
        change_label(is_changed)
    ))
}

fn change_label(is_changed: bool) -> &'static str {
    if is_changed { "changed" } else { "not changed" }
}

/// What a file is about: `cart` for `cart.py`, `test_cart.py`, `cart.spec.ts` and `CartTest.java`.
fn subject(path: &str) -> String {
    let stem = if path.ends_with(".go") {
        last_part(path).trim_end_matches(".go")
    } else {
        module_of(path)
    };
    let stem = TEST_SUFFIXES
        .iter()
        .find_map(|suffix| stem.strip_suffix(suffix))
        .unwrap_or(stem);
    let stem = stem.trim_start_matches("test_").trim_start_matches("Test");
    stem.replace(['_', '-'], "").to_lowercase()
}

/// Writes line numbers as in "3-5, 9".
fn format_lines(lines: &[u32]) -> String {
    let mut ranges = Vec::new();
    for run in lines.chunk_by(|a, b| a + 1 == *b) {
        match run {
            [first, .., last] => ranges.push(format!("{first}-{last}")),
            _ => ranges.push(run[0].to_string()),
        }
    }
    ranges.join(", ")
}
