//! Runs a review: loads the change, chooses the panel, hands out tasks, and stores the results.
//!
//! The engine runs on a thread of its own, so that the screen never waits for it. Other modules
//! open a [`RunHandle`], send it [`Command`]s and receive [`Update`]s.
//!
//! A run passes through these modules in turn:
//!
//! - [`session`] serves one handle, and decides whether to start a run or to resume one.
//! - [`load`] and [`gather_context`] read the change, and what reviewers are told beside it.
//! - [`panel`] chooses the reviewers, and plans their reviews.
//! - [`cache`] and [`carry_over`] bring in the results and findings of earlier runs.
//! - [`scheduler`] starts tasks, as far as [`budget`] allows.
//! - [`tasks`] has a file for each kind of task, and [`attempt`] makes a task's calls.
//! - [`proof`] says which findings get a test, and whether code may run.
//! - [`event_log`] stores each event before anyone sees it.
//!
//! Beside a run on screen, [`history`] reads the diffs of the change's revisions and commits.

mod attempt;
mod budget;
mod cache;
mod carry_over;
mod demo;
mod event_log;
mod file_watcher;
mod fix;
mod gather_context;
mod handle;
mod history;
mod load;
mod messages;
mod options;
mod panel;
mod plan;
mod proof;
mod pull;
mod related_runs;
mod remote;
mod scheduler;
mod server_client;
mod session;
mod stored_run;
mod tasks;

pub use demo::demo;
pub use fix::{FixCommand, FixUpdate, diff_of_fix};
pub use handle::{RunHandle, review};
pub use history::{
    Commits, Comparison, HistoryPart, HistoryRequest, HistoryUpdate, RevisionDetails, Revisions,
};
#[cfg(feature = "workers")]
pub use load::redactor;
pub use messages::ProofPlan;
#[cfg(test)]
pub use messages::ProposedPanelist;
pub use messages::{Command, NewQuestion, PostTargetAnswer, Proposal, QuestionSubject, Update};
pub use options::{ConsentMode, PanelOptions, RunOptions, StartMode, Subject, select_pull};
#[cfg(feature = "workers")]
pub use options::{RemoteReviewers, Runners};
pub use plan::{Plan, PlannedPanelist, PlannedProofs, plan};
pub use proof::{KeptProof, keep as keep_proof};
pub use pull::posting::{import_threads, post};
pub use server_client::{CockpitVerdict, Cursor, RunChanges, ServerClient};
pub use stored_run::annotate;
#[cfg(any(test, fuzzing))]
pub use tasks::fuzz::check_reproduction_record;

pub use crate::change::{ChangedFileReader, FileText, Rewrite, Risk, RiskLevel, Selection, Target};
pub use crate::context::ContextInputs;
