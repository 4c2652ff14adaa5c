//! Chooses who is asked about a finding.
//!
//! Reviewers of one model family share their blind spots, and agree with each other. So one of them
//! speaks for the family in a debate, and a family that is alone gets a sceptical check instead.

use std::cmp::Reverse;

use crate::model::{Finding, Panelist};
use crate::review::{Review, covers_finding};

/// The voters that have finished reading one of the finding's hunks.
fn readers<'a>(review: &'a Review, finding: &Finding) -> Vec<&'a Panelist> {
    let panelists = review.panel.active_panelists();
    panelists
        .filter(|panelist| has_read(review, panelist, finding))
        .collect()
}

pub fn has_read(review: &Review, panelist: &Panelist, finding: &Finding) -> bool {
    panelist.is_voter && review.panel.has_read_any(&panelist.name, &finding.hunks)
}

/// Whether one model family has raised the finding, and no other has raised it or read its hunk.
pub fn is_known_to_one_family(review: &Review, finding: &Finding) -> bool {
    let known = review.panel.known_panelists();
    let mut raisers = known.filter(|panelist| panelist.is_voter && finding.is_from(&panelist.name));
    let Some(first) = raisers.next() else {
        return false;
    };
    raisers
        .chain(readers(review, finding))
        .all(|other| other.family == first.family)
}

/// One reviewer for each model family that has read the finding's hunk, and has raised it or covers
/// its category. If there are too few of those for a debate that a person asks for, the category
/// does not matter.
pub fn for_debate<'a>(
    review: &'a Review,
    finding: &Finding,
    is_requested: bool,
) -> Vec<&'a Panelist> {
    let mut candidates = readers(review, finding);
    candidates.retain(|panelist| {
        finding.is_from(&panelist.name) || !review.is_raised_by_family_of(panelist, finding)
    });
    // The author of the text that is debated is the best to defend it.
    candidates.sort_by_key(|panelist| panelist.name != finding.lead.origin.reviewer);

    let mut debaters = Vec::new();
    for panelist in &candidates {
        if finding.is_from(&panelist.name) || covers_finding(panelist, finding) {
            add_if_new_family(&mut debaters, panelist);
        }
    }
    if debaters.len() < 2 && is_requested {
        for panelist in &candidates {
            add_if_new_family(&mut debaters, panelist);
        }
    }
    debaters
}

fn add_if_new_family<'a>(debaters: &mut Vec<&'a Panelist>, panelist: &'a Panelist) {
    if debaters.iter().all(|other| other.family != panelist.family) {
        debaters.push(panelist);
    }
}

/// The voter that has read the hunks of most of these findings, so that one call can check them
/// all. Among equals, it is the one that has raised the fewest.
pub fn for_check<'a>(review: &'a Review, findings: &[&Finding]) -> Option<&'a Panelist> {
    let mut candidates = Vec::new();
    for panelist in review.panel.active_panelists() {
        let mut read = 0;
        let mut raised = 0;
        for finding in findings {
            read += usize::from(has_read(review, panelist, finding));
            raised += usize::from(finding.is_from(&panelist.name));
        }
        if read > 0 {
            candidates.push(((Reverse(read), raised), panelist));
        }
    }
    let (_, best) = candidates.into_iter().min_by_key(|(rank, _)| *rank)?;
    Some(best)
}
