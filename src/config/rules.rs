//! The format of a pack's `rules.toml`. `docs/rules.md` describes it.

use std::sync::OnceLock;

use regex::{Regex, RegexBuilder};
use serde::Deserialize;

use crate::contract::{Category, Severity, words};
use crate::syntax::{Language, Region};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RuleFile {
    pub rule: Vec<Rule>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub id: String,
    pub severity: Severity,
    pub category: Category,
    /// `{}` stands for what was found, where the finder names it.
    pub claim: String,
    pub evidence: String,
    #[serde(default)]
    pub finds: Finder,
    #[serde(default)]
    pub tests: Tests,
    /// For `fewer`: the `removed` rule whose hunks explain a loss, and are left out.
    pub apart_from: Option<String>,
    #[serde(default, rename = "check")]
    pub checks: Vec<Check>,
}

words!(
    /// How a rule reads the change.
    #[derive(Default)]
    Finder {
        /// A match on a line that is new, and not just moved.
        #[default]
        Added,
        /// A match that was removed, whose first group comes back nowhere and is not replaced.
        Removed,
        /// Fewer matches than before, in a hunk, in its file and in the whole change.
        Fewer,
        /// What redaction would hide.
        Secret,
    }
);

words!(
    /// Whether a rule applies to test files.
    #[derive(Default)]
    Tests { #[default] Include, Skip, Only }
);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// Empty for every language.
    #[serde(default)]
    pub languages: Vec<Language>,
    pub pattern: Pattern,
    /// Excuses a match if it is found on the same lines.
    pub unless: Option<Pattern>,
    /// Excuses a match if it is found anywhere in the hunk.
    pub unless_near: Option<Pattern>,
    /// Where on its line a match may start. Empty for anywhere.
    #[serde(default = "in_code")]
    pub within: Vec<Region>,
}

fn in_code() -> Vec<Region> {
    vec![Region::Code]
}

/// A regular expression over lines. It is compiled at first use, since most are for languages that a change lacks.
#[derive(Debug, Deserialize)]
#[serde(from = "String")]
pub struct Pattern {
    source: String,
    compiled: OnceLock<Result<Regex, regex::Error>>,
}

impl From<String> for Pattern {
    fn from(source: String) -> Self {
        Self { source, compiled: OnceLock::new() }
    }
}

impl Pattern {
    pub fn regex(&self) -> Result<&Regex, regex::Error> {
        // Unicode word boundaries would take the slow engine on any text that is not ASCII.
        let compile = || RegexBuilder::new(&self.source.replace(r"\b", r"(?-u:\b)")).multi_line(true).build();
        self.compiled.get_or_init(compile).as_ref().map_err(Clone::clone)
    }
}
