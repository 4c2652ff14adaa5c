//! The one way to a run, live or reopened: commands in, updates out.

use std::sync::Arc;
use std::thread::JoinHandle;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::{Order, Rewrite, Subject};
use crate::config::Pack;
use crate::forge::{Receipt, Submission};
use crate::model::{
    Annotation, Bookmark, ChangeInfo, Context, FileDiff, FindingId, Logged, Place, ReviewerName,
    Signed, Stats, UserError,
};
use crate::redact::Redacted;
use crate::review::Review;

#[derive(Debug, PartialEq)]
pub enum Command {
    /// Answered, in order, by [`Update::Stored`].
    Annotate(Vec<Annotation>),
    Bookmark(Bookmark),
    /// The answer to a [`Proposal`].
    Consent(bool),
    /// One reviewer, or all.
    Cancel(Option<ReviewerName>),
    /// A reviewer's unfinished tasks, or all of them if it finished. Without a name, everyone's
    /// unfinished tasks.
    Rerun(Option<ReviewerName>),
    RaiseCap,
    /// Has this finding debated, with a question if there is one.
    Debate(FindingId, Option<String>),
    /// Answered by [`Update::Posted`].
    Post(Submission),
    ReadLog(ReviewerName),
    /// Answered by [`Update::Context`].
    ReadContext,
    /// Puts this code in the work tree, in place of those lines. Answered by [`Update::Rewritten`],
    /// as is the next.
    Apply(Place, String),
    Undo(Rewrite),
    /// Answered by [`Update::Stats`].
    ReadStats,
    /// Answered by [`Update::Packs`].
    ListPacks,
}

#[derive(Debug)]
pub enum Update {
    /// Always the first, unless the handle fails at once.
    /// The files are a glimpse to paint until the real ones are in. They are no part of the review.
    Opened(Box<ChangeInfo>, Vec<Arc<FileDiff>>),
    File(Arc<FileDiff>),
    /// All files are in, and all is known of the change.
    Loaded(Box<ChangeInfo>),
    Bookmark(Bookmark),
    /// What is stored together arrives together. Half of it could show a reviewer as done that has
    /// yet to get its tasks.
    Events(Vec<Logged>),
    Annotated(Signed),
    /// Whether the oldest unanswered [`Command::Annotate`] is on disk. Its annotations came before
    /// this.
    Stored(Result<(), UserError>),
    /// The process that ran the review has died.
    Interrupted,
    /// Waits for [`Command::Consent`].
    Proposal(Proposal),
    /// Mere progress, which is not stored.
    Activity {
        reviewer: ReviewerName,
        doing: Option<String>,
    },
    Log {
        reviewer: ReviewerName,
        text: String,
    },
    Posted(Result<Box<Receipt>, UserError>),
    Context(Arc<Redacted<Context>>),
    Packs(Vec<Arc<Pack>>),
    Stats(Box<Stats>),
    /// Why something takes long.
    Notice(String),
    /// Whether the change has another revision by now.
    Superseded(bool),
    /// With what undoes it, unless it was an undo.
    Rewritten(Result<Option<Rewrite>, UserError>),
    /// A command could not be carried out.
    Refused(UserError),
    /// Everything stored has been sent, and this process has no task left to run.
    Idle,
    /// The last update.
    Failed(UserError),
}

/// What a detected panel would do, for the user to agree to.
#[derive(Clone, Debug, PartialEq)]
pub struct Proposal {
    pub seats: Vec<ProposedSeat>,
    pub estimated_tokens: u64,
    pub run_tokens: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ProposedSeat {
    pub name: ReviewerName,
    /// Its pack, and whether it is in reserve.
    pub duty: String,
    /// The host that gets the code.
    pub destination: String,
    pub payer: String,
}

impl Update {
    /// Folds this into `review`, if it is part of one.
    pub fn apply_to(&self, review: &mut Review) {
        match self {
            Self::Opened(info, _) | Self::Loaded(info) => review.describe(ChangeInfo::clone(info)),
            Self::File(file) => review.add_file(Arc::clone(file)),
            Self::Events(events) => events.iter().for_each(|logged| review.apply(logged)),
            Self::Annotated(signed) => review.annotate(signed),
            Self::Interrupted => review.interrupt(),
            _ => {}
        }
    }
}

/// Dropping it stores what was sent, ends every reviewer, and waits for both.
pub struct RunHandle {
    commands: Option<UnboundedSender<Command>>,
    pub updates: UnboundedReceiver<Update>,
    engine: Option<JoinHandle<()>>,
}

impl RunHandle {
    pub fn open(order: Order) -> Self {
        let ((commands, inbox), (outbox, updates)) = (unbounded_channel(), unbounded_channel());
        let engine = std::thread::spawn(move || {
            let serve = || match &order.subject {
                Subject::Remote { remote, id, cwd } => {
                    super::remote::serve(remote, id.as_deref(), cwd, inbox, outbox.clone())
                }
                _ => super::session::serve(order, inbox, outbox.clone()),
            };
            // A channel that merely closed would read as a review that has ended.
            let crashed = |_| {
                Err(UserError::new(
                    "the engine has crashed",
                    "this is a bug; what was stored is safe",
                ))
            };
            if let Err(error) = std::panic::catch_unwind(std::panic::AssertUnwindSafe(serve))
                .unwrap_or_else(crashed)
            {
                let _ = outbox.send(Update::Failed(error));
            }
        });
        Self {
            commands: Some(commands),
            updates,
            engine: Some(engine),
        }
    }

    pub fn send(&self, command: Command) {
        // An engine that has failed says so through its updates.
        let _ = self
            .commands
            .as_ref()
            .map(|commands| commands.send(command));
    }

    /// Asks the engine to stop. Its last updates still arrive, and then the channel closes.
    pub fn close(&mut self) {
        self.commands = None;
    }
}

/// Carries out `order`, and waits for its end.
pub fn review(order: Order) -> Result<Review, UserError> {
    let (mut handle, mut review) = (RunHandle::open(order), Review::default());
    loop {
        match handle.updates.blocking_recv() {
            Some(Update::Failed(error)) => return Err(error),
            Some(Update::Idle) | None => break,
            Some(update) => update.apply_to(&mut review),
        }
    }
    review.settle();
    Ok(review)
}

impl Drop for RunHandle {
    fn drop(&mut self) {
        self.close();
        let _ = self.engine.take().map(JoinHandle::join);
    }
}
