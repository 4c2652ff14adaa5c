//! The regular expressions in packs. Each is compiled when it is first used, since most are for
//! languages that a change does not have.

use std::sync::OnceLock;

use regex::{Regex, RegexBuilder};
use serde::Deserialize;

use crate::model::one_line;

/// A regular expression in which `^` and `$` match at each line.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
pub struct Pattern<const IGNORE_CASE: bool = false> {
    source: String,
    compiled: OnceLock<Result<Regex, regex::Error>>,
}

impl<const IGNORE_CASE: bool> From<String> for Pattern<IGNORE_CASE> {
    fn from(source: String) -> Self {
        Self {
            source,
            compiled: OnceLock::new(),
        }
    }
}

impl<const IGNORE_CASE: bool> Pattern<IGNORE_CASE> {
    pub fn regex(&self) -> Result<&Regex, regex::Error> {
        self.compiled
            .get_or_init(|| self.compile())
            .as_ref()
            .map_err(Clone::clone)
    }

    fn compile(&self) -> Result<Regex, regex::Error> {
        // Unicode word boundaries would take the slow engine on any text that is not ASCII.
        RegexBuilder::new(&self.source.replace(r"\b", r"(?-u:\b)"))
            .multi_line(true)
            .case_insensitive(IGNORE_CASE)
            .build()
    }

    pub(super) fn source(&self) -> &str {
        &self.source
    }

    pub(super) fn is_match(&self, text: &str) -> bool {
        self.regex().is_ok_and(|regex| regex.is_match(text))
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        let Err(error) = self.regex() else {
            return Ok(());
        };
        // The earlier lines only repeat the pattern and point into it.
        let message = error.to_string();
        let reason = message
            .lines()
            .last()
            .unwrap_or_default()
            .trim_start_matches("error: ");
        let source = one_line(&self.source, usize::MAX);
        Err(format!(
            "`{source}` is not a valid regular expression: {reason}"
        ))
    }
}
