//! Makes the findings that people see out of one group of sources.
//!
//! This is where marks, debates, mutes and rechecks take effect. It runs again whenever one of them
//! changes, since any process may add a mark at any time, also to a run that ended long ago.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::annotations::Annotations;
use super::confidence::score;
use super::debates::Debates;
use super::effects;
use super::experience::Experience;
use super::marks::{MarkState, SetAside};
use crate::model::{
    Category, Fate, Finding, FindingId, Group, History, HunkId, LapsedMark, Mark, Past, RawFinding,
    Remedy, ReviewerName, Seat, Severity,
};

type Sources = Vec<Arc<RawFinding>>;

pub struct Assembler<'a> {
    pub said: &'a Annotations,
    pub debates: &'a Debates,
    pub seats: &'a [Seat],
    /// Of the sources that earlier runs raised.
    pub pasts: &'a HashMap<FindingId, Past>,
}

impl Assembler<'_> {
    /// `sources` are those of `group`.
    pub fn findings(&self, group: &Group, sources: Sources) -> Vec<Finding> {
        let mut findings = Vec::new();
        for part in self.parts(sources) {
            let Some(mut finding) = self.finding(group, part) else {
                continue;
            };
            let is_regraded = finding
                .sources
                .iter()
                .any(|source| self.said.grade(source).is_some());
            if let Some(debate) = self.debates.of(&finding.sources) {
                effects::apply(&mut finding, debate, self.seats, is_regraded);
            }
            if !is_regraded {
                finding.muted = self.mute(&finding);
            }
            self.apply_past(&mut finding);
            findings.push(finding);
        }
        findings
    }

    /// Sources that a person split off, or marked differently, never share a finding. Nor does a
    /// source that the person has not seen join one that they set aside, unless it makes the same
    /// claim about the same lines.
    fn parts(&self, sources: Sources) -> Vec<Sources> {
        let (apart, together): (Sources, Sources) = sources
            .into_iter()
            .partition(|raw| self.said.apart.contains(&raw.id));
        let mut judged = BTreeMap::<(bool, Mark), Vec<_>>::new();
        for raw in &together {
            match self.said.mark(raw) {
                MarkState::Holds(given, seen) => judged
                    .entry((true, given.mark))
                    .or_default()
                    .push((&**raw, seen)),
                MarkState::Lapsed(given, _) => judged
                    .entry((false, given.mark))
                    .or_default()
                    .push((&**raw, None)),
                MarkState::Unmarked => {}
            }
        }
        // Where marks conflict, an unmarked source joins the one that keeps it standing.
        let upheld = judged.keys().copied().rfind(|(_, mark)| mark.upholds());
        let set_aside: Vec<_> = judged
            .into_iter()
            .map(|(key, sources)| (key, SetAside::new(sources)))
            .collect();
        let mut parts = BTreeMap::<_, Sources>::new();
        for raw in &together {
            let key = match self.said.mark(raw) {
                MarkState::Holds(given, _) => Some((true, given.mark)),
                MarkState::Lapsed(given, _) => Some((false, given.mark)),
                MarkState::Unmarked => upheld.or_else(|| {
                    set_aside
                        .iter()
                        .find(|(_, judged)| judged.covers(raw))
                        .map(|(key, _)| *key)
                }),
            };
            parts.entry(key).or_default().push(Arc::clone(raw));
        }
        parts
            .into_values()
            .chain(apart.into_iter().map(|raw| vec![raw]))
            .collect()
    }

    fn finding(&self, group: &Group, sources: Sources) -> Option<Finding> {
        let grade = |raw: &Arc<RawFinding>| self.said.grade(raw).unwrap_or(raw.said.severity);
        let worst = sources.iter().rev().max_by_key(|raw| grade(raw))?;
        let severity = grade(worst);
        let lead = sources
            .iter()
            .find(|raw| raw.id == group.lead)
            .unwrap_or(worst);
        let hunks: BTreeSet<HunkId> = sources
            .iter()
            .flat_map(|raw| raw.said.hunks.iter().copied())
            .collect();
        let mut finding = Finding {
            id: sources.first()?.id.clone(),
            lead: Arc::clone(lead),
            severity,
            hunks: hunks.into_iter().collect(),
            confidence: group.confidence,
            confidence_reason: group.why.clone(),
            mark: None,
            mark_reason: None,
            lapsed_mark: None,
            reopened: None,
            backers: sources
                .iter()
                .map(|source| (source.origin.reviewer.clone(), severity))
                .collect(),
            is_refuted: false,
            muted: None,
            is_upheld: false,
            is_undecided: false,
            is_weakened_critical: false,
            fix: None,
            fixed: None,
            said_fixed_by: Vec::new(),
            history: History::New,
            is_in_doubt: false,
            is_news: true,
            sources: sources.clone(),
        };
        if sources.len() != group.sources.len() {
            let own: Vec<&RawFinding> = sources.iter().map(|raw| &**raw).collect();
            let part = score(lead, &own, self.seats, &Experience::default());
            finding.confidence = part.confidence;
            finding.confidence_reason = part.why;
        }

        let marked = sources
            .iter()
            .filter(|raw| !matches!(self.said.mark(raw), MarkState::Unmarked));
        let Some(marked) = marked.max_by_key(|raw| grade(raw)) else {
            return Some(finding);
        };
        match self.said.mark(marked) {
            // A later source inherits a mark only if it is no more severe than what the person saw.
            MarkState::Holds(given, _) if grade(marked) < severity => {
                finding.reopened = Some(format!(
                    "marked {} as a {}, but {} has since raised it as a {severity}",
                    given.mark,
                    grade(marked),
                    worst.origin.reviewer
                ));
            }
            MarkState::Holds(given, _) => {
                finding.mark = Some(given.mark);
                finding.mark_reason = given.reason.clone();
            }
            MarkState::Lapsed(given, change) => {
                let reason = given
                    .reason
                    .as_ref()
                    .map(|reason| format!(" ({reason})"))
                    .unwrap_or_default();
                finding.reopened = Some(format!(
                    "marked {}{reason}, but {}",
                    given.mark,
                    change.phrase()
                ));
                finding.lapsed_mark = Some(LapsedMark {
                    mark: given.mark,
                    reason: given.reason.clone(),
                });
            }
            MarkState::Unmarked => {}
        }
        Some(finding)
    }

    /// One source that matches no mute keeps a finding open, and so does any word of a person or a
    /// judge. Nothing mutes a critical or a finding about security, and no learned mute holds
    /// against two families.
    fn mute(&self, finding: &Finding) -> Option<String> {
        let is_judged = finding.mark.is_some() || finding.reopened.is_some() || finding.is_upheld;
        if is_judged
            || finding.severity == Severity::Critical
            || finding.is_about(Category::SECURITY)
        {
            return None;
        }
        let raisers = self.seats.iter().filter(|seat| finding.is_from(&seat.name));
        let families: BTreeSet<_> = raisers.filter_map(|seat| seat.family.as_ref()).collect();
        let mute_of = |raw: &RawFinding| match &raw.mute {
            None if families.len() < 2 => raw.learned_mute.clone(),
            known => known.clone(),
        };
        if finding
            .sources
            .iter()
            .all(|source| mute_of(source).is_some())
        {
            mute_of(&finding.lead)
        } else {
            None
        }
    }

    /// A source that this run has raised says that the defect is there, whatever has become of the
    /// others.
    fn apply_past(&self, finding: &mut Finding) {
        let pasts: Vec<&Past> = finding
            .sources
            .iter()
            .filter_map(|source| self.pasts.get(&source.id))
            .collect();
        let Some(past) = pasts.first() else { return };
        if pasts.len() == finding.sources.len() && pasts.iter().all(|other| other.fate == past.fate)
        {
            finding.said_fixed_by.clone_from(&past.said_fixed_by);
            match past.fate {
                Fate::Fixed(Remedy::Rechecked) if !self.is_shown_fixed(finding, &pasts) => {
                    finding.is_in_doubt = true;
                    finding
                        .reopened
                        .get_or_insert_with(|| needs_second_opinion(&past.said_fixed_by));
                }
                Fate::Fixed(remedy) => {
                    finding.fixed = Some(remedy);
                    finding.is_weakened_critical = false;
                    finding.reopened = None;
                }
                Fate::InDoubt => {
                    finding.is_in_doubt = true;
                    if !past.said_fixed_by.is_empty() {
                        finding
                            .reopened
                            .get_or_insert_with(|| needs_second_opinion(&past.said_fixed_by));
                    }
                }
                Fate::Stands => {}
            }
        }
        finding.history = if finding.fixed.is_some() {
            past.history.min(History::Carried)
        } else {
            past.history
        };
        finding.is_news =
            finding.history != History::Carried || finding.fixed.is_some() != past.was_fixed_since;
        if past.was_fixed_last && finding.fixed.is_none() && !finding.is_in_doubt {
            finding
                .reopened
                .get_or_insert_with(|| "it had been fixed, and is back".into());
        }
    }

    /// While its lines are unchanged, an accepted finding or a model's critical is gone only if two
    /// families say so.
    fn is_shown_fixed(&self, finding: &Finding, pasts: &[&Past]) -> bool {
        let mut is_accepted = false;
        let mut is_unchanged = pasts.iter().any(|past| past.has_same_lines);
        for source in &finding.sources {
            if let MarkState::Holds(given, seen) = self.said.mark(source)
                && given.mark.upholds()
            {
                is_accepted = true;
                is_unchanged |= seen.is_some_and(|seen| source.code.has_lines_of(seen));
            }
        }
        let is_from_model = self
            .seats
            .iter()
            .any(|seat| seat.is_model() && finding.is_from(&seat.name));
        let is_critical = finding.severity == Severity::Critical || finding.is_weakened_critical;
        let needs_two = is_unchanged && (is_accepted || is_critical && is_from_model);
        let families: BTreeSet<_> = finding
            .said_fixed_by
            .iter()
            .map(|name| family_of(self.seats, name))
            .collect();
        !needs_two || families.len() >= 2
    }
}

fn needs_second_opinion(said_fixed_by: &[ReviewerName]) -> String {
    let who = said_fixed_by
        .first()
        .map_or("one reviewer", ReviewerName::as_str);
    format!(
        "{who} says that it is fixed, but its lines are unchanged, so another model family or a person must agree"
    )
}

/// All reviewers that are no model count as one family, and so do those that are no longer known.
pub fn family_of<'a>(seats: &'a [Seat], reviewer: &ReviewerName) -> Option<&'a str> {
    Some(
        seats
            .iter()
            .find(|seat| seat.name == *reviewer)?
            .family
            .as_ref()?
            .as_str(),
    )
}
