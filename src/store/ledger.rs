//! What each call to a model has cost, and what is set aside for those under way.

use rusqlite::{OptionalExtension, Transaction, TransactionBehavior, params};

use super::{Result, SeriesId, Store};
use crate::contract::{ChangeInfo, Charge, Limit, RunId, Seat, now};

/// What is set aside for one call.
#[derive(Clone, Copy, Debug)]
pub struct HoldId(i64);

/// The ledger as one run sees it. No other process can write to it until this is dropped or committed.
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
    pub held: f64,
}

impl Store {
    pub fn ledger<'a>(&'a mut self, run: &'a RunId, series: SeriesId, change: &'a ChangeInfo) -> Result<Ledger<'a>> {
        let part = super::series::part(change).unwrap_or_default();
        Ok(Ledger { db: self.db.transaction_with_behavior(TransactionBehavior::Immediate)?, run, series, part })
    }

    /// What a run that has died had set aside counts as spent, since it may well have been. So does that of `taken_over`,
    /// whose lock the caller has just got.
    pub fn settle_abandoned(&mut self, taken_over: Option<&RunId>) -> Result<()> {
        let mut select = self.db.prepare_cached("SELECT id, run FROM spend WHERE state = 'held'")?;
        let holds = select.query_map([], |row| Ok((row.get::<_, i64>(0)?, RunId::from(row.get::<_, String>(1)?))))?;
        for (id, run) in holds.collect::<rusqlite::Result<Vec<_>>>()? {
            if taken_over == Some(&run) || !self.folder(&run).is_alive() {
                self.db.execute("UPDATE spend SET state = 'estimated' WHERE id = ? AND state = 'held'", [id])?;
            }
        }
        Ok(())
    }

    /// The calls that have ever ended, their tokens and their dollars.
    pub fn totals(&self) -> Result<(f64, f64, f64)> {
        let sql = "SELECT count(*), total(tokens), total(usd) FROM spend WHERE state != 'held'";
        Ok(self.db.query_row(sql, [], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))?)
    }

    /// Who paid for the last call of the reviewer of this name, in any of its seats.
    pub fn last_payer(&self, reviewer: &str, agent: &str) -> Result<Option<String>> {
        let sql = "SELECT payer FROM spend WHERE (reviewer = ?1 OR reviewer GLOB ?1 || '-*') AND agent = ?2 AND payer NOT NULL ORDER BY id DESC LIMIT 1";
        Ok(self.db.query_row(sql, [reviewer, agent], |row| row.get(0)).optional()?)
    }
}

impl Ledger<'_> {
    pub fn balance(&self, limit: Limit) -> Result<Balance> {
        let unit = if limit.is_in_dollars() { "usd" } else { "tokens" };
        let (scope, values): (_, &[&dyn rusqlite::ToSql]) = match limit {
            Limit::RunTokens | Limit::RunUsd => ("run = ?", &[&self.run.as_str()]),
            Limit::ChangeTokens | Limit::ChangeUsd => ("series = ? AND part = ?", &[&self.series.0, &self.part]),
            Limit::OrgTokensPerMonth | Limit::OrgUsdPerMonth => {
                ("at >= unixepoch(? / 1000, 'unixepoch', 'start of month') * 1000", &[&now()])
            }
        };
        let sql = format!(
            "SELECT total({unit}) FILTER (WHERE state != 'held'), total({unit}) FILTER (WHERE state = 'held') \
             FROM spend WHERE {scope}"
        );
        Ok(self
            .db
            .prepare_cached(&sql)?
            .query_row(values, |row| Ok(Balance { spent: row.get(0)?, held: row.get(1)? }))?)
    }

    /// Dollars for a token, as the last calls to this seat's agent and model have reported them.
    pub fn rate(&self, seat: &Seat) -> Result<Option<f64>> {
        let sql = "SELECT sum(usd) / sum(tokens) FROM (SELECT usd, tokens FROM spend WHERE agent = ?1 AND model IS ?2 \
                   AND (agent != 'command' OR reviewer = ?3) AND state = 'reported' AND usd NOT NULL ORDER BY id DESC LIMIT 20)";
        Ok(self.db.query_row(sql, params![seat.agent, seat.model, seat.name.as_str()], |row| row.get(0))?)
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

    pub fn raise(&self, hold: HoldId, charge: Charge) -> Result<()> {
        self.set(hold, charge, "held")
    }

    pub fn settle(&self, hold: HoldId, charge: Charge, is_reported: bool) -> Result<()> {
        self.set(hold, charge, if is_reported { "reported" } else { "estimated" })
    }

    fn set(&self, hold: HoldId, charge: Charge, state: &str) -> Result<()> {
        let sql = "UPDATE spend SET tokens = ?, usd = ?, state = ? WHERE id = ?";
        Ok(self.db.execute(sql, params![tokens(charge), charge.usd, state, hold.0]).map(drop)?)
    }

    pub fn commit(self) -> Result<()> {
        Ok(self.db.commit()?)
    }
}

/// No count that a reviewer states may overflow a sum.
fn tokens(charge: Charge) -> u32 {
    u32::try_from(charge.tokens).unwrap_or(u32::MAX)
}
