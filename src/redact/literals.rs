//! Reads one value at a position in text of any language: a quoted string, or a bare word.

use std::ops::Range;

use super::randomness::bits;
use super::values::MAX_JUDGED;

/// What may stand before the quote: `b"…"`, `r#"…"#`, `@"…"`, `N'…'`.
const STRING_PREFIXES: [&str; 14] = [
    "", "b", "r", "u", "f", "br", "rb", "u8", "L", "N", "@", "$", "r#", "~s",
];
pub const QUOTES: [char; 3] = ['"', '\'', '`'];

/// What is more random than this is a part of a password, and not the name of the next field.
const MAX_FIELD_BITS: f32 = 6.0;

pub struct Quoted {
    pub value: Range<usize>,
    /// After the closing quote.
    pub end: usize,
}

/// The string that starts at `at`. Its quotes may be escaped, as they are in JSON inside a string.
pub fn quoted(text: &str, at: usize) -> Option<Quoted> {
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
    let delimiter = &rest[prefix.len()..quote_at + if is_triple { 3 } else { 1 }];
    let start = at + prefix.len() + delimiter.len();
    if is_triple {
        let inside = &text[start..start + text[start..].find(delimiter)?];
        let first = start + inside.len() - inside.trim_start().len();
        return Some(Quoted {
            value: first..first + inside.trim().len(),
            end: start + inside.len() + delimiter.len(),
        });
    }
    let bytes = text.as_bytes();
    let mut end = start;
    while !bytes.get(end..)?.starts_with(delimiter.as_bytes()) {
        match bytes.get(end)? {
            b'\n' => return None,
            // An escaped string cannot go on past the string that it is in.
            byte if *byte == bytes[at + quote_at] => return None,
            b'\\' => end += 2,
            _ => end += 1,
        }
    }
    Some(Quoted {
        value: start..end,
        end: end + delimiter.len(),
    })
}

/// The value without quotes that starts at `at`, or its beginning if it is long.
pub fn bare(text: &str, at: usize) -> Range<usize> {
    let rest = window(text, at, MAX_JUDGED);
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
    // A bracket that it has not opened belongs to what is around it.
    for (open, close) in [('(', ')'), ('{', '}'), ('[', ']')] {
        if !value.contains(open) {
            value = value.trim_end_matches(close);
        }
    }
    at..at + value.len()
}

/// All of a bare value of which [`bare`] may have given only the beginning.
pub fn whole_bare(text: &str, value: Range<usize>) -> Range<usize> {
    if value.len() < MAX_JUDGED - 8 {
        return value;
    }
    value.start
        ..text[value.end..]
            .find(ends_bare_value)
            .map_or(text.len(), |length| value.end + length)
}

fn ends_bare_value(c: char) -> bool {
    c.is_whitespace() || QUOTES.contains(&c)
}

/// As after the separator in `a=1&b=2` and `Password=x;User Id=y`.
fn starts_next_field(text: &str, operator: char) -> bool {
    let text = text.strip_prefix("amp;").unwrap_or(text);
    let length = text
        .bytes()
        .take(32)
        .take_while(|byte| byte.is_ascii_alphanumeric() || b"_-. ".contains(byte))
        .count();
    length > 0 && text[length..].starts_with(operator) && bits(&text[..length]) < MAX_FIELD_BITS
}

/// At most `length` bytes from `at` on. Looking no further keeps the search linear.
pub fn window(text: &str, at: usize, length: usize) -> &str {
    &text[at..text.floor_char_boundary(at + length)]
}
