//! Which hooks the user has installed, for which repositories, and whom they agreed to pay.
//!
//! It is a file of its own, so that a hook that fires in any other repository ends without opening
//! the store.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::files;
use super::kind::HookKind;
use crate::config::Folders;
use crate::git::Repo;
use crate::model::UserError;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Registry {
    pub hooks: Vec<InstalledHook>,
    /// What we added to each file beside the hook itself. Several repositories share one file.
    pub(super) additions: BTreeMap<PathBuf, Additions>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct InstalledHook {
    pub kind: HookKind,
    /// The git folder that all work trees of the repository share.
    pub(super) repository: PathBuf,
    /// The settings file or the script that starts the hook.
    pub file: PathBuf,
    pub(super) program: PathBuf,
    pub(super) installed_at: i64,
    /// The last commit of the default branch when the hook was first installed, if it had any.
    pub(super) start: Option<String>,
    /// The same for the last time that it was installed.
    pub(super) latest_start: Option<String>,
    /// The detected agents that the hook may run, and who pays for each.
    pub(super) payers: BTreeMap<String, String>,
}

/// What has to go with the hook, for the file to be as it was.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Additions {
    pub has_new_folder: bool,
    pub has_new_file: bool,
    /// How many of the three levels around an agent's hook were there: the outer object, `hooks`
    /// and `Stop`.
    pub existing_levels: usize,
    /// The white space in the innermost of these, or in the file, if it held nothing else.
    pub blank: String,
    /// The text that keeps a new script out of `git status`, and the file that it was added to.
    pub exclusion: Option<(PathBuf, String)>,
}

impl InstalledHook {
    pub fn repository_name(&self) -> String {
        let path = self.repository.display().to_string();
        path.trim_end_matches("/.git").to_owned()
    }

    pub(super) fn is_for(&self, kind: HookKind, repo: &Repo) -> bool {
        self.kind == kind && self.repository == repo.common_dir
    }
}

impl Registry {
    pub fn load(folders: &Folders) -> Result<Self, UserError> {
        files::read_note(&Self::path(folders))
    }

    pub(super) fn save(&self, folders: &Folders) -> Result<(), UserError> {
        files::write_note(&Self::path(folders), self)
    }

    pub(super) fn path(folders: &Folders) -> PathBuf {
        files::folder(folders).join("installed.json")
    }

    pub fn find(&self, kind: HookKind, repo: &Repo) -> Option<&InstalledHook> {
        self.hooks.iter().find(|hook| hook.is_for(kind, repo))
    }

    /// Whether `folder` is in the main work tree of a repository with this hook. It needs no git.
    pub(super) fn covers(&self, kind: HookKind, folder: &Path) -> bool {
        let mut hooks = self.hooks.iter();
        hooks.any(|hook| hook.kind == kind && folder.starts_with(hook.repository_name()))
    }

    pub(super) fn users_of(&self, file: &Path) -> Vec<&InstalledHook> {
        self.hooks.iter().filter(|hook| hook.file == file).collect()
    }
}
