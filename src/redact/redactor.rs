//! Redacts plain text.
//!
//! A secret that is recognised in one place may be unrecognisable in another, such as a reviewer's
//! quote. So a redactor remembers the secrets of its change, and hides them wherever they turn up.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use aho_corasick::AhoCorasick;

use super::detect::{Basis, Secret, find_secrets, secrets_in};
use super::hash_key::HashKey;
use super::placeholder::replace;
use super::{Redacted, diff_text};
use crate::model::FileDiff;

/// Shorter values are hidden only where they are detected. Hiding them everywhere would also hide
/// ids and ordinary words.
const MIN_KNOWN_LENGTH: usize = 9;
/// Shorter runs of text in a binary file are mostly there by chance.
const MIN_STRING_IN_BINARY: usize = 16;

/// Whether a string is hidden for its randomness alone.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RandomStrings {
    Hide,
    Keep,
}

/// Hides what [`find_secrets`] finds, and also given values wherever they turn up.
#[derive(Clone, Debug, Default)]
pub struct Redactor {
    known: Vec<AhoCorasick>,
    /// The known values that have several words.
    phrases: Vec<String>,
    key: HashKey,
}

impl Redactor {
    /// Makes a redactor that also knows `values` and each secret in `files`.
    pub fn new(files: &[Arc<FileDiff>], values: impl IntoIterator<Item = String>) -> Self {
        let mut values: BTreeSet<String> = values.into_iter().collect();
        for file in files {
            let gaps = diff_text::gaps_without_text(file);
            for side in diff_text::sides(file) {
                values.extend(secrets_in(&diff_text::join_hunks(file, side, &gaps)));
            }
        }
        values.retain(|value| value.len() >= MIN_KNOWN_LENGTH);

        let mut known = Vec::new();
        if !values.is_empty() {
            let searcher = AhoCorasick::new(&values)
                .expect("a change within its limits has fewer than 2^31 states");
            known.push(searcher);
        }
        values.retain(|value| value.contains(char::is_whitespace));
        Self {
            known,
            phrases: values.into_iter().collect(),
            key: HashKey::random(),
        }
    }

    /// A copy that also knows `values`, such as a token that was made for one call.
    pub fn also_hiding(&self, values: Vec<String>) -> Self {
        self.joined_with(Self::new(&[], values))
    }

    /// A copy that also knows each secret in `files`.
    pub fn also_hiding_secrets_of(&self, files: &[Arc<FileDiff>]) -> Self {
        self.joined_with(Self::new(files, []))
    }

    fn joined_with(&self, added: Self) -> Self {
        let mut copy = self.clone();
        copy.known.extend(added.known);
        copy.phrases.extend(added.phrases);
        copy
    }

    /// Makes its hashes comparable with those of every other redactor that has `key`.
    pub fn with_key(self, key: HashKey) -> Self {
        Self { key, ..self }
    }

    /// A keyed hash, which can be stored whatever `text` holds.
    pub fn digest(&self, text: &str) -> String {
        self.key.digest(text)
    }

    /// Hides every secret in `text`.
    pub fn text(&self, text: &str) -> Redacted<String> {
        Redacted(self.hide(text, RandomStrings::Hide).into_owned())
    }

    /// Hides every secret in `text`, and then has `encode` write it in a form in which they would
    /// not be recognised, such as JSON. `encode` must add no text from elsewhere.
    pub fn encoded_text(
        &self,
        text: &str,
        encode: impl FnOnce(String) -> String,
    ) -> Redacted<String> {
        Redacted(encode(self.text(text).into_inner()))
    }

    /// Redacts a prompt or a report, which is put together from parts that are redacted already.
    /// Line numbers and cuts there take a checksum or a certificate out of its context, so nothing
    /// more is hidden for its randomness.
    pub fn composed_text(&self, text: &str) -> Redacted<String> {
        Redacted(self.hide(text, RandomStrings::Keep).into_owned())
    }

    /// Whether a binary file has a known value, or a string of a shape that only a secret has.
    pub fn finds_secret_in_binary(&self, bytes: &[u8]) -> bool {
        if self.known.iter().any(|searcher| searcher.is_match(bytes)) {
            return true;
        }
        let mut text = String::new();
        for part in bytes.split(|byte| !byte.is_ascii_graphic() && !byte.is_ascii_whitespace()) {
            if part.len() >= MIN_STRING_IN_BINARY {
                text += &String::from_utf8_lossy(part);
                text.push('\n');
            }
        }
        let secrets = find_secrets(&text);
        secrets.iter().any(|secret| secret.basis == Basis::Format)
    }

    pub(super) fn known_phrases(&self) -> &[String] {
        &self.phrases
    }

    /// Borrows `text` if there is nothing to hide in it.
    pub(super) fn hide<'a>(&self, text: &'a str, random: RandomStrings) -> Cow<'a, str> {
        let mut secrets = self.secrets(text);
        if random == RandomStrings::Keep {
            secrets.retain(|secret| secret.basis != Basis::Randomness);
        }
        let ranges = secrets.into_iter().map(|secret| secret.range).collect();
        replace(text, ranges)
    }

    /// The secrets that are detected in `text`, and the known values in it.
    pub(super) fn secrets(&self, text: &str) -> Vec<Secret> {
        let mut secrets = find_secrets(text);
        for searcher in &self.known {
            for found in searcher.find_overlapping_iter(text) {
                secrets.push(Secret::known(found.range()));
            }
        }
        secrets
    }
}
