//! What reviewers report, and what it is merged into.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Category, CodeHash, FindingId, History, HunkId, Place, Remedy, ReviewerName, TaskId, words,
};

words!(
    /// Ordered from the least severe to the most.
    Severity { Question, Nit, Warning, Critical }
);

impl Severity {
    /// Nits and questions never colour a hunk or change a decision.
    pub fn is_serious(self) -> bool {
        self >= Self::Warning
    }
}

words!(
    /// A person's verdict. `Dismiss` means "true or not, I won't act".
    Mark { Accept, Dismiss, FalsePositive, CausedBug }
);

impl Mark {
    /// Whether the verdict says that the defect is real and matters.
    pub fn upholds(self) -> bool {
        matches!(self, Self::Accept | Self::CausedBug)
    }
}

/// The content of a finding record that has passed the check.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Observation {
    pub severity: Severity,
    pub category: Category,
    #[serde(flatten)]
    pub place: Place,
    /// The hunks that `place` falls in. Empty only for a finding that is fixed.
    pub hunks: Vec<HunkId>,
    pub quote: String,
    pub claim: String,
    pub evidence: String,
    /// Replaces the lines of `place`.
    pub suggestion: Option<String>,
    /// Whether it came with one that was not safe to apply.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lost_suggestion: bool,
    /// The reviewer's own.
    pub confidence: Option<f64>,
}

impl Observation {
    /// What it is merged by.
    pub fn words(&self) -> String {
        format!("{} {}", self.claim, self.evidence)
    }
}

/// Who said something, and under which conditions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    pub reviewer: ReviewerName,
    pub task: TaskId,
    pub attempt: u32,
    pub model: Option<String>,
    pub pack: String,
    pub prompt_version: String,
}

/// What one reviewer reported.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RawFinding {
    pub id: FindingId,
    #[serde(flatten)]
    pub origin: Origin,
    #[serde(flatten)]
    pub said: Observation,
    /// How many findings its reviewer had given before it, in that answer.
    #[serde(default)]
    pub rank: u32,
    /// The mute that marks have taught for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub learned_mute: Option<String>,
    /// The known false positive that it matches.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mute: Option<String>,
    /// A digest of what the rest of the change does to the symbols that its hunks use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub surroundings: Option<String>,
    /// The code that it is about in this run.
    #[serde(default)]
    pub code: CodeHash,
}

impl RawFinding {
    pub fn new(id: FindingId, origin: Origin, said: Observation) -> Self {
        Self {
            id,
            origin,
            said,
            rank: 0,
            learned_mute: None,
            mute: None,
            surroundings: None,
            code: CodeHash::default(),
        }
    }
}

/// Why a finding record did not pass the check.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fault {
    pub reason: String,
    /// The record as it came.
    pub record: serde_json::Value,
    /// As stated, or critical if that cannot be read.
    pub severity: Severity,
    /// The hunks that the record may have meant.
    pub hunks: Vec<HunkId>,
}

impl Fault {
    pub fn claim(&self) -> Option<&str> {
        self.record.get("claim")?.as_str()
    }
}

/// A finding that was still faulty after its correction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rejection {
    pub id: FindingId,
    #[serde(flatten)]
    pub origin: Origin,
    #[serde(flatten)]
    pub fault: Fault,
}

/// Raw findings that describe one defect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Group {
    /// In order of arrival. Never empty.
    pub sources: Vec<FindingId>,
    /// The source whose words stand for the group.
    pub lead: FindingId,
    pub confidence: f64,
    /// What it would be without any mark.
    #[serde(default)]
    pub prior: f64,
    /// How it comes about, in a line.
    #[serde(default)]
    pub why: String,
}

words!(FindingState {
    Open,
    Refuted,
    Muted,
    Fixed
});

/// A dismissal or false-positive mark that was given to other code. To give it again confirms it.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct LapsedMark {
    pub mark: Mark,
    pub reason: Option<String>,
}

/// One defect: a group, with what people have said about it.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub id: FindingId,
    pub lead: Arc<RawFinding>,
    pub sources: Vec<Arc<RawFinding>>,
    /// The highest among the sources, unless a person or a debate has changed it.
    pub severity: Severity,
    pub hunks: Vec<HunkId>,
    pub confidence: f64,
    pub confidence_reason: String,
    pub mark: Option<Mark>,
    pub mark_reason: Option<String>,
    pub lapsed_mark: Option<LapsedMark>,
    /// Why an earlier mark no longer holds.
    pub reopened: Option<String>,
    /// Who is behind it, each at a severity: its sources, and after a debate those who then agree.
    pub backers: BTreeMap<ReviewerName, Severity>,
    /// By the judge, or because all have withdrawn. Never once a person has accepted it.
    pub is_refuted: bool,
    /// Why it is taken for a false positive. Never a critical, nor once a person has marked it.
    pub muted: Option<String>,
    pub is_upheld: bool,
    /// The judge could not settle it.
    pub is_undecided: bool,
    /// It was raised as a critical, a debate has refuted or lowered it, and no person has marked
    /// it.
    pub is_weakened_critical: bool,
    /// The judge's.
    pub fix: Option<String>,
    pub fixed: Option<Remedy>,
    /// Those who have rechecked this code and found it gone. One of them is not always enough.
    pub said_fixed_by: Vec<ReviewerName>,
    pub history: History,
    /// Its region has changed since it was raised, and nobody has said yet what that did.
    pub is_in_doubt: bool,
    /// Whether it has come, gone or been missed by an edit since the revision that this one is
    /// compared with.
    pub is_news: bool,
}

impl Finding {
    pub fn said(&self) -> &Observation {
        &self.lead.said
    }

    pub fn is_standing(&self) -> bool {
        self.severity.is_serious()
            && self.mark.is_none_or(Mark::upholds)
            && self.state() == FindingState::Open
    }

    pub fn state(&self) -> FindingState {
        match self {
            Self { fixed: Some(_), .. } => FindingState::Fixed,
            Self {
                is_refuted: true, ..
            } => FindingState::Refuted,
            Self { muted: Some(_), .. } => FindingState::Muted,
            _ => FindingState::Open,
        }
    }

    pub fn suggestion(&self) -> Option<&String> {
        self.fix.as_ref().or(self.said().suggestion.as_ref())
    }

    /// The reason that goes with `mark`, if giving it confirms a lapsed one.
    pub fn reason_to_confirm(&self, mark: Option<Mark>) -> Option<String> {
        self.lapsed_mark
            .as_ref()
            .filter(|lapsed| Some(lapsed.mark) == mark)?
            .reason
            .clone()
    }

    pub fn is_about(&self, category: &str) -> bool {
        self.sources
            .iter()
            .any(|source| source.said.category.as_str() == category)
    }

    pub fn is_from(&self, reviewer: &ReviewerName) -> bool {
        self.sources
            .iter()
            .any(|source| source.origin.reviewer == *reviewer)
    }

    pub fn source_ids(&self) -> Vec<FindingId> {
        self.sources
            .iter()
            .map(|source| source.id.clone())
            .collect()
    }

    /// The reviewers behind it, each once.
    pub fn reviewers(&self) -> Vec<&str> {
        let mut names: Vec<_> = self
            .sources
            .iter()
            .map(|source| source.origin.reviewer.as_str())
            .collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// Orders findings worst first.
    pub fn rank(&self, other: &Self) -> std::cmp::Ordering {
        (other.severity.cmp(&self.severity))
            .then(other.confidence.total_cmp(&self.confidence))
            .then_with(|| self.said().place.cmp(&other.said().place))
            .then_with(|| self.said().claim.cmp(&other.said().claim))
            .then_with(|| self.id.cmp(&other.id))
    }
}
