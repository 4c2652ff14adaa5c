//! What each call to a model has cost, and what is set aside for those under way.
//!
//! Beside its calls, a task under way has one row for its headroom: what it may still need. That
//! row names no agent, is never charged, and is deleted when the task ends.

use std::collections::HashMap;

use rusqlite::{OptionalExtension, Transaction, TransactionBehavior, params};

use super::{Result, SeriesId, Store};
use crate::model::{ChangeInfo, Charge, Limit, RunId, Seat, now};

/// An agent's history is its latest reviews among its latest calls. Older ones say little of
/// today's model.
const HISTORY_REVIEWS: usize = 5;
const HISTORY_CALLS: u32 = 200;
const HISTORY_MILLISECONDS: i64 = 30 * 24 * 60 * 60 * 1000;

/// What is set aside for one call, or as one task's headroom.
#[derive(Clone, Copy, Debug)]
pub struct HoldId(i64);

/// The ledger as one run sees it. No other process can write to it until this is dropped or
/// committed.
pub struct Ledger<'a> {
    db: Transaction<'a>,
    run: &'a RunId,
    series: SeriesId,
    /// The default branch never ends, so there each base begins another change.
    part: &'a str,
}

/// How much of a limit is used, in its unit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Balance {
    pub spent: f64,
    /// By calls under way.
    pub held: f64,
    pub headroom: f64,
    /// That of the tasks which are older than the one that asks.
    pub older_headroom: f64,
}

/// A seat's first call in a run, which is the review of its riskiest batch.
#[derive(Clone, Copy, Debug)]
pub struct PastCall {
    pub cost: Charge,
    pub is_of_this_change: bool,
    /// If not, the cost is the least that it used.
    pub is_reported: bool,
}

impl Store {
    pub fn ledger<'a>(
        &'a mut self,
        run: &'a RunId,
        series: SeriesId,
        change: &'a ChangeInfo,
    ) -> Result<Ledger<'a>> {
        let part = super::series::part(change).unwrap_or_default();
        Ok(Ledger {
            db: self
                .db
                .transaction_with_behavior(TransactionBehavior::Immediate)?,
            run,
            series,
            part,
        })
    }

    /// What a run that has died had set aside counts as spent, since it may well have been. So does
    /// that of `taken_over`, whose lock the caller has just got.
    pub fn settle_abandoned(&mut self, taken_over: Option<&RunId>) -> Result<()> {
        let mut select = self
            .db
            .prepare_cached("SELECT id, run FROM spend WHERE state = 'held'")?;
        let holds = select.query_map([], |row| {
            Ok((row.get::<_, i64>(0)?, RunId::from(row.get::<_, String>(1)?)))
        })?;
        for (id, run) in holds.collect::<rusqlite::Result<Vec<_>>>()? {
            if taken_over == Some(&run) || !self.folder(&run).is_alive() {
                // A deleted row's id can be given out again, so the run is named too.
                let row = params![id, run.as_str()];
                self.db.execute(
                    "DELETE FROM spend WHERE id = ? AND run = ? AND agent = ''",
                    row,
                )?;
                self.db
                    .execute("UPDATE spend SET state = 'estimated' WHERE id = ? AND run = ? AND state = 'held'", row)?;
            }
        }
        Ok(())
    }

    /// The calls that have ever ended, their tokens and their dollars.
    pub fn totals(&self) -> Result<(f64, f64, f64)> {
        let sql = "SELECT count(*), total(tokens), total(usd) FROM spend WHERE state != 'held'";
        Ok(self
            .db
            .query_row(sql, [], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))?)
    }

    /// Who paid for the last call of the reviewer of this name, in any of its seats.
    pub fn last_payer(&self, reviewer: &str, agent: &str) -> Result<Option<String>> {
        let sql = "SELECT payer FROM spend WHERE (reviewer = ?1 OR reviewer GLOB ?1 || '-*') AND agent = ?2 AND payer NOT NULL ORDER BY id DESC LIMIT 1";
        Ok(self
            .db
            .query_row(sql, [reviewer, agent], |row| row.get(0))
            .optional()?)
    }
}

impl Ledger<'_> {
    /// `rank` is the headroom of the task that asks, if it has started.
    pub fn balance(&self, limit: Limit, rank: Option<HoldId>) -> Result<Balance> {
        let unit = if limit.is_in_dollars() {
            "usd"
        } else {
            "tokens"
        };
        let (scope, values): (_, &[&dyn rusqlite::ToSql]) = match limit {
            Limit::RunTokens | Limit::RunUsd => ("run = ?", &[&self.run.as_str()]),
            Limit::ChangeTokens | Limit::ChangeUsd => {
                ("series = ? AND part = ?", &[&self.series.0, &self.part])
            }
            Limit::OrgTokensPerMonth | Limit::OrgUsdPerMonth => (
                "at >= unixepoch(? / 1000, 'unixepoch', 'start of month') * 1000",
                &[&now()],
            ),
        };
        let sql = format!(
            "SELECT total({unit}) FILTER (WHERE state != 'held'), \
                    total({unit}) FILTER (WHERE state = 'held' AND agent != ''), \
                    total({unit}) FILTER (WHERE agent = ''), \
                    total({unit}) FILTER (WHERE agent = '' AND id < ?) \
             FROM spend WHERE {scope}"
        );
        let rank = rank.map(|hold| hold.0);
        let values = [params![rank], values].concat();
        let balance = |row: &rusqlite::Row| {
            Ok(Balance {
                spent: row.get(0)?,
                held: row.get(1)?,
                headroom: row.get(2)?,
                older_headroom: row.get(3)?,
            })
        };
        Ok(self.db.prepare_cached(&sql)?.query_row(&*values, balance)?)
    }

    /// The latest reviews by this seat's agent and model, without the corrections and hearings that
    /// followed them.
    pub fn past_calls(&self, seat: &Seat) -> Result<Vec<PastCall>> {
        let mut select = self.db.prepare_cached(
            "SELECT id, run, reviewer, tokens, usd, series = ?4 AND part = ?5, state = 'reported' FROM spend \
             WHERE agent = ?1 AND model IS ?2 AND (agent != 'command' OR reviewer = ?3) \
             AND state != 'held' AND tokens > 0 AND at >= ?6 ORDER BY at DESC, id DESC LIMIT ?7",
        )?;
        let since = now() - HISTORY_MILLISECONDS;
        let reviewer = seat.name.as_str();
        let mut rows = select.query(params![
            seat.agent,
            seat.model,
            reviewer,
            self.series.0,
            self.part,
            since,
            HISTORY_CALLS
        ])?;
        // The rows come newest first, so a seat's first call in a run is the last to be put in.
        let mut first_calls: HashMap<(String, String), (i64, PastCall)> = HashMap::new();
        while let Some(row) = rows.next()? {
            let cost = Charge {
                tokens: row.get::<_, u32>(3)?.into(),
                usd: row.get(4)?,
            };
            let call = PastCall {
                cost,
                is_of_this_change: row.get(5)?,
                is_reported: row.get(6)?,
            };
            first_calls.insert((row.get(1)?, row.get(2)?), (row.get(0)?, call));
        }
        let mut calls: Vec<_> = first_calls.into_values().collect();
        calls.sort_by_key(|(id, _)| std::cmp::Reverse(*id));
        Ok(calls
            .into_iter()
            .take(HISTORY_REVIEWS)
            .map(|(_, call)| call)
            .collect())
    }

    /// Dollars for a token, as the last calls to this seat's agent and model have reported them.
    pub fn rate(&self, seat: &Seat) -> Result<Option<f64>> {
        let sql = "SELECT sum(usd) / sum(tokens) FROM (SELECT usd, tokens FROM spend WHERE agent = ?1 AND model IS ?2 \
                   AND (agent != 'command' OR reviewer = ?3) AND state = 'reported' AND usd NOT NULL ORDER BY id DESC LIMIT 20)";
        Ok(self.db.query_row(
            sql,
            params![seat.agent, seat.model, seat.name.as_str()],
            |row| row.get(0),
        )?)
    }

    pub fn hold(&self, seat: &Seat, charge: Charge) -> Result<HoldId> {
        let payer = seat.terms.billing.as_ref().map(|billing| &billing.payer);
        let (run, reviewer) = (self.run.as_str(), seat.name.as_str());
        self.db.execute(
            "INSERT INTO spend VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'held')",
            params![
                run,
                self.series.0,
                self.part,
                now(),
                reviewer,
                seat.agent,
                seat.model,
                payer,
                tokens(charge),
                charge.usd
            ],
        )?;
        Ok(HoldId(self.db.last_insert_rowid()))
    }

    pub fn reserve_headroom(&self, amount: Charge) -> Result<HoldId> {
        self.db.execute(
            "INSERT INTO spend (run, series, part, at, reviewer, agent, tokens, usd, state) \
             VALUES (?, ?, ?, ?, '', '', ?, ?, 'held')",
            params![
                self.run.as_str(),
                self.series.0,
                self.part,
                now(),
                tokens(amount),
                amount.usd
            ],
        )?;
        Ok(HoldId(self.db.last_insert_rowid()))
    }

    pub fn release_headroom(&self, headroom: HoldId) -> Result<()> {
        self.db.execute(
            "DELETE FROM spend WHERE id = ? AND agent = ''",
            [headroom.0],
        )?;
        Ok(())
    }

    pub fn raise(&self, hold: HoldId, charge: Charge) -> Result<()> {
        self.set(hold, charge, "held")
    }

    pub fn settle(&self, hold: HoldId, charge: Charge, is_reported: bool) -> Result<()> {
        self.set(
            hold,
            charge,
            if is_reported { "reported" } else { "estimated" },
        )
    }

    fn set(&self, hold: HoldId, charge: Charge, state: &str) -> Result<()> {
        let sql = "UPDATE spend SET tokens = ?, usd = ?, state = ? WHERE id = ?";
        Ok(self
            .db
            .execute(sql, params![tokens(charge), charge.usd, state, hold.0])
            .map(drop)?)
    }

    pub fn commit(self) -> Result<()> {
        Ok(self.db.commit()?)
    }
}

/// No count that a reviewer states may overflow a sum.
fn tokens(charge: Charge) -> u32 {
    u32::try_from(charge.tokens).unwrap_or(u32::MAX)
}
