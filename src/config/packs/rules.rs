//! The format of a pack's `rules.toml`. `docs/rules.md` describes it.

use std::sync::OnceLock;

use regex::{Regex, RegexBuilder};
use serde::Deserialize;

use super::{PackFolder, Provenance};
use crate::config::ConfigError;
use crate::model::{Category, Severity, words};
use crate::syntax::{Language, Region};

pub fn read(folder: &PackFolder) -> Result<Vec<Rule>, ConfigError> {
    #[derive(Default, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    struct File {
        rule: Vec<toml::Spanned<Rule>>,
    }
    let Some(document) = folder.read("rules.toml")? else {
        return Ok(Vec::new());
    };
    let checked = |rule: toml::Spanned<Rule>| {
        let checks = rule
            .get_ref()
            .checks
            .iter()
            .filter(|_| folder.provenance != Provenance::Shipped);
        let patterns = checks.flat_map(|check| {
            std::iter::once(&check.pattern)
                .chain(&check.unless)
                .chain(&check.unless_near)
        });
        match patterns.filter_map(Pattern::fault).next() {
            Some(fault) => Err(document.fault(rule.span().start, fault, "mend that pattern")),
            None => Ok(Rule {
                pack: folder.id.clone(),
                ..rule.into_inner()
            }),
        }
    };
    document
        .toml::<File>()?
        .rule
        .into_iter()
        .map(checked)
        .collect()
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub id: String,
    #[serde(skip)]
    pub pack: String,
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

impl Rule {
    /// All that decides what it reports.
    pub fn signature(&self) -> String {
        let Self {
            id,
            severity,
            category,
            claim,
            finds,
            tests,
            apart_from,
            ..
        } = self;
        let checks = self.checks.iter().map(|check| {
            let excuses = [&check.unless, &check.unless_near]
                .map(|pattern| pattern.as_ref().map(Pattern::source));
            format!(
                "{}{excuses:?}{:?}{:?}",
                check.pattern.source(),
                check.languages,
                check.within
            )
        });
        format!(
            "{id}{severity}{category}{claim}{finds}{tests}{apart_from:?}{}",
            checks.collect::<String>()
        )
    }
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
        /// A file that parsed, or is new, and does not parse now.
        Syntax,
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

/// A regular expression over lines. It is compiled at first use, since most are for languages that
/// a change lacks.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
pub struct Pattern<const ANY_CASE: bool = false> {
    source: String,
    compiled: OnceLock<Result<Regex, regex::Error>>,
}

impl<const ANY_CASE: bool> From<String> for Pattern<ANY_CASE> {
    fn from(source: String) -> Self {
        Self {
            source,
            compiled: OnceLock::new(),
        }
    }
}

impl<const ANY_CASE: bool> Pattern<ANY_CASE> {
    pub(super) fn source(&self) -> &str {
        &self.source
    }

    pub(super) fn is_in(&self, text: &str) -> bool {
        self.regex().is_ok_and(|regex| regex.is_match(text))
    }

    pub(super) fn fault(&self) -> Option<String> {
        let error = self.regex().err()?.to_string();
        let why = error
            .lines()
            .last()
            .unwrap_or_default()
            .trim_start_matches("error: ");
        Some(format!(
            "`{}` is no regular expression: {why}",
            crate::model::one_line(&self.source, 60)
        ))
    }

    pub fn regex(&self) -> Result<&Regex, regex::Error> {
        // Unicode word boundaries would take the slow engine on any text that is not ASCII.
        let compile = || {
            RegexBuilder::new(&self.source.replace(r"\b", r"(?-u:\b)"))
                .multi_line(true)
                .case_insensitive(ANY_CASE)
                .build()
        };
        self.compiled
            .get_or_init(compile)
            .as_ref()
            .map_err(Clone::clone)
    }
}
