//! A pack's `false-positives.toml`: findings that are known to be wrong. They are listed in the
//! prompt, and a finding that still matches one is muted.

use serde::Deserialize;
use toml::Spanned;

use super::file_filter::FileFilter;
use super::folder::{PackFolder, Provenance};
use super::pattern::Pattern;
use crate::config::ConfigError;

type CaseInsensitivePattern = Pattern<true>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    false_positive: Vec<Spanned<FalsePositive>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FalsePositive {
    pub id: String,
    /// The description that goes into the prompt.
    pub text: String,
    claim: CaseInsensitivePattern,
    code: Option<Pattern>,
    /// A finding is not muted if its claim or its code matches this.
    unless: Option<CaseInsensitivePattern>,
    #[serde(default)]
    pub paths: FileFilter,
}

impl FalsePositive {
    pub fn matches(&self, path: &str, claim: &str, code: &str) -> bool {
        self.paths.matches(path)
            && self.claim.is_match(claim)
            && self
                .code
                .as_ref()
                .is_none_or(|pattern| pattern.is_match(code))
            && !self.is_exception(claim, code)
    }

    fn is_exception(&self, claim: &str, code: &str) -> bool {
        self.unless
            .as_ref()
            .is_some_and(|pattern| pattern.is_match(claim) || pattern.is_match(code))
    }

    /// Returns a string of every field that affects what is muted. Stored hashes are computed from
    /// it, so its format must not change.
    pub fn signature(&self) -> String {
        let code = self.code.as_ref().map(Pattern::source);
        let unless = self.unless.as_ref().map(Pattern::source);
        format!(
            "{} {} {code:?} {unless:?} {:?}",
            self.text,
            self.claim.source(),
            self.paths.entries
        )
    }

    fn validate(&self) -> Result<(), String> {
        self.claim.validate()?;
        if let Some(pattern) = &self.code {
            pattern.validate()?;
        }
        if let Some(pattern) = &self.unless {
            pattern.validate()?;
        }
        if self.claim.is_match("") {
            return Err("`claim` matches every finding".into());
        }
        Ok(())
    }
}

pub fn read(folder: &PackFolder) -> Result<Vec<FalsePositive>, ConfigError> {
    let Some(document) = folder.read("false-positives.toml")? else {
        return Ok(Vec::new());
    };
    let mut entries = Vec::new();
    for entry in document.parse_toml::<File>()?.false_positive {
        // Tests check the shipped patterns, so those need not be compiled until a finding comes.
        if folder.provenance != Provenance::Shipped
            && let Err(problem) = entry.get_ref().validate()
        {
            return Err(document.error_at(entry.span().start, problem, "correct that pattern"));
        }
        entries.push(entry.into_inner());
    }
    Ok(entries)
}
