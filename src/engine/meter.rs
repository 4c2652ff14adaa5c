//! What one call has used, as far as can be told while it runs.

use crate::config::Price;
use crate::model::{Charge, Usage};
use crate::prompt::estimate_tokens;

/// The runner hears of text that streams in at steps of this many bytes.
const STEP: usize = 4_000;

/// How far a call under way has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub used: Charge,
    pub turns: u64,
    pub last_turn_tokens: u64,
}

#[derive(Debug)]
pub struct Meter {
    price: Option<Price>,
    /// Tokens of the prompt with the agent's own, which each further turn reads again from the
    /// cache.
    context: u64,
    pub turns: u64,
    last_turn_tokens: u64,
    reported: Usage,
    /// The sum of the costs that were named, also where others were not.
    named_usd: Option<f64>,
    is_total: bool,
    /// The least that has been used since the last report.
    unreported: u64,
    uncounted_bytes: usize,
}

impl Meter {
    pub fn new(prompt_tokens: u64, overhead_tokens: u64, price: Option<Price>) -> Self {
        let (turns, reported, named_usd, is_total, uncounted_bytes) = Default::default();
        Self {
            price,
            context: prompt_tokens + overhead_tokens,
            turns,
            last_turn_tokens: 0,
            reported,
            named_usd,
            is_total,
            unreported: prompt_tokens,
            uncounted_bytes,
        }
    }

    pub fn turn(&mut self, usage: Option<Usage>) {
        self.turns += 1;
        self.named_usd = [self.named_usd, usage.as_ref().and_then(cost)]
            .into_iter()
            .flatten()
            .reduce(|a, b| a + b);
        match usage.filter(|usage| usage.weighted() > 0) {
            Some(usage) => {
                self.last_turn_tokens = usage.weighted();
                self.reported += usage;
                (self.unreported, self.uncounted_bytes) = (0, 0);
            }
            None => {
                self.last_turn_tokens = self.context / 10;
                self.unreported += self.last_turn_tokens;
            }
        }
    }

    /// Returns whether the reading has moved.
    pub fn streamed(&mut self, bytes: usize) -> bool {
        self.uncounted_bytes += bytes;
        let has_moved = self.uncounted_bytes >= STEP;
        if has_moved {
            self.unreported += estimate_tokens(std::mem::take(&mut self.uncounted_bytes));
        }
        has_moved
    }

    /// An agent that fails often says 0, whatever it has used.
    pub fn total(&mut self, usage: Usage) {
        self.named_usd = cost(&usage).filter(|cost| *cost > 0.0).or(self.named_usd);
        if usage.weighted() > 0 && usage.weighted() >= self.reported.weighted() {
            (self.reported, self.unreported, self.is_total) = (usage, 0, true);
        }
    }

    /// The call has ended well, so if its last turn was reported, all were.
    pub fn close(&mut self) {
        self.is_total |= self.unreported == 0;
    }

    /// The call never got to a model, unless it has said otherwise.
    pub fn void(&mut self) {
        if self.turns == 0 && !self.is_total {
            (self.unreported, self.is_total) = (0, true);
        }
    }

    pub fn is_total(&self) -> bool {
        self.is_total
    }

    /// The user's price goes before the agent's, which is the vendor's list price whatever the
    /// server.
    pub fn usage(&self) -> Usage {
        let stated = if self.reported.weighted() == 0 {
            self.named_usd
        } else {
            cost(&self.reported)
        };
        Usage {
            cost_usd: self.price.map(|price| price.of(&self.reported)).or(stated),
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

    pub fn charge(&self) -> Charge {
        let priced = self
            .price
            .map(|price| (self.unreported == 0).then(|| price.of(&self.reported)));
        Charge {
            tokens: self.reported.weighted().saturating_add(self.unreported),
            usd: priced.unwrap_or(self.named_usd),
        }
    }
}

fn cost(usage: &Usage) -> Option<f64> {
    usage.cost_usd.filter(|cost| (0.0..1e9).contains(cost))
}
