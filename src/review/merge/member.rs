//! Compares findings: whether two at one place can be one defect, and which of a group leads it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::source::Source;
use crate::model::{FindingId, MAX_LINE_DISTANCE, RawFinding, ReviewerName, TaskId};
use crate::review::similarity::{Corpus, TermVector};

/// The minimum similarity at which findings on overlapping lines are merged.
pub const SIMILARITY_THRESHOLD: f64 = 0.25;
/// Findings on different lines must be more alike by this much.
pub const DISTANCE_PENALTY: f64 = 0.1;
/// A reviewer words a defect differently each time. So on the unchanged lines of an earlier
/// finding, and in its category, it takes this much less similarity to be that finding.
const REWORDING_BONUS: f64 = 0.1;
/// So large that the sources of one carried finding always stay together.
const SAME_FINDING_BONUS: f64 = 1_000.0;

/// A candidate for the lead is compared with at most this many sources of each other reviewer.
const MAX_COMPARED_SOURCES: usize = 8;

/// A raw finding, ready to be compared with the others.
pub struct Member<'a> {
    pub source: &'a Source,
    pub raw: &'a RawFinding,
    /// The task that raised it, if that is a task of this run.
    task: Option<(&'a ReviewerName, TaskId)>,
    claim: TermVector<'a>,
    claim_and_evidence: TermVector<'a>,
    /// For a carried source, what it has in common with the others at its place in its finding.
    pub carried_in: Option<&'a FindingId>,
    /// Whether it is carried, and its lines have not changed.
    is_intact: bool,
}

impl<'a> Member<'a> {
    /// `is_across_runs` says that the sources come from several runs, whose tasks have nothing to
    /// do with each other.
    pub fn new(source: &'a Source, corpus: &Corpus, is_across_runs: bool) -> Self {
        let raw = source.raw.as_ref();
        let carried = source.carried.as_ref();
        let task = if is_across_runs || carried.is_some() {
            None
        } else {
            Some((&raw.origin.reviewer, raw.origin.task))
        };
        Self {
            source,
            raw,
            task,
            claim: corpus.vector(&source.claim_terms),
            claim_and_evidence: corpus.vector(&source.terms),
            carried_in: carried.map(|carried| &carried.place),
            is_intact: carried.is_some_and(|carried| carried.is_intact),
        }
    }

    /// How alike two findings are, from 0 to 1. Their claims must be alike as well as their whole
    /// texts: the evidence for two defects in one piece of code walks through the same names.
    pub fn similarity(&self, other: &Self) -> f64 {
        let of_claims = self.claim.cosine(&other.claim);
        let of_texts = self.claim_and_evidence.cosine(&other.claim_and_evidence);
        (of_claims * of_texts).sqrt()
    }

    /// Returns how far the similarity of two findings exceeds the threshold for merging. It is
    /// negative if they are not similar enough, and `None` if they cannot be one defect at all.
    pub fn margin(&self, other: &Self) -> Option<i64> {
        // A reviewer that writes two claims in one answer means two defects, however much they have
        // in common.
        let is_same_answer = self.task.is_some() && self.task == other.task;
        if is_same_answer && !self.source.wording.plainly_repeats(&other.source.wording) {
            return None;
        }
        let penalty = self.penalty(other)?;
        Some(to_fixed_point(
            self.similarity(other) - penalty - SIMILARITY_THRESHOLD,
        ))
    }

    /// What the places and origins of two findings add to the similarity that they need. Returns
    /// `None` if those rule out a merge.
    fn penalty(&self, other: &Self) -> Option<f64> {
        let distance = self.raw.details.place.distance(&other.raw.details.place)?;
        // The findings of earlier runs are neither split nor joined.
        if self.carried_in.is_some() && other.carried_in.is_some() {
            if self.carried_in != other.carried_in {
                return None;
            }
            return Some(-SAME_FINDING_BONUS);
        }
        let may_be_rewording = self.is_intact != other.is_intact
            && self.raw.details.category == other.raw.details.category;
        if distance == 0 {
            return Some(if may_be_rewording {
                -REWORDING_BONUS
            } else {
                0.0
            });
        }
        if distance > MAX_LINE_DISTANCE {
            return None;
        }
        // A reviewer that cites two places means two defects.
        if self.raw.origin.reviewer == other.raw.origin.reviewer && !may_be_rewording {
            return None;
        }
        Some(DISTANCE_PENALTY)
    }

    /// How much it says of what the others say, given each reviewer's sources in its group.
    fn agreement(&self, by_reviewer: &BTreeMap<&ReviewerName, Vec<&Member>>) -> i64 {
        let mut agreement = 0;
        for (reviewer, sources) in by_reviewer {
            if **reviewer != self.raw.origin.reviewer {
                let similarities = sources.iter().map(|other| self.similarity(other));
                agreement += similarities.map(to_fixed_point).max().unwrap_or(0);
            }
        }
        agreement
    }
}

/// Chooses the source whose text is shown for `cluster`, which holds positions in `members`.
///
/// It is the most severe. Among equals it is the one that says most of what the others say, and
/// then the fullest. One that was raised on lines which have changed since gives way to one about
/// the current lines.
pub fn choose_lead(members: &[Member], cluster: &[usize]) -> Option<usize> {
    let mut by_reviewer: BTreeMap<&ReviewerName, Vec<&Member>> = BTreeMap::new();
    for &position in cluster {
        let member = &members[position];
        let sources = by_reviewer.entry(&member.raw.origin.reviewer).or_default();
        if sources.len() < MAX_COMPARED_SOURCES {
            sources.push(member);
        }
    }
    cluster.iter().copied().max_by_key(|&position| {
        let member = &members[position];
        let is_current = member.carried_in.is_none() || member.is_intact;
        (
            member.raw.details.severity,
            is_current,
            member.agreement(&by_reviewer),
            member.source.terms.len(),
            Reverse(position),
        )
    })
}

/// Unlike floats, integers add up to the same sum in any order, and can be sorted.
pub fn to_fixed_point(value: f64) -> i64 {
    (value * 1e6).round() as i64
}
