//! What a debate does to its finding: who is behind it, how severe and how likely it is, and
//! whether it is refuted.
//!
//! Only the consent of all debaters lowers a finding, and only that or a ruling refutes it.

use std::collections::BTreeMap;

use super::confidence::KIN;
use super::debates::{Consent, Debate};
use crate::model::{
    Category, Finding, Judgement, Mark, Message, Position, ReviewerName, Seat, Severity,
};

/// Log-odds. A stance is given with the finding in sight, and so counts for about half of raising
/// it alone.
const STANCE: f64 = 0.65;
const WITHDRAWAL: f64 = 1.3;
const RULING: f64 = 1.5;

pub fn is_critical_security(finding: &Finding) -> bool {
    finding.severity == Severity::Critical && finding.is_about(Category::SECURITY)
}

/// `is_regraded` says that a person has set its severity.
pub fn apply(finding: &mut Finding, debate: &Debate, seats: &[Seat], is_regraded: bool) {
    let (sides, raised) = (debate.sides(u32::MAX), finding.severity);
    let (before, after) = (
        finding.confidence,
        confidence(finding, debate, &sides, seats),
    );
    if after != before {
        finding.confidence_reason += &format!("; the debate moves it from {:.0}%", 100.0 * before);
    }
    finding.confidence = after;
    if debate.is_check {
        return;
    }
    let is_shielded = is_critical_security(finding);
    let mut backers: BTreeMap<ReviewerName, Severity> = sides
        .iter()
        .filter_map(|(name, message)| Some(((*name).clone(), debate.accepted(message)?)))
        .collect();
    let mut undebated = finding
        .sources
        .iter()
        .filter(|source| is_shielded || !debate.sources.contains(&source.id))
        .peekable();
    let can_weaken =
        undebated.peek().is_none() && !is_regraded && !finding.mark.is_some_and(Mark::upholds);
    backers.extend(undebated.map(|source| (source.origin.reviewer.clone(), raised)));
    let (least, most) = (
        backers.values().min().copied(),
        backers.values().max().copied(),
    );
    finding.severity = match (least, most, debate.consent()) {
        _ if is_regraded => raised,
        (_, Some(Severity::Critical), _) if finding.is_about(Category::SECURITY) => {
            Severity::Critical
        }
        (Some(least), ..) if least > raised => least,
        (.., Some(Consent::At(agreed))) if can_weaken => agreed,
        _ => raised,
    };

    let was_critical = raised == Severity::Critical
        || !is_regraded
            && debate
                .counted()
                .any(|message| debate.accepted(message) == Some(Severity::Critical));
    let ruling = debate.ruling();
    let is_partial = |judge| was_critical && debate.leaning(judge, seats).is_some();
    let is_rejected = ruling
        .is_some_and(|ruling| ruling.outcome == Judgement::Rejected && !is_partial(&ruling.judge));
    let is_withdrawn = debate.consent() == Some(Consent::Withdrawn);
    finding.is_refuted =
        can_weaken && !is_critical_security(finding) && (is_rejected || is_withdrawn);
    finding.is_upheld = ruling.is_some_and(|ruling| ruling.outcome == Judgement::Upheld);
    finding.is_undecided = ruling.is_some() && !finding.is_upheld && !finding.is_refuted;
    let is_weakened = finding.is_refuted || finding.severity < raised;
    finding.is_weakened_critical = was_critical && is_weakened && finding.mark.is_none();
    finding.fix = ruling
        .filter(|_| finding.is_upheld && finding.lead.id == debate.lead.id)
        .and_then(|ruling| ruling.suggestion.clone());
    // A finding that stands is never on a hunk that nobody flags.
    backers.retain(|_, severity| severity.is_serious() || !finding.severity.is_serious());
    if !backers.is_empty() {
        finding.backers = backers;
    }
}

fn confidence(
    finding: &Finding,
    debate: &Debate,
    sides: &BTreeMap<&ReviewerName, &Message>,
    seats: &[Seat],
) -> f64 {
    let family = |name: &ReviewerName| {
        seats
            .iter()
            .find(|seat| seat.name == *name)
            .and_then(|seat| seat.family.as_ref())
    };
    let mut heard: Vec<_> = finding
        .sources
        .iter()
        .map(|source| (family(&source.origin.reviewer), true))
        .collect();
    let mut shift = 0.0;
    for (name, message) in sides.iter().filter(|(_, message)| message.round > 0) {
        let is_for = message.stance.position != Some(Position::Challenge);
        let weight = match (finding.is_from(name), is_for) {
            (true, _) if debate.is_check => STANCE,
            (true, true) => 0.0,
            (true, false) => WITHDRAWAL,
            (false, _) if heard.contains(&(family(name), is_for)) => STANCE * KIN,
            (false, _) => STANCE,
        };
        heard.push((family(name), is_for));
        shift += weight
            * (0.5 + 0.5 * message.stance.confidence.unwrap_or(0.5))
            * if is_for { 1.0 } else { -1.0 };
    }
    shift += match debate.ruling().map(|ruling| ruling.outcome) {
        Some(Judgement::Upheld) => RULING,
        Some(Judgement::Rejected) => -RULING,
        _ => 0.0,
    };
    let odds =
        finding.confidence.min(0.999) / (1.0 - finding.confidence.min(0.999)) * f64::exp(shift);
    (1000.0 * odds / (1.0 + odds)).round() / 1000.0
}
