//! Where the lines of one version of a file are in another.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};

/// Lines, counted from 1, that gave way to others. Either side may be empty.
pub struct LineEdit {
    pub before: Range<u32>,
    pub after: Range<u32>,
}

/// The edits between two texts, in order. White space at the end of a line counts for nothing.
pub struct LineMap(pub Vec<LineEdit>);

impl LineMap {
    pub fn new(before: &str, after: &str) -> Self {
        let mut input = InternedInput::default();
        input.update_before(before.lines().map(str::trim_end));
        input.update_after(after.lines().map(str::trim_end));
        let mut diff = Diff::compute(Algorithm::Histogram, &input);
        diff.postprocess_lines(&input);
        let from_one = |lines: Range<u32>| lines.start + 1..lines.end + 1;
        Self(
            diff.hunks()
                .map(|hunk| LineEdit {
                    before: from_one(hunk.before),
                    after: from_one(hunk.after),
                })
                .collect(),
        )
    }

    /// The edits that alter one of `lines`, or put something between them.
    pub fn within(&self, lines: &Range<u32>) -> impl Iterator<Item = &LineEdit> + Clone + use<'_> {
        let Range { start, end } = *lines;
        self.0
            .iter()
            .filter(move |edit| edit.before.start < end && start < edit.before.end)
    }

    /// Those, and the edits right above and below.
    pub fn around(&self, lines: &Range<u32>) -> impl Iterator<Item = &LineEdit> + use<'_> {
        let Range { start, end } = *lines;
        self.0
            .iter()
            .filter(move |edit| edit.before.start <= end && start <= edit.before.end)
    }

    pub fn leaves(&self, lines: &Range<u32>) -> bool {
        self.within(lines).next().is_none()
    }

    /// The lines that have taken the place of `lines`.
    pub fn follow(&self, lines: &Range<u32>) -> Range<u32> {
        let shifted = |line: u32| {
            let above = self.0.iter().rfind(|edit| edit.before.end <= line);
            above.map_or(line, |edit| line - edit.before.end + edit.after.end)
        };
        let holding = |line: u32| self.0.iter().find(|edit| edit.before.contains(&line));
        let last = lines.end.saturating_sub(1);
        let start =
            holding(lines.start).map_or_else(|| shifted(lines.start), |edit| edit.after.start);
        start..holding(last).map_or_else(|| shifted(last) + 1, |edit| edit.after.end)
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
            [1..2, 1..3, 3..4].map(|lines| map.leaves(&lines)),
            [true, false, true]
        );
    }
}
