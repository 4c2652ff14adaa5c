//! The files beside the database: the folder of each run, lock files, and the key for hashes.
//!
//! A run is alive for as long as some process holds the lock in its folder. The system releases a
//! lock however its process ends, so a killed run never looks alive.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::NamedTempFile;

use super::error::{Result, StoreError, file_error};
use super::{SeriesId, Store};
use crate::change::AppliedPatches;
use crate::model::RunId;
use crate::redact::{HashKey, Redacted};

const RUN_LOCK_FILE: &str = "lock";
const PATCHES_FOLDER: &str = "patches";
const HASH_KEY_FILE: &str = "hash.key";

/// Where the prompts, logs and report of one run are kept.
#[derive(Clone, Debug)]
pub struct RunFolder {
    path: PathBuf,
    scratch: PathBuf,
}

/// The sole right to add events to a run. The system releases it however the process ends.
pub struct RunLock {
    _file: File,
    scratch: PathBuf,
}

impl Drop for RunLock {
    fn drop(&mut self) {
        remove_scratch(&self.scratch);
    }
}

impl Store {
    pub fn run_folder(&self, run: &RunId) -> RunFolder {
        RunFolder {
            path: self.folder.join("runs").join(run.as_str()),
            scratch: self.folder.join("scratch").join(run.as_str()),
        }
    }

    /// Waits until nobody else is posting a run of this series. Without this lock, two processes
    /// could both see that nothing is posted yet, and both post.
    pub fn lock_posting(&self, series: SeriesId) -> Result<File> {
        self.lock_named(&format!("post-{}", series.0))
    }

    /// Waits for the lock with this name, and holds it until the result is dropped.
    pub(super) fn lock_named(&self, name: &str) -> Result<File> {
        create_private_folder(&self.lock_folder())?;
        lock_exclusive(&self.lock_path(name))
    }

    /// Takes the lock with this name. `None` if it is held.
    pub(super) fn try_lock_named(&self, name: &str) -> Result<Option<File>> {
        create_private_folder(&self.lock_folder())?;
        let path = self.lock_path(name);
        let file = File::create(&path).map_err(file_error(&path))?;
        if file.try_lock().is_ok() {
            Ok(Some(file))
        } else {
            Ok(None)
        }
    }

    pub(super) fn is_locked(&self, name: &str) -> bool {
        File::open(self.lock_path(name)).is_ok_and(|file| file.try_lock_shared().is_err())
    }

    pub(super) fn lock_path(&self, name: &str) -> PathBuf {
        self.lock_folder().join(format!("{name}.lock"))
    }

    fn lock_folder(&self) -> PathBuf {
        self.folder.join("jobs")
    }

    /// The key under which secrets are hashed. It is made on first use, and is kept outside the
    /// database.
    pub fn hash_key(&self) -> Result<HashKey> {
        let path = self.folder.join(HASH_KEY_FILE);
        if !path.exists() {
            create_hash_key(&self.folder, &path).map_err(file_error(&path))?;
        }
        let bytes = std::fs::read(&path).map_err(file_error(&path))?;
        let key = bytes.try_into().map_err(|_| StoreError::DamagedKey(path))?;
        Ok(HashKey(key))
    }

    /// The record of the patches that were applied to work trees, by which they are undone.
    pub fn applied_patches(&self) -> Result<AppliedPatches> {
        let folder = self.folder.join(PATCHES_FOLDER);
        Ok(AppliedPatches::new(folder, self.hash_key()?))
    }

    /// Whether the store in `folder` has a patch that is being applied, or was cut short.
    pub fn has_unfinished_patch(folder: &Path) -> bool {
        AppliedPatches::has_journal(&folder.join(PATCHES_FOLDER))
    }

    /// Removes the snapshots that killed runs left behind.
    pub fn remove_stale_scratch(&self) {
        // The folder is missing until the first run.
        let Ok(entries) = self.folder.join("scratch").read_dir() else {
            return;
        };
        for entry in entries.flatten() {
            let run = RunId::from(entry.file_name().to_string_lossy().into_owned());
            let folder = self.run_folder(&run);
            if folder.is_alive() {
                continue;
            }
            // The lock is dropped at once, which removes the run's scratch folder.
            if let Err(error) = folder.lock() {
                tracing::debug!(%run, %error, "cannot clean up after a killed run");
            }
        }
    }
}

impl RunFolder {
    /// Takes the run's lock, and gives the run an empty scratch folder. `None` while another
    /// process holds the lock.
    pub fn lock(&self) -> Result<Option<RunLock>> {
        create_private_folder(&self.path)?;
        let path = self.path.join(RUN_LOCK_FILE);
        let file = File::create(&path).map_err(file_error(&path))?;
        // A process that only asks whether the run is alive holds the lock for a moment.
        for _ in 0..10 {
            match file.try_lock() {
                Ok(()) => {
                    remove_scratch(&self.scratch);
                    create_private_folder(&self.scratch)?;
                    return Ok(Some(RunLock {
                        _file: file,
                        scratch: self.scratch.clone(),
                    }));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(5)),
                Err(TryLockError::Error(error)) => return Err(file_error(&path)(error)),
            }
        }
        Ok(None)
    }

    pub(super) fn remove(&self) -> Result<()> {
        if self.path.exists() {
            std::fs::remove_dir_all(&self.path).map_err(file_error(&self.path))?;
        }
        Ok(())
    }

    /// Whether some process holds the run's lock.
    pub fn is_alive(&self) -> bool {
        File::open(self.path.join(RUN_LOCK_FILE))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A folder for what the run needs only while it is locked.
    pub fn scratch(&self) -> &Path {
        &self.scratch
    }

    /// Replaces a file in one step, so that no reader sees half of it.
    pub fn write(&self, name: &str, text: &Redacted<String>) -> Result<()> {
        create_private_folder(&self.path)?;
        let path = self.path.join(name);
        let mut temporary = NamedTempFile::new_in(&self.path).map_err(file_error(&path))?;
        temporary
            .write_all(text.as_bytes())
            .map_err(file_error(&path))?;
        temporary
            .persist(&path)
            .map_err(|failure| file_error(&path)(failure.error))?;
        Ok(())
    }

    pub fn append(&self, name: &str, text: &Redacted<String>) -> Result<()> {
        let path = self.path.join(name);
        let mut file = File::options()
            .create(true)
            .append(true)
            .open(&path)
            .map_err(file_error(&path))?;
        file.write_all(text.as_bytes()).map_err(file_error(&path))
    }

    /// The last `limit` bytes of a file, or nothing if there is no such file.
    pub fn tail(&self, name: &str, limit: u64) -> String {
        let path = self.path.join(name);
        let mut bytes = Vec::new();
        if let Err(error) = read_tail(&path, limit, &mut bytes)
            && error.kind() != ErrorKind::NotFound
        {
            tracing::debug!(path = %path.display(), %error, "cannot read a file of a run");
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

fn read_tail(path: &Path, limit: u64, bytes: &mut Vec<u8>) -> std::io::Result<()> {
    let mut file = File::open(path)?;
    let start = file.metadata()?.len().saturating_sub(limit);
    file.seek(SeekFrom::Start(start))?;
    file.read_to_end(bytes)?;
    Ok(())
}

/// Writes a new key to `path` in one step. If another process gets there first, its key stays.
fn create_hash_key(folder: &Path, path: &Path) -> std::io::Result<()> {
    let mut temporary = NamedTempFile::new_in(folder)?;
    temporary.write_all(&HashKey::random().0)?;
    temporary.as_file().sync_all()?;
    match temporary.persist_noclobber(path) {
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
        _ => Ok(()),
    }
}

fn remove_scratch(path: &Path) {
    if let Err(error) = std::fs::remove_dir_all(path)
        && error.kind() != ErrorKind::NotFound
    {
        tracing::debug!(path = %path.display(), %error, "cannot remove a scratch folder");
    }
}

/// Creates a folder, and any missing parents, that only the user can enter.
pub(super) fn create_private_folder(path: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .map_err(file_error(path))
}

/// Waits for the lock on `path`, and holds it until the result is dropped.
pub(super) fn lock_exclusive(path: &Path) -> Result<File> {
    let file = File::create(path).map_err(file_error(path))?;
    file.lock().map_err(file_error(path))?;
    Ok(file)
}
