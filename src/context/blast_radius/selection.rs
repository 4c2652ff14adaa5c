//! Chooses the files to parse for a symbol. A common name may be in thousands, so only the nearest
//! are read, and only the likeliest of those are parsed.

use std::collections::BTreeMap;

use super::uses::{Relation, is_module, word_positions};
use crate::context::paths::{distance, extension_of, module_of};
use crate::model::{Alteration, Symbol};
use crate::syntax::{Grammar, Language, is_distinctive, is_test_path};

/// How many files are read for each use that is to be shown.
const FILES_READ_PER_USE: usize = 4;
/// How many matches are sought for each use that is to be shown. Some turn out to be comments.
const MATCHES_PER_USE: usize = 2;
/// One file counts for no more matches than this.
const MAX_MATCHES_PER_FILE: usize = 3;

/// How often each file has a name, by path.
pub type MatchCounts = BTreeMap<String, usize>;

#[derive(Default)]
pub struct Selection<'a> {
    /// The files to parse, best first.
    pub files: Vec<(Relation, &'a str)>,
    /// How often the name is in the files that were left out.
    pub other_matches: usize,
}

/// Selects enough files to show `quota` uses of `symbol`.
pub fn select_files<'a>(
    symbol: &Symbol,
    matches: &'a MatchCounts,
    quota: usize,
    read: impl Fn(&str) -> Option<String>,
) -> Selection<'a> {
    let mut candidates: Vec<_> = matches
        .iter()
        .filter(|(path, _)| can_use(symbol, path))
        .collect();
    candidates.sort_by_key(|(path, _)| (is_test_path(path), distance(path, &symbol.path)));

    let mut selection = Selection::default();
    let mut related = Vec::new();
    for (index, (path, &count)) in candidates.into_iter().enumerate() {
        if index >= FILES_READ_PER_USE * quota {
            selection.other_matches += count;
        } else if path == &symbol.path {
            related.push((Relation::SameFile, path.as_str(), count));
        } else if let Some(text) = read(path) {
            related.push((relation_of(symbol, path, &text), path.as_str(), count));
        }
    }
    related
        .sort_by_key(|(relation, path, _)| (*relation == Relation::NameOnly, is_test_path(path)));

    let mut selected_matches = 0;
    for (relation, path, count) in related {
        if selection.files.len() < quota && selected_matches < MATCHES_PER_USE * quota {
            selection.files.push((relation, path));
            selected_matches += count.min(MAX_MATCHES_PER_FILE);
        } else {
            selection.other_matches += count;
        }
    }
    selection
}

/// The relation of a file other than the symbol's own.
fn relation_of(symbol: &Symbol, path: &str, text: &str) -> Relation {
    let has_packages = path.ends_with(".go") || path.ends_with(".java");
    let shares_package = has_packages && distance(path, &symbol.path) == 0;
    let mentions = |word: &str| word_positions(text, word).next().is_some();
    if shares_package
        || symbol.owner.as_deref().is_some_and(mentions)
        || mentions(module_of(&symbol.path))
    {
        Relation::Near
    } else {
        Relation::NameOnly
    }
}

/// Whether the file at `path` is of a kind that can use `symbol`.
fn can_use(symbol: &Symbol, path: &str) -> bool {
    if let Some(own) = Grammar::of(&symbol.path)
        && let Some(other) = Grammar::of(path)
    {
        return own.group == other.group;
    }
    let language = Language::of(path);
    if language == Language::Prose || is_module(symbol) {
        return false;
    }

    let is_same_language = language != Language::Other && language == Language::of(&symbol.path);
    // What was removed may also be named in a template or a setting.
    let may_be_anywhere = symbol.alteration == Alteration::Removed && is_distinctive(&symbol.name);
    is_same_language || extension_of(path) == extension_of(&symbol.path) || may_be_anywhere
}
