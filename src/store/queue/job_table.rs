//! Reads and writes the rows of the `job` table.

use rusqlite::{Connection, Params, Row, params};

use super::job::{Job, JobState, Urgency};
use crate::model::{PullId, RunId, now_millis};
use crate::store::{Result, columns};

const COLUMNS: &str = "id, pull, head, target, state, ignored, attempts, due_at, detail, run,
                       heading, look_due_at, look_is_urgent, announced_head, record";

pub(super) fn find(db: &Connection, pull: &PullId) -> Result<Option<Job>> {
    let key = (pull.project.key(), pull.number);
    Ok(select(db, "project = ? AND number = ?", key)?.pop())
}

pub(super) fn select(
    db: &Connection,
    condition: &str,
    parameters: impl Params,
) -> Result<Vec<Job>> {
    db.prepare_cached(&format!("SELECT {COLUMNS} FROM job WHERE {condition}"))?
        .query_and_then(parameters, read)?
        .collect()
}

fn read(row: &Row) -> Result<Job> {
    let pull: PullId = columns::json(row, "pull")?;
    let head: String = row.get("head")?;
    let target: String = row.get("target")?;
    let state: String = row.get("state")?;
    Ok(Job {
        row: row.get("id")?,
        key: format!("{}#{}@{head}>{target}", pull.project.key(), pull.number),
        pull,
        head,
        target,
        state: state.parse().unwrap_or(JobState::Failed),
        ignored: row.get("ignored")?,
        attempts: row.get("attempts")?,
        due_at: row.get("due_at")?,
        detail: row.get("detail")?,
        run: row.get::<_, Option<String>>("run")?.map(RunId::from),
        last_event: None,
        heading: columns::optional_json(row, "heading")?,
        sync_due_at: row.get("look_due_at")?,
        sync_is_urgent: row.get("look_is_urgent")?,
        announced_head: row.get("announced_head")?,
        record: columns::json(row, "record")?,
    })
}

/// Inserts an empty job for `pull`.
fn insert(db: &Connection, pull: &PullId) -> Result<Job> {
    let sql = format!(
        "INSERT INTO job (project, number, pull, head, target, state, due_at)
         VALUES (?, ?, ?, '', '', 'waiting', ?)
         RETURNING {COLUMNS}"
    );
    let values = (
        pull.project.key(),
        pull.number,
        serde_json::to_string(pull)?,
        now_millis(),
    );
    db.query_row_and_then(&sql, values, read)
}

/// Edits the job of `pull`, and creates it if there is none. Returns the edited job.
pub(super) fn update(db: &Connection, pull: &PullId, edit: impl FnOnce(&mut Job)) -> Result<Job> {
    let before = match find(db, pull)? {
        Some(job) => job,
        None => insert(db, pull)?,
    };
    let mut job = before.clone();
    edit(&mut job);
    if job == before {
        return Ok(job);
    }
    save(db, &job)?;
    // A commit's status is the worst over its pull requests, so it may improve when one of them
    // leaves.
    let heads_now = heads(&job);
    for head in heads(&before) {
        if !heads_now.contains(&head) {
            let others = "project = ? AND head = ? AND id != ?";
            request_syncs(
                db,
                others,
                (pull.project.key(), head, job.row),
                Urgency::Urgent,
            )?;
        }
    }
    Ok(job)
}

/// The commits whose status depends on `job`.
fn heads(job: &Job) -> Vec<&str> {
    let mut heads: Vec<&str> = Vec::new();
    if let Some(head) = &job.announced_head {
        heads.push(head);
    }
    if !job.record.is_closed && !job.head.is_empty() {
        heads.push(&job.head);
    }
    heads
}

/// Requests a sync of every job that matches the SQL `condition`.
pub(in crate::store) fn request_syncs(
    db: &Connection,
    condition: &str,
    parameters: impl Params,
    urgency: Urgency,
) -> Result<()> {
    for mut job in select(db, condition, parameters)? {
        job.request_sync(urgency);
        save(db, &job)?;
    }
    Ok(())
}

fn save(db: &Connection, job: &Job) -> Result<()> {
    let mut statement = db.prepare_cached(
        "UPDATE job SET head = ?, target = ?, state = ?, ignored = ?, attempts = ?, due_at = ?,
             detail = ?, run = ?, heading = ?, look_due_at = ?, look_is_urgent = ?,
             announced_head = ?, record = ?
         WHERE id = ?",
    )?;
    let heading = job
        .heading
        .as_ref()
        .map(serde_json::to_string)
        .transpose()?;
    statement.execute(params![
        job.head,
        job.target,
        job.state.to_string(),
        job.ignored,
        job.attempts,
        job.due_at,
        job.detail,
        job.run.as_ref().map(RunId::as_str),
        heading,
        job.sync_due_at,
        job.sync_is_urgent,
        job.announced_head,
        serde_json::to_string(&job.record)?,
        job.row,
    ])?;
    Ok(())
}
