//! What a [`RunHandle`](super::RunHandle) and its engine tell each other.

use std::sync::Arc;

use tokio::sync::mpsc::{
    UnboundedReceiver, UnboundedSender, WeakUnboundedSender, unbounded_channel,
};

use super::fix::messages::{FixCommand, FixUpdate};
use super::history::{HistoryRequest, HistoryUpdate};
use super::proof::KeptProof;
use crate::change::{FileText, Rewrite};
use crate::config::Pack;
use crate::forge::{PostReceipt, PostTarget, Submission};
use crate::model::{
    Annotation, Bookmark, Change, ChangeInfo, Context, FileDiff, FindingId, Place, ProofObstacle,
    Pull, ReviewerName, Stats, StoredAnnotation, StoredEvent, TaskId, TopicId, UserError,
};
use crate::redact::Redacted;
use crate::review::Review;

#[derive(Debug, PartialEq)]
pub enum Command {
    /// Stores annotations. Each of these commands is answered, in order, by [`Update::Stored`].
    Annotate(Vec<Annotation>),
    Bookmark(Bookmark),
    /// The answer to a [`Proposal`].
    Consent(bool),
    /// Cancels the tasks of one reviewer, or of all reviewers.
    Cancel(Option<ReviewerName>),
    /// Reruns a reviewer's unfinished tasks, or all its reviews if it has finished. Without a name,
    /// reruns every reviewer's unfinished tasks.
    Rerun(Option<ReviewerName>),
    /// Doubles the budget of the run, and runs the tasks that it has stopped.
    RaiseBudget,
    /// Starts a debate on this finding, with an optional question from the user.
    Debate(FindingId, Option<String>),
    /// Asks what a proof of this finding would take. Answered by [`Update::ProofPlan`].
    PlanProof(FindingId),
    /// Runs the finding's reproduction again, or has one written if it has none. Answered by
    /// [`Update::ProofEnded`].
    Prove(FindingId),
    /// The same, but it has a new reproduction written in any case.
    ProveAnew(FindingId),
    /// Agrees to run the code of someone else's change, and starts the proofs that are due.
    AgreeToRunCode,
    /// Writes the finding's reproduction into the work tree. Answered by [`Update::ProofKept`].
    KeepProof(FindingId),
    /// Puts a question to one reviewer. Answered by an `Asked` event, or else by
    /// [`Update::QuestionRefused`].
    Ask(Box<NewQuestion>),
    /// Stops the answer that is being written on this topic.
    StopAnswer(TopicId),
    /// Posts to the forge. Answered by [`Update::Posted`].
    Post(Submission),
    /// Asks what a post would find on the forge. Answered by [`Update::PostTarget`].
    ReadPostTarget,
    ReadLog(ReviewerName),
    /// Asks the forge what is new. Answered by [`Update::Conversation`] if anything is.
    ReadConversation,
    /// Answered by [`Update::History`].
    ReadHistory(HistoryRequest),
    /// Requests the gathered context. Answered by [`Update::Context`].
    ReadContext,
    /// Replaces these lines of the work tree with this code. Answered by [`Update::Applied`].
    Apply(Place, String),
    /// Answered by [`Update::Undone`].
    Undo(Rewrite),
    Fix(FixCommand),
    /// Requests the statistics. Answered by [`Update::Stats`].
    ReadStats,
    /// Requests the list of packs. Answered by [`Update::Packs`].
    ListPacks,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NewQuestion {
    /// A topic that the run has already makes this a follow-up question, which needs no `subject`.
    pub topic: TopicId,
    pub subject: QuestionSubject,
    pub text: String,
}

/// What the user is looking at when they ask. It says where the text is, and the engine reads and
/// redacts that. The default is the change as a whole.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct QuestionSubject {
    /// Lines of one file. The second place, if there is one, has the removed lines among them.
    pub places: Vec<Place>,
    /// The diff of that file as it is on screen. `None` for a file that the change does not touch.
    pub file: Option<Arc<FileDiff>>,
    /// The old side of that diff, where that is not the blob that it names.
    pub old_text: Option<Arc<FileText>>,
    /// The files of the commits and comparisons that have been read. They may reveal a secret
    /// that the change no longer has.
    pub history_files: Vec<Arc<FileDiff>>,
    /// The revision that the places refer to.
    pub revision: String,
    pub finding: Option<FindingId>,
}

#[derive(Debug)]
pub enum Update {
    /// The change has been opened. This is always the first update, unless the handle fails at
    /// once. The files are a preview to show until the real ones arrive, and are not part of the
    /// review.
    Opened(Box<ChangeInfo>, Vec<Arc<FileDiff>>),
    File(Arc<FileDiff>),
    /// All files have arrived, and the description of the change is complete.
    Loaded(Box<ChangeInfo>),
    Bookmark(Bookmark),
    /// The events of one transaction. They arrive together, because a partial batch could show a
    /// reviewer as done before it has received its tasks.
    Events(Vec<StoredEvent>),
    Annotated(StoredAnnotation),
    /// Whether the oldest unanswered [`Command::Annotate`] is on disk. Its annotations came before
    /// this.
    Stored(Result<(), UserError>),
    /// The process that ran the review has died.
    Interrupted,
    /// A panel for the user to approve. The engine waits for [`Command::Consent`].
    Proposal(Proposal),
    /// What a reviewer is doing. It is not stored.
    Activity {
        reviewer: ReviewerName,
        text: Option<String>,
    },
    /// The answer to a question, as far as it has come. It is stored when its task ends.
    Answering {
        task: TaskId,
        text: String,
    },
    ProofPlan(ProofPlan),
    /// A proof that the user has asked for is stored, whatever it shows, or else why there is none.
    ProofEnded(FindingId, Result<(), UserError>),
    ProofKept(Result<KeptProof, UserError>),
    /// A question was not sent to any reviewer.
    QuestionRefused(TopicId, UserError),
    Log {
        reviewer: ReviewerName,
        text: String,
    },
    Posted(Result<Box<PostReceipt>, UserError>),
    PostTarget(PostTargetAnswer),
    Context(Arc<Redacted<Context>>),
    Packs(Vec<Arc<Pack>>),
    History(HistoryUpdate),
    Stats(Box<Stats>),
    /// A transient message for the user, such as the reason for a delay.
    Notice(String),
    /// The pull request as its forge has it now, with the threads on the lines of this revision.
    Conversation(Box<Pull>),
    /// Whether the change now has a newer revision.
    Outdated(bool),
    /// The result of applying a fix: the rewrite that undoes it.
    Applied(Result<Rewrite, UserError>),
    /// The result of undoing a fix.
    Undone(Result<(), UserError>),
    Fix(FixUpdate),
    /// A command could not be carried out.
    Refused(UserError),
    /// Everything stored has been sent, and this process has no required task left to run.
    Idle,
    /// The engine has failed. No update follows this one.
    Failed(UserError),
}

#[derive(Debug)]
pub enum PostTargetAnswer {
    Read(Box<PostTarget>),
    Failed(UserError),
    /// The run is on a server, which takes only a verdict and does the posting itself.
    Server,
}

/// What it would take to prove one finding. A stored reproduction runs again at no cost.
#[derive(Clone, Debug, PartialEq)]
pub struct ProofPlan {
    pub finding: FindingId,
    /// Why [`Command::Prove`] would be refused.
    pub obstacle: Option<ProofObstacle>,
    /// Who would write a new reproduction.
    pub writer: Option<ReviewerName>,
    pub estimated_tokens: u64,
    /// Where its calls would be stopped.
    pub max_tokens: u64,
}

/// What a detected panel would do, for the user to agree to.
#[derive(Clone, Debug, PartialEq)]
pub struct Proposal {
    pub panelists: Vec<ProposedPanelist>,
    pub estimated_tokens: u64,
    pub run_tokens: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ProposedPanelist {
    pub name: ReviewerName,
    /// The reviewer's pack, and whether the reviewer is in reserve.
    pub role: String,
    /// The host that gets the code.
    pub destination: String,
    pub payer: String,
}

impl Update {
    /// Applies this update to `review`. Updates that do not concern the review are ignored.
    pub fn apply_to(&self, review: &mut Review) {
        match self {
            Self::Opened(info, _) | Self::Loaded(info) => review.set_info(ChangeInfo::clone(info)),
            Self::File(file) => review.add_file(Arc::clone(file)),
            Self::Events(events) => review.apply_all(events),
            Self::Annotated(annotation) => review.annotate(annotation),
            Self::Answering { task, text } => review.dialogues.set_answer(*task, text),
            Self::Interrupted => review.treat_as_interrupted(),
            Self::Fix(FixUpdate::Interrupted) => review.fixes.treat_as_interrupted(),
            Self::Conversation(newer) => {
                if let Some(pull) = &mut review.info.pull {
                    pull.update_conversation(newer);
                }
            }
            _ => {}
        }
    }
}

/// The engine's end of the channel of updates. The handle's end closes once all clones are gone.
#[derive(Clone)]
pub struct UpdateSender(UnboundedSender<Update>);

impl UpdateSender {
    pub fn channel() -> (Self, UnboundedReceiver<Update>) {
        let (sender, receiver) = unbounded_channel();
        (Self(sender), receiver)
    }

    /// Sends an update. A closed channel is ignored, because the engine must still store its
    /// results.
    pub fn send(&self, update: Update) {
        if self.0.send(update).is_err() {
            tracing::trace!("an update had no receiver");
        }
    }

    /// Sends a change that has been loaded in full.
    pub fn send_change(&self, change: &Change) {
        self.send(Update::Opened(Box::new(change.info.clone()), Vec::new()));
        for file in &change.files {
            self.send(Update::File(Arc::clone(file)));
        }
        self.send(Update::Loaded(Box::new(change.info.clone())));
    }

    pub fn downgrade(&self) -> WeakUpdateSender {
        WeakUpdateSender(self.0.downgrade())
    }
}

/// A sender that does not keep the channel open, for background threads.
#[derive(Clone)]
pub struct WeakUpdateSender(WeakUnboundedSender<Update>);

impl WeakUpdateSender {
    /// Sends an update, unless the engine has stopped.
    pub fn send(&self, update: Update) {
        if let Some(sender) = self.0.upgrade() {
            UpdateSender(sender).send(update);
        }
    }

    pub fn is_open(&self) -> bool {
        self.0.strong_count() > 0
    }
}
