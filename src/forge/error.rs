//! What can go wrong with a forge, and what the user can do about each case.

use crate::git::GitError;
use crate::model::{Hint, PullId};

#[derive(Debug, thiserror::Error)]
pub enum ForgeError {
    #[error("cannot reach {host}: {cause}")]
    Unreachable { host: String, cause: String },
    #[error("cannot trust {host}: {cause}")]
    Certificate { host: String, cause: String },
    #[error("{host} rejected {token}")]
    Unauthorized {
        host: String,
        token: String,
        hint: String,
    },
    #[error("there is no token for {host}")]
    NoToken { host: String, hint: String },
    #[error("cannot use the app's key {}: {cause}", path.display())]
    AppKey {
        path: std::path::PathBuf,
        cause: String,
    },
    #[error("{host} has no {what}")]
    NotFound {
        host: String,
        what: String,
        hint: String,
    },
    #[error("{host} limits the rate of requests for another {seconds} s")]
    RateLimited { host: String, seconds: u64 },
    #[error("{host} answered {status}: {message}")]
    Refused {
        host: String,
        status: u16,
        message: String,
    },
    #[error("{host} would not {task}: {message}")]
    Graphql {
        host: String,
        task: String,
        message: String,
    },
    #[error(
        "{host} does not let the token set a status in the fork that has this merge request's \
         pipeline"
    )]
    StatusInFork { host: String },
    #[error("{host} does not let your token resolve or reopen it, which takes {access}")]
    CannotResolve { host: String, access: &'static str },
    /// A write that may or may not have been carried out.
    #[error("{host} did not confirm a post: {cause}")]
    Unconfirmed {
        host: String,
        cause: String,
        status: Option<u16>,
    },
    #[error("{host} sent {what}")]
    Unexpected { host: String, what: String },
    #[error("you have a pending review of {0}, begun in the browser; nothing was posted")]
    PendingReview(PullId),
    #[error("cannot tell which repository is meant: {0}")]
    NoRemote(String),
    #[error("cannot fetch {pull} from {}: {source}", pull.project.host)]
    Fetch { pull: PullId, source: GitError },
    #[error(
        "git fetched another head for {pull} than {head:.8}, which the API of {} reports",
        pull.project.host
    )]
    WrongHead { pull: PullId, head: String },
    #[error("the branch `{branch}`, which {pull} is to be merged into, is no longer on {}", pull.project.host)]
    TargetBranchGone { pull: PullId, branch: String },
    #[error("{} no longer has commit {head:.8}, the head of {pull}", pull.project.host)]
    HeadGone { pull: PullId, head: String },
    #[error("{pull} has no commits: its branch `{branch}` was deleted, or has not been pushed yet")]
    NoCommits { pull: PullId, branch: String },
    #[error("cannot find the commit where {0} branched off its target branch")]
    NoMergeBase(PullId),
    #[error(transparent)]
    Git(#[from] GitError),
}

impl ForgeError {
    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::Unreachable { .. }
                | Self::RateLimited { .. }
                | Self::Refused { status: 500.., .. }
        )
    }

    /// Whether a request was refused for its content, so that a different one could succeed.
    pub(super) fn is_invalid_request(&self) -> bool {
        matches!(
            self,
            Self::Refused {
                status: 400 | 422,
                ..
            }
        )
    }
}

impl Hint for ForgeError {
    const KIND: crate::model::ErrorKind = crate::model::ErrorKind::Forge;

    fn hint(&self) -> String {
        let hint = match self {
            Self::Unauthorized { hint, .. }
            | Self::NoToken { hint, .. }
            | Self::NotFound { hint, .. } => hint,
            Self::Git(error) => return error.hint(),
            Self::Unreachable { .. } => {
                "check the network and any proxy, and `api` if the host has a [[forge]] entry"
            }
            Self::Certificate { .. } => crate::tls::CERTIFICATE_HINT,
            Self::Graphql { .. } => {
                "try again, and check that the token may read this repository's pull requests"
            }
            Self::StatusInFork { .. } => {
                "run the pipeline in the target project, or make the token's account a developer \
                 of the fork"
            }
            Self::CannotResolve { .. } => "use a token that has that access, or ask the author",
            Self::RateLimited { .. } => "wait, and try again; with a token the limit is higher",
            Self::Refused { status: 500.., .. } | Self::WrongHead { .. } => "try again in a moment",
            Self::Refused { .. } => {
                "check that the token may read this repository, and write to its pull requests"
            }
            Self::Unconfirmed { .. } => "post again; what has arrived is not sent twice",
            Self::Unexpected { .. } => {
                "check `kind` and `api` of its [[forge]] entry in config.toml"
            }
            Self::AppKey { .. } => "set `app_key` to the PEM file that GitHub gave you",
            Self::PendingReview(_) => "submit or discard it there, and post again",
            Self::NoRemote(_) => {
                "pass a URL or owner/repo#N; a self-hosted GitHub or GitLab needs a [[forge]] \
                 entry in config.toml"
            }
            Self::Fetch { .. } => {
                "check that git can fetch from there, or that the token may read the code"
            }
            Self::TargetBranchGone { .. } => "restore that branch, or give it another target",
            Self::HeadGone { .. } | Self::NoCommits { .. } => {
                "ask its author to restore or push the branch; `swisscheese runs` lists earlier \
                 reviews"
            }
            Self::NoMergeBase(_) => "fetch its commits yourself, and review them as A..B",
        };
        hint.into()
    }
}
