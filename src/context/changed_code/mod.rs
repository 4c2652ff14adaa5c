//! Reads the changed files to find the function around each hunk, and the symbols that are changed
//! or removed.
//!
//! Both come from one parse of each file.

pub mod called;
mod edits;
mod enclosing;
mod symbols;

use std::collections::HashMap;
use std::sync::Arc;

use super::layer::LayerContent;
use super::parallel::map_in_parallel;
use crate::change::{ChangedFileReader, FileText};
use crate::model::{Change, ContextItem, FileDiff, Side, Symbol, pluralize};
use crate::redact::Redactor;
use crate::syntax::{Grammar, SyntaxTree};

#[derive(Default)]
pub struct ChangedCode {
    pub enclosing_functions: LayerContent,
    pub symbols: Vec<Symbol>,
    /// The new version of each changed file that has one, by path.
    pub texts: HashMap<String, Arc<FileText>>,
}

/// What was read from one file.
struct ChangedFile {
    text: Option<Arc<FileText>>,
    is_parsed: bool,
    items: Vec<ContextItem>,
    symbols: Vec<Symbol>,
}

pub fn read(change: &Change, redactor: &Redactor) -> ChangedCode {
    let diffs: Vec<&FileDiff> = change
        .reviewable_files()
        .map(|diff| &**diff)
        .filter(|diff| diff.has_line_changes())
        .collect();
    let files = map_in_parallel(
        &diffs,
        ChangedFileReader::opener(&change.info),
        |texts, diff| read_file(diff, texts, redactor),
    );

    let mut code = ChangedCode::default();
    let mut unparsed = 0;
    for (diff, file) in diffs.iter().zip(files) {
        if let Some(text) = file.text {
            code.texts.insert(diff.path.clone(), text);
        }
        code.enclosing_functions.items.extend(file.items);
        code.symbols.extend(file.symbols);
        if !file.is_parsed && Grammar::of(&diff.path).is_some() {
            unparsed += 1;
        }
    }
    if unparsed > 0 {
        let gap = format!(
            "{} too large to parse, or not to be had whole",
            pluralize(unparsed, "file")
        );
        code.enclosing_functions.gaps.push(gap);
    }

    code.symbols.extend(
        change
            .reviewable_files()
            .filter_map(|diff| symbols::removed_module(diff)),
    );
    code
}

fn read_file(diff: &FileDiff, texts: &ChangedFileReader, redactor: &Redactor) -> ChangedFile {
    let new_text = texts.read(diff, Side::New).map(Arc::new);
    let edits = edits::of_file(diff);

    if let Some(text) = &new_text
        && let Some(tree) = SyntaxTree::parse(&diff.path, &text.text)
    {
        return ChangedFile {
            text: Some(Arc::clone(text)),
            is_parsed: true,
            items: enclosing::items(diff, &edits, text, &tree, redactor),
            symbols: symbols::from_tree(diff, &edits, text, &tree, texts),
        };
    }
    ChangedFile {
        text: new_text,
        is_parsed: false,
        items: Vec::new(),
        symbols: symbols::guess(diff, &edits),
    }
}
