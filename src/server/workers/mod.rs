//! Calls to reviewers, and runs of reproductions, on other hosts.
//!
//! The queue in PostgreSQL holds only tickets. A worker that gets one asks the server for the work
//! behind it, and sends the results back in numbered reports. The server keeps the store and the
//! budgets. To its engine, a worker is one more reviewer, or one more runner.
//!
//! | On the server | On a worker | Job |
//! |---|---|---|
//! | `dispatcher` | `worker` | Tickets, claims and reports |
//! | `remote_reviewer` | `calls` | A call to a reviewer |
//! | `remote_runner` | `runners` | A run of a reproduction |

mod calls;
mod dispatcher;
mod host;
mod remote_reviewer;
mod remote_runner;
mod runners;
mod worker;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::dispatcher::Dispatcher;
pub use self::remote_runner::RemoteRunners;
pub use self::worker::Worker;
use crate::config::{ReviewerSettings, Tool};
use crate::model::{ChangeInfo, Head, Patch, Proof, PullId, ReviewRequest, RunId, UserError};
use crate::proof::Experiment;
use crate::reviewers::{Caps, Failure, Output};

/// The schema in PostgreSQL that holds the queue.
const SCHEMA: &str = "swisscheese";
/// The version of the protocol. Raise it when assignments or reports gain a field, so that an older
/// worker that would ignore the field does not get the call.
const REPORT_VERSION: u32 = 5;
/// A worker reports at least this often.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
/// A worker that has not reported for this long may lose its call to another.
const WORKER_TIMEOUT: Duration = Duration::from_secs(6);

/// A job in the queue. Whoever knows the secret may make the call.
#[derive(Clone, Serialize, Deserialize)]
struct Ticket {
    server: String,
    secret: String,
}

/// Everything that a worker needs for one ticket.
#[derive(Clone, Serialize, Deserialize)]
struct Assignment {
    /// Counts the workers that have had this ticket.
    attempt: u32,
    revision: Revision,
    work: Work,
}

/// The code that a worker fetches for itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Revision {
    pull: PullId,
    base: String,
    head: String,
    /// The patterns that the server excludes, beside those of the worker.
    exclude: Vec<String>,
}

impl Revision {
    /// Returns `None` unless the change is a pull request.
    fn of(info: &ChangeInfo) -> Option<Self> {
        let Head::Commit(head) = info.head.clone() else {
            return None;
        };
        Some(Self {
            pull: info.pull.as_ref()?.summary.id.clone(),
            base: info.base.clone()?,
            head,
            exclude: info.exclude_patterns.clone(),
        })
    }
}

#[derive(Clone, Serialize, Deserialize)]
enum Work {
    Call(Box<ReviewerCall>),
    Run(Box<RunnerRequest>),
}

/// One use of a method of [`Runner`](crate::proof::Runner).
#[derive(Clone, Serialize, Deserialize)]
enum RunnerRequest {
    Prepare,
    Prove(Box<Experiment>),
    Replay(Box<Proof>, Patch),
    RunTests(Patch),
}

#[derive(Clone, Serialize, Deserialize)]
struct ReviewerCall {
    /// The reviewer's label, from [`reviewer_label`].
    reviewer: String,
    run: RunId,
    request: ReviewRequest,
    schema: Option<Value>,
    caps: Caps,
    withheld_tools: Vec<Tool>,
    idle_timeout: Duration,
}

/// What a worker has produced since the last report. An empty one is a heartbeat.
#[derive(Serialize, Deserialize)]
struct Report {
    attempt: u32,
    /// Counts from 1. A report that is sent again keeps its number.
    sequence: u32,
    outputs: Vec<Output<String>>,
    /// Set only in the last report. The value is what the runner has returned, or null for a call.
    end: Option<Result<Value, Failure>>,
}

/// Describes a reviewer, so that a call goes only to a worker that has the same one. A worker runs
/// the program that its own settings name, and never one that the server names.
fn reviewer_label(settings: &ReviewerSettings, is_sandboxed: bool) -> String {
    let ReviewerSettings { name, agent, .. } = settings;
    let model = settings.model.as_deref().unwrap_or("-");
    let family = crate::reviewers::family_of(settings);
    let sandbox = if is_sandboxed { " sandboxed" } else { "" };
    format!("v{REPORT_VERSION} {name} {agent} {model} {family}{sandbox}")
}

/// The label of the tickets that run a change's code. Only a worker with a sandbox, whose own
/// settings allow it, takes them.
fn runner_label() -> String {
    format!("v{REPORT_VERSION} reproductions")
}

/// A pool that connects when it is first used.
fn lazy_pool(url: &str) -> Result<sqlx::PgPool, UserError> {
    // With two providers compiled in, rustls picks none by itself. This fails only if one is
    // installed already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let options = sqlx::postgres::PgPoolOptions::new().acquire_timeout(Duration::from_secs(5));
    options.connect_lazy(url).map_err(postgres_error)
}

fn postgres_error(error: impl std::error::Error + Send + Sync + 'static) -> UserError {
    UserError::system(
        "cannot use PostgreSQL",
        error,
        "check the URL, and that its user may create a schema",
    )
}
