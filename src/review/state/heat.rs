//! Works out each reviewer's vote on a hunk, and whether the hunk needs a person to decide.

use std::collections::BTreeSet;

use super::Review;
use super::panel::covers_finding;
use crate::model::{
    Category, DebateResult, Finding, FindingState, Heat, HunkId, Panelist, Severity, Vote,
};
use crate::review::debate::effects::is_critical_security;

impl Review {
    pub(super) fn compute_heat(&self, hunk: HunkId) -> Heat {
        let outstanding: Vec<&Finding> = self
            .findings
            .on_hunk(hunk)
            .filter(|finding| finding.is_outstanding())
            .collect();
        let votes = self
            .panel
            .active_panelists()
            .map(|panelist| self.vote(panelist, hunk, &outstanding))
            .collect();
        let former_flaggers: BTreeSet<_> = outstanding
            .iter()
            .flat_map(|finding| finding.supporters.keys())
            .filter(|name| !self.panel.is_active(name))
            .collect();
        let mut heat = Heat {
            votes,
            flags_from_former_reviewers: former_flaggers.len(),
            escalated: false,
        };
        let is_vote_split = heat.disagreement() > self.policy.escalate_above;
        heat.escalated = outstanding
            .iter()
            .any(|finding| self.needs_person(finding, is_vote_split));
        heat
    }

    /// The findings for which the hunk with this number needs a person.
    pub(in crate::review) fn escalated_findings(
        &self,
        hunk: usize,
    ) -> impl Iterator<Item = &Finding> {
        let is_vote_split = self.heat(hunk).disagreement() > self.policy.escalate_above;
        self.findings
            .on_hunk(self.index.hunk(hunk).id)
            .filter(move |finding| {
                finding.is_outstanding() && self.needs_person(finding, is_vote_split)
            })
    }

    /// Whether a person must decide on an outstanding finding.
    fn needs_person(&self, finding: &Finding, is_vote_split: bool) -> bool {
        let is_decided =
            finding.mark.is_some() || (finding.is_upheld() && !is_critical_security(finding));
        if is_decided {
            return false;
        }
        if is_vote_split || finding.debate_result == DebateResult::Undecided {
            return true;
        }
        finding.severity == Severity::Critical
            && (finding.has_category(Category::SECURITY) || self.is_disputed(finding))
    }

    /// The vote of `panelist` on a hunk that has these `outstanding` findings.
    fn vote(&self, panelist: &Panelist, hunk: HunkId, outstanding: &[&Finding]) -> Vote {
        if outstanding
            .iter()
            .any(|finding| finding.supporters.contains_key(&panelist.name))
        {
            return Vote::Flagged;
        }
        let is_outside_its_categories = !outstanding.is_empty()
            && !outstanding
                .iter()
                .any(|finding| covers_finding(panelist, finding));
        // A reviewer that saw a serious defect has not cleared the hunk, even if its report was
        // rejected or muted.
        if !panelist.is_voter
            || is_outside_its_categories
            || self.has_serious_rejection(panelist, hunk)
            || self.has_serious_muted_finding(panelist, hunk)
        {
            return Vote::Abstained;
        }
        self.panel.vote_from_tasks(&panelist.name, hunk)
    }

    fn has_serious_rejection(&self, panelist: &Panelist, hunk: HunkId) -> bool {
        self.findings.rejected.iter().any(|rejection| {
            rejection.origin.reviewer == panelist.name
                && rejection.error.severity.is_serious()
                && rejection.error.hunks.contains(&hunk)
        })
    }

    fn has_serious_muted_finding(&self, panelist: &Panelist, hunk: HunkId) -> bool {
        self.findings.on_hunk(hunk).any(|finding| {
            finding.state() == FindingState::Muted
                && finding.severity.is_serious()
                && finding.is_from(&panelist.name)
        })
    }

    /// Whether a voter that covers the finding's category has read its hunk and does not support
    /// it.
    pub fn is_disputed(&self, finding: &Finding) -> bool {
        self.panel.active_panelists().any(|panelist| {
            panelist.is_voter
                && covers_finding(panelist, finding)
                && !finding.supporters.contains_key(&panelist.name)
                && self.panel.has_read_any(&panelist.name, &finding.hunks)
        })
    }
}
