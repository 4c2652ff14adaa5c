//! GitHub and its Enterprise forms.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::anchor::{Anchor, ForgeFile, Line};
use super::client::Client;
use super::json::{Fields, encoded};
use super::posted::PostedSummary;
use super::posting::Outgoing;
use super::reference::repository_in;
use super::{About, Forge, ForgeError, Reaction, Result, graphql, is_same_account};
use crate::model::*;

const MOST_ISSUES: usize = 5;

pub struct GitHub(pub Client);

pub(super) fn repository(project: &Project) -> String {
    format!("repos/{}", project.repository)
}

pub(super) fn path(id: &PullId) -> String {
    format!("{}/pulls/{}", repository(&id.project), id.number)
}

pub(super) fn account(user: &Value) -> Account {
    Account {
        id: user.id("/id"),
        name: user["login"].as_str().unwrap_or("ghost").into(),
        is_bot: user["type"] == "Bot",
    }
}

/// Anyone who can read a repository can also open a pull request from a branch that is there. An
/// app has pushed its own.
fn may_be_from_stranger(pull: &Value) -> bool {
    // The head's repository is null once a fork has been deleted.
    let is_from_fork = pull["head"]
        .get("repo")
        .is_some_and(|own| own["full_name"] != pull["base"]["repo"]["full_name"]);
    let association = pull["author_association"].as_str();
    let is_outsider =
        association.is_some_and(|word| !["OWNER", "MEMBER", "COLLABORATOR"].contains(&word));
    is_from_fork || is_outsider && !account(&pull["user"]).is_bot
}

impl GitHub {
    /// `said` is a pull request, or the issue that a search gives for one. A repository that has
    /// moved says its new name.
    fn heading(&self, said: &Value, asked: Option<&Project>) -> Option<PullHeading> {
        let searched = || repository_in(said["repository_url"].as_str()?.split_once("/repos/")?.1);
        let repository = repository_in(&said.text("/base/repo/full_name"))
            .or_else(searched)
            .or(asked.map(|it| it.repository.clone()))?;
        let project = Project {
            forge: ForgeKind::Github,
            host: self.0.host.name.clone(),
            repository,
        };
        Some(PullHeading {
            id: project.pull(said.number("/number")?),
            url: said.text("/html_url"),
            title: said.text("/title"),
            author: account(&said["user"]).name,
            author_id: said.id("/user/id"),
            may_be_from_stranger: may_be_from_stranger(said),
            labels: said
                .items("/labels")
                .map(|label| label.text("/name"))
                .collect(),
            state: match (said["state"] == "open", said["merged_at"].is_string()) {
                (true, _) => PullState::Open,
                (_, true) => PullState::Merged,
                _ => PullState::Closed,
            },
            draft: said["draft"] == true,
            head: said.text("/head/sha"),
            target_branch: said.text("/base/ref"),
            reviewers: said
                .items("/requested_reviewers")
                .map(|user| account(user).name)
                .collect(),
            updated_at: said.time("/updated_at"),
        })
    }

    fn reviews_by(&self, pull: &Pull, viewer: &str) -> Result<Vec<Value>> {
        let mut reviews = self
            .0
            .list(&format!("{}/reviews", path(&pull.heading.id)), "")?;
        reviews.retain(|review| is_same_account(&review.text("/user/login"), viewer));
        Ok(reviews)
    }
}

impl Forge for GitHub {
    /// The token of an app or an Actions job is no user's, and is known only to GraphQL.
    fn viewer(&self) -> Result<String> {
        let name = match self.0.get("user") {
            Err(ForgeError::Refused { status: 403, .. }) => graphql::viewer(&self.0)?,
            user => user?.text("/login"),
        };
        Some(name)
            .filter(|name| !name.is_empty())
            .ok_or_else(|| self.0.unexpected("no name for the token's account"))
    }

    fn pull(&self, id: &PullId) -> Result<Pull> {
        let said = self.0.get(&path(id))?;
        let heading = self
            .heading(&said, Some(&id.project))
            .ok_or_else(|| self.0.unexpected("no pull request"))?;
        Ok(Pull::bare(
            heading,
            said.text("/body"),
            said.text("/head/ref"),
            said.text("/base/sha"),
        ))
    }

    /// Only this repository's: a description must not make us read, and pass on, what its author
    /// cannot.
    fn issues(&self, pull: &Pull) -> Result<Vec<LinkedIssue>> {
        static CLOSES: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +(?:([\w./-]*)#|https?://[^/\s]+/(\S+)/issues/)(\d+)").expect("the pattern is valid")
        });
        let project = &pull.heading.id.project;
        let is_here =
            |name: &str| name.is_empty() || name.eq_ignore_ascii_case(&project.repository);
        let named = CLOSES.captures_iter(&pull.description).filter(|found| {
            found
                .get(1)
                .or(found.get(2))
                .is_some_and(|name| is_here(name.as_str()))
        });
        let numbers: BTreeSet<u32> = named.filter_map(|found| found[3].parse().ok()).collect();
        let issue = |number| {
            let said = self
                .0
                .get(&format!("{}/issues/{number}", repository(project)))
                .ok()?;
            Some(LinkedIssue {
                number,
                title: said.text("/title"),
                description: said.text("/body"),
            })
        };
        Ok(numbers
            .into_iter()
            .take(MOST_ISSUES)
            .filter_map(issue)
            .collect())
    }

    fn checks(&self, pull: &Pull) -> Result<Vec<Check>> {
        let commit = format!(
            "{}/commits/{}",
            repository(&pull.heading.id.project),
            pull.heading.head
        );
        let (runs, statuses) = (
            self.0
                .list(&format!("{commit}/check-runs"), "/check_runs")?,
            self.0.list(&format!("{commit}/status"), "/statuses")?,
        );
        let named = runs
            .iter()
            .map(|run| (run.text("/name"), run.text("/conclusion")));
        let named = named.chain(
            statuses
                .iter()
                .map(|status| (status.text("/context"), status.text("/state"))),
        );
        let state = |word: &str| match word {
            "" | "pending" => CheckState::Running,
            "success" | "neutral" | "skipped" => CheckState::Passing,
            _ => CheckState::Failing,
        };
        Ok(named
            .map(|(name, word)| Check {
                name,
                state: state(&word),
            })
            .collect())
    }

    fn threads(&self, pull: &Pull) -> Result<Vec<Thread>> {
        let mut comments = self
            .0
            .list(&format!("{}/comments", path(&pull.heading.id)), "")?;
        comments.sort_by_key(|comment| comment.id("/id"));
        let can_ask = !comments.is_empty() && self.0.host.token.is_some();
        let known = if can_ask {
            graphql::threads(&self.0, &pull.heading.id)?
        } else {
            HashMap::new()
        };
        let mut threads = std::collections::BTreeMap::new();
        for comment in &comments {
            let first = comment["in_reply_to_id"]
                .as_u64()
                .unwrap_or(comment.id("/id"));
            let thread = threads.entry(first).or_insert_with(|| {
                let (place, attachment) = place(comment);
                match known.get(&first.to_string()) {
                    Some(known) => Thread {
                        id: known.id.clone(),
                        ..Thread::new(place, attachment, known.is_resolved)
                    },
                    None => Thread::new(place, attachment, false),
                }
            });
            let mut post = post(comment);
            let editor = known
                .get(&first.to_string())
                .and_then(|known| known.editor_of(post.id));
            post.is_edited_by_another =
                editor.is_some_and(|editor| !is_same_account(editor, &post.author.name));
            thread.posts.push(post);
        }
        Ok(threads.into_values().collect())
    }

    fn recent_comments(&self, project: &Project, but: Option<u32>) -> Result<Vec<(String, Post)>> {
        let page = self.0.get(&format!(
            "{}/pulls/comments?sort=created&direction=desc&per_page=100",
            repository(project)
        ))?;
        let is_elsewhere = |comment: &&Value| {
            but.is_none_or(|own| {
                !comment
                    .text("/pull_request_url")
                    .ends_with(&format!("/{own}"))
            })
        };
        Ok(page
            .items("")
            .filter(is_elsewhere)
            .map(|comment| (comment.text("/path"), post(comment)))
            .collect())
    }

    fn reactions(&self, pull: &Pull, post: &Post) -> Result<Vec<Reaction>> {
        let all = self.0.list(
            &format!(
                "{}/pulls/comments/{}/reactions",
                repository(&pull.heading.id.project),
                post.id
            ),
            "",
        )?;
        Ok(all
            .iter()
            .filter_map(|it| {
                Reaction::new(
                    &it.text("/content"),
                    account(&it["user"]),
                    it.time("/created_at"),
                )
            })
            .collect())
    }

    fn about(&self, project: &Project) -> Result<About> {
        let said = self.0.get(&repository(project))?;
        Ok(About {
            clone_url: said.text("/clone_url"),
            parent: repository_in(&said.text("/parent/full_name")),
        })
    }

    fn head_ref(&self, id: &PullId) -> String {
        format!("refs/pull/{}/head", id.number)
    }

    fn open_pulls(&self, project: &Project) -> Result<Vec<PullHeading>> {
        let pulls = self
            .0
            .list(&format!("{}/pulls?state=open", repository(project)), "")?;
        Ok(pulls
            .iter()
            .filter_map(|pull| self.heading(pull, Some(project)))
            .collect())
    }

    fn waiting_for(&self, _: &str) -> Result<Vec<PullHeading>> {
        let found = self.0.list(
            &format!(
                "search/issues?q={}",
                encoded("is:pr is:open review-requested:@me")
            ),
            "/items",
        )?;
        Ok(found
            .iter()
            .filter_map(|issue| self.heading(issue, None))
            .collect())
    }

    fn files(&self, pull: &Pull) -> Result<Vec<ForgeFile>> {
        let files = self
            .0
            .list(&format!("{}/files", path(&pull.heading.id)), "")?;
        Ok(files
            .iter()
            .map(|file| {
                ForgeFile::new(
                    file.text("/filename"),
                    file.text("/previous_filename"),
                    &file.text("/patch"),
                )
            })
            .collect())
    }

    fn summaries(&self, pull: &Pull, viewer: &str) -> Result<Vec<PostedSummary>> {
        let summary = |review: &Value| PostedSummary {
            id: review.id("/id"),
            text: review.text("/body"),
            is_dismissed: review["state"] == "DISMISSED",
        };
        Ok(self.reviews_by(pull, viewer)?.iter().map(summary).collect())
    }

    fn request_review(&self, id: &PullId, name: &str) -> Result<()> {
        let body = name.split_once('/').map_or_else(
            || json!({"reviewers": [name]}),
            |(_, team)| json!({"team_reviewers": [team]}),
        );
        self.0
            .post(&format!("{}/requested_reviewers", path(id)), &body)
            .map(drop)
    }

    fn rewrite_summary(&self, pull: &Pull, id: u64, text: &str) -> Result<()> {
        self.0
            .put(
                &format!("{}/reviews/{id}", path(&pull.heading.id)),
                &json!({"body": text}),
            )
            .map(drop)
    }

    fn set_resolved(&self, _: &Pull, thread: &Thread, is_resolved: bool) -> Result<()> {
        graphql::set_resolved(&self.0, &thread.id, is_resolved)
    }

    fn submit(&self, pull: &Pull, viewer: &str, review: &mut Outgoing) -> Result<()> {
        // There can be only one, and it is a person's draft, so it is neither sent nor deleted.
        if self
            .reviews_by(pull, viewer)?
            .iter()
            .any(|review| review["state"] == "PENDING")
        {
            return Err(ForgeError::PendingReview(pull.heading.id.clone()));
        }
        let mut names_commit = true;
        loop {
            let comments: Vec<Value> = review
                .on_lines()
                .map(|(_, anchor, body)| comment(anchor, body))
                .collect();
            let Some(body) = review.summary(!comments.is_empty()) else {
                return Ok(());
            };
            let event = review.verdict.to_string().to_uppercase().replace('-', "_");
            let mut request = json!({"event": event, "body": body, "comments": comments});
            if names_commit {
                request["commit_id"] = review.head.clone().into();
            }
            // A refusal rejects the whole review, and does not say which part it minds.
            match self
                .0
                .post(&format!("{}/reviews", path(&pull.heading.id)), &request)
            {
                Err(error) if !error.is_invalid() => return Err(error),
                Err(error)
                    if review.verdict != Verdict::Comment
                        && error.to_string().to_lowercase().contains("approve") =>
                {
                    review.only_comment(&error.to_string())
                }
                Err(error) if !comments.is_empty() => review.move_to_summary(None, &error),
                // A force-push has taken the commit out of the pull request.
                Err(_) if names_commit && review.head != pull.heading.head => names_commit = false,
                Err(error) => return Err(error),
                Ok(_) => break,
            }
        }
        review.confirm_summary();
        Ok(())
    }
}

fn post(comment: &Value) -> Post {
    Post {
        id: comment.id("/id"),
        author: account(&comment["user"]),
        text: comment.text("/body"),
        at: comment.time("/created_at"),
        may_have_reactions: comment.id("/reactions/total_count") > 0,
        is_edited_by_another: false,
    }
}

fn place(comment: &Value) -> (Place, Attachment) {
    let (attachment, prefix) = match comment.number("/line") {
        _ if comment["subject_type"] == "file" => (Attachment::File, ""),
        Some(_) => (Attachment::Lines, ""),
        None => (Attachment::Outdated, "original_"),
    };
    let line_end = comment.number(&format!("/{prefix}line")).unwrap_or(1);
    let start = comment
        .number(&format!("/{prefix}start_line"))
        .filter(|start| *start < line_end && comment["start_side"] == comment["side"]);
    let side = if comment["side"] == "LEFT" {
        Side::Old
    } else {
        Side::New
    };
    (
        Place {
            path: comment.text("/path"),
            side,
            line_start: start.unwrap_or(line_end),
            line_end,
        },
        attachment,
    )
}

fn comment(anchor: &Anchor, body: String) -> Value {
    let address = |line: &Line| {
        line.new
            .map_or(("LEFT", line.old), |new| ("RIGHT", Some(new)))
    };
    let (side, line) = address(&anchor.last);
    let mut comment = json!({"path": anchor.path, "body": body, "side": side, "line": line});
    if let Some((side, line)) = anchor
        .first
        .as_ref()
        .map(address)
        .filter(|(first, _)| *first == side)
    {
        (comment["start_side"], comment["start_line"]) = (side.into(), line.into());
    }
    comment
}
