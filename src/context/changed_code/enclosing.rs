//! Shows the function around each hunk, since a few lines of context seldom explain an edit.

use std::collections::BTreeMap;

use super::edits::Edit;
use crate::change::FileText;
use crate::model::{ContextItem, FileDiff, FileStatus, Layer, Side};
use crate::redact::Redactor;
use crate::syntax::SyntaxTree;

/// A longer function is shortened to its first lines and the lines around its edits.
const MAX_FUNCTION_LINES: u32 = 120;
const FIRST_LINES: u32 = 6;
const LINES_AROUND_EDIT: u32 = 25;
/// Stands for lines that are left out.
const ELLIPSIS: &str = "     …";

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
    let mut functions: BTreeMap<(u32, u32), Vec<&Edit>> = BTreeMap::new();
    for in_hunk in edits.chunk_by(|a, b| a.hunk == b.hunk) {
        for edit in [&in_hunk[0], &in_hunk[in_hunk.len() - 1]] {
            if let Some(lines) = tree.function_at(edit.new_line, MAX_FUNCTION_LINES) {
                functions.entry(lines.into_inner()).or_default().push(edit);
            }
        }
    }

    let is_in_a_hunk = |line: u32| {
        file.hunks
            .iter()
            .any(|hunk| hunk.range(Side::New).contains(&line))
    };
    let mut items = Vec::new();
    for ((first, last), edits) in functions {
        if (first..=last).all(is_in_a_hunk) {
            continue;
        }
        let Some(code) = text_of_lines(text, first, last) else {
            continue;
        };

        // It is redacted before it is shortened, since a secret may span lines.
        let listing = numbered_listing(&redactor.text(code), first, last, &edits);
        let topic = format!("{}:{first}-{last}, after the change", file.path);
        let item = ContextItem::new(Layer::Diff, topic, listing.trim_end(), listing.len());
        items.push(item.for_hunks(edits.iter().map(|edit| edit.hunk)));
    }
    items
}

fn text_of_lines(text: &FileText, first: u32, last: u32) -> Option<&str> {
    text.text.get(text.span(first)?.start..text.span(last)?.end)
}

/// Numbers the lines of a function, and shortens it if it is long.
fn numbered_listing(code: &str, first: u32, last: u32, edits: &[&Edit]) -> String {
    let is_short = last - first < MAX_FUNCTION_LINES;
    let is_near_edit = |line: u32| {
        edits
            .iter()
            .any(|edit| edit.new_line.abs_diff(line) <= LINES_AROUND_EDIT)
    };

    let mut listing = String::new();
    let mut next = first;
    for (line, number) in code.lines().zip(first..) {
        let is_shown = is_short || number - first < FIRST_LINES || is_near_edit(number);
        if !is_shown {
            continue;
        }
        if number > next {
            listing.push_str(ELLIPSIS);
            listing.push('\n');
        }
        listing.push_str(&format!("{number:>4} {line}\n"));
        next = number + 1;
    }
    if next <= last {
        listing.push_str(ELLIPSIS);
    }
    listing
}
