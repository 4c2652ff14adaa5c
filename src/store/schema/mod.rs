//! Brings the database's schema up to date. The SQL is in `../migrations/`.

mod version_3;

use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, Transaction};
use rusqlite_migration::{HookError, M, Migrations};

use super::error::{Result, StoreError, open_error};
use super::{BUSY_TIMEOUT, DATABASE_FILE, files};

/// Released migrations are never edited. A change to the schema is a new file.
fn migrations() -> Vec<M<'static>> {
    let finish_version_3 = |db: &Transaction| {
        version_3::migrate(db).map_err(|error| HookError::Hook(error.to_string()))
    };
    vec![
        M::up(include_str!("../migrations/001.sql")),
        M::up(include_str!("../migrations/002.sql")),
        M::up_with_hook(include_str!("../migrations/003.sql"), finish_version_3),
        M::up(include_str!("../migrations/004.sql")),
        M::up(include_str!("../migrations/005.sql")),
        M::up(include_str!("../migrations/006.sql")),
    ]
}

/// Migrates the database in the data folder `folder`. One from a newer version is left untouched.
pub(super) fn migrate(db: &mut Connection, folder: &Path) -> Result<()> {
    let path = folder.join(DATABASE_FILE);
    let version: u32 = db
        .pragma_query_value(None, "user_version", |row| row.get(0))
        .map_err(|error| open_error(&path, error))?;
    let migrations = migrations();
    let latest = migrations.len();
    if version as usize > latest {
        return Err(StoreError::Newer(path));
    }
    if version as usize == latest {
        return Ok(());
    }

    tracing::debug!(from = version, to = latest, "migrating the store");
    // Neither the switch to WAL nor a migration waits for another process that is doing the same.
    let _lock = files::lock_exclusive(&folder.join("migration.lock"))?;
    switch_to_wal(db)?;
    Migrations::new(migrations)
        .to_latest(db)
        .map_err(|error| open_error(&path, error))?;
    // This only gives back space. If it fails, as on a full disk, the free pages are reused later.
    if version > 0
        && db
            .execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
            .is_err()
    {
        tracing::warn!("the store was upgraded, but could not be compacted");
    }
    tracing::debug!(version = latest, "migrated the store");
    Ok(())
}

fn switch_to_wal(db: &Connection) -> rusqlite::Result<()> {
    let is_busy =
        |error: &rusqlite::Error| error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy);
    let started = Instant::now();
    loop {
        match db.pragma_update(None, "journal_mode", "WAL") {
            Err(error) if is_busy(&error) && started.elapsed() < BUSY_TIMEOUT => {
                std::thread::sleep(Duration::from_millis(10));
            }
            result => return result,
        }
    }
}
