//! GitHub and GitLab: finding a pull request, fetching it, reading what was said on it, and posting
//! a review.
//!
//! All of it blocks, so none of it may run on an async runtime's thread.

mod anchor;
mod app;
mod bots;
mod client;
mod clone;
mod commands;
mod draft;
mod error;
mod gate;
mod github;
mod github_gate;
mod gitlab;
mod gitlab_gate;
mod gitlab_status;
mod graphql;
mod hosts;
mod json;
mod markup;
mod memory;
mod open;
mod posted;
mod posting;
mod reference;
mod summary;
mod team;
mod token;
pub mod webhook;

pub use bots::findings_of_bots;

pub use commands::{Command, GivenCommand};
pub use draft::{Remark, Submission, remarks};
pub use error::ForgeError;
pub use gate::{ApprovalScope, Approvals};
pub use hosts::{Forges, tokens};
pub use open::Opened;
pub use posting::{Receipt, post};
pub use reference::Reference;
pub use summary::summary;
pub use team::{TeamAnswer, digest_of_answers, team_answers};

use self::anchor::ForgeFile;
use self::gate::GateApi;
use self::posted::PostedSummary;
use self::posting::Outgoing;
use crate::model::{
    Account, Check, LinkedIssue, Mark, Post, Project, Pull, PullHeading, PullId, Thread,
};

type Result<T> = std::result::Result<T, ForgeError>;

/// What differs between forges.
trait Forge: GateApi + Send + Sync {
    /// The name of the account that the token belongs to.
    fn viewer(&self) -> Result<String>;

    /// Without issues, checks and threads.
    fn pull(&self, id: &PullId) -> Result<Pull>;
    fn issues(&self, pull: &Pull) -> Result<Vec<LinkedIssue>>;
    fn checks(&self, pull: &Pull) -> Result<Vec<Check>>;
    fn threads(&self, pull: &Pull) -> Result<Vec<Thread>>;
    /// The latest line comments on pull requests other than `but`, each after its path.
    fn recent_comments(&self, project: &Project, but: Option<u32>) -> Result<Vec<(String, Post)>>;
    fn reactions(&self, pull: &Pull, post: &Post) -> Result<Vec<Reaction>>;

    fn about(&self, project: &Project) -> Result<About>;
    /// The ref in the target repository that holds the head.
    fn head_ref(&self, id: &PullId) -> String;
    fn open_pulls(&self, project: &Project) -> Result<Vec<PullHeading>>;
    /// Those on the whole host that ask for a review by `viewer`.
    fn waiting_for(&self, viewer: &str) -> Result<Vec<PullHeading>>;

    /// The diff as the forge shows it, which decides where a comment can go.
    fn files(&self, pull: &Pull) -> Result<Vec<ForgeFile>>;
    /// The texts that `viewer` has posted on the whole change.
    fn summaries(&self, pull: &Pull, viewer: &str) -> Result<Vec<PostedSummary>>;
    /// Of a user, or of a team as `organisation/team`.
    fn request_review(&self, id: &PullId, name: &str) -> Result<()>;
    fn rewrite_summary(&self, pull: &Pull, id: u64, text: &str) -> Result<()>;
    fn set_resolved(&self, pull: &Pull, thread: &Thread, is_resolved: bool) -> Result<()>;
    /// Sends the line comments, the verdict and the summary. What the forge refuses is moved to the
    /// summary.
    fn submit(&self, pull: &Pull, viewer: &str, review: &mut Outgoing) -> Result<()>;
}

struct About {
    clone_url: String,
    /// The repository that it is a fork of.
    parent: Option<String>,
}

struct Reaction {
    by: Account,
    mark: Mark,
    at: i64,
}

/// The REST API names an app's account with a suffix that GraphQL leaves out.
fn is_same_account(one: &str, other: &str) -> bool {
    !one.is_empty()
        && one
            .trim_end_matches("[bot]")
            .eq_ignore_ascii_case(other.trim_end_matches("[bot]"))
}
