//! Finds the files that have another name on the two sides of a comparison.

use std::collections::HashMap;

use crate::change::logging::OkOrLog;
use crate::git::{Repo, split_nul};

/// With more pairs than this to try, only identical texts count as renamed.
const MAX_PAIRS: usize = 10_000;
/// As in git, a renamed file keeps at least half of its text.
const MIN_SIMILARITY: f64 = 0.5;

/// The new path of each file that was renamed between two commits. It is empty if git cannot tell,
/// and such a file then shows as deleted and added.
pub fn between_commits(repo: &Repo, from: &str, to: &str) -> HashMap<String, String> {
    let args = [
        "diff-tree",
        "-r",
        "-z",
        "--find-renames",
        "--diff-filter=R",
        "--name-status",
        from,
        to,
    ];
    let output = repo.at_root().output(&args).ok_or_log("look for renames");
    let output = output.unwrap_or_default();
    let fields: Vec<_> = split_nul(&output).collect();
    fields
        .chunks_exact(3)
        .map(|entry| (entry[1].to_string(), entry[2].to_string()))
        .collect()
}

/// Pairs deleted texts with added ones that are much the same, and returns their indices.
pub fn pair_similar(deleted: &[&str], added: &[&str]) -> Vec<(usize, usize)> {
    let tries_all = deleted.len() * added.len() <= MAX_PAIRS;
    let mut candidates = Vec::new();
    for (old, old_text) in deleted.iter().enumerate() {
        for (new, new_text) in added.iter().enumerate() {
            let score = if old_text.is_empty() {
                0.0
            } else if old_text == new_text {
                1.0
            } else if tries_all {
                similarity(old_text, new_text)
            } else {
                0.0
            };
            if score >= MIN_SIMILARITY {
                candidates.push((score, old, new));
            }
        }
    }
    candidates.sort_by(|a, b| b.0.total_cmp(&a.0));

    let mut pairs: Vec<(usize, usize)> = Vec::new();
    for (_, old, new) in candidates {
        if pairs.iter().all(|pair| pair.0 != old && pair.1 != new) {
            pairs.push((old, new));
        }
    }
    pairs
}

/// The share of the longer text that is in lines which both have.
fn similarity(one: &str, other: &str) -> f64 {
    let mut counts = HashMap::<&str, usize>::new();
    for line in one.split_inclusive('\n') {
        *counts.entry(line).or_default() += 1;
    }
    let mut shared = 0;
    for line in other.split_inclusive('\n') {
        if let Some(count) = counts.get_mut(line)
            && *count > 0
        {
            *count -= 1;
            shared += line.len();
        }
    }
    shared as f64 / one.len().max(other.len()) as f64
}
