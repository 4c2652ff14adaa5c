//! What the server's gate asks and tells a forge: who may write, who has approved, and the status
//! of a commit.

use super::client::LastCheck;
use super::commands::Comment;
use super::markup::inert_line;
use super::{ForgeError, Forges, Result, is_same_account};
use crate::model::{Account, CommitStatus, Project, PullHeading, PullId, one_line};

/// The name that branch protection knows the status by.
pub const STATUS_NAME: &str = "swisscheese";
/// GitHub refuses a longer one.
const MAX_DESCRIPTION_LENGTH: usize = 140;

/// The gate's part of what differs between forges.
pub(super) trait GateApi {
    fn account_named(&self, login: &str) -> Result<Option<Account>>;
    fn can_write(&self, project: &Project, account: &Account) -> Result<bool>;

    /// Those on the whole pull request and those on lines, oldest first.
    fn comments(&self, id: &PullId) -> Result<Vec<Comment>>;
    fn add_comment(&self, id: &PullId, text: &str) -> Result<()>;

    fn approvals(&self, pull: &PullHeading, viewer: &str) -> Result<Approvals>;
    fn approve(&self, pull: &PullHeading, text: &str, is_still_right: LastCheck) -> Result<()>;
    fn withdraw_approval(&self, pull: &PullHeading, viewer: &str, text: &str) -> Result<()>;

    fn status_place(&self, pull: &PullHeading) -> Result<String>;
    fn set_status(
        &self,
        pull: &PullHeading,
        status: &CommitStatus,
        is_still_right: LastCheck,
    ) -> Result<bool>;
    fn recent_pipelines(&self, project: &Project) -> Result<Vec<Pipeline>>;
}

/// The approvals that stand on a pull request.
#[derive(Debug, Default)]
pub struct Approvals {
    /// Whether the token's own account has one, of whichever commit.
    pub has_own: bool,
    /// Whether that one can be of the present head.
    pub is_own_of_head: bool,
    /// Those of other accounts, without the ones that are known to be of another head or target.
    pub others: Vec<Approval>,
}

#[derive(Debug)]
pub struct Approval {
    /// It changes when the same person approves again, where the forge lets that be told.
    pub id: String,
    pub by: Account,
    pub scope: ApprovalScope,
}

/// What the forge's own records prove about the change that was approved.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ApprovalScope {
    HeadAndTarget,
    Head,
    Unknown,
}

/// On GitLab a status is a job in one pipeline, so each new pipeline needs it again.
#[derive(Debug, serde::Deserialize)]
pub struct Pipeline {
    pub id: u64,
    sha: String,
    #[serde(rename = "ref")]
    reference: String,
}

impl Pipeline {
    pub fn is_of(&self, number: u32, head: &str) -> bool {
        self.sha == head
            || self
                .reference
                .starts_with(&format!("refs/merge-requests/{number}/"))
    }
}

impl Forges {
    /// Someone whose access the token may not read counts as having none.
    pub fn can_write(&self, project: &Project, account: &Account) -> Result<bool> {
        match self.connect(project)?.forge.can_write(project, account) {
            Err(ForgeError::NotFound { .. } | ForgeError::NoToken { .. }) => Ok(false),
            Err(error @ ForgeError::Refused { status: 403, .. }) => {
                tracing::warn!(repository = project.key(), login = account.name, %error, "cannot read who may write");
                Ok(false)
            }
            known => known,
        }
    }

    pub fn login_can_write(&self, project: &Project, login: &str) -> Result<bool> {
        match self.connect(project)?.forge.account_named(login)? {
            Some(account) => self.can_write(project, &account),
            None => Ok(false),
        }
    }

    pub fn approvals(&self, pull: &PullHeading) -> Result<Approvals> {
        let connection = self.connect(&pull.id.project)?;
        connection.forge.approvals(pull, connection.viewer()?)
    }

    pub fn approve(&self, pull: &PullHeading, why: &str, is_still_right: LastCheck) -> Result<()> {
        let text = format!(
            "Swisscheese approves {:.10}: {}.",
            pull.head,
            inert_line(why)
        );
        self.connect(&pull.id.project)?
            .forge
            .approve(pull, &text, is_still_right)
    }

    pub fn withdraw_approval(&self, pull: &PullHeading, why: &str) -> Result<()> {
        let connection = self.connect(&pull.id.project)?;
        let text = format!(
            "Swisscheese has taken its approval back: {}.",
            inert_line(why)
        );
        connection
            .forge
            .withdraw_approval(pull, connection.viewer()?, &text)
    }

    /// Tells apart the places in which one commit can have a status. GitHub has only one.
    pub fn status_place(&self, pull: &PullHeading) -> Result<String> {
        self.connect(&pull.id.project)?.forge.status_place(pull)
    }

    /// It goes on the head of `pull`, be that the latest or not. Returns false if the last check
    /// has stopped it.
    pub fn set_status(
        &self,
        pull: &PullHeading,
        status: &CommitStatus,
        is_still_right: LastCheck,
    ) -> Result<bool> {
        // GitHub refuses characters of four bytes here, such as an emoji in a label.
        let description = status
            .description
            .replace(|sign: char| sign.len_utf8() == 4, "?");
        let status =
            CommitStatus::new(status.state, one_line(&description, MAX_DESCRIPTION_LENGTH));
        self.connect(&pull.id.project)?
            .forge
            .set_status(pull, &status, is_still_right)
    }

    /// The newest first.
    pub fn recent_pipelines(&self, project: &Project) -> Result<Vec<Pipeline>> {
        self.connect(project)?.forge.recent_pipelines(project)
    }

    /// `owners` are as CODEOWNERS names them. Returns those who could not be asked.
    pub fn ask_for_review(&self, pull: &PullHeading, owners: &[String]) -> Result<Vec<String>> {
        let (forge, mut refused) = (&self.connect(&pull.id.project)?.forge, Vec::new());
        let is_there = |name: &str| {
            pull.reviewers
                .iter()
                .chain([&pull.author])
                .any(|own| is_same_account(own, name))
        };
        // One at a time, since a single name that cannot be asked would sink the others.
        for name in owners
            .iter()
            .filter_map(|owner| owner.strip_prefix('@'))
            .filter(|name| !is_there(name))
        {
            match forge.request_review(&pull.id, name) {
                Err(
                    ForgeError::Refused {
                        status: 400..500, ..
                    }
                    | ForgeError::NotFound { .. },
                ) => refused.push(name.to_owned()),
                asked => asked?,
            }
        }
        Ok(refused)
    }
}
