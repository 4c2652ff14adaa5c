//! What is left of each limit, and whether a call fits into it.

use crate::model::{Charge, Limit};
use crate::reviewers::{Cause, Failure};
use crate::store::Balance;

/// Shares of a sum of dollars can add up to slightly more than the sum.
const ROUNDING_ERROR: f64 = 1e-9;

/// The spending caps to pass to a reviewer that can enforce them itself.
#[derive(Clone, Copy, Debug, Default)]
pub struct Allowance {
    pub tokens: u64,
    /// The dollars, with the limit that sets them.
    pub usd: Option<(Limit, f64)>,
}

/// One limit and its balance, in the limit's own unit.
pub struct Remaining {
    pub limit: Limit,
    pub cap: f64,
    pub balance: Balance,
}

impl Remaining {
    pub fn unspent(&self) -> f64 {
        (self.cap - self.balance.spent).max(0.0)
    }

    /// The amount that is neither spent nor held by a running call.
    fn available_for_calls(&self) -> f64 {
        (self.unspent() - self.balance.reserved).max(0.0)
    }

    /// The amount available for calls, minus the headroom that running tasks may need to finish.
    fn available_for_new_tasks(&self) -> f64 {
        (self.available_for_calls() - self.balance.headroom).max(0.0)
    }

    /// Converts a charge to this limit's unit. Unknown dollars count as zero.
    fn amount_of(&self, charge: Charge) -> f64 {
        self.limit.amount_of(charge).unwrap_or(0.0)
    }

    /// Whether a new task fits beside the running ones. It always does if there are none.
    pub fn has_room_for_task(&self, reserve: Charge) -> bool {
        let is_in_use = self.balance.reserved + self.balance.headroom > 0.0;
        !is_in_use || self.amount_of(reserve) <= self.available_for_new_tasks() + ROUNDING_ERROR
    }

    /// Whether `charge` fits into this share of what no running task may need.
    pub fn can_spare(&self, charge: Charge, share: f64) -> bool {
        self.amount_of(charge) <= self.available_for_new_tasks() * share
    }

    /// Whether a further call of a running task fits. It may use other tasks' headroom.
    pub fn has_room_for_call(&self, charge: Charge) -> bool {
        self.amount_of(charge) <= self.available_for_calls() + ROUNDING_ERROR
    }

    /// Whether a turn that costs `turn` would take what older tasks may need.
    pub fn is_needed_by_older_tasks(&self, turn: Charge) -> bool {
        let turn = self.amount_of(turn);
        let older = self.balance.older_headroom;
        turn > 0.0 && older > 0.0 && turn + older > self.available_for_calls() + ROUNDING_ERROR
    }

    /// Returns the failure for a call that needs `cost`, if it would not fit even with no other
    /// call running.
    pub fn refusal(&self, cost: Charge, reports_cost: bool) -> Option<Failure> {
        let limit = self.limit;
        let need = match limit.amount_of(cost) {
            Some(needed) if needed > self.unspent() + ROUNDING_ERROR => {
                format!("it needs about {}, but ", limit.format_amount(needed))
            }
            None if reports_cost && self.unspent() <= 0.0 => String::new(),
            _ => return None,
        };
        let left = limit.format_amount(self.unspent());
        let cap = limit.format_amount(self.cap);
        Some(self.over_budget(&format!("{need}only {left} of {limit} ({cap}) is left")))
    }

    /// Returns the failure that stops a running call, if the `turn` that it has just taken has gone
    /// over the limit. The balance is from before that turn, and `used` is the call's usage so far.
    pub fn reason_to_stop(&self, used: Charge, turn: Charge) -> Option<Failure> {
        let limit = self.limit;
        let used = limit.amount_of(used)?;
        if self.amount_of(turn) <= self.available_for_calls() {
            return None;
        }
        Some(self.over_budget(&format!(
            "it was stopped after {}, because {limit} ({}) was used up",
            limit.format_amount(used),
            limit.format_amount(self.cap)
        )))
    }

    fn over_budget(&self, cause: &str) -> Failure {
        let reason = format!("{cause}; raise it under [budget]");
        Failure::with_cause(Cause::Budget(self.limit), reason)
    }
}

/// Reduces `wanted` to what the tightest limit has left, since a task cannot spend more than that.
pub fn clamp_to_unspent(mut wanted: Charge, limits: &[Remaining]) -> Charge {
    for remaining in limits {
        if remaining.limit.is_in_dollars() {
            wanted.usd = wanted.usd.map(|usd| usd.min(remaining.unspent()));
        } else {
            wanted.tokens = wanted.tokens.min(remaining.unspent() as u64);
        }
    }
    wanted
}

/// Returns the most that a call may spend. This includes other tasks' headroom, because the call is
/// checked again after every turn.
pub fn allowance(limits: &[Remaining]) -> Allowance {
    let mut allowance = Allowance {
        tokens: u64::MAX,
        usd: None,
    };
    for remaining in limits {
        let available = remaining.available_for_calls();
        if !remaining.limit.is_in_dollars() {
            allowance.tokens = allowance.tokens.min(available as u64);
        } else if allowance.usd.is_none_or(|(_, least)| available < least) {
            allowance.usd = Some((remaining.limit, available));
        }
    }
    allowance
}
