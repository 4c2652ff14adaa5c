//! Tells whether a work tree has changed, for the price of one `git status`.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

use sha2::{Digest, Sha256};

use crate::git::{GitError, Repo};

pub struct Fingerprint {
    /// Differs whenever the branch, its commit or a file that git does not ignore has changed.
    pub digest: String,
    pub uncommitted_paths: HashSet<String>,
}

pub fn take(repo: &Repo) -> Result<Fingerprint, GitError> {
    let status = repo.at_root().output(&[
        "status",
        "--porcelain=v2",
        "-z",
        "--branch",
        "--no-ahead-behind",
        "--no-renames",
        "--untracked-files=all",
        // The review does the same, whatever the settings or `.gitmodules` say.
        "--ignore-submodules=untracked",
    ])?;
    let mut digest = Sha256::new_with_prefix(&status);
    let mut uncommitted_paths = HashSet::new();
    for entry in status.split(|byte| *byte == 0) {
        let Some(path) = path_of(entry) else { continue };
        uncommitted_paths.insert(String::from_utf8_lossy(path).into_owned());
        let path = repo.root().join(OsStr::from_bytes(path));
        // A deleted file has no metadata, and the status says all about it.
        let Ok(file) = path.symlink_metadata() else {
            continue;
        };
        // A program can put back the time of modification, but not the time of this change.
        digest.update(format!(
            "{} {} {} {}\0",
            file.ctime(),
            file.ctime_nsec(),
            file.ino(),
            file.size()
        ));
        if file.is_dir()
            && let Ok(submodule) = Repo::discover(&path)
        {
            digest.update(submodule.commit_id("HEAD").unwrap_or_default());
        }
    }
    Ok(Fingerprint {
        digest: format!("{:x}", digest.finalize()),
        uncommitted_paths,
    })
}

/// The path in one entry of the status. A header has none.
fn path_of(entry: &[u8]) -> Option<&[u8]> {
    let fields = match entry.first()? {
        b'?' => 2,
        b'1' => 9,
        b'u' => 11,
        _ => return None,
    };
    entry.splitn(fields, |byte| *byte == b' ').last()
}
