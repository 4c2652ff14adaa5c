//! The first half of a sync: it brings the job up to date with the forge, and plans what to write.

use super::{FinishedReview, PlannedSync};
use crate::engine;
use crate::forge::{self, Approvals, CommentCommand, ForgeError};
use crate::model::{Pull, PullId, PullState, UserError};
use crate::queue::gate::{self, GateFacts, GatePlan, ReviewProgress};
use crate::queue::watch::admission::{self, SkipReason};
use crate::queue::watch::{Watcher, summary_to_store};
use crate::review::Review;
use crate::store::{HeadAndTarget, Job, JobState, Store, StoreError, WatchMode};

impl Watcher<'_> {
    /// Updates the job from the forge, and plans the writes. `claimed` is the job as it was when
    /// the sync began. Returns None if the pull request is no longer open.
    pub(super) fn read(
        &self,
        store: &mut Store,
        claimed: &Job,
    ) -> Result<Option<PlannedSync>, UserError> {
        let id = &claimed.pull;
        // Read the commands before the head, so that no command is applied to an older head than
        // its author saw. An error here is returned only after the job's summary is updated.
        let commands = self.forges.unanswered_commands(id);
        let Some(mut pull) = self.read_open_pull(store, id)? else {
            store.update_job(id, |job| {
                job.record.is_closed = true;
                job.record.revision.is_admitted = false;
                job.record.revision.status = None;
                mark_handled(job, claimed);
            })?;
            return Ok(None);
        };
        store.update_job(id, |job| {
            job.update_heading(&summary_to_store(id, &pull.summary))
        })?;
        let commands = commands?;
        let is_gate = self.mode == WatchMode::Gate;
        let approvals = if is_gate {
            self.read_approvals(store, claimed, &mut pull)?
        } else {
            Approvals::default()
        };
        self.apply_requests(store, claimed, &pull, &commands)?;

        let finished = if self.mode >= WatchMode::Post {
            self.finished_review(store, id, &mut pull)?
        } else {
            None
        };
        let Some(job) = store.job(id)? else {
            return Ok(None);
        };
        let skip_reason = self.skip_reason(&job, &pull.summary)?;
        let plan = self.plan(
            store,
            &job,
            skip_reason.as_ref(),
            finished.as_ref(),
            &approvals,
        )?;
        let admitted = store.update_job(id, |job| {
            admission::admit(job, skip_reason.as_ref());
            if is_gate {
                job.record.revision.status = Some(plan.status.clone());
                job.record.revision.depends_on_people = plan.depends_on_people;
            }
            if let Some(finished) = &finished {
                job.record
                    .revision
                    .base
                    .clone_from(&finished.review.info.base);
                job.record.answers = forge::hash_team_answers(&pull.threads);
            }
            mark_handled(job, claimed);
        })?;
        if let Some(reason) = skip_reason
            && admitted.detail != job.detail
        {
            (self.print_progress)(&format!(
                "{id} skipped: {reason}; to review it, run `swisscheese watch retry {}`",
                id.number
            ));
            tracing::info!(pull = %id, head = job.head, %reason, "held back");
        }
        Ok(Some(PlannedSync {
            pull,
            commands,
            approvals,
            finished,
            plan,
        }))
    }

    /// Applies what people have asked for: the commands in comments, and a request that was left in
    /// the job before this sync began.
    fn apply_requests(
        &self,
        store: &mut Store,
        claimed: &Job,
        pull: &Pull,
        commands: &[CommentCommand],
    ) -> Result<(), UserError> {
        let last_read = claimed.record.last_read.as_ref();
        let has_new_head = last_read.is_some_and(|last| last.head != pull.summary.head);
        let is_head_in_doubt = has_new_head && pull.summary.may_be_from_stranger;
        self.run_commands(store, &claimed.pull, commands, is_head_in_doubt)?;
        store.update_job(&claimed.pull, |job| {
            job.record.last_read = Some(HeadAndTarget {
                head: job.head.clone(),
                target: job.target.clone(),
            });
            if claimed.record.request.is_some()
                && let Some(request) = job.record.request.take()
            {
                admission::grant(job, request);
            }
        })?;
        Ok(())
    }

    /// Reads the approvals from the forge, and records which change each new one is for.
    fn read_approvals(
        &self,
        store: &mut Store,
        claimed: &Job,
        pull: &mut Pull,
    ) -> Result<Approvals, UserError> {
        let approvals = self.forges.approvals(&pull.summary)?;
        let known = store.approved_changes(&claimed.pull)?;
        let has_new = approvals
            .others
            .iter()
            .any(|approval| !known.contains_key(&approval.id));
        if has_new {
            let base = self.merge_base(pull)?;
            gate::record_new_approvals(store, claimed, &pull.summary, base.as_deref(), &approvals)?;
        }
        Ok(approvals)
    }

    /// Reads the pull request from the forge. None if it is no longer open.
    fn read_open_pull(&self, store: &Store, id: &PullId) -> Result<Option<Pull>, UserError> {
        let pull = match self.forges.pull(id) {
            Ok(pull) => pull,
            // Treat the pull request as deleted, unless it is still listed as open.
            Err(error @ ForgeError::NotFound { .. }) => {
                let open = self.forges.list_open(&id.project)?;
                if open.iter().any(|pull| pull.id.number == id.number) {
                    return Err(error.into());
                }
                return Ok(None);
            }
            Err(error) => return Err(error.into()),
        };
        store.record_pull_state(&pull.summary)?;
        if pull.summary.state == PullState::Open {
            Ok(Some(pull))
        } else {
            Ok(None)
        }
    }

    /// Returns the job's review with the team's answers imported. None unless the review is
    /// finished and matches the current state of the pull request. Also loads the threads of
    /// `pull`.
    fn finished_review(
        &self,
        store: &mut Store,
        id: &PullId,
        pull: &mut Pull,
    ) -> Result<Option<FinishedReview>, UserError> {
        let Some(Job {
            run: Some(run),
            state,
            ..
        }) = store.job(id)?
        else {
            return Ok(None);
        };
        let entry = match store.run(Some(run.as_str())) {
            Err(StoreError::Pruned(_) | StoreError::UnknownRun(_)) => {
                store.update_job(id, Job::discard_review)?;
                return Ok(None);
            }
            entry => entry?,
        };
        if !matches!(state, JobState::Done | JobState::Failed) {
            return Ok(None);
        }
        let posting_lock = store.lock_posting(entry.series)?;
        let is_gate = self.mode == WatchMode::Gate;
        let mut gate_store = Store::open(&self.folders.data)?.for_gate(is_gate);
        if is_gate {
            gate::check_access(self.forges, &mut gate_store, &entry, &id.project)?;
        }
        let review = gate_store.review(&entry)?;
        let is_of_pull = review
            .info
            .pull
            .as_ref()
            .is_some_and(|reviewed| reviewed.summary.is_same_change(&pull.summary));
        if !is_of_pull || (is_gate && !self.has_same_base(pull, &review)?) {
            store.update_job(id, |job| {
                job.discard_review();
                job.record.revision.status = None;
                job.record.revision.cockpit_approvals.clear();
            })?;
            return Ok(None);
        }
        *pull = self.forges.with_threads(pull.clone())?;
        let review = engine::import_threads(&mut gate_store, &entry, review, pull)?;
        Ok(Some(FinishedReview {
            entry,
            review,
            _posting_lock: posting_lock,
        }))
    }

    /// Whether `pull` still has the merge base that was reviewed. The same head gives a different
    /// diff if the target branch is reset, or if some of the commits are merged into it.
    fn has_same_base(&self, pull: &mut Pull, review: &Review) -> Result<bool, ForgeError> {
        let had_several = review
            .info
            .pull
            .as_ref()
            .is_some_and(|reviewed| reviewed.has_several_merge_bases);
        Ok(self.merge_base(pull)? == review.info.base
            && pull.has_several_merge_bases == had_several)
    }

    fn merge_base(&self, pull: &mut Pull) -> Result<Option<String>, ForgeError> {
        match self.forges.merge_base(pull, self.cwd) {
            Err(ForgeError::NoMergeBase(_)) => Ok(None),
            base => base.map(Some),
        }
    }

    /// Gathers the facts for the gate, and asks it what should be on the forge.
    fn plan(
        &self,
        store: &Store,
        job: &Job,
        skip_reason: Option<&SkipReason>,
        finished: Option<&FinishedReview>,
        approvals: &Approvals,
    ) -> Result<GatePlan, UserError> {
        let progress = match (finished, skip_reason) {
            (Some(finished), _) => ReviewProgress::Reviewed(&finished.review),
            _ if job.ignored && !job.record.revision.is_requested => ReviewProgress::PullPaused,
            (_, Some(skip_reason)) => ReviewProgress::Held(skip_reason.to_string()),
            _ if job.state == JobState::Failed => ReviewProgress::GaveUp,
            _ if job.state != JobState::Running && store.is_paused()? => {
                ReviewProgress::QueuePaused
            }
            _ if job.record.revision.failures > 0 => ReviewProgress::Retrying,
            _ => ReviewProgress::Queued,
        };
        let may_approve = self.may_approve(&job.pull);
        let mut facts = GateFacts {
            progress,
            may_approve,
            approver: None,
            has_marks: false,
            with_all_marks: None,
        };
        if let Some(finished) = finished
            && self.mode == WatchMode::Gate
        {
            let base = finished.review.info.base.as_deref().unwrap_or_default();
            facts.approver = gate::find_approver(self.forges, store, job, base, approvals)?;
            facts.has_marks = !store.annotator_logins(finished.entry.series)?.is_empty();
            if facts.has_marks {
                facts.with_all_marks = Some(store.review(&finished.entry)?.outcome().decision);
            }
        }
        Ok(gate::plan(&facts))
    }
}

/// Records that this sync has handled every event that arrived before it began.
fn mark_handled(job: &mut Job, claimed: &Job) {
    job.record.syncs_handled = claimed.record.syncs_requested;
    if job.is_up_to_date() {
        job.announced_head = None;
    }
}
