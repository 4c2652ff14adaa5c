//! Turns what running tasks report into the run's stored events.
//!
//! Task events come in bursts, so each batch of them is stored in one transaction.

use std::sync::Arc;

use super::{BudgetRequest, Scheduler, task_failed};
use crate::engine::cache;
use crate::engine::event_log::EventLog;
use crate::engine::tasks::common::TaskEvent;
use crate::model::{
    Charge, FindingDetails, FindingId, InvalidFinding, Origin, RawFinding, ReviewEvent,
    ReviewerName, TaskId, Usage, UserError, ValidationError, pluralize, random_id,
};
use crate::reviewers::Failure;

/// The changes to apply after one batch of task events.
#[derive(Default)]
struct Effects {
    events: Vec<ReviewEvent>,
    has_task_ended: bool,
    has_new_summary: bool,
    /// The reviews whose results can be cached, each with its reviewer's cache identity.
    cacheable: Vec<(TaskId, String)>,
    failed_reviews: Vec<(ReviewerName, Failure)>,
}

impl Effects {
    fn warn(&mut self, reviewer: &ReviewerName, message: &str) {
        let message = format!("{reviewer}: {message}");
        self.events.push(ReviewEvent::Warning { message });
    }
}

impl Scheduler {
    pub fn handle_task_events(
        &mut self,
        log: &mut EventLog,
        batch: Vec<(TaskId, TaskEvent)>,
    ) -> Result<(), UserError> {
        let mut effects = Effects::default();
        for (task, event) in batch {
            self.handle_task_event(log, task, event, &mut effects)?;
        }

        // Only optional tasks run after the end, and those must leave the findings as they are.
        if !self.has_finished {
            let panelists = log.review().panel.cloned_known_panelists();
            let groups = self.merger.new_groups(&panelists, effects.has_task_ended);
            if !groups.is_empty() {
                effects.events.push(ReviewEvent::FindingsGrouped { groups });
            }
        }
        log.record(effects.events)?;

        // A result is cached only once its findings are stored.
        for (task, identity) in &effects.cacheable {
            self.cache_results(log, *task, identity)?;
        }
        if effects.has_new_summary {
            self.cache_summary(log)?;
        }
        self.adjust_panel(log, &effects.failed_reviews)
    }

    fn handle_task_event(
        &mut self,
        log: &mut EventLog,
        task: TaskId,
        event: TaskEvent,
        effects: &mut Effects,
    ) -> Result<(), UserError> {
        let Some(running) = self.running.get_mut(&task) else {
            return Ok(());
        };
        let reviewer = running.origin.reviewer.clone();
        match event {
            TaskEvent::Store(event) => {
                effects.has_new_summary |= matches!(*event, ReviewEvent::Summarised { .. });
                effects.events.push(*event);
            }
            TaskEvent::Finding {
                details,
                corrected_problem,
            } => {
                let event = self.add_finding(log, task, *details, corrected_problem)?;
                effects.events.extend(event);
            }
            TaskEvent::Rejected(error) => {
                let event = rejection_event(log, &running.origin, error)?;
                effects.events.extend(event);
            }
            TaskEvent::Answer(text) => {
                if running.answer != text.trim_end() {
                    running.answer = text.trim_end().to_owned();
                    log.show_answer(task, running.answer.clone());
                }
            }
            TaskEvent::Notice(message) => effects.warn(&reviewer, &message),
            TaskEvent::Model(model) if model.is_empty() => running.origin.model = None,
            TaskEvent::Model(model) => running.origin.model = Some(model),
            TaskEvent::Activity(text) => log.show_activity(&reviewer, text),
            TaskEvent::FileRead(path) => {
                log.show_activity(&reviewer, Some(format!("reading {path}")));
                effects.events.push(ReviewEvent::FileRead { task, path });
            }
            TaskEvent::ToolsFailed(error) => {
                // A later run must not take this for a review with tools.
                running.cache_identity = None;
                if self.reviewed_without_tools.insert(reviewer.clone()) {
                    let reason = format!(
                        "in one task it saw only the diff, because its tool calls all failed: {error}"
                    );
                    effects.warn(&reviewer, &reason);
                    effects
                        .events
                        .push(ReviewEvent::Degraded { reviewer, reason });
                }
            }
            TaskEvent::Correcting {
                problems,
                unparsed_bytes,
            } => {
                let text = format!(
                    "redoing {} of its answer",
                    pluralize(problems.len(), "part")
                );
                log.show_activity(&reviewer, Some(text));
                effects.events.push(ReviewEvent::CorrectionRequested {
                    task,
                    problems,
                    unparsed_bytes,
                });
            }
            TaskEvent::Retrying { reason, wait } => {
                let wait_seconds = wait.as_secs();
                let text = format!("waits {wait_seconds} s to retry: {reason}");
                log.show_activity(&reviewer, Some(text));
                effects.events.push(ReviewEvent::RetryPlanned {
                    task,
                    reason,
                    wait_seconds,
                });
            }
            TaskEvent::RequestsBudget { tokens, reply } => {
                running.budget_request = Some(BudgetRequest { tokens, reply });
            }
            TaskEvent::Progress(progress) => self.enforce_budget(log, task, progress)?,
            TaskEvent::CallEnded {
                usage,
                used,
                is_total,
            } => self.end_call(log, task, usage, used, is_total, effects)?,
            TaskEvent::Ended(result) => self.end_task(log, task, result, effects)?,
        }
        Ok(())
    }

    /// Gives a valid finding an id, and hands it to the merger. Returns the event to store, if the
    /// finding has not been reported in this run before.
    fn add_finding(
        &mut self,
        log: &EventLog,
        task: TaskId,
        details: FindingDetails,
        corrected_problem: Option<String>,
    ) -> Result<Option<ReviewEvent>, UserError> {
        let Some(running) = self.running.get_mut(&task) else {
            return Ok(None);
        };
        let review = log.review();
        if let Some(known) = self
            .merger
            .find_duplicate(&running.origin.reviewer, &details)
        {
            let is_from_earlier_run = review.findings.carry_info(known).is_some();
            if !is_from_earlier_run {
                return Ok(None);
            }
            let finding = known.clone();
            return Ok(Some(ReviewEvent::FindingRepeated { finding }));
        }

        // A model lists what matters most first. A program's order says nothing.
        let position = if running.panelist.takes_prompts() {
            running.finding_count
        } else {
            0
        };
        running.finding_count += 1;

        let cited_code = review.cited_lines(&details).join("\n");
        let finding = Arc::new(RawFinding {
            id: new_finding_id(log)?,
            origin: running.origin.clone(),
            position_in_answer: position,
            learned_mute: self.mutes.reason_for(&details, &cited_code),
            pack_mute: running
                .reviewer
                .pack
                .false_positive_reason(&details, &cited_code),
            dependency_hash: log.dependencies().hash_of(&details.hunks),
            code_hash: log.code_hasher().hash(review, log.contents(), &details),
            details,
        });
        self.merger.add(Arc::clone(&finding));
        Ok(Some(match corrected_problem {
            Some(problem) => ReviewEvent::FindingRevised { finding, problem },
            None => ReviewEvent::FindingEmitted { finding },
        }))
    }

    fn end_call(
        &mut self,
        log: &mut EventLog,
        task: TaskId,
        usage: Usage,
        used: Charge,
        is_total: bool,
        effects: &mut Effects,
    ) -> Result<(), UserError> {
        let Some(running) = self.running.get_mut(&task) else {
            return Ok(());
        };
        running.pending_stop = None;
        running.pause.send_replace(false);
        let Some(reservation) = &mut running.reservation else {
            return Ok(());
        };

        let charged_tokens = self.budget.charge_call(log, reservation, used, is_total)?;
        if !running.is_optional && self.budget.cannot_price(reservation, used) {
            effects.warn(
                &running.origin.reviewer,
                "its cost is unknown, so only budgets in tokens limit it; give it a `price` in \
                 config.toml",
            );
        }
        effects.events.push(ReviewEvent::Usage {
            task,
            model: running.origin.model.clone(),
            usage,
            charged_tokens,
        });
        Ok(())
    }

    fn end_task(
        &mut self,
        log: &mut EventLog,
        task: TaskId,
        result: Result<(), Failure>,
        effects: &mut Effects,
    ) -> Result<(), UserError> {
        let Some(running) = self.running.get_mut(&task) else {
            return Ok(());
        };
        let reviewer = &running.origin.reviewer;
        tracing::debug!(task = task.0, %reviewer, succeeded = result.is_ok(), "a task has ended");

        self.proving.is_stale = true;

        // An optional task blocks no account, changes no panel and informs no forecast.
        if running.is_optional {
            let text = std::mem::take(&mut running.answer);
            if !text.is_empty() {
                effects.events.push(ReviewEvent::Answered { task, text });
            }
            effects.events.push(match result {
                Ok(()) => ReviewEvent::TaskDone { task },
                Err(failure) => task_failed(task, &failure),
            });
            return self.remove_task(log, task);
        }
        effects.has_task_ended = true;

        match result {
            Ok(()) => {
                if let Some(identity) = running.cache_identity.take() {
                    effects.cacheable.push((task, identity));
                }
                if let Some(reservation) = &running.reservation {
                    self.budget.note_finished(reservation);
                }
                effects.events.push(ReviewEvent::TaskDone { task });
            }
            Err(failure) => {
                let recorded = log.review().panel.tasks.get(&task);

                // Blocking an account fails its other tasks, so a remote call never does that,
                // because each worker has its own logins.
                if failure.cause.stops_the_agent()
                    && !running.reviewer.backend.is_remote()
                    && let Some(account) = self.reviewers.account(&running.panelist)
                {
                    let blocked = self.blocked_accounts.entry(account);
                    blocked.or_insert_with(|| failure.clone());
                }
                effects.events.push(task_failed(task, &failure));

                // The panel changes only if a review has failed by itself, and left hunks unread.
                let was_stopped = running.stop.is_none();
                if !was_stopped && recorded.is_none_or(|task| task.is_review()) {
                    effects.failed_reviews.push((reviewer.clone(), failure));
                }
            }
        }
        self.remove_task(log, task)
    }

    fn cache_results(
        &mut self,
        log: &mut EventLog,
        task: TaskId,
        identity: &str,
    ) -> Result<(), UserError> {
        let keys = self.cache_keys.get_or_insert_with(|| log.cache_keys());
        let entries =
            cache::entries_for_task(log.review(), &self.context.run, task, keys, identity);
        Ok(log.save_cached_results(entries)?)
    }
}

/// The event for an invalid finding, unless this reviewer's same one is already stored.
fn rejection_event(
    log: &EventLog,
    origin: &Origin,
    error: ValidationError,
) -> Result<Option<ReviewEvent>, UserError> {
    let mut stored = log.review().findings.rejected.iter();
    if stored.any(|known| known.origin.reviewer == origin.reviewer && known.error == error) {
        return Ok(None);
    }
    let rejection = Arc::new(InvalidFinding {
        id: new_finding_id(log)?,
        origin: origin.clone(),
        error,
    });
    Ok(Some(ReviewEvent::FindingRejected { rejection }))
}

fn new_finding_id(log: &EventLog) -> Result<FindingId, UserError> {
    loop {
        let id = random_id('f').into();
        if !log.store().has_finding(&id)? {
            return Ok(id);
        }
    }
}
