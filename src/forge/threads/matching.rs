//! Matches findings with the threads that we opened for them, in this run or an earlier one.
//!
//! A finding's id does not last from run to run, so the match goes by fingerprint, place and
//! wording.

use crate::model::{Attachment, Finding, Side, Thread};
use crate::review::{Review, is_rewording};

/// Returns our thread about the same defect as `finding`. A thread that was posted with a lower
/// severity does not count.
pub fn find_thread<'a>(
    review: &Review,
    finding: &Finding,
    threads: &'a [Thread],
) -> Option<&'a Thread> {
    let fingerprints = review.fingerprints(finding);
    let mut reworded = None;
    for thread in threads {
        let Some(ours) = &thread.ours else { continue };
        if ours.severity < Some(finding.severity) {
            continue;
        }
        // Identical lines in one file have the same fingerprint, so a thread that is still attached
        // to lines also has to be at the finding's place.
        let is_attached = thread.attachment == Attachment::Lines;
        if is_attached && !is_at_same_place(review, thread, finding) {
            continue;
        }
        if ours.keys.iter().any(|key| fingerprints.contains(key)) {
            return Some(thread);
        }
        if reworded.is_none() && is_attached && has_similar_claim(thread, finding) {
            reworded = Some(thread);
        }
    }
    reworded
}

fn is_at_same_place(review: &Review, thread: &Thread, finding: &Finding) -> bool {
    finding.sources.iter().any(|source| {
        let place = &review.place_in_file(&source.details.place);
        match thread.place.distance(place) {
            Some(lines) => lines == 0,
            // A comment on an unchanged line is posted by its new number, whichever side it was
            // meant for.
            None => place.side == Side::Old && place.path == thread.place.path,
        }
    })
}

fn has_similar_claim(thread: &Thread, finding: &Finding) -> bool {
    let Some(first) = thread.posts.first() else {
        return false;
    };
    // A posted finding begins with "**severity**: claim".
    let Some((_, claim)) = first.text.lines().find_map(|line| line.split_once("**: ")) else {
        return false;
    };
    finding
        .sources
        .iter()
        .any(|source| is_rewording(&source.details.claim, claim))
}

/// A thread to resolve or to reopen.
pub struct ThreadUpdate<'a> {
    pub thread: &'a Thread,
    /// The state to give the thread.
    pub is_resolved: bool,
}

/// Resolves our threads whose finding is fixed, and reopens those whose finding has come back.
pub fn thread_updates<'a>(review: &Review, threads: &'a [Thread]) -> Vec<ThreadUpdate<'a>> {
    let mut fixed_fingerprints = Vec::new();
    let mut open_findings = Vec::new();
    for finding in review.findings.all() {
        if finding.is_fixed() {
            fixed_fingerprints.extend(review.fingerprints(finding));
        } else if let Some(thread) = find_thread(review, finding, threads) {
            open_findings.push((finding, thread));
        }
    }

    let mut updates = Vec::new();
    for thread in threads {
        let Some(ours) = &thread.ours else { continue };
        // A summary becomes a thread when someone answers it, and is about more than one finding.
        if thread.id.is_empty() || thread.attachment == Attachment::Pull {
            continue;
        }
        let open_finding = open_findings
            .iter()
            .find(|(_, own)| std::ptr::eq(*own, thread));
        let needs_update = match open_finding {
            Some((finding, _)) => thread.is_resolved && has_come_back(review, finding),
            None => {
                !thread.is_resolved && ours.keys.iter().any(|key| fixed_fingerprints.contains(key))
            }
        };
        if needs_update {
            updates.push(ThreadUpdate {
                thread,
                is_resolved: !thread.is_resolved,
            });
        }
    }
    updates
}

fn has_come_back(review: &Review, finding: &Finding) -> bool {
    finding.is_outstanding()
        && review
            .findings
            .carry_info(&finding.id)
            .is_some_and(|carry_info| carry_info.was_fixed_in_last_run)
}
