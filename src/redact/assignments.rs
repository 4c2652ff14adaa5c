//! Finds the values that are given to a name which speaks of a secret.
//!
//! This is no parser. It starts at the name and reads a little way on, through the few shapes in
//! which source code, settings, commands, URLs and headers all give a value to a name.

use std::ops::Range;

use super::literals::{QUOTES, bare, quoted, whole_bare, window};
use super::names::{self, Holds, Name, Takes};
use super::secrets::{Basis, Secret};
use super::structures;
use super::values::{self, Needs};

/// In bytes: how far the search goes from a name for the end of its type, and for the start of its
/// value.
const MAX_TYPE_LENGTH: usize = 48;
const MAX_DISTANCE: usize = 300;
/// The longest come first.
const OPERATORS: [&str; 19] = [
    "===", "!==", "||=", "??=", "::=", "=>", ":=", "?=", "+=", "==", "!=", "<-", "->", ":-", "=",
    ":", ">", "|", "\u{ff1a}",
];
/// After these comes the value that is used if the environment has none.
const FALLBACKS: [&str; 6] = ["||", "??", "?:", " or", "unwrap_or(", "default("];
/// The key that holds the value, where the name is itself the value of a key: `name: DB_PASSWORD`,
/// `value: …`.
const VALUE_KEYS: [&str; 5] = ["value", "default", "content", "string", "val"];
/// A shorter word after a name and a space is more often English than a password.
const MIN_BARE_WORD: usize = 12;
/// A key that is spelled out as numbers has at least this many.
const MIN_KEY_BYTES: usize = 16;

pub fn find(text: &str) -> Vec<Secret> {
    let mut secrets: Vec<Secret> = Vec::new();
    let mut in_columns = Vec::new();
    // The rows of the last table. A name in them heads no column.
    let mut rows = 0..0;
    for range in names::candidates(text) {
        if secrets
            .last()
            .is_some_and(|last| last.range.contains(&range.start))
            || is_in_arn(text, range.start)
        {
            continue;
        }
        let opening = ["(", "::new("]
            .into_iter()
            .find(|opening| text[range.end..].starts_with(opening));
        let written = &text[range.clone()];
        let name = if opening.is_some() {
            Name::of_function(written)
        } else {
            Name::new(written)
        };
        let holds = name.holds();
        if let Some(holds) =
            holds.filter(|holds| *holds > Holds::Anything && !rows.contains(&range.start))
            && let Some((cells, end)) = structures::column(text, range.clone(), holds)
        {
            in_columns.extend(cells);
            let header_end = text[range.end..end]
                .find(['\n', ')'])
                .map_or(end, |length| range.end + length);
            rows = header_end..end;
        }
        let mut search = Search {
            text,
            name: &name,
            place: range.clone(),
            holds: holds.unwrap_or(Holds::Anything),
            secrets: &mut secrets,
        };
        let is_found = match opening {
            Some(opening) => search.arguments(holds, range.end + opening.len()),
            None => holds.is_some() && search.value(),
        };
        if !is_found {
            search.nearby(holds);
        }
    }
    secrets.extend(in_columns);
    secrets
}

/// `arn:aws:secretsmanager:eu-west-1:123456789012:secret:shop-a1B2c3` only names a secret.
fn is_in_arn(text: &str, at: usize) -> bool {
    let before = &text[text.ceil_char_boundary(at.saturating_sub(MAX_DISTANCE))..at];
    before.ends_with(':')
        && before
            .rsplit([' ', '\n', '"', '\'', '='])
            .next()
            .is_some_and(|word| word.starts_with("arn:"))
}

/// The search from one name. Its methods take positions in the text, and return whether they have
/// found a secret.
struct Search<'a> {
    text: &'a str,
    name: &'a Name,
    /// That of the name.
    place: Range<usize>,
    holds: Holds,
    secrets: &'a mut Vec<Secret>,
}

impl Search<'_> {
    fn value(&mut self) -> bool {
        let text = self.text;
        let before = &text[..self.place.start];
        // A quote right after the name closes the string that the name is in.
        let closed = self.skip(self.place.end, &['\\', '"', '\'', '`', ']', '?', '*']);
        let is_quoted = text[self.place.end..closed].contains(QUOTES);
        let at = self.skip_spaces(closed);
        let rest = &text[at..];
        let is_labelled = ["name", "key"].iter().any(|label| {
            let line = before.trim_end_matches([' ', ':', '=', '>']);
            line.len() < before.len()
                && line
                    .get(line.len().saturating_sub(label.len())..)
                    .is_some_and(|end| end.eq_ignore_ascii_case(label))
        });

        if let Some(operator) = OPERATORS
            .iter()
            .find(|operator| rest.starts_with(**operator))
        {
            if rest.starts_with("::") && *operator == ":" {
                return false;
            }
            if self.assigned(operator, at + operator.len()) {
                return true;
            }
            let next = self.skip_spaces(at + operator.len());
            let opens_block = text[next..].starts_with(['\r', '\n', '{', '<']);
            return *operator == ":" && self.after_type(at)
                || opens_block && self.under_value_key(next);
        }
        if (is_quoted || is_labelled) && self.under_value_key(closed) {
            return true;
        }
        if is_quoted && rest.starts_with([',', ')']) {
            return self.next_argument(at);
        }
        if !is_quoted && self.after_type(closed) {
            return true;
        }
        // `set :secret, "…"` in Ruby, and `{:password, "…"}` in Elixir.
        if before.ends_with(':') && rest.starts_with(',') {
            return self.next_argument(at);
        }
        // A list of arguments in YAML.
        if self.is_flag() && rest.starts_with(['\r', '\n']) {
            return self.following_lines(at, self.needs(Needs::Number));
        }
        at > closed && self.after_space(at)
    }

    /// `password = …`, `password: …`, `<password>…`
    fn assigned(&mut self, operator: &str, end: usize) -> bool {
        let mut at = self.skip_spaces(end);
        // Markdown's `**Password:** …`, and XML's `<![CDATA[…]]>`.
        for opening in ["** ", "<![CDATA["] {
            if self.text[at..].starts_with(opening) {
                at += opening.len();
            }
        }
        let first_word = bare(self.text, at);
        let opens_block =
            ["|", "|-", "|+", ">", ">-", ">+"].contains(&&self.text[first_word.clone()]);
        if opens_block || self.text[at..].starts_with("<<") {
            return self.following_lines(at, self.needs(Needs::Number));
        }
        if self.text[at..].starts_with(['\r', '\n']) || self.text[at..].starts_with("\\\n") {
            let next = self.skip(at, &[' ', '\t', '\r', '\n', '\\']);
            return match quoted(self.text, next) {
                Some(string) => {
                    !self.is_key(string.end) && self.string(next, self.needs(Needs::Number))
                }
                None => self.following_lines(at, self.needs(Needs::Password)),
            };
        }
        let inner = if self.text[at..].starts_with('(') {
            self.skip(at + 1, &[' ', '\t', '\r', '\n'])
        } else {
            at
        };
        let is_wrapped = inner > at
            && quoted(self.text, inner).is_some_and(|it| !self.text[it.end..].starts_with(','));
        if is_wrapped && self.string(inner, self.needs(Needs::Number)) {
            return true;
        }
        if quoted(self.text, at).is_some() {
            let is_sure = !["|", ">", "->"].contains(&operator);
            return self.string(
                at,
                self.needs(if is_sure {
                    Needs::Word
                } else {
                    Needs::Password
                }),
            );
        }
        self.unquoted(operator, first_word.clone(), at == end)
            || self.after_scheme(first_word)
            || operator != ">"
                && (self.numbers(at) || self.expression(at, self.needs(Needs::Password)))
    }

    /// A bare value is a secret in settings and commands, and the name of something else in code.
    fn unquoted(&mut self, operator: &str, value: Range<usize>, is_tight: bool) -> bool {
        let word = &self.text[value.clone()];
        if word.is_empty() || is_code(word) {
            return false;
        }
        let before = &self.text[..self.place.start];
        let after = &self.text[self.skip_spaces(value.end)..];
        let is_field = is_tight
            && operator == "="
            && (self.is_flag() || self.name.is_upper_case() || is_in_fields(before));
        let is_element = operator == ">" && after.starts_with("</");
        let is_setting = self.ends_line(value.end) && [":", "="].contains(&operator);
        let is_plain = word.len() >= 8
            && word
                .bytes()
                .all(|byte| byte.is_ascii_lowercase() || byte == b'-');
        let ends_in_one_digit = !word.contains('_')
            && word.trim_end_matches(|c: char| c.is_ascii_digit()).len() + 1 == word.len();
        let is_chosen_word = is_plain && (operator == ":" || is_tight) || ends_in_one_digit;
        let needs = if is_field || is_element || is_setting && is_chosen_word {
            Needs::Word
        } else if is_setting {
            Needs::Number
        } else {
            Needs::Password
        };
        self.bare_word(value, self.needs(needs))
    }

    /// `Authorization: Token …`
    fn after_scheme(&mut self, scheme: Range<usize>) -> bool {
        let is_scheme = self.name.words().any(|word| word.starts_with("auth"))
            && self.text[scheme.clone()]
                .bytes()
                .all(|byte| byte.is_ascii_alphabetic() || byte == b'-')
            && self.text[scheme.end..].starts_with(' ');
        if !is_scheme {
            return false;
        }
        let value = bare(self.text, scheme.end + 1);
        !is_code(&self.text[value.clone()]) && self.bare_word(value, Needs::Password)
    }

    /// `password: &str = "…"`, `char password[] = "…"`, `string Password { get; set; } = "…"`
    fn after_type(&mut self, at: usize) -> bool {
        let rest = window(self.text, at, MAX_TYPE_LENGTH);
        let Some((written, _)) = rest.split_once('=') else {
            return false;
        };
        let is_in_type = |c: char| c.is_ascii_alphanumeric() || " \t:&'<>[]|?.*_()".contains(c);
        let is_property = written.trim().starts_with("{ get;") && written.trim().ends_with('}');
        let is_array = written.contains('[') && written.trim().ends_with(']');
        let is_type = written.chars().all(is_in_type)
            && written.split_whitespace().count() <= 4
            && written.matches('(').count() == written.matches(')').count()
            // Not the next attribute of an element or the next option of a command.
            && (written.ends_with([' ', '\t']) || written.starts_with([':', '[']));
        let value = self.skip(at + written.len() + 1, &[' ', '\t', '\r', '\n']);
        (is_property || is_array || is_type)
            && (self.string(value, self.needs(Needs::Word))
                || self.numbers(value)
                || self.expression(value, self.needs(Needs::Password)))
    }

    /// `--password …`, `ENV TOKEN …`, `#define SECRET "…"`, `Bearer …`, "the password is …"
    fn after_space(&mut self, mut at: usize) -> bool {
        for filler in [
            "is: ", "is ", "to ", "--body ", "--value ", "-value ", "\\\n",
        ] {
            if self.text[at..].starts_with(filler) {
                at = self.skip_spaces(at + filler.len());
            }
        }
        // In a sentence, the word after "password" is seldom one.
        let before = self.text[..self.place.start].trim_end_matches([' ', '\t']);
        let starts_statement =
            before.is_empty() || before.ends_with(['\n', '{']) || before.ends_with("with");
        if quoted(self.text, at).is_some() {
            let is_sure = self.name.is_upper_case() || self.is_flag() || starts_statement;
            return self.string(
                at,
                self.needs(if is_sure {
                    Needs::Word
                } else {
                    Needs::Password
                }),
            );
        }
        let value = bare(self.text, at);
        let word = &self.text[value.clone()];
        let is_directive =
            starts_statement && self.ends_line(value.end) && !word.contains(char::is_uppercase);
        let is_long = word.len() >= MIN_BARE_WORD && !word.contains('_');
        let is_option = self.is_flag() && (is_long || word.contains(|c: char| c.is_ascii_digit()));
        let needs = if is_option || is_directive && is_long {
            Needs::Word
        } else {
            Needs::Password
        };
        // In `--secret id=…` and `ENV TOKEN_A TOKEN_B=…` the next word is another name.
        let is_name = word.starts_with('-') || word.trim_end_matches('=').contains('=');
        !is_name && !is_code(word) && self.bare_word(value, self.needs(needs))
    }

    /// `define("DB_PASSWORD", "…")`, `getenv("SECRET") or "…"`
    fn next_argument(&mut self, at: usize) -> bool {
        let next = self.skip(at + 1, &[' ', '\t', '\r', '\n']);
        if !self.text[at..].starts_with(',') {
            let is_assigned = self.text[next..].starts_with("= ");
            return if is_assigned {
                self.assigned("=", next + 1)
            } else {
                self.expression(at + 1, self.needs(Needs::Randomness))
            };
        }
        // It may also be a list of names, in which the next one is written like this one.
        let is_unlike_name = quoted(self.text, next).is_some_and(|string| {
            let value = &self.text[string.value];
            let is_setting = self.name.is_upper_case()
                || self.is_flag()
                || self.text[self.place.clone()].contains('.');
            is_setting && !value.contains('.') && !value.starts_with('-') && !value.contains('_')
        });
        self.string(
            next,
            self.needs(if is_unlike_name {
                Needs::Word
            } else {
                Needs::Password
            }),
        )
    }

    /// `name: DB_PASSWORD` with `value: …` below it, `<add key="ApiKey" value="…">`, a variable's
    /// `default = "…"`
    fn under_value_key(&mut self, at: usize) -> bool {
        let rest = window(self.text, at, MAX_DISTANCE);
        let mut position = 0;
        for word in rest.split_inclusive(|c: char| !c.is_ascii_alphabetic()) {
            let start = position;
            position += word.len();
            let letters = word.trim_end_matches(|c: char| !c.is_ascii_alphabetic());
            let is_closing_tag = rest[..start].ends_with("</");
            let is_next_entry = ["name", "key"]
                .iter()
                .any(|key| letters.eq_ignore_ascii_case(key))
                && !is_closing_tag;
            if is_next_entry
                || word.ends_with(['}', ';', '(', ')'])
                || word.ends_with('>') && rest[..position].ends_with("/>")
            {
                return false;
            }
            let is_value_key = VALUE_KEYS
                .iter()
                .any(|key| letters.eq_ignore_ascii_case(key))
                || letters.ends_with("Value");
            if is_value_key && !is_closing_tag {
                let end = self.skip(at + start + letters.len(), &['\\', '"', '\'', ' ', '\t']);
                if let Some(operator) = ["=>", "=", ":", ">"]
                    .iter()
                    .find(|sign| self.text[end..].starts_with(**sign))
                {
                    return self.assigned(operator, end + operator.len());
                }
            }
        }
        false
    }

    /// `setPassword("…")`, `login("ann", "…")`, `Client("…")`
    fn arguments(&mut self, holds: Option<Holds>, at: usize) -> bool {
        let first = self.skip(at, &[' ', '\t', '\r', '\n']);
        let mut needs = Needs::Randomness;
        if holds.is_some() {
            needs = self.needs(Needs::Password);
            // `getSecret("…")` takes the name of one.
            let words = || self.name.words();
            let is_setter = words().any(|word| ["set", "with"].contains(&word))
                || words().next_back() == Some("password");
            let is_only_argument =
                quoted(self.text, first).is_some_and(|it| self.text[it.end..].starts_with(')'));
            if is_setter && !words().any(|word| word == "get") && is_only_argument {
                return self.string(first, self.needs(Needs::Word));
            }
        }
        match self.name.takes() {
            Some(Takes::Password) => {
                self.holds = Holds::Token;
                needs = Needs::Password;
            }
            Some(Takes::Passphrase) => needs = Needs::Password,
            None if holds.is_none() => return false,
            Some(Takes::Key) | None => {}
        }
        self.strings(at - 1, needs, true)
    }

    /// The strings in the rest of a statement: `os.getenv("KEY", "…")`, `env.KEY || "…"`,
    /// `[]byte("…")`, a list
    fn expression(&mut self, at: usize, needs: Needs) -> bool {
        // `auth=("ann", "…")`
        let is_pair =
            self.text[at..].starts_with(['(', '[']) && self.name.takes() == Some(Takes::Password);
        self.strings(at, if is_pair { Needs::Password } else { needs }, false)
    }

    fn strings(&mut self, start: usize, needs: Needs, is_call: bool) -> bool {
        let bytes = self.text.as_bytes();
        let mut limit = start + MAX_DISTANCE;
        let mut depth = 0;
        let mut is_found = false;
        let mut at = start;
        while at < limit.min(bytes.len()) {
            match bytes[at] {
                b'"' | b'\'' | b'`' => {
                    let Some(string) = quoted(self.text, at) else {
                        break;
                    };
                    let before = self.text[start..at].trim_end();
                    let is_fallback = FALLBACKS.iter().any(|sign| before.ends_with(sign));
                    // One that has a name of its own is judged by that name.
                    let has_name = !is_fallback && has_own_name(before);
                    let needs = if is_fallback {
                        self.needs(Needs::Word)
                    } else if before.ends_with(':') {
                        Needs::Randomness
                    } else {
                        needs
                    };
                    if !has_name
                        && !self.text[string.end..].starts_with(':')
                        && self.string(at, needs)
                    {
                        is_found = true;
                        // A list of secrets is followed to its end.
                        if self.text[string.end..].starts_with(',')
                            && before.ends_with([',', '[', '('])
                        {
                            limit =
                                limit.max(self.skip(string.end + 1, &[' ', '\t', '\r', '\n']) + 1);
                        }
                    }
                    at = string.end;
                    continue;
                }
                b'(' | b'[' => depth += 1,
                b'{' if at == start
                    || !self.text[..at].ends_with(' ')
                    || self.opens_default(at) =>
                {
                    depth += 1
                }
                b')' | b']' | b'}' if depth == 0 || depth == 1 && is_call => break,
                b')' | b']' | b'}' => depth -= 1,
                b'{' | b';' => break,
                b',' if depth == 0 => break,
                b'\n' if depth == 0 && !self.goes_on_after(at) => break,
                _ => {}
            }
            at += 1;
        }
        is_found
    }

    /// Any other brace after a space opens a block of statements. In Ruby, `fetch("KEY") { "…" }`
    /// gives a default.
    fn opens_default(&self, brace: usize) -> bool {
        self.text[self.skip_spaces(brace + 1)..].starts_with(QUOTES)
    }

    fn goes_on_after(&self, line_feed: usize) -> bool {
        let next = &self.text[self.skip_spaces(line_feed + 1)..];
        next.starts_with(['.', '?'])
            || next.starts_with("||")
            || self.text[..line_feed]
                .trim_end_matches('\r')
                .ends_with(['|', '?', '+', '\\'])
    }

    /// Where no shape fits, a value that looks like a secret still counts near a secret's name: on
    /// its line, and on the first lines of a block that it opens.
    ///
    /// `INSERT INTO users (name, password) VALUES ('ann', '…')`, `def api_key():` with `return "…"`
    /// below it
    fn nearby(&mut self, holds: Option<Holds>) {
        let Some(holds) = holds.filter(|holds| *holds > Holds::Anything) else {
            return;
        };
        self.holds = holds;
        let mut start = self.place.end;
        for line in window(self.text, start, MAX_DISTANCE).split('\n') {
            let is_found = self.in_line(start, line);
            let opens_block = start == self.place.end && line.trim_end().ends_with([':', '{', '>']);
            if !is_found && !opens_block {
                return;
            }
            start += line.len() + 1;
        }
    }

    fn in_line(&mut self, line_start: usize, line: &str) -> bool {
        let mut is_found = false;
        let mut start = line_start;
        for word in line.split([
            ' ', '\t', '\r', '"', '\'', '`', ',', ';', '<', '>', '{', '}',
        ]) {
            let range = start..start + word.len();
            start = range.end + 1;
            if word.len() < 8 {
                continue;
            }
            let is_enclosed = self.text[..range.start].ends_with(['"', '\'', '`', '>', '{'])
                && self.text[range.end..].starts_with(['"', '\'', '`', '<', '}']);
            let is_password =
                self.holds == Holds::Password || self.name.takes() == Some(Takes::Password);
            let is_secret = is_password
                && (is_enclosed || self.ends_line(range.end))
                && values::meets_password_rules(word)
                || is_enclosed && values::is_hexadecimal(word) && word.len() >= 32;
            if is_secret && !names::ends_in_public_label(&self.text[line_start..range.start]) {
                self.keep(range);
                is_found = true;
            }
        }
        is_found
    }

    /// A block of text or a list below the name, with one value on each line.
    fn following_lines(&mut self, mut at: usize, needs: Needs) -> bool {
        let mut is_found = false;
        loop {
            let Some(line_feed) = window(self.text, at, MAX_DISTANCE).find('\n') else {
                return is_found;
            };
            let mut start = self.skip_spaces(at + line_feed + 1);
            if self.text[start..].starts_with("- ") {
                start += 2;
            }
            let word = whole_bare(self.text, bare(self.text, start));
            let is_alone = self.ends_line(word.end);
            let line = &self.text[word.clone()];
            let is_entry =
                line.ends_with(':') || line.trim_end_matches('=').contains('=') || is_code(line);
            if !(self.string(start, needs) || is_alone && !is_entry && self.bare_word(word, needs))
            {
                return is_found;
            }
            is_found = true;
            at = self.secrets.last().map_or(start, |secret| secret.range.end);
        }
    }

    /// `KEY = [0x2b, 0x7e, …]`
    fn numbers(&mut self, at: usize) -> bool {
        let opening = window(self.text, at, MAX_TYPE_LENGTH);
        let Some(first) = opening.find("0x") else {
            return false;
        };
        if !opening[..first].trim_end().ends_with(['[', '{', '(']) {
            return false;
        }
        let is_in_list =
            |c: char| c.is_ascii_hexdigit() || c.is_ascii_whitespace() || c == 'x' || c == ',';
        let rest = &self.text[at + first..];
        let list = rest[..rest.find(|c| !is_in_list(c)).unwrap_or(rest.len())].trim_end();
        let is_key = self.holds > Holds::Anything || self.name.words().next_back() == Some("key");
        if !is_key || list.split(',').count() < MIN_KEY_BYTES {
            return false;
        }
        self.secrets
            .push(Secret::random(at + first..at + first + list.len()));
        true
    }

    /// A quoted string, with those that are joined to it.
    fn string(&mut self, at: usize, needs: Needs) -> bool {
        let Some(mut string) = quoted(self.text, at) else {
            return false;
        };
        let value = &self.text[string.value.clone()];
        // In `"password=" + password + "&…"` the quote that seems to open a string closes one.
        if value.starts_with(['+', ',', ')', '.', ';'])
            && value.ends_with(['+', ',', '(', '.', '='])
            && value.len() < 32
        {
            return false;
        }
        if !values::is_secret(value, needs) {
            return self.after_scheme(bare(self.text, string.value.start));
        }
        loop {
            self.keep(string.value);
            let next = self.skip(string.end, &[' ', '\t', '\r', '\n', '+', '.', '\\']);
            match quoted(self.text, next) {
                Some(more) if next > string.end && self.is_continuation(&more.value, more.end) => {
                    string = more
                }
                _ => return true,
            }
        }
    }

    fn is_continuation(&self, value: &Range<usize>, end: usize) -> bool {
        !self.is_key(end) && values::is_secret(&self.text[value.clone()], Needs::Number)
    }

    fn bare_word(&mut self, value: Range<usize>, needs: Needs) -> bool {
        let is_secret = values::is_secret(&self.text[value.clone()], needs);
        if is_secret {
            self.keep(whole_bare(self.text, value));
        }
        is_secret
    }

    fn keep(&mut self, range: Range<usize>) {
        let value = &self.text[range.clone()];
        let is_fingerprint = [16, 40].contains(&value.len())
            && value
                .bytes()
                .all(|byte| matches!(byte, b'0'..=b'9' | b'A'..=b'F'))
            && self
                .name
                .words()
                .any(|word| ["gpg", "pgp", "recv", "signingkey"].contains(&word));
        if is_fingerprint {
            return;
        }
        let is_plausible = values::is_plausible(value);
        // A sample that is random may hide anything, and no finding will tell of it.
        if self.holds == Holds::Anything
            || !is_plausible && value.len() >= 20 && values::is_generated(value)
        {
            self.secrets.push(Secret::random(range));
        } else {
            self.secrets.push(Secret {
                name: "a hard-coded credential",
                range,
                basis: Basis::Context,
                is_plausible,
            });
        }
    }

    /// What the value needs under this name, where under the name of a password it would need
    /// `least`.
    fn needs(&self, least: Needs) -> Needs {
        match self.holds {
            Holds::Anything => Needs::Randomness,
            Holds::Token if least == Needs::Word => Needs::Number,
            Holds::Token | Holds::Password => least,
        }
    }

    fn ends_line(&self, at: usize) -> bool {
        let rest = &self.text[self.skip_spaces(at)..];
        rest.is_empty() || rest.starts_with(['\r', '\n', '#'])
    }

    /// Whether the string that ends here names the value after it.
    fn is_key(&self, end: usize) -> bool {
        self.text[self.skip_spaces(end)..].starts_with([':', '='])
    }

    fn is_flag(&self) -> bool {
        self.text[self.place.clone()].starts_with('-')
    }

    fn skip(&self, at: usize, characters: &[char]) -> usize {
        let rest = window(self.text, at, MAX_DISTANCE);
        at + rest.len() - rest.trim_start_matches(characters).len()
    }

    fn skip_spaces(&self, at: usize) -> usize {
        self.skip(at, &[' ', '\t'])
    }
}

/// Whether a name that follows `before` is one of the fields of a URL's query or of a connection
/// string.
fn is_in_fields(before: &str) -> bool {
    let line = &before[before.ceil_char_boundary(before.len().saturating_sub(MAX_TYPE_LENGTH))..];
    let last_field = line
        .strip_suffix(' ')
        .and_then(|line| line.rsplit([' ', '"', '\'']).next())
        .unwrap_or_default();
    let follows_field =
        last_field.contains('=') && !last_field.ends_with(',') && !last_field.contains('\n');
    line.ends_with(['?', '&', ';']) || follows_field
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
    // The keys of a table of secrets say whose each one is.
    !is_default && (!label.ends_with(QUOTES) || names::ends_in_public_label(before))
}

/// Whether a bare word is a call, an index or a path through fields, such as `tokens[10]` or
/// `self.key2048`.
fn is_code(word: &str) -> bool {
    let word = word.trim_start_matches(['&', '*', '!', '$', '@', '(', '[', '{', ']', '_']);
    let length = word
        .bytes()
        .take_while(|byte| byte.is_ascii_alphanumeric() || b"_$".contains(byte))
        .count();
    let (first, rest) = word.split_at(length);
    let goes_on = rest.starts_with(['(', '[', '<', '{'])
        || ["::", "->", "!(", "?."]
            .iter()
            .any(|sign| rest.starts_with(sign))
        || rest
            .strip_prefix('.')
            .is_some_and(|field| field.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_'));
    let has_operators = ["),", ");", "})", "&&", "||", "=>", "==="]
        .iter()
        .any(|sign| word.contains(sign));
    // Bundlers number the names that clash, as in `token$1`.
    let is_numbered = rest.is_empty()
        && first
            .rsplit_once('$')
            .is_some_and(|(_, number)| number.len() == 1);
    (is_numbered && !values::is_generated(word))
        || has_operators && word.contains(['.', ','])
        || goes_on
            && !values::is_generated(word)
            && !(values::has_odd_number(first) && rest.starts_with('.'))
}
