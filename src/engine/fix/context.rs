//! What each job of a fix works with. It has its own connection to the store, so that it never
//! holds up the session.

use std::fs::File;
use std::sync::Arc;

use tokio::sync::mpsc::UnboundedSender;

use super::messages::FixUpdate;
use super::stop::{Halt, StopSignal};
use crate::engine::event_log::EventLog;
use crate::engine::gather_context::{self, ContextJob};
use crate::engine::messages::UpdateSender;
use crate::engine::options::RunOptions;
use crate::git::Repo;
use crate::model::{Change, Fix, FixEvent, ReviewEvent, RunId, UserError};
use crate::redact::{Redacted, Redactor};
use crate::store::{Store, StoreError};

/// What a session hands to a job.
pub struct JobInput {
    pub options: RunOptions,
    pub run: RunId,
    /// The change as the session has loaded it. Only a stored one is redacted.
    pub change: Arc<Change>,
    pub redacted: Arc<Redacted<Change>>,
    pub redactor: Arc<Redactor>,
    pub stop: StopSignal,
    pub updates: UnboundedSender<FixUpdate>,
}

pub struct FixContext {
    pub options: RunOptions,
    pub run: RunId,
    pub change: Arc<Change>,
    /// The log of the run whose findings are fixed.
    pub log: EventLog,
    pub stop: StopSignal,
    updates: UnboundedSender<FixUpdate>,
}

impl FixContext {
    pub fn open(input: JobInput) -> Result<Self, UserError> {
        let store = Store::open(&input.options.folders.data)?;
        // The session reads this log's events from the store.
        let (unread, _) = UpdateSender::channel();
        let redacted = Redacted::clone(&input.redacted);
        let mut log = EventLog::new(store, redacted, Redactor::clone(&input.redactor), unread)?;
        log.read_events(&input.run)?;
        log.read_fix_events()?;
        Ok(Self {
            options: input.options,
            run: input.run,
            change: input.change,
            log,
            stop: input.stop,
            updates: input.updates,
        })
    }

    pub fn record(&mut self, fix: &RunId, event: FixEvent) -> Result<(), StoreError> {
        let fix = fix.clone();
        self.log.record(vec![ReviewEvent::Fix { fix, event }])
    }

    pub fn show_activity(&self, text: String) {
        if self.updates.send(FixUpdate::Activity(text)).is_err() {
            tracing::trace!("a fix has outlived its session");
        }
    }

    /// Takes the sole right to fix this run, which lasts until the result is dropped.
    pub fn lock(&self) -> Result<File, UserError> {
        let lock = self.log.store().lock_fixing(&self.run)?;
        lock.ok_or_else(already_running)
    }

    pub fn repository(&self) -> Result<Repo, UserError> {
        match (&self.change.info.root, &self.change.info.base) {
            (Some(root), Some(_)) => Ok(Repo::discover(root)?),
            _ => Err(UserError::new(
                "this is the review of a patch file, so there is no code to fix",
                "apply the patch in a repository, and review it there",
            )),
        }
    }

    /// The latest fix, if it has ended, and its patch is one for this revision.
    pub fn fix_with_patch(&self) -> Result<Fix, UserError> {
        match self.log.review().fixes.latest() {
            Some(fix) if fix.is_running() => Err(already_running()),
            Some(fix) if fix.is_for_earlier_revision => Err(UserError::new(
                "this patch was made for an earlier revision",
                "start a new fix for what still stands",
            )),
            Some(fix) if fix.result.is_some() => Ok(fix.clone()),
            _ => Err(UserError::new(
                "this review has no patch",
                "`swisscheese fix` makes one",
            )),
        }
    }
}

pub fn already_running() -> UserError {
    UserError::new(
        "a fix for this review is running already",
        "wait for it, or cancel it",
    )
}

/// Gives `log` the context of its change.
pub async fn gather_context(
    options: &RunOptions,
    log: &mut EventLog,
    stop: &StopSignal,
) -> Result<(), Halt> {
    let job = ContextJob::new(options, log);
    let gathering = tokio::task::spawn_blocking(move || job.run());
    let context = match stop.guard(gathering).await? {
        Ok(context) => context,
        Err(_) => gather_context::unavailable("this is a bug"),
    };
    log.set_context(Arc::new(context));
    Ok(())
}
