//! Everything that can review: agent CLIs, model servers, linters, the user's own programs and the
//! built-in rules.
//!
//! Nothing above this module knows which of them it is talking to.

mod acp;
mod agents;
mod billing;
#[cfg(any(test, fuzzing))]
mod checks;
mod command;
mod confinement;
mod failure;
mod fitting;
mod message;
mod openai;
mod pause;
mod probe;
mod process;
mod program;
mod recorded;
mod records;
mod route;
mod rules;
mod sarif;
mod stamp;
mod stream;
mod tool_turns;
mod transcript;
mod tree;

use std::path::Path;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use agents::family_of;
#[cfg(feature = "workers")]
pub use agents::{names_its_cost, overhead_of};
pub use billing::credentials;
#[cfg(fuzzing)]
pub use checks::check as check_stream;
pub use failure::{Cause, Failure, LONGEST_WAIT};
pub use fitting::{Candidate, Site};
pub use pause::PauseSignal;
pub use recorded::Recorded;
pub use rules::Rules;
pub use stamp::{Stamp, live_processes};
pub use tree::{WARDEN_COMMAND, keep_watch};

use crate::config::Tool;
use crate::model::{ReviewRequest, Usage};
use crate::redact::{Redacted, Redactor};
use crate::sandbox::{self, environment};

pub trait Reviewer: Send + Sync {
    /// Answers one request, passing each output on as soon as it is whole. Dropping the future
    /// stops all its work.
    fn answer<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>>;

    /// The tokens that a call spends beyond its prompt, as an estimate.
    fn overhead_tokens(&self) -> u64 {
        0
    }

    /// Whether single tools can be taken from it. If not, it does without its copy of the code.
    fn can_narrow_tools(&self) -> bool {
        false
    }

    /// Whether it runs elsewhere, and makes its own copy of the code there.
    fn brings_its_own_copy(&self) -> bool {
        false
    }

    /// Whether it is known to say what a call has cost.
    fn names_its_cost(&self) -> bool {
        false
    }
}

pub struct Call<'a> {
    pub request: &'a Redacted<ReviewRequest>,
    /// The shape of the answer, for a reviewer that can be held to one.
    pub schema: Option<&'a Value>,
    pub caps: Caps,
    /// What its pack takes from it.
    pub withheld_tools: &'a [Tool],
    pub stamp: Stamp,
    /// An empty folder for this call alone.
    pub scratch: &'a Path,
    pub idle_timeout: Duration,
    /// A reviewer's process is suspended for as long as this says so.
    pub pause: PauseSignal,
    pub redactor: &'a Redactor,
    pub out: &'a mut (dyn FnMut(Output) + Send),
}

/// For an agent that can stop itself.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Caps {
    pub turns: u64,
    pub tokens: u64,
    pub usd: Option<f64>,
}

/// Text that has come from another host is plain until it is redacted here.
#[derive(Debug, Serialize, Deserialize)]
pub enum Output<Text = Redacted<String>> {
    /// A record of the reviewer's own answer, not yet checked.
    Record(Value),
    /// An object that names itself a record and is no valid JSON. Its text comes as `Leftover` too.
    Garbled(String),
    /// Text of its answer that is no record.
    Leftover(String),
    /// What it has said so far was only its reasoning, and clears nothing.
    Retracted,
    Model(String),
    /// It has been to its model once and goes on, having used this much more, if it says.
    Turn(Option<Usage>),
    /// This many bytes have come from its model.
    Streamed(usize),
    /// What the whole call has used.
    Usage(Usage),
    FileRead(String),
    /// It has answered although none of its tool calls worked. This is the first error.
    ToolsFailed(String),
    /// What the reviewer is doing, in a few words.
    Activity(String),
    Warning(String),
    /// Whole lines of the native stream.
    Raw(Text),
    /// Whole lines for a person to follow.
    Log(Text),
}

#[cfg(feature = "workers")]
impl<Text> Output<Text> {
    pub fn map_text<Other>(self, map: impl FnOnce(Text) -> Other) -> Output<Other> {
        match self {
            Self::Record(record) => Output::Record(record),
            Self::Garbled(text) => Output::Garbled(text),
            Self::Leftover(text) => Output::Leftover(text),
            Self::Retracted => Output::Retracted,
            Self::Model(name) => Output::Model(name),
            Self::Turn(usage) => Output::Turn(usage),
            Self::Streamed(bytes) => Output::Streamed(bytes),
            Self::Usage(usage) => Output::Usage(usage),
            Self::FileRead(path) => Output::FileRead(path),
            Self::ToolsFailed(error) => Output::ToolsFailed(error),
            Self::Activity(doing) => Output::Activity(doing),
            Self::Warning(message) => Output::Warning(message),
            Self::Raw(lines) => Output::Raw(map(lines)),
            Self::Log(lines) => Output::Log(map(lines)),
        }
    }
}
