//! Decides which calls start, which wait, which are paused and which are stopped.
//!
//! A further call of a running task goes before any new task, since its first call has been paid
//! for. New tasks start in the order of their ids, which is the order of risk, and none overtakes
//! one that waits for the budget. If calls cost more than expected, the younger ones are paused.
//! That costs nothing, whereas a stopped call is lost.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::{PendingStop, RunningTask, Scheduler, task_failed};
use crate::config::Agent;
use crate::engine::attempt::Attempt;
use crate::engine::budget::{
    Admission, Allowance, CallAction, NewTask, Progress, Reservation, TaskSize,
};
use crate::engine::event_log::EventLog;
use crate::engine::panel::{AvailableReviewers, ResolvedReviewer, estimate_diff_tokens};
use crate::engine::tasks::common::{TaskEvent, TaskInput};
use crate::engine::tasks::{self, Task};
use crate::model::{Origin, Panelist, ReviewEvent, TaskId, TaskKind, UserError};
use crate::prompt;
use crate::review::{RecordedTask, TaskState};
use crate::reviewers::{Cause, Failure, PauseSignal};

/// A call that exceeds a budget with its last turn has been paid for, and gets this long to deliver
/// its answer.
const GRACE_PERIOD: Duration = Duration::from_secs(1);

/// A task that may start as soon as its `TaskStarted` event is stored.
struct AdmittedTask {
    attempt: Attempt,
    task: Box<dyn Task>,
    stop: oneshot::Receiver<Failure>,
}

impl Scheduler {
    /// Lets waiting calls continue, and then starts queued tasks in order, as far as the limits
    /// allow.
    pub(super) fn start_queued_tasks(&mut self, log: &mut EventLog) -> Result<(), UserError> {
        self.is_waiting_for_budget = false;
        self.stop_overdue_calls();
        self.admit_further_calls(log)?;
        self.resume_paused_calls(log)?;

        let mut events = Vec::new();
        let mut admitted = Vec::new();
        let mut failed_reviews = Vec::new();
        for (id, panelist) in queued_tasks(log) {
            if !self.has_free_slot_for(&panelist) {
                continue;
            }
            match self.admit_task(log, id, &panelist)? {
                Admission::Granted(task) => {
                    events.push(ReviewEvent::TaskStarted {
                        task: id,
                        attempt: task.attempt.number,
                    });
                    admitted.push(task);
                }
                Admission::Wait => self.is_waiting_for_budget = true,
                Admission::Refused(failure) => {
                    tracing::debug!(task = id.0, reviewer = %panelist.name, "a task cannot start");
                    events.push(task_failed(id, &failure));
                    let is_review = log.review().panel.tasks[&id].is_review();
                    if is_review && !matches!(failure.cause, Cause::Budget(_)) {
                        failed_reviews.push((panelist.name, failure));
                    }
                }
            }
        }
        log.record(events)?;
        for task in admitted {
            task.attempt.start(task.task, task.stop);
        }

        if failed_reviews.is_empty() {
            return Ok(());
        }
        // Other reviewers may step in, with tasks of their own.
        self.adjust_panel(log, &failed_reviews)?;
        self.start_queued_tasks(log)
    }

    /// Whether another task may start. An optional task takes no slot from a required one.
    pub(super) fn has_free_slot_for(&self, panelist: &Panelist) -> bool {
        if panelist.is_built_in() {
            return true;
        }
        if self.is_waiting_for_budget && panelist.takes_prompts() {
            return false;
        }
        let running = self.running.values().filter(|task| !task.is_optional);
        let taken = running.filter(|task| !task.panelist.is_built_in()).count();
        (taken as u64) < self.settings.parallel.0
    }

    /// Prepares the next attempt at a task, if its reviewer can run and the budget has room.
    fn admit_task(
        &mut self,
        log: &mut EventLog,
        id: TaskId,
        panelist: &Panelist,
    ) -> Result<Admission<AdmittedTask>, UserError> {
        let reviewer = match self.reviewers.resolve(panelist) {
            Ok(reviewer) => reviewer,
            Err(error) => return Ok(Admission::Refused(Failure::new(error.to_string()))),
        };
        if let Some(failure) = account_failure(&self.reviewers, &self.blocked_accounts, panelist) {
            return Ok(Admission::Refused(failure));
        }

        let planned = &log.review().panel.tasks[&id];
        let number = planned.attempts + 1;
        let input = TaskInput {
            id,
            panelist: panelist.clone(),
            pack: Arc::clone(&reviewer.pack),
            hunks: planned.hunks.clone(),
            is_optional: false,
            run: self.context.for_prompts.clone(),
        };
        let task = match tasks::create(log.review(), &input, planned.spec.as_ref()) {
            Ok(task) => task,
            Err(failure) => return Ok(Admission::Refused(failure)),
        };

        let mut reservation = None;
        let mut first_allowance = Allowance::default();
        if panelist.takes_prompts() {
            match self.reserve_budget(log, id, panelist, &reviewer)? {
                Admission::Granted((reserved, allowance)) => {
                    reservation = Some(reserved);
                    first_allowance = allowance;
                }
                Admission::Wait => return Ok(Admission::Wait),
                Admission::Refused(failure) => return Ok(Admission::Refused(failure)),
            }
        }

        let (attempt, stop) =
            self.add_running(log, input, number, reviewer, reservation, first_allowance);
        Ok(Admission::Granted(AdmittedTask {
            attempt,
            task,
            stop,
        }))
    }

    /// Notes that a task is running. Returns its attempt, and the receiver that stops it.
    pub(super) fn add_running(
        &mut self,
        log: &EventLog,
        input: TaskInput,
        number: u32,
        reviewer: ResolvedReviewer,
        reservation: Option<Reservation>,
        first_allowance: Allowance,
    ) -> (Attempt, oneshot::Receiver<Failure>) {
        let id = input.id;
        let panelist = &input.panelist;
        let recorded = log.review().panel.task(id);
        let is_review = recorded.is_some_and(RecordedTask::is_review);
        let spec = recorded.and_then(|task| task.spec.as_ref());
        let cache_identity = if panelist.is_voter && is_review {
            self.reviewers.cache_identity(panelist)
        } else {
            None
        };
        let (stop_sender, stop) = oneshot::channel();
        let (pause_sender, pause) = PauseSignal::channel();
        let running = RunningTask {
            origin: Origin {
                reviewer: panelist.name.clone(),
                task: id,
                attempt: number,
                model: panelist.model.clone(),
                pack: panelist.pack.clone(),
                prompt_version: prompt::version(&reviewer.pack),
            },
            panelist: panelist.clone(),
            reviewer: reviewer.clone(),
            is_optional: input.is_optional,
            is_proof: spec.is_some_and(|spec| spec.kind == TaskKind::PROVE),
            finding_count: 0,
            answer: String::new(),
            cache_identity,
            reservation,
            budget_request: None,
            pending_stop: None,
            pause: pause_sender,
            stop: Some(stop_sender),
        };
        self.running.insert(id, running);

        let attempt = Attempt {
            context: Arc::clone(&self.context),
            input,
            is_review,
            number,
            reviewer,
            first_allowance,
            pause,
        };
        (attempt, stop)
    }

    fn reserve_budget(
        &mut self,
        log: &mut EventLog,
        id: TaskId,
        panelist: &Panelist,
        reviewer: &ResolvedReviewer,
    ) -> Result<Admission<(Reservation, Allowance)>, UserError> {
        let size = match self.waiting_sizes.remove(&id) {
            Some(size) => size,
            None => self.task_size(log, id, panelist, reviewer),
        };
        let task = NewTask {
            panelist,
            size: size.clone(),
            price: reviewer.price,
            reports_cost: reviewer.backend.reports_cost(),
            concurrent_tasks: self.concurrent_model_tasks(log),
        };
        let admission = self.budget.admit_task(log, task)?;
        if matches!(admission, Admission::Wait) {
            self.waiting_sizes.insert(id, size);
        }
        Ok(admission)
    }

    fn task_size(
        &self,
        log: &EventLog,
        id: TaskId,
        panelist: &Panelist,
        reviewer: &ResolvedReviewer,
    ) -> TaskSize {
        let task = &log.review().panel.tasks[&id];
        let own_diff = estimate_diff_tokens(log.review(), &task.hunks);
        let all_hunks = log.change().reviewable_files().flat_map(|file| &file.hunks);
        let whole_diff = prompt::estimate_diff(all_hunks);

        // Two `command` reviewers may be any two programs.
        let program = if panelist.agent == Agent::Command.to_string() {
            panelist.name.as_str()
        } else {
            &panelist.agent
        };
        // A chat endpoint has no tools, and so no second turn.
        let max_turns = if is_chat_endpoint(panelist) {
            1
        } else {
            self.context.max_turns
        };
        TaskSize {
            agent_key: format!(
                "{program} {}",
                panelist.model.as_deref().unwrap_or_default()
            ),
            is_review: task.is_review(),
            tokens: self.reviewers.estimate_task(log, panelist, task),
            overhead_tokens: reviewer.backend.overhead_tokens(),
            other_diff_tokens: whole_diff.saturating_sub(own_diff),
            max_turns,
        }
    }

    /// How many models' tasks may want to run at once.
    fn concurrent_model_tasks(&self, log: &EventLog) -> usize {
        let panel = &log.review().panel;
        let open = panel.tasks.values().filter(|task| {
            task.state.is_open()
                && panel
                    .panelist(&task.reviewer)
                    .is_some_and(Panelist::takes_prompts)
        });
        open.take(self.settings.parallel.0 as usize).count().max(1)
    }

    fn admit_further_calls(&mut self, log: &mut EventLog) -> Result<(), UserError> {
        for running in self.running.values_mut() {
            let Some(reservation) = &mut running.reservation else {
                continue;
            };
            let Some(request) = running.budget_request.take() else {
                continue;
            };
            let panelist = &running.panelist;
            let admission = match account_failure(&self.reviewers, &self.blocked_accounts, panelist)
            {
                Some(failure) => Admission::Refused(failure),
                None => self.budget.admit_further_call(
                    log,
                    reservation,
                    panelist,
                    request.tokens,
                    running.reviewer.backend.reports_cost(),
                )?,
            };
            let reply = match admission {
                Admission::Granted(allowance) => Ok(allowance),
                Admission::Refused(failure) => Err(failure),
                Admission::Wait => {
                    running.budget_request = Some(request);
                    self.is_waiting_for_budget = true;
                    continue;
                }
            };
            if request.reply.send(reply).is_err() {
                // The task's reservation is released when its `Ended` event arrives.
                tracing::debug!(reviewer = %panelist.name, "a task was stopped while it waited");
            }
        }
        Ok(())
    }

    fn resume_paused_calls(&mut self, log: &mut EventLog) -> Result<(), UserError> {
        for running in self.running.values() {
            let Some(reservation) = &running.reservation else {
                continue;
            };
            if !*running.pause.borrow() {
                continue;
            }
            if self.budget.may_resume(log, reservation)? {
                running.pause.send_replace(false);
                log.show_activity(&running.panelist.name, Some("resuming".into()));
            } else {
                self.is_waiting_for_budget = true;
            }
        }
        Ok(())
    }

    /// Records a call's usage so far, and pauses or stops the call if a budget has no room for
    /// more.
    pub(super) fn enforce_budget(
        &mut self,
        log: &mut EventLog,
        task: TaskId,
        progress: Progress,
    ) -> Result<(), UserError> {
        let Some(running) = self.running.get_mut(&task) else {
            return Ok(());
        };
        let Some(reservation) = &mut running.reservation else {
            return Ok(());
        };
        let failure = match self.budget.check_progress(log, reservation, progress)? {
            CallAction::Stop(failure) => failure,
            CallAction::Pause(limit) if can_pause(running) => {
                running.pause.send_replace(true);
                let text = format!("paused, so that earlier calls can finish within {limit}");
                log.show_activity(&running.panelist.name, Some(text));
                return Ok(());
            }
            CallAction::Pause(_) | CallAction::Continue => return Ok(()),
        };

        if let Some(pending) = &mut running.pending_stop {
            // The call has started another turn instead of answering, so stop it now.
            if progress.turns > pending.turns {
                pending.deadline = Instant::now();
            }
            return Ok(());
        }
        tracing::debug!(task = task.0, "a budget is stopping a call");
        let deadline = Instant::now() + GRACE_PERIOD;
        running.pending_stop = Some(PendingStop {
            failure,
            turns: progress.turns,
            deadline,
        });
        running.pause.send_replace(false);

        // Any task event wakes the scheduler, which then finds that the deadline has passed.
        let context = Arc::clone(&self.context);
        tokio::spawn(async move {
            tokio::time::sleep_until(deadline.into()).await;
            context.send(task, TaskEvent::Activity(None));
        });
        Ok(())
    }

    fn stop_overdue_calls(&mut self) {
        let now = Instant::now();
        for running in self.running.values_mut() {
            if let Some(overdue) = running.pending_stop.take_if(|stop| stop.deadline <= now) {
                running.stop(overdue.failure);
            }
        }
    }
}

fn queued_tasks(log: &EventLog) -> Vec<(TaskId, Panelist)> {
    let panel = &log.review().panel;
    let mut queued = Vec::new();
    for (id, task) in &panel.tasks {
        if task.state == TaskState::Queued
            && let Some(panelist) = panel.panelist(&task.reviewer)
        {
            queued.push((*id, panelist.clone()));
        }
    }
    queued
}

/// The failure that has blocked the account of `panelist`, if one has.
fn account_failure(
    reviewers: &AvailableReviewers,
    blocked: &BTreeMap<String, Failure>,
    panelist: &Panelist,
) -> Option<Failure> {
    blocked.get(&reviewers.account(panelist)?).cloned()
}

/// Whether the task's call can be paused. A call on another host, or to a chat endpoint, has no
/// local process to suspend.
fn can_pause(running: &RunningTask) -> bool {
    !running.reviewer.backend.is_remote() && !is_chat_endpoint(&running.panelist)
}

fn is_chat_endpoint(panelist: &Panelist) -> bool {
    panelist.agent == Agent::Openai.to_string()
}
