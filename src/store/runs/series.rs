//! What is kept for a series as a whole: its reading position, its packs, and its state on a forge.

use std::collections::BTreeMap;

use rusqlite::{Connection, OptionalExtension};

use crate::model::{Bookmark, Change, ChangeInfo, Project, PullSummary};
use crate::redact::Redacted;
use crate::store::{Result, SeriesId, Store, columns};

/// Maps each reviewer to its primary pack and the reason for that choice, if there was one.
pub type PrimaryPacks = BTreeMap<String, (String, Option<String>)>;

/// The base of a change on the default branch, and `None` for any other change.
///
/// The default branch is one endless series, so each base there counts as a separate piece of work.
pub(in crate::store) fn default_branch_base(info: &ChangeInfo) -> Option<&str> {
    if info.is_on_default_branch {
        info.base.as_deref()
    } else {
        None
    }
}

/// The row of the repository that `series` belongs to.
pub(in crate::store) fn repository_of(db: &Connection, series: SeriesId) -> Result<i64> {
    let sql = "SELECT repository FROM series WHERE id = ?";
    Ok(db.query_row(sql, [series.0], |row| row.get(0))?)
}

impl Store {
    /// The series of `change`, which is created if it is new.
    pub fn find_or_create_series(&mut self, change: &Redacted<Change>) -> Result<SeriesId> {
        let repository = &change.info.repository;
        let keys = (repository, &change.info.series);
        let find = |db: &Connection| {
            let sql = "SELECT series.id FROM series JOIN repository ON repository.id = repository
                       WHERE repository.key = ? AND series.key = ?";
            db.query_row(sql, keys, |row| row.get(0)).map(SeriesId)
        };
        if let Some(series) = find(&self.db).optional()? {
            return Ok(series);
        }
        self.write(|db| {
            db.execute(
                "INSERT OR IGNORE INTO repository (key) VALUES (?)",
                [repository],
            )?;
            db.execute(
                "INSERT OR IGNORE INTO repository_link SELECT id, id FROM repository WHERE key = ?",
                [repository],
            )?;
            db.execute(
                "INSERT OR IGNORE INTO series (repository, key)
                 SELECT id, ?2 FROM repository WHERE key = ?1",
                keys,
            )?;
            Ok(find(db)?)
        })
    }

    /// Where the user last was in the cockpit.
    pub fn bookmark(&self, series: SeriesId) -> Result<Option<Bookmark>> {
        let sql = "SELECT bookmark FROM series WHERE id = ?";
        let json: Option<String> = self.db.query_row(sql, [series.0], |row| row.get(0))?;
        let Some(json) = json else {
            return Ok(None);
        };
        match serde_json::from_str(&json) {
            Ok(bookmark) => Ok(Some(bookmark)),
            Err(_) => {
                tracing::debug!(series = series.0, "ignored a bookmark that cannot be read");
                Ok(None)
            }
        }
    }

    pub fn set_bookmark(&mut self, series: SeriesId, bookmark: &Bookmark) -> Result<()> {
        let sql = "UPDATE series SET bookmark = ? WHERE id = ?";
        self.execute(sql, (serde_json::to_string(bookmark)?, series.0))
    }

    /// Returns the primary pack of each detected reviewer in this series, with the reason for it.
    pub fn primary_packs(&self, series: SeriesId) -> Result<PrimaryPacks> {
        let sql = "SELECT leads FROM series WHERE id = ?";
        self.db
            .query_row_and_then(sql, [series.0], |row| columns::json(row, 0))
    }

    pub fn set_primary_packs(&mut self, series: SeriesId, packs: &PrimaryPacks) -> Result<()> {
        let sql = "UPDATE series SET leads = ? WHERE id = ?";
        self.db
            .execute(sql, (serde_json::to_string(packs)?, series.0))?;
        Ok(())
    }

    /// The numbers of the reviewed pull requests of `project` that were open when last seen.
    pub fn last_seen_open(&self, project: &Project) -> Result<Vec<u32>> {
        let mut select = self.db.prepare_cached(
            "SELECT CAST(substr(series.key, 6) AS INTEGER)
             FROM series JOIN repository ON repository.id = repository
             WHERE repository.key = ? AND state = 'open'",
        )?;
        let numbers = select.query_map([project.key()], |row| row.get(0))?;
        Ok(numbers.collect::<rusqlite::Result<_>>()?)
    }

    /// Records whether `pull` is open, merged or closed, if it has a series.
    pub fn record_pull_state(&self, pull: &PullSummary) -> Result<()> {
        let sql = "UPDATE series SET state = ?1
                   WHERE key = ?2 AND repository = (SELECT id FROM repository WHERE key = ?3)
                   AND state IS NOT ?1";
        let parameters = (
            pull.state.to_string(),
            pull.id.series(),
            pull.id.project.key(),
        );
        self.db.execute(sql, parameters)?;
        Ok(())
    }
}
