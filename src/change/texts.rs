//! Both versions of a changed file, whole.
//!
//! The new version is the old one with the hunks applied. So it is the text that was reviewed,
//! whatever has happened to the work tree since.

use std::sync::Arc;

use super::LARGEST_FILE;
use super::decoding::Encodings;
use crate::encoding;
use crate::git::{Objects, Repo};
use crate::model::{ChangeInfo, FileDiff, FileStatus, LineKind, Side};
use crate::redact::PLACEHOLDER;

/// A file's text, with its lines indexed.
#[derive(Debug)]
pub struct FileText {
    pub text: Arc<str>,
    /// Where each line starts, and then where the next would.
    starts: Vec<usize>,
}

impl FileText {
    pub fn new(text: String) -> Self {
        let mut starts = vec![0];
        starts.extend(text.match_indices('\n').map(|(at, _)| at + 1));
        if !text.is_empty() && !text.ends_with('\n') {
            starts.push(text.len() + 1);
        }
        Self {
            text: text.into(),
            starts,
        }
    }

    pub fn line_count(&self) -> u32 {
        self.starts.len() as u32 - 1
    }

    /// The bytes of a line, counted from 1, without its line feed.
    pub fn span(&self, number: u32) -> Option<std::ops::Range<usize>> {
        Some(
            *self.starts.get((number as usize).checked_sub(1)?)?
                ..self.starts.get(number as usize)? - 1,
        )
    }

    pub fn line(&self, number: u32) -> Option<&str> {
        self.span(number).map(|span| &self.text[span])
    }

    pub fn lines(&self, numbers: &std::ops::Range<u32>) -> impl Iterator<Item = &str> + use<'_> {
        numbers.clone().map_while(|number| self.line(number))
    }

    /// The text with `code` in place of the lines from `first` to `last`.
    pub fn replacing(&self, first: u32, last: u32, code: &str) -> Option<String> {
        let (start, end) = (self.span(first)?.start, self.span(last)?.end);
        let start =
            if start == 0 && self.text.starts_with('\u{feff}') && !code.starts_with('\u{feff}') {
                '\u{feff}'.len_utf8()
            } else {
                start
            };
        let end = self.text[..end].strip_suffix('\r').map_or(end, str::len);
        let rest = &self.text[end..];
        let line_end = if rest.starts_with('\r') || rest.is_empty() && self.text.contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        };
        Some(
            [
                &self.text[..start],
                &code.lines().collect::<Vec<_>>().join(line_end),
                rest,
            ]
            .concat(),
        )
    }
}

/// Reads the files of one change.
pub struct Texts {
    objects: Option<Objects>,
}

impl Texts {
    pub fn open(info: &ChangeInfo) -> Self {
        Self::opener(info)()
    }

    /// Opens one for each thread that needs it, with one look for the repository.
    pub fn opener(info: &ChangeInfo) -> impl Fn() -> Self + Send + Sync + use<> {
        let repo = info
            .root
            .as_deref()
            .and_then(|root| Repo::discover(root).ok());
        move || Self {
            objects: repo.as_ref().map(Objects::open),
        }
    }

    /// None if the old version is not to be had, as for a patch from elsewhere.
    pub fn read(&self, file: &FileDiff, side: Side) -> Option<FileText> {
        let old = match &file.old_blob {
            None if file.status == FileStatus::Added && file.old_path.is_none() => String::new(),
            blob => {
                let bytes = self
                    .objects
                    .as_ref()?
                    .blob(blob.as_ref()?, LARGEST_FILE)
                    .ok()??;
                if !file.has_line_changes() && encoding::is_binary(&bytes) {
                    return None;
                }
                encoding::decode(&bytes, Encodings::of(file).map(|encodings| encodings.old)).text
            }
        };
        let old = FileText::new(old);
        let new = apply(&old, file)?;
        Some(if side == Side::Old {
            old
        } else {
            FileText::new(new)
        })
    }
}

/// None unless the hunks fit the text.
pub(super) fn apply(old: &FileText, file: &FileDiff) -> Option<String> {
    let (mut new, mut next) = (String::with_capacity(old.text.len()), 1);
    let start_of = |number: u32| old.span(number).map_or(old.text.len(), |span| span.start);
    for hunk in file.text_hunks() {
        let range = hunk.range(Side::Old);
        new.push_str(old.text.get(start_of(next)..start_of(range.start))?);
        for line in hunk.lines() {
            let fits = |number| {
                let same = |own: &str| {
                    own.trim_end() == line.text.trim_end() || line.text.contains(PLACEHOLDER)
                };
                old.line(number).is_some_and(same)
            };
            if !line.old.is_none_or(fits) {
                return None;
            }
            if line.kind != LineKind::Removed {
                new.extend([line.text, if line.terminated { "\n" } else { "" }]);
            }
        }
        next = range.end;
    }
    Some(new + &old.text[start_of(next)..])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::testing::change_of;

    #[test]
    fn hunks_apply_only_to_the_text_that_they_were_made_from() {
        let change = change_of(&[("a", " one\n-two\n+2\n+2b\n")]);
        let applied = |old: &str| apply(&FileText::new(old.into()), &change.files[0]);
        assert_eq!(
            applied("one\ntwo\nthree").as_deref(),
            Some("one\n2\n2b\nthree")
        );
        assert_eq!(applied("one\nother\n"), None);
    }
}
