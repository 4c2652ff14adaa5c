//! Parses diffs in git's format, in which each file has a section that starts with `diff --git`.

use std::sync::LazyLock;

use diffy::patch_set::{ParseOptions, PatchSet};
use regex::Regex;

use super::convert::to_file_diff;
use crate::change::error::ChangeError;
use crate::model::{FileDiff, FileStatus, Unreadable};

pub const GIT_HEADER: &str = "diff --git ";
const UNMERGED: &str = "* Unmerged path ";

/// Splits `text` into one section per file. Returns none if `text` is not in git's format.
pub fn sections(text: &str) -> Vec<&str> {
    let starts: Vec<usize> = text
        .match_indices(GIT_HEADER)
        .map(|(at, _)| at)
        .filter(|at| *at == 0 || text[..*at].ends_with('\n'))
        .collect();
    let ends = starts.iter().skip(1).copied().chain([text.len()]);
    starts
        .iter()
        .zip(ends)
        .map(|(start, end)| &text[*start..end])
        .collect()
}

/// Parses the sections of a patch from anywhere.
pub fn parse(sections: &[&str]) -> Result<Vec<FileDiff>, ChangeError> {
    let has_prefix = sections.iter().all(|section| has_prefixes(section));
    sections
        .iter()
        .map(|section| parse_foreign_section(section, has_prefix))
        .collect()
}

/// Whether this line of git's output is the first of a file's section.
pub fn starts_section(line: &[u8]) -> bool {
    line.starts_with(GIT_HEADER.as_bytes()) || line.starts_with(UNMERGED.as_bytes())
}

/// Parses one file of the output of our own `git diff-tree` or `git diff-index`.
pub fn parse_git_output(section: &str) -> Result<FileDiff, ChangeError> {
    if let Some(path) = section.strip_prefix(UNMERGED) {
        return Ok(FileDiff::without_hunks(
            path.trim_end().to_owned(),
            FileStatus::Modified,
            Some(Unreadable::Unmerged),
        ));
    }
    parse_section(section, true)
}

/// Whether the paths start with prefixes such as `a/` and `b/`. Without them, a `diff --git` line
/// names one path twice.
fn has_prefixes(section: &str) -> bool {
    let names = section
        .lines()
        .next()
        .and_then(|line| line.strip_prefix(GIT_HEADER))
        .unwrap_or_default();
    let half = names.len() / 2;
    names.get(..half) != names.get(half + 1..)
}

/// Parses one file of a patch that may have been mailed, cut short or edited.
fn parse_foreign_section(section: &str, has_prefix: bool) -> Result<FileDiff, ChangeError> {
    static MAIL_SIGNATURE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\n-- \n[0-9]").expect("the pattern is valid"));
    static WORD_DIFF: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[-.+-\]|\{\+.+\+\}").expect("the pattern is valid"));
    let section = match MAIL_SIGNATURE.find(section) {
        Some(signature) => &section[..=signature.start()],
        None => section,
    };
    let file = match parse_section(section, has_prefix) {
        Ok(file) => file,
        Err(_) if WORD_DIFF.is_match(section) => {
            return Err(ChangeError::BrokenPatch(
                "it compares words instead of lines, as --word-diff does".into(),
            ));
        }
        Err(error) => return Err(error),
    };
    let changes_nothing = file.hunks.is_empty()
        && file.status == FileStatus::Modified
        && file.mode.is_none()
        && file.unreadable.is_none();
    if changes_nothing {
        return Err(ChangeError::BrokenPatch(format!(
            "the hunks of {} are missing",
            file.path
        )));
    }
    let added_lines = section
        .lines()
        .skip_while(|line| !line.starts_with("@@"))
        .take_while(|line| line.is_empty() || line.starts_with(['@', '+', '-', ' ', '\\']))
        .filter(|line| line.starts_with('+'));
    if added_lines.count() > file.added as usize {
        return Err(ChangeError::BrokenPatch(format!(
            "{} has more added lines than its `@@` headers say",
            file.path
        )));
    }
    Ok(file)
}

fn parse_section(section: &str, has_prefix: bool) -> Result<FileDiff, ChangeError> {
    let broken = |why: String| {
        ChangeError::BrokenPatch(format!(
            "{why}, under `{}`",
            section.lines().next().unwrap_or("")
        ))
    };
    let patch = PatchSet::parse_bytes(section.as_bytes(), ParseOptions::gitdiff()).next();
    let patch = patch
        .ok_or_else(|| broken("no diff".into()))?
        .map_err(|error| broken(error.to_string()))?;
    let mut file = to_file_diff(&patch, usize::from(has_prefix))?;
    if let Some(index) = index_line(section) {
        file.old_blob = old_blob(index).map(str::to_owned);
        // Git's mode is 160000 for a submodule, and 120000 for a symlink.
        if index.ends_with(" 160000") {
            file.unreadable = Some(Unreadable::Submodule);
        } else if index.ends_with(" 120000") {
            file.mode = Some("symlink".into());
        }
        // An index line says that the content changed, so only an empty file can do without hunks.
        if file.hunks.is_empty() && file.unreadable.is_none() && !needs_no_hunks(index) {
            return Err(broken("the hunks are missing".into()));
        }
    } else if section.lines().any(is_edited_submodule) {
        file.unreadable = Some(Unreadable::Submodule);
    }
    Ok(file)
}

/// A submodule with uncommitted edits has the commit that it had, so git gives it no index line.
fn is_edited_submodule(line: &str) -> bool {
    line.starts_with("+Subproject commit ") && line.ends_with("-dirty")
}

/// What follows `index ` among the headers of a section, such as `1a2b3c4..5d6e7f8 100644`.
fn index_line(section: &str) -> Option<&str> {
    section
        .lines()
        .take_while(|line| !line.starts_with("@@"))
        .find_map(|line| line.strip_prefix("index "))
}

/// The id of the old version. A new file has only zeros there.
fn old_blob(index: &str) -> Option<&str> {
    let id = index.split("..").next()?;
    let is_hexadecimal = id.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_zero = id.bytes().all(|byte| byte == b'0');
    if is_hexadecimal && !is_zero {
        Some(id)
    } else {
        None
    }
}

/// The id of the new version, from the index line of a section.
pub fn new_blob(section: &str) -> Option<&str> {
    let (_, rest) = index_line(section)?.split_once("..")?;
    rest.split(' ').next()
}

/// Whether an index line names the same content twice, or only absent and empty files.
fn needs_no_hunks(index: &str) -> bool {
    // The ids of the empty blob under SHA-1 and SHA-256.
    const EMPTY_BLOBS: [&str; 2] = [
        "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
        "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
    ];
    let ids = index.split(' ').next().unwrap_or_default();
    let is_absent_or_empty = |id: &str| {
        id.bytes().all(|byte| byte == b'0') || EMPTY_BLOBS.iter().any(|empty| empty.starts_with(id))
    };
    ids.split("..").all(is_absent_or_empty)
        || ids.split_once("..").is_some_and(|(old, new)| old == new)
}
