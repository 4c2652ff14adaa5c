//! Reads the value after an operator: `password = …`, `password: …`, `<password>…`.

use std::ops::Range;

use super::search::{MAX_TYPE_LENGTH, Search, is_code};
use crate::redact::detect::literals::{bare_value, quoted_string, window_before};
use crate::redact::detect::values::Threshold;

/// In YAML, a block of text follows these.
const BLOCK_INDICATORS: [&str; 6] = ["|", "|-", "|+", ">", ">-", ">+"];

impl Search<'_> {
    pub fn try_assigned(&mut self, operator: &str, operator_end: usize) -> bool {
        let text = self.text;
        let mut at = self.skip_spaces(operator_end);
        // Markdown's `**Password:** …`, and XML's `<![CDATA[…]]>`.
        for opening in ["** ", "<![CDATA["] {
            if text[at..].starts_with(opening) {
                at += opening.len();
            }
        }

        let rest = &text[at..];
        let first_word = bare_value(text, at);
        if BLOCK_INDICATORS.contains(&&text[first_word.clone()]) || rest.starts_with("<<") {
            return self.try_following_lines(at, self.threshold(Threshold::Number));
        }
        if rest.starts_with(['\r', '\n']) || rest.starts_with("\\\n") {
            return self.try_next_line(at);
        }
        if rest.starts_with('(') && self.try_string_in_parentheses(at) {
            return true;
        }
        if quoted_string(text, at).is_some() {
            let is_sure = !["|", ">", "->"].contains(&operator);
            let threshold = if is_sure {
                Threshold::Word
            } else {
                Threshold::Password
            };
            return self.try_string(at, self.threshold(threshold));
        }

        let touches_operator = at == operator_end;
        if self.try_unquoted(operator, first_word.clone(), touches_operator)
            || self.try_after_scheme(first_word)
        {
            return true;
        }
        if operator == ">" {
            return false;
        }
        self.try_byte_list(at) || self.try_expression(at, self.threshold(Threshold::Password))
    }

    /// Tries the value below an operator that ends its line.
    fn try_next_line(&mut self, line_end: usize) -> bool {
        let next = self.skip(line_end, &[' ', '\t', '\r', '\n', '\\']);
        match quoted_string(self.text, next) {
            Some(string) if self.is_key(string.end) => false,
            Some(_) => self.try_string(next, self.threshold(Threshold::Number)),
            None => self.try_following_lines(line_end, self.threshold(Threshold::Password)),
        }
    }

    /// Tries `("…")`, unless it starts a tuple.
    fn try_string_in_parentheses(&mut self, parenthesis: usize) -> bool {
        let at = self.skip_whitespace(parenthesis + 1);
        let Some(string) = quoted_string(self.text, at) else {
            return false;
        };
        let is_tuple = self.text[string.end..].starts_with(',');
        !is_tuple && self.try_string(at, self.threshold(Threshold::Number))
    }

    /// Tries an unquoted value. In settings and commands this may be a secret, but in code it is
    /// usually an identifier.
    fn try_unquoted(
        &mut self,
        operator: &str,
        value: Range<usize>,
        touches_operator: bool,
    ) -> bool {
        let word = &self.text[value.clone()];
        if word.is_empty() || is_code(word) {
            return false;
        }

        let after = &self.text[self.skip_spaces(value.end)..];
        // `--password=…`, `PASSWORD=…` or `?password=…`
        let is_field = touches_operator
            && operator == "="
            && (self.is_flag() || self.name.is_upper_case() || self.is_in_field_list());
        // `<password>…</password>`
        let is_element = operator == ">" && after.starts_with("</");
        // `password: …`, with nothing else on the line
        let is_setting = self.ends_line(value.end) && [":", "="].contains(&operator);

        // `sunflower`
        let is_plain = word.len() >= 8
            && word
                .bytes()
                .all(|byte| byte.is_ascii_lowercase() || byte == b'-');
        // `hunter2`
        let ends_in_one_digit = !word.contains('_')
            && word.trim_end_matches(|c: char| c.is_ascii_digit()).len() + 1 == word.len();
        let is_chosen_word =
            (is_plain && (operator == ":" || touches_operator)) || ends_in_one_digit;

        let threshold = if is_field || is_element || (is_setting && is_chosen_word) {
            Threshold::Word
        } else if is_setting {
            Threshold::Number
        } else {
            Threshold::Password
        };
        self.try_bare_word(value, self.threshold(threshold))
    }

    /// Whether the name is one of the fields of a URL's query or of a connection string.
    fn is_in_field_list(&self) -> bool {
        let before = window_before(self.text, self.name_range.start, MAX_TYPE_LENGTH);
        if before.ends_with(['?', '&', ';']) {
            return true;
        }

        let Some(before_space) = before.strip_suffix(' ') else {
            return false;
        };
        let previous = before_space
            .rsplit([' ', '"', '\''])
            .next()
            .unwrap_or_default();
        previous.contains('=') && !previous.ends_with(',') && !previous.contains('\n')
    }
}
