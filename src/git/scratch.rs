//! Builds a throwaway repository from patches, for the demo.
//!
//! This git runs without the user's settings and variables. Those could sign commits, run hooks,
//! convert line ends, or point git at another repository.

use std::path::{Path, PathBuf};

use super::error::GitError;
use super::process::{git, run};

const AUTHOR: [&str; 4] = ["-c", "user.name=Demo", "-c", "user.email=demo@example.com"];

pub struct ScratchRepo {
    folder: PathBuf,
}

impl ScratchRepo {
    /// Creates an empty repository in `folder`, which must not exist yet.
    pub fn create(folder: &Path) -> Result<Self, GitError> {
        std::fs::create_dir(folder)?;
        let repo = Self {
            folder: folder.to_owned(),
        };
        repo.run(&["init", "--quiet", "--template=", "--initial-branch=main"])?;
        Ok(repo)
    }

    pub fn start_branch(&self, name: &str) -> Result<(), GitError> {
        self.run(&["checkout", "--quiet", "-b", name])
    }

    /// Applies `patch` to the work tree, and commits it.
    pub fn commit_patch(&self, patch: &str, message: &str) -> Result<(), GitError> {
        let patch_file = ".git/next.patch";
        std::fs::write(self.folder.join(patch_file), patch)?;
        self.run(&["apply", "--index", patch_file])?;
        self.run(&["commit", "--quiet", "--message", message])
    }

    fn run(&self, args: &[&str]) -> Result<(), GitError> {
        let mut command = git(&self.folder);
        command
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .args(AUTHOR)
            .args(["-c", "maintenance.auto=false"]);
        run(&mut command, args)?;
        Ok(())
    }
}
