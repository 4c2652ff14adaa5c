//! What one run of a series takes over from those before it.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FindingId, HearingKind, HunkId, Message, ReviewerName, Ruling, RunId, Seat, words};

words!(
    /// A finding's course since the revision that the run is compared with.
    History { New, Carried, Unaddressed }
);
words!(
    /// How a finding is known to be fixed.
    Remedy { Applied, Reverted, Rechecked }
);
words!(Recheck {
    Fixed,
    StillPresent
});

impl Remedy {
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Applied => "its suggestion was applied",
            Self::Reverted => "its lines were reverted",
            Self::Rechecked => "a recheck found it gone",
        }
    }
}

/// What this revision has done about a finding of an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Fate {
    Stands,
    /// Its region has changed, and nobody has said yet what that did.
    InDoubt,
    Fixed(Remedy),
}

/// What a source of an earlier run brings along.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Past {
    pub fate: Fate,
    pub history: History,
    /// Whether it was fixed as of the revision that this one is compared with, and as of the last
    /// run.
    pub was_fixed_since: bool,
    pub was_fixed_last: bool,
    /// Its fingerprint and its lines when it was raised.
    pub fingerprint: String,
    pub lines: String,
    /// Whether it was raised on another revision, of this target or of a part of it.
    pub is_revised: bool,
    /// Hashes of each version of its lines, white space aside, on which it has been known to stand.
    #[serde(default)]
    pub stood_on: BTreeSet<String>,
    /// Whether its lines are one of those versions.
    #[serde(default)]
    pub has_same_lines: bool,
    /// Those who have rechecked this code and found it gone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub said_fixed_by: Vec<ReviewerName>,
}

/// The run that this one is compared with: the last that was opened in the cockpit, or else the one
/// before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Since {
    pub run: RunId,
    /// The hunks that it did not have.
    pub changed: Vec<HunkId>,
    /// The seats behind carried findings.
    pub raisers: Vec<Seat>,
    /// Findings that stand, and that this run's target leaves out.
    pub outside: Vec<FindingId>,
}

/// The finished part of a debate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Transcript {
    pub id: FindingId,
    pub lead: FindingId,
    pub sources: Vec<FindingId>,
    pub debaters: Vec<ReviewerName>,
    pub is_check: bool,
    pub is_asked: bool,
    pub questions: Vec<(u32, String)>,
    pub messages: Vec<Message>,
    /// Each with its round.
    pub steps: Vec<(HearingKind, u32, Option<Ruling>)>,
}
