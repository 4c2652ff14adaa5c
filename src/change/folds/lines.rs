//! The added and removed lines of a whole change in one list, and which of them are taken.

use std::collections::HashSet;
use std::ops::{Index, Range};
use std::sync::Arc;

use super::FormerLine;
use crate::model::{ChangeInfo, FileDiff, Hunk, LineKind, Side};
use crate::syntax::indent_of;

/// A line with fewer letters and digits than this, such as a bracket, is found everywhere.
const MIN_DISTINCTIVE_CHARACTERS: usize = 3;

/// A changed line. Its numbers are narrow, since there is one for each line of a huge change.
pub struct Line<'a> {
    pub text: &'a str,
    pub hunk: u32,
    position: u32,
    offset: u32,
    /// Its number on its own side.
    pub number: u32,
    /// An index into [`ChangedLines::groups`].
    pub group: u32,
    pub has_newline: bool,
    /// Whether part of it is redacted, so that equal text does not prove an equal line.
    pub is_redacted: bool,
    pub is_taken: bool,
}

impl<'a> Line<'a> {
    pub fn hunk(&self) -> usize {
        self.hunk as usize
    }

    pub fn position(&self) -> usize {
        self.position as usize
    }

    pub fn indent(&self) -> &'a str {
        indent_of(self.text)
    }

    /// The text after the indentation.
    pub fn content(&self) -> &'a str {
        &self.text[self.indent().len()..]
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim_ascii().is_empty()
    }

    /// The number of its letters and digits.
    pub fn weight(&self) -> usize {
        self.text.chars().filter(|c| c.is_alphanumeric()).count()
    }

    pub fn is_distinctive(&self) -> bool {
        self.weight() >= MIN_DISTINCTIVE_CHARACTERS
    }

    /// Whether it can be the twin of `other`, if their texts agree.
    pub fn is_comparable_to(&self, other: &Self) -> bool {
        !self.is_redacted && !other.is_redacted && self.has_newline == other.has_newline
    }
}

/// Removed lines, and the added lines that replace them. It can span the pieces of a split hunk.
pub struct Group {
    pub removed: Range<usize>,
    pub added: Range<usize>,
    /// Whether only blank lines lie between it and the group before it.
    pub follows_blank_lines: bool,
    /// False in a file that reviewers do not get. Code that goes there has left the review.
    pub can_move: bool,
}

/// A removed line and an added one, by their indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pair {
    pub old: usize,
    pub new: usize,
}

#[derive(Default)]
pub struct ChangedLines<'a> {
    lines: Vec<Line<'a>>,
    pub groups: Vec<Group>,
    /// Every hunk, with the number of its file.
    hunks: Vec<(usize, &'a Hunk)>,
}

impl<'a> Index<usize> for ChangedLines<'a> {
    type Output = Line<'a>;

    fn index(&self, index: usize) -> &Self::Output {
        &self.lines[index]
    }
}

/// What has come since the last changed line.
#[derive(Clone, Copy, PartialEq)]
enum Gap {
    Nothing,
    BlankLines,
    Code,
}

impl<'a> ChangedLines<'a> {
    pub fn of(info: &ChangeInfo, files: &'a [Arc<FileDiff>]) -> Self {
        let mut all = Self::default();
        for (number, file) in files.iter().enumerate() {
            let can_move = info.skip_reason(file).is_none() && !file.is_symlink();
            all.add_file(number, file, can_move);
        }
        all
    }

    fn add_file(&mut self, file_number: usize, file: &'a FileDiff, can_move: bool) {
        let redacted: HashSet<_> = file
            .redacted_lines
            .iter()
            .map(|line| (line.hunk, line.position))
            .collect();
        let mut gap = Gap::Code;
        let mut previous_end = 0;
        for hunk in &file.hunks {
            if hunk.range(Side::Old).start != previous_end {
                gap = Gap::Code;
            }
            previous_end = hunk.range(Side::Old).end;

            for (position, line) in hunk.lines().enumerate() {
                if line.kind == LineKind::Context {
                    let is_blank = gap != Gap::Code && line.text.trim_ascii().is_empty();
                    gap = if is_blank { Gap::BlankLines } else { Gap::Code };
                    continue;
                }
                self.extend_groups(line.kind, gap, can_move);
                gap = Gap::Nothing;
                self.lines.push(Line {
                    text: line.text,
                    hunk: self.hunks.len() as u32,
                    position: position as u32,
                    offset: line.offset as u32,
                    number: line.new.or(line.old).unwrap_or(0),
                    group: self.groups.len() as u32 - 1,
                    has_newline: line.has_newline,
                    is_redacted: redacted.contains(&(hunk.id, position)),
                    is_taken: false,
                });
            }
            self.hunks.push((file_number, hunk));
        }
    }

    /// Makes room for the next line in the last group, or in a new one.
    fn extend_groups(&mut self, kind: LineKind, gap: Gap, can_move: bool) {
        let index = self.lines.len();
        let has_added = self
            .groups
            .last()
            .is_some_and(|group| !group.added.is_empty());
        if gap != Gap::Nothing || (kind == LineKind::Removed && has_added) {
            self.groups.push(Group {
                removed: index..index,
                added: index..index,
                follows_blank_lines: gap != Gap::Code,
                can_move,
            });
        }
        if let Some(group) = self.groups.last_mut() {
            group.added.end = index + 1;
            if kind == LineKind::Removed {
                group.removed.end = index + 1;
                group.added.start = index + 1;
            }
        }
    }

    pub fn group_of(&self, index: usize) -> &Group {
        &self.groups[self.lines[index].group as usize]
    }

    pub fn file_number(&self, index: usize) -> usize {
        self.hunks[self.lines[index].hunk()].0
    }

    pub fn hunk_of(&self, index: usize) -> &'a Hunk {
        self.hunks[self.lines[index].hunk()].1
    }

    pub fn are_free(&self, pair: Pair) -> bool {
        !self.lines[pair.old].is_taken && !self.lines[pair.new].is_taken
    }

    pub fn take(&mut self, index: usize) {
        self.lines[index].is_taken = true;
    }

    pub fn former(&self, index: usize) -> FormerLine {
        let line = &self.lines[index];
        let start = line.offset as usize;
        FormerLine {
            number: line.number,
            source: Arc::clone(&self.hunk_of(index).body),
            span: start..start + line.text.len(),
            has_newline: line.has_newline,
        }
    }
}
