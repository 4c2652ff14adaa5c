//! Reads the name of a variable, key, flag, header or function for what it says about its value.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use super::lists::LISTS;

/// How far a name can extend on either side of its keyword, in bytes.
const MAX_NAME_LENGTH: usize = 60;
/// These also count at the end of a longer word, as in `PGPASSWORD` and `authtoken`.
const PASSWORD_ENDINGS: [&str; 6] = ["password", "passwd", "passphrase", "pass", "pwd", "secret"];
const TOKEN_ENDINGS: [&str; 2] = ["token", "apikey"];

/// What a name says about its value. The later kinds are surer signs of a secret.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum NameKind {
    /// The value may be a secret or anything else, as with `key` and `session`.
    Ambiguous,
    Token,
    Password,
}

/// The kind of secret that a function may take as an argument.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SecretArgument {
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

/// The names in `text` that have a word which may mean a secret, in order.
pub fn candidates(text: &str) -> impl Iterator<Item = Range<usize>> {
    let bytes = text.as_bytes();
    let mut name_end = 0;
    KEYWORDS.find_iter(text).filter_map(move |keyword| {
        if keyword.start() < name_end || is_inside_word(bytes, keyword.end()) {
            return None;
        }
        let name_start = keyword.start() - name_length(bytes[..keyword.start()].iter().rev());
        name_end = keyword.end() + name_length(bytes[keyword.end()..].iter());
        Some(name_start..name_end)
    })
}

/// Whether the word before `at` continues after it, as `token` does in `tokenizer`.
fn is_inside_word(bytes: &[u8], at: usize) -> bool {
    match bytes[at - 1..] {
        // `token|izer`
        [_, b'a'..=b'z', ..] => true,
        // `TOKEN|Value`
        [b'A'..=b'Z', b'A'..=b'Z', b'a'..=b'z', ..] => false,
        // `TOKEN|IZER`
        [b'A'..=b'Z', b'A'..=b'Z', ..] => true,
        _ => false,
    }
}

/// How many of the first `bytes` can be part of a name.
fn name_length<'a>(bytes: impl Iterator<Item = &'a u8>) -> usize {
    let is_in_name =
        |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.');
    bytes.take(MAX_NAME_LENGTH).take_while(is_in_name).count()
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
        for (at, byte) in bytes.iter().enumerate() {
            if !byte.is_ascii_alphabetic() {
                continue;
            }
            let previous = if at > 0 { bytes[at - 1] } else { b' ' };
            let is_before_lower_case = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
            let is_camel_case_start = byte.is_ascii_uppercase()
                && (previous.is_ascii_lowercase() || is_before_lower_case);
            let starts_word = !previous.is_ascii_alphabetic() || is_camel_case_start;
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

    /// The name that says what a call does: `login` in `server.login`, and `hmac` in `hmac.new`.
    pub fn of_function(text: &str) -> Self {
        let mut parts = text
            .rsplit('.')
            .skip_while(|part| ["new", "New", "create", "of", "from"].contains(part));
        Self::new(parts.next().unwrap_or_default())
    }

    pub fn words(&self) -> impl DoubleEndedIterator<Item = &str> + Clone {
        self.words.split(' ')
    }

    pub fn is_upper_case(&self) -> bool {
        self.is_upper_case
    }

    /// Classifies the name by what it suggests about its value. Returns `None` if it does not
    /// suggest a secret.
    pub fn kind(&self) -> Option<NameKind> {
        let names = &LISTS.names;
        let mut words = self
            .words()
            .rev()
            .skip_while(|word| names.neutral.contains(word));
        let last = words.next()?;
        let previous = words.clone().next().unwrap_or_default();

        if last == "id" && ["secret", "session"].contains(&previous) {
            return Some(NameKind::Ambiguous);
        }
        let is_public_key = names.public.contains(previous) && last.starts_with("key");
        if names.about.contains(last) || names.public.contains(last) || is_public_key {
            return None;
        }
        // Helm charts take the name of a Secret under `existingSecret`.
        if previous == "existing" && last == "secret" {
            return None;
        }
        if last == "key" || last == "keys" {
            let is_constant = self.is_upper_case && !previous.is_empty();
            return Some(match previous {
                "secret" => NameKind::Password,
                _ if is_constant || names.key_kinds.contains(previous) => NameKind::Token,
                _ => NameKind::Ambiguous,
            });
        }
        if last == "phrase" || (previous == "pass" && ["word", "code"].contains(&last)) {
            return Some(NameKind::Password);
        }
        if let Some(kind) = word_kind(last) {
            return Some(kind);
        }

        // In `password_for_admin` the word that counts is not the last, which makes it less sure.
        match words.find_map(word_kind)? {
            NameKind::Password => Some(NameKind::Token),
            NameKind::Token | NameKind::Ambiguous => Some(NameKind::Ambiguous),
        }
    }

    /// The secret that a function of this name may be given.
    pub fn secret_argument(&self) -> Option<SecretArgument> {
        if self.words().any(|word| LISTS.names.logins.contains(word)) {
            Some(SecretArgument::Password)
        } else if self.words().any(|word| LISTS.names.ciphers.contains(word)) {
            Some(SecretArgument::Passphrase)
        } else if self
            .words()
            .any(|word| LISTS.names.key_users.contains(word))
        {
            Some(SecretArgument::Key)
        } else {
            None
        }
    }
}

fn word_kind(word: &str) -> Option<NameKind> {
    let names = &LISTS.names;
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| word.ends_with(ending));
    if names.password.contains(word)
        || (ends_in(&PASSWORD_ENDINGS) && !names.unrelated.contains(word))
    {
        return Some(NameKind::Password);
    }

    let is_key = word
        .strip_suffix("key")
        .is_some_and(|kind| names.key_kinds.contains(kind));
    if names.token.contains(word) || ends_in(&TOKEN_ENDINGS) || is_key {
        Some(NameKind::Token)
    } else if names.weak.contains(word) {
        Some(NameKind::Ambiguous)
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
        .skip_while(|word| *word == "key" || LISTS.names.neutral.contains(word));
    words
        .next()
        .is_some_and(|word| LISTS.names.public.contains(word))
}
