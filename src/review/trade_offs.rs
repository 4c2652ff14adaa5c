//! The trade-off map: what the debates have resolved, what is still disputed, and what a person
//! must decide.

use std::collections::BTreeMap;

use super::Review;
use super::convergence::Progress;
use super::effects::is_critical_security;
use crate::model::{DebateMode, Finding, HearingKind, Position, RoundPosition, Standing, TradeOff};

impl Review {
    /// Those that want a person first, and then worst first.
    pub fn trade_offs(&self) -> Vec<TradeOff> {
        let mut map: Vec<_> = self
            .findings
            .ranked()
            .into_iter()
            .filter_map(|finding| self.trade_off(finding))
            .collect();
        map.sort_by_key(|entry| entry.state);
        map
    }

    /// None for a finding that was neither debated nor kept from it.
    pub fn trade_off(&self, finding: &Finding) -> Option<TradeOff> {
        let (debate, is_shielded) = (
            self.debate_of(finding),
            is_critical_security(finding) && self.policy.debate != DebateMode::Off,
        );
        let is_escalated = finding
            .hunks
            .iter()
            .filter_map(|id| self.index.number(*id))
            .any(|hunk| self.heat(hunk).escalated);
        let (state, outcome) = match debate.map(|debate| (debate, self.progress(finding, debate))) {
            _ if finding.fixed.is_some() => return None,
            None if !is_shielded => return None,
            None => (
                Standing::ForAPerson,
                "a critical security finding is never voted away".into(),
            ),
            Some((debate, Progress::UnderWay | Progress::Needs(..))) => match debate.steps.last() {
                Some(step) if step.kind == HearingKind::Judge => {
                    (Standing::Disputed, "it is with the judge".into())
                }
                _ => (
                    Standing::Disputed,
                    format!("round {} is under way", debate.round.max(1)),
                ),
            },
            Some((_, Progress::Resolved(how))) if finding.is_weakened_critical => (
                Standing::ForAPerson,
                format!("{how}, but it was raised as a critical"),
            ),
            Some((_, Progress::Resolved(how))) => (
                if is_shielded {
                    Standing::ForAPerson
                } else {
                    Standing::Resolved
                },
                how,
            ),
            Some((_, Progress::Unresolved(why))) => (
                if is_escalated {
                    Standing::ForAPerson
                } else {
                    Standing::Disputed
                },
                why,
            ),
        };
        let (state, outcome) = finding.mark.map_or((state, outcome), |mark| {
            (Standing::Resolved, format!("a person has marked it {mark}"))
        });
        let mut positions: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for message in debate.iter().flat_map(|debate| debate.messages()) {
            let (round, gist, stance) = (message.round, message.gist(), &message.stance);
            let step = RoundPosition {
                round,
                position: stance.position,
                severity: stance.severity,
                confidence: stance.confidence,
                gist,
            };
            positions
                .entry(message.reviewer.clone())
                .or_default()
                .push(step);
        }
        let sides = debate
            .map(|debate| debate.sides(u32::MAX))
            .unwrap_or_default();
        let side = |is_against| {
            let own = sides.iter().filter(|(_, message)| {
                (message.stance.position == Some(Position::Challenge)) == is_against
            });
            own.map(|(name, _)| (*name).clone()).collect()
        };
        Some(TradeOff {
            finding: finding.id.clone(),
            place: finding.said().place.clone(),
            claim: finding.said().claim.clone(),
            state,
            outcome,
            supporters: if debate.is_some() {
                side(false)
            } else {
                finding.backers.keys().cloned().collect()
            },
            challengers: side(true),
            positions,
        })
    }
}
