//! The demo's reproductions and fixes, and a runner that reads their results from the script. The
//! demo must work without a sandbox and without a toolchain, so it runs no code.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::config::ProofSettings;
use crate::engine::options::Runners;
use crate::model::{
    Change, Execution, ExecutionResult, Patch, PresentedFinding, Proof, ProofOutcome, Reproduction,
    UserError,
};
use crate::proof::{Experiment, Runner, TestResults};
use crate::redact::Redacted;

const NO_SCRIPTED_TEST: &str = "The demo's script has no test for this finding";

static SCRIPT: LazyLock<Script> =
    LazyLock::new(|| toml::from_str(include_str!("proof.toml")).expect("the script is valid"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Script {
    test: Vec<ScriptedTest>,
    /// Why there is no test, by words from the finding's claim.
    unable: BTreeMap<String, String>,
    edit: Vec<ScriptedEdit>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ScriptedTest {
    /// Words that identify the finding by its claim.
    about: String,
    expects: String,
    path: String,
    code: String,
    command: Vec<String>,
    /// What it prints on the head. Without this, it passes.
    defect: Option<String>,
    /// What it prints on a base that lacks the code that it tests. Without this, it passes there.
    base_error: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ScriptedEdit {
    about: String,
    path: String,
    old: String,
    new: String,
}

impl ScriptedEdit {
    fn is_made_in(&self, checkout: &Path) -> bool {
        let text = std::fs::read_to_string(checkout.join(&self.path));
        text.is_ok_and(|text| text.contains(&self.new))
    }

    fn is_part_of(&self, patch: &Patch) -> bool {
        let mut texts = patch.edits.iter().filter_map(|edit| edit.new.as_ref());
        texts.any(|text| text.contains(&self.new))
    }
}

/// The edits that fix the finding with this claim.
fn edits_for(claim: &str) -> Vec<&'static ScriptedEdit> {
    let edits = SCRIPT.edit.iter();
    edits.filter(|edit| claim.contains(&edit.about)).collect()
}

pub(super) fn reproduction(finding: &PresentedFinding) -> Value {
    let is_about = |words: &String| finding.details.claim.contains(words);
    if let Some(test) = SCRIPT.test.iter().find(|test| is_about(&test.about)) {
        return json!({
            "type": "reproduction",
            "expects": test.expects,
            "files": {&test.path: test.code},
            "command": test.command,
        });
    }
    let unable = SCRIPT.unable.iter().find(|(about, _)| is_about(about));
    let reason = unable.map_or(NO_SCRIPTED_TEST, |(_, reason)| reason);
    json!({"type": "reproduction", "unable": reason})
}

pub(super) fn recheck(finding: &PresentedFinding, checkout: &Path) -> Value {
    let edits = edits_for(&finding.details.claim);
    let is_fixed = !edits.is_empty() && edits.iter().all(|edit| edit.is_made_in(checkout));
    let outcome = if is_fixed { "fixed" } else { "still-present" };
    json!({"type": "recheck", "outcome": outcome})
}

/// Makes the script's edits for `finding` in an agent's copy.
pub(super) fn fix(finding: &PresentedFinding, checkout: &Path) -> io::Result<()> {
    for edit in edits_for(&finding.details.claim) {
        if !edit.is_made_in(checkout) {
            let path = checkout.join(&edit.path);
            let text = std::fs::read_to_string(&path)?;
            std::fs::write(&path, text.replacen(&edit.old, &edit.new, 1))?;
        }
    }
    Ok(())
}

/// Whether `checkout` holds a fix, so that what the script says of the change no longer applies.
pub(super) fn is_patched(checkout: &Path) -> bool {
    SCRIPT.edit.iter().any(|edit| edit.is_made_in(checkout))
}

#[derive(Clone, Copy, Debug)]
pub(super) struct ScriptedRunner {
    /// How long each run seems to take.
    pub run_time: Duration,
}

impl Runners for ScriptedRunner {
    fn runner(&self, _: &Arc<Redacted<Change>>, _: &ProofSettings) -> Arc<dyn Runner> {
        Arc::new(*self)
    }
}

impl Runner for ScriptedRunner {
    fn prepare(&self) -> BoxFuture<'_, Result<String, UserError>> {
        Box::pin(async { Ok("This is the demo, which runs no code.".into()) })
    }

    fn prove<'a>(&'a self, experiment: &'a Experiment) -> BoxFuture<'a, Proof> {
        Box::pin(async move {
            tokio::time::sleep(self.run_time).await;
            scripted_proof(experiment)
        })
    }

    fn replay<'a>(&'a self, earlier: &'a Proof, patch: &'a Patch) -> BoxFuture<'a, Execution> {
        Box::pin(async move {
            tokio::time::sleep(self.run_time).await;
            let Some(test) = find_test(&earlier.reproduction) else {
                return error("", NO_SCRIPTED_TEST);
            };
            let edits = edits_for(&test.about);
            if edits.iter().all(|edit| edit.is_part_of(patch)) {
                passed()
            } else {
                on_head(test)
            }
        })
    }

    fn run_tests<'a>(&'a self, _patch: &'a Patch) -> BoxFuture<'a, Option<TestResults>> {
        Box::pin(async move {
            tokio::time::sleep(self.run_time).await;
            Some(TestResults {
                command: vec!["pytest".into()],
                execution: Execution {
                    output: "3 passed".into(),
                    ..passed()
                },
                failed: Vec::new(),
                passed: None,
            })
        })
    }
}

fn find_test(reproduction: &Reproduction) -> Option<&'static ScriptedTest> {
    let mut tests = SCRIPT.test.iter();
    tests.find(|test| reproduction.files.contains_key(&test.path))
}

fn scripted_proof(experiment: &Experiment) -> Proof {
    let mut proof = Proof::inconclusive(experiment.reproduction.clone(), NO_SCRIPTED_TEST);
    let Some(test) = find_test(&experiment.reproduction) else {
        return proof;
    };
    proof.head = Some(on_head(test));
    proof.detail = None;
    if test.defect.is_none() {
        proof.outcome = ProofOutcome::NotReproduced;
        return proof;
    }
    proof.outcome = ProofOutcome::Reproduced;
    proof.base = Some(match &test.base_error {
        Some(output) => error(output, "it uses code that the change adds"),
        None => passed(),
    });
    if experiment.suggestion.is_some() {
        proof.suggestion = Some(passed());
    }
    proof
}

fn on_head(test: &ScriptedTest) -> Execution {
    match &test.defect {
        Some(output) => Execution {
            result: ExecutionResult::Defect,
            output: output.clone(),
            detail: None,
        },
        None => passed(),
    }
}

fn passed() -> Execution {
    Execution {
        result: ExecutionResult::Passed,
        output: String::new(),
        detail: None,
    }
}

fn error(output: &str, reason: &str) -> Execution {
    Execution {
        result: ExecutionResult::Error,
        output: output.into(),
        detail: Some(reason.into()),
    }
}
