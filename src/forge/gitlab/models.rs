//! The answers of GitLab's API, with only the fields that we read. `forge::json` explains which
//! fields may be missing.

use jiff::Timestamp;
use serde::Deserialize;

use crate::forge::json::{if_readable, milliseconds, nullable, or_default, positive_number, text};
use crate::forge::reference::parse_repository;
use crate::model::{Account, Project, PullSize, PullState, PullSummary};

/// A GitLab user. A deleted user can be `null`, which is read as the default.
#[derive(Default, Deserialize)]
pub struct User {
    #[serde(default, deserialize_with = "or_default")]
    pub id: u64,
    #[serde(default, deserialize_with = "text")]
    pub username: String,
    #[serde(default, deserialize_with = "or_default")]
    bot: bool,
}

impl User {
    pub fn account(&self) -> Account {
        let name = &self.username;
        // Access token accounts can only be recognised by name, such as `project_12_bot_ab3`.
        let is_access_token =
            (name.starts_with("project_") || name.starts_with("group_")) && name.contains("_bot");
        Account {
            id: self.id,
            name: name.clone(),
            is_bot: self.bot || is_access_token || name == "GitLabDuo",
        }
    }
}

#[derive(Deserialize)]
pub struct Member {
    pub access_level: u64,
    pub state: Option<String>,
}

#[derive(Deserialize)]
pub struct ProjectDetails {
    #[serde(default, deserialize_with = "text")]
    pub http_url_to_repo: String,
    pub forked_from_project: Option<ProjectName>,
}

#[derive(Deserialize)]
pub struct ProjectName {
    pub path_with_namespace: String,
}

#[derive(Deserialize)]
pub struct MergeRequest {
    /// The merge request's number within its project.
    iid: u32,
    pub project_id: u64,
    target_branch: String,
    /// The head commit. It is `null` while there is no diff, and one such merge request must not
    /// make a whole list unreadable. So a missing head is an error only in `Connection::pull`.
    #[serde(default, deserialize_with = "text")]
    sha: String,
    target_project_id: Option<u64>,
    /// The source project. `Some(None)` means that it was a fork which has been deleted.
    #[serde(default, deserialize_with = "nullable")]
    source_project_id: Option<Option<u64>>,
    pub source_branch: String,
    #[serde(default, deserialize_with = "or_default")]
    references: References,
    #[serde(default, deserialize_with = "text")]
    web_url: String,
    title: String,
    #[serde(default, deserialize_with = "text")]
    pub description: String,
    #[serde(default, deserialize_with = "or_default")]
    pub author: User,
    #[serde(default, deserialize_with = "or_default")]
    pub reviewers: Vec<User>,
    #[serde(default, deserialize_with = "or_default")]
    labels: Vec<String>,
    state: String,
    #[serde(default, deserialize_with = "or_default")]
    draft: bool,
    updated_at: Option<Timestamp>,
    created_at: Option<Timestamp>,
    /// How many files change, such as "3" or "1000+". Missing in lists.
    #[serde(default, deserialize_with = "if_readable")]
    changes_count: Option<String>,
    /// The commits of the diff. Empty in lists, and just after the merge request was opened.
    #[serde(default, deserialize_with = "or_default")]
    pub diff_refs: DiffRefs,
    #[serde(default, deserialize_with = "or_default")]
    pub head_pipeline: PipelineStatus,
}

#[derive(Default, Deserialize)]
struct References {
    /// The full reference, such as `group/project!7`.
    #[serde(default, deserialize_with = "text")]
    full: String,
}

#[derive(Default, Deserialize)]
pub struct PipelineStatus {
    pub id: Option<u64>,
    /// The project that it runs in, which may be a fork.
    pub project_id: Option<u64>,
    /// Empty if there is no pipeline.
    #[serde(default, deserialize_with = "text")]
    pub status: String,
}

/// A job of a pipeline, or one that starts another pipeline.
#[derive(Deserialize)]
pub struct Job {
    pub name: String,
    pub status: String,
    #[serde(default, deserialize_with = "or_default")]
    pub allow_failure: bool,
}

/// Someone who has been asked for a review.
#[derive(Deserialize)]
pub struct Reviewer {
    #[serde(default, deserialize_with = "or_default")]
    pub user: User,
    /// Such as "unreviewed", "reviewed" or "requested_changes".
    #[serde(default, deserialize_with = "text")]
    pub state: String,
}

impl MergeRequest {
    /// Returns the current name of the target project.
    pub fn repository(&self) -> Option<String> {
        let (name, _) = self.references.full.split_once('!')?;
        parse_repository(name)
    }

    /// Returns the API path for writes. It uses the project's id, because a project that has moved
    /// does not accept writes under its old name.
    pub fn write_path(&self) -> String {
        format!("projects/{}/merge_requests/{}", self.project_id, self.iid)
    }

    pub fn pull_summary(&self, project: &Project) -> PullSummary {
        PullSummary {
            id: project.pull(self.iid),
            url: self.web_url.clone(),
            title: self.title.clone(),
            author: self.author.username.clone(),
            author_id: self.author.id,
            may_be_from_stranger: self.is_from_fork(),
            labels: self.labels.clone(),
            // The other states are "opened" and "locked".
            state: self.state.parse().unwrap_or(PullState::Open),
            draft: self.draft,
            head: self.sha.clone(),
            target_branch: self.target_branch.clone(),
            reviewers: self
                .reviewers
                .iter()
                .map(|user| user.username.clone())
                .collect(),
            updated_at: milliseconds(self.updated_at),
            created_at: self.created_at.map(Timestamp::as_millisecond),
        }
    }

    pub fn size(&self) -> PullSize {
        let count = self.changes_count.as_deref().unwrap_or_default();
        PullSize {
            files: count.trim_end_matches('+').parse().ok(),
            ..PullSize::default()
        }
    }

    fn is_from_fork(&self) -> bool {
        let target = self.target_project_id.unwrap_or(self.project_id);
        self.source_project_id
            .is_some_and(|source| source != Some(target))
    }
}

/// The fields of a merge request that tell whether its comments are worth reading.
#[derive(Deserialize)]
pub struct MergedRequest {
    pub iid: u32,
    pub user_notes_count: Option<u64>,
}

/// The fields of a merge request that decide where a commit status goes. They are required here,
/// since a status in the wrong place gates nothing.
#[derive(Deserialize)]
pub struct MergeRequestCi {
    pub project_id: u64,
    /// The source project. None if it was a fork that has been deleted.
    pub source_project_id: Option<u64>,
    pub source_branch: String,
    pub head_pipeline: Option<HeadPipeline>,
}

#[derive(Deserialize)]
pub struct HeadPipeline {
    pub id: u64,
    pub project_id: u64,
    pub sha: String,
    #[serde(rename = "ref")]
    pub ref_name: String,
}

/// A pipeline in the list of a project.
#[derive(Deserialize)]
pub struct ListedPipeline {
    pub id: u64,
    #[serde(default, deserialize_with = "text")]
    pub sha: String,
    #[serde(rename = "ref", default, deserialize_with = "text")]
    pub ref_name: String,
}

#[derive(Deserialize)]
pub struct Commit {
    pub parent_ids: Vec<String>,
}

/// A commit status.
#[derive(Deserialize)]
pub struct Status {
    pub status: String,
    pub description: Option<String>,
}

/// The three commits by which GitLab knows a diff.
#[derive(Clone, Default, Deserialize)]
pub struct DiffRefs {
    /// The merge base.
    #[serde(default, deserialize_with = "text")]
    pub base_sha: String,
    /// The commit of the target branch.
    #[serde(default, deserialize_with = "text")]
    pub start_sha: String,
    #[serde(default, deserialize_with = "text")]
    pub head_sha: String,
}

/// One version of a merge request's diff. A push makes a new one, and so does a change of the
/// target branch.
#[derive(Deserialize)]
pub struct Version {
    #[serde(default, deserialize_with = "text")]
    base_commit_sha: String,
    #[serde(default, deserialize_with = "text")]
    start_commit_sha: String,
    #[serde(default, deserialize_with = "text")]
    pub head_commit_sha: String,
    pub created_at: Option<Timestamp>,
}

impl Version {
    pub fn into_diff_refs(self) -> DiffRefs {
        DiffRefs {
            base_sha: self.base_commit_sha,
            start_sha: self.start_commit_sha,
            head_sha: self.head_commit_sha,
        }
    }
}

/// One file of a merge request's diff.
#[derive(Deserialize)]
pub struct Diff {
    pub old_path: String,
    pub new_path: String,
    #[serde(default, deserialize_with = "text")]
    pub diff: String,
    #[serde(default, deserialize_with = "or_default")]
    pub too_large: bool,
}

/// An issue that a merge request closes. One in an external tracker has no number or project.
#[derive(Deserialize)]
pub struct Issue {
    #[serde(default, deserialize_with = "positive_number")]
    pub iid: Option<u32>,
    pub project_id: Option<u64>,
    #[serde(default, deserialize_with = "or_default")]
    pub confidential: bool,
    #[serde(default, deserialize_with = "text")]
    pub title: String,
    #[serde(default, deserialize_with = "text")]
    pub description: String,
}

#[derive(Deserialize)]
pub struct Discussion {
    pub id: String,
    /// Whether it is a single comment, which nobody can resolve.
    individual_note: Option<bool>,
    pub notes: Vec<Note>,
}

impl Discussion {
    /// Whether it is a thread, on the diff or on the whole merge request. Threads are stored with a
    /// run, so an internal one is read as plain comments.
    pub fn is_thread(&self) -> bool {
        self.notes.first().is_some_and(|first| {
            first.position.is_some() || (self.individual_note == Some(false) && !first.internal)
        })
    }
}

#[derive(Deserialize)]
pub struct Note {
    pub id: u64,
    #[serde(default, deserialize_with = "or_default")]
    pub author: User,
    #[serde(default, deserialize_with = "text")]
    pub body: String,
    pub created_at: Option<Timestamp>,
    /// Whether GitLab generated the note to record an event.
    #[serde(default, deserialize_with = "or_default")]
    pub system: bool,
    #[serde(default, deserialize_with = "or_default")]
    pub resolved: bool,
    pub resolvable: Option<bool>,
    /// Whether only the project's members may read it.
    #[serde(default, deserialize_with = "or_default")]
    internal: bool,
    /// The note's place in the diff. None for a note on the whole merge request.
    pub position: Option<Position>,
}

/// A discussion on an earlier merge request. It is only used as context, so every field is
/// optional.
#[derive(Deserialize)]
pub struct PastDiscussion {
    #[serde(default, deserialize_with = "or_default")]
    pub notes: Vec<PastNote>,
}

#[derive(Deserialize)]
pub struct PastNote {
    #[serde(default, deserialize_with = "or_default")]
    pub id: u64,
    #[serde(default, deserialize_with = "or_default")]
    pub author: User,
    #[serde(default, deserialize_with = "text")]
    pub body: String,
    pub created_at: Option<Timestamp>,
    #[serde(default, deserialize_with = "or_default")]
    pub system: bool,
    #[serde(default, deserialize_with = "or_default")]
    pub position: Position,
}

/// Where a note is in the diff. One on a whole file has no line numbers.
#[derive(Default, Deserialize)]
pub struct Position {
    #[serde(default, deserialize_with = "text")]
    pub head_sha: String,
    #[serde(default, deserialize_with = "text")]
    pub new_path: String,
    #[serde(default, deserialize_with = "positive_number")]
    pub old_line: Option<u32>,
    #[serde(default, deserialize_with = "positive_number")]
    pub new_line: Option<u32>,
    #[serde(default, deserialize_with = "or_default")]
    pub line_range: LineRange,
}

#[derive(Default, Deserialize)]
pub struct LineRange {
    #[serde(default, deserialize_with = "or_default")]
    pub start: RangeStart,
}

#[derive(Default, Deserialize)]
pub struct RangeStart {
    #[serde(default, deserialize_with = "positive_number")]
    pub old_line: Option<u32>,
    #[serde(default, deserialize_with = "positive_number")]
    pub new_line: Option<u32>,
}

/// A reaction to a note.
#[derive(Deserialize)]
pub struct AwardEmoji {
    pub name: String,
    #[serde(default, deserialize_with = "or_default")]
    pub user: User,
    pub created_at: Option<Timestamp>,
}

#[derive(Deserialize)]
pub struct ApprovalState {
    #[serde(default, deserialize_with = "or_default")]
    pub approved_by: Vec<Approver>,
}

#[derive(Deserialize)]
pub struct Approver {
    #[serde(default, deserialize_with = "or_default")]
    pub user: User,
    /// When the approval was given. Older servers omit this.
    pub approved_at: Option<Timestamp>,
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::ForgeKind;

    fn minimal_request() -> Value {
        json!({
            "iid": 7,
            "project_id": 5,
            "title": "Simplify",
            "state": "opened",
            "source_branch": "feature",
            "target_branch": "main",
        })
    }

    fn pull_summary(request: Value) -> serde_json::Result<PullSummary> {
        let project = Project {
            forge: ForgeKind::Gitlab,
            host: "example.test".into(),
            repository: "a/b".into(),
        };
        Ok(serde_json::from_value::<MergeRequest>(request)?.pull_summary(&project))
    }

    #[test]
    fn optional_fields_may_be_missing_or_null() {
        let mut request = minimal_request();
        let without_fields = pull_summary(request.clone()).unwrap();
        for field in [
            "sha",
            "description",
            "author",
            "reviewers",
            "diff_refs",
            "head_pipeline",
        ] {
            request[field] = Value::Null;
        }
        assert_eq!(pull_summary(request).unwrap(), without_fields);
    }

    #[test]
    fn the_number_the_project_the_state_and_the_target_branch_are_required() {
        for field in ["iid", "project_id", "state", "target_branch"] {
            let mut request = minimal_request();
            request[field] = Value::Null;
            assert!(pull_summary(request).is_err(), "{field}");
        }
    }

    #[test]
    fn a_deleted_fork_is_still_a_fork() {
        let mut request = minimal_request();
        request["source_project_id"] = json!(5);
        assert!(!pull_summary(request.clone()).unwrap().may_be_from_stranger);
        request["source_project_id"] = Value::Null;
        assert!(pull_summary(request).unwrap().may_be_from_stranger);
    }
}
