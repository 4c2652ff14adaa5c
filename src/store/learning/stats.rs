//! Reads what happened to findings across all runs, and feeds it to the statistics.

use std::collections::HashMap;

use rusqlite::{OptionalExtension, Row};

use crate::model::{Annotation, FindingId, ReviewerName, RunId, Severity, Stats};
use crate::review::stats::{CountedRun, CountedSource, Participant, StatsBuilder};
use crate::store::{Result, Store, columns};

/// Selects the claim that was shown for finding `?` in the last run that had it. Only the event log
/// records which source was the lead. The `GLOB` avoids parsing other events.
const SHOWN_CLAIM: &str = "
    SELECT shown.claim FROM raw_finding AS own
    CROSS JOIN run ON run.id = own.last_run
    CROSS JOIN event ON event.run = run.number
    CROSS JOIN content ON content.id = event.content
    CROSS JOIN json_each(content.body, '$.groups') AS merged
    CROSS JOIN raw_finding AS shown ON shown.id = merged.value ->> 'lead'
    WHERE own.id = ? AND content.body GLOB '{?type?:?findings-grouped?*'
    AND merged.value ->> '$.sources[0]' = own.id
    ORDER BY event.seq DESC LIMIT 1";

/// Which runs are counted.
#[derive(Default)]
pub struct StatsScope {
    /// A day, such as 2026-01-31.
    pub since: Option<String>,
    /// Part of a repository's path or name.
    pub repository: Option<String>,
}

impl Store {
    pub fn stats(&self, scope: &StatsScope) -> Result<Stats> {
        let mut runs = self.runs_in_scope(scope)?;
        self.add_reviewers(&mut runs)?;
        let sql = "SELECT date('now', 'start of month')";
        let this_month: String = self.db.query_row(sql, [], |row| row.get(0))?;
        let mut builder = StatsBuilder::new(&runs, scope.since.as_ref().unwrap_or(&this_month));
        self.count_findings(&mut builder)?;
        self.count_missed_bugs(&mut builder)?;
        let mut stats = builder.finish(&self.track_record()?);

        // The builder takes the claim of a finding's first source, which the report may not show.
        for bug in &mut stats.caught.findings {
            if let Some(claim) = self.shown_claim(&bug.id)? {
                bug.claim = claim;
            }
        }
        Ok(stats)
    }

    /// The claim that the report shows for `finding`. `None` if its last run has been pruned.
    fn shown_claim(&self, finding: &FindingId) -> Result<Option<String>> {
        let mut select = self.db.prepare_cached(SHOWN_CLAIM)?;
        Ok(select
            .query_row([finding.as_str()], |row| row.get(0))
            .optional()?)
    }

    /// The runs to count, as yet without their reviewers.
    fn runs_in_scope(&self, scope: &StatsScope) -> Result<HashMap<RunId, CountedRun>> {
        let mut select = self.db.prepare(
            "SELECT run.id, repository.key, date(started_at / 1000, 'unixepoch') AS day,
                    series.state IS 'merged'
             FROM run JOIN series ON series.id = series
             JOIN repository ON repository.id = repository
             WHERE day >= coalesce(?, '') AND instr(repository.key, coalesce(?, ''))",
        )?;
        let runs = select.query_and_then((&scope.since, &scope.repository), |row| {
            let key: String = row.get(1)?;
            let repository = match key.trim_end_matches("/.git") {
                "" => "(none)",
                name => name,
            };
            let run = CountedRun {
                repository: repository.into(),
                day: row.get(2)?,
                is_merged: row.get(3)?,
                participants: Vec::new(),
            };
            Ok((columns::id(row, 0)?, run))
        })?;
        runs.collect()
    }

    /// Gives each of `runs` its reviewers, with what they have cost.
    fn add_reviewers(&self, runs: &mut HashMap<RunId, CountedRun>) -> Result<()> {
        let mut select = self.db.prepare(
            "SELECT seat.run, seat.reviewer, coalesce(max(attempt.model), seat.model), pack,
                    prompt_version, is_voter, total(charged_tokens),
                    iif(max(charged_tokens > 0 AND cost_usd IS NULL), NULL, sum(cost_usd))
             FROM seat
             LEFT JOIN task ON task.run = seat.run AND task.reviewer = seat.reviewer
             LEFT JOIN attempt ON attempt.run = task.run AND attempt.task = task.id
             GROUP BY seat.run, seat.reviewer",
        )?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            let reviewer = Participant {
                is_voter: row.get(5)?,
                tokens: row.get::<_, f64>(6)? as u64,
                usd: row.get(7)?,
                ..read_reviewer(row)?
            };
            if let Some(run) = runs.get_mut(&columns::id::<RunId>(row, 0)?) {
                run.participants.push(reviewer);
            }
        }
        Ok(())
    }

    fn count_findings(&self, builder: &mut StatsBuilder) -> Result<()> {
        let mut select = self.db.prepare(
            "SELECT run, reviewer, model, pack, prompt_version, severity, category, path, claim,
                    mark, marked_in, fixed, is_muted, confidence, finding, absent, proof
             FROM raw_finding WHERE finding NOT NULL ORDER BY finding, rowid",
        )?;
        let mut rows = select.query([])?;
        // The sources of one finding are on consecutive rows.
        let mut current = FindingId::from("");
        let mut sources = Vec::new();
        while let Some(row) = rows.next()? {
            let finding: FindingId = columns::id(row, 14)?;
            if finding != current {
                builder.add_finding(&current, &sources);
                current = finding;
                sources.clear();
            }
            sources.push(read_source(row)?);
        }
        builder.add_finding(&current, &sources);
        Ok(())
    }

    fn count_missed_bugs(&self, builder: &mut StatsBuilder) -> Result<()> {
        // A missed bug is not counted if its comment was deleted.
        let mut select = self.db.prepare(
            "SELECT body FROM annotation AS own WHERE key GLOB 'miss *' AND NOT EXISTS (
                 SELECT 1 FROM annotation WHERE series = own.series
                 AND key = 'comment ' || substr(own.key, 6) AND body ->> 'text' = ''
             )",
        )?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            if let Annotation::MissedBug { bug: Some(bug), .. } = columns::json(row, 0)? {
                builder.add_missed_bug(&bug);
            }
        }
        Ok(())
    }

    /// Records, for each finding that `run` has raised, the reviewers who never read its hunks.
    pub fn record_absences(
        &mut self,
        run: &RunId,
        absences: &[(&FindingId, Vec<&ReviewerName>)],
    ) -> Result<()> {
        self.write(|db| {
            let mut update = db.prepare_cached(
                "UPDATE raw_finding SET absent = nullif(?1, '[]')
                 WHERE id = ?2 AND run = ?3 AND coalesce(absent, '[]') != ?1",
            )?;
            for (finding, absent) in absences {
                update.execute((
                    serde_json::to_string(absent)?,
                    finding.as_str(),
                    run.as_str(),
                ))?;
            }
            Ok(())
        })
    }
}

/// Reads columns 1 to 4, which are the same in the queries for reviewers and for sources.
fn read_reviewer(row: &Row) -> Result<Participant> {
    Ok(Participant {
        reviewer: row.get(1)?,
        model: row.get(2)?,
        pack: row.get(3)?,
        prompt_version: row.get(4)?,
        ..Participant::default()
    })
}

fn read_source(row: &Row) -> Result<CountedSource> {
    Ok(CountedSource {
        raised_by: read_reviewer(row)?,
        run: columns::id(row, 0)?,
        severity: columns::variant(row, 5)?.unwrap_or(Severity::Warning),
        category: row.get(6)?,
        path: row.get(7)?,
        claim: row.get(8)?,
        mark: columns::variant(row, 9)?.zip(row.get(10)?),
        fixed: columns::variant(row, 11)?,
        proof: columns::variant(row, 16)?,
        is_muted: row.get(12)?,
        confidence: row.get(13)?,
        absent_reviewers: columns::optional_json(row, 15)?.unwrap_or_default(),
    })
}
