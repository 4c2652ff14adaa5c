//! The worker's side: takes tickets for the reviewers that work here, fetches the commit, and makes
//! the call.

use std::sync::Arc;
use std::time::{Duration, Instant};

use graphile_worker::{IntoTaskHandlerResult, TaskHandler, WorkerContext, WorkerOptions};
use reqwest::StatusCode;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;

use super::{Assignment, HEARTBEAT, Report, SCHEMA, SILENCE, Ticket, label, pool, unreachable};
use crate::change::{Selection, Target, load, write_snapshot};
use crate::config::{Config, Folders, ReviewerSettings, SandboxMode};
use crate::forge::Forges;
use crate::model::{ChangeInfo, ReviewRequest, UserError};
use crate::redact::Redactor;
use crate::reviewers::{Call, Cause, Failure, Output, Site, Stamp};

/// A worker that has not told PostgreSQL of itself for this long is taken for dead, and its tickets
/// go to others.
const DEAD_AFTER: Duration = Duration::from_secs(15);
/// A server that is away for longer has restarted, and knows the call no more.
const PATIENCE: Duration = Duration::from_secs(30);
const MOST_IN_A_REPORT: usize = 500;

pub struct Worker {
    config: Config,
    folders: Folders,
    forges: Forges,
    /// In place of the address that each ticket names.
    server: Option<String>,
    http: reqwest::Client,
    /// The reviewers that work here, by each label that they answer to.
    offers: Vec<(String, ReviewerSettings)>,
}

impl std::fmt::Debug for Worker {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_list()
            .entries(self.offers.iter().map(|(label, _)| label))
            .finish()
    }
}

/// Where a call's outputs go, and at last its end.
enum Said {
    Output(Output<String>),
    End(Result<(), Failure>),
}

impl Worker {
    /// `only` names the reviewers to offer, or is empty for all that work here.
    pub async fn new(
        config: Config,
        folders: Folders,
        server: Option<String>,
        only: &[String],
    ) -> Result<Self, UserError> {
        let (site, mut offers) = (Site::new(&config, &folders, None), Vec::new());
        let is_sandboxed = config.review.sandbox != SandboxMode::Off;
        for entry in config
            .reviewers
            .iter()
            .map(toml::Spanned::get_ref)
            .filter(|own| only.is_empty() || only.contains(&own.name))
        {
            match site.fit(entry.clone()).await.reviewer {
                Ok(_) => offers.extend(
                    [false, is_sandboxed].map(|inside| (label(entry, inside), entry.clone())),
                ),
                Err(error) => {
                    tracing::warn!(reviewer = entry.name, %error, "it does not work here")
                }
            }
        }
        offers.dedup_by(|a, b| a.0 == b.0);
        if offers.is_empty() {
            return Err(UserError::new(
                "no reviewer works here",
                "copy the server's [[reviewer]] entries, and see `swisscheese doctor`",
            ));
        }
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_backend_preconfigured(crate::tls::client_config(
                server.as_deref().unwrap_or_default(),
            ))
            .redirect(reqwest::redirect::Policy::none())
            .timeout(SILENCE / 2 + PATIENCE / 3)
            .build();
        let http = http.map_err(|error| {
            UserError::new(error.to_string(), "check the system's certificates")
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

    /// Works until `stop` is true and its calls are finished. It outlasts a restart of PostgreSQL.
    pub async fn run(
        self: Arc<Self>,
        postgres: &str,
        stop: watch::Receiver<bool>,
    ) -> Result<(), UserError> {
        let (pool, mut has_run) = (pool(postgres)?, false);
        while !*stop.borrow() {
            let mut stop = stop.clone();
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
                .shutdown_signal(async move { drop(stop.wait_for(|stop| *stop).await) })
                .shutdown_grace_period(Duration::from_secs(self.config.review.timeout.0));
            let failure = match options.init().await {
                Err(error) if !has_run => return Err(unreachable(&error)),
                Err(error) => Some(error.to_string()),
                Ok(queue) => {
                    tracing::info!(reviewers = ?self, "taking calls");
                    has_run = true;
                    queue.run().await.err().map(|error| error.to_string())
                }
            };
            if let Some(error) = failure {
                tracing::warn!(error, "the queue has failed; connecting again");
                tokio::time::sleep(HEARTBEAT).await;
            }
        }
        Ok(())
    }

    /// Fails only if the server cannot be asked. The queue then tries the ticket again later.
    async fn take(self: Arc<Self>, ticket: Ticket) -> Result<(), reqwest::Error> {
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
        let (
            Assignment {
                attempt, run, pull, ..
            },
            (say, said),
        ) = (&assignment, unbounded_channel());
        tracing::info!(%pull, %run, attempt, reviewer = %assignment.request.reviewer, task = %assignment.request.task, "calling");
        let call = async {
            let _ = say.send(Said::End(self.call(&assignment, &say).await));
            std::future::pending().await
        };
        // Whichever way the reports end, the reviewer is stopped with them.
        let is_delivered = tokio::select! { is_delivered = deliver(*attempt, said, || post("report")) => is_delivered, never = call => never };
        tracing::info!(%pull, %run, reviewer = %assignment.request.reviewer, is_delivered, "ended");
        Ok(())
    }

    async fn call(
        self: &Arc<Self>,
        assignment: &Assignment,
        say: &UnboundedSender<Said>,
    ) -> Result<(), Failure> {
        let failed =
            |error: &dyn std::fmt::Display| Failure::new(format!("on its worker: {error}"));
        let offer = self
            .offers
            .iter()
            .find(|(label, _)| *label == assignment.reviewer);
        let (_, settings) = offer.ok_or_else(|| failed(&"there is no such reviewer"))?;
        let parent = self.folders.data.join("calls");
        let folder = std::fs::create_dir_all(&parent)
            .and_then(|()| tempfile::tempdir_in(parent))
            .map_err(|error| failed(&error))?;
        let [copy, empty, scratch] =
            ["copy", "empty", "scratch"].map(|name| folder.path().join(name));
        [&empty, &scratch]
            .into_iter()
            .try_for_each(std::fs::create_dir)
            .map_err(|error| failed(&error))?;
        let (worker, own, target) = (Arc::clone(self), assignment.clone(), copy.clone());
        let prepared = tokio::task::spawn_blocking(move || worker.prepare(&own, &target)).await;
        let (info, redactor) = match prepared.map_err(|error| failed(&error))? {
            Ok(prepared) => prepared,
            Err(error) => {
                // The call is tried again, and a worker that fails at once would take more than its
                // share.
                tokio::time::sleep(SILENCE / 2).await;
                return Err(Failure {
                    cause: Cause::Passing(None),
                    is_unbilled: true,
                    ..failed(&error)
                });
            }
        };
        let reviewer = Site::new(&self.config, &self.folders, Some(&info))
            .fit(settings.clone())
            .await;
        if self.config.review.sandbox != SandboxMode::Off
            && !reviewer.terms.sandboxed
            && settings.agent.starts_a_process()
        {
            return Err(Failure {
                is_unbilled: true,
                ..failed(&"the sandbox has stopped working")
            });
        }
        let reviewer = reviewer.reviewer.map_err(|error| Failure {
            is_unbilled: true,
            ..failed(&error)
        })?;
        let checkout = if assignment.withheld_tools.is_empty() || reviewer.can_narrow_tools() {
            copy
        } else {
            empty
        };
        let request = redactor
            .composed_value(ReviewRequest {
                checkout,
                ..assignment.request.clone()
            })
            .map_err(|error| failed(&error))?;
        let mut out = |output: Output| {
            let output = match output.map_text(|text| text.into_inner()) {
                Output::FileRead(path) => Output::FileRead(
                    std::path::Path::new(&path)
                        .strip_prefix(&request.checkout)
                        .map_or(path.clone(), |inside| inside.display().to_string()),
                ),
                other => other,
            };
            // The server does not know this host's keys, and so could not hide them.
            let _ = redactor
                .value(output)
                .map(|output| say.send(Said::Output(output.into_inner())));
        };
        let call = Call {
            request: &request,
            schema: assignment.schema.as_ref(),
            caps: assignment.caps,
            withheld_tools: &assignment.withheld_tools,
            stamp: Stamp::new(&self.folders.data, &assignment.run, &request.reviewer),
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

    /// Writes the copy of the code.
    fn prepare(
        &self,
        assignment: &Assignment,
        copy: &std::path::Path,
    ) -> Result<(ChangeInfo, Redactor), UserError> {
        let Assignment {
            pull, base, head, ..
        } = assignment;
        let selection = Selection {
            cwd: self.forges.clone_with(pull, [base, head])?,
            target: Target::Revision(format!("{base}..{head}")),
            ..Selection::default()
        };
        let mut change = load(&selection, &self.config.review, &mut |_| ())?;
        change
            .info
            .exclude
            .extend(assignment.exclude.iter().cloned());
        let redactor = crate::engine::redactor(&self.config, &change.info, &change.files);
        write_snapshot(&change, &redactor, copy)?;
        Ok((
            ChangeInfo {
                is_foreign: true,
                ..change.info
            },
            redactor,
        ))
    }
}

/// Returns whether the server has got the call's end.
async fn deliver(
    attempt: u32,
    mut said: UnboundedReceiver<Said>,
    request: impl Fn() -> reqwest::RequestBuilder,
) -> bool {
    for sequence in 1.. {
        let (mut burst, mut report) = (
            Vec::new(),
            Report {
                attempt,
                sequence,
                outputs: Vec::new(),
                end: None,
            },
        );
        let _ = tokio::time::timeout(HEARTBEAT, said.recv_many(&mut burst, MOST_IN_A_REPORT)).await;
        for said in burst {
            match said {
                Said::Output(output) => report.outputs.push(output),
                Said::End(result) => report.end = Some(result),
            }
        }
        let started = Instant::now();
        loop {
            match request()
                .json(&report)
                .send()
                .await
                .map(|answer| answer.status())
            {
                Ok(status) if status.is_success() => break,
                Ok(status) if status.is_client_error() => return false,
                _ if started.elapsed() > PATIENCE => return false,
                _ => tokio::time::sleep(HEARTBEAT / 2).await,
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
            .take(self)
            .await
            .map_err(|_| "the server cannot be reached")
    }
}
