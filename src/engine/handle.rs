//! The one way to a run, live or reopened: commands go in, and updates come out.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::JoinHandle;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::messages::{Command, Update, UpdateSender};
use super::options::{RunOptions, Subject};
use super::{remote, session};
use crate::model::UserError;
use crate::review::Review;

/// A handle to a running engine. Dropping it stores the commands that were sent, kills every
/// reviewer, and waits for both.
pub struct RunHandle {
    commands: Option<UnboundedSender<Command>>,
    pub updates: UnboundedReceiver<Update>,
    engine: Option<JoinHandle<()>>,
}

impl RunHandle {
    pub fn open(options: RunOptions) -> Self {
        let (commands, command_receiver) = unbounded_channel();
        let (update_sender, updates) = UpdateSender::channel();
        let engine = std::thread::spawn(move || {
            // After a panic, a channel that only closed would look like a review that has ended.
            let run = AssertUnwindSafe(|| serve(options, command_receiver, update_sender.clone()));
            if let Err(error) = catch_unwind(run).unwrap_or_else(|_| Err(crashed())) {
                update_sender.send(Update::Failed(error));
            }
        });
        Self {
            commands: Some(commands),
            updates,
            engine: Some(engine),
        }
    }

    pub fn send(&self, command: Command) {
        if let Some(commands) = &self.commands
            && commands.send(command).is_err()
        {
            // An engine that has failed says so through its updates.
            tracing::debug!("a command was sent after the engine had stopped");
        }
    }

    /// Asks the engine to stop. Its last updates still arrive, and then the channel closes.
    pub fn close(&mut self) {
        self.commands = None;
    }
}

impl Drop for RunHandle {
    fn drop(&mut self) {
        self.close();
        if let Some(engine) = self.engine.take()
            && engine.join().is_err()
        {
            tracing::warn!("the engine's thread panicked");
        }
    }
}

fn serve(
    options: RunOptions,
    commands: UnboundedReceiver<Command>,
    updates: UpdateSender,
) -> Result<(), UserError> {
    match &options.subject {
        Subject::Remote { remote, id, cwd } => {
            remote::serve(&options, remote, id.as_deref(), cwd, commands, updates)
        }
        Subject::Change { .. } | Subject::Run { .. } => session::serve(options, commands, updates),
    }
}

fn crashed() -> UserError {
    UserError::new(
        "the review has crashed",
        "this is a bug in swisscheese; the findings and marks so far are saved",
    )
}

/// Runs a review, and waits for its end.
pub fn review(options: RunOptions) -> Result<Review, UserError> {
    let mut handle = RunHandle::open(options);
    let mut review = Review::default();
    loop {
        match handle.updates.blocking_recv() {
            Some(Update::Failed(error)) => return Err(error),
            Some(Update::Idle) | None => break,
            Some(update) => update.apply_to(&mut review),
        }
    }
    Ok(review)
}
