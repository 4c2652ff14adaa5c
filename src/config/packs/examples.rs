//! A pack's `examples.toml`: findings worth making, which show a model what is wanted.

use serde::Deserialize;

use super::folder::PackFolder;
use crate::config::ConfigError;
use crate::model::{Category, Severity};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    example: Vec<Example>,
}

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

pub fn read(folder: &PackFolder) -> Result<Vec<Example>, ConfigError> {
    match folder.read("examples.toml")? {
        Some(document) => Ok(document.parse_toml::<File>()?.example),
        None => Ok(Vec::new()),
    }
}
