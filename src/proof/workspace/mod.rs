//! All that is needed to run commands on one change. `prepare` makes it, and `turn` uses it.

mod prepare;
mod turn;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use turn::{CopyName, Job, Turn};

use self::turn::{Copies, SlowBuilds};
use super::command::Confinement;
use super::copies::{Files, Tree};
use super::toolchains::{BuildCache, GeneratedFiles, Toolchains};
use crate::config::ProofSettings;
use crate::model::{Change, ErrorKind, UserError};
use crate::redact::Redactor;
use crate::sandbox::process::TempFolder;
use crate::sandbox::{Requirements, Sandbox};

/// `setup` and the project's tests get this many times as long as a reproduction.
const LONG_COMMAND_FACTOR: u64 = 5;

/// What a runner is given.
pub struct Inputs {
    pub change: Arc<Change>,
    pub redactor: Arc<Redactor>,
    pub sandbox: Arc<Sandbox>,
    pub settings: ProofSettings,
    pub cache_folder: PathBuf,
}

impl Inputs {
    pub fn time_limit(&self) -> Duration {
        Duration::from_secs(self.settings.timeout_seconds)
    }

    pub fn long_time_limit(&self) -> Duration {
        Duration::from_secs(
            self.settings
                .timeout_seconds
                .saturating_mul(LONG_COMMAND_FACTOR),
        )
    }
}

pub struct Workspace {
    pub inputs: Arc<Inputs>,
    pub head: Arc<Tree>,
    pub base: Arc<Tree>,
    pub toolchains: Toolchains,
    generated: GeneratedFiles,
    /// What `setup` has added to the code.
    setup_files: Files,
    /// The links in each copy's home.
    home_files: Files,
    tools: Tools,
    build_cache: BuildCache,
    slow_builds: SlowBuilds,
    copies: Arc<tokio::sync::Mutex<Copies>>,
    temp_folder: Arc<TempFolder>,
}

/// The programs that commands can start, and all else that they can read.
struct Tools {
    /// Has a link to each toolchain's programs.
    folder: PathBuf,
    search_path: Vec<PathBuf>,
    requirements: Requirements,
}

impl Tools {
    fn confinement<'a>(&'a self, inputs: &'a Inputs, temp: &'a TempFolder) -> Confinement<'a> {
        Confinement {
            sandbox: &inputs.sandbox,
            requirements: self.requirements.clone(),
            temp_folder: temp.path(),
            tools: &self.folder,
        }
    }
}

impl Workspace {
    /// The command that runs the project's own tests, and a changed file that it is about.
    pub fn test_command(&self) -> Option<(Vec<String>, String)> {
        let files = self.inputs.change.files.iter();
        let paths: Vec<&str> = files.map(|file| file.path.as_str()).collect();
        let detected = self.toolchains.test_command(&self.head, &paths);
        let configured = &self.inputs.settings.test;
        if configured.is_empty() {
            return detected.map(|(command, focus)| (command, focus.to_owned()));
        }
        let focus = detected.map(|(_, focus)| focus).or(paths.first().copied());
        Some((configured.clone(), focus.unwrap_or_default().to_owned()))
    }
}

/// Does `work`, which blocks, on a thread that is meant for that.
pub async fn in_background<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, UserError> {
    tokio::task::spawn_blocking(work).await.map_err(|error| {
        UserError::system("the work on a copy of the code failed", error, "try again")
            .with_kind(ErrorKind::Internal)
    })
}
