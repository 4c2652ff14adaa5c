//! What an operator and a team see of the server as a whole: its health, its figures, its queue and
//! its inbox.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::{Mutex, PoisonError};

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use strum::VariantArray;

use super::access::Teammate;
use super::{App, Refused};
use crate::model::{PullHeading, now};
use crate::queue::{Inbox, Queue, Steering};
use crate::store::JobState;

/// How many have got each status.
#[derive(Default)]
pub(super) struct Deliveries(Mutex<BTreeMap<u16, u64>>);

impl Deliveries {
    pub fn count(&self, status: StatusCode) {
        *self
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(status.as_u16())
            .or_default() += 1;
    }
}

pub(super) async fn health(State(server): App) -> Result<&'static str, Refused> {
    server.with_store(|store| store.is_paused()).await?;
    if server.is_draining() {
        Err(Refused(StatusCode::SERVICE_UNAVAILABLE, "draining".into()))
    } else {
        Ok("ok\n")
    }
}

/// In Prometheus's text format. It names no repository, and so needs no token.
pub(super) async fn metrics(State(server): App) -> Result<impl IntoResponse, Refused> {
    let (jobs, paused, totals) = server
        .with_store(|store| Ok((store.jobs()?, store.is_paused()?, store.totals()?)))
        .await?;
    let mut text = String::new();
    let mut family = |name: &str, kind: &str, help: &str, samples: Vec<(String, f64)>| {
        let _ = writeln!(
            text,
            "# HELP swisscheese_{name} {help}\n# TYPE swisscheese_{name} {kind}"
        );
        text.extend(
            samples
                .iter()
                .map(|(labels, value)| format!("swisscheese_{name}{labels} {value}\n")),
        );
    };
    let one = |value: f64| vec![(String::new(), value)];
    let in_state = |state: &JobState| {
        (
            format!("{{state=\"{state}\"}}"),
            jobs.iter()
                .filter(|job| job.state == *state && !job.ignored)
                .count() as f64,
        )
    };
    let overdue = jobs
        .iter()
        .filter(|job| job.state == JobState::Waiting && !job.ignored && job.due_at > 0)
        .map(|job| now() - job.due_at)
        .max();
    let deliveries = server
        .deliveries
        .0
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .clone();
    let deliveries = deliveries
        .into_iter()
        .map(|(status, count)| (format!("{{status=\"{status}\"}}"), count as f64));
    family(
        "jobs",
        "gauge",
        "Open pull requests by the state of their job. A failed one is parked.",
        JobState::VARIANTS.iter().map(in_state).collect(),
    );
    family(
        "queue_delay_seconds",
        "gauge",
        "How long the oldest job that is due has waited.",
        one(overdue.unwrap_or(0).max(0) as f64 / 1000.0),
    );
    family(
        "paused",
        "gauge",
        "Whether the queue is paused.",
        one(f64::from(u8::from(paused))),
    );
    family(
        "deliveries_total",
        "counter",
        "Webhook deliveries by the status of the answer.",
        deliveries.collect(),
    );
    family("calls_total", "counter", "Calls to models.", one(totals.0));
    family(
        "tokens_total",
        "counter",
        "Tokens charged against budgets.",
        one(totals.1),
    );
    family(
        "dollars_total",
        "counter",
        "What calls with a known price have cost.",
        one(totals.2),
    );
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], text))
}

pub(super) async fn inbox(State(server): App, teammate: Teammate) -> Result<Json<Inbox>, Refused> {
    let waits_for_them = move |pull: &PullHeading| {
        let login = teammate.login_on(&pull.id.project);
        login.is_some_and(|login| {
            pull.reviewers
                .iter()
                .any(|name| name.eq_ignore_ascii_case(login))
        })
    };
    server
        .with_store(move |store| Inbox::of_queue(store, waits_for_them))
        .await
        .map(Json)
}

pub(super) async fn queue(State(server): App, _: Teammate) -> Result<Json<Queue>, Refused> {
    server
        .with_store(|store| Queue::read(store))
        .await
        .map(Json)
}

/// It takes write access to the pull request's repository. A pause stops all repositories, and so
/// takes access to all.
pub(super) async fn steer(
    State(server): App,
    teammate: Teammate,
    Json(steering): Json<Steering>,
) -> Result<Json<Queue>, Refused> {
    let projects = match steering.pull() {
        Some(pull) => std::slice::from_ref(&pull.project),
        None => server.projects.as_slice(),
    };
    let mut login = String::new();
    for project in projects {
        server.require_served(project)?;
        login = teammate.require_write_access(&server, project).await?;
    }
    tracing::info!(
        login,
        pull = steering.pull().map(ToString::to_string),
        order = <&str>::from(&steering),
        "steered"
    );
    let queue = server
        .with_store(move |store| steering.apply(store).and_then(|()| Queue::read(store)))
        .await?;
    server.signals.look_is_due();
    Ok(Json(queue))
}
