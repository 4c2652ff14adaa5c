//! What a worker has on its own host: its settings, its folders and its clones.

use std::sync::Arc;

use super::{Revision, WORKER_TIMEOUT};
use crate::change::{Selection, Target, load};
use crate::config::{Config, Folders};
use crate::forge::Forges;
use crate::model::{Change, UserError};
use crate::redact::Redactor;
use crate::reviewers::{Cause, Failure};

pub struct Host {
    pub config: Config,
    pub folders: Folders,
    forges: Forges,
}

impl Host {
    pub fn new(config: Config, folders: Folders) -> Self {
        Self {
            forges: Forges::new(&config, &folders, |_| ()),
            config,
            folders,
        }
    }

    /// Runs `work`, which may fetch from the forge, on a thread where it may block.
    pub async fn run_blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, UserError> + Send + 'static,
    ) -> Result<T, Failure> {
        let host = Arc::clone(self);
        let task = tokio::task::spawn_blocking(move || work(&host));
        match task.await.map_err(worker_failure)? {
            Ok(done) => Ok(done),
            Err(error) => {
                // A call is tried again, and a worker that fails at once would take more than its
                // share of the tickets.
                tokio::time::sleep(WORKER_TIMEOUT / 2).await;
                Err(Failure {
                    cause: Cause::Transient(None),
                    ..unbilled_failure(error)
                })
            }
        }
    }

    /// Fetches the commits of `revision`, and loads it as someone else's change.
    pub fn load_change(&self, revision: &Revision) -> Result<(Change, Redactor), UserError> {
        let Revision {
            pull, base, head, ..
        } = revision;
        let selection = Selection {
            cwd: self.forges.clone_with_commits(pull, [base, head])?,
            target: Target::Revision(format!("{base}..{head}")),
            ..Selection::default()
        };
        let mut change = load(&selection, &self.config.review, &mut |_| ())?;
        change.info.may_have_other_authors = true;
        // What one push has built can then be reused for the next.
        change.info.series = pull.series();
        change
            .info
            .exclude_patterns
            .extend(revision.exclude.clone());
        let redactor = crate::engine::redactor(&self.config, &change.info, &change.files);
        Ok((change, redactor))
    }
}

pub fn worker_failure(error: impl std::fmt::Display) -> Failure {
    Failure::new(format!("on its worker: {error}"))
}

/// Builds a failure that happened before the model was called, and so cost nothing.
pub fn unbilled_failure(error: impl std::fmt::Display) -> Failure {
    Failure {
        is_unbilled: true,
        ..worker_failure(error)
    }
}
