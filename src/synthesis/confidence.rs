//! How likely a finding is to be real, from the independent support that it has.

use std::collections::BTreeMap;

use crate::contract::{RawFinding, Seat};

/// With these, one, two and three families of sure reviewers give about 25%, 55% and 80%.
const PRIOR_LOG_ODDS: f64 = -2.2;
const LOG_ODDS_PER_FAMILY: f64 = 1.3;
/// What a second persona adds, as a share of a second family.
const KIN: f64 = 0.35;

pub fn confidence<'a>(sources: impl Iterator<Item = &'a RawFinding>, seats: &[Seat]) -> f64 {
    // A reviewer cannot corroborate itself, so each counts once. One that is no model is a family of its own.
    let mut families: BTreeMap<(bool, &str), BTreeMap<&str, f64>> = BTreeMap::new();
    for source in sources {
        let reviewer = &source.origin.reviewer;
        let family = seats.iter().find(|seat| seat.name == *reviewer).and_then(|seat| seat.family.as_ref());
        let family = family.map_or((false, reviewer.as_str()), |family| (true, family.as_str()));
        let weight = families.entry(family).or_default().entry(reviewer.as_str()).or_default();
        *weight = weight.max(0.5 + 0.5 * source.said.confidence.unwrap_or(0.5));
    }
    let support = |reviewers: &BTreeMap<&str, f64>| {
        let strongest = reviewers.values().copied().fold(0.0, f64::max);
        strongest + KIN * (reviewers.values().sum::<f64>() - strongest)
    };
    let log_odds = PRIOR_LOG_ODDS + LOG_ODDS_PER_FAMILY * families.values().map(support).sum::<f64>();
    (1000.0 / (1.0 + (-log_odds).exp())).round() / 1000.0
}
