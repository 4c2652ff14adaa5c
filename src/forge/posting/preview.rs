//! What others will see of a review, worked out by the code that sends it.

use super::outgoing::{OutgoingReview, PlacedRemark};
use super::own_text::as_posted;
use super::plan::{is_posted, plan};
use super::remarks::{Remark, Submission, remarks};
use super::target::PostTarget;
use super::thread_writes::{ThreadWrite, thread_writes};
use crate::model::PostablePart;
use crate::review::Review;

/// Everything that the forge lacks, whether or not it is chosen.
pub struct Preview {
    /// The user's summary. Empty if they have written none.
    pub summary: String,
    /// None if no reviewer has run, or the latest report on the pull request says the same.
    pub report: Option<String>,
    pub remarks: Vec<RemarkPreview>,
    pub thread_writes: Vec<ThreadWrite>,
    /// How many findings and comments the pull request has already.
    pub already_posted: usize,
    pub notices: Vec<String>,
}

pub struct RemarkPreview {
    pub remark: Remark,
    pub destination: Destination,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Destination {
    Lines,
    File,
    Summary,
    /// It does not fit into this review.
    NextPost,
    LeftOut,
}

pub fn preview(target: &PostTarget, review: &Review, submission: &Submission) -> Preview {
    // The report is shown even while it is left out, so that the user can decide.
    let mut with_report = submission.clone();
    with_report.parts.push(PostablePart::Report);
    let mut outgoing = plan(target, review, &with_report);
    let report = outgoing.new_report().map(str::to_owned);
    if !submission.parts.contains(&PostablePart::Report) {
        outgoing.report = None;
    }

    let (posted, new): (Vec<Remark>, Vec<Remark>) = remarks(review)
        .into_iter()
        .partition(|remark| is_posted(remark, review, target));
    let in_summary = outgoing.remarks_in_summary();
    let mut writes = thread_writes(target, review);
    writes.retain(|write| !write.is_done(&target.viewer));
    Preview {
        summary: as_posted(&outgoing.new_message().unwrap_or_default(), outgoing.rules),
        report,
        remarks: new
            .into_iter()
            .map(|remark| preview_remark(&outgoing, &in_summary, remark))
            .collect(),
        thread_writes: writes,
        already_posted: posted.len(),
        notices: outgoing.receipt.notices,
    }
}

fn preview_remark(
    outgoing: &OutgoingReview,
    in_summary: &[usize],
    remark: Remark,
) -> RemarkPreview {
    let mut planned = outgoing.remarks.iter().enumerate();
    let Some((index, placed)) = planned.find(|(_, placed)| placed.remark.part == remark.part)
    else {
        return RemarkPreview {
            destination: Destination::LeftOut,
            text: remark.text.clone(),
            remark,
        };
    };
    let PlacedRemark {
        remark: chosen,
        anchor,
    } = placed;
    let destination = match anchor {
        Some(anchor) if anchor.is_whole_file() => Destination::File,
        Some(_) => Destination::Lines,
        None if in_summary.contains(&index) => Destination::Summary,
        None => Destination::NextPost,
    };
    RemarkPreview {
        remark,
        destination,
        text: as_posted(
            &outgoing.remark_text(chosen, anchor.as_ref()),
            outgoing.rules,
        ),
    }
}
