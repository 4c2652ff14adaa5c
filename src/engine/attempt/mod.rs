//! One attempt at one task: its first call, the corrections that are due, and at most one retry.
//!
//! This is the same for every kind of task. An attempt runs concurrently with the others, so it
//! stores nothing itself, and reports to the scheduler through [`TaskEvent`]s.

mod call;
mod context;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::oneshot;

pub use self::context::TaskContext;
use super::budget::Allowance;
use super::panel::ResolvedReviewer;
use super::tasks::Task;
use super::tasks::common::{Answer, Request, TaskEvent, TaskInput};
use crate::config::Agent;
use crate::model::{Correction, PROTOCOL, RequestHunk, ReviewRequest, ReviewerName, printable};
use crate::prompt;
use crate::redact::Redacted;
use crate::review::Validator;
use crate::reviewers::{Cause, Failure, MAX_RETRY_WAIT, PauseSignal};

/// The wait before a retry, unless the server asks for another.
pub const DEFAULT_RETRY_WAIT: Duration = Duration::from_secs(5);

/// The name of a reviewer's log in the run's folder.
pub fn log_name(reviewer: &ReviewerName) -> String {
    format!("{reviewer}.log")
}

pub struct Attempt {
    pub context: Arc<TaskContext>,
    pub input: TaskInput,
    pub is_review: bool,
    /// The attempt's number, starting at 1. A task that is run again gets a new attempt.
    pub number: u32,
    pub reviewer: ResolvedReviewer,
    /// What the budget has granted for the first call.
    pub first_allowance: Allowance,
    pub pause: PauseSignal,
}

/// The mutable state of a running attempt.
struct Conversation {
    task: Box<dyn Task>,
    answer: Answer,
    call_count: u32,
    has_retried: bool,
    /// Whether unparsed text was unresolved after the last call that succeeded. A call that failed
    /// has no final message.
    has_unresolved_text: bool,
}

impl Conversation {
    /// Discards what a failed call or a draft has cleared or resolved. Its findings and its
    /// unparsed text still count.
    fn retract(&mut self) {
        self.task.retract();
        self.answer.unparsed.forget_records();
    }
}

impl Attempt {
    /// Runs `task` in the background until it ends, or until `stop` gives a reason to end it.
    pub fn start(self, task: Box<dyn Task>, stop: oneshot::Receiver<Failure>) {
        let id = self.input.id;
        let context = Arc::clone(&self.context);
        tokio::spawn(async move {
            // The scheduler waits for every task to end, so one that panics must end too.
            if let Err(error) = tokio::spawn(self.run(task, stop)).await {
                context.send(id, TaskEvent::Ended(Err(Failure::new(error.to_string()))));
            }
        });
    }

    async fn run(self, task: Box<dyn Task>, stop: oneshot::Receiver<Failure>) {
        let mut conversation = Conversation {
            task,
            answer: Answer::new(self.validator()),
            call_count: 0,
            has_retried: false,
            has_unresolved_text: false,
        };
        let timeout = self.context.timeout;
        let mut result = tokio::select! {
            result = self.converse(&mut conversation) => result,
            () = self.pause.clone().sleep(timeout) => Err(timed_out(timeout)),
            reason = stop => Err(reason.unwrap_or_else(|_| left_the_panel())),
        };

        let mut answer = conversation.answer;
        if conversation.has_unresolved_text {
            result = result.map_err(|failure| self.blame_unparsed_text(failure, &mut answer));
        }
        for error in answer.into_errors() {
            self.send(TaskEvent::Rejected(error));
        }
        match &result {
            Ok(()) => self.write_to_log("done"),
            Err(failure) => self.write_to_log(&format!("failed: {}", failure.reason)),
        }
        self.send(TaskEvent::Ended(result));
    }

    fn validator(&self) -> Validator {
        let change = &self.input.run.change;
        let files = if self.input.panelist.takes_prompts() {
            change.reviewable_files().cloned().collect()
        } else {
            change.files.clone()
        };
        Validator {
            files,
            assigned_hunks: self.input.hunks.clone(),
            categories: self.reviewer.extra_categories.clone(),
            head_text: Arc::clone(&self.context.head_text),
            needs_quote: self.input.panelist.is_voter && self.is_review,
        }
    }

    async fn converse(&self, conversation: &mut Conversation) -> Result<(), Failure> {
        let first = conversation.task.first_request(&self.input);
        self.ask(conversation, first).await?;

        // If a correction fails so does the task. Otherwise a crash could turn a finding into an
        // all-clear.
        while let Some(request) = conversation
            .task
            .next_request(&self.input, &mut conversation.answer)
        {
            self.ask(conversation, request).await?;
        }

        let events = conversation.task.finish()?;
        if !self.input.is_optional {
            conversation.answer.unparsed.require_resolved()?;
        }
        for event in events {
            self.send(event);
        }
        Ok(())
    }

    /// Puts the unparsed text and the next step before the reason of `failure`, so that they stay
    /// visible where a long reason is shortened.
    fn blame_unparsed_text(&self, failure: Failure, answer: &mut Answer) -> Failure {
        // A failed review already leaves a hole. Any other task must record its text as an invalid
        // finding, so that the text still affects the decision.
        if !self.is_review {
            answer.reject_unparsed_text();
        }
        let next_step = if self.input.panelist.agent == Agent::Command.to_string() {
            "A `command` reviewer must log to stderr"
        } else {
            "Read its log, and review again"
        };
        let reason = format!(
            "it wrote {}, which is not a JSON record. {next_step}. The task then failed: {}",
            answer.unparsed.quote(),
            failure.reason
        );
        Failure { reason, ..failure }
    }

    /// Sends a request. Once in an attempt, it sends it again after a transient failure.
    async fn ask(
        &self,
        conversation: &mut Conversation,
        mut request: Request,
    ) -> Result<(), Failure> {
        // An optional task does not add to the load of a server that the review needs.
        let may_retry = !self.input.is_optional && request.own_checkout.is_none();
        let checkout = match request.own_checkout.take() {
            Some(own) => own,
            None => self.checkout().await?,
        };
        if conversation.call_count > 0 {
            self.send(correcting_event(&request.corrections));
        }
        let schema: Option<Value> = request.schema.take();
        let request = self.redact_request(request, checkout)?;

        loop {
            let allowance = if conversation.call_count == 0 {
                self.first_allowance
            } else {
                self.request_allowance(&request).await?
            };
            conversation.call_count += 1;

            let called = self.call(conversation, &request, schema.as_ref(), allowance);
            let Err(failure) = called.await else {
                if let Some(notice) = conversation.answer.end_call() {
                    self.send(notice);
                }
                conversation.has_unresolved_text = conversation.answer.unparsed.is_unresolved();
                return Ok(());
            };

            let wait = match (failure.cause, allowance.usd) {
                (Cause::Transient(requested), _) => requested.unwrap_or(DEFAULT_RETRY_WAIT),
                (Cause::SpendCap, Some((limit, _))) => {
                    let reason = format!("{}, its share of {limit}", failure.reason);
                    return Err(Failure::with_cause(Cause::Budget(limit), reason));
                }
                _ => return Err(failure),
            };
            if wait > MAX_RETRY_WAIT || conversation.has_retried || !may_retry {
                return Err(failure);
            }

            let reason = failure.reason;
            self.write_to_log(&format!("retry in {} s: {reason}", wait.as_secs()));
            self.send(TaskEvent::Retrying { reason, wait });
            conversation.has_retried = true;
            conversation.retract();
            tokio::time::sleep(wait).await;
        }
    }

    fn redact_request(
        &self,
        request: Request,
        checkout: PathBuf,
    ) -> Result<Redacted<ReviewRequest>, Failure> {
        let mut hunks = Vec::new();
        // A built-in reviewer has the change already.
        if !self.input.panelist.is_built_in() {
            for (file, hunk) in self.input.for_prompt(&request.hunks, &[]).hunks() {
                hunks.push(RequestHunk::new(file, hunk));
            }
        }
        let request = ReviewRequest {
            protocol: PROTOCOL,
            task: request.kind,
            reviewer: self.input.panelist.name.clone(),
            checkout,
            prompt: request.prompt,
            hunks,
            corrections: request.corrections,
            findings: request.findings,
        };
        let redacted = self.context.redactor.composed_value(request);
        redacted.map_err(|error| Failure::new(format!("cannot redact the request: {error}")))
    }

    /// Asks the scheduler whether the budget has room for a further call, and waits until it knows.
    async fn request_allowance(&self, request: &ReviewRequest) -> Result<Allowance, Failure> {
        let tokens =
            prompt::estimate_tokens(request.prompt.len()) + self.reviewer.backend.overhead_tokens();
        let (reply, receiver) = oneshot::channel();
        self.send(TaskEvent::RequestsBudget { tokens, reply });
        receiver.await.unwrap_or_else(|_| Err(left_the_panel()))
    }

    /// The folder that the reviewer may browse.
    async fn checkout(&self) -> Result<PathBuf, Failure> {
        let backend = &self.reviewer.backend;
        if self.input.panelist.is_built_in() || backend.is_remote() {
            return Ok(PathBuf::new());
        }
        if self.input.pack.withheld_tools.is_empty() || backend.can_restrict_tools() {
            return self.context.snapshot().await;
        }
        // The pack withholds tools that this reviewer would keep, so it gets nothing to use them
        // on.
        let empty = self.context.folder.scratch().join("empty");
        match std::fs::create_dir_all(&empty) {
            Ok(()) => Ok(empty),
            Err(error) => Err(Failure::new(format!(
                "cannot create {}: {error}",
                empty.display()
            ))),
        }
    }

    /// Appends a line to the reviewer's log. A write error is ignored, because the task's outcome
    /// is also stored as an event.
    fn write_to_log(&self, line: &str) {
        let line = format!("── task {}: {}\n", self.input.id.0, printable(line));
        let line = self.context.redactor.text(&line);
        let name = log_name(&self.input.panelist.name);
        if let Err(error) = self.context.folder.append(&name, &line) {
            tracing::debug!(%error, "cannot write to {name}");
        }
    }

    fn send(&self, event: TaskEvent) {
        if self.input.is_optional && !event.is_allowed_in_optional_task() {
            return;
        }
        self.context.send(self.input.id, event);
    }
}

fn correcting_event(corrections: &[Correction]) -> TaskEvent {
    let unparsed = corrections.iter().filter_map(Correction::unparsed_text);
    TaskEvent::Correcting {
        problems: corrections
            .iter()
            .map(|correction| correction.problem.clone())
            .collect(),
        unparsed_bytes: unparsed.map(str::len).sum(),
    }
}

fn timed_out(timeout: Duration) -> Failure {
    let seconds = timeout.as_secs();
    Failure::new(format!("no answer within {seconds} s (timeout)"))
}

/// The failure of a task that the scheduler dropped because its reviewer was replaced.
fn left_the_panel() -> Failure {
    Failure::new("it was taken off the panel")
}
