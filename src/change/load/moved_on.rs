//! Tells whether the code that a run has reviewed is still the latest version of its change.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::collect_files;
use super::git_diff::GitDiff;
use super::target::DiffRange;
use crate::change::error::ChangeError;
use crate::git::Repo;
use crate::model::{Change, FileDiff, Head, HunkId};

/// Whether the branch, the index or the work tree has changed since `change` was loaded. It may be
/// a stored change. The forge is not asked about a pull request.
pub fn has_moved_on(repo: &Repo, change: &Change) -> Result<bool, ChangeError> {
    let info = &change.info;
    let Some(base) = &info.base else {
        return Ok(false);
    };
    if let Head::Commit(id) = &info.head {
        return Ok(has_later_commit(repo, id, &info.series));
    }

    let range = DiffRange {
        base: base.clone(),
        head: info.head.clone(),
        pull: None,
        branch: None,
        is_on_default_branch: false,
        series: String::new(),
        scope: String::new(),
    };
    let diff = GitDiff::start(repo, &range, &[])?;
    let mut now = collect_files(info.clone(), diff, &mut |_| {})?.files;
    if !info.only_paths.is_empty() {
        now.retain(|file| change.files.iter().any(|known| known.path == file.path));
    }
    Ok(now.len() != change.files.len() || hunks_of(&now) != hunks_of(&change.files))
}

/// Whether work has continued on `commit`, or its branch has been rewritten.
fn has_later_commit(repo: &Repo, commit: &str, series: &str) -> bool {
    let is_ancestor = repo.merge_base("HEAD", &[commit.to_owned()]).as_deref() == Some(commit);
    if is_ancestor && repo.commit_id("HEAD").as_deref() != Some(commit) {
        return true;
    }
    let Some(branch) = series.strip_prefix("branch ") else {
        return false;
    };
    // The review may have been of a remote's branch of that name.
    let mut names = vec![branch.to_owned()];
    names.extend(
        repo.remotes()
            .iter()
            .map(|remote| format!("{}/{branch}", remote.name)),
    );
    let tips: Vec<String> = names
        .iter()
        .filter_map(|name| repo.commit_id(name))
        .collect();
    !tips.is_empty() && tips.iter().all(|tip| tip != commit)
}

/// The id and the first line of each hunk. An id is a hash of the text before redaction.
fn hunks_of(files: &[Arc<FileDiff>]) -> BTreeSet<(HunkId, u32)> {
    let mut hunks = BTreeSet::new();
    // The store has no hunks of a file that no reviewer may read.
    for file in files.iter().filter(|file| file.unreadable.is_none()) {
        hunks.extend(file.hunks.iter().map(|hunk| (hunk.id, hunk.new_start)));
    }
    hunks
}
