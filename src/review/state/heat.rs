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
        let votes: Vec<Vote> = self
            .panel
            .active_panelists()
            .map(|panelist| self.vote(panelist, hunk, &outstanding))
            .collect();
        let mut flagging = BTreeSet::new();
        let mut clearing = BTreeSet::new();
        for (panelist, vote) in self.panel.active_panelists().zip(&votes) {
            if *vote == Vote::Cleared {
                clearing.insert(panelist.opinion());
            } else if *vote == Vote::Flagged {
                flagging.insert(panelist.opinion());
            }
        }
        // A supporter counts even if it has left the panel.
        for finding in &outstanding {
            let supporters = finding.supporters.keys();
            flagging.extend(supporters.map(|name| self.panel.opinion_of(name)));
        }
        let mut heat = Heat {
            votes,
            flagging: flagging.len(),
            clearing: clearing.difference(&flagging).count(),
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
        let is_confirmed = finding.is_upheld() || finding.shows_defect();
        let is_decided = finding.mark.is_some() || (is_confirmed && !is_critical_security(finding));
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
        let has_flagged_it_elsewhere = outstanding
            .iter()
            .any(|finding| finding.flagged_elsewhere_by.contains(&panelist.name));
        // A reviewer that saw a serious defect has not cleared the hunk, even if its report was
        // rejected or muted, or cites another place.
        if !panelist.is_voter
            || is_outside_its_categories
            || has_flagged_it_elsewhere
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

    /// Whether `panelist` is a model, and it or another of its family has raised the finding.
    pub fn is_raised_by_family_of(&self, panelist: &Panelist, finding: &Finding) -> bool {
        let raisers = finding.sources.iter().map(|source| &source.origin.reviewer);
        panelist.takes_prompts() && self.panel.shares_opinion(panelist, raisers)
    }

    /// Whether a voter that covers the finding's category has read its hunk, and its model family
    /// does not support it.
    pub fn is_disputed(&self, finding: &Finding) -> bool {
        self.panel.active_panelists().any(|panelist| {
            panelist.is_voter
                && covers_finding(panelist, finding)
                && !self
                    .panel
                    .shares_opinion(panelist, finding.supporters.keys())
                && !self
                    .panel
                    .shares_opinion(panelist, finding.flagged_elsewhere_by.iter())
                && self.panel.has_read_any(&panelist.name, &finding.hunks)
        })
    }
}
