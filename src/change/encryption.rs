//! Tells which files a repository keeps encrypted.
//!
//! Tools such as git-crypt and transcrypt are git filters: the repository holds ciphertext, and an
//! unlocked work tree holds plain text. A filter is known by its name, or else by what it does to a
//! few files.
//!
//! The attributes of the work tree, the base and the head all count. So a change cannot expose a
//! file by dropping its attribute, and one that adds the attribute to its own code gains nothing
//! but a hole. Nor does a move or a copy to a path without the attribute expose a file.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Component, Path};
use std::sync::{Mutex, PoisonError};

use super::moved_plain_text::MovedPlainText;
use super::reader::from_work_tree;
use crate::encoding;
use crate::git::{AttributeReader, GitError, Repo};
use crate::model::{ChangeInfo, FileDiff, Head};

/// A filter or diff driver with one of these anywhere in its name encrypts.
const NAME_PARTS: [&str; 11] = [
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
/// These are too short to count inside another word.
const NAME_WORDS: [&str; 5] = ["age", "rage", "enc", "aes", "kms"];
/// These store a pointer in place of a large file, and running them would copy the file into their
/// own store.
const POINTER_FILTERS: [&str; 5] = ["lfs", "annex", "fat", "media", "bigstore"];
const POINTER_OPENINGS: [&str; 3] = ["version https://git-lfs", "/annex/objects/", "#$# git-fat"];
const MAX_SAMPLES: usize = 3;
/// In bytes.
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
    /// One for each source, started on first use.
    readers: Vec<AttributeReader<2>>,
    /// Whether each filter that was met so far encrypts.
    verdicts: HashMap<String, bool>,
    /// Looked for on first use. It stays none where git has no filter that could have written plain
    /// text.
    moved: Option<MovedPlainText>,
    has_looked_for_moves: bool,
}

impl Encryption {
    pub fn of(repo: &Repo, info: &ChangeInfo) -> Self {
        Self::new(
            repo,
            [info.judge(), info.base.as_deref()].into_iter().flatten(),
            &info.head,
        )
    }

    pub(super) fn new<'a>(
        repo: &Repo,
        bases: impl IntoIterator<Item = &'a str>,
        head: &Head,
    ) -> Self {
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
    pub fn covers(&self, path: &str) -> Result<bool, GitError> {
        // A patch can name any path, and git refuses one that leaves the repository.
        if !Path::new(path)
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        {
            return Ok(false);
        }
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if !state.has_looked_for_moves {
            state.moved = self.look_for_moves(&mut state)?;
            state.has_looked_for_moves = true;
        }
        if self.has_attribute(&mut state, path)? {
            return Ok(true);
        }
        let Some(moved) = &state.moved else {
            return Ok(false);
        };
        if moved.is_at(path)? {
            return Ok(true);
        }
        for former_path in moved.former_paths(path) {
            if self.has_attribute(&mut state, &former_path)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn look_for_moves(&self, state: &mut State) -> Result<Option<MovedPlainText>, GitError> {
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
        encrypting.retain(|name| {
            *state
                .verdicts
                .entry(name.clone())
                .or_insert_with_key(|name| self.encrypts(name))
        });
        let moved = MovedPlainText::new(&self.repo, &trees, &self.head, &filters, encrypting)?;
        // A filter whose files have all been moved has no sample left in the work tree.
        for name in moved.encrypting_filters() {
            state.verdicts.insert(name.clone(), true);
        }
        Ok(Some(moved))
    }

    fn has_attribute(&self, state: &mut State, path: &str) -> Result<bool, GitError> {
        // After an error they are out of step, so they are put back only at the end.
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
            reader.ask(path)?;
        }
        let mut is_encrypted = false;
        for reader in &mut readers {
            let [filter, diff] = reader.answer(path)?;
            // With only a diff driver, as for sops, the work tree holds ciphertext. `git diff`
            // still prints plain text.
            is_encrypted |= diff.is_some_and(|name| is_named_for_encryption(&name));
            if let Some(filter) = filter {
                is_encrypted |= *state
                    .verdicts
                    .entry(filter)
                    .or_insert_with_key(|name| self.encrypts(name));
            }
        }
        state.readers = readers;
        Ok(is_encrypted)
    }

    /// Whether either side of `file` is.
    pub(super) fn covers_changed(&self, file: &FileDiff) -> Result<bool, GitError> {
        for path in std::iter::once(&file.path).chain(&file.old_path) {
            if self.covers(path)? {
                return Ok(true);
            }
        }
        Ok(false)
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
            tracing::warn!(filter, %error, "a filter cannot be tried, so its files count as encrypted");
            true
        })
    }

    fn scrambles_a_sample(&self, filter: &str) -> Result<bool, GitError> {
        let mut samples = 0;
        let mut has_larger_file = false;
        for path in self.repo.filtered_paths(filter)? {
            let Some(plain) = from_work_tree(self.repo.root(), &path, MAX_SAMPLE_SIZE) else {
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
    NAME_PARTS.iter().any(|part| name.contains(part))
        || name
            .split(|c: char| !c.is_ascii_alphabetic())
            .any(|word| NAME_WORDS.contains(&word))
}

/// A filter that tidies or strips a file stores words of that file. One that encrypts stores mostly
/// others.
pub(super) fn is_scrambled(plain: &[u8], stored: &[u8]) -> bool {
    if POINTER_OPENINGS
        .iter()
        .any(|opening| stored.starts_with(opening.as_bytes()))
    {
        return false;
    }
    let is_separator = |byte: &u8| byte.is_ascii_whitespace() || byte.is_ascii_punctuation();
    let own_words: HashSet<&[u8]> = plain.split(is_separator).collect();
    let mut kept = 0;
    let mut foreign = 0;
    for word in stored.split(is_separator) {
        if own_words.contains(word) {
            kept += word.len();
        } else {
            foreign += word.len();
        }
    }
    foreign > kept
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

    #[test]
    fn ciphertext_is_told_from_tidied_text_and_from_a_pointer() {
        let plain = b"pat:\tsenior engineer\nsalary: 90000\n";
        assert!(is_scrambled(plain, b"cGF0OglzZW5pb3IgZW5naW5lZXIK\n"));
        assert!(is_scrambled(
            plain,
            b"pat: ENC[data:c2VuaW9yIGVuZw]\nsalary: ENC[data:OTAwMDA]\n"
        ));
        assert!(!is_scrambled(plain, b"pat:    senior engineer\n"));
        assert!(!is_scrambled(
            plain,
            b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a21\n"
        ));
    }
}
