//! The hidden last line of each text that we post, by which we recognise it later.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::markdown::escape_quick_actions;
use crate::model::Severity;

const PREFIX: &str = "<!-- swisscheese ";
const SUFFIX: &str = " -->";
/// The length of a key, in hexadecimal digits.
const KEY_LENGTH: usize = 16;

/// Hidden data at the end of a posted text. Only the last line is parsed as a marker, so text that
/// we quote earlier in a comment cannot fake one.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Marker {
    /// Hashes that identify what the text contains: findings, comments, a result or a verdict.
    pub keys: Vec<String>,
    /// The finding's severity. Set only if the text is a single finding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub severity: Option<Severity>,
}

impl Marker {
    /// The marker at the end of `text`, if there is one.
    pub fn parse(text: &str) -> Option<Self> {
        let last_line = text.trim_end().lines().last()?;
        let json = last_line.strip_prefix(PREFIX)?.strip_suffix(SUFFIX)?;
        serde_json::from_str(json).ok()
    }

    /// Escapes any quick actions in `text`, and appends the marker. Call this last, since a later
    /// edit could reintroduce a quick action.
    pub fn append_to(&self, text: &str, has_quick_actions: bool) -> String {
        // GitLab drops carriage returns before it looks for quick actions, so we do too.
        let mut text = text.replace('\r', "");
        if has_quick_actions {
            text = escape_quick_actions(&text);
        }
        let json = serde_json::to_string(self).unwrap_or_default();
        match text.trim_end() {
            "" => format!("{PREFIX}{json}{SUFFIX}"),
            text => format!("{text}\n\n{PREFIX}{json}{SUFFIX}"),
        }
    }
}

pub fn without_marker(text: &str) -> &str {
    if Marker::parse(text).is_some()
        && let Some((before, _)) = text.rsplit_once(PREFIX)
    {
        return before.trim_end();
    }
    text
}

/// A key for a marker: a short hash of the JSON of `value`.
pub fn hash_key(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).unwrap_or_default();
    let mut digits = format!("{:x}", Sha256::digest(json));
    digits.truncate(KEY_LENGTH);
    digits
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::forge::markdown::code_block;

    #[test]
    fn only_the_last_line_is_a_marker() {
        let [fake, real] = ["fake", "real"].map(|key| Marker {
            keys: vec![key.into()],
            severity: None,
        });
        let text = real.append_to(&code_block("", &fake.append_to("", false)), false);
        assert_eq!(Marker::parse(&text), Some(real));
        assert_eq!(Marker::parse(without_marker(&text)), None);
    }
}
