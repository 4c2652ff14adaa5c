//! What earlier reviews of a repository have found, as context for reviewers.

use crate::model::{Mark, Severity};
use crate::store::{Result, SeriesId, Store, columns};

const MAX_PAST_FINDINGS: u32 = 2_000;

#[derive(Clone, Debug)]
pub struct PastFinding {
    pub path: String,
    pub severity: Severity,
    pub claim: String,
    pub mark: Option<Mark>,
    pub reason: Option<String>,
}

impl Store {
    /// The earlier findings in `paths`, newest first.
    ///
    /// From `series` itself, only marked findings are included, since the others would bias a
    /// second opinion. Marks by a pull request's author are left out for the same reason.
    pub fn past_findings(&self, series: SeriesId, paths: &[&str]) -> Result<Vec<PastFinding>> {
        let mut select = self.db.prepare_cached(
            "SELECT path, severity, claim, mark, annotation.body ->> 'reason' FROM raw_finding
             JOIN run ON run.id = run
             JOIN series AS raised ON raised.id = run.series
             LEFT JOIN annotation ON seq = marked_in
             LEFT JOIN series AS marked ON marked.id = annotation.series
             WHERE path IN (SELECT value FROM json_each(?2)) AND finding = raw_finding.id
             AND raised.id IN (SELECT other FROM neighbour WHERE series = ?1)
             AND raised.key NOT GLOB 'trial *'
             AND (annotation.author IS NULL OR annotation.author NOT GLOB '[@~]*'
                  OR lower(substr(annotation.author, 2))
                      NOT IN ('', lower(raised.author), lower(marked.author)))
             AND (mark NOT NULL OR severity IN ('critical', 'warning')
                  AND raw_finding.id NOT IN (SELECT item FROM series_item WHERE series = ?1))
             ORDER BY raw_finding.rowid DESC LIMIT ?3",
        )?;
        let parameters = (series.0, serde_json::to_string(paths)?, MAX_PAST_FINDINGS);
        let findings = select.query_and_then(parameters, |row| {
            Ok(PastFinding {
                path: row.get(0)?,
                severity: columns::variant(row, 1)?.unwrap_or(Severity::Warning),
                claim: row.get(2)?,
                mark: columns::variant(row, 3)?,
                reason: row.get(4)?,
            })
        })?;
        findings.collect()
    }
}
