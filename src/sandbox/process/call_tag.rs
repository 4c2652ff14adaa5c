//! The tag in the environment of every reviewer process, by which it is found without a pid file.

use std::path::Path;

use sha2::{Digest, Sha256};

use crate::model::{ReviewerName, RunId, random_id};

pub const VARIABLE: &str = "SWISSCHEESE_CALL";

/// `namespace:run:reviewer:call`. The namespace stands for the data folder, so that one
/// installation does not see the processes of another.
#[derive(Clone, Debug)]
pub struct CallTag(String);

impl CallTag {
    pub fn new(data_folder: &Path, run: &RunId, reviewer: &ReviewerName) -> Self {
        let namespace = namespace(data_folder);
        Self(format!("{namespace}:{run}:{reviewer}:{}", new_call_id()))
    }

    /// The tag of a process that belongs to no run.
    pub fn for_probe() -> Self {
        Self(format!("probe:::{}", new_call_id()))
    }

    #[cfg(feature = "workers")]
    pub fn run(&self) -> RunId {
        self.0.split(':').nth(1).unwrap_or_default().into()
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }
}

fn new_call_id() -> String {
    format!("{}{}", std::process::id(), random_id('c'))
}

pub fn namespace(data_folder: &Path) -> String {
    // The folder need not exist yet.
    let folder = data_folder.canonicalize().unwrap_or(data_folder.into());
    let digest = Sha256::digest(folder.as_os_str().as_encoded_bytes());
    format!("{digest:x}")[..8].to_owned()
}

/// The tag of the process that has this folder in `/proc`. Returns None if it has no tag, has gone,
/// or belongs to another user.
pub fn of_process(proc_folder: &Path) -> Option<String> {
    let environment = std::fs::read(proc_folder.join("environ")).ok()?;
    let tag = environment
        .split(|byte| *byte == 0)
        .filter_map(|variable| str::from_utf8(variable).ok())
        .find_map(|variable| variable.strip_prefix(VARIABLE)?.strip_prefix('='))?;
    Some(tag.to_owned())
}
