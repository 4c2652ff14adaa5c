//! Puts the findings that need a test into calls, and starts those that there is room for.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Scheduler;
use super::optional::OptionalTask;
use crate::change::Contents;
use crate::config::Agent;
use crate::engine::budget::Admission;
use crate::engine::event_log::EventLog;
use crate::engine::proof::{self, Step, Work};
use crate::engine::tasks::prove::{Claim, Prove};
use crate::model::{
    HunkId, Panelist, Proof, ProofObstacle, ProofStage, Reproduction, ReviewEvent, Side, TaskKind,
    TaskSpec, UserError,
};
use crate::prompt::ProofMaterial;
use crate::review::{Review, TaskState};
use crate::reviewers::Failure;
use crate::syntax::is_test_path;

/// The findings that one reviewer writes tests for in one call.
struct ProofCall {
    writer: Panelist,
    step: Step,
    /// Whether a person waits for it.
    is_requested: bool,
    work: Vec<Work>,
}

impl Scheduler {
    /// The panelists that can write a test now.
    pub(super) fn writers<'a>(&self, review: &'a Review) -> Vec<&'a Panelist> {
        let mut writers = proof::possible_writers(&review.panel.panelists, &self.reviewers);
        writers.retain(|panelist| !self.is_account_blocked(panelist));
        writers
    }

    pub(super) fn running_proof_calls(&self) -> usize {
        self.running.values().filter(|task| task.is_proof).count()
    }

    pub(super) fn start_writing(
        &mut self,
        log: &mut EventLog,
        work: &[Work],
        environment: &str,
        is_last_chance: bool,
    ) -> Result<(), UserError> {
        for call in self.plan_calls(log.review(), work) {
            if !call.is_requested && !self.has_slot_to_spare(log.review()) {
                continue;
            }
            let is_review_over = is_last_chance || self.has_finished;
            let reason = match self.start_call(log, &call, environment, is_review_over)? {
                Admission::Granted(()) => {
                    for work in &call.work {
                        self.proving.note_started(&work.source);
                    }
                    continue;
                }
                Admission::Refused(failure) => failure.reason,
                Admission::Wait if call.is_requested => {
                    "the calls that are running may need the rest of the budget".to_owned()
                }
                Admission::Wait if is_review_over && self.running_proof_calls() == 0 => {
                    "the budget had no room for it; raise it under [budget]".to_owned()
                }
                // The worst findings come first, so no later call may overtake this one.
                Admission::Wait => break,
            };
            self.give_up(log, &call, &reason)?;
        }
        Ok(())
    }

    fn plan_calls(&mut self, review: &Review, due: &[Work]) -> Vec<ProofCall> {
        let writers = self.writers(review);
        let mut calls: Vec<ProofCall> = Vec::new();
        for work in due {
            let request = self.proving.requests.get_mut(&work.source);
            let Some(writer) = writer_for(review, &writers, work) else {
                if let Some(request) = request {
                    request.error = Some(ProofObstacle::NoReviewer.to_error());
                }
                continue;
            };
            let is_requested = request.is_some();
            let has_room = |call: &&mut ProofCall| {
                call.writer.name == writer.name
                    && call.step == work.step
                    && call.is_requested == is_requested
                    && call.work.len() < proof::MAX_FINDINGS_PER_CALL
            };
            match calls.iter_mut().find(has_room) {
                Some(call) => call.work.push(work.clone()),
                None => calls.push(ProofCall {
                    writer: writer.clone(),
                    step: work.step,
                    is_requested,
                    work: vec![work.clone()],
                }),
            }
        }
        calls
    }

    /// Whether a slot is free that no required task waits for.
    fn has_slot_to_spare(&self, review: &Review) -> bool {
        let mut tasks = review.panel.tasks.values();
        let running = self.running.values();
        let taken = running
            .filter(|task| (task.is_proof || !task.is_optional) && !task.panelist.is_built_in());
        (taken.count() as u64) < self.settings.parallel.0
            && !tasks.any(|task| task.state == TaskState::Queued)
    }

    fn start_call(
        &mut self,
        log: &mut EventLog,
        call: &ProofCall,
        environment: &str,
        is_review_over: bool,
    ) -> Result<Admission<()>, UserError> {
        let review = log.review();
        // What is left after a task has run out of budget is for running that task again.
        if !call.is_requested && review.panel.over_budget_tasks().next().is_some() {
            return Ok(Admission::Wait);
        }
        let reviewer = match self.reviewers.resolve(&call.writer) {
            Ok(reviewer) => reviewer,
            Err(error) => return Ok(Admission::Refused(Failure::new(error.to_string()))),
        };

        let is_second_try = call.step == Step::Correct;
        let mut claims = Vec::new();
        let mut hunks = Vec::new();
        let mut rounds = BTreeMap::new();
        for Work { source: id, .. } in &call.work {
            let (Some(finding), Some(source)) =
                (review.findings.get(id), review.findings.raw_finding(id))
            else {
                continue;
            };
            let first_try = match review.proofs.record(id) {
                Some(record) if is_second_try => Some(Arc::clone(&record.proof)),
                _ => None,
            };
            claims.push(Claim::new(finding, source, first_try));
            hunks.extend(&source.details.hunks);
            rounds.insert(id.clone(), u32::from(is_second_try));
        }
        hunks.retain(|hunk| review.has_reviewable_hunk(*hunk));
        hunks.sort_unstable();
        hunks.dedup();

        let mut material = ProofMaterial {
            environment: environment.to_owned(),
            files: Vec::new(),
        };
        if call.writer.agent == Agent::Openai.to_string() {
            material.files = whole_files(log, &hunks);
        }
        let optional = OptionalTask {
            spec: TaskSpec {
                rounds,
                ..TaskSpec::optional(TaskKind::PROVE)
            },
            input: self.optional_input(review, call.writer.clone(), &reviewer, hunks),
            reviewer,
            task: Box::new(Prove::new(call.writer.name.clone(), claims, material)),
            max_cap_factor: proof::MAX_CAP_FACTOR,
            is_review_over,
            events: Vec::new(),
        };
        self.start_optional_task(log, optional)
    }

    /// Ends the work of a call that cannot be made.
    fn give_up(
        &mut self,
        log: &mut EventLog,
        call: &ProofCall,
        reason: &str,
    ) -> Result<(), UserError> {
        let reason = format!("no test was written: {reason}");
        let mut events = Vec::new();
        for Work { source, step } in &call.work {
            let (proof, stage) = match log.review().proofs.record(source) {
                Some(record) if *step == Step::Correct => {
                    (Arc::clone(&record.proof), ProofStage::Done)
                }
                _ => {
                    if let Some(request) = self.proving.requests.get_mut(source) {
                        request.error = Some(UserError::new(&reason, "then ask again"));
                        continue;
                    }
                    let missing = Reproduction::missing(call.writer.name.clone());
                    let proof = Proof::inconclusive(missing, &reason);
                    (Arc::new(proof), ProofStage::Unasked)
                }
            };
            events.push(ReviewEvent::Proved {
                source: source.clone(),
                proof,
                suggestion: None,
                stage,
            });
        }
        Ok(log.record(events)?)
    }
}

/// A test goes back to the reviewer that wrote it.
fn writer_for<'a>(review: &Review, writers: &[&'a Panelist], work: &Work) -> Option<&'a Panelist> {
    if work.step == Step::Correct
        && let Some(record) = review.proofs.record(&work.source)
        && let Some(author) = writers
            .iter()
            .find(|panelist| panelist.name == record.proof.reproduction.reviewer)
    {
        return Some(author);
    }
    proof::choose_writer(review, writers, &work.source)
}

/// The files of `hunks`, and then one of the change's tests, which shows how the project imports
/// and calls its code.
fn whole_files(log: &EventLog, hunks: &[HunkId]) -> Vec<(String, String)> {
    let change = log.change();
    let (mut wanted, others): (Vec<_>, Vec<_>) = change
        .reviewable_files()
        .partition(|file| file.hunks.iter().any(|hunk| hunks.contains(&hunk.id)));
    wanted.extend(others.into_iter().find(|file| is_test_path(&file.path)));

    let mut files = Vec::new();
    for file in wanted {
        // A file with a secret has only the hunks in which that was found and hidden.
        if !file.redacted_lines.is_empty() || file.notebook.is_some() {
            continue;
        }
        if let Some(version) = log.contents().version(file, Side::New) {
            files.push((file.path.clone(), version.text.to_string()));
        }
    }
    files
}
