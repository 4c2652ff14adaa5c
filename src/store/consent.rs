//! What the user has agreed to: which agents to pay for, with which kind of billing, and whose code
//! to run.

use super::{Result, Store};
use crate::model::now_millis;

impl Store {
    pub fn has_consent(&self, agent: &str, billing: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM consent WHERE agent = ? AND billing = ?";
        self.exists(sql, (agent, billing))
    }

    pub fn has_agreed_to_run(&self, repository: &str, subject: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM run_agreement WHERE repository = ? AND subject = ?";
        self.exists(sql, (repository, subject))
    }

    pub fn agree_to_run(&mut self, repository: &str, subject: &str) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO run_agreement VALUES (?, ?, ?)";
        self.execute(sql, (repository, subject, now_millis()))
    }

    pub fn give_consent(&mut self, agent: &str, billing: &str) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO consent VALUES (?, ?, ?)";
        self.execute(sql, (agent, billing, now_millis()))
    }
}
