//! The reproductions of a run, built from its events.
//!
//! Each is kept under the source whose claim it tests. What that means for the source's finding is
//! worked out in `proof_effects.rs`.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;

use super::panel::{PanelState, TaskState};
use crate::model::{
    Execution, ExecutionResult, FailureReason, Finding, FindingId, Mark, Proof, ProofObstacle,
    ProofRecord, ProofStage, Reproduction, ReviewEvent, SuggestionTest, TaskId, TaskKind,
};

#[derive(Default)]
pub struct Proofs {
    /// Why reproductions that are due do not run. It is known only once one has been due.
    pub obstacle: Option<ProofObstacle>,
    /// Whether the run was stopped while it proved findings, so that a resumed one goes on.
    pub was_interrupted: bool,
    records: BTreeMap<FindingId, ProofRecord>,
    /// The task that is writing a test for each source.
    writing: BTreeMap<FindingId, TaskId>,
    running: BTreeSet<FindingId>,
}

impl Proofs {
    pub fn record(&self, source: &FindingId) -> Option<&ProofRecord> {
        self.records.get(source)
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// The records of a finding's sources.
    pub fn records_of(&self, finding: &Finding) -> Vec<&ProofRecord> {
        let sources = finding.sources.iter();
        sources
            .filter_map(|source| self.record(&source.id))
            .collect()
    }

    /// Whether a test for this source is being written, or is running.
    pub fn is_in_progress(&self, source: &FindingId) -> bool {
        self.writing.contains_key(source) || self.running.contains(source)
    }

    /// Whether a test of the finding has yet to run on this revision, and is going to.
    pub fn awaits_replay(&self, finding: &Finding) -> bool {
        self.obstacle.is_none()
            && finding.mark.is_none_or(Mark::is_acceptance)
            && self
                .records_of(finding)
                .into_iter()
                .any(ProofRecord::needs_replay)
    }

    pub fn is_any_in_progress(&self) -> bool {
        self.is_any_being_written() || self.is_any_running()
    }

    pub fn is_any_being_written(&self) -> bool {
        !self.writing.is_empty()
    }

    pub fn is_any_running(&self) -> bool {
        !self.running.is_empty()
    }

    /// For how many claims a test has been asked for on this revision, in this run or an earlier.
    pub fn count_on_this_revision(&self) -> usize {
        let mut sources: BTreeSet<&FindingId> = self.writing.keys().collect();
        for record in self.records.values() {
            if !record.is_from_earlier_revision && record.stage != ProofStage::Unwritten {
                sources.insert(&record.source);
            }
        }
        sources.len()
    }

    /// Applies an event that `panel` has had already. Returns the sources that it concerns.
    pub(super) fn apply(&mut self, event: &ReviewEvent, panel: &PanelState) -> Vec<FindingId> {
        match event {
            ReviewEvent::TaskPlanned {
                task,
                spec: Some(spec),
                ..
            } if spec.kind == TaskKind::PROVE => {
                for source in spec.rounds.keys() {
                    self.writing.insert(source.clone(), *task);
                }
                spec.rounds.keys().cloned().collect()
            }
            ReviewEvent::TaskDone { .. }
            | ReviewEvent::TaskFailed { .. }
            | ReviewEvent::PanelChosen { .. } => self.close_ended_tasks(panel),
            ReviewEvent::ReproductionWritten {
                source,
                reproduction,
                notes,
            } => {
                let proof = Proof::inconclusive(reproduction.clone(), "the test has not run yet");
                let record = ProofRecord {
                    notes: notes.clone(),
                    ..ProofRecord::new(source.clone(), Arc::new(proof), ProofStage::Written)
                };
                self.records.insert(source.clone(), record);
                vec![source.clone()]
            }
            ReviewEvent::ProofStarted { source } => {
                self.running.insert(source.clone());
                vec![source.clone()]
            }
            ReviewEvent::Proved {
                source,
                proof,
                suggestion,
                stage,
            } => {
                self.set_proof(source, proof, *stage);
                if let Some(code) = suggestion
                    && proof.shows_defect()
                {
                    self.add_suggestion_test(source, code, proof.suggestion.as_ref());
                }
                self.end_run(source)
            }
            ReviewEvent::SuggestionTested { source, test } => {
                self.add_suggestion_test(source, &test.code, test.execution.as_ref());
                self.end_run(source)
            }
            ReviewEvent::Replayed { source, execution } => {
                if let Some(record) = self.records.get_mut(source) {
                    record.replay = Some(execution.clone());
                    record.has_outlived_its_lines &= execution.result != ExecutionResult::Passed;
                }
                self.end_run(source)
            }
            ReviewEvent::ProofCarried { record } => {
                let source = record.source.clone();
                self.records
                    .insert(source.clone(), ProofRecord::clone(record));
                vec![source]
            }
            ReviewEvent::ProvingStopped { was_interrupted } => {
                self.was_interrupted = *was_interrupted;
                mem::take(&mut self.running).into_iter().collect()
            }
            ReviewEvent::ProvingBlocked { obstacle } => {
                self.obstacle.clone_from(obstacle);
                self.records.keys().cloned().collect()
            }
            _ => Vec::new(),
        }
    }

    /// Notes that the defect of `source` is still there although its lines are gone.
    pub(super) fn note_outlived_lines(&mut self, source: &FindingId) {
        if let Some(record) = self.records.get_mut(source) {
            record.has_outlived_its_lines = true;
        }
    }

    fn end_run(&mut self, source: &FindingId) -> Vec<FindingId> {
        self.running.remove(source);
        vec![source.clone()]
    }

    fn set_proof(&mut self, source: &FindingId, proof: &Arc<Proof>, stage: ProofStage) {
        let mut record = ProofRecord::new(source.clone(), Arc::clone(proof), stage);
        if let Some(earlier) = self.records.remove(source)
            && earlier.proof.reproduction == proof.reproduction
        {
            record.notes = earlier.notes;
            record.suggestions = earlier.suggestions;
        }
        self.records.insert(source.clone(), record);
    }

    fn add_suggestion_test(&mut self, source: &FindingId, code: &str, run: Option<&Execution>) {
        if let Some(record) = self.records.get_mut(source) {
            record.suggestions.retain(|test| test.code != code);
            record.suggestions.push(SuggestionTest {
                code: code.to_owned(),
                execution: run.cloned(),
            });
        }
    }

    /// Returns the sources whose task has ended, or has left the panel with its reviewer.
    fn close_ended_tasks(&mut self, panel: &PanelState) -> Vec<FindingId> {
        let mut ended = Vec::new();
        for (source, id) in mem::take(&mut self.writing) {
            let task = panel.task(id);
            if task.is_some_and(|task| task.state.is_open()) {
                self.writing.insert(source, id);
                continue;
            }
            if let Some(task) = task
                && let TaskState::Failed { reason, .. } = &task.state
            {
                let reviewer = &task.reviewer;
                let reason = FailureReason::from_stored(reason);
                let proof = Proof::inconclusive(
                    Reproduction::missing(reviewer.clone()),
                    format!("{reviewer} wrote no test: {}", reason.message()),
                );
                self.note_failed_call(&source, proof, reason == FailureReason::Interrupted);
            }
            ended.push(source);
        }
        ended
    }

    /// A failed call never replaces a test that there is.
    fn note_failed_call(&mut self, source: &FindingId, proof: Proof, was_interrupted: bool) {
        match self.records.get_mut(source) {
            Some(record) if record.stage == ProofStage::Faulty && !was_interrupted => {
                record.stage = ProofStage::Done;
            }
            Some(record) if record.stage.is_answered() => {}
            _ if was_interrupted => self.set_proof(source, &Arc::new(proof), ProofStage::Unwritten),
            _ => self.set_proof(source, &Arc::new(proof), ProofStage::Failed),
        }
    }
}
