//! Reads and replaces the small files of hooks: the user's settings and scripts, and our own notes.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use crate::config::Folders;
use crate::model::UserError;

pub const PRIVATE: u32 = 0o600;
const MAX_LINKS: usize = 40;

/// The folder of our own notes.
pub fn folder(folders: &Folders) -> PathBuf {
    folders.data.join("hooks")
}

/// Makes the error for a file on which an action, such as "read", has failed.
pub fn failed(action: &str, path: &Path) -> impl Fn(io::Error) -> UserError {
    let what = format!("cannot {action} {}", path.display());
    move |error| UserError::system(&what, error, "check its permissions, and the free space")
}

/// The bytes of a file, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>, UserError> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(failed("read", path)(error)),
    }
}

/// The file that `path` leads to, which need not exist.
pub fn link_target(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(target) = path.read_link() else { break };
        path.pop();
        path.push(target);
    }
    path
}

/// Replaces a file in one step. A symlink stays a symlink, and only a new file gets `new_mode`.
pub fn replace(path: &Path, bytes: &[u8], new_mode: u32) -> Result<(), UserError> {
    let target = link_target(path);
    let permissions = match target.metadata() {
        Ok(metadata) => metadata.permissions(),
        Err(_) => Permissions::from_mode(new_mode),
    };
    let write = || -> io::Result<()> {
        let folder = target.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let mut temporary = NamedTempFile::new_in(folder)?;
        temporary.write_all(bytes)?;
        temporary.as_file().set_permissions(permissions)?;
        temporary.as_file().sync_all()?;
        temporary.persist(&target)?;
        Ok(())
    };
    write().map_err(failed("write", path))
}

/// Reads one of our notes. A missing one is empty.
pub fn read_note<T: DeserializeOwned + Default>(path: &Path) -> Result<T, UserError> {
    let Some(bytes) = read(path)? else {
        return Ok(T::default());
    };
    serde_json::from_slice(&bytes).map_err(|error| {
        let hint = "delete it, and run `swisscheese hook install` again";
        UserError::system(format!("{} is damaged", path.display()), error, hint)
    })
}

pub fn write_note(path: &Path, note: &impl Serialize) -> Result<(), UserError> {
    let json = serde_json::to_vec(note).map_err(|error| failed("write", path)(error.into()))?;
    replace(path, &json, PRIVATE)
}

/// Waits until no other process uses the note at `path`, and keeps them out until the result is
/// dropped.
pub fn lock_note(path: &Path) -> Result<File, UserError> {
    let lock = || -> io::Result<File> {
        let folder = path.parent().unwrap_or(Path::new("."));
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)?;
        let file = File::create(path.with_extension("lock"))?;
        file.lock()?;
        Ok(file)
    };
    lock().map_err(failed("lock", path))
}
