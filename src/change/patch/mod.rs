//! Parses unified diffs.
//!
//! The diffy crate does the parsing itself. This module copes with how people save patches, and
//! notices what diffy would skip: a part that is dropped in silence would pass as reviewed.

mod convert;
mod git_format;
mod normalise;
mod plain_format;
#[cfg(test)]
mod tests;
mod unsupported;

use std::sync::LazyLock;

use regex::Regex;

pub use git_format::{new_blob, parse_git_output, starts_section};
pub use normalise::normalise;

use super::error::ChangeError;
use super::limits::MAX_LINES;
use crate::model::{FileDiff, FileStatus, Unreadable};

/// Parses every file of a patch from any source. Fails if any part of it cannot be read.
pub fn parse(text: &str) -> Result<Vec<FileDiff>, ChangeError> {
    let broken = |reason: &str| Err(ChangeError::BrokenPatch(reason.into()));
    if text.trim().is_empty() {
        return broken("it is empty");
    }
    // Check the limit first, because a parsed line takes many times its size in memory.
    if text.lines().nth(2 * MAX_LINES).is_some() {
        return Err(ChangeError::TooLarge(MAX_LINES, "lines"));
    }
    if let Some(reason) = unsupported::refusal_reason(text) {
        return broken(reason);
    }

    let sections = git_format::sections(text);
    let mut files = if sections.is_empty() {
        plain_format::parse(text)?
    } else {
        git_format::parse(&sections)?
    };
    files.extend(text.lines().filter_map(submodule));

    let hunks_in_text = text.lines().filter(|line| line.starts_with("@@ -")).count();
    let hunks_parsed: usize = files.iter().map(|file| file.hunks.len()).sum();
    if files.is_empty() {
        broken("it holds no diff")
    } else if hunks_in_text != hunks_parsed {
        broken("some hunks belong to no file; it may mix git's format with another")
    } else {
        Ok(files)
    }
}

/// The submodule that a line of `git diff --submodule=log` announces.
fn submodule(line: &str) -> Option<FileDiff> {
    static SUBMODULE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^Submodule (.+) ([0-9a-f]{4,}\.{2,3}[0-9a-f]{4,}|contains modified content)")
            .expect("the pattern is valid")
    });
    let path = SUBMODULE.captures(line)?.get(1)?.as_str();
    Some(FileDiff::without_hunks(
        path.into(),
        FileStatus::Modified,
        Some(Unreadable::Submodule),
    ))
}
