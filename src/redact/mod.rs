//! The boundary that secrets do not cross.
//!
//! Prompts, snapshots and the store take only [`Redacted`] values, and only this module can make
//! one. Redaction replaces values and keeps everything else, line breaks included, so that line
//! numbers and quotes still hold.

mod assignments;
mod formats;
mod hunks;
mod key_files;
mod keyed;
mod lists;
mod literals;
mod lookalikes;
mod names;
mod randomness;
mod secrets;
mod structures;
mod values;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::{Deref, Range};
use std::sync::{Arc, LazyLock};

use aho_corasick::AhoCorasick;
use regex::Regex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use key_files::is_key_file;
pub use keyed::HashKey;
pub use secrets::{Basis, Secret, find_secrets};

use crate::model::{Change, ChangeInfo, FileDiff, Head};

pub const PLACEHOLDER: &str = "[REDACTED]";

/// Shorter values are hidden only where they are found. Hiding them everywhere would eat ids and
/// ordinary words.
const SHORTEST_KNOWN: usize = 9;

/// In a stored or sent value, these fields name files. A path is of no use once a part of it is
/// hidden.
const PATH_FIELDS: [&str; 6] = ["path", "old_path", "root", "repository", "checkout", "cwd"];
/// These hold what someone wrote, even if it is a single word. In any other field, a single word is
/// an id.
const PROSE_FIELDS: [&str; 10] = [
    "text",
    "title",
    "description",
    "body",
    "quote",
    "claim",
    "evidence",
    "suggestion",
    "reason",
    "content",
];

/// Whether a string is hidden for its randomness alone.
#[derive(Clone, Copy, PartialEq)]
enum RandomStrings {
    Hide,
    Keep,
}

/// A value in which every known kind of secret has been replaced.
#[derive(Clone, Debug, Default)]
pub struct Redacted<T>(T);

impl<T> Deref for Redacted<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> Redacted<T> {
    pub fn into_inner(self) -> T {
        self.0
    }
}

/// Hides what [`find_secrets`] finds, and also given values wherever they turn up.
#[derive(Clone, Debug, Default)]
pub struct Redactor {
    known: Vec<AhoCorasick>,
    key: HashKey,
}

impl Redactor {
    /// A redactor that also knows `values` and each secret of `files`.
    pub fn new(files: &[Arc<FileDiff>], values: impl IntoIterator<Item = String>) -> Self {
        let mut values: BTreeSet<String> = values.into_iter().collect();
        for file in files {
            for side in hunks::sides(file) {
                values.extend(secrets_in(&hunks::text_of(
                    file,
                    side,
                    &hunks::bare_gaps(file),
                )));
            }
        }
        values.retain(|value| value.len() >= SHORTEST_KNOWN);
        let known = || {
            AhoCorasick::new(&values)
                .expect("a change within its limits has fewer than 2^31 states")
        };
        Self {
            known: (!values.is_empty()).then(known).into_iter().collect(),
            key: HashKey::random(),
        }
    }

    /// A copy that also knows `values`, such as a token that was made for one call.
    pub fn also_hiding(&self, values: Vec<String>) -> Self {
        let mut copy = self.clone();
        copy.known.extend(Self::new(&[], values).known);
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

    pub fn text(&self, text: &str) -> Redacted<String> {
        Redacted(self.hide(text, RandomStrings::Hide).into_owned())
    }

    /// For a prompt or a report, which is put together from parts that are redacted already. Line
    /// numbers and cuts there take a checksum or a certificate out of its context, so nothing more
    /// is hidden for its randomness.
    pub fn composed_text(&self, text: &str) -> Redacted<String> {
        Redacted(self.hide(text, RandomStrings::Keep).into_owned())
    }

    /// Redacts every string in `value`. Going through JSON means that no field can be forgotten.
    pub fn value<T: Serialize + DeserializeOwned>(
        &self,
        value: T,
    ) -> serde_json::Result<Redacted<T>> {
        self.hide_in_value(value, RandomStrings::Hide)
    }

    /// Is to [`Self::value`] as [`Self::composed_text`] is to [`Self::text`].
    pub fn composed_value<T: Serialize + DeserializeOwned>(
        &self,
        value: T,
    ) -> serde_json::Result<Redacted<T>> {
        self.hide_in_value(value, RandomStrings::Keep)
    }

    /// Goes by the hunks alone.
    #[cfg(test)]
    pub fn change(&self, change: &Change) -> serde_json::Result<Redacted<Change>> {
        self.change_in_context(change, |_| None)
    }

    /// `old_text` gives a file as it was before the change. The lines around a hunk may show a
    /// value in it to be a secret.
    pub fn change_in_context(
        &self,
        change: &Change,
        old_text: impl Fn(&FileDiff) -> Option<String>,
    ) -> serde_json::Result<Redacted<Change>> {
        let mut info = change.info.clone();
        let mut files = Vec::with_capacity(change.files.len());
        for file in &change.files {
            let is_reviewed = change.info.skipped(file).is_none();
            let old_text = if is_reviewed && file.has_line_changes() {
                old_text(file)
            } else {
                None
            };
            let (mut redacted, random_strings) = self.hunks(file, old_text.as_deref());
            redacted.path = self.hide(&file.path, RandomStrings::Keep).into_owned();
            redacted.old_path = file
                .old_path
                .as_ref()
                .map(|path| self.hide(path, RandomStrings::Keep).into_owned());
            if is_reviewed {
                info.random_strings.extend(random_strings);
            }
            files.push(if redacted == **file {
                Arc::clone(file)
            } else {
                Arc::new(redacted)
            });
        }
        Ok(Redacted(Change {
            info: self.info(&info)?.0,
            files,
        }))
    }

    /// A revision and the series of a patch are named by plain hashes of the text before redaction.
    /// Where that has hidden something, they get keyed ones.
    pub fn with_keyed_names(&self, Redacted(mut change): Redacted<Change>) -> Redacted<Change> {
        change.info.revision = self.digest(&change.info.revision);
        if change.info.head == Head::Patch && change.info.series.starts_with("patch ") {
            change.info.series = format!("patch {}", self.digest(&change.info.series));
        }
        Redacted(change)
    }

    pub fn info(&self, info: &ChangeInfo) -> serde_json::Result<Redacted<ChangeInfo>> {
        let mut info = self.value(info.clone())?.0;
        let mut prose = vec![&mut info.title, &mut info.scope];
        if let Some(pull) = &mut info.pull {
            prose.extend([&mut pull.heading.title, &mut pull.description]);
            prose.extend(
                pull.issues
                    .iter_mut()
                    .flat_map(|issue| [&mut issue.title, &mut issue.description]),
            );
        }
        prose
            .into_iter()
            .for_each(|text| *text = without_addresses(text));
        Ok(Redacted(info))
    }

    fn hide_in_value<T: Serialize + DeserializeOwned>(
        &self,
        value: T,
        random: RandomStrings,
    ) -> serde_json::Result<Redacted<T>> {
        let mut json = serde_json::to_value(&value)?;
        Ok(Redacted(if self.hide_in_json(&mut json, "", random) {
            serde_json::from_value(json)?
        } else {
            value
        }))
    }

    /// `json` is the value of `field`. Returns whether anything was hidden.
    fn hide_in_json(&self, json: &mut Value, field: &str, random: RandomStrings) -> bool {
        let mut is_changed = false;
        match json {
            Value::String(text) => {
                let is_id = !PROSE_FIELDS.contains(&field) && !text.contains(char::is_whitespace);
                let random = if is_id || PATH_FIELDS.contains(&field) {
                    RandomStrings::Keep
                } else {
                    random
                };
                if let Cow::Owned(hidden) = self.hide(text, random) {
                    *text = hidden;
                    is_changed = true;
                }
            }
            Value::Array(items) => {
                for item in items {
                    is_changed |= self.hide_in_json(item, field, random);
                }
            }
            Value::Object(fields) => {
                for (name, mut value) in std::mem::take(fields) {
                    let hidden_name = self.hide(&name, RandomStrings::Keep);
                    is_changed |= hidden_name != name;
                    is_changed |= self.hide_in_json(&mut value, &name, random);
                    fields.insert(hidden_name.into_owned(), value);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
        is_changed
    }

    fn hide<'a>(&self, text: &'a str, random: RandomStrings) -> Cow<'a, str> {
        let mut secrets = self.secrets(text);
        secrets.retain(|secret| secret.basis != Basis::Randomness || random == RandomStrings::Hide);
        replace(
            text,
            secrets.into_iter().map(|secret| secret.range).collect(),
        )
    }

    fn secrets(&self, text: &str) -> Vec<Secret> {
        let mut secrets = find_secrets(text);
        for known in &self.known {
            secrets.extend(
                known
                    .find_overlapping_iter(text)
                    .map(|found| Secret::known(found.range())),
            );
        }
        secrets
    }
}

/// Puts a placeholder in each line that `ranges` touch.
fn replace(text: &str, mut ranges: Vec<Range<usize>>) -> Cow<'_, str> {
    if ranges.is_empty() {
        return Cow::Borrowed(text);
    }
    ranges.sort_by_key(|range| range.start);
    let mut merged: Vec<Range<usize>> = Vec::new();
    for range in ranges {
        match merged.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => merged.push(range),
        }
    }
    let mut hidden = String::with_capacity(text.len());
    let mut done = 0;
    for range in merged {
        hidden.push_str(&text[done..range.start]);
        hidden.push_str(&vec![PLACEHOLDER; text[range.clone()].split('\n').count()].join("\n"));
        done = range.end;
    }
    Cow::Owned(hidden + &text[done..])
}

/// The values in `text` that are worth hiding wherever else they turn up.
pub fn secrets_in(text: &str) -> Vec<String> {
    let found = find_secrets(text)
        .into_iter()
        .filter(|secret| secret.is_plausible);
    found
        .flat_map(|secret| text[secret.range].lines())
        .map(|line| line.trim().to_owned())
        .collect()
}

/// Whether either side of `file` is a key file.
pub fn holds_keys(file: &FileDiff) -> bool {
    is_key_file(&file.path) || is_key_file(file.former_path())
}

/// For what comes from commits. In code an address stays, since it may be the very thing under
/// review.
pub fn without_addresses(text: &str) -> String {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"[^\s<>()"'`,;:@]+@(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,}"#)
            .expect("the pattern is valid")
    });
    if text.contains('@') {
        ADDRESS.replace_all(text, PLACEHOLDER).into_owned()
    } else {
        text.to_owned()
    }
}

#[cfg(test)]
mod tests;
