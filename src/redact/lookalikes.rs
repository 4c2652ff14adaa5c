//! Finds values that no name speaks for and that are too short or too regular to count as random,
//! but that are written as passwords and keys are.

use std::ops::Range;

use super::literals::QUOTES;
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
/// In bytes.
const MAX_CALL_LENGTH: usize = 80;

/// Strings and arguments of commands such as `Summer2024!`.
pub fn passwords(text: &str) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let is_in_password = |byte: &&u8| {
        byte.is_ascii_alphanumeric() || b"_-".contains(byte) || PASSWORD_SYMBOLS.contains(byte)
    };
    let mut found = Vec::new();
    let mut done = 0;
    // Digits are rarer in code than these symbols.
    while let Some(distance) = bytes[done..].iter().position(u8::is_ascii_digit) {
        let digit = done + distance;
        let start = digit
            - bytes[done..digit]
                .iter()
                .rev()
                .take_while(is_in_password)
                .count();
        done = digit + bytes[digit..].iter().take_while(is_in_password).count();
        let word = &text[start..done];
        if PASSWORD_LENGTHS.contains(&word.len())
            && is_password(word)
            && is_argument(text, start..done)
        {
            found.push(start..done);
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
    let before =
        &text[text.ceil_char_boundary(run.start.saturating_sub(MAX_CALL_LENGTH))..run.start];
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
