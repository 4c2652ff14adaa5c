//! What later reviews learn from marks: each reviewer's record, and the mutes.

use crate::model::{FindingId, Mark, Severity};
use crate::review::{MarkedClaim, Mutes, TrackRecord, TrainingExample};
use crate::store::runs::repository_of;
use crate::store::{Result, SeriesId, Store, columns};

/// Only this many of the latest marks are learned from, so that a reviewer's record recovers when
/// its model improves.
const MAX_TRAINING_EXAMPLES: u32 = 3_000;

/// The latest `?` sources that were marked or whose suggestion was applied, with a row for each
/// mark. A mark teaches only about the sources that the person saw. A dismissal does not say
/// whether a finding was right, and is left out.
const TRAINING_EXAMPLES: &str = "
    SELECT json_group_array(reviewer), min(category), coalesce(max(prior), 0.5), max(mark)
    FROM (
        SELECT * FROM raw_finding WHERE (mark NOT NULL OR fixed = 'applied') AND finding NOT NULL
        ORDER BY rowid DESC LIMIT ?
    ) AS own
    WHERE mark NOT NULL
    OR NOT EXISTS (SELECT 1 FROM raw_finding WHERE finding = own.finding AND mark NOT NULL)
    GROUP BY coalesce(marked_in, finding) HAVING max(mark) IS NOT 'dismiss'";

/// The marks that count for or against a mute in repository `?1`, newest first. `?2` is whether
/// they are for the gate.
///
/// Clones of one repository share their mutes, but a gate counts only its own project's. The author
/// of a pull request cannot mute findings on their own code, from the forge or through a server.
const MARKS_FOR_MUTES: &str = "
    SELECT min(finding), claim, mark, category, severity, lines FROM raw_finding
    CROSS JOIN run ON run.id = run
    CROSS JOIN series AS raised ON raised.id = run.series
    CROSS JOIN annotation ON seq = marked_in
    CROSS JOIN series AS marked ON marked.id = annotation.series
    WHERE (mark NOT NULL OR fixed = 'applied') AND finding NOT NULL
    AND (
        marked.repository = ?1
        OR NOT ?2 AND marked.repository IN (SELECT other FROM repository_link WHERE repository = ?1)
    )
    AND (
        mark IN ('accept', 'caused-bug')
        OR mark = 'false-positive' AND NOT is_lifted AND (
            annotation.author NOT GLOB '[@~]*'
            OR lower(substr(annotation.author, 2))
                NOT IN ('', lower(raised.author), lower(marked.author))
            AND (NOT ?2 OR annotation.author GLOB '@*' OR EXISTS (
                SELECT 1 FROM access
                WHERE repository = ?1 AND login = substr(annotation.author, 2) AND can_write
            ))
        )
    )
    GROUP BY marked_in ORDER BY marked_in DESC LIMIT 1000";

impl Store {
    /// How often each reviewer has been right, going by the marks in all repositories.
    pub fn track_record(&self) -> Result<TrackRecord> {
        let mut select = self.db.prepare_cached(TRAINING_EXAMPLES)?;
        let examples = select.query_and_then([MAX_TRAINING_EXAMPLES], |row| {
            let mark: Option<Mark> = columns::variant(row, 3)?;
            Ok(TrainingExample {
                reviewers: columns::json(row, 0)?,
                category: row.get(1)?,
                prior: row.get(2)?,
                is_right: mark.is_none_or(Mark::is_acceptance),
                is_automatic: mark.is_none(),
            })
        })?;
        examples.collect()
    }

    /// The mutes of the repository of `series`.
    pub fn mutes(&self, series: SeriesId) -> Result<Mutes> {
        self.mutes_of_repository(repository_of(&self.db, series)?)
    }

    /// The key and the mutes of each repository that has any.
    pub fn all_mutes(&self) -> Result<Vec<(String, Mutes)>> {
        let mut select = self
            .db
            .prepare("SELECT key, id FROM repository ORDER BY key")?;
        let mut rows = select.query([])?;
        let mut by_repository = Vec::new();
        while let Some(row) = rows.next()? {
            let mutes = self.mutes_of_repository(row.get(1)?)?;
            if !mutes.all.is_empty() {
                by_repository.push((row.get(0)?, mutes));
            }
        }
        Ok(by_repository)
    }

    fn mutes_of_repository(&self, repository: i64) -> Result<Mutes> {
        let mut select = self.db.prepare_cached(MARKS_FOR_MUTES)?;
        let mut rows = select.query((repository, self.is_gate))?;
        let mut false_positives = Vec::new();
        let mut accepted: Vec<String> = Vec::new();
        while let Some(row) = rows.next()? {
            let claim = MarkedClaim {
                id: columns::id(row, 0)?,
                claim: row.get(1)?,
                category: row.get(3)?,
                severity: columns::variant(row, 4)?.unwrap_or(Severity::Warning),
                code: row.get(5)?,
            };
            if columns::variant(row, 2)? == Some(Mark::FalsePositive) {
                false_positives.push(claim);
            } else {
                accepted.push(claim.claim);
            }
        }
        // Mutes are learned from the oldest mark on.
        false_positives.reverse();
        accepted.reverse();
        Ok(Mutes::learn(false_positives, &accepted))
    }

    /// Lifts a mute. The marks on these findings are kept, but no longer count towards it.
    pub fn lift_mute(&mut self, findings: &[FindingId]) -> Result<()> {
        let sql = "UPDATE raw_finding SET is_lifted = 1
                   WHERE finding IN (SELECT value FROM json_each(?))";
        self.execute(sql, [serde_json::to_string(findings)?])
    }
}
