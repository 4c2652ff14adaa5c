//! What the caller asks the engine for.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::server_client::ServerClient;
use crate::change::{Selection, Target};
use crate::config::{Config, Folders, FurtherTask, ProofSettings, ReviewerSettings};
use crate::context::ContextInputs;
use crate::model::{Change, ChangeInfo};
use crate::proof::Runner;
use crate::redact::Redacted;
use crate::reviewers::Reviewer;

#[derive(Clone)]
pub struct RunOptions {
    pub subject: Subject,
    pub config: Config,
    pub folders: Folders,
    pub panel: PanelOptions,
    pub consent: ConsentMode,
    /// Whether the change goes to the user's own screen: file by file, and with its secrets.
    pub on_screen: bool,
}

impl RunOptions {
    /// Whether a run that starts with these options asks a model for a summary. This goes by the
    /// settings alone, so it is known before any reviewer is.
    pub fn wants_summary(&self) -> bool {
        let mut configured = self.config.reviewers.iter().map(|entry| entry.get_ref());
        let can_summarise = |reviewer: &ReviewerSettings| {
            !reviewer.judge_only && reviewer.understands(FurtherTask::Summarise)
        };
        self.on_screen
            && self.config.review.summary
            && matches!(self.subject, Subject::Change { .. })
            && (self.config.reviewers.is_empty() || configured.any(can_summarise))
    }
}

/// What a handle is opened on.
#[derive(Clone)]
pub enum Subject {
    /// A change, which is loaded anew.
    Change {
        selection: Selection,
        start: StartMode,
    },
    /// A stored run, or the latest. With `resume`, its unfinished tasks are run.
    Run { id: Option<String>, resume: bool },
    /// A run on a server, or its latest. `cwd` may be in a clone of its repository.
    Remote {
        remote: ServerClient,
        id: Option<String>,
        cwd: PathBuf,
    },
}

/// Whether opening a change starts a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StartMode {
    /// Starts a run only when the user asks for one.
    OnRequest,
    /// Resumes this panel's run of this revision if it is the latest of its series, and otherwise
    /// starts a new one.
    ResumeOrNew,
    AlwaysNew,
    /// Starts a run in a series of its own, which shares nothing with other runs.
    Trial,
}

/// What to do about a detected agent that the user has not agreed to pay for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ConsentMode {
    Ask,
    LeaveOut,
    /// Run it, because a command that asks for a review implies consent.
    Implied,
}

#[derive(Clone, Debug, Default)]
pub struct PanelOptions {
    /// Use only the reviewers with these names.
    pub reviewers: Vec<String>,
    /// The voters take these packs in turn, in place of their own.
    pub packs: Vec<String>,
    pub council: bool,
    /// Whether reviewers are told nothing about other reviews, which could give away the bug that
    /// they are tested on.
    pub is_blind: bool,
    /// Whether the panel is replaced by a plain request to its first voter, to compare it with.
    pub is_plain_request: bool,
    /// Whether marks by the author of a pull request in its favour are ignored.
    pub is_gate: bool,
    /// If set, only these detected agents have consent, each with its payer. What the user has
    /// agreed to in the cockpit does not count then.
    pub agreed_payers: Option<BTreeMap<String, String>>,
    /// Whether every hunk is reviewed again, even if its result is cached.
    pub ignore_cache: bool,
    /// Whether the user has asked to reproduce findings, whoever wrote the change.
    pub prove: bool,
    /// Whether a service has started the review, so that only its settings can let code run.
    pub is_unattended: bool,
    /// Set only if reproductions do not run on this machine.
    pub runners: Option<Arc<dyn Runners>>,
    /// The context that the user supplies.
    pub sources: ContextInputs,
    /// Set only if the configured reviewers run on other hosts.
    pub remote_reviewers: Option<Arc<dyn RemoteReviewers>>,
    /// Set only for the demo: how long one step of its script takes.
    pub demo_step: Option<Duration>,
}

/// Makes reviewers that run on other hosts.
pub trait RemoteReviewers: Debug + Send + Sync {
    fn reviewer(&self, settings: &ReviewerSettings, info: &ChangeInfo) -> Arc<dyn Reviewer>;
}

/// Makes the runner for a change, in place of this machine's. It must bring its own sandbox.
pub trait Runners: Debug + Send + Sync {
    fn runner(&self, change: &Arc<Redacted<Change>>, settings: &ProofSettings) -> Arc<dyn Runner>;
}

/// Selects a pull request that has been fetched. `rest` gives the paths and the authors.
pub fn select_pull(opened: crate::forge::OpenedPull, rest: Selection) -> Selection {
    Selection {
        cwd: opened.folder,
        target: Target::Pull {
            pull: Box::new(opened.pull),
            merge_base: opened.merge_base,
        },
        ..rest
    }
}
