//! Everything that is kept between processes: one SQLite database, and the plain files of each run.
//!
//! Any number of processes share one store. A write is on disk before its method returns. Writes to
//! the two logs, of events and of annotations, take only redacted values.
//!
//! Three terms come up in every file. A *series* is one line of work, such as a branch or a pull
//! request. A *run* is one review of one revision of a series. A *source* is a finding as a single
//! reviewer reported it, before it was merged with those of others.
//!
//! [`Store`] is one type, and each file adds the methods for its own subject.

mod carry_over;
mod change_notifier;
mod columns;
mod consent;
mod content;
mod error;
mod files;
mod items;
mod learning;
mod ledger;
mod queue;
mod runs;
mod schema;

use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rusqlite::{Connection, Transaction, TransactionBehavior};

pub use carry_over::{CachedResult, RelatedRun};
pub use error::StoreError;
pub use files::{RunFolder, RunLock};
pub use learning::{PastFinding, ReviewedFile, StatsScope};
pub use ledger::{Balance, Ledger, PastCall, ReservationId};
pub use queue::{
    CommandState, HeadAndTarget, Job, JobClaim, JobState, ManualReview, Urgency, WatchMode,
};
pub use runs::{MarkedBranch, PrimaryPacks, RunEntry, StoredRevision};

use self::error::{Result, open_error};

const DATABASE_FILE: &str = "swisscheese.db";
const CACHED_STATEMENTS: usize = 64;
/// How long to wait for another process that is writing.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

/// The row of a series in the database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SeriesId(i64);

/// One connection to the store.
pub struct Store {
    db: Connection,
    /// The data folder.
    folder: PathBuf,
    /// See [`Self::for_gate`].
    is_gate: bool,
}

impl Store {
    /// Opens the store in `folder`. It is created if it is missing, and migrated if it is old.
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(DATABASE_FILE);
        files::create_private_folder(folder)?;
        create_private_database(&path);
        let mut db = Connection::open(&path).map_err(|error| open_error(&path, error))?;
        db.busy_timeout(BUSY_TIMEOUT)?;
        schema::migrate(&mut db, folder)?;
        db.execute_batch("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")?;
        db.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        tracing::debug!(path = %path.display(), "opened the store");
        Ok(Self {
            db,
            folder: folder.to_owned(),
            is_gate: false,
        })
    }

    /// Runs `change` as one transaction, and notifies other processes.
    fn write<T>(&mut self, change: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        // SQLite makes waiting writers sleep and try again, so one thread of a busy server could
        // wait for seconds. Within this process, they queue on a mutex instead.
        static WRITER: Mutex<()> = Mutex::new(());
        let _writer = WRITER.lock().unwrap_or_else(PoisonError::into_inner);
        let transaction = self
            .db
            .transaction_with_behavior(TransactionBehavior::Immediate)?;
        let result = change(&transaction)?;
        transaction.commit()?;
        self.notify_change();
        Ok(result)
    }

    /// Runs one statement as [`Self::write`] does.
    fn execute(&mut self, sql: &str, parameters: impl rusqlite::Params) -> Result<()> {
        self.write(|db| {
            db.prepare_cached(sql)?.execute(parameters)?;
            Ok(())
        })
    }

    /// Whether a query has any row.
    fn exists(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<bool> {
        Ok(self.db.prepare_cached(sql)?.exists(parameters)?)
    }
}

/// Creates the database file so that only the user can read it. SQLite gives its other files the
/// mode of this one.
///
/// An existing file is left to SQLite, since closing a second descriptor would drop the locks that
/// this process holds on it.
fn create_private_database(path: &Path) {
    let created = std::fs::OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path);
    // SQLite tries next, and its error is the one that the user sees.
    if let Err(error) = created
        && error.kind() != ErrorKind::AlreadyExists
    {
        tracing::debug!(path = %path.display(), %error, "cannot create the database");
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_new_store_is_private_and_in_wal_mode() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path()).unwrap();

        let journal_mode = store
            .db
            .pragma_query_value(None, "journal_mode", |row| row.get(0));
        assert_eq!(journal_mode, Ok("wal".to_owned()));
        let metadata = folder.path().join(DATABASE_FILE).metadata().unwrap();
        assert_eq!(metadata.permissions().mode() & 0o777, 0o600);
    }

    #[test]
    fn a_newer_or_damaged_store_is_refused_untouched() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(DATABASE_FILE);
        Store::open(folder.path())
            .unwrap()
            .db
            .pragma_update(None, "user_version", 99)
            .unwrap();
        let before = std::fs::read(&path).unwrap();
        assert!(matches!(
            Store::open(folder.path()),
            Err(StoreError::Newer(_))
        ));
        assert_eq!(std::fs::read(&path).unwrap(), before);
        std::fs::write(&path, "not a database, but somebody's").unwrap();
        assert!(matches!(
            Store::open(folder.path()),
            Err(StoreError::Unopenable { .. })
        ));
        assert_eq!(
            std::fs::read_to_string(&path).unwrap(),
            "not a database, but somebody's"
        );
    }
}
