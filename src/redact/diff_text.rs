//! Joins the hunks of one side of a file into one text, to be searched for secrets.
//!
//! A gap is the text that goes before a hunk, or after the last one. So a file has one more gap
//! than it has hunks.

use std::ops::Range;

use crate::model::{DiffLine, FileDiff, Hunk, Side};

/// Goes between two hunks that do not touch. No value continues across it.
const SEPARATOR: &str = ";\n";

/// How many unchanged lines on either side of a hunk are searched with it.
const NEARBY_LINES: usize = 60;

/// Returns the sides of `file` to search. The old side only has lines of its own if some were
/// removed.
pub fn sides(file: &FileDiff) -> Vec<Side> {
    if file.removed > 0 {
        vec![Side::New, Side::Old]
    } else {
        vec![Side::New]
    }
}

/// The lines that the hunks have on `side`, with `gaps` around them.
pub fn join_hunks(file: &FileDiff, side: Side, gaps: &[String]) -> String {
    let mut text = gaps[0].clone();
    for (hunk, gap) in file.hunks.iter().zip(&gaps[1..]) {
        for (_, line) in lines_on_side(hunk, side) {
            text.push_str(line.text);
            text.push('\n');
        }
        text.push_str(gap);
    }
    text
}

/// Returns gaps that contain no file text, only a separator between hunks that do not touch.
pub fn gaps_without_text(file: &FileDiff) -> Vec<String> {
    let mut gaps = vec![String::new(); file.hunks.len() + 1];
    for (index, pair) in file.hunks.windows(2).enumerate() {
        if pair[0].range(Side::New).end != pair[1].range(Side::New).start {
            gaps[index + 1] = SEPARATOR.to_owned();
        }
    }
    gaps
}

/// Gaps that hold the unchanged lines near each hunk.
pub fn gaps_with_text(file: &FileDiff, old_text: &str) -> Vec<String> {
    let lines: Vec<&str> = old_text.split_inclusive('\n').collect();
    let mut gaps = Vec::new();
    let mut previous_end = 0;
    for hunk in &file.hunks {
        // A hunk with no old lines names the line before it.
        let start = (hunk.old_start as usize).saturating_sub(usize::from(hunk.old_lines > 0));
        gaps.push(shortened_gap(&lines, previous_end..start));
        previous_end = previous_end.max(start + hunk.old_lines as usize);
    }
    gaps.push(shortened_gap(&lines, previous_end..lines.len()));
    gaps
}

/// The text of `range`, without its middle if it is long.
fn shortened_gap(lines: &[&str], range: Range<usize>) -> String {
    let lines = lines.get(range).unwrap_or_default();
    if lines.len() <= 2 * NEARBY_LINES {
        return lines.concat();
    }
    let first = lines[..NEARBY_LINES].concat();
    let last = lines[lines.len() - NEARBY_LINES..].concat();
    format!("{first}{SEPARATOR}{last}")
}

/// The lines of `hunk` on `side`, each with its position among all lines of the hunk.
pub fn lines_on_side(hunk: &Hunk, side: Side) -> impl Iterator<Item = (usize, DiffLine<'_>)> {
    hunk.lines()
        .enumerate()
        .filter(move |(_, line)| line.number(side).is_some())
}
