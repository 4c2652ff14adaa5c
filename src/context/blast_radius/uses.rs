//! Finds the uses of one symbol in one file.

use crate::context::paths::module_of;
use crate::model::{Alteration, Symbol};
use crate::syntax::{
    Language, LanguageGroup, Region, SyntaxTree, UseKind, is_common, is_distinctive, is_named_after,
};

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
    // A file that defines the name means its own definition, if it is unrelated or the name is one
    // that any function may have.
    let is_common_function = symbol.owner.is_none() && is_common(&symbol.name);
    let is_doubtful =
        relation == Relation::NameOnly || (relation == Relation::Near && is_common_function);
    if is_doubtful && definitions.iter().any(|own| own.name == symbol.name) {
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
            .filter(|at| may_mean(symbol, relation, line, *at))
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

/// Whether the name at the byte `at` of `line` is likely enough to mean `symbol`. The more common
/// the name, the more it takes.
fn may_mean(symbol: &Symbol, relation: Relation, line: &str, at: usize) -> bool {
    if is_module(symbol) || is_distinctive(&symbol.name) {
        return true;
    }
    let receiver = receiver_before(&line[..at]);
    if !is_common(&symbol.name) {
        // `Event::Paste` is a part of `Event`, and not the type `Paste`.
        let is_in_other_type = symbol.owner.is_none()
            && line[..at].ends_with("::")
            && receiver.is_some_and(|name| name.starts_with(char::is_uppercase))
            && LanguageGroup::of(&symbol.path) == LanguageGroup::Rust;
        let may_break = relation != Relation::NameOnly || symbol.alteration != Alteration::Body;
        return may_break && !is_in_other_type;
    }
    if relation == Relation::NameOnly {
        return false;
    }

    let is_same_file = relation == Relation::SameFile;
    let Some(receiver) = receiver else {
        // Unless it is called or imported, such a name is mostly that of a variable.
        let is_called = line[at + search_word(symbol).len()..].starts_with('(');
        let is_type = symbol.name.starts_with(char::is_uppercase);
        return match symbol.owner {
            None => is_called || is_type || line.contains("import "),
            Some(_) => is_called && is_same_file && !needs_receiver(symbol),
        };
    };
    // `Cart::new`, `my_cart.add` and `Cart().add` name the type, and `cart.load` the module.
    let home = symbol.owner.as_deref().unwrap_or(module_of(&symbol.path));
    let is_own = ["self", "Self", "this", "cls"].contains(&receiver);
    is_named_after(receiver, home) || (is_own && is_same_file)
}

/// The name that a member is reached through, given the text before the member. It is empty if
/// that is an expression, and `None` if the text ends in no access to a member.
fn receiver_before(before: &str) -> Option<&str> {
    let mut separators = [".", "::", "->"].into_iter();
    let expression = separators.find_map(|separator| before.strip_suffix(separator))?;
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
    expression
        .trim_end_matches("()")
        .rsplit(|c| !is_in_name(c))
        .next()
}

fn needs_receiver(symbol: &Symbol) -> bool {
    LanguageGroup::of(&symbol.path).needs_receiver()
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

#[cfg(test)]
mod tests {
    use super::*;

    /// The lines of `text` that are taken for uses of the method `name` of `Cart`.
    fn uses(name: &str, relation: Relation, text: &str) -> Vec<String> {
        let symbol = Symbol {
            name: name.into(),
            owner: Some("Cart".into()),
            path: "cart.rs".into(),
            alteration: Alteration::Body,
            hunks: Vec::new(),
        };
        let uses = find_uses(&symbol, relation, "shop.rs", text, None);
        uses.into_iter().map(|usage| usage.text).collect()
    }

    #[test]
    fn a_common_name_counts_only_beside_its_type() {
        let text = "Vec::new()\nCart::new()\nSelf::new()\nlet new = 1;";
        assert_eq!(uses("new", Relation::Near, text), ["Cart::new()"]);
        assert_eq!(
            uses("new", Relation::SameFile, text),
            ["Cart::new()", "Self::new()"]
        );
        assert_eq!(
            uses("add", Relation::Near, "set.add(1)\nmy_cart.add(1)"),
            ["my_cart.add(1)"]
        );
    }

    #[test]
    fn a_name_of_several_words_counts_anywhere() {
        assert_eq!(
            uses("net_total", Relation::NameOnly, "x.net_total()").len(),
            1
        );
        assert_eq!(uses("total", Relation::NameOnly, "x.total()").len(), 0);
    }
}
