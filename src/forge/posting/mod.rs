//! Posts a review to a pull request.
//!
//! The forge is the only record of what has been posted. So it is read first, and nothing that it
//! has is sent again: not after a crash, and not from another machine.
//!
//! `remarks` lists what could be posted, `plan` compares that with what the forge has, and
//! `outgoing` composes the texts, which each forge then sends in its own way.

pub mod anchor;
pub mod outgoing;
mod plan;
pub mod posted;
mod receipt;
mod remarks;
pub mod rules;
mod summary;

pub use receipt::PostReceipt;
pub use remarks::{Remark, Submission, remarks};
pub use summary::summary;

use self::outgoing::OutgoingReview;
use super::api::Forge;
use super::threads::{ThreadUpdate, thread_updates};
use super::{ForgeError, Forges, Result};
use crate::model::Pull;
use crate::review::Review;

/// Posts the parts of `review` that `submission` selects. `pull` has to be fresh from
/// [`Forges::refresh`].
pub fn post(
    forges: &Forges,
    pull: &Pull,
    review: &Review,
    submission: &Submission,
    is_dry_run: bool,
) -> Result<PostReceipt> {
    tracing::debug!(pull = %pull.summary.id, is_dry_run, "posting a review");
    let connection = forges.connect(&pull.summary.id.project)?;
    let mut outgoing = plan::plan(&connection, pull, review, submission)?;
    let poster = Poster {
        forge: &*connection.forge,
        pull,
        is_dry_run,
    };

    // Only a review of the current head can tell which findings are fixed.
    if let Some(reviewed) = &review.info.pull
        && reviewed.summary.is_same_change(&pull.summary)
    {
        poster.update_threads(thread_updates(review, &pull.threads), &mut outgoing.receipt);
    }
    poster.replace_summary(&mut outgoing)?;

    let has_line_comments = !outgoing.line_comments().is_empty();
    let has_nothing_to_send = !has_line_comments && outgoing.summary_text(false).is_none();
    if is_dry_run || has_nothing_to_send {
        if outgoing.receipt.summary.is_none() {
            let is_required = has_line_comments && outgoing.rules.line_comments_need_summary;
            outgoing.receipt.summary = outgoing.summary_text(is_required);
        }
        return Ok(outgoing.into_receipt());
    }

    match connection
        .forge
        .submit(pull, connection.viewer()?, &mut outgoing)
    {
        Ok(()) => {}
        // The review may have arrived despite the error. Check, instead of sending it twice.
        Err(error @ ForgeError::Unconfirmed { .. }) => {
            let sent = Submission {
                verdict: outgoing.verdict,
                ..submission.clone()
            };
            if !has_arrived(forges, pull, review, &sent) {
                return Err(error);
            }
            outgoing.record_summary_as_sent();
        }
        Err(error) => return Err(error),
    }
    Ok(outgoing.into_receipt())
}

/// Whether the forge has all of `submission`, so that a dry run finds nothing left to post.
fn has_arrived(forges: &Forges, pull: &Pull, review: &Review, submission: &Submission) -> bool {
    let remaining = forges
        .refresh(&pull.summary.id)
        .and_then(|pull| post(forges, &pull, review, submission, true));
    match remaining {
        Ok(receipt) => receipt.is_empty(),
        Err(error) => {
            tracing::debug!(%error, "cannot check whether the review has arrived");
            false
        }
    }
}

/// Updates what we posted earlier. A dry run records the same updates without sending them.
struct Poster<'a> {
    forge: &'a dyn Forge,
    pull: &'a Pull,
    is_dry_run: bool,
}

impl Poster<'_> {
    /// Resolves and reopens our threads. A failure only adds a notice, because a token that may
    /// comment is not always allowed to resolve threads.
    fn update_threads(&self, updates: Vec<ThreadUpdate>, receipt: &mut PostReceipt) {
        for ThreadUpdate {
            thread,
            is_resolved,
        } in updates
        {
            if !self.is_dry_run
                && let Err(error) = self.forge.set_resolved(self.pull, thread, is_resolved)
            {
                receipt
                    .notices
                    .push(format!("threads were left as they are, since {error}"));
                return;
            }
            if is_resolved {
                receipt.resolved += 1;
            } else {
                receipt.reopened += 1;
            }
        }
    }

    /// Edits the previous summary in place if the result is all that is new, so that five pushes
    /// leave one summary instead of five.
    fn replace_summary(&self, outgoing: &mut OutgoingReview) -> Result<()> {
        let Some((id, text)) = outgoing.summary_replacement() else {
            return Ok(());
        };
        if !self.is_dry_run {
            match self.forge.edit_summary(self.pull, id, &text) {
                Ok(()) => {}
                Err(error @ (ForgeError::Refused { .. } | ForgeError::NotFound { .. })) => {
                    tracing::debug!(%error, "cannot edit the summary, so a new one is posted");
                    return Ok(());
                }
                Err(error) => return Err(error),
            }
        }
        outgoing.record_summary_as_replaced(text);
        Ok(())
    }
}
