//! Where on a forge's diff a comment can go. One that is placed wrongly gets a whole review
//! rejected.

use crate::model::{FileDiff, Hunk, HunkId, Place};

/// One file of the diff as a forge has it.
pub struct ForgeFile {
    pub path: String,
    pub old_path: String,
    /// Empty if the forge left the text out.
    pub hunks: Vec<Hunk>,
    /// Whether our own hunks may then stand in.
    pub trusts_ours: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Line {
    pub old: Option<u32>,
    pub new: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Anchor {
    pub path: String,
    pub old_path: String,
    /// Only of a range.
    pub first: Option<Line>,
    pub last: Line,
    /// Whether it has all the lines that were meant, so that a suggestion replaces the right ones.
    pub is_exact: bool,
}

impl ForgeFile {
    pub fn new(path: String, old_path: String, patch: &str) -> Self {
        let old_path = if old_path.is_empty() {
            path.clone()
        } else {
            old_path
        };
        Self {
            path,
            old_path,
            hunks: format!("\n{patch}")
                .split("\n@@ -")
                .skip(1)
                .filter_map(hunk)
                .collect(),
            trusts_ours: false,
        }
    }

    /// For a revision that the forge no longer shows.
    pub fn like(ours: &FileDiff) -> Self {
        Self {
            trusts_ours: true,
            ..Self::new(
                ours.path.clone(),
                ours.old_path.clone().unwrap_or_default(),
                "",
            )
        }
    }

    /// A range cannot span hunks, so it shrinks to its part in the last one that it touches.
    pub fn anchor(&self, place: &Place, ours: &FileDiff) -> Option<Anchor> {
        // A forge shows no line for a rename or a mode, nor any of UTF-16, so such a remark goes
        // into the summary.
        if place.is_whole_file() || ours.is_utf16() {
            return None;
        }
        let hunks = if self.hunks.is_empty() && self.trusts_ours {
            &ours.hunks
        } else {
            &self.hunks
        };
        hunks
            .iter()
            .rev()
            .filter(|hunk| !hunk.is_file_hunk())
            .find_map(|hunk| {
                let is_meant = |number: u32| (place.line_start..=place.line_end).contains(&number);
                let meant = hunk
                    .lines()
                    .filter(|line| line.number(place.side).is_some_and(is_meant));
                let lines: Vec<Line> = meant
                    .map(|line| Line {
                        old: line.old,
                        new: line.new,
                    })
                    .collect();
                Some(Anchor {
                    path: self.path.clone(),
                    old_path: self.old_path.clone(),
                    first: lines.first().copied().filter(|_| lines.len() > 1),
                    last: *lines.last()?,
                    is_exact: lines.len() as u64
                        == u64::from(place.line_end.saturating_sub(place.line_start)) + 1,
                })
            })
    }
}

/// `text` is a hunk from its first line number on.
fn hunk(text: &str) -> Option<Hunk> {
    let (header, body) = text.split_once('\n')?;
    let (old, rest) = header.split_once(" +")?;
    let range = |range: &str| {
        let (start, lines) = range.split_once(',').unwrap_or((range, "1"));
        start.parse().ok().zip(lines.parse().ok())
    };
    let ((old_start, old_lines), (new_start, new_lines)) =
        (range(old)?, range(rest.split(' ').next()?)?);
    Some(Hunk {
        id: HunkId(0),
        old_start,
        old_lines,
        new_start,
        new_lines,
        heading: String::new(),
        body: body.into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{FileStatus, Side};

    #[test]
    fn a_place_is_anchored_on_the_forges_own_hunks_or_not_at_all() {
        let file = ForgeFile::new(
            "a".into(),
            String::new(),
            "@@ -1,2 +1,3 @@ fn\n one\n-two\n+2\n+3\n@@ -9 +10 @@\n nine",
        );
        let ours = FileDiff::bare("a".into(), FileStatus::Modified, None);
        let anchor = |side, line_start, line_end| {
            let found = file.anchor(
                &Place {
                    path: "a".into(),
                    side,
                    line_start,
                    line_end,
                },
                &ours,
            )?;
            Some((
                found.first.map(|line| line.new),
                found.last.old,
                found.last.new,
                found.is_exact,
            ))
        };
        assert_eq!(
            anchor(Side::New, 1, 3),
            Some((Some(Some(1)), None, Some(3), true))
        );
        assert_eq!(anchor(Side::Old, 2, 2), Some((None, Some(2), None, true)));
        assert_eq!(
            anchor(Side::New, 3, 10),
            Some((None, Some(9), Some(10), false))
        );
        assert_eq!(anchor(Side::New, 5, 6), None);
    }
}
