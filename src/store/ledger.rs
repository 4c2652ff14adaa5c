//! What each call to a model has cost, and what is reserved for the calls in progress.
//!
//! Beside its calls, a task in progress has one row for its headroom: what it may still need. That
//! row names no agent, is never charged, and is deleted when the task ends.

use std::collections::HashMap;

use rusqlite::{OptionalExtension, Transaction, TransactionBehavior, params};

use super::runs::default_branch_base;
use super::{Result, SeriesId, Store, columns};
use crate::model::{ChangeInfo, Charge, Limit, Panelist, RunId, now_millis};

/// An agent's cost history is limited to its latest reviews, since older ones say little about its
/// current model.
const MAX_HISTORY_REVIEWS: usize = 5;
const MAX_HISTORY_CALLS: u32 = 200;
const DAY_MS: i64 = 24 * 60 * 60 * 1000;
const MAX_HISTORY_AGE_MS: i64 = 30 * DAY_MS;

/// The row that reserves the cost of one call, or one task's headroom.
#[derive(Clone, Copy, Debug)]
pub struct ReservationId(i64);

/// The ledger as one run sees it. No other process can write to it until this is dropped or
/// committed.
pub struct Ledger<'a> {
    db: Transaction<'a>,
    run: &'a RunId,
    series: SeriesId,
    /// The `part` column: the base commit on the default branch, and empty elsewhere. The default
    /// branch is one endless series, so each base counts as a separate change.
    part: &'a str,
    /// Whether what it reserves counts against the hooks' daily limits.
    is_for_hook: bool,
}

/// How much of a limit is used, in its unit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Balance {
    pub spent: f64,
    /// The amount reserved by calls in progress.
    pub reserved: f64,
    /// The amount that tasks in progress may still need for further calls.
    pub headroom: f64,
    /// The part of `headroom` that belongs to tasks older than the one that asks.
    pub older_headroom: f64,
}

/// A panelist's first call in a run, which is the review of its riskiest batch.
#[derive(Clone, Copy, Debug)]
pub struct PastCall {
    pub cost: Charge,
    pub is_of_this_change: bool,
    /// Whether the agent reported the cost. If not, `cost` is a lower bound.
    pub is_reported: bool,
}

/// The sums over all calls that have ended.
pub struct Totals {
    pub calls: f64,
    pub tokens: f64,
    pub usd: f64,
}

impl Store {
    /// Begins a transaction on the ledger, for one run.
    pub fn ledger<'a>(
        &'a mut self,
        run: &'a RunId,
        series: SeriesId,
        change: &'a ChangeInfo,
    ) -> Result<Ledger<'a>> {
        let part = default_branch_base(change).unwrap_or_default();
        let db = self
            .db
            .transaction_with_behavior(TransactionBehavior::Immediate)?;
        Ok(Ledger {
            db,
            run,
            series,
            part,
            is_for_hook: false,
        })
    }

    /// Counts the reservations of dead runs as spent, since the calls may have been made. This
    /// includes the run `taken_over`, whose lock the caller has just acquired.
    pub fn charge_abandoned_reservations(&mut self, taken_over: Option<&RunId>) -> Result<()> {
        let mut select = self
            .db
            .prepare_cached("SELECT id, run FROM spend WHERE state = 'held'")?;
        let reservations = select.query_map([], |row| {
            Ok((row.get::<_, i64>(0)?, columns::id::<RunId>(row, 1)?))
        })?;
        for (id, run) in reservations.collect::<rusqlite::Result<Vec<_>>>()? {
            if taken_over == Some(&run) || !self.run_folder(&run).is_alive() {
                // A deleted row's id can be given out again, so the run is named too.
                let row = params![id, run.as_str()];
                self.db.execute(
                    "DELETE FROM spend WHERE id = ? AND run = ? AND agent = ''",
                    row,
                )?;
                self.db.execute(
                    "UPDATE spend SET state = 'estimated'
                     WHERE id = ? AND run = ? AND state = 'held'",
                    row,
                )?;
            }
        }
        Ok(())
    }

    pub fn spending_totals(&self) -> Result<Totals> {
        let sql = "SELECT count(*), total(tokens), total(usd) FROM spend WHERE state != 'held'";
        let totals = self.db.query_row(sql, [], |row| {
            Ok(Totals {
                calls: row.get(0)?,
                tokens: row.get(1)?,
                usd: row.get(2)?,
            })
        })?;
        Ok(totals)
    }

    /// Who paid for the last call of the reviewer of this name, with any pack.
    pub fn last_payer(&self, reviewer: &str, agent: &str) -> Result<Option<String>> {
        let sql = "SELECT payer FROM spend
                   WHERE (reviewer = ?1 OR reviewer GLOB ?1 || '-*')
                   AND agent = ?2 AND payer NOT NULL
                   ORDER BY id DESC LIMIT 1";
        Ok(self
            .db
            .query_row(sql, [reviewer, agent], |row| row.get(0))
            .optional()?)
    }
}

impl Ledger<'_> {
    pub fn for_hook(self, is_for_hook: bool) -> Self {
        Self {
            is_for_hook,
            ..self
        }
    }

    /// How much of `limit` is used. `headroom` is that of the task that asks, if it has started,
    /// and decides which other tasks are older.
    pub fn balance(&self, limit: Limit, headroom: Option<ReservationId>) -> Result<Balance> {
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
                &[&now_millis()],
            ),
            Limit::HookTokensPerDay | Limit::HookUsdPerDay => {
                ("is_hook AND at > ?", &[&(now_millis() - DAY_MS)])
            }
        };
        let sql = format!(
            "SELECT total({unit}) FILTER (WHERE state != 'held'), \
                    total({unit}) FILTER (WHERE state = 'held' AND agent != ''), \
                    total({unit}) FILTER (WHERE agent = ''), \
                    total({unit}) FILTER (WHERE agent = '' AND id < ?) \
             FROM spend WHERE {scope}"
        );
        let headroom_row = headroom.map(|headroom| headroom.0);
        let values = [params![headroom_row], values].concat();
        let balance = |row: &rusqlite::Row| {
            Ok(Balance {
                spent: row.get(0)?,
                reserved: row.get(1)?,
                headroom: row.get(2)?,
                older_headroom: row.get(3)?,
            })
        };
        Ok(self.db.prepare_cached(&sql)?.query_row(&*values, balance)?)
    }

    /// The latest reviews by this panelist's agent and model, without the corrections and debates
    /// that followed them, and without the calls of fixes.
    pub fn past_calls(&self, panelist: &Panelist) -> Result<Vec<PastCall>> {
        let mut select = self.db.prepare_cached(
            "SELECT id, run, reviewer, tokens, usd, series = ?4 AND part = ?5, state = 'reported' \
             FROM spend \
             WHERE agent = ?1 AND model IS ?2 AND (agent != 'command' OR reviewer = ?3) \
             AND run NOT GLOB '*-fix-*' \
             AND state != 'held' AND tokens > 0 AND at >= ?6 ORDER BY at DESC, id DESC LIMIT ?7",
        )?;
        let since = now_millis() - MAX_HISTORY_AGE_MS;
        let reviewer = panelist.name.as_str();
        let mut rows = select.query(params![
            panelist.agent,
            panelist.model,
            reviewer,
            self.series.0,
            self.part,
            since,
            MAX_HISTORY_CALLS
        ])?;
        // The rows come newest first, so a panelist's first call in a run overwrites its later
        // ones.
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
            .take(MAX_HISTORY_REVIEWS)
            .map(|(_, call)| call)
            .collect())
    }

    /// Dollars per token, as the last calls to this panelist's agent and model have reported them.
    pub fn usd_per_token(&self, panelist: &Panelist) -> Result<Option<f64>> {
        let sql = "SELECT sum(usd) / sum(tokens) FROM (
                       SELECT usd, tokens FROM spend
                       WHERE agent = ?1 AND model IS ?2 AND (agent != 'command' OR reviewer = ?3)
                       AND state = 'reported' AND usd NOT NULL
                       ORDER BY id DESC LIMIT 20
                   )";
        Ok(self.db.query_row(
            sql,
            params![panelist.agent, panelist.model, panelist.name.as_str()],
            |row| row.get(0),
        )?)
    }

    /// Reserves the estimated cost of a call.
    pub fn reserve_call(&self, panelist: &Panelist, charge: Charge) -> Result<ReservationId> {
        let payer = panelist
            .conditions
            .billing
            .as_ref()
            .map(|billing| &billing.payer);
        self.db.execute(
            "INSERT INTO spend VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'held', ?)",
            params![
                self.run.as_str(),
                self.series.0,
                self.part,
                now_millis(),
                panelist.name.as_str(),
                panelist.agent,
                panelist.model,
                payer,
                capped_tokens(charge),
                charge.usd,
                self.is_for_hook
            ],
        )?;
        Ok(ReservationId(self.db.last_insert_rowid()))
    }

    pub fn reserve_headroom(&self, amount: Charge) -> Result<ReservationId> {
        self.db.execute(
            "INSERT INTO spend (run, series, part, at, reviewer, agent, tokens, usd, state, is_hook) \
             VALUES (?, ?, ?, ?, '', '', ?, ?, 'held', ?)",
            params![
                self.run.as_str(),
                self.series.0,
                self.part,
                now_millis(),
                capped_tokens(amount),
                amount.usd,
                self.is_for_hook
            ],
        )?;
        Ok(ReservationId(self.db.last_insert_rowid()))
    }

    pub fn release_headroom(&self, headroom: ReservationId) -> Result<()> {
        self.db.execute(
            "DELETE FROM spend WHERE id = ? AND agent = ''",
            [headroom.0],
        )?;
        Ok(())
    }

    /// Changes how much is reserved.
    pub fn update_reservation(&self, reservation: ReservationId, charge: Charge) -> Result<()> {
        self.update_row(reservation, charge, "held")
    }

    /// Replaces a reservation with what its call has cost.
    pub fn record_cost(
        &self,
        reservation: ReservationId,
        charge: Charge,
        is_reported: bool,
    ) -> Result<()> {
        let state = if is_reported { "reported" } else { "estimated" };
        self.update_row(reservation, charge, state)
    }

    fn update_row(&self, reservation: ReservationId, charge: Charge, state: &str) -> Result<()> {
        let sql = "UPDATE spend SET tokens = ?, usd = ?, state = ? WHERE id = ?";
        self.db.execute(
            sql,
            params![capped_tokens(charge), charge.usd, state, reservation.0],
        )?;
        Ok(())
    }

    pub fn commit(self) -> Result<()> {
        Ok(self.db.commit()?)
    }
}

/// Caps the count, so that no figure that a reviewer reports can overflow a sum.
fn capped_tokens(charge: Charge) -> u32 {
    u32::try_from(charge.tokens).unwrap_or(u32::MAX)
}
