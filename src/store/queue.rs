//! The pull requests that are watched, each with the head that is to be reviewed.
//!
//! Whoever works on one holds its lock file, so it is never worked twice at once, and is free again if they die.

use std::fs::File;

use rusqlite::{OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::{Result, Store, at, private_folder};
use crate::contract::{Project, PullHeading, PullId, RunId, now, words};

words!(JobState { Waiting, Running, Done, Failed, Skipped });

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    #[serde(skip)]
    row: i64,
    #[serde(flatten)]
    pub pull: PullId,
    pub head: String,
    #[serde(skip)]
    target: String,
    pub state: JobState,
    pub ignored: bool,
    /// How often work on this head has begun.
    pub attempts: u32,
    #[serde(skip)]
    pub due_at: i64,
    /// How the last work on it ended.
    pub detail: Option<String>,
    pub run: Option<RunId>,
    /// What makes two deliveries one job.
    pub key: String,
    /// The last thing that has happened in its pull request's latest run.
    pub last_event: Option<LastEvent>,
    #[serde(skip)]
    pub heading: Option<PullHeading>,
    /// What a gate has last told the forge of it.
    #[serde(skip)]
    pub told: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LastEvent {
    pub run: RunId,
    pub seq: u32,
    pub at: i64,
    pub r#type: String,
}

/// A job that this process alone may work on.
pub struct Claim {
    pub job: Job,
    _lock: File,
}

/// How a piece of work on a job has ended.
pub struct Ending {
    pub state: JobState,
    pub detail: Option<String>,
    pub run: Option<RunId>,
    /// Milliseconds until a job that waits again is due.
    pub delay: i64,
}

/// Milliseconds. One verdict is seldom the last.
const SETTLING: i64 = 3_000;
/// The last event of the latest run of a job's pull request.
const LAST_EVENT: &str = "
    SELECT json_object('run', run.id, 'seq', seq, 'at', at, 'type', body ->> 'type')
    FROM run JOIN event ON event.run = run.number JOIN content ON content.id = event.content
    WHERE run.number = (
        SELECT max(run.number) FROM repository JOIN series ON repository = repository.id JOIN run ON series = series.id
        WHERE repository.key = project AND series.key = 'pull ' || job.number
    ) ORDER BY seq DESC LIMIT 1";
const THIS_PULL: &str = "project = ?1 AND number = ?2";

impl Store {
    /// Whether the queue knows of a later state of `pull`. Deliveries come in any order.
    pub fn is_outdated(&self, pull: &PullHeading) -> Result<bool> {
        let sql = format!("SELECT 1 FROM job WHERE {THIS_PULL} AND heading ->> 'updated_at' > ?3");
        Ok(self.db.prepare_cached(&sql)?.exists(params![pull.id.project.key(), pull.id.number, pull.updated_at])?)
    }
    /// A job whose worker has died reads as waiting.
    pub fn jobs(&self) -> Result<Vec<Job>> {
        self.jobs_where("true")
    }

    fn jobs_where(&self, condition: &str) -> Result<Vec<Job>> {
        let mut select = self.db.prepare_cached(&format!(
            "SELECT id, pull, head, state, ignored, attempts, due_at, detail, run, target, heading, told,
                    project || '#' || number || '@' || head || '>' || target, ({LAST_EVENT})
             FROM job WHERE {condition} ORDER BY due_at, id"
        ))?;
        let jobs = select.query_and_then([], |row| {
            let (id, state) = (row.get(0)?, row.get::<_, String>(3)?.parse().unwrap_or(JobState::Failed));
            let is_abandoned = || File::open(self.job_lock(id)).is_ok_and(|file| file.try_lock_shared().is_ok());
            Ok(Job {
                row: id,
                pull: serde_json::from_str(&row.get::<_, String>(1)?)?,
                head: row.get(2)?,
                target: row.get(9)?,
                state: if state == JobState::Running && is_abandoned() { JobState::Waiting } else { state },
                ignored: row.get(4)?,
                attempts: row.get(5)?,
                due_at: row.get(6)?,
                detail: row.get(7)?,
                run: row.get::<_, Option<String>>(8)?.map(RunId::from),
                heading: row.get::<_, Option<String>>(10)?.and_then(|json| serde_json::from_str(&json).ok()),
                told: row.get(11)?,
                key: row.get(12)?,
                last_event: row.get::<_, Option<String>>(13)?.and_then(|json| serde_json::from_str(&json).ok()),
            })
        })?;
        jobs.collect()
    }

    /// Takes note of a head and its target. A known pair changes nothing; another replaces what was waiting.
    pub fn enqueue(&mut self, pull: &PullHeading, state: JobState, detail: Option<&str>) -> Result<()> {
        let sql = "INSERT INTO job (project, number, pull, head, target, state, detail, due_at) \
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE \
                   SET head = ?4, target = ?5, state = ?6, detail = ?7, due_at = ?8, attempts = 0, run = NULL \
                   WHERE (head, target) != (?4, ?5)";
        let (PullHeading { id, head, target_branch, .. }, state) = (pull, state.to_string());
        let json = serde_json::to_string(id)?;
        let heading = serde_json::to_string(&*crate::redact::Redactor::default().value(pull.clone())?)?;
        self.write(|db| {
            db.execute(sql, params![id.project.key(), id.number, json, head, target_branch, state, detail, now()])?;
            let describe = format!("UPDATE job SET heading = ?3 WHERE {THIS_PULL} AND heading IS NOT ?3");
            Ok(db.execute(&describe, params![id.project.key(), id.number, heading]).map(drop)?)
        })
    }

    /// Has a finished job looked at again in a moment, since people have had their say. No reviewer is run again for that.
    pub fn revisit(&mut self, pull: &PullId) -> Result<()> {
        let sql = format!(
            "UPDATE job SET state = 'waiting', attempts = 0, run = NULL, due_at = ?3 WHERE {THIS_PULL} AND state IN ('running', 'done', 'failed')"
        );
        Ok(self.db.execute(&sql, params![pull.project.key(), pull.number, now() + SETTLING]).map(drop)?)
    }

    /// It is no longer open.
    pub fn retire(&mut self, pull: &PullHeading) -> Result<()> {
        self.note_state(pull)?;
        let sql = format!("DELETE FROM job WHERE {THIS_PULL} AND state != 'running' AND NOT ignored");
        Ok(self.db.execute(&sql, params![pull.id.project.key(), pull.id.number]).map(drop)?)
    }

    pub fn set_told(&mut self, job: &Job, told: &str) -> Result<()> {
        Ok(self.db.execute("UPDATE job SET told = ? WHERE id = ?", params![told, job.row]).map(drop)?)
    }

    /// The job of these projects that has been due the longest.
    pub fn claim(&mut self, projects: &[Project]) -> Result<Option<Claim>> {
        private_folder(&self.folder.join("jobs"))?;
        let is_due = |job: &Job| job.state == JobState::Waiting && !job.ignored && job.due_at <= now();
        let is_meant = |job: &Job| projects.iter().any(|project| project.key() == job.pull.project.key());
        for mut job in
            self.jobs_where("state IN ('waiting', 'running')")?.into_iter().filter(|job| is_due(job) && is_meant(job))
        {
            let path = self.job_lock(job.row);
            let lock = File::create(&path).map_err(at(&path))?;
            // Another process may have finished it since it was read.
            let sql = "UPDATE job SET state = 'running', attempts = attempts + 1 WHERE id = ? AND head = ? AND attempts = ? \
                       AND state IN ('waiting', 'running') AND NOT ignored AND NOT EXISTS (SELECT 1 FROM queue_pause)";
            if lock.try_lock().is_ok() && self.db.execute(sql, params![job.row, job.head, job.attempts])? > 0 {
                job.attempts += 1;
                // Whoever held the lock before may have told the forge since it was read.
                job.told = self.db.query_row("SELECT told FROM job WHERE id = ?", [job.row], |row| row.get(0))?;
                return Ok(Some(Claim { job, _lock: lock }));
            }
        }
        Ok(None)
    }

    /// A newer head that has come meanwhile keeps waiting.
    pub fn finish(&mut self, claim: Claim, Ending { state, detail, run, delay }: Ending) -> Result<()> {
        let sql = "UPDATE job SET state = ?, detail = ?, run = coalesce(?, run), due_at = ? \
                   WHERE id = ? AND head = ? AND target = ? AND state = 'running'";
        let run = run.as_ref().map(RunId::as_str);
        let Job { row, head, target, .. } = &claim.job;
        self.db.execute(sql, params![state.to_string(), detail, run, now() + delay, row, head, target])?;
        Ok(())
    }

    /// Forgets the pull requests of `project` that are no longer open. One that waits may have been opened since the
    /// list was made.
    pub fn keep_only(&mut self, project: &Project, open: &[u32]) -> Result<()> {
        let sql = "DELETE FROM job WHERE project = ? AND state NOT IN ('running', 'waiting') AND NOT ignored AND number NOT IN (SELECT value FROM json_each(?))";
        Ok(self.db.execute(sql, params![project.key(), serde_json::to_string(open)?]).map(drop)?)
    }

    pub fn is_watched(&self, project: &Project) -> Result<bool> {
        Ok(self.db.prepare_cached("SELECT 1 FROM watched WHERE project = ?")?.exists([project.key()])?)
    }

    pub fn set_watched(&mut self, project: &Project) -> Result<()> {
        Ok(self.db.execute("INSERT OR IGNORE INTO watched VALUES (?, ?)", params![project.key(), now()]).map(drop)?)
    }

    pub fn ignore(&mut self, heading @ PullHeading { id: pull, .. }: &PullHeading) -> Result<()> {
        self.enqueue(heading, JobState::Waiting, None)?;
        Ok(self
            .db
            .execute(&format!("UPDATE job SET ignored = 1 WHERE {THIS_PULL}"), params![pull.project.key(), pull.number])
            .map(drop)?)
    }

    /// Queues it, whatever has become of it.
    pub fn retry(&mut self, heading @ PullHeading { id: pull, .. }: &PullHeading) -> Result<()> {
        self.enqueue(heading, JobState::Waiting, None)?;
        let sql = format!(
            "UPDATE job SET ignored = 0, state = iif(state = 'running', state, 'waiting'), attempts = 0, detail = NULL, due_at = 0 WHERE {THIS_PULL}"
        );
        Ok(self.db.execute(&sql, params![pull.project.key(), pull.number]).map(drop)?)
    }

    pub fn is_paused(&self) -> Result<bool> {
        Ok(self.db.query_row("SELECT 1 FROM queue_pause", [], |_| Ok(())).optional()?.is_some())
    }

    pub fn set_paused(&mut self, is_paused: bool) -> Result<()> {
        let sql = if is_paused { "INSERT OR IGNORE INTO queue_pause VALUES (1)" } else { "DELETE FROM queue_pause" };
        Ok(self.db.execute(sql, []).map(drop)?)
    }

    fn job_lock(&self, row: i64) -> std::path::PathBuf {
        self.folder.join("jobs").join(format!("{row}.lock"))
    }
}
