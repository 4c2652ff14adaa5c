//! Looks at what follows a name that is not called, and chooses the shapes to try.

use super::search::{MAX_DISTANCE, MAX_TYPE_LENGTH, Search, is_code};
use crate::redact::detect::literals::{QUOTES, bare_value, quoted_string, window};
use crate::redact::detect::values::Threshold;

/// The operators that can link a name to its value. Longer ones come first, so that they match
/// first.
const OPERATORS: [&str; 19] = [
    "===", "!==", "||=", "??=", "::=", "=>", ":=", "?=", "+=", "==", "!=", "<-", "->", ":-", "=",
    ":", ">", "|", "\u{ff1a}",
];

/// The keys that hold the value when the name is itself a value, as in `name: DB_PASSWORD` followed
/// by `value: …`.
const VALUE_KEYS: [&str; 5] = ["value", "default", "content", "string", "val"];

/// The keys under which a name is itself a value.
const NAME_KEYS: [&str; 2] = ["name", "key"];
/// Words that may stand between a name and its value in place of an operator.
const FILLERS: [&str; 7] = [
    "is: ", "is ", "to ", "--body ", "--value ", "-value ", "\\\n",
];
/// A shorter word after a name and a space is more often English than a password.
const MIN_BARE_WORD: usize = 12;

impl Search<'_> {
    /// Tries each way in which a value can follow the name.
    pub fn try_after_name(&mut self) -> bool {
        let text = self.text;
        let before = &text[..self.name_range.start];
        // A quote right after the name closes the string that the name is in.
        let name_end = self.skip(self.name_range.end, &['\\', '"', '\'', '`', ']', '?', '*']);
        let is_quoted = text[self.name_range.end..name_end].contains(QUOTES);
        let at = self.skip_spaces(name_end);
        let rest = &text[at..];

        // `password = …` or `password: …`
        if let Some(operator) = OPERATORS
            .iter()
            .find(|operator| rest.starts_with(**operator))
        {
            return self.try_operator(operator, at);
        }
        // `name: DB_PASSWORD`, followed by `value: …`
        if (is_quoted || ends_in_name_key(before)) && self.try_value_key(name_end) {
            return true;
        }
        // `define("DB_PASSWORD", "…")`
        if is_quoted && rest.starts_with([',', ')']) {
            return self.try_next_argument(at);
        }
        // `password: &str = "…"`
        if !is_quoted && self.try_after_type(name_end) {
            return true;
        }
        // `set :secret, "…"` in Ruby, and `{:password, "…"}` in Elixir.
        if before.ends_with(':') && rest.starts_with(',') {
            return self.try_next_argument(at);
        }
        // A list of arguments in YAML.
        if self.is_flag() && rest.starts_with(['\r', '\n']) {
            return self.try_following_lines(at, self.threshold(Threshold::Number));
        }
        // `--password …`
        at > name_end && self.try_after_space(at)
    }

    /// Tries the value after `operator`, which starts at `at`. A colon may also start a type or a
    /// block.
    fn try_operator(&mut self, operator: &str, at: usize) -> bool {
        let is_colon = operator == ":";
        if is_colon && self.text[at..].starts_with("::") {
            return false;
        }
        if self.try_assigned(operator, at + operator.len()) {
            return true;
        }
        if is_colon && self.try_after_type(at) {
            return true;
        }

        let next = self.skip_spaces(at + operator.len());
        let opens_block = self.text[next..].starts_with(['\r', '\n', '{', '<']);
        opens_block && self.try_value_key(next)
    }

    /// Tries `password: &str = "…"`, `char password[] = "…"` and
    /// `string Password { get; set; } = "…"`.
    fn try_after_type(&mut self, at: usize) -> bool {
        let Some((between, _)) = window(self.text, at, MAX_TYPE_LENGTH).split_once('=') else {
            return false;
        };
        if !is_type(between) {
            return false;
        }

        let value = self.skip_whitespace(at + between.len() + 1);
        self.try_string(value, self.threshold(Threshold::Word))
            || self.try_byte_list(value)
            || self.try_expression(value, self.threshold(Threshold::Password))
    }

    /// Tries `--password …`, `ENV TOKEN …`, `#define SECRET "…"`, `Bearer …` and "the password
    /// is …".
    fn try_after_space(&mut self, mut at: usize) -> bool {
        for filler in FILLERS {
            if self.text[at..].starts_with(filler) {
                at = self.skip_spaces(at + filler.len());
            }
        }

        // In a sentence, the word after "password" is seldom one.
        let before = self.text[..self.name_range.start].trim_end_matches([' ', '\t']);
        let starts_statement =
            before.is_empty() || before.ends_with(['\n', '{']) || before.ends_with("with");
        if quoted_string(self.text, at).is_some() {
            let is_sure = self.name.is_upper_case() || self.is_flag() || starts_statement;
            let threshold = if is_sure {
                Threshold::Word
            } else {
                Threshold::Password
            };
            return self.try_string(at, self.threshold(threshold));
        }

        let value = bare_value(self.text, at);
        let word = &self.text[value.clone()];
        // In `--secret id=…` and `ENV TOKEN_A TOKEN_B=…` the next word is another name.
        let is_name = word.starts_with('-') || word.trim_end_matches('=').contains('=');
        if is_name || is_code(word) {
            return false;
        }

        // `requirepass sunflowerseeds`, alone on a line of a configuration file.
        let is_directive =
            starts_statement && self.ends_line(value.end) && !word.contains(char::is_uppercase);
        let is_long = word.len() >= MIN_BARE_WORD && !word.contains('_');
        let is_option = self.is_flag() && (is_long || word.contains(|c: char| c.is_ascii_digit()));
        let is_sure = is_option || (is_directive && is_long);
        let threshold = if is_sure {
            Threshold::Word
        } else {
            Threshold::Password
        };
        self.try_bare_word(value, self.threshold(threshold))
    }

    /// Tries `name: DB_PASSWORD` with `value: …` below it, `<add key="ApiKey" value="…">`, and a
    /// variable's `default = "…"`.
    fn try_value_key(&mut self, at: usize) -> bool {
        let rest = window(self.text, at, MAX_DISTANCE);
        let mut end = 0;
        for word in rest.split_inclusive(|c: char| !c.is_ascii_alphabetic()) {
            let start = end;
            end += word.len();
            let letters = word.trim_end_matches(|c: char| !c.is_ascii_alphabetic());
            let is_one_of =
                |keys: &[&str]| keys.iter().any(|key| letters.eq_ignore_ascii_case(key));
            let is_closing_tag = rest[..start].ends_with("</");

            let starts_next_entry = is_one_of(&NAME_KEYS) && !is_closing_tag;
            let ends_entry = word.ends_with(['}', ';', '(', ')']) || rest[..end].ends_with("/>");
            if starts_next_entry || ends_entry {
                return false;
            }

            let is_value_key = is_one_of(&VALUE_KEYS) || letters.ends_with("Value");
            if !is_value_key || is_closing_tag {
                continue;
            }
            let key_end = self.skip(at + start + letters.len(), &['\\', '"', '\'', ' ', '\t']);
            for operator in ["=>", "=", ":", ">"] {
                if self.text[key_end..].starts_with(operator) {
                    return self.try_assigned(operator, key_end + operator.len());
                }
            }
        }
        false
    }
}

/// Whether the text before a name ends in a key such as `name: ` or `<key>`.
fn ends_in_name_key(before: &str) -> bool {
    let label = before.trim_end_matches([' ', ':', '=', '>']);
    if label.len() == before.len() {
        return false;
    }
    NAME_KEYS.iter().any(|key| {
        let ending = label.get(label.len().saturating_sub(key.len())..);
        ending.is_some_and(|ending| ending.eq_ignore_ascii_case(key))
    })
}

/// Whether the text between a name and `=` declares its type.
fn is_type(between: &str) -> bool {
    let trimmed = between.trim();
    let is_property = trimmed.starts_with("{ get;") && trimmed.ends_with('}');
    let is_array = trimmed.contains('[') && trimmed.ends_with(']');
    if is_property || is_array {
        return true;
    }

    let is_in_type = |c: char| c.is_ascii_alphanumeric() || " \t:&'<>[]|?.*_()".contains(c);
    // Without this spacing, the text is the next attribute of an element or the next option of a
    // command.
    let is_spaced_as_type = between.ends_with([' ', '\t']) || between.starts_with([':', '[']);
    is_spaced_as_type
        && between.chars().all(is_in_type)
        && between.split_whitespace().count() <= 4
        && between.matches('(').count() == between.matches(')').count()
}
