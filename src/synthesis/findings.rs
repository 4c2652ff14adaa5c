//! Findings as people see them: the recorded groups, taken apart and marked as the annotations say.
//!
//! Annotations are applied here and not in the merge, because any process may add one at any time, also to a run that
//! ended long ago.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::annotations::Annotations;
use super::confidence::score;
use super::debates::Debates;
use super::effects;
use super::experience::Experience;
use crate::contract::{
    Fate, Finding, FindingId, Group, History, HunkId, Past, RawFinding, Recheck, Rejection, Remedy, Seat, Severity,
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
        self.by_hunk.get(&hunk).into_iter().flatten().filter_map(|id| self.shown.get(id))
    }

    pub(super) fn add(&mut self, raw: &Arc<RawFinding>) {
        let id = raw.id.clone();
        self.raws.push(Arc::clone(raw));
        self.sources.insert(id.clone(), Source { raw: Arc::clone(raw), group: self.groups.len(), finding: id.clone() });
        self.push(Group { sources: vec![id.clone()], lead: id, confidence: 0.0, prior: 0.0, why: String::new() });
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
        self.recheck(source, Recheck::StillPresent);
    }

    pub(super) fn recheck(&mut self, id: &FindingId, outcome: Recheck) {
        let fate = if outcome == Recheck::Fixed { Fate::Fixed(Remedy::Rechecked) } else { Fate::Stands };
        for source in self.sources.get(id).iter().flat_map(|source| &self.groups[source.group].group.sources) {
            self.pasts.entry(source.clone()).and_modify(|past| past.fate = fate);
        }
        self.touch(id);
    }

    pub(super) fn regroup(&mut self, group: &Group) {
        for id in &group.sources {
            if let Some(source) = self.sources.get_mut(id) {
                self.groups[source.group].group.sources.retain(|member| member != id);
                self.stale.insert(std::mem::replace(&mut source.group, self.groups.len()));
            }
        }
        self.push(group.clone());
    }

    fn push(&mut self, group: Group) {
        self.stale.insert(self.groups.len());
        self.groups.push(Slot { group, shown: Vec::new() });
    }

    /// Notes that what was said about a source has changed.
    pub(super) fn touch(&mut self, source: &FindingId) {
        self.stale.extend(self.sources.get(source).map(|source| source.group));
    }

    /// Brings the findings up to date, and returns the hunks on which one came, went or changed.
    pub(super) fn settle(&mut self, said: &Annotations, debates: &Debates, seats: &[Seat]) -> HashSet<HunkId> {
        let (stale, mut touched) = (std::mem::take(&mut self.stale), HashSet::new());
        for slot in &stale {
            for gone in self.groups[*slot].shown.drain(..).filter_map(|id| self.shown.remove(&id)) {
                for hunk in gone.hunks {
                    self.by_hunk.entry(hunk).or_default().remove(&gone.id);
                    touched.insert(hunk);
                }
            }
        }
        for slot in stale {
            let group = &self.groups[slot].group;
            let raws = group.sources.iter().filter_map(|id| self.sources.get(id)).map(|source| Arc::clone(&source.raw));
            let parts = parts(raws.collect(), said);
            let findings: Vec<Finding> =
                parts.into_iter().filter_map(|part| finding(part, group, said, seats)).collect();
            for mut finding in findings {
                if let Some(debate) = debates.of(&finding.sources) {
                    let is_regraded = finding.sources.iter().any(|source| said.grades.contains_key(&source.id));
                    effects::apply(&mut finding, debate, seats, is_regraded);
                }
                finding.muted = muted(&finding, said, seats);
                date(&mut finding, &self.pasts);
                for hunk in &finding.hunks {
                    self.by_hunk.entry(*hunk).or_default().insert(finding.id.clone());
                    touched.insert(*hunk);
                }
                for raw in &finding.sources {
                    self.sources.entry(raw.id.clone()).and_modify(|source| source.finding = finding.id.clone());
                }
                self.groups[slot].shown.push(finding.id.clone());
                self.shown.insert(finding.id.clone(), finding);
            }
        }
        touched
    }
}

/// A source that this run has raised says that the defect is there, whatever has become of the others.
fn date(finding: &mut Finding, pasts: &HashMap<FindingId, Past>) {
    let own: Vec<&Past> = finding.sources.iter().filter_map(|source| pasts.get(&source.id)).collect();
    let Some(past) = own.first() else { return };
    let is_shared = own.len() == finding.sources.len() && own.iter().all(|other| other.fate == past.fate);
    match past.fate {
        Fate::Fixed(remedy) if is_shared => (finding.fixed, finding.is_weakened_critical) = (Some(remedy), false),
        Fate::InDoubt if is_shared => finding.is_in_doubt = true,
        _ => {}
    }
    finding.history = if finding.fixed.is_some() { past.history.min(History::Carried) } else { past.history };
    finding.is_news = finding.history != History::Carried || finding.fixed.is_some() != past.was_fixed_since;
    if past.was_fixed_last && finding.fixed.is_none() && !finding.is_in_doubt {
        finding.reopened.get_or_insert_with(|| "it had been fixed, and is back".into());
    }
}

/// One source that matches no known false positive keeps a finding open, and so does any word of a person or a judge.
/// No learned mute holds against two families.
fn muted(finding: &Finding, said: &Annotations, seats: &[Seat]) -> Option<String> {
    let is_graded = finding.sources.iter().any(|source| said.grades.contains_key(&source.id));
    let is_spared = finding.severity == Severity::Critical || finding.mark.is_some() || finding.is_upheld || is_graded;
    let families: HashSet<_> =
        seats.iter().filter(|seat| finding.is_from(&seat.name)).filter_map(|seat| seat.family.as_ref()).collect();
    let mute = |raw: &RawFinding| raw.mute.clone().or(raw.learned_mute.clone().filter(|_| families.len() < 2));
    mute(&finding.lead).filter(|_| !is_spared && finding.sources.iter().all(|source| mute(source).is_some()))
}

/// Sources that a person split off, or marked differently, never share a finding.
fn parts(raws: Vec<Arc<RawFinding>>, said: &Annotations) -> Vec<Vec<Arc<RawFinding>>> {
    let (apart, together): (Vec<_>, Vec<_>) = raws.into_iter().partition(|raw| said.apart.contains(&raw.id));
    let mark = |raw: &RawFinding| said.marks.get(&raw.id).map(|(mark, _)| *mark);
    // Where marks conflict, an unmarked source joins the one that keeps it standing.
    let for_unmarked = together.iter().filter_map(|raw| mark(raw)).max_by_key(|mark| (mark.upholds(), *mark));
    let mut by_mark = std::collections::BTreeMap::<_, Vec<_>>::new();
    for raw in together {
        by_mark.entry(mark(&raw).or(for_unmarked)).or_default().push(raw);
    }
    by_mark.into_values().chain(apart.into_iter().map(|raw| vec![raw])).collect()
}

fn finding(sources: Vec<Arc<RawFinding>>, group: &Group, said: &Annotations, seats: &[Seat]) -> Option<Finding> {
    let grade = |raw: &Arc<RawFinding>| said.grades.get(&raw.id).copied().unwrap_or(raw.said.severity);
    let worst = sources.iter().rev().max_by_key(|raw| grade(raw))?;
    let lead = sources.iter().find(|raw| raw.id == group.lead).unwrap_or(worst);
    let marked =
        sources.iter().filter_map(|raw| Some((grade(raw), said.marks.get(&raw.id)?))).max_by_key(|(grade, _)| *grade);
    // A later source inherits a mark only if it is no more severe than what the person saw.
    let held = marked.filter(|(seen, _)| *seen >= grade(worst)).map(|(_, verdict)| verdict);
    let reopened = marked.filter(|_| held.is_none()).map(|(seen, (mark, _))| {
        format!("marked {mark} as a {seen}, but {} has since raised it as a {}", worst.origin.reviewer, grade(worst))
    });
    let mut hunks: Vec<HunkId> = sources.iter().flat_map(|raw| raw.said.hunks.iter().copied()).collect();
    hunks.sort_unstable();
    hunks.dedup();
    let (confidence, confidence_reason) = match sources.len() == group.sources.len() {
        true => (group.confidence, group.why.clone()),
        false => {
            let part =
                score(lead, &sources.iter().map(|raw| &**raw).collect::<Vec<_>>(), seats, &Experience::default());
            (part.confidence, part.why)
        }
    };
    Some(Finding {
        id: sources.first()?.id.clone(),
        lead: Arc::clone(lead),
        severity: grade(worst),
        hunks,
        confidence,
        confidence_reason,
        mark: held.map(|(mark, _)| *mark),
        mark_reason: held.and_then(|(_, reason)| reason.clone()),
        reopened,
        backers: sources.iter().map(|source| (source.origin.reviewer.clone(), grade(worst))).collect(),
        is_refuted: false,
        muted: None,
        is_upheld: false,
        is_undecided: false,
        is_weakened_critical: false,
        fix: None,
        fixed: None,
        history: History::New,
        is_in_doubt: false,
        is_news: true,
        sources,
    })
}
