//! The worker's side: takes the tickets for what works on this host, and reports on them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use graphile_worker::{IntoTaskHandlerResult, TaskHandler, WorkerContext, WorkerOptions};
use reqwest::StatusCode;
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;

use super::calls::OfferedReviewers;
use super::host::{Host, worker_failure};
use super::runners::OfferedRunners;
use super::{
    Assignment, HEARTBEAT_INTERVAL, Report, SCHEMA, Ticket, WORKER_TIMEOUT, Work, lazy_pool,
    postgres_error, runner_label,
};
use crate::config::{Config, Folders};
use crate::model::{ReviewRequest, UserError};
use crate::reviewers::{Failure, Output};

/// A worker that sends PostgreSQL no heartbeat for this long is considered dead, and its tickets go
/// to other workers.
const DEAD_AFTER: Duration = Duration::from_secs(15);
/// How long to keep retrying a report. A server that is unreachable for longer has restarted, and
/// no longer knows the call.
const SERVER_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_OUTPUTS_PER_REPORT: usize = 500;

/// A process that calls reviewers and runs reproductions for a server.
pub struct Worker {
    host: Arc<Host>,
    /// The address of the server, in place of the one that each ticket names.
    server: Option<String>,
    http: reqwest::Client,
    reviewers: OfferedReviewers,
    /// `None` if this worker runs no reproductions.
    runners: Option<Arc<OfferedRunners>>,
}

impl std::fmt::Debug for Worker {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_list().entries(self.labels()).finish()
    }
}

/// What a call produces: any number of outputs, followed by its result.
enum CallOutput {
    Output(Output<String>),
    End(Result<Value, Failure>),
}

impl Worker {
    /// Creates a worker that offers the reviewers named in `only`, or all working ones if it is
    /// empty.
    pub async fn new(
        config: Config,
        folders: Folders,
        server: Option<String>,
        only: &[String],
    ) -> Result<Self, UserError> {
        let host = Arc::new(Host::new(config, folders));
        let reviewers = OfferedReviewers::new(Arc::clone(&host), only).await;
        let runners = OfferedRunners::new(Arc::clone(&host)).await.map(Arc::new);
        if reviewers.labels().is_empty() && runners.is_none() {
            return Err(UserError::config(
                "none of the configured reviewers works on this machine",
                "copy the server's [[reviewer]] entries, and see `swisscheese doctor`",
            ));
        }
        let http = crate::tls::http_client(server.as_deref().unwrap_or_default())
            .no_proxy()
            .timeout(WORKER_TIMEOUT / 2 + SERVER_TIMEOUT / 3)
            .build();
        let http = http.map_err(|error| {
            UserError::system(
                "cannot set up HTTPS",
                error,
                "check the system's certificates",
            )
        })?;
        Ok(Self {
            host,
            server,
            http,
            reviewers,
            runners,
        })
    }

    /// Takes calls until `stop` is true and the running calls have finished. It reconnects if
    /// PostgreSQL restarts.
    pub async fn run(
        self: Arc<Self>,
        postgres: &str,
        stop: watch::Receiver<bool>,
    ) -> Result<(), UserError> {
        let pool = lazy_pool(postgres)?;
        if let Some(runners) = self.runners.clone() {
            tokio::spawn(async move { runners.sweep().await });
        }
        let mut has_run = false;
        while !*stop.borrow() {
            let mut stop = stop.clone();
            let stopped = async move {
                // An error means that the sender is gone, which is a reason to stop too.
                let _ = stop.wait_for(|stop| *stop).await;
            };
            let options = WorkerOptions::default()
                .pg_pool(pool.clone())
                .schema(SCHEMA)
                .concurrency(self.host.config.review.parallel.0 as usize)
                .job_flag_allowlist(self.labels())
                .define_job::<Ticket>()
                .add_extension(Arc::clone(&self))
                .heartbeat_interval(DEAD_AFTER / 5)
                .sweep_interval(DEAD_AFTER / 5)
                .sweep_threshold(DEAD_AFTER)
                .recovery_delay(Duration::ZERO)
                .listen_os_shutdown_signals(false)
                .shutdown_signal(stopped)
                .shutdown_grace_period(Duration::from_secs(self.host.config.review.timeout.0));
            let failure = match options.init().await {
                Err(error) if !has_run => return Err(postgres_error(error)),
                Err(error) => Some(error.to_string()),
                Ok(queue) => {
                    tracing::info!(reviewers = ?self, "taking calls");
                    has_run = true;
                    queue.run().await.err().map(|error| error.to_string())
                }
            };
            if let Some(error) = failure {
                tracing::warn!(error, "the queue has failed; connecting again");
                tokio::time::sleep(HEARTBEAT_INTERVAL).await;
            }
        }
        Ok(())
    }

    /// Claims the call behind `ticket`, makes it, and reports on it.
    ///
    /// It fails only if the server cannot be reached. The queue then tries the ticket again later.
    async fn run_ticket(self: Arc<Self>, ticket: Ticket) -> Result<(), reqwest::Error> {
        let url = self
            .server
            .as_ref()
            .unwrap_or(&ticket.server)
            .trim_end_matches('/');
        let post = |route: &str| {
            self.http
                .post(format!("{url}/calls/{route}"))
                .bearer_auth(&ticket.secret)
        };
        let claimed = post("claim").send().await?;
        if claimed.status() == StatusCode::GONE {
            return Ok(());
        }
        let assignment: Assignment = claimed.error_for_status()?.json().await?;

        let (sender, receiver) = unbounded_channel();
        let call = async {
            let result = self.work(&assignment, &sender).await;
            // The receiver lives for as long as this future is polled.
            let _ = sender.send(CallOutput::End(result));
            // The last report has yet to be sent, so only `send_reports` ends the `select!`.
            std::future::pending().await
        };
        // However the reports end, the reviewer is stopped with them.
        let is_delivered = tokio::select! {
            is_delivered = send_reports(assignment.attempt, receiver, || post("report")) => is_delivered,
            never = call => never,
        };
        tracing::info!(pull = %assignment.revision.pull, is_delivered, "ended");
        Ok(())
    }

    /// Does what `assignment` asks for. Returns the value for the last report.
    async fn work(
        &self,
        assignment: &Assignment,
        outputs: &UnboundedSender<CallOutput>,
    ) -> Result<Value, Failure> {
        let Assignment {
            attempt, revision, ..
        } = assignment;
        let pull = &revision.pull;
        match (&assignment.work, &self.runners) {
            (Work::Call(call), _) => {
                let ReviewRequest { reviewer, task, .. } = &call.request;
                tracing::info!(%pull, run = %call.run, attempt, %reviewer, %task, "calling");
                let send = |output| {
                    // The receiver lives for as long as the call does.
                    let _ = outputs.send(CallOutput::Output(output));
                };
                self.reviewers.call(revision, call, &send).await?;
                Ok(Value::Null)
            }
            (Work::Run(request), Some(runners)) => {
                tracing::info!(%pull, attempt, "running code");
                runners.run(revision, request).await
            }
            (Work::Run(_), None) => Err(worker_failure("its settings allow no code to run")),
        }
    }

    fn labels(&self) -> Vec<String> {
        let mut labels = self.reviewers.labels();
        if self.runners.is_some() {
            labels.push(runner_label());
        }
        labels
    }
}

/// Sends a call's outputs to the server in numbered reports, at least one for each heartbeat.
/// Returns whether the server has got the call's end.
async fn send_reports(
    attempt: u32,
    mut outputs: UnboundedReceiver<CallOutput>,
    request: impl Fn() -> reqwest::RequestBuilder,
) -> bool {
    for sequence in 1.. {
        let mut batch = Vec::new();
        // After a timeout the report is empty, and serves as a heartbeat.
        let receive = outputs.recv_many(&mut batch, MAX_OUTPUTS_PER_REPORT);
        let _ = tokio::time::timeout(HEARTBEAT_INTERVAL, receive).await;
        let mut report = Report {
            attempt,
            sequence,
            outputs: Vec::new(),
            end: None,
        };
        for output in batch {
            match output {
                CallOutput::Output(output) => report.outputs.push(output),
                CallOutput::End(result) => report.end = Some(result),
            }
        }
        let started = Instant::now();
        loop {
            let response = request().json(&report).send().await;
            match response.map(|response| response.status()) {
                Ok(status) if status.is_success() => break,
                Ok(status) if status.is_client_error() => return false,
                _ if started.elapsed() > SERVER_TIMEOUT => return false,
                _ => tokio::time::sleep(HEARTBEAT_INTERVAL / 2).await,
            }
        }
        if report.end.is_some() {
            break;
        }
    }
    true
}

impl TaskHandler for Ticket {
    const IDENTIFIER: &'static str = "call";

    async fn run(self, context: WorkerContext) -> impl IntoTaskHandlerResult {
        let worker = context
            .get_ext::<Arc<Worker>>()
            .cloned()
            .ok_or("there is no worker")?;
        worker
            .run_ticket(self)
            .await
            .map_err(|_| "the server cannot be reached")
    }
}
