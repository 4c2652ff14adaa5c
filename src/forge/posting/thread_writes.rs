//! Replies to threads, resolves them and reopens them.
//!
//! Each write stands alone: one that fails stays a draft, and the others are still sent. A reply
//! has no marker. It is on the forge if the thread has gained a post by the user with its text.

use super::own_text::reply_body;
use super::receipt::PostReceipt;
use super::remarks::Submission;
use super::target::PostTarget;
use crate::forge::api::Forge;
use crate::forge::threads::thread_updates;
use crate::forge::{ForgeError, platform_for};
use crate::model::{Annotation, Hint, PostablePart, Thread, ThreadAction, ThreadDraft};
use crate::review::Review;

/// One thing to do in a thread.
#[derive(Clone, Debug)]
pub struct ThreadWrite {
    pub draft: ThreadDraft,
    /// The text of a reply, as the forge gets it.
    pub body: String,
    /// The thread as it is now. None if it has been deleted.
    pub thread: Option<Thread>,
    /// How many comments others have added to the thread since the draft was begun.
    pub later_comments: usize,
    /// Whether it follows from a finding that is fixed or is back, and is no draft of the user's.
    pub is_automatic: bool,
}

impl ThreadWrite {
    pub fn part(&self) -> PostablePart {
        PostablePart::ThreadDraft(self.draft.id.clone())
    }

    pub fn is_in(&self, submission: &Submission) -> bool {
        if self.is_automatic {
            !submission.untouched_threads.contains(&self.draft.thread)
        } else {
            submission.parts.contains(&self.part())
        }
    }

    /// Whether the forge shows the result of this write.
    pub(super) fn is_done(&self, viewer: &str) -> bool {
        let Some(thread) = &self.thread else {
            return false;
        };
        match &self.draft.action {
            Some(ThreadAction::Reply { .. }) => self.draft.later_posts(thread).any(|post| {
                post.author.is(viewer) && post.text.replace('\r', "").trim() == self.body.trim()
            }),
            Some(ThreadAction::Resolve) => thread.is_resolved,
            Some(ThreadAction::Reopen) => !thread.is_resolved,
            None => true,
        }
    }

    /// Says that this write was not made, such as "sam's thread at a.py:3 was not resolved".
    fn describe_failure(&self) -> String {
        let thread = self.draft.thread_name();
        match self.draft.action {
            Some(ThreadAction::Resolve) => format!("{thread} was not resolved"),
            Some(ThreadAction::Reopen) => format!("{thread} was not reopened"),
            _ => format!("your reply in {thread} was not sent"),
        }
    }
}

/// Lists the writes that are due, in the order in which they are sent: the user's replies, what
/// they resolve or reopen, and then our threads whose finding is fixed or is back.
pub fn thread_writes(target: &PostTarget, review: &Review) -> Vec<ThreadWrite> {
    let threads = &target.pull.threads;
    let rules = platform_for(target.pull.summary.id.project.forge).posting_rules();
    let mut writes = Vec::new();
    for draft in review.annotations.drafts.unsent() {
        let thread = threads.iter().find(|thread| draft.is_on(thread));
        let later_posts = thread.iter().flat_map(|thread| draft.later_posts(thread));
        let later_comments = later_posts
            .filter(|post| !post.author.is(&target.viewer))
            .count();
        writes.push(ThreadWrite {
            draft: draft.clone(),
            body: reply_body(draft.text(), rules),
            thread: thread.cloned(),
            later_comments,
            is_automatic: false,
        });
    }
    writes.sort_by_key(|write| (!write.draft.is_reply(), write.draft.place.clone()));

    // Only a review of the current head can tell which findings are fixed.
    if target.has_moved_on_from(review) {
        return writes;
    }
    for update in thread_updates(review, threads) {
        if is_left_to_user(review, update.thread) {
            continue;
        }
        let action = if update.is_resolved {
            ThreadAction::Resolve
        } else {
            ThreadAction::Reopen
        };
        writes.push(ThreadWrite {
            draft: ThreadDraft::new(update.thread).with_action(Some(action)),
            body: String::new(),
            thread: Some(update.thread.clone()),
            later_comments: 0,
            is_automatic: true,
        });
    }
    writes
}

/// Whether the user is about to resolve or reopen `thread`, or has reopened it themselves.
fn is_left_to_user(review: &Review, thread: &Thread) -> bool {
    let drafts = &review.annotations.drafts;
    let resolutions = drafts.on(thread).filter(|draft| !draft.is_reply());
    let was_reopened = resolutions
        .last()
        .is_some_and(|draft| draft.action == Some(ThreadAction::Reopen));
    drafts.unsent_resolution(thread).is_some() || (was_reopened && !thread.is_resolved)
}

/// Why a write was not made.
enum Failure {
    Deleted,
    /// The cause, with the next step.
    Other(String),
}

pub struct ThreadWriter<'a> {
    pub forge: &'a dyn Forge,
    pub target: &'a PostTarget,
    pub is_dry_run: bool,
    pub receipt: &'a mut PostReceipt,
    /// Gets a record for each draft that is done with.
    pub sent: &'a mut Vec<Annotation>,
}

impl ThreadWriter<'_> {
    pub fn send_all(&mut self, writes: &[ThreadWrite]) {
        let mut failed: Vec<&ThreadWrite> = Vec::new();
        for write in writes {
            if write.is_done(&self.target.viewer) {
                self.record_as_sent(write);
                continue;
            }
            // What has failed for one of these will fail for the others.
            if write.is_automatic
                && failed
                    .iter()
                    .any(|other| other.is_automatic && other.thread.is_some())
            {
                continue;
            }
            let lacks_reply = write.thread.as_ref().is_some_and(|thread| {
                let mut replies = failed.iter().filter(|other| other.draft.is_reply());
                replies.any(|reply| reply.draft.is_on(thread))
            });
            let result = if lacks_reply && write.draft.action == Some(ThreadAction::Resolve) {
                Err(Failure::Other("your reply has to come first".into()))
            } else {
                self.send(write)
            };
            match result {
                Ok(()) => self.record_success(write),
                Err(failure) => {
                    self.record_failure(write, failure);
                    failed.push(write);
                }
            }
        }
    }

    fn send(&self, write: &ThreadWrite) -> Result<(), Failure> {
        let thread = write.thread.as_ref().ok_or(Failure::Deleted)?;
        if self.is_dry_run {
            return Ok(());
        }
        let pull = &self.target.pull;
        let result = match write.draft.action {
            Some(ThreadAction::Resolve) => self.forge.set_resolved(pull, thread, true),
            Some(ThreadAction::Reopen) => self.forge.set_resolved(pull, thread, false),
            _ => self.forge.reply(pull, thread, &write.body),
        };
        result.or_else(|error| self.check_after(write, &error))
    }

    /// Reads the thread again after `error`. The write may have arrived all the same, and no status
    /// tells a deleted thread from one that the token may not touch.
    fn check_after(&self, write: &ThreadWrite, error: &ForgeError) -> Result<(), Failure> {
        match self.forge.threads(&self.target.pull) {
            Ok(threads) => {
                let thread = threads.into_iter().find(|thread| write.draft.is_on(thread));
                let current = ThreadWrite {
                    thread: Some(thread.ok_or(Failure::Deleted)?),
                    ..write.clone()
                };
                if current.is_done(&self.target.viewer) {
                    return Ok(());
                }
            }
            Err(error) => tracing::debug!(%error, "cannot check whether a write has arrived"),
        }
        Err(Failure::Other(format!("{error}; {}", error.hint())))
    }

    fn record_success(&mut self, write: &ThreadWrite) {
        match write.draft.action {
            Some(ThreadAction::Resolve) => self.receipt.resolved += 1,
            Some(ThreadAction::Reopen) => self.receipt.reopened += 1,
            _ => self.receipt.add_reply(&write.draft.place, &write.body),
        }
        self.record_as_sent(write);
    }

    fn record_failure(&mut self, write: &ThreadWrite, failure: Failure) {
        let cause = match &failure {
            Failure::Deleted if write.draft.is_reply() => {
                "the thread has been deleted; your text is kept, and :submit can move it into \
                 your summary"
            }
            Failure::Deleted => "it has been deleted",
            Failure::Other(cause) => cause,
        };
        let notice = format!("{}, since {cause}", write.describe_failure());
        self.receipt.notices.push(notice);

        let is_pointless = matches!(failure, Failure::Deleted) && !write.draft.is_reply();
        if is_pointless {
            self.record_as_sent(write);
        } else if !write.is_automatic {
            self.receipt.unsent_drafts += 1;
        }
    }

    fn record_as_sent(&mut self, write: &ThreadWrite) {
        if !write.is_automatic && !self.is_dry_run {
            self.sent.push(Annotation::Sent {
                part: write.part(),
                text: write.draft.text().to_owned(),
            });
        }
    }
}
