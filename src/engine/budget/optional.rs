//! Pays for an optional task out of what the review can spare.
//!
//! Such a task reserves no headroom, so it never makes another call pause. In return it has a cap
//! of its own, and is stopped there.

use super::charge::from_tokens;
use super::reservation::RunningCall;
use super::{
    ASSUMED_RATE, Admission, Allowance, Budget, NewTask, Reservation, allowance, is_users_program,
};
use crate::engine::event_log::EventLog;
use crate::model::Charge;
use crate::store::StoreError;

/// An optional task may use at least this many times its prompt, and [`ANSWER_TOKENS`] more.
const CAP_IN_PROMPTS: u64 = 3;
const ANSWER_TOKENS: u64 = 20_000;
/// Nobody knows yet what debates will need. So until the review has ended, the cap must fit into
/// this share of what is free after all that the running tasks may need.
const EARLY_SHARE: f64 = 0.25;

/// What an optional task would like, and what the review still needs.
pub struct OptionalTerms {
    /// How many times more than the least cap the task can make use of.
    pub max_cap_factor: u64,
    /// The estimate for the required tasks that have yet to start. `None` once the review is over.
    pub queued_tokens: Option<u64>,
}

/// The tokens at which an optional task with a prompt of `prompt_tokens` is stopped.
pub fn optional_cap(prompt_tokens: u64, factor: u64) -> u64 {
    factor * (prompt_tokens * CAP_IN_PROMPTS + ANSWER_TOKENS)
}

impl Budget {
    /// Lets an optional task start if every limit can spare it. [`Admission::Wait`] says that it
    /// would fit, but that other tasks may need what it would take.
    pub fn admit_optional_task(
        &self,
        log: &mut EventLog,
        task: NewTask,
        terms: OptionalTerms,
    ) -> Result<Admission<(Reservation, Allowance)>, StoreError> {
        let (ledger, limits) = self.open_ledger(log, None)?;
        let rate = match task.price {
            Some(price) => Some(price.per_token()),
            None => ledger.usd_per_token(task.panelist)?,
        };
        let mut cautious_rate = rate;
        if rate.is_none() && (task.reports_cost || is_users_program(task.panelist)) {
            cautious_rate = Some(ASSUMED_RATE);
        }
        let first_need = from_tokens(task.size.tokens, cautious_rate);
        for limit in &limits {
            if let Some(failure) = limit.refusal(first_need, task.reports_cost) {
                return Ok(Admission::Refused(failure));
            }
        }

        let share = match terms.queued_tokens {
            Some(_) => EARLY_SHARE,
            None => 1.0,
        };
        let can_spare = |cap_tokens: &u64| {
            let need = match terms.queued_tokens {
                Some(queued) => from_tokens(cap_tokens + queued, cautious_rate),
                None => first_need,
            };
            limits.iter().all(|limit| limit.can_spare(need, share))
        };
        let caps = (1..=terms.max_cap_factor).map(|factor| optional_cap(task.size.tokens, factor));
        let Some(cap_tokens) = caps.rev().find(can_spare) else {
            return Ok(Admission::Wait);
        };

        let mut allowance = allowance(&limits);
        allowance.tokens = allowance.tokens.min(cap_tokens);
        if let Some((_, usd)) = &mut allowance.usd {
            *usd *= share;
        }
        let first_call = from_tokens(task.size.tokens, rate);
        let headroom = ledger.reserve_headroom(Charge::default())?;
        let call = RunningCall::new(ledger.reserve_call(task.panelist, first_call)?, first_call);
        ledger.commit()?;

        let reservation = Reservation {
            size: task.size,
            headroom,
            reserve: Charge::default(),
            optional_cap: Some(cap_tokens),
            is_from_history: false,
            rate,
            call: Some(call),
            spent: Charge::default(),
            largest_report: 0,
        };
        Ok(Admission::Granted((reservation, allowance)))
    }
}
