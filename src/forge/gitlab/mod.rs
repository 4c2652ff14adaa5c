//! GitLab, hosted or not. It calls a pull request a merge request, a comment a note, and a thread a
//! discussion.

mod auth;
mod conversation;
mod gate;
mod models;
mod review;
mod status;
mod threads;
mod webhook;

use serde_json::{Value, json};

use self::models::{Discussion, MergeRequest};
use super::api::{Forge, MAX_LINKED_ISSUES, PastComment, Reaction, RepositoryInfo, Reviews};
use super::http::{Cli, Client, Host, Notify, url_encode};
use super::json::milliseconds;
use super::platform::{Platform, WebhookEvent};
use super::posting::anchor::ForgeFile;
use super::posting::outgoing::OutgoingReview;
use super::posting::posted::PostedSummary;
use super::posting::rules::PostingRules;
use super::reference::parse_repository;
use super::{ForgeError, Result, is_same_account};
use crate::config::ForgeSettings;
use crate::model::{
    Check, ForgeKind, GeneralComment, LinkedIssue, Participant, Post, Project, Pull, PullId,
    PullSummary, Thread,
};

/// How many members of one group are asked for a review.
const MAX_REVIEWERS_PER_GROUP: usize = 10;

pub struct GitLabPlatform;

impl Platform for GitLabPlatform {
    fn connect(&self, host: Host, notify: Notify) -> Result<Box<dyn Forge>> {
        let client = Client::new(host, auth::add_headers, notify)?;
        Ok(Box::new(GitLab { client }))
    }

    fn public_host(&self) -> &'static str {
        auth::PUBLIC_HOST
    }

    fn host_variables(&self) -> &'static [&'static str] {
        auth::HOST_VARIABLES
    }

    fn default_api_url(&self, host: &str) -> String {
        format!("https://{host}/api/v4")
    }

    fn cli(&self) -> &'static Cli {
        &auth::CLI
    }

    fn token_variables(&self, host: &str, settings: &[ForgeSettings]) -> Vec<&'static str> {
        auth::token_variables(host, settings)
    }

    fn posting_rules(&self) -> &'static PostingRules {
        &review::POSTING_RULES
    }

    fn webhook_auth_header(&self) -> &'static str {
        webhook::TOKEN_HEADER
    }

    fn is_authentic_webhook(&self, secret: &str, header_value: &str, _body: &[u8]) -> bool {
        webhook::is_valid_token(secret, header_value)
    }

    fn parse_webhook(&self, payload: Value) -> serde_json::Result<WebhookEvent> {
        webhook::parse(payload)
    }
}

/// The API of one GitLab host.
struct GitLab {
    client: Client,
}

fn project_path(project: &Project) -> String {
    format!("projects/{}", url_encode(&project.repository))
}

/// The path to read a merge request from. Writes go to [`MergeRequest::write_path`].
fn merge_request_path(id: &PullId) -> String {
    format!("{}/merge_requests/{}", project_path(&id.project), id.number)
}

impl GitLab {
    fn project(&self, repository: String) -> Project {
        Project {
            forge: ForgeKind::Gitlab,
            host: self.client.host.name.clone(),
            repository,
        }
    }

    /// Converts `request` to a summary. If the project has moved, its new name is used instead of
    /// `requested`.
    fn pull_summary(&self, request: &MergeRequest, requested: &Project) -> PullSummary {
        let repository = request
            .repository()
            .unwrap_or_else(|| requested.repository.clone());
        request.pull_summary(&self.project(repository))
    }

    fn merge_request(&self, id: &PullId) -> Result<MergeRequest> {
        self.client.get(&merge_request_path(id))
    }

    fn write_path(&self, id: &PullId) -> Result<String> {
        Ok(self.merge_request(id)?.write_path())
    }

    fn discussions(&self, id: &PullId) -> Result<Vec<Discussion>> {
        self.client
            .list(&format!("{}/discussions", merge_request_path(id)))
    }

    /// The open merge requests on the whole host in which `viewer` has the role that `filter` names.
    fn open_requests_with(&self, filter: &str, viewer: &str) -> Result<Vec<PullSummary>> {
        let viewer = url_encode(viewer);
        let path = format!("merge_requests?scope=all&state=opened&{filter}={viewer}");
        let requests: Vec<MergeRequest> = self.client.list(&path)?;
        let summaries = requests.iter().filter_map(|request| {
            let project = self.project(request.repository()?);
            Some(request.pull_summary(&project))
        });
        Ok(summaries.collect())
    }

    fn users_named(&self, name: &str) -> Result<Vec<models::User>> {
        self.client
            .list(&format!("users?username={}", url_encode(name)))
    }
}

impl Forge for GitLab {
    fn viewer(&self) -> Result<String> {
        let user: models::User = self.client.get("user")?;
        if user.username.is_empty() {
            return Err(self.client.unexpected("no name for the token's account"));
        }
        Ok(user.username)
    }

    fn pull(&self, id: &PullId) -> Result<Pull> {
        let request = self.merge_request(id)?;
        let pull_summary = self.pull_summary(&request, &id.project);
        let size = request.size();
        let target = request.diff_refs.start_sha;
        let mut pull = Pull::without_details(
            pull_summary,
            request.description,
            request.source_branch,
            target,
        );
        pull.size = size;
        for name in &pull.summary.reviewers {
            Participant::entry(&mut pull.conversation.participants, name).is_requested = true;
        }
        Ok(pull)
    }

    fn issues(&self, pull: &Pull) -> Result<Vec<LinkedIssue>> {
        let id = &pull.summary.id;
        let project_id = self.merge_request(id)?.project_id;
        let issues: Vec<models::Issue> = self
            .client
            .list(&format!("{}/closes_issues", merge_request_path(id)))?;
        let linked = issues
            .into_iter()
            .filter(|issue| issue.project_id == Some(project_id) && !issue.confidential)
            .filter_map(|issue| {
                Some(LinkedIssue {
                    number: issue.iid?,
                    title: issue.title,
                    description: issue.description,
                })
            });
        Ok(linked.take(MAX_LINKED_ISSUES).collect())
    }

    fn checks(&self, pull: &Pull) -> Result<Vec<Check>> {
        let request = self.merge_request(&pull.summary.id)?;
        Ok(conversation::checks(&self.client, &request))
    }

    fn general_comments(&self, pull: &Pull) -> Result<Vec<GeneralComment>> {
        Ok(conversation::general_comments(
            self.discussions(&pull.summary.id)?,
        ))
    }

    fn reviews(&self, pull: &Pull) -> Result<Reviews> {
        conversation::reviews(&self.client, pull)
    }

    fn threads(&self, pull: &Pull) -> Result<Vec<Thread>> {
        Ok(self
            .discussions(&pull.summary.id)?
            .into_iter()
            .filter_map(|discussion| threads::from_discussion(discussion, &pull.summary.head))
            .collect())
    }

    fn recent_comments(&self, project: &Project, except: Option<u32>) -> Result<Vec<PastComment>> {
        threads::recent_comments(&self.client, project, except)
    }

    fn reactions(&self, pull: &Pull, post: &Post) -> Result<Vec<Reaction>> {
        let request = merge_request_path(&pull.summary.id);
        let path = format!("{request}/notes/{}/award_emoji", post.id);
        let awards: Vec<models::AwardEmoji> = self.client.list(&path)?;
        let with_marks = awards.iter().filter_map(|award| {
            Reaction::from_emoji(
                &award.name,
                award.user.account(),
                milliseconds(award.created_at),
            )
        });
        Ok(with_marks.collect())
    }

    fn repository(&self, project: &Project) -> Result<RepositoryInfo> {
        let details: models::ProjectDetails = self.client.get(&project_path(project))?;
        let parent = details.forked_from_project;
        Ok(RepositoryInfo {
            clone_url: details.http_url_to_repo,
            parent: parent.and_then(|parent| parse_repository(&parent.path_with_namespace)),
        })
    }

    fn head_ref(&self, id: &PullId) -> String {
        format!("refs/merge-requests/{}/head", id.number)
    }

    fn open_pulls(&self, project: &Project) -> Result<Vec<PullSummary>> {
        let path = format!("{}/merge_requests?state=opened", project_path(project));
        let requests: Vec<MergeRequest> = self.client.list(&path)?;
        Ok(requests
            .iter()
            .map(|request| self.pull_summary(request, project))
            .collect())
    }

    fn review_requests(&self, viewer: &str) -> Result<Vec<PullSummary>> {
        self.open_requests_with("reviewer_username", viewer)
    }

    fn followed_pulls(&self, viewer: &str) -> Result<Vec<PullSummary>> {
        self.open_requests_with("author_username", viewer)
    }

    fn files(&self, pull: &Pull) -> Result<Vec<ForgeFile>> {
        let path = format!("{}/diffs", merge_request_path(&pull.summary.id));
        let diffs: Vec<models::Diff> = self.client.list(&path)?;
        let files = diffs.into_iter().map(|diff| ForgeFile {
            // A collapsed file comes without its diff, and can still be commented on.
            can_use_local_hunks: !diff.too_large,
            ..ForgeFile::new(diff.new_path, diff.old_path, &diff.diff)
        });
        Ok(files.collect())
    }

    fn summaries(&self, pull: &Pull, viewer: &str) -> Result<Vec<PostedSummary>> {
        let summaries = self
            .discussions(&pull.summary.id)?
            .into_iter()
            .filter_map(|discussion| discussion.notes.into_iter().next())
            .filter(|note| {
                note.position.is_none() && is_same_account(&note.author.username, viewer)
            })
            .map(|note| PostedSummary {
                id: note.id,
                text: note.body,
                is_dismissed: false,
            });
        Ok(summaries.collect())
    }

    /// GitLab accepts only users as reviewers, so a group is expanded to its direct members.
    fn request_review(&self, id: &PullId, name: &str) -> Result<()> {
        let mut users = self.users_named(name)?;
        if users.is_empty() {
            users = self
                .client
                .list(&format!("groups/{}/members", url_encode(name)))?;
        }
        let request = self.merge_request(id)?;
        let mut reviewer_ids: Vec<u64> = request.reviewers.iter().map(|user| user.id).collect();
        let new_ids: Vec<u64> = users
            .iter()
            .map(|user| user.id)
            .filter(|id| !reviewer_ids.contains(id) && *id != request.author.id)
            .take(MAX_REVIEWERS_PER_GROUP)
            .collect();
        reviewer_ids.extend(new_ids);
        self.client.put(
            &request.write_path(),
            &json!({"reviewer_ids": reviewer_ids}),
        )
    }

    fn edit_summary(&self, pull: &Pull, id: u64, text: &str) -> Result<()> {
        let path = format!("{}/notes/{id}", self.write_path(&pull.summary.id)?);
        self.client.put(&path, &json!({"body": text}))
    }

    fn set_resolved(&self, pull: &Pull, thread: &Thread, is_resolved: bool) -> Result<()> {
        let request = self.write_path(&pull.summary.id)?;
        let path = format!("{request}/discussions/{}", url_encode(&thread.id));
        match self.client.put(&path, &json!({"resolved": is_resolved})) {
            Err(ForgeError::Refused {
                host, status: 403, ..
            }) => Err(ForgeError::CannotResolve {
                host,
                access: "the `api` scope, and the Developer role unless the merge request is yours",
            }),
            result => result,
        }
    }

    fn reply(&self, pull: &Pull, thread: &Thread, text: &str) -> Result<()> {
        let request = self.write_path(&pull.summary.id)?;
        let path = format!("{request}/discussions/{}/notes", url_encode(&thread.id));
        self.client.post(&path, &json!({"body": text}))
    }

    fn submit(&self, pull: &Pull, viewer: &str, outgoing: &mut OutgoingReview) -> Result<()> {
        review::submit(self, &pull.summary.id, viewer, outgoing)
    }
}
