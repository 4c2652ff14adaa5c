//! Who reviews, and under which rules.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Billing, Category, DebateMode, Family, ReviewerName, words};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Seat {
    pub name: ReviewerName,
    pub agent: String,
    pub model: Option<String>,
    /// None for a reviewer that is no model.
    pub family: Option<Family>,
    pub pack: String,
    /// The categories that it covers. None covers all.
    pub categories: Option<Vec<Category>>,
    /// Whether it can clear a hunk.
    pub voter: bool,
    /// Whether it is a model that only rules on debates. It is then no voter.
    #[serde(default)]
    pub judge_only: bool,
    /// Why it sits this review out.
    pub benched: Option<String>,
    #[serde(flatten)]
    pub terms: Terms,
}

/// How a seat is run on the machine that runs it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Terms {
    /// None where nobody is known to be billed.
    pub billing: Option<Billing>,
    /// The host that gets the code. None for a program of which that is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination: Option<String>,
    pub sandboxed: bool,
    /// What it does without, and why.
    pub degradations: Vec<String>,
    /// Of a voter.
    pub prompt_version: Option<String>,
}

impl Seat {
    pub fn is_of(&self, families: &[Family]) -> bool {
        self.family
            .as_ref()
            .is_some_and(|family| families.contains(family))
    }
    /// The `agent` of another bot on the forge, and of the built-in rules.
    pub const BOT: &str = "bot";
    pub const RULES: &str = "rules";

    /// A seat that can only flag.
    pub fn flagger(name: &str, agent: &str, pack: &str) -> Self {
        let (model, family, categories, benched, terms) = Default::default();
        Self {
            name: name.into(),
            agent: agent.into(),
            model,
            family,
            pack: pack.into(),
            categories,
            voter: false,
            judge_only: false,
            benched,
            terms,
        }
    }

    /// Whether it takes a prompt, and costs tokens.
    pub fn is_model(&self) -> bool {
        self.voter || self.judge_only
    }

    pub fn is_bot(&self) -> bool {
        self.agent == Self::BOT
    }

    /// Whether it needs neither a process, a server nor a snapshot.
    pub fn is_built_in(&self) -> bool {
        self.is_bot() || self.agent == Self::RULES
    }

    pub fn covers(&self, category: &str) -> bool {
        self.categories
            .as_ref()
            .is_none_or(|covered| covered.iter().any(|own| own.as_str() == category))
    }
}

words!(ReviewerStatus {
    Running,
    Done,
    Failed,
    Benched,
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
