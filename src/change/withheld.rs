//! The files that no reviewer may read, changed or not: those that are kept encrypted, and those
//! that `exclude` names.
//!
//! Lock files and generated files are not withheld. Voters skip them only to save tokens.

use super::encryption::Encryption;
use super::exclude::patterns::ExcludePatterns;
use crate::git::{GitError, Repo};
use crate::model::{ChangeInfo, FileDiff};

pub struct WithheldFiles {
    excluded: ExcludePatterns,
    /// None where there is no repository to ask.
    encryption: Option<Encryption>,
}

impl WithheldFiles {
    pub fn new(info: &ChangeInfo, repo: Option<&Repo>) -> Self {
        Self {
            excluded: ExcludePatterns::new(&info.exclude_patterns),
            encryption: repo.map(|repo| Encryption::of(repo, info)),
        }
    }

    pub fn is_excluded(&self, path: &str) -> bool {
        self.excluded.excludes(path)
    }

    pub fn is_encrypted(&self, path: &str) -> Result<bool, GitError> {
        match &self.encryption {
            Some(encryption) => encryption.is_encrypted_path(path),
            None => Ok(false),
        }
    }

    /// Whether the file at `path` is withheld.
    pub fn is_withheld(&self, path: &str) -> Result<bool, GitError> {
        Ok(self.is_excluded(path) || self.is_encrypted(path)?)
    }

    /// Whether a changed file is withheld. A file that the change moves into an excluded path is
    /// not withheld, or it could escape review that way.
    pub fn is_changed_file_withheld(&self, file: &FileDiff) -> bool {
        file.is_encrypted() || self.is_excluded(&file.path) && self.is_excluded(file.base_path())
    }
}
