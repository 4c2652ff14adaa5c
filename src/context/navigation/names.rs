//! Finds the names on a line that are worth following. The cursor has no column, so they are
//! ranked: calls and changed words come first.

use std::ops::Range;

use crate::change::FileText;
use crate::syntax::{LanguageGroup, STRING_FILLER, is_keyword, mask, names_in};

/// A line with more names than this is minified or data.
const MAX_NAMES: usize = 100;

#[derive(Clone, Debug, PartialEq)]
pub struct Name {
    pub text: String,
    pub is_called: bool,
    pub is_changed: bool,
    /// Whether the name is reached through something else, as `total` is in `cart.total`.
    pub is_member: bool,
}

/// Returns the names on line `number`, each once, without keywords, strings and comments. `changed`
/// has the bytes of the line that the change has edited.
pub fn names_on_line(
    path: &str,
    text: &FileText,
    number: u32,
    changed: &[Range<usize>],
) -> Vec<Name> {
    let Some(span) = text.span(number) else {
        return Vec::new();
    };
    let group = LanguageGroup::of(path);
    // The whole file is masked, because a string or a comment may have begun on an earlier line.
    let masked = mask(&group, &text.text);
    let code = &masked[span];

    let mut names: Vec<Name> = Vec::new();
    for (start, word) in words(code) {
        let end = start + word.len();
        let before = &code[..start];
        let after = &code[end..];
        let name = Name {
            text: word.into(),
            is_called: ["(", "!(", "![", "::<"]
                .iter()
                .any(|call| after.starts_with(call)),
            is_changed: changed
                .iter()
                .any(|bytes| bytes.start < end && start < bytes.end),
            is_member: ends_in_member_access(before),
        };
        if (is_keyword(&group, word) && !name.is_member) || is_string_prefix(word, after) {
            continue;
        }

        if let Some(earlier) = names.iter_mut().find(|earlier| earlier.text == word) {
            earlier.is_called |= name.is_called;
            earlier.is_changed |= name.is_changed;
        } else if names.len() < MAX_NAMES {
            names.push(name);
        } else {
            break;
        }
    }
    names.sort_by_key(|name| (!name.is_called, !name.is_changed));
    names
}

/// The words of the masked `code`, each with its first byte.
pub(super) fn words(code: &str) -> impl Iterator<Item = (usize, &str)> {
    names_in(code).map(move |word| (word.as_ptr().addr() - code.as_ptr().addr(), word))
}

pub(super) fn ends_in_member_access(before: &str) -> bool {
    (before.ends_with('.') && !before.ends_with("..")) || before.ends_with("->")
}

/// Whether `word` only says what kind of string follows, like the `f` of `f"{x}"`.
fn is_string_prefix(word: &str, after: &str) -> bool {
    after.starts_with(STRING_FILLER) && ["f", "r", "b", "u", "rb", "br", "rf", "fr"].contains(&word)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(path: &str, text: &str, line: u32, changed: &[Range<usize>]) -> Vec<String> {
        let names = names_on_line(path, &FileText::new(text.into()), line, changed);
        names.into_iter().map(|name| name.text).collect()
    }

    #[test]
    fn calls_come_first_and_then_changed_words() {
        assert_eq!(
            names(
                "a.py",
                "sum = cart.total(tax, rate, tax)",
                1,
                &[22..24, 24..26]
            ),
            ["total", "rate", "sum", "cart", "tax"]
        );
    }

    #[test]
    fn keywords_strings_and_comments_are_left_out() {
        let line = "if not ready: return f'no {count}' + 10  # why";
        assert_eq!(names("a.py", line, 1, &[]), ["ready", "count"]);
        assert!(names("a.py", "'''\nprose here\n'''\n", 2, &[]).is_empty());
    }

    #[test]
    fn a_keyword_can_name_a_member() {
        assert_eq!(
            names("a.js", "await cache.delete(é)", 1, &[]),
            ["delete", "cache", "é"]
        );
    }
}
