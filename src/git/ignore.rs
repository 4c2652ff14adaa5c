//! Asks git which paths it ignores, since only git knows all the places that say so.

use std::collections::BTreeSet;
use std::io::{Seek, Write};
use std::path::Path;

use super::process::git;
use super::{GitError, Repo, split_nul};

impl Repo {
    /// Those of `paths` that git would ignore if its `.gitignore` files were the ones in `folder`.
    /// The paths need not exist.
    pub fn ignored(&self, folder: &Path, paths: &[&str]) -> Result<BTreeSet<String>, GitError> {
        let mut input = tempfile::tempfile()?;
        let listed: String = paths.iter().map(|path| format!("./{path}\0")).collect();
        input.write_all(listed.as_bytes())?;
        input.rewind()?;
        let output = git(folder)
            .env("GIT_DIR", &self.common_dir)
            .env("GIT_WORK_TREE", folder)
            .args(["check-ignore", "--no-index", "--stdin", "-z"])
            .stdin(input)
            .output()?;
        // 1 means that none is ignored.
        if !matches!(output.status.code(), Some(0 | 1)) {
            return Err(GitError::failed("check-ignore", &output.stderr));
        }
        Ok(split_nul(&output.stdout)
            .map(|path| path.strip_prefix("./").unwrap_or(&path).to_owned())
            .collect())
    }
}
