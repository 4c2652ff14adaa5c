//! The plain files of a run, and the lock that says whether it is alive.

use std::fs::{File, TryLockError};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Result, SeriesId, Store, StoreError, at, private_folder};
use crate::model::RunId;
use crate::redact::{HashKey, Redacted};

const LOCK: &str = "lock";
const HASH_KEY: &str = "hash.key";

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
        let _ = std::fs::remove_dir_all(&self.scratch);
    }
}

impl Store {
    pub fn folder(&self, run: &RunId) -> RunFolder {
        let [path, scratch] =
            ["runs", "scratch"].map(|name| self.folder.join(name).join(run.as_str()));
        RunFolder { path, scratch }
    }

    /// Waits until nobody else is posting a run of this series. Two at once would each find nothing
    /// posted yet.
    pub fn lock_posting(&self, series: SeriesId) -> Result<File> {
        private_folder(&self.folder.join("jobs"))?;
        exclusive(
            &self
                .folder
                .join("jobs")
                .join(format!("post-{}.lock", series.0)),
        )
    }

    /// The key under which secrets are hashed. It is made on first use, and is no part of the
    /// database.
    pub fn hash_key(&self) -> Result<HashKey> {
        let path = self.folder.join(HASH_KEY);
        if !path.exists() {
            let mut draft = tempfile::NamedTempFile::new_in(&self.folder).map_err(at(&path))?;
            draft.write_all(&HashKey::random().0).map_err(at(&path))?;
            draft.as_file().sync_all().map_err(at(&path))?;
            if let Err(failure) = draft.persist_noclobber(&path)
                && failure.error.kind() != std::io::ErrorKind::AlreadyExists
            {
                return Err(at(&path)(failure.error));
            }
        }
        let bytes = std::fs::read(&path).map_err(at(&path))?;
        let key = bytes.try_into().map_err(|_| StoreError::DamagedKey(path))?;
        Ok(HashKey(key))
    }

    /// Removes the snapshots that killed runs left behind.
    pub fn sweep(&self) {
        for entry in self
            .folder
            .join("scratch")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
        {
            let folder = self.folder(&entry.file_name().to_string_lossy().into_owned().into());
            if !folder.is_alive() {
                drop(folder.lock());
            }
        }
    }
}

impl RunFolder {
    /// None while another process runs it.
    pub fn lock(&self) -> Result<Option<RunLock>> {
        private_folder(&self.path)?;
        let path = self.path.join(LOCK);
        let file = File::create(&path).map_err(at(&path))?;
        // A process that only asks whether the run is alive holds the lock for a moment.
        for _ in 0..10 {
            match file.try_lock() {
                Ok(()) => {
                    let _ = std::fs::remove_dir_all(&self.scratch);
                    private_folder(&self.scratch)?;
                    return Ok(Some(RunLock {
                        _file: file,
                        scratch: self.scratch.clone(),
                    }));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(5)),
                Err(TryLockError::Error(error)) => return Err(at(&path)(error)),
            }
        }
        Ok(None)
    }

    pub(super) fn remove(&self) -> Result<()> {
        if self.path.exists() {
            std::fs::remove_dir_all(&self.path).map_err(at(&self.path))
        } else {
            Ok(())
        }
    }

    pub fn is_alive(&self) -> bool {
        File::open(self.path.join(LOCK))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// A folder for what the run needs only while it is locked.
    pub fn scratch(&self) -> &Path {
        &self.scratch
    }

    /// Replaces a file in one step, so that no reader sees half of it.
    pub fn write(&self, name: &str, text: &Redacted<String>) -> Result<()> {
        private_folder(&self.path)?;
        let path = self.path.join(name);
        let mut draft = tempfile::NamedTempFile::new_in(&self.path).map_err(at(&path))?;
        draft.write_all(text.as_bytes()).map_err(at(&path))?;
        draft
            .persist(&path)
            .map(drop)
            .map_err(|error| at(&path)(error.error))
    }

    pub fn append(&self, name: &str, text: &Redacted<String>) -> Result<()> {
        let path = self.path.join(name);
        let file = File::options().create(true).append(true).open(&path);
        file.and_then(|mut file| file.write_all(text.as_bytes()))
            .map_err(at(&path))
    }

    /// The last `limit` bytes of a file, or nothing if there is none.
    pub fn tail(&self, name: &str, limit: u64) -> String {
        let mut bytes = Vec::new();
        let _ = File::open(self.path.join(name)).and_then(|mut file| {
            file.seek(SeekFrom::Start(
                file.metadata()?.len().saturating_sub(limit),
            ))?;
            file.read_to_end(&mut bytes)
        });
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

/// Waits for the lock on `path`, and holds it while the result lives.
pub(super) fn exclusive(path: &Path) -> Result<File> {
    File::create(path)
        .and_then(|file| file.lock().map(|()| file))
        .map_err(at(path))
}
