//! What every command starts from: the global options, and where the user's files are.

use std::path::PathBuf;

use super::output;
use crate::config::{Config, Folders};
use crate::forge::Forges;
use crate::git::Repo;
use crate::model::{UserError, printable};
use crate::store::{Store, StoreError};

pub struct Context {
    /// The folder to work in. With `-C`, this differs from the process's working directory.
    pub cwd: PathBuf,
    pub folders: Folders,
    pub verbose: bool,
}

impl Context {
    pub fn new(directory: Option<PathBuf>, verbose: bool) -> Result<Self, UserError> {
        let directory = directory.unwrap_or_else(|| ".".into());
        // The added `.` makes this fail for a file.
        let cwd = directory.join(".").canonicalize().map_err(|error| {
            UserError::usage(
                format!("cannot enter {}: {error}", directory.display()),
                "name a folder that exists",
            )
            .with_source(error)
        })?;
        Ok(Self {
            cwd,
            folders: Folders::locate()?,
            verbose,
        })
    }

    /// Reads the user's settings.
    pub fn config(&self) -> Result<Config, UserError> {
        Ok(Config::load(&self.folders.config_file())?)
    }

    pub fn open_store(&self) -> Result<Store, StoreError> {
        Store::open(&self.folders.data)
    }

    /// Takes back a patch that a killed process has left half written, before any command reads
    /// those files.
    pub fn recover_patch(&self) -> Result<(), UserError> {
        if Store::has_unfinished_patch(&self.folders.data)
            && let Some(root) = self.open_store()?.applied_patches()?.recover()?
        {
            output::print_stderr(&printable(&format!(
                "Swisscheese was stopped while it changed files in {}. None is left half done.",
                root.display()
            )));
        }
        Ok(())
    }

    /// Clients for the forges, which print their notices on stderr.
    pub fn forges(&self, config: &Config) -> Forges {
        Forges::new(config, &self.folders, output::print_stderr)
    }

    pub fn has_remotes(&self) -> bool {
        Repo::discover(&self.cwd).is_ok_and(|repo| !repo.remotes().is_empty())
    }
}
