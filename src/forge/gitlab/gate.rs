//! GitLab's side of the gate: permissions, comments, approvals and pipelines.

use jiff::Timestamp;
use serde_json::json;

use super::models::{ApprovalState, Approver, ListedPipeline, Member, Note, User, Version};
use super::{GitLab, merge_request_path, project_path, status};
use crate::forge::api::{Approval, ApprovalScope, Approvals, Comment, GateApi, Pipeline};
use crate::forge::http::LastCheck;
use crate::forge::json::milliseconds;
use crate::forge::{ForgeError, Result, is_same_account};
use crate::model::{Account, CommitStatus, Project, PullId, PullSummary};

/// The access level of the lowest role that may push.
const DEVELOPER_ACCESS: u64 = 30;
/// The text of the system note that GitLab adds for an approval.
const APPROVAL_NOTE: &str = "approved this merge request";

impl GitLab {
    /// All notes of a merge request, oldest first.
    fn notes(&self, id: &PullId) -> Result<Vec<Note>> {
        let mut notes: Vec<Note> = self
            .discussions(id)?
            .into_iter()
            .flat_map(|discussion| discussion.notes)
            .collect();
        notes.sort_by_key(|note| note.id);
        Ok(notes)
    }

    /// Returns when `approver` approved. Older servers record that only in a system note.
    fn approval_time(&self, id: &PullId, approver: &Approver) -> Result<Option<Timestamp>> {
        if approver.approved_at.is_some() {
            return Ok(approver.approved_at);
        }
        let latest_note = self.notes(id)?.into_iter().rfind(|note| {
            note.system && note.body == APPROVAL_NOTE && note.author.id == approver.user.id
        });
        Ok(latest_note.and_then(|note| note.created_at))
    }

    fn latest_version(&self, id: &PullId) -> Result<Option<Version>> {
        let path = format!("{}/versions", merge_request_path(id));
        match self.client.get::<Vec<Version>>(&path) {
            Ok(newest_first) => Ok(newest_first.into_iter().next()),
            Err(ForgeError::NotFound { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

impl GateApi for GitLab {
    fn account_named(&self, login: &str) -> Result<Option<Account>> {
        Ok(self
            .users_named(login)?
            .iter()
            .map(User::account)
            .find(|account| account.name.eq_ignore_ascii_case(login)))
    }

    fn can_write(&self, project: &Project, account: &Account) -> Result<bool> {
        let path = format!("{}/members/all/{}", project_path(project), account.id);
        let member: Member = self.client.get(&path)?;
        let is_active = member.state.is_none_or(|state| state == "active");
        Ok(member.access_level >= DEVELOPER_ACCESS && is_active)
    }

    fn comments(&self, id: &PullId) -> Result<Vec<Comment>> {
        let notes = self.notes(id)?.into_iter().filter(|note| !note.system);
        let comments = notes.map(|note| Comment {
            id: format!("note-{}", note.id),
            author: note.author.account(),
            text: note.body,
        });
        Ok(comments.collect())
    }

    fn add_comment(&self, id: &PullId, text: &str) -> Result<()> {
        let path = format!("{}/notes", self.write_path(id)?);
        self.client.post(&path, &json!({"body": text}))
    }

    /// A GitLab approval does not name a commit, and by default it survives a push. So we compare
    /// its time with that of the latest push to tell what was approved.
    fn approvals(&self, pull: &PullSummary, viewer: &str) -> Result<Approvals> {
        let path = format!("{}/approvals", merge_request_path(&pull.id));
        let state: ApprovalState = self.client.get(&path)?;
        let mut approvals = Approvals::default();
        for approver in &state.approved_by {
            let account = approver.user.account();
            if is_same_account(viewer, &account.name) {
                approvals.has_viewer_approved = true;
                approvals.has_viewer_approved_head = true;
                continue;
            }
            let approved_at = self.approval_time(&pull.id, approver)?;
            let changed_at = match self.latest_version(&pull.id)? {
                // There has been a push since `pull` was read, and the approval may be for that.
                Some(version) if version.head_commit_sha != pull.head => continue,
                Some(version) => version.created_at,
                None => None,
            };
            let scope = match (approved_at, changed_at) {
                (Some(approved), Some(changed)) if approved < changed => continue,
                (Some(approved), Some(changed)) if approved > changed => {
                    ApprovalScope::HeadAndTarget
                }
                _ => ApprovalScope::Unknown,
            };
            approvals.others.push(Approval {
                id: format!("{} {}", account.name, milliseconds(approved_at)),
                by: account,
                scope,
            });
        }
        Ok(approvals)
    }

    fn approve(&self, pull: &PullSummary, _text: &str, should_send: LastCheck) -> Result<()> {
        let path = format!("{}/approve", self.write_path(&pull.id)?);
        match self
            .client
            .post_if(&path, &json!({"sha": pull.head}), should_send)
        {
            Ok(_) => Ok(()),
            // GitLab answers 401 to someone who may not approve.
            Err(ForgeError::Unauthorized { host, .. }) => Err(ForgeError::Refused {
                host,
                status: 401,
                message: "the token's account may not approve this merge request".into(),
            }),
            Err(error) => Err(error),
        }
    }

    fn withdraw_approval(&self, pull: &PullSummary, viewer: &str, _text: &str) -> Result<()> {
        if self.approvals(pull, viewer)?.has_viewer_approved {
            let path = format!("{}/unapprove", self.write_path(&pull.id)?);
            self.client.post(&path, &json!({}))?;
        }
        Ok(())
    }

    fn status_destination(&self, pull: &PullSummary) -> Result<String> {
        status::destination_name(&self.client, pull)
    }

    fn set_status(
        &self,
        pull: &PullSummary,
        status: &CommitStatus,
        should_send: LastCheck,
    ) -> Result<bool> {
        status::set(&self.client, pull, status, should_send)
    }

    fn recent_pipelines(&self, project: &Project) -> Result<Vec<Pipeline>> {
        let path = format!("{}/pipelines?per_page=100", project_path(project));
        let listed: Vec<ListedPipeline> = match self.client.get(&path) {
            Ok(listed) => listed,
            // A project whose CI is turned off has no such list.
            Err(ForgeError::NotFound { .. } | ForgeError::Refused { status: 403, .. }) => {
                Vec::new()
            }
            Err(error) => return Err(error),
        };
        let pipelines = listed.into_iter().map(|pipeline| Pipeline {
            id: pipeline.id,
            commit: pipeline.sha,
            ref_name: pipeline.ref_name,
        });
        Ok(pipelines.collect())
    }
}
