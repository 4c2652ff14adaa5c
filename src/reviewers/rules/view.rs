//! One side of a hunk as continuous text, for patterns that span lines.

use std::cell::OnceCell;
use std::ops::Range;

use crate::model::{DiffLine, FileDiff, Hunk, LineKind, Place, Side};
use crate::redact::{Secret, find_secrets};
use crate::syntax::{Language, is_test_path};

pub struct View<'a> {
    pub file: &'a FileDiff,
    pub hunk: &'a Hunk,
    pub language: Language,
    pub side: Side,
    pub text: String,
    /// Where each line starts in `text`, and whether the change added or removed it.
    lines: Vec<(usize, bool)>,
    secrets: OnceCell<Vec<Secret>>,
}

impl<'a> View<'a> {
    pub fn new(file: &'a FileDiff, hunk: &'a Hunk, side: Side) -> Self {
        let (mut text, mut lines) = (String::new(), Vec::new());
        for DiffLine {
            text: own, kind, ..
        } in hunk.lines().filter(|line| line.number(side).is_some())
        {
            lines.push((text.len(), kind != LineKind::Context));
            text.extend([own.trim_end_matches('\r'), "\n"]);
        }
        Self {
            file,
            hunk,
            language: Language::of(&file.path),
            side,
            text,
            lines,
            secrets: OnceCell::new(),
        }
    }

    pub fn secrets(&self) -> &[Secret] {
        self.secrets.get_or_init(|| find_secrets(&self.text))
    }

    /// Rust keeps its unit tests in the files that they test.
    pub fn is_test(&self) -> bool {
        let marks_tests = |text: &str| {
            ["mod test", "#[test]", "#[cfg(test)]", "::test]"]
                .iter()
                .any(|sign| text.contains(sign))
        };
        is_test_path(&self.file.path)
            || self.language == Language::Rust
                && (marks_tests(&self.hunk.heading) || marks_tests(&self.text))
    }

    /// The lines that a range of bytes touches.
    pub fn lines_of(&self, bytes: Range<usize>) -> Range<usize> {
        let line_at = |offset: usize| {
            self.lines
                .partition_point(|(start, _)| *start <= offset)
                .saturating_sub(1)
        };
        line_at(bytes.start)..line_at(bytes.end.saturating_sub(1).max(bytes.start)) + 1
    }

    pub fn start_of(&self, line: usize) -> usize {
        self.lines
            .get(line)
            .map_or(self.text.len(), |(start, _)| *start)
    }

    pub fn text_of(&self, lines: Range<usize>) -> &str {
        &self.text[self.start_of(lines.start)..self.start_of(lines.end)]
    }

    pub fn is_changed(&self, line: usize) -> bool {
        self.lines.get(line).is_some_and(|(_, changed)| *changed)
    }

    pub fn place(&self, lines: Range<usize>) -> Place {
        let first = self.hunk.range(self.side).start;
        let (line_start, line_end) = (first + lines.start as u32, first + lines.end as u32 - 1);
        Place {
            path: self.file.path.clone(),
            side: self.side,
            line_start,
            line_end,
        }
    }
}
