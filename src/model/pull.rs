//! A pull or merge request with its checks and threads, in one form for every forge.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Mark, Place, Severity, words};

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
        }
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
}

words!(
    /// What a thread is attached to in the current revision.
    Attachment { Lines, File, Outdated }
);

/// A conversation on the diff.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Thread {
    /// The id that the forge needs to resolve the thread. Empty if unknown.
    #[serde(default)]
    pub id: String,
    pub place: Place,
    pub attachment: Attachment,
    pub is_resolved: bool,
    /// Oldest first. Never empty.
    pub posts: Vec<Post>,
    /// Set if this program started the thread, under the user's own account.
    pub ours: Option<OwnThreadInfo>,
    /// Whether it is another bot's finding, which joins the panel.
    #[serde(rename = "joins")]
    pub is_bot_finding: bool,
}

impl Thread {
    pub fn new(place: Place, attachment: Attachment, is_resolved: bool) -> Self {
        Self {
            id: String::new(),
            place,
            attachment,
            is_resolved,
            posts: Vec::new(),
            ours: None,
            is_bot_finding: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Post {
    pub id: u64,
    pub author: Account,
    pub text: String,
    pub at: i64,
    /// False only if the post is known to have no reactions.
    pub may_have_reactions: bool,
    /// Whether someone other than its author has edited it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_edited_by_another: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Account {
    pub id: u64,
    pub name: String,
    pub is_bot: bool,
}

/// What a comment that this program posted is about, and how the team has answered it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Posted")]
pub struct OwnThreadInfo {
    pub keys: Vec<String>,
    /// The finding's severity, or `None` if the thread is a person's comment.
    pub severity: Option<Severity>,
    /// The latest mark from someone with write access.
    #[serde(rename = "answer")]
    pub team_mark: Option<TeamMark>,
    /// When the replies were read. `None` if it was not possible to tell whose replies count.
    #[serde(default)]
    pub read_at: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TeamMark {
    pub mark: Mark,
    #[serde(rename = "by")]
    pub author: String,
    pub at: i64,
    /// The text of the reply, or `None` if the mark was given as a reaction.
    #[serde(rename = "words")]
    pub reply: Option<String>,
}
