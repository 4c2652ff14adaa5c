//! Runs code on this machine, in its sandbox. It decides which runs to make, and what they show.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::sync::OnceCell;

use super::checks::{self, Judge, error};
use super::copies::Tree;
use super::instructions::instructions;
use super::runner::{Experiment, Runner, TestResults};
use super::toolchains::Task;
use super::trial::Trial;
use super::workspace::{CopyName, Inputs, Job, Turn, Workspace, in_background};
use crate::config::ProofSettings;
use crate::model::{
    Change, Execution, ExecutionResult, FileEdit, Patch, Proof, ProofOutcome, UserError,
};
use crate::redact::Redactor;
use crate::sandbox::Sandbox;

pub struct LocalRunner {
    inputs: Arc<Inputs>,
    workspace: OnceCell<Result<Arc<Workspace>, UserError>>,
}

impl LocalRunner {
    /// Does no work until it is first used. `cache_folder` is a lasting folder of ours, in which
    /// built dependencies are kept from one run to the next.
    pub fn new(
        change: Arc<Change>,
        redactor: Arc<Redactor>,
        sandbox: Arc<Sandbox>,
        settings: ProofSettings,
        cache_folder: PathBuf,
    ) -> Self {
        let inputs = Arc::new(Inputs {
            change,
            redactor,
            sandbox,
            settings,
            cache_folder,
        });
        Self {
            inputs,
            workspace: OnceCell::new(),
        }
    }

    async fn workspace(&self) -> Result<Arc<Workspace>, UserError> {
        let prepare = || async { Workspace::prepare(self.inputs.clone()).await.map(Arc::new) };
        self.workspace.get_or_init(prepare).await.clone()
    }

    async fn try_prove(&self, experiment: &Experiment) -> Result<Proof, String> {
        let workspace = self.workspace().await.map_err(|error| error.to_string())?;
        let trial = Trial::of_finding(&workspace, experiment).await?;
        let turn = Turn::take(&workspace).await;
        let head = trial
            .run_twice(&turn, CopyName::Head, &workspace.head, None)
            .await;
        let mut proof = Proof {
            detail: head.detail.clone(),
            head: Some(head.clone()),
            tested_files: trial.tested_files.clone(),
            tested_definitions: trial.tested_definitions.clone(),
            ..Proof::inconclusive(experiment.reproduction.clone(), "")
        };
        match head.result {
            ExecutionResult::Error => return Ok(proof),
            ExecutionResult::Passed => {
                proof.outcome = ProofOutcome::NotReproduced;
                return Ok(proof);
            }
            ExecutionResult::Defect => {}
        }

        let failing = Some(head.output.as_str());
        let (base, is_orderly) = trial
            .run(&turn, CopyName::Base, &workspace.base, failing)
            .await;
        let mut new_code = None;
        if is_orderly && base.result != ExecutionResult::Defect {
            new_code = trial.new_code(&base).await;
        }
        (proof.outcome, proof.detail) = outcome_after_defect(&base, new_code);
        proof.base = Some(base);

        if proof.shows_defect()
            && let Some(suggestion) = &experiment.suggestion
        {
            let edited = workspace
                .head
                .replacing(&suggestion.place, &suggestion.code);
            proof.suggestion = Some(match edited.map(Arc::new) {
                Some(tree) => trial.run(&turn, CopyName::Edited, &tree, failing).await.0,
                None => error("the suggestion cannot be applied to the copy"),
            });
        }
        Ok(proof)
    }

    async fn try_replay(&self, earlier: &Proof, patch: &Patch) -> Result<Execution, String> {
        let workspace = self.workspace().await.map_err(|error| error.to_string())?;
        let edits = patch.edits.iter();
        let edits = edits.filter(|edit| !checks::is_test_harness(edit, earlier));
        let (copy, tree) = patched_head(&workspace, edits)?;
        let trial = Trial::of_earlier_proof(&workspace, earlier, &tree).await?;
        let turn = Turn::take(&workspace).await;
        let failing = earlier
            .head
            .as_ref()
            .filter(|head| head.result == ExecutionResult::Defect);
        let failing = failing.map(|head| head.output.as_str());
        let mut execution = trial.run_twice(&turn, copy, &tree, failing).await;
        if execution.result == ExecutionResult::Passed
            && let Some(name) = checks::missing_subject(earlier, &tree)
        {
            execution.result = ExecutionResult::Error;
            execution.detail = Some(format!("it passes, but {name}, which it tests, is gone"));
        }
        Ok(execution)
    }

    async fn try_tests(&self, patch: &Patch) -> Option<TestResults> {
        let workspace = match self.workspace().await {
            Ok(workspace) => workspace,
            Err(failure) => {
                return Some(TestResults {
                    command: self.inputs.settings.test.clone(),
                    execution: error(failure.to_string()),
                    failed: Vec::new(),
                    passed: None,
                });
            }
        };
        let (command, focus) = workspace.test_command()?;
        let result = run_tests(&workspace, &command, focus, patch).await;
        Some(result.unwrap_or_else(|reason| TestResults {
            command,
            execution: error(reason),
            failed: Vec::new(),
            passed: None,
        }))
    }
}

impl Runner for LocalRunner {
    fn prepare(&self) -> BoxFuture<'_, Result<String, UserError>> {
        Box::pin(async {
            let workspace = self.workspace().await?;
            in_background(move || instructions(&workspace)).await
        })
    }

    fn prove<'a>(&'a self, experiment: &'a Experiment) -> BoxFuture<'a, Proof> {
        Box::pin(async {
            let result = self.try_prove(experiment).await;
            result.unwrap_or_else(|reason| {
                Proof::inconclusive(experiment.reproduction.clone(), reason)
            })
        })
    }

    fn replay<'a>(&'a self, earlier: &'a Proof, patch: &'a Patch) -> BoxFuture<'a, Execution> {
        Box::pin(async { self.try_replay(earlier, patch).await.unwrap_or_else(error) })
    }

    fn run_tests<'a>(&'a self, patch: &'a Patch) -> BoxFuture<'a, Option<TestResults>> {
        Box::pin(self.try_tests(patch))
    }
}

/// The outcome and its detail, once the head has shown the defect. `new_code` is something that the
/// reproduction uses and the base lacks.
fn outcome_after_defect(
    base: &Execution,
    new_code: Option<String>,
) -> (ProofOutcome, Option<String>) {
    match (base.result, new_code) {
        (ExecutionResult::Defect, _) => (ProofOutcome::PreExisting, None),
        (ExecutionResult::Passed, None) => (ProofOutcome::Reproduced, None),
        (ExecutionResult::Passed, Some(name)) => {
            let detail = format!("{name} is new code, so the pass before the change says little");
            (ProofOutcome::Reproduced, Some(detail))
        }
        (ExecutionResult::Error, Some(name)) => {
            let detail = format!("{name} is new code, so the test cannot run before the change");
            (ProofOutcome::Reproduced, Some(detail))
        }
        (ExecutionResult::Error, None) => {
            let reason = base.detail.as_deref().unwrap_or("it failed");
            let detail = format!("it shows the defect on the head, but on the base {reason}");
            (ProofOutcome::Inconclusive, Some(detail))
        }
    }
}

/// The head with `edits`, and the copy for it.
fn patched_head<'a>(
    workspace: &Workspace,
    edits: impl Iterator<Item = &'a FileEdit> + Clone,
) -> Result<(CopyName, Arc<Tree>), String> {
    if edits.clone().next().is_none() {
        return Ok((CopyName::Head, workspace.head.clone()));
    }
    let mut tree = Tree::clone(&workspace.head);
    tree.apply(edits)?;
    Ok((CopyName::Edited, Arc::new(tree)))
}

async fn run_tests(
    workspace: &Arc<Workspace>,
    command: &[String],
    focus: String,
    patch: &Patch,
) -> Result<TestResults, String> {
    let (copy, tree) = patched_head(workspace, patch.edits.iter())?;
    let task = Task {
        command: command.to_vec(),
        focus,
        ..Task::default()
    };
    let job = Job {
        copy,
        tree,
        task: Arc::new(task),
        time_limit: workspace.inputs.long_time_limit(),
    };
    let run = Turn::take(workspace).await.run(&job).await;
    let redactor = workspace.inputs.redactor.clone();
    let judge = move || {
        let judge = Judge {
            redactor: &redactor,
            tree: &job.tree,
        };
        judge.tests(&run, &job.task.command)
    };
    in_background(judge).await.map_err(|error| error.cause)
}
