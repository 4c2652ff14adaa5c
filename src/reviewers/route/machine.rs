//! The user's shell, home and system folders, from which a route is worked out. Tests make up their
//! own.

use std::path::{Path, PathBuf};

use super::variables::Variables;
use crate::model::UserError;

pub struct Machine {
    /// The variables that this program was started with.
    pub(super) shell: Variables,
    pub(super) home: PathBuf,
    /// The root under which system folders such as `/etc` are found. It is `/` except in tests.
    pub(super) root: PathBuf,
    pub(super) is_macos: bool,
    /// The work tree under review.
    pub(super) repository: Option<PathBuf>,
}

impl Machine {
    pub fn current(repository: Option<&Path>) -> Self {
        let mut shell = Variables::default();
        for (name, value) in std::env::vars_os() {
            if let (Some(name), Some(value)) = (name.to_str(), value.to_str()) {
                shell.set(name, value);
            }
        }
        Self {
            shell,
            home: std::env::home_dir().unwrap_or_else(|| "/nonexistent".into()),
            root: "/".into(),
            is_macos: cfg!(target_os = "macos"),
            repository: repository.map(Path::to_owned),
        }
    }

    /// Returns the path in the variable `name`. A path that leads into the repository is refused,
    /// since the change under review could then choose where the code and the keys go.
    pub(super) fn path_in_variable(&self, name: &str) -> Result<Option<PathBuf>, UserError> {
        let Some(path) = self.shell.get(name).map(PathBuf::from) else {
            return Ok(None);
        };
        let hint = format!("unset {name}, or give it a full path outside the repository");
        if path.is_relative() {
            return Err(UserError::new(format!("{name} is a relative path"), hint));
        }
        // Some people keep their whole home in a repository.
        if let Some(repository) = self.repository.as_deref().map(real_path)
            && real_path(&path).starts_with(&repository)
            && !real_path(&self.home).starts_with(&repository)
        {
            return Err(UserError::new(
                format!("{name} points into the repository under review"),
                hint,
            ));
        }
        Ok(Some(path))
    }

    /// The path in the variable `name`, or else `default_path` in the home.
    pub(super) fn path_in_variable_or(
        &self,
        name: &str,
        default_path: &str,
    ) -> Result<PathBuf, UserError> {
        Ok(self
            .path_in_variable(name)?
            .unwrap_or_else(|| self.home.join(default_path)))
    }

    /// Returns the system-wide settings folder: `/etc/<on_linux>`, or `/Library/Application
    /// Support/<on_macos>`.
    pub(super) fn system_folder(&self, on_linux: &str, on_macos: &str) -> PathBuf {
        if self.is_macos {
            self.root.join("Library/Application Support").join(on_macos)
        } else {
            self.root.join("etc").join(on_linux)
        }
    }
}

fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
