//! Which agents the user has agreed to pay for, and with which kind of billing.

use super::{Result, Store};
use crate::model::now_millis;

impl Store {
    pub fn has_consent(&self, agent: &str, billing: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM consent WHERE agent = ? AND billing = ?";
        self.exists(sql, (agent, billing))
    }

    pub fn give_consent(&mut self, agent: &str, billing: &str) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO consent VALUES (?, ?, ?)";
        self.execute(sql, (agent, billing, now_millis()))
    }
}
