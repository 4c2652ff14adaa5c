//! How likely a finding is to be real: from its independent support and its wording, and then from
//! what marks have taught.
//!
//! The weights are a logistic fit to recorded comments of review bots. `benches/panel.py` repeats
//! it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::experience::Experience;
use super::terms::{is_about_upkeep, terms};
use crate::model::{Group, RawFinding, Seat, count};

const BASE: f64 = -0.3;
const PER_SUPPORT: f64 = 1.6;
const PER_LATENESS: f64 = -0.65;
const PER_UPKEEP: f64 = -0.8;
const PER_DETAIL: f64 = 0.4;
/// What a second persona adds, as a share of a second family.
pub(super) const KIN: f64 = 0.35;

/// What is known of a finding without any mark.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Signals {
    /// The logarithm of how many independent reviewers raised it.
    pub support: f64,
    /// Reviewers say first what they are surest of. The logarithm of its earliest place in an
    /// answer.
    pub lateness: f64,
    /// The share of its sources that speak of tidiness and not of a failure.
    pub upkeep: f64,
    /// The logarithm of how many terms its lead has, against the usual twenty.
    pub detail: f64,
}

pub struct Score {
    pub confidence: f64,
    /// What it would be without any mark.
    pub prior: f64,
    pub why: String,
    pub signals: Signals,
}

pub fn group(
    lead: &RawFinding,
    sources: &[&RawFinding],
    seats: &[Seat],
    experience: &Experience,
) -> Group {
    let Score {
        confidence,
        prior,
        why,
        ..
    } = score(lead, sources, seats, experience);
    Group {
        sources: sources.iter().map(|source| source.id.clone()).collect(),
        lead: lead.id.clone(),
        confidence,
        prior,
        why,
    }
}

/// `sources` hold `lead`.
pub fn score(
    lead: &RawFinding,
    sources: &[&RawFinding],
    seats: &[Seat],
    experience: &Experience,
) -> Score {
    let upkeep = sources
        .iter()
        .filter(|source| is_about_upkeep(&source.said.claim))
        .count() as f64
        / sources.len().max(1) as f64;
    let rank = sources.iter().map(|source| source.rank).min().unwrap_or(0);
    let length = terms(&lead.said.words()).len().clamp(5, 40);
    let (voices, families) = voices(sources, seats);
    let signals = Signals {
        support: support(&voices, &Experience::default()).ln(),
        lateness: f64::from(1 + rank.min(12)).ln(),
        upkeep,
        detail: (length as f64 / 20.0).ln(),
    };
    let prior = BASE
        + PER_SUPPORT * signals.support
        + PER_LATENESS * signals.lateness
        + PER_UPKEEP * upkeep
        + PER_DETAIL * signals.detail;
    let discount = PER_SUPPORT * (support(&voices, experience).ln() - signals.support);
    let shifts = voices
        .iter()
        .map(|voice| experience.shift(voice.reviewer, lead.said.category.as_str()));
    let shift = shifts.sum::<f64>() / voices.len().max(1) as f64;
    let who = match (&voices[..], families) {
        ([only], _) => format!("{} alone raised it", only.reviewer),
        (all, 1) => format!("{} of one family raised it", count(all.len(), "reviewer")),
        (all, _) => format!(
            "{} of {families} families raised it",
            count(all.len(), "reviewer")
        ),
    };
    let marks = voices
        .iter()
        .filter_map(|voice| experience.record(voice.reviewer))
        .collect::<Vec<_>>()
        .join(", ");
    let remarks = [
        (rank >= 2).then(|| "late in the answer".into()),
        (upkeep >= 0.5).then(|| "it is about upkeep".into()),
        (discount < -0.1).then(|| "they often err together".into()),
        (!marks.is_empty())
            .then(|| format!("marks move it from {:.0}% ({marks})", 100.0 * chance(prior))),
    ];
    let why = std::iter::once(who)
        .chain(remarks.into_iter().flatten())
        .collect::<Vec<_>>()
        .join("; ");
    Score {
        confidence: chance(prior + discount + shift),
        prior: chance(prior),
        why,
        signals,
    }
}

struct Voice<'a> {
    reviewer: &'a str,
    /// One that is no model is a family of its own.
    family: (bool, &'a str),
    weight: f64,
}

/// The surest first, and how many families they are of. A reviewer cannot corroborate itself, so
/// each counts once.
fn voices<'a>(sources: &[&'a RawFinding], seats: &'a [Seat]) -> (Vec<Voice<'a>>, usize) {
    let mut voices = BTreeMap::new();
    for source in sources {
        let reviewer = source.origin.reviewer.as_str();
        let family = seats
            .iter()
            .find(|seat| seat.name.as_str() == reviewer)
            .and_then(|seat| seat.family.as_ref());
        let family = family.map_or((false, reviewer), |family| (true, family.as_str()));
        let voice = voices.entry(reviewer).or_insert(Voice {
            reviewer,
            family,
            weight: 0.0,
        });
        voice.weight = voice
            .weight
            .max(source.said.confidence.map_or(1.0, |sure| 0.6 + 0.5 * sure));
    }
    let mut voices: Vec<Voice> = voices.into_values().collect();
    voices.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    let families = voices
        .iter()
        .map(|voice| voice.family)
        .collect::<std::collections::BTreeSet<_>>()
        .len();
    (voices, families)
}

/// Each voice counts for as much as it is independent of those before it.
fn support(voices: &[Voice], experience: &Experience) -> f64 {
    let own = |(nth, voice): (usize, &Voice)| {
        let apart = |other: &Voice| {
            let by_marks = 1.0 - experience.shared_errors(voice.reviewer, other.reviewer);
            if other.family == voice.family {
                by_marks.min(KIN)
            } else {
                by_marks
            }
        };
        voice.weight * voices[..nth].iter().map(apart).fold(1.0, f64::min)
    };
    voices.iter().enumerate().map(own).sum()
}

fn chance(log_odds: f64) -> f64 {
    (1000.0 / (1.0 + (-log_odds).exp())).round() / 1000.0
}
