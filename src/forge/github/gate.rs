//! GitHub's side of the gate: permissions, comments, approvals and commit statuses.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::json;

use super::models::{AnyComment, IssueEvent, Permission, Review, ReviewState};
use super::{GitHub, issue_path, pull_path, repository_path};
use crate::forge::api::{
    Approval, ApprovalScope, Approvals, Comment, GateApi, Pipeline, STATUS_NAME,
};
use crate::forge::http::{LastCheck, url_encode};
use crate::forge::{ForgeError, Result, is_same_account};
use crate::model::{Account, CommitStatus, Project, PullId, PullSummary};

/// The events that change the target branch of a pull request.
const RETARGET_EVENTS: [&str; 2] = ["base_ref_changed", "automatic_base_change_succeeded"];

impl GitHub {
    /// Returns the approvals that are their author's latest verdict. A later plain comment does not
    /// withdraw an approval.
    fn approving_reviews(&self, id: &PullId) -> Result<Vec<Review>> {
        let reviews: Vec<Review> = self.client.list(&format!("{}/reviews", pull_path(id)))?;
        let mut latest_verdicts = BTreeMap::new();
        for review in reviews {
            if !matches!(review.state, ReviewState::Commented | ReviewState::Pending) {
                latest_verdicts.insert(review.user.account().name, review);
            }
        }
        Ok(latest_verdicts
            .into_values()
            .filter(|review| review.state == ReviewState::Approved)
            .collect())
    }

    fn approval_by(&self, id: &PullId, viewer: &str) -> Result<Option<Review>> {
        Ok(self
            .approving_reviews(id)?
            .into_iter()
            .find(|review| is_same_account(viewer, &review.user.account().name)))
    }

    /// Returns when the target branch was last changed. None if it never was, or if the token may
    /// not read the events.
    fn last_retarget(&self, id: &PullId) -> Result<Option<Timestamp>> {
        let events: Vec<IssueEvent> = match self.client.list(&format!("{}/events", issue_path(id)))
        {
            Ok(events) => events,
            Err(ForgeError::NotFound { .. } | ForgeError::Refused { status: 403, .. }) => {
                return Ok(None);
            }
            Err(error) => return Err(error),
        };
        Ok(events
            .iter()
            .filter(|event| RETARGET_EVENTS.contains(&event.event.as_str()))
            .map(|event| event.created_at)
            .max())
    }
}

impl GateApi for GitHub {
    /// GitHub is asked for permissions by name, so the account need not be looked up.
    fn account_named(&self, login: &str) -> Result<Option<Account>> {
        Ok(Some(Account {
            id: 0,
            name: login.to_owned(),
            is_bot: false,
        }))
    }

    fn can_write(&self, project: &Project, account: &Account) -> Result<bool> {
        let login = url_encode(&account.name);
        let path = format!(
            "{}/collaborators/{login}/permission",
            repository_path(project)
        );
        let Permission { permission } = self.client.get(&path)?;
        Ok(["admin", "maintain", "write"].contains(&permission.as_str()))
    }

    fn comments(&self, id: &PullId) -> Result<Vec<Comment>> {
        let lists = [
            ("issue", format!("{}/comments", issue_path(id))),
            ("line", format!("{}/comments", pull_path(id))),
            ("review", format!("{}/reviews", pull_path(id))),
        ];
        let mut all = Vec::new();
        for (kind, path) in lists {
            for comment in self.client.list::<AnyComment>(&path)? {
                all.push((kind, comment));
            }
        }
        all.sort_by_key(|(_, comment)| comment.posted_at());
        let comments = all.into_iter().map(|(kind, comment)| Comment {
            id: format!("{kind}-{}", comment.id),
            author: comment.user.account(),
            text: comment.body,
        });
        Ok(comments.collect())
    }

    fn add_comment(&self, id: &PullId, text: &str) -> Result<()> {
        let path = format!("{}/comments", issue_path(id));
        self.client.post(&path, &json!({"body": text}))
    }

    fn approvals(&self, pull: &PullSummary, viewer: &str) -> Result<Approvals> {
        let mut approvals = Approvals::default();
        let mut reviews_of_head = Vec::new();
        for review in self.approving_reviews(&pull.id)? {
            let is_of_head = review.commit_id.as_ref() == Some(&pull.head);
            if is_same_account(viewer, &review.user.account().name) {
                approvals.has_viewer_approved = true;
                approvals.has_viewer_approved_head = is_of_head;
            } else if is_of_head {
                reviews_of_head.push(review);
            }
        }
        if reviews_of_head.is_empty() {
            return Ok(approvals);
        }
        let retargeted_at = self.last_retarget(&pull.id)?;
        for review in reviews_of_head {
            let scope = match (review.submitted_at, retargeted_at) {
                (Some(approved), Some(retargeted)) if approved < retargeted => continue,
                (Some(approved), Some(retargeted)) if approved > retargeted => {
                    ApprovalScope::HeadAndTarget
                }
                _ => ApprovalScope::Head,
            };
            approvals.others.push(Approval {
                id: review.id.to_string(),
                by: review.user.account(),
                scope,
            });
        }
        Ok(approvals)
    }

    fn approve(&self, pull: &PullSummary, text: &str, should_send: LastCheck) -> Result<()> {
        let path = format!("{}/reviews", pull_path(&pull.id));
        let review =
            json!({"event": "APPROVE", "commit_id": pull.head, "body": text, "comments": []});
        self.client.post_if(&path, &review, should_send)?;
        Ok(())
    }

    /// Dismisses our approval. If branch protection forbids that, requests changes instead, which
    /// also cancels the approval but leaves an objection behind.
    fn withdraw_approval(&self, pull: &PullSummary, viewer: &str, text: &str) -> Result<()> {
        let Some(approval) = self.approval_by(&pull.id, viewer)? else {
            return Ok(());
        };
        let reviews_path = format!("{}/reviews", pull_path(&pull.id));
        let dismissal_path = format!("{reviews_path}/{}/dismissals", approval.id);
        let dismissal = json!({"message": text, "event": "DISMISS"});
        match self.client.put(&dismissal_path, &dismissal) {
            Ok(()) | Err(ForgeError::Refused { .. } | ForgeError::NotFound { .. }) => {}
            Err(error) => return Err(error),
        }
        if self.approval_by(&pull.id, viewer)?.is_some() {
            let text = format!(
                "{text} It may not dismiss its own review, so dismiss this one once the status \
                 passes."
            );
            let review = json!({"event": "REQUEST_CHANGES", "body": text, "comments": []});
            self.client.post(&reviews_path, &review)?;
        }
        Ok(())
    }

    fn status_destination(&self, _: &PullSummary) -> Result<String> {
        Ok(String::new())
    }

    fn set_status(
        &self,
        pull: &PullSummary,
        status: &CommitStatus,
        should_send: LastCheck,
    ) -> Result<bool> {
        let repository = repository_path(&pull.id.project);
        let path = format!("{repository}/statuses/{}", url_encode(&pull.head));
        let body = json!({
            "state": status.state,
            "context": STATUS_NAME,
            "description": status.description,
        });
        self.client.post_if(&path, &body, should_send)
    }

    fn recent_pipelines(&self, _: &Project) -> Result<Vec<Pipeline>> {
        Ok(Vec::new())
    }
}
