//! The fallback when no form of assignment matches. A value that looks like a secret still counts
//! if it is on the same line as a secret's name, or at the start of a block that the name opens.
//!
//! Examples are `INSERT INTO users (name, password) VALUES ('ann', '…')`, and `def api_key():` with
//! `return "…"` below it.

use super::search::{MAX_DISTANCE, Search};
use crate::redact::detect::literals::window;
use crate::redact::detect::names::{self, NameKind, SecretArgument};
use crate::redact::detect::values;

const WORD_SEPARATORS: [char; 12] = [
    ' ', '\t', '\r', '"', '\'', '`', ',', ';', '<', '>', '{', '}',
];
const MIN_WORD_LENGTH: usize = 8;
const MIN_HEX_KEY_LENGTH: usize = 32;

impl Search<'_> {
    pub fn search_nearby(&mut self, kind: NameKind) {
        self.kind = kind;
        let mut start = self.name_range.end;
        for line in window(self.text, start, MAX_DISTANCE).split('\n') {
            let is_found = self.try_words_of_line(start, line);
            let opens_block =
                start == self.name_range.end && line.trim_end().ends_with([':', '{', '>']);
            if !is_found && !opens_block {
                return;
            }
            start += line.len() + 1;
        }
    }

    fn try_words_of_line(&mut self, line_start: usize, line: &str) -> bool {
        let mut is_found = false;
        let mut start = line_start;
        for word in line.split(WORD_SEPARATORS) {
            let range = start..start + word.len();
            start = range.end + 1;
            if word.len() < MIN_WORD_LENGTH {
                continue;
            }

            let is_enclosed = self.text[..range.start].ends_with(['"', '\'', '`', '>', '{'])
                && self.text[range.end..].starts_with(['"', '\'', '`', '<', '}']);
            let expects_password = self.kind == NameKind::Password
                || self.name.secret_argument() == Some(SecretArgument::Password);
            let is_password = expects_password
                && (is_enclosed || self.ends_line(range.end))
                && values::meets_password_rules(word);
            let is_hex_key =
                is_enclosed && word.len() >= MIN_HEX_KEY_LENGTH && values::is_hexadecimal(word);

            let before = &self.text[line_start..range.start];
            if (is_password || is_hex_key) && !names::ends_in_public_label(before) {
                self.record(range);
                is_found = true;
            }
        }
        is_found
    }
}
