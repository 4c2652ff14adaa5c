//! What the gate remembers beside its jobs: the statuses that it has set, who may write, and the
//! commands that it has run.

use std::collections::HashMap;
use std::fs::File;

use rusqlite::OptionalExtension;

use super::job::Job;
use super::job_table;
use crate::model::{CommitStatus, Project, PullId};
use crate::store::{Result, SeriesId, Store};

/// Commits share this many lock files, so that none has to be cleaned up.
const STATUS_LOCKS: u32 = 64;

/// What happened to a comment with a command.
pub enum CommandState {
    New,
    /// It was run, and this answer is still to be posted.
    Unanswered(String),
    /// It was answered or refused, or needs no answer.
    Finished,
}

impl Store {
    /// Waits until nobody else is setting the status of this commit.
    pub fn lock_status(&self, head: &str) -> Result<File> {
        let number = head.bytes().map(u32::from).sum::<u32>() % STATUS_LOCKS;
        self.lock_named(&format!("status-{number}"))
    }

    /// The status that the forge is known to have for a commit. `place` is the pipeline on GitLab,
    /// and empty on GitHub.
    pub fn known_status(
        &self,
        project: &Project,
        head: &str,
        place: &str,
    ) -> Result<Option<CommitStatus>> {
        let mut select = self.db.prepare_cached(
            "SELECT status FROM commit_status
             WHERE project = ? AND head = ? AND place = ? AND status NOT NULL",
        )?;
        let json: Option<String> = select
            .query_row((project.key(), head, place), |row| row.get(0))
            .optional()?;
        Ok(json.map(|json| serde_json::from_str(&json)).transpose()?)
    }

    /// How often a status has been sent for a commit.
    pub fn status_writes(&self, project: &Project, head: &str) -> Result<u32> {
        let sql =
            "SELECT coalesce(max(writes), 0) FROM commit_status WHERE project = ? AND head = ?";
        Ok(self
            .db
            .prepare_cached(sql)?
            .query_row((project.key(), head), |row| row.get(0))?)
    }

    /// Makes the next sync set the status again, in one place or in all. This is also called before
    /// each write, since the status is unknown until the forge has confirmed the write.
    pub fn forget_status(
        &mut self,
        project: &Project,
        head: &str,
        place: Option<&str>,
    ) -> Result<()> {
        let sql = "UPDATE commit_status SET status = NULL
                   WHERE project = ? AND head = ? AND place = coalesce(?, place)";
        self.execute(sql, (project.key(), head, place))
    }

    pub fn record_status(
        &mut self,
        project: &Project,
        head: &str,
        place: &str,
        status: &CommitStatus,
    ) -> Result<()> {
        self.execute(
            "INSERT INTO commit_status VALUES (?1, ?2, ?3, ?4, 1)
             ON CONFLICT DO UPDATE SET status = ?4, writes = writes + 1",
            (project.key(), head, place, serde_json::to_string(status)?),
        )
    }

    /// Maps each approval seen on `pull` to the change that it approved, if that is known.
    pub fn approved_changes(&self, pull: &PullId) -> Result<HashMap<String, Option<String>>> {
        let mut select = self.db.prepare_cached(
            "SELECT approval, change FROM approval WHERE project = ? AND number = ?",
        )?;
        let rows = select.query_map((pull.project.key(), pull.number), |row| {
            Ok((row.get(0)?, row.get(1)?))
        })?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    pub fn record_approval(
        &mut self,
        pull: &PullId,
        approval: &str,
        change: Option<&str>,
    ) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO approval VALUES (?, ?, ?, ?)";
        self.execute(sql, (pull.project.key(), pull.number, approval, change))
    }

    pub fn forget_unused_statuses(&mut self) -> Result<()> {
        self.execute(
            "DELETE FROM commit_status WHERE head NOT IN (SELECT head FROM job)",
            [],
        )
    }

    /// The forge logins of everyone with an annotation that shows in `series`.
    pub fn annotator_logins(&self, series: SeriesId) -> Result<Vec<String>> {
        let mut select = self.db.prepare_cached(
            "SELECT DISTINCT lower(substr(author, 2)) FROM annotation
             WHERE author GLOB '[@~]?*'
             AND seq IN (SELECT seq FROM visible_annotation WHERE series = ?)",
        )?;
        Ok(select
            .query_map([series.0], |row| row.get(0))?
            .collect::<rusqlite::Result<_>>()?)
    }

    /// Records whether `login` may write to the repository of `series`.
    pub fn record_access(&mut self, series: SeriesId, login: &str, can_write: bool) -> Result<()> {
        self.execute(
            "INSERT INTO access SELECT repository, ?2, ?3 FROM series WHERE id = ?1
             ON CONFLICT DO UPDATE SET can_write = ?3 WHERE can_write != ?3",
            (series.0, login, can_write),
        )
    }

    pub fn command_state(&self, pull: &PullId, comment: &str) -> Result<CommandState> {
        let mut select = self.db.prepare_cached(
            "SELECT answer FROM command WHERE project = ? AND number = ? AND comment = ?",
        )?;
        let key = (pull.project.key(), pull.number, comment);
        let row: Option<Option<String>> = select.query_row(key, |row| row.get(0)).optional()?;
        Ok(match row {
            None => CommandState::New,
            Some(Some(answer)) => CommandState::Unanswered(answer),
            Some(None) => CommandState::Finished,
        })
    }

    /// Edits the job and records the comment in one transaction, so that a kill cannot make a
    /// command run twice, or never.
    pub fn run_command(
        &mut self,
        pull: &PullId,
        comment: &str,
        answer: Option<&str>,
        edit: impl FnOnce(&mut Job),
    ) -> Result<()> {
        self.write(|db| {
            job_table::update(db, pull, edit)?;
            db.execute(
                "INSERT INTO command VALUES (?, ?, ?, ?)",
                (pull.project.key(), pull.number, comment, answer),
            )?;
            Ok(())
        })
    }

    /// Records that a command has been answered or refused.
    pub fn finish_command(&mut self, pull: &PullId, comment: &str) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO command VALUES (?, ?, ?, NULL)";
        self.execute(sql, (pull.project.key(), pull.number, comment))
    }
}
