//! What is kept for each series: receipts for the hunks that were read, its packs, and its state on
//! a forge.

use std::collections::BTreeMap;

use rusqlite::params;

use super::{Result, SeriesId, Store};
use crate::model::{ChangeInfo, FindingId, Project, PullHeading, RunId};

/// That a reviewer has read a hunk, in a task that finished well.
#[derive(Clone, Debug)]
pub struct Receipt {
    pub run: RunId,
    pub path: String,
    pub confidence: Option<f64>,
    /// What that reviewer had found there, rejected or not. The reading holds only together with
    /// these.
    pub findings: Vec<FindingId>,
}

/// The default branch never ends, so there each base begins another piece of work.
pub(super) fn part(info: &ChangeInfo) -> Option<&str> {
    info.base.as_deref().filter(|_| info.is_on_default_branch)
}

impl Store {
    /// Whether any series that may have code in common with this one has a receipt.
    pub fn has_receipts(&self, series: SeriesId) -> Result<bool> {
        let sql =
            "SELECT 1 FROM receipt WHERE series IN (SELECT other FROM neighbour WHERE series = ?)";
        Ok(self.db.prepare_cached(sql)?.exists([series.0])?)
    }

    /// The receipts with this key in all those series, newest first.
    pub fn receipts(&self, series: SeriesId, key: &str) -> Result<Vec<Receipt>> {
        let mut select = self.db.prepare_cached(
            "SELECT run.id, path, confidence, findings FROM receipt CROSS JOIN run ON run.id = receipt.run
             WHERE key = ?2 AND EXISTS (SELECT 1 FROM neighbour WHERE series = ?1 AND other = receipt.series)
             ORDER BY number DESC",
        )?;
        let receipts = select.query_and_then((series.0, key), |row| {
            Ok(Receipt {
                run: row.get::<_, String>(0)?.into(),
                path: row.get(1)?,
                confidence: row.get(2)?,
                findings: serde_json::from_str(&row.get::<_, String>(3)?)?,
            })
        })?;
        receipts.collect()
    }

    pub fn keep_receipts(
        &mut self,
        series: SeriesId,
        receipts: &[(String, Receipt)],
    ) -> Result<()> {
        self.write(|db| {
            let mut insert =
                db.prepare_cached("INSERT OR REPLACE INTO receipt VALUES (?, ?, ?, ?, ?, ?)")?;
            for (
                key,
                Receipt {
                    run,
                    path,
                    confidence,
                    findings,
                },
            ) in receipts
            {
                insert.execute(params![
                    series.0,
                    key,
                    run.as_str(),
                    path,
                    confidence,
                    serde_json::to_string(findings)?
                ])?;
            }
            Ok(())
        })
    }

    pub fn is_latest(&self, run: &RunId) -> Result<bool> {
        let sql = "SELECT 1 FROM run AS own JOIN run AS later USING (series) WHERE own.id = ? AND later.number > own.number";
        Ok(!self.db.prepare_cached(sql)?.exists([run.as_str()])?)
    }

    /// Notes that a person has had this run on screen.
    pub fn set_opened(&mut self, run: &RunId) -> Result<()> {
        Ok(self
            .db
            .execute("UPDATE run SET is_opened = 1 WHERE id = ?", [run.as_str()])
            .map(drop)?)
    }

    /// The reviewed pull requests of `project` that were open when they were last seen.
    pub fn last_seen_open(&self, project: &Project) -> Result<Vec<u32>> {
        let mut select = self.db.prepare_cached(
            "SELECT CAST(substr(series.key, 6) AS INTEGER) FROM series JOIN repository ON repository.id = repository \
             WHERE repository.key = ? AND state = 'open'",
        )?;
        Ok(select
            .query_map([project.key()], |row| row.get(0))?
            .collect::<rusqlite::Result<_>>()?)
    }

    pub fn note_state(&self, pull: &PullHeading) -> Result<()> {
        let sql = "UPDATE series SET state = ?1 WHERE key = ?2 AND repository = (SELECT id FROM repository WHERE key = ?3) AND state IS NOT ?1";
        Ok(self
            .db
            .execute(
                sql,
                (
                    pull.state.to_string(),
                    pull.id.series(),
                    pull.id.project.key(),
                ),
            )
            .map(drop)?)
    }

    /// The pack that each detected seat has led with in this series, and why.
    pub fn leads(&self, series: SeriesId) -> Result<Leads> {
        let body: String =
            self.db
                .query_row("SELECT leads FROM series WHERE id = ?", [series.0], |row| {
                    row.get(0)
                })?;
        Ok(serde_json::from_str(&body)?)
    }

    pub fn set_leads(&mut self, series: SeriesId, leads: &Leads) -> Result<()> {
        Ok(self
            .db
            .execute(
                "UPDATE series SET leads = ? WHERE id = ?",
                (serde_json::to_string(leads)?, series.0),
            )
            .map(drop)?)
    }
}

/// By seat: its pack, and the evidence for that choice if there was any.
pub type Leads = BTreeMap<String, (String, Option<String>)>;
