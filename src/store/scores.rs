//! What has become of findings, across all runs, for the statistics.

use std::collections::HashMap;

use rusqlite::Row;

use super::{Result, Store};
use crate::model::{Annotation, FindingId, ReviewerName, RunId, Severity, Stats};
use crate::review::stats::{Counter, Member, Sitting, Source};

/// Which runs are counted.
#[derive(Default)]
pub struct Scope {
    /// A day, as 2026-01-31.
    pub since: Option<String>,
    /// Part of a repository's path or name.
    pub repository: Option<String>,
}

pub(super) fn word<T: std::str::FromStr>(row: &Row, column: usize) -> rusqlite::Result<Option<T>> {
    Ok(row
        .get_ref(column)?
        .as_str()
        .ok()
        .and_then(|word| word.parse().ok()))
}

fn member(row: &Row) -> rusqlite::Result<Member> {
    Ok(Member {
        reviewer: row.get(1)?,
        model: row.get(2)?,
        pack: row.get(3)?,
        prompt_version: row.get(4)?,
        ..Member::default()
    })
}

impl Store {
    pub fn stats(&self, scope: &Scope) -> Result<Stats> {
        let sittings = self.sittings(scope)?;
        let this_month: String =
            self.db
                .query_row("SELECT date('now', 'start of month')", [], |row| row.get(0))?;
        let mut counter = Counter::new(&sittings, scope.since.as_ref().unwrap_or(&this_month));
        let mut select = self.db.prepare(
            "SELECT run, reviewer, model, pack, prompt_version, severity, category, path, claim, mark, marked_in, fixed, \
             is_muted, confidence, finding, absent FROM raw_finding WHERE finding NOT NULL ORDER BY finding, rowid",
        )?;
        let (mut rows, mut finding, mut sources) =
            (select.query([])?, FindingId::from(""), Vec::new());
        while let Some(row) = rows.next()? {
            let own = FindingId::from(row.get::<_, String>(14)?);
            if own != finding {
                counter.finding(
                    &std::mem::replace(&mut finding, own),
                    &std::mem::take(&mut sources),
                );
            }
            sources.push(Source {
                by: member(row)?,
                run: row.get::<_, String>(0)?.into(),
                severity: word(row, 5)?.unwrap_or(Severity::Warning),
                category: row.get(6)?,
                path: row.get(7)?,
                claim: row.get(8)?,
                mark: word(row, 9)?.zip(row.get(10)?),
                fixed: word(row, 11)?,
                is_muted: row.get(12)?,
                confidence: row.get(13)?,
                absent: row
                    .get_ref(15)?
                    .as_str()
                    .map_or(Ok(Vec::new()), serde_json::from_str)?,
            });
        }
        counter.finding(&finding, &sources);
        // A comment that was deleted takes its miss with it.
        let mut select = self.db.prepare(
            "SELECT body FROM annotation AS own WHERE key GLOB 'miss *' AND NOT EXISTS (SELECT 1 FROM annotation \
             WHERE series = own.series AND key = 'comment ' || substr(own.key, 6) AND body ->> 'text' = '')",
        )?;
        for body in select.query_map([], |row| row.get::<_, String>(0))? {
            if let Annotation::Miss {
                miss: Some(miss), ..
            } = serde_json::from_str(&body?)?
            {
                counter.miss(&miss);
            }
        }
        Ok(counter.finish(&self.experience()?))
    }

    fn sittings(&self, scope: &Scope) -> Result<HashMap<RunId, Sitting>> {
        let mut select = self.db.prepare(
            "SELECT run.id, repository.key, date(started_at / 1000, 'unixepoch') AS day, series.state IS 'merged' FROM run \
             JOIN series ON series.id = series JOIN repository ON repository.id = repository \
             WHERE day >= coalesce(?, '') AND instr(repository.key, coalesce(?, ''))",
        )?;
        let sittings = select.query_map((&scope.since, &scope.repository), |row| {
            let key: String = row.get(1)?;
            let repository = Some(key.trim_end_matches("/.git"))
                .filter(|name| !name.is_empty())
                .unwrap_or("(none)")
                .into();
            Ok((
                row.get::<_, String>(0)?.into(),
                Sitting {
                    repository,
                    day: row.get(2)?,
                    is_merged: row.get(3)?,
                    members: Vec::new(),
                },
            ))
        })?;
        let mut sittings: HashMap<RunId, Sitting> = sittings.collect::<rusqlite::Result<_>>()?;
        let mut select = self.db.prepare(
            "SELECT seat.run, seat.reviewer, coalesce(max(attempt.model), seat.model), pack, prompt_version, is_voter, \
             total(charged_tokens), iif(max(charged_tokens > 0 AND cost_usd IS NULL), NULL, sum(cost_usd)) FROM seat \
             LEFT JOIN task ON task.run = seat.run AND task.reviewer = seat.reviewer \
             LEFT JOIN attempt ON attempt.run = task.run AND attempt.task = task.id GROUP BY seat.run, seat.reviewer",
        )?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            let member = Member {
                is_voter: row.get(5)?,
                tokens: row.get::<_, f64>(6)? as u64,
                usd: row.get(7)?,
                ..member(row)?
            };
            sittings
                .entry(row.get::<_, String>(0)?.into())
                .and_modify(|sitting| sitting.members.push(member));
        }
        Ok(sittings)
    }

    /// Notes, for each finding that `run` has raised, the reviewers who never read its hunks.
    pub fn note_absences(
        &mut self,
        run: &RunId,
        absences: &[(&FindingId, Vec<&ReviewerName>)],
    ) -> Result<()> {
        self.write(|db| {
        let mut update = db.prepare_cached("UPDATE raw_finding SET absent = nullif(?1, '[]') WHERE id = ?2 AND run = ?3 AND coalesce(absent, '[]') != ?1")?;
        for (finding, absent) in absences {
            update.execute((serde_json::to_string(absent)?, finding.as_str(), run.as_str()))?;
        }
        Ok(())
    })
    }
}
