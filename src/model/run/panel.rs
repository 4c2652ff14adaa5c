//! The panel: who reviews a change, and under which rules.
//!
//! A *panelist* is one reviewer on the panel, with its model and its pack. A *voter* is a panelist
//! that can clear a hunk. Other panelists, such as linters and bots, can only flag one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{Billing, Category, DebateMode, Family, ReviewerName, words};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Seat")]
pub struct Panelist {
    pub name: ReviewerName,
    pub agent: String,
    pub model: Option<String>,
    /// `None` for a reviewer that is not a model.
    pub family: Option<Family>,
    pub pack: String,
    /// The categories that this reviewer looks for. `None` means all of them.
    pub categories: Option<Vec<Category>>,
    /// Whether it can clear a hunk.
    #[serde(rename = "voter")]
    pub is_voter: bool,
    /// Whether this is a model that only judges debates. Such a model is not a voter.
    #[serde(default)]
    pub judge_only: bool,
    /// Why this reviewer is skipped in this run, if it is.
    #[serde(rename = "benched")]
    pub skip_reason: Option<String>,
    /// Whether it is skipped because the change is too small to need it. It steps in if another
    /// reviewer fails.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_in_reserve: bool,
    #[serde(flatten)]
    pub conditions: RunConditions,
}

/// One independent view of a change: that of a model family, or of a reviewer that is no model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Opinion<'a> {
    Family(&'a Family),
    Program(&'a ReviewerName),
}

/// How a panelist is run on the machine that runs it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "Terms")]
pub struct RunConditions {
    /// `None` where nobody is known to be billed.
    pub billing: Option<Billing>,
    /// The host that receives the code, or `None` if that is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination: Option<String>,
    pub sandboxed: bool,
    /// The features that this reviewer lacks, with the reason for each.
    pub degradations: Vec<String>,
    /// Set only for voters.
    pub prompt_version: Option<String>,
}

impl Panelist {
    /// The `agent` of another bot on the forge.
    pub const BOT: &str = "bot";
    /// The `agent` of the built-in rules.
    pub const RULES: &str = "rules";
    /// The `prompt_version` of the plain request that `eval` compares a panel with.
    pub const PLAIN_PROMPT: &str = "plain";

    /// A panelist that can flag a hunk, but not clear one.
    pub fn non_voter(name: &str, agent: &str, pack: &str) -> Self {
        Self {
            name: name.into(),
            agent: agent.into(),
            model: None,
            family: None,
            pack: pack.into(),
            categories: None,
            is_voter: false,
            judge_only: false,
            skip_reason: None,
            is_in_reserve: false,
            conditions: RunConditions::default(),
        }
    }

    /// Whether this reviewer is a model, which takes prompts and costs tokens.
    pub fn takes_prompts(&self) -> bool {
        self.is_voter || self.judge_only
    }

    /// Whether its model is of one of these families.
    pub fn is_in_families(&self, families: &[Family]) -> bool {
        self.family
            .as_ref()
            .is_some_and(|family| families.contains(family))
    }

    /// What identifies its opinion. Reviewers of one model family share theirs.
    pub fn opinion(&self) -> Opinion<'_> {
        match &self.family {
            Some(family) => Opinion::Family(family),
            None => Opinion::Program(&self.name),
        }
    }

    /// Whether it is only asked to review the diff, with no persona and no context.
    pub fn is_plain(&self) -> bool {
        self.conditions.prompt_version.as_deref() == Some(Self::PLAIN_PROMPT)
    }

    pub fn is_bot(&self) -> bool {
        self.agent == Self::BOT
    }

    /// Whether it needs neither a process, a server nor a snapshot.
    pub fn is_built_in(&self) -> bool {
        self.is_bot() || self.agent == Self::RULES
    }

    /// Whether this reviewer looks for findings of this category.
    pub fn reviews_category(&self, category: &str) -> bool {
        self.categories
            .as_ref()
            .is_none_or(|covered| covered.iter().any(|name| name.as_str() == category))
    }
}

words!(ReviewerStatus {
    Running,
    Done,
    Failed,
    #[serde(rename = "benched")]
    #[strum(serialize = "benched")]
    Skipped,
    OverBudget
});

/// The settings that heat and decision depend on. A run records them, so that it reopens as it was.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Policy {
    pub quorum: usize,
    pub escalate_above: f64,
    pub approve_confidence: f64,
    pub run_tokens: u64,
    pub run_usd: Option<f64>,
    pub debate: DebateMode,
    pub rounds: usize,
    pub judge: Option<ReviewerName>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            quorum: 2,
            escalate_above: 0.5,
            approve_confidence: 0.7,
            run_tokens: 2_000_000,
            run_usd: None,
            debate: DebateMode::Auto,
            rounds: 2,
            judge: None,
        }
    }
}
