//! Receives a webhook delivery: checks it, stores that a sync is due, and only then answers.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};

use super::{HttpError, Server, ServerState, lock};
use crate::forge::webhook::{self, Delivery, DeliveryError};
use crate::model::ForgeKind;

/// The largest body that we accept. No forge sends more than this.
const MAX_BODY_BYTES: usize = 25 << 20;
/// How long the body may take to arrive. No forge waits longer than this for our response.
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

/// How many deliveries were answered with each HTTP status.
#[derive(Default)]
pub(super) struct DeliveryCounts(Mutex<BTreeMap<u16, u64>>);

impl DeliveryCounts {
    fn add(&self, status: StatusCode) {
        *lock(&self.0).entry(status.as_u16()).or_default() += 1;
    }

    pub fn by_status(&self) -> BTreeMap<u16, u64> {
        lock(&self.0).clone()
    }
}

pub(super) async fn receive(
    State(server): ServerState,
    Path(forge): Path<ForgeKind>,
    headers: HeaderMap,
    body: Body,
) -> Result<StatusCode, HttpError> {
    let answer = handle_delivery(&server, forge, &headers, body).await;
    match &answer {
        Ok(status) => server.deliveries.add(*status),
        Err(HttpError { status, message }) => {
            server.deliveries.add(*status);
            tracing::warn!(%forge, status = status.as_u16(), why = message, "refused a delivery");
        }
    }
    answer
}

async fn handle_delivery(
    server: &Arc<Server>,
    forge: ForgeKind,
    headers: &HeaderMap,
    body: Body,
) -> Result<StatusCode, HttpError> {
    let body = read_authentic_body(&server.access.webhook_secret, forge, headers, body).await?;
    let delivery = match webhook::read(forge, &body, &server.projects) {
        Ok(delivery) => delivery,
        Err(DeliveryError::Malformed) => {
            let message = "the body is not a JSON webhook from this forge";
            return Err(HttpError::new(StatusCode::BAD_REQUEST, message));
        }
        Err(DeliveryError::OtherRepository) => return Err(HttpError::repository_not_served()),
    };
    match delivery {
        Delivery::Pull { id, head } => {
            tracing::info!(pull = %id, head, "delivered");
            server
                .with_store(move |store| store.announce_event(&id, head))
                .await?;
            server.wakeups.sync_is_due();
        }
        // This need not be stored, since every start begins with a poll.
        Delivery::Project(project) => server.wakeups.project_is_active(project),
        // Answer with a success, because GitLab disables a hook that is refused too often.
        Delivery::Other => return Ok(StatusCode::NO_CONTENT),
    }
    Ok(StatusCode::ACCEPTED)
}

/// Reads the body, and checks that its sender knows `secret`.
async fn read_authentic_body(
    secret: &str,
    forge: ForgeKind,
    headers: &HeaderMap,
    body: Body,
) -> Result<Bytes, HttpError> {
    let too_large = || {
        HttpError::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "the body is larger than 25 MB",
        )
    };
    let wrong_secret = || {
        HttpError::new(
            StatusCode::UNAUTHORIZED,
            "the webhook secret is missing or wrong",
        )
    };
    let header_text = |name| headers.get(name).and_then(|value| value.to_str().ok());

    let length = header_text(header::CONTENT_LENGTH.as_str())
        .and_then(|length| length.parse::<usize>().ok());
    if length.is_some_and(|length| length > MAX_BODY_BYTES) {
        return Err(too_large());
    }
    let proof = header_text(webhook::auth_header(forge)).ok_or_else(wrong_secret)?;
    let body = tokio::time::timeout(BODY_TIMEOUT, to_bytes(body, MAX_BODY_BYTES))
        .await
        .map_err(|_| {
            HttpError::new(
                StatusCode::REQUEST_TIMEOUT,
                "the body took too long to arrive",
            )
        })?
        .map_err(|_| too_large())?;
    if !webhook::is_authentic(forge, secret, proof, &body) {
        return Err(wrong_secret());
    }
    Ok(body)
}
