//! What running code has shown about a finding.
//!
//! A model writes a [`Reproduction`]. Swisscheese runs it on the head, on the base and with the
//! suggestion applied, and each of those gives an [`Execution`]. The [`Proof`] holds them all, with
//! the outcome that follows from them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{ReviewerName, words};

/// A small test of one finding. Its command exits with 0 if the code behaves rightly. Otherwise it
/// prints a line that begins with `DEFECT:`, and exits with another code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reproduction {
    /// The reviewer that wrote it.
    pub reviewer: ReviewerName,
    /// The behaviour that it takes to be right, in one sentence.
    pub expects: Option<String>,
    /// What shows that this behaviour is the right one, in the reviewer's view.
    #[serde(default)]
    pub basis: Option<String>,
    /// The text of each new file, by its path from the root of the repository.
    pub files: BTreeMap<String, String>,
    /// The program and its arguments. It is empty if the reviewer could not write a test.
    pub command: Vec<String>,
}

impl Reproduction {
    /// Stands in for the test that `reviewer` did not write.
    pub fn missing(reviewer: ReviewerName) -> Self {
        Self {
            reviewer,
            expects: None,
            basis: None,
            files: BTreeMap::new(),
            command: Vec::new(),
        }
    }

    pub fn can_run(&self) -> bool {
        !self.command.is_empty()
    }
}

words!(
    /// `error` is any ending that shows nothing, such as a crash, a timeout or a failed build.
    ExecutionResult { Passed, Defect, Error }
);

/// One run of a command in one copy of the code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Execution {
    pub result: ExecutionResult,
    /// What it printed, redacted and shortened.
    pub output: String,
    /// Why the result is `error`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

words!(
    /// `reproduced`: the change brings the defect. `pre-existing`: the base has it too.
    /// `not-reproduced`: the test passes, which does not make the finding false. `inconclusive`:
    /// nothing was shown.
    ProofOutcome { Reproduced, PreExisting, NotReproduced, Inconclusive }
);

/// A reproduction, with what happened when it ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Proof {
    pub outcome: ProofOutcome,
    /// Why it is inconclusive, or what else a reader must know to judge the outcome.
    pub detail: Option<String>,
    #[serde(flatten)]
    pub reproduction: Reproduction,
    pub head: Option<Execution>,
    pub base: Option<Execution>,
    /// The run on the head with the finding's suggestion applied.
    pub suggestion: Option<Execution>,
    /// The finding's file, and the files of the head that the reproduction names. A later pass
    /// shows nothing if one of them is gone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tested_files: Vec<String>,
    /// The definitions in the finding's file that the reproduction names. The same holds for them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tested_definitions: Vec<String>,
}

impl Proof {
    /// A proof for which nothing was run.
    pub fn inconclusive(reproduction: Reproduction, reason: impl Into<String>) -> Self {
        Self {
            outcome: ProofOutcome::Inconclusive,
            detail: Some(reason.into()),
            reproduction,
            head: None,
            base: None,
            suggestion: None,
            tested_files: Vec::new(),
            tested_definitions: Vec::new(),
        }
    }

    /// Whether the reproduction has shown the defect. Only then can it show that it is gone.
    pub fn shows_defect(&self) -> bool {
        matches!(
            self.outcome,
            ProofOutcome::Reproduced | ProofOutcome::PreExisting
        )
    }
}
