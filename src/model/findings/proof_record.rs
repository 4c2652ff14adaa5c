//! What a run knows about the test of one claim, and why a run may test nothing.
//!
//! A record belongs to a source, and not to a finding. Findings are merged and split, and their
//! lead changes, but a test only ever shows something about the claim that it was written for.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::proof::{Execution, ExecutionResult, Proof};
use crate::model::{FindingId, UserError, words};

words!(
    /// `unwritten`: the run stopped before the reviewer answered. `unasked`: no call was made, as
    /// when no budget had room for it. `failed`: the call failed. `written`: the test has yet to
    /// run. `faulty`: it could not run, and goes back to its reviewer.
    ProofStage { Unwritten, Unasked, Failed, Written, Faulty, Done }
);

impl ProofStage {
    /// Whether a reviewer has answered the request for a test.
    pub fn is_answered(self) -> bool {
        matches!(self, Self::Written | Self::Faulty | Self::Done)
    }
}

/// What a reviewer says about its test, beside the test itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ReproductionNotes {
    /// The other sources that make the tested claim in other words.
    pub covers: Vec<FindingId>,
    pub is_second_try: bool,
}

/// One run of a reproduction with a suggestion applied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SuggestionTest {
    /// The suggestion as its reviewer wrote it.
    pub code: String,
    /// `None` if it could not be tried.
    pub execution: Option<Execution>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProofRecord {
    /// The source whose claim is tested.
    pub source: FindingId,
    pub proof: Arc<Proof>,
    pub stage: ProofStage,
    pub notes: ReproductionNotes,
    pub suggestions: Vec<SuggestionTest>,
    /// Whether `proof` was made on another revision than that of this run.
    pub is_from_earlier_revision: bool,
    /// The run of the stored reproduction on this revision.
    pub replay: Option<Execution>,
    /// Whether the defect was still there after its lines had been reverted, or its suggestion
    /// applied. Such an edit then no longer counts as a fix.
    pub has_outlived_its_lines: bool,
}

impl ProofRecord {
    pub fn new(source: FindingId, proof: Arc<Proof>, stage: ProofStage) -> Self {
        Self {
            source,
            proof,
            stage,
            notes: ReproductionNotes::default(),
            suggestions: Vec::new(),
            is_from_earlier_revision: false,
            replay: None,
            has_outlived_its_lines: false,
        }
    }

    /// Whether it once showed the defect, and has yet to run on this revision.
    pub fn needs_replay(&self) -> bool {
        self.proof.shows_defect() && self.is_from_earlier_revision && self.replay.is_none()
    }

    /// Whether it has shown the defect on this revision.
    pub fn shows_defect_now(&self) -> bool {
        self.proof.shows_defect()
            && (!self.is_from_earlier_revision || self.has_replay(ExecutionResult::Defect))
    }

    /// Whether it showed the defect on an earlier revision, and passes on this one.
    pub fn shows_fix(&self) -> bool {
        self.proof.shows_defect()
            && self.is_from_earlier_revision
            && self.has_replay(ExecutionResult::Passed)
    }

    fn has_replay(&self, result: ExecutionResult) -> bool {
        let replay = self.replay.as_ref();
        replay.is_some_and(|execution| execution.result == result)
    }

    pub fn suggestion_test(&self, code: &str) -> Option<&SuggestionTest> {
        let mut tests = self.suggestions.iter();
        tests.find(|test| test.code.trim_end() == code.trim_end())
    }

    /// Whether the defect was still there with this suggestion applied.
    pub fn withdraws(&self, code: &str) -> bool {
        self.suggestion_test(code)
            .is_some_and(SuggestionTest::has_left_defect)
    }
}

impl SuggestionTest {
    pub fn has_left_defect(&self) -> bool {
        let execution = self.execution.as_ref();
        execution.is_some_and(|execution| execution.result == ExecutionResult::Defect)
    }
}

/// Why no code is run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", content = "reason", rename_all = "kebab-case")]
pub enum ProofObstacle {
    Off,
    /// The settings let code run only when the user asks for it.
    OnDemand,
    /// Someone else wrote the change, and the user has not agreed to run it.
    NeedsAgreement,
    NotAllowedOnServer,
    NoSandbox(String),
    /// The project could not be made ready to run.
    NotReady(String),
    NoReviewer,
}

impl ProofObstacle {
    pub fn to_error(&self) -> UserError {
        match self {
            Self::Off => UserError::new(
                "running code is turned off",
                "set mode = \"auto\" under [proof] in config.toml",
            ),
            Self::OnDemand => UserError::new(
                "code is run only when you ask",
                "use --prove, or `swisscheese prove FINDING`",
            ),
            Self::NeedsAgreement => UserError::new(
                "someone else wrote this change, and you have not agreed to run its code",
                "agree in the cockpit, or review it with --prove",
            ),
            Self::NotAllowedOnServer => UserError::new(
                "this server is not set to run the code that it reviews",
                "its operator can set mode = \"always\" under [proof] in config.toml",
            ),
            Self::NoSandbox(reason) => UserError::new(
                format!("code is run only in a sandbox, and {reason}"),
                "`swisscheese doctor` tells how to get one",
            ),
            Self::NotReady(reason) => UserError::new(
                format!("the project cannot be run: {reason}"),
                "`swisscheese doctor` shows what was found",
            ),
            Self::NoReviewer => UserError::new(
                "no reviewer on the panel can write a test",
                "add an AI reviewer, or give a `command` reviewer tasks = [\"prove\"]",
            ),
        }
    }
}

impl fmt::Display for ProofObstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_error().fmt(f)
    }
}
