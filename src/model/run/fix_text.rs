//! The sentences about a fix that the cockpit and the command line share.

use super::fix::{
    CheckedPatch, FindingCheck, FindingFixStatus, Fix, FixCost, FixEvidence, FixState, FixStep,
    FixVerdict, MAX_FIX_ROUNDS, TestCheck, TestOutcome,
};
use crate::model::{
    ExecutionResult, PatchWarningKind, abbreviate_number, join_with_and, one_line, pluralize,
    shell_line,
};

const MAX_LISTED_TESTS: usize = 5;
const MAX_QUOTE_CHARS: usize = 200;

impl Fix {
    /// What it is doing, or how it has ended, in one line.
    pub fn headline(&self) -> String {
        let fixer = &self.plan.fixer;
        let ending = match self.state {
            FixState::Running => {
                let activity = match self.step {
                    FixStep::Preparing => "getting ready".to_owned(),
                    FixStep::Editing => format!("{fixer} is editing a copy"),
                    FixStep::Reproducing => "running the reproductions".to_owned(),
                    FixStep::Testing => "running the project's tests".to_owned(),
                    FixStep::Reviewing => "the panel is reviewing the patch".to_owned(),
                };
                let round = self.round;
                return format!("Round {round} of at most {MAX_FIX_ROUNDS}: {activity}");
            }
            FixState::Finished => None,
            FixState::Failed => Some("The fix failed"),
            FixState::Cancelled => Some("The fix was cancelled"),
            FixState::Interrupted => Some("The fix was interrupted"),
        };
        match (ending, &self.result) {
            (None, Some(result)) => result.headline(),
            (None, None) => format!("{fixer} made no patch"),
            (Some(ending), Some(result)) => format!("{ending}. {}", result.headline()),
            (Some(ending), None) => format!("{ending}, and there is no patch"),
        }
    }
}

impl CheckedPatch {
    /// Such as "The patch fixes 1 of 2 findings, and breaks tests".
    pub fn headline(&self) -> String {
        let fixed = self.count(FindingFixStatus::Fixed);
        let all = pluralize(self.findings.len(), "finding");
        let mut problems = Vec::new();
        for (kind, problem) in [
            (PatchWarningKind::WeakensTest, "weakens a test"),
            (PatchWarningKind::EvadesChecks, "may only seem to pass"),
            (PatchWarningKind::RevertsChange, "takes back other work"),
        ] {
            if self.has_warning(kind) {
                problems.push(problem.to_owned());
            }
        }
        if self.tests.outcome == TestOutcome::Broken {
            problems.push("breaks tests".to_owned());
        }
        if !self.new_findings.is_empty() {
            let count = pluralize(self.new_findings.len(), "new finding");
            problems.push(format!("has {count}"));
        }
        if self.verdict() == FixVerdict::Incomplete {
            problems.push("could not be checked in full".to_owned());
        }
        let verb = if self.count(FindingFixStatus::Unconfirmed) > 0 {
            "is known to fix"
        } else {
            "fixes"
        };
        let start = format!("The patch {verb} {fixed} of {all}");
        if problems.is_empty() {
            return start;
        }
        format!("{start}; it {}", join_with_and(&problems))
    }
}

impl FindingCheck {
    /// What its status rests on, as a clause.
    pub fn evidence_text(&self) -> String {
        match &self.evidence {
            FixEvidence::Reproduction { execution } => match execution.result {
                ExecutionResult::Passed if self.status == FindingFixStatus::Unconfirmed => {
                    "its reproduction passes, but tests only one of its claims".into()
                }
                ExecutionResult::Passed => "its reproduction passes with the patch".into(),
                ExecutionResult::Defect => {
                    let quote =
                        one_line(execution.defect_line().unwrap_or("DEFECT"), MAX_QUOTE_CHARS);
                    format!("its reproduction still prints {quote}")
                }
                ExecutionResult::Error => {
                    let reason = execution.detail.as_deref().unwrap_or("it failed");
                    format!("with the patch, its reproduction no longer works: {reason}")
                }
            },
            FixEvidence::Recheck { reviewers } => {
                let names: Vec<String> = reviewers.iter().map(ToString::to_string).collect();
                let names = join_with_and(&names);
                match self.status {
                    FindingFixStatus::Fixed => {
                        format!("{names} read the patch and found it gone; no test has shown that")
                    }
                    FindingFixStatus::NotFixed => {
                        format!("{names} read the patch and found it still there")
                    }
                    FindingFixStatus::Unconfirmed => format!(
                        "{names} found it gone, but its lines have not changed, and no test or \
                         second model family confirms that"
                    ),
                }
            }
            FixEvidence::Lines { fixed_by } => {
                format!(
                    "{}; no test has shown that it is gone",
                    fixed_by.description()
                )
            }
            FixEvidence::Missing { reason } => reason.clone(),
        }
    }
}

impl TestCheck {
    /// What the tests have shown, in a sentence or two.
    pub fn summary(&self) -> String {
        let command = shell_line(&self.command);
        let reason = self.reason.as_deref().unwrap_or_default();
        let mut text = match self.outcome {
            TestOutcome::Passed => format!("The tests pass with the patch ({command})."),
            TestOutcome::NoNewFailures => {
                format!("Some tests fail, but they do so without the patch too ({command}).")
            }
            TestOutcome::Broken if self.reason.is_some() => {
                format!("The patch breaks the tests ({command}): {reason}.")
            }
            TestOutcome::Broken if self.new_failures.is_empty() => {
                format!("The patch breaks the tests ({command}).")
            }
            TestOutcome::Broken => {
                let mut names = self.new_failures.clone();
                if names.len() > MAX_LISTED_TESTS {
                    let more = names.split_off(MAX_LISTED_TESTS).len();
                    names.push(format!("{more} more"));
                }
                format!("The patch breaks {} ({command}).", join_with_and(&names))
            }
            TestOutcome::Unknown => {
                format!("It is unknown whether the patch breaks a test ({command}): {reason}.")
            }
            TestOutcome::NotRun => format!("The project's tests were not run: {reason}."),
        };
        if self.is_flaky {
            text += " Some are flaky: they failed with the patch once, and then passed.";
        }
        text
    }
}

impl FixCost {
    /// Such as "3 calls, 61k tokens, $0.12".
    pub fn summary(&self) -> String {
        let calls = pluralize(self.calls as usize, "call");
        match self.usage.summary() {
            Some(usage) if self.charged_tokens <= self.usage.weighted_tokens() => {
                format!("{calls}, {usage}")
            }
            _ if self.charged_tokens == 0 => calls,
            _ => {
                let tokens = abbreviate_number(self.charged_tokens);
                format!("{calls}, about {tokens} tokens")
            }
        }
    }
}
