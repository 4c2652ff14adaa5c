//! Debates: what reviewers say about each other's findings, and what a judge rules.
//!
//! In each round of a debate, each debater gives a *stance* on the finding. If they do not come to
//! agree, a *judge* gives a *ruling*. A finding that only one model family knows gets a *sceptical
//! check* instead, which is stored as a debate of one round. The *trade-off map* lists how each
//! debate stands.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{FindingDetails, FindingId, Place, ReviewerName, Severity, words};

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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stance {
    /// `None` if the reviewer gave no valid position. `argument` then says why.
    pub position: Option<Position>,
    /// The severity that a compromise proposes, or that the raw finding stated.
    pub severity: Option<Severity>,
    pub replies_to: Option<String>,
    pub argument: String,
    pub confidence: Option<f64>,
}

impl Stance {
    /// Stands in for the stance of a reviewer that gave no valid one.
    pub fn missing(reason: impl Into<String>) -> Self {
        Self {
            position: None,
            severity: None,
            replies_to: None,
            argument: reason.into(),
            confidence: None,
        }
    }

    /// The position as a verb, such as "challenges" or "proposes nit".
    pub fn verb(&self) -> String {
        match (self.position, self.severity) {
            (Some(Position::Agree), _) => "agrees".into(),
            (Some(Position::Challenge), _) => "challenges".into(),
            (Some(Position::Compromise), Some(severity)) => format!("proposes {severity}"),
            (Some(_), _) => "passes".into(),
            (None, _) => "takes no side".into(),
        }
    }

    /// The verb for a reviewer that was asked to refute the finding.
    pub fn verb_in_check(&self) -> String {
        match (self.position, self.severity) {
            (Some(Position::Agree), _) => "could not refute it".into(),
            (Some(Position::Challenge), _) => "doubts it".into(),
            (Some(Position::Compromise), Some(severity)) => format!("rates it {severity}"),
            (Some(_), _) => "cannot tell".into(),
            (None, _) => "gave no answer".into(),
        }
    }

    /// The verb for a reviewer that has itself reported the finding.
    pub fn verb_on_own_finding(&self) -> String {
        match self.position {
            Some(Position::Agree) => "stands by it".into(),
            _ => self.verb(),
        }
    }
}

/// The confidence that a reviewer has stated, in words. Its own figure is not a measured one.
pub fn sureness(stated_confidence: f64) -> &'static str {
    if stated_confidence >= 0.8 {
        "sure"
    } else if stated_confidence >= 0.5 {
        "fairly sure"
    } else {
        "unsure"
    }
}

/// A stance together with its author, round and time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Message")]
pub struct DebateMessage {
    pub id: String,
    /// The raw findings are round 0.
    pub round: u32,
    pub reviewer: ReviewerName,
    /// Milliseconds since the Unix epoch.
    pub at: i64,
    /// Whether it is the answer to a sceptical check, which takes no side in a debate.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_check: bool,
    #[serde(flatten)]
    pub stance: Stance,
}

impl DebateMessage {
    /// The position as a verb. `is_own_finding` says that its reviewer has reported the finding.
    pub fn verb(&self, is_own_finding: bool) -> String {
        if self.is_check {
            self.stance.verb_in_check()
        } else if is_own_finding {
            self.stance.verb_on_own_finding()
        } else {
            self.stance.verb()
        }
    }

    /// The position and the confidence in a few words, such as "agrees, fairly sure".
    pub fn summary(&self) -> String {
        self.summary_with(self.verb(false))
    }

    /// The summary for a reviewer that has itself reported the finding.
    pub fn summary_on_own_finding(&self) -> String {
        self.summary_with(self.verb(true))
    }

    fn summary_with(&self, verb: String) -> String {
        let verb = if self.round == 0 {
            "raises it".into()
        } else {
            verb
        };
        match self.stance.confidence {
            Some(confidence) => format!("{verb}, {}", sureness(confidence)),
            None => verb,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ruling {
    pub judge: ReviewerName,
    pub outcome: Judgement,
    /// Set only for an uncertain ruling: what the judge would need to know to decide.
    pub root_cause: String,
    /// Replaces the finding's lines.
    pub suggestion: Option<String>,
}

/// A finding as it is shown to a debater or a judge. Letters replace the reviewers' names.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Case")]
pub struct PresentedFinding {
    pub id: FindingId,
    #[serde(flatten)]
    pub details: FindingDetails,
    /// In a recheck, the lines that it was raised on.
    #[serde(rename = "was", default, skip_serializing_if = "Option::is_none")]
    pub original_lines: Option<String>,
    /// The letter of the reviewer that is asked.
    #[serde(rename = "you")]
    pub own_letter: Option<String>,
    /// Questions from a person or from the judge.
    pub questions: Vec<String>,
    pub debate: Vec<PresentedMessage>,
}

impl PresentedFinding {
    /// How a person's question starts in `questions`. Reviewers receive it, so it must not change.
    pub const PERSON_QUESTION_PREFIX: &str = "A person asks: ";
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "CaseMessage")]
pub struct PresentedMessage {
    pub id: String,
    pub round: u32,
    pub peer: String,
    #[serde(flatten)]
    pub stance: Stance,
}

/// The state of a trade-off. The states that most need attention come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "Standing")]
pub enum TradeOffState {
    #[serde(rename = "for-a-person")]
    NeedsPerson,
    Disputed,
    Resolved,
}

/// One entry of the trade-off map.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct TradeOff {
    pub finding: FindingId,
    #[serde(flatten)]
    pub place: Place,
    pub claim: String,
    pub state: TradeOffState,
    /// A description of the debate's result, or of its progress so far.
    pub outcome: String,
    pub supporters: Vec<ReviewerName>,
    pub challengers: Vec<ReviewerName>,
    /// Each reviewer's position in each round.
    pub positions: BTreeMap<ReviewerName, Vec<RoundPosition>>,
    /// Whether the finding had only a sceptical check, and that has answered.
    #[serde(skip)]
    pub is_answered_check: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct RoundPosition {
    pub round: u32,
    pub position: Option<Position>,
    pub severity: Option<Severity>,
    pub confidence: Option<f64>,
    #[serde(skip)]
    pub summary: String,
}

impl TradeOffState {
    pub fn title(self) -> &'static str {
        match self {
            Self::NeedsPerson => "A person must decide",
            Self::Disputed => "Still disputed",
            Self::Resolved => "Not in dispute",
        }
    }
}

impl TradeOff {
    /// Whether it says more than the finding does, which shows the answer to its check.
    pub fn is_worth_listing(&self) -> bool {
        !self.is_answered_check || self.state != TradeOffState::Resolved
    }

    /// Each reviewer with its positions, such as "round 1: challenges, sure → round 2: agrees".
    pub fn position_histories(&self) -> impl Iterator<Item = (&ReviewerName, String)> {
        self.positions.iter().map(|(name, positions)| {
            let steps: Vec<String> = positions
                .iter()
                .map(|position| format!("round {}: {}", position.round, position.summary))
                .collect();
            (name, steps.join(" → "))
        })
    }

    /// The outcome, and who is on which side if there are two.
    pub fn summary(&self) -> String {
        if self.supporters.is_empty() || self.challengers.is_empty() {
            return self.outcome.clone();
        }
        format!(
            "{}; {} for, {} against",
            self.outcome,
            join_names(&self.supporters),
            join_names(&self.challengers)
        )
    }
}

fn join_names(names: &[ReviewerName]) -> String {
    let names: Vec<&str> = names.iter().map(ReviewerName::as_str).collect();
    names.join(", ")
}
