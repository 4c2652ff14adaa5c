//! The loop of a fix: the fixer edits, the patch is checked, and what is still wrong goes back.
//!
//! The first round that leaves something wrong always goes back. After that, a round must be better
//! than the best so far, or the fix ends with that one.

use std::sync::Arc;

use super::agent::{Fixer, no_folder};
use super::brief::Assignment;
use super::checks::Checker;
use super::context::{FixContext, already_running, gather_context};
use super::freshness;
use super::plan::{self, PreparedFix};
use super::results;
use super::stop::Halt;
use super::trial::Trials;
use crate::model::{
    CheckedPatch, FindingFixStatus, FixCost, FixEvent, FixState, FixStep, FixVerdict,
    MAX_FIX_ROUNDS, RunId, TaskId, TestCheck, UserError, one_line,
};
use crate::sandbox::process::TempFolder;
use crate::store::{Store, StoreError};

const MAX_QUOTED_CHARS: usize = 600;

/// Runs a fix to its end. An error before its start means that nothing was spent.
pub async fn run(context: &mut FixContext, fixer: Option<&str>) -> Result<(), UserError> {
    let _sole_right = context.lock()?;
    let PreparedFix {
        plan,
        fixer,
        reviewers,
        findings,
        left_out,
        runner,
    } = plan::prepare(context, fixer).await?;
    let reviewer = reviewers.resolve(&fixer)?;

    let id = Store::new_fix_id(&context.run);
    let folder = context.log.store().run_folder(&id);
    let lock = Arc::new(folder.lock()?.ok_or_else(already_running)?);
    // This removes the copies even if the process is killed.
    let _scratch = TempFolder::at(folder.scratch().to_owned()).map_err(no_folder)?;
    let plan = Box::new(plan);
    context.record(&id, FixEvent::Started { plan })?;

    let mut rounds = Rounds {
        trials: Trials::new(id.clone(), Arc::clone(&lock), fixer.clone()),
        fixer: Fixer {
            fix: id.clone(),
            panelist: fixer,
            reviewer,
        },
        id: id.clone(),
        context,
        left_out,
        round: 1,
        next_task: 0,
        cost: FixCost::default(),
        best: None,
    };
    let stop = rounds.context.stop.clone();
    let ended = match Checker::new(runner, findings, &stop).await {
        Ok(checker) => rounds.run(checker).await,
        Err(halt) => Err(halt),
    };
    let (state, message) = match ended {
        Ok(message) => (FixState::Finished, message),
        Err(Halt::Stopped) => (stop.final_state(), None),
        Err(Halt::Failed(error)) => (FixState::Failed, Some(error.to_string())),
    };
    if let Some(fix) = rounds.context.log.review().fixes.latest().cloned() {
        freshness::refresh(rounds.context, &fix)?;
    }
    let event = FixEvent::Ended {
        state,
        message,
        cost: rounds.cost,
    };
    Ok(rounds.context.record(&id, event)?)
}

struct Rounds<'a> {
    context: &'a mut FixContext,
    id: RunId,
    fixer: Fixer,
    trials: Trials,
    /// What is said of the accepted findings that the fixer does not get.
    left_out: Vec<String>,
    round: u32,
    /// All tasks of a fix share a folder, where their numbers name their prompts.
    next_task: u32,
    cost: FixCost,
    best: Option<CheckedPatch>,
}

impl Rounds<'_> {
    /// Returns why the rounds have ended, if the result does not show that.
    async fn run(&mut self, mut checker: Checker) -> Result<Option<String>, Halt> {
        let FixContext {
            options, log, stop, ..
        } = &mut *self.context;
        gather_context(options, log, stop).await?;
        let first = Assignment::first(log.review(), &checker.targets);
        let mut assignment = first.clone();
        let name = self.fixer.panelist.name.clone();
        let mut has_had_unusable_edits = false;
        loop {
            let round = self.round;
            self.begin(FixStep::Editing)?;
            let task = TaskId(self.next_task);
            self.next_task += 1;
            let editing = self
                .fixer
                .edit(self.context, task, &assignment, &mut self.cost);
            let edited = editing.await?;

            let edits = match edited.edits {
                Ok(edits) => edits,
                Err(error) if has_had_unusable_edits || round == MAX_FIX_ROUNDS => {
                    let cause = error.cause;
                    return Ok(Some(format!("{name}'s edits could not be used: {cause}.")));
                }
                Err(error) => {
                    has_had_unusable_edits = true;
                    assignment = assignment.again(&error.to_string());
                    self.round += 1;
                    continue;
                }
            };
            if edits.patch.edits.is_empty() || edits.patch == assignment.patch {
                return Ok(Some(
                    self.no_gain_message(&edits.notes, &edited.explanation),
                ));
            }

            let mut checked = results::unchecked(round, edits.patch, &checker.targets);
            checked.notes = edits.notes;
            checked.explanation = edited.explanation;
            if self.best.is_none() {
                // What has been paid for is kept, however the checks end.
                self.record_best(&checked)?;
            }
            let ended = self.check(&mut checker, &mut checked).await;
            if ended.is_err() && self.best.is_none() {
                self.record_best(&checked)?;
            }
            ended?;

            if let Some(best) = &self.best
                && !results::is_better(&checked, best)
            {
                return Ok(Some(format!(
                    "Round {round} was no better, so this is the patch of round {}.",
                    best.round
                )));
            }
            self.record_best(&checked)?;
            // The fixer can do nothing about a hole.
            if checked.verdict() != FixVerdict::Stands || round == MAX_FIX_ROUNDS {
                return Ok(None);
            }
            assignment = first.after(&checked);
            self.best = Some(checked);
            self.round += 1;
        }
    }

    async fn check(
        &mut self,
        checker: &mut Checker,
        checked: &mut CheckedPatch,
    ) -> Result<(), Halt> {
        if checker.targets.iter().any(|target| target.proof.is_some()) {
            self.begin(FixStep::Reproducing)?;
        }
        checker.replay(checked).await?;
        if checked.count(FindingFixStatus::NotFixed) == checked.findings.len() {
            // Nobody is paid to read a patch that is known not to work.
            checked.tests = TestCheck::not_run("the patch fixes nothing");
            checked.holes =
                vec!["The panel has not reviewed the patch, as it fixes nothing.".into()];
            return Ok(());
        }

        if checker.can_run_code() {
            self.begin(FixStep::Testing)?;
        }
        checked.tests = checker.run_tests(&checked.patch).await?;

        let replays = checker
            .replay_events(self.context.log.review(), checked)
            .await?;

        self.begin(FixStep::Reviewing)?;
        let first_task = TaskId(self.next_task);
        let reviewing =
            self.trials
                .review(self.context, checked, replays, first_task, &mut self.cost);
        let patched = reviewing.await?;
        self.next_task = patched.panel.next_task_id;
        results::apply_review(checked, self.context.log.review(), &patched);
        checked.holes.extend(self.left_out.clone());
        Ok(())
    }

    /// Says that the fixer has changed nothing in this round.
    fn no_gain_message(&self, notes: &[String], explanation: &str) -> String {
        let name = &self.fixer.panelist.name;
        let mut message = match &self.best {
            Some(_) => format!("{name} had no better patch in round {}.", self.round),
            None => format!("{name} changed no file of its copy, and can write nowhere else."),
        };
        for note in notes {
            message += &format!(" {note}");
        }
        if !explanation.is_empty() {
            message += &format!(" It said: {}", one_line(explanation, MAX_QUOTED_CHARS));
        }
        message
    }

    fn begin(&mut self, step: FixStep) -> Result<(), StoreError> {
        let event = FixEvent::Progress {
            round: self.round,
            step,
            cost: self.cost,
        };
        self.context.record(&self.id, event)
    }

    fn record_best(&mut self, checked: &CheckedPatch) -> Result<(), StoreError> {
        let result = Box::new(checked.clone());
        self.context.record(&self.id, FixEvent::Checked { result })
    }
}
