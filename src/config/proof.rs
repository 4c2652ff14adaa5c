//! The `[proof]` settings: when findings are reproduced, and what a reproduction may use.
//!
//! They name programs, hosts and folders, so only the user's own file has them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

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
    /// Returns the settings for the repository that is known by these names.
    pub fn for_repository(&self, names: &[String]) -> ProofSettings {
        let mut own = Self::default();
        for (name, table) in &self.repository {
            if names.iter().any(|known| known.eq_ignore_ascii_case(name)) {
                own = table.clone();
            }
        }
        let general = self.clone();
        let max_findings = own.max_findings.or(general.max_findings);
        let timeout = own.timeout.or(general.timeout);
        ProofSettings {
            mode: own.mode.or(general.mode).unwrap_or(ProofMode::Auto),
            max_findings: max_findings.map_or(DEFAULT_MAX_FINDINGS, |count| count.0),
            timeout_seconds: timeout.map_or(DEFAULT_TIMEOUT_SECONDS, |seconds| seconds.0),
            setup: own.setup.or(general.setup).unwrap_or_default(),
            hosts: own.hosts.or(general.hosts).unwrap_or_default(),
            read: own.read.or(general.read).unwrap_or_default(),
            test: own.test.or(general.test).unwrap_or_default(),
        }
    }
}
