//! Has the fixer edit a writable copy of the code, and takes the difference as a patch.
//!
//! Each call gets a fresh copy, which is removed when the call ends. What a call that failed has
//! left there is never read.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::sync::{oneshot, watch};

use super::brief::Assignment;
use super::context::FixContext;
use super::stop::Halt;
use crate::change::{CopyEdits, FixerCopy};
use crate::engine::attempt::{Attempt, DEFAULT_RETRY_WAIT, TaskContext, log_name};
use crate::engine::budget::{
    Admission, Allowance, Budget, CallAction, NewTask, Reservation, TaskSize,
};
use crate::engine::panel::ResolvedReviewer;
use crate::engine::tasks::Task;
use crate::engine::tasks::common::{Answer, Request, TaskEvent, TaskInput};
use crate::model::{Correction, FixCost, Panelist, RunId, TaskId, TaskKind, UserError, random_id};
use crate::prompt;
use crate::redact::Redacted;
use crate::reviewers::{Cause, Failure, MAX_RETRY_WAIT, PauseSignal};
use crate::sandbox::process::TempFolder;
use crate::store::StoreError;

const INSTRUCTIONS: &str = include_str!("fix.md");
/// How often a waiting call looks at the budget again. It is also the time that a call gets to end,
/// once a turn has exceeded the budget.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const MAX_EXPLANATION_BYTES: usize = 4_000;

/// The reviewer that makes a fix.
pub struct Fixer {
    pub fix: RunId,
    pub panelist: Panelist,
    pub reviewer: ResolvedReviewer,
}

/// What a call that ended well has left.
pub struct Edited {
    /// The patch, or why the edits cannot be taken as one.
    pub edits: Result<CopyEdits, UserError>,
    pub explanation: String,
}

impl Fixer {
    /// Makes one round's call, and one more after a transient failure.
    pub async fn edit(
        &self,
        context: &mut FixContext,
        id: TaskId,
        assignment: &Assignment,
        cost: &mut FixCost,
    ) -> Result<Edited, Halt> {
        let mut number = 1;
        loop {
            let run_folder = context.log.store().run_folder(&self.fix);
            let path = run_folder.scratch().join(random_id('c'));
            let folder = TempFolder::at(path).map_err(no_folder)?;
            let checkout = folder.path().join("code");
            let redactor = Arc::clone(context.log.redactor());
            let copy = FixerCopy::create(&context.change, &redactor, &checkout, &assignment.patch)
                .map_err(UserError::from)?;

            let failure = match self
                .call(context, id, number, assignment, &checkout, cost)
                .await?
            {
                Ok(explanation) => {
                    let edits = copy.read_patch(&context.change, &redactor);
                    return Ok(Edited { edits, explanation });
                }
                Err(failure) => failure,
            };
            context.stop.check().await?;
            let wait = match failure.cause {
                Cause::Transient(wait) if number == 1 => wait.unwrap_or(DEFAULT_RETRY_WAIT),
                _ => return Err(self.failed(context, &failure).into()),
            };
            if wait > MAX_RETRY_WAIT {
                return Err(self.failed(context, &failure).into());
            }
            let name = &self.panelist.name;
            let seconds = wait.as_secs();
            context.show_activity(format!(
                "{name} waits {seconds} s to retry: {}",
                failure.reason
            ));
            context.stop.guard(tokio::time::sleep(wait)).await?;
            number += 1;
        }
    }

    fn failed(&self, context: &FixContext, failure: &Failure) -> UserError {
        let name = &self.panelist.name;
        let cause = format!("{name} did not finish: {}", failure.reason);
        if matches!(failure.cause, Cause::Budget(_)) {
            return UserError::new(cause, "all calls of a fix share one run's budget");
        }
        let folder = context.options.folders.data.join("runs");
        let log = folder.join(self.fix.as_str()).join(log_name(name));
        let hint = format!(
            "its edits were thrown away, and its log is {}",
            log.display()
        );
        UserError::new(cause, hint)
    }

    /// Makes one call. Returns what the fixer has said, or why it failed.
    async fn call(
        &self,
        context: &mut FixContext,
        id: TaskId,
        number: u32,
        assignment: &Assignment,
        checkout: &Path,
        cost: &mut FixCost,
    ) -> Result<Result<String, Failure>, Halt> {
        let (sender, events) = unbounded_channel();
        let shared = TaskContext::new(&self.fix, &context.log, &context.options, sender);
        let input = TaskInput {
            id,
            panelist: self.panelist.clone(),
            pack: Arc::clone(&self.reviewer.pack),
            hunks: assignment.hunks.clone(),
            is_optional: false,
            run: shared.for_prompts.clone(),
        };
        let task = FixTask {
            assignment: assignment.clone(),
            checkout: checkout.to_owned(),
        };

        let config = &context.options.config;
        let mut budget = Budget::new(&mut context.log, &self.fix, &config.budget)?;
        budget.raised_policy = Some(config.policy());
        let overhead_tokens = self.reviewer.backend.overhead_tokens();
        let prompt_bytes = task.first_request(&input).prompt.len();
        let size = TaskSize {
            agent_key: String::new(),
            is_review: false,
            tokens: prompt::estimate_tokens(prompt_bytes) + overhead_tokens,
            overhead_tokens,
            other_diff_tokens: 0,
            max_turns: shared.max_turns,
        };
        let (reservation, first_allowance) = match self.admit(context, &budget, size).await? {
            Ok(granted) => granted,
            Err(failure) => return Ok(Err(failure)),
        };

        let (stop_sender, stop) = oneshot::channel();
        let (pause_sender, pause) = PauseSignal::channel();
        let attempt = Attempt {
            context: Arc::new(shared),
            input,
            is_review: false,
            number,
            reviewer: self.reviewer.clone(),
            first_allowance,
            pause,
        };
        attempt.start(Box::new(task), stop);
        let call = RunningCall {
            fixer: self,
            budget,
            reservation,
            stop: Some(stop_sender),
            pause: pause_sender,
            pending_stop: None,
            explanation: String::new(),
        };
        Ok(call.follow(context, events, cost).await?)
    }

    /// Waits until the budget has room for the call, or refuses it.
    async fn admit(
        &self,
        context: &mut FixContext,
        budget: &Budget,
        size: TaskSize,
    ) -> Result<Result<(Reservation, Allowance), Failure>, Halt> {
        loop {
            context.stop.check().await?;
            let task = NewTask {
                panelist: &self.panelist,
                size: size.clone(),
                price: self.reviewer.price,
                reports_cost: self.reviewer.backend.reports_cost(),
                concurrent_tasks: 1,
            };
            match budget.admit_task(&mut context.log, task)? {
                Admission::Granted(granted) => return Ok(Ok(granted)),
                Admission::Refused(failure) => return Ok(Err(failure)),
                Admission::Wait => {
                    context.show_activity("waiting for other reviews to free the budget".into());
                    context
                        .stop
                        .guard(tokio::time::sleep(POLL_INTERVAL))
                        .await?;
                }
            }
        }
    }
}

pub fn no_folder(error: std::io::Error) -> UserError {
    let hint = "check the limit on processes (`ulimit -u`)";
    UserError::system("cannot set up a folder for the fix", error, hint)
}

/// Keeps a call within the budget, and charges it.
struct RunningCall<'a> {
    fixer: &'a Fixer,
    budget: Budget,
    reservation: Reservation,
    /// `None` once the call has been told to stop.
    stop: Option<oneshot::Sender<Failure>>,
    pause: watch::Sender<bool>,
    /// Why the budget stops the call, and when, unless it has ended by then.
    pending_stop: Option<(Failure, Instant)>,
    explanation: String,
}

impl RunningCall<'_> {
    async fn follow(
        mut self,
        context: &mut FixContext,
        mut events: UnboundedReceiver<(TaskId, TaskEvent)>,
        cost: &mut FixCost,
    ) -> Result<Result<String, Failure>, StoreError> {
        let signal = context.stop.clone();
        let mut ticks = tokio::time::interval(POLL_INTERVAL / 4);
        let result = loop {
            tokio::select! {
                event = events.recv() => match event {
                    Some((_, TaskEvent::Ended(result))) => break result,
                    Some((_, event)) => self.handle(context, event, cost)?,
                    None => break Err(Failure::new("it ended without a result")),
                },
                () = signal.wait(), if self.stop.is_some() => {
                    self.stop(Failure::new("it was stopped"));
                }
                _ = ticks.tick() => self.look_at_budget(context)?,
            }
        };
        self.budget.release(&mut context.log, self.reservation)?;
        Ok(result.map(|()| self.explanation))
    }

    fn handle(
        &mut self,
        context: &mut FixContext,
        event: TaskEvent,
        cost: &mut FixCost,
    ) -> Result<(), StoreError> {
        let name = &self.fixer.panelist.name;
        let log = &mut context.log;
        match event {
            TaskEvent::Progress(progress) => {
                match self
                    .budget
                    .check_progress(log, &mut self.reservation, progress)?
                {
                    CallAction::Continue => {}
                    CallAction::Pause(_) => {
                        self.pause.send_replace(true);
                    }
                    CallAction::Stop(failure) if self.pending_stop.is_some() => self.stop(failure),
                    CallAction::Stop(failure) => {
                        self.pause.send_replace(false);
                        self.pending_stop = Some((failure, Instant::now() + POLL_INTERVAL));
                    }
                }
            }
            TaskEvent::CallEnded {
                usage,
                used,
                is_total,
            } => {
                let reservation = &mut self.reservation;
                let charged = self.budget.charge_call(log, reservation, used, is_total)?;
                cost.add_call(usage, charged);
            }
            TaskEvent::Answer(text) => {
                // The end is where an agent sums up.
                let text = text.trim();
                let start = text.len().saturating_sub(MAX_EXPLANATION_BYTES);
                text[text.ceil_char_boundary(start)..].clone_into(&mut self.explanation);
            }
            TaskEvent::Activity(Some(text)) | TaskEvent::Notice(text) => {
                context.show_activity(format!("{name}: {text}"));
            }
            TaskEvent::FileRead(path) => context.show_activity(format!("{name}: reading {path}")),
            _ => {}
        }
        Ok(())
    }

    fn look_at_budget(&mut self, context: &mut FixContext) -> Result<(), StoreError> {
        let now = Instant::now();
        if let Some((failure, _)) = self.pending_stop.take_if(|(_, deadline)| *deadline <= now) {
            self.stop(failure);
        }
        let is_paused = *self.pause.borrow();
        if is_paused
            && self
                .budget
                .may_resume(&mut context.log, &self.reservation)?
        {
            self.pause.send_replace(false);
        }
        Ok(())
    }

    fn stop(&mut self, failure: Failure) {
        if let Some(stop) = self.stop.take()
            && stop.send(failure).is_err()
        {
            tracing::debug!("a fixer ended before its stop");
        }
    }
}

/// The `fix` task. Its result is in the copy, so whatever the fixer prints is only an explanation.
struct FixTask {
    assignment: Assignment,
    checkout: PathBuf,
}

impl Task for FixTask {
    fn first_request(&self, input: &TaskInput) -> Request {
        let brief = &self.assignment.brief;
        let prompt = prompt::compose_fix(INSTRUCTIONS, &input.for_prompt(&input.hunks, &[]), brief);
        let mut corrections = Vec::new();
        for problem in &brief.problems {
            corrections.push(Correction {
                finding: json!({"id": problem.finding}),
                problem: format!("{}\n{}", problem.summary, problem.detail),
            });
        }
        Request {
            findings: self.assignment.findings.clone(),
            corrections,
            own_checkout: Some(self.checkout.clone()),
            ..Request::new(TaskKind::FIX, prompt, input.hunks.clone())
        }
    }

    fn take_record(&mut self, _: &Value, _: &mut Answer) -> Option<TaskEvent> {
        None
    }

    fn take_text(&mut self, text: Redacted<String>) -> Option<TaskEvent> {
        Some(TaskEvent::Answer(text))
    }

    fn next_request(&mut self, _: &TaskInput, answer: &mut Answer) -> Option<Request> {
        answer.unparsed = Default::default();
        None
    }

    fn finish(&mut self) -> Result<Vec<TaskEvent>, Failure> {
        Ok(Vec::new())
    }
}
