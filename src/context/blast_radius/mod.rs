//! Finds the code that uses what the change alters or removes.
//!
//! One search finds the files that hold the names. Only those nearest to each symbol are read, and
//! only as many are parsed as it takes to fill its quota of uses. Names are not resolved, so a use
//! far from any sign of the symbol is labelled "by name only", or is left out if the name is common.

mod items;
mod selection;
mod uses;

use std::collections::BTreeMap;

use self::selection::{MatchCounts, Selection, select_files};
use self::uses::{Relation, Use, find_uses, search_word, word_positions};
use super::changed_code::ChangedCode;
use super::checkout::Checkout;
use super::layer::LayerContent;
use super::parallel::map_in_parallel;
use crate::git::{GitError, Objects};
use crate::model::{Alteration, Change, Symbol, pluralize};
use crate::syntax::{SyntaxTree, is_test_path};

const MAX_SYMBOLS: usize = 400;
/// About as many uses as one prompt has room for. They are shared among the symbols.
const TOTAL_USES: usize = 200;
const MIN_USES_PER_SYMBOL: usize = 5;
const MAX_USES_PER_SYMBOL: usize = 60;

#[derive(Default)]
pub struct BlastRadius {
    pub content: LayerContent,
    pub dependents: Vec<Dependent>,
}

/// A file that uses something which has changed in another.
pub struct Dependent {
    pub path: String,
    pub changed_path: String,
}

impl BlastRadius {
    /// Returns an empty result that records why callers could not be searched for.
    pub fn gap(reason: impl ToString) -> Self {
        Self {
            content: LayerContent::gap(reason),
            dependents: Vec::new(),
        }
    }
}

pub fn gather(
    change: &Change,
    checkout: &Checkout,
    code: &ChangedCode,
) -> Result<BlastRadius, GitError> {
    let mut radius = BlastRadius::default();
    let symbols = symbols_to_search(code, &mut radius.content.gaps);
    let Some(commit) = change.info.settings_commit() else {
        return Ok(radius);
    };
    if symbols.is_empty() {
        return Ok(radius);
    }

    let words: Vec<&str> = symbols.iter().map(|symbol| search_word(symbol)).collect();
    let mut found = checkout
        .repo
        .occurrences(&change.info.head, commit, &words)?;
    if found.is_truncated {
        let gap = "some names are so common that the search was cut short";
        radius.content.gaps.push(gap.into());
    }
    add_matches_in_new_files(change, code, &words, &mut found.by_word);

    let quota = (TOTAL_USES / symbols.len()).clamp(MIN_USES_PER_SYMBOL, MAX_USES_PER_SYMBOL);
    let files = Files { checkout, code };
    let selections = map_in_parallel(
        &symbols,
        || files.open(),
        |objects, symbol| match found.by_word.get(search_word(symbol)) {
            Some(matches) => select_files(symbol, matches, quota, |path| files.read(objects, path)),
            None => Selection::default(),
        },
    );
    let mut uses_by_file = find_all_uses(&symbols, &selections, &files);

    for (index, (symbol, selection)) in symbols.iter().zip(&selections).enumerate() {
        let mut uses = Vec::new();
        for &(relation, path) in &selection.files {
            let in_file = uses_by_file.remove(&(index, path)).unwrap_or_default();
            if relation == Relation::Near && !in_file.is_empty() {
                radius.dependents.push(Dependent {
                    path: path.into(),
                    changed_path: symbol.path.clone(),
                });
            }
            uses.extend(in_file);
        }
        let items = items::for_symbol(change, symbol, uses, quota, selection.other_matches);
        radius.content.items.extend(items);
    }
    Ok(radius)
}

/// Reads files of the head. Changed files are served from memory.
struct Files<'a> {
    checkout: &'a Checkout,
    code: &'a ChangedCode,
}

impl Files<'_> {
    fn open(&self) -> Objects {
        Objects::open(&self.checkout.repo)
    }

    fn read(&self, objects: &Objects, path: &str) -> Option<String> {
        match self.code.texts.get(path) {
            Some(file) => Some(file.text.to_string()),
            None => self.checkout.read(objects, path),
        }
    }
}

/// The symbols whose callers may be affected, the most dangerous first.
fn symbols_to_search<'a>(code: &'a ChangedCode, gaps: &mut Vec<String>) -> Vec<&'a Symbol> {
    let mut symbols: Vec<&Symbol> = code
        .symbols
        .iter()
        .filter(|symbol| is_worth_searching(symbol))
        .collect();
    symbols.sort_by_key(|symbol| (symbol.alteration, is_test_path(&symbol.path)));
    if symbols.len() > MAX_SYMBOLS {
        let left_out = pluralize(symbols.len() - MAX_SYMBOLS, "further symbol");
        gaps.push(format!("{left_out} not looked for"));
        symbols.truncate(MAX_SYMBOLS);
    }
    symbols
}

fn is_worth_searching(symbol: &Symbol) -> bool {
    let is_name = symbol.name.len() > 1
        && symbol
            .name
            .starts_with(|c: char| c.is_alphabetic() || "_$".contains(c));
    let is_test_body = symbol.alteration == Alteration::Body && is_test_path(&symbol.path);
    is_name && symbol.alteration != Alteration::Added && !is_test_body
}

/// Git does not search untracked files, and all of those are in the change.
fn add_matches_in_new_files(
    change: &Change,
    code: &ChangedCode,
    words: &[&str],
    by_word: &mut BTreeMap<String, MatchCounts>,
) {
    for file in change.files.iter().filter(|file| file.old_blob.is_none()) {
        let Some(text) = code.texts.get(&file.path) else {
            continue;
        };
        for word in words {
            let matches = word_positions(&text.text, word).count();
            if matches > 0 {
                by_word
                    .entry((*word).into())
                    .or_default()
                    .insert(file.path.clone(), matches);
            }
        }
    }
}

/// Parses each selected file once, for all the symbols that have selected it. The key of the result
/// is the index of a symbol, and a path.
fn find_all_uses<'a>(
    symbols: &[&Symbol],
    selections: &[Selection<'a>],
    files: &Files,
) -> BTreeMap<(usize, &'a str), Vec<Use<'a>>> {
    let mut symbols_by_path: BTreeMap<&str, Vec<(usize, Relation)>> = BTreeMap::new();
    for (index, selection) in selections.iter().enumerate() {
        for &(relation, path) in &selection.files {
            symbols_by_path
                .entry(path)
                .or_default()
                .push((index, relation));
        }
    }

    let jobs = Vec::from_iter(symbols_by_path);
    let results = map_in_parallel(
        &jobs,
        || files.open(),
        |objects, (path, wanted)| {
            let text = files.read(objects, path).unwrap_or_default();
            let tree = SyntaxTree::parse(path, &text);
            let mut results = Vec::new();
            for &(index, relation) in wanted {
                let uses = find_uses(symbols[index], relation, path, &text, tree.as_ref());
                results.push(((index, *path), uses));
            }
            results
        },
    );
    results.into_iter().flatten().collect()
}
