//! The second half of a sync: it writes the status, the approval and the comments to the forge.

use super::{FinishedReview, PlannedSync};
use crate::forge::{self, Submission};
use crate::model::{CommitStatus, PostablePart, Pull, PullId, StatusState, UserError};
use crate::queue::gate::{self, GatePlan};
use crate::queue::watch::{Watcher, summary_to_store, without_secrets};
use crate::review::Review;
use crate::store::{Job, Store, WatchMode};

impl Watcher<'_> {
    /// Carries out the plan, and returns whether there is more to post.
    ///
    /// Each step is tried even if an earlier one failed, and the steps that block a merge go first.
    /// The first error is returned at the end.
    pub(super) fn write(
        &self,
        store: &mut Store,
        id: &PullId,
        planned: &PlannedSync,
    ) -> Result<bool, UserError> {
        let PlannedSync {
            pull,
            commands,
            approvals,
            finished,
            plan,
        } = planned;
        if self.mode == WatchMode::Review {
            return Ok(false);
        }
        let is_gate = self.mode == WatchMode::Gate;
        let reason = &plan.status.description;
        let mut results = Vec::new();
        if is_gate {
            results.push(gate::set_statuses(
                self.forges,
                store,
                &id.project,
                &pull.summary.head,
            ));
            // If the gate may not approve here, an approval by the token's account was given by the
            // person who owns the token, and is not ours to withdraw.
            let is_ours =
                self.may_approve(id) || store.job(id)?.is_some_and(|job| job.record.has_approved);
            if approvals.has_viewer_approved && is_ours && !plan.approves {
                results.push(gate::withdraw_approval(self.forges, store, id, reason));
            }
        }
        results.push(self.answer_commands(store, id, commands));
        let mut has_more_to_post = false;
        if let Some(FinishedReview { review, .. }) = finished {
            match self.post(store, id, pull, review, plan) {
                Ok(has_more) => has_more_to_post = has_more,
                Err(error) => results.push(Err(error)),
            }
            let was_approved = store
                .job(id)?
                .is_some_and(|job| job.record.revision.was_approved);
            if is_gate && plan.approves && !approvals.has_viewer_approved_head && !was_approved {
                results.push(gate::approve(self.forges, store, id, reason));
            }
            if is_gate {
                results.push(gate::request_owner_reviews(
                    self.forges,
                    store,
                    id,
                    review,
                    &plan.escalated_files,
                ));
            }
        }
        for result in results {
            result?;
        }
        Ok(has_more_to_post)
    }

    /// Posts the planned comments, and returns whether there are more to post.
    fn post(
        &self,
        store: &mut Store,
        id: &PullId,
        pull: &Pull,
        review: &Review,
        plan: &GatePlan,
    ) -> Result<bool, UserError> {
        if !plan.comments.is_empty() {
            // From now on, polls check for reactions.
            store.update_job(id, |job| {
                job.record.answers.get_or_insert_default();
            })?;
        }
        let mut parts = plan.comments.clone();
        parts.push(PostablePart::Report);
        let submission = Submission::comment(parts);
        // None of this is a person's draft, so there is nothing to record as sent.
        let posted = forge::post(
            self.forges,
            pull,
            review,
            &submission,
            false,
            &mut Vec::new(),
        )?;
        if !posted.is_empty() || !posted.notices.is_empty() {
            let mut parts = vec![posted.describe()];
            parts.extend_from_slice(&posted.notices);
            let detail = without_secrets(&parts.join("; "));
            (self.print_progress)(&format!("{id} posted {detail}"));
            tracing::info!(pull = %id, detail, "posted");
        }
        Ok(posted.left_over > 0 && !posted.is_empty())
    }

    /// Resets the status to pending and withdraws our approval, after a sync could not read the
    /// pull request. It may have changed, so it must not keep passing. A single failure is
    /// tolerated.
    pub(super) fn reset_status_to_pending(
        &self,
        store: &mut Store,
        claimed: &Job,
    ) -> Result<(), UserError> {
        let id = &claimed.pull;
        if self.mode != WatchMode::Gate {
            return Ok(());
        }
        if let Ok(listed) = self.forges.list_open(&id.project)
            && let Some(pull) = listed.iter().find(|pull| pull.id.number == id.number)
        {
            store.update_job(id, |job| job.update_heading(&summary_to_store(id, pull)))?;
        }
        let Some(job) = store.job(id)? else {
            return Ok(());
        };
        let status = job.record.revision.status.as_ref();
        let state = status.map(|status| status.state);
        // The states that sort after `Pending` are the failing ones, which block the merge anyway.
        let is_blocked_already = state > Some(StatusState::Pending);
        let is_first_failure = state.is_some() && job.record.failing_since.is_none();
        if job.heading.is_none() || is_first_failure || is_blocked_already {
            return Ok(());
        }
        let reason = "waiting: the server cannot read this pull request, and will try again";
        store.update_job(id, |job| {
            job.record.revision.status = Some(CommitStatus::new(StatusState::Pending, reason))
        })?;
        // The approval is withdrawn even if the status cannot be set.
        let status_result = gate::set_statuses(self.forges, store, &id.project, &job.head);
        if job.record.has_approved {
            gate::withdraw_approval(self.forges, store, id, reason)?;
        }
        status_result
    }
}
