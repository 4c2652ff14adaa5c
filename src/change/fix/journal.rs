//! Changes several files of a work tree so that all are changed or none is.
//!
//! No file system can do that in one step. So the whole plan is first written to a journal, and a
//! journal that is still there when the lock is free belongs to a process that failed or was
//! killed. Its writes are then taken back. A finished journal is renamed, and is from then on the
//! record by which the patch is undone.

use std::collections::BTreeSet;
use std::fs::{DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::writes::{FileWrite, check_folders, file_error};
use crate::model::UserError;
use crate::redact::HashKey;

const JOURNAL_FILE: &str = "journal";
const LOCK_FILE: &str = "lock";

/// The writes of one patch, or of its undoing.
#[derive(Serialize, Deserialize)]
pub struct Transaction {
    pub root: PathBuf,
    /// The branch that was checked out.
    pub branch: Option<String>,
    pub writes: Vec<FileWrite>,
    /// The folders that are made for new files.
    pub new_folders: BTreeSet<String>,
    /// The name of the record that this becomes, or that it undoes.
    pub record: String,
    pub is_undo: bool,
}

impl Transaction {
    /// The name under which the write with this index is staged.
    pub fn temporary(&self, index: usize) -> String {
        format!(".swisscheese-{}-{index}.tmp", self.record)
    }

    /// Removes the folders that were made, as far as they are empty.
    pub fn remove_new_folders(&self) {
        for folder in self.new_folders.iter().rev() {
            let removed = check_folders(&self.root, folder)
                .and_then(|_| std::fs::remove_dir(self.root.join(folder)));
            if let Err(error) = removed {
                tracing::debug!(%error, "a folder that a patch made stays");
            }
        }
    }

    /// Counts in `written` the files that it has changed.
    fn write_files(&self, written: &mut usize) -> Result<(), UserError> {
        // A full disk shows while the files are staged, before any of them has changed.
        for (index, write) in self.writes.iter().enumerate() {
            let staged = write.stage(&self.root, &self.temporary(index));
            staged.map_err(|error| file_error("write", &write.path, error))?;
        }
        for (index, write) in self.writes.iter().enumerate() {
            let committed = write.commit(&self.root, &self.temporary(index));
            committed.map_err(|error| file_error("write", &write.path, error))?;
            *written += 1;
        }
        Ok(())
    }

    fn take_back(&self, index: usize, may_be_written: bool) -> Result<(), UserError> {
        let write = &self.writes[index];
        let temporary = self.temporary(index);
        let failed = |error| file_error("write", &write.path, error);
        write.unstage(&self.root, &temporary).map_err(failed)?;
        if !may_be_written {
            return Ok(());
        }
        let reverse = write.reverse(&self.root)?;
        if !reverse.changes_nothing() {
            reverse.stage(&self.root, &temporary).map_err(failed)?;
            reverse.commit(&self.root, &temporary).map_err(failed)?;
        }
        Ok(())
    }
}

/// The sole right to change work trees and their records.
pub struct Journal<'a> {
    folder: &'a Path,
    key: &'a HashKey,
    _lock: File,
    /// The work tree in which a transaction was taken back when the journal was opened.
    pub recovered: Option<PathBuf>,
}

impl<'a> Journal<'a> {
    /// Whether a transaction is under way, or was cut short.
    pub fn exists(folder: &Path) -> bool {
        folder.join(JOURNAL_FILE).exists()
    }

    /// Waits for the lock, and takes back a transaction that was cut short.
    pub fn open(folder: &'a Path, key: &'a HashKey) -> Result<Self, UserError> {
        let lock = || {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(folder)?;
            let file = File::create(folder.join(LOCK_FILE))?;
            file.lock()?;
            Ok(file)
        };
        let mut journal = Self {
            recovered: None,
            folder,
            key,
            _lock: lock().map_err(|error| store_error(folder, error))?,
        };
        if Self::exists(folder) {
            let transaction = journal.read(JOURNAL_FILE)?;
            journal.roll_back(&transaction, transaction.writes.len())?;
            journal.recovered = Some(transaction.root);
        }
        Ok(journal)
    }

    pub fn run(&self, transaction: &Transaction) -> Result<(), UserError> {
        self.begin(transaction)?;
        let mut written = 0;
        let result = transaction.write_files(&mut written);
        let result = result.and_then(|()| self.finish(transaction));
        if result.is_err() {
            self.roll_back(transaction, written)?;
        }
        result
    }

    pub fn begin(&self, transaction: &Transaction) -> Result<(), UserError> {
        let save = || {
            let mut file = NamedTempFile::new_in(self.folder)?;
            file.write_all(&self.key.seal(serde_json::to_vec(transaction)?))?;
            file.as_file().sync_all()?;
            file.persist(self.folder.join(JOURNAL_FILE))?;
            File::open(self.folder)?.sync_all()
        };
        save().map_err(|error| store_error(self.folder, error))
    }

    /// The transaction counts from the moment at which its record appears, or for an undo, goes.
    fn finish(&self, transaction: &Transaction) -> Result<(), UserError> {
        if transaction.is_undo {
            self.remove(&transaction.record)?;
            return self.remove(JOURNAL_FILE);
        }
        let record = self.folder.join(&transaction.record);
        std::fs::rename(self.folder.join(JOURNAL_FILE), record)
            .map_err(|error| store_error(self.folder, error))
    }

    /// Takes back the first `written` files, as far as they have changed.
    fn roll_back(&self, transaction: &Transaction, written: usize) -> Result<(), UserError> {
        let is_finished = transaction.is_undo && !self.folder.join(&transaction.record).exists();
        if is_finished || !transaction.root.exists() {
            return self.remove(JOURNAL_FILE);
        }
        let mut failure = None;
        for index in 0..transaction.writes.len() {
            if let Err(error) = transaction.take_back(index, index < written) {
                failure = Some(error);
            }
        }
        transaction.remove_new_folders();
        let Some(failure) = failure else {
            return self.remove(JOURNAL_FILE);
        };
        // The record stays, so that the rest can be undone when the obstacle is gone.
        if transaction.is_undo {
            self.remove(JOURNAL_FILE)?;
        } else {
            self.finish(transaction)?;
        }
        Err(UserError::new(
            format!(
                "a patch in {} was cut short, and a part of it may be left: {}",
                transaction.root.display(),
                failure.cause
            ),
            "look at that file, and then run `swisscheese fix --undo` there",
        ))
    }

    pub fn read(&self, name: &str) -> Result<Transaction, UserError> {
        let path = self.folder.join(name);
        let sealed = std::fs::read(&path).map_err(|error| store_error(&path, error))?;
        let json = self.key.unseal(sealed).unwrap_or_default();
        serde_json::from_slice(&json).map_err(|error| {
            UserError::new(
                format!("the record of a patch, {}, is damaged", path.display()),
                "delete it, and check your files with `git diff`",
            )
            .with_source(error)
        })
    }

    pub fn remove(&self, name: &str) -> Result<(), UserError> {
        let path = self.folder.join(name);
        std::fs::remove_file(&path).map_err(|error| store_error(&path, error))
    }
}

fn store_error(path: &Path, error: std::io::Error) -> UserError {
    UserError::system(
        format!("cannot use {}", path.display()),
        error,
        "check its permissions and the free space",
    )
}
