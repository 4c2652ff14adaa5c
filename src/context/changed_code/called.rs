//! Shows the definitions that the added lines call, since whether a call is right depends on them.
//!
//! `definitions` finds them among all files. Their text is read here, from the checkout, which has
//! only what reviewers may see.

use std::collections::BTreeMap;

use crate::context::checkout::Checkout;
use crate::context::definitions::{Callee, Callees};
use crate::context::layer::{code_rank, hunks_showing, numbered_lines};
use crate::git::Objects;
use crate::model::{Change, ContextItem, HunkId, Layer};
use crate::redact::Redactor;
use crate::syntax::is_test_path;

/// A longer definition is shortened to its start.
const MAX_LINES: usize = 24;
/// A definition that has a longer line is data, or is minified.
const MAX_LINE_LENGTH: usize = 400;
const MAX_FILES: usize = 200;

pub fn items(
    change: &Change,
    checkout: &Checkout,
    callees: &Callees,
    redactor: &Redactor,
) -> Vec<ContextItem> {
    let mut by_path: BTreeMap<&str, Vec<(&Callee, &Vec<HunkId>)>> = BTreeMap::new();
    for (callee, hunks) in callees {
        by_path
            .entry(&callee.path)
            .or_default()
            .push((callee, hunks));
    }

    let objects = Objects::open(&checkout.repo);
    let mut items = Vec::new();
    for (path, in_file) in by_path.into_iter().take(MAX_FILES) {
        let Some(text) = checkout.read(&objects, path) else {
            continue;
        };
        // The whole file is redacted, as in the copy, since a secret may start on an earlier line.
        let text = redactor.text(&text);
        let lines: Vec<&str> = text.lines().collect();

        let topic = format!("Definitions in {path} that the change uses:");
        for (callee, hunks) in in_file {
            let Some(listing) = listing(&lines, callee) else {
                continue;
            };
            let rank = code_rank(&listing, 1, is_test_path(path));
            items.push(ContextItem {
                repeats: hunks_showing(change, path, callee.first_line, callee.last_line),
                ..ContextItem::background(Layer::Diff, &topic, listing, rank)
                    .for_hunks(hunks.iter().copied())
            });
        }
    }
    items
}

fn listing(lines: &[&str], callee: &Callee) -> Option<String> {
    let all = lines.get(callee.first_line as usize - 1..callee.last_line as usize)?;
    let shown = &all[..all.len().min(MAX_LINES)];
    if shown.iter().any(|line| line.len() > MAX_LINE_LENGTH) {
        return None;
    }
    let mut listing = numbered_lines((callee.first_line..).zip(shown.iter().copied()));
    if shown.len() < all.len() {
        listing += &format!("\n… to line {}", callee.last_line);
    }
    Some(listing)
}
