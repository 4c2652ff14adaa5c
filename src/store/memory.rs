//! What earlier reviews of a repository have found.

use super::{Result, SeriesId, Store};
use crate::model::{Mark, Severity};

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

impl Store {
    /// Newest first. Of `series` itself, only those with a mark: the others would steer a second
    /// opinion. So would the marks of a pull request's author.
    pub fn past_findings(&self, series: SeriesId, paths: &[&str]) -> Result<Vec<PastFinding>> {
        let mut select = self.db.prepare_cached(
            "SELECT path, severity, claim, mark, annotation.body ->> 'reason' FROM raw_finding
             JOIN run ON run.id = run JOIN series AS raised ON raised.id = run.series
             LEFT JOIN annotation ON seq = marked_in LEFT JOIN series AS marked ON marked.id = annotation.series
             WHERE path IN (SELECT value FROM json_each(?2)) AND finding = raw_finding.id
             AND raised.id IN (SELECT other FROM neighbour WHERE series = ?1) AND raised.key NOT GLOB 'trial *'
             AND (annotation.author IS NULL OR annotation.author NOT GLOB '[@~]*'
                  OR lower(substr(annotation.author, 2)) NOT IN ('', lower(raised.author), lower(marked.author)))
             AND (mark NOT NULL OR severity IN ('critical', 'warning')
                  AND raw_finding.id NOT IN (SELECT item FROM series_item WHERE series = ?1))
             ORDER BY raw_finding.rowid DESC LIMIT ?3",
        )?;
        let findings =
            select.query_map((series.0, serde_json::to_string(paths)?, MOST), |row| {
                Ok(PastFinding {
                    path: row.get(0)?,
                    severity: row
                        .get::<_, String>(1)?
                        .parse()
                        .unwrap_or(Severity::Warning),
                    claim: row.get(2)?,
                    mark: row
                        .get::<_, Option<String>>(3)?
                        .and_then(|word| word.parse().ok()),
                    reason: row.get(4)?,
                })
            })?;
        Ok(findings.collect::<rusqlite::Result<_>>()?)
    }
}
