//! The server's side: it queues a ticket for each call, and passes on what a worker reports.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use axum::extract::{DefaultBodyLimit, FromRequest, Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Json, Router};
use graphile_worker::{JobKeyMode, JobSpec, WorkerUtils};
use tokio::runtime::{Handle, Runtime};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::{
    Assignment, HEARTBEAT_INTERVAL, Report, Revision, SCHEMA, Ticket, WORKER_TIMEOUT, Work,
    lazy_pool, postgres_error,
};
use crate::model::UserError;
use crate::reviewers::Failure;
use crate::server::access::bearer_token;
use crate::server::lock;

/// How many workers may try one call. This stops a call that crashes its worker from being retried
/// forever.
pub(super) const MAX_ATTEMPTS: u32 = 4;
/// How often an unclaimed ticket is queued again, in case PostgreSQL lost it or was down.
const REQUEUE_INTERVAL: Duration = Duration::from_secs(20);
const MAX_REPORT_BYTES: usize = 160 << 20;

/// Queues tickets for calls, and takes the workers' claims and reports.
#[derive(Clone)]
pub struct Dispatcher(Arc<Shared>);

struct Shared {
    /// The server's runtime. The connections to PostgreSQL belong to it, since they must outlive
    /// the runtime of each review.
    runtime: Handle,
    queue: Arc<WorkerUtils>,
    /// Where workers reach this server.
    url: String,
    is_sandboxed: bool,
    /// The pending calls, keyed by the secrets of their tickets.
    calls: Mutex<HashMap<String, PendingCall>>,
}

/// A call that has not ended.
struct PendingCall {
    assignment: Assignment,
    /// The number of the last report of the current worker.
    sequence: u32,
    /// When that worker last claimed or reported.
    last_contact: Option<Instant>,
    events: UnboundedSender<CallEvent>,
}

/// What the routes pass on to whoever waits for a call.
pub(super) enum CallEvent {
    /// The worker was lost, and another one is starting the call over.
    WorkerLost,
    Report(Report),
}

impl std::fmt::Debug for Dispatcher {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.0.url)
    }
}

impl Dispatcher {
    pub fn connect(
        runtime: &Runtime,
        postgres: &str,
        url: String,
        is_sandboxed: bool,
    ) -> Result<Self, UserError> {
        let queue = runtime.block_on(async {
            let queue = WorkerUtils::new(lazy_pool(postgres)?, SCHEMA);
            queue.migrate().await.map_err(postgres_error)?;
            Ok::<_, UserError>(Arc::new(queue))
        })?;
        Ok(Self(Arc::new(Shared {
            runtime: runtime.handle().clone(),
            queue,
            url,
            is_sandboxed,
            calls: Mutex::default(),
        })))
    }

    pub fn routes(&self) -> Router {
        Router::new()
            .route("/calls/claim", post(claim))
            .route("/calls/report", post(report))
            .layer(DefaultBodyLimit::max(MAX_REPORT_BYTES))
            .with_state(self.clone())
    }

    /// Whether the server asks for its reviewers to run in a sandbox.
    pub(super) fn is_sandboxed(&self) -> bool {
        self.0.is_sandboxed
    }

    /// Makes a ticket for the workers that offer `label`. It is queued once it is waited for.
    pub(super) fn open_ticket(
        &self,
        label: String,
        revision: Revision,
        work: Work,
    ) -> Result<OpenTicket, Failure> {
        let secret = random_secret()?;
        let (sender, events) = unbounded_channel();
        let pending = PendingCall {
            assignment: Assignment {
                attempt: 0,
                revision,
                work,
            },
            sequence: 0,
            last_contact: None,
            events: sender,
        };
        self.calls().insert(secret.clone(), pending);
        Ok(OpenTicket {
            dispatcher: self.clone(),
            secret,
            label,
            events,
            requeue_after: Duration::ZERO,
        })
    }

    fn calls(&self) -> MutexGuard<'_, HashMap<String, PendingCall>> {
        lock(&self.0.calls)
    }

    /// Queues the ticket with this secret, unless it is queued already. Returns whether that
    /// worked.
    async fn enqueue(&self, secret: &str, label: &str) -> bool {
        let spec = JobSpec {
            job_key: Some(secret.into()),
            job_key_mode: Some(JobKeyMode::PreserveRunAt),
            flags: Some(vec![label.into()]),
            ..JobSpec::default()
        };
        let queue = Arc::clone(&self.0.queue);
        let ticket = Ticket {
            server: self.0.url.clone(),
            secret: secret.into(),
        };
        let add_job = async move { queue.add_job(ticket, spec).await };
        match self.0.runtime.spawn(add_job).await {
            Ok(Ok(_)) => true,
            Ok(Err(error)) => {
                tracing::warn!(%error, "cannot queue a call");
                false
            }
            Err(error) => {
                tracing::debug!(%error, "the task that queues a call has died");
                false
            }
        }
    }

    fn has_live_worker(&self, secret: &str) -> bool {
        self.calls()
            .get(secret)
            .is_some_and(PendingCall::has_live_worker)
    }
}

impl PendingCall {
    fn has_live_worker(&self) -> bool {
        self.last_contact
            .is_some_and(|then| then.elapsed() < WORKER_TIMEOUT)
    }

    fn send(&self, event: CallEvent) {
        // This fails only if the call has just ended, and nobody needs the event then.
        let _ = self.events.send(event);
    }
}

/// Gives a worker the call behind its ticket, unless another is still working on it.
async fn claim(
    State(dispatcher): State<Dispatcher>,
    headers: HeaderMap,
) -> Result<Json<Assignment>, StatusCode> {
    let mut calls = dispatcher.calls();
    let call = calls
        .get_mut(bearer_token(&headers))
        .ok_or(StatusCode::GONE)?;
    if call.has_live_worker() {
        return Err(StatusCode::GONE);
    }
    if call.assignment.attempt > 0 {
        call.send(CallEvent::WorkerLost);
    }
    call.assignment.attempt += 1;
    call.sequence = 0;
    call.last_contact = Some(Instant::now());
    if call.assignment.attempt > MAX_ATTEMPTS {
        return Err(StatusCode::GONE);
    }
    Ok(Json(call.assignment.clone()))
}

/// Takes a worker's report. `GONE` tells the worker to stop: the call was cancelled, has run out of
/// budget, or is another worker's by now.
async fn report(State(dispatcher): State<Dispatcher>, request: Request) -> Result<(), StatusCode> {
    // The body can be large, so the secret is checked before it is read.
    let secret = bearer_token(request.headers()).to_owned();
    if !dispatcher.calls().contains_key(&secret) {
        return Err(StatusCode::GONE);
    }
    let Json(report) = Json::<Report>::from_request(request, &())
        .await
        .map_err(|rejection| rejection.status())?;
    let mut calls = dispatcher.calls();
    let call = calls.get_mut(&secret).ok_or(StatusCode::GONE)?;
    if report.attempt != call.assignment.attempt || report.sequence > call.sequence + 1 {
        return Err(StatusCode::GONE);
    }
    call.last_contact = Some(Instant::now());
    let is_new = report.sequence > call.sequence;
    if is_new {
        call.sequence = report.sequence;
        call.send(CallEvent::Report(report));
    }
    Ok(())
}

/// A ticket whose work has not ended. Dropping it tells its worker to stop.
pub(super) struct OpenTicket {
    dispatcher: Dispatcher,
    secret: String,
    label: String,
    events: UnboundedReceiver<CallEvent>,
    /// It starts at zero, so that the first wait queues the ticket.
    requeue_after: Duration,
}

impl OpenTicket {
    /// Waits for news from a worker, and keeps the ticket queued while no worker has it.
    pub(super) async fn next_event(&mut self) -> CallEvent {
        loop {
            let received = tokio::time::timeout(self.requeue_after, self.events.recv()).await;
            if let Ok(Some(event)) = received {
                return event;
            }
            if !self.dispatcher.has_live_worker(&self.secret) {
                let is_queued = self.dispatcher.enqueue(&self.secret, &self.label).await;
                self.requeue_after = if is_queued {
                    REQUEUE_INTERVAL
                } else {
                    HEARTBEAT_INTERVAL
                };
            }
        }
    }
}

impl Drop for OpenTicket {
    fn drop(&mut self) {
        self.dispatcher.calls().remove(&self.secret);
    }
}

/// Generates a ticket's secret: 24 random bytes in hexadecimal.
fn random_secret() -> Result<String, Failure> {
    let mut bytes = [0; 24];
    rustls::crypto::aws_lc_rs::default_provider()
        .secure_random
        .fill(&mut bytes)
        .map_err(|_| Failure::new("the system cannot provide random numbers"))?;
    Ok(hex::encode(bytes))
}
