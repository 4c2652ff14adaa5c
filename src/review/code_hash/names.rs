//! Picks the names out of some code, by rules simple enough to work for any language.

use std::collections::HashSet;

use crate::redact::PLACEHOLDER;

/// Keywords that open a block other than a function. Used for languages without a grammar.
const CONTROL_WORDS: [&str; 14] = [
    "if", "elseif", "elif", "else", "for", "foreach", "while", "switch", "when", "match", "catch",
    "using", "lock", "guard",
];

/// Words that stand before the name in an assignment.
const DECLARING_WORDS: [&str; 10] = [
    "const", "let", "var", "val", "static", "final", "export", "pub", "public", "private",
];

fn is_name_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The names in some code. The placeholder of a secret is not a name.
pub fn all_names(code: &str) -> HashSet<String> {
    let code = code.replace(PLACEHOLDER, " ");
    let names = code.split(|c: char| !is_name_character(c));
    names
        .filter(|word| word.starts_with(|c: char| !c.is_numeric()))
        .map(str::to_owned)
        .collect()
}

/// Returns the names that a line assigns to: `limit` for `const limit = 10`.
pub fn assigned_names(line: &str) -> HashSet<String> {
    let Some((target, _)) = line.split_once('=') else {
        return HashSet::new();
    };
    let mut names = all_names(target);
    names.retain(|name| !DECLARING_WORDS.contains(&name.as_str()));
    names
}

/// Returns the names that precede a parenthesis: `run` and `quote` for `db.run(quote(id))`.
pub fn called_names(code: &str) -> HashSet<String> {
    let heads = code
        .split_inclusive('(')
        .filter_map(|piece| piece.strip_suffix('('));
    let names = heads.filter_map(|head| head.rsplit(|c| !is_name_character(c)).next());
    names
        .filter(|name| !name.is_empty())
        .map(str::to_owned)
        .collect()
}

/// Returns the name of the function that a line seems to declare: `load` for `sub load(path)`, and
/// `None` for `if (ready)`.
pub fn declared_name(line: &str) -> Option<&str> {
    let (before, _) = line.split_once('(')?;
    let mut words = before
        .split(|c: char| !is_name_character(c))
        .filter(|word| !word.is_empty());
    if words
        .clone()
        .any(|word| word == "class" || CONTROL_WORDS.contains(&word))
    {
        return None;
    }
    words.next_back()
}
