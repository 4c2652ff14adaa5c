//! Ranks the uses of a symbol, and formats them as context items for the prompt.

use std::collections::HashMap;

use super::uses::{Relation, Use};
use crate::context::layer::hunks_showing;
use crate::context::paths::extension_of;
use crate::model::{Alteration, Change, ContextItem, Layer, Symbol, one_line, pluralize};
use crate::syntax::{Grammar, Language, UseKind, is_test_path};

/// The longest line that is quoted, in bytes.
const MAX_QUOTE_LENGTH: usize = 240;
/// A use that only shares the name ranks this many times lower.
const NAME_ONLY_PENALTY: usize = 4;
/// How many uses are listed of a symbol whose declaration is as it was, and how many from one file.
const MAX_USES_OF_BODY: usize = 5;
const MAX_USES_OF_BODY_PER_FILE: usize = 2;

/// Returns a context item for each of the best `quota` of `uses`. `other_matches` counts the
/// matches in files that were not parsed.
pub fn for_symbol(
    change: &Change,
    symbol: &Symbol,
    mut uses: Vec<Use>,
    quota: usize,
    other_matches: usize,
) -> Vec<ContextItem> {
    // Prefer one use from each file to many uses from the same file.
    uses.sort_by_key(|usage| {
        let is_doubtful = usage.relation == Relation::NameOnly;
        (
            is_doubtful,
            usage.kind,
            is_test_path(usage.path),
            usage.index_in_file,
        )
    });
    let found = uses.len();
    if symbol.alteration == Alteration::Body {
        // No use stops compiling, so a few calls are enough to show what callers expect.
        uses.retain(|usage| usage.kind != UseKind::Import);
        let mut per_file = HashMap::<&str, usize>::new();
        uses.retain(|usage| {
            let count = per_file.entry(usage.path).or_default();
            *count += 1;
            *count <= MAX_USES_OF_BODY_PER_FILE
        });
        uses.truncate(MAX_USES_OF_BODY);
    }
    uses.truncate(quota);
    let not_shown = found - uses.len() + other_matches;

    let topic = topic(symbol, not_shown);
    let mut items = Vec::new();
    for (index, usage) in uses.iter().enumerate() {
        let mut rank = (index + 1) * (symbol.alteration as usize + 1);
        if usage.relation == Relation::NameOnly {
            rank *= NAME_ONLY_PENALTY;
        }

        let text = describe(symbol, usage);
        let mut item = ContextItem::background(Layer::BlastRadius, &topic, text, rank);
        item.repeats = hunks_showing(change, usage.path, usage.line, usage.line);
        // A file that is only renamed has no hunk, and concerns every reviewer.
        if !symbol.hunks.is_empty() {
            item = item.for_hunks(symbol.hunks.iter().copied());
        }
        items.push(item);
    }
    items
}

fn topic(symbol: &Symbol, not_shown: usize) -> String {
    let name = match symbol.owner.as_deref() {
        Some(Symbol::MODULE) => format!("The module `{}`", symbol.name),
        Some(owner) => format!("`{}` of `{owner}`", symbol.name),
        None => format!("`{}`", symbol.name),
    };
    let alteration = match symbol.alteration {
        Alteration::Removed => "is gone from",
        Alteration::Head => "is declared differently in",
        Alteration::Body | Alteration::Added => "has changed in",
    };
    let others = if not_shown > 0 {
        format!(
            " (the name is in {} too)",
            pluralize(not_shown, "other place")
        )
    } else {
        String::new()
    };
    format!(
        "{name} {alteration} {}. It is used here{others}:",
        symbol.path
    )
}

fn describe(symbol: &Symbol, usage: &Use) -> String {
    let mut place = format!("{}:{} {}", usage.path, usage.line, usage.kind);
    if let Some(function) = &usage.function {
        place.push_str(&format!(" in {function}"));
    }
    if usage.relation == Relation::NameOnly {
        place.push_str(", by name only");
    }

    // A long line is not quoted, because truncating it could leave part of a secret that no pattern
    // recognises. Settings files are not quoted either, because any value in them may be a secret.
    if usage.text.len() <= MAX_QUOTE_LENGTH && is_source_file(symbol, usage.path) {
        format!("{place}: {}", one_line(&usage.text, MAX_QUOTE_LENGTH))
    } else {
        format!("{place}: …")
    }
}

/// Whether `path` is in a known language, or in that of `symbol`.
fn is_source_file(symbol: &Symbol, path: &str) -> bool {
    Grammar::of(path).is_some()
        || Language::of(path) != Language::Other
        || extension_of(path) == extension_of(&symbol.path)
}
