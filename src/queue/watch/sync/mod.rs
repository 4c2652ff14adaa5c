//! A sync of one pull request: it reads what is true now, works out what should be on the forge,
//! and puts that there.
//!
//! It calls no model, and can be repeated or cut short at any point.

mod read;
mod write;

use std::fs::File;

use super::{Watcher, WorkResult, catch_panic, without_secrets};
use crate::config::names_project;
use crate::forge::{Approvals, CommentCommand};
use crate::model::{Pull, PullId, UserError, now_millis};
use crate::queue::gate::GatePlan;
use crate::review::Review;
use crate::store::{Job, JobClaim, RunEntry, Store};

/// The bounds on the retry delay. A failed sync is retried after as long as it has been failing.
const MIN_RETRY_SECONDS: i64 = 5;
const MAX_RETRY_SECONDS: i64 = 300;

/// The finished review of the current head, target and merge base.
struct FinishedReview {
    entry: RunEntry,
    review: Review,
    /// The posting lock, taken before the threads were read. Without it, two concurrent posts would
    /// both find nothing posted, and send duplicates.
    _posting_lock: File,
}

/// What a sync has read and planned, before it writes to the forge.
struct PlannedSync {
    pull: Pull,
    commands: Vec<CommentCommand>,
    approvals: Approvals,
    finished: Option<FinishedReview>,
    plan: GatePlan,
}

impl Watcher<'_> {
    /// Syncs one pull request, if a sync is due.
    pub fn sync_next(&self, store: &mut Store) -> Result<Option<WorkResult>, UserError> {
        let Some(claim) = store.claim_next_sync(&self.projects)? else {
            return Ok(None);
        };
        self.sync(store, claim).map(Some)
    }

    /// Syncs the claimed job, and records how that went. Only a failure of the store is an error.
    pub(super) fn sync(&self, store: &mut Store, claim: JobClaim) -> Result<WorkResult, UserError> {
        match catch_panic(|| self.read_and_write(store, &claim.job)) {
            Ok(has_more_to_post) => {
                let again_at = if has_more_to_post {
                    Some(now_millis())
                } else {
                    None
                };
                store.finish_sync(claim, again_at, |job| {
                    job.record.failing_since = None;
                    job.record.sync_error = None;
                    job.record.synced_at = now_millis();
                    job.record.synced_in_mode = Some(self.mode);
                })?;
                Ok(WorkResult::Succeeded)
            }
            Err(error) => {
                self.schedule_retry(store, claim, &error)?;
                Ok(WorkResult::Failed)
            }
        }
    }

    /// Returns whether there is more to post.
    fn read_and_write(&self, store: &mut Store, claimed: &Job) -> Result<bool, UserError> {
        match self.read(store, claimed) {
            Ok(Some(planned)) => self.write(store, &claimed.pull, &planned),
            Ok(None) => Ok(false),
            Err(error) => {
                if let Err(reset_error) = self.reset_status_to_pending(store, claimed) {
                    tracing::warn!(
                        pull = %claimed.pull,
                        error = %reset_error,
                        "cannot reset the commit status to pending after a failed sync"
                    );
                }
                Err(error)
            }
        }
    }

    fn schedule_retry(
        &self,
        store: &mut Store,
        claim: JobClaim,
        error: &UserError,
    ) -> Result<(), UserError> {
        let pull = claim.job.pull.to_string();
        let detail = without_secrets(&error.to_string());
        let failing_since = claim.job.record.failing_since.unwrap_or_else(now_millis);
        let seconds =
            ((now_millis() - failing_since) / 1000).clamp(MIN_RETRY_SECONDS, MAX_RETRY_SECONDS);
        (self.print_progress)(&format!(
            "{pull} failed (retrying in {seconds} s): {detail}"
        ));
        tracing::warn!(pull, detail, retry_in_seconds = seconds, "failed");
        store.finish_sync(claim, Some(now_millis() + seconds * 1000), |job| {
            job.record.failing_since = Some(failing_since);
            job.record.sync_error = Some(detail);
        })?;
        Ok(())
    }

    /// Whether the settings let the gate approve in the repository of `id`.
    fn may_approve(&self, id: &PullId) -> bool {
        let allowed = &self.config.serve.approve;
        allowed.iter().any(|name| names_project(name, &id.project))
    }
}
