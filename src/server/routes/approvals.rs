//! The route by which a teammate approves a pull request from the cockpit, or takes that back.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;

use crate::engine::CockpitVerdict;
use crate::model::may_be_author;
use crate::server::access::Teammate;
use crate::server::{HttpError, ServerState};
use crate::store::{Job, Store, StoreError, Urgency};

pub(super) async fn record_verdict(
    State(server): ServerState,
    teammate: Teammate,
    Json(verdict): Json<CockpitVerdict>,
) -> Result<StatusCode, HttpError> {
    let project = &verdict.pull.id.project;
    server.require_served(project)?;
    let login = teammate.require_write_access(&server, project).await?;
    let refusal = server
        .with_store(move |store| store_verdict(store, &verdict, &login))
        .await?;
    if let Some(refusal) = refusal {
        return Err(refusal);
    }
    server.wakeups.sync_is_due();
    Ok(StatusCode::NO_CONTENT)
}

/// Stores the verdict, or returns the error response if it is refused. An approval counts only for
/// the exact change that the teammate had on screen.
fn store_verdict(
    store: &mut Store,
    verdict: &CockpitVerdict,
    login: &str,
) -> Result<Option<HttpError>, StoreError> {
    let pull = &verdict.pull;
    let approves = verdict.approves;
    let Some(known) = store.job(&pull.id)?.and_then(|job| job.heading) else {
        let message = format!("{} is not open", pull.id);
        return Ok(Some(HttpError::new(StatusCode::CONFLICT, message)));
    };
    if may_be_author(login, &known.author) {
        return Ok(Some(HttpError::forbidden(
            "you cannot approve your own pull request",
        )));
    }
    let is_current_change = |job: &Job| {
        job.is_of(pull) && verdict.base.is_some() && job.record.revision.base == verdict.base
    };
    let job = store.update_job(&pull.id, |job| {
        if !approves {
            job.record.revision.cockpit_approvals.remove(login);
        } else if is_current_change(job) {
            job.record
                .revision
                .cockpit_approvals
                .insert(login.to_owned());
        }
        job.request_sync(Urgency::Urgent);
    })?;
    if approves && !is_current_change(&job) {
        let message = format!(
            "{} has changed since this run, or its review is not finished",
            pull.id
        );
        return Ok(Some(HttpError::new(StatusCode::CONFLICT, message)));
    }
    tracing::info!(
        pull = %pull.id,
        head = pull.head,
        login,
        approves,
        "recorded a verdict from the cockpit"
    );
    Ok(None)
}
