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

use super::refs::MOST_COMMITS;
use super::{Commit, GitError, Repo};

/// A commit that is further back in the reflogs counts as someone else's.
const MAX_REFLOG_ENTRIES: usize = 10_000;

/// A line of a reflog, with the commit that it moved its ref to.
#[derive(Debug)]
struct Entry {
    reference: String,
    id: String,
    parents: String,
    author_time: i64,
    subject: String,
    message: String,
}

/// How a commit came to be made in this clone.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Making<'a> {
    Written,
    /// From the commit with this id.
    Amended(&'a str),
    Copied,
}

/// Hashes of what a commit changes.
type Edits = HashSet<u64>;

impl Repo {
    /// Whether every one of them has the user's address, and was first made in this clone.
    pub fn are_own(&self, commits: &[Commit]) -> bool {
        if commits.is_empty() {
            return true;
        }
        let identity = self
            .answer(&["var", "GIT_AUTHOR_IDENT"])
            .unwrap_or_default()
            .to_lowercase();
        let mut addresses = commits
            .iter()
            .flat_map(|commit| [&commit.author_email, &commit.committer_email]);
        if commits.len() >= MOST_COMMITS
            || !addresses.all(|it| identity.contains(&format!("<{}>", it.to_lowercase())))
        {
            return false;
        }
        self.were_made_here(commits).unwrap_or_else(|error| {
            tracing::warn!(%error, "cannot tell where the commits were made");
            false
        })
    }

    /// Whether a merge or a cherry-pick has stopped halfway, so that what is uncommitted may be
    /// someone else's.
    pub fn is_taking_in_commits(&self) -> bool {
        let pending = self.answer(&[
            "rev-list",
            "--ignore-missing",
            "--no-walk",
            "MERGE_HEAD",
            "CHERRY_PICK_HEAD",
            "--",
        ]);
        pending.is_some_and(|ids| !ids.is_empty())
    }

    fn were_made_here(&self, commits: &[Commit]) -> Result<bool, GitError> {
        let entries = self.reflog_entries()?;
        let mut made = makings(&entries);
        let has_all = |ids: &HashSet<&str>| {
            commits
                .iter()
                .all(|commit| ids.contains(commit.id.as_str()))
        };
        if !has_all(&made.iter().map(|(entry, _)| entry.id.as_str()).collect()) {
            return Ok(false);
        }
        if has_all(&own_among(&made, &HashMap::new())) {
            return Ok(true);
        }
        // A copy keeps the date of its original, so earlier commits need not be read.
        let wanted: HashSet<&str> = commits.iter().map(|commit| commit.id.as_str()).collect();
        let times = entries
            .iter()
            .filter(|entry| wanted.contains(entry.id.as_str()))
            .map(|entry| entry.author_time);
        let earliest = times.min();
        made.retain(|(entry, _)| Some(entry.author_time) >= earliest);
        let edits = self.edits_of(made.iter().map(|(entry, _)| *entry))?;
        Ok(has_all(&own_among(&made, &edits)))
    }

    /// The reflogs of the branches and of each work tree's HEAD, oldest first.
    fn reflog_entries(&self) -> Result<Vec<Entry>, GitError> {
        let output = self.output(&[
            "log",
            "--walk-reflogs",
            "--no-show-signature",
            &format!("--max-count={MAX_REFLOG_ENTRIES}"),
            "--format=%gD%x00%H%x00%P%x00%at%x00%s%x00%gs",
            "--branches",
            "--exclude=refs/*",
            "--all",
            "--",
        ])?;
        Ok(String::from_utf8_lossy(&output)
            .lines()
            .rev()
            .filter_map(parse_entry)
            .collect())
    }

    /// For each commit, its changed lines and modes, each with its file. One that changes nothing
    /// has its subject.
    fn edits_of<'a>(
        &self,
        entries: impl Iterator<Item = &'a Entry>,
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
            if let Some((id, _)) = str::from_utf8(&line)
                .ok()
                .and_then(|line| subjects.get_key_value(line))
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

fn parse_entry(line: &str) -> Option<Entry> {
    let [selector, id, parents, author_time, subject, message] =
        line.split('\0').collect::<Vec<_>>()[..]
    else {
        return None;
    };
    Some(Entry {
        reference: selector.rsplit_once("@{")?.0.into(),
        id: id.into(),
        parents: parents.into(),
        author_time: author_time.parse().ok()?,
        subject: subject.into(),
        message: message.into(),
    })
}

/// The entries that made their commit, and did not merely move to it.
fn makings(entries: &[Entry]) -> Vec<(&Entry, Making<'_>)> {
    let mut made = Vec::new();
    let mut previous: HashMap<&str, &Entry> = HashMap::new();
    let mut rebasing = HashSet::new();
    for entry in entries {
        let before = previous.insert(&entry.reference, entry);
        let (action, detail) = entry
            .message
            .split_once(": ")
            .unwrap_or((&entry.message, ""));
        let command = action.split(' ').next().unwrap_or_default();
        let step = action
            .strip_suffix(')')
            .and_then(|rest| rest.rsplit_once(" ("))
            .map(|(_, step)| step);
        let making = match (command, step) {
            ("rebase" | "pull", Some("start")) => {
                rebasing.insert(&entry.reference);
                continue;
            }
            ("rebase" | "pull", Some("finish" | "abort")) | ("checkout", _) => {
                rebasing.remove(&entry.reference);
                continue;
            }
            // After a conflict, `git commit` concludes the copy that the rebase had begun.
            ("commit", None) if rebasing.contains(&entry.reference) => Making::Copied,
            ("commit", None | Some("initial" | "merge")) | ("revert", None) => Making::Written,
            // Entries expire one by one, so the one before may not be what was amended.
            ("commit", Some("amend")) => match before {
                Some(before) if before.parents == entry.parents => Making::Amended(&before.id),
                _ => continue,
            },
            ("merge" | "pull", None) if detail.starts_with("Merge made by") => Making::Written,
            (
                "rebase" | "pull",
                Some("pick" | "reword" | "edit" | "squash" | "fixup" | "continue" | "merge"),
            )
            | ("commit", Some("cherry-pick" | "rebase"))
            | ("cherry-pick" | "am", None)
                if detail != "fast-forward" =>
            {
                Making::Copied
            }
            _ => continue,
        };
        made.push((entry, making));
    }
    made
}

/// The ids of the user's own commits. A copy whose edits are not given is not among them.
fn own_among<'a>(made: &[(&'a Entry, Making)], edits: &HashMap<&str, Edits>) -> HashSet<&'a str> {
    let mut own = HashSet::new();
    let mut own_edits = Edits::new();
    // Several reflogs give no order to entries of the same second, so a copy may be listed before
    // its original.
    loop {
        let known = own.len();
        for (entry, making) in made {
            let its_edits = edits.get(entry.id.as_str());
            let is_own = match making {
                Making::Written => true,
                Making::Amended(original) => own.contains(original),
                Making::Copied => its_edits.is_some_and(|edits| edits.is_subset(&own_edits)),
            };
            if is_own && own.insert(entry.id.as_str()) {
                own_edits.extend(its_edits.into_iter().flatten());
            }
        }
        if own.len() == known {
            return own;
        }
    }
}
