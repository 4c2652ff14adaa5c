//! Runs code on a patch: the stored reproductions, and the project's own tests. No model is called.

use std::sync::Arc;

use super::plan::AllowedRunner;
use super::results::{self, Target};
use super::stop::{Halt, StopSignal};
use super::test_comparison;
use crate::model::{
    CheckedPatch, ExecutionResult, Finding, FixEvidence, Mark, Patch, ReviewEvent, TestCheck,
};
use crate::proof::{Runner, TestResults};
use crate::review::Review;

const UNKNOWN_COMMAND: &str = "their command is not known; set `test` under [proof] in config.toml";

pub struct Checker {
    runner: AllowedRunner,
    stop: StopSignal,
    pub targets: Vec<Target>,
    /// Why a reproduction is not used.
    notes: Vec<String>,
    /// The tests without a patch, once they have been run.
    tests_before: Option<TestResults>,
    /// Their second run, which is made before a patch is blamed.
    tests_before_again: Option<TestResults>,
}

impl Checker {
    /// Runs each reproduction on the unpatched code. Only one that shows its defect there can show
    /// that a patch has removed it.
    pub async fn new(
        mut runner: AllowedRunner,
        findings: Vec<Finding>,
        stop: &StopSignal,
    ) -> Result<Self, Halt> {
        if let Ok(allowed) = &runner
            && let Err(error) = stop.guard(allowed.prepare()).await?
        {
            runner = Err(error.to_string());
        }
        let no_patch = Patch::default();
        let mut targets = Vec::new();
        let mut notes = Vec::new();
        for finding in findings {
            let mut proof = finding.proof.clone().filter(|proof| proof.shows_defect());
            if let Some(stored) = &proof {
                let reason = match &runner {
                    Ok(runner) => {
                        let execution = stop.guard(runner.replay(stored, &no_patch)).await?;
                        match execution.result {
                            ExecutionResult::Defect => None,
                            ExecutionResult::Passed => Some("it passes without the patch".into()),
                            ExecutionResult::Error => {
                                Some(execution.detail.unwrap_or_else(|| "it failed".into()))
                            }
                        }
                    }
                    Err(reason) => Some(reason.clone()),
                };
                if let Some(reason) = reason {
                    let id = &finding.id;
                    notes.push(format!("The reproduction of {id} was not used: {reason}."));
                    proof = None;
                }
            }
            targets.push(Target { finding, proof });
        }
        Ok(Self {
            runner,
            stop: stop.clone(),
            targets,
            notes,
            tests_before: None,
            tests_before_again: None,
        })
    }

    pub fn can_run_code(&self) -> bool {
        self.runner.is_ok()
    }

    /// Settles each finding of `checked` that has a reproduction.
    pub async fn replay(&self, checked: &mut CheckedPatch) -> Result<(), Halt> {
        checked.notes.extend(self.notes.clone());
        let Ok(runner) = &self.runner else {
            return Ok(());
        };
        for (target, check) in self.targets.iter().zip(&mut checked.findings) {
            if let Some(proof) = &target.proof {
                let execution = self
                    .stop
                    .guard(runner.replay(proof, &checked.patch))
                    .await?;
                results::apply_replay(check, &target.finding, execution);
            }
        }
        Ok(())
    }

    /// What every reproduction of the run shows with the patch, as events for its review. Those of
    /// other findings are run too, since a patch can bring back what an earlier one has fixed.
    pub async fn replay_events(
        &self,
        review: &Review,
        checked: &CheckedPatch,
    ) -> Result<Vec<ReviewEvent>, Halt> {
        let mut events = Vec::new();
        let Ok(runner) = &self.runner else {
            return Ok(events);
        };
        for finding in review.findings.ranked() {
            let mut checks = checked.findings.iter();
            let check = checks.find(|check| check.finding == finding.id);
            for record in review.proofs.records_of(finding) {
                let shown = finding.proof.as_ref();
                let is_shown = shown.is_some_and(|it| it.reproduction == record.proof.reproduction);
                let execution = match check.map(|check| &check.evidence) {
                    _ if !record.proof.shows_defect() => continue,
                    Some(FixEvidence::Reproduction { execution }) if is_shown => execution.clone(),
                    Some(_) if is_shown => continue,
                    None if !finding.mark.is_none_or(Mark::is_acceptance) => continue,
                    _ => {
                        let replay = runner.replay(&record.proof, &checked.patch);
                        self.stop.guard(replay).await?
                    }
                };
                let source = record.source.clone();
                events.push(ReviewEvent::Replayed { source, execution });
            }
        }
        Ok(events)
    }

    /// Runs the project's tests with `patch`, and once more if they have become worse. If they
    /// still are, they also get a second run without it.
    pub async fn run_tests(&mut self, patch: &Patch) -> Result<TestCheck, Halt> {
        let runner: Arc<dyn Runner> = match &self.runner {
            Ok(runner) => Arc::clone(runner),
            Err(reason) => return Ok(TestCheck::not_run(reason)),
        };
        if self.tests_before.is_none() {
            self.tests_before = self.stop.guard(runner.run_tests(&Patch::default())).await?;
        }
        let Some(before) = &self.tests_before else {
            return Ok(TestCheck::not_run(UNKNOWN_COMMAND));
        };
        let Some(after) = self.stop.guard(runner.run_tests(patch)).await? else {
            return Ok(test_comparison::gone(before));
        };
        let mut again = None;
        if test_comparison::is_worse(before, &after) {
            again = self.stop.guard(runner.run_tests(patch)).await?;
        }
        let mut before = before;
        if let Some(last) = &again
            && test_comparison::is_worse(before, last)
        {
            if self.tests_before_again.is_none() {
                let no_patch = Patch::default();
                self.tests_before_again = self.stop.guard(runner.run_tests(&no_patch)).await?;
            }
            if let Some(second) = &self.tests_before_again
                && test_comparison::fails_alike(second, last)
            {
                before = second;
            }
        }
        Ok(test_comparison::compare(before, &after, again.as_ref()))
    }
}
