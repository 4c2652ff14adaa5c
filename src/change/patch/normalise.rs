//! Undoes what terminals and editors do to a patch when it is saved.

use std::sync::LazyLock;

use regex::Regex;

use super::git_format::GIT_HEADER;
use crate::change::error::ChangeError;
use crate::change::text::escape::escape;
use crate::encoding;

/// The text of a patch, without UTF-16, colours or CRLF throughout. The files
/// in it may each have an encoding of their own, so the result is [escaped](escape).
pub fn normalise(bytes: &[u8]) -> Result<String, ChangeError> {
    static COLOUR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*[mK]").expect("the pattern is valid"));
    let mut text = match encoding::utf16_of_document(bytes) {
        Some(utf16) => {
            let decoded = encoding::decode_as(bytes, utf16);
            if !decoded.is_exact {
                return Err(ChangeError::BrokenPatch(
                    "it starts as UTF-16, but is truncated or continues in another encoding".into(),
                ));
            }
            escape(decoded.text.as_bytes()).into_owned()
        }
        None => escape(bytes).trim_start_matches('\u{feff}').to_owned(),
    };
    // No line of a plain patch starts with a terminal escape, so a patch that only adds such
    // escapes to a file keeps them.
    if text.lines().any(|line| line.starts_with('\x1b')) {
        text = COLOUR.replace_all(&text, "").into_owned();
    }
    // In a patch of CRLF files the headers still end in a bare line feed.
    let mut headers = text
        .split('\n')
        .filter(|line| line.starts_with(GIT_HEADER) || line.starts_with("+++ "));
    if headers.next().is_some_and(|line| line.ends_with('\r')) {
        text = text.replace("\r\n", "\n");
    }
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    Ok(text)
}
