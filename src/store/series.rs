//! What the runs of one series hand on to the next: findings, and receipts for the hunks that were read.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rusqlite::{OptionalExtension, params};

use super::{Result, SeriesId, Store};
use crate::contract::{ChangeInfo, FindingId, Project, PullHeading, RunId};
use crate::synthesis::Ancestry;

/// The runs that count: the last hundred. The default branch never ends, so there only those of the same base do.
const STRETCH: &str = "WITH stretch AS (SELECT * FROM whole_run WHERE series = ?1 AND (?2 IS NULL OR change ->> 'base' = ?2) \
                       ORDER BY number DESC LIMIT 100)";

/// That a reviewer has read a hunk, in a task that finished well.
#[derive(Clone, Debug)]
pub struct Receipt {
    pub run: RunId,
    pub path: String,
    pub confidence: Option<f64>,
    /// What that reviewer had found there, rejected or not. The reading holds only together with these.
    pub findings: Vec<FindingId>,
}

pub(super) fn part(info: &ChangeInfo) -> Option<&str> {
    info.base.as_deref().filter(|_| info.is_on_default_branch)
}

impl Store {
    /// By their keys.
    pub fn receipts(&self, series: SeriesId, info: &ChangeInfo) -> Result<HashMap<String, Receipt>> {
        let sql = format!(
            "{STRETCH} SELECT key, run, path, confidence, findings FROM receipt WHERE series = ?1 AND run IN (SELECT id FROM stretch)"
        );
        let mut select = self.db.prepare(&sql)?;
        let receipts = select.query_and_then((series.0, part(info)), |row| {
            let (run, findings) = (row.get::<_, String>(1)?.into(), serde_json::from_str(&row.get::<_, String>(4)?)?);
            Ok((row.get(0)?, Receipt { run, path: row.get(2)?, confidence: row.get(3)?, findings }))
        })?;
        receipts.collect()
    }

    pub fn keep_receipts(&mut self, series: SeriesId, receipts: &[(String, Receipt)]) -> Result<()> {
        self.write(|db| {
            let mut insert = db.prepare_cached("INSERT OR REPLACE INTO receipt VALUES (?, ?, ?, ?, ?, ?)")?;
            for (key, Receipt { run, path, confidence, findings }) in receipts {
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

    /// None before the first run.
    pub fn ancestry(&self, series: SeriesId, info: &ChangeInfo) -> Result<Option<Ancestry>> {
        let first = |order: &str| {
            let sql =
                format!("{STRETCH} SELECT number FROM stretch WHERE ?3 NOT NULL ORDER BY {order} number DESC LIMIT 1");
            self.db.query_row(&sql, (series.0, part(info), &info.revision), |row| row.get::<_, i64>(0)).optional()
        };
        let baseline = first("revision = ?3, NOT is_opened, json_array_length(change, '$.only') > 0,")?;
        let Some((baseline, latest)) = baseline.zip(first("")?) else { return Ok(None) };
        let mut select = self.db.prepare(&format!(
            "{STRETCH} SELECT raw_finding.id, origin.number, stretch.number FROM stretch \
             JOIN raw_finding ON last_run = stretch.id JOIN run AS origin ON origin.id = raw_finding.run"
        ))?;
        let sources =
            select.query_map((series.0, part(info)), |row| Ok((row.get::<_, String>(0)?, row.get(1)?, row.get(2)?)))?;
        let sources: Vec<(String, i64, i64)> = sources.collect::<rusqlite::Result<_>>()?;
        let numbers = sources.iter().flat_map(|(_, origin, last)| [*origin, *last]).chain([baseline, latest]);
        let numbers = Vec::from_iter(numbers.collect::<BTreeSet<_>>());
        let position = |number: i64| numbers.partition_point(|own| *own < number);
        let mut runs = Vec::new();
        for number in &numbers {
            runs.extend(
                self.entries("WHERE number = ?", [number])?
                    .iter()
                    .map(|entry| self.review(entry))
                    .collect::<Result<Vec<_>>>()?,
            );
        }
        let sources =
            sources.into_iter().map(|(id, origin, last)| (FindingId::from(id), (position(origin), position(last))));
        Ok(Some(Ancestry { runs, sources: sources.collect(), baseline: position(baseline) }))
    }

    pub fn is_latest(&self, run: &RunId) -> Result<bool> {
        let sql =
            "SELECT 1 FROM run AS own JOIN run AS later USING (series) WHERE own.id = ? AND later.number > own.number";
        Ok(!self.db.prepare_cached(sql)?.exists([run.as_str()])?)
    }

    /// Notes that a person has had this run on screen.
    pub fn set_opened(&mut self, run: &RunId) -> Result<()> {
        Ok(self.db.execute("UPDATE run SET is_opened = 1 WHERE id = ?", [run.as_str()]).map(drop)?)
    }

    /// Whether the gate's approval of this series may be standing.
    pub fn is_approved(&self, series: SeriesId) -> Result<bool> {
        Ok(self.db.query_row("SELECT is_approved FROM series WHERE id = ?", [series.0], |row| row.get(0))?)
    }

    pub fn set_approved(&self, series: SeriesId, is_approved: bool) -> Result<()> {
        Ok(self.db.execute("UPDATE series SET is_approved = ? WHERE id = ?", (is_approved, series.0)).map(drop)?)
    }

    /// The reviewed pull requests of `project` that were open when they were last seen.
    pub fn last_seen_open(&self, project: &Project) -> Result<Vec<u32>> {
        let mut select = self.db.prepare_cached(
            "SELECT CAST(substr(series.key, 6) AS INTEGER) FROM series JOIN repository ON repository.id = repository \
             WHERE repository.key = ? AND state = 'open'",
        )?;
        Ok(select.query_map([project.key()], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?)
    }

    pub fn note_state(&self, pull: &PullHeading) -> Result<()> {
        let sql = "UPDATE series SET state = ?1 WHERE key = ?2 AND repository = (SELECT id FROM repository WHERE key = ?3) AND state IS NOT ?1";
        Ok(self.db.execute(sql, (pull.state.to_string(), pull.id.series(), pull.id.project.key())).map(drop)?)
    }

    /// The pack that each detected seat has led with in this series, and why.
    pub fn leads(&self, series: SeriesId) -> Result<Leads> {
        let body: String = self.db.query_row("SELECT leads FROM series WHERE id = ?", [series.0], |row| row.get(0))?;
        Ok(serde_json::from_str(&body)?)
    }

    pub fn set_leads(&mut self, series: SeriesId, leads: &Leads) -> Result<()> {
        Ok(self
            .db
            .execute("UPDATE series SET leads = ? WHERE id = ?", (serde_json::to_string(leads)?, series.0))
            .map(drop)?)
    }
}

/// By seat: its pack, and the evidence for that choice if there was any.
pub type Leads = BTreeMap<String, (String, Option<String>)>;
