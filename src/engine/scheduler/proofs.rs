//! Fits the proving of findings in beside the review.
//!
//! A test is written in an optional task, so its failure is no hole, and it gets only the budget
//! and the slots that the review can spare. Unlike other optional work, the review waits for it: a
//! finding whose test shows the defect needs no debate, and no recheck. If the budget cannot spare
//! a test before the debates, it gets its last chance after them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use tokio::task::{Id, JoinSet};

use super::Scheduler;
use crate::engine::event_log::EventLog;
use crate::engine::options::RunOptions;
use crate::engine::proof::{self, Step, Trigger, Work};
use crate::model::{
    Execution, ExecutionResult, FailureReason, FindingId, Proof, ProofObstacle, ProofRecord,
    ProofStage, ReviewEvent, UserError,
};
use crate::proof::Runner;
use crate::review::Review;

/// What the scheduler keeps about proving. All that must outlast the process is in the review.
pub(super) struct Proving {
    options: RunOptions,
    /// How many findings the review may prove unasked, or why none. `None` until it is looked up.
    limit: Option<Result<u64, ProofObstacle>>,
    runner: RunnerState,
    jobs: JoinSet<ProofJobResult>,
    /// The source whose test each job runs.
    job_sources: HashMap<Id, FindingId>,
    /// What people have asked for, by source.
    pub(super) requests: BTreeMap<FindingId, ProofRequest>,
    /// Whether something has happened that may have made work due.
    pub(super) is_stale: bool,
}

pub(super) struct ProofRequest {
    /// The id by which the person has named the finding.
    finding: FindingId,
    /// `None` once that step has started.
    first_step: Option<Step>,
    /// Whether the person has asked for a test to be written, and so expects to pay.
    may_call_a_model: bool,
    /// The proof that the source had before.
    earlier: Option<Arc<Proof>>,
    pub error: Option<UserError>,
}

impl ProofRequest {
    /// How the request has ended, given the record that its source has now.
    fn result(&self, record: Option<&ProofRecord>) -> Result<(), UserError> {
        if let Some(error) = &self.error {
            return Err(error.clone());
        }
        if let (Some(earlier), Some(record)) = (&self.earlier, record)
            && self.may_call_a_model
            && Arc::ptr_eq(earlier, &record.proof)
        {
            return Err(UserError::new(
                "the reviewer's call failed, so the earlier result stays",
                "read its log, and ask again",
            ));
        }
        Ok(())
    }
}

enum RunnerState {
    Unopened,
    Opening,
    /// It has the runner's notes for the prompt.
    Ready(Arc<dyn Runner>, String),
    Unavailable(ProofObstacle),
}

pub struct ProofJobResult(JobResult);

enum JobResult {
    Opened(RunnerState),
    Ran(Box<ReviewEvent>),
    Panicked(Option<FindingId>),
}

impl Proving {
    pub(super) fn new(options: &RunOptions) -> Self {
        Self {
            options: options.clone(),
            limit: None,
            runner: RunnerState::Unopened,
            jobs: JoinSet::new(),
            job_sources: HashMap::new(),
            requests: BTreeMap::new(),
            is_stale: true,
        }
    }

    pub(super) fn has_jobs(&self) -> bool {
        !self.jobs.is_empty()
    }

    /// Forgets what stood in the way, since the user may have removed it.
    pub(super) fn forget_obstacles(&mut self) {
        self.limit = None;
        self.is_stale = true;
        if matches!(self.runner, RunnerState::Unavailable(_)) {
            self.runner = RunnerState::Unopened;
        }
    }

    fn limit(&mut self, log: &EventLog) -> Result<u64, ProofObstacle> {
        let look_up = || {
            let settings = proof::check_permission(&self.options, log, Trigger::Automatic)?;
            Ok(settings.max_findings)
        };
        self.limit.get_or_insert_with(look_up).clone()
    }

    /// No model is paid before the runner has said that it can run the project.
    fn open_runner(&mut self, log: &EventLog) {
        let opening = proof::runner_for(&self.options, log, Trigger::Requested);
        self.runner = RunnerState::Opening;
        self.jobs.spawn(async move {
            let state = match opening.await {
                Ok(runner) => match runner.prepare().await {
                    Ok(notes) => RunnerState::Ready(Arc::clone(&runner), notes),
                    Err(error) => {
                        RunnerState::Unavailable(ProofObstacle::NotReady(error.to_string()))
                    }
                },
                Err(obstacle) => RunnerState::Unavailable(obstacle),
            };
            ProofJobResult(JobResult::Opened(state))
        });
    }

    fn requested_work(&self, review: &Review) -> Vec<Work> {
        let mut work = Vec::new();
        for (source, request) in &self.requests {
            if review.proofs.is_in_progress(source) || request.error.is_some() {
                continue;
            }
            if let Some(step) = request.first_step {
                let source = source.clone();
                work.push(Work { source, step });
            } else if let Some(record) = review.proofs.record(source) {
                let is_allowed = |it: &Work| request.may_call_a_model || !it.step.calls_a_model();
                work.extend(Work::left_of(record).filter(is_allowed));
            }
        }
        work
    }

    pub(super) fn note_started(&mut self, source: &FindingId) {
        if let Some(request) = self.requests.get_mut(source) {
            request.first_step = None;
        }
    }
}

impl Scheduler {
    /// Takes a person's request for the proof of `finding`. Permission must have been checked.
    pub fn request_proof(&mut self, review: &Review, finding: FindingId, work: Work) {
        let record = review.proofs.record(&work.source);
        let request = ProofRequest {
            finding,
            first_step: Some(work.step),
            may_call_a_model: work.step.calls_a_model(),
            earlier: record.map(|record| Arc::clone(&record.proof)),
            error: None,
        };
        self.proving.requests.insert(work.source, request);
        self.proving.forget_obstacles();
    }

    /// Looks up again whether code may run.
    pub fn forget_proof_obstacles(&mut self) {
        self.proving.forget_obstacles();
    }

    /// Removes the requests that have ended, and returns each finding with how that went.
    pub fn take_ended_requests(
        &mut self,
        review: &Review,
    ) -> Vec<(FindingId, Result<(), UserError>)> {
        let waiting = self.proving.requested_work(review);
        let mut ended = Vec::new();
        for (source, request) in std::mem::take(&mut self.proving.requests) {
            let is_waiting = waiting.iter().any(|work| work.source == source);
            if is_waiting || review.proofs.is_in_progress(&source) {
                self.proving.requests.insert(source, request);
            } else {
                let result = request.result(review.proofs.record(&source));
                ended.push((request.finding, result));
            }
        }
        ended
    }

    /// Starts the work that is due, as far as there is room. With `is_last_chance`, the review
    /// needs nothing more.
    pub(super) fn advance_proofs(
        &mut self,
        log: &mut EventLog,
        is_last_chance: bool,
    ) -> Result<(), UserError> {
        self.proving.is_stale = false;
        let mut work = self.proving.requested_work(log.review());
        for due in self.automatic_work(log)? {
            if !self.proving.requests.contains_key(&due.source) {
                work.push(due);
            }
        }
        if work.is_empty() {
            return Ok(());
        }

        let (runner, notes) = match &self.proving.runner {
            RunnerState::Ready(runner, notes) => (Arc::clone(runner), notes.clone()),
            RunnerState::Opening => return Ok(()),
            RunnerState::Unopened => {
                self.proving.open_runner(log);
                return Ok(());
            }
            RunnerState::Unavailable(obstacle) => {
                for request in self.proving.requests.values_mut() {
                    request.error = Some(obstacle.to_error());
                }
                return Ok(());
            }
        };
        let (calls, runs): (Vec<_>, Vec<_>) =
            work.into_iter().partition(|one| one.step.calls_a_model());
        self.start_runs(log, &runs, &runner)?;
        self.start_writing(log, &calls, &notes, is_last_chance)
    }

    /// The work that nobody has to ask for. If it may not be done, the reason is recorded.
    fn automatic_work(&mut self, log: &mut EventLog) -> Result<Vec<Work>, UserError> {
        if self.has_finished || self.is_cancelled {
            return Ok(Vec::new());
        }
        let has_writer = !self.writers(log.review()).is_empty();
        if !has_writer && self.proving.options.panel.prove {
            warn(log, &ProofObstacle::NoReviewer)?;
        }
        if !has_writer && log.review().proofs.is_empty() {
            return Ok(Vec::new());
        }
        let limit = self.proving.limit(log);
        let mut due = proof::due_work(log.review(), *limit.as_ref().unwrap_or(&u64::MAX));
        if !has_writer {
            due.retain(|work| !work.step.calls_a_model());
        }
        if due.is_empty() {
            return Ok(due);
        }

        let obstacle = match (limit, &self.proving.runner) {
            (Err(obstacle), _) => Some(obstacle),
            (Ok(_), RunnerState::Unavailable(obstacle)) => Some(obstacle.clone()),
            (Ok(_), _) => None,
        };
        if let Some(obstacle) = &obstacle {
            due.clear();
            // What the settings rule out is no news, unless the user has asked for it.
            let is_fault = matches!(
                obstacle,
                ProofObstacle::NoSandbox(_) | ProofObstacle::NotReady(_)
            );
            if is_fault || self.proving.options.panel.prove {
                warn(log, obstacle)?;
            }
        }
        if obstacle != log.review().proofs.obstacle {
            log.record(vec![ReviewEvent::ProvingBlocked { obstacle }])?;
        }
        Ok(due)
    }

    fn start_runs(
        &mut self,
        log: &mut EventLog,
        runs: &[Work],
        runner: &Arc<dyn Runner>,
    ) -> Result<(), UserError> {
        let mut events = Vec::new();
        for work in runs {
            self.proving.note_started(&work.source);
            let Some(run) = proof::execute(log.review(), work, Arc::clone(runner)) else {
                continue;
            };
            let job = async move { ProofJobResult(JobResult::Ran(Box::new(run.await))) };
            let id = self.proving.jobs.spawn(job).id();
            let source = work.source.clone();
            self.proving.job_sources.insert(id, source.clone());
            events.push(ReviewEvent::ProofStarted { source });
        }
        Ok(log.record(events)?)
    }

    /// Waits until a job has ended, or forever if there is none. It is safe to cancel.
    pub async fn next_proof_result(&mut self) -> ProofJobResult {
        let proving = &mut self.proving;
        match proving.jobs.join_next_with_id().await {
            Some(Ok((id, result))) => {
                proving.job_sources.remove(&id);
                result
            }
            Some(Err(error)) => {
                let source = proving.job_sources.remove(&error.id());
                ProofJobResult(JobResult::Panicked(source))
            }
            None => std::future::pending().await,
        }
    }

    pub fn handle_proof_result(
        &mut self,
        log: &mut EventLog,
        result: ProofJobResult,
    ) -> Result<(), UserError> {
        const BUG: &str = "the test could not be run because of a bug in swisscheese";
        self.proving.is_stale = true;
        match result.0 {
            JobResult::Opened(state) => self.proving.runner = state,
            JobResult::Ran(event) => log.record(vec![*event])?,
            JobResult::Panicked(source) => {
                self.proving.runner = RunnerState::Unavailable(ProofObstacle::NotReady(BUG.into()));
                let event = source.and_then(|source| not_run_event(log.review(), source, BUG));
                log.record(Vec::from_iter(event))?;
            }
        }
        Ok(())
    }

    /// Ends the tests that are running, and with them their processes.
    pub(super) fn stop_proofs(
        &mut self,
        log: &mut EventLog,
        reason: FailureReason,
    ) -> Result<(), UserError> {
        let was_working = self.proving.has_jobs() || self.running_proof_calls() > 0;
        self.proving.jobs = JoinSet::new();
        self.proving.job_sources.clear();
        if matches!(self.proving.runner, RunnerState::Opening) {
            self.proving.runner = RunnerState::Unopened;
        }
        for request in self.proving.requests.values_mut() {
            request.error = Some(UserError::new("the test was stopped", "ask for it again"));
        }
        if was_working {
            let was_interrupted = reason == FailureReason::Interrupted && !self.has_finished;
            log.record(vec![ReviewEvent::ProvingStopped { was_interrupted }])?;
        }
        Ok(())
    }
}

/// Says once in a run why nothing is tested.
fn warn(log: &mut EventLog, obstacle: &ProofObstacle) -> Result<(), UserError> {
    let message = format!("No finding was tested: {obstacle}.");
    let message = log.redactor().text(&message).into_inner();
    if !log.review().warnings.contains(&message) {
        log.record(vec![ReviewEvent::Warning { message }])?;
    }
    Ok(())
}

/// The event for a test that has not run. It leaves alone what the test has shown before.
fn not_run_event(review: &Review, source: FindingId, reason: &str) -> Option<ReviewEvent> {
    let proof = &review.proofs.record(&source)?.proof;
    if proof.shows_defect() {
        let execution = Execution {
            result: ExecutionResult::Error,
            output: String::new(),
            detail: Some(reason.into()),
        };
        return Some(ReviewEvent::Replayed { source, execution });
    }
    Some(ReviewEvent::Proved {
        source,
        proof: Arc::new(Proof::inconclusive(proof.reproduction.clone(), reason)),
        suggestion: None,
        stage: ProofStage::Done,
    })
}
