//! Tells whether a file has been touched, without reading it.
//!
//! A stamp has the time of the file's last status change, which no program can set. So it differs
//! even after the old bytes and the old modification time have been put back.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use crate::sandbox::process::remove_folder;

const OWNER_PERMISSIONS: u32 = 0o700;

/// By paths from the folder that was scanned.
pub type Stamps = BTreeMap<String, Stamp>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stamp {
    Folder,
    /// Also a link, or anything else that is not a folder.
    File {
        inode: u64,
        size: u64,
        changed_at: (i64, i64),
    },
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        if metadata.is_dir() {
            return Self::Folder;
        }
        Self::File {
            inode: metadata.ino(),
            size: metadata.size(),
            changed_at: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

/// Stamps everything in `root`, and follows no link. Folders that a program has locked are opened
/// again, and what has a name that is not text is removed.
pub fn scan(root: &Path) -> std::io::Result<Stamps> {
    let mut stamps = Stamps::new();
    std::fs::set_permissions(root, PermissionsExt::from_mode(OWNER_PERMISSIONS))?;
    let mut pending = vec![String::new()];
    while let Some(folder) = pending.pop() {
        let entries = match root.join(&folder).read_dir() {
            Ok(entries) => entries,
            // Its path is too long. It is new, so it will be removed whole.
            Err(error) if error.kind() == std::io::ErrorKind::InvalidFilename => continue,
            Err(error) => return Err(error),
        };
        for entry in entries {
            let entry = entry?;
            let metadata = entry.metadata()?;
            let Ok(name) = entry.file_name().into_string() else {
                remove(&entry.path())?;
                continue;
            };
            let path = format!("{folder}{name}");
            if metadata.is_dir() {
                if metadata.mode() & OWNER_PERMISSIONS != OWNER_PERMISSIONS {
                    let permissions = PermissionsExt::from_mode(OWNER_PERMISSIONS);
                    std::fs::set_permissions(entry.path(), permissions)?;
                }
                pending.push(format!("{path}/"));
            }
            stamps.insert(path, Stamp::of(&metadata));
        }
    }
    Ok(stamps)
}

/// Removes whatever is at `path`, if anything is.
pub fn remove(path: &Path) -> std::io::Result<()> {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => remove_folder(path),
        Ok(_) => std::fs::remove_file(path),
        Err(_) => Ok(()),
    }
}
