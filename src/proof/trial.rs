//! A reproduction that has passed its checks, and can be run on any version of the code.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::checks::{self, Judge, error};
use super::copies::Tree;
use super::runner::Experiment;
use super::toolchains::Task;
use super::workspace::{CopyName, Job, Turn, Workspace, in_background};
use crate::model::{
    Change, Execution, ExecutionResult, LineKind, Place, Proof, Reproduction, Side,
};
use crate::redact::PLACEHOLDER;

/// A new file is one hunk. A secret further than this from a finding matters only if it is used.
const NEAR_LINES: u32 = 10;

#[derive(Clone)]
pub struct Trial {
    workspace: Arc<Workspace>,
    reproduction: Arc<Reproduction>,
    /// Its focus is the finding's file.
    task: Arc<Task>,
    /// The finding's lines, and the lines that the change adds around them.
    code: Arc<str>,
    pub tested_files: Vec<String>,
    pub tested_definitions: Vec<String>,
}

impl Trial {
    /// Fails with the reason why the reproduction must not run.
    pub async fn of_finding(
        workspace: &Arc<Workspace>,
        experiment: &Experiment,
    ) -> Result<Self, String> {
        let mut trial = Self::new(workspace, &experiment.reproduction, &experiment.place.path);
        let place = experiment.place.clone();
        let check = move || {
            let Workspace { head, base, .. } = &*trial.workspace;
            if head.left_out.contains(&place.path) {
                return Err(format!(
                    "{} is left out of the copies in which code runs",
                    place.path
                ));
            }
            checks::check_reproduction(&trial.reproduction, &place.path, head, base)?;
            trial.tested_files = checks::tested_files(&trial.reproduction, &place.path, head);
            trial.tested_definitions =
                checks::tested_definitions(&trial.reproduction, &place.path, head);
            trial.code = code_at(&place, &trial.workspace.inputs.change, head).into();
            Ok(trial)
        };
        in_background(check).await.map_err(|error| error.cause)?
    }

    /// Fails with the reason why the reproduction of `earlier` cannot run on `tree`.
    pub async fn of_earlier_proof(
        workspace: &Arc<Workspace>,
        earlier: &Proof,
        tree: &Arc<Tree>,
    ) -> Result<Self, String> {
        let subject = earlier.tested_files.first().map_or("", String::as_str);
        let trial = Self::new(workspace, &earlier.reproduction, subject);
        let earlier = earlier.clone();
        let tree = tree.clone();
        let check = move || checks::check_replay(&earlier, &tree);
        in_background(check).await.map_err(|error| error.cause)??;
        Ok(trial)
    }

    fn new(workspace: &Arc<Workspace>, reproduction: &Reproduction, subject: &str) -> Self {
        let mut command = reproduction.command.clone();
        // Only then does Go say that a test was skipped.
        if command.first().is_some_and(|program| program == "go")
            && let Some(action) = command.iter().position(|word| word == "test")
            && command.get(action + 1).is_none_or(|word| word != "-C")
        {
            command.insert(action + 1, "-v".into());
        }
        let task = Task {
            command,
            files: reproduction.files.clone(),
            focus: subject.to_owned(),
        };
        Self {
            workspace: workspace.clone(),
            reproduction: Arc::new(reproduction.clone()),
            task: Arc::new(task),
            code: "".into(),
            tested_files: Vec::new(),
            tested_definitions: Vec::new(),
        }
    }

    /// Runs it once, and also returns whether it ended by itself and left the code alone. `failing`
    /// is the output of a run that has shown the defect.
    pub async fn run(
        &self,
        turn: &Turn,
        copy: CopyName,
        tree: &Arc<Tree>,
        failing: Option<&str>,
    ) -> (Execution, bool) {
        let job = Job {
            copy,
            tree: tree.clone(),
            task: self.task.clone(),
            time_limit: self.workspace.inputs.time_limit(),
        };
        let run = turn.run(&job).await;
        let is_orderly = run.is_orderly();
        let trial = self.clone();
        let failing = failing.map(str::to_owned);
        let judge = move || {
            let judge = Judge {
                redactor: &trial.workspace.inputs.redactor,
                tree: &job.tree,
            };
            let subject = [trial.task.focus.as_str(), &trial.code];
            judge.reproduction(&run, &trial.reproduction, subject, failing.as_deref())
        };
        match in_background(judge).await {
            Ok(execution) => (execution, is_orderly),
            Err(failure) => (error(failure.cause), false),
        }
    }

    /// Runs it twice. A result that does not repeat is an error.
    pub async fn run_twice(
        &self,
        turn: &Turn,
        copy: CopyName,
        tree: &Arc<Tree>,
        failing: Option<&str>,
    ) -> Execution {
        let (first, _) = self.run(turn, copy, tree, failing).await;
        if first.result == ExecutionResult::Error {
            return first;
        }
        let (second, _) = self.run(turn, copy, tree, failing).await;
        if second.result == first.result {
            return first;
        }
        let detail = format!(
            "it is flaky: first {}, and then {}",
            describe(&first),
            describe(&second)
        );
        let failed = if second.result == ExecutionResult::Passed {
            first
        } else {
            second
        };
        Execution {
            output: failed.output,
            ..error(detail)
        }
    }

    /// What the reproduction uses that the base lacks, given its run there.
    pub async fn new_code(&self, on_base: &Execution) -> Option<String> {
        let trial = self.clone();
        let on_base = on_base.clone();
        let find = move || {
            let Workspace {
                inputs, head, base, ..
            } = &*trial.workspace;
            let subject = &trial.task.focus;
            let is_subject_added = inputs.change.files.iter().any(|file| {
                file.path == *subject && head.has(subject) && !base.has(file.base_path())
            });
            if on_base.result == ExecutionResult::Passed && is_subject_added {
                return Some(subject.clone());
            }
            checks::new_code_used(
                &trial.reproduction,
                &inputs.change,
                [head, base],
                &on_base.output,
            )
        };
        in_background(find).await.unwrap_or_default()
    }
}

fn describe(execution: &Execution) -> &str {
    match execution.result {
        ExecutionResult::Passed => "it passed",
        ExecutionResult::Defect => "it showed the defect",
        ExecutionResult::Error => execution.detail.as_deref().unwrap_or("it failed"),
    }
}

/// The head's lines at `place`, and those that the hunks there add.
fn code_at(place: &Place, change: &Change, head: &Tree) -> String {
    let mut numbers = BTreeSet::new();
    let files = change.files.iter().filter(|file| file.path == place.path);
    for hunk in files.flat_map(|file| file.text_hunks()) {
        let range = hunk.range(place.side);
        if range.start <= place.line_end && place.line_start < range.end {
            let added = hunk.lines().filter(|line| line.kind == LineKind::Added);
            numbers.extend(added.filter_map(|line| line.new));
        }
    }
    let text = head.text(&place.path).unwrap_or_default();
    let mut code = String::new();
    for (number, line) in (1..).zip(text.lines()) {
        let is_far = number + NEAR_LINES < place.line_start || number > place.line_end + NEAR_LINES;
        if is_far && place.side == Side::New && line.contains(PLACEHOLDER) {
            continue;
        }
        if numbers.contains(&number) || place.side == Side::New && place.lines().contains(&number) {
            code += line;
            code.push('\n');
        }
    }
    code
}
