//! What a pack has learned from past reviews: findings worth making, and findings that are known to
//! be wrong.

use serde::Deserialize;
use toml::Spanned;

use super::rules::Pattern;
use super::{PackFolder, Provenance, Reach};
use crate::config::ConfigError;
use crate::model::{Category, Severity};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Example {
    pub severity: Severity,
    pub category: Category,
    #[serde(default)]
    pub code: String,
    pub claim: String,
    #[serde(default)]
    pub evidence: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FalsePositive {
    pub id: String,
    /// What reviewers are told.
    pub text: String,
    claim: Pattern<true>,
    code: Option<Pattern>,
    /// Spares a finding, if its claim or its code has it.
    unless: Option<Pattern<true>>,
    #[serde(default)]
    paths: Reach,
}

impl FalsePositive {
    pub fn matches(&self, path: &str, claim: &str, code: &str) -> bool {
        self.paths.holds(path)
            && self.claim.is_in(claim)
            && self.code.as_ref().is_none_or(|pattern| pattern.is_in(code))
            && !self
                .unless
                .as_ref()
                .is_some_and(|pattern| pattern.is_in(claim) || pattern.is_in(code))
    }

    /// All that decides what it mutes.
    pub fn signature(&self) -> String {
        let (code, unless) = (
            self.code.as_ref().map(Pattern::source),
            self.unless.as_ref().map(Pattern::source),
        );
        format!(
            "{} {} {code:?} {unless:?} {:?}",
            self.text,
            self.claim.source(),
            self.paths.words
        )
    }

    fn fault(&self) -> Option<String> {
        let faults = [
            self.claim.fault(),
            self.code.as_ref().and_then(Pattern::fault),
            self.unless.as_ref().and_then(Pattern::fault),
        ];
        let mutes_all = || {
            self.claim
                .is_in("")
                .then(|| "`claim` matches every finding".into())
        };
        faults.into_iter().flatten().next().or_else(mutes_all)
    }
}

pub fn examples(folder: &PackFolder) -> Result<Vec<Example>, ConfigError> {
    #[derive(Default, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    struct File {
        example: Vec<Example>,
    }
    folder
        .read("examples.toml")?
        .map_or(Ok(Vec::new()), |document| {
            Ok(document.toml::<File>()?.example)
        })
}

pub fn false_positives(folder: &PackFolder) -> Result<Vec<FalsePositive>, ConfigError> {
    #[derive(Default, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    struct File {
        false_positive: Vec<Spanned<FalsePositive>>,
    }
    let Some(document) = folder.read("false-positives.toml")? else {
        return Ok(Vec::new());
    };
    let checked = |entry: Spanned<FalsePositive>| {
        // Tests hold the shipped ones, which then need no compiling until a finding comes.
        match (folder.provenance != Provenance::Shipped)
            .then(|| entry.get_ref().fault())
            .flatten()
        {
            Some(fault) => Err(document.fault(entry.span().start, fault, "mend that pattern")),
            None => Ok(entry.into_inner()),
        }
    };
    document
        .toml::<File>()?
        .false_positive
        .into_iter()
        .map(checked)
        .collect()
}
