//! Resolves what the user asked to review to the two sides of a diff.

use std::path::PathBuf;

use crate::change::error::ChangeError;
use crate::git::{Branches, Repo};
use crate::model::{Family, Head, Pull, similar_name};

#[derive(Clone, Debug, Default)]
pub enum Target {
    /// Everything since this branch left the default branch, or else the last commit.
    #[default]
    Default,
    /// Everything since the merge base with a revision.
    Since(String),
    /// All the work on this branch since a commit, which may be the empty tree.
    WorkSince(String),
    /// The commits that a push sends. The base may be the empty tree.
    Pushed {
        base: String,
        head: String,
        branch: Option<String>,
    },
    Uncommitted,
    Staged,
    /// A branch, a commit or a range.
    Revision(String),
    /// A pull request whose commits have been fetched.
    Pull {
        pull: Box<Pull>,
        merge_base: String,
    },
    Patch {
        name: String,
        bytes: Vec<u8>,
    },
}

impl Target {
    /// Whether its new side is the work tree, in a repository that has one.
    pub(super) fn ends_in_work_tree(&self) -> bool {
        matches!(
            self,
            Self::Default | Self::Since(_) | Self::WorkSince(_) | Self::Uncommitted
        )
    }
}

/// What to review, and where.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub cwd: PathBuf,
    pub target: Target,
    /// Pathspecs that narrow the target.
    pub paths: Vec<String>,
    /// The model families that wrote the change. This overrides what the commits say.
    pub authors: Vec<Family>,
}

/// The two sides of a diff.
#[derive(Clone, Debug)]
pub struct DiffRange {
    pub base: String,
    pub head: Head,
    pub pull: Option<Box<Pull>>,
    /// The branch that the work is on.
    pub branch: Option<String>,
    pub is_on_default_branch: bool,
    /// What identifies the change from one run to the next, such as `branch fix`.
    pub series: String,
    /// Which changes these are, in words.
    pub scope: String,
}

impl DiffRange {
    pub fn of_pull(pull: &Pull, merge_base: &str) -> Self {
        Self {
            base: merge_base.into(),
            head: Head::Commit(pull.summary.head.clone()),
            pull: Some(Box::new(pull.clone())),
            branch: Some(pull.source_branch.clone()),
            is_on_default_branch: false,
            series: pull.summary.id.series(),
            scope: pull.summary.id.to_string(),
        }
    }

    /// The commit whose attributes apply. The author of a pull request chooses its base, and not
    /// its target.
    pub fn trusted_commit(&self) -> &str {
        self.pull.as_ref().map_or(&self.base, |pull| &pull.target)
    }

    /// The commit with whose attributes the head is read. A work tree has its own.
    pub fn attribute_source(&self) -> Option<&str> {
        if self.head == Head::WorkTree {
            None
        } else {
            Some(self.trusted_commit())
        }
    }
}

pub struct TargetResolver<'a> {
    repo: &'a Repo,
    branches: Branches,
}

impl<'a> TargetResolver<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        Self {
            repo,
            branches: repo.branches(),
        }
    }

    pub fn default_range(&self) -> Result<DiffRange, ChangeError> {
        let Branches {
            current,
            default,
            default_refs,
            has_several,
            head_on_default,
        } = &self.branches;
        if self.repo.work_tree.is_none() {
            return self.revision("HEAD");
        }
        let Some(default) = default else {
            // Without a known default, only a repository with a single branch is safe to handle.
            // With several, the current branch's commits would go unreviewed.
            let has_other_branches = *has_several && self.repo.commit_id("HEAD").is_some();
            return if has_other_branches {
                Err(ChangeError::NoStart)
            } else {
                self.uncommitted(Head::WorkTree)
            };
        };
        // Asking git would take a tenth of the time to the first paint.
        let base = match head_on_default {
            Some(head) => Some(head.clone()),
            None => self.repo.merge_base("HEAD", default_refs),
        };
        match base {
            Some(base) if current.as_ref() == Some(default) => {
                self.local_range(base, Head::WorkTree, "uncommitted work".into())
            }
            Some(base) => {
                self.local_range(base, Head::WorkTree, format!("everything since {default}"))
            }
            None if self.repo.commit_id("HEAD").is_none() => self.uncommitted(Head::WorkTree),
            None => Err(ChangeError::NoMergeBase("HEAD".into(), default.clone())),
        }
    }

    /// Returns the range of the last commit, which is the fallback for the default target.
    pub fn last_commit(&self) -> Result<Option<DiffRange>, ChangeError> {
        let Some(id) = self.repo.commit_id("HEAD") else {
            return Ok(None);
        };
        let scope = format!("the last commit, {}", short_id(&id));
        Ok(Some(DiffRange {
            scope,
            ..self.commit(id)?
        }))
    }

    pub fn since(&self, revision: &str) -> Result<DiffRange, ChangeError> {
        self.local_range(
            self.fork_point("HEAD", revision)?,
            Head::WorkTree,
            format!("everything since {revision}"),
        )
    }

    pub fn work_since(&self, base: &str) -> Result<DiffRange, ChangeError> {
        let scope = if base == self.repo.empty_tree() {
            "everything".to_owned()
        } else {
            format!("everything since {}", short_id(base))
        };
        self.local_range(base.to_owned(), Head::WorkTree, scope)
    }

    pub fn pushed(&self, base: &str, head: &str, branch: Option<String>) -> DiffRange {
        let scope = if base == self.repo.empty_tree() {
            format!("everything up to {}", short_id(head))
        } else {
            // Without its head, the scope stays the same when a push is tried again with a fix.
            format!("the commits after {}", short_id(base))
        };
        self.committed_range(base.to_owned(), head.to_owned(), branch, scope)
    }

    pub fn uncommitted(&self, head: Head) -> Result<DiffRange, ChangeError> {
        let base = self
            .repo
            .commit_id("HEAD")
            .unwrap_or_else(|| self.repo.empty_tree().to_owned());
        let scope = if head == Head::Index {
            "staged work"
        } else {
            "uncommitted work"
        };
        self.local_range(base, head, scope.into())
    }

    /// The range for a branch, a commit, `A..B` or `A...B`.
    pub fn revision(&self, text: &str) -> Result<DiffRange, ChangeError> {
        if let Some((from, to)) = text.split_once("..") {
            let has_three_dots = to.starts_with('.');
            let to = to.strip_prefix('.').unwrap_or(to);
            let from = if from.is_empty() { "HEAD" } else { from };
            let to = if to.is_empty() { "HEAD" } else { to };
            let base = if has_three_dots {
                self.fork_point(to, from)?
            } else {
                self.resolve_commit(from)?
            };
            return Ok(self.committed_range(
                base,
                self.resolve_commit(to)?,
                self.repo.branch_named(to),
                text.to_owned(),
            ));
        }
        let id = self.resolve_commit(text)?;
        let branch = match text {
            "HEAD" | "@" => None,
            _ => self.repo.branch_named(text),
        };
        match (branch, &self.branches.default) {
            (Some(branch), None) => Err(ChangeError::NoDefaultBranch(branch)),
            (Some(branch), Some(default)) if branch != *default => {
                let base = self.repo.merge_base(&id, &self.branches.default_refs);
                let base =
                    base.ok_or_else(|| ChangeError::NoMergeBase(text.to_owned(), default.clone()))?;
                Ok(self.committed_range(base, id, Some(branch), format!("{text} since {default}")))
            }
            _ => self.commit(id),
        }
    }

    /// The range from the first parent of a commit to that commit.
    fn commit(&self, id: String) -> Result<DiffRange, ChangeError> {
        let base = match self.repo.commit_id(&format!("{id}^")) {
            Some(parent) => parent,
            None if self.repo.recorded_parent(&id)?.is_some() => {
                return Err(ChangeError::MissingParent(short_id(&id).into()));
            }
            None => self.repo.empty_tree().to_owned(),
        };
        let scope = format!("commit {}", short_id(&id));
        Ok(self.committed_range(base, id, None, scope))
    }

    /// A range whose head is a commit.
    fn committed_range(
        &self,
        base: String,
        head: String,
        branch: Option<String>,
        scope: String,
    ) -> DiffRange {
        let series = match &branch {
            Some(branch) => format!("branch {branch}"),
            None => format!("commit {head}"),
        };
        DiffRange {
            base,
            head: Head::Commit(head),
            pull: None,
            is_on_default_branch: self.is_default(&branch),
            branch,
            series,
            scope,
        }
    }

    /// A range whose head is the index or the work tree.
    fn local_range(
        &self,
        base: String,
        head: Head,
        scope: String,
    ) -> Result<DiffRange, ChangeError> {
        if self.repo.work_tree.is_none() {
            return Err(ChangeError::NoWorkTree);
        }
        let branch = self.branches.current.clone();
        let series = match &branch {
            Some(branch) => format!("branch {branch}"),
            None => format!("work on {base}"),
        };
        Ok(DiffRange {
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
        let base = self
            .repo
            .merge_base(&self.resolve_commit(one)?, &[self.resolve_commit(other)?]);
        base.ok_or_else(|| ChangeError::NoMergeBase(one.to_owned(), other.to_owned()))
    }

    fn resolve_commit(&self, revision: &str) -> Result<String, ChangeError> {
        if let Some(id) = self.repo.commit_id(revision) {
            return Ok(id);
        }
        let revision = revision.trim_end_matches("^{commit}");
        let names = self.repo.branch_and_tag_names();
        let similar = similar_name(revision, names.iter().map(String::as_str));
        Err(ChangeError::UnknownRevision {
            revision: revision.to_owned(),
            similar: similar.map(str::to_owned),
        })
    }
}

fn short_id(id: &str) -> &str {
    id.get(..8).unwrap_or(id)
}
