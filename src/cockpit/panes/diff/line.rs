//! The lines of code in a hunk, and which of them go side by side.

use std::ops::Range;
use std::sync::Arc;

use super::outline::ExtraContext;
use super::words;
use crate::cockpit::render::text::width;
use crate::cockpit::view_model::ViewModel;
use crate::model::{FileDiff, LineKind, Place, Side};

/// One line of the diff. It shares its text with the hunk or the file, so it is cheap to make.
#[derive(Clone)]
pub struct CodeLine {
    pub kind: LineKind,
    pub old: Option<u32>,
    pub new: Option<u32>,
    source: Arc<str>,
    span: Range<usize>,
    pub changed_bytes: Vec<Range<usize>>,
    pub has_newline: bool,
    /// False for context that the user asked for, which no reviewer was shown.
    pub is_in_hunk: bool,
    /// For what a moved block had before its edits, the line's number in the file that it left.
    pub former_number: Option<u32>,
}

impl CodeLine {
    /// A line that a moved block lost on the way. It has no number in the file that shows it.
    pub fn former(number: u32, source: Arc<str>, span: Range<usize>, has_newline: bool) -> Self {
        Self {
            kind: LineKind::Removed,
            old: None,
            new: None,
            source,
            span,
            changed_bytes: Vec::new(),
            has_newline,
            is_in_hunk: false,
            former_number: Some(number),
        }
    }

    /// Whether its text is that of a hunk of `file`. A moved block shows lines of another file.
    pub fn is_from(&self, file: &FileDiff) -> bool {
        let mut hunks = file.hunks.iter();
        hunks.any(|hunk| Arc::ptr_eq(&hunk.body, &self.source))
    }

    fn raw_text(&self) -> &str {
        &self.source[self.span.clone()]
    }

    /// The text to show. A carriage return at the end shows only where it is what changed.
    pub fn text(&self) -> &str {
        let text = self.raw_text();
        let has_changed_end = self
            .changed_bytes
            .last()
            .is_some_and(|last| last.end == text.len());
        if has_changed_end {
            text
        } else {
            text.strip_suffix('\r').unwrap_or(text)
        }
    }

    /// How far its wrapped rows are indented, so that the code keeps its shape.
    pub fn wrap_indent(&self, columns: usize) -> usize {
        let text = self.text();
        let indent_len = text.len() - text.trim_start_matches([' ', '\t']).len();
        (width(&text[..indent_len]) + 2).min(columns / 3)
    }

    /// Whether it describes a change to the file itself, such as a rename, and is not a line in it.
    pub fn is_about_file(&self) -> bool {
        self.new == Some(0)
    }

    /// The side that it is cited by, and its number there.
    pub fn address(&self) -> (Side, u32) {
        match self.new {
            Some(number) => (Side::New, number),
            None => (Side::Old, self.old.unwrap_or(0)),
        }
    }

    pub fn number(&self, side: Side) -> Option<u32> {
        match side {
            Side::Old => self.old,
            Side::New => self.new,
        }
    }

    pub fn is_within(&self, place: &Place) -> bool {
        self.number(place.side)
            .is_some_and(|number| (place.line_start..=place.line_end).contains(&number))
    }
}

/// A hunk's lines, with the extra context around them.
pub fn of_hunk(model: &ViewModel, number: usize, context: ExtraContext) -> Vec<CodeLine> {
    let hunk = model.shown().index.hunk(number);
    let file_text = model.text(model.shown().index.file_number(number));
    let context_line = |old: u32, new: u32| {
        let file_text = file_text?;
        Some(CodeLine {
            kind: LineKind::Context,
            old: Some(old),
            new: Some(new),
            source: Arc::clone(&file_text.text),
            span: file_text.span(new)?,
            changed_bytes: Vec::new(),
            has_newline: true,
            is_in_hunk: false,
            former_number: None,
        })
    };

    let old = hunk.range(Side::Old);
    let new = hunk.range(Side::New);
    let mut lines = Vec::new();
    for distance in (1..=context.before).rev() {
        if let Some(line) = context_line(
            old.start.saturating_sub(distance),
            new.start.saturating_sub(distance),
        ) {
            lines.push(line);
        }
    }
    for line in hunk.lines() {
        lines.push(CodeLine {
            kind: line.kind,
            old: line.old,
            new: line.new,
            source: Arc::clone(&hunk.body),
            span: line.offset..line.offset + line.text.len(),
            changed_bytes: Vec::new(),
            has_newline: line.has_newline,
            is_in_hunk: true,
            former_number: None,
        });
    }
    for distance in 0..context.after {
        match context_line(
            old.end.saturating_add(distance),
            new.end.saturating_add(distance),
        ) {
            Some(line) => lines.push(line),
            None => break,
        }
    }
    lines
}

/// The indices of the lines that go side by side. A unified diff has only a right side.
pub struct LinePair {
    pub left: Option<usize>,
    pub right: Option<usize>,
}

/// Like [`align`], for only the lines whose indices are in `shown`, in that order.
pub fn align_some(lines: &mut [CodeLine], shown: &[usize], is_split: bool) -> Vec<LinePair> {
    let mut chosen: Vec<CodeLine> = shown.iter().map(|line| lines[*line].clone()).collect();
    let mut pairs = align(&mut chosen, is_split);
    for (line, marked) in shown.iter().zip(chosen) {
        lines[*line] = marked;
    }
    for pair in &mut pairs {
        pair.left = pair.left.map(|index| shown[index]);
        pair.right = pair.right.map(|index| shown[index]);
    }
    pairs
}

/// Marks the changed words in `lines`, and returns the lines in the order that they are shown.
pub fn align(lines: &mut [CodeLine], is_split: bool) -> Vec<LinePair> {
    let mut pairs = Vec::with_capacity(lines.len());
    let mut start = 0;
    while start < lines.len() {
        let removed = run_of(lines, LineKind::Removed, start);
        let added = run_of(lines, LineKind::Added, removed.end);
        if added.end == start {
            let left = if is_split && !lines[start].is_about_file() {
                Some(start)
            } else {
                None
            };
            pairs.push(LinePair {
                left,
                right: Some(start),
            });
            start += 1;
            continue;
        }

        let edits = mark_changed_words(lines, removed.clone(), added.clone());
        if is_split {
            // An edited line is level with its new version, and the lines between fill both sides.
            let mut left = removed.start;
            let mut right = added.start;
            for (left_end, right_end) in edits.into_iter().chain([(removed.end, added.end)]) {
                push_side_by_side(&mut pairs, left..left_end, right..right_end);
                left = left_end;
                right = right_end;
            }
        } else {
            push_side_by_side(&mut pairs, 0..0, start..added.end);
        }
        start = added.end;
    }
    pairs
}

/// The consecutive lines of one kind from `start` on. There may be none.
fn run_of(lines: &[CodeLine], kind: LineKind, start: usize) -> Range<usize> {
    let length = lines[start..]
        .iter()
        .take_while(|line| line.kind == kind)
        .count();
    start..start + length
}

fn push_side_by_side(pairs: &mut Vec<LinePair>, mut left: Range<usize>, mut right: Range<usize>) {
    while !left.is_empty() || !right.is_empty() {
        pairs.push(LinePair {
            left: left.next(),
            right: right.next(),
        });
    }
}

/// Returns the indices of the removed and added lines that are edits of each other.
fn mark_changed_words(
    lines: &mut [CodeLine],
    removed: Range<usize>,
    added: Range<usize>,
) -> Vec<(usize, usize)> {
    let old_texts: Vec<_> = lines[removed.clone()]
        .iter()
        .map(CodeLine::raw_text)
        .collect();
    let new_texts: Vec<_> = lines[added.clone()]
        .iter()
        .map(CodeLine::raw_text)
        .collect();

    let mut edits = Vec::new();
    for (old, new) in words::pair(&old_texts, &new_texts) {
        let old = removed.start + old;
        let new = added.start + new;
        let [old_bytes, new_bytes] = words::changes(lines[old].raw_text(), lines[new].raw_text());
        lines[old].changed_bytes = old_bytes;
        lines[new].changed_bytes = new_bytes;
        edits.push((old, new));
    }
    edits
}
