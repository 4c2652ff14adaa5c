//! What reviewers report, and the findings that those reports are merged into.
//!
//! A reviewer writes a *record*. If the record passes validation it becomes a [`RawFinding`], and
//! otherwise an [`InvalidFinding`]. Raw findings that describe one defect are merged into a group,
//! and are then called its *sources*. The *lead* is the source whose text is shown. A [`Finding`]
//! is such a group together with its marks and its debate, and is what a person sees.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{
    Category, CodeHash, Execution, ExecutionResult, FindingId, FixKind, History, HunkId, Place,
    Proof, ProofOutcome, ReviewerName, TaskId, words,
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
    /// A person's judgement of a finding. `Dismiss` means "true or not, I won't act".
    Mark { Accept, Dismiss, FalsePositive, CausedBug }
);

impl Mark {
    /// Whether the mark says that the defect is real and matters.
    pub fn is_acceptance(self) -> bool {
        matches!(self, Self::Accept | Self::CausedBug)
    }

    /// What has been done to a finding that has this mark, for use in a sentence.
    pub fn past_tense(self) -> &'static str {
        match self {
            Self::Accept => "accepted",
            Self::Dismiss => "dismissed",
            Self::FalsePositive => "marked as a false positive",
            Self::CausedBug => "marked as the cause of a bug",
        }
    }
}

/// The content of a finding record that has passed validation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Observation")]
pub struct FindingDetails {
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
    /// Whether the reviewer's suggestion was dropped because it was not safe to apply.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lost_suggestion: bool,
    /// The confidence that the reviewer stated.
    pub confidence: Option<f64>,
}

impl FindingDetails {
    /// The text that is compared when findings are merged.
    pub fn claim_and_evidence(&self) -> String {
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
    pub details: FindingDetails,
    /// The zero-based position of this finding in its reviewer's answer.
    #[serde(rename = "rank", default)]
    pub position_in_answer: u32,
    /// Set if the finding matches a mute that was learned from false-positive marks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub learned_mute: Option<String>,
    /// Set if the finding matches a known false positive that a pack lists.
    #[serde(rename = "mute", default, skip_serializing_if = "Option::is_none")]
    pub pack_mute: Option<String>,
    /// A digest of what the rest of the change does to the symbols that its hunks use.
    #[serde(
        rename = "surroundings",
        default,
        skip_serializing_if = "Option::is_none"
    )]
    pub dependency_hash: Option<String>,
    /// Hashes of the code that the finding cites in this run.
    #[serde(rename = "code", default)]
    pub code_hash: CodeHash,
}

impl RawFinding {
    pub fn new(id: FindingId, origin: Origin, details: FindingDetails) -> Self {
        Self {
            id,
            origin,
            details,
            position_in_answer: 0,
            learned_mute: None,
            pack_mute: None,
            dependency_hash: None,
            code_hash: CodeHash::default(),
        }
    }
}

/// Why a finding record failed validation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Fault")]
pub struct ValidationError {
    pub reason: String,
    /// The record as the reviewer wrote it.
    pub record: serde_json::Value,
    /// The severity in the record, or critical if that cannot be parsed.
    pub severity: Severity,
    /// The hunks that the record may have meant.
    pub hunks: Vec<HunkId>,
}

impl ValidationError {
    pub fn claim(&self) -> Option<&str> {
        self.record.get("claim")?.as_str()
    }
}

/// A finding that still failed validation after its reviewer was asked to correct it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Rejection")]
pub struct InvalidFinding {
    pub id: FindingId,
    #[serde(flatten)]
    pub origin: Origin,
    #[serde(flatten)]
    pub error: ValidationError,
}

/// Raw findings that describe one defect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Group")]
pub struct FindingGroup {
    /// The ids of the raw findings in the group, in order of arrival. Never empty.
    pub sources: Vec<FindingId>,
    /// The source whose text is shown for the whole group.
    pub lead: FindingId,
    pub confidence: f64,
    /// The confidence before it is adjusted by people's earlier marks.
    #[serde(default)]
    pub prior: f64,
    /// A one-line explanation of `confidence`.
    #[serde(rename = "why", default)]
    pub confidence_reason: String,
    /// Whether people have marked enough of its reviewers' findings for `confidence` to be shown.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_calibrated: bool,
    /// The other reviewers that have reported the same cause at another place, in a finding that
    /// could not be merged with this one.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub flagged_elsewhere_by: BTreeSet<ReviewerName>,
}

words!(FindingState {
    Open,
    Refuted,
    Muted,
    Fixed
});

/// What a debate has decided about a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DebateResult {
    /// It was not debated, or no judge has ruled and it still has a supporter.
    NoRuling,
    /// The judge has upheld it.
    Upheld,
    /// The judge has ruled without upholding or refuting it.
    Undecided,
    /// The judge rejected it or all debaters withdrew it. A finding that a person has accepted is
    /// never refuted.
    Refuted,
}

/// Whether the defect of a finding is still in the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FixStatus {
    Unfixed,
    /// Its code has changed since it was raised, and no recheck has decided yet whether the defect
    /// is still there.
    NeedsRecheck,
    Fixed(FixKind),
}

/// A dismissal or false-positive mark that no longer applies because the code has changed. Giving
/// the same mark again confirms it.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct LapsedMark {
    pub mark: Mark,
    pub reason: Option<String>,
}

/// One defect: a group of *sources*, with the effects of marks, debates and rechecks applied. A
/// source is a [`RawFinding`], which is one reviewer's report of the defect.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// The id of its earliest source.
    pub id: FindingId,
    /// The source whose text is shown.
    pub lead: Arc<RawFinding>,
    pub sources: Vec<Arc<RawFinding>>,
    /// The highest severity among the sources, unless a person or a debate has changed it.
    pub severity: Severity,
    pub hunks: Vec<HunkId>,
    /// Sorts the findings. People are shown [`Finding::shown_confidence`] instead.
    pub confidence: f64,
    pub confidence_reason: String,
    /// Whether people have marked enough of its reviewers' findings for `confidence` to be shown.
    pub is_calibrated: bool,
    /// The other reviewers that have reported the same cause at another place, in another finding.
    /// They have not cleared this one's hunks.
    pub flagged_elsewhere_by: BTreeSet<ReviewerName>,
    pub mark: Option<Mark>,
    pub mark_reason: Option<String>,
    pub lapsed_mark: Option<LapsedMark>,
    /// Why an earlier mark or fix no longer holds.
    pub reopen_reason: Option<String>,
    /// The reviewers that support the finding, each with the severity that it supports. At first
    /// these are the reviewers that raised it. After a debate they are the ones that agree.
    pub supporters: BTreeMap<ReviewerName, Severity>,
    pub debate_result: DebateResult,
    /// Why the finding is treated as a false positive. A critical finding or marked finding is
    /// never muted.
    pub mute_reason: Option<String>,
    /// Whether it was raised as a critical finding, a debate has refuted or lowered it, and no
    /// person has marked it.
    pub is_weakened_critical: bool,
    /// The replacement for its lines that the judge suggests.
    pub judge_suggestion: Option<String>,
    /// What running code has shown. For a finding from an earlier revision, this may be what it
    /// showed there.
    pub proof: Option<Arc<Proof>>,
    /// Whether its reproduction is being written, or is running.
    pub is_being_proved: bool,
    pub is_proof_from_earlier_revision: bool,
    /// What the reproduction of `proof` gave when it ran again, on this revision.
    pub replay: Option<Execution>,
    /// The sources that make the claim which `proof` has tested.
    pub tested_sources: Vec<FindingId>,
    pub fix_status: FixStatus,
    /// The reviewers that have rechecked this code and found the defect gone. One of them is not
    /// always enough.
    pub reported_fixed_by: Vec<ReviewerName>,
    pub history: History,
    /// Whether it is new, newly fixed, or left unaddressed by an edit since the baseline run.
    pub differs_from_baseline: bool,
}

impl Finding {
    /// The place, claim and evidence of the lead.
    pub fn details(&self) -> &FindingDetails {
        &self.lead.details
    }

    /// The confidence in percent, once people's marks support it.
    pub fn shown_confidence(&self) -> Option<u8> {
        if !self.is_calibrated {
            return None;
        }
        Some((100.0 * self.confidence).round() as u8)
    }

    /// Whether it counts against the change: it is serious, open, and not set aside by a person.
    pub fn is_outstanding(&self) -> bool {
        self.severity.is_serious()
            && self.mark.is_none_or(Mark::is_acceptance)
            && self.state() == FindingState::Open
    }

    /// The status that reports and views show. Fixed takes precedence over refuted, and refuted
    /// over muted.
    pub fn state(&self) -> FindingState {
        match (self.fix_status, self.debate_result, &self.mute_reason) {
            (FixStatus::Fixed(_), _, _) => FindingState::Fixed,
            (_, DebateResult::Refuted, _) => FindingState::Refuted,
            (_, _, Some(_)) => FindingState::Muted,
            (_, _, None) => FindingState::Open,
        }
    }

    pub fn is_fixed(&self) -> bool {
        self.fixed_by().is_some()
    }

    /// How it is known to be fixed, if it is.
    pub fn fixed_by(&self) -> Option<FixKind> {
        match self.fix_status {
            FixStatus::Fixed(kind) => Some(kind),
            FixStatus::Unfixed | FixStatus::NeedsRecheck => None,
        }
    }

    pub fn needs_recheck(&self) -> bool {
        self.fix_status == FixStatus::NeedsRecheck
    }

    pub fn is_refuted(&self) -> bool {
        self.debate_result == DebateResult::Refuted
    }

    pub fn is_upheld(&self) -> bool {
        self.debate_result == DebateResult::Upheld
    }

    /// The judge's suggestion, or else the lead's.
    pub fn suggestion(&self) -> Option<&String> {
        self.judge_suggestion
            .as_ref()
            .or(self.details().suggestion.as_ref())
    }

    /// The judge's or the lead's suggestion, or else the first other one, with the report whose
    /// lines it replaces.
    pub fn offered_suggestion(&self) -> Option<(&FindingDetails, &String)> {
        if let Some(code) = self.suggestion() {
            return Some((self.details(), code));
        }
        let mut reports = self.sources.iter().map(|source| &source.details);
        reports.find_map(|details| Some((details, details.suggestion.as_ref()?)))
    }

    /// Whether a test has shown the defect, and nothing has shown since that it is gone.
    pub fn shows_defect(&self) -> bool {
        let replay = self.replay.as_ref();
        self.proof.as_deref().is_some_and(Proof::shows_defect)
            && !self.is_fixed()
            && replay.is_none_or(|replay| replay.result != ExecutionResult::Passed)
    }

    /// Whether [a test shows the defect](Self::shows_defect), and the change has brought it.
    pub fn is_reproduced(&self) -> bool {
        let proof = self.proof.as_ref();
        self.shows_defect() && proof.is_some_and(|proof| proof.outcome == ProofOutcome::Reproduced)
    }

    /// Whether it is reproduced, and not only by a test of a lesser claim that was merged with it.
    pub fn is_reproduced_in_full(&self) -> bool {
        let is_tested = |source: &RawFinding| self.tested_sources.contains(&source.id);
        let sources = self.sources.iter();
        let worst = sources.max_by_key(|source| (source.details.severity, is_tested(source)));
        self.is_reproduced() && worst.is_some_and(|source| is_tested(source))
    }

    /// The reason that was given with the lapsed mark, if `mark` is that same mark again.
    pub fn lapsed_reason_for(&self, mark: Option<Mark>) -> Option<String> {
        match &self.lapsed_mark {
            Some(lapsed) if Some(lapsed.mark) == mark => lapsed.reason.clone(),
            _ => None,
        }
    }

    /// Whether any source has this category.
    pub fn has_category(&self, category: &str) -> bool {
        self.sources
            .iter()
            .any(|source| source.details.category.as_str() == category)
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

    /// The reviewers that raised it, sorted and without repeats.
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

    /// Orders findings worst first. A serious one that is reproduced comes before all others, and
    /// a pre-existing one after the others of its severity.
    pub fn cmp_worst_first(&self, other: &Self) -> std::cmp::Ordering {
        let is_certain = |it: &Self| it.severity.is_serious() && it.is_reproduced();
        let is_pre_existing = |it: &Self| it.shows_defect() && !it.is_reproduced();
        (is_certain(other).cmp(&is_certain(self)))
            .then(other.severity.cmp(&self.severity))
            .then_with(|| is_pre_existing(self).cmp(&is_pre_existing(other)))
            .then(other.confidence.total_cmp(&self.confidence))
            .then_with(|| self.details().place.cmp(&other.details().place))
            .then_with(|| self.details().claim.cmp(&other.details().claim))
            .then_with(|| self.id.cmp(&other.id))
    }
}
