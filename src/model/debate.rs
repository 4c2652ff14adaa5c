//! Cross-examination: what reviewers say of each other's findings, and what a judge rules.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FindingId, Observation, Place, ReviewerName, Severity, words};

words!(DebateMode {
    Auto,
    OnDemand,
    Off
});
words!(Position {
    Agree,
    Challenge,
    Compromise,
    Pass
});
words!(Judgement {
    Upheld,
    Rejected,
    Uncertain
});
words!(
    /// A `Check` is a lone voter's second look, which moves only confidence.
    HearingKind { Debate, Check, Judge, Recheck }
);

/// What a task that is no review is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hearing {
    pub kind: HearingKind,
    /// Each finding with its round. A judge rules after that round.
    pub rounds: BTreeMap<FindingId, u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stance {
    /// None where the reviewer gave no valid one. `argument` then says why.
    pub position: Option<Position>,
    /// What a compromise proposes, or a raw finding said.
    pub severity: Option<Severity>,
    pub replies_to: Option<String>,
    pub argument: String,
    pub confidence: Option<f64>,
}

impl Stance {
    pub fn none(why: impl Into<String>) -> Self {
        Self {
            position: None,
            severity: None,
            replies_to: None,
            argument: why.into(),
            confidence: None,
        }
    }

    /// "challenges", "proposes nit".
    pub fn verb(&self) -> String {
        match (self.position, self.severity) {
            (Some(Position::Agree), _) => "agrees".into(),
            (Some(Position::Challenge), _) => "challenges".into(),
            (Some(Position::Compromise), Some(severity)) => format!("proposes {severity}"),
            (Some(_), _) => "passes".into(),
            (None, _) => "has no stance".into(),
        }
    }
}

/// A stance, with all that the runtime knows of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    pub id: String,
    /// The raw findings are round 0.
    pub round: u32,
    pub reviewer: ReviewerName,
    /// Milliseconds since the Unix epoch.
    pub at: i64,
    #[serde(flatten)]
    pub stance: Stance,
}

impl Message {
    /// "agrees, 80%".
    pub fn gist(&self) -> String {
        let verb = if self.round == 0 {
            "raises it".into()
        } else {
            self.stance.verb()
        };
        verb + &self
            .stance
            .confidence
            .map(|sure| format!(", {:.0}%", sure * 100.0))
            .unwrap_or_default()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ruling {
    pub judge: ReviewerName,
    pub outcome: Judgement,
    /// Of an uncertain judge: what it would need to know.
    pub root_cause: String,
    /// Replaces the finding's lines.
    pub suggestion: Option<String>,
}

/// A finding as it is put to a debater or a judge. Peers go by letters.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Case {
    pub id: FindingId,
    #[serde(flatten)]
    pub said: Observation,
    /// In a recheck, the lines that it was raised on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub was: Option<String>,
    /// The letter of the reviewer that is asked.
    pub you: Option<String>,
    /// From a person, or from the judge.
    pub questions: Vec<String>,
    pub debate: Vec<CaseMessage>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CaseMessage {
    pub id: String,
    pub round: u32,
    pub peer: String,
    #[serde(flatten)]
    pub stance: Stance,
}

words!(
    /// In the order in which they want attention.
    Standing { ForAPerson, Disputed, Resolved }
);

/// One entry of the trade-off map.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct TradeOff {
    pub finding: FindingId,
    #[serde(flatten)]
    pub place: Place,
    pub claim: String,
    pub state: Standing,
    /// How its debate has ended, or where it is.
    pub outcome: String,
    pub supporters: Vec<ReviewerName>,
    pub challengers: Vec<ReviewerName>,
    /// Each reviewer's, round by round.
    pub positions: BTreeMap<ReviewerName, Vec<RoundPosition>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct RoundPosition {
    pub round: u32,
    pub position: Option<Position>,
    pub severity: Option<Severity>,
    pub confidence: Option<f64>,
    #[serde(skip)]
    pub gist: String,
}

impl Standing {
    pub fn title(self) -> &'static str {
        match self {
            Self::ForAPerson => "A person must decide",
            Self::Disputed => "Still disputed",
            Self::Resolved => "Resolved",
        }
    }
}

impl TradeOff {
    /// A line for each reviewer: its name, and "0: raises it, 90% → 1: challenges, 70%".
    pub fn paths(&self) -> impl Iterator<Item = (&ReviewerName, String)> {
        let step = |step: &RoundPosition| format!("{}: {}", step.round, step.gist);
        self.positions.iter().map(move |(name, steps)| {
            (name, steps.iter().map(step).collect::<Vec<_>>().join(" → "))
        })
    }

    /// The outcome, and who is on which side if there are two.
    pub fn summary(&self) -> String {
        let names = |names: &[ReviewerName]| {
            names
                .iter()
                .map(ReviewerName::as_str)
                .collect::<Vec<_>>()
                .join(", ")
        };
        match self.supporters.is_empty() || self.challengers.is_empty() {
            true => self.outcome.clone(),
            false => format!(
                "{}; {} for, {} against",
                self.outcome,
                names(&self.supporters),
                names(&self.challengers)
            ),
        }
    }
}
