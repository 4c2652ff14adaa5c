//! Divides a finding that has several places, if they have not all fared alike.
//!
//! A fix at one place does not show that the defect is gone at another. So the places that were
//! fixed, or that the current target leaves out, are decided apart from those that remain. Nor does
//! the suggestion for one claim settle another that was merged with it.

use std::collections::{BTreeMap, BTreeSet};

use super::Relation;
use super::follow::FollowedSource;
use super::trace::Trace;
use crate::model::{Finding, FindingDetails, FixKind, ReviewerName, Wording};

/// The sources of a finding that are decided together.
pub struct Part {
    pub sources: Vec<FollowedSource>,
    /// Whether another place of the finding has been fixed, which may have fixed this part too.
    pub is_fixed_elsewhere: bool,
    /// The reviewers that have reported its cause at another place, and not here.
    pub flagged_elsewhere_by: BTreeSet<ReviewerName>,
}

/// What has become of one place.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Remains,
    Fixed,
    Outside,
}

impl Fate {
    fn of(sources: &[FollowedSource]) -> Self {
        let traces = || sources.iter().map(|source| &source.trace);
        if traces().any(|trace| matches!(trace, Trace::Fixed(FixKind::Applied, _))) {
            Self::Fixed
        } else if traces().any(|trace| trace.site().is_some()) {
            Self::Remains
        } else if traces().any(|trace| *trace == Trace::Outside) {
            Self::Outside
        } else {
            Self::Fixed
        }
    }
}

/// Divides the `sources` of `finding`, which have been followed into the current change. From
/// another series, only the places whose code is in this change come along.
pub fn divide(finding: &Finding, sources: Vec<FollowedSource>, relation: Relation) -> Vec<Part> {
    let places = finding.source_at_each_place();
    let mut by_place: BTreeMap<Option<usize>, Vec<FollowedSource>> = BTreeMap::new();
    for source in sources {
        let details = details_in_last_run(finding, &source);
        let place = places
            .iter()
            .position(|first| first.details.is_at_same_place(details));
        by_place.entry(place).or_default().push(source);
    }

    let mut by_fate: BTreeMap<Fate, Vec<FollowedSource>> = BTreeMap::new();
    for sources in by_place.into_values() {
        if relation == Relation::SameSeries || sources.iter().any(|source| source.is_in_change) {
            let fate = Fate::of(&sources);
            let fixed = reports_with_applied_fix(finding, &sources);
            for source in sources {
                let fate = if outlives_fix(finding, &source, &fixed) {
                    Fate::Remains
                } else {
                    fate
                };
                by_fate.entry(fate).or_default().push(source);
            }
        }
    }

    let has_fixed_place = by_fate.contains_key(&Fate::Fixed);
    let mut parts = Vec::new();
    for (fate, mut sources) in by_fate {
        // A finding is named after its first source, so they must keep their order.
        sources.sort_by_cached_key(|source| {
            let mut in_last_run = finding.sources.iter();
            in_last_run.position(|raw| raw.id == source.raw.id)
        });
        parts.push(Part {
            is_fixed_elsewhere: has_fixed_place && fate == Fate::Remains,
            flagged_elsewhere_by: flagged_elsewhere_by(finding, &sources),
            sources,
        });
    }
    parts
}

fn details_in_last_run<'a>(finding: &'a Finding, source: &'a FollowedSource) -> &'a FindingDetails {
    let in_last_run = finding.sources.iter().find(|raw| raw.id == source.raw.id);
    &in_last_run.unwrap_or(&source.raw).details
}

fn reports_with_applied_fix(finding: &Finding, sources: &[FollowedSource]) -> Vec<FindingDetails> {
    let mut reports = Vec::new();
    for source in sources {
        if matches!(source.trace, Trace::Fixed(FixKind::Applied, _)) {
            reports.push(details_in_last_run(finding, source).clone());
        }
    }
    reports
}

/// Whether `source` needs a recheck although the suggestions of the `fixed` reports at its place
/// were applied. Reports that read alike may be two defects, or one mistake made twice.
fn outlives_fix(finding: &Finding, source: &FollowedSource, fixed: &[FindingDetails]) -> bool {
    let (Trace::Same(site) | Trace::Altered(site)) = &source.trace else {
        return false;
    };
    let details = details_in_last_run(finding, source);
    let claim = Wording::of(&details.claim);
    let settles_it = |report: &FindingDetails| {
        let is_untouched = site.has_same_lines && !report.overlaps(details);
        let has_same_fix = details.suggestion.is_some() && details.suggestion == report.suggestion;
        !is_untouched && (has_same_fix || claim.is_part_of(&Wording::of(&report.claim)))
    };
    !fixed.is_empty() && !fixed.iter().any(settles_it)
}

fn flagged_elsewhere_by(finding: &Finding, part: &[FollowedSource]) -> BTreeSet<ReviewerName> {
    let mut reviewers = finding.flagged_elsewhere_by.clone();
    for raw in &finding.sources {
        reviewers.insert(raw.origin.reviewer.clone());
    }
    for source in part {
        reviewers.remove(&source.raw.origin.reviewer);
    }
    reviewers
}
