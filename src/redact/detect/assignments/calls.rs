//! Reads the strings in the arguments of a call, and in the rest of an expression.

use super::search::{MAX_DISTANCE, Search};
use crate::redact::detect::literals::{QUOTES, QuotedString, quoted_string};
use crate::redact::detect::names::{self, NameKind, SecretArgument};
use crate::redact::detect::values::Threshold;

/// Operators and calls that introduce a default value, as in `env.KEY || "…"`.
const FALLBACKS: [&str; 6] = ["||", "??", "?:", " or", "unwrap_or(", "default("];

/// How far a search for strings goes.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    /// Up to the call's closing bracket.
    Call,
    /// To the end of the expression.
    Expression,
}

impl Search<'_> {
    /// Tries `setPassword("…")`, `login("ann", "…")` and `Client("…")`. `kind` is that of the
    /// function's name, and `at` is just after the opening bracket.
    pub fn try_arguments(&mut self, kind: Option<NameKind>, at: usize) -> bool {
        let mut threshold = Threshold::Randomness;
        if kind.is_some() {
            threshold = self.threshold(Threshold::Password);
            let first = self.skip_whitespace(at);
            let is_only_argument = quoted_string(self.text, first)
                .is_some_and(|string| self.text[string.end..].starts_with(')'));
            if is_only_argument && self.is_setter() {
                return self.try_string(first, self.threshold(Threshold::Word));
            }
        }

        match self.name.secret_argument() {
            Some(SecretArgument::Password) => {
                self.kind = NameKind::Token;
                threshold = Threshold::Password;
            }
            Some(SecretArgument::Passphrase) => threshold = Threshold::Password,
            None if kind.is_none() => return false,
            Some(SecretArgument::Key) | None => {}
        }
        self.try_strings(at - 1, threshold, Extent::Call)
    }

    /// Whether the function takes the secret itself. `getSecret("…")` takes only its name.
    fn is_setter(&self) -> bool {
        let has_word = |wanted: &str| self.name.words().any(|word| word == wanted);
        let ends_in_password = self.name.words().next_back() == Some("password");
        (has_word("set") || has_word("with") || ends_in_password) && !has_word("get")
    }

    /// Tries `define("DB_PASSWORD", "…")` and `getenv("SECRET") or "…"`. `at` is the comma or the
    /// bracket after the name.
    pub fn try_next_argument(&mut self, at: usize) -> bool {
        let next = self.skip_whitespace(at + 1);
        if !self.text[at..].starts_with(',') {
            if self.text[next..].starts_with("= ") {
                return self.try_assigned("=", next + 1);
            }
            return self.try_expression(at + 1, self.threshold(Threshold::Randomness));
        }

        let Some(string) = quoted_string(self.text, next) else {
            return false;
        };
        let value = &self.text[string.value];
        let is_setting = self.name.is_upper_case()
            || self.is_flag()
            || self.text[self.name_range.clone()].contains('.');
        // The arguments may instead be a list of names, as in `"DB_PASSWORD", "DB_HOST"`.
        let looks_like_name = value.contains(['.', '_']) || value.starts_with('-');
        let threshold = if is_setting && !looks_like_name {
            Threshold::Word
        } else {
            Threshold::Password
        };
        self.try_string(next, self.threshold(threshold))
    }

    /// Tries the strings in the rest of a statement: `os.getenv("KEY", "…")`, `env.KEY || "…"`,
    /// `[]byte("…")`, or a list.
    pub fn try_expression(&mut self, at: usize, threshold: Threshold) -> bool {
        // A user and a password, as in `auth=("ann", "…")`.
        let is_pair = self.text[at..].starts_with(['(', '['])
            && self.name.secret_argument() == Some(SecretArgument::Password);
        let threshold = if is_pair {
            Threshold::Password
        } else {
            threshold
        };
        self.try_strings(at, threshold, Extent::Expression)
    }

    fn try_strings(&mut self, start: usize, threshold: Threshold, extent: Extent) -> bool {
        let text = self.text;
        let mut limit = start + MAX_DISTANCE;
        let mut depth = 0;
        let mut is_found = false;
        let mut at = start;
        while at < limit.min(text.len()) {
            match text.as_bytes()[at] {
                b'"' | b'\'' | b'`' => {
                    let Some(string) = quoted_string(text, at) else {
                        break;
                    };
                    let before = text[start..at].trim_end();
                    if let Some(threshold) = self.threshold_for_string(before, &string, threshold)
                        && self.try_string(at, threshold)
                    {
                        is_found = true;
                        // A list of secrets is followed to its end.
                        if text[string.end..].starts_with(',') && before.ends_with([',', '[', '('])
                        {
                            limit = limit.max(self.skip_whitespace(string.end + 1) + 1);
                        }
                    }
                    at = string.end;
                    continue;
                }
                b'(' | b'[' => depth += 1,
                b'{' if at == start || !self.opens_statements(at) => depth += 1,
                b')' | b']' | b'}' if depth == 0 || (depth == 1 && extent == Extent::Call) => break,
                b')' | b']' | b'}' => depth -= 1,
                b'{' | b';' => break,
                b',' if depth == 0 => break,
                b'\n' if depth == 0 && !self.continues_on_next_line(at) => break,
                _ => {}
            }
            at += 1;
        }
        is_found
    }

    /// Returns the threshold for a string in an expression, or `None` if the string is not a value
    /// of this name.
    fn threshold_for_string(
        &self,
        before: &str,
        string: &QuotedString,
        usual: Threshold,
    ) -> Option<Threshold> {
        let is_key = self.text[string.end..].starts_with(':');
        if is_key {
            None
        } else if FALLBACKS.iter().any(|fallback| before.ends_with(fallback)) {
            Some(self.threshold(Threshold::Word))
        } else if has_own_name(before) {
            // The string is checked under its own name instead.
            None
        } else if before.ends_with(':') {
            Some(Threshold::Randomness)
        } else {
            Some(usual)
        }
    }

    /// A brace after a space opens a block of statements, unless a string follows. In Ruby,
    /// `fetch("KEY") { "…" }` gives a default.
    fn opens_statements(&self, brace: usize) -> bool {
        self.text[..brace].ends_with(' ')
            && !self.text[self.skip_spaces(brace + 1)..].starts_with(QUOTES)
    }

    fn continues_on_next_line(&self, line_feed: usize) -> bool {
        let before = self.text[..line_feed].trim_end_matches('\r');
        let after = &self.text[self.skip_spaces(line_feed + 1)..];
        after.starts_with(['.', '?'])
            || after.starts_with("||")
            || before.ends_with(['|', '?', '+', '\\'])
    }
}

/// Whether the string after `before` is given to a key or a keyword argument, other than one for a
/// default.
fn has_own_name(before: &str) -> bool {
    let Some(label) = before.strip_suffix(['=', ':']) else {
        return false;
    };
    let label = label.trim_end();
    let is_default = ["default", "defaultValue", "value", "fallback"]
        .iter()
        .any(|word| label.ends_with(word));
    // Quoted keys, as in `passwords = {"ann": "…"}`, only say who owns each secret.
    !is_default && (!label.ends_with(QUOTES) || names::ends_in_public_label(before))
}
