//! What the user asked to review, resolved to two revisions.

use std::path::PathBuf;

use super::ChangeError;
use crate::git::{Branches, Repo};
use crate::model::{Family, Head, Pull};

#[derive(Clone, Debug, Default)]
pub enum Target {
    /// Everything since this branch left the default branch, or else the last commit.
    #[default]
    Default,
    /// Everything since the merge base with a revision.
    Since(String),
    Uncommitted,
    Staged,
    /// A branch, a commit or a range.
    Revision(String),
    /// One whose commits have been fetched.
    Pull {
        pull: Box<Pull>,
        merge_base: String,
    },
    Patch {
        name: String,
        bytes: Vec<u8>,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub cwd: PathBuf,
    pub target: Target,
    /// Pathspecs that narrow the target.
    pub paths: Vec<String>,
    /// Overrides what the commits say.
    pub authors: Vec<Family>,
}

/// The two sides of a diff.
#[derive(Clone, Debug)]
pub(super) struct Span {
    pub base: String,
    pub head: Head,
    pub pull: Option<Box<Pull>>,
    /// The branch that the work is on.
    pub branch: Option<String>,
    pub is_on_default_branch: bool,
    pub series: String,
    pub scope: String,
}

impl Span {
    pub fn of_pull(pull: &Pull, merge_base: &str) -> Self {
        Self {
            base: merge_base.into(),
            head: Head::Commit(pull.heading.head.clone()),
            pull: Some(Box::new(pull.clone())),
            branch: Some(pull.source_branch.clone()),
            is_on_default_branch: false,
            series: pull.heading.id.series(),
            scope: pull.heading.id.to_string(),
        }
    }

    /// The commit whose attributes hold. The author of a pull request chooses its base, and not its
    /// target.
    pub fn judge(&self) -> &str {
        self.pull.as_ref().map_or(&self.base, |pull| &pull.target)
    }

    /// The commit with whose attributes the head is read. A work tree has its own.
    pub fn attributes(&self) -> Option<&str> {
        (self.head != Head::WorkTree).then(|| self.judge())
    }
}

pub(super) struct Resolver<'a> {
    repo: &'a Repo,
    branches: Branches,
}

impl<'a> Resolver<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        Self {
            repo,
            branches: repo.branches(),
        }
    }

    pub fn default_span(&self) -> Result<Span, ChangeError> {
        let Branches {
            current,
            default,
            default_refs,
            are_several,
        } = &self.branches;
        if self.repo.work_tree.is_none() {
            return self.revision("HEAD");
        }
        let Some(default) = default else {
            // Only a lone branch can be taken for the default. On another, its commits would go
            // unread.
            let has_start = *are_several && self.repo.commit_id("HEAD").is_some();
            return if has_start {
                Err(ChangeError::NoStart)
            } else {
                self.uncommitted(Head::WorkTree)
            };
        };
        match self.repo.merge_base("HEAD", default_refs) {
            Some(base) if current.as_ref() == Some(default) => {
                self.local(base, Head::WorkTree, "uncommitted work".into())
            }
            Some(base) => self.local(base, Head::WorkTree, format!("everything since {default}")),
            None if self.repo.commit_id("HEAD").is_none() => self.uncommitted(Head::WorkTree),
            None => Err(ChangeError::NoMergeBase("HEAD".into(), default.clone())),
        }
    }

    /// What the default target falls back on, if there is a commit.
    pub fn last_commit(&self) -> Result<Option<Span>, ChangeError> {
        let Some(id) = self.repo.commit_id("HEAD") else {
            return Ok(None);
        };
        let scope = format!("the last commit, {}", short(&id));
        Ok(Some(Span {
            scope,
            ..self.commit(id)?
        }))
    }

    pub fn since(&self, revision: &str) -> Result<Span, ChangeError> {
        self.local(
            self.fork_point("HEAD", revision)?,
            Head::WorkTree,
            format!("everything since {revision}"),
        )
    }

    pub fn uncommitted(&self, head: Head) -> Result<Span, ChangeError> {
        let base = self
            .repo
            .commit_id("HEAD")
            .unwrap_or_else(|| self.repo.empty_tree().to_owned());
        let scope = if head == Head::Index {
            "staged work"
        } else {
            "uncommitted work"
        };
        self.local(base, head, scope.into())
    }

    pub fn revision(&self, text: &str) -> Result<Span, ChangeError> {
        if let Some((from, to)) = text.split_once("..") {
            let (forked, to) = to.strip_prefix('.').map_or((false, to), |to| (true, to));
            let [from, to] = [from, to].map(|end| if end.is_empty() { "HEAD" } else { end });
            let base = if forked {
                self.fork_point(to, from)?
            } else {
                self.id(from)?
            };
            return Ok(self.between(
                base,
                self.id(to)?,
                self.repo.branch_named(to),
                text.to_owned(),
            ));
        }
        let id = self.id(text)?;
        let branch = self
            .repo
            .branch_named(text)
            .filter(|_| text != "HEAD" && text != "@");
        match (branch, &self.branches.default) {
            (Some(branch), None) => Err(ChangeError::NoDefaultBranch(branch)),
            (Some(branch), Some(default)) if branch != *default => {
                let base = self.repo.merge_base(&id, &self.branches.default_refs);
                let base =
                    base.ok_or_else(|| ChangeError::NoMergeBase(text.to_owned(), default.clone()))?;
                Ok(self.between(base, id, Some(branch), format!("{text} since {default}")))
            }
            _ => self.commit(id),
        }
    }

    fn commit(&self, id: String) -> Result<Span, ChangeError> {
        let base = match self.repo.commit_id(&format!("{id}^")) {
            Some(parent) => parent,
            None if self.repo.recorded_parent(&id)?.is_some() => {
                return Err(ChangeError::MissingParent(short(&id).into()));
            }
            None => self.repo.empty_tree().to_owned(),
        };
        let scope = format!("commit {}", short(&id));
        Ok(self.between(base, id, None, scope))
    }

    fn between(&self, base: String, head: String, branch: Option<String>, scope: String) -> Span {
        let series = branch.as_ref().map_or_else(
            || format!("commit {head}"),
            |branch| format!("branch {branch}"),
        );
        Span {
            base,
            head: Head::Commit(head),
            pull: None,
            is_on_default_branch: self.is_default(&branch),
            branch,
            series,
            scope,
        }
    }

    fn local(&self, base: String, head: Head, scope: String) -> Result<Span, ChangeError> {
        self.repo
            .work_tree
            .as_ref()
            .ok_or(ChangeError::NoWorkTree)?;
        let branch = self.branches.current.clone();
        let series = branch.as_ref().map_or_else(
            || format!("work on {base}"),
            |branch| format!("branch {branch}"),
        );
        Ok(Span {
            base,
            head,
            pull: None,
            is_on_default_branch: self.is_default(&branch),
            branch,
            series,
            scope,
        })
    }

    fn is_default(&self, branch: &Option<String>) -> bool {
        branch.is_some() && (self.branches.default.is_none() || *branch == self.branches.default)
    }

    fn fork_point(&self, one: &str, other: &str) -> Result<String, ChangeError> {
        let base = self.repo.merge_base(&self.id(one)?, &[self.id(other)?]);
        base.ok_or_else(|| ChangeError::NoMergeBase(one.to_owned(), other.to_owned()))
    }

    fn id(&self, revision: &str) -> Result<String, ChangeError> {
        let unknown =
            || ChangeError::UnknownRevision(revision.trim_end_matches("^{commit}").to_owned());
        self.repo.commit_id(revision).ok_or_else(unknown)
    }
}

fn short(id: &str) -> &str {
    id.get(..8).unwrap_or(id)
}
