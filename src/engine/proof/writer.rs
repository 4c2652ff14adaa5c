//! Chooses the reviewer that writes the test for a finding, and says what that costs.

use crate::config::FurtherTask;
use crate::engine::event_log::EventLog;
use crate::engine::panel::AvailableReviewers;
use crate::model::{FindingId, HunkId, Panelist, Vote};
use crate::review::Review;

pub const MAX_FINDINGS_PER_CALL: usize = 5;
/// An agent reads the project's code and tests before it writes its own.
pub const MAX_CAP_FACTOR: u64 = 3;
/// About what the instructions, the description and the code around the findings add to a prompt.
const FURTHER_TOKENS: u64 = 8_000;

/// The panelists that get the code anyway, and can write a test.
pub fn possible_writers<'a>(
    panelists: &'a [Panelist],
    reviewers: &AvailableReviewers,
) -> Vec<&'a Panelist> {
    let can_write = |panelist: &&Panelist| {
        panelist.is_voter
            && panelist.skip_reason.is_none()
            && reviewers.can_do(panelist, FurtherTask::Prove)
    };
    panelists.iter().filter(can_write).collect()
}

/// Chooses who of `candidates` tests the claim of `source`. A family that has raised a finding
/// believes in it, and the author's believes in the change, so another is best. One that has failed
/// is asked only if all have.
pub fn choose_writer<'a>(
    review: &Review,
    candidates: &[&'a Panelist],
    source: &FindingId,
) -> Option<&'a Panelist> {
    let panel = &review.panel;
    let finding = review.findings.get(source)?;
    let claimant = &review.findings.raw_finding(source)?.origin.reviewer;
    candidates.iter().copied().min_by_key(|panelist| {
        let (_, failure) = panel.review_status(panelist);
        let name = &panelist.name;
        let is_outside_its_pack =
            |hunk: &HunkId| panel.vote_from_tasks(name, *hunk) == Vote::Abstained;
        (
            failure.is_some(),
            review.is_raised_by_family_of(panelist, finding),
            finding.hunks.iter().any(is_outside_its_pack),
            panelist.is_in_families(&review.info.author_families),
            panel.opinion_of(claimant) == panelist.opinion(),
            claimant == name,
        )
    })
}

/// About how many tokens the first turn of a call about findings on `hunks` takes.
pub fn estimate_tokens(
    log: &EventLog,
    reviewers: &AvailableReviewers,
    writer: &Panelist,
    hunks: &[HunkId],
) -> u64 {
    reviewers.estimate_diff_task(log, writer, hunks) + FURTHER_TOKENS
}
