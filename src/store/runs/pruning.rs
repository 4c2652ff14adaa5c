//! Frees the space of old runs. Marks, the scores of findings and the ledger all stay.

use std::path::PathBuf;

use rusqlite::{Connection, Statement};

use crate::model::RunId;
use crate::store::{Result, Store, columns, content};

/// Of the runs in the JSON list `?`, those that nothing needs. The four parts of `kept` follow the
/// list in [`Store::prunable`].
const UNNEEDED_RUNS: &str = "
    WITH RECURSIVE old (id) AS (SELECT value FROM json_each(?)), kept (id) AS (
        SELECT id FROM whole_run WHERE id NOT IN old
        UNION SELECT id FROM run WHERE number IN (
            SELECT max(number) FROM run JOIN series ON series.id = series
            WHERE state = 'open' GROUP BY series
        )
        UNION SELECT run.id FROM series_item JOIN raw_finding ON raw_finding.id = item
            JOIN run ON number = series_item.run
            WHERE mark NOT NULL AND NOT is_retired AND fixed_runs = 0 AND (
                mark IN ('accept', 'caused-bug')
                OR series_item.series IN (SELECT series FROM whole_run WHERE id NOT IN old)
            )
        UNION SELECT raw_finding.run FROM kept JOIN run ON run.id = kept.id
            JOIN series_item ON series_item.series = run.series AND series_item.run = number
            JOIN raw_finding ON raw_finding.id = item
    )
    SELECT id FROM old WHERE id NOT IN kept";

/// The latest run of a local branch that has annotations.
pub struct MarkedBranch {
    pub run: RunId,
    pub git_folder: PathBuf,
    pub name: String,
    pub tip: Option<String>,
}

impl Store {
    pub fn marked_branches(&self) -> Result<Vec<MarkedBranch>> {
        let mut select = self.db.prepare(
            "SELECT run.id, repository.key, substr(series.key, length('branch ') + 1), tip,
                    max(number)
             FROM whole_run AS run
             JOIN series ON series.id = series JOIN repository ON repository.id = repository
             WHERE series.key GLOB 'branch *' AND series IN (SELECT series FROM visible_annotation)
             GROUP BY series",
        )?;
        let branches = select.query_and_then((), |row| {
            Ok(MarkedBranch {
                run: columns::id(row, 0)?,
                git_folder: row.get::<_, String>(1)?.into(),
                name: row.get(2)?,
                tip: row.get(3)?,
            })
        })?;
        branches.collect()
    }

    /// The runs from before `day` that can be pruned. These are kept:
    ///
    /// - the runs in `keep`, and those that are alive;
    /// - the latest run of each open pull request;
    /// - the last run to have a marked finding that is still needed. An accepted finding is needed
    ///   until it is fixed, and any other for as long as its series has a run that is kept;
    /// - the runs whose findings a kept run carries.
    pub fn prunable(&self, day: &str, keep: &[RunId]) -> Result<Vec<RunId>> {
        let sql = "SELECT id FROM whole_run WHERE date(started_at / 1000, 'unixepoch') < ?";
        let mut old = select_run_ids(self.db.prepare(sql)?, day)?;
        old.retain(|run| !keep.contains(run) && !self.run_folder(run).is_alive());
        let prunable = select_run_ids(
            self.db.prepare(UNNEEDED_RUNS)?,
            &serde_json::to_string(&old)?,
        )?;
        tracing::debug!(
            before = day,
            old = old.len(),
            prunable = prunable.len(),
            "chose the runs to prune"
        );
        Ok(prunable)
    }

    /// Deletes the events, diffs, cached results and files of `runs`.
    pub fn prune(&mut self, runs: &[RunId]) -> Result<()> {
        self.write(|db| {
            for run in runs {
                delete_run_contents(db, run)?;
            }
            Ok(content::delete_unused(db)?)
        })?;
        for run in runs {
            self.run_folder(run).remove()?;
            tracing::debug!(%run, "pruned a run");
        }
        self.remove_fix_folders(runs)?;
        self.db.execute_batch("VACUUM")?;
        tracing::debug!(runs = runs.len(), "compacted the store after pruning");
        Ok(())
    }
}

fn select_run_ids(mut select: Statement, parameter: &str) -> Result<Vec<RunId>> {
    let ids = select.query_map([parameter], |row| columns::id(row, 0))?;
    Ok(ids.collect::<rusqlite::Result<_>>()?)
}

fn delete_run_contents(db: &Connection, run: &RunId) -> Result<()> {
    let statements = [
        "DELETE FROM event WHERE run = (SELECT number FROM run WHERE id = ?)",
        "DELETE FROM run_file WHERE run = (SELECT number FROM run WHERE id = ?)",
        "DELETE FROM receipt WHERE run = ?1 AND series = (SELECT series FROM run WHERE id = ?1)",
        // The diffs of what was only read go with the runs of their time.
        "DELETE FROM look_file WHERE look IN (
             SELECT look.id FROM look, run WHERE run.id = ?
             AND (last_at <= started_at OR look.series = run.series AND look.revision = run.revision)
         )",
        "UPDATE job SET run = NULL WHERE run = ?",
        "UPDATE run SET is_pruned = 1 WHERE id = ?",
    ];
    for sql in statements {
        db.prepare_cached(sql)?.execute([run.as_str()])?;
    }
    Ok(())
}
