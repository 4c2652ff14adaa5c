//! What a session does when a person asks for a proof, agrees to run a change, or keeps a test.
//!
//! A request takes the same steps as any other paid work: the context, consent to the panel, and
//! the run's lock. Wherever it stops, it is answered by [`Update::ProofEnded`].

use super::{Job, Result, Session};
use crate::engine::budget::optional_cap;
use crate::engine::messages::{ProofPlan, Update};
use crate::engine::panel::Panel;
use crate::engine::proof::{self, Trigger};
use crate::model::{FindingId, ProofObstacle, ReviewEvent, UserError};

/// A test that cannot run is sent back once.
const MAX_CALLS: u64 = 2;

impl Session {
    pub(super) async fn prove(&mut self, finding: FindingId, wants_new_test: bool) {
        if let Err(error) = self.submit_proof(&finding, wants_new_test).await {
            self.updates.send(Update::ProofEnded(finding, Err(error)));
        }
    }

    async fn submit_proof(&mut self, finding: &FindingId, wants_new_test: bool) -> Result {
        if self.awaiting_consent.is_some() {
            return Err(UserError::new(
                "you have yet to agree to run the reviewers",
                "do that first, and ask again",
            ));
        }
        proof::check_permission(&self.options, &self.log, Trigger::Requested)
            .map_err(|obstacle| obstacle.to_error())?;
        proof::requested_work(self.log.review(), finding, wants_new_test)?;
        self.submit(Job::Prove {
            finding: finding.clone(),
            wants_new_test,
        })
        .await
    }

    pub(super) fn start_proof(&mut self, finding: FindingId, wants_new_test: bool, panel: Panel) {
        if let Err(error) = self.try_to_start_proof(&finding, wants_new_test, panel) {
            self.updates.send(Update::ProofEnded(finding, Err(error)));
        }
    }

    fn try_to_start_proof(&mut self, id: &FindingId, wants_new_test: bool, panel: Panel) -> Result {
        // This fails if a sandbox is required, and there is none.
        panel.notices(&self.options)?;
        if self.scheduler.is_none()
            && let Some(run) = self.log.review().run.clone()
        {
            self.scheduler = Some(self.scheduler_for_optional_work(&run, panel)?);
        }
        let work = proof::requested_work(self.log.review(), id, wants_new_test)?;
        if let Some(scheduler) = &mut self.scheduler {
            scheduler.request_proof(self.log.review(), id.clone(), work);
        }
        Ok(())
    }

    /// Says what [`Self::prove`] would do, without doing it.
    pub(super) async fn plan_proof(&mut self, id: FindingId) -> Result {
        let work = proof::requested_work(self.log.review(), &id, false)?;
        let mut plan = ProofPlan {
            finding: id,
            obstacle: None,
            writer: None,
            estimated_tokens: 0,
            max_tokens: 0,
        };
        let permission = proof::runner_for(&self.options, &self.log, Trigger::Requested);
        plan.obstacle = permission.await.err();

        let reviewers = self.reviewers().await?;
        let review = self.log.review();
        let writers = proof::possible_writers(&review.panel.panelists, &reviewers);
        if let Some(finding) = review.findings.get(&plan.finding)
            && let Some(writer) = proof::choose_writer(review, &writers, &work.source)
        {
            let tokens = proof::estimate_tokens(&self.log, &reviewers, writer, &finding.hunks);
            plan.writer = Some(writer.name.clone());
            plan.estimated_tokens = tokens;
            plan.max_tokens = optional_cap(tokens, proof::MAX_CAP_FACTOR) * MAX_CALLS;
        } else if work.step.calls_a_model() {
            plan.obstacle = Some(ProofObstacle::NoReviewer);
        }
        self.updates.send(Update::ProofPlan(plan));
        Ok(())
    }

    /// Stores the agreement, and starts the proofs that have waited for it.
    pub(super) async fn agree_to_run_code(&mut self) -> Result {
        proof::agree(&mut self.log)?;
        if let Some(scheduler) = &mut self.scheduler {
            scheduler.forget_proof_obstacles();
        }
        let events = self.events_to_resume_proofs();
        if events.is_empty() {
            return Ok(());
        }
        let tasks = Vec::new();
        self.submit(Job::Continue { tasks, events }).await
    }

    /// The events that reopen a run whose proofs were interrupted, or had no permission then and
    /// have it now. There are none if the run has no such proofs.
    pub(super) fn events_to_resume_proofs(&self) -> Vec<ReviewEvent> {
        let proofs = &self.log.review().proofs;
        let is_lifted = match proofs.obstacle {
            Some(ProofObstacle::NeedsAgreement) => true,
            // Merely opening a run again must not pay for what the settings once ruled out.
            Some(_) => self.options.panel.prove || self.stored_run.is_some(),
            None => false,
        };
        if !is_lifted && !proofs.was_interrupted {
            return Vec::new();
        }
        if proof::check_permission(&self.options, &self.log, Trigger::Automatic).is_err() {
            return Vec::new();
        }
        let mut events = vec![ReviewEvent::ProvingBlocked { obstacle: None }];
        if proofs.was_interrupted && self.scheduler.is_none() {
            let was_interrupted = false;
            events.push(ReviewEvent::ProvingStopped { was_interrupted });
        }
        events
    }
}
