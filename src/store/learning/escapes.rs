//! The queries for tracing an escaped bug back to the run that missed it.

use std::path::Path;

use crate::model::{ChangeInfo, FileDiff, FindingId, RunId};
use crate::store::{Result, Store, columns};

const MAX_REVIEWED_FILES: u32 = 2_000;

/// The diff of one file in one run.
pub struct ReviewedFile {
    pub run: RunId,
    pub started_at: i64,
    pub info: ChangeInfo,
    pub file: FileDiff,
}

impl Store {
    /// The keys of the repositories whose runs were made in the clone with this git directory and
    /// this root.
    pub fn repository_keys(&self, git_directory: &str, root: &Path) -> Result<Vec<String>> {
        let mut select = self.db.prepare(
            "SELECT key FROM repository WHERE key = ? OR id IN (
                 SELECT repository FROM series JOIN run ON series = series.id
                 WHERE change ->> 'root' = ?
             )",
        )?;
        let keys = select.query_map((git_directory, root.to_str()), |row| row.get(0))?;
        Ok(keys.collect::<rusqlite::Result<_>>()?)
    }

    /// The latest diffs of `paths` that runs in `repositories` have had, newest first. Trials do
    /// not count.
    pub fn files_reviewed(
        &self,
        repositories: &[String],
        paths: &[&str],
    ) -> Result<Vec<ReviewedFile>> {
        let mut select = self.db.prepare_cached(
            "SELECT run.id, change, body, started_at FROM content
             JOIN run_file ON run_file.content = content.id
             JOIN run ON run.number = run_file.run
             JOIN series ON series.id = run.series
             JOIN repository ON repository.id = series.repository
             WHERE path IN (SELECT value FROM json_each(?))
             AND repository.key IN (SELECT value FROM json_each(?))
             AND series.key NOT GLOB 'trial *'
             ORDER BY number DESC LIMIT ?",
        )?;
        let parameters = (
            serde_json::to_string(paths)?,
            serde_json::to_string(repositories)?,
            MAX_REVIEWED_FILES,
        );
        let files = select.query_and_then(parameters, |row| {
            Ok(ReviewedFile {
                run: columns::id(row, 0)?,
                info: columns::json(row, 1)?,
                file: columns::json(row, 2)?,
                started_at: row.get(3)?,
            })
        })?;
        files.collect()
    }

    /// Returns the runs that have the missed bug `miss_id`, or a mark whose reason begins with
    /// `reason_prefix`.
    pub fn runs_blamed(&self, miss_id: &str, reason_prefix: &str) -> Result<Vec<RunId>> {
        let mut select = self.db.prepare(
            "SELECT body ->> '$.miss.run' AS blamed FROM annotation
             WHERE key = 'miss ' || ? AND blamed NOT NULL
             UNION SELECT run FROM raw_finding JOIN annotation ON seq = marked_in
             WHERE instr(body ->> 'reason', ?) = 1",
        )?;
        let runs = select.query_map((miss_id, reason_prefix), |row| columns::id(row, 0))?;
        Ok(runs.collect::<rusqlite::Result<_>>()?)
    }

    /// Whether a later run of its series has found `finding` to be fixed.
    pub fn is_fixed(&self, finding: &FindingId) -> Result<bool> {
        let sql = "SELECT 1 FROM raw_finding WHERE id = ? AND fixed NOT NULL";
        self.exists(sql, [finding.as_str()])
    }

    /// Whether the series of `run` has a run of `commit`.
    pub fn series_has_commit(&self, run: &RunId, commit: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM run WHERE series = (SELECT series FROM run WHERE id = ?)
                   AND change ->> '$.head.commit' = ?";
        self.exists(sql, (run.as_str(), commit))
    }
}
