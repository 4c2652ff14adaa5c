//! Turns revisions and patches into a `Change`, and a change into files that a reviewer can read.

mod authors;
mod contents;
mod cut;
mod decoding;
mod encryption;
mod escape;
mod exclude;
mod exclude_patterns;
mod file_hunk;
mod files;
mod lines;
mod load;
mod moved_plain_text;
mod patch;
mod reader;
mod rewrite;
mod snapshot;
mod target;
#[cfg(test)]
pub mod testing;
mod texts;
mod untracked;
mod withheld;

use std::path::PathBuf;

pub use contents::{Contents, RepositoryContents};

pub use lines::{LineEdit, LineMap};
pub use load::{Loading, load};
#[cfg(fuzzing)]
pub use patch::check as check_patch;
pub use reader::FileReader;
pub use rewrite::Rewrite;
pub use snapshot::{belongs as belongs_in_snapshot, hidden_in, listing, write_snapshot};
pub use target::{Selection, Target};
pub use texts::{FileText, Texts};
pub use withheld::Withheld;

use crate::config::ConfigError;
use crate::git::GitError;
use crate::model::Hint;

/// A file with more bytes is not read whole.
const LARGEST_FILE: usize = 32 << 20;

/// A change with more is refused.
pub const LARGEST_DIFF: usize = 128 << 20;
const MOST_FILES: usize = 50_000;
const MOST_LINES: usize = 2_000_000;

#[derive(Debug, thiserror::Error)]
pub enum ChangeError {
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("unknown revision `{0}`")]
    UnknownRevision(String),
    #[error("{0} and {1} share no commit here")]
    NoMergeBase(String, String),
    #[error("the parent of {0} is not in this clone")]
    MissingParent(String),
    #[error("cannot tell which branch is the default, to compare `{0}` with")]
    NoDefaultBranch(String),
    #[error("cannot tell where this work began: no default branch is known here")]
    NoStart,
    #[error("this repository has no work tree")]
    NoWorkTree,
    #[error("`{0}` is neither changed nor here")]
    UnknownPath(String),
    #[error("the change has over {0} {1}")]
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
    fn hint(&self) -> String {
        match self {
            Self::Git(error) => error.hint(),
            Self::Config(error) => error.hint(),
            Self::UnknownRevision(_) => {
                "name a branch, a commit or A..B that this clone has fetched; paths go after `--`"
                    .into()
            }
            Self::NoMergeBase(..) => {
                "in a shallow clone run `git fetch --unshallow`; otherwise use A..B".into()
            }
            Self::MissingParent(_) => "run `git fetch --deepen=1`".into(),
            Self::NoDefaultBranch(branch) => {
                format!("name the base yourself, as in BASE...{branch}")
            }
            Self::NoStart => {
                "fetch it, name it with --base, or pass --uncommitted or a commit".into()
            }
            Self::NoWorkTree => "name a branch, a commit or A..B".into(),
            Self::UnknownPath(_) => "check the paths after `--`".into(),
            Self::TooLarge(..) => {
                "review it in parts, with paths after `--`; have git ignore what is not yours"
                    .into()
            }
            Self::BrokenPatch(_) => {
                "pass the whole output of `git diff`, `git format-patch` or `diff -u`".into()
            }
            Self::File { .. } => "check the path, its permissions and the free space".into(),
        }
    }
}
