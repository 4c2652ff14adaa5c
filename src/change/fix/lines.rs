//! Splits a text into lines and their endings, and compares lines exactly.
//!
//! Unlike in a `LineMap`, white space counts here, since these comparisons decide what is written.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// A text, taken apart.
pub struct Lines<'a> {
    pub byte_order_mark: &'a str,
    pub texts: Vec<&'a str>,
    /// One for each line. Only the last can be empty.
    pub endings: Vec<&'a str>,
}

impl<'a> Lines<'a> {
    pub fn of(text: &'a str) -> Self {
        let body = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
        let mut lines = Self {
            byte_order_mark: &text[..text.len() - body.len()],
            texts: Vec::new(),
            endings: Vec::new(),
        };
        for line in body.split_inclusive('\n') {
            let text = without_ending(line);
            lines.texts.push(text);
            lines.endings.push(&line[text.len()..]);
        }
        lines
    }
}

pub fn without_ending(line: &str) -> &str {
    let text = line.strip_suffix("\r\n").or(line.strip_suffix('\n'));
    text.unwrap_or(line)
}

/// The lines of `text`, each with its ending.
pub fn with_endings(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

/// Lines, counted from 0, that were replaced by others. Either side may be empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    pub before: Range<usize>,
    pub after: Range<usize>,
}

pub fn diff(before: &[&str], after: &[&str]) -> Vec<Edit> {
    let mut input = InternedInput::default();
    input.update_before(before.iter().copied());
    input.update_after(after.iter().copied());
    let mut diff = Diff::compute(Algorithm::Histogram, &input);
    diff.postprocess_lines(&input);
    let widen = |lines: Range<u32>| lines.start as usize..lines.end as usize;
    let edits = diff.hunks().map(|hunk| Edit {
        before: widen(hunk.before),
        after: widen(hunk.after),
    });
    edits.collect()
}

/// Where the line at `index` is after `edits`, unless one of them replaces it.
pub fn follow(edits: &[Edit], index: usize) -> Option<usize> {
    let above = edits.partition_point(|edit| edit.before.start <= index);
    match edits[..above].last() {
        Some(edit) => Some(index.checked_sub(edit.before.end)? + edit.after.end),
        None => Some(index),
    }
}
