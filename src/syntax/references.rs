//! Finds the names that code uses, each with what it is reached through: `shop.Cart().total` is one
//! reference.

use std::collections::{BTreeSet, HashSet};

use super::mask::is_name_character;

/// Arguments that are longer than this many bytes end a chain.
const MAX_ARGUMENTS: usize = 2_000;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    pub segments: Vec<Segment>,
    /// Whether it continues an expression that is no name, as in `items[0].total()`.
    pub is_member: bool,
}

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
    let mut in_a_chain = HashSet::new();
    let mut at = 0;
    while let Some(skipped) = code[at..].find(is_name_character) {
        let start = at + skipped;
        let word = name_at(code, start);
        at = start + word.len();
        if word.starts_with(char::is_numeric) || in_a_chain.remove(&start) {
            continue;
        }
        let mut segments = Vec::new();
        let mut next = Some(start);
        while let Some(position) = next {
            let (segment, following) = segment_at(code, position);
            segments.push(segment);
            in_a_chain.extend(following);
            next = following;
        }
        segments.shrink_to_fit();
        let before = code[..start].trim_end();
        let follows_dot =
            before.ends_with('.') && !before.ends_with("..") && !code[..start].ends_with(". ");
        let is_member = follows_dot || code[..start].ends_with("->") || before.ends_with(">::");
        found.insert(Reference {
            segments,
            is_member,
        });
    }
    found.into_iter().collect()
}

fn name_at(code: &str, start: usize) -> &str {
    let rest = &code[start..];
    &rest[..rest.find(|c| !is_name_character(c)).unwrap_or(rest.len())]
}

/// Also returns where the next segment of the chain starts.
fn segment_at(code: &str, start: usize) -> (Segment, Option<usize>) {
    let name = name_at(code, start);
    let mut rest = &code[start + name.len()..];
    if let Some(generic) = rest
        .strip_prefix("::")
        .filter(|after| after.starts_with('<'))
    {
        rest = after_brackets(generic, b'<', b'>').unwrap_or(rest);
    } else if let Some(call) =
        after_brackets(rest, b'<', b'>').filter(|after| after.starts_with('('))
    {
        rest = call;
    }
    let is_macro = rest.starts_with('!')
        && rest[1..]
            .trim_start_matches(' ')
            .starts_with(['(', '[', '{']);
    let is_called = is_macro || rest.trim_start_matches(' ').starts_with('(');
    let is_scope = rest.starts_with("::");
    rest = after_brackets(rest, b'(', b')').unwrap_or(rest);
    rest = rest.trim_start_matches(['?', '!']);
    let joined = rest
        .trim_start()
        .strip_prefix('.')
        .or(rest.strip_prefix("::"))
        .or(rest.strip_prefix("->"));
    let next =
        joined.filter(|after| after.starts_with(|c: char| is_name_character(c) && !c.is_numeric()));
    (
        Segment {
            name: name.into(),
            is_called,
            is_scope,
        },
        next.map(|after| code.len() - after.len()),
    )
}

/// What follows the brackets that `text` starts with.
fn after_brackets(text: &str, open: u8, close: u8) -> Option<&str> {
    if text.as_bytes().first() != Some(&open) {
        return None;
    }
    let mut depth = 0;
    for (at, byte) in text.bytes().enumerate().take(MAX_ARGUMENTS) {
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
