//! The sources of a run, the groups that they are merged into, and the findings that are made of
//! those groups.
//!
//! Only a group that has gone stale is assembled again, so a run with many findings stays quick.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::mem;
use std::sync::Arc;

use super::annotations::Annotations;
use super::assemble::Assembler;
use super::debates::Debates;
use super::proofs::Proofs;
use crate::model::{
    CarriedStatus, CarryInfo, Finding, FindingGroup, FindingId, FixKind, HunkId, InvalidFinding,
    Panelist, RawFinding, Recheck, ReviewerName,
};

#[derive(Default)]
pub struct Findings {
    /// All sources, in order of arrival.
    pub raw_findings: Vec<Arc<RawFinding>>,
    /// The records that failed validation.
    pub rejected: Vec<Arc<InvalidFinding>>,
    sources: HashMap<FindingId, Source>,
    /// What is known of each source that an earlier run raised.
    carried: HashMap<FindingId, CarryInfo>,
    /// The carried sources that their reviewers have reported again in this run.
    repeated: HashSet<FindingId>,
    /// A group that has lost all its sources stays here, empty, so that positions do not shift.
    slots: Vec<GroupSlot>,
    stale_slots: BTreeSet<usize>,
    by_id: HashMap<FindingId, Finding>,
    by_hunk: HashMap<HunkId, BTreeSet<FindingId>>,
}

struct Source {
    raw: Arc<RawFinding>,
    /// The position of its group in `Findings::slots`.
    slot: usize,
    finding: FindingId,
}

struct GroupSlot {
    group: FindingGroup,
    /// The findings that the group was last assembled into.
    findings: Vec<FindingId>,
}

impl Findings {
    /// Returns the finding that contains the source `id`. Any id that was ever shown still resolves
    /// after a merge.
    pub fn get(&self, id: &FindingId) -> Option<&Finding> {
        self.by_id.get(&self.sources.get(id)?.finding)
    }

    pub fn raw_finding(&self, id: &FindingId) -> Option<&Arc<RawFinding>> {
        Some(&self.sources.get(id)?.raw)
    }

    /// All findings, in no particular order.
    pub fn all(&self) -> impl ExactSizeIterator<Item = &Finding> + Clone {
        self.by_id.values()
    }

    /// All findings, worst first.
    pub fn ranked(&self) -> Vec<&Finding> {
        let mut findings: Vec<_> = self.all().collect();
        findings.sort_by(|a, b| a.cmp_worst_first(b));
        findings
    }

    pub fn on_hunk(&self, hunk: HunkId) -> impl Iterator<Item = &Finding> + Clone {
        let ids = self.by_hunk.get(&hunk).into_iter().flatten();
        ids.filter_map(|id| self.by_id.get(id))
    }

    /// What is known of a source from earlier runs. A source that this run raised has none.
    pub fn carry_info(&self, source: &FindingId) -> Option<&CarryInfo> {
        self.carried.get(source)
    }

    /// Whether the reviewer of a carried source has reported it again in this run.
    pub fn is_repeated(&self, source: &FindingId) -> bool {
        self.repeated.contains(source)
    }

    /// Adds a source in a group of its own.
    pub(super) fn add(&mut self, raw: &Arc<RawFinding>) {
        let id = &raw.id;
        let source = Source {
            raw: Arc::clone(raw),
            slot: self.slots.len(),
            finding: id.clone(),
        };
        self.raw_findings.push(Arc::clone(raw));
        self.sources.insert(id.clone(), source);
        self.push_group(FindingGroup {
            sources: vec![id.clone()],
            lead: id.clone(),
            confidence: 0.0,
            prior: 0.0,
            confidence_reason: String::new(),
            is_calibrated: false,
            flagged_elsewhere_by: BTreeSet::new(),
        });
    }

    pub(super) fn add_carried(&mut self, raw: &Arc<RawFinding>, carry_info: &CarryInfo) {
        self.add(raw);
        self.carried.insert(raw.id.clone(), carry_info.clone());
    }

    /// Records that a carried source was reported again, which shows that its defect is there.
    pub(super) fn record_repeat(&mut self, source: &FindingId) {
        self.repeated.insert(source.clone());
        if self
            .carry_info(source)
            .is_some_and(|info| info.status != CarriedStatus::StillPresent)
        {
            self.record_recheck(source, Recheck::StillPresent, None);
        }
    }

    /// Applies the outcome of a recheck to all carried sources in the group of `id`. Without a
    /// `reviewer`, the outcome comes from the program that raised the finding.
    pub(super) fn record_recheck(
        &mut self,
        id: &FindingId,
        outcome: Recheck,
        reviewer: Option<&ReviewerName>,
    ) {
        let Some(rechecked) = self.sources.get(id) else {
            return;
        };
        let reviewer = reviewer.unwrap_or(&rechecked.raw.origin.reviewer);
        for source in &self.slots[rechecked.slot].group.sources {
            let Some(info) = self.carried.get_mut(source) else {
                continue;
            };
            if outcome == Recheck::Fixed {
                info.status = CarriedStatus::Fixed(FixKind::Rechecked);
                if !info.reported_fixed_by.contains(reviewer) {
                    info.reported_fixed_by.push(reviewer.clone());
                }
            } else {
                info.status = CarriedStatus::StillPresent;
                info.reported_fixed_by.clear();
            }
        }
        self.invalidate(id);
    }

    /// Asks for a recheck of the group of `id`, whose test now passes. That matters only if the
    /// group has claims which the test does not cover, since the same edit may have cured them.
    pub(super) fn call_into_doubt(&mut self, id: &FindingId) {
        let Some(tested) = self.sources.get(id) else {
            return;
        };
        let sources = &self.slots[tested.slot].group.sources;
        if sources.iter().any(|source| self.repeated.contains(source)) {
            return;
        }
        for source in sources {
            if let Some(info) = self.carried.get_mut(source)
                && info.status == CarriedStatus::StillPresent
            {
                info.status = CarriedStatus::NeedsRecheck;
            }
        }
    }

    /// Adds `group`, and takes its sources out of the groups that they were in.
    pub(super) fn regroup(&mut self, group: &FindingGroup) {
        let new_slot = self.slots.len();
        let mut old_slots = BTreeSet::new();
        for id in &group.sources {
            if let Some(source) = self.sources.get_mut(id)
                && source.slot != new_slot
            {
                old_slots.insert(source.slot);
                source.slot = new_slot;
            }
        }
        for slot in old_slots {
            let members = &mut self.slots[slot].group.sources;
            members.retain(|id| {
                self.sources
                    .get(id)
                    .is_some_and(|source| source.slot == slot)
            });
            members.shrink_to_fit();
            self.stale_slots.insert(slot);
        }
        self.push_group(group.clone());
    }

    fn push_group(&mut self, group: FindingGroup) {
        self.stale_slots.insert(self.slots.len());
        self.slots.push(GroupSlot {
            group,
            findings: Vec::new(),
        });
    }

    /// Marks the group of a source as stale, so that the next refresh assembles it again.
    pub(super) fn invalidate(&mut self, source: &FindingId) {
        if let Some(source) = self.sources.get(source) {
            self.stale_slots.insert(source.slot);
        }
    }

    pub(super) fn invalidate_all(&mut self) {
        self.stale_slots.extend(0..self.slots.len());
    }

    pub(super) fn is_stale(&self) -> bool {
        !self.stale_slots.is_empty()
    }

    /// Brings the findings up to date, and returns the hunks on which one came, went or changed.
    pub(super) fn refresh(
        &mut self,
        annotations: &Annotations,
        debates: &Debates,
        proofs: &Proofs,
        panelists: &[Panelist],
    ) -> HashSet<HunkId> {
        let stale_slots = mem::take(&mut self.stale_slots);
        let mut changed_hunks = HashSet::new();
        // A finding may keep its id in another group, so all old ones go before any new one comes.
        for &slot in &stale_slots {
            for id in mem::take(&mut self.slots[slot].findings) {
                changed_hunks.extend(self.remove_finding(&id));
            }
        }
        for slot in stale_slots {
            let group = &self.slots[slot].group;
            let sources = group
                .sources
                .iter()
                .filter_map(|id| self.raw_finding(id))
                .cloned()
                .collect();
            let assembler = Assembler {
                annotations,
                debates,
                proofs,
                panelists,
                carried: &self.carried,
            };
            for finding in assembler.assemble(group, sources) {
                changed_hunks.extend(&finding.hunks);
                self.insert_finding(slot, finding);
            }
        }
        changed_hunks
    }

    /// Removes a finding, and returns the hunks that it was on.
    fn remove_finding(&mut self, id: &FindingId) -> Vec<HunkId> {
        let Some(finding) = self.by_id.remove(id) else {
            return Vec::new();
        };
        for hunk in &finding.hunks {
            self.by_hunk.entry(*hunk).or_default().remove(&finding.id);
        }
        finding.hunks
    }

    fn insert_finding(&mut self, slot: usize, finding: Finding) {
        for hunk in &finding.hunks {
            self.by_hunk
                .entry(*hunk)
                .or_default()
                .insert(finding.id.clone());
        }
        for raw in &finding.sources {
            if let Some(source) = self.sources.get_mut(&raw.id) {
                source.finding = finding.id.clone();
            }
        }
        self.slots[slot].findings.push(finding.id.clone());
        self.by_id.insert(finding.id.clone(), finding);
    }
}
