//! Finds the secrets that have a vendor's prefix or a shape of their own.

use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::Regex;

use super::lists::{LISTS, Token};
use super::secrets::{Basis, Secret};
use super::values;

enum Sign {
    Prefix(&'static Token),
    /// Of the pattern with this number.
    Pattern(usize),
}

/// One search finds every prefix, and tells which patterns are worth trying.
struct Signs {
    search: AhoCorasick,
    meanings: Vec<Sign>,
    /// Each is compiled when it is first needed.
    regexes: Vec<OnceLock<Regex>>,
}

static SIGNS: LazyLock<Signs> = LazyLock::new(|| {
    let mut signs = Vec::new();
    for token in &LISTS.tokens {
        signs.extend(
            token
                .prefixes
                .iter()
                .map(|prefix| (prefix, Sign::Prefix(token))),
        );
    }
    for (number, pattern) in LISTS.patterns.iter().enumerate() {
        signs.extend(
            pattern
                .signs
                .iter()
                .map(|sign| (sign, Sign::Pattern(number))),
        );
    }
    let (texts, meanings): (Vec<&str>, Vec<Sign>) = signs.into_iter().unzip();
    let search = AhoCorasick::builder()
        .kind(Some(AhoCorasickKind::DFA))
        .build(texts)
        .expect("the signs are few");
    Signs {
        search,
        meanings,
        regexes: LISTS.patterns.iter().map(|_| OnceLock::new()).collect(),
    }
});

pub fn find(text: &str) -> Vec<Secret> {
    let mut secrets = Vec::new();
    let mut has_sign = vec![false; LISTS.patterns.len()];
    // The end of the last token that was looked at. A prefix inside it would have the same text
    // read again.
    let mut done = 0;
    for found in SIGNS.search.find_overlapping_iter(text) {
        match SIGNS.meanings[found.pattern().as_usize()] {
            Sign::Pattern(number) => has_sign[number] = true,
            Sign::Prefix(token) if found.start() >= done && starts_word(text, found.start()) => {
                let rest = token_characters(&text[found.end()..]);
                done = found.end() + rest.len();
                if rest.len() >= token.length && values::could_be_token(rest) {
                    let basis = if token.guess {
                        Basis::Context
                    } else {
                        Basis::Format
                    };
                    let is_plausible = !values::has_sample_sign(rest);
                    secrets.push(Secret {
                        name: &token.name,
                        range: found.start()..done,
                        basis,
                        is_plausible,
                    });
                }
            }
            Sign::Prefix(_) => {}
        }
    }
    for number in (0..has_sign.len()).filter(|number| has_sign[*number]) {
        find_by_pattern(text, number, &mut secrets);
    }
    secrets
}

fn find_by_pattern(text: &str, number: usize, secrets: &mut Vec<Secret>) {
    let pattern = &LISTS.patterns[number];
    let regex = SIGNS.regexes[number]
        .get_or_init(|| Regex::new(&pattern.regex).expect("the shipped patterns are valid"));
    for value in regex
        .captures_iter(text)
        .filter_map(|found| found.name("value"))
    {
        let (basis, is_plausible) = if !pattern.guess {
            (Basis::Format, !values::has_sample_sign(value.as_str()))
        } else if values::is_stand_in(value.as_str()) {
            continue;
        } else {
            (Basis::Context, values::is_plausible(value.as_str()))
        };
        secrets.push(Secret {
            name: &pattern.name,
            range: value.range(),
            basis,
            is_plausible,
        });
    }
}

/// An escape such as `\n` or `%3D` ends a word too.
fn starts_word(text: &str, at: usize) -> bool {
    match text.as_bytes()[..at] {
        [.., b'\\', _] | [.., b'%', _, _] | [] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}

fn token_characters(text: &str) -> &str {
    let length = text
        .bytes()
        .take_while(|byte| byte.is_ascii_alphanumeric() || b"_-.+/=".contains(byte))
        .count();
    text[..length].trim_end_matches(['.', '/'])
}
