//! Hides e-mail addresses in what comes from commits and pull requests.
//!
//! In code an address stays, since it may be the very thing under review.

use std::sync::LazyLock;

use regex::Regex;

use super::placeholder::PLACEHOLDER;

static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"[^\s<>()"'`,;:@]+@(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,}"#)
        .expect("the pattern is valid")
});

/// Replaces each e-mail address in `text` with a placeholder.
pub fn without_addresses(text: &str) -> String {
    if !text.contains('@') {
        return text.to_owned();
    }
    ADDRESS.replace_all(text, PLACEHOLDER).into_owned()
}
