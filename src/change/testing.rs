//! Small changes for unit tests.

use std::sync::Arc;

use proptest::test_runner::{Config, RngSeed};

use super::hunks::HunkIds;
use crate::model::{Change, ChangeInfo};

/// A change with one hunk for each path, at line 1, from lines that carry their diff markers.
pub fn change_of(files: &[(&str, &str)]) -> Change {
    let section = |(path, body): &(&str, &str)| {
        let count = |other: char| {
            body.split_terminator('\n')
                .filter(|line| !line.starts_with(other))
                .count()
        };
        let range = |lines: usize| format!("{},{lines}", lines.min(1));
        format!(
            "--- a/{path}\n+++ b/{path}\n@@ -{} +{} @@\n{body}",
            range(count('+')),
            range(count('-'))
        )
    };
    change_from(&files.iter().map(section).collect::<String>())
}

pub fn change_from(patch: &str) -> Change {
    let mut ids = HunkIds::default();
    let files = super::patch::parse(patch)
        .unwrap()
        .into_iter()
        .map(|file| Arc::new(ids.split_and_assign(file)));
    let info = ChangeInfo {
        title: "A change".into(),
        scope: "a patch".into(),
        ..ChangeInfo::default()
    };
    Change {
        info,
        files: files.collect(),
    }
}

/// Property tests run the same cases every time.
pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}
