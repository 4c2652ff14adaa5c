//! The files that no reviewer may read, changed or not: those that are kept encrypted, and those
//! that `exclude` names.
//!
//! Lock files and generated files are not among them. Voters are spared those only to save tokens.

use super::encryption::Encryption;
use super::exclude_patterns::ExcludePatterns;
use crate::git::{GitError, Repo};
use crate::model::{ChangeInfo, FileDiff};

pub struct Withheld {
    excluded: ExcludePatterns,
    /// None where there is no repository to ask.
    encryption: Option<Encryption>,
}

impl Withheld {
    pub fn new(info: &ChangeInfo, repo: Option<&Repo>) -> Self {
        Self {
            excluded: ExcludePatterns::new(&info.exclude),
            encryption: repo.map(|repo| Encryption::of(repo, info)),
        }
    }

    pub fn is_excluded(&self, path: &str) -> bool {
        self.excluded.excludes(path)
    }

    pub fn is_encrypted(&self, path: &str) -> Result<bool, GitError> {
        self.encryption
            .as_ref()
            .map_or(Ok(false), |encryption| encryption.covers(path))
    }

    pub fn covers(&self, path: &str) -> Result<bool, GitError> {
        Ok(self.is_excluded(path) || self.is_encrypted(path)?)
    }

    /// A file that the change moves into an excluded path is not withheld, or it could escape
    /// review that way.
    pub fn covers_changed(&self, file: &FileDiff) -> bool {
        file.is_encrypted() || self.is_excluded(&file.path) && self.is_excluded(file.former_path())
    }
}
