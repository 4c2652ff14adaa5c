//! What a run carries over from earlier runs: the state of their findings, and their debates.
//!
//! The *baseline* is the earlier run that a run is compared with, to say which hunks and findings
//! are new. It need not be the last run.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{
    DebateMessage, FindingId, HunkId, Panelist, ReviewerName, Ruling, RunId, Severity, TaskKind,
    words,
};

words!(
    /// What has happened to a finding since the baseline run.
    History { New, Carried, Unaddressed }
);
words!(Recheck {
    Fixed,
    StillPresent
});

/// How a finding is known to be fixed.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
#[schemars(rename = "Remedy")]
pub enum FixKind {
    Applied,
    Reverted,
    Rechecked,
    /// Its reproduction once showed the defect, and passes now.
    Tested,
}

impl FixKind {
    pub fn description(self) -> &'static str {
        match self {
            Self::Applied => "its suggestion was applied",
            Self::Reverted => "its lines were reverted",
            Self::Tested => "the test that reproduced it now passes",
            Self::Rechecked => "a reviewer checked again and found it gone",
        }
    }
}

/// The status, in this revision, of a finding from an earlier revision.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "Fate")]
pub enum CarriedStatus {
    #[serde(rename = "stands")]
    StillPresent,
    /// The code around the finding has changed, and no reviewer has rechecked it yet.
    #[serde(rename = "in-doubt")]
    NeedsRecheck,
    Fixed(FixKind),
}

/// Extra information about a source that was carried over from an earlier run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Past")]
pub struct CarryInfo {
    #[serde(rename = "fate")]
    pub status: CarriedStatus,
    pub history: History,
    /// Whether the finding was fixed in the baseline run.
    #[serde(rename = "was_fixed_since")]
    pub was_fixed_in_baseline: bool,
    #[serde(rename = "was_fixed_last")]
    /// Whether the finding was fixed in the last run that had it.
    pub was_fixed_in_last_run: bool,
    /// The source's fingerprint when it was first raised.
    #[serde(rename = "fingerprint")]
    pub original_fingerprint: String,
    #[serde(rename = "lines")]
    /// The text of the cited lines when the source was first raised.
    pub original_lines: String,
    /// Whether the source was raised on another revision of this target, or of a part of it.
    #[serde(rename = "is_revised")]
    pub is_from_other_revision: bool,
    /// Hashes, ignoring comments and white space, of each version of the cited lines that is known
    /// to have the defect.
    #[serde(rename = "stood_on", default)]
    pub defective_versions: BTreeSet<String>,
    /// Whether the current lines match one of the `defective_versions`.
    #[serde(default)]
    pub has_same_lines: bool,
    /// The reviewers that rechecked this code and found the defect gone.
    #[serde(
        rename = "said_fixed_by",
        default,
        skip_serializing_if = "Vec::is_empty"
    )]
    pub reported_fixed_by: Vec<ReviewerName>,
}

/// The run that this one is compared with: the last that was opened in the cockpit, or else the one
/// before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Since")]
pub struct Baseline {
    pub run: RunId,
    /// The current hunks that the baseline run did not have.
    #[serde(rename = "changed")]
    pub changed_hunks: Vec<HunkId>,
    /// The panelists that raised, supported or rechecked a carried finding.
    #[serde(rename = "raisers")]
    pub earlier_panelists: Vec<Panelist>,
    /// Outstanding findings on lines that this run's target leaves out.
    #[serde(rename = "outside")]
    pub out_of_scope: Vec<FindingId>,
    /// The severity of each of those. Older runs did not record it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub out_of_scope_severities: BTreeMap<FindingId, Severity>,
}

/// The finished part of a debate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Transcript")]
pub struct DebateTranscript {
    pub id: FindingId,
    pub lead: FindingId,
    pub sources: Vec<FindingId>,
    pub debaters: Vec<ReviewerName>,
    #[serde(rename = "is_check")]
    pub is_self_check: bool,
    #[serde(rename = "is_asked")]
    pub is_requested: bool,
    pub questions: Vec<(u32, String)>,
    pub messages: Vec<DebateMessage>,
    /// The kind, round and ruling of each finished step.
    pub steps: Vec<(TaskKind, u32, Option<Ruling>)>,
}
