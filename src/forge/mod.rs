//! GitHub and GitLab: finding a pull request, fetching it, reading its comments, and posting a
//! review.
//!
//! Other modules go through [`Forges`]. What differs between forges is behind two traits, which
//! `github/` and `gitlab/` implement: [`Platform`] for what needs no connection, and
//! [`api::Forge`] for the requests to one host.
//!
//! All of it blocks, so none of it may run on an async runtime's thread.

mod api;
mod commands;
mod connection;
mod error;
mod fetch;
mod forges;
mod gate;
mod github;
mod gitlab;
mod http;
mod json;
mod markdown;
mod marker;
mod platform;
mod posting;
mod pulls;
mod reference;
mod remotes;
mod threads;
pub mod webhook;

pub use api::{ApprovalScope, Approvals};
pub use commands::{Command, CommentCommand};
pub use error::ForgeError;
pub use forges::{Forges, tokens_in_environment};
pub use posting::{
    Destination, PostReceipt, PostTarget, Preview, Remark, RemarkPreview, Submission, ThreadWrite,
    patch_comments, post, preview, remarks, suggestion_block,
};
pub use pulls::OpenedPull;
pub use reference::PullReference;
pub use threads::{
    ConversationReader, TeamAnswer, bot_findings, has_bot_finding_at, hash_team_answers,
    team_answers,
};

use self::platform::Platform;
use crate::model::{ForgeKind, is_same_account};

type Result<T> = std::result::Result<T, ForgeError>;

fn platform_for(kind: ForgeKind) -> &'static dyn Platform {
    match kind {
        ForgeKind::Github => &github::GitHubPlatform,
        ForgeKind::Gitlab => &gitlab::GitLabPlatform,
    }
}
