//! The worker's side: takes tickets for the reviewers that work here, fetches the commit, and makes
//! the call.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use graphile_worker::{IntoTaskHandlerResult, TaskHandler, WorkerContext, WorkerOptions};
use reqwest::StatusCode;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;

use super::{
    Assignment, HEARTBEAT_INTERVAL, Report, SCHEMA, Ticket, WORKER_TIMEOUT, lazy_pool,
    postgres_error, reviewer_label,
};
use crate::change::{Selection, Target, load, write_snapshot};
use crate::config::{Config, Folders, ReviewerSettings, SandboxMode};
use crate::forge::Forges;
use crate::model::{ChangeInfo, ReviewRequest, UserError};
use crate::redact::Redactor;
use crate::reviewers::{Call, CallTag, Cause, Failure, Output, Reviewer, ReviewerResolver};

/// A worker that sends PostgreSQL no heartbeat for this long is considered dead, and its tickets go
/// to other workers.
const DEAD_AFTER: Duration = Duration::from_secs(15);
/// How long to keep retrying a report. A server that is unreachable for longer has restarted, and
/// no longer knows the call.
const SERVER_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_OUTPUTS_PER_REPORT: usize = 500;

/// A process that makes calls to reviewers for a server.
pub struct Worker {
    config: Config,
    folders: Folders,
    forges: Forges,
    /// The address of the server, in place of the one that each ticket names.
    server: Option<String>,
    http: reqwest::Client,
    /// The reviewers that work here, under each label that they can serve.
    offers: Vec<(String, ReviewerSettings)>,
}

impl std::fmt::Debug for Worker {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_list()
            .entries(self.offers.iter().map(|(label, _)| label))
            .finish()
    }
}

/// What a call produces: any number of outputs, followed by its result.
enum CallOutput {
    Output(Output<String>),
    End(Result<(), Failure>),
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
        let offers = working_reviewers(&config, &folders, only).await;
        if offers.is_empty() {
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
            forges: Forges::new(&config, &folders, |_| ()),
            config,
            folders,
            server,
            http,
            offers,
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
                .concurrency(self.config.review.parallel.0 as usize)
                .job_flag_allowlist(self.offers.iter().map(|(label, _)| label.clone()))
                .define_job::<Ticket>()
                .add_extension(Arc::clone(&self))
                .heartbeat_interval(DEAD_AFTER / 5)
                .sweep_interval(DEAD_AFTER / 5)
                .sweep_threshold(DEAD_AFTER)
                .recovery_delay(Duration::ZERO)
                .listen_os_shutdown_signals(false)
                .shutdown_signal(stopped)
                .shutdown_grace_period(Duration::from_secs(self.config.review.timeout.0));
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
        let Assignment {
            attempt,
            run,
            pull,
            request,
            ..
        } = &assignment;
        let reviewer = &request.reviewer;
        tracing::info!(%pull, %run, attempt, %reviewer, task = %request.task, "calling");

        let (sender, receiver) = unbounded_channel();
        let call = async {
            let result = self.call(&assignment, &sender).await;
            // The receiver lives for as long as this future is polled.
            let _ = sender.send(CallOutput::End(result));
            // The last report has yet to be sent, so only `send_reports` ends the `select!`.
            std::future::pending().await
        };
        // However the reports end, the reviewer is stopped with them.
        let is_delivered = tokio::select! {
            is_delivered = send_reports(*attempt, receiver, || post("report")) => is_delivered,
            never = call => never,
        };
        tracing::info!(%pull, %run, %reviewer, is_delivered, "ended");
        Ok(())
    }

    /// Makes the call in a temporary folder, and sends its outputs to `outputs`.
    async fn call(
        self: &Arc<Self>,
        assignment: &Assignment,
        outputs: &UnboundedSender<CallOutput>,
    ) -> Result<(), Failure> {
        let offer = self
            .offers
            .iter()
            .find(|(label, _)| *label == assignment.reviewer);
        let (_, settings) =
            offer.ok_or_else(|| worker_failure("this reviewer is not configured"))?;
        let parent = self.folders.data.join("calls");
        std::fs::create_dir_all(&parent).map_err(worker_failure)?;
        let folder = tempfile::tempdir_in(parent).map_err(worker_failure)?;
        let copy = folder.path().join("copy");
        let empty = folder.path().join("empty");
        let scratch = folder.path().join("scratch");
        std::fs::create_dir(&empty).map_err(worker_failure)?;
        std::fs::create_dir(&scratch).map_err(worker_failure)?;

        let (info, redactor) = self.prepare_copy(assignment, &copy).await?;
        let reviewer = self.resolve_reviewer(settings, &info).await?;
        // A reviewer whose tools cannot be withheld gets no files to use them on.
        let checkout = if assignment.withheld_tools.is_empty() || reviewer.can_restrict_tools() {
            copy
        } else {
            empty
        };
        let request = ReviewRequest {
            checkout,
            ..assignment.request.clone()
        };
        let request = redactor.composed_value(request).map_err(worker_failure)?;
        let mut out = |output: Output| {
            let mut output = output.map_text(|text| text.into_inner());
            if let Output::FileRead(path) = &mut output
                && let Ok(relative) = Path::new(path).strip_prefix(&request.checkout)
            {
                *path = relative.display().to_string();
            }
            // The server does not know this host's keys, and so could not hide them.
            match redactor.value(output) {
                Ok(output) => {
                    // The receiver lives for as long as the call does.
                    let _ = outputs.send(CallOutput::Output(output.into_inner()));
                }
                Err(_) => tracing::debug!("dropped an output that cannot be redacted"),
            }
        };
        let call = Call {
            request: &request,
            schema: assignment.schema.as_ref(),
            caps: assignment.caps,
            withheld_tools: &assignment.withheld_tools,
            tag: CallTag::new(&self.folders.data, &assignment.run, &request.reviewer),
            scratch: &scratch,
            idle_timeout: assignment.idle_timeout,
            pause: Default::default(),
            redactor: &redactor,
            out: &mut out,
        };
        reviewer.answer(call).await.map_err(|failure| Failure {
            reason: redactor.text(&failure.reason).into_inner(),
            ..failure
        })
    }

    /// Runs [`Self::write_copy`] on a thread where it may block.
    async fn prepare_copy(
        self: &Arc<Self>,
        assignment: &Assignment,
        copy: &Path,
    ) -> Result<(ChangeInfo, Redactor), Failure> {
        let worker = Arc::clone(self);
        let assignment = assignment.clone();
        let copy = copy.to_owned();
        let task = tokio::task::spawn_blocking(move || worker.write_copy(&assignment, &copy));
        match task.await.map_err(worker_failure)? {
            Ok(prepared) => Ok(prepared),
            Err(error) => {
                // The call is tried again, and a worker that fails at once would take more than its
                // share of the tickets.
                tokio::time::sleep(WORKER_TIMEOUT / 2).await;
                Err(Failure {
                    cause: Cause::Transient(None),
                    ..unbilled_failure(error)
                })
            }
        }
    }

    /// Resolves the reviewer for `settings`. Fails if it no longer works on this host, or if it
    /// needs a sandbox and has none.
    async fn resolve_reviewer(
        &self,
        settings: &ReviewerSettings,
        info: &ChangeInfo,
    ) -> Result<Arc<dyn Reviewer>, Failure> {
        let candidate = ReviewerResolver::new(&self.config, &self.folders, Some(info))
            .resolve(settings.clone())
            .await;
        let needs_sandbox =
            self.config.review.sandbox != SandboxMode::Off && settings.agent.starts_a_process();
        if needs_sandbox && !candidate.terms.sandboxed {
            return Err(unbilled_failure("the sandbox has stopped working"));
        }
        candidate.reviewer.map_err(unbilled_failure)
    }

    /// Fetches the commits, and writes a redacted copy of the code to `copy`.
    fn write_copy(
        &self,
        assignment: &Assignment,
        copy: &Path,
    ) -> Result<(ChangeInfo, Redactor), UserError> {
        let Assignment {
            pull, base, head, ..
        } = assignment;
        let selection = Selection {
            cwd: self.forges.clone_with_commits(pull, [base, head])?,
            target: Target::Revision(format!("{base}..{head}")),
            ..Selection::default()
        };
        let mut change = load(&selection, &self.config.review, &mut |_| ())?;
        change
            .info
            .exclude_patterns
            .extend(assignment.exclude.iter().cloned());
        let redactor = crate::engine::redactor(&self.config, &change.info, &change.files);
        write_snapshot(&change, &redactor, copy)?;
        let info = ChangeInfo {
            may_have_other_authors: true,
            ..change.info
        };
        Ok((info, redactor))
    }
}

/// The configured reviewers that work on this host, under each label that they can serve. A
/// sandboxed one also takes the calls of a server that does not ask for a sandbox.
async fn working_reviewers(
    config: &Config,
    folders: &Folders,
    only: &[String],
) -> Vec<(String, ReviewerSettings)> {
    let site = ReviewerResolver::new(config, folders, None);
    let is_sandboxed = config.review.sandbox != SandboxMode::Off;
    let mut offers = Vec::new();
    for entry in &config.reviewers {
        let settings = entry.get_ref();
        if !only.is_empty() && !only.contains(&settings.name) {
            continue;
        }
        if let Err(error) = site.resolve(settings.clone()).await.reviewer {
            tracing::warn!(reviewer = settings.name, %error, "the reviewer does not work here");
            continue;
        }
        for in_sandbox in [false, is_sandboxed] {
            offers.push((reviewer_label(settings, in_sandbox), settings.clone()));
        }
    }
    offers.dedup_by(|a, b| a.0 == b.0);
    offers
}

fn worker_failure(error: impl std::fmt::Display) -> Failure {
    Failure::new(format!("on its worker: {error}"))
}

/// Builds a failure that happened before the model was called, and so cost nothing.
fn unbilled_failure(error: impl std::fmt::Display) -> Failure {
    Failure {
        is_unbilled: true,
        ..worker_failure(error)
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
