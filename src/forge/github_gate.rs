//! GitHub's side of the gate.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::LastCheck;
use super::commands::Comment;
use super::gate::{Approval, ApprovalScope, Approvals, GateApi, Pipeline, STATUS_NAME};
use super::github::{GitHub, account, path, repository};
use super::json::encoded;
use super::{ForgeError, Result, is_same_account};
use crate::model::{Account, CommitStatus, Project, PullHeading, PullId};

#[derive(Deserialize)]
struct Permission {
    /// The role `maintain` is given as `write`, and `triage` as `read`.
    permission: String,
}

#[derive(Deserialize)]
struct PostedComment {
    id: u64,
    #[serde(default)]
    user: Value,
    body: Option<String>,
    created_at: Option<Timestamp>,
    /// That of a review.
    submitted_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Review {
    id: u64,
    #[serde(default)]
    user: Value,
    state: String,
    commit_id: Option<String>,
    submitted_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct IssueEvent {
    event: String,
    created_at: Timestamp,
}

fn issue_path(id: &PullId) -> String {
    format!("{}/issues/{}", repository(&id.project), id.number)
}

impl GitHub {
    /// The reviews that approve and are their author's last word. A later comment takes nothing
    /// back.
    fn approving_reviews(&self, id: &PullId) -> Result<Vec<Review>> {
        let mut last_verdicts = BTreeMap::new();
        for review in self.0.list_as::<Review>(&format!("{}/reviews", path(id)))? {
            if review.state != "COMMENTED" && review.state != "PENDING" {
                last_verdicts.insert(account(&review.user).name, review);
            }
        }
        Ok(last_verdicts
            .into_values()
            .filter(|review| review.state == "APPROVED")
            .collect())
    }

    fn own_approval(&self, id: &PullId, viewer: &str) -> Result<Option<Review>> {
        Ok(self
            .approving_reviews(id)?
            .into_iter()
            .find(|review| is_same_account(viewer, &account(&review.user).name)))
    }

    /// When the target branch was last changed, as far as the token may know.
    fn last_retarget(&self, id: &PullId) -> Result<Option<Timestamp>> {
        let events: Vec<IssueEvent> = match self.0.list_as(&format!("{}/events", issue_path(id))) {
            Err(ForgeError::NotFound { .. } | ForgeError::Refused { status: 403, .. }) => {
                return Ok(None);
            }
            events => events?,
        };
        let retargets = ["base_ref_changed", "automatic_base_change_succeeded"];
        Ok(events
            .iter()
            .filter(|it| retargets.contains(&it.event.as_str()))
            .map(|it| it.created_at)
            .max())
    }
}

impl GateApi for GitHub {
    /// Access is asked for by name, so the account need not be looked up.
    fn account_named(&self, login: &str) -> Result<Option<Account>> {
        Ok(Some(Account {
            id: 0,
            name: login.to_owned(),
            is_bot: false,
        }))
    }

    fn can_write(&self, project: &Project, account: &Account) -> Result<bool> {
        let path = format!(
            "{}/collaborators/{}/permission",
            repository(project),
            encoded(&account.name)
        );
        let Permission { permission } = self.0.get_as(&path)?;
        Ok(["admin", "maintain", "write"].contains(&permission.as_str()))
    }

    fn comments(&self, id: &PullId) -> Result<Vec<Comment>> {
        let mut timed = Vec::new();
        let lists = [
            ("issue", format!("{}/comments", issue_path(id))),
            ("line", format!("{}/comments", path(id))),
            ("review", format!("{}/reviews", path(id))),
        ];
        for (kind, path) in lists {
            for posted in self.0.list_as::<PostedComment>(&path)? {
                let comment = Comment {
                    id: format!("{kind}-{}", posted.id),
                    author: account(&posted.user),
                    text: posted.body.unwrap_or_default(),
                };
                timed.push((posted.submitted_at.or(posted.created_at), comment));
            }
        }
        timed.sort_by_key(|(at, _)| *at);
        Ok(timed.into_iter().map(|(_, comment)| comment).collect())
    }

    fn add_comment(&self, id: &PullId, text: &str) -> Result<()> {
        self.0.post(
            &format!("{}/comments", issue_path(id)),
            &json!({"body": text}),
        )?;
        Ok(())
    }

    fn approvals(&self, pull: &PullHeading, viewer: &str) -> Result<Approvals> {
        let mut approvals = Approvals::default();
        let mut of_head = Vec::new();
        for review in self.approving_reviews(&pull.id)? {
            let is_of_head = review.commit_id.as_ref() == Some(&pull.head);
            if is_same_account(viewer, &account(&review.user).name) {
                approvals.has_own = true;
                approvals.is_own_of_head = is_of_head;
            } else if is_of_head {
                of_head.push(review);
            }
        }
        if of_head.is_empty() {
            return Ok(approvals);
        }
        let retargeted_at = self.last_retarget(&pull.id)?;
        for review in of_head {
            let scope = match (review.submitted_at, retargeted_at) {
                (Some(given), Some(retargeted)) if given < retargeted => continue,
                (Some(given), Some(retargeted)) if given > retargeted => {
                    ApprovalScope::HeadAndTarget
                }
                _ => ApprovalScope::Head,
            };
            approvals.others.push(Approval {
                id: review.id.to_string(),
                by: account(&review.user),
                scope,
            });
        }
        Ok(approvals)
    }

    fn approve(&self, pull: &PullHeading, text: &str, is_still_right: LastCheck) -> Result<()> {
        let review =
            json!({"event": "APPROVE", "commit_id": pull.head, "body": text, "comments": []});
        self.0.post_if(
            &format!("{}/reviews", path(&pull.id)),
            &review,
            is_still_right,
        )?;
        Ok(())
    }

    /// A dismissal leaves no objection behind, but a protected branch may forbid it. Then changes
    /// are requested.
    fn withdraw_approval(&self, pull: &PullHeading, viewer: &str, text: &str) -> Result<()> {
        let reviews = format!("{}/reviews", path(&pull.id));
        let Some(own) = self.own_approval(&pull.id, viewer)? else {
            return Ok(());
        };
        match self.0.put(
            &format!("{reviews}/{}/dismissals", own.id),
            &json!({"message": text, "event": "DISMISS"}),
        ) {
            Ok(_) | Err(ForgeError::Refused { .. } | ForgeError::NotFound { .. }) => {}
            Err(error) => return Err(error),
        }
        if self.own_approval(&pull.id, viewer)?.is_some() {
            let text = format!(
                "{text} It may not dismiss its own review, so dismiss this one once the status passes."
            );
            self.0.post(
                &reviews,
                &json!({"event": "REQUEST_CHANGES", "body": text, "comments": []}),
            )?;
        }
        Ok(())
    }

    fn status_place(&self, _: &PullHeading) -> Result<String> {
        Ok(String::new())
    }

    fn set_status(
        &self,
        pull: &PullHeading,
        status: &CommitStatus,
        is_still_right: LastCheck,
    ) -> Result<bool> {
        let body = json!({"state": status.state, "context": STATUS_NAME, "description": status.description});
        let path = format!(
            "{}/statuses/{}",
            repository(&pull.id.project),
            encoded(&pull.head)
        );
        self.0.post_if(&path, &body, is_still_right)
    }

    fn recent_pipelines(&self, _: &Project) -> Result<Vec<Pipeline>> {
        Ok(Vec::new())
    }
}
