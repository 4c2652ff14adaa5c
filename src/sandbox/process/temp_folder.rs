//! A temporary folder that is removed even if we are killed while no program uses it.

use std::path::{Path, PathBuf};

use super::call_tag::CallTag;
use super::group::ProcessGroup;
use super::removal::remove_folder;
use crate::sandbox::private_temp_dir;

pub struct TempFolder {
    path: PathBuf,
    /// Has no member but its watchdog, which removes the folder.
    _group: ProcessGroup,
}

impl TempFolder {
    /// Makes a folder that only the user can enter. It needs a runtime.
    pub fn new() -> std::io::Result<Self> {
        let folder = private_temp_dir()?;
        let temp_folder = Self::at(folder.path().canonicalize()?)?;
        let _ = folder.keep();
        Ok(temp_folder)
    }

    /// Takes charge of the folder at `path`, which need not exist yet.
    pub fn at(path: PathBuf) -> std::io::Result<Self> {
        let group = ProcessGroup::new(&CallTag::for_probe(), std::slice::from_ref(&path))?;
        Ok(Self {
            path,
            _group: group,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for TempFolder {
    fn drop(&mut self) {
        if let Err(error) = remove_folder(&self.path) {
            tracing::warn!(path = %self.path.display(), %error, "cannot remove a temporary folder");
        }
    }
}
