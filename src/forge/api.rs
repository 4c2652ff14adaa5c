//! The requests that every forge has to answer, and the types of the answers.

use super::Result;
use super::http::LastCheck;
use super::posting::anchor::ForgeFile;
use super::posting::outgoing::OutgoingReview;
use super::posting::posted::PostedSummary;
use crate::model::{
    Account, Check, CommitStatus, GeneralComment, LinkedIssue, Mark, Participant, Post, Project,
    Pull, PullId, PullSummary, Thread,
};

/// The name that branch protection knows our commit status by.
pub const STATUS_NAME: &str = "swisscheese";
/// How many of the issues that a pull request closes are read.
pub const MAX_LINKED_ISSUES: usize = 5;

/// The API of one host. The "viewer" is the account that the token belongs to.
pub trait Forge: GateApi + Send + Sync {
    /// The viewer's name.
    fn viewer(&self) -> Result<String>;

    /// The pull request without its issues, checks and threads.
    fn pull(&self, id: &PullId) -> Result<Pull>;
    /// Returns the issues that `pull` closes. Only issues in the same repository are read, so that
    /// a description cannot make us leak an issue that its author may not see.
    fn issues(&self, pull: &Pull) -> Result<Vec<LinkedIssue>>;
    fn checks(&self, pull: &Pull) -> Result<Vec<Check>>;
    fn threads(&self, pull: &Pull) -> Result<Vec<Thread>>;
    /// Like `threads`, for asking again and again. What cannot be asked for with a conditional
    /// request may be a few minutes old, unless a comment has changed.
    fn poll_threads(&self, pull: &Pull) -> Result<Vec<Thread>> {
        self.threads(pull)
    }
    /// The comments on the whole pull request that are not threads.
    fn general_comments(&self, pull: &Pull) -> Result<Vec<GeneralComment>>;
    fn reviews(&self, pull: &Pull) -> Result<Reviews>;
    /// The latest line comments on all pull requests but the one numbered `except`.
    fn recent_comments(&self, project: &Project, except: Option<u32>) -> Result<Vec<PastComment>>;
    /// Returns the reactions to `post` that correspond to a mark.
    fn reactions(&self, pull: &Pull, post: &Post) -> Result<Vec<Reaction>>;

    fn repository(&self, project: &Project) -> Result<RepositoryInfo>;
    /// The ref in the target repository that holds the head.
    fn head_ref(&self, id: &PullId) -> String;
    fn open_pulls(&self, project: &Project) -> Result<Vec<PullSummary>>;
    /// The pull requests on the whole host that ask for a review by `viewer`.
    fn review_requests(&self, viewer: &str) -> Result<Vec<PullSummary>>;
    /// Further open pull requests on the whole host that may need `viewer`: their own, and those
    /// that they have reviewed, if reviewing ends the request.
    fn followed_pulls(&self, viewer: &str) -> Result<Vec<PullSummary>>;

    /// The diff as the forge shows it, which decides where a comment can go.
    fn files(&self, pull: &Pull) -> Result<Vec<ForgeFile>>;
    /// The texts that `viewer` has posted on the whole change, oldest first.
    fn summaries(&self, pull: &Pull, viewer: &str) -> Result<Vec<PostedSummary>>;
    /// Asks a user for a review, or a team if `name` is `organisation/team`.
    fn request_review(&self, id: &PullId, name: &str) -> Result<()>;
    fn edit_summary(&self, pull: &Pull, id: u64, text: &str) -> Result<()>;
    fn set_resolved(&self, pull: &Pull, thread: &Thread, is_resolved: bool) -> Result<()>;
    fn reply(&self, pull: &Pull, thread: &Thread, text: &str) -> Result<()>;
    /// Fails if the forge is known to refuse comments from `viewer` for now.
    fn check_can_post(&self, _pull: &Pull, _viewer: &str) -> Result<()> {
        Ok(())
    }
    /// Sends the line comments, the verdict and the summary. A comment that the forge refuses is
    /// moved to the summary.
    fn submit(&self, pull: &Pull, viewer: &str, review: &mut OutgoingReview) -> Result<()>;
}

/// The part of a forge's API that the server's gate needs.
pub trait GateApi {
    fn account_named(&self, login: &str) -> Result<Option<Account>>;
    fn can_write(&self, project: &Project, account: &Account) -> Result<bool>;

    /// The comments on the whole pull request and those on lines, oldest first.
    fn comments(&self, id: &PullId) -> Result<Vec<Comment>>;
    fn add_comment(&self, id: &PullId, text: &str) -> Result<()>;

    fn approvals(&self, pull: &PullSummary, viewer: &str) -> Result<Approvals>;
    fn approve(&self, pull: &PullSummary, text: &str, should_send: LastCheck) -> Result<()>;
    fn withdraw_approval(&self, pull: &PullSummary, viewer: &str, text: &str) -> Result<()>;

    /// Names the pipeline or branch that a status would go to, on a forge where one commit can have
    /// several statuses of the same name.
    fn status_destination(&self, pull: &PullSummary) -> Result<String>;
    /// Sets the status of the head of `pull`. Returns false if `should_send` cancelled the write.
    fn set_status(
        &self,
        pull: &PullSummary,
        status: &CommitStatus,
        should_send: LastCheck,
    ) -> Result<bool>;
    /// Returns the project's latest pipelines, newest first.
    fn recent_pipelines(&self, project: &Project) -> Result<Vec<Pipeline>>;
}

pub struct RepositoryInfo {
    pub clone_url: String,
    /// The repository that this one was forked from.
    pub parent: Option<String>,
}

/// What people have made of a pull request.
#[derive(Default)]
pub struct Reviews {
    pub participants: Vec<Participant>,
    /// The texts that came with their verdicts.
    pub texts: Vec<GeneralComment>,
}

/// A line comment on an earlier pull request.
pub struct PastComment {
    pub id: u64,
    pub path: String,
    pub author: Account,
    pub text: String,
    /// Milliseconds since the Unix epoch.
    pub created_at: i64,
}

/// Any comment on a pull request, which may hold a command.
pub struct Comment {
    /// Unique within the pull request.
    pub id: String,
    pub author: Account,
    pub text: String,
}

/// An emoji on a comment, read as a mark.
pub struct Reaction {
    pub author: Account,
    pub mark: Mark,
    /// Milliseconds since the Unix epoch.
    pub created_at: i64,
}

impl Reaction {
    /// Converts an emoji name from either forge. None if the emoji does not correspond to a mark.
    pub fn from_emoji(emoji: &str, author: Account, created_at: i64) -> Option<Self> {
        let without_skin_tone = emoji.split("_tone").next()?;
        let mark = match without_skin_tone {
            "+1" | "thumbsup" => Mark::Accept,
            "-1" | "thumbsdown" => Mark::FalsePositive,
            "confused" => Mark::Dismiss,
            _ => return None,
        };
        Some(Self {
            author,
            mark,
            created_at,
        })
    }
}

/// The approvals that a pull request has now.
#[derive(Debug, Default)]
pub struct Approvals {
    /// Whether the token's account has approved any commit.
    pub has_viewer_approved: bool,
    /// Whether that approval may be for the current head.
    pub has_viewer_approved_head: bool,
    /// The approvals of other accounts, without those known to be of another head or target.
    pub others: Vec<Approval>,
}

#[derive(Debug)]
pub struct Approval {
    /// Identifies the approval. It changes when the same person approves again, if the forge
    /// reports that.
    pub id: String,
    pub by: Account,
    pub scope: ApprovalScope,
}

/// What the forge's records prove about the change that was approved.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ApprovalScope {
    HeadAndTarget,
    Head,
    Unknown,
}

/// A CI pipeline. On GitLab a status is a job in one pipeline, so each new pipeline needs it again.
#[derive(Debug)]
pub struct Pipeline {
    pub id: u64,
    pub(super) commit: String,
    pub(super) ref_name: String,
}

impl Pipeline {
    /// Whether the pipeline runs for the pull request with this `number` and `head`.
    pub fn belongs_to(&self, number: u32, head: &str) -> bool {
        let merge_request_refs = format!("refs/merge-requests/{number}/");
        self.commit == head || self.ref_name.starts_with(&merge_request_refs)
    }
}
