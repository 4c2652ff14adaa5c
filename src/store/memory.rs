//! What earlier reviews of a repository have found.

use super::{Result, SeriesId, Store};
use crate::contract::{ChangeInfo, FileDiff, FindingId, Mark, RunId, Severity};

/// The latest that are looked at.
const MOST: u32 = 2_000;

#[derive(Clone, Debug)]
pub struct PastFinding {
    pub path: String,
    pub severity: Severity,
    pub claim: String,
    pub mark: Option<Mark>,
    pub reason: Option<String>,
}

pub struct ReviewedFile {
    pub run: RunId,
    pub started_at: i64,
    pub info: ChangeInfo,
    pub file: FileDiff,
}

impl Store {
    /// The keys of the repositories whose runs were made in the clone with this git directory and this root.
    pub fn names_of(&self, git_directory: &str, root: &std::path::Path) -> Result<Vec<String>> {
        let mut select = self.db.prepare(
            "SELECT key FROM repository WHERE key = ? OR id IN \
         (SELECT repository FROM series JOIN run ON series = series.id WHERE change ->> 'root' = ?)",
        )?;
        Ok(select.query_map((git_directory, root.to_str()), |row| row.get(0))?.collect::<rusqlite::Result<_>>()?)
    }

    /// The latest diffs of these files that runs in those repositories have had, newest first. Trials do not count.
    pub fn files_reviewed(&self, repositories: &[String], paths: &[&str]) -> Result<Vec<ReviewedFile>> {
        let mut select = self.db.prepare_cached(
        "SELECT run.id, change, body, started_at FROM run_file JOIN run ON run.id = run JOIN series ON series.id = series \
             JOIN repository ON repository.id = repository WHERE body ->> 'path' IN (SELECT value FROM json_each(?)) \
             AND repository.key IN (SELECT value FROM json_each(?)) AND series.key NOT GLOB 'trial *' \
             ORDER BY number DESC LIMIT ?",
    )?;
        let files = select.query_and_then(
            (serde_json::to_string(paths)?, serde_json::to_string(repositories)?, MOST),
            |row| {
                let [run, info, file] = [0, 1, 2].map(|column| row.get::<_, String>(column));
                let (info, file) = (serde_json::from_str(&info?)?, serde_json::from_str(&file?)?);
                Ok(ReviewedFile { run: run?.into(), started_at: row.get(3)?, info, file })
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
        Ok(select.query_map((miss, reason), |row| row.get(0).map(String::into))?.collect::<rusqlite::Result<_>>()?)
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
        let sql =
            "SELECT 1 FROM run WHERE series = (SELECT series FROM run WHERE id = ?) AND change ->> '$.head.commit' = ?";
        Ok(self.db.prepare_cached(sql)?.exists((run.as_str(), commit))?)
    }

    /// Newest first. Of `series` itself, only those with a mark: the others would steer a second opinion. So would
    /// the marks of a pull request's author.
    pub fn past_findings(&self, series: SeriesId, paths: &[&str]) -> Result<Vec<PastFinding>> {
        let mut select = self.db.prepare_cached(
            "SELECT path, severity, claim, mark, annotation.body ->> 'reason' FROM raw_finding \
             JOIN run ON run.id = run JOIN series ON series.id = run.series LEFT JOIN annotation ON seq = marked_in \
             WHERE path IN (SELECT value FROM json_each(?2)) AND finding = raw_finding.id \
             AND repository = (SELECT repository FROM series WHERE id = ?1 AND key NOT GLOB 'trial *') \
             AND series.key NOT GLOB 'trial *' \
             AND (author IS NULL OR author NOT GLOB '[@~]*' \
                  OR lower(substr(author, 2)) NOT IN ('', lower(coalesce(change ->> '$.pull.author', '')))) \
             AND (mark NOT NULL OR run.series != ?1 AND severity IN ('critical', 'warning')) \
             ORDER BY raw_finding.rowid DESC LIMIT ?3",
        )?;
        let findings = select.query_map((series.0, serde_json::to_string(paths)?, MOST), |row| {
            Ok(PastFinding {
                path: row.get(0)?,
                severity: row.get::<_, String>(1)?.parse().unwrap_or(Severity::Warning),
                claim: row.get(2)?,
                mark: row.get::<_, Option<String>>(3)?.and_then(|word| word.parse().ok()),
                reason: row.get(4)?,
            })
        })?;
        Ok(findings.collect::<rusqlite::Result<_>>()?)
    }
}
