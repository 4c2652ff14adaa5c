//! A look at one pull request: it reads what is true now, works out what should be on the forge,
//! and puts that there.
//!
//! It calls no model, and can be repeated or cut short at any point.

use std::fs::File;

use super::admission::{self, Hold};
use super::{Watcher, Worked, catch_panic, heading_to_store, without_secrets};
use crate::config::names_project;
use crate::engine;
use crate::forge::{self, Approvals, ForgeError, GivenCommand, Submission};
use crate::model::{CommitStatus, Pull, PullId, PullState, StatusState, UserError, Verdict, now};
use crate::queue::gate::{self, Facts, Plan, Progress};
use crate::review::Review;
use crate::store::{Claim, Duty, HeadAndTarget, Job, JobState, RunEntry, Store, StoreError};

/// A look that has failed is tried again after as long as it has been failing, within these bounds.
const MIN_RETRY_SECONDS: i64 = 5;
const MAX_RETRY_SECONDS: i64 = 300;

/// The finished review of the present head, target and merge base.
struct Evidence {
    entry: RunEntry,
    review: Review,
    /// Held from before the threads were read. Two posts at once would each find nothing posted
    /// yet.
    _posting: File,
}

/// What a look has found, before it writes to the forge.
struct Findings {
    pull: Pull,
    commands: Vec<GivenCommand>,
    approvals: Approvals,
    evidence: Option<Evidence>,
    plan: Plan,
}

impl Watcher<'_> {
    /// Looks at one pull request, if a look is due.
    pub fn look_next(&self, store: &mut Store) -> Result<Option<Worked>, UserError> {
        let Some(claim) = store.claim_look(&self.projects)? else {
            return Ok(None);
        };
        self.look(store, claim).map(Some)
    }

    pub(super) fn look(&self, store: &mut Store, claim: Claim) -> Result<Worked, UserError> {
        let looked = catch_panic(|| match self.read(store, &claim.job) {
            Ok(Some(findings)) => self.write(store, &claim.job.pull, &findings),
            Ok(None) => Ok(false),
            Err(error) => {
                if let Err(further) = self.withdraw_all_clear(store, &claim.job) {
                    tracing::warn!(pull = %claim.job.pull, error = %further, "cannot withdraw the status either");
                }
                Err(error)
            }
        });
        match looked {
            Ok(has_more_to_post) => {
                store.finish_look(claim, has_more_to_post.then(now), |job| {
                    job.record.failing_since = None;
                    job.record.look_error = None;
                    job.record.looked_at = now();
                    job.record.looked_as = Some(self.duty);
                })?;
                Ok(Worked::Well)
            }
            Err(error) => {
                let pull = claim.job.pull.to_string();
                let detail = without_secrets(&error.to_string());
                let failing_since = claim.job.record.failing_since.unwrap_or_else(now);
                let seconds =
                    ((now() - failing_since) / 1000).clamp(MIN_RETRY_SECONDS, MAX_RETRY_SECONDS);
                (self.say)(&format!("{pull} failed (again in {seconds} s): {detail}"));
                tracing::warn!(pull, detail, retry_in_seconds = seconds, "failed");
                store.finish_look(claim, Some(now() + seconds * 1000), |job| {
                    job.record.failing_since = Some(failing_since);
                    job.record.look_error = Some(detail);
                })?;
                Ok(Worked::Failed)
            }
        }
    }

    /// Brings the job up to date with the forge. Returns None if the pull request is no longer
    /// open.
    fn read(&self, store: &mut Store, claimed: &Job) -> Result<Option<Findings>, UserError> {
        let id = &claimed.pull;
        // Before the head is read, so that a command is never taken to mean an older one than its
        // author saw.
        let commands = self.forges.unanswered_commands(id);
        let Some(mut pull) = self.open_pull(store, id)? else {
            store.update_job(id, |job| {
                job.record.is_closed = true;
                job.record.revision.is_admitted = false;
                job.record.revision.status = None;
                note_answered(job, claimed);
            })?;
            return Ok(None);
        };
        store.update_job(id, |job| {
            job.take_heading(&heading_to_store(id, &pull.heading))
        })?;
        let commands = commands?;
        let is_gate = self.duty == Duty::Gate;
        let approvals = if is_gate {
            self.read_approvals(store, claimed, &mut pull)?
        } else {
            Approvals::default()
        };
        let has_new_head = claimed
            .record
            .last_read
            .as_ref()
            .is_some_and(|last| last.head != pull.heading.head);
        self.obey_commands(
            store,
            id,
            &commands,
            has_new_head && pull.heading.may_be_from_stranger,
        )?;
        store.update_job(id, |job| {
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

        let evidence = if self.duty >= Duty::Post {
            self.evidence(store, id, &mut pull)?
        } else {
            None
        };
        let Some(job) = store.job(id)? else {
            return Ok(None);
        };
        let hold = self.hold_on(&job, &pull.heading)?;
        let plan = self.plan(store, &job, hold.as_ref(), evidence.as_ref(), &approvals)?;
        let admitted = store.update_job(id, |job| {
            admission::admit(job, hold.as_ref());
            if is_gate {
                job.record.revision.status = Some(plan.status.clone());
                job.record.revision.depends_on_people = plan.depends_on_people;
            }
            if let Some(evidence) = &evidence {
                job.record
                    .revision
                    .base
                    .clone_from(&evidence.review.info.base);
                job.record.answers = forge::digest_of_answers(&pull.threads);
            }
            note_answered(job, claimed);
        })?;
        if let Some(hold) = hold.filter(|_| admitted.detail != job.detail) {
            (self.say)(&format!(
                "{id} is not reviewed, since {hold}; `watch retry {}` reviews it",
                id.number
            ));
            tracing::info!(pull = %id, head = job.head, reason = %hold, "held back");
        }
        Ok(Some(Findings {
            pull,
            commands,
            approvals,
            evidence,
            plan,
        }))
    }

    fn read_approvals(
        &self,
        store: &mut Store,
        claimed: &Job,
        pull: &mut Pull,
    ) -> Result<Approvals, UserError> {
        let approvals = self.forges.approvals(&pull.heading)?;
        let known = store.approved_changes(&claimed.pull)?;
        if approvals
            .others
            .iter()
            .any(|approval| !known.contains_key(&approval.id))
        {
            let base = self.merge_base(pull)?;
            gate::note_new_approvals(store, claimed, &pull.heading, base.as_deref(), &approvals)?;
        }
        Ok(approvals)
    }

    fn open_pull(&self, store: &Store, id: &PullId) -> Result<Option<Pull>, UserError> {
        let pull = match self.forges.pull(id) {
            Ok(pull) => pull,
            // It has been deleted, unless the list of open ones says otherwise.
            Err(error @ ForgeError::NotFound { .. }) => {
                let is_listed = self
                    .forges
                    .list_open(&id.project)?
                    .iter()
                    .any(|pull| pull.id.number == id.number);
                return if is_listed {
                    Err(error.into())
                } else {
                    Ok(None)
                };
            }
            Err(error) => return Err(error.into()),
        };
        store.note_state(&pull.heading)?;
        Ok(if pull.heading.state == PullState::Open {
            Some(pull)
        } else {
            None
        })
    }

    /// The job's review with the team's answers, if it is of the pull request as that is now. Gives
    /// `pull` its threads.
    fn evidence(
        &self,
        store: &mut Store,
        id: &PullId,
        pull: &mut Pull,
    ) -> Result<Option<Evidence>, UserError> {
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
                store.update_job(id, Job::drop_review)?;
                return Ok(None);
            }
            entry => entry?,
        };
        if !matches!(state, JobState::Done | JobState::Failed) {
            return Ok(None);
        }
        let posting = store.lock_posting(entry.series)?;
        let is_gate = self.duty == Duty::Gate;
        let mut weighing = Store::open(&self.folders.data)?.for_gate(is_gate);
        if is_gate {
            gate::check_access(self.forges, &mut weighing, &entry, &id.project)?;
        }
        let review = weighing.review(&entry)?;
        let is_of_pull = review
            .info
            .pull
            .as_ref()
            .is_some_and(|own| own.heading.is_same_change(&pull.heading));
        if !is_of_pull || is_gate && !self.has_same_base(pull, &review)? {
            store.update_job(id, |job| {
                job.drop_review();
                job.record.revision.status = None;
                job.record.revision.cockpit_approvals.clear();
            })?;
            return Ok(None);
        }
        *pull = self.forges.with_threads(pull.clone())?;
        let review = engine::take_answers(&mut weighing, &entry, review, pull)?;
        Ok(Some(Evidence {
            entry,
            review,
            _posting: posting,
        }))
    }

    /// A target branch that is reset, or that takes in some of the commits, makes another diff of
    /// the same head.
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

    fn plan(
        &self,
        store: &Store,
        job: &Job,
        hold: Option<&Hold>,
        evidence: Option<&Evidence>,
        approvals: &Approvals,
    ) -> Result<Plan, UserError> {
        let progress = match (evidence, hold) {
            (Some(evidence), _) => Progress::Reviewed(&evidence.review),
            _ if job.ignored && !job.record.revision.is_requested => Progress::Ignored,
            (_, Some(hold)) => Progress::Held(hold.to_string()),
            _ if job.state == JobState::Failed => Progress::Parked,
            _ if job.state != JobState::Running && store.is_paused()? => Progress::Paused,
            _ if job.record.revision.failures > 0 => Progress::Retrying,
            _ => Progress::Queued,
        };
        let may_approve = self.may_approve(&job.pull);
        let mut facts = Facts {
            progress,
            may_approve,
            approver: None,
            has_marks: false,
            with_all_marks: None,
        };
        if let Some(evidence) = evidence
            && self.duty == Duty::Gate
        {
            let base = evidence.review.info.base.as_deref().unwrap_or_default();
            facts.approver = gate::find_approver(self.forges, store, job, base, approvals)?;
            facts.has_marks = !store.signers(evidence.entry.series)?.is_empty();
            if facts.has_marks {
                facts.with_all_marks = Some(store.review(&evidence.entry)?.outcome().decision);
            }
        }
        Ok(gate::plan(&facts))
    }

    fn may_approve(&self, id: &PullId) -> bool {
        self.config
            .serve
            .approve
            .iter()
            .any(|name| names_project(name, &id.project))
    }

    /// Each part is tried whatever becomes of the others, and what closes the gate goes first.
    /// Returns whether there is more to post.
    fn write(
        &self,
        store: &mut Store,
        id: &PullId,
        findings: &Findings,
    ) -> Result<bool, UserError> {
        let Findings {
            pull,
            commands,
            approvals,
            evidence,
            plan,
        } = findings;
        if self.duty == Duty::Review {
            return Ok(false);
        }
        let is_gate = self.duty == Duty::Gate;
        let mut results = Vec::new();
        if is_gate {
            results.push(gate::set_statuses(
                self.forges,
                store,
                &id.project,
                &pull.heading.head,
            ));
            // Elsewhere, an approval by the token's account is that of the person who owns it.
            let is_ours =
                self.may_approve(id) || store.job(id)?.is_some_and(|job| job.record.has_approved);
            if approvals.has_own && is_ours && !plan.approves {
                results.push(gate::withdraw_approval(
                    self.forges,
                    store,
                    id,
                    &plan.status.description,
                ));
            }
        }
        results.push(self.answer_commands(store, id, commands));
        let mut has_more_to_post = false;
        if let Some(Evidence { review, .. }) = evidence {
            results.push(
                self.post(store, id, pull, review, plan)
                    .map(|has_more| has_more_to_post = has_more),
            );
            let was_approved = store
                .job(id)?
                .is_some_and(|job| job.record.revision.was_approved);
            if is_gate && plan.approves && !approvals.is_own_of_head && !was_approved {
                results.push(gate::approve(
                    self.forges,
                    store,
                    id,
                    &plan.status.description,
                ));
            }
            if is_gate {
                results.push(gate::call_owners(
                    self.forges,
                    store,
                    id,
                    review,
                    &plan.escalated_files,
                ));
            }
        }
        results.into_iter().collect::<Result<(), _>>()?;
        Ok(has_more_to_post)
    }

    fn post(
        &self,
        store: &mut Store,
        id: &PullId,
        pull: &Pull,
        review: &Review,
        plan: &Plan,
    ) -> Result<bool, UserError> {
        if !plan.comments.is_empty() {
            // From now on, polls look out for reactions.
            store.update_job(id, |job| {
                job.record.answers.get_or_insert_default();
            })?;
        }
        let submission = Submission {
            verdict: Verdict::Comment,
            passages: plan.comments.clone(),
        };
        let receipt = forge::post(self.forges, pull, review, &submission, false)?;
        if !receipt.is_empty() || !receipt.notices.is_empty() {
            let detail = without_secrets(
                &[vec![receipt.contents()], receipt.notices.clone()]
                    .concat()
                    .join("; "),
            );
            (self.say)(&format!("{id} posted {detail}"));
            tracing::info!(pull = %id, detail, "posted");
        }
        Ok(receipt.left_over > 0 && !receipt.is_empty())
    }

    /// A pull request that cannot be read may have changed, so it keeps no success. One slip of the
    /// forge is let pass.
    fn withdraw_all_clear(&self, store: &mut Store, claimed: &Job) -> Result<(), UserError> {
        let id = &claimed.pull;
        if self.duty != Duty::Gate {
            return Ok(());
        }
        if let Ok(listed) = self.forges.list_open(&id.project)
            && let Some(pull) = listed.iter().find(|pull| pull.id.number == id.number)
        {
            store.update_job(id, |job| job.take_heading(&heading_to_store(id, pull)))?;
        }
        let Some(job) = store.job(id)? else {
            return Ok(());
        };
        let state = job
            .record
            .revision
            .status
            .as_ref()
            .map(|status| status.state);
        let is_first_slip = state.is_some() && job.record.failing_since.is_none();
        if job.heading.is_none() || is_first_slip || state > Some(StatusState::Pending) {
            return Ok(());
        }
        let why = "waiting: the server cannot read this pull request, and will try again";
        store.update_job(id, |job| {
            job.record.revision.status = Some(CommitStatus::new(StatusState::Pending, why))
        })?;
        let status = gate::set_statuses(self.forges, store, &id.project, &job.head);
        if job.record.has_approved {
            gate::withdraw_approval(self.forges, store, id, why)?;
        }
        status
    }
}

/// Notes that the job reflects all that had been heard when `claimed` was claimed.
fn note_answered(job: &mut Job, claimed: &Job) {
    job.record.looks_answered = claimed.record.looks_asked;
    if job.is_up_to_date() {
        job.announced_head = None;
    }
}
