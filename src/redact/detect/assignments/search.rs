//! The search from one name: how it reads a single value, and how it records a secret.

use std::ops::Range;

use crate::redact::detect::literals::{
    QuotedString, bare_value, quoted_string, whole_bare_value, window,
};
use crate::redact::detect::names::{Name, NameKind};
use crate::redact::detect::secret::Secret;
use crate::redact::detect::values::{self, Threshold};

/// How far to look past a name for the end of its type, in bytes.
pub const MAX_TYPE_LENGTH: usize = 48;
/// How far to look past a name for the start of its value, in bytes.
pub const MAX_DISTANCE: usize = 300;
/// A key that is spelled out as numbers has at least this many.
const MIN_KEY_BYTES: usize = 16;

/// Each `try_` method takes a position in the text, records the secrets that it finds there, and
/// returns whether it has found one.
pub struct Search<'a> {
    pub text: &'a str,
    pub name: &'a Name,
    pub name_range: Range<usize>,
    pub kind: NameKind,
    pub secrets: &'a mut Vec<Secret>,
}

impl Search<'_> {
    /// Tries a quoted string, with those that are joined to it.
    pub fn try_string(&mut self, at: usize, threshold: Threshold) -> bool {
        let Some(mut string) = quoted_string(self.text, at) else {
            return false;
        };
        let value = &self.text[string.value.clone()];

        // In `"password=" + password + "&…"` the quote that seems to open a string closes one.
        let is_between_strings = value.starts_with(['+', ',', ')', '.', ';'])
            && value.ends_with(['+', ',', '(', '.', '='])
            && value.len() < 32;
        if is_between_strings {
            return false;
        }
        if !values::is_secret(value, threshold) {
            return self.try_after_scheme(bare_value(self.text, string.value.start));
        }

        loop {
            self.record(string.value);
            let next = self.skip(string.end, &[' ', '\t', '\r', '\n', '+', '.', '\\']);
            match quoted_string(self.text, next) {
                Some(more) if next > string.end && self.is_continuation(&more) => string = more,
                _ => return true,
            }
        }
    }

    fn is_continuation(&self, string: &QuotedString) -> bool {
        !self.is_key(string.end)
            && values::is_secret(&self.text[string.value.clone()], Threshold::Number)
    }

    pub fn try_bare_word(&mut self, value: Range<usize>, threshold: Threshold) -> bool {
        let is_secret = values::is_secret(&self.text[value.clone()], threshold);
        if is_secret {
            self.record(whole_bare_value(self.text, value));
        }
        is_secret
    }

    /// Tries the word after the scheme in `Authorization: Token …`.
    pub fn try_after_scheme(&mut self, scheme: Range<usize>) -> bool {
        let is_in_scheme = |byte: u8| byte.is_ascii_alphabetic() || byte == b'-';
        let is_scheme = self.name.words().any(|word| word.starts_with("auth"))
            && self.text[scheme.clone()].bytes().all(is_in_scheme)
            && self.text[scheme.end..].starts_with(' ');
        if !is_scheme {
            return false;
        }

        let value = bare_value(self.text, scheme.end + 1);
        !is_code(&self.text[value.clone()]) && self.try_bare_word(value, Threshold::Password)
    }

    /// Tries a key that is spelled out as numbers: `KEY = [0x2b, 0x7e, …]`.
    pub fn try_byte_list(&mut self, at: usize) -> bool {
        let opening = window(self.text, at, MAX_TYPE_LENGTH);
        let Some(offset) = opening.find("0x") else {
            return false;
        };
        if !opening[..offset].trim_end().ends_with(['[', '{', '(']) {
            return false;
        }

        let is_in_list =
            |c: char| c.is_ascii_hexdigit() || c.is_ascii_whitespace() || c == 'x' || c == ',';
        let start = at + offset;
        let rest = &self.text[start..];
        let list = rest[..rest.find(|c| !is_in_list(c)).unwrap_or(rest.len())].trim_end();
        let is_key =
            self.kind > NameKind::Ambiguous || self.name.words().next_back() == Some("key");
        if !is_key || list.split(',').count() < MIN_KEY_BYTES {
            return false;
        }

        self.secrets.push(Secret::random(start..start + list.len()));
        true
    }

    /// Tries a block of text or a list below the name, with one value on each line.
    pub fn try_following_lines(&mut self, mut at: usize, threshold: Threshold) -> bool {
        let mut is_found = false;
        while let Some(line_feed) = window(self.text, at, MAX_DISTANCE).find('\n') {
            let mut start = self.skip_spaces(at + line_feed + 1);
            if self.text[start..].starts_with("- ") {
                start += "- ".len();
            }

            let range = whole_bare_value(self.text, bare_value(self.text, start));
            let word = &self.text[range.clone()];
            let is_entry =
                word.ends_with(':') || word.trim_end_matches('=').contains('=') || is_code(word);
            let is_lone_value = self.ends_line(range.end) && !is_entry;
            let has_secret = self.try_string(start, threshold)
                || (is_lone_value && self.try_bare_word(range, threshold));
            if !has_secret {
                break;
            }

            is_found = true;
            at = self.secrets.last().map_or(start, |secret| secret.range.end);
        }
        is_found
    }

    /// Records the value in `range` as a secret, unless it only identifies a key.
    pub fn record(&mut self, range: Range<usize>) {
        let value = &self.text[range.clone()];
        if self.is_gpg_fingerprint(value) {
            return;
        }

        let is_plausible = values::is_plausible(value);
        // A random-looking sample could be a real secret. No finding reports it, so record it as a
        // random string.
        let is_random_sample = !is_plausible && value.len() >= 20 && values::is_generated(value);
        if self.kind == NameKind::Ambiguous || is_random_sample {
            self.secrets.push(Secret::random(range));
        } else {
            self.secrets.push(Secret::credential(range, is_plausible));
        }
    }

    fn is_gpg_fingerprint(&self, value: &str) -> bool {
        [16, 40].contains(&value.len())
            && value
                .bytes()
                .all(|byte| matches!(byte, b'0'..=b'9' | b'A'..=b'F'))
            && self
                .name
                .words()
                .any(|word| ["gpg", "pgp", "recv", "signingkey"].contains(&word))
    }

    /// Adjusts a threshold that suits a password's name to the kind of the current name.
    pub fn threshold(&self, for_password: Threshold) -> Threshold {
        match self.kind {
            NameKind::Ambiguous => Threshold::Randomness,
            NameKind::Token if for_password == Threshold::Word => Threshold::Number,
            NameKind::Token | NameKind::Password => for_password,
        }
    }

    pub fn ends_line(&self, at: usize) -> bool {
        let rest = &self.text[self.skip_spaces(at)..];
        rest.is_empty() || rest.starts_with(['\r', '\n', '#'])
    }

    /// Whether the string that ends here names the value after it.
    pub fn is_key(&self, end: usize) -> bool {
        self.text[self.skip_spaces(end)..].starts_with([':', '='])
    }

    /// Whether the name is an option of a command.
    pub fn is_flag(&self) -> bool {
        self.text[self.name_range.clone()].starts_with('-')
    }

    /// The first position from `at` on that has none of `characters`.
    pub fn skip(&self, at: usize, characters: &[char]) -> usize {
        let rest = window(self.text, at, MAX_DISTANCE);
        at + rest.len() - rest.trim_start_matches(characters).len()
    }

    pub fn skip_spaces(&self, at: usize) -> usize {
        self.skip(at, &[' ', '\t'])
    }

    /// Skips line breaks too.
    pub fn skip_whitespace(&self, at: usize) -> usize {
        self.skip(at, &[' ', '\t', '\r', '\n'])
    }
}

/// Whether a bare word is a call, an index or a path through fields, such as `tokens[10]` or
/// `self.key2048`.
pub fn is_code(word: &str) -> bool {
    let word = word.trim_start_matches(['&', '*', '!', '$', '@', '(', '[', '{', ']', '_']);
    let is_in_identifier = |byte: &u8| byte.is_ascii_alphanumeric() || b"_$".contains(byte);
    let (identifier, rest) = word.split_at(word.bytes().take_while(is_in_identifier).count());

    // Bundlers number the names that clash, as in `token$1`.
    let is_numbered = rest.is_empty()
        && identifier
            .rsplit_once('$')
            .is_some_and(|(_, number)| number.len() == 1);
    if is_numbered && !values::is_generated(word) {
        return true;
    }

    let has_operators = ["),", ");", "})", "&&", "||", "=>", "==="]
        .iter()
        .any(|sign| word.contains(sign));
    if has_operators && word.contains(['.', ',']) {
        return true;
    }

    let has_field = rest
        .strip_prefix('.')
        .is_some_and(|field| field.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_'));
    let is_expression = rest.starts_with(['(', '[', '<', '{'])
        || ["::", "->", "!(", "?."]
            .iter()
            .any(|sign| rest.starts_with(sign))
        || has_field;
    is_expression
        && !values::is_generated(word)
        && !(values::has_unusual_number(identifier) && rest.starts_with('.'))
}
