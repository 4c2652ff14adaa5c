//! Finds the names that code uses, each with what it is reached through: `shop.Cart().total` is one
//! reference.

use std::collections::{BTreeSet, HashSet};

use super::mask::is_name_character;

/// Arguments that are longer than this many bytes end a chain.
const MAX_ARGUMENTS_LENGTH: usize = 2_000;

/// A chain of names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    pub segments: Vec<Segment>,
    /// Whether the chain follows an expression that is not a name, like `total` in
    /// `items[0].total()`.
    pub is_member: bool,
}

/// One name of a chain.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Segment {
    pub name: String,
    pub is_called: bool,
    /// Whether `::` follows it.
    pub is_scope: bool,
}

/// The references in the masked `code`, each once.
pub fn references(code: &str) -> Vec<Reference> {
    let mut found = BTreeSet::new();
    // The positions of names that continue a chain, and so start no reference of their own.
    let mut continuations = HashSet::new();
    let mut at = 0;
    while let Some(skipped) = code[at..].find(is_name_character) {
        let start = at + skipped;
        let word = name_at(code, start);
        at = start + word.len();
        if word.starts_with(char::is_numeric) || continuations.remove(&start) {
            continue;
        }

        let mut segments = Vec::new();
        let mut position = start;
        loop {
            let (segment, next) = segment_at(code, position);
            segments.push(segment);
            let Some(next) = next else {
                break;
            };
            continuations.insert(next);
            position = next;
        }
        segments.shrink_to_fit();
        found.insert(Reference {
            segments,
            is_member: ends_in_member_access(&code[..start]),
        });
    }
    found.into_iter().collect()
}

fn ends_in_member_access(before: &str) -> bool {
    let trimmed = before.trim_end();
    let ends_in_dot = trimmed.ends_with('.') && !trimmed.ends_with("..") && !before.ends_with(". ");
    ends_in_dot || before.ends_with("->") || trimmed.ends_with(">::")
}

fn name_at(code: &str, start: usize) -> &str {
    let rest = &code[start..];
    &rest[..rest.find(|c| !is_name_character(c)).unwrap_or(rest.len())]
}

/// Returns the segment at `start`, and where the next one of its chain starts.
fn segment_at(code: &str, start: usize) -> (Segment, Option<usize>) {
    let name = name_at(code, start);
    let rest = skip_type_arguments(&code[start + name.len()..]);

    let is_macro = rest.starts_with('!')
        && rest[1..]
            .trim_start_matches(' ')
            .starts_with(['(', '[', '{']);
    let is_called = is_macro || rest.trim_start_matches(' ').starts_with('(');
    let segment = Segment {
        name: name.into(),
        is_called,
        is_scope: rest.starts_with("::"),
    };

    let rest = after_brackets(rest, b'(', b')')
        .unwrap_or(rest)
        .trim_start_matches(['?', '!']);
    let after_separator = rest
        .trim_start()
        .strip_prefix('.')
        .or(rest.strip_prefix("::"))
        .or(rest.strip_prefix("->"));
    let next = after_separator
        .filter(|after| after.starts_with(|c: char| is_name_character(c) && !c.is_numeric()))
        .map(|after| code.len() - after.len());
    (segment, next)
}

/// Skips `::<T>`, or the `<T>` before the arguments of a call.
fn skip_type_arguments(text: &str) -> &str {
    if text.starts_with("::<") {
        return after_brackets(&text["::".len()..], b'<', b'>').unwrap_or(text);
    }
    match after_brackets(text, b'<', b'>') {
        Some(call) if call.starts_with('(') => call,
        _ => text,
    }
}

/// What follows the brackets that `text` starts with.
fn after_brackets(text: &str, open: u8, close: u8) -> Option<&str> {
    if text.as_bytes().first() != Some(&open) {
        return None;
    }
    let mut depth = 0;
    for (at, byte) in text.bytes().enumerate().take(MAX_ARGUMENTS_LENGTH) {
        depth += i32::from(byte == open) - i32::from(byte == close);
        if depth == 0 {
            return Some(&text[at + 1..]);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chains(code: &str) -> Vec<String> {
        let written = |reference: Reference| {
            let names: Vec<&str> = reference
                .segments
                .iter()
                .map(|segment| segment.name.as_str())
                .collect();
            format!(
                "{}{}",
                if reference.is_member { "." } else { "" },
                names.join(".")
            )
        };
        references(code).into_iter().map(written).collect()
    }

    #[test]
    fn a_chain_runs_through_calls_and_line_breaks() {
        assert_eq!(
            chains("shop.Cart(a.b)\n  .total()"),
            ["a.b", "shop.Cart.total"]
        );
        assert_eq!(chains("Cart::<u8>::new()?.total"), ["Cart.new.total", "u8"]);
    }

    #[test]
    fn a_member_of_an_expression_is_no_free_name() {
        assert_eq!(
            chains("items[0].total(1..end, ...rest)"),
            ["end", "items", "rest", ".total"]
        );
    }
}
