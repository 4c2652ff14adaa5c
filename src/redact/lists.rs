//! The words, prefixes and patterns by which secrets are known. They are kept in the security pack.

use std::collections::HashSet;
use std::sync::LazyLock;

use serde::Deserialize;

pub static LISTS: LazyLock<Lists> = LazyLock::new(|| {
    toml::from_str(include_str!("../../packs/security/secrets.toml"))
        .expect("the shipped lists are valid")
});

/// The file says what each list is for.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lists {
    pub names: Names,
    pub values: Values,
    #[serde(rename = "token")]
    pub tokens: Vec<Token>,
    #[serde(rename = "pattern")]
    pub patterns: Vec<Pattern>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Names {
    pub password: Words,
    pub token: Words,
    pub weak: Words,
    pub key_kinds: Words,
    pub neutral: Words,
    pub about: Words,
    pub unrelated: Words,
    pub logins: Words,
    pub ciphers: Words,
    pub key_users: Words,
    pub public: Words,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Values {
    pub sample_words: Words,
    pub sample_signs: Words,
    pub stop_words: Words,
    pub references: Words,
    pub algorithms: Words,
    pub public_prefixes: Words,
    pub public_hosts: Words,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Token {
    pub name: String,
    pub prefixes: Words,
    pub length: usize,
    #[serde(default)]
    pub guess: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pattern {
    pub name: String,
    pub signs: Words,
    pub regex: String,
    #[serde(default)]
    pub guess: bool,
}

/// A set that is written as one string, with white space between its members.
#[derive(Deserialize)]
#[serde(from = "String")]
pub struct Words(HashSet<String>);

impl From<String> for Words {
    fn from(text: String) -> Self {
        Self(text.split_whitespace().map(String::from).collect())
    }
}

impl Words {
    pub fn has(&self, word: &str) -> bool {
        self.0.contains(word)
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub fn has_prefix_of(&self, text: &str) -> bool {
        self.iter().any(|word| text.starts_with(word))
    }
}
