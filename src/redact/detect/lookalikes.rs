//! Finds values that look like passwords or keys, but have no revealing name and are too short or
//! too regular to count as random.

use std::ops::Range;

use super::literals::{QUOTES, window_before};
use super::names::Name;
use super::values;

const PASSWORD_SYMBOLS: &[u8] = b"!@#$%^&*";
const PASSWORD_LENGTHS: Range<usize> = 8..40;
/// The length of many services' keys. It is also that of an MD5 sum.
const HEX_KEY_LENGTH: usize = 32;
/// On a line with one of these, a hexadecimal argument is a checksum or an id.
const CHECKSUM_WORDS: [&str; 14] = [
    "md", "hash", "digest", "sum", "checksum", "hex", "uuid", "id", "etag", "assert", "expect",
    "equal", "eq", "test",
];
/// How far to look back for the call that a string is passed to, in bytes.
const MAX_CALL_LENGTH: usize = 80;

/// Finds strings and command arguments such as `Summer2024!`.
pub fn passwords(text: &str) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let is_in_password = |byte: &&u8| {
        byte.is_ascii_alphanumeric() || b"_-".contains(byte) || PASSWORD_SYMBOLS.contains(byte)
    };

    let mut found = Vec::new();
    let mut end = 0;
    // The search starts from digits, which are rarer in code than the symbols.
    while let Some(distance) = bytes[end..].iter().position(u8::is_ascii_digit) {
        let digit = end + distance;
        let start = digit
            - bytes[end..digit]
                .iter()
                .rev()
                .take_while(is_in_password)
                .count();
        end = digit + bytes[digit..].iter().take_while(is_in_password).count();

        let word = &text[start..end];
        if PASSWORD_LENGTHS.contains(&word.len())
            && is_password(word)
            && is_argument(text, start..end)
        {
            found.push(start..end);
        }
    }
    found
}

fn is_password(word: &str) -> bool {
    // A symbol between words is more often part of a reference, a version or a format.
    let has_symbol = word.contains('!')
        || word
            .bytes()
            .next_back()
            .is_some_and(|last| PASSWORD_SYMBOLS.contains(&last));
    let is_bold = word.ends_with("**");
    has_symbol
        && !is_bold
        && word.starts_with(|c: char| c.is_ascii_alphanumeric())
        && values::meets_password_rules(word)
}

fn is_argument(text: &str, word: Range<usize>) -> bool {
    let after = &text[word.end..];
    let is_end =
        after.is_empty() || after.starts_with(char::is_whitespace) || after.starts_with(QUOTES);
    is_end && text[..word.start].ends_with(['"', '\'', ' ', ':', ',', '='])
}

/// Whether `run` is a hexadecimal string that is passed to a function, as in `Bugsnag.start("…")`.
pub fn is_hex_key(text: &str, run: Range<usize>) -> bool {
    if run.len() != HEX_KEY_LENGTH || !values::is_hexadecimal(&text[run.clone()]) {
        return false;
    }

    let before = window_before(text, run.start, MAX_CALL_LENGTH);
    let line = before.rsplit('\n').next().unwrap_or_default();
    let is_argument = line
        .strip_suffix(QUOTES)
        .is_some_and(|call| call.trim_end().ends_with(['(', ',']));
    is_argument
        && line.contains('(')
        && !Name::new(line)
            .words()
            .any(|word| CHECKSUM_WORDS.contains(&word))
}
