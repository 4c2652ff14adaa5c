//! What one call has used, as far as can be told while it runs.
//!
//! Agents report their usage late, in part or not at all. The meter fills the gaps with a lower
//! bound, so that a silent agent cannot spend without limit.

use std::mem;

use super::charge::add_dollars;
use crate::config::Price;
use crate::model::{Charge, Usage};
use crate::prompt::estimate_tokens;

/// Streamed text is counted in steps of this many bytes.
const STREAM_STEP_BYTES: usize = 4_000;

/// How far a running call has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub used: Charge,
    pub turns: u64,
    pub last_turn_tokens: u64,
}

#[derive(Debug, Default)]
pub struct Meter {
    price: Option<Price>,
    /// The prompt and the agent's own instructions, which each turn reads again from the cache.
    context_tokens: u64,
    turns: u64,
    last_turn_tokens: u64,
    reported: Usage,
    /// The sum of the costs that were reported, even if some turns reported none.
    reported_usd: Option<f64>,
    is_total: bool,
    /// The least that has been used since the last report.
    unreported_tokens: u64,
    uncounted_bytes: usize,
}

impl Meter {
    pub fn new(prompt_tokens: u64, overhead_tokens: u64, price: Option<Price>) -> Self {
        Self {
            price,
            context_tokens: prompt_tokens + overhead_tokens,
            unreported_tokens: prompt_tokens,
            ..Self::default()
        }
    }

    pub fn add_turn(&mut self, usage: Option<Usage>) {
        self.turns += 1;
        let cost = usage.as_ref().and_then(plausible_cost);
        self.reported_usd = add_dollars(self.reported_usd, cost);
        match usage {
            Some(usage) if usage.weighted_tokens() > 0 => {
                self.last_turn_tokens = usage.weighted_tokens();
                self.reported += usage;
                self.unreported_tokens = 0;
                self.uncounted_bytes = 0;
            }
            _ => {
                // Cached tokens count for a tenth.
                self.last_turn_tokens = self.context_tokens / 10;
                self.unreported_tokens += self.last_turn_tokens;
            }
        }
    }

    /// Counts streamed text, and returns whether the charge has grown.
    pub fn add_streamed(&mut self, bytes: usize) -> bool {
        self.uncounted_bytes += bytes;
        if self.uncounted_bytes < STREAM_STEP_BYTES {
            return false;
        }
        self.unreported_tokens += estimate_tokens(mem::take(&mut self.uncounted_bytes));
        true
    }

    /// Takes the agent's total for the call, unless it is less than its turns add up to. An agent
    /// that fails often says 0, whatever it has used.
    pub fn set_total(&mut self, usage: Usage) {
        if let Some(cost) = plausible_cost(&usage)
            && cost > 0.0
        {
            self.reported_usd = Some(cost);
        }
        if usage.weighted_tokens() > 0 && usage.weighted_tokens() >= self.reported.weighted_tokens()
        {
            self.reported = usage;
            self.unreported_tokens = 0;
            self.is_total = true;
        }
    }

    /// Notes that the call succeeded. If its last turn was reported, then all its turns were.
    pub fn mark_succeeded(&mut self) {
        if self.unreported_tokens == 0 {
            self.is_total = true;
        }
    }

    /// Notes that the call never reached a model. Usage that it has reported still counts.
    pub fn mark_unbilled(&mut self) {
        if self.turns == 0 && !self.is_total {
            self.unreported_tokens = 0;
            self.is_total = true;
        }
    }

    /// Whether the charge is all that the call has used, and not only a lower bound.
    pub fn is_total(&self) -> bool {
        self.is_total
    }

    /// Returns the reported usage. The user's price overrides the agent's, which is the vendor's
    /// list price regardless of the server.
    pub fn usage(&self) -> Usage {
        let cost_usd = match self.price {
            Some(price) => Some(price.cost_of(&self.reported)),
            None if self.reported.weighted_tokens() == 0 => self.reported_usd,
            None => plausible_cost(&self.reported),
        };
        Usage {
            cost_usd,
            ..self.reported
        }
    }

    pub fn progress(&self) -> Progress {
        Progress {
            used: self.charge(),
            turns: self.turns,
            last_turn_tokens: self.last_turn_tokens,
        }
    }

    /// What counts against the budgets, including what was not reported.
    pub fn charge(&self) -> Charge {
        let usd = match self.price {
            Some(price) if self.unreported_tokens == 0 => Some(price.cost_of(&self.reported)),
            Some(_) => None,
            None => self.reported_usd,
        };
        let reported_tokens = self.reported.weighted_tokens();
        Charge {
            tokens: reported_tokens.saturating_add(self.unreported_tokens),
            usd,
        }
    }
}

fn plausible_cost(usage: &Usage) -> Option<f64> {
    usage.cost_usd.filter(|cost| (0.0..1e9).contains(cost))
}
