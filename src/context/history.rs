//! The latest fix and the latest other commit to each changed file. A change may undo either, and a
//! file that often needed fixing deserves a closer look.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::layer::{LayerContent, hunk_ids};
use crate::git::{GitError, PastCommit, Repo};
use crate::model::{Change, ContextItem, FileDiff, FileStatus, Layer, one_line, pluralize};
use crate::redact::{Redactor, without_addresses};
use crate::syntax::{Language, is_test_path};

/// How many commits are looked through. Git would otherwise walk the whole history for a file that
/// seldom changes.
const SEARCH_DEPTH: usize = 1_500;

static FIX_WORDS: LazyLock<Regex> = LazyLock::new(|| {
    any_word("(?:hot|bug)?fix(?:e[sd])?|revert(?:s|ed)?|regression|roll ?back|bug|crash")
});
static COSMETIC_WORDS: LazyLock<Regex> =
    LazyLock::new(|| any_word(r"typos?|spelling|lint\w*|docs?|format\w*|comments?"));

fn any_word(alternatives: &str) -> Regex {
    Regex::new(&format!(r"(?i-u)\b(?:{alternatives})\b")).expect("the pattern is valid")
}

/// Whether a commit with this subject is a fix or a revert. Cosmetic fixes, such as "Fix typo", do
/// not count.
pub fn is_fix_commit(subject: &str) -> bool {
    FIX_WORDS.is_match(subject) && !COSMETIC_WORDS.is_match(subject)
}

pub fn gather(change: &Change, repo: &Repo, redactor: &Redactor) -> Result<LayerContent, GitError> {
    let mut content = LayerContent::default();
    let Some(base) = &change.info.base else {
        return Ok(content);
    };
    let files: Vec<_> = change
        .reviewable_files()
        .filter(|file| file.status != FileStatus::Added && !file.hunks.is_empty())
        .filter(|file| Language::of(&file.path) != Language::Prose && !is_test_path(&file.path))
        .collect();
    if files.is_empty() {
        return Ok(content);
    }

    let paths: Vec<&str> = files.iter().map(|file| file.base_path()).collect();
    let commits = repo.commits_touching(base, &paths, SEARCH_DEPTH)?;
    let mut by_path: HashMap<&str, Vec<&PastCommit>> = HashMap::new();
    for commit in &commits {
        for path in &commit.paths {
            by_path.entry(path).or_default().push(commit);
        }
    }

    if repo.is_shallow() {
        content
            .gaps
            .push("the clone is shallow, so older commits are unknown".into());
    }
    for file in files {
        if let Some(commits) = by_path.get(file.base_path()) {
            content.items.extend(commit_items(file, commits, redactor));
        }
    }
    Ok(content)
}

fn commit_items(file: &FileDiff, commits: &[&PastCommit], redactor: &Redactor) -> Vec<ContextItem> {
    let topic = topic(file, commits);
    let mut items = Vec::new();
    for (is_fix, rank) in [(true, 2), (false, 6)] {
        let is_wanted = |commit: &&&PastCommit| is_fix_commit(&commit.subject) == is_fix;
        let Some(commit) = commits.iter().find(is_wanted) else {
            continue;
        };
        // Redact before truncating, because half a secret matches no pattern.
        let subject = without_addresses(&redactor.text(&commit.subject));
        let text = format!(
            "{:.8} {} {}",
            commit.id,
            commit.date,
            one_line(&subject, 200)
        );
        let item = ContextItem::background(Layer::History, &topic, text, rank);
        items.push(item.for_hunks(hunk_ids(file)));
    }
    items
}

fn topic(file: &FileDiff, commits: &[&PastCommit]) -> String {
    let mut topic = format!(
        "{} has {}",
        file.path,
        pluralize(commits.len(), "recent commit")
    );
    let fixes = commits
        .iter()
        .filter(|commit| is_fix_commit(&commit.subject))
        .count();
    if fixes > 0 {
        topic.push_str(&format!(", {fixes} of them fixes or reverts"));
    }
    // At least two fixes, which make up at least a quarter of the commits.
    if fixes >= 2 && fixes * 4 >= commits.len() {
        topic.push_str("; it is fragile");
    }
    topic.push(':');
    topic
}
