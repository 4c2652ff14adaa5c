//! Estimates how likely a finding is to be real.
//!
//! The estimate starts from how many independent reviewers raised the finding and how early in
//! their answers, and is then adjusted by what marks have shown about those reviewers. Without
//! marks it is only good for sorting, and is not shown.
//!
//! A signal belongs here only if it has a reason, and if it improves the ranking in every
//! repository that its weight was not fitted to. `benches/panel.py` tests that.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::model::{Family, FindingGroup, Panelist, RawFinding, pluralize};
use crate::review::learning::track_record::TrackRecord;
use crate::review::state::panel::family_of;

/// A reviewer's first finding starts somewhat below even odds, and a second reviewer lifts it above.
const BASE_LOG_ODDS: f64 = -0.3;
// The weight of each of the `Signals`, from a logistic fit to recorded comments of review bots.
const SUPPORT_WEIGHT: f64 = 1.6;
const LATENESS_WEIGHT: f64 = -0.75;

/// What a second reviewer of the same model family adds, as a share of what another family adds.
pub const SAME_FAMILY_WEIGHT: f64 = 0.35;

/// The inputs of the fit, which are known without any mark.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Signals {
    /// The logarithm of how many independent reviewers raised the finding.
    pub support: f64,
    /// The logarithm of its earliest position in an answer. Reviewers say first what they are
    /// surest of.
    pub lateness: f64,
}

pub struct Score {
    pub confidence: f64,
    /// What the confidence would be without any mark.
    pub prior: f64,
    /// A one-line explanation of `confidence`.
    pub reason: String,
    /// Whether each of its reviewers has enough marks for `confidence` to be shown.
    pub is_calibrated: bool,
    pub signals: Signals,
}

/// Makes a group of `sources`, with its confidence.
pub fn scored_group(
    lead: &RawFinding,
    sources: &[&RawFinding],
    panelists: &[Panelist],
    track_record: &TrackRecord,
) -> FindingGroup {
    let score = score(lead, sources, panelists, track_record);
    FindingGroup {
        sources: sources.iter().map(|source| source.id.clone()).collect(),
        lead: lead.id.clone(),
        confidence: score.confidence,
        prior: score.prior,
        confidence_reason: score.reason,
        is_calibrated: score.is_calibrated,
        flagged_elsewhere_by: BTreeSet::new(),
    }
}

/// Scores the finding that has these `sources`, one of which is `lead`.
pub fn score(
    lead: &RawFinding,
    sources: &[&RawFinding],
    panelists: &[Panelist],
    track_record: &TrackRecord,
) -> Score {
    let supporters = supporters(sources, panelists);
    let position = sources
        .iter()
        .map(|source| source.position_in_answer)
        .min()
        .unwrap_or(0);
    let signals = Signals {
        support: independent_support(&supporters, &TrackRecord::default()).ln(),
        lateness: f64::from(1 + position.min(12)).ln(),
    };

    // These three are log-odds.
    let prior =
        BASE_LOG_ODDS + SUPPORT_WEIGHT * signals.support + LATENESS_WEIGHT * signals.lateness;
    let shared_error_shift =
        SUPPORT_WEIGHT * (independent_support(&supporters, track_record).ln() - signals.support);
    let precision_shift = average_shift(&supporters, lead.details.category.as_str(), track_record);

    let mut reasons = vec![describe_support(&supporters)];
    if position >= 2 {
        reasons.push("it came late in the reviewer's answer".into());
    }
    if shared_error_shift < -0.1 {
        reasons.push("these reviewers often make the same mistakes".into());
    }
    let records: Vec<String> = supporters
        .iter()
        .filter_map(|supporter| track_record.summary(supporter.reviewer))
        .collect();
    if !records.is_empty() {
        let percent = 100.0 * probability(prior);
        reasons.push(format!(
            "confidence would be {percent:.0}% without earlier marks ({})",
            records.join(", ")
        ));
    }
    Score {
        confidence: probability(prior + shared_error_shift + precision_shift),
        prior: probability(prior),
        reason: reasons.join("; "),
        is_calibrated: supporters
            .iter()
            .all(|supporter| track_record.has_enough_marks(supporter.reviewer)),
        signals,
    }
}

/// A reviewer that has raised a finding.
struct Supporter<'a> {
    reviewer: &'a str,
    family: SupporterFamily<'a>,
    /// About 1. It is higher if the reviewer is confident, and lower if it is not.
    weight: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SupporterFamily<'a> {
    Model(&'a Family),
    /// A reviewer that is not a model is a family of its own.
    Program(&'a str),
}

/// The reviewers of `sources`, the most confident first. A reviewer cannot corroborate itself, so
/// each is listed once.
fn supporters<'a>(sources: &[&'a RawFinding], panelists: &'a [Panelist]) -> Vec<Supporter<'a>> {
    let mut by_name = BTreeMap::new();
    for source in sources {
        let reviewer = source.origin.reviewer.as_str();
        let family = match family_of(panelists, &source.origin.reviewer) {
            Some(family) => SupporterFamily::Model(family),
            None => SupporterFamily::Program(reviewer),
        };
        // A stated confidence from 0 to 1 gives a weight from 0.6 to 1.1.
        let weight = source
            .details
            .confidence
            .map_or(1.0, |confidence| 0.6 + 0.5 * confidence);
        let supporter = by_name.entry(reviewer).or_insert(Supporter {
            reviewer,
            family,
            weight: 0.0,
        });
        supporter.weight = supporter.weight.max(weight);
    }
    let mut supporters: Vec<Supporter> = by_name.into_values().collect();
    supporters.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    supporters
}

/// Adds up the supporters. Each counts for as much as it is independent of those before it.
fn independent_support(supporters: &[Supporter], track_record: &TrackRecord) -> f64 {
    let mut support = 0.0;
    for (position, supporter) in supporters.iter().enumerate() {
        let mut independence: f64 = 1.0;
        for earlier in &supporters[..position] {
            let shared_errors = track_record.shared_errors(supporter.reviewer, earlier.reviewer);
            independence = independence.min(1.0 - shared_errors);
            if earlier.family == supporter.family {
                independence = independence.min(SAME_FAMILY_WEIGHT);
            }
        }
        support += supporter.weight * independence;
    }
    support
}

/// By how many log-odds the supporters have done better than expected in `category`, on average.
fn average_shift(supporters: &[Supporter], category: &str, track_record: &TrackRecord) -> f64 {
    let shifts = supporters
        .iter()
        .map(|supporter| track_record.log_odds_shift(supporter.reviewer, category));
    shifts.sum::<f64>() / supporters.len().max(1) as f64
}

fn describe_support(supporters: &[Supporter]) -> String {
    if let [only] = supporters {
        return format!("only {} reported it", only.reviewer);
    }
    let reviewers = pluralize(supporters.len(), "reviewer");
    let mut families = BTreeSet::new();
    for supporter in supporters {
        match supporter.family {
            SupporterFamily::Model(family) => families.insert(family),
            SupporterFamily::Program(_) => return format!("{reviewers} reported it"),
        };
    }
    match families.len() {
        1 => format!("{reviewers} of one model family reported it"),
        families => format!("{reviewers} of {families} model families reported it"),
    }
}

/// Turns log-odds into a probability, rounded to three decimals.
fn probability(log_odds: f64) -> f64 {
    (1000.0 / (1.0 + (-log_odds).exp())).round() / 1000.0
}
