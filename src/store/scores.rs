//! How each reviewer's findings have fared with people.

use serde::Serialize;

use super::{Result, Store};

#[derive(Debug, Serialize)]
pub struct Score {
    pub name: String,
    pub raised: u32,
    /// Findings that caused a bug count as accepted.
    pub accepted: u32,
    pub dismissed: u32,
    pub false_positive: u32,
    /// Accepted over accepted plus false positives.
    pub precision: Option<f64>,
}

impl Store {
    /// A mark counts once for each reviewer whose source the person saw.
    pub fn scores(&self) -> Result<Vec<Score>> {
        let mut select = self.db.prepare(
            "SELECT reviewer, count(DISTINCT finding), \
                    count(DISTINCT marked_in) FILTER (WHERE mark IN ('accept', 'caused-bug')), \
                    count(DISTINCT marked_in) FILTER (WHERE mark = 'dismiss'), \
                    count(DISTINCT marked_in) FILTER (WHERE mark = 'false-positive') \
             FROM (SELECT reviewer, finding, mark, marked_in FROM raw_finding WHERE finding IS NOT NULL \
                   UNION ALL SELECT DISTINCT reviewer, NULL, NULL, NULL FROM task) \
             GROUP BY reviewer ORDER BY reviewer",
        )?;
        let scores = select.query_map((), |row| {
            let (accepted, false_positive): (u32, u32) = (row.get(2)?, row.get(4)?);
            let precision =
                (accepted + false_positive > 0).then(|| f64::from(accepted) / f64::from(accepted + false_positive));
            Ok(Score {
                name: row.get(0)?,
                raised: row.get(1)?,
                accepted,
                dismissed: row.get(3)?,
                false_positive,
                precision,
            })
        })?;
        Ok(scores.collect::<rusqlite::Result<_>>()?)
    }
}
