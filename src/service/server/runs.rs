//! A run, for those who follow it from elsewhere.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::{Stream, StreamExt, stream};

use super::access::Teammate;
use super::{App, PULSE, Refused, Server};
use crate::contract::{Annotation, Change, Logged, Report, RunId};
use crate::engine::{self, Cursor, RunNews};

use crate::report::{self, Filter};
use crate::store::{RunEntry, Store, StoreError};

const LONGEST_WAIT: Duration = Duration::from_secs(20);

fn entry(store: &Store, id: &str) -> Result<RunEntry, StoreError> {
    store.run(Some(id).filter(|id| *id != "latest"))
}

pub(super) async fn report(State(server): App, _: Teammate, Path(id): Path<String>) -> Result<Json<Report>, Refused> {
    server
        .with_store(move |store| Ok(Json(report::report(&store.review(&entry(store, &id)?)?, &Filter::default()))))
        .await
}

pub(super) async fn change(
    State(server): App,
    _: Teammate,
    Path(id): Path<String>,
) -> Result<Json<(RunId, Change)>, Refused> {
    server
        .with_store(move |store| {
            let run = entry(store, &id)?.run;
            let mut change = store.change(&run)?;
            change.info.root = None;
            Ok(Json((run, change)))
        })
        .await
}

/// Ends once the run has, and all of it is sent.
pub(super) async fn events(
    State(server): App,
    _: Teammate,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Result<Sse<impl Stream<Item = Result<Event, Infallible>>>, Refused> {
    let run = server.with_store(move |store| entry(store, &id)).await?.run.to_string();
    let last = headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok()).unwrap_or(0);
    let next = move |after: Option<u32>| {
        let (server, run) = (Arc::clone(&server), run.clone());
        async move {
            let news =
                wait(&server, &run, Cursor { events: after?, annotations: i64::MAX, is_alive: true, waits: true })
                    .await
                    .ok()?;
            let after = news.events.last().map(|logged| logged.seq).or(after).filter(|_| news.is_alive);
            Some((stream::iter(news.events), after))
        }
    };
    let event =
        |logged: Logged| Ok(Event::default().id(logged.seq.to_string()).data(report::json(&logged, false).trim_end()));
    Ok(Sse::new(stream::unfold(Some(last), next).flatten().map(event)).keep_alive(KeepAlive::default()))
}

pub(super) async fn news(
    State(server): App,
    _: Teammate,
    Path(id): Path<String>,
    Query(cursor): Query<Cursor>,
) -> Result<Json<RunNews>, Refused> {
    wait(&server, &id, cursor).await.map(Json)
}

/// What is past `cursor`. If that says so, it waits a while for there to be anything.
async fn wait(server: &Arc<Server>, id: &str, cursor: Cursor) -> Result<RunNews, Refused> {
    let (mut bell, started) = (server.bell.subscribe(), std::time::Instant::now());
    loop {
        let id = id.to_owned();
        let news = server
            .with_store(move |store| {
                let entry = entry(store, &id)?;
                // Asked first: a run that ends after its events were read has more of them.
                let is_alive = store.folder(&entry.run).is_alive();
                Ok(RunNews {
                    is_alive,
                    events: store.events(&entry.run, cursor.events)?,
                    annotations: store.annotations(entry.series, cursor.annotations)?,
                })
            })
            .await?;
        let is_news = !news.events.is_empty() || !news.annotations.is_empty() || news.is_alive != cursor.is_alive;
        if is_news || !cursor.waits || started.elapsed() > LONGEST_WAIT {
            return Ok(news);
        }
        let _ = tokio::time::timeout(PULSE, bell.changed()).await;
    }
}

pub(super) async fn annotate(
    State(server): App,
    Teammate(login): Teammate,
    Path(id): Path<String>,
    Json(annotations): Json<Vec<Annotation>>,
) -> Result<StatusCode, Refused> {
    let signer = format!("~{login}");
    let stored = server.with_store(move |store| {
        let entry = entry(store, &id)?;
        if store.is_overreach(&signer, entry.series, &annotations)? {
            return Ok(Err(Refused(StatusCode::FORBIDDEN, "that is someone else's to change".into())));
        }
        let has_say = annotations
            .iter()
            .any(|it| matches!(it, Annotation::Mark { .. } | Annotation::Regrade { .. } | Annotation::Miss { .. }));
        let review = engine::annotate(store, &entry, Some(&signer), annotations)?;
        review.info.pull.iter().filter(|_| has_say).try_for_each(|pull| store.revisit(&pull.heading.id))?;
        Ok(Ok(StatusCode::NO_CONTENT))
    });
    stored.await?
}
