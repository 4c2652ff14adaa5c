//! Finds where on a forge's diff a comment can go. One misplaced comment gets a whole review
//! rejected, and the forge's hunks need not be the same as ours.

use crate::model::{FileDiff, Hunk, HunkId, Place};

/// One file of the diff as the forge shows it.
#[derive(Debug)]
pub struct ForgeFile {
    pub path: String,
    pub old_path: String,
    /// The file's hunks. Empty if the forge omitted the diff, as it does for large files.
    pub hunks: Vec<Hunk>,
    /// Whether our own hunks can be used if the forge left the text out.
    pub can_use_local_hunks: bool,
}

/// The numbers of one line of a diff. An unchanged line has both.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LineNumbers {
    pub old: Option<u32>,
    pub new: Option<u32>,
}

/// The lines that a comment is attached to.
#[derive(Clone, Debug, PartialEq)]
pub struct Anchor {
    pub path: String,
    pub old_path: String,
    /// The first line of the range. None if the comment is on a single line.
    pub first: Option<LineNumbers>,
    /// It has neither number if the comment is on the whole file.
    pub last: LineNumbers,
    /// Whether the anchor covers every requested line. Only then can a suggestion be applied.
    pub is_exact: bool,
}

impl Anchor {
    pub fn is_whole_file(&self) -> bool {
        self.last.old.is_none() && self.last.new.is_none()
    }
}

impl ForgeFile {
    /// Parses the forge's `patch` for a file. `old_path` may be empty if the file was not renamed.
    pub fn new(path: String, old_path: String, patch: &str) -> Self {
        let old_path = if old_path.is_empty() {
            path.clone()
        } else {
            old_path
        };
        let hunks = format!("\n{patch}")
            .split("\n@@ -")
            .skip(1)
            .filter_map(parse_hunk)
            .collect();
        Self {
            path,
            old_path,
            hunks,
            can_use_local_hunks: false,
        }
    }

    /// Builds the file from our own diff, for a revision that the forge no longer shows.
    pub fn from_local(local: &FileDiff) -> Self {
        let old_path = local.old_path.clone().unwrap_or_default();
        Self {
            can_use_local_hunks: true,
            ..Self::new(local.path.clone(), old_path, "")
        }
    }

    pub fn whole_file_anchor(&self) -> Anchor {
        Anchor {
            path: self.path.clone(),
            old_path: self.old_path.clone(),
            first: None,
            last: LineNumbers {
                old: None,
                new: None,
            },
            is_exact: true,
        }
    }

    /// Finds the lines that a comment on `place` can be attached to, if any. A range cannot span
    /// hunks, so it is cut down to its part in the last hunk that it touches.
    pub fn anchor(&self, place: &Place, local: &FileDiff) -> Option<Anchor> {
        // A forge shows no lines for a rename, a change of mode or a file in UTF-16.
        if place.is_whole_file() || local.is_utf16() {
            return None;
        }
        // Our hunks of a notebook's cells have lines that the forge's hunks of its JSON lack.
        let has_cells = !local.cells(place.side).is_empty();
        let hunks = if self.hunks.is_empty() && self.can_use_local_hunks && !has_cells {
            &local.hunks
        } else {
            &self.hunks
        };
        hunks
            .iter()
            .rev()
            .filter(|hunk| !hunk.is_file_hunk())
            .find_map(|hunk| self.anchor_in_hunk(place, hunk))
    }

    fn anchor_in_hunk(&self, place: &Place, hunk: &Hunk) -> Option<Anchor> {
        let wanted = place.line_start..=place.line_end;
        let lines: Vec<LineNumbers> = hunk
            .lines()
            .filter(|line| {
                line.number(place.side)
                    .is_some_and(|number| wanted.contains(&number))
            })
            .map(|line| LineNumbers {
                old: line.old,
                new: line.new,
            })
            .collect();
        let (last, earlier) = lines.split_last()?;
        Some(Anchor {
            path: self.path.clone(),
            old_path: self.old_path.clone(),
            first: earlier.first().copied(),
            last: *last,
            is_exact: earlier.len() == place.line_end.saturating_sub(place.line_start) as usize,
        })
    }
}

/// Parses one hunk. `text` lacks the leading `@@ -`, so it starts like `3,4 +3,5 @@`.
fn parse_hunk(text: &str) -> Option<Hunk> {
    let (header, body) = text.split_once('\n')?;
    let (old_range, rest) = header.split_once(" +")?;
    let (old_start, old_lines) = parse_range(old_range)?;
    let (new_start, new_lines) = parse_range(rest.split(' ').next()?)?;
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

/// Reads `start,length`, or `start` alone for one line.
fn parse_range(range: &str) -> Option<(u32, u32)> {
    let (start, length) = range.split_once(',').unwrap_or((range, "1"));
    Some((start.parse().ok()?, length.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{FileStatus, Side};

    fn anchor(side: Side, line_start: u32, line_end: u32) -> Option<Anchor> {
        let patch = "@@ -1,2 +1,3 @@ fn\n one\n-two\n+2\n+3\n@@ -9 +10 @@\n nine";
        let file = ForgeFile::new("a".into(), String::new(), patch);
        let local = FileDiff::without_hunks("a".into(), FileStatus::Modified, None);
        file.anchor(
            &Place {
                path: "a".into(),
                side,
                line_start,
                line_end,
            },
            &local,
        )
    }

    #[test]
    fn a_range_within_one_hunk_is_anchored_exactly() {
        let anchor = anchor(Side::New, 1, 3).unwrap();
        assert_eq!(anchor.first.unwrap().new, Some(1));
        assert_eq!(
            anchor.last,
            LineNumbers {
                old: None,
                new: Some(3)
            }
        );
        assert!(anchor.is_exact);
    }

    #[test]
    fn a_removed_line_is_anchored_by_its_old_number() {
        let anchor = anchor(Side::Old, 2, 2).unwrap();
        assert_eq!(anchor.first, None);
        assert_eq!(
            anchor.last,
            LineNumbers {
                old: Some(2),
                new: None
            }
        );
        assert!(anchor.is_exact);
    }

    #[test]
    fn a_range_over_two_hunks_shrinks_to_the_last() {
        let anchor = anchor(Side::New, 3, 10).unwrap();
        assert_eq!(anchor.first, None);
        assert_eq!(
            anchor.last,
            LineNumbers {
                old: Some(9),
                new: Some(10)
            }
        );
        assert!(!anchor.is_exact);
    }

    #[test]
    fn lines_outside_the_forges_hunks_have_no_anchor() {
        assert_eq!(anchor(Side::New, 5, 6), None);
    }
}
