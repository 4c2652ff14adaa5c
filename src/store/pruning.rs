//! Frees the space of old runs. Marks, findings' scores and what was spent all stay.

use std::path::PathBuf;

use rusqlite::Connection;

use super::{Result, Store, content};
use crate::model::RunId;

/// The latest run of a local branch on which somebody has said something.
pub struct MarkedBranch {
    pub run: RunId,
    pub git_folder: PathBuf,
    pub name: String,
    pub tip: Option<String>,
}

impl Store {
    pub fn marked_branches(&self) -> Result<Vec<MarkedBranch>> {
        let mut select = self.db.prepare(
            "SELECT run.id, repository.key, substr(series.key, length('branch ') + 1), tip, max(number) FROM whole_run AS run \
             JOIN series ON series.id = series JOIN repository ON repository.id = repository \
             WHERE series.key GLOB 'branch *' AND series IN (SELECT series FROM visible_annotation) GROUP BY series",
        )?;
        let branches = select.query_map((), |row| {
            let text = |nth| row.get::<_, String>(nth);
            Ok(MarkedBranch {
                run: text(0)?.into(),
                git_folder: text(1)?.into(),
                name: text(2)?,
                tip: row.get(3)?,
            })
        })?;
        Ok(branches.collect::<rusqlite::Result<_>>()?)
    }

    /// The runs from before `day`, but for those that are `wanted` or alive, the latest of each
    /// open pull request, those whose findings a kept run carries, and the last to have a marked
    /// finding that is still needed. An accepted one is needed until it is fixed, and any other for
    /// as long as its series has a run that is kept.
    pub fn prunable(&self, day: &str, wanted: &[RunId]) -> Result<Vec<RunId>> {
        let mut old = self
            .db
            .prepare("SELECT id FROM whole_run WHERE date(started_at / 1000, 'unixepoch') < ?")?;
        let mut old = ids(&mut old, day)?;
        old.retain(|run| !wanted.contains(run) && !self.folder(run).is_alive());
        let mut unneeded = self.db.prepare(
            "WITH RECURSIVE old (id) AS (SELECT value FROM json_each(?)), kept (id) AS (\
                 SELECT id FROM whole_run WHERE id NOT IN old \
                 UNION SELECT id FROM run WHERE number IN (\
                     SELECT max(number) FROM run JOIN series ON series.id = series WHERE state = 'open' GROUP BY series\
                 ) UNION SELECT run.id FROM series_item JOIN raw_finding ON raw_finding.id = item \
                     JOIN run ON number = series_item.run \
                     WHERE mark NOT NULL AND NOT is_retired AND fixed_runs = 0 AND (mark IN ('accept', 'caused-bug') \
                         OR series_item.series IN (SELECT series FROM whole_run WHERE id NOT IN old)) \
                 UNION SELECT raw_finding.run FROM kept JOIN run ON run.id = kept.id \
                     JOIN series_item ON series_item.series = run.series AND series_item.run = number \
                     JOIN raw_finding ON raw_finding.id = item\
             ) SELECT id FROM old WHERE id NOT IN kept",
        )?;
        ids(&mut unneeded, &serde_json::to_string(&old)?)
    }

    pub fn prune(&mut self, runs: &[RunId]) -> Result<()> {
        self.write(|db| {
            for run in runs {
                forget(db, run)?;
            }
            Ok(content::delete_unused(db)?)
        })?;
        runs.iter().try_for_each(|run| self.folder(run).remove())?;
        Ok(self.db.execute_batch("VACUUM")?)
    }
}

fn ids(select: &mut rusqlite::Statement, parameter: &str) -> Result<Vec<RunId>> {
    Ok(select
        .query_map([parameter], |row| row.get(0).map(String::into))?
        .collect::<rusqlite::Result<_>>()?)
}

fn forget(db: &Connection, run: &RunId) -> Result<()> {
    let steps = [
        "DELETE FROM event WHERE run = (SELECT number FROM run WHERE id = ?)",
        "DELETE FROM run_file WHERE run = (SELECT number FROM run WHERE id = ?)",
        "DELETE FROM receipt WHERE run = ?1 AND series = (SELECT series FROM run WHERE id = ?1)",
        "UPDATE job SET run = NULL WHERE run = ?",
        "UPDATE run SET is_pruned = 1 WHERE id = ?",
    ];
    steps
        .into_iter()
        .try_for_each(|sql| Ok(db.prepare_cached(sql)?.execute([run.as_str()]).map(drop)?))
}
