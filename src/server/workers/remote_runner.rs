//! The server's stand-in for a runner. With workers, the server runs no code of a change itself.
//!
//! All the runs of one reproduction are one ticket, so that the head and the base meet the same
//! toolchain.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;

use super::dispatcher::{CallEvent, Dispatcher, MAX_ATTEMPTS};
use super::{Revision, RunnerRequest, Work, runner_label};
use crate::config::ProofSettings;
use crate::engine::Runners;
use crate::model::{Change, Execution, ExecutionResult, Patch, Proof, UserError};
use crate::proof::{Experiment, Runner, TestResults};
use crate::redact::Redacted;

/// Hands the reproductions of every change to workers.
#[derive(Debug)]
pub struct RemoteRunners {
    pub dispatcher: Dispatcher,
    /// How long a ticket may go without news, which is mostly time in the queue.
    pub queue_timeout: Duration,
}

impl Runners for RemoteRunners {
    /// The settings stay here. They name programs and folders, so each worker uses its own.
    fn runner(&self, change: &Arc<Redacted<Change>>, _: &ProofSettings) -> Arc<dyn Runner> {
        Arc::new(RemoteRunner {
            dispatcher: self.dispatcher.clone(),
            queue_timeout: self.queue_timeout,
            revision: Revision::of(&change.info),
            description: OnceCell::new(),
        })
    }
}

struct RemoteRunner {
    dispatcher: Dispatcher,
    queue_timeout: Duration,
    revision: Option<Revision>,
    /// What `prepare` has returned.
    description: OnceCell<Result<String, String>>,
}

impl RemoteRunner {
    /// Has a worker carry out `request`, and returns its answer or the reason why there is none.
    async fn ask_worker<T: DeserializeOwned>(&self, request: RunnerRequest) -> Result<T, String> {
        let Some(revision) = self.revision.clone() else {
            return Err("workers run only the code of pull requests".into());
        };
        let work = Work::Run(Box::new(request));
        let ticket = self.dispatcher.open_ticket(runner_label(), revision, work);
        let mut ticket = ticket.map_err(|failure| failure.reason)?;

        let mut lost_workers = 0;
        while lost_workers < MAX_ATTEMPTS {
            // A worker that has the ticket reports every second, and keeps the time limits itself.
            let Ok(event) = tokio::time::timeout(self.queue_timeout, ticket.next_event()).await
            else {
                let seconds = self.queue_timeout.as_secs();
                return Err(format!("no worker ran the code within {seconds} s"));
            };
            match event {
                CallEvent::WorkerLost => lost_workers += 1,
                CallEvent::Report(report) => {
                    if let Some(end) = report.end {
                        let answer = end.map_err(|failure| failure.reason)?;
                        return serde_json::from_value(answer)
                            .map_err(|error| format!("cannot read a worker's answer: {error}"));
                    }
                }
            }
        }
        Err(format!("{lost_workers} workers were lost while it ran"))
    }
}

impl Runner for RemoteRunner {
    fn prepare(&self) -> BoxFuture<'_, Result<String, UserError>> {
        Box::pin(async {
            let ask = || self.ask_worker(RunnerRequest::Prepare);
            let description = self.description.get_or_init(ask).await.clone();
            description.map_err(|reason| {
                let hint = "give a worker a sandbox, and the server's [proof] settings";
                UserError::new(reason, hint)
            })
        })
    }

    fn prove<'a>(&'a self, experiment: &'a Experiment) -> BoxFuture<'a, Proof> {
        Box::pin(async move {
            let request = RunnerRequest::Prove(Box::new(experiment.clone()));
            match self.ask_worker(request).await {
                Ok(proof) => proof,
                Err(reason) => Proof::inconclusive(experiment.reproduction.clone(), reason),
            }
        })
    }

    fn replay<'a>(&'a self, earlier: &'a Proof, patch: &'a Patch) -> BoxFuture<'a, Execution> {
        Box::pin(async move {
            let request = RunnerRequest::Replay(Box::new(earlier.clone()), patch.clone());
            self.ask_worker(request).await.unwrap_or_else(not_run)
        })
    }

    fn run_tests<'a>(&'a self, patch: &'a Patch) -> BoxFuture<'a, Option<TestResults>> {
        Box::pin(async move {
            let request = RunnerRequest::RunTests(patch.clone());
            match self.ask_worker(request).await {
                Ok(results) => results,
                Err(reason) => Some(TestResults {
                    command: Vec::new(),
                    execution: not_run(reason),
                    failed: Vec::new(),
                    passed: None,
                }),
            }
        })
    }
}

fn not_run(reason: String) -> Execution {
    Execution {
        result: ExecutionResult::Error,
        output: String::new(),
        detail: Some(reason),
    }
}
