//! Everything that can review: agent CLIs, model servers, linters, the user's own programs and the
//! built-in rules.
//!
//! Nothing above this module knows which of them it is talking to. Each is a [`Reviewer`].
//!
//! | Module | Job |
//! |---|---|
//! | `resolve` | Turns a reviewer's settings into a `Reviewer`, or says why this machine cannot |
//! | `route` | Works out where an agent CLI sends the code, and with which credentials |
//! | `backends` | Implements each kind of `Reviewer` |
//! | `stream` | Turns what a reviewer prints into records |

mod backends;
mod credentials;
mod failure;
#[cfg(any(test, fuzzing))]
mod invariants;
mod resolve;
mod route;
mod secrets;
mod stream;

use std::path::Path;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::VariantArray;

pub use backends::agents::family_of;
#[cfg(feature = "workers")]
pub use backends::agents::{overhead_of, reports_cost};
pub use backends::{RecordedReviewer, RulesReviewer};
pub use credentials::credentials;
pub use failure::{Cause, Failure, MAX_RETRY_WAIT};
#[cfg(any(test, fuzzing))]
pub use invariants::check_stream;
pub use resolve::{Candidate, ReviewerResolver};
#[cfg(test)]
pub use stream::StreamReader;

pub use crate::sandbox::process::{
    CallTag, PauseSignal, WATCHDOG_COMMAND, live_processes, run_watchdog,
};

use crate::config::Tool;
use crate::model::{ReviewRequest, TaskKind, Usage};
use crate::redact::{Redacted, Redactor};
use crate::sandbox::process::{Launch, Process, Program};

pub trait Reviewer: Send + Sync {
    /// Answers one request, emitting each output as soon as it is complete. Dropping the future
    /// cancels all the work.
    fn answer<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>>;

    /// Estimates the tokens that a call uses in addition to its prompt.
    fn overhead_tokens(&self) -> u64 {
        0
    }

    /// Whether individual tools can be disabled. If not, a pack that withholds any tool leaves the
    /// reviewer without a copy of the code.
    fn can_restrict_tools(&self) -> bool {
        false
    }

    /// Whether the reviewer runs on another host, which makes its own copy of the code.
    fn is_remote(&self) -> bool {
        false
    }

    /// Whether the reviewer can edit a copy of the code, and is kept from writing anywhere else.
    fn can_fix(&self) -> bool {
        false
    }

    /// Whether the reviewer is known to report the dollar cost of each call.
    fn reports_cost(&self) -> bool {
        false
    }
}

/// One request to a reviewer, with all that the reviewer needs to answer it.
pub struct Call<'a> {
    pub request: &'a Redacted<ReviewRequest>,
    /// The JSON schema of the answer, for reviewers that can enforce one.
    pub schema: Option<&'a Value>,
    pub caps: Caps,
    /// The tools that the reviewer's pack does not allow.
    pub withheld_tools: &'a [Tool],
    /// Identifies the call's processes.
    pub tag: CallTag,
    /// An empty folder for this call alone.
    pub scratch: &'a Path,
    /// How long the reviewer may be silent, unless its model may be thinking.
    pub idle_timeout: Duration,
    /// Suspends the reviewer's process while the call is paused.
    pub pause: PauseSignal,
    pub redactor: &'a Redactor,
    /// Receives each output as soon as it is complete.
    pub out: &'a mut (dyn FnMut(Output) + Send),
}

impl Call<'_> {
    /// The prompt for a reviewer that can read files. It ends with the path of the copy of the
    /// code, which only the host that runs the call knows, and which no other run shares.
    fn prompt_with_path(&self, reviewer: &dyn Reviewer) -> String {
        let ReviewRequest {
            prompt, checkout, ..
        } = &**self.request;
        let has_files = if reviewer.can_restrict_tools() {
            self.withheld_tools.len() < Tool::VARIANTS.len()
        } else {
            self.withheld_tools.is_empty()
        };
        if prompt.is_empty() || !has_files {
            return prompt.clone();
        }
        let path = checkout.display();
        format!("{prompt}\nA copy of the code after the change is in {path}\n")
    }

    /// Whether the task is to edit the copy of the code.
    fn is_fix(&self) -> bool {
        self.request.task == TaskKind::FIX
    }

    /// Starts the process that answers this call.
    fn start_process(&self, program: &Program, mut launch: Launch) -> Result<Process, Failure> {
        if self.is_fix() && program.sandbox.is_none() {
            return Err(Failure::new(
                "it runs without a sandbox, so it may not edit files",
            ));
        }
        launch.can_write_checkout = self.is_fix();
        launch.pause = self.pause.clone();
        let process = program.start(launch, &self.tag, &self.request.checkout, self.scratch)?;
        Ok(process)
    }
}

/// The limits of one call, for an agent that can enforce them itself.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Caps {
    pub turns: u64,
    pub tokens: u64,
    pub usd: Option<f64>,
}

/// What a reviewer produces during a call. `Text` is a plain `String` only for output that has
/// come from another host, until it is redacted here.
#[derive(Debug, Serialize, Deserialize)]
pub enum Output<Text = Redacted<String>> {
    /// A record of the reviewer's own answer, not yet checked.
    Record(Value),
    /// An object that looks like a record but is not valid JSON. Its text is also reported as
    /// `UnparsedText`.
    #[serde(rename = "Garbled")]
    InvalidJson(String),
    /// Text in the answer that is not a record.
    #[serde(rename = "Leftover")]
    UnparsedText(String),
    /// All of a plain-text answer so far. It replaces the one before it.
    Answer(Text),
    /// The output so far turned out to be reasoning, so it does not count as clearing any hunk.
    Retracted,
    /// The name of the model that answers.
    Model(String),
    /// The reviewer finished one request to its model and is continuing. Holds that turn's usage,
    /// if known.
    Turn(Option<Usage>),
    /// This many bytes have come from its model.
    Streamed(usize),
    /// The total usage of the call.
    Usage(Usage),
    FileRead(String),
    /// The reviewer answered, but all of its tool calls failed. Holds the first error.
    ToolsFailed(String),
    /// What the reviewer is doing, in a few words.
    Activity(String),
    Warning(String),
    /// Whole lines of the reviewer's raw stream.
    Raw(Text),
    /// Whole lines of human-readable log.
    Log(Text),
}

#[cfg(feature = "workers")]
impl<Text> Output<Text> {
    pub fn map_text<Other>(self, map: impl FnOnce(Text) -> Other) -> Output<Other> {
        match self {
            Self::Record(record) => Output::Record(record),
            Self::InvalidJson(text) => Output::InvalidJson(text),
            Self::UnparsedText(text) => Output::UnparsedText(text),
            Self::Answer(text) => Output::Answer(map(text)),
            Self::Retracted => Output::Retracted,
            Self::Model(name) => Output::Model(name),
            Self::Turn(usage) => Output::Turn(usage),
            Self::Streamed(bytes) => Output::Streamed(bytes),
            Self::Usage(usage) => Output::Usage(usage),
            Self::FileRead(path) => Output::FileRead(path),
            Self::ToolsFailed(error) => Output::ToolsFailed(error),
            Self::Activity(text) => Output::Activity(text),
            Self::Warning(message) => Output::Warning(message),
            Self::Raw(lines) => Output::Raw(map(lines)),
            Self::Log(lines) => Output::Log(map(lines)),
        }
    }
}
