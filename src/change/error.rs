//! Why a change cannot be loaded, and what the user can do about it.

use std::path::PathBuf;

use crate::config::ConfigError;
use crate::git::GitError;
use crate::model::{ErrorKind, Hint};

#[derive(Debug, thiserror::Error)]
pub enum ChangeError {
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("unknown revision `{revision}`")]
    UnknownRevision {
        revision: String,
        /// The branch or tag that it is probably a typo of.
        similar: Option<String>,
    },
    #[error("{0} and {1} have no common ancestor in this clone")]
    NoMergeBase(String, String),
    #[error("the parent of {0} has not been fetched, so there is nothing to compare it with")]
    MissingParent(String),
    #[error("found no default branch to compare `{0}` with")]
    NoDefaultBranch(String),
    #[error("found no default branch to compare your work with")]
    NoStart,
    #[error("this repository has no work tree, so it has no local changes to review")]
    NoWorkTree,
    #[error("the path `{0}` does not exist and matches no changed file")]
    UnknownPath(String),
    /// The limit that was exceeded, and its unit.
    #[error("the change has over {0} {1}, which is too large to review")]
    TooLarge(usize, &'static str),
    #[error("cannot read the patch: {0}")]
    BrokenPatch(String),
    #[error("cannot {action} {}: {source}", path.display())]
    File {
        action: &'static str,
        path: PathBuf,
        source: std::io::Error,
    },
}

impl Hint for ChangeError {
    const KIND: ErrorKind = ErrorKind::Change;

    fn hint(&self) -> String {
        match self {
            Self::Git(error) => error.hint(),
            Self::Config(error) => error.hint(),
            Self::UnknownRevision { similar: Some(name), .. } => format!("did you mean `{name}`?"),
            Self::UnknownRevision { similar: None, .. } => {
                "name a branch, a commit or A..B that this clone has fetched; paths go after `--`"
                    .into()
            }
            Self::NoMergeBase(..) => {
                "in a shallow clone run `git fetch --unshallow`; otherwise compare them directly \
                 with A..B".into()
            }
            Self::MissingParent(_) => "run `git fetch --deepen=1`".into(),
            Self::NoDefaultBranch(branch) => {
                format!("name the base yourself, as in BASE...{branch}")
            }
            Self::NoStart => {
                "fetch the default branch, name a base with --base, or review only --uncommitted \
                 work or one commit".into()
            }
            Self::NoWorkTree => "name a branch, a commit or A..B".into(),
            Self::UnknownPath(_) => "check the paths after `--`".into(),
            Self::TooLarge(..) => {
                "review it in parts by naming paths after `--`, or add generated files to .gitignore"
                    .into()
            }
            Self::BrokenPatch(_) => {
                "pass the whole output of `git diff`, `git format-patch` or `diff -u`".into()
            }
            Self::File { .. } => "check the path, its permissions and the free space".into(),
        }
    }
}
