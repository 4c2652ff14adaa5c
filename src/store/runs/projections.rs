//! Updates the tables that are derived from the event log, in the same transaction as each event.
//!
//! They serve questions across runs, such as the statistics, without replaying every log.

use rusqlite::{Connection, Result, ToSql, params};

use crate::model::{
    CarriedStatus, Execution, ExecutionResult, FindingDetails, FindingId, Origin, Panelist,
    ProofStage, RawFinding, Recheck, ReviewEvent, Severity,
};

/// Matches the attempt at task `?2` of run `?1` that has not ended.
const OPEN_ATTEMPT: &str = "WHERE run = ?1 AND task = ?2 AND ended_at IS NULL";
/// Matches every source that is merged with source `?2`. It names `?1` only so that all statements
/// which use it take the same parameters.
const SAME_GROUP: &str =
    "WHERE ?1 NOT NULL AND finding = (SELECT finding FROM raw_finding WHERE id = ?2)";

/// Updates the tables for the event number `seq` of `run`, which was logged at the time `at`.
pub(super) fn apply(
    db: &Connection,
    run: &str,
    seq: u32,
    at: i64,
    event: &ReviewEvent,
) -> Result<()> {
    Projector { db, run, seq, at }.apply(event)
}

struct Projector<'a> {
    db: &'a Connection,
    run: &'a str,
    seq: u32,
    at: i64,
}

impl Projector<'_> {
    fn apply(&self, event: &ReviewEvent) -> Result<()> {
        let run = self.run;
        match event {
            ReviewEvent::TaskPlanned { task, reviewer, .. } => self.execute(
                "INSERT OR IGNORE INTO task VALUES (?, ?, ?)",
                params![run, task.0, reviewer.as_str()],
            ),
            ReviewEvent::PanelChosen { panelists } => self.replace_panelists(panelists),
            ReviewEvent::TaskStarted { task, attempt } => self.execute(
                "INSERT INTO attempt (run, task, number, started_at) VALUES (?, ?, ?, ?)",
                params![run, task.0, attempt, self.at],
            ),
            ReviewEvent::TaskDone { task } => self.end_attempt(task.0, None),
            ReviewEvent::TaskFailed { task, reason, .. } => self.end_attempt(task.0, Some(reason)),
            ReviewEvent::Usage {
                task,
                model,
                usage,
                charged_tokens: charged,
            } => {
                // No count that a reviewer reports may overflow a sum.
                let capped = |tokens: u64| u32::try_from(tokens).unwrap_or(u32::MAX);
                let sql = format!(
                    "UPDATE attempt SET model = coalesce(?3, model),
                         input_tokens = input_tokens + ?4,
                         cached_input_tokens = cached_input_tokens + ?5,
                         output_tokens = output_tokens + ?6,
                         charged_tokens = charged_tokens + ?7,
                         cost_usd = coalesce(cost_usd + ?8, ?8, cost_usd)
                     {OPEN_ATTEMPT}"
                );
                let parameters = params![
                    run,
                    task.0,
                    model,
                    capped(usage.input_tokens),
                    capped(usage.cached_input_tokens),
                    capped(usage.output_tokens),
                    capped(*charged),
                    usage.cost_usd
                ];
                self.execute(&sql, parameters)
            }
            ReviewEvent::FindingEmitted { finding }
            | ReviewEvent::FindingRevised { finding, .. } => self.insert_finding(finding),
            ReviewEvent::FindingRejected { rejection } => {
                let severity = rejection.error.severity;
                self.insert_source(&rejection.id, &rejection.origin, severity, None)
            }
            ReviewEvent::FindingCarried {
                finding,
                carry_info: past,
            } => {
                let fixed = match past.status {
                    CarriedStatus::Fixed(remedy) => Some(remedy.to_string()),
                    _ => None,
                };
                // A finding that stays fixed is left with the run that fixed it.
                let sql = "UPDATE raw_finding SET last_run = ?1, fixed = ?2
                           WHERE id = ?3 AND (fixed IS NULL OR fixed IS NOT ?2)";
                self.execute(sql, params![run, fixed, finding.id.as_str()])
            }
            ReviewEvent::RejectionCarried { rejection } => self.execute(
                "UPDATE raw_finding SET last_run = ? WHERE id = ?",
                params![run, rejection.id.as_str()],
            ),
            ReviewEvent::Rechecked {
                finding,
                outcome: Recheck::Fixed,
                ..
            } => self.execute(
                &format!("UPDATE raw_finding SET fixed = 'rechecked' {SAME_GROUP}"),
                params![run, finding.as_str()],
            ),
            ReviewEvent::Proved {
                source,
                proof,
                stage: ProofStage::Done,
                ..
            } => self.execute(
                // A defect that has been shown stays shown, whatever a later test gives.
                "UPDATE raw_finding SET proof = ? WHERE id = ?
                 AND coalesce(proof, '') NOT IN ('reproduced', 'pre-existing')",
                params![proof.outcome.to_string(), source.as_str()],
            ),
            ReviewEvent::Replayed { source, execution } => self.apply_replay(source, execution),
            ReviewEvent::ProofCarried { record } => match &record.replay {
                Some(execution) => self.apply_replay(&record.source, execution),
                None => Ok(()),
            },
            ReviewEvent::FindingRepeated { finding } => self.execute(
                &format!("UPDATE raw_finding SET fixed = NULL, last_run = ?1 {SAME_GROUP}"),
                params![run, finding.as_str()],
            ),
            ReviewEvent::FindingsGrouped { groups } => {
                // A marked finding keeps its confidence. One that was computed with knowledge of
                // the finding's own mark would predict nothing.
                let sql = "UPDATE raw_finding
                           SET finding = ?, confidence = iif(mark IS NULL, ?, confidence), prior = ?
                           WHERE id = ?";
                for group in groups {
                    for source in &group.sources {
                        let first = group.sources[0].as_str();
                        self.execute(
                            sql,
                            params![first, group.confidence, group.prior, source.as_str()],
                        )?;
                    }
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn apply_replay(&self, source: &FindingId, execution: &Execution) -> Result<()> {
        let sql = match execution.result {
            ExecutionResult::Passed => format!(
                "UPDATE raw_finding SET fixed = coalesce(fixed, 'tested'), last_run = ?1
                 {SAME_GROUP}"
            ),
            ExecutionResult::Defect => {
                format!("UPDATE raw_finding SET fixed = NULL, last_run = ?1 {SAME_GROUP}")
            }
            ExecutionResult::Error => return Ok(()),
        };
        self.execute(&sql, params![self.run, source.as_str()])
    }

    fn replace_panelists(&self, panelists: &[Panelist]) -> Result<()> {
        self.execute("DELETE FROM seat WHERE run = ?", params![self.run])?;
        for panelist in panelists {
            if panelist.skip_reason.is_some() {
                continue;
            }
            let prompt_version = panelist
                .conditions
                .prompt_version
                .as_deref()
                .unwrap_or_default();
            self.execute(
                "INSERT INTO seat VALUES (?, ?, ?, ?, ?, ?)",
                params![
                    self.run,
                    panelist.name.as_str(),
                    panelist.model,
                    panelist.pack,
                    prompt_version,
                    panelist.is_voter
                ],
            )?;
        }
        Ok(())
    }

    fn end_attempt(&self, task: u32, failure: Option<&str>) -> Result<()> {
        let sql = format!("UPDATE attempt SET ended_at = ?3, failure = ?4 {OPEN_ATTEMPT}");
        self.execute(&sql, params![self.run, task, self.at, failure])
    }

    fn insert_finding(&self, finding: &RawFinding) -> Result<()> {
        let severity = finding.details.severity;
        self.insert_source(
            &finding.id,
            &finding.origin,
            severity,
            Some(&finding.details),
        )?;
        let has_mute = finding.pack_mute.is_some() || finding.learned_mute.is_some();
        if has_mute && severity < Severity::Critical {
            let sql = "UPDATE raw_finding SET is_muted = 1 WHERE id = ?";
            self.execute(sql, params![finding.id.as_str()])?;
        }
        Ok(())
    }

    /// Inserts a source. `details` is `None` for an invalid one, which belongs to no finding.
    fn insert_source(
        &self,
        id: &FindingId,
        origin: &Origin,
        severity: Severity,
        details: Option<&FindingDetails>,
    ) -> Result<()> {
        let category = details.map(|details| details.category.as_str());
        let path = details.map(|details| &details.place.path);
        let claim = details.map_or("", |details| &details.claim);
        // Until it is merged, a source is a finding of its own.
        let finding = if details.is_some() {
            Some(id.as_str())
        } else {
            None
        };
        self.execute(
            "INSERT INTO raw_finding (
                 id, run, task, attempt, reviewer, model, pack, prompt_version,
                 severity, category, path, finding, claim, event, last_run
             ) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?2)",
            params![
                id.as_str(),
                self.run,
                origin.task.0,
                origin.attempt,
                origin.reviewer.as_str(),
                origin.model,
                origin.pack,
                origin.prompt_version,
                severity.to_string(),
                category,
                path,
                finding,
                claim,
                self.seq
            ],
        )
    }

    fn execute(&self, sql: &str, parameters: &[&dyn ToSql]) -> Result<()> {
        self.db.prepare_cached(sql)?.execute(parameters)?;
        Ok(())
    }
}
