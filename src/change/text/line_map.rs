//! Maps the lines of one version of a file to where they are in another.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};

/// Lines, counted from 1, that were replaced by others. Either side may be empty.
#[derive(Debug)]
pub struct LineEdit {
    pub before: Range<u32>,
    pub after: Range<u32>,
}

/// The edits between two texts, in order. White space at the end of a line is ignored.
#[derive(Debug)]
pub struct LineMap(pub Vec<LineEdit>);

impl LineMap {
    pub fn new(before: &str, after: &str) -> Self {
        let mut input = InternedInput::default();
        input.update_before(before.lines().map(str::trim_end));
        input.update_after(after.lines().map(str::trim_end));
        let mut diff = Diff::compute(Algorithm::Histogram, &input);
        diff.postprocess_lines(&input);
        let from_one = |lines: Range<u32>| lines.start + 1..lines.end + 1;
        let edits = diff.hunks().map(|hunk| LineEdit {
            before: from_one(hunk.before),
            after: from_one(hunk.after),
        });
        Self(edits.collect())
    }

    /// The edits that alter one of `lines`, or put something between them.
    pub fn edits_within(
        &self,
        lines: &Range<u32>,
    ) -> impl Iterator<Item = &LineEdit> + Clone + use<'_> {
        let Range { start, end } = *lines;
        self.0
            .iter()
            .filter(move |edit| edit.before.start < end && start < edit.before.end)
    }

    /// The edits within `lines`, and those right above and below them.
    pub fn edits_around(&self, lines: &Range<u32>) -> impl Iterator<Item = &LineEdit> + use<'_> {
        let Range { start, end } = *lines;
        self.0
            .iter()
            .filter(move |edit| edit.before.start <= end && start <= edit.before.end)
    }

    /// Whether no edit touches `lines`.
    pub fn leaves_unchanged(&self, lines: &Range<u32>) -> bool {
        self.edits_within(lines).next().is_none()
    }

    /// The lines that have taken the place of `lines`.
    pub fn follow(&self, lines: &Range<u32>) -> Range<u32> {
        let last = lines.end.saturating_sub(1);
        let start = match self.edit_at(lines.start) {
            Some(edit) => edit.after.start,
            None => self.shifted(lines.start),
        };
        let end = match self.edit_at(last) {
            Some(edit) => edit.after.end,
            None => self.shifted(last) + 1,
        };
        start..end
    }

    /// The number that a line has after the edits, unless one of them replaces it.
    pub fn unedited_after(&self, line: u32) -> Option<u32> {
        let above = self.0.partition_point(|edit| edit.before.start <= line);
        match self.0[..above].last() {
            Some(edit) => Some(line.checked_sub(edit.before.end)? + edit.after.end),
            None => Some(line),
        }
    }

    /// The number that a line had before the edits, unless one of them has brought it.
    pub fn unedited_before(&self, line: u32) -> Option<u32> {
        let above = self.0.partition_point(|edit| edit.after.start <= line);
        match self.0[..above].last() {
            Some(edit) => Some(line.checked_sub(edit.after.end)? + edit.before.end),
            None => Some(line),
        }
    }

    fn edit_at(&self, line: u32) -> Option<&LineEdit> {
        self.0.iter().find(|edit| edit.before.contains(&line))
    }

    /// The new number of a line that was not edited.
    fn shifted(&self, line: u32) -> u32 {
        match self.0.iter().rfind(|edit| edit.before.end <= line) {
            Some(edit_above) => line - edit_above.before.end + edit_above.after.end,
            None => line,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_followed_through_insertions_replacements_and_deletions() {
        let map = LineMap::new("a\nb\nc\nd\ne\n", "new\na \r\nB1\nB2\nc\ne\n");
        assert_eq!(
            [1..2, 2..3, 3..4, 4..5, 5..6].map(|lines| map.follow(&lines)),
            [2..3, 3..5, 5..6, 6..6, 6..7]
        );
        assert_eq!(
            [1..2, 1..3, 3..4].map(|lines| map.leaves_unchanged(&lines)),
            [true, false, true]
        );
    }
}
