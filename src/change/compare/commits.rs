//! What one commit of a change does, and what the uncommitted work on top of them does.

use std::sync::Arc;

use super::file::ComparedFile;
use super::replay::between;
use super::version::{Version, fingerprints};
use crate::change::error::ChangeError;
use crate::change::load::load_commits;
use crate::git::{LoggedCommit, Repo};
use crate::model::{ChangeInfo, FileDiff};
use crate::redact::Redactor;

/// The diff of `commit`. That of a merge has only what its author did beyond merging, such as
/// resolving conflicts.
pub fn of_commit(
    repo: &Repo,
    info: &ChangeInfo,
    commit: &LoggedCommit,
    redactor: &Redactor,
) -> Result<Vec<ComparedFile>, ChangeError> {
    if let [first, second] = &commit.parents[..]
        && let Some(fork) = repo.merge_base(first, std::slice::from_ref(second))
    {
        let before = version(repo, info, &fork, first, redactor)?;
        let after = version(repo, info, second, &commit.id, redactor)?;
        return between(Some(repo), &before, &after, redactor);
    }
    let parent = match commit.parents.first() {
        Some(parent) => parent,
        None if repo.recorded_parent(&commit.id)?.is_some() => {
            return Err(ChangeError::MissingParent(commit.short_id().into()));
        }
        None => repo.empty_tree(),
    };
    let change = load_commits(repo, info, parent, &commit.id)?;
    let compared = |file: Arc<FileDiff>| ComparedFile::new(file);
    Ok(change.files.into_iter().map(compared).collect())
}

/// What `current` has beyond its last commit.
pub fn of_uncommitted_work(
    repo: &Repo,
    current: &Version,
    redactor: &Redactor,
) -> Result<Vec<ComparedFile>, ChangeError> {
    let info = &current.change.info;
    let Some((base, tip)) = info.base.as_ref().zip(info.tip.as_ref()) else {
        return Ok(Vec::new());
    };
    let committed = version(repo, info, base, tip, redactor)?;
    between(Some(repo), &committed, current, redactor)
}

fn version(
    repo: &Repo,
    info: &ChangeInfo,
    base: &str,
    head: &str,
    redactor: &Redactor,
) -> Result<Version, ChangeError> {
    let change = load_commits(repo, info, base, head)?;
    Ok(Version {
        fingerprints: fingerprints(repo, &change, redactor),
        name: "this branch".into(),
        change,
    })
}
