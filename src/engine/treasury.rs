//! Keeps a run within its budgets, and sees to it that what they pay for gets finished.
//!
//! A task reserves two amounts. Its present call holds what it has used so far, and at least its
//! estimate. That is charged if the run dies. Its headroom is what it may still need to finish, and
//! is never charged. Headroom keeps new tasks from starting, and pauses younger calls that would
//! use up the budget before an older one is done.
//!
//! Each decision is one transaction on the ledger, so all of this holds between processes too.

use super::forecast::{self, Evidence, FinishedTask, Forecast, TaskShape, larger};
use super::journal::Journal;
use super::meter::Progress;
use crate::config::{Budget, Price};
use crate::model::{Charge, Limit, RunId, Seat};
use crate::reviewers::{Cause, Failure};
use crate::store::{Balance, HoldId, Ledger, StoreError};

/// Dollars for a token of a dear model. It sizes the reserve of an agent that has yet to name a
/// cost.
const ASSUMED_RATE: f64 = 20.0 / 1e6;
/// Shares of a sum of dollars can add up to a hair more than it.
const ROUNDING: f64 = 1e-9;

pub struct Treasury {
    run: RunId,
    budget: Budget,
    finished: Vec<FinishedTask>,
}

/// A task that wants to start.
pub struct Request<'a> {
    pub seat: &'a Seat,
    pub shape: TaskShape,
    pub price: Option<Price>,
    pub names_its_cost: bool,
    /// How many tasks may want to run at once, this one included.
    pub rivals: usize,
}

/// What is set aside for one task, from its first call to its end.
pub struct Reservation {
    shape: TaskShape,
    /// Its order in the ledger is the task's rank: the older one goes first.
    headroom: HoldId,
    /// What the task is allowed in all before its own pace is looked at.
    reserve: Charge,
    is_informed: bool,
    /// Dollars for a token.
    rate: Option<f64>,
    call: Option<Hold>,
    /// By the calls that have ended.
    spent: Charge,
    largest_report: u64,
}

struct Hold {
    id: HoldId,
    charge: Charge,
    reported_tokens: u64,
    /// By how much `charge` last grew. The next turn will cost about as much.
    growth: Charge,
}

/// Where a reviewer should stop itself, if it can.
#[derive(Clone, Copy, Debug, Default)]
pub struct Allowance {
    pub tokens: u64,
    /// With the limit that sets them.
    pub usd: Option<(Limit, f64)>,
}

pub enum Reply<T> {
    Granted(T),
    /// It fits only if tasks under way spend less than was set aside for them.
    Wait,
    Refused(Failure),
}

/// What a call under way must do.
pub enum Instruction {
    GoOn,
    /// Older tasks may need all that this limit has left.
    Pause(Limit),
    Stop(Failure),
}

/// One limit, and how it stands.
struct Remaining {
    limit: Limit,
    cap: f64,
    balance: Balance,
}

impl Remaining {
    fn unspent(&self) -> f64 {
        (self.cap - self.balance.spent).max(0.0)
    }

    /// Neither spent nor held by a call under way.
    fn unheld(&self) -> f64 {
        (self.unspent() - self.balance.held).max(0.0)
    }

    fn unreserved(&self) -> f64 {
        (self.unheld() - self.balance.headroom).max(0.0)
    }

    fn is_in_use(&self) -> bool {
        self.balance.held + self.balance.headroom > 0.0
    }

    /// The refusal of a call that needs `cost`, if it would not fit whatever the others do.
    fn refusal(&self, cost: Charge, names_its_cost: bool) -> Option<Failure> {
        let need = match self.limit.measure(cost) {
            Some(needed) if needed > self.unspent() + ROUNDING => {
                format!("it needs about {}, and ", self.limit.show(needed))
            }
            None if names_its_cost && self.unspent() <= 0.0 => String::new(),
            _ => return None,
        };
        let left = self.limit.show(self.unspent());
        let cap = self.limit.show(self.cap);
        Some(over_budget(
            self.limit,
            &format!("{need}{} has {left} of {cap} left", self.limit),
        ))
    }
}

fn over_budget(limit: Limit, cause: &str) -> Failure {
    Failure::of(
        Cause::Budget(limit),
        format!("{cause}; raise it under [budget]"),
    )
}

/// The limit that has no room for a further turn of `growth`, beside what older tasks may need.
fn contested_limit(limits: &[Remaining], growth: Charge) -> Option<Limit> {
    let is_contested = |remaining: &&Remaining| {
        let growth = remaining.limit.measure(growth).unwrap_or(0.0);
        let older = remaining.balance.older_headroom;
        growth > 0.0 && older > 0.0 && growth + older > remaining.unheld() + ROUNDING
    };
    limits
        .iter()
        .find(is_contested)
        .map(|remaining| remaining.limit)
}

/// Where no cost was reported, it follows from the tokens.
fn priced(charge: Charge, rate: Option<f64>) -> Charge {
    Charge {
        usd: charge.usd.or(rate.map(|rate| rate * charge.tokens as f64)),
        ..charge
    }
}

fn estimate(tokens: u64, rate: Option<f64>) -> Charge {
    priced(Charge { tokens, usd: None }, rate)
}

fn plus(one: Charge, other: Charge) -> Charge {
    let usd = [one.usd, other.usd]
        .into_iter()
        .flatten()
        .reduce(|sum, usd| sum + usd);
    Charge {
        tokens: one.tokens.saturating_add(other.tokens),
        usd,
    }
}

fn minus(whole: Charge, part: Charge) -> Charge {
    let usd = whole
        .usd
        .map(|usd| (usd - part.usd.unwrap_or(0.0)).max(0.0));
    Charge {
        tokens: whole.tokens.saturating_sub(part.tokens),
        usd,
    }
}

/// A task can spend no more than its tightest budget has left, so it reserves no more than that in
/// any.
fn clamped(mut wanted: Charge, limits: &[Remaining]) -> Charge {
    for remaining in limits {
        if remaining.limit.is_in_dollars() {
            wanted.usd = wanted.usd.map(|usd| usd.min(remaining.unspent()));
        } else {
            wanted.tokens = wanted.tokens.min(remaining.unspent() as u64);
        }
    }
    wanted
}

/// A call is followed turn by turn, so it may run into what others have merely reserved.
fn allowance(limits: &[Remaining]) -> Allowance {
    let in_tokens = limits
        .iter()
        .filter(|remaining| !remaining.limit.is_in_dollars());
    let in_dollars = limits
        .iter()
        .filter(|remaining| remaining.limit.is_in_dollars());
    Allowance {
        tokens: in_tokens
            .map(|remaining| remaining.unheld() as u64)
            .min()
            .unwrap_or(u64::MAX),
        usd: in_dollars
            .map(|remaining| (remaining.limit, remaining.unheld()))
            .min_by(|a, b| a.1.total_cmp(&b.1)),
    }
}

/// What a task probably takes of `limit`, in today's prices.
fn likely_cost(
    forecast: &Forecast,
    limit: Limit,
    rate: Option<f64>,
    may_name_cost: bool,
) -> Charge {
    let is_monthly = matches!(limit, Limit::OrgTokensPerMonth | Limit::OrgUsdPerMonth);
    let likely = if is_monthly {
        forecast.likely_in_month
    } else {
        forecast.likely
    };
    let usd = match estimate(likely.tokens, rate).usd {
        Some(at_rate) if forecast.is_from_peers => Some(at_rate),
        Some(at_rate) => likely.usd.map(|seen| seen.min(at_rate)),
        None if may_name_cost => likely.usd,
        None => None,
    };
    Charge { usd, ..likely }
}

impl Hold {
    fn new(id: HoldId, charge: Charge) -> Self {
        Self {
            id,
            charge,
            reported_tokens: 0,
            growth: Charge::default(),
        }
    }
}

impl Reservation {
    /// Whether a budget in dollars can count what a call has used.
    fn is_priced(&self, used: Charge) -> bool {
        used.tokens == 0 || priced(used, self.rate).usd.is_some()
    }

    fn note_report(&mut self, tokens: u64) {
        if let Some(call) = &mut self.call {
            self.largest_report = self
                .largest_report
                .max(tokens.saturating_sub(call.reported_tokens));
            call.reported_tokens = tokens;
        }
    }
}

impl Treasury {
    pub fn new(journal: &mut Journal, run: &RunId, budget: &Budget) -> Result<Self, StoreError> {
        journal.store.settle_abandoned(Some(run))?;
        Ok(Self {
            run: run.clone(),
            budget: budget.clone(),
            finished: Vec::new(),
        })
    }

    /// Opens the ledger, with each limit as the task of this `rank` sees it.
    fn open<'a>(
        &'a self,
        journal: &'a mut Journal,
        rank: Option<HoldId>,
    ) -> Result<(Ledger<'a>, Vec<Remaining>), StoreError> {
        journal.store.settle_abandoned(None)?;
        let ledger = journal
            .store
            .ledger(&self.run, journal.series, &journal.change.info)?;
        let mut limits = Vec::new();
        for (limit, cap) in self.budget.limits(&journal.review.policy) {
            limits.push(Remaining {
                limit,
                cap,
                balance: ledger.balance(limit, rank)?,
            });
        }
        Ok((ledger, limits))
    }

    /// Lets a task start if it can probably finish, and if that does not endanger the tasks under
    /// way.
    pub fn admit(
        &self,
        journal: &mut Journal,
        request: Request,
    ) -> Result<Reply<(Reservation, Allowance)>, StoreError> {
        let Request {
            seat,
            shape,
            price,
            names_its_cost,
            rivals,
        } = request;
        let (ledger, limits) = self.open(journal, None)?;
        let rate = match price {
            Some(price) => Some(price.rate()),
            None => ledger.rate(seat)?,
        };
        let history = ledger.past_calls(seat)?;
        let forecast = forecast::forecast(
            &shape,
            &Evidence {
                finished: &self.finished,
                history: &history,
            },
        );
        // Of a user's own program, only its first answer shows whether it names a cost.
        let may_name_cost =
            names_its_cost || !forecast.is_informed && ["command", "acp"].contains(&&*seat.agent);
        let mut first_call = estimate(shape.tokens, rate);

        let mut reserve = larger(priced(forecast.reserve, rate), first_call);
        for remaining in &limits {
            let likely = larger(
                first_call,
                likely_cost(&forecast, remaining.limit, rate, may_name_cost),
            );
            if let Some(failure) = remaining.refusal(likely, names_its_cost) {
                return Ok(Reply::Refused(failure));
            }
            reserve = larger(reserve, likely);
        }
        let in_dollars = limits
            .iter()
            .filter(|remaining| remaining.limit.is_in_dollars());
        let share = in_dollars
            .map(|remaining| remaining.unspent() / rivals as f64)
            .reduce(f64::min);
        if rate.is_none() && may_name_cost && share.is_some() {
            reserve = larger(reserve, estimate(reserve.tokens, Some(ASSUMED_RATE)));
            reserve = larger(
                reserve,
                Charge {
                    tokens: 0,
                    usd: share,
                },
            );
        }
        let reserve = clamped(reserve, &limits);
        let is_crowded = |remaining: &Remaining| {
            let needed = remaining.limit.measure(reserve).unwrap_or(0.0);
            remaining.is_in_use() && needed > remaining.unreserved() + ROUNDING
        };
        if limits.iter().any(is_crowded) {
            return Ok(Reply::Wait);
        }

        let mut allowance = allowance(&limits);
        if rate.is_none() && names_its_cost {
            // Its dollars cannot be followed before it names them, so it must stop itself at its
            // reserve.
            allowance.usd = allowance
                .usd
                .zip(reserve.usd)
                .map(|((limit, _), usd)| (limit, usd));
            first_call.usd = share;
        }
        let headroom = ledger.reserve_headroom(minus(reserve, first_call))?;
        let call = Hold::new(ledger.hold(seat, first_call)?, first_call);
        ledger.commit()?;
        let reservation = Reservation {
            shape,
            headroom,
            reserve,
            is_informed: forecast.is_informed,
            rate,
            call: Some(call),
            spent: Charge::default(),
            largest_report: 0,
        };
        Ok(Reply::Granted((reservation, allowance)))
    }

    /// Lets a task make a further call. That completes what has been paid for, so nobody's headroom
    /// holds it up.
    pub fn admit_further_call(
        &self,
        journal: &mut Journal,
        reservation: &mut Reservation,
        seat: &Seat,
        tokens: u64,
        names_its_cost: bool,
    ) -> Result<Reply<Allowance>, StoreError> {
        let (ledger, limits) = self.open(journal, None)?;
        if reservation.rate.is_none() {
            reservation.rate = ledger.rate(seat)?;
        }
        let charge = estimate(tokens, reservation.rate);
        if let Some(failure) = limits
            .iter()
            .find_map(|remaining| remaining.refusal(charge, names_its_cost))
        {
            return Ok(Reply::Refused(failure));
        }
        let is_held_up = |remaining: &Remaining| {
            remaining.limit.measure(charge).unwrap_or(0.0) > remaining.unheld() + ROUNDING
        };
        if limits.iter().any(is_held_up) {
            // It waits for other calls to end, so they must not stay paused for its sake.
            ledger.raise(reservation.headroom, Charge::default())?;
            ledger.commit()?;
            return Ok(Reply::Wait);
        }
        let id = ledger.hold(seat, charge)?;
        ledger.raise(
            reservation.headroom,
            minus(reservation.reserve, plus(reservation.spent, charge)),
        )?;
        ledger.commit()?;
        reservation.call = Some(Hold::new(id, charge));
        Ok(Reply::Granted(allowance(&limits)))
    }

    /// Takes in what a call has used so far.
    pub fn follow(
        &self,
        journal: &mut Journal,
        reservation: &mut Reservation,
        progress: Progress,
    ) -> Result<Instruction, StoreError> {
        reservation.note_report(progress.used.tokens);
        let Some(call) = &mut reservation.call else {
            return Ok(Instruction::GoOn);
        };
        let before = call.charge;
        call.charge = larger(before, priced(progress.used, reservation.rate));
        if call.charge == before {
            return Ok(Instruction::GoOn);
        }
        call.growth = minus(call.charge, before);
        let mut wanted = minus(reservation.reserve, reservation.spent);
        if !reservation.is_informed || call.charge.tokens > wanted.tokens {
            wanted = larger(
                wanted,
                forecast::projection(call.charge, &progress, reservation.shape.max_turns),
            );
        }
        // It keeps enough for a correction.
        wanted = larger(
            wanted,
            plus(
                call.charge,
                estimate(reservation.shape.tokens, reservation.rate),
            ),
        );

        let (ledger, limits) = self.open(journal, Some(reservation.headroom))?;
        ledger.raise(call.id, call.charge)?;
        ledger.raise(
            reservation.headroom,
            minus(clamped(wanted, &limits), call.charge),
        )?;
        ledger.commit()?;

        for remaining @ Remaining { limit, cap, .. } in &limits {
            let Some(used) = limit.measure(call.charge) else {
                continue;
            };
            if limit.measure(call.growth).unwrap_or(0.0) > remaining.unheld() {
                let used = limit.show(used);
                let cause = format!(
                    "it was stopped after {used}, when {limit} had no more of its {}",
                    limit.show(*cap)
                );
                return Ok(Instruction::Stop(over_budget(*limit, &cause)));
            }
        }
        // A further call completes a task that has been paid for, so it makes way for nobody.
        match contested_limit(&limits, call.growth) {
            Some(limit) if reservation.spent.tokens == 0 => Ok(Instruction::Pause(limit)),
            _ => Ok(Instruction::GoOn),
        }
    }

    /// Whether a call that was paused may go on.
    pub fn may_resume(
        &self,
        journal: &mut Journal,
        reservation: &Reservation,
    ) -> Result<bool, StoreError> {
        let Some(call) = &reservation.call else {
            return Ok(true);
        };
        let (_, limits) = self.open(journal, Some(reservation.headroom))?;
        Ok(contested_limit(&limits, call.growth).is_none())
    }

    /// Charges the call that has ended, and returns its tokens. Unless all that it used was
    /// reported, that is at least what it held. The task keeps its headroom, so that no new task
    /// gets in ahead of a further call.
    pub fn settle(
        &self,
        journal: &mut Journal,
        reservation: &mut Reservation,
        used: Charge,
        is_reported: bool,
    ) -> Result<u64, StoreError> {
        if is_reported {
            reservation.note_report(used.tokens);
        }
        let Some(call) = reservation.call.take() else {
            return Ok(0);
        };
        let mut charge = priced(used, reservation.rate);
        if !is_reported {
            charge = larger(charge, call.charge);
        }
        reservation.spent = plus(reservation.spent, charge);
        let correction = estimate(reservation.shape.tokens, reservation.rate);
        let ledger = journal
            .store
            .ledger(&self.run, journal.series, &journal.change.info)?;
        ledger.settle(
            call.id,
            charge,
            used.usd.is_some() || is_reported && charge.usd.is_none(),
        )?;
        ledger.raise(
            reservation.headroom,
            larger(minus(reservation.reserve, reservation.spent), correction),
        )?;
        ledger.commit()?;
        Ok(charge.tokens)
    }

    /// Learns from a task that has finished.
    pub fn note_finished(&mut self, reservation: &Reservation) {
        let Reservation {
            shape,
            spent,
            largest_report,
            ..
        } = reservation;
        self.finished.push(FinishedTask {
            shape: shape.clone(),
            cost: *spent,
            largest_report: *largest_report,
        });
    }

    /// Frees what a task has set aside. A call that it still holds never got to a model.
    pub fn release(
        &self,
        journal: &mut Journal,
        reservation: Reservation,
    ) -> Result<(), StoreError> {
        let ledger = journal
            .store
            .ledger(&self.run, journal.series, &journal.change.info)?;
        if let Some(call) = reservation.call {
            ledger.settle(call.id, Charge::default(), true)?;
        }
        ledger.release_headroom(reservation.headroom)?;
        ledger.commit()
    }

    /// Whether a budget in dollars has failed to count this call.
    pub fn misses(&self, reservation: &Reservation, used: Charge) -> bool {
        self.budget.has_dollars() && !reservation.is_priced(used)
    }

    /// A warning for each limit that has been passed all the same.
    pub fn overruns(&self, journal: &mut Journal) -> Result<Vec<String>, StoreError> {
        let (_, limits) = self.open(journal, None)?;
        let passed = limits
            .into_iter()
            .filter(|remaining| remaining.balance.spent > remaining.cap);
        let warning = |Remaining {
                           limit,
                           cap,
                           balance,
                       }| {
            let spent = limit.show(balance.spent);
            format!(
                "calls ran over their estimates: {spent} spent, and {limit} is {}",
                limit.show(cap)
            )
        };
        Ok(passed.map(warning).collect())
    }
}
