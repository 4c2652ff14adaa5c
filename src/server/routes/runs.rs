//! The routes by which teammates read, follow and annotate a run from elsewhere.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::{Stream, StreamExt, stream};

use crate::engine::{self, Cursor, RunChanges};
use crate::model::{Annotation, Change, Report, RunId, StoredEvent, may_be_author};
use crate::report::{self, Filter};
use crate::server::access::Teammate;
use crate::server::{HttpError, IDLE_INTERVAL, Server, ServerState};
use crate::store::{RunEntry, Store, StoreError};

/// How long a request for updates is held open while there are none.
const LONG_POLL_TIMEOUT: Duration = Duration::from_secs(20);

/// The run that a path names, by its id or as `latest`.
fn find_run(store: &Store, id: &str) -> Result<RunEntry, StoreError> {
    if id == "latest" {
        store.run(None)
    } else {
        store.run(Some(id))
    }
}

pub(super) async fn report(
    State(server): ServerState,
    _: Teammate,
    Path(id): Path<String>,
) -> Result<Json<Report>, HttpError> {
    server
        .with_store(move |store| {
            let review = store.review(&find_run(store, &id)?)?;
            Ok(Json(report::report(&review, &Filter::default())))
        })
        .await
}

pub(super) async fn change(
    State(server): ServerState,
    _: Teammate,
    Path(id): Path<String>,
) -> Result<Json<(RunId, Change)>, HttpError> {
    server
        .with_store(move |store| {
            let run = find_run(store, &id)?.run;
            let mut change = store.change(&run)?;
            // A folder on the server means nothing on the teammate's machine.
            change.info.root = None;
            Ok(Json((run, change)))
        })
        .await
}

/// Streams the run's events as server-sent events. The stream ends once the run has ended, and all
/// of them are sent.
pub(super) async fn events(
    State(server): ServerState,
    _: Teammate,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Result<Sse<impl Stream<Item = Result<Event, Infallible>>>, HttpError> {
    let entry = server.with_store(move |store| find_run(store, &id)).await?;
    let run = entry.run.to_string();
    let last_seen = headers
        .get("last-event-id")
        .and_then(|id| id.to_str().ok()?.parse().ok())
        .unwrap_or(0);
    // The state is the number of the last event that was sent, or None once the run has ended.
    let batches = stream::unfold(Some(last_seen), move |after| {
        let server = Arc::clone(&server);
        let run = run.clone();
        async move {
            let (events, after) = next_events(&server, &run, after?).await?;
            Some((stream::iter(events), after))
        }
    });
    let events = batches.flatten().map(|logged| {
        let json = report::json_line(&logged);
        Ok(Event::default()
            .id(logged.seq.to_string())
            .data(json.trim_end()))
    });
    Ok(Sse::new(events).keep_alive(KeepAlive::default()))
}

/// Waits for the events after number `after`. Returns them together with the number to continue
/// from, which is None once the run has ended. Returns None if the run cannot be read.
async fn next_events(
    server: &Arc<Server>,
    run: &str,
    after: u32,
) -> Option<(Vec<StoredEvent>, Option<u32>)> {
    let cursor = Cursor {
        events: after,
        annotations: i64::MAX,
        is_alive: true,
        waits: true,
    };
    let updates = match wait_for_updates(server, run, cursor).await {
        Ok(updates) => updates,
        Err(error) => {
            tracing::debug!(run, error = error.message, "ended a stream of events");
            return None;
        }
    };
    let last = updates.events.last().map_or(after, |logged| logged.seq);
    let resume_after = if updates.is_alive { Some(last) } else { None };
    Some((updates.events, resume_after))
}

pub(super) async fn updates(
    State(server): ServerState,
    _: Teammate,
    Path(id): Path<String>,
    Query(cursor): Query<Cursor>,
) -> Result<Json<RunChanges>, HttpError> {
    wait_for_updates(&server, &id, cursor).await.map(Json)
}

/// The events and annotations past `cursor`. If the cursor asks for it, this waits a while for
/// there to be any.
async fn wait_for_updates(
    server: &Arc<Server>,
    id: &str,
    cursor: Cursor,
) -> Result<RunChanges, HttpError> {
    let mut store_changed = server.store_changed.subscribe();
    let started = Instant::now();
    loop {
        let id = id.to_owned();
        let updates = server
            .with_store(move |store| read_updates(store, &id, cursor))
            .await?;
        let has_changed = !updates.events.is_empty()
            || !updates.annotations.is_empty()
            || updates.is_alive != cursor.is_alive;
        if has_changed || !cursor.waits || started.elapsed() > LONG_POLL_TIMEOUT {
            return Ok(updates);
        }
        // A run that dies writes nothing, so the store is read again after a timeout too.
        let _ = tokio::time::timeout(IDLE_INTERVAL, store_changed.changed()).await;
    }
}

fn read_updates(store: &Store, id: &str, cursor: Cursor) -> Result<RunChanges, StoreError> {
    let entry = find_run(store, id)?;
    // Check this before reading the events. Otherwise a run could write more events and end in
    // between, and those would be missed.
    let is_alive = store.run_folder(&entry.run).is_alive();
    Ok(RunChanges {
        is_alive,
        events: store.events(&entry.run, cursor.events)?,
        annotations: store.annotations(entry.series, cursor.annotations)?,
    })
}

/// Adds marks and comments to a run. Anyone with a token may do so. Whether a mark counts for the
/// gate is checked each time the gate reads it.
pub(super) async fn annotate(
    State(server): ServerState,
    teammate: Teammate,
    Path(id): Path<String>,
    Json(annotations): Json<Vec<Annotation>>,
) -> Result<StatusCode, HttpError> {
    let (entry, pull) = server
        .with_store(move |store| {
            let entry = find_run(store, &id)?;
            let pull = store.change_info(&entry.run)?.pull.map(|pull| pull.summary);
            Ok((entry, pull))
        })
        .await?;
    let signer = teammate.signature(pull.as_ref().map(|pull| &pull.id.project))?;
    let replaces_others = {
        let signer = signer.clone();
        let annotations = annotations.clone();
        server
            .with_store(move |store| store.replaces_others(&signer, entry.series, &annotations))
            .await?
    };
    // Replacing someone else's annotation destroys it, so permission has to be checked now and not
    // later by the gate.
    if replaces_others {
        if may_be_author(&signer, pull.as_ref().map_or("", |pull| &pull.author)) {
            return Err(HttpError::forbidden(
                "as the pull request's author, you cannot change someone else's comment",
            ));
        }
        if let Some(pull) = &pull {
            teammate
                .require_write_access(&server, &pull.id.project)
                .await?;
        }
    }
    server
        .with_store(move |store| engine::annotate(store, &entry, Some(&signer), annotations))
        .await?;
    server.wakeups.sync_is_due();
    Ok(StatusCode::NO_CONTENT)
}
