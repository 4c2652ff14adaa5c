//! The routes by which a team sees its inbox, and sees and controls the queue.

use axum::Json;
use axum::extract::State;

use crate::model::PullSummary;
use crate::queue::{Inbox, Queue, QueueCommand};
use crate::server::access::Teammate;
use crate::server::{HttpError, ServerState};

pub(super) async fn inbox(
    State(server): ServerState,
    teammate: Teammate,
) -> Result<Json<Inbox>, HttpError> {
    let waits_for_teammate = move |pull: &PullSummary| {
        let Some(login) = teammate.login_on(&pull.id.project) else {
            return false;
        };
        pull.reviewers
            .iter()
            .any(|name| name.eq_ignore_ascii_case(login))
    };
    let inbox = server
        .with_store(move |store| Inbox::from_queue(store, waits_for_teammate))
        .await?;
    Ok(Json(inbox))
}

pub(super) async fn show(
    State(server): ServerState,
    _: Teammate,
) -> Result<Json<Queue>, HttpError> {
    let queue = server.with_store(|store| Queue::read(store)).await?;
    Ok(Json(queue))
}

/// A command needs write access to the repository of its pull request. A pause stops all
/// repositories, and so needs access to all.
pub(super) async fn apply_command(
    State(server): ServerState,
    teammate: Teammate,
    Json(command): Json<QueueCommand>,
) -> Result<Json<Queue>, HttpError> {
    let projects = match command.pull() {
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
        pull = command.pull().map(ToString::to_string),
        order = <&str>::from(&command),
        "received a queue command"
    );
    let queue = server
        .with_store(move |store| {
            command.apply(store)?;
            Queue::read(store)
        })
        .await?;
    server.wakeups.sync_is_due();
    Ok(Json(queue))
}
