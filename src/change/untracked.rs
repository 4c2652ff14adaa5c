//! Files that git does not know yet. They are read here because showing them to git would write to the index.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::LARGEST_FILE;
use crate::contract::{FileDiff, FileStatus, Hunk, HunkId, Unreadable};
use crate::git::{GitError, Repo};

/// Like git, look this far for a NUL byte.
const BINARY_PROBE: usize = 8_000;

/// The untracked files that are not ignored, from the root and in path order.
pub fn list(repo: &Repo, paths: &[&str]) -> Result<VecDeque<PathBuf>, GitError> {
    let listing =
        repo.output(&[&["ls-files", "--others", "--exclude-standard", "--full-name", "-z", "--"], paths].concat())?;
    Ok(listing
        .split(|byte| *byte == 0)
        .filter(|name| !name.is_empty())
        .map(|name| OsStr::from_bytes(name).into())
        .collect())
}

pub fn read(root: &Path, path: &Path) -> FileDiff {
    let name = path.to_string_lossy().trim_end_matches('/').to_owned();
    let mut file = FileDiff::bare(name, FileStatus::Added, None);
    match content(&root.join(path)) {
        Ok((content, mode)) => {
            let text = String::from_utf8_lossy(&content);
            let mut body: String = text.split_inclusive('\n').flat_map(|line| ["+", line]).collect();
            file.added = text.split_inclusive('\n').count() as u32;
            file.mode = mode.map(str::to_owned);
            if !text.ends_with('\n') {
                body.extend(["\n", Hunk::NO_NEWLINE]);
            }
            if file.added > 0 {
                let (id, heading, body) = (HunkId(0), String::new(), body.into());
                file.hunks.push(Hunk {
                    id,
                    old_start: 0,
                    old_lines: 0,
                    new_start: 1,
                    new_lines: file.added,
                    heading,
                    body,
                });
            }
        }
        Err(why) => file.unreadable = Some(why),
    }
    file
}

/// What git would store for the path, and its mode if that is worth a word.
fn content(path: &Path) -> Result<(Vec<u8>, Option<&'static str>), Unreadable> {
    let metadata = path.symlink_metadata().map_err(|_| Unreadable::Inaccessible)?;
    if metadata.is_symlink() {
        let target = path.read_link().map_err(|_| Unreadable::Inaccessible)?;
        return Ok((target.as_os_str().as_bytes().to_vec(), Some("symlink")));
    }
    if !metadata.is_file() {
        return Err(if metadata.is_dir() { Unreadable::Submodule } else { Unreadable::Inaccessible });
    }
    if metadata.len() > LARGEST_FILE as u64 {
        return Err(Unreadable::TooLarge);
    }
    let content = std::fs::read(path).map_err(|_| Unreadable::Inaccessible)?;
    if is_binary(&content) {
        return Err(Unreadable::Binary);
    }
    Ok((content, (metadata.permissions().mode() & 0o100 != 0).then_some("executable")))
}

pub fn is_binary(content: &[u8]) -> bool {
    content[..content.len().min(BINARY_PROBE)].contains(&0)
}
