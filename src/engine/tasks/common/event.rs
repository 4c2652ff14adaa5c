//! What a running task tells the scheduler, which alone writes to the event log.

use std::time::Duration;

use tokio::sync::oneshot;

use crate::engine::budget::{Allowance, Progress};
use crate::model::{Charge, FindingDetails, ReviewEvent, Usage, ValidationError};
use crate::redact::Redacted;
use crate::reviewers::Failure;

#[derive(Debug)]
pub enum TaskEvent {
    /// A result of the task, which is stored as it is.
    Store(Box<ReviewEvent>),
    /// A valid finding, which the scheduler gives an id and merges with the others.
    Finding {
        details: Box<FindingDetails>,
        /// What was wrong with the invalid finding that this one replaces.
        corrected_problem: Option<String>,
    },
    /// A finding that is still invalid at the end of the task.
    Rejected(ValidationError),
    /// A message for the user, shown after the reviewer's name among the run's notices.
    Notice(String),
    /// All of the answer to a question so far. It is shown at once, and stored when the task ends.
    Answer(Redacted<String>),
    /// The model, as the agent itself names it.
    Model(String),
    /// What the reviewer is doing. `None` only signals that it is still alive.
    Activity(Option<String>),
    FileRead(String),
    /// The reviewer answered although all its tool calls failed. Holds the first error.
    ToolsFailed(String),
    Correcting {
        problems: Vec<String>,
        unparsed_bytes: usize,
    },
    Retrying {
        reason: String,
        wait: Duration,
    },
    /// The task asks for the budget for another call, and waits for the reply.
    RequestsBudget {
        tokens: u64,
        reply: oneshot::Sender<Result<Allowance, Failure>>,
    },
    /// The usage of the task's current call so far.
    Progress(Progress),
    CallEnded {
        usage: Usage,
        used: Charge,
        /// Whether `used` is the call's full usage, and not only a lower bound.
        is_total: bool,
    },
    /// Always the last event of a task.
    Ended(Result<(), Failure>),
}

impl TaskEvent {
    pub fn store(event: ReviewEvent) -> Self {
        Self::Store(Box::new(event))
    }

    /// Whether an optional task may send this. Such a task reports its result and its cost, and
    /// nothing that could change the decision or what is shown about its reviewer.
    pub fn is_allowed_in_optional_task(&self) -> bool {
        matches!(
            self,
            Self::Store(_)
                | Self::Answer(_)
                | Self::Model(_)
                | Self::RequestsBudget { .. }
                | Self::Progress(_)
                | Self::CallEnded { .. }
                | Self::Ended(_)
        )
    }
}
