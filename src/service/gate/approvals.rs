//! People's approvals, which can let a pending status pass, and the gate's own.

use crate::contract::{PullHeading, PullId, UserError};
use crate::forge::{ApprovalScope, Approvals, Forges};
use crate::store::{Duty, Job, Store};

/// Where the forge does not prove what was approved, an approval counts only if it turned up while the head and the
/// target stayed the same. `job` is as it was before `pull` was read.
pub fn note_outdated_approvals(job: &mut Job, pull: &PullHeading, approvals: &Approvals) {
    let is_first_look = job.record.looked_as != Some(Duty::Gate);
    let is_retargeted = !job.target.is_empty() && job.target != pull.target_branch;
    let has_changed = is_first_look || !job.is_of(pull);
    let outdated = &mut job.record.outdated_approvals;
    outdated.retain(|id| approvals.others.iter().any(|approval| approval.id == *id));
    for approval in &approvals.others {
        let is_in_doubt = match approval.scope {
            ApprovalScope::HeadAndTarget => false,
            ApprovalScope::Head => is_retargeted,
            ApprovalScope::Unknown => has_changed,
        };
        if is_in_doubt {
            outdated.insert(approval.id.clone());
        }
    }
}

/// A person with write access, not the author, who has approved the present change on the forge or in the cockpit.
pub fn find_approver(forges: &Forges, job: &Job, approvals: &Approvals) -> Result<Option<String>, UserError> {
    let Some(pull) = &job.heading else { return Ok(None) };
    let is_author = |login: &str| login.eq_ignore_ascii_case(&pull.author);
    for approval in &approvals.others {
        let counts = !approval.by.is_bot
            && !is_author(&approval.by.name)
            && !job.record.outdated_approvals.contains(&approval.id);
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

pub fn approve(forges: &Forges, store: &mut Store, id: &PullId, why: &str) -> Result<(), UserError> {
    // Noted first, so that no kill leaves an approval that the store does not know of.
    let Some(pull) = store.update_job(id, |job| job.record.has_approved = true)?.heading else { return Ok(()) };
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
        tracing::info!(pull = %id, head = pull.head, "approved");
    }
    Ok(())
}

pub fn withdraw_approval(forges: &Forges, store: &mut Store, id: &PullId, why: &str) -> Result<(), UserError> {
    let Some(pull) = store.job(id)?.and_then(|job| job.heading) else { return Ok(()) };
    forges.withdraw_approval(&pull, why)?;
    store.update_job(id, |job| job.record.has_approved = false)?;
    tracing::info!(pull = %id, head = pull.head, why, "withdrew the approval");
    Ok(())
}
