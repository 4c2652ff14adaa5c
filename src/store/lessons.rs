//! What later reviews learn from marks: each reviewer's record, and the mutes.

use super::scores::word;
use super::{Result, SeriesId, Store};
use crate::model::{FindingId, Mark, Severity};
use crate::review::{Claim, Experience, Lesson, Mutes};

/// Only the latest are learned from, so that a better model outgrows its seat's old record.
const MOST_LESSONS: u32 = 3_000;

impl Store {
    /// A mark teaches about the sources that the person saw. A dismissal says nothing of right or
    /// wrong.
    pub fn experience(&self) -> Result<Experience> {
        let mut select = self.db.prepare_cached(
            "SELECT json_group_array(reviewer), min(category), coalesce(max(prior), 0.5), max(mark) FROM (\
                 SELECT * FROM raw_finding WHERE (mark NOT NULL OR fixed = 'applied') AND finding NOT NULL ORDER BY rowid DESC LIMIT ?\
             ) AS own WHERE mark NOT NULL OR NOT EXISTS (SELECT 1 FROM raw_finding WHERE finding = own.finding AND mark NOT NULL) \
             GROUP BY coalesce(marked_in, finding) HAVING max(mark) IS NOT 'dismiss'",
        )?;
        let lessons = select.query_and_then([MOST_LESSONS], |row| {
            let (reviewers, mark) = (
                serde_json::from_str(&row.get::<_, String>(0)?)?,
                word::<Mark>(row, 3)?,
            );
            Ok(Lesson {
                reviewers,
                category: row.get(1)?,
                prior: row.get(2)?,
                is_right: mark.is_none_or(Mark::upholds),
                is_automatic: mark.is_none(),
            })
        })?;
        lessons.collect()
    }

    /// Those of the repository of `series`.
    pub fn mutes(&self, series: SeriesId) -> Result<Mutes> {
        self.mutes_of(self.db.query_row(
            "SELECT repository FROM series WHERE id = ?",
            [series.0],
            |row| row.get(0),
        )?)
    }

    /// Each repository that has any, by its key.
    pub fn all_mutes(&self) -> Result<Vec<(String, Mutes)>> {
        let mut select = self
            .db
            .prepare("SELECT key, id FROM repository ORDER BY key")?;
        let all =
            select.query_and_then([], |row| Ok((row.get(0)?, self.mutes_of(row.get(1)?)?)))?;
        Ok(all
            .collect::<Result<Vec<(String, Mutes)>>>()?
            .into_iter()
            .filter(|(_, mutes)| !mutes.all.is_empty())
            .collect())
    }

    /// Clones of one repository share their mutes, but a gate counts only its own project's. The
    /// author of a pull request cannot mute, from the forge or through a server, what is said of
    /// their own code.
    fn mutes_of(&self, repository: i64) -> Result<Mutes> {
        let mut select = self.db.prepare_cached(
            "SELECT min(finding), claim, mark, category, severity, lines FROM raw_finding
             CROSS JOIN run ON run.id = run CROSS JOIN series AS raised ON raised.id = run.series
             CROSS JOIN annotation ON seq = marked_in CROSS JOIN series AS marked ON marked.id = annotation.series
             WHERE (mark NOT NULL OR fixed = 'applied') AND finding NOT NULL
             AND (marked.repository = ?1
                  OR NOT ?2 AND marked.repository IN (SELECT other FROM repository_link WHERE repository = ?1))
             AND (mark IN ('accept', 'caused-bug') OR mark = 'false-positive' AND NOT is_lifted AND (
                  annotation.author NOT GLOB '[@~]*'
                  OR lower(substr(annotation.author, 2)) NOT IN ('', lower(raised.author), lower(marked.author))
                  AND (NOT ?2 OR annotation.author GLOB '@*' OR EXISTS (
                      SELECT 1 FROM access WHERE repository = ?1 AND login = substr(annotation.author, 2) AND can_write
                  ))
             ))
             GROUP BY marked_in ORDER BY marked_in DESC LIMIT 1000",
        )?;
        let rows = select.query_map((repository, self.is_gate), |row| {
            let claim = Claim {
                id: row.get::<_, String>(0)?.into(),
                claim: row.get(1)?,
                category: row.get(3)?,
                severity: word(row, 4)?.unwrap_or(Severity::Warning),
                code: row.get(5)?,
            };
            Ok((claim, word(row, 2)?))
        })?;
        let rows = rows
            .collect::<rusqlite::Result<Vec<_>>>()?
            .into_iter()
            .rev();
        let (wrong, right): (Vec<_>, Vec<_>) =
            rows.partition(|(_, mark)| *mark == Some(Mark::FalsePositive));
        let right: Vec<String> = right.into_iter().map(|(it, _)| it.claim).collect();
        Ok(Mutes::learn(
            wrong.into_iter().map(|(claim, _)| claim).collect(),
            &right,
        ))
    }

    /// The marks on these findings stay, and no longer count towards a mute.
    pub fn lift(&mut self, findings: &[FindingId]) -> Result<()> {
        let sql = "UPDATE raw_finding SET is_lifted = 1 WHERE finding IN (SELECT value FROM json_each(?))";
        self.write(|db| {
            Ok(db
                .execute(sql, [serde_json::to_string(findings)?])
                .map(drop)?)
        })
    }
}
