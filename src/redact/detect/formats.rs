//! Finds the secrets that have a vendor's prefix or a shape of their own.
//!
//! One pass over the text finds every prefix, and also the keywords that tell which regular
//! expressions are worth running.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::Regex;

use super::lists::{LISTS, Token};
use super::secret::{Basis, Secret};
use super::values;

/// What a match of the first pass is.
enum Keyword {
    /// The prefix of this kind of token.
    Prefix(&'static Token),
    /// A keyword which suggests that the pattern with this index may match.
    Pattern(usize),
}

struct Matcher {
    searcher: AhoCorasick,
    /// One for each pattern of `searcher`.
    keywords: Vec<Keyword>,
    /// One regex per pattern, compiled on first use.
    regexes: Vec<OnceLock<Regex>>,
}

static MATCHER: LazyLock<Matcher> = LazyLock::new(|| {
    let mut texts = Vec::new();
    let mut keywords = Vec::new();
    for token in &LISTS.tokens {
        for prefix in token.prefixes.iter() {
            texts.push(prefix);
            keywords.push(Keyword::Prefix(token));
        }
    }
    for (index, pattern) in LISTS.patterns.iter().enumerate() {
        for sign in pattern.signs.iter() {
            texts.push(sign);
            keywords.push(Keyword::Pattern(index));
        }
    }

    let searcher = AhoCorasick::builder()
        .kind(Some(AhoCorasickKind::DFA))
        .build(texts)
        .expect("the keywords are few");
    let regexes = LISTS.patterns.iter().map(|_| OnceLock::new()).collect();
    Matcher {
        searcher,
        keywords,
        regexes,
    }
});

pub fn find(text: &str) -> Vec<Secret> {
    let mut secrets = Vec::new();
    let mut may_match = vec![false; LISTS.patterns.len()];
    // Skip prefixes inside the previous token, to avoid scanning the same text again.
    let mut token_end = 0;
    for found in MATCHER.searcher.find_overlapping_iter(text) {
        match MATCHER.keywords[found.pattern().as_usize()] {
            Keyword::Pattern(index) => may_match[index] = true,
            Keyword::Prefix(token) => {
                if found.start() < token_end || !starts_word(text, found.start()) {
                    continue;
                }
                let rest = token_characters(&text[found.end()..]);
                token_end = found.end() + rest.len();
                if rest.len() >= token.length && values::could_be_token(rest) {
                    secrets.push(token_secret(token, found.start()..token_end, rest));
                }
            }
        }
    }

    for (index, may_match) in may_match.into_iter().enumerate() {
        if may_match {
            find_by_pattern(text, index, &mut secrets);
        }
    }
    secrets
}

/// Builds the `Secret` for a token. `rest` is the token without its prefix.
fn token_secret(token: &'static Token, range: Range<usize>, rest: &str) -> Secret {
    let basis = if token.guess {
        Basis::Context
    } else {
        Basis::Format
    };
    Secret {
        name: &token.name,
        range,
        basis,
        should_report: !values::has_sample_marker(rest),
    }
}

fn find_by_pattern(text: &str, index: usize, secrets: &mut Vec<Secret>) {
    let pattern = &LISTS.patterns[index];
    let regex = MATCHER.regexes[index]
        .get_or_init(|| Regex::new(&pattern.regex).expect("the shipped patterns are valid"));

    for captures in regex.captures_iter(text) {
        let Some(found) = captures.name("value") else {
            continue;
        };
        let value = found.as_str();
        if pattern.guess && values::is_sample_or_reference(value) {
            continue;
        }

        let basis = if pattern.guess {
            Basis::Context
        } else {
            Basis::Format
        };
        let is_plausible = if pattern.guess {
            values::is_plausible(value)
        } else {
            !values::has_sample_marker(value)
        };
        secrets.push(Secret {
            name: &pattern.name,
            range: found.range(),
            basis,
            should_report: is_plausible,
        });
    }
}

/// Whether a word starts at `at`.
/// An escape such as `\n` or `%3D` ends a word too.
fn starts_word(text: &str, at: usize) -> bool {
    match text.as_bytes()[..at] {
        [.., b'\\', _] | [.., b'%', _, _] | [] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}

/// The start of `text`, as far as it can be part of a token.
fn token_characters(text: &str) -> &str {
    let length = text
        .bytes()
        .take_while(|byte| byte.is_ascii_alphanumeric() || b"_-.+/=".contains(byte))
        .count();
    text[..length].trim_end_matches(['.', '/'])
}
