//! Takes a delivery: checks it, stores that a look is due, and only then answers.

use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};

use super::{App, Refused, Server};
use crate::forge::webhook::{self, Delivery, Refusal};
use crate::model::ForgeKind;

/// No forge sends more, or waits longer.
const LARGEST: usize = 25 << 20;
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) async fn receive(
    State(server): App,
    Path(forge): Path<ForgeKind>,
    headers: HeaderMap,
    body: Body,
) -> Result<StatusCode, Refused> {
    let answer = take(&server, forge, &headers, body).await;
    server.deliveries.count(
        answer
            .as_ref()
            .map_or_else(|refused| refused.0, |status| *status),
    );
    answer
        .inspect_err(|Refused(status, why)| tracing::warn!(%forge, status = status.as_u16(), why, "refused a delivery"))
}

async fn take(
    server: &std::sync::Arc<Server>,
    forge: ForgeKind,
    headers: &HeaderMap,
    body: Body,
) -> Result<StatusCode, Refused> {
    let refuse = |status, why: &str| Refused(status, why.into());
    let (text, secret) = (
        |name| headers.get(name).and_then(|value| value.to_str().ok()),
        &server.access.webhook_secret,
    );
    let (too_large, forged) = (
        || refuse(StatusCode::PAYLOAD_TOO_LARGE, "it has over 25 MB"),
        || refuse(StatusCode::UNAUTHORIZED, "the secret is wrong"),
    );
    if text(header::CONTENT_LENGTH.as_str()).and_then(|length| length.parse::<usize>().ok())
        > Some(LARGEST)
    {
        return Err(too_large());
    }
    let proof = text(webhook::proof_header(forge)).ok_or_else(forged)?;
    let body = tokio::time::timeout(PATIENCE, to_bytes(body, LARGEST)).await;
    let body = body
        .map_err(|_| refuse(StatusCode::REQUEST_TIMEOUT, "the body took too long"))?
        .map_err(|_| too_large())?;
    if !webhook::is_authentic(forge, secret, proof, &body) {
        return Err(forged());
    }
    let delivery =
        webhook::read(forge, &body, &server.projects).map_err(|refusal| match refusal {
            Refusal::Malformed => refuse(
                StatusCode::BAD_REQUEST,
                "this is no JSON delivery of that forge",
            ),
            Refusal::OtherRepository => {
                refuse(StatusCode::FORBIDDEN, "that repository is not served here")
            }
        })?;
    match delivery {
        Delivery::Pull { id, head } => {
            tracing::info!(pull = %id, head, "delivered");
            server
                .with_store(move |store| store.announce(&id, head))
                .await?;
            server.signals.look_is_due();
        }
        // This need not be stored, since every start begins with a poll.
        Delivery::Project(project) => server.signals.project_is_active(project),
        // GitLab pauses a hook that is refused too often.
        Delivery::Other => return Ok(StatusCode::NO_CONTENT),
    }
    Ok(StatusCode::ACCEPTED)
}
