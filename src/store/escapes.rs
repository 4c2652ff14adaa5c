//! Finds the runs that a bug has got past.

use super::{Result, Store};
use crate::model::{ChangeInfo, FileDiff, FindingId, RunId};

/// The latest that are looked at.
const MOST: u32 = 2_000;

pub struct ReviewedFile {
    pub run: RunId,
    pub started_at: i64,
    pub info: ChangeInfo,
    pub file: FileDiff,
}

impl Store {
    /// The keys of the repositories whose runs were made in the clone with this git directory and
    /// this root.
    pub fn names_of(&self, git_directory: &str, root: &std::path::Path) -> Result<Vec<String>> {
        let mut select = self.db.prepare(
            "SELECT key FROM repository WHERE key = ? OR id IN \
         (SELECT repository FROM series JOIN run ON series = series.id WHERE change ->> 'root' = ?)",
        )?;
        Ok(select
            .query_map((git_directory, root.to_str()), |row| row.get(0))?
            .collect::<rusqlite::Result<_>>()?)
    }

    /// The latest diffs of these files that runs in those repositories have had, newest first.
    /// Trials do not count.
    pub fn files_reviewed(
        &self,
        repositories: &[String],
        paths: &[&str],
    ) -> Result<Vec<ReviewedFile>> {
        let mut select = self.db.prepare_cached(
            "SELECT run.id, change, body, started_at FROM content
             JOIN run_file ON run_file.content = content.id JOIN run ON run.number = run_file.run
             JOIN series ON series.id = run.series JOIN repository ON repository.id = series.repository
             WHERE path IN (SELECT value FROM json_each(?)) AND repository.key IN (SELECT value FROM json_each(?))
             AND series.key NOT GLOB 'trial *' ORDER BY number DESC LIMIT ?",
        )?;
        let files = select.query_and_then(
            (
                serde_json::to_string(paths)?,
                serde_json::to_string(repositories)?,
                MOST,
            ),
            |row| {
                let [run, info, file] = [0, 1, 2].map(|column| row.get::<_, String>(column));
                let (info, file) = (serde_json::from_str(&info?)?, serde_json::from_str(&file?)?);
                Ok(ReviewedFile {
                    run: run?.into(),
                    started_at: row.get(3)?,
                    info,
                    file,
                })
            },
        )?;
        files.collect()
    }

    /// The runs that have a miss with this id, or a finding marked for a reason that begins so.
    pub fn runs_blamed(&self, miss: &str, reason: &str) -> Result<Vec<RunId>> {
        let mut select = self.db.prepare(
            "SELECT body ->> '$.miss.run' AS blamed FROM annotation WHERE key = 'miss ' || ? AND blamed NOT NULL UNION \
             SELECT run FROM raw_finding JOIN annotation ON seq = marked_in WHERE instr(body ->> 'reason', ?) = 1",
        )?;
        Ok(select
            .query_map((miss, reason), |row| row.get(0).map(String::into))?
            .collect::<rusqlite::Result<_>>()?)
    }

    /// Whether a later run of its series has found it fixed.
    pub fn is_fixed(&self, finding: &FindingId) -> Result<bool> {
        Ok(self
            .db
            .prepare_cached("SELECT 1 FROM raw_finding WHERE id = ? AND fixed NOT NULL")?
            .exists([finding.as_str()])?)
    }

    /// Whether the series of `run` has gone on to this commit.
    pub fn has_reviewed(&self, run: &RunId, commit: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM run WHERE series = (SELECT series FROM run WHERE id = ?) AND change ->> '$.head.commit' = ?";
        Ok(self
            .db
            .prepare_cached(sql)?
            .exists((run.as_str(), commit))?)
    }
}
