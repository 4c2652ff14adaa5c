//! Which findings are shown. A filter never changes heat or decision.

use crate::model::{Category, Finding, Mark, ProofOutcome, ReviewerName, Severity, words};

words!(
    /// What has become of a finding. Findings that caused a bug count as accepted.
    Status { Open, Accepted, Dismissed, FalsePositive, Refuted, Muted, Fixed }
);

impl Status {
    pub fn of(finding: &Finding) -> Self {
        if finding.is_fixed() {
            return Self::Fixed;
        }
        match finding.mark {
            None if finding.is_refuted() => Self::Refuted,
            None if finding.mute_reason.is_some() => Self::Muted,
            None => Self::Open,
            Some(Mark::Accept | Mark::CausedBug) => Self::Accepted,
            Some(Mark::Dismiss) => Self::Dismissed,
            Some(Mark::FalsePositive) => Self::FalsePositive,
        }
    }
}

/// A finding is shown if it matches every field. An empty list matches everything.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    pub min_severity: Option<Severity>,
    pub categories: Vec<Category>,
    pub reviewers: Vec<ReviewerName>,
    /// The minimum confidence, in percent.
    pub min_confidence: Option<u8>,
    pub statuses: Vec<Status>,
    /// The outcomes of reproductions. `None` stands for a finding that has none.
    pub proofs: Vec<Option<ProofOutcome>>,
    /// Whether to show only findings that are new, unaddressed or newly fixed.
    pub only_changes: bool,
}

impl Filter {
    /// Turns a facet such as `severity:warning` on or off. `none` turns all of them off. Returns
    /// false if `facet` is not valid.
    pub fn toggle(&mut self, facet: &str) -> bool {
        let (kind, value) = facet.split_once([':', '=']).unwrap_or((facet, ""));
        match kind {
            "none" if value.is_empty() => *self = Self::default(),
            "severity" => match value.parse() {
                Ok(severity) => toggle_value(&mut self.min_severity, severity),
                Err(_) => return false,
            },
            "confidence" => match value.trim_end_matches('%').parse::<u8>() {
                Ok(percent) if percent <= 100 => toggle_value(&mut self.min_confidence, percent),
                _ => return false,
            },
            "status" => match value.parse() {
                Ok(status) => toggle_member(&mut self.statuses, status),
                Err(_) => return false,
            },
            "proof" if value == "none" => toggle_member(&mut self.proofs, None),
            "proof" => match value.parse() {
                Ok(outcome) => toggle_member(&mut self.proofs, Some(outcome)),
                Err(_) => return false,
            },
            "category" if !value.is_empty() => toggle_member(&mut self.categories, value.into()),
            "reviewer" if !value.is_empty() => toggle_member(&mut self.reviewers, value.into()),
            _ => return false,
        }
        true
    }

    /// The facets that are on.
    pub fn facets(&self) -> Vec<String> {
        let mut facets = Vec::new();
        if let Some(severity) = self.min_severity {
            facets.push(format!("severity:{severity}"));
        }
        if self.only_changes {
            facets.push("changes".into());
        }
        for status in &self.statuses {
            facets.push(format!("status:{status}"));
        }
        for proof in &self.proofs {
            facets.push(match proof {
                Some(outcome) => format!("proof:{outcome}"),
                None => "proof:none".into(),
            });
        }
        for category in &self.categories {
            facets.push(format!("category:{category}"));
        }
        for reviewer in &self.reviewers {
            facets.push(format!("reviewer:{reviewer}"));
        }
        if let Some(percent) = self.min_confidence {
            facets.push(format!("confidence:{percent}"));
        }
        facets
    }

    pub fn matches(&self, finding: &Finding) -> bool {
        let confidence = (finding.confidence * 100.0).round();
        let is_about = |category: &Category| finding.has_category(category.as_str());
        let is_from = |reviewer: &ReviewerName| finding.is_from(reviewer);
        let outcome = finding.proof.as_ref().map(|proof| proof.outcome);
        self.min_severity.is_none_or(|min| finding.severity >= min)
            && self
                .min_confidence
                .is_none_or(|min| confidence >= f64::from(min))
            && (self.categories.is_empty() || self.categories.iter().any(is_about))
            && (self.reviewers.is_empty() || self.reviewers.iter().any(is_from))
            && (self.proofs.is_empty() || self.proofs.contains(&outcome))
            && (!self.only_changes || finding.differs_from_baseline)
            && (self.statuses.is_empty() || self.statuses.contains(&Status::of(finding)))
    }
}

/// Removes `value` from `list`, or adds it if it is missing.
fn toggle_member<T: PartialEq>(list: &mut Vec<T>, value: T) {
    if let Some(position) = list.iter().position(|member| *member == value) {
        list.remove(position);
    } else {
        list.push(value);
    }
}

/// Sets `slot` to `value`, or clears it if it has that value already.
fn toggle_value<T: PartialEq>(slot: &mut Option<T>, value: T) {
    if slot.as_ref() == Some(&value) {
        *slot = None;
    } else {
        *slot = Some(value);
    }
}
