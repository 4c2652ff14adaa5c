//! Keeps a run within its budgets: sets aside what a call should cost, follows it, and settles what it did cost.
//!
//! Each decision is one transaction on the ledger, so runs in other processes cannot overspend together with this one.

use super::journal::Journal;
use crate::config::{Budget, Price};
use crate::contract::{Charge, Limit, RunId, Seat};
use crate::reviewers::{Cause, Failure};
use crate::store::{HoldId, Ledger, StoreError};

pub struct Treasury {
    run: RunId,
    budget: Budget,
}

/// A call that wants to start.
pub struct Request<'a> {
    pub seat: &'a Seat,
    pub tokens: u64,
    pub price: Option<Price>,
    pub names_its_cost: bool,
    /// How many calls may want to run at once, this one included.
    pub rivals: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Hold {
    id: HoldId,
    pub charge: Charge,
    /// Dollars for a token.
    rate: Option<f64>,
    pub cap: Allowance,
}

/// Where a reviewer should stop itself, if it can.
#[derive(Clone, Copy, Debug, Default)]
pub struct Allowance {
    pub tokens: u64,
    /// With the limit that sets them.
    pub usd: Option<(Limit, f64)>,
}

pub enum Reply {
    Granted(Hold),
    /// It fits only if calls under way spend less than was set aside for them.
    Wait,
    Refused(Failure),
}

/// A limit, and how much of it is not spent, and neither spent nor set aside.
struct Room {
    limit: Limit,
    cap: f64,
    left: f64,
    free: f64,
}

impl Room {
    fn refusal(&self, needed: Option<f64>) -> Failure {
        let [cap, left] = [self.cap, self.left.max(0.0)].map(|amount| self.limit.show(amount));
        let need = needed.map(|amount| format!("it needs about {}, and ", self.limit.show(amount))).unwrap_or_default();
        Failure::of(Cause::Budget(self.limit), format!("{need}{} has {left} of {cap} left", self.limit))
    }
}

impl Hold {
    /// Where no cost was reported, it follows from the tokens.
    fn priced(&self, charge: Charge) -> Charge {
        Charge { usd: charge.usd.or(self.rate.map(|rate| rate * charge.tokens as f64)), ..charge }
    }
}

impl Treasury {
    pub fn new(journal: &mut Journal, run: &RunId, budget: &Budget) -> Result<Self, StoreError> {
        journal.store.settle_abandoned(Some(run))?;
        Ok(Self { run: run.clone(), budget: budget.clone() })
    }

    fn open<'a>(&'a self, journal: &'a mut Journal) -> Result<(Ledger<'a>, Vec<Room>), StoreError> {
        journal.store.settle_abandoned(None)?;
        let ledger = journal.store.ledger(&self.run, journal.series, &journal.change.info)?;
        let room = |(limit, cap): (Limit, f64)| {
            ledger.balance(limit).map(|used| Room {
                limit,
                cap,
                left: cap - used.spent,
                free: cap - used.spent - used.held,
            })
        };
        let rooms = self.budget.limits(&journal.review.policy).into_iter().map(room).collect::<Result<_, _>>()?;
        Ok((ledger, rooms))
    }

    pub fn request(&self, journal: &mut Journal, request: &Request) -> Result<Reply, StoreError> {
        let (ledger, rooms) = self.open(journal)?;
        let rate = request.price.map_or_else(|| ledger.rate(request.seat), |price| Ok(Some(price.rate())))?;
        let in_dollars = || rooms.iter().filter(|room| room.limit.is_in_dollars());
        let tightest = in_dollars().min_by(|a, b| a.free.total_cmp(&b.free));
        // An agent that will name its cost, and has not done so yet, is given its share of the dollars.
        let share = || in_dollars().map(|room| room.left.max(0.0) / request.rivals as f64).reduce(f64::min);
        let usd = rate.map(|rate| rate * request.tokens as f64).or_else(|| share().filter(|_| request.names_its_cost));
        let charge = Charge { tokens: request.tokens, usd };
        let needs = || rooms.iter().filter_map(|room| Some((room, room.limit.measure(charge)?)));
        let is_guess = |room: &Room| room.limit.is_in_dollars() && rate.is_none();
        if let Some((room, needed)) =
            needs().find(|(room, needed)| if is_guess(room) { room.left <= 0.0 } else { *needed > room.left.max(0.0) })
        {
            return Ok(Reply::Refused(room.refusal((!is_guess(room)).then_some(needed))));
        }
        // Shares of a sum can add up to a hair more than it.
        if needs().any(|(room, needed)| needed > room.free.max(0.0) + 1e-9) {
            return Ok(Reply::Wait);
        }
        // With a rate it is followed turn by turn, and may use whatever is free.
        let cap =
            tightest.zip(usd).map(|(room, usd)| (room.limit, if rate.is_some() { room.free.max(usd) } else { usd }));
        let tokens = rooms.iter().filter(|room| !room.limit.is_in_dollars()).map(|room| room.free as u64).min();
        let cap = Allowance { tokens: tokens.unwrap_or(u64::MAX), usd: cap };
        let hold = Hold { id: ledger.hold(request.seat, charge)?, charge, rate, cap };
        ledger.commit()?;
        Ok(Reply::Granted(hold))
    }

    /// Sets aside what a call has used so far, if that is more. Returns why it must stop, if a budget has no room for it.
    pub fn follow(&self, journal: &mut Journal, hold: &mut Hold, used: Charge) -> Result<Option<Failure>, StoreError> {
        let (before, used) = (hold.charge, hold.priced(used));
        let usd = [before.usd, used.usd].into_iter().flatten().reduce(f64::max);
        hold.charge = Charge { tokens: before.tokens.max(used.tokens), usd };
        if hold.charge == before {
            return Ok(None);
        }
        let (ledger, rooms) = self.open(journal)?;
        ledger.raise(hold.id, hold.charge)?;
        ledger.commit()?;
        let overrun = rooms.iter().find_map(|Room { limit, cap, free, .. }| {
            let now = limit.measure(hold.charge)?;
            let reason = format!(
                "it was stopped after {}, when {limit} had no more of its {}",
                limit.show(now),
                limit.show(*cap)
            );
            (now - limit.measure(before).unwrap_or(0.0) > free.max(0.0))
                .then(|| Failure::of(Cause::Budget(*limit), reason))
        });
        Ok(overrun)
    }

    /// Returns the tokens that were charged. Unless all that it used was reported, that is at least what was set aside.
    pub fn settle(
        &self,
        journal: &mut Journal,
        hold: Hold,
        used: Charge,
        is_reported: bool,
    ) -> Result<u64, StoreError> {
        let mut charge = hold.priced(used);
        if !is_reported {
            charge = Charge {
                tokens: charge.tokens.max(hold.charge.tokens),
                usd: [charge.usd, hold.charge.usd].into_iter().flatten().reduce(f64::max),
            };
        }
        let ledger = journal.store.ledger(&self.run, journal.series, &journal.change.info)?;
        ledger.settle(hold.id, charge, used.usd.is_some() || is_reported && charge.usd.is_none())?;
        ledger.commit()?;
        Ok(charge.tokens)
    }

    /// Whether a budget in dollars has failed to count this call.
    pub fn misses(&self, hold: &Hold, used: Charge) -> bool {
        self.budget.has_dollars() && used.tokens > 0 && hold.priced(used).usd.is_none()
    }

    /// A warning for each limit that has been passed all the same.
    pub fn overruns(&self, journal: &mut Journal) -> Result<Vec<String>, StoreError> {
        let passed = self.open(journal)?.1.into_iter().filter(|room| room.left < 0.0);
        let warn = |Room { limit, cap, left, .. }| {
            format!(
                "calls ran over their estimates: {} spent, and {limit} is {}",
                limit.show(cap - left),
                limit.show(cap)
            )
        };
        Ok(passed.map(warn).collect())
    }
}
