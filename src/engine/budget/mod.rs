//! Keeps a run within its budgets, and makes sure that what they pay for gets finished.
//!
//! A budget can stop a call in three places:
//!
//! - [`Budget::admit_task`], before a task's first call;
//! - [`Budget::admit_further_call`], before a correction or a retry;
//! - [`Budget::check_progress`], after each turn of a running call.
//!
//! They only decide. `scheduler/admission.rs` carries the decision out.
//!
//! A task reserves two amounts. Its running call holds what it has used so far, and at least its
//! estimate. That is charged if the run dies. Its *headroom* is what it may still need to finish,
//! and is never charged. Headroom keeps new tasks from starting, and pauses younger calls that
//! would use up the budget before an older one is done.
//!
//! Each decision is one transaction on the ledger, so all of this holds between processes too.

mod charge;
mod forecast;
mod meter;
mod optional;
mod remaining;
mod reservation;

use self::charge::{from_tokens, larger, minus, plus, priced};
pub use self::forecast::TaskSize;
use self::forecast::{Evidence, FinishedTask, Forecast};
pub use self::meter::{Meter, Progress};
pub use self::optional::{OptionalTerms, optional_cap};
pub use self::remaining::Allowance;
use self::remaining::{Remaining, allowance, clamp_to_unspent};
pub use self::reservation::Reservation;
use self::reservation::RunningCall;
use super::event_log::EventLog;
use crate::config::{self, Agent, Price};
use crate::model::{Charge, Limit, Panelist, Policy, RunId};
use crate::reviewers::Failure;
use crate::store::{Ledger, ReservationId, StoreError};

/// Dollars for a token of an expensive model. It sizes the reserve of an agent that has yet to
/// report a cost.
const ASSUMED_RATE: f64 = 20.0 / 1e6;

pub struct Budget {
    run: RunId,
    settings: config::Budget,
    finished: Vec<FinishedTask>,
    /// Replaces the limits that the run has recorded, while only questions are asked.
    pub raised_policy: Option<Policy>,
}

/// A task that wants to start.
pub struct NewTask<'a> {
    pub panelist: &'a Panelist,
    pub size: TaskSize,
    pub price: Option<Price>,
    /// Whether its agent reports what it has cost in dollars.
    pub reports_cost: bool,
    /// How many tasks may want to run at once, this one included.
    pub concurrent_tasks: usize,
}

pub enum Admission<T> {
    Granted(T),
    /// The request fits only if running tasks spend less than was set aside for them.
    Wait,
    Refused(Failure),
}

/// What a running call must do.
pub enum CallAction {
    Continue,
    /// The call must pause, because older tasks may need all that is left of this limit.
    Pause(Limit),
    Stop(Failure),
}

impl Budget {
    pub fn new(
        log: &mut EventLog,
        run: &RunId,
        settings: &config::Budget,
    ) -> Result<Self, StoreError> {
        log.store_mut().charge_abandoned_reservations(Some(run))?;
        Ok(Self {
            run: run.clone(),
            settings: settings.clone(),
            finished: Vec::new(),
            raised_policy: None,
        })
    }

    /// Begins a transaction on the ledger, and reads each limit as the task with this `headroom`
    /// entry sees it.
    fn open_ledger<'a>(
        &'a self,
        log: &'a mut EventLog,
        headroom: Option<ReservationId>,
    ) -> Result<(Ledger<'a>, Vec<Remaining>), StoreError> {
        log.store_mut().charge_abandoned_reservations(None)?;
        let policy = self.raised_policy.as_ref();
        let policy = policy.unwrap_or(&log.review().policy).clone();
        let ledger = log.ledger(&self.run)?.for_hook(self.settings.is_for_hook);
        let mut limits = Vec::new();
        for (limit, cap) in self.settings.limits(&policy) {
            limits.push(Remaining {
                limit,
                cap,
                balance: ledger.balance(limit, headroom)?,
            });
        }
        Ok((ledger, limits))
    }

    /// Lets a task start if it can probably finish, and if that does not endanger running tasks.
    pub fn admit_task(
        &self,
        log: &mut EventLog,
        task: NewTask,
    ) -> Result<Admission<(Reservation, Allowance)>, StoreError> {
        let (ledger, limits) = self.open_ledger(log, None)?;
        let rate = match task.price {
            Some(price) => Some(price.per_token()),
            None => ledger.usd_per_token(task.panelist)?,
        };
        let evidence = Evidence {
            finished: &self.finished,
            history: &ledger.past_calls(task.panelist)?,
        };
        let forecast = forecast::forecast(&task.size, &evidence);
        // With a user's own program, only its first answer shows whether it reports a cost.
        let may_report_cost =
            task.reports_cost || (!forecast.is_from_history && is_users_program(task.panelist));
        let mut first_call = from_tokens(task.size.tokens, rate);

        // Refuse a task that is unlikely to finish.
        let mut reserve = larger(priced(forecast.reserve, rate), first_call);
        for remaining in &limits {
            let likely = likely_cost(&forecast, remaining.limit, rate, may_report_cost);
            let likely = larger(first_call, likely);
            if let Some(failure) = remaining.refusal(likely, task.reports_cost) {
                return Ok(Admission::Refused(failure));
            }
            reserve = larger(reserve, likely);
        }

        // Without a rate, assume a high one, and reserve at least a fair share of the dollars.
        let dollar_share = limits
            .iter()
            .filter(|remaining| remaining.limit.is_in_dollars())
            .map(|remaining| remaining.unspent() / task.concurrent_tasks as f64)
            .reduce(f64::min);
        if rate.is_none() && may_report_cost && dollar_share.is_some() {
            let share = Charge {
                tokens: 0,
                usd: dollar_share,
            };
            reserve = larger(reserve, from_tokens(reserve.tokens, Some(ASSUMED_RATE)));
            reserve = larger(reserve, share);
        }
        let reserve = clamp_to_unspent(reserve, &limits);
        if !limits.iter().all(|limit| limit.has_room_for_task(reserve)) {
            return Ok(Admission::Wait);
        }

        let mut allowance = allowance(&limits);
        if rate.is_none() && task.reports_cost {
            // The agent's cost is unknown until it reports it, so it must stop itself at its
            // reserve.
            allowance.usd = match (allowance.usd, reserve.usd) {
                (Some((limit, _)), Some(reserved)) => Some((limit, reserved)),
                _ => None,
            };
            first_call.usd = dollar_share;
        }
        let headroom = ledger.reserve_headroom(minus(reserve, first_call))?;
        let call = RunningCall::new(ledger.reserve_call(task.panelist, first_call)?, first_call);
        ledger.commit()?;

        let reservation = Reservation {
            size: task.size,
            headroom,
            reserve,
            optional_cap: None,
            is_from_history: forecast.is_from_history,
            rate,
            call: Some(call),
            spent: Charge::default(),
            largest_report: 0,
        };
        Ok(Admission::Granted((reservation, allowance)))
    }

    /// Lets a task make a further call. That completes work that has been paid for, so no other
    /// task's headroom holds it up.
    pub fn admit_further_call(
        &self,
        log: &mut EventLog,
        reservation: &mut Reservation,
        panelist: &Panelist,
        tokens: u64,
        reports_cost: bool,
    ) -> Result<Admission<Allowance>, StoreError> {
        let (ledger, limits) = self.open_ledger(log, None)?;
        if reservation.rate.is_none() {
            reservation.rate = ledger.usd_per_token(panelist)?;
        }
        let charge = from_tokens(tokens, reservation.rate);
        for remaining in &limits {
            if let Some(failure) = remaining.refusal(charge, reports_cost) {
                return Ok(Admission::Refused(failure));
            }
        }
        if !limits.iter().all(|limit| limit.has_room_for_call(charge)) {
            // This task waits for other calls to end. Release its headroom, which may be keeping
            // them paused.
            ledger.update_reservation(reservation.headroom, Charge::default())?;
            ledger.commit()?;
            return Ok(Admission::Wait);
        }

        let entry = ledger.reserve_call(panelist, charge)?;
        let headroom = minus(reservation.reserve, plus(reservation.spent, charge));
        ledger.update_reservation(reservation.headroom, headroom)?;
        ledger.commit()?;
        reservation.call = Some(RunningCall::new(entry, charge));
        Ok(Admission::Granted(allowance(&limits)))
    }

    /// Records what a running call has used so far, and decides whether it may take another turn.
    pub fn check_progress(
        &self,
        log: &mut EventLog,
        reservation: &mut Reservation,
        progress: Progress,
    ) -> Result<CallAction, StoreError> {
        reservation.note_report(progress.used.tokens);
        let Some(call) = &mut reservation.call else {
            return Ok(CallAction::Continue);
        };
        let used = larger(call.charge, priced(progress.used, reservation.rate));
        if used == call.charge {
            return Ok(CallAction::Continue);
        }
        let turn = minus(used, call.charge);
        let entry = call.entry;
        call.charge = used;
        call.last_turn = turn;

        let need = reservation.expected_need(used, &progress);
        let (ledger, limits) = self.open_ledger(log, Some(reservation.headroom))?;
        let headroom = minus(clamp_to_unspent(need, &limits), used);
        ledger.update_reservation(entry, used)?;
        ledger.update_reservation(reservation.headroom, headroom)?;
        ledger.commit()?;

        for remaining in &limits {
            if let Some(failure) = remaining.reason_to_stop(used, turn) {
                return Ok(CallAction::Stop(failure));
            }
        }
        if let Some(cap) = reservation.optional_cap {
            let is_needed = |limit: &Remaining| limit.is_needed_by_older_tasks(turn);
            if used.tokens > cap || limits.iter().any(is_needed) {
                let failure = Failure::new("it used more than an optional task may");
                return Ok(CallAction::Stop(failure));
            }
            return Ok(CallAction::Continue);
        }
        // A further call completes a task that has been paid for, so it is never paused.
        let is_first_call = reservation.spent.tokens == 0;
        for remaining in &limits {
            if is_first_call && remaining.is_needed_by_older_tasks(turn) {
                return Ok(CallAction::Pause(remaining.limit));
            }
        }
        Ok(CallAction::Continue)
    }

    /// Whether a call that was paused may continue.
    pub fn may_resume(
        &self,
        log: &mut EventLog,
        reservation: &Reservation,
    ) -> Result<bool, StoreError> {
        let Some(call) = &reservation.call else {
            return Ok(true);
        };
        let (_, limits) = self.open_ledger(log, Some(reservation.headroom))?;
        let is_needed = |limit: &Remaining| limit.is_needed_by_older_tasks(call.last_turn);
        Ok(!limits.iter().any(is_needed))
    }

    /// Charges the call that has ended, and returns its tokens. Unless `used` is the total, that is
    /// at least what the call held. The task keeps its headroom, so that no new task gets in ahead
    /// of a further call.
    pub fn charge_call(
        &self,
        log: &mut EventLog,
        reservation: &mut Reservation,
        used: Charge,
        is_total: bool,
    ) -> Result<u64, StoreError> {
        if is_total {
            reservation.note_report(used.tokens);
        }
        let Some(call) = reservation.call.take() else {
            return Ok(0);
        };
        let mut charge = priced(used, reservation.rate);
        if !is_total {
            charge = larger(charge, call.charge);
        }
        reservation.spent = plus(reservation.spent, charge);

        let is_reported = used.usd.is_some() || (is_total && charge.usd.is_none());
        let unspent_reserve = minus(reservation.reserve, reservation.spent);
        let headroom = larger(unspent_reserve, reservation.correction_cost());
        let ledger = log.ledger(&self.run)?;
        ledger.record_cost(call.entry, charge, is_reported)?;
        ledger.update_reservation(reservation.headroom, headroom)?;
        ledger.commit()?;
        Ok(charge.tokens)
    }

    /// Remembers what a successful task has cost, for the forecasts of later ones.
    pub fn note_finished(&mut self, reservation: &Reservation) {
        self.finished.push(FinishedTask {
            size: reservation.size.clone(),
            cost: reservation.spent,
            largest_report: reservation.largest_report,
        });
    }

    /// Frees what a task has set aside. A call that it still holds never reached a model.
    pub fn release(&self, log: &mut EventLog, reservation: Reservation) -> Result<(), StoreError> {
        let ledger = log.ledger(&self.run)?;
        if let Some(call) = reservation.call {
            ledger.record_cost(call.entry, Charge::default(), true)?;
        }
        ledger.release_headroom(reservation.headroom)?;
        ledger.commit()
    }

    /// Whether there is a limit in dollars, and it cannot count a call that has used `used`.
    pub fn cannot_price(&self, reservation: &Reservation, used: Charge) -> bool {
        let is_unpriced = used.tokens > 0 && priced(used, reservation.rate).usd.is_none();
        is_unpriced && self.settings.has_dollar_limit()
    }

    /// A warning for each limit that has been exceeded in spite of all this.
    pub fn overrun_warnings(&self, log: &mut EventLog) -> Result<Vec<String>, StoreError> {
        let (_, limits) = self.open_ledger(log, None)?;
        let mut warnings = Vec::new();
        for remaining in limits {
            let limit = remaining.limit;
            if remaining.balance.spent > remaining.cap {
                warnings.push(format!(
                    "calls ran over their estimates: {} spent, and {limit} is {}",
                    limit.format_amount(remaining.balance.spent),
                    limit.format_amount(remaining.cap)
                ));
            }
        }
        Ok(warnings)
    }
}

fn is_users_program(panelist: &Panelist) -> bool {
    panelist.agent == Agent::Command.to_string() || panelist.agent == Agent::Acp.to_string()
}

/// What a task will probably take of `limit`, at today's prices.
fn likely_cost(
    forecast: &Forecast,
    limit: Limit,
    rate: Option<f64>,
    may_report_cost: bool,
) -> Charge {
    let likely = match limit {
        Limit::OrgTokensPerMonth | Limit::OrgUsdPerMonth => forecast.likely_in_month,
        _ => forecast.likely,
    };
    let usd = match from_tokens(likely.tokens, rate).usd {
        Some(at_rate) if forecast.is_from_peers => Some(at_rate),
        Some(at_rate) => likely.usd.map(|seen| seen.min(at_rate)),
        None if may_report_cost => likely.usd,
        None => None,
    };
    Charge { usd, ..likely }
}
