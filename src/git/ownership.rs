//! Tells whether commits are the user's own, which decides whether their code may run without a
//! sandbox.
//!
//! Anyone can put the user's address on a commit, but only git in this clone writes the reflog. A
//! commit that the reflog shows being written here is the user's. A rebase or a cherry-pick also
//! makes commits here, and does not record from which. Since dates and messages can be forged too,
//! such a copy counts only if the user's own commits have every line that it changes.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::io::BufRead;

use super::refs::MAX_LISTED_COMMITS;
use super::{Commit, GitError, Repo};

/// A commit that is further back in the reflogs counts as someone else's.
const MAX_REFLOG_ENTRIES: usize = 10_000;

/// A line of a reflog, with the commit that it moved its ref to.
#[derive(Debug)]
struct ReflogEntry {
    reference: String,
    id: String,
    parents: String,
    author_time: i64,
    subject: String,
    message: String,
}

/// How a commit came to be made in this clone.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Origin<'a> {
    Written,
    /// Made by amending the commit with this id.
    Amended(&'a str),
    Copied,
}

/// Hashes of what a commit changes.
type Edits = HashSet<u64>;

impl Repo {
    /// Whether all `commits` have the user's address and were first made in this clone.
    pub fn are_own_commits(&self, commits: &[Commit]) -> bool {
        if commits.is_empty() {
            return true;
        }
        let identity = self
            .query(&["var", "GIT_AUTHOR_IDENT"])
            .unwrap_or_default()
            .to_lowercase();
        let is_users_address =
            |address: &str| identity.contains(&format!("<{}>", address.to_lowercase()));
        let all_have_users_address = commits.iter().all(|commit| {
            is_users_address(&commit.author_email) && is_users_address(&commit.committer_email)
        });
        // A list that has reached the limit may be truncated.
        if commits.len() >= MAX_LISTED_COMMITS || !all_have_users_address {
            return false;
        }

        self.were_made_here(commits).unwrap_or_else(|error| {
            tracing::warn!(%error, "cannot tell where the commits were made");
            false
        })
    }

    /// Whether a merge or a cherry-pick has stopped halfway, so that what is uncommitted may be
    /// someone else's.
    pub fn has_unfinished_merge(&self) -> bool {
        let pending = self.query(&[
            "rev-list",
            "--ignore-missing",
            "--no-walk",
            "MERGE_HEAD",
            "CHERRY_PICK_HEAD",
            "--",
        ]);
        pending.is_some_and(|ids| !ids.is_empty())
    }

    /// The commits that were written or copied in this work tree, under whichever address.
    pub fn commits_made_in_work_tree(&self) -> Result<HashSet<String>, GitError> {
        let entries = self.reflog_entries(&["HEAD"])?;
        let origins = find_origins(&entries);
        Ok(origins.iter().map(|(entry, _)| entry.id.clone()).collect())
    }

    fn were_made_here(&self, commits: &[Commit]) -> Result<bool, GitError> {
        // These are the branches, and each work tree's HEAD.
        let entries = self.reflog_entries(&["--branches", "--exclude=refs/*", "--all"])?;
        let mut origins = find_origins(&entries);
        let has_all = |ids: &HashSet<&str>| {
            commits
                .iter()
                .all(|commit| ids.contains(commit.id.as_str()))
        };

        let made_here = origins.iter().map(|(entry, _)| entry.id.as_str()).collect();
        if !has_all(&made_here) {
            return Ok(false);
        }
        if has_all(&own_commits(&origins, &HashMap::new())) {
            return Ok(true);
        }

        // A copy keeps the date of its original, so earlier commits need not be read.
        let wanted: HashSet<&str> = commits.iter().map(|commit| commit.id.as_str()).collect();
        let times = entries
            .iter()
            .filter(|entry| wanted.contains(entry.id.as_str()))
            .map(|entry| entry.author_time);
        let earliest = times.min();
        origins.retain(|(entry, _)| Some(entry.author_time) >= earliest);
        let edits = self.edits_of(origins.iter().map(|(entry, _)| *entry))?;
        Ok(has_all(&own_commits(&origins, &edits)))
    }

    /// The reflogs of `refs`, oldest first.
    fn reflog_entries(&self, refs: &[&str]) -> Result<Vec<ReflogEntry>, GitError> {
        let limit = format!("--max-count={MAX_REFLOG_ENTRIES}");
        let mut args = vec![
            "log",
            "--walk-reflogs",
            "--no-show-signature",
            &limit,
            "--format=%gD%x00%H%x00%P%x00%at%x00%s%x00%gs",
        ];
        args.extend(refs);
        args.push("--");
        let output = self.output(&args)?;
        Ok(String::from_utf8_lossy(&output)
            .lines()
            .rev()
            .filter_map(parse_entry)
            .collect())
    }

    /// For each commit, the hashes of its changed lines and modes, each hashed with its file. A
    /// commit that changes nothing gets the hash of its subject.
    fn edits_of<'a>(
        &self,
        entries: impl Iterator<Item = &'a ReflogEntry>,
    ) -> Result<HashMap<&'a str, Edits>, GitError> {
        let subjects: HashMap<&str, &str> = entries
            .map(|entry| (entry.id.as_str(), entry.subject.as_str()))
            .collect();
        let input = subjects
            .keys()
            .flat_map(|id| id.bytes().chain([b'\n']))
            .collect();
        let args = [
            "diff-tree",
            "--stdin",
            "--root",
            "--patch",
            "--unified=0",
            "--text",
            "--no-renames",
        ];
        let mut git = self.at_root().stream(&args, None, input)?;

        let hasher = RandomState::new();
        let mut edits: HashMap<&str, Edits> = HashMap::new();
        let mut commit = "";
        let mut file = Vec::new();
        for line in (&mut git.stdout).split(b'\n') {
            let line = line?;
            if let Ok(text) = str::from_utf8(&line)
                && let Some((id, _)) = subjects.get_key_value(text)
            {
                commit = id;
            } else if line.starts_with(b"diff ") {
                file = line;
            } else if !line.starts_with(b"@@") && !line.starts_with(b"index ") {
                edits
                    .entry(commit)
                    .or_default()
                    .insert(hasher.hash_one((&file, line)));
            }
        }
        git.finish()?;

        for (id, subject) in subjects {
            edits
                .entry(id)
                .or_insert_with(|| Edits::from([hasher.hash_one(subject)]));
        }
        Ok(edits)
    }
}

fn parse_entry(line: &str) -> Option<ReflogEntry> {
    let [selector, id, parents, author_time, subject, message] =
        line.split('\0').collect::<Vec<_>>()[..]
    else {
        return None;
    };
    Some(ReflogEntry {
        reference: selector.rsplit_once("@{")?.0.into(),
        id: id.into(),
        parents: parents.into(),
        author_time: author_time.parse().ok()?,
        subject: subject.into(),
        message: message.into(),
    })
}

/// The message of a reflog entry, such as `rebase (pick): Fix a typo`.
struct Action<'a> {
    command: &'a str,
    /// The word in parentheses.
    step: Option<&'a str>,
    detail: &'a str,
}

impl<'a> Action<'a> {
    fn parse(message: &'a str) -> Self {
        let (action, detail) = message.split_once(": ").unwrap_or((message, ""));
        let command = action.split(' ').next().unwrap_or_default();
        let step = action
            .strip_suffix(')')
            .and_then(|rest| rest.rsplit_once(" ("))
            .map(|(_, step)| step);
        Self {
            command,
            step,
            detail,
        }
    }
}

/// Returns the reflog entries that created their commit, as opposed to moving a ref to it.
fn find_origins(entries: &[ReflogEntry]) -> Vec<(&ReflogEntry, Origin<'_>)> {
    let mut origins = Vec::new();
    let mut previous: HashMap<&str, &ReflogEntry> = HashMap::new();
    let mut rebasing = HashSet::new();
    for entry in entries {
        let before = previous.insert(&entry.reference, entry);
        let Action {
            command,
            step,
            detail,
        } = Action::parse(&entry.message);
        let origin = match (command, step) {
            ("rebase" | "pull", Some("start")) => {
                rebasing.insert(&entry.reference);
                continue;
            }
            ("rebase" | "pull", Some("finish" | "abort")) | ("checkout", _) => {
                rebasing.remove(&entry.reference);
                continue;
            }
            // After a conflict, `git commit` concludes the copy that the rebase had begun.
            ("commit", None) if rebasing.contains(&entry.reference) => Origin::Copied,
            ("commit", None | Some("initial" | "merge")) | ("revert", None) => Origin::Written,
            // Entries expire one by one, so the one before may not be what was amended.
            ("commit", Some("amend")) => match before {
                Some(before) if before.parents == entry.parents => Origin::Amended(&before.id),
                _ => continue,
            },
            ("merge" | "pull", None) if detail.starts_with("Merge made by") => Origin::Written,
            (
                "rebase" | "pull",
                Some("pick" | "reword" | "edit" | "squash" | "fixup" | "continue" | "merge"),
            )
            | ("commit", Some("cherry-pick" | "rebase"))
            | ("cherry-pick" | "am", None)
                if detail != "fast-forward" =>
            {
                Origin::Copied
            }
            _ => continue,
        };
        origins.push((entry, origin));
    }
    origins
}

/// Returns the ids of the user's own commits. A copied commit only counts if `edits` has an entry
/// for it.
fn own_commits<'a>(
    origins: &[(&'a ReflogEntry, Origin)],
    edits: &HashMap<&str, Edits>,
) -> HashSet<&'a str> {
    let mut own = HashSet::new();
    let mut own_edits = Edits::new();
    // Several reflogs give no order to entries of the same second, so a copy may be listed before
    // its original.
    loop {
        let count_before = own.len();
        for (entry, origin) in origins {
            let commit_edits = edits.get(entry.id.as_str());
            let is_own = match origin {
                Origin::Written => true,
                Origin::Amended(original) => own.contains(original),
                Origin::Copied => commit_edits.is_some_and(|edits| edits.is_subset(&own_edits)),
            };
            if is_own && own.insert(entry.id.as_str()) {
                own_edits.extend(commit_edits.into_iter().flatten());
            }
        }
        if own.len() == count_before {
            return own;
        }
    }
}
