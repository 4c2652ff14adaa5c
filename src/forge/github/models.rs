//! The answers of GitHub's REST API, with only the fields that we read. `forge::json` explains
//! which fields may be missing.

use jiff::Timestamp;
use serde::Deserialize;

use crate::forge::json::{milliseconds, nullable, or_default, positive_number, text};
use crate::forge::reference::parse_repository;
use crate::model::{Account, Project, PullSize, PullState, PullSummary};

/// A GitHub user. A deleted user is `null`, which is read as the default.
#[derive(Default, Deserialize)]
pub struct User {
    #[serde(default, deserialize_with = "or_default")]
    id: u64,
    pub login: Option<String>,
    #[serde(rename = "type", default, deserialize_with = "text")]
    kind: String,
}

impl User {
    pub fn account(&self) -> Account {
        Account {
            id: self.id,
            // "ghost" is what GitHub's own pages call a deleted user.
            name: self.login.as_deref().unwrap_or("ghost").into(),
            is_bot: self.kind == "Bot",
        }
    }
}

#[derive(Deserialize)]
pub struct Repository {
    #[serde(default, deserialize_with = "text")]
    pub clone_url: String,
    pub parent: Option<RepositoryName>,
}

#[derive(Deserialize, PartialEq)]
pub struct RepositoryName {
    pub full_name: String,
}

/// The fields that a pull request has in a search result too.
#[derive(Deserialize)]
pub struct ListedPull {
    number: u32,
    #[serde(default, deserialize_with = "text")]
    html_url: String,
    title: String,
    #[serde(default, deserialize_with = "or_default")]
    user: User,
    author_association: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    labels: Vec<Label>,
    state: String,
    merged_at: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    draft: bool,
    #[serde(default, deserialize_with = "or_default")]
    requested_reviewers: Vec<Option<User>>,
    updated_at: Option<Timestamp>,
    created_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

impl ListedPull {
    /// Converts this to a summary whose head and target branch are left empty.
    pub fn pull_summary(&self, project: &Project) -> PullSummary {
        let author = self.user.account();
        let reviewers = self.requested_reviewers.iter().flatten();
        PullSummary {
            id: project.pull(self.number),
            url: self.html_url.clone(),
            title: self.title.clone(),
            author: author.name,
            author_id: author.id,
            // Anyone who can read a repository can open a pull request from a branch that is in it.
            // An app is the exception, since it has pushed the branch itself.
            may_be_from_stranger: self.is_by_outsider() && !author.is_bot,
            labels: self.labels.iter().map(|label| label.name.clone()).collect(),
            state: self.state(),
            draft: self.draft,
            head: String::new(),
            target_branch: String::new(),
            reviewers: reviewers.map(|user| user.account().name).collect(),
            updated_at: milliseconds(self.updated_at),
            created_at: self.created_at.map(Timestamp::as_millisecond),
        }
    }

    fn state(&self) -> PullState {
        if self.state == "open" {
            PullState::Open
        } else if self.merged_at.is_some() {
            PullState::Merged
        } else {
            PullState::Closed
        }
    }

    fn is_by_outsider(&self) -> bool {
        let association = self.author_association.as_deref();
        !matches!(
            association,
            None | Some("OWNER" | "MEMBER" | "COLLABORATOR")
        )
    }
}

#[derive(Deserialize)]
pub struct PullRequest {
    #[serde(flatten)]
    summary: ListedPull,
    #[serde(default, deserialize_with = "text")]
    pub body: String,
    pub head: Head,
    pub base: Base,
    #[serde(default, deserialize_with = "or_default")]
    pub requested_teams: Vec<Team>,
    /// The size is missing in lists.
    changed_files: Option<u32>,
    additions: Option<u32>,
    deletions: Option<u32>,
}

#[derive(Deserialize)]
pub struct Team {
    #[serde(default, deserialize_with = "text")]
    pub slug: String,
}

#[derive(Deserialize)]
pub struct Head {
    sha: String,
    #[serde(rename = "ref")]
    pub branch: String,
    /// The source repository. `Some(None)` means that it was a fork which has been deleted.
    #[serde(default, deserialize_with = "nullable")]
    repo: Option<Option<RepositoryName>>,
}

#[derive(Deserialize)]
pub struct Base {
    #[serde(default, deserialize_with = "text")]
    pub sha: String,
    #[serde(rename = "ref")]
    branch: String,
    repo: Option<RepositoryName>,
}

impl PullRequest {
    /// Returns the current name of the target repository.
    pub fn repository(&self) -> Option<String> {
        parse_repository(&self.base.repo.as_ref()?.full_name)
    }

    pub fn pull_summary(&self, project: &Project) -> PullSummary {
        let mut pull_summary = self.summary.pull_summary(project);
        pull_summary.head = self.head.sha.clone();
        pull_summary.target_branch = self.base.branch.clone();
        pull_summary.may_be_from_stranger |= self.is_from_fork();
        pull_summary
    }

    pub fn size(&self) -> PullSize {
        PullSize {
            files: self.changed_files,
            added: self.additions,
            removed: self.deletions,
        }
    }

    fn is_from_fork(&self) -> bool {
        self.head
            .repo
            .as_ref()
            .is_some_and(|source| *source != self.base.repo)
    }
}

/// A pull request as a search for issues gives it.
#[derive(Deserialize)]
pub struct SearchResult {
    #[serde(flatten)]
    pub summary: ListedPull,
    repository_url: String,
}

impl SearchResult {
    pub fn repository(&self) -> Option<String> {
        let (_, name) = self.repository_url.split_once("/repos/")?;
        parse_repository(name)
    }
}

#[derive(Deserialize)]
pub struct Issue {
    pub title: String,
    #[serde(default, deserialize_with = "text")]
    pub body: String,
}

/// An event on a pull request. Both fields are required, because overlooking an event could keep a
/// stale approval valid.
#[derive(Deserialize)]
pub struct IssueEvent {
    pub event: String,
    pub created_at: Timestamp,
}

#[derive(Deserialize)]
pub struct CheckRun {
    pub name: String,
    /// The check's result. Empty while the check is running.
    #[serde(default, deserialize_with = "text")]
    pub conclusion: String,
}

/// A commit status.
#[derive(Deserialize)]
pub struct Status {
    pub context: String,
    pub state: String,
}

/// One file of a pull request's diff.
#[derive(Deserialize)]
pub struct File {
    pub filename: String,
    /// Empty unless the file was renamed.
    #[serde(default, deserialize_with = "text")]
    pub previous_filename: String,
    /// Empty for a large or binary file.
    #[serde(default, deserialize_with = "text")]
    pub patch: String,
}

#[derive(Deserialize)]
pub struct Review {
    pub id: u64,
    pub state: ReviewState,
    #[serde(default, deserialize_with = "or_default")]
    pub user: User,
    #[serde(default, deserialize_with = "text")]
    pub body: String,
    pub commit_id: Option<String>,
    pub submitted_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ReviewState {
    Approved,
    ChangesRequested,
    Commented,
    Dismissed,
    Pending,
    #[serde(other)]
    Other,
}

/// A comment on lines of the diff, or on a file.
#[derive(Deserialize)]
pub struct ReviewComment {
    pub id: u64,
    /// The id of the thread's first comment. None for the first comment itself.
    pub in_reply_to_id: Option<u64>,
    #[serde(default, deserialize_with = "or_default")]
    pub user: User,
    #[serde(default, deserialize_with = "text")]
    pub body: String,
    pub created_at: Option<Timestamp>,
    #[serde(default, deserialize_with = "or_default")]
    pub reactions: ReactionCounts,
    pub path: String,
    #[serde(default, deserialize_with = "text")]
    pub diff_hunk: String,
    /// "line" or "file".
    #[serde(default, deserialize_with = "text")]
    pub subject_type: String,
    /// "LEFT" or "RIGHT".
    #[serde(default, deserialize_with = "text")]
    pub side: String,
    #[serde(default, deserialize_with = "text")]
    pub start_side: String,
    /// The last line. None once the lines have left the diff.
    #[serde(default, deserialize_with = "positive_number")]
    pub line: Option<u32>,
    #[serde(default, deserialize_with = "positive_number")]
    pub start_line: Option<u32>,
    /// The last line in the commit that the comment was made on.
    #[serde(default, deserialize_with = "positive_number")]
    pub original_line: Option<u32>,
    #[serde(default, deserialize_with = "positive_number")]
    pub original_start_line: Option<u32>,
}

#[derive(Default, Deserialize)]
pub struct ReactionCounts {
    #[serde(default, deserialize_with = "or_default")]
    pub total_count: u64,
}

/// A review comment in the list for a whole repository. It is only used as context, so every field
/// is optional.
#[derive(Deserialize)]
pub struct RepositoryComment {
    #[serde(default, deserialize_with = "or_default")]
    pub id: u64,
    #[serde(default, deserialize_with = "text")]
    pub pull_request_url: String,
    #[serde(default, deserialize_with = "text")]
    pub path: String,
    #[serde(default, deserialize_with = "or_default")]
    pub user: User,
    #[serde(default, deserialize_with = "text")]
    pub body: String,
    pub created_at: Option<Timestamp>,
}

/// The fields that general comments, review comments and reviews have in common.
#[derive(Deserialize)]
pub struct AnyComment {
    pub id: u64,
    #[serde(default, deserialize_with = "or_default")]
    pub user: User,
    #[serde(default, deserialize_with = "text")]
    pub body: String,
    created_at: Option<Timestamp>,
    /// Set only for reviews. A review can have both timestamps, so this cannot be a serde alias of
    /// `created_at`.
    submitted_at: Option<Timestamp>,
}

impl AnyComment {
    /// Returns when the comment became visible to others.
    pub fn posted_at(&self) -> Option<Timestamp> {
        self.submitted_at.or(self.created_at)
    }
}

#[derive(Deserialize)]
pub struct Reaction {
    /// The name of the emoji.
    pub content: String,
    #[serde(default, deserialize_with = "or_default")]
    pub user: User,
    pub created_at: Option<Timestamp>,
}

#[derive(Deserialize)]
pub struct Permission {
    /// GitHub reports the role `maintain` as `write`, and `triage` as `read`.
    pub permission: String,
}

/// The installation of an app in a repository.
#[derive(Deserialize)]
pub struct Installation {
    pub id: u64,
}

#[derive(Deserialize)]
pub struct AccessToken {
    pub token: String,
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::ForgeKind;

    fn minimal_pull() -> Value {
        json!({
            "number": 7,
            "title": "Simplify",
            "state": "open",
            "head": {"sha": "abc", "ref": "feature"},
            "base": {"ref": "main", "repo": {"full_name": "a/b"}},
        })
    }

    fn pull_summary(pull: Value) -> serde_json::Result<PullSummary> {
        let project = Project {
            forge: ForgeKind::Github,
            host: "example.test".into(),
            repository: "a/b".into(),
        };
        Ok(serde_json::from_value::<PullRequest>(pull)?.pull_summary(&project))
    }

    #[test]
    fn optional_fields_may_be_missing_or_null() {
        let mut pull = minimal_pull();
        let without_fields = pull_summary(pull.clone()).unwrap();
        for field in ["body", "user", "labels", "draft", "requested_reviewers"] {
            pull[field] = Value::Null;
        }
        assert_eq!(pull_summary(pull).unwrap(), without_fields);
        assert_eq!(without_fields.author, "ghost");
    }

    #[test]
    fn the_number_the_state_the_head_and_the_target_branch_are_required() {
        for pointer in ["/number", "/state", "/head/sha", "/base/ref"] {
            let mut pull = minimal_pull();
            *pull.pointer_mut(pointer).unwrap() = Value::Null;
            assert!(pull_summary(pull).is_err(), "{pointer}");
        }
    }

    #[test]
    fn a_review_with_both_times_is_posted_when_it_is_submitted() {
        let submitted_at = "2030-01-02T00:00:00Z";
        let review = json!({
            "id": 1,
            "state": "APPROVED",
            "created_at": "2030-01-01T00:00:00Z",
            "submitted_at": submitted_at,
        });
        let expected = Some(submitted_at.parse().unwrap());
        assert_eq!(
            AnyComment::deserialize(&review).unwrap().posted_at(),
            expected
        );
        assert_eq!(Review::deserialize(&review).unwrap().submitted_at, expected);
    }

    #[test]
    fn a_deleted_fork_is_still_a_fork() {
        let mut pull = minimal_pull();
        assert!(!pull_summary(pull.clone()).unwrap().may_be_from_stranger);
        pull["head"]["repo"] = json!({"full_name": "a/b"});
        assert!(!pull_summary(pull.clone()).unwrap().may_be_from_stranger);
        pull["head"]["repo"] = Value::Null;
        assert!(pull_summary(pull).unwrap().may_be_from_stranger);
    }
}
