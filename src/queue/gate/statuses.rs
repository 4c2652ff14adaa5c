//! Sets the status of a commit. A forge keeps a status with the commit, so all pull requests with
//! that head share it.

use std::cmp::Reverse;

use crate::forge::Forges;
use crate::model::{CommitStatus, Project, PullSummary, StatusState, UserError};
use crate::store::{Job, Store};

/// How many statuses we set on one commit. GitHub accepts only 1,000, and a commit must not get
/// stuck with a success that can no longer be withdrawn.
const MAX_WRITES: u32 = 900;

/// Sets the status of `head` to the worst status among the open pull requests with that head.
/// Nothing is sent if the forge already has that status.
pub fn set_statuses(
    forges: &Forges,
    store: &mut Store,
    project: &Project,
    head: &str,
) -> Result<(), UserError> {
    let _lock = store.lock_status(head)?;
    let jobs = store.jobs_with_head(project, head)?;
    let Some(mut status) = worst_status(&jobs, head) else {
        return Ok(());
    };
    if store.status_writes(project, head)? >= MAX_WRITES {
        status = CommitStatus::new(
            StatusState::Error,
            "this commit has reached the limit on status updates; push a new commit",
        );
    }
    // On GitLab each pull request has its own pipeline, and one that cannot be written must not
    // hold back the others.
    let mut result = Ok(());
    for job in &jobs {
        if job.head == head
            && let Some(pull) = &job.heading
        {
            let written = set_status(forges, store, pull, &status);
            result = result.and(written);
        }
    }
    result
}

fn set_status(
    forges: &Forges,
    store: &mut Store,
    pull: &PullSummary,
    status: &CommitStatus,
) -> Result<(), UserError> {
    let project = &pull.id.project;
    let head = &pull.head;
    let place = forges.status_destination(pull)?;
    if store.known_status(project, head, &place)?.as_ref() == Some(status) {
        return Ok(());
    }
    store.forget_status(project, head, Some(&place))?;
    // The forge client calls back right before it writes, after any wait for its turn.
    let mut checked = Ok(true);
    let is_set = forges.set_status(pull, status, &mut || {
        if status.state == StatusState::Success {
            checked = is_success_still_valid(forges, store, project, head);
        }
        checked == Ok(true)
    })?;
    checked?;
    if is_set {
        store.record_status(project, head, &place, status)?;
        tracing::info!(
            pull = %pull.id,
            head,
            state = %status.state,
            description = status.description,
            "set the status"
        );
    }
    Ok(())
}

/// The worst status among `jobs`. None if the commit's status has to stay as it is for now: it
/// would be a success, but one of the jobs has an event that no sync has handled yet.
fn worst_status(jobs: &[Job], head: &str) -> Option<CommitStatus> {
    let status_of = |job: &Job| match &job.record.revision.status {
        Some(status) if job.head == head => status.clone(),
        _ => CommitStatus::new(
            StatusState::Pending,
            "waiting: the server has not checked this commit yet",
        ),
    };
    let worst = jobs
        .iter()
        .max_by_key(|job| (status_of(job).state, Reverse(job.pull.number)))?;
    let mut status = status_of(worst);
    if status.state == StatusState::Success && !jobs.iter().all(Job::is_up_to_date) {
        return None;
    }
    if jobs.len() > 1 {
        status.description = format!("{} has the same commit: {}", worst.pull, status.description);
    }
    Some(status)
}

/// Checks again whether `head` should pass, just before the success is written. A webhook may have
/// arrived or been lost while the write waited for its turn.
fn is_success_still_valid(
    forges: &Forges,
    store: &mut Store,
    project: &Project,
    head: &str,
) -> Result<bool, UserError> {
    for pull in forges.list_open(project)? {
        if pull.head != head {
            continue;
        }
        let id = project.pull(pull.id.number);
        let job = store.job(&id)?;
        let is_known = job.is_some_and(|job| job.is_of(&pull) && !job.record.is_closed);
        if !is_known {
            store.announce_event(&id, Some(pull.head))?;
        }
    }
    let status = worst_status(&store.jobs_with_head(project, head)?, head);
    Ok(status.is_some_and(|status| status.state == StatusState::Success))
}
