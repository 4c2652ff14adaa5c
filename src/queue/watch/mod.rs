//! Keeps some repositories' pull requests reviewed, for `watch` and `serve`.
//!
//! Events get lost, come late and come twice, so nothing here acts on one. A delivery, a poll, a
//! mark or a restart only asks for a look at a pull request. The look reads the forge's present
//! state, and does what follows from that.

mod admission;
mod commands;
mod looking;
mod polling;
mod reviewing;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

pub use self::polling::Poller;
use crate::config::{Config, Folders};
use crate::engine::PanelChoice;
use crate::forge::Forges;
use crate::model::{Project, PullHeading, PullId, UserError};
use crate::redact::Redactor;
use crate::store::Duty;

pub struct Watcher<'a> {
    pub forges: &'a Forges,
    pub config: &'a Config,
    pub folders: &'a Folders,
    pub cwd: &'a Path,
    pub projects: Vec<Project>,
    pub takes_drafts: bool,
    /// How many of those that are open already are reviewed when a repository is first watched.
    pub backlog: usize,
    pub duty: Duty,
    pub panel: PanelChoice,
    /// Takes a line for whoever watches in a terminal.
    pub say: &'a (dyn Fn(&str) + Sync),
}

/// How a look or a review has gone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Worked {
    Well,
    Failed,
}

/// `pull` as a job keeps it. A repository that has moved answers under its new name, and is watched
/// under the old one.
fn heading_to_store(id: &PullId, pull: &PullHeading) -> PullHeading {
    PullHeading {
        id: id.clone(),
        title: without_secrets(&pull.title),
        ..pull.clone()
    }
}

fn without_secrets(text: &str) -> String {
    Redactor::default().text(text).into_inner()
}

/// A bug that one pull request runs into must count against that job, and not end the work on all
/// others.
fn catch_panic<T>(work: impl FnOnce() -> Result<T, UserError>) -> Result<T, UserError> {
    let bug = || {
        UserError::new(
            "the program has run into a bug",
            "please report it, with the log",
        )
    };
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(bug()))
}
