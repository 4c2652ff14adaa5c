//! Shows the rest of the function around each hunk, since a few lines of context seldom explain an
//! edit.
//!
//! The lines of the hunks are left out, because the diff has them. What remains is cut into pieces,
//! so that a prompt with little room still gets the lines next to each hunk.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::edits::Edit;
use crate::change::FileText;
use crate::context::layer::{code_rank, numbered_lines, start_of_inline_tests};
use crate::model::{ContextItem, FileDiff, FileStatus, HunkId, Layer, Side};
use crate::redact::Redactor;
use crate::syntax::{SyntaxTree, is_test_path};

/// Of a longer function, only the start and the lines next to its hunks are shown.
const MAX_FUNCTION_LINES: u32 = 120;
/// How many lines count as the start of a function, or as next to a hunk.
const NEAR_LINES: usize = 12;

/// How much less a piece is worth than a called definition of the same size. What comes before a
/// hunk declares its variables and holds its guards.
const BEFORE_WEIGHT: usize = 3;
const AFTER_WEIGHT: usize = 4;
const FAR_WEIGHT: usize = 6;

/// A line with its number.
type Line<'a> = (u32, &'a str);

pub fn items(
    file: &FileDiff,
    edits: &[Edit],
    text: &FileText,
    tree: &SyntaxTree,
    redactor: &Redactor,
) -> Vec<ContextItem> {
    // A new file is all in its hunks.
    if file.status == FileStatus::Added {
        return Vec::new();
    }

    // The key is the first and the last line of a function.
    let mut functions: BTreeMap<(u32, u32), BTreeSet<HunkId>> = BTreeMap::new();
    for in_hunk in edits.chunk_by(|a, b| a.hunk == b.hunk) {
        for edit in [&in_hunk[0], &in_hunk[in_hunk.len() - 1]] {
            if let Some(lines) = tree.function_at(edit.new_line, MAX_FUNCTION_LINES) {
                let hunks = functions.entry(lines.into_inner()).or_default();
                hunks.insert(edit.hunk);
            }
        }
    }

    let tests_start = start_of_inline_tests(text);
    // Functions may be nested, and no line is listed twice.
    let mut listed = HashSet::new();
    let mut items = Vec::new();
    for ((first, last), hunks) in functions {
        let Some(code) = text_of_lines(text, first, last) else {
            continue;
        };
        // It is redacted before it is cut, since a secret may span lines.
        let code = redactor.text(code);
        let ranges: Vec<_> = file
            .hunks
            .iter()
            .map(|hunk| hunk.range(Side::New))
            .filter(|range| range.start <= last && first < range.end)
            .collect();
        let mut lines: Vec<Line> = (first..).zip(code.lines()).collect();
        lines.retain(|(number, _)| !ranges.iter().any(|range| range.contains(number)));
        lines.retain(|(number, _)| !listed.contains(number));

        let topic = format!("{}:{first}-{last}, outside the diff:", file.path);
        let is_test = is_test_path(&file.path) || tests_start.is_some_and(|start| start < first);
        let is_long = last - first >= MAX_FUNCTION_LINES;
        for run in lines.chunk_by(|a, b| a.0 + 1 == b.0) {
            for (piece, weight) in pieces(run, first, last) {
                let says_something = |(_, line): &Line| line.contains(char::is_alphanumeric);
                if (is_long && weight == FAR_WEIGHT) || !piece.iter().any(says_something) {
                    continue;
                }
                listed.extend(piece.iter().map(|(number, _)| *number));
                let listing = numbered_lines(piece.iter().copied());
                let rank = code_rank(&listing, weight, is_test);
                let item = ContextItem::background(Layer::Diff, &topic, listing, rank);
                items.push(item.for_hunks(hunks.iter().copied()));
            }
        }
    }
    items
}

fn text_of_lines(text: &FileText, first: u32, last: u32) -> Option<&str> {
    text.text.get(text.span(first)?.start..text.span(last)?.end)
}

/// Cuts a run of lines that no hunk has into pieces, each with its weight. The function runs from
/// the line `first` to the line `last`.
fn pieces<'a>(run: &'a [Line<'a>], first: u32, last: u32) -> Vec<(&'a [Line<'a>], usize)> {
    let ends_function = run.last().is_some_and(|(number, _)| *number >= last);
    if run.len() <= 2 * NEAR_LINES {
        let weight = if ends_function {
            AFTER_WEIGHT
        } else {
            BEFORE_WEIGHT
        };
        return vec![(run, weight)];
    }

    let (start, rest) = run.split_at(NEAR_LINES);
    if ends_function {
        return vec![(start, AFTER_WEIGHT), (rest, FAR_WEIGHT)];
    }
    let (middle, end) = rest.split_at(rest.len() - NEAR_LINES);
    let start_weight = if run[0].0 == first {
        BEFORE_WEIGHT
    } else {
        AFTER_WEIGHT
    };
    vec![
        (start, start_weight),
        (middle, FAR_WEIGHT),
        (end, BEFORE_WEIGHT),
    ]
}
