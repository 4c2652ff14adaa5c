//! The settings that say which pull requests `serve` and `watch` review without being asked.

use globset::{GlobBuilder, GlobMatcher};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::words;

words!(
    /// What becomes of a pull request whose author has no write access.
    Forks { Wait, Review }
);

/// An empty `authors`, `labels` or `target_branches` allows everything.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct QueueSettings {
    pub forks: Forks,
    pub authors: Vec<NamePattern>,
    pub skip_authors: Vec<NamePattern>,
    /// A pull request needs only one of these.
    pub labels: Vec<NamePattern>,
    pub skip_labels: Vec<NamePattern>,
    pub target_branches: Vec<NamePattern>,
    pub skip_target_branches: Vec<NamePattern>,
}

impl Default for QueueSettings {
    fn default() -> Self {
        Self {
            forks: Forks::Wait,
            authors: Vec::new(),
            skip_authors: Vec::new(),
            labels: Vec::new(),
            skip_labels: Vec::new(),
            target_branches: Vec::new(),
            skip_target_branches: Vec::new(),
        }
    }
}

/// A name in any letter case, in which `*` stands for any text. Other characters are literal, as
/// in `renovate[bot]`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct NamePattern(GlobMatcher);

impl TryFrom<String> for NamePattern {
    type Error = globset::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let parts: Vec<String> = text
            .to_lowercase()
            .split('*')
            .map(globset::escape)
            .collect();
        let glob = GlobBuilder::new(&parts.join("*"))
            .backslash_escape(false)
            .build()?;
        Ok(Self(glob.compile_matcher()))
    }
}

impl NamePattern {
    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name.to_lowercase())
    }
}
