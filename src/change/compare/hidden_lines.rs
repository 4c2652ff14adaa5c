//! Compares texts in which secrets have been hidden.
//!
//! A stored revision has placeholders, and the repository has the secrets. An unchanged secret must
//! not look like an edit, and a changed one must. So in every text, a line that either revision
//! hides is replaced by its hidden form with its keyed hash behind it. The hashes are taken off
//! again for display.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::model::{FileDiff, Hunk};
use crate::redact::Redactor;

/// Stands between a hidden line and its hash. It is from a private use area.
const SEPARATOR: char = '\u{f8ff}';

pub struct HiddenLines<'a> {
    redactor: &'a Redactor,
    /// The hidden form of each line, by its hash.
    by_digest: HashMap<String, String>,
    /// The files that have such lines, under all their names.
    paths: HashSet<String>,
}

impl<'a> HiddenLines<'a> {
    pub fn of<'f>(files: impl Iterator<Item = &'f Arc<FileDiff>>, redactor: &'a Redactor) -> Self {
        let mut hidden = Self {
            redactor,
            by_digest: HashMap::new(),
            paths: HashSet::new(),
        };
        // An encrypted file hides every line, even an empty one. It is never compared as text.
        for file in files.filter(|file| file.unreadable.is_none()) {
            for hunk in &file.hunks {
                let digests = stored_digests(file, hunk);
                if digests.is_empty() {
                    continue;
                }
                hidden.paths.insert(file.path.clone());
                hidden.paths.insert(file.base_path().to_owned());
                for (position, line) in hunk.lines().enumerate() {
                    if let Some(digest) = digests.get(&position) {
                        let entry = hidden.by_digest.entry((*digest).to_owned());
                        entry.or_insert_with(|| line.text.to_owned());
                    }
                }
            }
        }
        hidden
    }

    /// Whether a text of `file` may have a hidden line.
    pub fn concerns(&self, file: &FileDiff) -> bool {
        self.paths.contains(&file.path) || self.paths.contains(file.base_path())
    }

    fn tagged(&self, digest: &str) -> Option<String> {
        let hidden = self.by_digest.get(digest)?;
        Some(format!("{hidden}{SEPARATOR}{digest}"))
    }

    /// Puts the hashes behind the hidden lines of a stored diff.
    pub fn tag_hunks(&self, file: &FileDiff) -> FileDiff {
        let mut tagged = file.clone();
        for (hunk, copy) in file.hunks.iter().zip(&mut tagged.hunks) {
            let digests = stored_digests(file, hunk);
            let mut body = String::new();
            let mut copied_up_to = 0;
            for (position, line) in hunk.lines().enumerate() {
                if let Some(text) = digests.get(&position).and_then(|hash| self.tagged(hash)) {
                    body.push_str(&hunk.body[copied_up_to..line.offset]);
                    body.push_str(&text);
                    copied_up_to = line.offset + line.text.len();
                }
            }
            copy.body = (body + &hunk.body[copied_up_to..]).into();
        }
        tagged
    }

    /// Hides the lines of `text` that either revision hides.
    pub fn tag_text(&self, text: &str) -> String {
        let tag = |line: &str| {
            self.tagged(&self.redactor.digest(line))
                .unwrap_or_else(|| line.to_owned())
        };
        text.split('\n').map(tag).collect::<Vec<_>>().join("\n")
    }

    /// Takes the hashes off a text or off the body of a hunk.
    pub fn untag(&self, text: &str) -> String {
        if self.by_digest.is_empty() {
            return text.to_owned();
        }
        let lines = text
            .split('\n')
            .map(|line| match line.rsplit_once(SEPARATOR) {
                Some((hidden, digest)) if self.by_digest.contains_key(digest) => hidden,
                _ => line,
            });
        lines.collect::<Vec<_>>().join("\n")
    }

    pub fn untag_hunk(&self, hunk: &mut Hunk) {
        hunk.body = self.untag(&hunk.body).into();
        // A heading is cut short, so it may have only a part of a hash.
        if let Some(end) = hunk.heading.find(SEPARATOR) {
            hunk.heading.truncate(end);
        }
    }

    /// A text that is the same for two hunks if their lines are, whether or not they are hidden.
    pub fn key_of(&self, file: &FileDiff, hunk: &Hunk) -> String {
        let digests = stored_digests(file, hunk);
        let mut key = String::new();
        for (position, line) in hunk.lines().enumerate() {
            key.push(line.kind.marker());
            match digests.get(&position) {
                Some(digest) => key.push_str(digest),
                None => key.push_str(&self.redactor.digest(line.text)),
            }
            key.push(if line.has_newline { '\n' } else { '\\' });
        }
        key
    }
}

/// The hashes of a hunk's hidden lines, by their positions.
fn stored_digests<'f>(file: &'f FileDiff, hunk: &Hunk) -> HashMap<usize, &'f str> {
    let lines = file.redacted_lines.iter();
    lines
        .filter(|line| line.hunk == hunk.id)
        .map(|line| (line.position, line.digest.as_str()))
        .collect()
}
