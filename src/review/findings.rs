//! The sources of a run, the groups that they are merged into, and the findings that are made of
//! those.
//!
//! Only a group that something has touched is assembled again, so a run with many findings stays
//! quick.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::annotations::Annotations;
use super::assemble::Assembler;
use super::debates::Debates;
use crate::model::{
    Fate, Finding, FindingId, Group, HunkId, Past, RawFinding, Recheck, Rejection, Remedy,
    ReviewerName, Seat,
};

#[derive(Default)]
pub struct Findings {
    /// In order of arrival.
    pub raws: Vec<Arc<RawFinding>>,
    pub rejected: Vec<Arc<Rejection>>,
    sources: HashMap<FindingId, Source>,
    /// Of the sources that earlier runs raised.
    pasts: HashMap<FindingId, Past>,
    repeated: HashSet<FindingId>,
    /// A group that has lost all its sources stays behind, empty, so that positions hold.
    groups: Vec<Slot>,
    stale: BTreeSet<usize>,
    shown: HashMap<FindingId, Finding>,
    by_hunk: HashMap<HunkId, BTreeSet<FindingId>>,
}

struct Source {
    raw: Arc<RawFinding>,
    group: usize,
    finding: FindingId,
}

struct Slot {
    group: Group,
    shown: Vec<FindingId>,
}

impl Findings {
    /// The finding that holds the source `id`. So every id that was ever shown still resolves.
    pub fn get(&self, id: &FindingId) -> Option<&Finding> {
        self.shown.get(&self.sources.get(id)?.finding)
    }

    pub fn raw(&self, id: &FindingId) -> Option<&Arc<RawFinding>> {
        Some(&self.sources.get(id)?.raw)
    }

    /// In no particular order.
    pub fn all(&self) -> impl ExactSizeIterator<Item = &Finding> + Clone {
        self.shown.values()
    }

    /// Worst first.
    pub fn ranked(&self) -> Vec<&Finding> {
        let mut findings: Vec<_> = self.all().collect();
        findings.sort_by(|a, b| a.rank(b));
        findings
    }

    pub fn on(&self, hunk: HunkId) -> impl Iterator<Item = &Finding> + Clone {
        self.by_hunk
            .get(&hunk)
            .into_iter()
            .flatten()
            .filter_map(|id| self.shown.get(id))
    }

    pub(super) fn add(&mut self, raw: &Arc<RawFinding>) {
        let id = raw.id.clone();
        self.raws.push(Arc::clone(raw));
        self.sources.insert(
            id.clone(),
            Source {
                raw: Arc::clone(raw),
                group: self.groups.len(),
                finding: id.clone(),
            },
        );
        self.push(Group {
            sources: vec![id.clone()],
            lead: id,
            confidence: 0.0,
            prior: 0.0,
            why: String::new(),
        });
    }

    pub fn past(&self, source: &FindingId) -> Option<&Past> {
        self.pasts.get(source)
    }

    pub(super) fn is_repeated(&self, source: &FindingId) -> bool {
        self.repeated.contains(source)
    }

    pub(super) fn carry(&mut self, raw: &Arc<RawFinding>, past: &Past) {
        self.add(raw);
        self.pasts.insert(raw.id.clone(), past.clone());
    }

    pub(super) fn repeat(&mut self, source: &FindingId) {
        self.repeated.insert(source.clone());
        if self
            .pasts
            .get(source)
            .is_some_and(|past| past.fate != Fate::Stands)
        {
            self.recheck(source, Recheck::StillPresent, None);
        }
    }

    /// Without a `reviewer`, it is the programs that had raised it which have fallen silent.
    pub(super) fn recheck(
        &mut self,
        id: &FindingId,
        outcome: Recheck,
        reviewer: Option<&ReviewerName>,
    ) {
        let Some(rechecked) = self.sources.get(id) else {
            return;
        };
        let reviewer = reviewer.unwrap_or(&rechecked.raw.origin.reviewer);
        for source in &self.groups[rechecked.group].group.sources {
            let Some(past) = self.pasts.get_mut(source) else {
                continue;
            };
            if outcome == Recheck::Fixed {
                past.fate = Fate::Fixed(Remedy::Rechecked);
                if !past.said_fixed_by.contains(reviewer) {
                    past.said_fixed_by.push(reviewer.clone());
                }
            } else {
                past.fate = Fate::Stands;
                past.said_fixed_by.clear();
            }
        }
        self.touch(id);
    }

    pub(super) fn regroup(&mut self, group: &Group) {
        let new_slot = self.groups.len();
        let mut old_slots = BTreeSet::new();
        for id in &group.sources {
            if let Some(source) = self.sources.get_mut(id) {
                old_slots.insert(std::mem::replace(&mut source.group, new_slot));
            }
        }
        for slot in old_slots.into_iter().filter(|slot| *slot != new_slot) {
            let members = &mut self.groups[slot].group.sources;
            members.retain(|id| {
                self.sources
                    .get(id)
                    .is_some_and(|source| source.group == slot)
            });
            members.shrink_to_fit();
            self.stale.insert(slot);
        }
        self.push(group.clone());
    }

    fn push(&mut self, group: Group) {
        self.stale.insert(self.groups.len());
        self.groups.push(Slot {
            group,
            shown: Vec::new(),
        });
    }

    /// Notes that what was said about a source has changed.
    pub(super) fn touch(&mut self, source: &FindingId) {
        self.stale
            .extend(self.sources.get(source).map(|source| source.group));
    }

    /// Brings the findings up to date, and returns the hunks on which one came, went or changed.
    pub(super) fn settle(
        &mut self,
        said: &Annotations,
        debates: &Debates,
        seats: &[Seat],
    ) -> HashSet<HunkId> {
        let (stale, mut touched) = (std::mem::take(&mut self.stale), HashSet::new());
        for slot in &stale {
            for gone in self.groups[*slot]
                .shown
                .drain(..)
                .filter_map(|id| self.shown.remove(&id))
            {
                for hunk in gone.hunks {
                    self.by_hunk.entry(hunk).or_default().remove(&gone.id);
                    touched.insert(hunk);
                }
            }
        }
        let assembler = Assembler {
            said,
            debates,
            seats,
            pasts: &self.pasts,
        };
        for slot in stale {
            let group = &self.groups[slot].group;
            let raws = group
                .sources
                .iter()
                .filter_map(|id| self.sources.get(id))
                .map(|source| Arc::clone(&source.raw));
            for finding in assembler.findings(group, raws.collect()) {
                for hunk in &finding.hunks {
                    self.by_hunk
                        .entry(*hunk)
                        .or_default()
                        .insert(finding.id.clone());
                    touched.insert(*hunk);
                }
                for raw in &finding.sources {
                    self.sources
                        .entry(raw.id.clone())
                        .and_modify(|source| source.finding = finding.id.clone());
                }
                self.groups[slot].shown.push(finding.id.clone());
                self.shown.insert(finding.id.clone(), finding);
            }
        }
        touched
    }
}
