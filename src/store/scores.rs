//! What has become of findings, across all runs: for the statistics, and for what later reviews learn.

use std::collections::HashMap;

use rusqlite::Row;

use super::{Result, SeriesId, Store};
use crate::contract::{Annotation, FindingId, Mark, Project, PullHeading, ReviewerName, RunId, Severity, Stats};
use crate::synthesis::stats::{Counter, Member, Sitting, Source};
use crate::synthesis::{Claim, Experience, Lesson, Mutes};

/// Only the latest are learned from, so that a better model outgrows its seat's old record.
const MOST_LESSONS: u32 = 3_000;

/// Which runs are counted.
#[derive(Default)]
pub struct Scope {
    /// A day, as 2026-01-31.
    pub since: Option<String>,
    /// Part of a repository's path or name.
    pub repository: Option<String>,
}

fn word<T: std::str::FromStr>(row: &Row, column: usize) -> rusqlite::Result<Option<T>> {
    Ok(row.get_ref(column)?.as_str().ok().and_then(|word| word.parse().ok()))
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
        let this_month: String = self.db.query_row("SELECT date('now', 'start of month')", [], |row| row.get(0))?;
        let mut counter = Counter::new(&sittings, scope.since.as_ref().unwrap_or(&this_month));
        let mut select = self.db.prepare(
            "SELECT run, reviewer, model, pack, prompt_version, severity, category, path, claim, mark, marked_in, fixed, \
             is_muted, confidence, finding, absent FROM raw_finding WHERE finding NOT NULL ORDER BY finding, rowid",
        )?;
        let (mut rows, mut finding, mut sources) = (select.query([])?, FindingId::from(""), Vec::new());
        while let Some(row) = rows.next()? {
            let own = FindingId::from(row.get::<_, String>(14)?);
            if own != finding {
                counter.finding(&std::mem::replace(&mut finding, own), &std::mem::take(&mut sources));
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
                absent: row.get_ref(15)?.as_str().map_or(Ok(Vec::new()), serde_json::from_str)?,
            });
        }
        counter.finding(&finding, &sources);
        // A comment that was deleted takes its miss with it.
        let mut select = self.db.prepare(
            "SELECT body FROM annotation AS own WHERE key GLOB 'miss *' AND NOT EXISTS (SELECT 1 FROM annotation \
             WHERE series = own.series AND key = 'comment ' || substr(own.key, 6) AND body ->> 'text' = '')",
        )?;
        for body in select.query_map([], |row| row.get::<_, String>(0))? {
            if let Annotation::Miss { miss: Some(miss), .. } = serde_json::from_str(&body?)? {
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
            let repository =
                Some(key.trim_end_matches("/.git")).filter(|name| !name.is_empty()).unwrap_or("(none)").into();
            Ok((
                row.get::<_, String>(0)?.into(),
                Sitting { repository, day: row.get(2)?, is_merged: row.get(3)?, members: Vec::new() },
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
            sittings.entry(row.get::<_, String>(0)?.into()).and_modify(|sitting| sitting.members.push(member));
        }
        Ok(sittings)
    }

    /// A mark teaches about the sources that the person saw. A dismissal says nothing of right or wrong.
    pub fn experience(&self) -> Result<Experience> {
        let mut select = self.db.prepare_cached(
            "SELECT json_group_array(reviewer), min(category), coalesce(max(prior), 0.5), max(mark) FROM (\
                 SELECT * FROM raw_finding WHERE (mark NOT NULL OR fixed = 'applied') AND finding NOT NULL ORDER BY rowid DESC LIMIT ?\
             ) AS own WHERE mark NOT NULL OR NOT EXISTS (SELECT 1 FROM raw_finding WHERE finding = own.finding AND mark NOT NULL) \
             GROUP BY coalesce(marked_in, finding) HAVING max(mark) IS NOT 'dismiss'",
        )?;
        let lessons = select.query_and_then([MOST_LESSONS], |row| {
            let (reviewers, mark) = (serde_json::from_str(&row.get::<_, String>(0)?)?, word::<Mark>(row, 3)?);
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
        self.mutes_of(self.db.query_row("SELECT repository FROM series WHERE id = ?", [series.0], |row| row.get(0))?)
    }

    /// Each repository that has any, by its key.
    pub fn all_mutes(&self) -> Result<Vec<(String, Mutes)>> {
        let mut select = self.db.prepare("SELECT key, id FROM repository ORDER BY key")?;
        let all = select.query_and_then([], |row| Ok((row.get(0)?, self.mutes_of(row.get(1)?)?)))?;
        Ok(all
            .collect::<Result<Vec<(String, Mutes)>>>()?
            .into_iter()
            .filter(|(_, mutes)| !mutes.all.is_empty())
            .collect())
    }

    /// The author of a pull request cannot mute, from the forge or through a server, what is said of their own code.
    fn mutes_of(&self, repository: i64) -> Result<Mutes> {
        let mut select = self.db.prepare_cached(
            "SELECT min(finding), claim, mark, category, severity FROM raw_finding CROSS JOIN run ON run.id = run CROSS JOIN series ON series.id = run.series \
             CROSS JOIN annotation ON seq = marked_in WHERE (mark NOT NULL OR fixed = 'applied') AND finding NOT NULL AND repository = ? \
             AND (mark IN ('accept', 'caused-bug') OR mark = 'false-positive' AND NOT is_lifted \
                  AND (author NOT GLOB '[@~]*' OR lower(substr(author, 2)) NOT IN ('', lower(coalesce(change ->> '$.pull.author', ''))))) \
             GROUP BY marked_in ORDER BY marked_in DESC LIMIT 1000",
        )?;
        let rows = select.query_map([repository], |row| {
            let (id, severity) = (row.get::<_, String>(0)?.into(), word(row, 4)?.unwrap_or(Severity::Warning));
            Ok((Claim { id, claim: row.get(1)?, category: row.get(3)?, severity }, word(row, 2)?))
        })?;
        let rows = rows.collect::<rusqlite::Result<Vec<_>>>()?.into_iter().rev();
        let (wrong, right): (Vec<_>, Vec<_>) = rows.partition(|(_, mark)| *mark == Some(Mark::FalsePositive));
        let right: Vec<String> = right.into_iter().map(|(it, _)| it.claim).collect();
        Ok(Mutes::learn(wrong.into_iter().map(|(claim, _)| claim).collect(), &right))
    }

    /// Notes, for each finding that `run` has raised, the reviewers who never read its hunks.
    pub fn note_absences(&mut self, run: &RunId, absences: &[(&FindingId, Vec<&ReviewerName>)]) -> Result<()> {
        self.write(|db| {
        let mut update = db.prepare_cached("UPDATE raw_finding SET absent = nullif(?1, '[]') WHERE id = ?2 AND run = ?3 AND coalesce(absent, '[]') != ?1")?;
        for (finding, absent) in absences {
            update.execute((serde_json::to_string(absent)?, finding.as_str(), run.as_str()))?;
        }
        Ok(())
    })
    }

    /// The marks on these findings stay, and no longer count towards a mute.
    pub fn lift(&mut self, findings: &[FindingId]) -> Result<()> {
        let sql = "UPDATE raw_finding SET is_lifted = 1 WHERE finding IN (SELECT value FROM json_each(?))";
        self.write(|db| Ok(db.execute(sql, [serde_json::to_string(findings)?]).map(drop)?))
    }

    /// The reviewed pull requests of `project` that were open when they were last seen.
    pub fn last_seen_open(&self, project: &Project) -> Result<Vec<u32>> {
        let mut select = self.db.prepare_cached(
            "SELECT CAST(substr(series.key, 6) AS INTEGER) FROM series JOIN repository ON repository.id = repository \
             WHERE repository.key = ? AND state = 'open'",
        )?;
        Ok(select.query_map([project.key()], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?)
    }

    pub fn note_state(&self, pull: &PullHeading) -> Result<()> {
        let sql = "UPDATE series SET state = ?1 WHERE key = ?2 AND repository = (SELECT id FROM repository WHERE key = ?3) AND state IS NOT ?1";
        Ok(self.db.execute(sql, (pull.state.to_string(), pull.id.series(), pull.id.project.key())).map(drop)?)
    }
}
