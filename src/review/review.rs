//! The fold: a change, a run's events and a series' annotations, as one state.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::annotations::{Annotations, relocate};
use super::cited;
use super::debates::Debates;
use super::findings::Findings;
use super::hunks::HunkIndex;
use super::marks::{GivenMark, MarkState};
use super::roster::Roster;
use crate::model::{
    Annotation, Category, Change, ChangeInfo, Comment, CommentId, FileDiff, Finding, FindingId,
    Heat, HunkId, Logged, Miss, Observation, Policy, ReviewEvent, ReviewerName, RunId, Signed,
    Since, Vote,
};

/// The reason of a task that did not fail by itself.
pub const INTERRUPTED: &str = "the run was interrupted";

/// Feed it, call [`Review::settle`], and read it. Settling recomputes only what was touched.
#[derive(Default)]
pub struct Review {
    pub info: ChangeInfo,
    pub index: HunkIndex,
    /// None for a change that is only being read.
    pub run: Option<RunId>,
    pub policy: Policy,
    pub scripted: bool,
    /// Milliseconds since the Unix epoch.
    pub started_at: i64,
    /// None for the first run of a series.
    pub since: Option<Since>,
    pub roster: Roster,
    pub findings: Findings,
    pub debates: Debates,
    /// Whether all that was planned has been seen to its end, well or not.
    pub is_concluded: bool,
    pub said: Annotations,
    pub warnings: Vec<String>,
    pub(super) declared_holes: Vec<String>,
    /// The last event that was folded.
    pub seq: u32,
    heat: Vec<Heat>,
    /// By file.
    skipped: Vec<bool>,
    stale_heat: HashSet<HunkId>,
    all_heat_is_stale: bool,
    reannotated: BTreeSet<usize>,
}

impl Review {
    /// Whether a finding of this run has it, or could have.
    pub fn knows_category(&self, category: &str) -> bool {
        let mut declared = self
            .roster
            .seats
            .iter()
            .flat_map(|seat| seat.categories.iter().flatten());
        Category::BUILT_IN.contains(&category)
            || declared.any(|own| own.as_str() == category)
            || self
                .findings
                .all()
                .any(|finding| finding.is_about(category))
    }

    pub fn of(change: &Change) -> Self {
        let mut review = Self {
            info: change.info.clone(),
            ..Self::default()
        };
        change
            .files
            .iter()
            .for_each(|file| review.add_file(Arc::clone(file)));
        review
    }

    pub fn add_file(&mut self, file: Arc<FileDiff>) {
        self.skipped.push(self.info.skipped(&file).is_some());
        self.index.push(file);
        self.heat.resize(self.index.all().len(), Heat::default());
    }

    /// Takes what is known of the change once all its files are in.
    pub fn describe(&mut self, info: ChangeInfo) {
        self.skipped = self
            .index
            .files()
            .iter()
            .map(|file| info.skipped(file).is_some())
            .collect();
        self.info = info;
    }

    pub fn apply(&mut self, logged: &Logged) {
        self.seq = logged.seq;
        self.stale_heat
            .extend(self.roster.apply(&logged.event, logged.at));
        self.debates
            .apply(&logged.event, logged.at, &mut self.findings);
        self.is_concluded = logged.event == ReviewEvent::ReviewDone;
        match &logged.event {
            ReviewEvent::ReviewStarted {
                run,
                policy,
                scripted,
            } => {
                (self.run, self.policy, self.scripted) =
                    (Some(run.clone()), policy.clone(), *scripted);
                self.started_at = logged.at;
            }
            ReviewEvent::PanelSeated { .. }
            | ReviewEvent::Abstained { .. }
            | ReviewEvent::Reused { .. } => self.all_heat_is_stale = true,
            ReviewEvent::Continued { since } => self.since = Some(since.clone()),
            ReviewEvent::FindingCarried { finding, past } => self.findings.carry(finding, past),
            ReviewEvent::FindingRepeated { finding } => self.findings.repeat(finding),
            ReviewEvent::Rechecked {
                task,
                finding,
                outcome,
            } => {
                let task = task.and_then(|task| self.roster.tasks.get(&task));
                self.findings
                    .recheck(finding, *outcome, task.map(|task| &task.reviewer));
            }
            ReviewEvent::FindingEmitted { finding }
            | ReviewEvent::FindingRevised { finding, .. } => self.findings.add(finding),
            ReviewEvent::FindingRejected { rejection }
            | ReviewEvent::RejectionCarried { rejection } => {
                self.stale_heat.extend(&rejection.fault.hunks);
                self.findings.rejected.push(Arc::clone(rejection));
            }
            ReviewEvent::FindingsGrouped { groups } => {
                groups.iter().for_each(|group| self.findings.regroup(group))
            }
            ReviewEvent::Warning { message } if !self.warnings.contains(message) => {
                self.warnings.push(message.clone())
            }
            ReviewEvent::Hole { reason } => self.declared_holes.push(reason.clone()),
            ReviewEvent::CapRaised {
                run_tokens,
                run_usd,
            } => (self.policy.run_tokens, self.policy.run_usd) = (*run_tokens, *run_usd),
            _ => {}
        }
    }

    pub fn annotate(&mut self, signed: &Signed) {
        let hunk_of = |said: &Annotations, id| said.comments.get(id).and_then(|placed| placed.hunk);
        if let Annotation::Comment(comment) = &signed.annotation {
            self.reannotated.extend(hunk_of(&self.said, &comment.id));
        }
        self.said.apply(signed, &self.info, &self.index);
        match &signed.annotation {
            Annotation::Mark { sources, .. } | Annotation::Regrade { sources, .. } => {
                sources
                    .iter()
                    .for_each(|source| self.findings.touch(source));
            }
            Annotation::Split { source, .. } | Annotation::Note { source, .. } => {
                self.findings.touch(source)
            }
            Annotation::Seen { hunks, .. } => self
                .reannotated
                .extend(hunks.iter().filter_map(|id| self.index.number(*id))),
            Annotation::Comment(comment) => {
                self.reannotated.extend(hunk_of(&self.said, &comment.id))
            }
            Annotation::Miss { id, .. } => self.reannotated.extend(
                self.said
                    .comments
                    .get(&id.as_str().into())
                    .and_then(|placed| placed.hunk),
            ),
            Annotation::Wording { .. } => {}
        }
    }

    /// The mark that holds for one source or rejected record. A finding's own is in
    /// [`Finding::mark`].
    pub fn mark_of(&self, id: &FindingId) -> Option<&GivenMark> {
        let state = match self.findings.raw(id) {
            Some(raw) => self.said.mark(raw),
            None => self.said.mark_of_rejection(id),
        };
        if let MarkState::Holds(given, _) = state {
            Some(given)
        } else {
            None
        }
    }

    /// Whether a person has begun to judge the findings.
    pub fn has_marks(&self) -> bool {
        let is_marked = |finding: &Finding| finding.mark.is_some() || finding.lapsed_mark.is_some();
        self.findings.all().any(is_marked)
            || self
                .said
                .marked_by
                .keys()
                .any(|id| self.mark_of(id).is_some())
    }

    /// The hunk of this revision that holds the last line of `comment`.
    pub fn hunk_of_comment(&self, comment: &Comment) -> Option<HunkId> {
        let (hunk, _) = relocate(comment, &self.info, &self.index)?;
        Some(self.index.hunk(hunk).id)
    }

    /// The text of the lines that `said` is about.
    pub fn cited(&self, said: &Observation) -> Vec<&str> {
        match said.hunks.iter().find_map(|id| self.index.number(*id)) {
            Some(hunk) => cited::text(self.index.file(hunk), said),
            None => Vec::new(),
        }
    }

    /// A hash of a claim and the text that it is about, which lasts through other runs and shifted
    /// lines.
    pub fn fingerprint(&self, said: &Observation) -> String {
        cited::fingerprint(said, &self.cited(said))
    }

    /// Each source's fingerprint, and the one that it was raised with.
    pub fn fingerprints(&self, finding: &Finding) -> Vec<String> {
        let placed = finding
            .sources
            .iter()
            .filter(|source| !source.said.hunks.is_empty());
        let first = finding
            .sources
            .iter()
            .filter_map(|source| Some(self.findings.past(&source.id)?.fingerprint.clone()));
        let mut known = HashSet::new();
        placed
            .map(|source| self.fingerprint(&source.said))
            .chain(first)
            .filter(|key| known.insert(key.clone()))
            .collect()
    }

    /// The hunks that have changed since the run that this one is compared with, and those with
    /// news of a finding.
    pub fn revised_hunks(&self) -> Option<BTreeSet<usize>> {
        let news = self
            .findings
            .all()
            .filter(|finding| finding.is_news)
            .flat_map(|finding| &finding.hunks);
        Some(
            self.since
                .as_ref()?
                .changed
                .iter()
                .chain(news)
                .filter_map(|id| self.index.number(*id))
                .collect(),
        )
    }

    /// The events that close the open tasks of a run that has stopped.
    pub fn interruption(&self) -> Vec<ReviewEvent> {
        let open = self
            .roster
            .tasks
            .iter()
            .filter(|(_, task)| task.state.is_open());
        let reason = || INTERRUPTED.to_owned();
        open.map(|(id, _)| ReviewEvent::TaskFailed {
            task: *id,
            reason: reason(),
            over_budget: None,
        })
        .collect()
    }

    /// Reads the run as one whose process has died.
    pub fn interrupt(&mut self) {
        for event in self.interruption() {
            self.stale_heat.extend(self.roster.apply(&event, 0));
            self.debates.apply(&event, 0, &mut self.findings);
        }
    }

    /// Brings findings and heat up to date. Returns the hunks whose findings, comments or seen
    /// marks changed.
    pub fn settle(&mut self) -> BTreeSet<usize> {
        let with_new_findings =
            self.findings
                .settle(&self.said, &self.debates, &self.roster.all_known());
        let mut stale = std::mem::take(&mut self.stale_heat);
        // Whether a finding is disputed depends on all its hunks, so they heat and cool together.
        let linked = stale
            .iter()
            .flat_map(|hunk| self.findings.on(*hunk))
            .flat_map(|finding| finding.hunks.clone());
        stale.extend(
            linked
                .collect::<Vec<_>>()
                .into_iter()
                .chain(with_new_findings.iter().copied()),
        );
        let stale: Vec<usize> = match std::mem::take(&mut self.all_heat_is_stale) {
            true => self.index.all().collect(),
            false => stale
                .into_iter()
                .filter_map(|id| self.index.number(id))
                .collect(),
        };
        for hunk in stale {
            if self.is_reviewable(hunk) {
                self.heat[hunk] = self.heat_of(self.index.hunk(hunk).id);
            }
        }
        self.reannotated.extend(
            with_new_findings
                .into_iter()
                .filter_map(|id| self.index.number(id)),
        );
        std::mem::take(&mut self.reannotated)
    }

    pub fn heat(&self, hunk: usize) -> &Heat {
        &self.heat[hunk]
    }

    /// Whether voters get this hunk.
    pub fn is_reviewable(&self, hunk: usize) -> bool {
        !self.skipped[self.index.file_number(hunk)]
    }

    pub fn reviewable(&self) -> impl Iterator<Item = usize> + Clone {
        self.index.all().filter(|hunk| self.is_reviewable(*hunk))
    }

    pub fn cleared_by(&self, hunk: usize) -> Vec<ReviewerName> {
        let votes = self.roster.seated().zip(&self.heat(hunk).votes);
        votes
            .filter(|(_, vote)| **vote == Vote::Cleared)
            .map(|(seat, _)| seat.name.clone())
            .collect()
    }

    pub fn is_bug(&self, comment: &Comment) -> bool {
        self.said.misses.contains_key(comment.id.as_str())
    }

    /// What marks a comment as a bug, against those who have cleared its hunk. None unless it is on
    /// this run's diff.
    pub fn miss(&self, comment: &CommentId) -> Option<Miss> {
        let placed = self.said.comments.get(comment)?;
        let (place, text) = (placed.place.clone(), placed.comment.text.clone());
        let (hunk, cleared_by) = (
            Some(self.index.hunk(placed.hunk?).id),
            self.cleared_by(placed.hunk?),
        );
        Some(Miss {
            run: self.run.clone()?,
            place,
            text,
            cleared_by,
            hunk,
        })
    }

    pub fn is_seen(&self, hunk: usize) -> bool {
        self.said.seen.contains(&self.index.hunk(hunk).id)
    }

    /// A person's notes on a finding, each with the source that carries it. A merge can bring
    /// several together.
    pub fn notes<'a>(
        &'a self,
        finding: &'a Finding,
    ) -> impl Iterator<Item = (&'a FindingId, &'a str)> {
        finding
            .sources
            .iter()
            .filter_map(|source| Some((&source.id, self.said.notes.get(&source.id)?.as_str())))
    }

    /// All those notes as one text.
    pub fn note(&self, finding: &Finding) -> Option<String> {
        self.notes(finding)
            .map(|(_, note)| note.to_owned())
            .reduce(|all, next| format!("{all}\n{next}"))
    }
}
