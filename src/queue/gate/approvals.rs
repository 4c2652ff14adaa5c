//! Tracks people's approvals, which can turn a pending status into a success, and gives and
//! withdraws the gate's own approval.

use crate::forge::{ApprovalScope, Approvals, Forges};
use crate::model::{PullId, PullSummary, UserError};
use crate::store::{Job, Store, StoreError, WatchMode};

/// Records which change each new approval was given for. `base` is the current merge base. If the
/// forge does not prove which change was approved, the approval counts only if nothing has changed
/// since the last sync. `job` is in the state that the last sync left.
pub fn record_new_approvals(
    store: &mut Store,
    job: &Job,
    pull: &PullSummary,
    base: Option<&str>,
    approvals: &Approvals,
) -> Result<(), StoreError> {
    let last = job.record.last_read.as_ref();
    let is_retargeted = last.is_some_and(|last| last.target != pull.target_branch);
    let is_unchanged = job.record.synced_in_mode == Some(WatchMode::Gate)
        && last.is_some_and(|last| last.is_of(pull));
    let known_base = job.record.revision.base.as_deref();
    let has_new_base = job.is_of(pull) && known_base.is_some() && known_base != base;
    for approval in &approvals.others {
        let is_certain = match approval.scope {
            ApprovalScope::HeadAndTarget => true,
            ApprovalScope::Head => !is_retargeted,
            ApprovalScope::Unknown => is_unchanged,
        };
        let change = match base {
            Some(base) if is_certain && !has_new_base => Some(change_key(pull, base)),
            _ => None,
        };
        store.record_approval(&job.pull, &approval.id, change.as_deref())?;
    }
    Ok(())
}

/// Returns the key that identifies an approved change: its merge base, head and target branch.
fn change_key(pull: &PullSummary, base: &str) -> String {
    format!("{base}..{} {}", pull.head, pull.target_branch)
}

/// Returns someone other than the author who has write access and has approved the current change,
/// on the forge or in the cockpit.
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
    let current_change = Some(change_key(pull, base));
    for approval in &approvals.others {
        let counts = !approval.by.is_bot
            && !is_author(&approval.by.name)
            && approved_changes.get(&approval.id) == Some(&current_change);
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

/// Gives the gate's own approval, unless the pull request has changed in the meantime.
pub fn approve(
    forges: &Forges,
    store: &mut Store,
    id: &PullId,
    reason: &str,
) -> Result<(), UserError> {
    // Record this first, so that being killed cannot leave an approval that the store does not know
    // about.
    let job = store.update_job(id, |job| job.record.has_approved = true)?;
    let Some(pull) = job.heading else {
        return Ok(());
    };
    let mut is_still_valid = || -> Result<bool, UserError> {
        if !forges.pull_summary(id)?.is_same_change(&pull) {
            store.announce_event(id, None)?;
        }
        Ok(store.job(id)?.is_some_and(|job| job.is_up_to_date()))
    };
    // The forge client calls back right before it writes, after any wait for its turn.
    let mut checked = Ok(false);
    forges.approve(&pull, reason, &mut || {
        checked = is_still_valid();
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
    reason: &str,
) -> Result<(), UserError> {
    let Some(pull) = store.job(id)?.and_then(|job| job.heading) else {
        return Ok(());
    };
    forges.withdraw_approval(&pull, reason)?;
    store.update_job(id, |job| {
        job.record.has_approved = false;
        job.record.revision.was_approved = false;
    })?;
    tracing::info!(pull = %id, head = pull.head, why = reason, "withdrew the approval");
    Ok(())
}
