//! Branches, commits and how they relate.

use std::collections::BTreeSet;

use super::{GitError, Repo, fields};

/// The names that a default branch goes by, where no remote says which it is.
const USUAL_DEFAULTS: [&str; 4] = ["main", "master", "trunk", "develop"];
pub(super) const MOST_COMMITS: usize = 1000;
const REMOTES: [&str; 2] = ["upstream", "origin"];

#[derive(Debug, Default)]
pub struct Branches {
    /// None while HEAD is detached or has no commit.
    pub current: Option<String>,
    pub default: Option<String>,
    /// The default branch's refs: the local one and those of the remotes.
    pub default_refs: Vec<String>,
    /// Whether there is any but the current one, here or on a remote.
    pub are_several: bool,
}

#[derive(Debug)]
pub struct Commit {
    pub id: String,
    pub author_email: String,
    pub committer_email: String,
    pub message: String,
}

impl Repo {
    /// The id of the commit that `revision` names.
    pub fn commit_id(&self, revision: &str) -> Option<String> {
        self.answer(&[
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &format!("{revision}^{{commit}}"),
        ])
    }

    /// The branch that `revision` names, without its remote.
    pub fn branch_named(&self, revision: &str) -> Option<String> {
        let full = self.answer(&[
            "rev-parse",
            "--verify",
            "--symbolic-full-name",
            "--end-of-options",
            revision,
        ])?;
        let remote = || Some(full.strip_prefix("refs/remotes/")?.split_once('/')?.1);
        full.strip_prefix("refs/heads/")
            .or_else(remote)
            .map(str::to_owned)
    }

    /// The first parent as the commit itself records it, even past the edge of a shallow clone.
    pub fn recorded_parent(&self, commit: &str) -> Result<Option<String>, GitError> {
        let raw = self.output(&["cat-file", "commit", commit])?;
        let raw = String::from_utf8_lossy(&raw);
        let mut headers = raw.lines().take_while(|line| !line.is_empty());
        Ok(headers
            .find_map(|line| line.strip_prefix("parent "))
            .map(str::to_owned))
    }

    /// In milliseconds.
    pub fn committed_at(&self, commit: &str) -> Option<i64> {
        self.answer(&["rev-list", "--timestamp", "-1", commit])?
            .split(' ')
            .next()?
            .parse::<i64>()
            .ok()?
            .checked_mul(1000)
    }

    pub fn is_ancestor(&self, commit: &str, of: &str) -> bool {
        self.answer(&["merge-base", "--is-ancestor", commit, of])
            .is_some()
    }

    /// The ids and subjects of the last commits, merges aside.
    pub fn subjects(&self, tip: &str, most: usize) -> Result<Vec<(String, String)>, GitError> {
        let limit = format!("--max-count={most}");
        let output = self.output(&[
            "rev-list",
            "--no-merges",
            "--no-commit-header",
            "--format=%H %s",
            &limit,
            tip,
            "--",
        ])?;
        let lines = String::from_utf8_lossy(&output);
        Ok(lines
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(id, subject)| (id.into(), subject.into()))
            .collect())
    }

    /// The latest commit that `commit` shares with any of `others`.
    pub fn merge_base(&self, commit: &str, others: &[String]) -> Option<String> {
        let mut args = vec!["merge-base", commit];
        args.extend(others.iter().map(String::as_str));
        self.answer(&args)
    }

    pub fn has_several_merge_bases(&self, one: &str, other: &str) -> bool {
        self.answer(&["merge-base", "--all", one, other])
            .is_some_and(|bases| bases.lines().count() > 1)
    }

    pub fn branches(&self) -> Branches {
        let patterns = ["refs/heads", "refs/remotes"];
        let listing = self.answer(
            &[
                &["for-each-ref", "--format=%(refname)\t%(HEAD)\t%(symref)\t."],
                &patterns[..],
            ]
            .concat(),
        );
        let listing = listing.unwrap_or_default();
        let refs: Vec<Vec<&str>> = listing
            .lines()
            .map(|line| line.split('\t').collect())
            .collect();
        let find = |name: &str| {
            refs.iter()
                .find(|entry| entry.len() == 4 && entry[0] == name)
        };
        let all: BTreeSet<&str> = refs
            .iter()
            .filter_map(|entry| entry[0].strip_prefix("refs/remotes/")?.split('/').next())
            .collect();
        // A lone remote counts whatever its name. Of several, the others may be strangers' forks.
        let remotes = if all.len() == 1 {
            Vec::from_iter(all)
        } else {
            REMOTES.into()
        };
        let refs_of = |branch: &str| -> Vec<String> {
            let remote = remotes
                .iter()
                .map(|remote| format!("refs/remotes/{remote}/{branch}"));
            remote
                .chain([format!("refs/heads/{branch}")])
                .filter(|name| find(name).is_some())
                .collect()
        };
        let declared = remotes.iter().filter_map(|remote| {
            let folder = format!("refs/remotes/{remote}/");
            find(&format!("{folder}HEAD"))?[2].strip_prefix(&folder)
        });
        let default = declared
            .chain(USUAL_DEFAULTS)
            .find(|branch| !refs_of(branch).is_empty());
        let current = refs.iter().find(|entry| entry.get(1) == Some(&"*"));
        Branches {
            current: current
                .and_then(|entry| entry[0].strip_prefix("refs/heads/"))
                .map(str::to_owned),
            default_refs: default.map(refs_of).unwrap_or_default(),
            default: default.map(str::to_owned),
            are_several: refs.len() > 1,
        }
    }

    /// The commits that `head` has and `base` lacks, oldest first.
    pub fn commits(&self, base: &str, head: &str) -> Result<Vec<Commit>, GitError> {
        let range = if base == self.empty_tree() {
            head.to_owned()
        } else {
            format!("{base}..{head}")
        };
        let (format, limit) = (
            "--format=%x00%H%n%ae%n%ce%n%B%x00",
            format!("--max-count={MOST_COMMITS}"),
        );
        let output = self.output(&["rev-list", "--reverse", &limit, format, &range, "--"])?;
        let commits = fields(&output).skip(1).step_by(2).map(|entry| {
            let mut parts = entry.splitn(4, '\n');
            let [id, author_email, committer_email, message] =
                [(); 4].map(|()| parts.next().unwrap_or_default().to_owned());
            Commit {
                id,
                author_email,
                committer_email,
                message,
            }
        });
        Ok(commits.collect())
    }
}
