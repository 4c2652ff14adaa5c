//! The YAML at the top of a `PACK.md`.
//!
//! Front matter that is misplaced or not closed is an error. If it were read as instructions, the
//! pack would vouch for categories that it does not look at.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::file_filter::FileFilter;
use crate::config::suggestion::unknown_key_hint;
use crate::config::{ConfigError, Document};
use crate::model::{Category, Severity, one_line};

const FENCE: &str = "---";
const KEYS: [&str; 5] = [
    "name",
    "categories",
    "applies_to",
    "severity_ladder",
    "tool_allowlist",
];

static CLOSING_FENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^---[ \t]*$").expect("the pattern is valid"));
/// Matches front matter that is not at the top of the file, or is fenced as TOML (`+++`).
static MISPLACED: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"(?m)^(?:---|\+\+\+)[ \t]*\n(?:\w.*\n)*?",
        r"(?:categories|applies_to|severity_ladder|tool_allowlist)\s*[:=]",
    );
    Regex::new(pattern).expect("the pattern is valid")
});

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FrontMatter {
    pub name: Option<String>,
    pub categories: Option<Vec<Category>>,
    pub applies_to: Option<FileFilter>,
    pub severity_ladder: Option<BTreeMap<Severity, String>>,
    pub tool_allowlist: Option<Vec<String>>,
}

/// Returns the front matter, and the offset at which the body starts.
pub fn parse(document: &Document) -> Result<(FrontMatter, usize), ConfigError> {
    let text = &document.text;
    let start = text.len() - text.trim_start().len();
    if !text[start..].starts_with(FENCE) {
        if let Some(misplaced) = MISPLACED.find(text) {
            return Err(document.error_at(
                misplaced.start(),
                "this front matter would be read as instructions",
                "begin the file with it, as YAML between two lines of ---",
            ));
        }
        return Ok((FrontMatter::default(), 0));
    }

    let yaml_start = start + FENCE.len();
    let Some(closing_fence) = CLOSING_FENCE.find_at(text, yaml_start) else {
        return Err(document.error_at(
            start,
            "the front matter has no end",
            "close it with a line of ---",
        ));
    };
    let yaml = &text[yaml_start..closing_fence.start()];
    match serde_saphyr::from_str::<Option<FrontMatter>>(yaml) {
        Ok(front_matter) => Ok((front_matter.unwrap_or_default(), closing_fence.end())),
        Err(error) => Err(yaml_error(document, yaml_start, &error)),
    }
}

/// Converts a YAML error, translating its line number from the front matter to the whole file.
fn yaml_error(document: &Document, yaml_start: usize, error: &serde_saphyr::Error) -> ConfigError {
    let line = error
        .location()
        .map_or(1, |location| location.line() as usize);
    let earlier_lines = document.text[yaml_start..]
        .split_inclusive('\n')
        .take(line.saturating_sub(1));
    let offset = yaml_start + earlier_lines.map(str::len).sum::<usize>();

    let message = error.without_snippet().to_string();
    let message = message.split(" at line ").next().unwrap_or_default();
    if let Some(rest) = message.strip_prefix("unknown field `")
        && let Some(key) = rest.split('`').next()
    {
        return document.error_at(
            offset,
            format!("unknown key `{key}`"),
            unknown_key_hint(key, &KEYS),
        );
    }
    document.error_at(
        offset,
        one_line(message, usize::MAX),
        "correct the front matter; lists are written [a, b]",
    )
}
