//! A fix: an agent's attempt to remove the accepted findings of a run, and what checking it showed.
//!
//! A fix is stored as events of the run whose findings it is about. It says what would happen with
//! its patch, and so has no part in that run's findings or decision.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{
    Execution, Family, FindingDetails, FindingId, FixKind, LocalEdit, Patch, PatchWarning,
    PatchWarningKind, Place, ReviewerName, RunId, Usage, words,
};

pub const MAX_FIX_ROUNDS: u32 = 3;

/// What a fix would do, and what it may cost. Making one spends nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FixPlan {
    pub fixer: ReviewerName,
    pub family: Option<Family>,
    /// Who pays for the fixer's calls, in words that follow "billed to".
    pub payer: Option<String>,
    /// The other reviewers that could be the fixer.
    pub alternatives: Vec<ReviewerName>,
    /// The models that will review the patch.
    pub reviewers: Vec<ReviewerName>,
    pub findings: Vec<FindingId>,
    /// How many of the user's comments the fixer gets.
    pub comments: usize,
    /// The least that one round takes. An agent that reads many files takes several times that.
    pub estimated_tokens: u64,
    /// The cap on all calls of all rounds together.
    pub max_tokens: u64,
    pub max_usd: Option<f64>,
    /// What the user should know first, such as why no code will be run.
    pub notes: Vec<String>,
    /// What the work tree has beyond the change, as when only staged work was reviewed.
    #[serde(default)]
    pub local_edits: Vec<LocalEdit>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "what", rename_all = "kebab-case")]
pub enum FixEvent {
    Started {
        plan: Box<FixPlan>,
    },
    Progress {
        round: u32,
        step: FixStep,
        cost: FixCost,
    },
    /// A round has given a better patch than any before it.
    Checked {
        result: Box<CheckedPatch>,
    },
    Ended {
        state: FixState,
        message: Option<String>,
        cost: FixCost,
    },
    /// Some hunks of the patch were checked without the others.
    SelectionChecked {
        result: Box<CheckedPatch>,
    },
    /// The checks were compared with the user's files and marks as they are now.
    Refreshed {
        later_holes: Vec<String>,
    },
    /// This patch, which is the fix's or a part of it, was written to the work tree.
    Applied {
        patch: Patch,
    },
    Undone,
    /// The latest fix of the run before this one.
    Carried {
        state: Box<Fix>,
    },
}

words!(
    /// `finished` says that the rounds have run their course, not that the patch works.
    FixState { Running, Finished, Failed, Cancelled, Interrupted }
);

words!(FixStep {
    Preparing,
    Editing,
    Reproducing,
    Testing,
    Reviewing
});

/// What all calls of a fix have cost: the fixer's, and those of the panel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FixCost {
    pub calls: u32,
    pub usage: Usage,
    /// Tokens counted against budgets: an estimate where a reviewer reported none.
    pub charged_tokens: u64,
}

impl FixCost {
    pub fn add_call(&mut self, usage: Usage, charged_tokens: u64) {
        self.calls += 1;
        self.usage += usage;
        self.charged_tokens = self.charged_tokens.saturating_add(charged_tokens);
    }
}

/// A fix, as its events describe it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fix {
    /// Its name in the ledger, and that of the folder with its prompts and logs.
    pub id: RunId,
    pub plan: FixPlan,
    pub state: FixState,
    /// The round that it is in, or ended in. The first is 1.
    pub round: u32,
    pub step: FixStep,
    pub cost: FixCost,
    /// Why it ended before its patch worked, or what went wrong.
    pub message: Option<String>,
    /// The patch of its best round. `None` if no round has given one.
    pub result: Option<CheckedPatch>,
    /// The latest check of a part of that patch.
    pub selection: Option<CheckedPatch>,
    /// What was written to the work tree, unless it has been undone.
    pub applied: Option<Patch>,
    /// Whether it was made for an earlier revision. Its patch can then only be read.
    pub is_for_earlier_revision: bool,
}

impl Fix {
    pub fn is_running(&self) -> bool {
        self.state == FixState::Running
    }

    /// Whether it has ended with a patch that can still be applied.
    pub fn has_patch_to_take(&self) -> bool {
        let is_open = self.applied.is_none() && !self.is_for_earlier_revision;
        is_open && self.result.is_some() && !self.is_running()
    }

    /// The check of exactly this patch, if there has been one.
    pub fn check_of(&self, patch: &Patch) -> Option<&CheckedPatch> {
        let mut checks = self.result.iter().chain(&self.selection);
        checks.find(|checked| checked.patch == *patch)
    }

    pub fn verdict(&self) -> FixVerdict {
        match (&self.result, self.state) {
            (Some(result), _) => result.verdict(),
            (None, FixState::Finished) => FixVerdict::Stands,
            (None, _) => FixVerdict::Incomplete,
        }
    }
}

words!(
    /// `works`: every finding is fixed, nothing new stands, and the checks have no hole. `stands`:
    /// something is known to be wrong. `incomplete`: nothing is, but a check is missing.
    FixVerdict { Works, Stands, Incomplete }
);

/// A patch, with all that is known about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CheckedPatch {
    /// The round that gave it.
    pub round: u32,
    pub patch: Patch,
    /// What to look at before anything else.
    pub warnings: Vec<PatchWarning>,
    /// One for each accepted finding.
    pub findings: Vec<FindingCheck>,
    /// What the panel has found in the patched code. They are not findings of the run.
    pub new_findings: Vec<NewFinding>,
    pub tests: TestCheck,
    /// What is missing from the review of the patch.
    pub holes: Vec<String>,
    /// What the user has done since the fix began, and its checks do not cover.
    #[serde(default)]
    pub later_holes: Vec<String>,
    /// What else the user should know, such as files that were left out of the patch.
    pub notes: Vec<String>,
    /// What the fixer has said about its work.
    pub explanation: String,
}

impl CheckedPatch {
    pub fn count(&self, status: FindingFixStatus) -> usize {
        let findings = self.findings.iter();
        findings.filter(|check| check.status == status).count()
    }

    pub fn has_warning(&self, kind: PatchWarningKind) -> bool {
        self.warnings.iter().any(|warning| warning.kind == kind)
    }

    pub fn has_standing_warning(&self) -> bool {
        self.warnings.iter().any(|warning| warning.kind.stands())
    }

    pub fn all_holes(&self) -> Vec<&String> {
        self.later_holes.iter().chain(&self.holes).collect()
    }

    pub fn verdict(&self) -> FixVerdict {
        if self.count(FindingFixStatus::NotFixed) > 0
            || !self.new_findings.is_empty()
            || self.tests.outcome == TestOutcome::Broken
            || self.has_standing_warning()
        {
            FixVerdict::Stands
        } else if self.count(FindingFixStatus::Unconfirmed) > 0 || !self.all_holes().is_empty() {
            FixVerdict::Incomplete
        } else {
            FixVerdict::Works
        }
    }
}

words!(FindingFixStatus {
    Fixed,
    NotFixed,
    Unconfirmed
});

/// What a patch does about one accepted finding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FindingCheck {
    pub finding: FindingId,
    pub place: Place,
    pub claim: String,
    pub status: FindingFixStatus,
    pub evidence: FixEvidence,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum FixEvidence {
    /// The finding's reproduction was run on the patched code.
    Reproduction {
        execution: Execution,
    },
    /// These reviewers have read the patched code. No test has shown what they say.
    Recheck {
        reviewers: Vec<ReviewerName>,
    },
    /// Its lines show it, as when they are back to those of the base. No test has shown it.
    Lines {
        fixed_by: FixKind,
    },
    Missing {
        reason: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NewFinding {
    /// An id that holds only within the fix.
    pub id: FindingId,
    pub reviewers: Vec<ReviewerName>,
    /// Its lines are those of the patched code.
    #[serde(flatten)]
    pub details: FindingDetails,
}

words!(
    /// `passed`: the tests pass with the patch. `no-new-failures`: those that fail did so without
    /// it. `broken`: the patch makes tests fail, or keeps them from running. `unknown`: the runs
    /// cannot be compared. `not-run`: the test command is unknown, or no code may run.
    TestOutcome { Passed, NoNewFailures, Broken, Unknown, NotRun }
);

/// The project's own tests, without the patch and with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestCheck {
    pub outcome: TestOutcome,
    pub command: Vec<String>,
    pub before: Option<Execution>,
    pub after: Option<Execution>,
    /// The tests that fail only with the patch, and did so twice.
    pub new_failures: Vec<String>,
    /// Whether something failed with the patch, and passed when it was run again.
    pub is_flaky: bool,
    /// Why the outcome is `unknown` or `not-run`, or `broken` without a failing test.
    pub reason: Option<String>,
}

impl TestCheck {
    pub fn not_run(reason: impl Into<String>) -> Self {
        Self {
            outcome: TestOutcome::NotRun,
            command: Vec::new(),
            before: None,
            after: None,
            new_failures: Vec::new(),
            is_flaky: false,
            reason: Some(reason.into()),
        }
    }
}
