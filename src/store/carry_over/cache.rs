//! Each reviewer's result for each hunk, so that an unchanged hunk is not sent again.
//!
//! The table is called `receipt`.

use rusqlite::params;

use crate::model::{FindingId, RunId};
use crate::store::{Result, SeriesId, Store, columns};

/// Records that a reviewer has read a hunk, in a task that succeeded.
#[derive(Clone, Debug)]
pub struct CachedResult {
    pub run: RunId,
    pub path: String,
    pub confidence: Option<f64>,
    /// What that reviewer found there, rejected or not. The result can be reused only together
    /// with these.
    pub findings: Vec<FindingId>,
}

impl Store {
    /// Whether any neighbour of `series` has a cached result.
    pub fn has_cached_results(&self, series: SeriesId) -> Result<bool> {
        let sql =
            "SELECT 1 FROM receipt WHERE series IN (SELECT other FROM neighbour WHERE series = ?)";
        self.exists(sql, [series.0])
    }

    /// The results with this key in all neighbours of `series`, newest first.
    pub fn cached_results(&self, series: SeriesId, key: &str) -> Result<Vec<CachedResult>> {
        let mut select = self.db.prepare_cached(
            "SELECT run.id, path, confidence, findings
             FROM receipt CROSS JOIN run ON run.id = receipt.run
             WHERE key = ?2
             AND EXISTS (SELECT 1 FROM neighbour WHERE series = ?1 AND other = receipt.series)
             ORDER BY number DESC",
        )?;
        let results = select.query_and_then((series.0, key), |row| {
            Ok(CachedResult {
                run: columns::id(row, 0)?,
                path: row.get(1)?,
                confidence: row.get(2)?,
                findings: columns::json(row, 3)?,
            })
        })?;
        results.collect()
    }

    /// Stores each result under its key, in place of any earlier one of this series.
    pub fn save_cached_results(
        &mut self,
        series: SeriesId,
        results: &[(String, CachedResult)],
    ) -> Result<()> {
        self.write(|db| {
            let mut insert =
                db.prepare_cached("INSERT OR REPLACE INTO receipt VALUES (?, ?, ?, ?, ?, ?)")?;
            for (key, result) in results {
                let findings = serde_json::to_string(&result.findings)?;
                insert.execute(params![
                    series.0,
                    key,
                    result.run.as_str(),
                    result.path,
                    result.confidence,
                    findings
                ])?;
            }
            Ok(())
        })
    }
}
