//! Finds stored runs, and reads their changes and reviews.
//!
//! The view `whole_run` holds the runs that have not been pruned.

use std::sync::Arc;

use super::run_number;
use crate::model::{Change, ChangeInfo, Decision, FindingId, PullId, RunId};
use crate::review::Review;
use crate::store::{Result, SeriesId, Store, StoreError, columns};

/// A run as a list shows it.
#[derive(Clone, Debug)]
pub struct RunEntry {
    pub run: RunId,
    pub series: SeriesId,
    pub title: String,
    pub started_at: i64,
    /// The saved decision, or `None` if it has to be computed again from the logs.
    pub decision: Option<Decision>,
}

impl Store {
    /// Every run, newest first.
    pub fn runs(&self) -> Result<Vec<RunEntry>> {
        self.select_runs("ORDER BY number DESC", ())
    }

    /// The run with this id, or the latest.
    pub fn run(&self, id: Option<&str>) -> Result<RunEntry> {
        let Some(id) = id else {
            let latest = self.select_run("ORDER BY number DESC LIMIT 1", ())?;
            return latest.ok_or(StoreError::NoRuns);
        };
        if let Some(entry) = self.select_run("WHERE id = ?", [id])? {
            Ok(entry)
        } else if self.exists("SELECT 1 FROM run WHERE id = ?", [id])? {
            Err(StoreError::Pruned(id.into()))
        } else {
            Err(StoreError::UnknownRun(id.into()))
        }
    }

    /// The latest run of this revision by this panel.
    pub fn run_of_revision(
        &self,
        series: SeriesId,
        revision: &str,
        panel: &str,
    ) -> Result<Option<RunEntry>> {
        let clause = "WHERE series = ? AND revision = ? AND panel = ? ORDER BY number DESC LIMIT 1";
        self.select_run(clause, (series.0, revision, panel))
    }

    /// The latest run of the same series and revision as `run`, by any panel.
    pub fn latest_run_like(&self, run: &RunId) -> Result<Option<RunEntry>> {
        let clause = "WHERE (series, revision) = (SELECT series, revision FROM run WHERE id = ?)
                      ORDER BY number DESC LIMIT 1";
        self.select_run(clause, [run.as_str()])
    }

    /// The run of `series` that was the latest at this time, or else its first.
    pub fn run_at(&self, series: SeriesId, time: i64) -> Result<Option<RunEntry>> {
        let clause = "WHERE series = ?1 ORDER BY iif(started_at <= ?2, -number, number) LIMIT 1";
        self.select_run(clause, (series.0, time))
    }

    pub fn latest_run_of(&self, pull: &PullId) -> Result<Option<RunEntry>> {
        let clause = "WHERE series = (
                          SELECT series.id FROM series JOIN repository ON repository.id = repository
                          WHERE repository.key = ? AND series.key = ?
                      ) ORDER BY number DESC LIMIT 1";
        self.select_run(clause, (pull.project.key(), pull.series()))
    }

    /// The latest run that has this finding.
    pub fn run_with_finding(&self, finding: &FindingId) -> Result<Option<RunEntry>> {
        let clause = "WHERE id = (SELECT last_run FROM raw_finding WHERE id = ?)";
        self.select_run(clause, [finding.as_str()])
    }

    /// The latest run of the series that has this comment.
    pub fn run_with_comment(&self, id: &str) -> Result<Option<RunEntry>> {
        let clause = "WHERE series IN (SELECT series FROM series_item WHERE item = 'comment ' || ?)
                      ORDER BY number DESC LIMIT 1";
        self.select_run(clause, [id])
    }

    /// Whether the series of `run` has no later run.
    pub fn is_latest(&self, run: &RunId) -> Result<bool> {
        let sql = "SELECT 1 FROM run AS own JOIN run AS later USING (series)
                   WHERE own.id = ? AND later.number > own.number";
        Ok(!self.exists(sql, [run.as_str()])?)
    }

    /// Whether the id is taken, even if only in a run that was pruned.
    pub fn has_finding(&self, finding: &FindingId) -> Result<bool> {
        self.exists("SELECT 1 FROM raw_finding WHERE id = ?", [finding.as_str()])
    }

    pub fn change_info(&self, run: &RunId) -> Result<ChangeInfo> {
        let sql = "SELECT change FROM run WHERE id = ?";
        self.db
            .query_row_and_then(sql, [run.as_str()], |row| columns::json(row, 0))
    }

    pub fn change(&self, run: &RunId) -> Result<Change> {
        let mut select = self.db.prepare_cached(
            "SELECT body FROM run_file JOIN content ON content.id = content
             WHERE run = ? ORDER BY position",
        )?;
        let number = run_number(&self.db, run)?;
        let files = select
            .query_and_then([number], |row| columns::json(row, 0).map(Arc::new))?
            .collect::<Result<_>>()?;
        Ok(Change {
            info: self.change_info(run)?,
            files,
        })
    }

    /// Computes a run's review from the two logs. A run whose process has died reads as
    /// interrupted.
    pub fn review(&self, entry: &RunEntry) -> Result<Review> {
        // This is checked first, since a run that ends after its events were read has not been
        // interrupted.
        let is_alive = self.run_folder(&entry.run).is_alive();
        let mut review = Review::from_change(&self.change(&entry.run)?);
        let mut batch = review.batch();
        for stored in self.events(&entry.run, 0)? {
            batch.apply(&stored);
        }
        for stored in self.annotations(entry.series, 0)? {
            batch.annotate(&stored);
        }
        drop(batch);

        if !is_alive {
            review.treat_as_interrupted();
        }
        if let Some(fix) = review.fixes.running()
            && !self.run_folder(&fix.id).is_alive()
        {
            review.fixes.treat_as_interrupted();
        }
        Ok(review)
    }

    /// Returns the run that matches `clause`, which must match at most one.
    fn select_run(
        &self,
        clause: &str,
        parameters: impl rusqlite::Params,
    ) -> Result<Option<RunEntry>> {
        Ok(self.select_runs(clause, parameters)?.pop())
    }

    fn select_runs(
        &self,
        clause: &str,
        parameters: impl rusqlite::Params,
    ) -> Result<Vec<RunEntry>> {
        let sql = format!("SELECT id, series, title, started_at, decision FROM whole_run {clause}");
        let mut select = self.db.prepare_cached(&sql)?;
        let entries = select.query_and_then(parameters, |row| {
            Ok(RunEntry {
                run: columns::id(row, 0)?,
                series: SeriesId(row.get(1)?),
                title: row.get(2)?,
                started_at: row.get(3)?,
                decision: columns::variant(row, 4)?,
            })
        })?;
        entries.collect()
    }
}
