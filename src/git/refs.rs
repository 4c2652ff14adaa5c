//! Branches, commits and how they relate.

use std::collections::BTreeSet;

use super::{GitError, Repo, split_nul};

/// The most commits that [`Repo::commits`] lists.
pub(super) const MAX_LISTED_COMMITS: usize = 1000;
/// The usual names of a default branch, for when no remote says which it is.
const DEFAULT_BRANCH_NAMES: [&str; 4] = ["main", "master", "trunk", "develop"];
/// The remotes to trust when there are several. The others may be strangers' forks.
const TRUSTED_REMOTES: [&str; 2] = ["upstream", "origin"];

#[derive(Debug, Default)]
pub struct Branches {
    /// None while HEAD is detached or has no commit.
    pub current: Option<String>,
    pub default: Option<String>,
    /// The default branch's refs: those of the remotes, and the local one.
    pub default_refs: Vec<String>,
    /// Whether there is more than one branch, here or on a remote.
    pub has_several: bool,
    /// The commit of the current branch, if it is also the tip of one of `default_refs`.
    pub head_on_default: Option<String>,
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
        let commit = format!("{revision}^{{commit}}");
        self.query(&[
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &commit,
        ])
    }

    /// The branch that `revision` names, without its remote.
    pub fn branch_named(&self, revision: &str) -> Option<String> {
        let args = [
            "rev-parse",
            "--verify",
            "--symbolic-full-name",
            "--end-of-options",
            revision,
        ];
        let full_name = self.query(&args)?;
        if let Some(branch) = full_name.strip_prefix("refs/heads/") {
            return Some(branch.to_owned());
        }
        let (_remote, branch) = full_name.strip_prefix("refs/remotes/")?.split_once('/')?;
        Some(branch.to_owned())
    }

    /// The first parent as the commit itself records it, even past the edge of a shallow clone.
    pub fn recorded_parent(&self, commit: &str) -> Result<Option<String>, GitError> {
        let output = self.output(&["cat-file", "commit", commit])?;
        let text = String::from_utf8_lossy(&output);
        let mut headers = text.lines().take_while(|line| !line.is_empty());
        Ok(headers
            .find_map(|line| line.strip_prefix("parent "))
            .map(str::to_owned))
    }

    /// Returns a commit's timestamp, in milliseconds since the Unix epoch.
    pub fn committed_at(&self, commit: &str) -> Option<i64> {
        let line = self.query(&["rev-list", "--timestamp", "-1", commit])?;
        let seconds: i64 = line.split(' ').next()?.parse().ok()?;
        seconds.checked_mul(1000)
    }

    pub fn is_ancestor(&self, commit: &str, descendant: &str) -> bool {
        self.query(&["merge-base", "--is-ancestor", commit, descendant])
            .is_some()
    }

    /// The ids and subjects of the last `limit` commits that are not merges.
    pub fn subjects(&self, tip: &str, limit: usize) -> Result<Vec<(String, String)>, GitError> {
        let limit = format!("--max-count={limit}");
        let args = [
            "rev-list",
            "--no-merges",
            "--no-commit-header",
            "--format=%H %s",
            &limit,
            tip,
            "--",
        ];
        let output = self.output(&args)?;
        Ok(String::from_utf8_lossy(&output)
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(id, subject)| (id.into(), subject.into()))
            .collect())
    }

    /// The latest commit that `commit` shares with any of `others`.
    pub fn merge_base(&self, commit: &str, others: &[String]) -> Option<String> {
        let mut args = vec!["merge-base", commit];
        args.extend(others.iter().map(String::as_str));
        self.query(&args)
    }

    pub fn has_several_merge_bases(&self, one: &str, other: &str) -> bool {
        self.query_lines(&["merge-base", "--all", one, other]).len() > 1
    }

    /// The short names of all branches, local and remote, and of all tags.
    pub fn branch_and_tag_names(&self) -> Vec<String> {
        let format = "--format=%(refname:short)";
        self.query_lines(&[
            "for-each-ref",
            format,
            "refs/heads",
            "refs/remotes",
            "refs/tags",
        ])
    }

    pub fn branches(&self) -> Branches {
        let format = "--format=%(refname)\t%(HEAD)\t%(symref)\t%(objectname)";
        let lines = self.query_lines(&["for-each-ref", format, "refs/heads", "refs/remotes"]);
        let refs = BranchRefs::new(
            lines
                .iter()
                .filter_map(|line| BranchRef::parse(line))
                .collect(),
        );
        let default = refs.default_branch();
        let default_refs = default
            .map(|branch| refs.refs_of(branch))
            .unwrap_or_default();
        Branches {
            current: refs.current_branch().map(str::to_owned),
            default: default.map(str::to_owned),
            head_on_default: refs.head_among(&default_refs).map(str::to_owned),
            default_refs,
            has_several: lines.len() > 1,
        }
    }

    /// The commits that `head` has and `base` lacks, oldest first.
    pub fn commits(&self, base: &str, head: &str) -> Result<Vec<Commit>, GitError> {
        let range = if base == self.empty_tree() {
            head.to_owned()
        } else {
            format!("{base}..{head}")
        };
        let format = "--format=%x00%H%n%ae%n%ce%n%B%x00";
        let limit = format!("--max-count={MAX_LISTED_COMMITS}");
        let output = self.output(&["rev-list", "--reverse", &limit, format, &range, "--"])?;
        // Every other field is the header line that git puts before a commit.
        Ok(split_nul(&output)
            .skip(1)
            .step_by(2)
            .map(|text| parse_commit(&text))
            .collect())
    }
}

fn parse_commit(text: &str) -> Commit {
    let mut parts = text.splitn(4, '\n').map(str::to_owned);
    Commit {
        id: parts.next().unwrap_or_default(),
        author_email: parts.next().unwrap_or_default(),
        committer_email: parts.next().unwrap_or_default(),
        message: parts.next().unwrap_or_default(),
    }
}

/// The ref of a local or remote branch.
struct BranchRef<'a> {
    name: &'a str,
    is_checked_out: bool,
    /// Empty unless it is a symbolic ref.
    target: &'a str,
    commit: &'a str,
}

impl<'a> BranchRef<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let mut parts = line.split('\t');
        Some(Self {
            name: parts.next()?,
            is_checked_out: parts.next()? == "*",
            target: parts.next()?,
            commit: parts.next()?,
        })
    }
}

struct BranchRefs<'a> {
    refs: Vec<BranchRef<'a>>,
    /// The remotes that can say which branch is the default.
    remotes: Vec<&'a str>,
}

impl<'a> BranchRefs<'a> {
    fn new(refs: Vec<BranchRef<'a>>) -> Self {
        let all_remotes: BTreeSet<&str> = refs
            .iter()
            .filter_map(|branch| branch.name.strip_prefix("refs/remotes/")?.split('/').next())
            .collect();
        // A lone remote counts whatever its name is.
        let remotes = if all_remotes.len() == 1 {
            Vec::from_iter(all_remotes)
        } else {
            TRUSTED_REMOTES.into()
        };
        Self { refs, remotes }
    }

    fn find(&self, name: &str) -> Option<&BranchRef<'a>> {
        self.refs.iter().find(|branch| branch.name == name)
    }

    fn current_branch(&self) -> Option<&'a str> {
        let current = self.refs.iter().find(|branch| branch.is_checked_out)?;
        current.name.strip_prefix("refs/heads/")
    }

    /// The commit of the current branch, if one of the refs in `names` points to it.
    fn head_among(&self, names: &[String]) -> Option<&'a str> {
        let current = self.refs.iter().find(|branch| branch.is_checked_out)?;
        for name in names {
            if self.find(name)?.commit == current.commit {
                return Some(current.commit);
            }
        }
        None
    }

    fn default_branch(&self) -> Option<&'a str> {
        let declared = self.remotes.iter().filter_map(|remote| {
            let prefix = format!("refs/remotes/{remote}/");
            self.find(&format!("{prefix}HEAD"))?
                .target
                .strip_prefix(&prefix)
        });
        declared
            .chain(DEFAULT_BRANCH_NAMES)
            .find(|branch| !self.refs_of(branch).is_empty())
    }

    /// The refs that exist for `branch`, those of the remotes first.
    fn refs_of(&self, branch: &str) -> Vec<String> {
        let mut names: Vec<String> = self
            .remotes
            .iter()
            .map(|remote| format!("refs/remotes/{remote}/{branch}"))
            .collect();
        names.push(format!("refs/heads/{branch}"));
        names.retain(|name| self.find(name).is_some());
        names
    }
}
