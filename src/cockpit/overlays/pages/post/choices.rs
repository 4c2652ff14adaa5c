//! What the user has taken into the review or left out. Their texts are not here: those are stored
//! as annotations, and so are never lost.

use std::collections::{BTreeMap, BTreeSet};

use crate::forge::{self, Remark, Submission, ThreadWrite};
use crate::model::{PostablePart, Verdict};
use crate::review::Review;

#[derive(Default)]
pub struct Choices {
    /// The parts that the user has ticked or unticked.
    ticks: BTreeMap<PostablePart, bool>,
    without_suggestion: BTreeSet<PostablePart>,
    without_proof: BTreeSet<PostablePart>,
    untouched_threads: BTreeSet<String>,
}

impl Choices {
    pub fn submission(&self, review: &Review, verdict: Verdict) -> Submission {
        let mut parts = vec![PostablePart::Introduction(review.info.revision.clone())];
        if self.has_report() {
            parts.push(PostablePart::Report);
        }
        for remark in forge::remarks(review) {
            if self.has_remark(&remark) {
                parts.push(remark.part);
            }
        }
        for draft in review.annotations.drafts.unsent() {
            let part = PostablePart::ThreadDraft(draft.id.clone());
            if self.is_ticked(&part, true) {
                parts.push(part);
            }
        }
        Submission {
            verdict,
            parts,
            without_suggestion: self.without_suggestion.iter().cloned().collect(),
            without_proof: self.without_proof.iter().cloned().collect(),
            untouched_threads: self.untouched_threads.iter().cloned().collect(),
        }
    }

    pub fn has_report(&self) -> bool {
        self.is_ticked(&PostablePart::Report, true)
    }

    pub fn has_remark(&self, remark: &Remark) -> bool {
        self.is_ticked(&remark.part, remark.is_endorsed || remark.is_edited)
    }

    pub fn has_write(&self, write: &ThreadWrite) -> bool {
        if write.is_automatic {
            !self.untouched_threads.contains(&write.draft.thread)
        } else {
            self.is_ticked(&write.part(), true)
        }
    }

    pub fn toggle_report(&mut self) {
        self.ticks.insert(PostablePart::Report, !self.has_report());
    }

    pub fn toggle_remark(&mut self, remark: &Remark) {
        self.ticks
            .insert(remark.part.clone(), !self.has_remark(remark));
    }

    pub fn toggle_write(&mut self, write: &ThreadWrite) {
        if write.is_automatic {
            toggle(&mut self.untouched_threads, &write.draft.thread);
        } else {
            self.ticks.insert(write.part(), !self.has_write(write));
        }
    }

    pub fn toggle_suggestion(&mut self, remark: &Remark) {
        toggle(&mut self.without_suggestion, &remark.part);
    }

    pub fn toggle_proof(&mut self, remark: &Remark) {
        toggle(&mut self.without_proof, &remark.part);
    }

    fn is_ticked(&self, part: &PostablePart, by_default: bool) -> bool {
        self.ticks.get(part).copied().unwrap_or(by_default)
    }
}

fn toggle<T: Ord + Clone>(set: &mut BTreeSet<T>, member: &T) {
    if !set.remove(member) {
        set.insert(member.clone());
    }
}
