//! One side of a hunk as continuous text, for patterns that span lines.

use std::cell::OnceCell;
use std::ops::Range;

use crate::model::{FileDiff, Hunk, LineKind, Place, Side};
use crate::redact::{Secret, find_secrets};
use crate::syntax::{Language, is_test_path};

/// The old or new text of a hunk. Line indexes start at 0, except in a `Place`.
pub struct HunkSide<'a> {
    pub file: &'a FileDiff,
    pub hunk: &'a Hunk,
    pub language: Language,
    pub side: Side,
    pub text: String,
    /// Where each line starts in `text`, and whether the change added or removed it.
    lines: Vec<(usize, bool)>,
    secrets: OnceCell<Vec<Secret>>,
}

impl<'a> HunkSide<'a> {
    pub fn new(file: &'a FileDiff, hunk: &'a Hunk, side: Side) -> Self {
        let mut text = String::new();
        let mut lines = Vec::new();
        for line in hunk.lines().filter(|line| line.number(side).is_some()) {
            lines.push((text.len(), line.kind != LineKind::Context));
            text.push_str(line.text.trim_end_matches('\r'));
            text.push('\n');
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

    /// Whether this is test code, judging by its path or, for Rust's inline tests, by its content.
    pub fn is_test(&self) -> bool {
        let has_test_marker = |text: &str| {
            ["mod test", "#[test]", "#[cfg(test)]", "::test]"]
                .iter()
                .any(|marker| text.contains(marker))
        };
        if is_test_path(&self.file.path) {
            return true;
        }
        self.language == Language::Rust
            && (has_test_marker(&self.hunk.heading) || has_test_marker(&self.text))
    }

    /// The lines that a range of bytes touches.
    pub fn lines_of(&self, bytes: Range<usize>) -> Range<usize> {
        let line_at = |offset: usize| {
            self.lines
                .partition_point(|(start, _)| *start <= offset)
                .saturating_sub(1)
        };
        let last_byte = bytes.end.saturating_sub(1).max(bytes.start);
        line_at(bytes.start)..line_at(last_byte) + 1
    }

    /// The offset in `text` at which `line` starts.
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
        Place {
            path: self.file.path.clone(),
            side: self.side,
            line_start: first + lines.start as u32,
            line_end: first + lines.end as u32 - 1,
        }
    }
}
