//! Sets the status of a commit. A forge keeps a status with the commit, so all pull requests with
//! that head share it.

use std::cmp::Reverse;

use crate::forge::Forges;
use crate::model::{CommitStatus, Project, PullHeading, StatusState, UserError};
use crate::store::{Job, Store};

/// GitHub takes 1,000 statuses for a commit. The last one that it takes must not be a success.
const MAX_WRITES: u32 = 900;

/// Gives `head` the worst status of the open pull requests that have it, unless the forge has that
/// already.
pub fn set_statuses(
    forges: &Forges,
    store: &mut Store,
    project: &Project,
    head: &str,
) -> Result<(), UserError> {
    let _alone = store.lock_status(head)?;
    let jobs = store.jobs_with_head(project, head)?;
    let Some(mut status) = worst_status(&jobs, head) else {
        return Ok(());
    };
    if store.status_writes(project, head)? >= MAX_WRITES {
        status = CommitStatus::new(
            StatusState::Error,
            "this commit has had too many statuses; push a new one",
        );
    }
    // On GitLab each has a place of its own, and one that cannot be written must not hold back the
    // others.
    let mut result = Ok(());
    for pull in jobs
        .iter()
        .filter(|job| job.head == head)
        .filter_map(|job| job.heading.as_ref())
    {
        result = result.and(set_status(forges, store, pull, &status));
    }
    result
}

fn set_status(
    forges: &Forges,
    store: &mut Store,
    pull: &PullHeading,
    status: &CommitStatus,
) -> Result<(), UserError> {
    let project = &pull.id.project;
    let head = &pull.head;
    let place = forges.status_place(pull)?;
    if store.status_set(project, head, &place)?.as_ref() == Some(status) {
        return Ok(());
    }
    store.forget_status(project, head, Some(&place))?;
    let mut checked = Ok(true);
    let is_set = forges.set_status(pull, status, &mut || {
        if status.state == StatusState::Success {
            checked = is_success_still_right(forges, store, project, head);
        }
        checked == Ok(true)
    })?;
    checked?;
    if is_set {
        store.note_status(project, head, &place, status)?;
        tracing::info!(pull = %pull.id, head, state = %status.state, description = status.description, "set the status");
    }
    Ok(())
}

/// None while it has to stay as it is, since it would be a success, and there is news that no look
/// has followed yet.
fn worst_status(jobs: &[Job], head: &str) -> Option<CommitStatus> {
    let status_of = |job: &Job| match &job.record.revision.status {
        Some(status) if job.head == head => status.clone(),
        _ => CommitStatus::new(
            StatusState::Pending,
            "waiting: the server has not looked at it yet",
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
        status.description = format!("{} has this head: {}", worst.pull, status.description);
    }
    Some(status)
}

/// Asked after the wait for a turn to write. A delivery may have come meanwhile, or may have been
/// lost.
fn is_success_still_right(
    forges: &Forges,
    store: &mut Store,
    project: &Project,
    head: &str,
) -> Result<bool, UserError> {
    for pull in forges.list_open(project)? {
        let id = project.pull(pull.id.number);
        if pull.head == head
            && !store
                .job(&id)?
                .is_some_and(|job| job.is_of(&pull) && !job.record.is_closed)
        {
            store.announce(&id, Some(pull.head))?;
        }
    }
    let status = worst_status(&store.jobs_with_head(project, head)?, head);
    Ok(status.is_some_and(|status| status.state == StatusState::Success))
}
