//! What a debate does to its finding: who supports it, how severe and how likely it is, and whether
//! it is refuted.
//!
//! Only a consensus of all debaters lowers a finding, and only that or a ruling refutes it.
//! Neither holds against a test that shows the defect.

use std::collections::BTreeMap;

use super::transcript::{Consensus, Debate};
use crate::model::{
    Category, DebateResult, Finding, Judgement, Mark, Panelist, Position, ReviewerName, Severity,
    Stance,
};
use crate::review::merge::confidence::SAME_FAMILY_WEIGHT;
use crate::review::state::panel::family_of;

/// How far one stance moves the confidence. A debater has already seen the finding, so its stance
/// counts for about half as much as raising the finding independently.
const STANCE_LOG_ODDS: f64 = 0.65;
/// How far the confidence moves when a reviewer challenges its own finding.
const WITHDRAWAL_LOG_ODDS: f64 = 1.3;
/// How far a sceptical check moves it. A model readily agrees with its own family, so a doubt says
/// more than an agreement does.
const CHECK_PASSED_LOG_ODDS: f64 = 0.4;
const CHECK_DOUBTED_LOG_ODDS: f64 = -1.3;
const CHECK_LOWERED_LOG_ODDS: f64 = -0.4;
const RULING_LOG_ODDS: f64 = 1.5;

/// Whether `finding` is a critical security finding. Only a person can lower or refute one.
pub fn is_critical_security(finding: &Finding) -> bool {
    finding.severity == Severity::Critical && finding.has_category(Category::SECURITY)
}

/// Applies the result of `debate` to `finding`. `has_severity_override` says that a person has set
/// its severity.
pub fn apply(
    finding: &mut Finding,
    debate: &Debate,
    panelists: &[Panelist],
    has_severity_override: bool,
) {
    let confidence = confidence_after(finding, debate, panelists);
    if confidence != finding.confidence {
        let percent = 100.0 * finding.confidence;
        finding.confidence_reason += &format!("; confidence was {percent:.0}% before the debate");
    }
    finding.confidence = confidence;
    // A check only moves the rank.
    if debate.is_self_check && !debate.has_arguments() {
        return;
    }

    let original_severity = finding.severity;
    let mut supporters = BTreeMap::new();
    for (name, message) in debate.latest_sides() {
        if let Some(severity) = debate.supported_severity(message) {
            supporters.insert(name.clone(), severity);
        }
    }
    let mut can_weaken = !has_severity_override
        && !finding.mark.is_some_and(Mark::is_acceptance)
        && !finding.shows_defect();
    // A source that came after the debate was opened stays as it is, and so does every source of a
    // critical security finding.
    let is_protected = is_critical_security(finding);
    for source in &finding.sources {
        if is_protected || !debate.sources.contains(&source.id) {
            supporters.insert(source.origin.reviewer.clone(), original_severity);
            can_weaken = false;
        }
    }
    let consensus = debate.consensus();
    if !has_severity_override {
        finding.severity = severity_after(finding, &supporters, consensus, can_weaken);
    }

    let was_critical = original_severity == Severity::Critical
        || (!has_severity_override && was_argued_as_critical(debate));
    let ruling = debate.ruling();
    // Only an impartial judge can reject a critical finding.
    let is_rejected = ruling.is_some_and(|ruling| {
        ruling.outcome == Judgement::Rejected
            && (!was_critical || debate.is_biased_for(&ruling.judge, panelists).is_none())
    });
    let is_withdrawn = consensus == Some(Consensus::Withdrawn);
    let is_refuted = can_weaken && !is_critical_security(finding) && (is_rejected || is_withdrawn);
    finding.debate_result = match ruling {
        _ if is_refuted => DebateResult::Refuted,
        Some(ruling) if ruling.outcome == Judgement::Upheld => DebateResult::Upheld,
        Some(_) => DebateResult::Undecided,
        None => DebateResult::NoRuling,
    };
    let is_weakened = is_refuted || finding.severity < original_severity;
    finding.is_weakened_critical = was_critical && is_weakened && finding.mark.is_none();
    // The judge's suggestion replaces the lines of the source that was debated.
    finding.judge_suggestion = match ruling {
        Some(ruling) if finding.is_upheld() && finding.lead.id == debate.lead.id => {
            ruling.suggestion.clone()
        }
        _ => None,
    };

    if finding.severity.is_serious() {
        supporters.retain(|_, severity| severity.is_serious());
    }
    // An outstanding finding must never be on a hunk that nobody flags.
    if !supporters.is_empty() {
        finding.supporters = supporters;
    }
}

fn severity_after(
    finding: &Finding,
    supporters: &BTreeMap<ReviewerName, Severity>,
    consensus: Option<Consensus>,
    can_weaken: bool,
) -> Severity {
    // One supporter is enough to make a security finding critical.
    let highest = supporters.values().max().copied();
    if highest == Some(Severity::Critical) && finding.has_category(Category::SECURITY) {
        return Severity::Critical;
    }
    // Any other finding is raised only to the lowest severity among its supporters.
    if let Some(lowest) = supporters.values().min().copied()
        && lowest > finding.severity
    {
        return lowest;
    }
    match consensus {
        Some(Consensus::Agreed(severity)) if can_weaken => severity,
        _ => finding.severity,
    }
}

fn was_argued_as_critical(debate: &Debate) -> bool {
    let mut messages = debate.counted_messages();
    messages.any(|message| debate.supported_severity(message) == Some(Severity::Critical))
}

/// A stance counts from half to full weight, depending on the confidence that it states.
fn certainty(stance: &Stance) -> f64 {
    0.5 + 0.5 * stance.confidence.unwrap_or(0.5)
}

fn shift_from_check(debate: &Debate) -> f64 {
    let Some(answer) = debate.check() else {
        return 0.0;
    };
    let is_lowered = answer.stance.severity < Some(debate.lead.details.severity);
    let log_odds = match answer.stance.position {
        Some(Position::Challenge) => CHECK_DOUBTED_LOG_ODDS,
        Some(Position::Compromise) if is_lowered => CHECK_LOWERED_LOG_ODDS,
        Some(Position::Agree | Position::Compromise) => CHECK_PASSED_LOG_ODDS,
        Some(Position::Pass) | None => 0.0,
    };
    log_odds * certainty(&answer.stance)
}

/// The finding's confidence, moved by its check, by each debater's last stance and by the ruling.
fn confidence_after(finding: &Finding, debate: &Debate, panelists: &[Panelist]) -> f64 {
    // Each model family that has been counted, with whether it was for the finding.
    let mut counted: Vec<_> = finding
        .sources
        .iter()
        .map(|source| (family_of(panelists, &source.origin.reviewer), true))
        .collect();
    let mut log_odds_shift = shift_from_check(debate);
    for (name, message) in debate.latest_sides() {
        if message.round == 0 {
            continue;
        }
        let is_for = message.stance.position != Some(Position::Challenge);
        let family_and_side = (family_of(panelists, name), is_for);
        let weight = if finding.is_from(name) {
            if is_for { 0.0 } else { WITHDRAWAL_LOG_ODDS }
        } else if counted.contains(&family_and_side) {
            STANCE_LOG_ODDS * SAME_FAMILY_WEIGHT
        } else {
            STANCE_LOG_ODDS
        };
        counted.push(family_and_side);
        let sign = if is_for { 1.0 } else { -1.0 };
        log_odds_shift += weight * certainty(&message.stance) * sign;
    }
    log_odds_shift += match debate.ruling().map(|ruling| ruling.outcome) {
        Some(Judgement::Upheld) => RULING_LOG_ODDS,
        Some(Judgement::Rejected) => -RULING_LOG_ODDS,
        Some(Judgement::Uncertain) | None => 0.0,
    };
    // Cap the probability so that the odds are finite. The result is rounded to three decimals.
    let before = finding.confidence.min(0.999);
    let odds = before / (1.0 - before) * f64::exp(log_odds_shift);
    (1000.0 * odds / (1.0 + odds)).round() / 1000.0
}
