//! Tells whether the code that a run has reviewed is still the latest version of its change.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::collect_files;
use super::git_diff::GitDiff;
use super::target::DiffRange;
use crate::change::error::ChangeError;
use crate::change::work_tree::work_tree_of;
use crate::git::Repo;
use crate::model::{Change, FileDiff, FileStatus, Head, HunkId, LocalEdit};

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

    let mut now = files_now(repo, change, base, info.head.clone())?;
    if !info.only_paths.is_empty() {
        now.retain(|file| change.files.iter().any(|known| known.path == file.path));
    }
    Ok(now.len() != change.files.len() || hunks_of(&now) != hunks_of(&change.files))
}

/// The files in which the work tree differs from the head of `change`, in path order. There are
/// none if the change is not checked out.
pub fn local_edits(repo: &Repo, change: &Change) -> Result<Vec<LocalEdit>, ChangeError> {
    let (Some(base), Ok(_)) = (&change.info.base, work_tree_of(&change.info)) else {
        return Ok(Vec::new());
    };
    let now = files_now(repo, change, base, Head::WorkTree)?;
    let now = hunks_by_path(&now);
    let reviewed = hunks_by_path(&change.files);
    let paths: BTreeSet<&str> = now.keys().chain(reviewed.keys()).copied().collect();
    let mut edits = Vec::new();
    for path in paths {
        if now.get(path) != reviewed.get(path) {
            edits.push(LocalEdit {
                path: path.to_owned(),
                hunks: now.get(path).cloned().unwrap_or_default(),
            });
        }
    }
    Ok(edits)
}

fn files_now(
    repo: &Repo,
    change: &Change,
    base: &str,
    head: Head,
) -> Result<Vec<Arc<FileDiff>>, ChangeError> {
    let range = DiffRange {
        base: base.to_owned(),
        head,
        pull: None,
        branch: None,
        is_on_default_branch: false,
        series: String::new(),
        scope: String::new(),
    };
    let diff = GitDiff::start(repo, &range, &[])?;
    let mut files = collect_files(change.info.clone(), diff, &mut |_| {})?.files;
    files.retain(|file| {
        !is_saved_output(file) || change.files.iter().any(|known| known.path == file.path)
    });
    Ok(files)
}

/// Whether `file` looks like the work of `swisscheese fix > fix.patch`. The shell makes that file,
/// empty, before the command starts.
fn is_saved_output(file: &FileDiff) -> bool {
    let is_empty = file.added == 0 && file.unreadable.is_none();
    let mut extensions = [".patch", ".diff", ".log"].into_iter();
    file.status == FileStatus::Added && (is_empty || extensions.any(|it| file.path.ends_with(it)))
}

fn hunks_by_path(files: &[Arc<FileDiff>]) -> BTreeMap<&str, Vec<HunkId>> {
    let mut by_path: BTreeMap<&str, Vec<HunkId>> = BTreeMap::new();
    for file in files {
        let ids = by_path.entry(&file.path).or_default();
        if file.unreadable.is_none() {
            ids.extend(file.hunks.iter().map(|hunk| hunk.id));
        }
    }
    by_path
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
