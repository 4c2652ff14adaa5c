//! Finds the changed files that an agent reads as its instructions, though their names do not say
//! so: `AGENTS.md` may import a document with `@path`, or be a link to one.
//!
//! Files are matched by name alone, and an import in any document counts, since imports nest. A
//! wrong match costs only a larger panel.

use std::collections::HashSet;

use crate::git::{GitError, Objects, Repo};
use crate::model::Change;

const INSTRUCTION_FILES: [&str; 7] = [
    "AGENTS.md",
    "CLAUDE.md",
    "CONVENTIONS.md",
    "GEMINI.md",
    "QWEN.md",
    "REVIEW.md",
    "copilot-instructions.md",
];
const MAX_LINK_LENGTH: usize = 1_000;

/// The first changed file that the instructions in the commit `base` import or link to.
pub fn first_imported_file<'a>(
    change: &'a Change,
    repo: &Repo,
    base: &str,
) -> Result<Option<&'a str>, GitError> {
    let mut targets = repo.mentions_in_documents(base)?;
    targets.extend(link_targets(change, repo, base)?);
    let mut names = HashSet::new();
    for target in &targets {
        let target = target.trim_end_matches(|c: char| !c.is_alphanumeric());
        names.insert(file_name(target));
    }
    for file in &change.files {
        if names.contains(file_name(&file.path)) || names.contains(file_name(file.base_path())) {
            return Ok(Some(&file.path));
        }
    }
    Ok(None)
}

/// Where the instruction files point that are links, at the top or above a changed file.
fn link_targets(change: &Change, repo: &Repo, base: &str) -> Result<Vec<String>, GitError> {
    let mut folders = HashSet::from(["", ".claude/", ".github/"]);
    for file in &change.files {
        let slashes = file.path.match_indices('/');
        folders.extend(slashes.map(|(at, _)| &file.path[..=at]));
    }
    let mut paths = Vec::new();
    for folder in folders {
        paths.extend(INSTRUCTION_FILES.map(|name| format!("{folder}{name}")));
    }
    let paths: Vec<&str> = paths.iter().map(String::as_str).collect();

    let objects = Objects::open(repo);
    let mut targets = Vec::new();
    for entry in repo.tree(base, &paths)? {
        if entry.is_symlink
            && let Some(target) = objects.blob(&entry.blob, MAX_LINK_LENGTH)?
        {
            targets.push(String::from_utf8_lossy(&target).into_owned());
        }
    }
    Ok(targets)
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
