//! Lists and reads the files of a folder that an agent has written to.
//!
//! Anything may be there, so no symlink is followed and nothing but a regular file is opened.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Error, Read};
use std::path::Path;

use rustix::fs::{Mode, OFlags};

/// Folders that tools leave behind.
const LITTER_FOLDERS: [&str; 10] = [
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".ipynb_checkpoints",
    ".tox",
    ".venv",
    ".cache",
    "node_modules",
];
/// How the names of backups and other leftovers end.
const LITTER_ENDINGS: [&str; 10] = [
    "~",
    ".bak",
    ".orig",
    ".rej",
    ".swp",
    ".swo",
    ".tmp",
    ".pyc",
    ".DS_Store",
    ".coverage",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Entry {
    File {
        size: u64,
    },
    Symlink,
    /// A pipe, a socket or a device.
    Special,
}

/// Everything below `root` but folders, by its path from there. A name that is not UTF-8 gets
/// replacement characters.
pub fn list_entries(root: &Path) -> std::io::Result<BTreeMap<String, Entry>> {
    if !root.symlink_metadata()?.is_dir() {
        return Err(Error::other("it is no longer a folder"));
    }
    let mut entries = BTreeMap::new();
    let mut folders = vec![(root.to_owned(), String::new())];
    while let Some((folder, prefix)) = folders.pop() {
        for child in folder.read_dir()? {
            let child = child?;
            let path = format!("{prefix}{}", child.file_name().to_string_lossy());
            let metadata = child.metadata()?;
            if metadata.is_dir() {
                folders.push((child.path(), path + "/"));
            } else if metadata.is_file() {
                let size = metadata.len();
                entries.insert(path, Entry::File { size });
            } else if metadata.is_symlink() {
                entries.insert(path, Entry::Symlink);
            } else {
                entries.insert(path, Entry::Special);
            }
        }
    }
    Ok(entries)
}

/// At most `limit` bytes of the regular file at `path`.
pub fn read_regular_file(path: &Path, limit: u64) -> std::io::Result<Vec<u8>> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    if !file.metadata()?.is_file() {
        return Err(Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Whether a new file is one that an editor or an interpreter leaves behind.
pub fn is_litter(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    path.split('/').any(|part| LITTER_FOLDERS.contains(&part))
        || LITTER_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || name.starts_with(".#")
        || name.starts_with('#') && name.ends_with('#')
}
