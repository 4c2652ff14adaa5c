//! Finds secrets in text, by the patterns of the security pack.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::PLACEHOLDER;

#[derive(Deserialize)]
struct Patterns {
    secret: Vec<Kind>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Kind {
    name: String,
    pattern: String,
    #[serde(default)]
    guess: bool,
    /// Hide a guess even where its value does not look random.
    #[serde(default)]
    always_redact: bool,
}

static KINDS: LazyLock<Vec<(Kind, Regex)>> = LazyLock::new(|| {
    let patterns: Patterns =
        toml::from_str(include_str!("../../packs/security/secrets.toml")).expect("the shipped patterns are valid");
    let compile = |kind: Kind| (Regex::new(&kind.pattern).expect("the shipped patterns are valid"), kind);
    patterns.secret.into_iter().map(compile).map(|(pattern, kind)| (kind, pattern)).collect()
});

#[derive(Debug)]
pub struct Secret {
    /// What it is, with its article: "a GitHub token".
    pub name: &'static str,
    /// The value alone.
    pub range: Range<usize>,
    /// Whether it was found by its name, and not by a token's format.
    pub is_guess: bool,
    /// False for what is hidden to be safe, but is most likely a sample.
    pub is_plausible: bool,
}

/// The secrets in `text`, those of a known format first.
pub fn find_secrets(text: &str) -> Vec<Secret> {
    let mut secrets = Vec::new();
    for (kind, pattern) in KINDS.iter().filter(|(_, pattern)| pattern.is_match(text)) {
        for value in pattern.captures_iter(text).filter_map(|found| found.name("value").or(found.get(0))) {
            let random = !kind.guess || looks_random(value.as_str());
            if (random || kind.always_redact) && !value.as_str().contains(PLACEHOLDER) {
                let is_plausible = random && !is_sample(value.as_str());
                secrets.push(Secret { name: &kind.name, range: value.range(), is_guess: kind.guess, is_plausible });
            }
        }
    }
    secrets
}

/// Lines that look like the inside of a PEM block. A hunk can show those without the header that names them a key.
pub(super) fn key_material(text: &str) -> impl Iterator<Item = Range<usize>> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        let whole = r#"(?m)^[ \t"]*([A-Za-z0-9+/]{64,76})(?:\\n)?[ \t"+,\r]*$"#;
        let last = r"(?m)^[ \t]*([A-Za-z0-9+/=]{4,76})\r?\n[ \t]*-----END [A-Z ]*PRIVATE KEY";
        Regex::new(&format!("{whole}|{last}")).expect("the pattern is valid")
    });
    LINE.captures_iter(text).filter_map(|found| {
        let mixed = |line: &regex::Match| {
            line.as_str().contains(char::is_uppercase) && line.as_str().contains(char::is_lowercase)
        };
        found.get(1).filter(mixed).or(found.get(2)).map(|line| line.range())
    })
}

/// Tells a credential from a name, a path or a template.
fn looks_random(value: &str) -> bool {
    let is_template = ["${", "{{", "%(", "://"].iter().any(|sign| value.contains(sign));
    let is_name = value.split(['_', '-', '.', '/', ':']).count() > 1
        && value.split(['_', '-', '.', '/', ':']).all(|word| {
            let letters = word.trim_end_matches(|c: char| c.is_ascii_digit());
            word.len() - letters.len() <= 3 && letters.chars().all(char::is_alphabetic) && letters.len() < 16
        });
    let mixed = value.contains(char::is_alphabetic) && value.contains(|c: char| c.is_ascii_digit());
    mixed && !is_template && !is_name && !value.starts_with(['$', '{', '<'])
}

fn is_sample(value: &str) -> bool {
    const SIGNS: [&str; 9] = ["example", "xxxxx", "your", "dummy", "changeme", "fake", "sample", "000000", "123456"];
    // A long key spells a short word now and then by chance.
    value.len() < 120 && SIGNS.iter().any(|sign| value.to_lowercase().contains(sign))
}
