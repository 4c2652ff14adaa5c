//! What the server's gate needs from a forge: who may write, who has approved, and the status of a
//! commit.

use super::api::{Approvals, Pipeline};
use super::http::LastCheck;
use super::markdown::escape_line;
use super::{ForgeError, Forges, Result, is_same_account};
use crate::model::{Account, CommitStatus, Project, PullSummary, one_line};

/// GitHub refuses a status with a longer description.
const MAX_DESCRIPTION_LENGTH: usize = 140;

impl Forges {
    /// Whether `account` has write access. Returns false if the token is not allowed to check.
    pub fn can_write(&self, project: &Project, account: &Account) -> Result<bool> {
        match self.connect(project)?.forge.can_write(project, account) {
            Err(ForgeError::NotFound { .. } | ForgeError::NoToken { .. }) => Ok(false),
            Err(error @ ForgeError::Refused { status: 403, .. }) => {
                tracing::warn!(
                    repository = project.key(),
                    login = account.name,
                    %error,
                    "cannot read who may write"
                );
                Ok(false)
            }
            result => result,
        }
    }

    pub fn login_can_write(&self, project: &Project, login: &str) -> Result<bool> {
        match self.connect(project)?.forge.account_named(login)? {
            Some(account) => self.can_write(project, &account),
            None => Ok(false),
        }
    }

    pub fn approvals(&self, pull: &PullSummary) -> Result<Approvals> {
        let connection = self.connect(&pull.id.project)?;
        connection.forge.approvals(pull, connection.viewer()?)
    }

    pub fn approve(&self, pull: &PullSummary, reason: &str, should_send: LastCheck) -> Result<()> {
        let connection = self.connect(&pull.id.project)?;
        let text = format!(
            "Automated review approves {:.10}: {}.",
            pull.head,
            escape_line(reason)
        );
        connection.forge.approve(pull, &text, should_send)
    }

    pub fn withdraw_approval(&self, pull: &PullSummary, reason: &str) -> Result<()> {
        let connection = self.connect(&pull.id.project)?;
        let text = format!(
            "Automated review has taken its approval back: {}.",
            escape_line(reason)
        );
        connection
            .forge
            .withdraw_approval(pull, connection.viewer()?, &text)
    }

    /// Names the place that a status would go to. On GitLab one commit can have a status in several
    /// pipelines. GitHub has only one place.
    pub fn status_destination(&self, pull: &PullSummary) -> Result<String> {
        self.connect(&pull.id.project)?
            .forge
            .status_destination(pull)
    }

    /// Sets the status of the head of `pull`, whether or not that is still the latest. Returns
    /// false if `should_send` has stopped it.
    pub fn set_status(
        &self,
        pull: &PullSummary,
        status: &CommitStatus,
        should_send: LastCheck,
    ) -> Result<bool> {
        // GitHub refuses characters of four bytes here, such as an emoji in a label.
        let description = status.description.replace(|c: char| c.len_utf8() == 4, "?");
        let description = one_line(&description, MAX_DESCRIPTION_LENGTH);
        let status = CommitStatus::new(status.state, description);
        let connection = self.connect(&pull.id.project)?;
        connection.forge.set_status(pull, &status, should_send)
    }

    /// Returns the project's latest pipelines, newest first.
    pub fn recent_pipelines(&self, project: &Project) -> Result<Vec<Pipeline>> {
        self.connect(project)?.forge.recent_pipelines(project)
    }

    /// Requests a review from `owners`, which are written as in CODEOWNERS. Returns the names that
    /// the forge refused.
    pub fn request_reviews(&self, pull: &PullSummary, owners: &[String]) -> Result<Vec<String>> {
        let connection = self.connect(&pull.id.project)?;
        let mut refused = Vec::new();
        // They are asked one at a time, since a single bad name would fail a request for all.
        for name in owners.iter().filter_map(|owner| owner.strip_prefix('@')) {
            let is_reviewer = pull
                .reviewers
                .iter()
                .any(|reviewer| is_same_account(reviewer, name));
            if is_reviewer || is_same_account(&pull.author, name) {
                continue;
            }
            match connection.forge.request_review(&pull.id, name) {
                Ok(()) => {}
                Err(
                    ForgeError::Refused {
                        status: 400..500, ..
                    }
                    | ForgeError::NotFound { .. },
                ) => {
                    refused.push(name.to_owned());
                }
                Err(error) => return Err(error),
            }
        }
        Ok(refused)
    }
}
