//! What can go wrong in the store, and what the user can do about it.

use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

use crate::model::{ErrorKind, Hint};

pub(super) type Result<T> = std::result::Result<T, StoreError>;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot use the database of saved runs: {0}")]
    Database(#[from] rusqlite::Error),
    #[error("cannot open {}: {source}", path.display())]
    Unopenable {
        path: PathBuf,
        source: Box<dyn std::error::Error + Send + Sync>,
    },
    #[error("{} was written by a newer version of swisscheese", .0.display())]
    Newer(PathBuf),
    #[error("the database of saved runs has an entry that cannot be read: {0}")]
    Entry(#[from] serde_json::Error),
    #[error("cannot write {}: {source}", path.display())]
    File {
        path: PathBuf,
        source: std::io::Error,
    },
    #[error("{} is damaged", .0.display())]
    DamagedKey(PathBuf),
    #[error("there is no run `{0}`")]
    UnknownRun(String),
    #[error("run `{0}` was pruned")]
    Pruned(String),
    #[error("there is no run yet")]
    NoRuns,
    #[error("there is no finding `{0}`")]
    UnknownFinding(String),
}

impl Hint for StoreError {
    const KIND: ErrorKind = ErrorKind::Store;

    fn hint(&self) -> String {
        const CHECK_FOLDER: &str = "check the free space and the permissions of the data folder";
        let hint = match self {
            Self::Database(error) => match error.sqlite_error_code() {
                Some(ErrorCode::DatabaseBusy) => {
                    "close the program that holds the database, and try again"
                }
                Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                    "restore swisscheese.db in the data folder, or move it aside"
                }
                _ => CHECK_FOLDER,
            },
            Self::File { .. } => CHECK_FOLDER,
            Self::Unopenable { .. } => {
                "check the free space and its permissions; only if it is damaged, restore it or \
                 move it aside"
            }
            Self::Newer(_) | Self::Entry(_) => {
                "upgrade swisscheese, or set SWISSCHEESE_HOME to another folder"
            }
            Self::DamagedKey(_) => {
                "restore it, or delete it and confirm your marks on lines with secrets again"
            }
            Self::UnknownRun(_) => "`swisscheese runs` lists them",
            Self::Pruned(_) => "its diff was deleted, so review the change again",
            Self::NoRuns => "start one with `swisscheese` or `swisscheese review`",
            Self::UnknownFinding(_) => {
                "`swisscheese show --format text` prints each finding with its id"
            }
        };
        hint.into()
    }
}

/// For `map_err`: names the file that an I/O error is about.
pub(super) fn file_error(path: &Path) -> impl FnOnce(std::io::Error) -> StoreError {
    move |source| StoreError::File {
        path: path.to_owned(),
        source,
    }
}

/// The error for a database at `path` that cannot be opened or migrated.
pub(super) fn open_error(
    path: &Path,
    source: impl std::error::Error + Send + Sync + 'static,
) -> StoreError {
    StoreError::Unopenable {
        path: path.to_owned(),
        source: Box::new(source),
    }
}
