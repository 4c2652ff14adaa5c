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
    /// What every reviewer checks beside its own pack.
    pub packs: Vec<String>,
    /// Files that count as `CONVENTIONS.md` does.
    pub conventions: Vec<String>,
}

impl RepositorySettings {
    const FILE: &str = ".swisscheese.toml";

    pub fn at(repo: &Repo, commit: &str) -> Result<Self, ConfigError> {
        let file = format!("{} (as of the base)", Self::FILE);
        match repo.file_at(commit, Self::FILE) {
            Ok(bytes) => bytes.map_or(Ok(Self::default()), |bytes| {
                Document::new(file, &bytes).toml()
            }),
            Err(error) => Err(ConfigError::Unreadable {
                file,
                source: std::io::Error::other(error),
            }),
        }
    }
}
