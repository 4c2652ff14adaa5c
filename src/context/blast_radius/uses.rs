//! Finds the uses of one symbol in one file.

use crate::model::Symbol;
use crate::syntax::{Language, Region, SyntaxTree, UseKind};

/// Limits the work spent on a minified line, which can have thousands of matches.
const MAX_MATCHES_PER_LINE: usize = 8;

/// How a file relates to a symbol. This indicates how likely it is that a matching name in the file
/// refers to that symbol.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    /// The file names the symbol's type or module, or shares its package.
    Near,
    SameFile,
    NameOnly,
}

pub struct Use<'a> {
    pub path: &'a str,
    pub relation: Relation,
    /// The number of earlier uses in the same file.
    pub index_in_file: usize,
    pub line: u32,
    pub kind: UseKind,
    pub text: String,
    /// The name of the enclosing function.
    pub function: Option<String>,
}

/// The uses of `symbol` in `text`, at most one for each line.
pub fn find_uses<'a>(
    symbol: &Symbol,
    relation: Relation,
    path: &'a str,
    text: &str,
    tree: Option<&SyntaxTree>,
) -> Vec<Use<'a>> {
    let definitions = tree.map(SyntaxTree::definitions).unwrap_or_default();
    // An unrelated file that defines the name means its own definition.
    if relation == Relation::NameOnly && definitions.iter().any(|own| own.name == symbol.name) {
        return Vec::new();
    }

    let word = search_word(symbol);
    let mut uses = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        let kind_at = |at: usize| match tree {
            Some(tree) => tree.use_at(number, at..at + word.len()),
            None if Language::of(path).region_after(&line[..at]) == Region::Comment => None,
            None => Some(UseKind::Mention),
        };
        let mut kinds = word_positions(line, word)
            .take(MAX_MATCHES_PER_LINE)
            .filter_map(kind_at);
        let Some(kind) = kinds.find(|kind| !is_module(symbol) || *kind == UseKind::Import) else {
            continue;
        };

        let function = definitions
            .iter()
            .rfind(|definition| definition.is_function && definition.lines.contains(&number));
        uses.push(Use {
            path,
            relation,
            index_in_file: uses.len(),
            line: number,
            kind,
            text: line.trim().into(),
            function: function.map(|function| function.name.clone()),
        });
    }
    uses
}

pub fn is_module(symbol: &Symbol) -> bool {
    symbol.owner.as_deref() == Some(Symbol::MODULE)
}

/// Returns the symbol's name without the `?`, `!` or `=` that a Ruby method name may end in.
pub fn search_word(symbol: &Symbol) -> &str {
    symbol.name.trim_end_matches(['?', '!', '='])
}

/// Returns the byte offsets at which `word` occurs in `text` as a whole word.
pub fn word_positions<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = usize> {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(word)
        .map(|(at, _)| at)
        .filter(move |at| {
            !text[..*at].ends_with(is_in_word) && !text[at + word.len()..].starts_with(is_in_word)
        })
}
