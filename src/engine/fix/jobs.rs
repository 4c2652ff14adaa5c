//! Carries out a session's commands about fixes, each on a thread of its own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;

use super::context::{FixContext, JobInput};
use super::messages::{FixCommand, FixUpdate};
use super::stop::StopSignal;
use super::{plan, rounds, selection};
use crate::engine::event_log::EventLog;
use crate::engine::options::RunOptions;
use crate::model::{Change, UserError};
use crate::runtime::{self, Threads};

/// How long to wait for a copy that is still being written.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);

pub struct FixJobs {
    threads: Vec<JoinHandle<()>>,
    /// Stops the jobs that have been started since the last cancellation.
    stop: watch::Sender<bool>,
    sender: UnboundedSender<FixUpdate>,
    /// The answers of the jobs. The session passes each on after the events that came before it.
    pub updates: UnboundedReceiver<FixUpdate>,
}

impl FixJobs {
    pub fn new() -> Self {
        let (sender, updates) = unbounded_channel();
        Self {
            threads: Vec::new(),
            stop: watch::Sender::new(false),
            sender,
            updates,
        }
    }

    pub fn handle_command(
        &mut self,
        command: FixCommand,
        options: &RunOptions,
        log: &EventLog,
        change: &Arc<Change>,
    ) -> Result<(), UserError> {
        self.threads.retain(|thread| !thread.is_finished());
        let input = log.review().run.clone().map(|run| JobInput {
            options: options.clone(),
            run,
            change: Arc::clone(change),
            redacted: Arc::clone(log.change()),
            redactor: Arc::clone(log.redactor()),
            stop: StopSignal(self.stop.subscribe()),
            updates: self.sender.clone(),
        });
        match command {
            FixCommand::Plan { fixer } => self.start(input, FixUpdate::Planned, async move |it| {
                let prepared = plan::prepare(it, fixer.as_deref()).await?;
                Ok(Box::new(prepared.plan))
            }),
            FixCommand::Start { fixer } => {
                let answer = |result| match result {
                    Ok(()) => FixUpdate::Ended,
                    Err(error) => FixUpdate::Refused(error),
                };
                self.start(input, answer, async move |context| {
                    rounds::run(context, fixer.as_deref()).await
                });
            }
            FixCommand::Refresh => self.start(input, FixUpdate::Refreshed, async |it| {
                selection::refresh(it)
            }),
            FixCommand::Check(patch) => self.start(input, FixUpdate::Checked, async move |it| {
                selection::check(it, patch).await
            }),
            FixCommand::Apply(patch) => self.start(input, FixUpdate::Applied, async move |it| {
                selection::apply(it, patch)
            }),
            // The patch has changed the code, so its new revision may have no run yet.
            FixCommand::Undo if input.is_none() => {
                let journal = log.store().applied_patches()?;
                let info = change.info.clone();
                self.spawn(FixUpdate::Undone, move || journal.undo(&info));
            }
            FixCommand::Undo => {
                self.start(input, FixUpdate::Undone, async |it| selection::undo(it))
            }
            FixCommand::Cancel => {
                if self.threads.is_empty() && log.review().fixes.running().is_some() {
                    return Err(UserError::new(
                        "another process is running this fix",
                        "stop it there",
                    ));
                }
                self.stop.send_replace(true);
                self.stop = watch::Sender::new(false);
            }
        }
        Ok(())
    }

    /// Interrupts the jobs, and waits until they have stored their ends.
    pub fn shut_down(&mut self) {
        self.stop = watch::Sender::new(false);
        for thread in self.threads.drain(..) {
            if thread.join().is_err() {
                tracing::warn!("the thread of a fix panicked");
            }
        }
    }

    fn start<T: 'static>(
        &mut self,
        input: Option<JobInput>,
        answer: fn(Result<T, UserError>) -> FixUpdate,
        job: impl AsyncFnOnce(&mut FixContext) -> Result<T, UserError> + Send + 'static,
    ) {
        self.spawn(answer, move || {
            let mut context = FixContext::open(input.ok_or_else(no_run)?)?;
            let runtime = runtime::start(Threads::Fixed(2))?;
            let result = runtime.block_on(job(&mut context));
            runtime.shutdown_timeout(SHUTDOWN_TIMEOUT);
            context.log.store().remove_stale_scratch();
            result
        });
    }

    /// Runs `job`, and sends its answer even if it panics.
    fn spawn<T: 'static>(
        &mut self,
        answer: fn(Result<T, UserError>) -> FixUpdate,
        job: impl FnOnce() -> Result<T, UserError> + Send + 'static,
    ) {
        let sender = self.sender.clone();
        self.threads.push(std::thread::spawn(move || {
            let result = catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|_| {
                Err(UserError::new(
                    "the fix has crashed",
                    "this is a bug in swisscheese",
                ))
            });
            if sender.send(answer(result)).is_err() {
                tracing::debug!("a fix has outlived its session");
            }
        }));
    }
}

impl Drop for FixJobs {
    fn drop(&mut self) {
        self.shut_down();
    }
}

fn no_run() -> UserError {
    UserError::new(
        "no review has been started, so there is nothing to fix",
        ":rerun starts one",
    )
}
