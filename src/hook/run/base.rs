//! Where the review of an agent's turn begins.
//!
//! On a branch, that is where it left the default branch. But an agent may also commit to the
//! default branch, and push. So the hook remembers up to which commit that branch is settled, and
//! reviews what has come after it, apart from what the user has pulled.

use std::collections::HashSet;

use super::state::TreeState;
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
pub fn choose(repo: &Repo, fork: Option<&str>, state: &TreeState) -> Result<String, GitError> {
    let Some(fork) = fork else {
        return Ok(repo.empty_tree().to_owned());
    };
    // After a rebase or an amend, a settled commit is no longer on the branch, and may be gone.
    let mut args = vec!["rev-list", "--no-walk", "--ignore-missing"];
    args.extend(state.settled.iter().map(String::as_str));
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
    let reviewed = state.reviewed.as_deref().unwrap_or(repo.empty_tree());
    let unreviewed = list(&["--not", reviewed])?;
    let user = User::of(repo)?;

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
        let address = fields.next().unwrap_or_default();
        // An agent may push to the default branch, and only then start a branch. What else a
        // remote's default branch has is no part of the work on another.
        let is_users = user.commits.contains(id) || (is_on_default && user.has_address(address));
        let is_due = time > now_millis() / 1000 - OLD_COMMIT_SECONDS
            || state.unfinished_base.as_ref() == Some(&base);
        let is_new = unreviewed.contains(id);
        if unpublished.contains(id) || (is_users && is_due && is_new) {
            break;
        }
        // The user's own commit, which has been reviewed, stays in view until others build on it.
        if !is_users || is_new {
            base = id.to_owned();
        }
    }
    Ok(base)
}

/// Whether the commits after `base` are all the work of other people, as on a teammate's branch.
pub fn are_all_by_others(repo: &Repo, base: &str, head: &str) -> Result<bool, GitError> {
    let format = "--format=%H %ce";
    let commits = repo.output(&[
        "rev-list",
        "--no-commit-header",
        format,
        head,
        "--not",
        base,
        "--",
    ])?;
    let user = User::of(repo)?;
    for line in String::from_utf8_lossy(&commits).lines() {
        let (id, address) = line.split_once(' ').unwrap_or((line, ""));
        if user.commits.contains(id) || user.has_address(address) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// What tells the commits of the user and their agents from those of other people.
struct User {
    identity: String,
    /// Those made in this work tree. An agent may commit under an address of its own.
    commits: HashSet<String>,
}

impl User {
    fn of(repo: &Repo) -> Result<Self, GitError> {
        let identity = repo.query(&["var", "GIT_COMMITTER_IDENT"]);
        Ok(Self {
            identity: identity.unwrap_or_default(),
            commits: repo.commits_made_in_work_tree()?,
        })
    }

    fn has_address(&self, address: &str) -> bool {
        self.identity.contains(&format!("<{address}>"))
    }
}

/// The paths that differ between two commits.
pub fn changed_paths(repo: &Repo, base: &str, head: &str) -> Result<Vec<String>, GitError> {
    let args = [
        "diff-tree",
        "-r",
        "--name-only",
        "-z",
        "--ignore-submodules=none",
        base,
        head,
        "--",
    ];
    Ok(split_nul(&repo.at_root().output(&args)?)
        .map(String::from)
        .collect())
}

/// Whether two commits differ in what the repository says about its own reviews.
pub fn changes_settings(repo: &Repo, base: &str, head: &str) -> Result<bool, GitError> {
    let is_setting = |path: &String| {
        path == RepositorySettings::FILE || path.starts_with(PackFolder::IN_REPOSITORY)
    };
    let mut paths = changed_paths(repo, base, head)?;
    if paths.iter().any(is_setting) {
        return Ok(true);
    }
    paths.retain(|path| path.rsplit('/').next() == Some(".gitattributes"));
    if paths.is_empty() {
        return Ok(false);
    }
    // Reviewers do not get a file that has one of these attributes.
    let mut args = vec![
        "diff-tree",
        "-r",
        "--name-only",
        "--text",
        "-Ggenerated|vendored",
    ];
    args.extend([base, head, "--"]);
    args.extend(paths.iter().map(String::as_str));
    Ok(!repo.at_root().output(&args)?.is_empty())
}
