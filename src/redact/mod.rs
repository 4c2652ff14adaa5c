//! The boundary that secrets do not cross.
//!
//! Prompts, snapshots and the store take only [`Redacted`] values, and only this module can make one. Redaction
//! replaces values and keeps everything else, line breaks included, so that line numbers and quotes still hold.

mod key_files;
mod keyed;
mod secrets;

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
pub use secrets::find_secrets;

use crate::contract::{Change, ChangeInfo, FileDiff, Head, HiddenLine, Hunk};

pub const PLACEHOLDER: &str = "[REDACTED]";

/// Shorter values are hidden only where a pattern finds them. Hiding them everywhere would eat ids and ordinary words.
const SHORTEST_KNOWN: usize = 9;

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

/// Hides what the patterns find, and also given values wherever they turn up.
#[derive(Clone, Debug, Default)]
pub struct Redactor {
    known: Vec<AhoCorasick>,
    key: HashKey,
}

impl Redactor {
    /// A redactor that also knows `values` and each secret of `files`.
    pub fn new(files: &[Arc<FileDiff>], values: impl IntoIterator<Item = String>) -> Self {
        let found = files.iter().flat_map(|file| &file.hunks).flat_map(|hunk| secrets_in(&unmarked(hunk)));
        let values: BTreeSet<String> = found.chain(values).filter(|value| value.len() >= SHORTEST_KNOWN).collect();
        let known = || AhoCorasick::new(&values).expect("a change within its limits has fewer than 2^31 states");
        Self { known: (!values.is_empty()).then(known).into_iter().collect(), key: HashKey::random() }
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
        Redacted(self.hide(text).into_owned())
    }

    /// Redacts every string in `value`. Going through JSON means that no field can be forgotten.
    pub fn value<T: Serialize + DeserializeOwned>(&self, value: T) -> serde_json::Result<Redacted<T>> {
        let mut json = serde_json::to_value(&value)?;
        Ok(Redacted(if self.hide_in_json(&mut json) { serde_json::from_value(json)? } else { value }))
    }

    pub fn change(&self, change: &Change) -> serde_json::Result<Redacted<Change>> {
        let files = change.files.iter().map(|file| self.file(file)).collect();
        Ok(Redacted(Change { info: self.info(&change.info)?.0, files }))
    }

    /// A revision and the series of a patch are named by plain hashes of the text before redaction. Where that has hidden
    /// something, they get keyed ones.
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
            prose.extend(pull.issues.iter_mut().flat_map(|issue| [&mut issue.title, &mut issue.description]));
        }
        prose.into_iter().for_each(|text| *text = without_addresses(text));
        Ok(Redacted(info))
    }

    fn file(&self, file: &Arc<FileDiff>) -> Arc<FileDiff> {
        let mut redacted = FileDiff::clone(file);
        redacted.path = self.hide(&file.path).into_owned();
        redacted.old_path = file.old_path.as_ref().map(|path| self.hide(path).into_owned());
        for hunk in &mut redacted.hunks {
            // Headings are cut short, and half a secret matches no pattern.
            let openings = [hunk.heading.find(['"', '\'', '=']), hunk.heading.find("://")];
            let quote = openings.into_iter().flatten().min().filter(|_| hunk.heading.len() > 70);
            hunk.heading = self.hide(&hunk.heading[..quote.unwrap_or(hunk.heading.len())]).into_owned();
            let text = unmarked(hunk);
            let hidden = if file.is_encrypted() {
                hunk.heading.clear();
                text.lines().map(|_| format!("{PLACEHOLDER}\n")).collect()
            } else if holds_keys(file) {
                hunk.heading.clear();
                text.lines().map(key_files::hide_line).collect()
            } else {
                self.hide(&text)
            };
            if let Cow::Owned(text) = hidden {
                let markers = hunk.body.split_terminator('\n').map(|line| line.get(..1).unwrap_or_default());
                let lines = markers.zip(text.split_inclusive('\n'));
                let body = lines.flat_map(|(marker, line)| [marker, line]).collect::<String>().into();
                let redacted_hunk = Hunk { body, ..hunk.clone() };
                for (position, (before, after)) in hunk.lines().zip(redacted_hunk.lines()).enumerate() {
                    if before.text != after.text {
                        redacted.hidden.push(HiddenLine { hunk: hunk.id, position, digest: self.digest(before.text) });
                    }
                }
                *hunk = redacted_hunk;
            }
        }
        if redacted == **file { Arc::clone(file) } else { Arc::new(redacted) }
    }

    fn hide_in_json(&self, json: &mut Value) -> bool {
        match json {
            Value::String(text) => match self.hide(text) {
                Cow::Owned(hidden) => {
                    *text = hidden;
                    true
                }
                Cow::Borrowed(_) => false,
            },
            Value::Array(items) => items.iter_mut().fold(false, |any, item| self.hide_in_json(item) | any),
            Value::Object(fields) => {
                let mut any = false;
                for (name, mut field) in std::mem::take(fields) {
                    let hidden = self.hide(&name);
                    any |= self.hide_in_json(&mut field) | (hidden != name);
                    fields.insert(hidden.into_owned(), field);
                }
                any
            }
            _ => false,
        }
    }

    fn hide<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut ranges: Vec<Range<usize>> = find_secrets(text).into_iter().map(|secret| secret.range).collect();
        ranges.extend(secrets::key_material(text));
        ranges
            .extend(self.known.iter().flat_map(|values| values.find_overlapping_iter(text)).map(|found| found.range()));
        if ranges.is_empty() {
            return Cow::Borrowed(text);
        }
        ranges.sort_by_key(|range| (range.start, std::cmp::Reverse(range.end)));
        let (mut hidden, mut done) = (String::with_capacity(text.len()), 0);
        for range in ranges {
            if range.end > done {
                let start = range.start.max(done);
                hidden.push_str(&text[done..start]);
                hidden.push_str(&vec![PLACEHOLDER; text[start..range.end].split('\n').count()].join("\n"));
                done = range.end;
            }
        }
        Cow::Owned(hidden + &text[done..])
    }
}

/// The values in `text` that are worth hiding wherever else they turn up.
pub fn secrets_in(text: &str) -> Vec<String> {
    let found = find_secrets(text).into_iter().filter(|secret| secret.is_plausible);
    found.flat_map(|secret| text[secret.range].lines()).map(|line| line.trim().to_owned()).collect()
}

/// Whether either side of `file` is a key file.
pub fn holds_keys(file: &FileDiff) -> bool {
    is_key_file(&file.path) || is_key_file(file.former_path())
}

/// For what comes from commits. In code an address stays, since it may be the very thing under review.
pub fn without_addresses(text: &str) -> String {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"[^\s<>()"'`,;:@]+@(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,}"#).expect("the pattern is valid")
    });
    if text.contains('@') { ADDRESS.replace_all(text, PLACEHOLDER).into_owned() } else { text.to_owned() }
}

/// A hunk's lines without their markers, which would pass for part of a key.
fn unmarked(hunk: &Hunk) -> String {
    hunk.body.split_inclusive('\n').map(|line| line.get(1..).unwrap_or(line)).collect()
}

#[cfg(test)]
mod tests;
