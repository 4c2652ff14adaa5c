//! Reads and edits jobs, and pauses the queue.

use rusqlite::{OptionalExtension, params};

use super::job::{Job, JobState, Urgency};
use super::job_table;
use crate::model::{Project, PullId, now_millis};
use crate::store::{Result, Store};

/// The last event of the latest run of a pull request.
const LAST_EVENT: &str = "
    SELECT json_object('run', run.id, 'seq', seq, 'at', at, 'type', body ->> 'type')
    FROM run JOIN event ON event.run = run.number JOIN content ON content.id = event.content
    WHERE run.number = (
        SELECT max(run.number) FROM repository
        JOIN series ON repository = repository.id JOIN run ON series = series.id
        WHERE repository.key = ? AND series.key = ?
    ) ORDER BY seq DESC LIMIT 1";

impl Store {
    /// The queue as it is shown to a person. A job reads as waiting if the process that was
    /// reviewing it has died, or if a sync is due.
    pub fn jobs(&self) -> Result<Vec<Job>> {
        let mut jobs = job_table::select(&self.db, "true ORDER BY due_at, id", [])?;
        let mut last_event = self.db.prepare_cached(LAST_EVENT)?;
        for job in &mut jobs {
            let keys = (job.pull.project.key(), job.pull.series());
            let event: Option<String> = last_event.query_row(keys, |row| row.get(0)).optional()?;
            if let Some(event) = event {
                job.last_event = Some(serde_json::from_str(&event)?);
            }
            let is_waiting = if job.state == JobState::Running {
                !self.is_reviewing(job)
            } else {
                job.sync_due_at.is_some()
            };
            if is_waiting {
                job.state = JobState::Waiting;
            }
            if job.heading.is_none()
                && let Some(head) = &job.announced_head
            {
                job.head.clone_from(head);
            }
            if job.record.sync_error.is_some() {
                job.detail.clone_from(&job.record.sync_error);
            }
        }
        Ok(jobs)
    }

    pub fn job(&self, pull: &PullId) -> Result<Option<Job>> {
        job_table::find(&self.db, pull)
    }

    pub fn jobs_of(&self, project: &Project) -> Result<Vec<Job>> {
        job_table::select(&self.db, "project = ? ORDER BY number", [project.key()])
    }

    /// The open pull requests that have this head, or that a delivery says have it.
    pub fn jobs_with_head(&self, project: &Project, head: &str) -> Result<Vec<Job>> {
        let condition = "project = ?1 AND (head = ?2 OR announced_head = ?2) ORDER BY number";
        let mut jobs = job_table::select(&self.db, condition, (project.key(), head))?;
        jobs.retain(|job| !job.record.is_closed || job.announced_head.as_deref() == Some(head));
        Ok(jobs)
    }

    /// Edits the job of `pull` in one transaction, and creates it if there is none. Returns the
    /// edited job.
    pub fn update_job(&mut self, pull: &PullId, edit: impl FnOnce(&mut Job)) -> Result<Job> {
        self.write(|db| job_table::update(db, pull, edit))
    }

    /// Edits several jobs at once, so that a kill leaves all of them edited or none. It also
    /// records that `project` is watched.
    pub fn update_jobs(
        &mut self,
        project: &Project,
        numbers: &[u32],
        edit: impl Fn(&mut Job),
    ) -> Result<()> {
        self.write(|db| {
            for number in numbers {
                job_table::update(db, &project.pull(*number), &edit)?;
            }
            db.execute(
                "INSERT OR IGNORE INTO watched VALUES (?, ?)",
                params![project.key(), now_millis()],
            )?;
            Ok(())
        })
    }

    pub fn is_watched(&self, project: &Project) -> Result<bool> {
        self.exists("SELECT 1 FROM watched WHERE project = ?", [project.key()])
    }

    /// Records that something has happened in `pull`, which is said to have this head, and
    /// requests a sync.
    pub fn announce_event(&mut self, pull: &PullId, head: Option<String>) -> Result<()> {
        if self.is_sync_pending(pull, head.as_deref())? {
            return Ok(());
        }
        self.update_job(pull, |job| {
            job.request_sync(Urgency::Urgent);
            if head.is_some() {
                job.announced_head = head;
            }
        })?;
        Ok(())
    }

    /// Whether an urgent sync is due that has not begun. Most deliveries of a burst then need no
    /// write.
    fn is_sync_pending(&self, pull: &PullId, head: Option<&str>) -> Result<bool> {
        let is_due = |job: &Job| {
            job.sync_is_urgent
                && !job.is_up_to_date()
                && job.sync_due_at.is_some_and(|due| due <= now_millis())
                && head.is_none_or(|head| job.announced_head.as_deref() == Some(head))
        };
        let Some(job) = self.job(pull)?.filter(is_due) else {
            return Ok(false);
        };
        if self.is_syncing(&job) {
            return Ok(false);
        }
        // A sync that began too early may have ended just before the lock was tried.
        Ok(self.job(pull)?.is_some_and(|job| is_due(&job)))
    }

    pub fn is_paused(&self) -> Result<bool> {
        self.exists("SELECT 1 FROM queue_pause", [])
    }

    /// Pauses or resumes the queue. Waiting jobs are then synced, because their commit status says
    /// whether the queue is paused.
    pub fn set_paused(&mut self, is_paused: bool) -> Result<()> {
        let sql = if is_paused {
            "INSERT OR IGNORE INTO queue_pause VALUES (1)"
        } else {
            "DELETE FROM queue_pause"
        };
        self.write(|db| {
            db.execute(sql, [])?;
            job_table::request_syncs(db, "state = 'waiting'", [], Urgency::Routine)
        })
    }
}
