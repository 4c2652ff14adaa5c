//! Keeps some repositories' pull requests reviewed, for `watch` and `serve`.
//!
//! Events get lost, come late and come twice, so nothing here acts on one. A delivery, a poll, a
//! mark or a restart only requests a *sync* of a pull request. The sync reads the forge's current
//! state, and does what follows from that.

mod admission;
mod commands;
mod polling;
mod review;
mod sync;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

pub use self::polling::Poller;
use crate::config::{Config, Folders};
use crate::engine::PanelOptions;
use crate::forge::Forges;
use crate::model::{ErrorKind, Project, PullId, PullSummary, UserError};
use crate::redact::Redactor;
use crate::store::WatchMode;

/// The settings and clients that polls, syncs and reviews share.
pub struct Watcher<'a> {
    pub forges: &'a Forges,
    pub config: &'a Config,
    pub folders: &'a Folders,
    pub cwd: &'a Path,
    pub projects: Vec<Project>,
    pub reviews_drafts: bool,
    /// How many of the pull requests that are already open are reviewed when a repository is first
    /// watched.
    pub backlog: usize,
    pub mode: WatchMode,
    pub panel: PanelOptions,
    /// Prints a line of progress for whoever watches in a terminal.
    pub print_progress: &'a (dyn Fn(&str) + Sync),
}

/// How a sync or a review has ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WorkResult {
    Succeeded,
    Failed,
}

/// Returns `pull` as a job stores it: with secrets redacted from the title, and under `id`. A
/// repository that has moved reports its new name, but is still watched under the old one.
fn summary_to_store(id: &PullId, pull: &PullSummary) -> PullSummary {
    PullSummary {
        id: id.clone(),
        title: without_secrets(&pull.title),
        ..pull.clone()
    }
}

fn without_secrets(text: &str) -> String {
    Redactor::default().text(text).into_inner()
}

/// Runs `work`, and turns a panic into an error. A bug that one pull request triggers must fail
/// that job only, and not stop the work on all others.
fn catch_panic<T>(work: impl FnOnce() -> Result<T, UserError>) -> Result<T, UserError> {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => result,
        Err(_) => Err(UserError::new(
            "swisscheese crashed while working on this pull request",
            "this is a bug; please report it, with the log",
        )
        .with_kind(ErrorKind::Internal)),
    }
}
