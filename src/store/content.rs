//! The JSON of events and diffs. Each distinct text is stored once, however many runs have it.

use rusqlite::{Connection, OptionalExtension};
use sha2::{Digest, Sha256};

/// Stores `body` unless it is there already, and returns its id. `path` is given for a diff.
pub(super) fn insert(db: &Connection, path: Option<&str>, body: &str) -> rusqlite::Result<i64> {
    let hash = Sha256::digest(body);
    let mut select = db.prepare_cached("SELECT id FROM content WHERE hash = ?")?;
    if let Some(id) = select.query_row([&hash[..]], |row| row.get(0)).optional()? {
        return Ok(id);
    }
    db.prepare_cached("INSERT INTO content (hash, path, body) VALUES (?, ?, ?)")?
        .insert((&hash[..], path, body))
}

pub(super) fn delete_unused(db: &Connection) -> rusqlite::Result<()> {
    db.execute_batch(
        "DELETE FROM content
         WHERE id NOT IN (
             SELECT content FROM event
             UNION SELECT content FROM run_file UNION SELECT content FROM look_file
         )",
    )
}
