//! Learns the kinds of finding that people in one repository keep marking as false positives, so
//! that later ones can be muted.
//!
//! A wrong mute hides a defect. So a mute needs a similar claim about similar code, never covers
//! security, and is dropped as soon as someone accepts a similar claim.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::model::{Category, FindingDetails, FindingId, Severity, claim_key, pluralize};
use crate::review::similarity::are_alike;
use crate::review::terms::{TermCounts, count_terms};

/// How many similar findings must be marked as false positives to create a mute.
const MIN_MARKS_TO_MUTE: usize = 3;
/// How many of those a new finding must resemble, in both its claim and its code, to be muted.
const MIN_MATCHES: usize = 2;

/// The claim of a finding that a person has marked.
pub struct MarkedClaim {
    pub id: FindingId,
    pub claim: String,
    /// The lines that the person saw.
    pub code: String,
    pub category: String,
    pub severity: Severity,
}

/// One kind of false positive.
#[derive(Clone, Debug, Serialize)]
pub struct Mute {
    /// The id of its first finding.
    pub id: FindingId,
    pub claim: String,
    pub findings: Vec<FindingId>,
    /// One for each of `findings`.
    #[serde(skip)]
    examples: Vec<Example>,
}

#[derive(Clone, Debug)]
struct Example {
    claim: TermCounts,
    code: TermCounts,
    category: String,
    severity: Severity,
}

impl Mute {
    /// Returns the categories and severities that the mute applies to, followed by its claim.
    pub fn description(&self) -> String {
        let ratings: BTreeSet<String> = self
            .examples
            .iter()
            .map(|example| format!("{} {}", example.category, example.severity))
            .collect();
        format!("({}) {}", Vec::from_iter(ratings).join(", "), self.claim)
    }

    /// Whether another false positive belongs to this kind, going by its first few examples.
    fn is_kind_of(&self, claim: &TermCounts) -> bool {
        let mut first_examples = self.examples.iter().take(MIN_MARKS_TO_MUTE);
        first_examples.any(|example| are_alike(&example.claim, claim))
    }

    /// Whether it mutes a finding, whose claim and code have these terms.
    fn matches(&self, details: &FindingDetails, claim: &TermCounts, code: &TermCounts) -> bool {
        // Marks on nits about style say nothing of a warning about correctness.
        let covers_rating = self.examples.iter().any(|example| {
            example.category == details.category.as_str() && example.severity >= details.severity
        });
        let alike = self
            .examples
            .iter()
            .filter(|example| are_alike(&example.claim, claim) && are_alike(&example.code, code));
        covers_rating && alike.count() >= MIN_MATCHES
    }
}

#[derive(Clone, Debug, Default)]
pub struct Mutes {
    pub all: Vec<Mute>,
    /// The terms of each claim that a person has accepted.
    accepted: Vec<TermCounts>,
}

impl Mutes {
    /// Learns from the claims that were marked false, oldest first, and those that were accepted.
    pub fn learn(false_positives: Vec<MarkedClaim>, accepted: &[String]) -> Self {
        let mut all: Vec<Mute> = Vec::new();
        for marked in false_positives {
            if marked.category == Category::SECURITY {
                continue;
            }
            let example = Example {
                claim: count_terms(claim_key(&marked.claim)),
                code: count_terms(&marked.code),
                category: marked.category,
                severity: marked.severity,
            };
            if let Some(mute) = all.iter_mut().find(|mute| mute.is_kind_of(&example.claim)) {
                mute.findings.push(marked.id);
                mute.examples.push(example);
            } else {
                all.push(Mute {
                    id: marked.id.clone(),
                    claim: marked.claim,
                    findings: vec![marked.id],
                    examples: vec![example],
                });
            }
        }
        all.retain(|mute| mute.findings.len() >= MIN_MARKS_TO_MUTE);
        if all.is_empty() {
            return Self::default();
        }
        let accepted: Vec<TermCounts> = accepted
            .iter()
            .map(|claim| count_terms(claim_key(claim)))
            .collect();
        all.retain(|mute| {
            !mute
                .examples
                .iter()
                .any(|example| is_like_any(&example.claim, &accepted))
        });
        Self { all, accepted }
    }

    /// Why a finding that cites `code` is taken for a false positive, if it is.
    pub fn reason_for(&self, details: &FindingDetails, code: &str) -> Option<String> {
        if self.all.is_empty() {
            return None;
        }
        let claim = count_terms(claim_key(&details.claim));
        let code = count_terms(code);
        let mute = self
            .all
            .iter()
            .find(|mute| mute.matches(details, &claim, &code))?;
        if is_like_any(&claim, &self.accepted) {
            return None;
        }
        Some(format!(
            "similar to {} marked false positive in this repository; to undo, run \
             `swisscheese mutes lift {}`",
            pluralize(mute.findings.len(), "finding"),
            mute.id
        ))
    }
}

fn is_like_any(claim: &TermCounts, others: &[TermCounts]) -> bool {
    others.iter().any(|other| are_alike(claim, other))
}
