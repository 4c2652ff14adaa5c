//! A pack's `rules.toml`: the patterns that the built-in `rules` reviewer looks for.
//! `docs/rules.md` describes the format.

use serde::Deserialize;

use super::folder::{PackFolder, Provenance};
use super::pattern::Pattern;
use crate::config::ConfigError;
use crate::model::{Category, Severity, words};
use crate::syntax::{Language, Region};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    rule: Vec<toml::Spanned<Rule>>,
}

pub fn read(folder: &PackFolder) -> Result<Vec<Rule>, ConfigError> {
    let Some(document) = folder.read("rules.toml")? else {
        return Ok(Vec::new());
    };
    let mut rules = Vec::new();
    for entry in document.parse_toml::<File>()?.rule {
        // Tests check the shipped patterns, so those need not be compiled until they are used.
        if folder.provenance != Provenance::Shipped
            && let Err(problem) = entry.get_ref().validate()
        {
            return Err(document.error_at(entry.span().start, problem, "correct that pattern"));
        }
        rules.push(Rule {
            pack: folder.id.clone(),
            ..entry.into_inner()
        });
    }
    Ok(rules)
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub id: String,
    #[serde(skip)]
    pub pack: String,
    pub severity: Severity,
    pub category: Category,
    /// The finding's claim. `{}` is replaced by the name of what was found, if the finder gives
    /// one.
    pub claim: String,
    pub evidence: String,
    #[serde(default)]
    pub finds: Finder,
    #[serde(default)]
    pub tests: Tests,
    /// Used only with `finds = "fewer"`: the id of a `removed` rule. Hunks in which that rule loses
    /// matches are skipped, so a deleted test is not also reported for its lost assertions.
    pub apart_from: Option<String>,
    #[serde(default, rename = "check")]
    pub checks: Vec<Check>,
}

impl Rule {
    /// Returns a string of every field that affects what the rule reports. Stored hashes are
    /// computed from it, so its format must not change.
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
        let checks: String = self.checks.iter().map(Check::signature).collect();
        format!("{id}{severity}{category}{claim}{finds}{tests}{apart_from:?}{checks}")
    }

    fn validate(&self) -> Result<(), String> {
        for check in &self.checks {
            check.pattern.validate()?;
            for pattern in check.unless.iter().chain(&check.unless_near) {
                pattern.validate()?;
            }
        }
        Ok(())
    }
}

words!(
    /// How a rule reads the change.
    #[derive(Default)]
    Finder {
        /// A match on a line that is new, and not just moved.
        #[default]
        Added,
        /// A match that was removed and not replaced, and whose first capture group (such as a
        /// test's name) is not added anywhere else.
        Removed,
        /// Fewer matches than before, in a hunk, in its file and in the whole change.
        Fewer,
        /// A secret, as detected by redaction.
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
    /// The languages that this check applies to. Empty means all of them.
    #[serde(default)]
    pub languages: Vec<Language>,
    pub pattern: Pattern,
    /// A match is ignored if this is found on the same lines.
    pub unless: Option<Pattern>,
    /// A match is ignored if this is found anywhere in the hunk.
    pub unless_near: Option<Pattern>,
    /// Where on its line a match may start. Empty for anywhere.
    #[serde(default = "in_code")]
    pub within: Vec<Region>,
}

impl Check {
    fn signature(&self) -> String {
        let exceptions =
            [&self.unless, &self.unless_near].map(|pattern| pattern.as_ref().map(Pattern::source));
        format!(
            "{}{exceptions:?}{:?}{:?}",
            self.pattern.source(),
            self.languages,
            self.within
        )
    }
}

fn in_code() -> Vec<Region> {
    vec![Region::Code]
}
