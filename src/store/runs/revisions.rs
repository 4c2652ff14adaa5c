//! The revisions of a series, and when a person has looked at each.
//!
//! A run does not tell: `watch` reviews what nobody has seen, and a change can be read without a
//! review. So a *look* is recorded by itself, with the diff if no run has it.

use std::collections::HashSet;
use std::sync::Arc;

use rusqlite::{Connection, OptionalExtension, params};

use super::series::default_branch_base;
use crate::change::Fingerprints;
use crate::model::{Change, ChangeInfo, FindingId, PullId, RunId, now_millis};
use crate::redact::Redacted;
use crate::store::{Result, SeriesId, Store, columns, content};

/// A series keeps the diffs of this many revisions that were read without a review.
const MAX_UNREVIEWED_LOOKS: u32 = 20;

/// Each run and each look of the series `?1` that has the base `?2`, if that is given. A run that
/// was opened before looks were recorded counts as looked at when it ended.
const REVISIONS: &str = "
    WITH seen (revision, at, base, tip, run, is_pruned, opened_at, look, looked_at) AS (
        SELECT revision, started_at, base, tip, number, is_pruned,
               iif(is_opened, coalesce((SELECT max(at) FROM event WHERE run = number), started_at),
                   NULL),
               NULL, NULL
        FROM run WHERE series = ?1
        UNION ALL
        SELECT revision, first_at, base, tip, NULL, 0, NULL, id, last_at FROM look WHERE series = ?1
    ), grouped AS (
        SELECT revision, min(at) AS at, max(base) AS base, max(tip) AS tip,
               max(iif(is_pruned, NULL, run)) AS run, max(opened_at) AS opened_at,
               max(look) AS look, max(looked_at) AS looked_at
        FROM seen WHERE ?2 IS NULL OR base = ?2 GROUP BY revision
    )
    SELECT revision, at, base, tip, (SELECT id FROM run WHERE number = grouped.run), opened_at,
           looked_at, (SELECT look FROM look_file WHERE look = grouped.look),
           (SELECT fingerprints FROM look WHERE id = grouped.look)
    FROM grouped ORDER BY at";

#[derive(Clone, Debug)]
pub struct StoredRevision {
    /// See [`ChangeInfo::revision`].
    pub digest: String,
    /// When it was first reviewed or looked at.
    pub at: i64,
    pub base: Option<String>,
    pub tip: Option<String>,
    /// Its latest run that has not been pruned.
    pub run: Option<RunId>,
    /// When the last of its runs that were on screen ended.
    pub opened_at: Option<i64>,
    /// When a person last had it on screen.
    pub looked_at: Option<i64>,
    /// The look that holds its diff, if one does.
    look: Option<i64>,
    pub fingerprints: Option<Fingerprints>,
}

impl StoredRevision {
    /// Whether its diff is still stored.
    pub fn has_diff(&self) -> bool {
        self.run.is_some() || self.look.is_some()
    }
}

impl Store {
    /// The revisions of the piece of work that `info` is a revision of, oldest first.
    pub fn revisions(&self, series: SeriesId, info: &ChangeInfo) -> Result<Vec<StoredRevision>> {
        let mut select = self.db.prepare(REVISIONS)?;
        let rows = select.query_and_then((series.0, default_branch_base(info)), |row| {
            Ok(StoredRevision {
                digest: row.get(0)?,
                at: row.get(1)?,
                base: row.get(2)?,
                tip: row.get(3)?,
                run: row.get::<_, Option<String>>(4)?.map(RunId::from),
                opened_at: row.get(5)?,
                looked_at: row.get(6)?,
                look: row.get(7)?,
                fingerprints: columns::optional_json(row, 8)?,
            })
        })?;
        rows.collect()
    }

    /// Returns `None` if the revision has been pruned.
    pub fn change_of_revision(&self, revision: &StoredRevision) -> Result<Option<Change>> {
        if let Some(run) = &revision.run {
            return self.change(run).map(Some);
        }
        let Some(look) = revision.look else {
            return Ok(None);
        };
        let sql = "SELECT change FROM look WHERE id = ?";
        let info = self
            .db
            .query_row_and_then(sql, [look], |row| columns::json(row, 0))?;
        let mut select = self.db.prepare(
            "SELECT body FROM look_file JOIN content ON content.id = content
             WHERE look = ? ORDER BY position",
        )?;
        let files = select
            .query_and_then([look], |row| columns::json(row, 0).map(Arc::new))?
            .collect::<Result<_>>()?;
        Ok(Some(Change { info, files }))
    }

    /// Records that a person has just opened `change`. Without `fingerprints`, any earlier stay.
    pub fn begin_look(
        &mut self,
        series: SeriesId,
        change: &Redacted<Change>,
        fingerprints: Option<&Fingerprints>,
    ) -> Result<()> {
        self.write(|db| upsert_look(db, series, &change.info, fingerprints).map(drop))
    }

    /// Records that a person has had `change` on screen until now, and keeps its diff if no run
    /// does.
    pub fn end_look(&mut self, series: SeriesId, change: &Redacted<Change>) -> Result<()> {
        let sql = "SELECT 1 FROM whole_run WHERE series = ? AND revision = ?";
        let has_run = self.exists(sql, (series.0, &change.info.revision))?;
        self.write(|db| {
            let look = upsert_look(db, series, &change.info, None)?;
            if has_run {
                return Ok(());
            }
            let mut insert = db.prepare("INSERT OR IGNORE INTO look_file VALUES (?, ?, ?)")?;
            for (position, file) in (0_i64..).zip(&change.files) {
                let content = content::insert(db, Some(&file.path), &serde_json::to_string(file)?)?;
                insert.execute((look, position, content))?;
            }
            db.execute(
                "DELETE FROM look_file WHERE look IN (
                     SELECT id FROM look WHERE series = ? AND id IN (SELECT look FROM look_file)
                     ORDER BY last_at DESC LIMIT -1 OFFSET ?
                 )",
                (series.0, MAX_UNREVIEWED_LOOKS),
            )?;
            Ok(())
        })
    }

    /// The head commit of `pull` that a person last had on screen, and when.
    pub fn last_look_at_pull(&self, pull: &PullId) -> Result<Option<(String, i64)>> {
        let sql = "
            WITH own (id) AS (
                SELECT series.id FROM series JOIN repository ON repository.id = repository
                WHERE repository.key = ? AND series.key = ?
            )
            SELECT tip, last_at FROM look WHERE series IN own AND tip NOT NULL
            UNION ALL
            SELECT tip, started_at FROM run WHERE series IN own AND tip NOT NULL AND is_opened
            ORDER BY 2 DESC LIMIT 1";
        let keys = (pull.project.key(), pull.series());
        let found = self
            .db
            .query_row(sql, keys, |row| Ok((row.get(0)?, row.get(1)?)));
        Ok(found.optional()?)
    }

    /// The sources of `series` that had been raised by `time`.
    pub fn sources_raised_by(&self, series: SeriesId, time: i64) -> Result<HashSet<FindingId>> {
        let mut select = self.db.prepare(
            "SELECT raw_finding.id FROM series_item
             JOIN raw_finding ON raw_finding.id = item JOIN run ON run.id = raw_finding.run
             LEFT JOIN event ON event.run = run.number AND event.seq = raw_finding.event
             WHERE series_item.series = ? AND coalesce(event.at, started_at) <= ?",
        )?;
        let ids = select.query_map((series.0, time), |row| columns::id(row, 0))?;
        Ok(ids.collect::<rusqlite::Result<_>>()?)
    }
}

fn upsert_look(
    db: &Connection,
    series: SeriesId,
    info: &ChangeInfo,
    fingerprints: Option<&Fingerprints>,
) -> Result<i64> {
    // A comparison needs only to know where the diff is from.
    let kept = ChangeInfo {
        base: info.base.clone(),
        head: info.head.clone(),
        tip: info.tip.clone(),
        revision: info.revision.clone(),
        only_paths: info.only_paths.clone(),
        ..ChangeInfo::default()
    };
    let sql = "INSERT INTO look
               (series, revision, first_at, last_at, base, tip, change, fingerprints)
               VALUES (?1, ?2, ?3, ?3, ?4, ?5, ?6, ?7)
               ON CONFLICT DO UPDATE SET
                   last_at = ?3, tip = ?5, change = ?6, fingerprints = coalesce(?7, fingerprints)
               RETURNING id";
    let parameters = params![
        series.0,
        info.revision,
        now_millis(),
        info.base,
        info.tip,
        serde_json::to_string(&kept)?,
        fingerprints.map(serde_json::to_string).transpose()?
    ];
    Ok(db.query_row(sql, parameters, |row| row.get(0))?)
}
