//! What the engine asks of whoever runs code: this machine, a worker, or the demo's script.

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

use crate::model::{Execution, Patch, Place, Proof, Reproduction, UserError};

/// How the detail of a run begins if the project has not compiled in time. No test is to blame.
pub const BUILD_TOO_SLOW: &str = "the project takes too long to build";

/// Runs commands on the code of one change. Dropping a future ends its processes.
///
/// Calls may overlap. A runner lets them wait for each other, and waiting does not count against
/// their time limit.
pub trait Runner: Send + Sync {
    /// Gets ready to run code. Returns what a model must know in order to write a reproduction,
    /// such as the toolchains that were found. After an error nothing can run, so no model should
    /// be paid for a reproduction. The work is done once, and later calls give the same answer.
    fn prepare(&self) -> BoxFuture<'_, Result<String, UserError>>;

    /// Runs a reproduction on the head twice, on the base, and with the suggestion applied.
    /// Whatever goes wrong gives an inconclusive proof with the reason.
    fn prove<'a>(&'a self, experiment: &'a Experiment) -> BoxFuture<'a, Proof>;

    /// Runs the reproduction of an `earlier` proof on the head, with `patch` applied. A pass that
    /// shows nothing, as when the test was skipped or its subject is gone, is an error. So is a
    /// result that does not repeat.
    fn replay<'a>(&'a self, earlier: &'a Proof, patch: &'a Patch) -> BoxFuture<'a, Execution>;

    /// Runs the project's own tests on the head, with `patch` applied. Returns `None` if their
    /// command is not known.
    fn run_tests<'a>(&'a self, patch: &'a Patch) -> BoxFuture<'a, Option<TestResults>>;
}

/// A reproduction, with what it is meant to test.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Experiment {
    pub reproduction: Reproduction,
    /// Where the finding is.
    pub place: Place,
    pub suggestion: Option<Suggestion>,
}

/// Code that replaces some lines of the head.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Suggestion {
    pub place: Place,
    pub code: String,
}

/// One run of the project's own tests.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TestResults {
    pub command: Vec<String>,
    /// `defect` means that the tests ran and failed.
    pub execution: Execution,
    /// The names of the tests that failed, as far as the output tells.
    pub failed: Vec<String>,
    /// How many have passed. `None` if the output has no report of a known test runner.
    #[serde(default)]
    pub passed: Option<u64>,
}
