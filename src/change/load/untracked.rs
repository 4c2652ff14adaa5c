//! Reads untracked files as added ones.
//!
//! Git cannot diff them, unless they are first written to the index.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::decoding;
use crate::change::error::ChangeError;
use crate::change::limits::{MAX_FILE_SIZE, size_limit};
use crate::change::text::escape::escape;
use crate::change::text::reader::FileReader;
use crate::encoding;
use crate::git::{GitError, Repo, Stream};
use crate::model::{FileDiff, FileStatus, Hunk, HunkId, Unreadable};

/// A git process that is listing the untracked files. That walks the whole work tree, so it is
/// started early and waited for late.
pub struct UntrackedListing(Stream);

impl UntrackedListing {
    pub fn start(repo: &Repo, pathspecs: &[&str]) -> Result<Self, GitError> {
        let mut args = vec![
            "ls-files",
            "--others",
            "--exclude-standard",
            "--full-name",
            "-z",
            "--",
        ];
        args.extend(pathspecs);
        Ok(Self(repo.stream(&args, None, Vec::new())?))
    }

    /// The untracked files that are not ignored, from the root and in path order.
    pub fn wait(self) -> Result<VecDeque<PathBuf>, GitError> {
        let output = self.0.read_all()?;
        Ok(output
            .split(|byte| *byte == 0)
            .filter(|name| !name.is_empty())
            .map(|name| OsStr::from_bytes(name).into())
            .collect())
    }
}

pub fn read(root: &Path, path: &Path, reader: &FileReader) -> Result<FileDiff, ChangeError> {
    let name = path.to_string_lossy().trim_end_matches('/').to_owned();
    let mut file = FileDiff::without_hunks(name, FileStatus::Added, None);
    let unreadable = |file: FileDiff, reason| FileDiff {
        unreadable: Some(reason),
        ..file
    };
    let (content, mode) = match content_and_mode(&root.join(path)) {
        Ok(found) => found,
        Err(reason) => return Ok(unreadable(file, reason)),
    };
    file.mode = mode.map(str::to_owned);
    let content = if file.is_symlink() {
        Some(content)
    } else {
        reader.as_stored(&file.path, content)?
    };
    let Some(content) = content else {
        return Ok(unreadable(file, Unreadable::Undecodable));
    };
    if encoding::is_binary(&content) {
        return Ok(unreadable(file, Unreadable::Binary));
    }
    let versions = [Vec::new(), content];
    if !decoding::compare_utf16(&mut file, &versions)? {
        add_lines(&mut file, &escape(&versions[1]));
        decoding::decode_hunks(&mut file, &versions, None);
    }
    Ok(file)
}

fn add_lines(file: &mut FileDiff, text: &str) {
    if text.is_empty() {
        return;
    }
    let mut body: String = text
        .split_inclusive('\n')
        .flat_map(|line| ["+", line])
        .collect();
    if !text.ends_with('\n') {
        body.extend(["\n", Hunk::NO_NEWLINE]);
    }
    file.added = text.split_inclusive('\n').count() as u32;
    file.hunks.push(Hunk {
        id: HunkId(0),
        old_start: 0,
        old_lines: 0,
        new_start: 1,
        new_lines: file.added,
        heading: String::new(),
        body: body.into(),
    });
}

/// The bytes of a file or the target of a symlink, and its mode if that is not the usual one.
fn content_and_mode(path: &Path) -> Result<(Vec<u8>, Option<&'static str>), Unreadable> {
    let metadata = path
        .symlink_metadata()
        .map_err(|_| Unreadable::Inaccessible)?;
    if metadata.is_symlink() {
        let target = path.read_link().map_err(|_| Unreadable::Inaccessible)?;
        return Ok((target.as_os_str().as_bytes().to_vec(), Some("symlink")));
    }
    if !metadata.is_file() {
        return Err(if metadata.is_dir() {
            Unreadable::Submodule
        } else {
            Unreadable::Inaccessible
        });
    }
    if metadata.len() > size_limit(&path.to_string_lossy(), MAX_FILE_SIZE) as u64 {
        return Err(Unreadable::TooLarge);
    }
    let content = std::fs::read(path).map_err(|_| Unreadable::Inaccessible)?;
    let is_executable = metadata.permissions().mode() & 0o100 != 0;
    let mode = if is_executable {
        Some("executable")
    } else {
        None
    };
    Ok((content, mode))
}
