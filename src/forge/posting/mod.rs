//! Posts a review to a pull request.
//!
//! The forge is the record of what has been posted. So it is read first, and nothing that it has is
//! sent again: not after a crash, and not from another machine.
//!
//! `remarks` lists what could be posted, `target` reads what the forge has, `plan` compares the
//! two, and `outgoing` composes the texts, which each forge then sends in its own way.
//! `thread_writes` answers threads, and `preview` shows all of it beforehand.

pub mod anchor;
pub mod outgoing;
mod own_text;
mod patch_comments;
mod plan;
pub mod posted;
mod preview;
mod receipt;
mod remarks;
mod report;
mod reproduction;
pub mod rules;
mod target;
mod thread_writes;

pub use own_text::suggestion_block;
pub use patch_comments::patch_comments;
pub use preview::{Destination, Preview, RemarkPreview, preview};
pub use receipt::PostReceipt;
pub use remarks::{Remark, Submission, remarks};
pub use target::PostTarget;
pub use thread_writes::ThreadWrite;

use self::outgoing::OutgoingReview;
use self::thread_writes::{ThreadWriter, thread_writes};
use super::api::Forge;
use super::{ForgeError, Forges, Result};
use crate::model::{Annotation, PostablePart, Pull};
use crate::review::Review;

/// Posts the parts of `review` that `submission` selects. `pull` has to be fresh from
/// [`Forges::refresh`]. Even if this fails, `sent` records the user's texts that have arrived.
pub fn post(
    forges: &Forges,
    pull: &Pull,
    review: &Review,
    submission: &Submission,
    is_dry_run: bool,
    sent: &mut Vec<Annotation>,
) -> Result<PostReceipt> {
    tracing::debug!(pull = %pull.summary.id, is_dry_run, "posting a review");
    let connection = forges.connect(&pull.summary.id.project)?;
    let forge = &*connection.forge;
    let mut target = PostTarget::without_files(&connection, pull.clone())?;
    let mut outgoing = plan::plan(&target, review, submission);
    // The forge's diff takes many requests, and matters only if there is a remark to place.
    if !outgoing.remarks.is_empty() && !target.has_moved_on_from(review) {
        target.files = Some(forge.files(pull)?);
        outgoing = plan::plan(&target, review, submission);
    }
    let mut writes = thread_writes(&target, review);
    writes.retain(|write| write.is_in(submission));

    replace_summary(forge, pull, &mut outgoing, is_dry_run)?;
    let has_reply = writes.iter().any(|write| write.draft.is_reply());
    if !is_dry_run && (has_reply || !outgoing.is_empty()) {
        forge.check_can_post(pull, &target.viewer)?;
    }

    // The verdict comes last, because it may set off a merge.
    let mut writer = ThreadWriter {
        forge,
        target: &target,
        is_dry_run,
        receipt: &mut outgoing.receipt,
        sent,
    };
    writer.send_all(&writes);

    if is_dry_run {
        if outgoing.receipt.summary.is_none() {
            outgoing.receipt.summary = outgoing.summary_text(false);
        }
        return Ok(outgoing.into_receipt());
    }
    if !outgoing.is_empty() {
        match forge.submit(pull, &target.viewer, &mut outgoing) {
            Ok(()) => {}
            // The review may have arrived despite the error. Check, instead of sending it twice.
            Err(ForgeError::Unconfirmed { .. })
                if has_arrived(forges, pull, review, submission, &outgoing) =>
            {
                outgoing.record_summary_as_sent();
            }
            Err(error) => return Err(error),
        }
    }
    sent.extend(sent_texts(review, &outgoing));
    Ok(outgoing.into_receipt())
}

/// Edits the previous summary in place if the result is all that is new, so that five pushes leave
/// one summary instead of five.
fn replace_summary(
    forge: &dyn Forge,
    pull: &Pull,
    outgoing: &mut OutgoingReview,
    is_dry_run: bool,
) -> Result<()> {
    let Some((id, text)) = outgoing.summary_replacement() else {
        return Ok(());
    };
    if !is_dry_run {
        match forge.edit_summary(pull, id, &text) {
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

/// Whether the forge has all of `outgoing`, so that planning again finds nothing left to post.
fn has_arrived(
    forges: &Forges,
    pull: &Pull,
    review: &Review,
    submission: &Submission,
    outgoing: &OutgoingReview,
) -> bool {
    let target = match PostTarget::read(forges, &pull.summary.id) {
        Ok(target) => target,
        Err(error) => {
            tracing::debug!(%error, "cannot check whether the review has arrived");
            return false;
        }
    };
    let mut remaining = plan::plan(&target, review, submission);
    // The question is whether the verdict that was sent is there, even if the head has moved since.
    remaining.verdict = outgoing.verdict;
    remaining.is_empty()
}

/// Records the user's own texts in `outgoing` as sent.
fn sent_texts(review: &Review, outgoing: &OutgoingReview) -> Vec<Annotation> {
    let mut records = Vec::new();
    if !outgoing.message.is_empty() {
        records.push(Annotation::Sent {
            part: PostablePart::Introduction(review.info.revision.clone()),
            text: outgoing.message.clone(),
        });
    }
    let in_summary = outgoing.remarks_in_summary();
    for (index, placed) in outgoing.remarks.iter().enumerate() {
        let remark = &placed.remark;
        let is_users = remark.is_edited || matches!(remark.part, PostablePart::Comment(_));
        if is_users && (placed.anchor.is_some() || in_summary.contains(&index)) {
            records.push(Annotation::Sent {
                part: remark.part.clone(),
                text: remark.text.clone(),
            });
        }
    }
    records
}
