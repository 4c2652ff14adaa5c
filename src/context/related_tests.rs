//! Whether the change is tested: its lines that no test runs, and the tests that belong to each
//! file.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::checkout::{Checkout, distance, module_of};
use super::symbols::Survey;
use super::{Gathered, hunks_of};
use crate::model::{Change, Clue, FileStatus, Layer, Side};
use crate::syntax::{Grammar, is_test_path};

const MOST_TESTS: usize = 4;

pub fn gather(
    change: &Change,
    checkout: Option<&Checkout>,
    users: &[(String, String)],
    survey: &Survey,
) -> Gathered {
    let (mut gathered, changed) = (
        Gathered::default(),
        change
            .files
            .iter()
            .map(|file| &*file.path)
            .collect::<HashSet<_>>(),
    );
    for file in change.reviewable() {
        let Some(untested) = change.info.supplied.untested.get(&file.path) else {
            continue;
        };
        for hunk in &file.hunks {
            let lines: Vec<u32> = untested
                .iter()
                .copied()
                .filter(|line| hunk.range(Side::New).contains(line))
                .collect();
            let text = format!("{}: {}", file.path, spans(&lines));
            let clue = Clue::new(Layer::Coverage, "Added lines that no test runs:", text, 0)
                .about([hunk.id]);
            gathered.clues.extend(lines.first().map(|_| clue));
        }
    }
    let Some(checkout) = checkout else {
        return gathered;
    };
    let mut by_subject: HashMap<String, Vec<&str>> = HashMap::new();
    let paths: BTreeSet<&str> = checkout
        .files
        .keys()
        .map(String::as_str)
        .chain(changed.iter().copied())
        .collect();
    for path in paths.into_iter().filter(|path| is_test_path(path)) {
        by_subject.entry(subject(path)).or_default().push(path);
    }
    let is_code = |path: &str| !is_test_path(path) && Grammar::of(path).is_some();
    for file in change
        .reviewable()
        .filter(|file| file.status != FileStatus::Deleted && !file.hunks.is_empty())
    {
        let kin = |path: &str| Grammar::of(path).map(|grammar| grammar.kin);
        let mut tests = by_subject
            .get(&subject(&file.path))
            .cloned()
            .unwrap_or_default();
        tests.retain(|test| kin(test) == kin(&file.path) && !is_test_path(&file.path));
        tests.sort_by_key(|test| distance(test, &file.path));
        let callers = users
            .iter()
            .filter(|(used, user)| *used == file.path && *user != file.path && is_test_path(user));
        tests.extend(callers.map(|(_, user)| user.as_str()));
        let mut seen = HashSet::new();
        tests.retain(|test| seen.insert(*test));
        let describe = |test: &&str| {
            format!(
                "{test} ({})",
                if changed.contains(test) {
                    "changed"
                } else {
                    "not changed"
                }
            )
        };
        let mut said: Vec<String> = tests.iter().take(MOST_TESTS).map(describe).collect();
        if let Some(start) = survey.texts.get(&file.path).and_then(|text| {
            (1..=text.line_count()).find(|line| text.line(*line) == Some("#[cfg(test)]"))
        }) {
            let is_touched = file
                .hunks
                .iter()
                .flat_map(|hunk| hunk.lines())
                .any(|line| line.old.is_none() && line.new > Some(start));
            said.push(format!(
                "its own, from line {start} ({})",
                if is_touched { "changed" } else { "not changed" }
            ));
        }
        said.extend((said.is_empty() && is_code(&file.path)).then(|| "none found".into()));
        let text = format!("{}: {}", file.path, said.join(", "));
        gathered.clues.extend(
            said.first().map(|_| {
                Clue::new(Layer::Coverage, "Related tests:", text, 1).about(hunks_of(file))
            }),
        );
    }
    gathered
}

/// `cart` for `cart.py`, `test_cart.py`, `cart.spec.ts` and `CartTest.java`.
fn subject(path: &str) -> String {
    let stem = if path.ends_with(".go") {
        path.rsplit('/')
            .next()
            .unwrap_or_default()
            .trim_end_matches(".go")
    } else {
        module_of(path)
    };
    let stem = ["_test", "_tests", "_spec", "Tests", "Test", "Spec"]
        .iter()
        .find_map(|end| stem.strip_suffix(end))
        .unwrap_or(stem);
    stem.trim_start_matches("test_")
        .trim_start_matches("Test")
        .replace(['_', '-'], "")
        .to_lowercase()
}

/// "3-5, 9".
fn spans(lines: &[u32]) -> String {
    let span = |run: &[u32]| {
        if let [first, .., last] = run {
            format!("{first}-{last}")
        } else {
            run[0].to_string()
        }
    };
    lines
        .chunk_by(|a, b| a + 1 == *b)
        .map(span)
        .collect::<Vec<_>>()
        .join(", ")
}
