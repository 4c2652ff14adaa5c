//! Compares the findings of one file: whether two can be one defect, and which of a group leads it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::model::{FindingId, RawFinding, ReviewerName, TaskId};
use crate::review::similarity::{TermCounts, TermVector};

/// The minimum cosine similarity at which findings on overlapping lines are merged.
const SIMILARITY_THRESHOLD: f64 = 0.238;
/// Findings this many lines apart can still be one defect, if they are more alike by
/// `DISTANCE_PENALTY`.
pub const MAX_LINE_DISTANCE: u32 = 10;
const DISTANCE_PENALTY: f64 = 0.1;
/// A reviewer words a defect differently each time. So on the unchanged lines of an earlier
/// finding, and in its category, it takes this much less similarity to be that finding.
const REWORDING_BONUS: f64 = 0.1;
/// So large that the sources of one carried finding always stay together.
const SAME_FINDING_BONUS: f64 = 1_000.0;

/// The weights for choosing a lead. A source's score is its similarity to what the other reviewers
/// say, plus the weighted logarithms of its number of terms and its position in its answer.
const LEAD_DETAIL_WEIGHT: f64 = 0.3;
const LEAD_LATENESS_WEIGHT: f64 = -0.15;
/// A candidate for the lead is compared with at most this many sources of each other reviewer.
const MAX_COMPARED_SOURCES: usize = 8;

/// A raw finding, ready to be compared with the others of its file.
pub struct Member<'a> {
    pub raw: &'a RawFinding,
    /// The task that raised it, if that is a task of this run.
    pub task: Option<(&'a ReviewerName, TaskId)>,
    /// The terms of its claim alone.
    pub claim_terms: TermCounts,
    /// The terms of its claim and its evidence.
    pub terms: &'a TermCounts,
    pub vector: TermVector<'a>,
    /// The finding of an earlier run that it is a source of.
    pub carried_in: Option<&'a FindingId>,
    /// Whether it is carried, and its lines have not changed.
    pub is_intact: bool,
}

impl Member<'_> {
    /// Returns how far the similarity of two findings exceeds the threshold for merging. It is
    /// negative if they are not similar enough, and `None` if they cannot be one defect at all.
    pub fn margin(&self, other: &Self) -> Option<i64> {
        // A reviewer that writes two claims in one answer means two defects, however much they have
        // in common.
        let is_same_answer = self.task.is_some() && self.task == other.task;
        if is_same_answer && !self.repeats(other) && !other.repeats(self) {
            return None;
        }
        let penalty = self.penalty(other)?;
        Some(to_fixed_point(
            self.vector.cosine(&other.vector) - penalty - SIMILARITY_THRESHOLD,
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

    /// Whether its claim has no term that the claim of `other` lacks.
    fn repeats(&self, other: &Self) -> bool {
        self.claim_terms
            .keys()
            .all(|term| other.claim_terms.contains_key(term))
    }

    /// How well its text would stand for a group, given each reviewer's sources in that group.
    fn lead_score(&self, by_reviewer: &BTreeMap<&ReviewerName, Vec<&Member>>) -> i64 {
        let mut agreement = 0;
        for (reviewer, sources) in by_reviewer {
            if **reviewer != self.raw.origin.reviewer {
                let cosines = sources
                    .iter()
                    .map(|other| self.vector.cosine(&other.vector));
                agreement += cosines.map(to_fixed_point).max().unwrap_or(0);
            }
        }
        let detail = LEAD_DETAIL_WEIGHT * (self.terms.len() as f64).ln_1p();
        let lateness = LEAD_LATENESS_WEIGHT * f64::from(self.raw.position_in_answer).ln_1p();
        agreement + to_fixed_point(detail + lateness)
    }
}

/// Chooses the source whose text is shown for `cluster`, which holds positions in `members`.
///
/// It is the most severe, and among equals the one that says most of what the others say. One that
/// was raised on lines which have changed since gives way to one about the current lines.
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
            member.lead_score(&by_reviewer),
            Reverse(position),
        )
    })
}

/// Unlike floats, integers add up to the same sum in any order, and can be sorted.
fn to_fixed_point(value: f64) -> i64 {
    (value * 1e6).round() as i64
}
