//! The health check and the metrics, for whoever operates the server. They name no repository, and
//! so need no token.
//!
//! The metrics are written without prometheus-client. That crate keeps values in a registry, while
//! nearly all of ours are read from the store for each request, so using it would take more code
//! than [`MetricsPage`]. It also writes OpenMetrics, which is not quite the format served here.

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use strum::VariantArray;

use crate::model::now_millis;
use crate::server::{HttpError, ServerState};
use crate::store::{Job, JobState};

pub(super) async fn health(State(server): ServerState) -> Result<&'static str, HttpError> {
    // Any query will do to show that the store works.
    server.with_store(|store| store.is_paused()).await?;
    if server.is_draining() {
        return Err(HttpError::new(StatusCode::SERVICE_UNAVAILABLE, "draining"));
    }
    Ok("ok\n")
}

pub(super) async fn metrics(State(server): ServerState) -> Result<impl IntoResponse, HttpError> {
    let (mut jobs, is_paused, totals) = server
        .with_store(|store| Ok((store.jobs()?, store.is_paused()?, store.spending_totals()?)))
        .await?;
    jobs.retain(|job| !job.ignored);

    let mut page = MetricsPage::default();
    page.header(
        "jobs",
        "gauge",
        "Open pull requests by the state of their job. A failed one waits for `watch retry`.",
    );
    for state in JobState::VARIANTS {
        let count = jobs.iter().filter(|job| job.state == *state).count();
        page.sample("jobs", &format!("{{state=\"{state}\"}}"), count as f64);
    }
    page.single(
        "queue_delay_seconds",
        "gauge",
        "How long the oldest job that is due has waited.",
        queue_delay_seconds(&jobs),
    );
    page.single(
        "paused",
        "gauge",
        "Whether the queue is paused.",
        if is_paused { 1.0 } else { 0.0 },
    );
    page.header(
        "deliveries_total",
        "counter",
        "Webhook deliveries by the status of the answer.",
    );
    for (status, count) in server.deliveries.by_status() {
        page.sample(
            "deliveries_total",
            &format!("{{status=\"{status}\"}}"),
            count as f64,
        );
    }
    page.single("calls_total", "counter", "Calls to models.", totals.calls);
    page.single(
        "tokens_total",
        "counter",
        "Tokens charged against budgets.",
        totals.tokens,
    );
    page.single(
        "dollars_total",
        "counter",
        "What calls with a known price have cost.",
        totals.usd,
    );
    Ok((
        [(header::CONTENT_TYPE, "text/plain; version=0.0.4")],
        page.text,
    ))
}

fn queue_delay_seconds(jobs: &[Job]) -> f64 {
    let longest_ms = jobs
        .iter()
        .filter(|job| job.state == JobState::Waiting && job.due_at > 0)
        .map(|job| now_millis() - job.due_at)
        .max();
    longest_ms.unwrap_or(0).max(0) as f64 / 1000.0
}

/// Metrics in Prometheus's text format.
#[derive(Default)]
struct MetricsPage {
    text: String,
}

impl MetricsPage {
    fn header(&mut self, name: &str, kind: &str, help: &str) {
        self.text +=
            &format!("# HELP swisscheese_{name} {help}\n# TYPE swisscheese_{name} {kind}\n");
    }

    fn sample(&mut self, name: &str, labels: &str, value: f64) {
        self.text += &format!("swisscheese_{name}{labels} {value}\n");
    }

    /// A metric that has one value and no labels.
    fn single(&mut self, name: &str, kind: &str, help: &str, value: f64) {
        self.header(name, kind, help);
        self.sample(name, "", value);
    }
}
