//! The server's side: a reviewer whose calls are made by workers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::extract::{DefaultBodyLimit, FromRequest, Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Json, Router};
use futures_util::future::BoxFuture;
use graphile_worker::{JobKeyMode, JobSpec, WorkerUtils};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::{Assignment, Report, SCHEMA, SILENCE, Ticket, label, pool, unreachable};
use crate::config::ReviewerSettings;
use crate::engine::Dispatch;
use crate::model::{ChangeInfo, Head, Usage, UserError};
use crate::prompt::estimate_tokens;
use crate::reviewers::{self, Call, Failure, Output, Reviewer};
use crate::server::access::bearer;

/// A call that takes its worker down with it is not tried for ever.
const MOST_ATTEMPTS: u32 = 4;
/// A ticket that nobody works on is queued again this often, in case PostgreSQL has lost it or is
/// down.
const REMINDER: Duration = Duration::from_secs(20);
const LARGEST_REPORT: usize = 160 << 20;

#[derive(Clone)]
pub struct Dispatcher(Arc<Shared>);

struct Shared {
    /// The pool's connections belong to this, and outlive each review's own runtime.
    runtime: tokio::runtime::Runtime,
    queue: Arc<WorkerUtils>,
    /// Where workers reach this server.
    url: String,
    is_sandboxed: bool,
    /// By their secrets.
    calls: Mutex<HashMap<String, Open>>,
}

struct Open {
    assignment: Assignment,
    sequence: u32,
    heard: Option<Instant>,
    news: UnboundedSender<News>,
}

enum News {
    /// Another worker begins anew.
    Lost,
    Report(Report),
}

impl std::fmt::Debug for Dispatcher {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.0.url)
    }
}

impl Dispatcher {
    pub fn connect(postgres: &str, url: String, is_sandboxed: bool) -> Result<Self, UserError> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .map_err(|error| unreachable(&error))?;
        let queue = runtime.block_on(async {
            let queue = WorkerUtils::new(pool(postgres)?, SCHEMA);
            queue
                .migrate()
                .await
                .map_err(|error| unreachable(&error))
                .map(|()| Arc::new(queue))
        })?;
        Ok(Self(Arc::new(Shared {
            runtime,
            queue,
            url,
            is_sandboxed,
            calls: Mutex::default(),
        })))
    }

    pub fn routes(&self) -> Router {
        let routes = Router::new()
            .route("/calls/claim", post(claim))
            .route("/calls/report", post(report));
        routes
            .layer(DefaultBodyLimit::max(LARGEST_REPORT))
            .with_state(self.clone())
    }

    fn calls(&self) -> MutexGuard<'_, HashMap<String, Open>> {
        self.0.calls.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns whether it is in the queue.
    async fn enqueue(&self, secret: &str, label: &str) -> bool {
        let spec = JobSpec {
            job_key: Some(secret.into()),
            job_key_mode: Some(JobKeyMode::PreserveRunAt),
            flags: Some(vec![label.into()]),
            ..JobSpec::default()
        };
        let (queue, ticket) = (
            Arc::clone(&self.0.queue),
            Ticket {
                server: self.0.url.clone(),
                secret: secret.into(),
            },
        );
        let added = self
            .0
            .runtime
            .spawn(async move { queue.add_job(ticket, spec).await })
            .await;
        added.is_ok_and(|added| {
            added
                .inspect_err(|error| tracing::warn!(%error, "cannot queue a call"))
                .is_ok()
        })
    }
}

impl Open {
    fn is_attended(&self) -> bool {
        self.heard.is_some_and(|then| then.elapsed() < SILENCE)
    }
}

async fn claim(
    State(dispatcher): State<Dispatcher>,
    headers: HeaderMap,
) -> Result<Json<Assignment>, StatusCode> {
    let mut calls = dispatcher.calls();
    let open = calls
        .get_mut(bearer(&headers))
        .filter(|open| !open.is_attended())
        .ok_or(StatusCode::GONE)?;
    if open.assignment.attempt > 0 {
        let _ = open.news.send(News::Lost);
    }
    (open.assignment.attempt, open.sequence, open.heard) =
        (open.assignment.attempt + 1, 0, Some(Instant::now()));
    if open.assignment.attempt > MOST_ATTEMPTS {
        Err(StatusCode::GONE)
    } else {
        Ok(Json(open.assignment.clone()))
    }
}

/// Gone tells the worker to stop: the call was cancelled, has run out of budget, or is another
/// worker's by now.
async fn report(State(dispatcher): State<Dispatcher>, request: Request) -> Result<(), StatusCode> {
    let secret = Some(bearer(request.headers()).to_owned())
        .filter(|secret| dispatcher.calls().contains_key(secret))
        .ok_or(StatusCode::GONE)?;
    let Json(report) = Json::<Report>::from_request(request, &())
        .await
        .map_err(|rejection| rejection.status())?;
    let mut calls = dispatcher.calls();
    let open = calls
        .get_mut(&secret)
        .filter(|open| {
            open.assignment.attempt == report.attempt && report.sequence <= open.sequence + 1
        })
        .ok_or(StatusCode::GONE)?;
    open.heard = Some(Instant::now());
    if report.sequence > open.sequence {
        open.sequence = report.sequence;
        let _ = open.news.send(News::Report(report));
    }
    Ok(())
}

impl Dispatch for Dispatcher {
    fn reviewer(&self, settings: &ReviewerSettings, info: &ChangeInfo) -> Arc<dyn Reviewer> {
        Arc::new(Distant {
            dispatcher: self.clone(),
            settings: settings.clone(),
            info: info.clone(),
        })
    }
}

struct Distant {
    dispatcher: Dispatcher,
    settings: ReviewerSettings,
    info: ChangeInfo,
}

/// Makes a ticket void, however its call ends.
struct Closing<'a>(&'a Dispatcher, String);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.calls().remove(&self.1);
    }
}

impl Distant {
    fn assignment(&self, call: &Call) -> Option<Assignment> {
        let Head::Commit(head) = self.info.head.clone() else {
            return None;
        };
        Some(Assignment {
            attempt: 0,
            reviewer: label(&self.settings, self.dispatcher.0.is_sandboxed),
            run: call.stamp.run(),
            pull: self.info.pull.as_ref()?.heading.id.clone(),
            base: self.info.base.clone()?,
            head,
            exclude: self.info.exclude.clone(),
            request: (**call.request).clone(),
            schema: call.schema.cloned(),
            caps: call.caps,
            withheld_tools: call.withheld_tools.to_vec(),
            idle_timeout: call.idle_timeout,
        })
    }

    async fn converse(&self, call: Call<'_>) -> Result<(), Failure> {
        let assignment = self
            .assignment(&call)
            .ok_or_else(|| Failure::new("workers review only pull requests"))?;
        let mut bytes = [0; 24];
        rustls::crypto::aws_lc_rs::default_provider()
            .secure_random
            .fill(&mut bytes)
            .map_err(|_| Failure::new("there is no source of randomness"))?;
        let (ticket, label, (news, mut inbox)) = (
            Closing(&self.dispatcher, hex::encode(bytes)),
            assignment.reviewer.clone(),
            unbounded_channel(),
        );
        self.dispatcher.calls().insert(
            ticket.1.clone(),
            Open {
                assignment,
                sequence: 0,
                heard: None,
                news,
            },
        );
        (call.out)(Output::Activity("waits for a worker".into()));
        // What workers that were lost had used, or may have, and what the present one has reported.
        let (mut lost, mut used, mut losses, mut patience) =
            (Usage::default(), Usage::default(), 0, Duration::ZERO);
        loop {
            match tokio::time::timeout(patience, inbox.recv())
                .await
                .ok()
                .flatten()
            {
                None if self
                    .dispatcher
                    .calls()
                    .get(&ticket.1)
                    .is_some_and(Open::is_attended) => {}
                None => {
                    patience = if self.dispatcher.enqueue(&ticket.1, &label).await {
                        REMINDER
                    } else {
                        super::HEARTBEAT
                    }
                }
                Some(News::Lost) => {
                    if used.weighted() == 0 {
                        used.input_tokens =
                            estimate_tokens(call.request.prompt.len()) + self.overhead_tokens();
                        (call.out)(Output::Turn(Some(used)));
                    }
                    lost += std::mem::take(&mut used);
                    losses += 1;
                    [
                        Output::Retracted,
                        Output::Warning("a worker was lost during its call".into()),
                    ]
                    .into_iter()
                    .for_each(&mut *call.out);
                    if losses >= MOST_ATTEMPTS {
                        return Err(Failure::new(format!(
                            "{losses} workers were lost during this call"
                        )));
                    }
                }
                Some(News::Report(Report { outputs, end, .. })) => {
                    for mut output in outputs {
                        match &mut output {
                            Output::Turn(Some(usage)) => used += *usage,
                            Output::Usage(total) => *total += lost,
                            _ => {}
                        }
                        (call.out)(output.map_text(|text| call.redactor.text(&text)));
                    }
                    if let Some(result) = end {
                        return result;
                    }
                }
            }
        }
    }
}

impl Reviewer for Distant {
    fn answer<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(self.converse(call))
    }

    fn overhead_tokens(&self) -> u64 {
        reviewers::overhead_of(&self.settings)
    }

    fn names_its_cost(&self) -> bool {
        reviewers::names_its_cost(&self.settings)
    }

    fn brings_its_own_copy(&self) -> bool {
        true
    }
}
