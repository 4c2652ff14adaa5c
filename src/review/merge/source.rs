//! What the merge keeps of each raw finding, so that its text is analysed only once.

use std::sync::Arc;

use crate::model::{Finding, FindingId, RawFinding, Wording};
use crate::review::terms::{TermCounts, count_terms};

pub struct Source {
    pub raw: Arc<RawFinding>,
    pub wording: Wording,
    pub claim_terms: TermCounts,
    /// The terms of its claim and its evidence.
    pub terms: TermCounts,
    /// The terms of the code that it quotes.
    pub code_terms: TermCounts,
    /// Set if an earlier run raised it.
    pub carried: Option<Carried>,
}

/// Where a source of an earlier run belongs. The findings of earlier runs are neither split nor
/// joined.
pub struct Carried {
    pub finding: FindingId,
    /// The source that stands for its place in that finding.
    pub place: FindingId,
    /// Whether its lines have not changed.
    pub is_intact: bool,
}

impl Source {
    pub fn new(raw: Arc<RawFinding>) -> Self {
        let details = &raw.details;
        Self {
            wording: Wording::of(&details.claim),
            claim_terms: count_terms(&details.claim),
            terms: count_terms(&details.claim_and_evidence()),
            code_terms: count_terms(&details.quote),
            carried: None,
            raw,
        }
    }
}

impl Carried {
    pub fn new(raw: &RawFinding, finding: &Finding, is_intact: bool) -> Self {
        let mut places = finding.source_at_each_place().into_iter();
        let first = places.find(|first| first.details.is_at_same_place(&raw.details));
        Self {
            finding: finding.id.clone(),
            place: first.unwrap_or(raw).id.clone(),
            is_intact,
        }
    }
}
