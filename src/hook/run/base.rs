//! Where the review of an agent's turn begins.
//!
//! On a branch, that is where it left the default branch. But an agent may also commit to the
//! default branch, and push. So the hook remembers up to which commit that branch is settled, and
//! reviews what has come after it, apart from what the user has pulled.

use crate::config::{PackFolder, RepositorySettings};
use crate::git::{GitError, Repo, split_nul};
use crate::model::now_millis;

/// A commit that is this old, and on a remote, is not the work of the turn that has just ended.
const OLD_COMMIT_SECONDS: i64 = 24 * 60 * 60;

/// The last commit of the default branch that HEAD has. Without such a branch, it is HEAD.
pub fn fork_point(repo: &Repo) -> Option<String> {
    let default_refs = repo.branches().default_refs;
    if !default_refs.is_empty()
        && let Some(commit) = repo.merge_base("HEAD", &default_refs)
    {
        return Some(commit);
    }
    repo.commit_id("HEAD")
}

/// The base of the review, which may be the empty tree.
///
/// The history of the `settled` commits needs no review. That of `reviewed` has had one, with
/// whatever result.
pub fn choose(
    repo: &Repo,
    fork: Option<&str>,
    settled: &[String],
    reviewed: Option<&str>,
) -> Result<String, GitError> {
    let Some(fork) = fork else {
        return Ok(repo.empty_tree().to_owned());
    };
    // After a rebase or an amend, a settled commit is no longer on the branch, and may be gone.
    let mut args = vec!["rev-list", "--no-walk", "--ignore-missing"];
    args.extend(settled.iter().map(String::as_str));
    let start = repo.merge_base(fork, &repo.query_lines(&args));
    if start.as_deref() == Some(fork) {
        return Ok(fork.to_owned());
    }
    let range = match &start {
        Some(start) => format!("{start}..{fork}"),
        None => fork.to_owned(),
    };
    let list = |more: &[&str]| -> Result<String, GitError> {
        let args = [
            &["rev-list", "--first-parent", "--ignore-missing", &range],
            more,
            &["--"],
        ];
        Ok(String::from_utf8_lossy(&repo.output(&args.concat())?).into_owned())
    };
    let commits = list(&["--reverse", "--no-commit-header", "--format=%H %ct %ce"])?;
    let unpublished = list(&["--not", "--remotes"])?;
    let unreviewed = list(&["--not", reviewed.unwrap_or(repo.empty_tree())])?;
    let identity = repo
        .query(&["var", "GIT_COMMITTER_IDENT"])
        .unwrap_or_default();

    let branches = repo.branches();
    let is_on_default = branches.default.is_none() || branches.current == branches.default;

    let mut base = start.unwrap_or_else(|| repo.empty_tree().to_owned());
    for line in commits.lines() {
        let mut fields = line.splitn(3, ' ');
        let id = fields.next().unwrap_or_default();
        let time: i64 = fields
            .next()
            .and_then(|time| time.parse().ok())
            .unwrap_or(i64::MAX);
        let address = format!("<{}>", fields.next().unwrap_or_default());
        // What a remote's default branch has is no part of the work on another branch.
        let is_users = is_on_default && identity.contains(&address);
        let is_recent = time > now_millis() / 1000 - OLD_COMMIT_SECONDS;
        let is_new = unreviewed.contains(id);
        if unpublished.contains(id) || (is_users && is_recent && is_new) {
            break;
        }
        // The user's own commit, which has been reviewed, stays in view until others build on it.
        if !is_users || is_new {
            base = id.to_owned();
        }
    }
    Ok(base)
}

/// The paths that differ between two commits.
pub fn changed_paths(repo: &Repo, base: &str, head: &str) -> Result<Vec<String>, GitError> {
    let args = ["diff-tree", "-r", "--name-only", "-z", base, head, "--"];
    Ok(split_nul(&repo.at_root().output(&args)?)
        .map(String::from)
        .collect())
}

/// Whether the file is among what a repository says about its own reviews.
pub fn is_review_setting(path: &str) -> bool {
    path == RepositorySettings::FILE || path.starts_with(PackFolder::IN_REPOSITORY)
}
