//! Lists the commits that a branch has now and has had before, so that a review can be linked to
//! the earlier reviews of the same work after an amend or a rebase.

use std::collections::HashSet;

use super::{GitError, Repo};

const MAX_COMMITS: &str = "--max-count=5000";
const MAX_REFLOG_ENTRIES: &str = "--max-count=200";

impl Repo {
    /// Returns the `ids` that exist in this repository. A partial clone does not fetch the missing
    /// ones.
    pub fn existing_commits(&self, ids: &[&str]) -> Result<HashSet<String>, GitError> {
        if ids.is_empty() {
            return Ok(HashSet::new());
        }
        let commits = self.list_commits("--no-walk", ids.join("\n"))?;
        Ok(commits.into_iter().collect())
    }

    /// The commits that any of `tips` has and `base` lacks.
    pub fn commits_beyond(&self, base: &str, tips: &[String]) -> Result<Vec<String>, GitError> {
        self.list_commits(MAX_COMMITS, format!("{}\n^{base}", tips.join("\n")))
    }

    /// The commits that a local branch has pointed to, also under its former names. It has none
    /// without a reflog.
    pub fn former_tips(&self, branch: &str) -> Vec<String> {
        let reference = format!("refs/heads/{branch}");
        self.query_lines(&[
            "rev-list",
            "--walk-reflogs",
            MAX_REFLOG_ENTRIES,
            &reference,
            "--",
        ])
    }

    /// The commits that HEAD has been at since it was last checked out, that one included.
    pub fn tips_since_checkout(&self) -> Vec<String> {
        let args = [
            "log",
            "--walk-reflogs",
            "--no-show-signature",
            MAX_REFLOG_ENTRIES,
            "--format=%H %gs",
            "HEAD",
            "--",
        ];
        let lines = self.query_lines(&args);
        let mut tips = Vec::new();
        for (commit, subject) in lines.iter().filter_map(|line| line.split_once(' ')) {
            tips.push(commit.to_owned());
            if subject.starts_with("checkout:") {
                break;
            }
        }
        tips
    }

    /// Whether a local branch has `commit`, and the default branch does not.
    pub fn is_on_unmerged_branch(&self, commit: &str) -> bool {
        let branches = self.query_lines(&[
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
        !branches.is_empty() && !is_merged
    }

    fn list_commits(&self, option: &str, revisions: String) -> Result<Vec<String>, GitError> {
        let args = [
            "rev-list",
            "--ignore-missing",
            "--missing=allow-any",
            option,
            "--stdin",
        ];
        let output = self
            .stream(&args, None, (revisions + "\n").into_bytes())?
            .read_all()?;
        Ok(String::from_utf8_lossy(&output)
            .lines()
            .map(str::to_owned)
            .collect())
    }
}
