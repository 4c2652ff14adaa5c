//! Hands out the syncs and the reviews that are due.
//!
//! Whoever syncs or reviews a job holds a lock file for that. So neither is done twice at once, and
//! the job is free again if its process dies.

use std::fs::File;

use super::job::{Job, JobState, Urgency};
use super::job_table;
use crate::model::{Project, PullId, now_millis};
use crate::store::{Result, Store};

/// A job that this process alone may sync, or alone may review.
pub struct JobClaim {
    /// The job as it was when it was claimed.
    pub job: Job,
    _lock: File,
}

impl Store {
    /// Claims the job in these projects whose sync has been due the longest. Urgent syncs go first.
    pub fn claim_next_sync(&mut self, projects: &[Project]) -> Result<Option<JobClaim>> {
        for (row, pull) in self.due_syncs(projects)? {
            if let Some(claim) = self.lock_for_sync(row, &serde_json::from_str(&pull)?)? {
                return Ok(Some(claim));
            }
        }
        Ok(None)
    }

    /// The row, and the pull request as JSON, of the first jobs whose sync is due.
    fn due_syncs(&self, projects: &[Project]) -> Result<Vec<(i64, String)>> {
        let mut select = self.db.prepare_cached(
            "SELECT id, pull FROM job
             WHERE look_due_at <= ? AND project IN (SELECT value FROM json_each(?))
             ORDER BY look_is_urgent DESC, look_due_at, id LIMIT 64",
        )?;
        let parameters = (now_millis(), project_keys_json(projects)?);
        let rows = select.query_and_then(parameters, |row| Ok((row.get(0)?, row.get(1)?)))?;
        rows.collect()
    }

    /// Claims the sync of `job`, if one is due and nobody else has it.
    pub fn claim_sync(&mut self, job: &Job) -> Result<Option<JobClaim>> {
        self.lock_for_sync(job.row, &job.pull)
    }

    fn lock_for_sync(&self, row: i64, pull: &PullId) -> Result<Option<JobClaim>> {
        let Some(lock) = self.try_lock_named(&sync_lock_name(row))? else {
            return Ok(None);
        };
        // Whoever held the lock before may have synced the job since it was read.
        let is_due =
            |job: &Job| job.row == row && job.sync_due_at.is_some_and(|due| due <= now_millis());
        match self.job(pull)? {
            Some(job) if is_due(&job) => Ok(Some(JobClaim { job, _lock: lock })),
            _ => Ok(None),
        }
    }

    /// Ends a sync. If another was requested meanwhile, that stays due. Otherwise the next is due
    /// at `again_at`, if that is given. The job of a closed pull request is removed.
    pub fn finish_sync(
        &mut self,
        claim: JobClaim,
        again_at: Option<i64>,
        edit: impl FnOnce(&mut Job),
    ) -> Result<()> {
        let is_reviewing = self.is_reviewing(&claim.job);
        let is_removed = self.write(|db| {
            let job = job_table::update(db, &claim.job.pull, |job| {
                edit(job);
                if job.record.syncs_requested == claim.job.record.syncs_requested {
                    job.sync_due_at = again_at;
                    job.sync_is_urgent &= again_at.is_some();
                }
            })?;
            let is_finished =
                job.record.is_closed && job.sync_due_at.is_none() && !job.ignored && !is_reviewing;
            if is_finished {
                db.execute("DELETE FROM job WHERE id = ?", [job.row])?;
            }
            Ok(is_finished)
        })?;
        if is_removed {
            // A job's row id is never given out again, so nobody can need its lock files.
            for name in [
                sync_lock_name(claim.job.row),
                review_lock_name(claim.job.row),
            ] {
                if let Err(error) = std::fs::remove_file(self.lock_path(&name)) {
                    tracing::debug!(%error, name, "a lock file was not removed");
                }
            }
        }
        Ok(())
    }

    /// Claims the admitted job of these projects whose review has been due the longest.
    pub fn claim_next_review(&mut self, projects: &[Project]) -> Result<Option<JobClaim>> {
        if self.is_paused()? {
            return Ok(None);
        }
        let condition = "state IN ('waiting', 'running') AND due_at <= ?
                         AND project IN (SELECT value FROM json_each(?))
                         AND record ->> '$.revision.is_admitted' ORDER BY due_at, id";
        let parameters = (now_millis(), project_keys_json(projects)?);
        for candidate in job_table::select(&self.db, condition, parameters)? {
            if !may_begin_review(&candidate) {
                continue;
            }
            let Some(lock) = self.try_lock_named(&review_lock_name(candidate.row))? else {
                continue;
            };
            if let Some(job) = self.begin_review(&candidate)? {
                return Ok(Some(JobClaim { job, _lock: lock }));
            }
        }
        Ok(None)
    }

    /// Sets a job to running. `None` if another process has finished it since `candidate` was read.
    fn begin_review(&mut self, candidate: &Job) -> Result<Option<Job>> {
        self.write(|db| {
            let current = job_table::find(db, &candidate.pull)?;
            if !current.is_some_and(|job| job.row == candidate.row && may_begin_review(&job)) {
                return Ok(None);
            }
            let job = job_table::update(db, &candidate.pull, |job| {
                job.state = JobState::Running;
                job.attempts += 1;
                // If this review crashes the process, the other jobs go first after the restart.
                job.due_at = now_millis();
            })?;
            Ok(Some(job))
        })
    }

    /// Ends a review, and requests a sync. `edit` is skipped if the review has been discarded
    /// meanwhile, as after a push.
    pub fn finish_review(&mut self, claim: JobClaim, edit: impl FnOnce(&mut Job)) -> Result<Job> {
        self.update_job(&claim.job.pull, |job| {
            if job.state == JobState::Running {
                edit(job);
            }
            job.request_sync(Urgency::Urgent);
        })
    }

    /// Whether a living process is reviewing `job`.
    pub(super) fn is_reviewing(&self, job: &Job) -> bool {
        self.is_locked(&review_lock_name(job.row))
    }

    /// Whether a living process is syncing `job`.
    pub(super) fn is_syncing(&self, job: &Job) -> bool {
        self.is_locked(&sync_lock_name(job.row))
    }
}

fn sync_lock_name(row: i64) -> String {
    format!("look-{row}")
}

fn review_lock_name(row: i64) -> String {
    row.to_string()
}

fn may_begin_review(job: &Job) -> bool {
    let revision = &job.record.revision;
    matches!(job.state, JobState::Waiting | JobState::Running)
        && revision.is_admitted
        && job.is_up_to_date()
        && (!job.ignored || revision.is_requested)
        && job.due_at <= now_millis()
}

fn project_keys_json(projects: &[Project]) -> Result<String> {
    let keys: Vec<_> = projects.iter().map(Project::key).collect();
    Ok(serde_json::to_string(&keys)?)
}
