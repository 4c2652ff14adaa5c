//! Reads the name of a variable, key, flag, header or function for what it says about its value.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use super::lists::LISTS;

/// In bytes, on either side of the word that was found in it.
const MAX_NAME_LENGTH: usize = 60;
/// These also count at the end of a longer word, as in `PGPASSWORD` and `authtoken`.
const PASSWORD_ENDINGS: [&str; 6] = ["password", "passwd", "passphrase", "pass", "pwd", "secret"];
const TOKEN_ENDINGS: [&str; 2] = ["token", "apikey"];

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Holds {
    /// A secret or anything else, as `key` and `session` do.
    Anything,
    Token,
    Password,
}

/// What a function may take beside its other arguments.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Takes {
    Key,
    Passphrase,
    Password,
}

static KEYWORDS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let names = &LISTS.names;
    let lists = [
        &names.password,
        &names.token,
        &names.weak,
        &names.logins,
        &names.ciphers,
        &names.key_users,
    ];
    AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .match_kind(MatchKind::LeftmostLongest)
        .kind(Some(AhoCorasickKind::DFA))
        .build(lists.into_iter().flat_map(|list| list.iter()))
        .expect("the keywords are few")
});

/// Where `text` has a name with a word that may speak of a secret, in order.
pub fn candidates(text: &str) -> impl Iterator<Item = Range<usize>> {
    let bytes = text.as_bytes();
    let is_in_name =
        |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.');
    let mut done = 0;
    KEYWORDS.find_iter(text).filter_map(move |found| {
        let is_inside_word = match bytes[found.end() - 1..] {
            [_, b'a'..=b'z', ..] => true,
            [b'A'..=b'Z', b'A'..=b'Z', b'a'..=b'z', ..] => false,
            [b'A'..=b'Z', b'A'..=b'Z', ..] => true,
            _ => false,
        };
        if found.start() < done || is_inside_word {
            return None;
        }
        let before = bytes[..found.start()]
            .iter()
            .rev()
            .take(MAX_NAME_LENGTH)
            .take_while(is_in_name)
            .count();
        let after = bytes[found.end()..]
            .iter()
            .take(MAX_NAME_LENGTH)
            .take_while(is_in_name)
            .count();
        done = found.end() + after;
        Some(found.start() - before..done)
    })
}

/// A name in lower case, with a space between its words, and without its numbers.
pub struct Name {
    words: String,
    is_upper_case: bool,
}

impl Name {
    pub fn new(text: &str) -> Self {
        let bytes = text.as_bytes();
        let mut words = String::with_capacity(2 * text.len());
        for (at, byte) in bytes
            .iter()
            .enumerate()
            .filter(|(_, byte)| byte.is_ascii_alphabetic())
        {
            let previous = if at > 0 { bytes[at - 1] } else { b' ' };
            let is_before_lower_case = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
            let starts_word = !previous.is_ascii_alphabetic()
                || byte.is_ascii_uppercase()
                    && (previous.is_ascii_lowercase() || is_before_lower_case);
            if starts_word && !words.is_empty() {
                words.push(' ');
            }
            words.push(char::from(byte.to_ascii_lowercase()));
        }
        Self {
            words,
            is_upper_case: !bytes.iter().any(u8::is_ascii_lowercase),
        }
    }

    pub fn words(&self) -> impl DoubleEndedIterator<Item = &str> + Clone {
        self.words.split(' ')
    }

    pub fn is_upper_case(&self) -> bool {
        self.is_upper_case
    }

    /// What its value is, if that may be a secret.
    pub fn holds(&self) -> Option<Holds> {
        let names = &LISTS.names;
        let mut words = self
            .words()
            .rev()
            .skip_while(|word| names.neutral.has(word));
        let last = words.next()?;
        let previous = words.clone().next().unwrap_or_default();
        if last == "id" && ["secret", "session"].contains(&previous) {
            return Some(Holds::Anything);
        }
        if names.about.has(last)
            || names.public.has(last)
            || names.public.has(previous) && last.starts_with("key")
        {
            return None;
        }
        // Helm charts take the name of a Secret under `existingSecret`.
        if previous == "existing" && last == "secret" {
            return None;
        }
        if last == "key" || last == "keys" {
            let is_constant = self.is_upper_case && !previous.is_empty();
            return Some(match previous {
                "secret" => Holds::Password,
                _ if is_constant || names.key_kinds.has(previous) => Holds::Token,
                _ => Holds::Anything,
            });
        }
        if last == "phrase" || previous == "pass" && ["word", "code"].contains(&last) {
            return Some(Holds::Password);
        }
        // In `password_for_admin` the word that counts is not the last, which makes it less sure.
        let earlier = || match words.filter_map(word_holds).next()? {
            Holds::Password => Some(Holds::Token),
            Holds::Token | Holds::Anything => Some(Holds::Anything),
        };
        word_holds(last).or_else(earlier)
    }

    /// The name that says what a call does: `login` in `server.login`, and `hmac` in `hmac.new`.
    pub fn of_function(text: &str) -> Self {
        let mut parts = text
            .rsplit('.')
            .skip_while(|part| ["new", "New", "create", "of", "from"].contains(part));
        Self::new(parts.next().unwrap_or_default())
    }

    /// What it may be given, as the name of a function.
    pub fn takes(&self) -> Option<Takes> {
        if self.words().any(|word| LISTS.names.logins.has(word)) {
            Some(Takes::Password)
        } else if self.words().any(|word| LISTS.names.ciphers.has(word)) {
            Some(Takes::Passphrase)
        } else if self.words().any(|word| LISTS.names.key_users.has(word)) {
            Some(Takes::Key)
        } else {
            None
        }
    }
}

fn word_holds(word: &str) -> Option<Holds> {
    let names = &LISTS.names;
    if names.password.has(word)
        || PASSWORD_ENDINGS.iter().any(|end| word.ends_with(end)) && !names.unrelated.has(word)
    {
        Some(Holds::Password)
    } else if names.token.has(word)
        || TOKEN_ENDINGS.iter().any(|end| word.ends_with(end))
        || word
            .strip_suffix("key")
            .is_some_and(|kind| names.key_kinds.has(kind))
    {
        Some(Holds::Token)
    } else if names.weak.has(word) {
        Some(Holds::Anything)
    } else {
        None
    }
}

/// Whether the text before a value ends in a name such as `checksum`, `commitId` or `public_key`.
pub fn ends_in_public_label(before: &str) -> bool {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let label =
        before.trim_end_matches([' ', '\t', '\r', '\n', '"', '\'', '\\', '=', ':', '>', '[']);
    // A word at the end of an earlier line labels nothing, unless it opens a list or a value.
    let between = &before[label.len()..];
    if between.contains('\n') && !between.contains(['=', ':', '[']) {
        return false;
    }
    let name = Name::new(label.rsplit(|c| !is_in_name(c)).next().unwrap_or_default());
    let mut words = name
        .words()
        .rev()
        .skip_while(|word| *word == "key" || LISTS.names.neutral.has(word));
    words
        .next()
        .is_some_and(|word| LISTS.names.public.has(word))
}
