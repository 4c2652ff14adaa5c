//! What can go wrong when git is run, and what the user can do about each case.

use std::path::PathBuf;

use crate::model::{ErrorKind, Hint, one_line};

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("cannot run git: {0}")]
    Spawn(#[from] std::io::Error),
    #[error("{} is not in a git repository", .0.display())]
    NoRepository(PathBuf),
    #[error(
        "{} is a jj workspace without a .git of its own, so git cannot see its change",
        .0.display()
    )]
    JjWorkspace(PathBuf),
    #[error("git {command} failed: {message}")]
    Failed { command: String, message: String },
}

impl GitError {
    /// Whether a fetch failed because the remote lacks a ref or a commit that was asked for.
    pub fn is_missing_on_remote(&self) -> bool {
        // Git has no exit code for this. Fetches run in the C locale, so these are its words.
        const SIGNS: [&str; 3] = [
            "couldn't find remote ref",
            "not our ref",
            "unadvertised object",
        ];
        let Self::Failed { message, .. } = self else {
            return false;
        };
        let message = message.to_lowercase();
        SIGNS.iter().any(|sign| message.contains(sign))
    }

    /// The error for a `command`, such as "fetch", that has failed and printed `stderr`.
    pub(super) fn failed(command: &str, stderr: &[u8]) -> Self {
        let message = one_line(&String::from_utf8_lossy(stderr), usize::MAX);
        Self::Failed {
            command: command.into(),
            message,
        }
    }
}

impl Hint for GitError {
    const KIND: ErrorKind = ErrorKind::Git;

    fn hint(&self) -> String {
        let hint = match self {
            Self::Spawn(_) => "install git and put it on PATH",
            Self::NoRepository(_) => {
                "run this in a repository, pass --patch FILE, or try `swisscheese demo`"
            }
            Self::JjWorkspace(_) => {
                "run `jj diff --git | swisscheese review --patch -`, or review it from a \
                 colocated jj repository"
            }
            Self::Failed { .. } => "check that `git status` and `git log` work here",
        };
        hint.into()
    }
}
