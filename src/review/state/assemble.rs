//! Makes the findings that people see out of one group of sources.
//!
//! This is where marks, proofs, debates, mutes and rechecks take effect. It runs again whenever one
//! of them changes, since any process may add a mark at any time, even to a run that ended long
//! ago.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::annotations::Annotations;
use super::debates::Debates;
use super::marks::{MarkState, MarkedSources};
use super::panel::family_of;
use super::proof_effects::{ProofEffects, is_cured};
use super::proofs::Proofs;
use crate::model::{
    CarriedStatus, CarryInfo, Category, DebateResult, Finding, FindingGroup, FindingId, FixKind,
    FixStatus, History, HunkId, LapsedMark, Mark, Panelist, RawFinding, ReviewerName, Severity,
};
use crate::review::debate::effects;
use crate::review::learning::track_record::TrackRecord;
use crate::review::merge::confidence::score;

type Sources = Vec<Arc<RawFinding>>;

/// Sources share a finding only if they have the same key.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct MarkKey {
    /// False for a mark that has lapsed.
    holds: bool,
    mark: Mark,
}

impl MarkKey {
    fn new(state: &MarkState) -> Option<Self> {
        match state {
            MarkState::Holds(given, _) => Some(Self {
                holds: true,
                mark: given.mark,
            }),
            MarkState::Lapsed(given, _) => Some(Self {
                holds: false,
                mark: given.mark,
            }),
            MarkState::Unmarked => None,
        }
    }
}

pub struct Assembler<'a> {
    pub annotations: &'a Annotations,
    pub debates: &'a Debates,
    pub proofs: &'a Proofs,
    pub panelists: &'a [Panelist],
    /// What is known of each source that an earlier run raised.
    pub carried: &'a HashMap<FindingId, CarryInfo>,
}

impl Assembler<'_> {
    /// Makes the findings of `group`, which has these `sources`. There is one finding, unless a
    /// person has split the group or marked its sources differently, or a test has cured a part.
    pub fn assemble(&self, group: &FindingGroup, sources: Sources) -> Vec<Finding> {
        let mut findings = Vec::new();
        let parts = self.split_by_marks(&sources).into_iter();
        for part in parts.flat_map(|part| self.split_from_cured(part)) {
            let Some(mut finding) = self.new_finding(group, &part) else {
                continue;
            };
            let proofs = ProofEffects::new(self.proofs, &finding);
            proofs.attach(&mut finding);
            if part.len() < sources.len() {
                self.note_other_places(&mut finding, &sources);
            }
            self.apply_mark(&mut finding, &part);
            let has_severity_override = part
                .iter()
                .any(|source| self.annotations.severity_override(source).is_some());
            if let Some(debate) = self.debates.for_sources(&part) {
                effects::apply(&mut finding, debate, self.panelists, has_severity_override);
            }
            if !has_severity_override {
                finding.mute_reason = self.mute_reason(&finding);
            }
            self.apply_carry_info(&mut finding, &proofs);
            proofs.apply_to_suggestions(&mut finding);
            findings.push(finding);
        }
        findings
    }

    /// Notes who has reported the defect of `part` at another place of its group, which marks have
    /// divided. A person who splits a source off says that it is another defect.
    fn note_other_places(&self, part: &mut Finding, group: &[Arc<RawFinding>]) {
        let split_off = &self.annotations.split_off;
        if split_off.contains(&part.id) {
            part.flagged_elsewhere_by.clear();
            return;
        }
        for raw in group {
            let reviewer = &raw.origin.reviewer;
            if !split_off.contains(&raw.id)
                && !raw.details.is_at_same_place(part.details())
                && !part.is_from(reviewer)
            {
                part.flagged_elsewhere_by.insert(reviewer.clone());
            }
        }
    }

    /// Splits `sources` into the parts that become findings. Sources that a person split off, or
    /// marked differently, never share a finding. A source that the person has not seen joins a
    /// dismissed one only if it makes the same claim about the same lines, and an accepted one only
    /// if it is at the same place.
    fn split_by_marks(&self, sources: &[Arc<RawFinding>]) -> Vec<Sources> {
        let (split_off, merged): (Sources, Sources) = sources
            .iter()
            .cloned()
            .partition(|raw| self.annotations.split_off.contains(&raw.id));

        let mut marked = BTreeMap::<MarkKey, MarkedSources>::new();
        for raw in &merged {
            let state = self.annotations.mark_state(raw);
            if let Some(key) = MarkKey::new(&state) {
                marked.entry(key).or_default().add(raw, state.seen_code());
            }
        }

        let mut parts = BTreeMap::<Option<MarkKey>, Sources>::new();
        for raw in &merged {
            let mut key = MarkKey::new(&self.annotations.mark_state(raw));
            // Where marks conflict, an unmarked source joins the one that keeps it outstanding.
            if key.is_none() {
                let accepted = marked
                    .iter()
                    .rfind(|(key, sources)| key.mark.is_acceptance() && sources.has_place_of(raw));
                key = accepted.map(|(key, _)| *key);
            }
            if key.is_none() {
                let covering = marked.iter().find(|(_, sources)| sources.covers(raw));
                key = covering.map(|(key, _)| *key);
            }
            parts.entry(key).or_default().push(Arc::clone(raw));
        }
        let alone = split_off.into_iter().map(|raw| vec![raw]);
        parts.into_values().chain(alone).collect()
    }

    /// Separates this run's new claims from an earlier finding that its test shows to be fixed. They
    /// may be about the same lines, but they cannot be about that defect.
    fn split_from_cured(&self, sources: Sources) -> Vec<Sources> {
        if self.proofs.is_empty() {
            return vec![sources];
        }
        let (cured, others): (Sources, Sources) = sources
            .iter()
            .cloned()
            .partition(|raw| is_cured(self.proofs, &sources, raw));
        let has_earlier_claim = others.iter().any(|raw| self.carried.contains_key(&raw.id));
        if cured.is_empty() || others.is_empty() || has_earlier_claim {
            return vec![sources];
        }
        vec![cured, others]
    }

    /// The severity that a person has given to a source, or else its reviewer's.
    fn severity(&self, raw: &RawFinding) -> Severity {
        self.annotations
            .severity_override(raw)
            .unwrap_or(raw.details.severity)
    }

    /// The earliest of the sources with the highest severity.
    fn most_severe<'s>(&self, sources: &'s [Arc<RawFinding>]) -> Option<&'s Arc<RawFinding>> {
        sources.iter().rev().max_by_key(|raw| self.severity(raw))
    }

    /// The finding of some or all of the sources of `group`, before any mark or debate.
    fn new_finding(&self, group: &FindingGroup, sources: &[Arc<RawFinding>]) -> Option<Finding> {
        let most_severe = self.most_severe(sources)?;
        let severity = self.severity(most_severe);
        let lead = sources
            .iter()
            .find(|raw| raw.id == group.lead)
            .unwrap_or(most_severe);
        let hunks: BTreeSet<HunkId> = sources
            .iter()
            .flat_map(|raw| raw.details.hunks.iter().copied())
            .collect();
        let mut finding = Finding {
            id: sources.first()?.id.clone(),
            lead: Arc::clone(lead),
            sources: sources.to_vec(),
            severity,
            hunks: hunks.into_iter().collect(),
            confidence: group.confidence,
            confidence_reason: group.confidence_reason.clone(),
            is_calibrated: group.is_calibrated,
            flagged_elsewhere_by: group.flagged_elsewhere_by.clone(),
            mark: None,
            mark_reason: None,
            lapsed_mark: None,
            reopen_reason: None,
            supporters: sources
                .iter()
                .map(|raw| (raw.origin.reviewer.clone(), severity))
                .collect(),
            debate_result: DebateResult::NoRuling,
            mute_reason: None,
            is_weakened_critical: false,
            judge_suggestion: None,
            fix_status: FixStatus::Unfixed,
            reported_fixed_by: Vec::new(),
            history: History::New,
            differs_from_baseline: true,
            proof: None,
            is_being_proved: false,
            is_proof_from_earlier_revision: false,
            replay: None,
            tested_sources: Vec::new(),
        };
        // The recorded confidence is that of the whole group, so a part needs its own.
        if sources.len() != group.sources.len() {
            let sources: Vec<&RawFinding> = sources.iter().map(Arc::as_ref).collect();
            let score = score(lead, &sources, self.panelists, &TrackRecord::default());
            finding.confidence = score.confidence;
            finding.confidence_reason = score.reason;
            finding.is_calibrated = score.is_calibrated;
        }
        Some(finding)
    }

    /// Gives the finding the mark of its most severe marked source, or says why that mark no longer
    /// holds.
    fn apply_mark(&self, finding: &mut Finding, sources: &[Arc<RawFinding>]) {
        let marked = sources
            .iter()
            .filter(|raw| !matches!(self.annotations.mark_state(raw), MarkState::Unmarked))
            .max_by_key(|raw| self.severity(raw));
        let Some(marked) = marked else {
            return;
        };
        let most_severe = self.most_severe(sources).unwrap_or(marked);
        match self.annotations.mark_state(marked) {
            // A later source inherits a mark only if it is no more severe than what the person saw.
            MarkState::Holds(given, _) if self.severity(marked) < finding.severity => {
                finding.reopen_reason = Some(format!(
                    "{} when its severity was {}, but {} now reports it as {}",
                    given.mark.past_tense(),
                    self.severity(marked),
                    most_severe.origin.reviewer,
                    finding.severity
                ));
            }
            MarkState::Holds(given, _) => {
                finding.mark = Some(given.mark);
                finding.mark_reason = given.reason.clone();
            }
            MarkState::Lapsed(given, change) => {
                let mark = given.mark;
                let change = change.description();
                finding.reopen_reason = Some(match &given.reason {
                    Some(reason) => format!("{} ({reason}), but {change}", mark.past_tense()),
                    None => format!("{}, but {change}", mark.past_tense()),
                });
                finding.lapsed_mark = Some(LapsedMark {
                    mark,
                    reason: given.reason.clone(),
                });
            }
            MarkState::Unmarked => {}
        }
    }

    /// Why the finding is muted, if it is.
    ///
    /// One source that matches no mute keeps a finding open, and so does any mark, a judge who
    /// upholds it, or a test that shows it. Nothing mutes a critical finding or a finding about
    /// security, and no learned mute holds against two model families.
    fn mute_reason(&self, finding: &Finding) -> Option<String> {
        let is_confirmed = finding.is_upheld() || finding.shows_defect();
        if finding.mark.is_some() || finding.reopen_reason.is_some() || is_confirmed {
            return None;
        }
        if finding.severity == Severity::Critical || finding.has_category(Category::SECURITY) {
            return None;
        }
        let families: BTreeSet<_> = self
            .panelists
            .iter()
            .filter(|panelist| finding.is_from(&panelist.name))
            .filter_map(|panelist| panelist.family.as_ref())
            .collect();
        let mute_of = |raw: &RawFinding| {
            if raw.pack_mute.is_none() && families.len() < 2 {
                raw.learned_mute.clone()
            } else {
                raw.pack_mute.clone()
            }
        };
        if finding
            .sources
            .iter()
            .any(|source| mute_of(source).is_none())
        {
            return None;
        }
        mute_of(&finding.lead)
    }

    /// Applies what is known of the sources that earlier runs raised.
    fn apply_carry_info(&self, finding: &mut Finding, proofs: &ProofEffects) {
        let carried: Vec<&CarryInfo> = finding
            .sources
            .iter()
            .filter_map(|source| self.carried.get(&source.id))
            .collect();
        let Some(&first) = carried.first() else {
            return;
        };
        // A source that this run has raised shows that the defect is there, whatever has become of
        // the others.
        let is_all_carried = carried.len() == finding.sources.len();
        if is_all_carried && carried.iter().all(|other| other.status == first.status) {
            finding
                .reported_fixed_by
                .clone_from(&first.reported_fixed_by);
            self.apply_carried_status(finding, first.status, &carried);
        }

        finding.history = first.history;
        proofs.decide_fix_status(finding);

        let is_fixed = finding.is_fixed();
        if is_fixed {
            // A fixed finding is never shown as unaddressed.
            finding.history = first.history.min(History::Carried);
        }
        finding.differs_from_baseline =
            finding.history != History::Carried || is_fixed != first.was_fixed_in_baseline;
        if first.was_fixed_in_last_run
            && !is_fixed
            && !finding.needs_recheck()
            && finding.reopen_reason.is_none()
        {
            finding.reopen_reason =
                Some("it was fixed in the last review, but has come back".into());
        }
    }

    fn apply_carried_status(
        &self,
        finding: &mut Finding,
        status: CarriedStatus,
        carried: &[&CarryInfo],
    ) {
        match status {
            CarriedStatus::Fixed(FixKind::Rechecked)
                if !self.is_fix_confirmed(finding, carried) =>
            {
                finding.fix_status = FixStatus::NeedsRecheck;
                ask_for_second_opinion(finding);
            }
            CarriedStatus::Fixed(kind) => {
                finding.fix_status = FixStatus::Fixed(kind);
                finding.is_weakened_critical = false;
                finding.reopen_reason = None;
            }
            CarriedStatus::NeedsRecheck => {
                finding.fix_status = FixStatus::NeedsRecheck;
                if !finding.reported_fixed_by.is_empty() {
                    ask_for_second_opinion(finding);
                }
            }
            CarriedStatus::StillPresent => {}
        }
    }

    /// Whether enough rechecks have found the defect gone. While its lines are unchanged, an
    /// accepted finding or a model's critical is gone only if two model families say so.
    fn is_fix_confirmed(&self, finding: &Finding, carried: &[&CarryInfo]) -> bool {
        let mut is_accepted = false;
        let mut is_unchanged = carried.iter().any(|info| info.has_same_lines);
        for source in &finding.sources {
            if let MarkState::Holds(given, seen) = self.annotations.mark_state(source)
                && given.mark.is_acceptance()
            {
                is_accepted = true;
                is_unchanged |= seen.is_some_and(|seen| source.code_hash.has_same_lines(seen));
            }
        }
        let is_from_model = self
            .panelists
            .iter()
            .any(|panelist| panelist.takes_prompts() && finding.is_from(&panelist.name));
        let is_critical = finding.severity == Severity::Critical || finding.is_weakened_critical;
        let needs_two_families = is_unchanged && (is_accepted || (is_critical && is_from_model));
        let families: BTreeSet<_> = finding
            .reported_fixed_by
            .iter()
            .map(|name| family_of(self.panelists, name))
            .collect();
        !needs_two_families || families.len() >= 2
    }
}

/// Sets `reopen_reason` to explain why a recheck did not close the finding, unless it is set
/// already.
fn ask_for_second_opinion(finding: &mut Finding) {
    if finding.reopen_reason.is_some() {
        return;
    }
    let reviewer = finding
        .reported_fixed_by
        .first()
        .map_or("one reviewer", ReviewerName::as_str);
    finding.reopen_reason = Some(format!(
        "{reviewer} says that it is fixed, but its lines have not changed; mark it yourself, or \
         have a reviewer of another model family check it"
    ));
}
