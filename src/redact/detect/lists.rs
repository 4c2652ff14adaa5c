//! The words, prefixes and patterns by which secrets are known. They are kept in the security pack.

use std::collections::HashSet;
use std::sync::LazyLock;

use serde::Deserialize;

pub static LISTS: LazyLock<Lists> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../packs/security/secrets.toml"))
        .expect("the shipped lists are valid")
});

/// The contents of `packs/security/secrets.toml`, which documents each list.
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
    pub password: WordSet,
    pub token: WordSet,
    pub weak: WordSet,
    pub key_kinds: WordSet,
    pub neutral: WordSet,
    pub about: WordSet,
    pub unrelated: WordSet,
    pub logins: WordSet,
    pub ciphers: WordSet,
    pub key_users: WordSet,
    pub public: WordSet,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Values {
    pub sample_words: WordSet,
    pub sample_signs: WordSet,
    pub stop_words: WordSet,
    pub references: WordSet,
    pub algorithms: WordSet,
    pub public_prefixes: WordSet,
    pub public_hosts: WordSet,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Token {
    pub name: String,
    pub prefixes: WordSet,
    pub length: usize,
    #[serde(default)]
    pub guess: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pattern {
    pub name: String,
    pub signs: WordSet,
    pub regex: String,
    #[serde(default)]
    pub guess: bool,
}

/// A set that is written as one string, with white space between its members.
#[derive(Deserialize)]
#[serde(from = "String")]
pub struct WordSet(HashSet<String>);

impl From<String> for WordSet {
    fn from(text: String) -> Self {
        Self(text.split_whitespace().map(String::from).collect())
    }
}

impl WordSet {
    pub fn contains(&self, word: &str) -> bool {
        self.0.contains(word)
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub fn contains_prefix_of(&self, text: &str) -> bool {
        self.iter().any(|word| text.starts_with(word))
    }
}

#[cfg(test)]
mod tests {
    use regex::Regex;

    use super::*;

    #[test]
    fn every_shipped_pattern_compiles_and_names_its_value() {
        for pattern in &LISTS.patterns {
            let regex = Regex::new(&pattern.regex).unwrap();
            assert!(
                regex.capture_names().any(|name| name == Some("value")),
                "{}",
                pattern.name
            );
        }
    }
}
