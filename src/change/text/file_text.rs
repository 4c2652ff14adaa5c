//! The text of one version of a file, with access by line number.

use std::ops::Range;
use std::sync::Arc;

use crate::model::{FileDiff, LineKind, Side};
use crate::redact::PLACEHOLDER;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// A file's text, with its lines indexed.
#[derive(Clone, Debug, PartialEq)]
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
    pub fn span(&self, number: u32) -> Option<Range<usize>> {
        let index = (number as usize).checked_sub(1)?;
        let start = *self.starts.get(index)?;
        let next_start = *self.starts.get(index + 1)?;
        Some(start..next_start - 1)
    }

    /// The number of the line that holds the byte at `offset`.
    pub fn line_at(&self, offset: usize) -> u32 {
        self.starts.partition_point(|start| *start <= offset) as u32
    }

    pub fn line(&self, number: u32) -> Option<&str> {
        self.span(number).map(|span| &self.text[span])
    }

    pub fn lines(&self, numbers: &Range<u32>) -> impl Iterator<Item = &str> + use<'_> {
        numbers.clone().map_while(|number| self.line(number))
    }

    /// The text with `code` in place of the lines from `first` to `last`. The file keeps its byte
    /// order mark and its kind of line ending.
    pub fn replacing(&self, first: u32, last: u32, code: &str) -> Option<String> {
        let mut start = self.span(first)?.start;
        let mut end = self.span(last)?.end;
        if start == 0
            && self.text.starts_with(BYTE_ORDER_MARK)
            && !code.starts_with(BYTE_ORDER_MARK)
        {
            start = BYTE_ORDER_MARK.len_utf8();
        }
        if self.text[..end].ends_with('\r') {
            end -= 1;
        }
        let before = &self.text[..start];
        let after = &self.text[end..];
        let is_crlf = after.starts_with('\r') || after.is_empty() && self.text.contains("\r\n");
        let line_ending = if is_crlf { "\r\n" } else { "\n" };
        let code = code.lines().collect::<Vec<_>>().join(line_ending);
        Some([before, &code, after].concat())
    }
}

/// Applies the hunks of `file` to `old`. Returns `None` if they do not match it.
pub fn apply_hunks(old: &FileText, file: &FileDiff) -> Option<String> {
    let start_of = |number: u32| old.span(number).map_or(old.text.len(), |span| span.start);
    let mut new = String::with_capacity(old.text.len());
    let mut next_line = 1;
    for hunk in file.text_hunks() {
        let range = hunk.range(Side::Old);
        new.push_str(old.text.get(start_of(next_line)..start_of(range.start))?);
        for line in hunk.lines() {
            if let Some(number) = line.old {
                let is_same = old.line(number)?.trim_end() == line.text.trim_end();
                // A redacted line cannot be compared.
                if !is_same && !line.text.contains(PLACEHOLDER) {
                    return None;
                }
            }
            if line.kind != LineKind::Removed {
                new.push_str(line.text);
                if line.has_newline {
                    new.push('\n');
                }
            }
        }
        next_line = range.end;
    }
    Some(new + &old.text[start_of(next_line)..])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::testing::change_of;

    #[test]
    fn hunks_apply_only_to_the_text_that_they_were_made_from() {
        let change = change_of(&[("a", " one\n-two\n+2\n+2b\n")]);
        let applied = |old: &str| apply_hunks(&FileText::new(old.into()), &change.files[0]);
        assert_eq!(
            applied("one\ntwo\nthree").as_deref(),
            Some("one\n2\n2b\nthree")
        );
        assert_eq!(applied("one\nother\n"), None);
    }
}
