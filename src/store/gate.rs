//! What the gate remembers beside its jobs: the statuses that it has set, who may write, and the
//! commands it has obeyed.

use std::collections::HashMap;
use std::fs::File;

use rusqlite::OptionalExtension;

use super::job::Job;
use super::{Result, SeriesId, Store, files, private_folder, queue};
use crate::model::{CommitStatus, Project, PullId};

/// Commits share this many lock files, so that none has to be cleaned up.
const STATUS_LOCKS: u32 = 64;

/// What has become of a comment with a command.
pub enum CommandState {
    New,
    /// It was obeyed, and this answer is still to be posted.
    Unanswered(String),
    Over,
}

impl Store {
    /// Waits until nobody else is setting the status of this commit.
    pub fn lock_status(&self, head: &str) -> Result<File> {
        private_folder(&self.folder.join("jobs"))?;
        let number = head.bytes().map(u32::from).sum::<u32>() % STATUS_LOCKS;
        files::exclusive(&self.lock_path(&format!("status-{number}")))
    }

    pub fn status_set(
        &self,
        project: &Project,
        head: &str,
        place: &str,
    ) -> Result<Option<CommitStatus>> {
        let mut select = self.db.prepare_cached(
            "SELECT status FROM commit_status WHERE project = ? AND head = ? AND place = ? AND status NOT NULL",
        )?;
        let json: Option<String> = select
            .query_row((project.key(), head, place), |row| row.get(0))
            .optional()?;
        Ok(json.map(|json| serde_json::from_str(&json)).transpose()?)
    }

    pub fn status_writes(&self, project: &Project, head: &str) -> Result<u32> {
        let sql =
            "SELECT coalesce(max(writes), 0) FROM commit_status WHERE project = ? AND head = ?";
        Ok(self
            .db
            .prepare_cached(sql)?
            .query_row((project.key(), head), |row| row.get(0))?)
    }

    /// Has the status set again at the next look. It is unknown from before a write until the forge
    /// has confirmed that.
    pub fn forget_status(
        &mut self,
        project: &Project,
        head: &str,
        place: Option<&str>,
    ) -> Result<()> {
        let sql = "UPDATE commit_status SET status = NULL WHERE project = ? AND head = ? AND place = coalesce(?, place)";
        self.execute(sql, (project.key(), head, place))
    }

    pub fn note_status(
        &mut self,
        project: &Project,
        head: &str,
        place: &str,
        status: &CommitStatus,
    ) -> Result<()> {
        self.execute(
            "INSERT INTO commit_status VALUES (?1, ?2, ?3, ?4, 1) ON CONFLICT DO UPDATE SET status = ?4, writes = writes + 1",
            (project.key(), head, place, serde_json::to_string(status)?),
        )
    }

    /// For each approval that has been seen on `pull`, the change that it is known to be of.
    pub fn approved_changes(&self, pull: &PullId) -> Result<HashMap<String, Option<String>>> {
        let mut select = self.db.prepare_cached(
            "SELECT approval, change FROM approval WHERE project = ? AND number = ?",
        )?;
        let rows = select.query_map((pull.project.key(), pull.number), |row| {
            Ok((row.get(0)?, row.get(1)?))
        })?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    pub fn note_approval(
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

    /// The logins on a forge of those who have said something that shows in `series`.
    pub fn signers(&self, series: SeriesId) -> Result<Vec<String>> {
        let mut select = self.db.prepare_cached(
            "SELECT DISTINCT lower(substr(author, 2)) FROM annotation
             WHERE author GLOB '[@~]?*' AND seq IN (SELECT seq FROM visible_annotation WHERE series = ?)",
        )?;
        Ok(select
            .query_map([series.0], |row| row.get(0))?
            .collect::<rusqlite::Result<_>>()?)
    }

    /// Notes whether `login` may write to the repository of `series`.
    pub fn note_access(&mut self, series: SeriesId, login: &str, can_write: bool) -> Result<()> {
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
        Ok(
            match select
                .query_row((pull.project.key(), pull.number, comment), |row| row.get(0))
                .optional()?
            {
                None => CommandState::New,
                Some(Some(answer)) => CommandState::Unanswered(answer),
                Some(None) => CommandState::Over,
            },
        )
    }

    /// Edits the job and notes the comment in one transaction, so that no kill has a command obeyed
    /// twice, or never.
    pub fn obey_command(
        &mut self,
        pull: &PullId,
        comment: &str,
        answer: Option<&str>,
        edit: impl FnOnce(&mut Job),
    ) -> Result<()> {
        self.write(|db| {
            queue::update(db, pull, edit)?;
            db.execute(
                "INSERT INTO command VALUES (?, ?, ?, ?)",
                (pull.project.key(), pull.number, comment, answer),
            )?;
            Ok(())
        })
    }

    /// It has been answered, or is refused.
    pub fn end_command(&mut self, pull: &PullId, comment: &str) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO command VALUES (?, ?, ?, NULL)";
        self.execute(sql, (pull.project.key(), pull.number, comment))
    }
}
