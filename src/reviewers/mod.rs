//! Everything that can review: agent CLIs, the user's own programs and the built-in rules.
//!
//! Nothing above this module knows which of them it is talking to.

mod agents;
mod command;
mod detect;
mod environment;
mod process;
mod records;
mod rules;
mod stream;
mod transcript;
mod tree;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::Value;

pub use agents::family_of;
pub use detect::{Detected, detect};
pub use environment::credentials;
pub use rules::Rules;
pub use tree::{WARDEN_COMMAND, keep_watch};

use crate::config::{Agent, ReviewerSettings};
use crate::contract::{ReviewRequest, Usage};
use crate::redact::{Redacted, Redactor};

pub trait Reviewer: Send + Sync {
    /// Answers one request, passing each output on as soon as it is whole. Dropping the future stops all its work.
    fn answer<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>>;

    /// The tokens that a call spends beyond its prompt, as an estimate.
    fn overhead_tokens(&self) -> u64 {
        0
    }
}

pub struct Call<'a> {
    pub request: &'a Redacted<ReviewRequest>,
    /// An empty folder for this call alone.
    pub scratch: &'a Path,
    pub idle_timeout: Duration,
    pub redactor: &'a Redactor,
    pub out: &'a mut (dyn FnMut(Output) + Send),
}

#[derive(Debug)]
pub enum Output {
    /// A record of the reviewer's own answer, not yet checked.
    Record(Value),
    /// Text that set out to be a finding and is no JSON.
    Garbled(String),
    Model(String),
    Usage(Usage),
    FileRead(String),
    /// What the reviewer is doing, in a few words.
    Activity(String),
    Warning(String),
    /// Whole lines of the native stream.
    Raw(Redacted<String>),
    /// Whole lines for a person to follow.
    Log(Redacted<String>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub reason: String,
    /// Whether the agent has no working login.
    pub is_login: bool,
}

impl Failure {
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), is_login: false }
    }
}

/// The reviewer that `settings` describe. A relative program is looked for in `config_folder`.
pub fn reviewer(settings: &ReviewerSettings, config_folder: &Path) -> Arc<dyn Reviewer> {
    let mut settings = settings.clone();
    if let Some(program) = settings.command.first_mut().filter(|program| program.contains('/')) {
        let in_home = program.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        *program = in_home.unwrap_or_else(|| config_folder.join(&program)).display().to_string();
    }
    match agents::cli(settings.agent) {
        Some(cli) => Arc::new(agents::AgentReviewer { cli, settings }),
        None => Arc::new(command::CommandReviewer { settings }),
    }
}

/// The agents that are looked for when no reviewer is configured, in the order in which they are seated.
const DETECTABLE: [Agent; 3] = [Agent::Claude, Agent::Codex, Agent::Gemini];
