//! Calls to reviewers on other hosts.
//!
//! The queue in PostgreSQL holds only tickets. A worker that gets one asks the server for the call
//! behind it, and sends what the reviewer says back in numbered reports. The server keeps the store
//! and the budgets, and to its engine a worker is one more reviewer.

mod dispatcher;
mod worker;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::dispatcher::Dispatcher;
pub use self::worker::Worker;
use crate::config::{ReviewerSettings, Tool};
use crate::model::{PullId, ReviewRequest, RunId, UserError};
use crate::reviewers::{Caps, Failure, Output};

const SCHEMA: &str = "swisscheese";
/// Raise this when assignments or reports must carry more than they did. A worker that leaves it
/// out must not get the call.
const REPORT_VERSION: u32 = 3;
/// A worker reports at least this often, and one that has not for `SILENCE` may lose its call to
/// another.
const HEARTBEAT: Duration = Duration::from_secs(1);
const SILENCE: Duration = Duration::from_secs(6);

/// A job in the queue. Whoever knows the secret may make the call.
#[derive(Clone, Serialize, Deserialize)]
struct Ticket {
    server: String,
    secret: String,
}

#[derive(Clone, Serialize, Deserialize)]
struct Assignment {
    /// Counts the workers that have had this call.
    attempt: u32,
    /// As [`label`] gives it.
    reviewer: String,
    run: RunId,
    pull: PullId,
    base: String,
    head: String,
    /// The patterns that the server excludes, beside those of the worker.
    exclude: Vec<String>,
    request: ReviewRequest,
    schema: Option<Value>,
    caps: Caps,
    withheld_tools: Vec<Tool>,
    idle_timeout: Duration,
}

#[derive(Serialize, Deserialize)]
struct Report {
    attempt: u32,
    /// From 1. A report that is sent again has the same.
    sequence: u32,
    outputs: Vec<Output<String>>,
    end: Option<Result<(), Failure>>,
}

/// What a worker must have to stand in for a seat. It runs the program that its own settings name,
/// and never another's.
fn label(settings: &ReviewerSettings, is_sandboxed: bool) -> String {
    let (
        ReviewerSettings {
            name, agent, model, ..
        },
        family,
    ) = (settings, crate::reviewers::family_of(settings));
    format!(
        "v{REPORT_VERSION} {name} {agent} {} {family}{}",
        model.as_deref().unwrap_or("-"),
        if is_sandboxed { " sandboxed" } else { "" }
    )
}

/// It connects when it is first used.
fn pool(url: &str) -> Result<sqlx::PgPool, UserError> {
    // With two providers compiled in, rustls picks none by itself.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let options = sqlx::postgres::PgPoolOptions::new().acquire_timeout(Duration::from_secs(5));
    options
        .connect_lazy(url)
        .map_err(|error| unreachable(&error))
}

fn unreachable(error: &dyn std::fmt::Display) -> UserError {
    UserError::new(
        format!("cannot use PostgreSQL: {error}"),
        "check the URL, and that its user may create a schema",
    )
}
