//! The state of a review: a change, with the events of its run and people's annotations applied.
//!
//! Every view reads a [`Review`]. It is built by replaying the two logs, so a live run and a
//! reopened one look the same. Applying an entry notes what it has made stale, and only that much
//! is recomputed. Entries that come together are applied as a [`UpdateBatch`], which recomputes
//! once at its end. So a review is always valid to read, and a burst of events stays quick.

pub mod annotations;
mod assemble;
mod batch;
mod debates;
pub mod dialogues;
mod drafts;
mod findings;
pub mod fixes;
mod heat;
pub mod hunks;
mod marks;
pub mod panel;
mod proof_effects;
mod proofs;
mod queries;

use std::collections::{BTreeSet, HashSet};
use std::mem;
use std::sync::Arc;

use self::annotations::Annotations;
use self::batch::UpdateBatch;
use self::debates::Debates;
use self::dialogues::Dialogues;
use self::findings::Findings;
use self::fixes::Fixes;
use self::hunks::HunkIndex;
use self::panel::PanelState;
use self::proofs::Proofs;
use crate::model::{
    Annotation, Baseline, CarriedStatus, Change, ChangeInfo, CommentId, ExecutionResult,
    FailureReason, FileDiff, FindingId, FixKind, Heat, HunkId, Policy, PostablePart, ReviewEvent,
    RunId, StoredAnnotation, StoredEvent,
};

/// All that is known about one run.
///
/// Its findings and heat are up to date whenever it can be read.
#[derive(Default)]
pub struct Review {
    pub info: ChangeInfo,
    pub index: HunkIndex,
    /// `None` for a change that is only being read.
    pub run: Option<RunId>,
    pub policy: Policy,
    /// Whether the reviewers play a script, as in the demo.
    pub scripted: bool,
    /// Milliseconds since the Unix epoch.
    pub started_at: i64,
    /// The run that this one is compared with. The first run of a series has none.
    pub baseline: Option<Baseline>,
    pub panel: PanelState,
    pub findings: Findings,
    pub debates: Debates,
    pub proofs: Proofs,
    /// Whether every required task has ended, successfully or not.
    pub is_finished: bool,
    pub annotations: Annotations,
    pub warnings: Vec<String>,
    /// A model's summary of the change, if the cockpit has asked for one.
    pub summary: Option<crate::model::ChangeSummary>,
    /// The user's questions, and the answers.
    pub dialogues: Dialogues,
    /// What agents have tried in order to fix the accepted findings.
    pub fixes: Fixes,
    /// The reasons of the holes that the run has recorded as events.
    pub(super) recorded_holes: Vec<String>,
    /// The sequence number of the last event that was applied.
    pub seq: u32,
    /// The heat of each hunk, by its number.
    heat: Vec<Heat>,
    /// For each file, whether voters do not get it.
    is_file_skipped: Vec<bool>,
    stale_heat: HashSet<HunkId>,
    is_all_heat_stale: bool,
    /// The hunks whose findings, comments or seen marks have changed since they were last taken.
    updated_hunks: BTreeSet<usize>,
}

impl Review {
    /// A review of `change` to which no event has been applied.
    pub fn from_change(change: &Change) -> Self {
        let mut review = Self {
            info: change.info.clone(),
            ..Self::default()
        };
        for file in &change.files {
            review.add_file(Arc::clone(file));
        }
        review
    }

    pub fn add_file(&mut self, file: Arc<FileDiff>) {
        self.is_file_skipped
            .push(self.info.skip_reason(&file).is_some());
        self.index.push(file);
        self.heat.resize(self.index.all().len(), Heat::default());

        // Before a run starts there are no votes, so the default heat is right.
        if self.run.is_some() {
            for hunk in self.index.of_file(self.index.files().len() - 1) {
                self.stale_heat.insert(self.index.hunk(hunk).id);
            }
            self.refresh();
        }
    }

    /// Replaces the description of the change, which is only complete once all its files are in.
    pub fn set_info(&mut self, info: ChangeInfo) {
        let files = self.index.files().iter();
        self.is_file_skipped = files.map(|file| info.skip_reason(file).is_some()).collect();
        self.info = info;

        if self.run.is_some() {
            self.is_all_heat_stale = true;
            self.refresh();
        }
    }

    /// Applies the next event of the run. For several events, [`Review::apply_all`] is quicker.
    pub fn apply(&mut self, stored: &StoredEvent) {
        self.batch().apply(stored);
    }

    /// Applies the next events of the run.
    pub fn apply_all(&mut self, events: &[StoredEvent]) {
        let mut batch = self.batch();
        for stored in events {
            batch.apply(stored);
        }
    }

    /// Applies a person's mark, comment or other annotation.
    pub fn annotate(&mut self, stored: &StoredAnnotation) {
        self.batch().annotate(stored);
    }

    /// Starts a batch, for applying many events and annotations at once.
    pub fn batch(&mut self) -> UpdateBatch<'_> {
        UpdateBatch::new(self)
    }

    fn record_event(&mut self, stored: &StoredEvent) {
        self.seq = stored.seq;
        self.apply_to_panel_and_debates(&stored.event, stored.at);
        if !self.panel.is_optional_work(&stored.event) {
            self.is_finished = stored.event == ReviewEvent::ReviewDone;
        }
        match &stored.event {
            ReviewEvent::ReviewStarted {
                run,
                policy,
                scripted,
            } => {
                self.run = Some(run.clone());
                self.policy = policy.clone();
                self.scripted = *scripted;
                self.started_at = stored.at;
            }
            // Findings depend on the panelists, for the model families of their reviewers.
            ReviewEvent::PanelChosen { .. } => {
                self.is_all_heat_stale = true;
                self.findings.invalidate_all();
            }
            ReviewEvent::SeriesContinued { baseline } => {
                self.baseline = Some(baseline.clone());
                self.findings.invalidate_all();
            }
            ReviewEvent::Abstained { .. } | ReviewEvent::Reused { .. } => {
                self.is_all_heat_stale = true
            }
            ReviewEvent::FindingCarried {
                finding,
                carry_info,
            } => {
                self.findings.add_carried(finding, carry_info);
            }
            ReviewEvent::FindingRepeated { finding } => self.findings.record_repeat(finding),
            ReviewEvent::Rechecked {
                task,
                finding,
                outcome,
            } => {
                let task = task.and_then(|task| self.panel.tasks.get(&task));
                let reviewer = task.map(|task| &task.reviewer);
                self.findings.record_recheck(finding, *outcome, reviewer);
            }
            ReviewEvent::Replayed { source, execution } => {
                self.record_replay(source, execution.result)
            }
            ReviewEvent::FindingEmitted { finding }
            | ReviewEvent::FindingRevised { finding, .. } => self.findings.add(finding),
            ReviewEvent::FindingRejected { rejection }
            | ReviewEvent::RejectionCarried { rejection } => {
                self.stale_heat.extend(&rejection.error.hunks);
                self.findings.rejected.push(Arc::clone(rejection));
            }
            ReviewEvent::FindingsGrouped { groups } => {
                for group in groups {
                    self.findings.regroup(group);
                }
            }
            ReviewEvent::Warning { message } if !self.warnings.contains(message) => {
                self.warnings.push(message.clone());
            }
            ReviewEvent::Summarised { summary } => self.summary = Some(summary.clone()),
            ReviewEvent::Fix { fix, event } => self.fixes.apply(fix, event),
            ReviewEvent::Hole { reason } => self.recorded_holes.push(reason.clone()),
            ReviewEvent::BudgetRaised {
                run_tokens,
                run_usd,
            } => {
                self.policy.run_tokens = *run_tokens;
                self.policy.run_usd = *run_usd;
            }
            _ => {}
        }
    }

    fn apply_to_panel_and_debates(&mut self, event: &ReviewEvent, at: i64) {
        self.stale_heat.extend(self.panel.apply(event, at));
        self.dialogues.apply(event, at);
        let debated = self
            .debates
            .apply(event, at, |id| self.findings.raw_finding(id).cloned());
        let proved = self.proofs.apply(event, &self.panel);
        for source in debated.iter().chain(&proved) {
            self.findings.invalidate(source);
        }
    }

    fn record_replay(&mut self, source: &FindingId, result: ExecutionResult) {
        let status = self.findings.carry_info(source).map(|info| info.status);
        match (result, status) {
            (ExecutionResult::Passed, _) => self.findings.call_into_doubt(source),
            (
                ExecutionResult::Defect,
                Some(CarriedStatus::Fixed(FixKind::Applied | FixKind::Reverted)),
            ) => self.proofs.note_outlived_lines(source),
            _ => {}
        }
    }

    fn record_annotation(&mut self, stored: &StoredAnnotation) {
        // An edited comment may leave the hunk that it was on.
        if let Annotation::Comment(comment) = &stored.annotation {
            self.invalidate_hunk_of_comment(&comment.id);
        }
        self.annotations.apply(stored, &self.info, &self.index);
        match &stored.annotation {
            Annotation::Mark { sources, .. } | Annotation::SetSeverity { sources, .. } => {
                for source in sources {
                    self.findings.invalidate(source);
                }
            }
            Annotation::Split { source, .. } | Annotation::Note { source, .. } => {
                self.findings.invalidate(source);
            }
            Annotation::Seen { hunks, .. } => self.updated_hunks.extend(self.index.numbers(hunks)),
            Annotation::Comment(comment) => self.invalidate_hunk_of_comment(&comment.id),
            Annotation::MissedBug { id, .. } => {
                self.invalidate_hunk_of_comment(&id.as_str().into())
            }
            Annotation::ThreadDraft(draft) => self.invalidate_hunks_in(&draft.place.path),
            Annotation::Sent {
                part: PostablePart::Comment(id),
                ..
            } => self.invalidate_hunk_of_comment(id),
            Annotation::Sent {
                part: PostablePart::ThreadDraft(id),
                ..
            } => {
                if let Some(draft) = self.annotations.drafts.get(id) {
                    self.invalidate_hunks_in(&draft.place.path.clone());
                }
            }
            Annotation::EditedText { .. } | Annotation::Sent { .. } => {}
        }
    }

    fn invalidate_hunks_in(&mut self, path: &str) {
        for (number, file) in self.index.files().iter().enumerate() {
            if file.path == path || file.base_path() == path {
                self.updated_hunks.extend(self.index.of_file(number));
            }
        }
    }

    fn invalidate_hunk_of_comment(&mut self, id: &CommentId) {
        if let Some(placed) = self.annotations.comments.get(id)
            && let Some(hunk) = placed.hunk
        {
            self.updated_hunks.insert(hunk);
        }
    }

    /// The events that close the open tasks of a run that has stopped.
    pub fn interruption_events(&self) -> Vec<ReviewEvent> {
        let mut events = Vec::new();
        for (id, task) in self.panel.tasks.iter().chain(&self.panel.optional_tasks) {
            if task.state.is_open() {
                events.push(ReviewEvent::TaskFailed {
                    task: *id,
                    reason: FailureReason::Interrupted.as_stored().to_owned(),
                    over_budget: None,
                });
            }
        }
        if self.proofs.is_any_running() {
            let was_interrupted = !self.is_finished;
            events.push(ReviewEvent::ProvingStopped { was_interrupted });
        }
        events
    }

    /// Fails the open tasks in memory only, to show a run whose process has died.
    pub fn treat_as_interrupted(&mut self) {
        for event in self.interruption_events() {
            self.apply_to_panel_and_debates(&event, 0);
        }
        self.refresh();
    }

    /// The hunks whose findings, comments or seen marks have changed since the last call. A view
    /// uses them to lay out only those again.
    pub fn take_updated_hunks(&mut self) -> BTreeSet<usize> {
        mem::take(&mut self.updated_hunks)
    }

    /// Brings findings and heat up to date.
    fn refresh(&mut self) {
        let mut with_changed_findings = HashSet::new();
        if self.findings.is_stale() {
            let panelists = self.panel.cloned_known_panelists();
            with_changed_findings =
                self.findings
                    .refresh(&self.annotations, &self.debates, &self.proofs, &panelists);
        }
        self.refresh_heat(&with_changed_findings);
        self.updated_hunks
            .extend(self.index.numbers(&with_changed_findings));
    }

    fn refresh_heat(&mut self, with_changed_findings: &HashSet<HunkId>) {
        let mut stale = mem::take(&mut self.stale_heat);
        // Whether a finding is disputed depends on all its hunks, so they go stale together.
        let linked: Vec<HunkId> = stale
            .iter()
            .flat_map(|hunk| self.findings.on_hunk(*hunk))
            .flat_map(|finding| finding.hunks.iter().copied())
            .collect();
        stale.extend(linked);
        stale.extend(with_changed_findings);

        let hunks: Vec<usize> = if self.is_all_heat_stale {
            self.index.all().collect()
        } else {
            self.index.numbers(&stale).collect()
        };
        self.is_all_heat_stale = false;
        for hunk in hunks {
            if self.is_reviewable(hunk) {
                self.heat[hunk] = self.compute_heat(self.index.hunk(hunk).id);
            }
        }
    }
}
