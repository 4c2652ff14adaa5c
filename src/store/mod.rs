//! SQLite, and the plain files of each run.
//!
//! Any number of processes share one store. A write is on disk before its method returns. Those to
//! the two logs take only redacted values.

mod ancestry;
mod annotations;
mod bell;
mod content;
mod escapes;
mod events;
mod files;
mod gate;
mod items;
mod job;
mod ledger;
mod lessons;
mod memory;
mod pruning;
mod queue;
mod relatives;
mod runs;
mod scores;
mod series;
mod upgrade;

use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};
use rusqlite_migration::{HookError, M, Migrations};

pub use escapes::ReviewedFile;
pub use files::{RunFolder, RunLock};
pub use gate::CommandState;
pub use job::{Duty, HeadAndTarget, Job, JobState, ReviewRequest, Urgency};
pub use ledger::{Balance, HoldId, Ledger, PastCall};
pub use memory::PastFinding;
pub use queue::Claim;
pub use relatives::RelatedRun;
pub use runs::{RunEntry, SeriesId};
pub use scores::Scope;
pub use series::{Leads, Receipt};

use crate::model::{Hint, now};

const DATABASE: &str = "swisscheese.db";
const CACHED_STATEMENTS: usize = 64;
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the store failed: {0}")]
    Database(#[from] rusqlite::Error),
    #[error("cannot open {}: {cause}", path.display())]
    Unopenable { path: PathBuf, cause: String },
    #[error("{} was written by a newer version", .0.display())]
    Newer(PathBuf),
    #[error("the store holds an entry that cannot be read: {0}")]
    Entry(#[from] serde_json::Error),
    #[error("cannot write {}: {source}", path.display())]
    File {
        path: PathBuf,
        source: std::io::Error,
    },
    #[error("{} is damaged", .0.display())]
    DamagedKey(PathBuf),
    #[error("there is no run `{0}`")]
    UnknownRun(String),
    #[error("run `{0}` was pruned")]
    Pruned(String),
    #[error("there is no run yet")]
    NoRuns,
    #[error("there is no finding `{0}`")]
    UnknownFinding(String),
}

impl Hint for StoreError {
    fn hint(&self) -> String {
        match self {
            Self::Database(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => {
                "close the program that holds the database, and try again"
            }
            Self::Database(error)
                if matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)) =>
            {
                "restore swisscheese.db in the data folder, or move it aside"
            }
            Self::Database(_) | Self::File { .. } => "check the free space and the permissions of the data folder",
            Self::Unopenable { .. } => {
                "check the free space and its permissions; only if it is damaged, restore it or move it aside"
            }
            Self::Newer(_) | Self::Entry(_) => "upgrade swisscheese, or set SWISSCHEESE_HOME to another folder",
            Self::DamagedKey(_) => "restore it, or delete it and confirm your marks on lines with secrets again",
            Self::UnknownRun(_) => "`swisscheese runs` lists them",
            Self::Pruned(_) => "review its change again",
            Self::NoRuns => "start one with `swisscheese` or `swisscheese review`",
            Self::UnknownFinding(_) => "`swisscheese show --format text` prints each finding with its id",
        }
        .into()
    }
}

type Result<T> = std::result::Result<T, StoreError>;

pub struct Store {
    db: Connection,
    folder: PathBuf,
    is_gate: bool,
}

impl Store {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(DATABASE);
        let unopenable = |cause: &dyn std::fmt::Display| StoreError::Unopenable {
            path: path.clone(),
            cause: cause.to_string(),
        };
        private_folder(folder)?;
        // SQLite gives its other files the mode of this one. An existing one is left to SQLite,
        // since closing a second descriptor would drop the locks that this process holds on it.
        let _ = std::fs::OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&path);
        let mut db = Connection::open(&path).map_err(|error| unopenable(&error))?;
        db.busy_timeout(PATIENCE)?;
        let version: u32 = db
            .pragma_query_value(None, "user_version", |row| row.get(0))
            .map_err(|error| unopenable(&error))?;
        let migrations = migrations();
        if version as usize > migrations.len() {
            return Err(StoreError::Newer(path));
        }
        if (version as usize) < migrations.len() {
            // Neither the switch to WAL nor a migration waits for another process that is doing the
            // same.
            let _alone = files::exclusive(&folder.join("migration.lock"))?;
            enter_wal(&db)?;
            Migrations::new(migrations)
                .to_latest(&mut db)
                .map_err(|error| unopenable(&error))?;
            // This only gives back space. If it fails, as on a full disk, the free pages are used
            // again later.
            if version > 0
                && db
                    .execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
                    .is_err()
            {
                tracing::warn!("the store was upgraded, but could not be compacted");
            }
        }
        db.execute_batch("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")?;
        db.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        Ok(Self {
            db,
            folder: folder.to_owned(),
            is_gate: false,
        })
    }

    /// Runs `change` as one transaction, and tells other processes.
    fn write<T>(&mut self, change: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        // SQLite has its writers sleep and try again, which lets one of a busy server's threads
        // wait for seconds.
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let transaction = self
            .db
            .transaction_with_behavior(TransactionBehavior::Immediate)?;
        let result = change(&transaction)?;
        transaction.commit()?;
        self.ring();
        Ok(result)
    }

    /// Runs one statement as [`Self::write`] does.
    fn execute(&mut self, sql: &str, parameters: impl rusqlite::Params) -> Result<()> {
        self.write(|db| {
            db.prepare_cached(sql)?
                .execute(parameters)
                .map_err(StoreError::from)
        })?;
        Ok(())
    }

    pub fn has_consent(&self, agent: &str, billing: &str) -> Result<bool> {
        Ok(self
            .db
            .prepare_cached("SELECT 1 FROM consent WHERE agent = ? AND billing = ?")?
            .exists((agent, billing))?)
    }

    pub fn give_consent(&mut self, agent: &str, billing: &str) -> Result<()> {
        self.write(|db| {
            Ok(db
                .execute(
                    "INSERT OR IGNORE INTO consent VALUES (?, ?, ?)",
                    (agent, billing, now()),
                )
                .map(drop)?)
        })
    }
}

/// Released migrations are never edited. A change to the schema is a new file.
fn migrations() -> Vec<M<'static>> {
    let upgrade = |db: &Transaction| {
        upgrade::to_version_3(db).map_err(|error| HookError::Hook(error.to_string()))
    };
    vec![
        M::up(include_str!("migrations/001.sql")),
        M::up(include_str!("migrations/002.sql")),
        M::up_with_hook(include_str!("migrations/003.sql"), upgrade),
        M::up(include_str!("migrations/004.sql")),
    ]
}

fn enter_wal(db: &Connection) -> rusqlite::Result<()> {
    let started = std::time::Instant::now();
    loop {
        match db.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && started.elapsed() < PATIENCE =>
            {
                std::thread::sleep(Duration::from_millis(10));
            }
            result => return result,
        }
    }
}

fn private_folder(path: &Path) -> Result<()> {
    std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .map_err(at(path))
}

fn at(path: &Path) -> impl FnOnce(std::io::Error) -> StoreError {
    move |source| StoreError::File {
        path: path.to_owned(),
        source,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_store_is_private_and_in_wal_mode() {
        use std::os::unix::fs::PermissionsExt;
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path()).unwrap();
        assert_eq!(
            store
                .db
                .pragma_query_value(None, "journal_mode", |row| row.get(0)),
            Ok("wal".to_owned())
        );
        assert_eq!(
            folder
                .path()
                .join(DATABASE)
                .metadata()
                .unwrap()
                .permissions()
                .mode()
                & 0o777,
            0o600
        );
    }

    #[test]
    fn a_newer_or_damaged_store_is_refused_untouched() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(DATABASE);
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
