//! Which findings are shown. A filter never changes heat or decision.

use crate::model::{Category, Finding, Mark, ReviewerName, Severity, words};

words!(
    /// Where a finding stands with the person. Findings that caused a bug count as accepted.
    Status { Open, Accepted, Dismissed, FalsePositive, Refuted, Muted, Fixed }
);

impl Status {
    pub fn of(finding: &Finding) -> Self {
        match finding.mark {
            _ if finding.fixed.is_some() => Self::Fixed,
            None if finding.is_refuted => Self::Refuted,
            None if finding.muted.is_some() => Self::Muted,
            None => Self::Open,
            Some(Mark::Accept | Mark::CausedBug) => Self::Accepted,
            Some(Mark::Dismiss) => Self::Dismissed,
            Some(Mark::FalsePositive) => Self::FalsePositive,
        }
    }
}

/// An empty list admits everything.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    pub min_severity: Option<Severity>,
    pub categories: Vec<Category>,
    pub reviewers: Vec<ReviewerName>,
    /// In percent.
    pub min_confidence: Option<u8>,
    pub statuses: Vec<Status>,
    /// Only what is new, unaddressed or newly fixed.
    pub only_changes: bool,
}

impl Filter {
    /// Turns a facet such as `severity:warning` on or off, or with `none` all of them off. False if
    /// it is no facet.
    pub fn toggle(&mut self, facet: &str) -> bool {
        fn among<T: PartialEq>(list: &mut Vec<T>, value: T) {
            match list.iter().position(|own| *own == value) {
                Some(at) => drop(list.remove(at)),
                None => list.push(value),
            }
        }
        fn alone<T: PartialEq>(slot: &mut Option<T>, value: T) {
            *slot = Some(value).filter(|value| slot.as_ref() != Some(value));
        }
        let (kind, value) = facet.split_once([':', '=']).unwrap_or((facet, ""));
        let percent = || {
            value
                .trim_end_matches('%')
                .parse()
                .ok()
                .filter(|percent| *percent <= 100)
        };
        match kind {
            "none" => value.is_empty().then(|| *self = Self::default()),
            "severity" => value
                .parse()
                .ok()
                .map(|least| alone(&mut self.min_severity, least)),
            "confidence" => percent().map(|least| alone(&mut self.min_confidence, least)),
            "status" => value
                .parse()
                .ok()
                .map(|status| among(&mut self.statuses, status)),
            "category" => Some(value)
                .filter(|value| !value.is_empty())
                .map(|value| among(&mut self.categories, value.into())),
            "reviewer" => Some(value)
                .filter(|value| !value.is_empty())
                .map(|value| among(&mut self.reviewers, value.into())),
            _ => None,
        }
        .is_some()
    }

    /// The facets that are on.
    pub fn facets(&self) -> Vec<String> {
        (self
            .min_severity
            .iter()
            .map(|least| format!("severity:{least}")))
        .chain(self.only_changes.then(|| "changes".into()))
        .chain(
            self.statuses
                .iter()
                .map(|status| format!("status:{status}")),
        )
        .chain(
            self.categories
                .iter()
                .map(|category| format!("category:{category}")),
        )
        .chain(
            self.reviewers
                .iter()
                .map(|reviewer| format!("reviewer:{reviewer}")),
        )
        .chain(
            self.min_confidence
                .iter()
                .map(|least| format!("confidence:{least}")),
        )
        .collect()
    }

    pub fn admits(&self, finding: &Finding) -> bool {
        self.min_severity
            .is_none_or(|least| finding.severity >= least)
            && self
                .min_confidence
                .is_none_or(|least| (finding.confidence * 100.0).round() >= f64::from(least))
            && (self.categories.is_empty()
                || self
                    .categories
                    .iter()
                    .any(|category| finding.is_about(category.as_str())))
            && (self.reviewers.is_empty()
                || self
                    .reviewers
                    .iter()
                    .any(|reviewer| finding.is_from(reviewer)))
            && (!self.only_changes || finding.is_news)
            && (self.statuses.is_empty() || self.statuses.contains(&Status::of(finding)))
    }
}
