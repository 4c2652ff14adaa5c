//! GitHub and its Enterprise forms.

mod auth;
mod conversation;
mod gate;
mod graphql;
mod models;
mod review;
mod threads;
mod webhook;

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde_json::{Value, json};

pub use auth::installation_token;

use super::api::{Forge, MAX_LINKED_ISSUES, PastComment, Reaction, RepositoryInfo, Reviews};
use super::http::{Cli, Client, Host, Notify, url_encode};
use super::json::milliseconds;
use super::platform::{Platform, WebhookEvent};
use super::posting::anchor::ForgeFile;
use super::posting::outgoing::OutgoingReview;
use super::posting::posted::PostedSummary;
use super::posting::rules::PostingRules;
use super::reference::parse_repository;
use super::{ForgeError, Result};
use crate::config::ForgeSettings;
use crate::model::{
    Check, CheckState, ForgeKind, GeneralComment, LinkedIssue, Participant, Post, Project, Pull,
    PullId, PullSummary, Thread,
};

pub struct GitHubPlatform;

impl Platform for GitHubPlatform {
    fn connect(&self, host: Host, notify: Notify) -> Result<Box<dyn Forge>> {
        let client = Client::new(host, auth::add_headers, notify)?;
        Ok(Box::new(GitHub {
            client,
            thread_details: threads::DetailsCache::default(),
        }))
    }

    fn public_host(&self) -> &'static str {
        auth::PUBLIC_HOST
    }

    fn is_vendor_host(&self, host: &str) -> bool {
        auth::is_run_by_github(host)
    }

    fn host_variables(&self) -> &'static [&'static str] {
        &["GH_HOST", "GITHUB_SERVER_URL"]
    }

    fn default_api_url(&self, host: &str) -> String {
        if self.is_vendor_host(host) {
            format!("https://api.{host}")
        } else {
            format!("https://{host}/api/v3")
        }
    }

    fn cli(&self) -> &'static Cli {
        &auth::CLI
    }

    fn token_variables(&self, host: &str, _: &[ForgeSettings]) -> Vec<&'static str> {
        auth::token_variables(host)
    }

    fn posting_rules(&self) -> &'static PostingRules {
        &review::POSTING_RULES
    }

    fn webhook_auth_header(&self) -> &'static str {
        webhook::SIGNATURE_HEADER
    }

    fn is_authentic_webhook(&self, secret: &str, header_value: &str, body: &[u8]) -> bool {
        webhook::is_valid_signature(secret, header_value, body)
    }

    fn parse_webhook(&self, payload: Value) -> serde_json::Result<WebhookEvent> {
        webhook::parse(payload)
    }
}

/// The API of one GitHub host.
struct GitHub {
    client: Client,
    thread_details: threads::DetailsCache,
}

fn repository_path(project: &Project) -> String {
    format!("repos/{}", project.repository)
}

fn pull_path(id: &PullId) -> String {
    format!("{}/pulls/{}", repository_path(&id.project), id.number)
}

/// Returns the API path of a pull request as an issue. GitHub keeps its events and its general
/// comments there.
fn issue_path(id: &PullId) -> String {
    format!("{}/issues/{}", repository_path(&id.project), id.number)
}

impl GitHub {
    fn project(&self, repository: String) -> Project {
        Project {
            forge: ForgeKind::Github,
            host: self.client.host.name.clone(),
            repository,
        }
    }

    /// Converts `pull` to a summary. If the repository has moved, its new name is used instead of
    /// `requested`.
    fn pull_summary(&self, pull: &models::PullRequest, requested: &Project) -> PullSummary {
        let repository = pull
            .repository()
            .unwrap_or_else(|| requested.repository.clone());
        pull.pull_summary(&self.project(repository))
    }

    fn search_open_pulls(&self, qualifier: &str) -> Result<Vec<PullSummary>> {
        let query = url_encode(&format!("is:pr is:open {qualifier}"));
        let results: Vec<models::SearchResult> = self
            .client
            .list_field(&format!("search/issues?q={query}"), "items")?;
        let summaries = results.iter().filter_map(|result| {
            let project = self.project(result.repository()?);
            Some(result.summary.pull_summary(&project))
        });
        Ok(summaries.collect())
    }
}

impl Forge for GitHub {
    fn viewer(&self) -> Result<String> {
        let name = match self.client.get::<models::User>("user") {
            Ok(user) => user.login.unwrap_or_default(),
            // An app's or an Actions job's token belongs to no user. Only GraphQL knows its name.
            Err(ForgeError::Refused { status: 403, .. }) => graphql::viewer(&self.client)?,
            Err(error) => return Err(error),
        };
        if name.is_empty() {
            return Err(self.client.unexpected("no name for the token's account"));
        }
        Ok(name)
    }

    fn pull(&self, id: &PullId) -> Result<Pull> {
        let sent: models::PullRequest = self.client.get(&pull_path(id))?;
        let summary = self.pull_summary(&sent, &id.project);
        let size = sent.size();
        let mut requested = summary.reviewers.clone();
        for team in &sent.requested_teams {
            requested.push(format!("team {}", team.slug));
        }

        let mut pull = Pull::without_details(summary, sent.body, sent.head.branch, sent.base.sha);
        pull.size = size;
        for name in &requested {
            Participant::entry(&mut pull.conversation.participants, name).is_requested = true;
        }
        Ok(pull)
    }

    fn issues(&self, pull: &Pull) -> Result<Vec<LinkedIssue>> {
        let project = &pull.summary.id.project;
        let numbers = closed_issue_numbers(&pull.description, &project.repository);
        let mut issues = Vec::new();
        for number in numbers.into_iter().take(MAX_LINKED_ISSUES) {
            let path = format!("{}/issues/{number}", repository_path(project));
            match self.client.get::<models::Issue>(&path) {
                Ok(issue) => issues.push(LinkedIssue {
                    number,
                    title: issue.title,
                    description: issue.body,
                }),
                Err(error) => tracing::debug!(number, %error, "cannot read a linked issue"),
            }
        }
        Ok(issues)
    }

    fn checks(&self, pull: &Pull) -> Result<Vec<Check>> {
        let repository = repository_path(&pull.summary.id.project);
        let commit = format!("{repository}/commits/{}", pull.summary.head);
        let runs: Vec<models::CheckRun> = self
            .client
            .list_field(&format!("{commit}/check-runs"), "check_runs")?;
        let statuses: Vec<models::Status> = self
            .client
            .list_field(&format!("{commit}/status"), "statuses")?;
        let runs = runs.into_iter().map(|run| check(run.name, &run.conclusion));
        let statuses = statuses
            .into_iter()
            .map(|status| check(status.context, &status.state));
        Ok(runs.chain(statuses).collect())
    }

    fn threads(&self, pull: &Pull) -> Result<Vec<Thread>> {
        threads::list(
            &self.client,
            &pull.summary.id,
            &self.thread_details,
            Duration::ZERO,
        )
    }

    fn poll_threads(&self, pull: &Pull) -> Result<Vec<Thread>> {
        let max_age = threads::MAX_POLLED_AGE;
        threads::list(
            &self.client,
            &pull.summary.id,
            &self.thread_details,
            max_age,
        )
    }

    fn general_comments(&self, pull: &Pull) -> Result<Vec<GeneralComment>> {
        conversation::general_comments(&self.client, &pull.summary.id)
    }

    fn reviews(&self, pull: &Pull) -> Result<Reviews> {
        conversation::reviews(&self.client, pull)
    }

    fn recent_comments(&self, project: &Project, except: Option<u32>) -> Result<Vec<PastComment>> {
        threads::recent_comments(&self.client, project, except)
    }

    fn reactions(&self, pull: &Pull, post: &Post) -> Result<Vec<Reaction>> {
        let repository = repository_path(&pull.summary.id.project);
        let path = format!("{repository}/pulls/comments/{}/reactions", post.id);
        let reactions: Vec<models::Reaction> = self.client.list(&path)?;
        let with_marks = reactions.iter().filter_map(|reaction| {
            let created_at = milliseconds(reaction.created_at);
            Reaction::from_emoji(&reaction.content, reaction.user.account(), created_at)
        });
        Ok(with_marks.collect())
    }

    fn repository(&self, project: &Project) -> Result<RepositoryInfo> {
        let repository: models::Repository = self.client.get(&repository_path(project))?;
        Ok(RepositoryInfo {
            clone_url: repository.clone_url,
            parent: repository
                .parent
                .and_then(|parent| parse_repository(&parent.full_name)),
        })
    }

    fn head_ref(&self, id: &PullId) -> String {
        format!("refs/pull/{}/head", id.number)
    }

    fn open_pulls(&self, project: &Project) -> Result<Vec<PullSummary>> {
        let path = format!("{}/pulls?state=open", repository_path(project));
        let pulls: Vec<models::PullRequest> = self.client.list(&path)?;
        Ok(pulls
            .iter()
            .map(|pull| self.pull_summary(pull, project))
            .collect())
    }

    fn review_requests(&self, _viewer: &str) -> Result<Vec<PullSummary>> {
        self.search_open_pulls("review-requested:@me")
    }

    fn followed_pulls(&self, _viewer: &str) -> Result<Vec<PullSummary>> {
        let mut pulls = self.search_open_pulls("reviewed-by:@me")?;
        pulls.extend(self.search_open_pulls("author:@me")?);
        Ok(pulls)
    }

    fn files(&self, pull: &Pull) -> Result<Vec<ForgeFile>> {
        let path = format!("{}/files", pull_path(&pull.summary.id));
        let files: Vec<models::File> = self.client.list(&path)?;
        Ok(files
            .into_iter()
            .map(|file| ForgeFile::new(file.filename, file.previous_filename, &file.patch))
            .collect())
    }

    fn summaries(&self, pull: &Pull, viewer: &str) -> Result<Vec<PostedSummary>> {
        let reviews = review::list_by(&self.client, &pull.summary.id, viewer)?;
        let summaries = reviews.into_iter().map(|review| PostedSummary {
            id: review.id,
            text: review.body,
            is_dismissed: review.state == models::ReviewState::Dismissed,
        });
        Ok(summaries.collect())
    }

    fn request_review(&self, id: &PullId, name: &str) -> Result<()> {
        let body = match name.split_once('/') {
            Some((_organisation, team)) => json!({"team_reviewers": [team]}),
            None => json!({"reviewers": [name]}),
        };
        self.client
            .post(&format!("{}/requested_reviewers", pull_path(id)), &body)
    }

    fn edit_summary(&self, pull: &Pull, id: u64, text: &str) -> Result<()> {
        let path = format!("{}/reviews/{id}", pull_path(&pull.summary.id));
        self.client.put(&path, &json!({"body": text}))
    }

    fn set_resolved(&self, _: &Pull, thread: &Thread, is_resolved: bool) -> Result<()> {
        graphql::set_resolved(&self.client, &thread.id, is_resolved)
    }

    fn reply(&self, pull: &Pull, thread: &Thread, text: &str) -> Result<()> {
        review::reply(&self.client, &pull.summary.id, thread, text)
    }

    fn check_can_post(&self, pull: &Pull, viewer: &str) -> Result<()> {
        review::check_none_is_pending(&self.client, &pull.summary.id, viewer)
    }

    fn submit(&self, pull: &Pull, _viewer: &str, outgoing: &mut OutgoingReview) -> Result<()> {
        review::submit(&self.client, &pull.summary, outgoing)
    }
}

/// The issues of `repository` that a description closes, with words such as "Fixes #3".
fn closed_issue_numbers(description: &str, repository: &str) -> BTreeSet<u32> {
    static CLOSES: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = concat!(
            r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +",
            r"(?:(?<name>[\w./-]*)#|https?://[^/\s]+/(?<name_in_url>\S+)/issues/)",
            r"(?<number>\d+)",
        );
        Regex::new(pattern).expect("the pattern is valid")
    });
    let mut numbers = BTreeSet::new();
    for captures in CLOSES.captures_iter(description) {
        if let Some(name) = captures.name("name").or(captures.name("name_in_url"))
            && (name.is_empty() || name.as_str().eq_ignore_ascii_case(repository))
            && let Ok(number) = captures["number"].parse()
        {
            numbers.insert(number);
        }
    }
    numbers
}

/// Reads the conclusion of a check run, which is empty while it runs, or the state of a status.
fn check(name: String, result: &str) -> Check {
    let state = match result {
        "" | "pending" => CheckState::Running,
        "success" | "neutral" | "skipped" => CheckState::Passing,
        _ => CheckState::Failing,
    };
    let detail = match result {
        "" | "pending" | "success" | "failure" => String::new(),
        other => other.replace('_', " "),
    };
    Check {
        name,
        state,
        detail,
    }
}
