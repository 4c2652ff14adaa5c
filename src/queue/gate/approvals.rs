//! People's approvals, which can let a pending status pass, and the gate's own.

use crate::forge::{ApprovalScope, Approvals, Forges};
use crate::model::{PullHeading, PullId, UserError};
use crate::store::{Duty, Job, Store, StoreError};

/// Ties each approval that is new to the change that it was given to, whose merge base is `base`.
/// Where the forge does not prove which that was, it counts only if the change has stayed the same
/// since the last look. `job` is as that left it.
pub fn note_new_approvals(
    store: &mut Store,
    job: &Job,
    pull: &PullHeading,
    base: Option<&str>,
    approvals: &Approvals,
) -> Result<(), StoreError> {
    let last = job.record.last_read.as_ref();
    let is_retargeted = last.is_some_and(|last| last.target != pull.target_branch);
    let is_same =
        job.record.looked_as == Some(Duty::Gate) && last.is_some_and(|last| last.is_of(pull));
    let has_new_base = job.is_of(pull)
        && job
            .record
            .revision
            .base
            .as_deref()
            .is_some_and(|known| Some(known) != base);
    for approval in &approvals.others {
        let is_sure = match approval.scope {
            ApprovalScope::HeadAndTarget => true,
            ApprovalScope::Head => !is_retargeted,
            ApprovalScope::Unknown => is_same,
        };
        let change = base
            .filter(|_| is_sure && !has_new_base)
            .map(|base| name_of_change(pull, base));
        store.note_approval(&job.pull, &approval.id, change.as_deref())?;
    }
    Ok(())
}

fn name_of_change(pull: &PullHeading, base: &str) -> String {
    format!("{base}..{} {}", pull.head, pull.target_branch)
}

/// A person with write access, not the author, who has approved the present change on the forge or
/// in the cockpit.
pub fn find_approver(
    forges: &Forges,
    store: &Store,
    job: &Job,
    base: &str,
    approvals: &Approvals,
) -> Result<Option<String>, UserError> {
    let Some(pull) = &job.heading else {
        return Ok(None);
    };
    let is_author = |login: &str| login.eq_ignore_ascii_case(&pull.author);
    let approved_changes = store.approved_changes(&job.pull)?;
    let present_change = Some(name_of_change(pull, base));
    for approval in &approvals.others {
        let counts = !approval.by.is_bot
            && !is_author(&approval.by.name)
            && approved_changes.get(&approval.id) == Some(&present_change);
        if counts && forges.can_write(&pull.id.project, &approval.by)? {
            return Ok(Some(approval.by.name.clone()));
        }
    }
    for login in &job.record.revision.cockpit_approvals {
        if !is_author(login) && forges.login_can_write(&pull.id.project, login)? {
            return Ok(Some(login.clone()));
        }
    }
    Ok(None)
}

pub fn approve(
    forges: &Forges,
    store: &mut Store,
    id: &PullId,
    why: &str,
) -> Result<(), UserError> {
    // Noted first, so that no kill leaves an approval that the store does not know of.
    let Some(pull) = store
        .update_job(id, |job| job.record.has_approved = true)?
        .heading
    else {
        return Ok(());
    };
    let mut is_still_right = || -> Result<bool, UserError> {
        if !forges.heading(id)?.is_same_change(&pull) {
            store.announce(id, None)?;
        }
        Ok(store.job(id)?.is_some_and(|job| job.is_up_to_date()))
    };
    let mut checked = Ok(false);
    forges.approve(&pull, why, &mut || {
        checked = is_still_right();
        checked == Ok(true)
    })?;
    if checked? {
        store.update_job(id, |job| {
            job.record.revision.was_approved = job.is_of(&pull)
        })?;
        tracing::info!(pull = %id, head = pull.head, "approved");
    }
    Ok(())
}

pub fn withdraw_approval(
    forges: &Forges,
    store: &mut Store,
    id: &PullId,
    why: &str,
) -> Result<(), UserError> {
    let Some(pull) = store.job(id)?.and_then(|job| job.heading) else {
        return Ok(());
    };
    forges.withdraw_approval(&pull, why)?;
    store.update_job(id, |job| {
        job.record.has_approved = false;
        job.record.revision.was_approved = false;
    })?;
    tracing::info!(pull = %id, head = pull.head, why, "withdrew the approval");
    Ok(())
}
