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
use crate::engine::{self, CockpitVerdict, Cursor, RunNews};
use crate::model::{Annotation, Change, Logged, Report, RunId, may_be_author};
use crate::report::{self, Filter};
use crate::store::{Job, RunEntry, Store, StoreError, Urgency};

const LONGEST_WAIT: Duration = Duration::from_secs(20);

fn entry(store: &Store, id: &str) -> Result<RunEntry, StoreError> {
    store.run(Some(id).filter(|id| *id != "latest"))
}

pub(super) async fn report(
    State(server): App,
    _: Teammate,
    Path(id): Path<String>,
) -> Result<Json<Report>, Refused> {
    server
        .with_store(move |store| {
            Ok(Json(report::report(
                &store.review(&entry(store, &id)?)?,
                &Filter::default(),
            )))
        })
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
    let run = server
        .with_store(move |store| entry(store, &id))
        .await?
        .run
        .to_string();
    let last = headers
        .get("last-event-id")
        .and_then(|id| id.to_str().ok()?.parse().ok())
        .unwrap_or(0);
    let next = move |after: Option<u32>| {
        let (server, run) = (Arc::clone(&server), run.clone());
        async move {
            let news = wait(
                &server,
                &run,
                Cursor {
                    events: after?,
                    annotations: i64::MAX,
                    is_alive: true,
                    waits: true,
                },
            )
            .await
            .ok()?;
            let after = news
                .events
                .last()
                .map(|logged| logged.seq)
                .or(after)
                .filter(|_| news.is_alive);
            Some((stream::iter(news.events), after))
        }
    };
    let event = |logged: Logged| {
        Ok(Event::default()
            .id(logged.seq.to_string())
            .data(report::json(&logged, false).trim_end()))
    };
    Ok(
        Sse::new(stream::unfold(Some(last), next).flatten().map(event))
            .keep_alive(KeepAlive::default()),
    )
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
        let is_news = !news.events.is_empty()
            || !news.annotations.is_empty()
            || news.is_alive != cursor.is_alive;
        if is_news || !cursor.waits || started.elapsed() > LONGEST_WAIT {
            return Ok(news);
        }
        let _ = tokio::time::timeout(PULSE, bell.changed()).await;
    }
}

/// Anyone with a token may mark and comment. Whether a mark opens the gate is checked each time
/// that it is weighed.
pub(super) async fn annotate(
    State(server): App,
    teammate: Teammate,
    Path(id): Path<String>,
    Json(annotations): Json<Vec<Annotation>>,
) -> Result<StatusCode, Refused> {
    let (entry, pull) = server
        .with_store(move |store| {
            let entry = entry(store, &id)?;
            let pull = store.change_info(&entry.run)?.pull.map(|pull| pull.heading);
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
    // What is replaced is gone, so this cannot be left for the gate to pass over.
    if replaces_others {
        if may_be_author(&signer, pull.as_ref().map_or("", |pull| &pull.author)) {
            return Err(Refused(
                StatusCode::FORBIDDEN,
                "that is someone else's to change".into(),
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
    server.signals.look_is_due();
    Ok(StatusCode::NO_CONTENT)
}

/// Takes a teammate's approval of the change that they have had on screen, or its withdrawal.
pub(super) async fn approve(
    State(server): App,
    teammate: Teammate,
    Json(CockpitVerdict {
        pull,
        base,
        approves,
    }): Json<CockpitVerdict>,
) -> Result<StatusCode, Refused> {
    server.require_served(&pull.id.project)?;
    let login = teammate
        .require_write_access(&server, &pull.id.project)
        .await?;
    let refusal = server.with_store(move |store| {
        let Some(known) = store.job(&pull.id)?.and_then(|job| job.heading) else {
            return Ok(Some(Refused(StatusCode::CONFLICT, format!("{} is not open", pull.id))));
        };
        if may_be_author(&login, &known.author) {
            return Ok(Some(Refused(StatusCode::FORBIDDEN, "you cannot approve your own pull request".into())));
        }
        let is_present_change = |job: &Job| job.is_of(&pull) && base.is_some() && job.record.revision.base == base;
        let job = store.update_job(&pull.id, |job| {
            if !approves {
                job.record.revision.cockpit_approvals.remove(&login);
            } else if is_present_change(job) {
                job.record.revision.cockpit_approvals.insert(login.clone());
            }
            job.ask_for_look(Urgency::Urgent);
        })?;
        if approves && !is_present_change(&job) {
            return Ok(Some(Refused(
                StatusCode::CONFLICT,
                format!("{} has changed since this run, or its review is not finished", pull.id),
            )));
        }
        tracing::info!(pull = %pull.id, head = pull.head, login, approves, "took a verdict from the cockpit");
        Ok(None)
    });
    if let Some(refusal) = refusal.await? {
        return Err(refusal);
    }
    server.signals.look_is_due();
    Ok(StatusCode::NO_CONTENT)
}
