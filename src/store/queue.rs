//! The queue of watched pull requests.
//!
//! Whoever looks at a job or reviews it holds a lock file for that, so neither is done twice at
//! once, and the job is free again if they die.

use std::fs::File;
use std::path::PathBuf;

use rusqlite::{Connection, OptionalExtension, Params, Row, params};

use super::job::{Job, JobState, Urgency};
use super::{Result, Store, at, private_folder};
use crate::model::{Project, PullId, RunId, now};

const COLUMNS: &str =
    "id, pull, head, target, state, ignored, attempts, due_at, detail, run, heading, look_due_at,
                       look_is_urgent, announced_head, record";
/// The last event of the latest run of a pull request.
const LAST_EVENT: &str = "
    SELECT json_object('run', run.id, 'seq', seq, 'at', at, 'type', body ->> 'type')
    FROM run JOIN event ON event.run = run.number JOIN content ON content.id = event.content
    WHERE run.number = (
        SELECT max(run.number) FROM repository JOIN series ON repository = repository.id JOIN run ON series = series.id
        WHERE repository.key = ? AND series.key = ?
    ) ORDER BY seq DESC LIMIT 1";

/// A job that this process alone may look at, or alone may review.
pub struct Claim {
    /// As it was when it was claimed.
    pub job: Job,
    _lock: File,
}

impl Store {
    /// The queue as a person is shown it. A job reads as waiting if its worker has died, or if
    /// there is news to look at.
    pub fn jobs(&self) -> Result<Vec<Job>> {
        let mut jobs = select(&self.db, "true ORDER BY due_at, id", [])?;
        let mut last_event = self.db.prepare_cached(LAST_EVENT)?;
        for job in &mut jobs {
            let event: Option<String> = last_event
                .query_row((job.pull.project.key(), job.pull.series()), |row| {
                    row.get(0)
                })
                .optional()?;
            job.last_event = event.map(|json| serde_json::from_str(&json)).transpose()?;
            let is_waiting = if job.state == JobState::Running {
                !self.is_reviewing(job)
            } else {
                job.look_due_at.is_some()
            };
            if is_waiting {
                job.state = JobState::Waiting;
            }
            if let Some(head) = job
                .announced_head
                .as_ref()
                .filter(|_| job.heading.is_none())
            {
                job.head.clone_from(head);
            }
            if job.record.look_error.is_some() {
                job.detail.clone_from(&job.record.look_error);
            }
        }
        Ok(jobs)
    }

    pub fn job(&self, pull: &PullId) -> Result<Option<Job>> {
        find(&self.db, pull)
    }

    pub fn jobs_of(&self, project: &Project) -> Result<Vec<Job>> {
        select(&self.db, "project = ? ORDER BY number", [project.key()])
    }

    /// The open pull requests that have this head, or that a delivery says have it.
    pub fn jobs_with_head(&self, project: &Project, head: &str) -> Result<Vec<Job>> {
        let condition = "project = ?1 AND (head = ?2 OR announced_head = ?2) ORDER BY number";
        let mut jobs = select(&self.db, condition, (project.key(), head))?;
        jobs.retain(|job| !job.record.is_closed || job.announced_head.as_deref() == Some(head));
        Ok(jobs)
    }

    /// Edits the job of `pull` in one transaction, and makes it if there is none. Returns it as it
    /// is then.
    pub fn update_job(&mut self, pull: &PullId, edit: impl FnOnce(&mut Job)) -> Result<Job> {
        self.write(|db| update(db, pull, edit))
    }

    /// Edits several jobs at once, so that a kill leaves all of them edited or none. It also notes
    /// that `project` is watched.
    pub fn update_jobs(
        &mut self,
        project: &Project,
        numbers: &[u32],
        edit: impl Fn(&mut Job),
    ) -> Result<()> {
        self.write(|db| {
            for number in numbers {
                update(db, &project.pull(*number), &edit)?;
            }
            db.execute(
                "INSERT OR IGNORE INTO watched VALUES (?, ?)",
                params![project.key(), now()],
            )?;
            Ok(())
        })
    }

    pub fn is_watched(&self, project: &Project) -> Result<bool> {
        Ok(self
            .db
            .prepare_cached("SELECT 1 FROM watched WHERE project = ?")?
            .exists([project.key()])?)
    }

    /// Notes that something has happened in `pull`, which is said to have this head.
    pub fn announce(&mut self, pull: &PullId, head: Option<String>) -> Result<()> {
        if self.will_be_looked_at(pull, head.as_deref())? {
            return Ok(());
        }
        self.update_job(pull, |job| {
            job.ask_for_look(Urgency::Urgent);
            if head.is_some() {
                job.announced_head = head;
            }
        })?;
        Ok(())
    }

    /// Whether an urgent look is due that has not begun. Most deliveries of a burst then need no
    /// write.
    fn will_be_looked_at(&self, pull: &PullId, head: Option<&str>) -> Result<bool> {
        let is_due = |job: &Job| {
            job.look_is_urgent
                && !job.is_up_to_date()
                && job.look_due_at.is_some_and(|due| due <= now())
                && head.is_none_or(|head| job.announced_head.as_deref() == Some(head))
        };
        let Some(job) = self.job(pull)?.filter(is_due) else {
            return Ok(false);
        };
        if self.is_locked(&format!("look-{}", job.row)) {
            return Ok(false);
        }
        // A look that began too early may have ended just before the lock was tried.
        Ok(self.job(pull)?.is_some_and(|job| is_due(&job)))
    }

    /// The job of these projects whose look has been due the longest.
    pub fn claim_look(&mut self, projects: &[Project]) -> Result<Option<Claim>> {
        let due = {
            let mut select = self.db.prepare_cached(
                "SELECT id, pull FROM job WHERE look_due_at <= ? AND project IN (SELECT value FROM json_each(?))
                 ORDER BY look_is_urgent DESC, look_due_at, id LIMIT 64",
            )?;
            let rows = select.query_map((now(), keys(projects)?), |row| {
                Ok((row.get(0)?, row.get(1)?))
            })?;
            rows.collect::<rusqlite::Result<Vec<(i64, String)>>>()?
        };
        for (row, pull) in due {
            if let Some(claim) = self.lock_for_look(row, &serde_json::from_str(&pull)?)? {
                return Ok(Some(claim));
            }
        }
        Ok(None)
    }

    pub fn claim_look_at(&mut self, job: &Job) -> Result<Option<Claim>> {
        self.lock_for_look(job.row, &job.pull)
    }

    fn lock_for_look(&self, row: i64, pull: &PullId) -> Result<Option<Claim>> {
        let Some(lock) = self.try_lock(&format!("look-{row}"))? else {
            return Ok(None);
        };
        // Whoever held the lock before may have done it since it was read.
        let is_due = |job: &Job| job.row == row && job.look_due_at.is_some_and(|due| due <= now());
        Ok(self
            .job(pull)?
            .filter(is_due)
            .map(|job| Claim { job, _lock: lock }))
    }

    /// Ends a look. Another stays due if one was asked for meanwhile, and else is due at
    /// `again_at`, if that is given.
    pub fn finish_look(
        &mut self,
        claim: Claim,
        again_at: Option<i64>,
        edit: impl FnOnce(&mut Job),
    ) -> Result<()> {
        let is_reviewing = self.is_reviewing(&claim.job);
        let is_removed = self.write(|db| {
            let job = update(db, &claim.job.pull, |job| {
                edit(job);
                if job.record.looks_asked == claim.job.record.looks_asked {
                    job.look_due_at = again_at;
                    job.look_is_urgent &= again_at.is_some();
                }
            })?;
            let is_over =
                job.record.is_closed && job.look_due_at.is_none() && !job.ignored && !is_reviewing;
            if is_over {
                db.execute("DELETE FROM job WHERE id = ?", [job.row])?;
            }
            Ok(is_over)
        })?;
        if is_removed {
            // A job's number is never given out again, so nobody can need these.
            for name in [format!("look-{}", claim.job.row), claim.job.row.to_string()] {
                if let Err(error) = std::fs::remove_file(self.lock_path(&name)) {
                    tracing::debug!(%error, name, "a lock file was not removed");
                }
            }
        }
        Ok(())
    }

    /// The admitted job of these projects whose review has been due the longest.
    pub fn claim_review(&mut self, projects: &[Project]) -> Result<Option<Claim>> {
        if self.is_paused()? {
            return Ok(None);
        }
        let condition =
            "state IN ('waiting', 'running') AND due_at <= ? AND project IN (SELECT value FROM json_each(?))
                         AND record ->> '$.revision.is_admitted' ORDER BY due_at, id";
        for candidate in select(&self.db, condition, (now(), keys(projects)?))? {
            if !may_begin(&candidate) {
                continue;
            }
            let Some(lock) = self.try_lock(&candidate.row.to_string())? else {
                continue;
            };
            let claimed = self.write(|db| {
                // Another process may have finished it since it was read.
                if !find(db, &candidate.pull)?
                    .is_some_and(|job| job.row == candidate.row && may_begin(&job))
                {
                    return Ok(None);
                }
                let job = update(db, &candidate.pull, |job| {
                    job.state = JobState::Running;
                    job.attempts += 1;
                    // If this review brings the process down, the others go first after the
                    // restart.
                    job.due_at = now();
                })?;
                Ok(Some(job))
            })?;
            if let Some(job) = claimed {
                return Ok(Some(Claim { job, _lock: lock }));
            }
        }
        Ok(None)
    }

    /// Ends a review, and asks for a look. `edit` is left out if the review has been dropped
    /// meanwhile, as for a push.
    pub fn finish_review(&mut self, claim: Claim, edit: impl FnOnce(&mut Job)) -> Result<Job> {
        self.update_job(&claim.job.pull, |job| {
            if job.state == JobState::Running {
                edit(job);
            }
            job.ask_for_look(Urgency::Urgent);
        })
    }

    /// Whether a living process is reviewing it.
    pub fn is_reviewing(&self, job: &Job) -> bool {
        self.is_locked(&job.row.to_string())
    }

    fn is_locked(&self, name: &str) -> bool {
        File::open(self.lock_path(name)).is_ok_and(|file| file.try_lock_shared().is_err())
    }

    pub fn is_paused(&self) -> Result<bool> {
        Ok(self
            .db
            .prepare_cached("SELECT 1 FROM queue_pause")?
            .exists([])?)
    }

    /// The status of each job that waits says whether the queue is paused, so those are looked at.
    pub fn set_paused(&mut self, is_paused: bool) -> Result<()> {
        let sql = if is_paused {
            "INSERT OR IGNORE INTO queue_pause VALUES (1)"
        } else {
            "DELETE FROM queue_pause"
        };
        self.write(|db| {
            db.execute(sql, [])?;
            ask_for_looks(db, "state = 'waiting'", [], Urgency::Routine)
        })
    }

    fn try_lock(&self, name: &str) -> Result<Option<File>> {
        private_folder(&self.folder.join("jobs"))?;
        let path = self.lock_path(name);
        let file = File::create(&path).map_err(at(&path))?;
        Ok(file.try_lock().is_ok().then_some(file))
    }

    pub(super) fn lock_path(&self, name: &str) -> PathBuf {
        self.folder.join("jobs").join(format!("{name}.lock"))
    }
}

fn may_begin(job: &Job) -> bool {
    let revision = &job.record.revision;
    matches!(job.state, JobState::Waiting | JobState::Running)
        && revision.is_admitted
        && job.is_up_to_date()
        && (!job.ignored || revision.is_requested)
        && job.due_at <= now()
}

fn keys(projects: &[Project]) -> Result<String> {
    Ok(serde_json::to_string(
        &projects.iter().map(Project::key).collect::<Vec<_>>(),
    )?)
}

fn find(db: &Connection, pull: &PullId) -> Result<Option<Job>> {
    Ok(select(
        db,
        "project = ? AND number = ?",
        (pull.project.key(), pull.number),
    )?
    .pop())
}

fn select(db: &Connection, condition: &str, parameters: impl Params) -> Result<Vec<Job>> {
    db.prepare_cached(&format!("SELECT {COLUMNS} FROM job WHERE {condition}"))?
        .query_and_then(parameters, read)?
        .collect()
}

fn read(row: &Row) -> Result<Job> {
    let pull: PullId = serde_json::from_str(&row.get::<_, String>("pull")?)?;
    let head: String = row.get("head")?;
    let target: String = row.get("target")?;
    let heading: Option<String> = row.get("heading")?;
    Ok(Job {
        row: row.get("id")?,
        key: format!("{}#{}@{head}>{target}", pull.project.key(), pull.number),
        pull,
        head,
        target,
        state: row
            .get::<_, String>("state")?
            .parse()
            .unwrap_or(JobState::Failed),
        ignored: row.get("ignored")?,
        attempts: row.get("attempts")?,
        due_at: row.get("due_at")?,
        detail: row.get("detail")?,
        run: row.get::<_, Option<String>>("run")?.map(RunId::from),
        last_event: None,
        heading: heading
            .map(|json| serde_json::from_str(&json))
            .transpose()?,
        look_due_at: row.get("look_due_at")?,
        look_is_urgent: row.get("look_is_urgent")?,
        announced_head: row.get("announced_head")?,
        record: serde_json::from_str(&row.get::<_, String>("record")?)?,
    })
}

pub(super) fn update(db: &Connection, pull: &PullId, edit: impl FnOnce(&mut Job)) -> Result<Job> {
    let before = match find(db, pull)? {
        Some(job) => job,
        None => {
            let sql = format!(
                "INSERT INTO job (project, number, pull, head, target, state, due_at) VALUES (?, ?, ?, '', '', 'waiting', ?)
                 RETURNING {COLUMNS}"
            );
            let values = (
                pull.project.key(),
                pull.number,
                serde_json::to_string(pull)?,
                now(),
            );
            db.query_row_and_then(&sql, values, read)?
        }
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
            ask_for_looks(
                db,
                others,
                (pull.project.key(), head, job.row),
                Urgency::Urgent,
            )?;
        }
    }
    Ok(job)
}

/// The commits in whose status a job has a say.
fn heads(job: &Job) -> Vec<&str> {
    let mut heads = Vec::from_iter(job.announced_head.as_deref());
    if !job.record.is_closed && !job.head.is_empty() {
        heads.push(&job.head);
    }
    heads
}

pub(super) fn ask_for_looks(
    db: &Connection,
    condition: &str,
    parameters: impl Params,
    urgency: Urgency,
) -> Result<()> {
    for mut job in select(db, condition, parameters)? {
        job.ask_for_look(urgency);
        save(db, &job)?;
    }
    Ok(())
}

fn save(db: &Connection, job: &Job) -> Result<()> {
    let mut save = db.prepare_cached(
        "UPDATE job SET head = ?, target = ?, state = ?, ignored = ?, attempts = ?, due_at = ?, detail = ?, run = ?,
         heading = ?, look_due_at = ?, look_is_urgent = ?, announced_head = ?, record = ? WHERE id = ?",
    )?;
    save.execute(params![
        job.head,
        job.target,
        job.state.to_string(),
        job.ignored,
        job.attempts,
        job.due_at,
        job.detail,
        job.run.as_ref().map(RunId::as_str),
        job.heading
            .as_ref()
            .map(serde_json::to_string)
            .transpose()?,
        job.look_due_at,
        job.look_is_urgent,
        job.announced_head,
        serde_json::to_string(&job.record)?,
        job.row,
    ])?;
    Ok(())
}
