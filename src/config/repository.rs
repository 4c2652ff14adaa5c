//! What a repository says about its own review. It is read from the base, so a change cannot
//! rewrite its own rules.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{ConfigError, Document, PathPattern};
use crate::git::Repo;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RepositorySettings {
    pub exclude: Vec<PathPattern>,
    /// Packs that every reviewer gets in addition to its own.
    pub packs: Vec<String>,
    /// Files that count as `CONVENTIONS.md` does.
    pub conventions: Vec<String>,
}

impl RepositorySettings {
    pub const FILE: &str = ".swisscheese.toml";

    pub fn load(repo: &Repo, commit: &str) -> Result<Self, ConfigError> {
        let file = format!("{} (as of the base)", Self::FILE);
        match repo.file_at(commit, Self::FILE) {
            Ok(Some(bytes)) => Document::new(file, &bytes).parse_toml(),
            Ok(None) => Ok(Self::default()),
            Err(error) => Err(ConfigError::Unreadable {
                file,
                source: std::io::Error::other(error),
            }),
        }
    }
}
