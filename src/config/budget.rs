//! The settings on spending.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Positive;
use crate::model::{Limit, Policy, Usage};

/// Where nobody watches, one pull request may cost this many full runs, and this share of the month
/// at most.
const RUNS_FOR_A_PULL: u64 = 5;
const PULLS_IN_A_MONTH: u64 = 4;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    pub run_tokens: Positive,
    pub run_usd: Option<Dollars>,
    change_tokens: Option<Positive>,
    change_usd: Option<Dollars>,
    org_tokens_per_month: Option<Positive>,
    org_usd_per_month: Option<Dollars>,
    /// How often one call may go back to its model.
    pub max_turns: Positive,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            run_tokens: Positive(Policy::default().run_tokens),
            run_usd: None,
            change_tokens: None,
            change_usd: None,
            org_tokens_per_month: None,
            org_usd_per_month: None,
            max_turns: Positive(60),
        }
    }
}

impl Budget {
    pub fn has_dollars(&self) -> bool {
        self.run_usd
            .or(self.change_usd)
            .or(self.org_usd_per_month)
            .is_some()
    }

    /// Gives each change a cap unless the user has set one, so that pushes to one pull request
    /// cannot use up the month.
    pub fn cap_each_change(&mut self) {
        let mut tokens = self.run_tokens.0.saturating_mul(RUNS_FOR_A_PULL);
        if let Some(month) = self.org_tokens_per_month {
            tokens = tokens.min(month.0.div_ceil(PULLS_IN_A_MONTH));
        }
        self.change_tokens.get_or_insert(Positive(tokens));
        if let Some(month) = self.org_usd_per_month {
            self.change_usd
                .get_or_insert(Dollars(month.0 / PULLS_IN_A_MONTH as f64));
        }
    }

    /// The limits that are set. Those of the run come from its policy, since they can be raised
    /// while it lasts.
    pub fn limits(&self, run: &Policy) -> Vec<(Limit, f64)> {
        let tokens = |limit: Option<Positive>| limit.map(|tokens| tokens.0 as f64);
        let dollars = |limit: Option<Dollars>| limit.map(|dollars| dollars.0);
        let limits = [
            (Limit::OrgTokensPerMonth, tokens(self.org_tokens_per_month)),
            (Limit::OrgUsdPerMonth, dollars(self.org_usd_per_month)),
            (Limit::ChangeTokens, tokens(self.change_tokens)),
            (Limit::ChangeUsd, dollars(self.change_usd)),
            (Limit::RunTokens, Some(run.run_tokens as f64)),
            (Limit::RunUsd, run.run_usd),
        ];
        limits
            .into_iter()
            .filter_map(|(limit, amount)| Some((limit, amount?)))
            .collect()
    }
}

/// Dollars for a million tokens.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    input: Dollars,
    /// A tenth of `input`, unless it is given.
    cached_input: Option<Dollars>,
    output: Dollars,
}

impl Price {
    pub fn of(&self, usage: &Usage) -> f64 {
        let cached = usage.cached_input_tokens.min(usage.input_tokens);
        let parts = [
            (usage.input_tokens - cached, self.input.0),
            (
                cached,
                self.cached_input
                    .map_or(self.input.0 / 10.0, |price| price.0),
            ),
            (usage.output_tokens, self.output.0),
        ];
        parts
            .iter()
            .map(|(tokens, price)| *tokens as f64 * price)
            .sum::<f64>()
            / 1e6
    }

    /// Dollars for one token of a review, which reads about nine for each that it writes.
    pub fn rate(&self) -> f64 {
        (0.9 * self.input.0 + 0.1 * self.output.0) / 1e6
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Dollars(pub f64);

impl TryFrom<f64> for Dollars {
    type Error = String;

    fn try_from(number: f64) -> Result<Self, String> {
        (0.0..1e12)
            .contains(&number)
            .then_some(Self(number))
            .ok_or(format!("{number} is no amount of dollars"))
    }
}
