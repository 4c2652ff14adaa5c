//! Works out which commits a push sends, from the lines that git gives its hook.

use super::base::changes_settings;
use crate::git::{Branches, GitError, Repo};
use crate::model::UserError;

/// The commits that one ref brings to the remote.
#[derive(Debug)]
pub struct PushedRange {
    /// The name of the ref on the remote.
    pub name: String,
    /// It is the empty tree if the remote has none of the history.
    pub base: String,
    pub head: String,
    /// The local branch that is pushed, if it is one.
    pub branch: Option<String>,
}

impl PushedRange {
    /// Settings are read from the base. So if an earlier push has changed them on this branch, the
    /// range is widened to the whole branch.
    pub fn start_before_new_settings(&mut self, repo: &Repo) -> Result<(), GitError> {
        let defaults = remote_defaults(&repo.branches());
        if !defaults.is_empty()
            && let Some(fork) = repo.merge_base(&self.base, &defaults)
            && changes_settings(repo, &fork, &self.base)?
        {
            self.base = fork;
        }
        Ok(())
    }
}

/// Leaves out deletions, notes, and refs that bring no new commit.
pub fn ranges(repo: &Repo, input: &str) -> Result<Vec<PushedRange>, UserError> {
    let branches = repo.branches();
    let mut ranges: Vec<PushedRange> = Vec::new();
    for line in input.lines().filter(|line| !line.trim().is_empty()) {
        // The local name is what the user typed, and can have spaces.
        let fields: Vec<&str> = line.trim_end().rsplitn(4, ' ').collect();
        let [remote_id, remote_ref, local_id, local_ref] = fields[..] else {
            return Err(unreadable(line));
        };
        if is_null(local_id) || remote_ref.starts_with("refs/notes/") {
            continue;
        }
        let Some(head) = repo.commit_id(local_id) else {
            // A tag can name a blob or a tree.
            repo.output(&["cat-file", "-e", "--end-of-options", local_id])
                .map_err(|_| unreadable(line))?;
            continue;
        };

        // What is new to a branch counts even if the remote has it elsewhere, unless that is the
        // default branch, which the branch has only caught up with.
        let mut known = Vec::new();
        match repo.commit_id(remote_id) {
            Some(old) if remote_ref.starts_with("refs/heads/") => {
                known.push(old);
                if remote_ref.strip_prefix("refs/heads/") != branches.default.as_deref() {
                    known.extend(remote_defaults(&branches));
                }
            }
            _ => {
                // That this branch is on another remote, such as a backup, is no review.
                if let Some(name) = remote_ref.strip_prefix("refs/heads/") {
                    known.push(format!("--exclude=*/{name}"));
                }
                known.push("--remotes".to_owned());
                known.extend(remote_defaults(&branches));
            }
        }
        let Some(base) = base_of(repo, &head, &known)? else {
            continue;
        };
        let range = PushedRange {
            name: remote_ref.trim_start_matches("refs/heads/").to_owned(),
            base,
            head,
            branch: repo.branch_named(local_ref),
        };
        // A tag that is pushed with its branch is reviewed as that branch.
        match ranges
            .iter_mut()
            .find(|other| other.head == range.head && other.base == range.base)
        {
            Some(same) if same.branch.is_none() => *same = range,
            Some(_) => {}
            None => ranges.push(range),
        }
    }
    Ok(ranges)
}

/// The default branch as the remotes have it.
fn remote_defaults(branches: &Branches) -> Vec<String> {
    let mut refs = branches.default_refs.clone();
    refs.retain(|name| name.starts_with("refs/remotes/"));
    refs
}

/// The commit of `known` that the new commits of `head` build on. `None` if there are no new ones.
fn base_of(repo: &Repo, head: &str, known: &[String]) -> Result<Option<String>, GitError> {
    let mut args = vec!["rev-list", "--boundary", head, "--not"];
    args.extend(known.iter().map(String::as_str));
    args.push("--");
    let output = repo.output(&args)?;
    let output = String::from_utf8_lossy(&output);
    if output.is_empty() {
        return Ok(None);
    }
    // After a merge there are several. The nearest brings in the least of what is not being pushed.
    let distance = |commit: &&str| {
        let count = repo.query(&["rev-list", "--count", &format!("{commit}..{head}"), "--"]);
        count
            .and_then(|count| count.parse().ok())
            .unwrap_or(usize::MAX)
    };
    let boundaries = output.lines().filter_map(|line| line.strip_prefix('-'));
    Ok(Some(
        boundaries
            .min_by_key(distance)
            .unwrap_or(repo.empty_tree())
            .to_owned(),
    ))
}

fn is_null(id: &str) -> bool {
    !id.is_empty() && id.bytes().all(|digit| digit == b'0')
}

fn unreadable(line: &str) -> UserError {
    UserError::new(
        format!("cannot tell what is being pushed from `{line}`"),
        "the hook needs the input that git gives it, unchanged",
    )
}
