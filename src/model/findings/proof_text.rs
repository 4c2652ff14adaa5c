//! A proof in words. The cockpit, the reports and the posted comments all use these, so that a
//! result reads the same everywhere.

use super::defect_line::find_defect_line;
use super::finding::Finding;
use super::proof::{Execution, ExecutionResult, Proof, ProofOutcome, Reproduction};

impl ProofOutcome {
    pub fn label(self) -> &'static str {
        match self {
            Self::Reproduced => "reproduced",
            Self::PreExisting => "pre-existing",
            Self::NotReproduced => "not reproduced",
            Self::Inconclusive => "inconclusive",
        }
    }
}

impl ExecutionResult {
    /// Completes a sentence that begins with "The test".
    pub fn label(self) -> &'static str {
        match self {
            Self::Passed => "passes",
            Self::Defect => "fails",
            Self::Error => "gives no result",
        }
    }
}

impl Execution {
    /// The line of the output in which the test says what is wrong.
    pub fn defect_line(&self) -> Option<&str> {
        if self.result != ExecutionResult::Defect {
            return None;
        }
        let start = find_defect_line(&self.output)?;
        self.output[start..].lines().next().map(str::trim)
    }
}

impl Reproduction {
    /// The command as it would be typed in a shell.
    pub fn command_line(&self) -> String {
        shell_line(&self.command)
    }
}

impl Proof {
    /// What was shown, in one sentence. It has no text from a model or a program.
    pub fn headline(&self) -> &'static str {
        let base = self.base.as_ref().map(|base| base.result);
        match self.outcome {
            ProofOutcome::Reproduced if base == Some(ExecutionResult::Passed) => {
                "Reproduced: a test fails with this change, and passes without it"
            }
            ProofOutcome::Reproduced => "Reproduced: a test fails with this change",
            ProofOutcome::PreExisting => {
                "Pre-existing: a test fails with this change, and without it"
            }
            ProofOutcome::NotReproduced => {
                "Not reproduced: a test passes, which does not show that the finding is false"
            }
            ProofOutcome::Inconclusive => "Inconclusive: no test has shown anything",
        }
    }

    /// Why the test's writer takes the behaviour that it has shown to be wrong.
    pub fn basis_of_defect(&self) -> Option<&str> {
        if !self.shows_defect() {
            return None;
        }
        self.reproduction.basis.as_deref()
    }

    /// Whether the suggestion makes the test pass.
    pub fn is_suggestion_tested(&self) -> bool {
        self.shows_defect() && self.suggestion_result() == Some(ExecutionResult::Passed)
    }

    /// Whether the suggestion leaves the defect, and so is not offered.
    pub fn is_suggestion_withdrawn(&self) -> bool {
        self.shows_defect() && self.suggestion_result() == Some(ExecutionResult::Defect)
    }

    fn suggestion_result(&self) -> Option<ExecutionResult> {
        Some(self.suggestion.as_ref()?.result)
    }

    /// The runs that took place, each with the code that it ran on.
    pub fn executions(&self) -> Vec<(&'static str, &Execution)> {
        let mut executions = Vec::new();
        for (label, execution) in [
            ("With the change", &self.head),
            ("Before the change", &self.base),
            ("With the suggestion", &self.suggestion),
        ] {
            if let Some(execution) = execution {
                executions.push((label, execution));
            }
        }
        executions
    }
}

impl Finding {
    /// What has become of its test since the proof was made, unless it has failed again.
    pub fn later_result(&self) -> Option<String> {
        let Some(replay) = &self.replay else {
            if !self.is_proof_from_earlier_revision {
                return None;
            }
            return Some("The test ran on an earlier revision, and not on this one.".into());
        };
        if replay.result == ExecutionResult::Defect {
            return None;
        }
        let lead = if self.is_proof_from_earlier_revision {
            "This result is from an earlier revision. On this one"
        } else {
            "Run again"
        };
        let mut text = format!("{lead}, the test {}", replay.result.label());
        if let Some(reason) = &replay.detail {
            text += &format!(": {}", reason.trim_end_matches('.'));
        }
        Some(text + ".")
    }

    /// Its proof for a reader who sees nothing else of it, so with the [later
    /// result](Self::later_result) in its detail.
    pub fn proof_for_report(&self) -> Option<Proof> {
        let mut proof = Proof::clone(self.proof.as_ref()?);
        if let Some(later) = self.later_result() {
            proof.detail = Some(match proof.detail {
                Some(detail) => format!("{later} Earlier: {detail}"),
                None => later,
            });
        }
        Some(proof)
    }
}

/// A program and its arguments, quoted where a shell needs that.
pub fn shell_line(command: &[String]) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_./:=,+@%".contains(c);
    let mut words = Vec::new();
    for word in command {
        if !word.is_empty() && word.chars().all(is_plain) {
            words.push(word.clone());
        } else {
            words.push(format!("'{}'", word.replace('\'', r"'\''")));
        }
    }
    words.join(" ")
}
