//! What is set aside for one task, from its first call to its end.

use super::charge::{from_tokens, larger, minus, plus};
use super::forecast::{self, TaskSize};
use super::meter::Progress;
use crate::model::Charge;
use crate::store::ReservationId;

pub struct Reservation {
    pub(super) size: TaskSize,
    /// The ledger's entry for the headroom. Its order there is the task's age.
    pub(super) headroom: ReservationId,
    /// The task's expected total cost, estimated before it started. The part that no call holds is
    /// its headroom.
    pub(super) reserve: Charge,
    /// The tokens at which an optional task is stopped. `None` for a required task.
    pub(super) optional_cap: Option<u64>,
    /// Whether `reserve` comes from what this agent has cost before.
    pub(super) is_from_history: bool,
    /// The price of one token in dollars, if known.
    pub(super) rate: Option<f64>,
    pub(super) call: Option<RunningCall>,
    /// What the calls that have ended were charged.
    pub(super) spent: Charge,
    /// The most tokens that the reviewer has reported at once.
    pub(super) largest_report: u64,
}

pub(super) struct RunningCall {
    pub entry: ReservationId,
    /// The call's usage so far, or its estimate if that is larger.
    pub charge: Charge,
    /// By how much `charge` last grew. The next turn will cost about as much.
    pub last_turn: Charge,
    reported_tokens: u64,
}

impl RunningCall {
    pub fn new(entry: ReservationId, charge: Charge) -> Self {
        Self {
            entry,
            charge,
            last_turn: Charge::default(),
            reported_tokens: 0,
        }
    }
}

impl Reservation {
    /// The most that an optional task may use. It is 0 for a required task.
    pub fn optional_tokens(&self) -> u64 {
        self.optional_cap.unwrap_or(0)
    }

    /// Notes that the running call has reported `tokens` in all.
    pub(super) fn note_report(&mut self, tokens: u64) {
        if let Some(call) = &mut self.call {
            let step = tokens.saturating_sub(call.reported_tokens);
            self.largest_report = self.largest_report.max(step);
            call.reported_tokens = tokens;
        }
    }

    /// About what one correction would cost.
    pub(super) fn correction_cost(&self) -> Charge {
        if self.optional_cap.is_some() {
            return Charge::default();
        }
        from_tokens(self.size.tokens, self.rate)
    }

    /// Estimates the task's cost from the start of its running call to its end, given that the call
    /// has used `used`.
    pub(super) fn expected_need(&self, used: Charge, progress: &Progress) -> Charge {
        if self.optional_cap.is_some() {
            return used;
        }
        let mut need = minus(self.reserve, self.spent);
        if !self.is_from_history || used.tokens > need.tokens {
            let projected = forecast::projection(used, progress, self.size.max_turns);
            need = larger(need, projected);
        }
        larger(need, plus(used, self.correction_cost()))
    }
}
