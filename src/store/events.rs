//! The event log of each run, and the tables that follow from it.

use rusqlite::{Transaction, params};

use super::runs::number_of;
use super::{Result, Store, content, items};
use crate::model::{
    EVENT_VERSION, Fate, FindingId, Logged, Observation, Origin, Recheck, ReviewEvent, RunId,
    Severity, now,
};
use crate::redact::Redacted;

impl Store {
    /// Stores all of `events` or none.
    pub fn append(
        &mut self,
        run: &RunId,
        events: Redacted<Vec<ReviewEvent>>,
    ) -> Result<Vec<Logged>> {
        self.write(|db| insert_events(db, run, events))
    }

    pub fn events(&self, run: &RunId, after: u32) -> Result<Vec<Logged>> {
        let mut select = self.db.prepare_cached(
            "SELECT version, seq, at, body FROM event JOIN content ON content.id = content
             WHERE run = ? AND seq > ? ORDER BY seq",
        )?;
        let rows = select.query_and_then((number_of(&self.db, run)?, after), |row| {
            let event = serde_json::from_str(&row.get::<_, String>(3)?)?;
            Ok(Logged {
                version: row.get(0)?,
                seq: row.get(1)?,
                at: row.get(2)?,
                event,
            })
        })?;
        rows.collect()
    }
}

pub(super) fn insert_events(
    db: &Transaction,
    run: &RunId,
    events: Redacted<Vec<ReviewEvent>>,
) -> Result<Vec<Logged>> {
    let number = number_of(db, run)?;
    let last: u32 = db.query_row(
        "SELECT coalesce(max(seq), 0) FROM event WHERE run = ?",
        [number],
        |row| row.get(0),
    )?;
    db.execute(
        "UPDATE run SET decision = NULL WHERE number = ? AND decision NOT NULL",
        [number],
    )?;
    let mut insert = db.prepare_cached("INSERT INTO event VALUES (?, ?, ?, ?, ?)")?;
    let at = now();
    let mut logged = Vec::new();
    for (seq, event) in (last + 1..).zip(events.into_inner()) {
        let content = content::insert(db, None, &serde_json::to_string(&event)?)?;
        insert.execute((number, seq, at, EVENT_VERSION, content))?;
        project(db, run.as_str(), seq, at, &event)?;
        items::index_source(db, number, &event)?;
        logged.push(Logged {
            version: EVENT_VERSION,
            seq,
            at,
            event,
        });
    }
    Ok(logged)
}

fn project(
    db: &Transaction,
    run: &str,
    seq: u32,
    at: i64,
    event: &ReviewEvent,
) -> rusqlite::Result<()> {
    const OPEN_ATTEMPT: &str = "WHERE run = ?1 AND task = ?2 AND ended_at IS NULL";
    const GROUP: &str =
        "WHERE ?1 NOT NULL AND finding = (SELECT finding FROM raw_finding WHERE id = ?2)";
    let execute = |sql: &str, parameters: &[&dyn rusqlite::ToSql]| {
        db.prepare_cached(sql)?.execute(parameters).map(drop)
    };
    let end = |task: u32, failure: Option<&str>| {
        execute(
            &format!("UPDATE attempt SET ended_at = ?3, failure = ?4 {OPEN_ATTEMPT}"),
            params![run, task, at, failure],
        )
    };
    let raw = |id: &FindingId, origin: &Origin, severity: Severity, said: Option<&Observation>| {
        let Origin {
            reviewer,
            task,
            attempt,
            model,
            pack,
            prompt_version,
        } = origin;
        let (category, path) = said
            .map(|said| (said.category.as_str(), &said.place.path))
            .unzip();
        let (id, reviewer, severity) = (id.as_str(), reviewer.as_str(), severity.to_string());
        execute(
            "INSERT INTO raw_finding (id, run, task, attempt, reviewer, model, pack, prompt_version, severity, category, \
             path, finding, claim, event, last_run) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?2)",
            params![
                id,
                run,
                task.0,
                attempt,
                reviewer,
                model,
                pack,
                prompt_version,
                severity,
                category,
                path,
                said.map(|_| id),
                said.map_or("", |said| &said.claim),
                seq
            ],
        )
    };
    match event {
        ReviewEvent::TaskPlanned { task, reviewer, .. } => execute(
            "INSERT OR IGNORE INTO task VALUES (?, ?, ?)",
            params![run, task.0, reviewer.as_str()],
        ),
        ReviewEvent::PanelSeated { seats } => {
            execute("DELETE FROM seat WHERE run = ?", params![run])?;
            seats
                .iter()
                .filter(|seat| seat.benched.is_none())
                .try_for_each(|seat| {
                    let version = seat.terms.prompt_version.as_deref().unwrap_or_default();
                    execute(
                        "INSERT INTO seat VALUES (?, ?, ?, ?, ?, ?)",
                        params![
                            run,
                            seat.name.as_str(),
                            seat.model,
                            seat.pack,
                            version,
                            seat.voter
                        ],
                    )
                })
        }
        ReviewEvent::TaskStarted { task, attempt } => execute(
            "INSERT INTO attempt (run, task, number, started_at) VALUES (?, ?, ?, ?)",
            params![run, task.0, attempt, at],
        ),
        ReviewEvent::TaskDone { task } => end(task.0, None),
        ReviewEvent::TaskFailed { task, reason, .. } => end(task.0, Some(reason)),
        ReviewEvent::Usage {
            task,
            model,
            usage,
            charged,
        } => {
            // No count that a reviewer states may overflow a sum.
            let [input, cached, output, charged] = [
                usage.input_tokens,
                usage.cached_input_tokens,
                usage.output_tokens,
                *charged,
            ]
            .map(|tokens| u32::try_from(tokens).unwrap_or(u32::MAX));
            execute(
                &format!(
                    "UPDATE attempt SET model = coalesce(?3, model), input_tokens = input_tokens + ?4, \
                     cached_input_tokens = cached_input_tokens + ?5, output_tokens = output_tokens + ?6, \
                     charged_tokens = charged_tokens + ?7, cost_usd = coalesce(cost_usd + ?8, ?8, cost_usd) {OPEN_ATTEMPT}"
                ),
                params![
                    run,
                    task.0,
                    model,
                    input,
                    cached,
                    output,
                    charged,
                    usage.cost_usd
                ],
            )
        }
        ReviewEvent::FindingEmitted { finding } | ReviewEvent::FindingRevised { finding, .. } => {
            raw(
                &finding.id,
                &finding.origin,
                finding.said.severity,
                Some(&finding.said),
            )?;
            let is_muted = finding.said.severity < Severity::Critical
                && (finding.mute.is_some() || finding.learned_mute.is_some());
            if is_muted {
                execute(
                    "UPDATE raw_finding SET is_muted = 1 WHERE id = ?",
                    params![finding.id.as_str()],
                )
            } else {
                Ok(())
            }
        }
        ReviewEvent::FindingRejected { rejection } => raw(
            &rejection.id,
            &rejection.origin,
            rejection.fault.severity,
            None,
        ),
        ReviewEvent::FindingCarried { finding, past } => {
            let fixed = if let Fate::Fixed(remedy) = past.fate {
                Some(remedy.to_string())
            } else {
                None
            };
            // One that stays fixed is left with the run that fixed it.
            let sql = "UPDATE raw_finding SET last_run = ?1, fixed = ?2 WHERE id = ?3 AND (fixed IS NULL OR fixed IS NOT ?2)";
            execute(sql, params![run, fixed, finding.id.as_str()])
        }
        ReviewEvent::RejectionCarried { rejection } => execute(
            "UPDATE raw_finding SET last_run = ? WHERE id = ?",
            params![run, rejection.id.as_str()],
        ),
        ReviewEvent::Rechecked {
            finding,
            outcome: Recheck::Fixed,
            ..
        } => execute(
            &format!("UPDATE raw_finding SET fixed = 'rechecked' {GROUP}"),
            params![run, finding.as_str()],
        ),
        ReviewEvent::FindingRepeated { finding } => execute(
            &format!("UPDATE raw_finding SET fixed = NULL, last_run = ?1 {GROUP}"),
            params![run, finding.as_str()],
        ),
        ReviewEvent::FindingsGrouped { groups } => {
            // A score that has seen a finding's own mark predicts nothing.
            let sql = "UPDATE raw_finding SET finding = ?, confidence = iif(mark IS NULL, ?, confidence), prior = ? WHERE id = ?";
            let mut members = groups
                .iter()
                .flat_map(|group| group.sources.iter().map(move |source| (source, group)));
            members.try_for_each(|(source, group)| {
                execute(
                    sql,
                    params![
                        group.sources[0].as_str(),
                        group.confidence,
                        group.prior,
                        source.as_str()
                    ],
                )
            })
        }
        _ => Ok(()),
    }
}
