//! Each reviewer's vote on a hunk, and whether the hunk needs a person.

use super::Review;
use super::effects::is_critical_security;
use crate::model::{Category, Finding, FindingState, Heat, HunkId, Seat, Severity, Vote};

impl Review {
    pub(super) fn heat_of(&self, hunk: HunkId) -> Heat {
        let standing: Vec<&Finding> = self
            .findings
            .on(hunk)
            .filter(|finding| finding.is_standing())
            .collect();
        let votes = self
            .roster
            .seated()
            .map(|seat| self.vote(seat, hunk, &standing))
            .collect();
        let backers = standing.iter().flat_map(|finding| finding.backers.keys());
        let absent = backers.filter(|name| self.roster.seated().all(|seat| seat.name != **name));
        let heat = Heat {
            votes,
            absent: absent.collect::<std::collections::BTreeSet<_>>().len(),
            escalated: false,
        };
        let is_split = heat.disagreement() > self.policy.escalate_above;
        let is_grave = |finding: &Finding| {
            finding.severity == Severity::Critical
                && (finding.is_about(Category::SECURITY) || self.is_disputed(finding))
        };
        let is_settled = |finding: &Finding| {
            finding.mark.is_some() || finding.is_upheld && !is_critical_security(finding)
        };
        Heat {
            escalated: standing.iter().any(|finding| {
                !is_settled(finding) && (is_split || is_grave(finding) || finding.is_undecided)
            }),
            ..heat
        }
    }

    fn vote(&self, seat: &Seat, hunk: HunkId, standing: &[&Finding]) -> Vote {
        let is_out_of_its_field =
            !standing.is_empty() && !standing.iter().any(|finding| covers(seat, finding));
        let was_rejected_here = || {
            let mut own = self
                .findings
                .rejected
                .iter()
                .filter(|rejection| rejection.origin.reviewer == seat.name);
            own.any(|rejection| {
                rejection.fault.severity.is_serious() && rejection.fault.hunks.contains(&hunk)
            })
        };
        let was_muted_here = || {
            let mut muted = self
                .findings
                .on(hunk)
                .filter(|finding| finding.state() == FindingState::Muted);
            muted.any(|finding| finding.severity.is_serious() && finding.is_from(&seat.name))
        };
        if standing
            .iter()
            .any(|finding| finding.backers.contains_key(&seat.name))
        {
            Vote::Flagged
        } else if !seat.voter || is_out_of_its_field || was_rejected_here() || was_muted_here() {
            Vote::Abstained
        } else {
            self.roster.reading(&seat.name, hunk)
        }
    }

    /// Whether a voter that read the finding's hunk, and covers its category, is not behind it.
    pub fn is_disputed(&self, finding: &Finding) -> bool {
        self.roster
            .seated()
            .filter(|seat| {
                seat.voter && covers(seat, finding) && !finding.backers.contains_key(&seat.name)
            })
            .any(|seat| {
                finding
                    .hunks
                    .iter()
                    .any(|hunk| self.roster.reading(&seat.name, *hunk) == Vote::Cleared)
            })
    }
}

pub(super) fn covers(seat: &Seat, finding: &Finding) -> bool {
    finding
        .sources
        .iter()
        .any(|source| seat.covers(source.said.category.as_str()))
}
