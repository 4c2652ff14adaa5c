//! The `[proof]` settings: when findings are reproduced, and what a reproduction may use.
//!
//! They name programs, hosts and folders, so only the user's own file has them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::document::{ConfigError, Document};
use super::network::HostPattern;
use super::values::Positive;
use crate::model::words;

const DEFAULT_MAX_FINDINGS: u64 = 10;
const DEFAULT_TIMEOUT_SECONDS: u64 = 120;

words!(
    /// `auto` reproduces findings in your own changes, and in others' once you agree.
    ProofMode { Auto, Always, OnDemand, Off }
);

/// A key that a repository's table lacks comes from the `[proof]` table.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProofTable {
    pub mode: Option<ProofMode>,
    /// How many findings one run reproduces, worst first.
    pub max_findings: Option<Positive>,
    /// Seconds for one run of one reproduction.
    pub timeout: Option<Positive>,
    /// A command that installs the project's dependencies in the copy.
    pub setup: Option<Vec<String>>,
    /// The servers that `setup` may reach.
    pub hosts: Option<Vec<HostPattern>>,
    /// Further files and folders that `setup` and reproductions may read.
    pub read: Option<Vec<PathBuf>>,
    /// The command that runs the project's tests, before and after a fix.
    pub test: Option<Vec<String>>,
    /// The same keys for single repositories, such as "acme/shop".
    pub repository: BTreeMap<String, ProofTable>,
}

/// The settings that hold for one repository.
#[derive(Clone, Debug)]
pub struct ProofSettings {
    pub mode: ProofMode,
    pub max_findings: u64,
    pub timeout_seconds: u64,
    pub setup: Vec<String>,
    pub hosts: Vec<HostPattern>,
    pub read: Vec<PathBuf>,
    pub test: Vec<String>,
}

impl ProofTable {
    /// Checks what serde cannot.
    pub(super) fn validate(&self, document: &Document) -> Result<(), ConfigError> {
        for (name, table) in &self.repository {
            if !table.repository.is_empty() {
                return Err(document.error_at(
                    document.offset_of(name),
                    format!("the table of the repository `{name}` has a `repository` of its own"),
                    "give each repository one table, such as [proof.repository.\"acme/shop\"]",
                ));
            }
            table.validate(document)?;
        }
        for path in self.read.iter().flatten() {
            if !path.is_absolute() && !path.starts_with("~") {
                let path = path.display().to_string();
                return Err(document.error_at(
                    document.offset_of(&path),
                    format!("`read` under [proof] has the relative path `{path}`"),
                    "begin it with `/` or `~/`",
                ));
            }
        }
        Ok(())
    }

    /// Returns the settings for the repository that is known by these names. The first name that
    /// has a table counts.
    pub fn for_repository(&self, names: &[String]) -> ProofSettings {
        let table = names.iter().find_map(|known| {
            let mut tables = self.repository.iter();
            tables.find(|(name, _)| known.eq_ignore_ascii_case(name))
        });
        let own = table.map_or_else(Self::default, |(_, table)| table.clone());
        let general = self.clone();
        let max_findings = own.max_findings.or(general.max_findings);
        let timeout = own.timeout.or(general.timeout);
        let read = own.read.or(general.read).unwrap_or_default();
        ProofSettings {
            mode: own.mode.or(general.mode).unwrap_or(ProofMode::Auto),
            max_findings: max_findings.map_or(DEFAULT_MAX_FINDINGS, |count| count.0),
            timeout_seconds: timeout.map_or(DEFAULT_TIMEOUT_SECONDS, |seconds| seconds.0),
            setup: own.setup.or(general.setup).unwrap_or_default(),
            hosts: own.hosts.or(general.hosts).unwrap_or_default(),
            read: read.into_iter().map(expand_home).collect(),
            test: own.test.or(general.test).unwrap_or_default(),
        }
    }
}

fn expand_home(path: PathBuf) -> PathBuf {
    if let Ok(rest) = path.strip_prefix("~")
        && let Some(home) = std::env::home_dir()
    {
        return home.join(rest);
    }
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<ProofTable, ConfigError> {
        let document = Document::new("config.toml", text.as_bytes());
        let table: ProofTable = document.parse_toml()?;
        table.validate(&document)?;
        Ok(table)
    }

    #[test]
    fn a_repository_inside_a_repository_is_refused() {
        let error = parse("[repository.'a/b'.repository.'c/d']\ntimeout = 1").unwrap_err();
        assert!(error.to_string().contains("`a/b` has a `repository`"));
    }

    #[test]
    fn a_tilde_in_read_is_the_home() {
        let settings = parse("read = ['~/sdk']").unwrap().for_repository(&[]);
        assert_eq!(settings.read, [std::env::home_dir().unwrap().join("sdk")]);
    }

    #[test]
    fn the_first_name_with_a_table_counts() {
        let table = parse("[repository]\n'a/b'.timeout = 1\n'c/d'.timeout = 2").unwrap();
        let names = ["x/y", "A/B", "c/d"].map(String::from);
        assert_eq!(table.for_repository(&names).timeout_seconds, 1);
    }
}
