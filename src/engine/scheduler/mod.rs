//! Runs the open tasks of one run, within the limits on processes and spending.
//!
//! The scheduler lives on the session's thread, and is the only part of a run that writes the
//! results of tasks to the event log. [`admission`] decides which calls start, wait, pause or stop.
//! [`task_events`] turns what running tasks report into stored events. [`optional`] starts the
//! tasks that the review can do without, which are the [`summary`] and the user's [`questions`].
//! [`proofs`] and [`proof_calls`] have tests written and run.

mod admission;
mod optional;
mod proof_calls;
mod proofs;
mod questions;
mod summary;
#[cfg(test)]
mod summary_tests;
mod task_events;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{oneshot, watch};

pub use self::proofs::ProofJobResult;
use self::proofs::Proving;
use self::summary::SummaryPlan;
use super::attempt::TaskContext;
use super::budget::{Allowance, Budget, Reservation, TaskSize};
use super::cache::HunkKeys;
use super::event_log::EventLog;
use super::options::RunOptions;
use super::panel::{self, AvailableReviewers, ResolvedReviewer};
use super::tasks;
use super::tasks::common::TaskEvent;
use crate::config::ReviewSettings;
use crate::model::{
    FailureReason, Origin, Panelist, ReviewEvent, ReviewerName, RunId, TaskId, UserError,
};
use crate::review::{Merger, Mutes, TaskState};
use crate::reviewers::{Cause, Failure};
use crate::store::RunLock;

pub struct Scheduler {
    reviewers: AvailableReviewers,
    settings: ReviewSettings,
    context: Arc<TaskContext>,
    running: BTreeMap<TaskId, RunningTask>,
    budget: Budget,
    /// The sizes of the tasks that wait for the budget. Sizing a task means composing its prompt,
    /// and a waiting task is looked at again after every batch of task events.
    waiting_sizes: BTreeMap<TaskId, TaskSize>,
    /// Whether a call waits for others to release what was set aside for them.
    is_waiting_for_budget: bool,
    /// Once everything has been cancelled, no further tasks are planned.
    is_cancelled: bool,
    /// Whether the end of the run is recorded. An optional task may still be running.
    has_finished: bool,
    /// `None` if no summary is wanted.
    summary: Option<SummaryPlan>,
    proving: Proving,
    /// The accounts that are at their usage limit or cannot log in. Their further calls fail
    /// without being made.
    blocked_accounts: BTreeMap<String, Failure>,
    /// The reviewers that are already shown as having reviewed without tools.
    reviewed_without_tools: BTreeSet<ReviewerName>,
    merger: Merger,
    mutes: Mutes,
    /// The cache key of each hunk, computed when the first review finishes.
    cache_keys: Option<HunkKeys>,
    _lock: Arc<RunLock>,
}

struct RunningTask {
    origin: Origin,
    panelist: Panelist,
    reviewer: ResolvedReviewer,
    is_optional: bool,
    /// Whether it writes reproductions. It is optional, but the review waits for it.
    is_proof: bool,
    finding_count: u32,
    /// The answer so far, if the task is a question.
    answer: String,
    /// The reviewer's part of the cache key, with the pack as it was when the task began. `None` if
    /// the task's results must not be cached.
    cache_identity: Option<String>,
    /// The budget set aside for the task. `None` for a reviewer that is not a model.
    reservation: Option<Reservation>,
    budget_request: Option<BudgetRequest>,
    pending_stop: Option<PendingStop>,
    /// True while its call is paused, so that an older task can use the budget first.
    pause: watch::Sender<bool>,
    /// Stops the task. `None` once the stop has been sent.
    stop: Option<oneshot::Sender<Failure>>,
}

/// A further call that a task is waiting to make.
struct BudgetRequest {
    tokens: u64,
    reply: oneshot::Sender<Result<Allowance, Failure>>,
}

/// A call that is stopped at the deadline or at its next turn, unless it has ended by then.
struct PendingStop {
    failure: Failure,
    turns: u64,
    deadline: Instant,
}

impl RunningTask {
    fn stop(&mut self, failure: Failure) {
        if let Some(stop) = self.stop.take()
            && stop.send(failure).is_err()
        {
            tracing::debug!(task = self.origin.task.0, "a task ended before its stop");
        }
    }
}

impl Scheduler {
    pub fn new(
        log: &mut EventLog,
        run: &RunId,
        lock: impl Into<Arc<RunLock>>,
        reviewers: AvailableReviewers,
        options: &RunOptions,
        task_events: UnboundedSender<(TaskId, TaskEvent)>,
    ) -> Result<Self, UserError> {
        let context = Arc::new(TaskContext::new(run, log, options, task_events));
        let mut summary = None;
        if options.wants_summary() {
            let key = tasks::summarise::cache_key(&context.for_prompts);
            summary = Some(SummaryPlan::new(key, options.panel.ignore_cache));
        }
        Ok(Self {
            reviewers,
            settings: options.config.review.clone(),
            context,
            running: BTreeMap::new(),
            budget: Budget::new(log, run, &options.config.budget)?,
            waiting_sizes: BTreeMap::new(),
            is_waiting_for_budget: false,
            is_cancelled: false,
            has_finished: false,
            summary,
            proving: Proving::new(options),
            blocked_accounts: BTreeMap::new(),
            reviewed_without_tools: BTreeSet::new(),
            merger: Merger::from_review(log.review(), log.store().track_record()?),
            mutes: log.store().mutes(log.series())?,
            cache_keys: None,
            _lock: lock.into(),
        })
    }

    /// Replaces the reviewers and packs for the tasks that have not started yet.
    pub fn set_reviewers(&mut self, reviewers: AvailableReviewers) {
        self.reviewers = reviewers;
        self.waiting_sizes.clear();
    }

    /// Prepares for more work that the user has asked for. Calls to blocked accounts are allowed
    /// again, since the user may have logged in or raised a limit.
    pub fn accept_more_work(&mut self) {
        self.blocked_accounts.clear();
        self.budget.raised_policy = None;
        self.proving.forget_obstacles();
        if self.has_finished {
            self.has_finished = false;
            self.is_cancelled = false;
        }
    }

    pub fn is_waiting_for_budget(&self) -> bool {
        self.is_waiting_for_budget
    }

    /// Whether a required task is running or waiting, or the review waits for a proof.
    pub fn is_busy(&self) -> bool {
        let is_proving = self.proving.has_jobs() || self.running_proof_calls() > 0;
        self.running.values().any(|task| !task.is_optional)
            || self.is_waiting_for_budget
            || (is_proving && !self.has_finished)
    }

    /// Whether any task or test is running, even an optional one.
    pub fn has_running_tasks(&self) -> bool {
        !self.running.is_empty() || self.proving.has_jobs()
    }

    pub fn has_finished(&self) -> bool {
        self.has_finished
    }

    /// Starts what can start. Whenever all tasks have ended, it plans those that follow from them,
    /// such as rechecks and the next round of each debate.
    pub fn advance(&mut self, log: &mut EventLog) -> Result<(), UserError> {
        self.start_queued_tasks(log)?;
        if self.proving.is_stale {
            self.advance_proofs(log, false)?;
        }
        while !self.is_busy() && !self.is_cancelled && !self.has_finished {
            // A finding that a person has marked meanwhile needs no debate.
            log.import_team_marks()?;
            self.advance_proofs(log, false)?;
            if self.is_busy() {
                break;
            }

            let planned = tasks::plan_next(log)?;
            if planned.is_empty() {
                self.advance_proofs(log, true)?;
                break;
            }
            tracing::debug!(events = planned.len(), "planned further tasks");
            log.record(planned)?;
            self.start_queued_tasks(log)?;
        }
        self.yield_budget_to_review();
        self.advance_summary(log)
    }

    /// Records the last events of the run.
    pub fn finish(&mut self, log: &mut EventLog) -> Result<(), UserError> {
        self.has_finished = true;
        let mut events = Vec::new();
        if log.review().panel.charged_tokens > 0 {
            for message in self.budget.overrun_warnings(log)? {
                events.push(ReviewEvent::Warning { message });
            }
        }
        events.push(ReviewEvent::ReviewDone);
        tracing::debug!(run = %self.context.run, "the run has finished");
        Ok(log.record(events)?)
    }

    /// Stops the work of one reviewer, or of all. Running tasks report their own end later.
    pub fn cancel(
        &mut self,
        log: &mut EventLog,
        reviewer: Option<&ReviewerName>,
        reason: FailureReason,
    ) -> Result<(), UserError> {
        let is_selected = |name: &ReviewerName| reviewer.is_none_or(|selected| selected == name);
        let failure = Failure::new(reason.as_stored());
        for running in self.running.values_mut() {
            if is_selected(&running.origin.reviewer) {
                running.stop(failure.clone());
            }
        }
        self.is_waiting_for_budget = false;
        if reviewer.is_none() {
            self.is_cancelled = true;
            self.stop_proofs(log, reason)?;
        }

        let mut events = Vec::new();
        for (id, task) in &log.review().panel.tasks {
            if task.state == TaskState::Queued && is_selected(&task.reviewer) {
                events.push(task_failed(*id, &failure));
            }
        }
        Ok(log.record(events)?)
    }

    /// Lets the panel adapt to reviews that have failed, and drops the tasks of reviewers that
    /// leave it.
    fn adjust_panel(
        &mut self,
        log: &mut EventLog,
        failures: &[(ReviewerName, Failure)],
    ) -> Result<(), UserError> {
        for (reviewer, failure) in failures {
            let cross_model = self.settings.cross_model;
            let events =
                panel::after_failure(log, &mut self.reviewers, cross_model, reviewer, failure);
            log.record(events)?;

            let running: Vec<TaskId> = self.running.keys().copied().collect();
            for task in running {
                if log.review().panel.task(task).is_none() {
                    self.remove_task(log, task)?;
                }
            }
        }
        Ok(())
    }

    /// Forgets a task, which stops it, and releases its part of the budget.
    fn remove_task(&mut self, log: &mut EventLog, task: TaskId) -> Result<(), UserError> {
        if let Some(running) = self.running.remove(&task)
            && let Some(reservation) = running.reservation
        {
            self.budget.release(log, reservation)?;
        }
        Ok(())
    }
}

fn task_failed(task: TaskId, failure: &Failure) -> ReviewEvent {
    let over_budget = match failure.cause {
        Cause::Budget(limit) => Some(limit),
        _ => None,
    };
    ReviewEvent::TaskFailed {
        task,
        reason: failure.reason.clone(),
        over_budget,
    }
}
