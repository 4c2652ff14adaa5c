//! Reads one value at a position in text of any language: a quoted string, or a bare word.

use std::ops::Range;

use super::randomness::randomness_bits;
use super::values::MAX_EXAMINED_LENGTH;

/// What may stand before the quote: `b"…"`, `r#"…"#`, `@"…"`, `N'…'`.
const STRING_PREFIXES: [&str; 14] = [
    "", "b", "r", "u", "f", "br", "rb", "u8", "L", "N", "@", "$", "r#", "~s",
];

pub const QUOTES: [char; 3] = ['"', '\'', '`'];

/// Text with more bits of randomness is taken as part of a password, not as the next field's name.
const MAX_FIELD_BITS: f32 = 6.0;

pub struct QuotedString {
    /// The text between the quotes.
    pub value: Range<usize>,
    /// The position after the closing quote.
    pub end: usize,
}

/// The string that starts at `at`. Its quotes may be escaped, as they are in JSON inside a string.
pub fn quoted_string(text: &str, at: usize) -> Option<QuotedString> {
    let rest = &text[at..];
    let quote_at = rest
        .bytes()
        .take(8)
        .position(|byte| QUOTES.contains(&char::from(byte)))?;
    let prefix = rest[..quote_at].trim_end_matches('\\');
    if !STRING_PREFIXES.contains(&prefix) {
        return None;
    }

    let is_triple = rest[quote_at..].starts_with("\"\"\"") || rest[quote_at..].starts_with("'''");
    let quote_length = if is_triple { 3 } else { 1 };
    let delimiter = &rest[prefix.len()..quote_at + quote_length];
    let start = at + prefix.len() + delimiter.len();
    if is_triple {
        let inside = &text[start..start + text[start..].find(delimiter)?];
        let first = start + inside.len() - inside.trim_start().len();
        return Some(QuotedString {
            value: first..first + inside.trim().len(),
            end: start + inside.len() + delimiter.len(),
        });
    }

    let bytes = text.as_bytes();
    let quote = bytes[at + quote_at];
    let mut end = start;
    while !bytes.get(end..)?.starts_with(delimiter.as_bytes()) {
        match *bytes.get(end)? {
            b'\n' => return None,
            // An escaped string cannot continue past the end of the string that contains it.
            byte if byte == quote => return None,
            b'\\' => end += 2,
            _ => end += 1,
        }
    }
    Some(QuotedString {
        value: start..end,
        end: end + delimiter.len(),
    })
}

/// The value without quotes that starts at `at`, or its beginning if it is long.
pub fn bare_value(text: &str, at: usize) -> Range<usize> {
    let rest = window(text, at, MAX_EXAMINED_LENGTH);
    let mut length = rest.len();
    for (position, c) in rest.char_indices() {
        let after = &rest[position + c.len_utf8()..];
        let is_end = match c {
            '<' => after.starts_with('/'),
            '\\' => after.starts_with(['n', 'r', '"', '\\']),
            '&' => after.starts_with(char::is_lowercase) && starts_next_field(after, '='),
            ';' => starts_next_field(after, '='),
            ',' => starts_next_field(after, '=') || starts_next_field(after, ':'),
            _ => ends_bare_value(c),
        };
        if is_end {
            length = position;
            break;
        }
    }
    let mut value = rest[..length].trim_end_matches([',', ';', '\\', '.']);
    // An unmatched closing bracket belongs to the surrounding text.
    for (open, close) in [('(', ')'), ('{', '}'), ('[', ']')] {
        if !value.contains(open) {
            value = value.trim_end_matches(close);
        }
    }
    at..at + value.len()
}

/// Extends a value that [`bare_value`] may have truncated to its real end.
pub fn whole_bare_value(text: &str, value: Range<usize>) -> Range<usize> {
    if value.len() < MAX_EXAMINED_LENGTH - 8 {
        return value;
    }
    match text[value.end..].find(ends_bare_value) {
        Some(length) => value.start..value.end + length,
        None => value.start..text.len(),
    }
}

fn ends_bare_value(c: char) -> bool {
    c.is_whitespace() || QUOTES.contains(&c)
}

/// Whether `text` starts with a field's name and `operator`, as it does after the separator in
/// `a=1&b=2` and `Password=x;User Id=y`.
fn starts_next_field(text: &str, operator: char) -> bool {
    let text = text.strip_prefix("amp;").unwrap_or(text);
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-. ".contains(byte);
    let length = text.bytes().take(32).take_while(is_in_name).count();
    length > 0
        && text[length..].starts_with(operator)
        && randomness_bits(&text[..length]) < MAX_FIELD_BITS
}

/// `range` without the spaces and quotes at either end.
pub fn trim_quotes(text: &str, range: Range<usize>) -> Range<usize> {
    let is_padding = |c: char| c.is_whitespace() || QUOTES.contains(&c);
    let rest = text[range.clone()].trim_start_matches(is_padding);
    let start = range.end - rest.len();
    start..start + rest.trim_end_matches(is_padding).len()
}

/// At most `length` bytes from `at` on. Looking no further keeps the search linear.
pub fn window(text: &str, at: usize, length: usize) -> &str {
    &text[at..text.floor_char_boundary(at + length)]
}

/// At most `length` bytes that end at `at`.
pub fn window_before(text: &str, at: usize, length: usize) -> &str {
    &text[text.ceil_char_boundary(at.saturating_sub(length))..at]
}
