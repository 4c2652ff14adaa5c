//! The event log of each run. Events are only ever appended.

use rusqlite::Transaction;

use super::{projections, run_number};
use crate::model::{EVENT_VERSION, ReviewEvent, RunId, StoredEvent, now_millis};
use crate::redact::Redacted;
use crate::store::{Result, Store, columns, content, items};

impl Store {
    /// Stores all of `events` or none.
    pub fn append(
        &mut self,
        run: &RunId,
        events: Redacted<Vec<ReviewEvent>>,
    ) -> Result<Vec<StoredEvent>> {
        self.write(|db| insert_events(db, run, events))
    }

    /// The events whose sequence number is above `after`, in order.
    pub fn events(&self, run: &RunId, after: u32) -> Result<Vec<StoredEvent>> {
        let mut select = self.db.prepare_cached(
            "SELECT version, seq, at, body FROM event JOIN content ON content.id = content
             WHERE run = ? AND seq > ? ORDER BY seq",
        )?;
        let rows = select.query_and_then((run_number(&self.db, run)?, after), |row| {
            let event = columns::json(row, 3)?;
            Ok(StoredEvent {
                version: row.get(0)?,
                seq: row.get(1)?,
                at: row.get(2)?,
                event,
            })
        })?;
        rows.collect()
    }
}

/// Appends `events`, updates the tables that follow from them, and clears the run's saved decision.
pub(super) fn insert_events(
    db: &Transaction,
    run: &RunId,
    events: Redacted<Vec<ReviewEvent>>,
) -> Result<Vec<StoredEvent>> {
    let number = run_number(db, run)?;
    let last_seq: u32 = db.query_row(
        "SELECT coalesce(max(seq), 0) FROM event WHERE run = ?",
        [number],
        |row| row.get(0),
    )?;
    db.execute(
        "UPDATE run SET decision = NULL WHERE number = ? AND decision NOT NULL",
        [number],
    )?;
    let mut insert = db.prepare_cached("INSERT INTO event VALUES (?, ?, ?, ?, ?)")?;
    let at = now_millis();
    let mut logged = Vec::new();
    for (seq, event) in (last_seq + 1..).zip(events.into_inner()) {
        let content = content::insert(db, None, &serde_json::to_string(&event)?)?;
        insert.execute((number, seq, at, EVENT_VERSION, content))?;
        projections::apply(db, run.as_str(), seq, at, &event)?;
        items::index_source(db, number, &event)?;
        logged.push(StoredEvent {
            version: EVENT_VERSION,
            seq,
            at,
            event,
        });
    }
    Ok(logged)
}
