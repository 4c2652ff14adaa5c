//! Which commits a piece of work consists of, and has consisted of.

use std::collections::HashSet;

use super::{GitError, Repo};

const MAX_COMMITS: &str = "--max-count=5000";
const MAX_REFLOG_ENTRIES: &str = "--max-count=200";

impl Repo {
    /// Those of `ids` that this repository has. A partial clone does not fetch the others.
    pub fn existing_commits(&self, ids: &[&str]) -> Result<HashSet<String>, GitError> {
        if ids.is_empty() {
            return Ok(HashSet::new());
        }
        Ok(self
            .list_commits("--no-walk", ids.join("\n"))?
            .into_iter()
            .collect())
    }

    /// The commits that any of `tips` has and `base` lacks.
    pub fn commits_beyond(&self, base: &str, tips: &[String]) -> Result<Vec<String>, GitError> {
        self.list_commits(MAX_COMMITS, format!("{}\n^{base}", tips.join("\n")))
    }

    /// The commits that a local branch has pointed to, also under its former names. It has none
    /// without a reflog.
    pub fn former_tips(&self, branch: &str) -> Vec<String> {
        let listing = self.answer(&[
            "rev-list",
            "--walk-reflogs",
            MAX_REFLOG_ENTRIES,
            &format!("refs/heads/{branch}"),
            "--",
        ]);
        listing
            .unwrap_or_default()
            .lines()
            .map(str::to_owned)
            .collect()
    }

    /// The commits that HEAD has been at since it was last checked out, that one included.
    pub fn tips_since_checkout(&self) -> Vec<String> {
        let arguments = [
            "log",
            "--walk-reflogs",
            "--no-show-signature",
            MAX_REFLOG_ENTRIES,
            "--format=%H %gs",
            "HEAD",
            "--",
        ];
        let listing = self.answer(&arguments).unwrap_or_default();
        let mut tips = Vec::new();
        for (commit, subject) in listing.lines().filter_map(|line| line.split_once(' ')) {
            tips.push(commit.to_owned());
            if subject.starts_with("checkout:") {
                break;
            }
        }
        tips
    }

    /// Whether a local branch has `commit`, and the default branch does not.
    pub fn is_on_unmerged_branch(&self, commit: &str) -> bool {
        let holders = self.answer(&[
            "for-each-ref",
            "--count=1",
            "--contains",
            commit,
            "refs/heads",
        ]);
        let is_merged = self
            .branches()
            .default_refs
            .iter()
            .any(|default| self.is_ancestor(commit, default));
        holders.is_some_and(|holders| !holders.is_empty()) && !is_merged
    }

    fn list_commits(&self, option: &str, revisions: String) -> Result<Vec<String>, GitError> {
        let arguments = [
            "rev-list",
            "--ignore-missing",
            "--missing=allow-any",
            option,
            "--stdin",
        ];
        let output = self
            .stream(&arguments, None, (revisions + "\n").into_bytes())?
            .read_all()?;
        Ok(String::from_utf8_lossy(&output)
            .lines()
            .map(str::to_owned)
            .collect())
    }
}
