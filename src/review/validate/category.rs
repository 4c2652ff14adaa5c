//! Maps whatever category a reviewer has written to a known one.
//!
//! A category only sorts findings, so no finding is rejected for having an unknown one.

use crate::model::Category;

/// The minimum length of a word that counts as an abbreviation, such as "perf" for "performance".
const MIN_ABBREVIATION_BYTES: usize = 4;

/// Prefixes of other names for security. These must be recognised, because security findings are
/// never muted.
const SECURITY_PREFIXES: [&str; 14] = [
    "sec",
    "vuln",
    "inject",
    "sqli",
    "xss",
    "csrf",
    "ssrf",
    "rce",
    "cwe",
    "auth",
    "access",
    "permission",
    "crypto",
    "privacy",
];

/// The built-in or `extra` category that is closest to the `written` one.
pub fn closest<'a>(written: &str, extra: &'a [Category]) -> &'a str {
    let known = || {
        Category::BUILT_IN
            .into_iter()
            .chain(extra.iter().map(Category::as_str))
    };
    let words = || written.split(|c: char| !c.is_alphanumeric());
    // An exact name: "style".
    if let Some(name) = known().find(|name| *name == written) {
        return name;
    }
    // A name among other words: "code-style".
    if let Some(name) = known().find(|name| words().any(|word| word == *name)) {
        return name;
    }
    // Another word for security: "sql-injection".
    if words().any(|word| {
        SECURITY_PREFIXES
            .iter()
            .any(|prefix| word.starts_with(prefix))
    }) {
        return Category::SECURITY;
    }
    // An abbreviation or a plural: "perf", "tests".
    let abbreviations: Vec<&str> = words()
        .map(|word| word.trim_end_matches('s'))
        .filter(|word| word.len() >= MIN_ABBREVIATION_BYTES)
        .collect();
    known()
        .find(|name| {
            abbreviations
                .iter()
                .any(|abbreviation| name.starts_with(abbreviation))
        })
        .unwrap_or(Category::CORRECTNESS)
}
