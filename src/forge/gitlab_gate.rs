//! GitLab's side of the gate.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::LastCheck;
use super::commands::Comment;
use super::gate::{Approval, ApprovalScope, Approvals, GateApi, Pipeline};
use super::gitlab::{GitLab, account, path, project_path};
use super::json::encoded;
use super::{ForgeError, Result, gitlab_status, is_same_account};
use crate::model::{Account, CommitStatus, Project, PullHeading, PullId};

/// The lowest role that may push.
const DEVELOPER: u64 = 30;
/// The note that GitLab adds for an approval.
const APPROVED: &str = "approved this merge request";

#[derive(Deserialize)]
struct Member {
    access_level: u64,
    state: Option<String>,
}

#[derive(Deserialize)]
struct Discussion {
    notes: Vec<Note>,
}

#[derive(Deserialize)]
struct Note {
    id: u64,
    #[serde(default)]
    author: Value,
    body: Option<String>,
    #[serde(default)]
    system: bool,
    created_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct ApprovalState {
    #[serde(default)]
    approved_by: Vec<Approver>,
}

#[derive(Deserialize)]
struct Approver {
    user: Value,
    /// Older servers leave it out.
    approved_at: Option<Timestamp>,
}

/// A push makes a new one, and so does a change of the target branch.
#[derive(Deserialize)]
struct Version {
    head_commit_sha: String,
    created_at: Option<Timestamp>,
}

impl GitLab {
    /// Oldest first.
    fn notes(&self, id: &PullId) -> Result<Vec<Note>> {
        let discussions: Vec<Discussion> = self.0.list_as(&format!("{}/discussions", path(id)))?;
        let mut notes: Vec<Note> = discussions
            .into_iter()
            .flat_map(|discussion| discussion.notes)
            .collect();
        notes.sort_by_key(|note| note.id);
        Ok(notes)
    }

    fn approval_time(&self, id: &PullId, approver: &Approver) -> Result<Option<Timestamp>> {
        if approver.approved_at.is_some() {
            return Ok(approver.approved_at);
        }
        let is_theirs = |note: &Note| {
            note.system
                && note.body.as_deref() == Some(APPROVED)
                && note.author["id"] == approver.user["id"]
        };
        Ok(self
            .notes(id)?
            .into_iter()
            .rfind(is_theirs)
            .and_then(|note| note.created_at))
    }

    fn latest_version(&self, id: &PullId) -> Result<Option<Version>> {
        let versions: Vec<Version> = match self.0.get_as(&format!("{}/versions", path(id))) {
            Err(ForgeError::NotFound { .. }) => return Ok(None),
            versions => versions?,
        };
        Ok(versions.into_iter().next())
    }
}

impl GateApi for GitLab {
    fn account_named(&self, login: &str) -> Result<Option<Account>> {
        let users = self
            .0
            .list(&format!("users?username={}", encoded(login)), "")?;
        Ok(users
            .iter()
            .map(account)
            .find(|found| found.name.eq_ignore_ascii_case(login)))
    }

    fn can_write(&self, project: &Project, account: &Account) -> Result<bool> {
        let member: Member = self.0.get_as(&format!(
            "{}/members/all/{}",
            project_path(project),
            account.id
        ))?;
        Ok(member.access_level >= DEVELOPER && member.state.is_none_or(|state| state == "active"))
    }

    fn comments(&self, id: &PullId) -> Result<Vec<Comment>> {
        let comment = |note: Note| Comment {
            id: format!("note-{}", note.id),
            author: account(&note.author),
            text: note.body.unwrap_or_default(),
        };
        Ok(self
            .notes(id)?
            .into_iter()
            .filter(|note| !note.system)
            .map(comment)
            .collect())
    }

    fn add_comment(&self, id: &PullId, text: &str) -> Result<()> {
        let (_, path) = self.for_writing(id)?;
        self.0
            .post(&format!("{path}/notes"), &json!({"body": text}))?;
        Ok(())
    }

    /// An approval names no commit, and outlives a push unless the project says otherwise. So its
    /// time has to tell.
    fn approvals(&self, pull: &PullHeading, viewer: &str) -> Result<Approvals> {
        let state: ApprovalState = self.0.get_as(&format!("{}/approvals", path(&pull.id)))?;
        let mut approvals = Approvals::default();
        for approver in &state.approved_by {
            let by = account(&approver.user);
            if is_same_account(viewer, &by.name) {
                approvals.has_own = true;
                approvals.is_own_of_head = true;
                continue;
            }
            let given_at = self.approval_time(&pull.id, approver)?;
            let latest = self.latest_version(&pull.id)?;
            // There has been a push since `pull` was read, and the approval may be meant for that.
            if latest
                .as_ref()
                .is_some_and(|version| version.head_commit_sha != pull.head)
            {
                continue;
            }
            let scope = match (given_at, latest.and_then(|version| version.created_at)) {
                (Some(given), Some(since)) if given < since => continue,
                (Some(given), Some(since)) if given > since => ApprovalScope::HeadAndTarget,
                _ => ApprovalScope::Unknown,
            };
            let id = format!(
                "{} {}",
                by.name,
                given_at.map_or(0, Timestamp::as_millisecond)
            );
            approvals.others.push(Approval { id, by, scope });
        }
        Ok(approvals)
    }

    fn approve(&self, pull: &PullHeading, _: &str, is_still_right: LastCheck) -> Result<()> {
        let (_, path) = self.for_writing(&pull.id)?;
        match self.0.post_if(
            &format!("{path}/approve"),
            &json!({"sha": pull.head}),
            is_still_right,
        ) {
            // It says 401 to someone who may not approve.
            Err(ForgeError::Unauthorized { host, .. }) => {
                let message = "the token's account may not approve this merge request".into();
                Err(ForgeError::Refused {
                    host,
                    status: 401,
                    message,
                })
            }
            sent => sent.map(drop),
        }
    }

    fn withdraw_approval(&self, pull: &PullHeading, viewer: &str, _: &str) -> Result<()> {
        if self.approvals(pull, viewer)?.has_own {
            let (_, path) = self.for_writing(&pull.id)?;
            self.0.post(&format!("{path}/unapprove"), &json!({}))?;
        }
        Ok(())
    }

    fn status_place(&self, pull: &PullHeading) -> Result<String> {
        gitlab_status::place(&self.0, &path(&pull.id), &pull.head)
    }

    fn set_status(
        &self,
        pull: &PullHeading,
        status: &CommitStatus,
        is_still_right: LastCheck,
    ) -> Result<bool> {
        gitlab_status::set_status(&self.0, &path(&pull.id), &pull.head, status, is_still_right)
    }

    /// A project whose CI is turned off has no such list.
    fn recent_pipelines(&self, project: &Project) -> Result<Vec<Pipeline>> {
        match self
            .0
            .get_as(&format!("{}/pipelines?per_page=100", project_path(project)))
        {
            Err(ForgeError::NotFound { .. } | ForgeError::Refused { status: 403, .. }) => {
                Ok(Vec::new())
            }
            pipelines => pipelines,
        }
    }
}
