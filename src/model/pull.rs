//! A pull or merge request, alike for every forge.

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
    /// What a posted review says of the change.
    Verdict { Comment, Approve, RequestChanges }
);

words!(
    /// The state of a commit status, from the best to the worst. `Error` is for a review that is
    /// not whole.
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
    /// In lower case, with its port unless that is the usual one.
    pub host: String,
    /// `owner/name`, with every group on GitLab.
    pub repository: String,
}

impl Project {
    /// What the store knows it by, in whichever clone it is reviewed.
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

/// As much as a list of them tells.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PullHeading {
    #[serde(flatten)]
    pub id: PullId,
    pub url: String,
    pub title: String,
    pub author: String,
    /// The forge's number for the author's account.
    #[serde(default)]
    pub author_id: u64,
    /// Whether it could have been opened without write access, as one from a fork can.
    #[serde(default)]
    pub may_be_from_stranger: bool,
    #[serde(default)]
    pub labels: Vec<String>,
    pub state: PullState,
    pub draft: bool,
    /// Empty in the answer to a search.
    pub head: String,
    pub target_branch: String,
    /// Those whose review is asked for.
    pub reviewers: Vec<String>,
    /// Milliseconds since the Unix epoch.
    pub updated_at: i64,
}

impl PullHeading {
    /// Another target makes another diff of the same head.
    pub fn is_same_change(&self, other: &Self) -> bool {
        (&self.head, &self.target_branch) == (&other.head, &other.target_branch)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pull {
    #[serde(flatten)]
    pub heading: PullHeading,
    pub description: String,
    pub is_mine: bool,
    /// Whether it and its target have each merged a part of the other. No one diff then shows what
    /// a merge would do.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_several_merge_bases: bool,
    pub source_branch: String,
    /// The commit that it is to be merged into, whose settings judge it.
    pub target: String,
    pub issues: Vec<LinkedIssue>,
    /// None if they could not be read.
    pub checks: Option<Vec<Check>>,
    pub threads: Vec<Thread>,
}

impl Pull {
    /// Without what takes further requests to learn.
    pub fn bare(
        heading: PullHeading,
        description: String,
        source_branch: String,
        target: String,
    ) -> Self {
        let (is_mine, issues, checks, threads) = Default::default();
        Self {
            heading,
            description,
            is_mine,
            has_several_merge_bases: false,
            source_branch,
            target,
            issues,
            checks,
            threads,
        }
    }

    /// The worst state of any check.
    pub fn check_state(&self) -> Option<CheckState> {
        self.checks.iter().flatten().map(|check| check.state).min()
    }

    /// "failing: lint, test".
    pub fn check_summary(&self) -> String {
        let failing = self
            .checks
            .iter()
            .flatten()
            .filter(|check| check.state == CheckState::Failing);
        match self.check_state() {
            None if self.checks.is_none() => "unknown".into(),
            None => "none".into(),
            Some(CheckState::Failing) => {
                format!(
                    "failing: {}",
                    failing
                        .map(|check| &*check.name)
                        .collect::<Vec<_>>()
                        .join(", ")
                )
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
    /// What a thread is attached to in the present revision.
    Attachment { Lines, File, Outdated }
);

/// A conversation on the diff.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Thread {
    /// What the forge resolves it by. Empty if that is unknown.
    #[serde(default)]
    pub id: String,
    pub place: Place,
    pub attachment: Attachment,
    pub is_resolved: bool,
    /// Oldest first. Never empty.
    pub posts: Vec<Post>,
    /// Present if this program began it, under the user's own account.
    pub ours: Option<Posted>,
    /// Whether it is another bot's finding, which joins the panel.
    pub joins: bool,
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
            joins: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Post {
    pub id: u64,
    pub author: Account,
    pub text: String,
    pub at: i64,
    /// False if it is known to have none.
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

/// What a comment of ours stands for, and how the team has answered it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Posted {
    pub keys: Vec<String>,
    /// None for a person's comment.
    pub severity: Option<Severity>,
    /// The latest from someone with write access.
    pub answer: Option<TeamMark>,
    /// When the answers were read. None if it could not be told whose count.
    #[serde(default)]
    pub read_at: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TeamMark {
    pub mark: Mark,
    pub by: String,
    pub at: i64,
    /// The reply, if it was no reaction.
    pub words: Option<String>,
}
