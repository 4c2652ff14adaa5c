//! What reviews cost, who pays, and the limits on it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{abbreviate_number, words};

/// Tokens and money, counted alike for every agent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Usage {
    /// Includes `cached_input_tokens`.
    pub input_tokens: u64,
    pub cached_input_tokens: u64,
    /// Includes `reasoning_tokens`.
    pub output_tokens: u64,
    pub reasoning_tokens: u64,
    /// `None` where the price of any part is unknown.
    pub cost_usd: Option<f64>,
}

impl Usage {
    /// The tokens that count against a budget: input plus output, with cached input counted at one
    /// tenth.
    pub fn weighted_tokens(&self) -> u64 {
        let cached = self.cached_input_tokens.min(self.input_tokens);
        (self.input_tokens - cached + cached / 10).saturating_add(self.output_tokens)
    }

    /// A summary such as "61k tokens, $0.12", or `None` if nothing was reported.
    pub fn summary(&self) -> Option<String> {
        let tokens = self.input_tokens.saturating_add(self.output_tokens);
        if tokens == 0 {
            return None;
        }
        let cost = self
            .cost_usd
            .map_or_else(|| "cost unknown".into(), format_dollars);
        Some(format!("{} tokens, {cost}", abbreviate_number(tokens)))
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.cost_usd = match (self.cost_usd, other.cost_usd) {
            (Some(cost), Some(more)) => Some(cost + more),
            (known, None) if other.weighted_tokens() == 0 => known,
            (None, known) if self.weighted_tokens() == 0 => known,
            _ => None,
        };
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.cached_input_tokens = self
            .cached_input_tokens
            .saturating_add(other.cached_input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.reasoning_tokens = self.reasoning_tokens.saturating_add(other.reasoning_tokens);
    }
}

/// Formats an amount of money. An amount below a cent gets four decimals.
pub fn format_dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.009 {
        format!("${amount:.4}")
    } else {
        format!("${amount:.2}")
    }
}

/// What counts against budgets.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Charge {
    pub tokens: u64,
    /// `None` where no price is known.
    pub usd: Option<f64>,
}

/// A budget, named as in the settings.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Limit {
    RunTokens,
    RunUsd,
    ChangeTokens,
    ChangeUsd,
    OrgTokensPerMonth,
    OrgUsdPerMonth,
    HookTokensPerDay,
    HookUsdPerDay,
}

impl Limit {
    pub fn is_in_dollars(self) -> bool {
        matches!(
            self,
            Self::RunUsd | Self::ChangeUsd | Self::OrgUsdPerMonth | Self::HookUsdPerDay
        )
    }

    /// Whether it can be raised for one run, without a change to the settings.
    pub fn is_per_run(self) -> bool {
        matches!(self, Self::RunTokens | Self::RunUsd)
    }

    /// The part of `charge` that this limits.
    pub fn amount_of(self, charge: Charge) -> Option<f64> {
        if self.is_in_dollars() {
            charge.usd
        } else {
            Some(charge.tokens as f64)
        }
    }

    pub fn format_amount(self, amount: f64) -> String {
        if self.is_in_dollars() {
            format_dollars(amount)
        } else {
            format!("{} tokens", abbreviate_number(amount as u64))
        }
    }
}

words!(BillingKind { Subscription, Key });

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Billing {
    pub kind: BillingKind,
    /// Words that follow "billed to".
    pub payer: String,
}

impl Billing {
    pub fn subscription(payer: impl Into<String>) -> Self {
        Self {
            kind: BillingKind::Subscription,
            payer: payer.into(),
        }
    }

    /// Billed to the key in a variable or a file.
    pub fn key_in(place: &str) -> Self {
        Self::key(format!("the key in {place}"))
    }

    pub fn key(payer: impl Into<String>) -> Self {
        Self {
            kind: BillingKind::Key,
            payer: payer.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_with_an_unknown_part_is_unknown() {
        let sum = |costs: &[Option<f64>]| {
            let mut sum = Usage::default();
            for cost in costs {
                sum += Usage {
                    input_tokens: 1000,
                    cost_usd: *cost,
                    ..Usage::default()
                };
            }
            sum.summary().unwrap()
        };
        assert_eq!(sum(&[Some(0.5), Some(0.25)]), "2k tokens, $0.75");
        assert_eq!(sum(&[Some(0.5), None]), "2k tokens, cost unknown");
        assert_eq!(sum(&[None, Some(0.5)]), "2k tokens, cost unknown");
    }
}
