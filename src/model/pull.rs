//! A pull or merge request with its checks, in one form for every forge.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::conversation::{Conversation, Thread};
use super::words;

words!(ForgeKind { Github, Gitlab });
words!(PullState {
    Open,
    Closed,
    Merged
});
words!(CheckState {
    Failing,
    Running,
    Passing
});
words!(
    /// The kind of a review that is posted to a forge. Not to be confused with a `Mark`, which is a
    /// person's judgement of one finding.
    Verdict { Comment, Approve, RequestChanges }
);

words!(
    /// The state of a commit status, from the best to the worst. `Error` is for an incomplete
    /// review.
    StatusState { Success, Pending, Error, Failure }
);

/// What the server tells the forge about a commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommitStatus {
    pub state: StatusState,
    pub description: String,
}

impl CommitStatus {
    pub fn new(state: StatusState, description: impl Into<String>) -> Self {
        Self {
            state,
            description: description.into(),
        }
    }
}

/// A repository on a forge.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Project {
    pub forge: ForgeKind,
    /// The host name in lower case, with the port unless that is the default.
    pub host: String,
    /// `owner/name`, with every group on GitLab.
    pub repository: String,
}

impl Project {
    /// The key of the project in the store, in whichever clone it is reviewed.
    pub fn key(&self) -> String {
        format!("{}/{}", self.host, self.repository.to_lowercase())
    }

    pub fn pull(&self, number: u32) -> PullId {
        PullId {
            project: self.clone(),
            number,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct PullId {
    #[serde(flatten)]
    pub project: Project,
    pub number: u32,
}

impl PullId {
    pub fn series(&self) -> String {
        format!("pull {}", self.number)
    }
}

impl std::fmt::Display for PullId {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let sign = if self.project.forge == ForgeKind::Github {
            '#'
        } else {
            '!'
        };
        write!(out, "{}{sign}{}", self.project.repository, self.number)
    }
}

/// The fields of a pull request that a forge returns when it lists pull requests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "PullHeading")]
pub struct PullSummary {
    #[serde(flatten)]
    pub id: PullId,
    pub url: String,
    pub title: String,
    pub author: String,
    /// The forge's number for the author's account.
    #[serde(default)]
    pub author_id: u64,
    /// Whether the author may lack write access, as with a pull request from a fork.
    #[serde(default)]
    pub may_be_from_stranger: bool,
    #[serde(default)]
    pub labels: Vec<String>,
    pub state: PullState,
    pub draft: bool,
    /// Empty in the answer to a search.
    pub head: String,
    pub target_branch: String,
    /// The users whose review has been requested.
    pub reviewers: Vec<String>,
    /// Milliseconds since the Unix epoch.
    pub updated_at: i64,
    /// When it was opened, in milliseconds since the Unix epoch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub created_at: Option<i64>,
}

impl PullSummary {
    /// Whether both have the same diff. The same head has another diff against another target.
    pub fn is_same_change(&self, other: &Self) -> bool {
        (&self.head, &self.target_branch) == (&other.head, &other.target_branch)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pull {
    #[serde(flatten)]
    pub summary: PullSummary,
    pub description: String,
    pub is_mine: bool,
    /// Whether the source and target branches have each merged part of the other. In that case no
    /// single diff shows what a merge would do.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_several_merge_bases: bool,
    pub source_branch: String,
    /// The commit that the pull request would be merged into. Settings are read from this commit.
    pub target: String,
    pub issues: Vec<LinkedIssue>,
    /// The CI checks, or `None` if they could not be read.
    pub checks: Option<Vec<Check>>,
    pub threads: Vec<Thread>,
    /// Whether the issues, checks and threads have yet to be read. No review starts until they are,
    /// since other bots' findings are among the threads.
    #[serde(skip)]
    pub lacks_details: bool,
    #[serde(skip)]
    pub conversation: Conversation,
    #[serde(skip)]
    pub size: PullSize,
}

/// How large a pull request is, as far as its forge says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PullSize {
    pub files: Option<u32>,
    pub added: Option<u32>,
    pub removed: Option<u32>,
}

impl Pull {
    /// A pull request without its issues, checks and threads, which take further requests.
    pub fn without_details(
        summary: PullSummary,
        description: String,
        source_branch: String,
        target: String,
    ) -> Self {
        Self {
            summary,
            description,
            is_mine: false,
            has_several_merge_bases: false,
            source_branch,
            target,
            issues: Vec::new(),
            checks: None,
            threads: Vec::new(),
            lacks_details: false,
            conversation: Conversation::default(),
            size: PullSize::default(),
        }
    }

    /// Takes over what people have said and done in `newer`. The commits stay as they are, since
    /// they say what was reviewed.
    pub fn update_conversation(&mut self, newer: &Self) {
        *self = Self {
            summary: PullSummary {
                head: self.summary.head.clone(),
                target_branch: self.summary.target_branch.clone(),
                ..newer.summary.clone()
            },
            target: self.target.clone(),
            has_several_merge_bases: self.has_several_merge_bases,
            ..newer.clone()
        };
    }

    /// Whether `thread` waits for an answer from the user.
    pub fn awaits_answer(&self, thread: &Thread) -> bool {
        let viewer = self.conversation.viewer.as_deref();
        viewer.is_some_and(|viewer| thread.waits_for(viewer, self.is_mine))
    }

    /// The worst state of any check.
    pub fn check_state(&self) -> Option<CheckState> {
        self.checks.iter().flatten().map(|check| check.state).min()
    }

    /// The state of the checks in a few words, such as "failing: lint, test".
    pub fn check_summary(&self) -> String {
        let Some(checks) = &self.checks else {
            return "unknown".into();
        };
        match self.check_state() {
            None => "none".into(),
            Some(CheckState::Failing) => {
                let failing: Vec<&str> = checks
                    .iter()
                    .filter(|check| check.state == CheckState::Failing)
                    .map(|check| check.name.as_str())
                    .collect();
                format!("failing: {}", failing.join(", "))
            }
            Some(state) => state.to_string(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LinkedIssue {
    pub number: u32,
    pub title: String,
    pub description: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub name: String,
    pub state: CheckState,
    /// What `state` leaves out, such as "skipped" or "timed out". Mostly empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
}
