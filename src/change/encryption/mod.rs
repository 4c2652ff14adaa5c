//! Works out which files a repository keeps encrypted.
//!
//! Tools such as git-crypt and transcrypt are git filters: the repository holds ciphertext, and an
//! unlocked work tree holds plain text. A filter is known by its name, or else by what it does to a
//! few files.
//!
//! The attributes of the work tree, the base and the head all count, so a change cannot expose a
//! file by dropping its attribute. A change that adds the attribute to its own code only gets that
//! code reported as unreviewed. Moving or copying a file to a path without the attribute does not
//! expose it either.

mod ciphertext;
mod moved_plain_text;

use std::collections::{BTreeSet, HashMap};
use std::path::{Component, Path};
use std::sync::{Mutex, PoisonError};

use self::ciphertext::is_scrambled;
use self::moved_plain_text::MovedPlainText;
use super::text::reader::read_from_work_tree;
use crate::encoding;
use crate::git::{AttributeReader, GitError, Repo};
use crate::model::{ChangeInfo, FileDiff, Head};

/// A filter or diff driver with one of these anywhere in its name encrypts.
const ENCRYPTION_NAME_PARTS: [&str; 11] = [
    "crypt",
    "cipher",
    "sops",
    "gpg",
    "pgp",
    "vault",
    "secret",
    "strongbox",
    "openssl",
    "sshripped",
    "agenix",
];
/// Names that only count as whole words, because they are too short to match inside others.
const ENCRYPTION_NAME_WORDS: [&str; 5] = ["age", "rage", "enc", "aes", "kms"];
/// Filters that store a pointer in place of a large file. They are never run, because that would
/// copy the file into their own store.
const POINTER_FILTERS: [&str; 5] = ["lfs", "annex", "fat", "media", "bigstore"];
/// How many files an unknown filter is tried on.
const MAX_SAMPLES: usize = 3;
/// The largest file that a filter is tried on, in bytes.
const MAX_SAMPLE_SIZE: usize = 1 << 20;

pub struct Encryption {
    repo: Repo,
    /// The trees whose attributes count. None stands for the work tree.
    sources: BTreeSet<Option<String>>,
    /// The trees from before the change.
    bases: BTreeSet<String>,
    head: Head,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// A reader for each source, started on first use.
    readers: Vec<AttributeReader<2>>,
    /// Whether each filter that was met so far encrypts.
    filter_encrypts: HashMap<String, bool>,
    /// Computed on first use. Stays `None` if git has no filter that could have written plain text.
    moved: Option<MovedPlainText>,
    has_looked_for_moves: bool,
}

impl Encryption {
    pub fn of(repo: &Repo, info: &ChangeInfo) -> Self {
        Self::new(
            repo,
            [info.settings_commit(), info.base.as_deref()]
                .into_iter()
                .flatten(),
            &info.head,
        )
    }

    pub fn new<'a>(repo: &Repo, bases: impl IntoIterator<Item = &'a str>, head: &Head) -> Self {
        let bases: BTreeSet<String> = bases.into_iter().map(String::from).collect();
        let mut sources: BTreeSet<_> = bases.iter().cloned().map(Some).collect();
        if let Head::Commit(id) = head {
            sources.insert(Some(id.clone()));
        }
        if repo.work_tree.is_some() {
            sources.insert(None);
        }
        Self {
            repo: repo.at_root(),
            sources,
            bases,
            head: head.clone(),
            state: Mutex::default(),
        }
    }

    /// Whether the file at `path` is kept encrypted.
    pub fn is_encrypted_path(&self, path: &str) -> Result<bool, GitError> {
        // A patch can name any path, and git refuses one that leaves the repository.
        if !Path::new(path)
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        {
            return Ok(false);
        }
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if !state.has_looked_for_moves {
            state.moved = self.find_moved_plain_text(&mut state)?;
            state.has_looked_for_moves = true;
        }
        if self.has_encrypting_attribute(&mut state, path)? {
            return Ok(true);
        }
        let Some(moved) = &state.moved else {
            return Ok(false);
        };
        if moved.is_plain_text_at(path)? {
            return Ok(true);
        }
        for former_path in moved.former_paths(path) {
            if self.has_encrypting_attribute(&mut state, &former_path)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn find_moved_plain_text(&self, state: &mut State) -> Result<Option<MovedPlainText>, GitError> {
        if self.repo.work_tree.is_none() {
            return Ok(None);
        }
        let mut filters = Vec::from_iter(self.repo.filter_names());
        filters.retain(|name| !POINTER_FILTERS.contains(&name.as_str()));
        if filters.is_empty() {
            return Ok(None);
        }
        let mut trees = self.bases.clone();
        if !matches!(self.head, Head::Commit(_)) {
            trees.extend(self.repo.commit_id("HEAD"));
        }
        let mut encrypting = filters.clone();
        encrypting.retain(|name| self.is_encrypting_filter(state, name));
        let moved = MovedPlainText::new(&self.repo, &trees, &self.head, &filters, encrypting)?;
        // A filter whose files have all been moved has no sample left in the work tree.
        for name in moved.encrypting_filters() {
            state.filter_encrypts.insert(name.clone(), true);
        }
        Ok(Some(moved))
    }

    fn has_encrypting_attribute(&self, state: &mut State, path: &str) -> Result<bool, GitError> {
        // After an error the readers are out of sync with git, so they are put back only on
        // success.
        let mut readers = std::mem::take(&mut state.readers);
        if readers.is_empty() {
            for source in &self.sources {
                readers.push(AttributeReader::start(
                    &self.repo,
                    ["filter", "diff"],
                    source.as_deref(),
                )?);
            }
        }
        for reader in &mut readers {
            reader.request(path)?;
        }
        let mut is_encrypted = false;
        for reader in &mut readers {
            let [filter, diff] = reader.read_values(path)?;
            // With only a diff driver, as for sops, the work tree holds ciphertext. `git diff`
            // still prints plain text.
            is_encrypted |= diff.is_some_and(|name| is_named_for_encryption(&name));
            if let Some(filter) = filter {
                is_encrypted |= self.is_encrypting_filter(state, &filter);
            }
        }
        state.readers = readers;
        Ok(is_encrypted)
    }

    /// Whether either side of `file` is kept encrypted.
    pub fn is_encrypted_file(&self, file: &FileDiff) -> Result<bool, GitError> {
        for path in std::iter::once(&file.path).chain(&file.old_path) {
            if self.is_encrypted_path(path)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Calls [`Self::encrypts`], caching the result for each filter.
    fn is_encrypting_filter(&self, state: &mut State, filter: &str) -> bool {
        let cached = state.filter_encrypts.entry(filter.to_owned());
        *cached.or_insert_with(|| self.encrypts(filter))
    }

    fn encrypts(&self, filter: &str) -> bool {
        if is_named_for_encryption(filter) {
            return true;
        }
        if POINTER_FILTERS.contains(&filter)
            || self.repo.work_tree.is_none()
            || !self.repo.has_filter(filter)
        {
            return false;
        }
        self.scrambles_a_sample(filter).unwrap_or_else(|error| {
            tracing::warn!(
                filter,
                %error,
                "a filter cannot be tried, so its files count as encrypted"
            );
            true
        })
    }

    /// Tries the filter on a few of its files. If they are all too large to try, it counts as
    /// encrypting.
    fn scrambles_a_sample(&self, filter: &str) -> Result<bool, GitError> {
        let mut samples = 0;
        let mut has_larger_file = false;
        for path in self.repo.filtered_paths(filter)? {
            let Some(plain) = read_from_work_tree(self.repo.root(), &path, MAX_SAMPLE_SIZE) else {
                has_larger_file |= self.repo.root().join(&path).is_file();
                continue;
            };
            if plain.is_empty() || encoding::is_binary(&plain) {
                continue;
            }
            if is_scrambled(&plain, &self.repo.cleaned(&path)?) {
                return Ok(true);
            }
            samples += 1;
            if samples == MAX_SAMPLES {
                break;
            }
        }
        Ok(samples == 0 && has_larger_file)
    }
}

fn is_named_for_encryption(name: &str) -> bool {
    let name = name.to_lowercase();
    ENCRYPTION_NAME_PARTS.iter().any(|part| name.contains(part))
        || name
            .split(|c: char| !c.is_ascii_alphabetic())
            .any(|word| ENCRYPTION_NAME_WORDS.contains(&word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn encryption_tools_are_known_by_name_and_other_drivers_are_not() {
        for name in [
            "git-crypt",
            "git-crypt-prod",
            "crypt",
            "git-agecrypt",
            "sopsdiffer",
            "ansible-vault",
            "age",
        ] {
            assert!(is_named_for_encryption(name), "{name}");
        }
        for name in [
            "lfs",
            "nbstripout",
            "typescript",
            "image",
            "storage",
            "encoding",
        ] {
            assert!(!is_named_for_encryption(name), "{name}");
        }
    }
}
