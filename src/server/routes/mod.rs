//! The server's HTTP routes. A handler that takes a `Teammate` needs a valid token.

mod approvals;
mod monitoring;
mod queue;
mod runs;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};

use super::{Server, webhooks};

pub(super) fn router(server: Arc<Server>) -> Router {
    Router::new()
        .route("/healthz", get(monitoring::health))
        .route("/metrics", get(monitoring::metrics))
        .route("/webhooks/{forge}", post(webhooks::receive))
        .route("/inbox", get(queue::inbox))
        .route("/queue", get(queue::show).post(queue::apply_command))
        .route("/approvals", post(approvals::record_verdict))
        .route("/runs/{id}", get(runs::report))
        .route("/runs/{id}/events", get(runs::events))
        .route("/runs/{id}/change", get(runs::change))
        .route("/runs/{id}/news", get(runs::updates))
        .route("/runs/{id}/annotations", post(runs::annotate))
        .with_state(server)
}
