//! The trade-off map: what the debates have resolved, what is still disputed, and what a person
//! must decide.

use std::collections::BTreeMap;

use super::effects::is_critical_security;
use super::progress::{DebateProgress, ONLY_A_PERSON_CAN_CLOSE};
use super::transcript::Debate;
use crate::model::{
    DebateMode, Finding, Position, RoundPosition, TaskKind, TradeOff, TradeOffState,
};
use crate::review::state::Review;

impl Review {
    /// All entries of the map. Those that need a person come first, and then the worst.
    pub fn trade_offs(&self) -> Vec<TradeOff> {
        let findings = self.findings.ranked().into_iter();
        let mut entries: Vec<_> = findings
            .filter_map(|finding| self.trade_off(finding))
            .collect();
        entries.sort_by_key(|entry| entry.state);
        entries
    }

    /// The entry of a finding that is not fixed, and that was debated or is protected from debate.
    pub fn trade_off(&self, finding: &Finding) -> Option<TradeOff> {
        let debate = self.debate_of(finding);
        if finding.is_fixed() || (debate.is_none() && !self.is_protected_from_debate(finding)) {
            return None;
        }
        let (state, mut outcome) = if let Some(mark) = finding.mark {
            (
                TradeOffState::Resolved,
                format!("it was {}", mark.past_tense()),
            )
        } else if let Some(debate) = debate {
            self.state_and_outcome(finding, debate)
        } else {
            (TradeOffState::NeedsPerson, ONLY_A_PERSON_CAN_CLOSE.into())
        };
        if finding.needs_recheck() && finding.reported_fixed_by.is_empty() && finding.mark.is_none()
        {
            outcome += "; its code has changed, and no reviewer has rechecked it";
        }
        let mut entry = TradeOff {
            finding: finding.id.clone(),
            place: finding.details().place.clone(),
            claim: finding.details().claim.clone(),
            state,
            outcome,
            supporters: Vec::new(),
            challengers: Vec::new(),
            positions: BTreeMap::new(),
            is_answered_check: debate.is_some_and(|it| it.is_self_check && it.check().is_some()),
        };
        match debate {
            Some(debate) => add_debaters(&mut entry, debate),
            None => entry.supporters = finding.supporters.keys().cloned().collect(),
        }
        Some(entry)
    }

    fn is_protected_from_debate(&self, finding: &Finding) -> bool {
        is_critical_security(finding) && self.policy.debate != DebateMode::Off
    }

    fn state_and_outcome(&self, finding: &Finding, debate: &Debate) -> (TradeOffState, String) {
        match self.debate_progress(finding, debate) {
            DebateProgress::Running | DebateProgress::Needs(..) => {
                let last = debate.steps.last();
                let outcome = if last.is_some_and(|step| step.kind == TaskKind::JUDGE) {
                    "waiting for the judge".into()
                } else if debate.is_self_check {
                    "a sceptical check is under way".into()
                } else {
                    format!("round {} is under way", debate.round.max(1))
                };
                (TradeOffState::Disputed, outcome)
            }
            DebateProgress::Resolved(outcome) => {
                if finding.is_weakened_critical {
                    (
                        TradeOffState::NeedsPerson,
                        format!("{outcome}, but it was reported as critical, so read and mark it"),
                    )
                } else if self.is_protected_from_debate(finding) {
                    (TradeOffState::NeedsPerson, outcome)
                } else {
                    (TradeOffState::Resolved, outcome)
                }
            }
            DebateProgress::Unresolved(reason) => {
                let mut hunks = self.index.numbers(&finding.hunks);
                if hunks.any(|hunk| self.heat(hunk).escalated) {
                    (TradeOffState::NeedsPerson, reason)
                } else {
                    (TradeOffState::Disputed, reason)
                }
            }
        }
    }
}

/// Fills in who is on which side, and the position that each took in each round.
fn add_debaters(entry: &mut TradeOff, debate: &Debate) {
    for (name, message) in debate.latest_sides() {
        if message.stance.position == Some(Position::Challenge) {
            entry.challengers.push(name.clone());
        } else {
            entry.supporters.push(name.clone());
        }
    }
    for message in debate.messages() {
        let positions = entry.positions.entry(message.reviewer.clone()).or_default();
        let has_raised_it = positions.iter().any(|position| position.round == 0);
        let summary = if has_raised_it {
            message.summary_on_own_finding()
        } else {
            message.summary()
        };
        positions.push(RoundPosition {
            round: message.round,
            position: message.stance.position,
            severity: message.stance.severity,
            confidence: message.stance.confidence,
            summary,
        });
    }
}
