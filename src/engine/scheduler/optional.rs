//! Starts a task that the review is complete without, such as the summary or a question.
//!
//! Such a task is never queued. It starts at once if the budget can spare it, and is the first to be
//! stopped when the review runs short.

use std::sync::Arc;

use super::Scheduler;
use crate::engine::budget::{Admission, NewTask, OptionalTerms, Reservation, TaskSize};
use crate::engine::event_log::EventLog;
use crate::engine::panel::ResolvedReviewer;
use crate::engine::tasks::Task;
use crate::engine::tasks::common::TaskInput;
use crate::model::{HunkId, Panelist, ReviewEvent, TaskId, TaskSpec, UserError};
use crate::prompt;
use crate::review::{Review, TaskState};
use crate::reviewers::Failure;

pub(super) struct OptionalTask {
    pub spec: TaskSpec,
    pub input: TaskInput,
    pub reviewer: ResolvedReviewer,
    pub task: Box<dyn Task>,
    /// See [`OptionalTerms::max_cap_factor`].
    pub max_cap_factor: u64,
    /// Whether the review needs no more of the budget.
    pub is_review_over: bool,
    /// What is stored together with the task's start.
    pub events: Vec<ReviewEvent>,
}

impl Scheduler {
    /// The input for the next optional task.
    pub(super) fn optional_input(
        &self,
        review: &Review,
        panelist: Panelist,
        reviewer: &ResolvedReviewer,
        hunks: Vec<HunkId>,
    ) -> TaskInput {
        TaskInput {
            id: TaskId(review.panel.next_task_id),
            hunks,
            panelist,
            pack: Arc::clone(&reviewer.pack),
            is_optional: true,
            run: self.context.for_prompts.clone(),
        }
    }

    pub(super) fn start_optional_task(
        &mut self,
        log: &mut EventLog,
        optional: OptionalTask,
    ) -> Result<Admission<()>, UserError> {
        if self.is_waiting_for_budget {
            return Ok(Admission::Wait);
        }
        let OptionalTask {
            input,
            reviewer,
            task,
            ..
        } = optional;
        let overhead_tokens = reviewer.backend.overhead_tokens();
        let prompt_bytes = task.first_request(&input).prompt.len();
        let new_task = NewTask {
            panelist: &input.panelist,
            size: TaskSize {
                agent_key: String::new(),
                is_review: false,
                tokens: prompt::estimate_tokens(prompt_bytes) + overhead_tokens,
                overhead_tokens,
                other_diff_tokens: 0,
                max_turns: self.context.max_turns,
            },
            price: reviewer.price,
            reports_cost: reviewer.backend.reports_cost(),
            concurrent_tasks: 1,
        };
        let mut terms = OptionalTerms {
            max_cap_factor: optional.max_cap_factor,
            queued_tokens: None,
        };
        if !optional.is_review_over {
            terms.queued_tokens = Some(self.queued_tokens(log));
        }
        let (reservation, allowance) =
            match self.budget.admit_optional_task(log, new_task, terms)? {
                Admission::Granted(granted) => granted,
                Admission::Wait => return Ok(Admission::Wait),
                Admission::Refused(failure) => return Ok(Admission::Refused(failure)),
            };

        let mut events = vec![
            ReviewEvent::TaskPlanned {
                task: input.id,
                reviewer: input.panelist.name.clone(),
                hunks: input.hunks.clone(),
                spec: Some(optional.spec),
            },
            ReviewEvent::TaskStarted {
                task: input.id,
                attempt: 1,
            },
        ];
        events.extend(optional.events);
        if let Err(error) = log.record(events) {
            self.budget.release(log, reservation)?;
            return Err(error.into());
        }
        let (attempt, stop) =
            self.add_running(log, input, 1, reviewer, Some(reservation), allowance);
        attempt.start(task, stop);
        Ok(Admission::Granted(()))
    }

    /// The estimate for the required tasks that wait for a slot, and what the calls that write
    /// tests may use, since those reserve nothing.
    fn queued_tokens(&self, log: &EventLog) -> u64 {
        let panel = &log.review().panel;
        let mut tokens = 0;
        for task in panel.tasks.values() {
            if task.state == TaskState::Queued
                && let Some(panelist) = panel.panelist(&task.reviewer)
                && panelist.takes_prompts()
            {
                tokens += self
                    .reviewers
                    .estimate_diff_task(log, panelist, &task.hunks);
            }
        }
        for running in self.running.values().filter(|task| task.is_proof) {
            tokens += running
                .reservation
                .as_ref()
                .map_or(0, Reservation::optional_tokens);
        }
        tokens
    }

    /// Stops the optional tasks if a required one waits for the budget.
    pub(super) fn yield_budget_to_review(&mut self) {
        if !self.is_waiting_for_budget {
            return;
        }
        for running in self.running.values_mut() {
            if running.is_optional {
                running.stop(Failure::new(
                    "it was stopped to leave budget for the review",
                ));
            }
        }
    }

    /// Whether the panelist's account is at its usage limit, or cannot log in.
    pub(super) fn is_account_blocked(&self, panelist: &Panelist) -> bool {
        let account = self.reviewers.account(panelist);
        account.is_some_and(|key| self.blocked_accounts.contains_key(&key))
    }
}
