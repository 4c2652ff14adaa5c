//! The `[budget]` settings and the prices of models, which together prevent a surprise bill.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Positive;
use crate::model::{Limit, Policy, Usage};

/// In unattended reviews, one pull request may by default cost as much as this many full runs.
const MAX_RUNS_PER_PULL: u64 = 5;
/// A pull request's default cap is also small enough that this many fit in the monthly budget.
const MIN_PULLS_PER_MONTH: u64 = 4;
/// In a day, all hooks together may by default spend as much as this many full runs.
const HOOK_RUNS_PER_DAY: u64 = 3;
/// Prices are given for this many tokens.
const TOKENS_PER_PRICE: f64 = 1e6;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    pub run_tokens: Positive,
    pub run_usd: Option<Dollars>,
    change_tokens: Option<Positive>,
    change_usd: Option<Dollars>,
    org_tokens_per_month: Option<Positive>,
    org_usd_per_month: Option<Dollars>,
    hook_tokens_per_day: Option<Positive>,
    hook_usd_per_day: Option<Dollars>,
    /// Whether a hook is spending, so that the two daily limits apply.
    #[serde(skip)]
    pub is_for_hook: bool,
    /// How many requests an agent may make to its model in one call.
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
            hook_tokens_per_day: None,
            hook_usd_per_day: None,
            is_for_hook: false,
            max_turns: Positive(60),
        }
    }
}

impl Budget {
    pub fn has_dollar_limit(&self) -> bool {
        self.run_usd.is_some()
            || self.change_usd.is_some()
            || self.org_usd_per_month.is_some()
            || (self.is_for_hook && self.hook_usd_per_day.is_some())
    }

    /// What all hooks together may spend in 24 hours.
    pub fn hook_limits(&self) -> Vec<(Limit, f64)> {
        let tokens = match self.hook_tokens_per_day {
            Some(tokens) => tokens.0,
            None => self.run_tokens.0.saturating_mul(HOOK_RUNS_PER_DAY),
        };
        let mut limits = vec![(Limit::HookTokensPerDay, tokens as f64)];
        if let Some(dollars) = self.hook_usd_per_day {
            limits.push((Limit::HookUsdPerDay, dollars.0));
        } else if let Some(dollars) = self.run_usd {
            limits.push((Limit::HookUsdPerDay, dollars.0 * HOOK_RUNS_PER_DAY as f64));
        }
        limits
    }

    /// Gives each change a cap unless the user has set one, so that pushes to one pull request
    /// cannot use up the month.
    pub fn cap_each_change(&mut self) {
        let mut tokens = self.run_tokens.0.saturating_mul(MAX_RUNS_PER_PULL);
        if let Some(month) = self.org_tokens_per_month {
            tokens = tokens.min(month.0.div_ceil(MIN_PULLS_PER_MONTH));
        }
        self.change_tokens.get_or_insert(Positive(tokens));
        if let Some(month) = self.org_usd_per_month {
            self.change_usd
                .get_or_insert(Dollars(month.0 / MIN_PULLS_PER_MONTH as f64));
        }
    }

    /// Lowers the limits for a run and for a change by what has been spent outside them.
    pub fn deduct(&mut self, tokens: u64, usd: f64) {
        for limit in [&mut self.run_tokens]
            .into_iter()
            .chain(&mut self.change_tokens)
        {
            limit.0 = limit.0.saturating_sub(tokens).max(1);
        }
        for limit in self.run_usd.iter_mut().chain(&mut self.change_usd) {
            limit.0 = (limit.0 - usd).max(0.0);
        }
    }

    /// Returns each limit that is set, with its amount. The per-run limits come from the run's
    /// policy, since they can be raised during the run.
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
        let mut limits: Vec<(Limit, f64)> = limits
            .into_iter()
            .filter_map(|(limit, amount)| Some((limit, amount?)))
            .collect();
        if self.is_for_hook {
            limits.extend(self.hook_limits());
        }
        limits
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
    pub fn cost_of(&self, usage: &Usage) -> f64 {
        let cached = usage.cached_input_tokens.min(usage.input_tokens);
        let cached_price = self
            .cached_input
            .map_or(self.input.0 / 10.0, |price| price.0);
        let input_cost = (usage.input_tokens - cached) as f64 * self.input.0;
        let cached_cost = cached as f64 * cached_price;
        let output_cost = usage.output_tokens as f64 * self.output.0;
        (input_cost + cached_cost + output_cost) / TOKENS_PER_PRICE
    }

    /// Estimates the dollars per token of a review, assuming 90% input tokens and 10% output
    /// tokens.
    pub fn per_token(&self) -> f64 {
        (0.9 * self.input.0 + 0.1 * self.output.0) / TOKENS_PER_PRICE
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Dollars(pub f64);

impl TryFrom<f64> for Dollars {
    type Error = String;

    fn try_from(number: f64) -> Result<Self, String> {
        if !(0.0..1e12).contains(&number) {
            return Err(format!("{number} is not a valid amount of dollars"));
        }
        Ok(Self(number))
    }
}
