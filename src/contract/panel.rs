//! Who reviews, under which rules, at what cost.

use serde::{Deserialize, Serialize};

use super::{Category, Family, ReviewerName, words};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    /// Why it sits this review out.
    pub benched: Option<String>,
}

impl Seat {
    pub fn covers(&self, category: &str) -> bool {
        self.categories.as_ref().is_none_or(|covered| covered.iter().any(|own| own.as_str() == category))
    }
}

words!(ReviewerStatus { Running, Done, Failed, Benched, OverBudget });

/// The settings that heat and decision depend on. A run records them, so that it reopens as it was.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    pub quorum: usize,
    pub escalate_above: f64,
    pub approve_confidence: f64,
    pub run_tokens: u64,
}

impl Default for Policy {
    fn default() -> Self {
        Self { quorum: 2, escalate_above: 0.5, approve_confidence: 0.7, run_tokens: 2_000_000 }
    }
}

/// Tokens and money, counted alike for every agent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Cached input included.
    pub input_tokens: u64,
    pub cached_input_tokens: u64,
    /// Reasoning included.
    pub output_tokens: u64,
    /// None where the agent names no price.
    pub cost_usd: Option<f64>,
}

impl Usage {
    /// What counts against a cap: tokens in and out, cached input at a tenth.
    pub fn weighted(&self) -> u64 {
        let cached = self.cached_input_tokens.min(self.input_tokens);
        (self.input_tokens - cached + cached / 10).saturating_add(self.output_tokens)
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.cached_input_tokens = self.cached_input_tokens.saturating_add(other.cached_input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cost_usd = [self.cost_usd, other.cost_usd].into_iter().flatten().reduce(|a, b| a + b);
    }
}
