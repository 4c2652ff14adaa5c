//! What the queue knows of one pull request.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::{CommitStatus, PullId, PullSummary, RunId, now_millis, words};

words!(
    /// How far the review of the current head has got. A skipped review is held back, as for a
    /// draft, and the job's `detail` says why.
    JobState { Waiting, Running, Done, Failed, Skipped }
);
words!(
    /// How much a process does with a pull request. Each mode includes the one before.
    WatchMode { Review, Post, Gate }
);
words!(
    /// A review that a person has asked for. `Full` reads every hunk from scratch.
    ManualReview { Review, Full }
);

/// Urgent syncs go first, so that an event does not wait behind a routine pass over every pull
/// request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Urgency {
    Urgent,
    Routine,
}

/// A row of the queue. The fields that serde does not skip are what `watch status` prints as JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    #[serde(skip)]
    pub(super) row: i64,
    #[serde(flatten)]
    pub pull: PullId,
    pub head: String,
    /// The target branch.
    #[serde(skip)]
    pub target: String,
    pub state: JobState,
    pub ignored: bool,
    /// How often a review of this head has begun.
    pub attempts: u32,
    /// When the review may begin.
    #[serde(skip)]
    pub due_at: i64,
    /// The result of the last work on this job, or the reason why it is held back.
    pub detail: Option<String>,
    /// The run that has reviewed this head against this target.
    pub run: Option<RunId>,
    /// The pull request, head and target. Deliveries with the same key lead to one review.
    pub key: String,
    /// The last event in the pull request's latest run.
    pub last_event: Option<LastEvent>,
    /// The pull request's summary. `None` until the forge has been asked.
    #[serde(skip)]
    pub heading: Option<PullSummary>,
    /// When the next sync is due, or `None` if none is scheduled.
    #[serde(skip)]
    pub sync_due_at: Option<i64>,
    #[serde(skip)]
    pub(super) sync_is_urgent: bool,
    /// The head that a webhook delivery named. It is cleared once a sync has checked it.
    #[serde(skip)]
    pub announced_head: Option<String>,
    #[serde(skip)]
    pub record: JobRecord,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastEvent {
    pub run: RunId,
    pub seq: u32,
    pub at: i64,
    pub r#type: String,
}

/// The part of a job that no query needs. It is stored as JSON, so a field may be added, but its
/// name in the JSON must never change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JobRecord {
    /// How many syncs have been requested.
    #[serde(rename = "looks_asked")]
    pub syncs_requested: u64,
    /// How many of those requests came before the last sync began.
    #[serde(rename = "looks_answered")]
    pub syncs_handled: u64,
    /// When the current streak of failed syncs began.
    pub failing_since: Option<i64>,
    /// Why the last sync failed.
    #[serde(rename = "look_error")]
    pub sync_error: Option<String>,
    /// When a sync last succeeded.
    #[serde(rename = "looked_at")]
    pub synced_at: i64,
    /// The mode of the process whose sync last succeeded.
    #[serde(rename = "looked_as")]
    pub synced_in_mode: Option<WatchMode>,
    /// The job of a closed pull request is kept only while it is ignored or its review is in
    /// progress.
    pub is_closed: bool,
    /// A person's request for a review. The next sync grants it, once the current head is known.
    pub request: Option<ManualReview>,
    /// Whether the pull request was open before watching began, and has not changed since.
    pub is_backlog: bool,
    /// Whether the gate's approval may still be on the forge.
    pub has_approved: bool,
    /// The change for which approvals and commands were last read.
    pub last_read: Option<HeadAndTarget>,
    /// A digest of the team's answers to our comments, if we have posted any.
    pub answers: Option<String>,
    pub revision: RevisionRecord,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeadAndTarget {
    pub head: String,
    pub target: String,
}

impl HeadAndTarget {
    pub fn is_of(&self, pull: &PullSummary) -> bool {
        self.head == pull.head && self.target == pull.target_branch
    }
}

/// The part of a job's record that is reset when the head or target changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RevisionRecord {
    /// Whether a sync has found that this revision may be reviewed.
    pub is_admitted: bool,
    /// Whether a person has asked for its review, which overrides whatever would hold it back.
    pub is_requested: bool,
    /// When a person asked for a full review, which reuses no earlier results.
    pub full_since: Option<i64>,
    /// The number of reviews that ended in an error. A review whose process was killed does not
    /// count.
    pub failures: u32,
    /// The merge base of its run.
    pub base: Option<String>,
    /// The status that the head would have if no other pull request shared it.
    pub status: Option<CommitStatus>,
    /// Whether that status depends on someone's approval or write access, which can change without
    /// an event.
    pub depends_on_people: bool,
    /// Whether the gate has approved this revision and not withdrawn the approval. If the approval
    /// is missing from the forge, a person has dismissed it.
    pub was_approved: bool,
    /// The logins that have approved it in the cockpit.
    pub cockpit_approvals: BTreeSet<String>,
    /// The files whose code owners have been asked for a review.
    pub owners_asked_for: BTreeSet<String>,
}

impl Job {
    pub fn request_sync(&mut self, urgency: Urgency) {
        self.record.syncs_requested += 1;
        let now = now_millis();
        self.sync_due_at = Some(self.sync_due_at.map_or(now, |due| due.min(now)));
        self.sync_is_urgent |= urgency == Urgency::Urgent;
    }

    /// Whether no sync has been requested since the last one began.
    pub fn is_up_to_date(&self) -> bool {
        self.record.syncs_handled == self.record.syncs_requested
    }

    pub fn is_of(&self, pull: &PullSummary) -> bool {
        self.head == pull.head && self.target == pull.target_branch
    }

    /// Updates the job from what the forge says now. Another head or target is another change, so
    /// the review and the approvals of the old one no longer count.
    pub fn update_heading(&mut self, pull: &PullSummary) {
        if !self.is_of(pull) {
            self.record.is_backlog = false;
            self.head.clone_from(&pull.head);
            self.target.clone_from(&pull.target_branch);
            self.record.revision = RevisionRecord::default();
            self.discard_review();
        }
        self.record.is_closed = false;
        self.heading = Some(pull.clone());
    }

    /// Queues a new review. A review that is in progress no longer counts.
    pub fn discard_review(&mut self) {
        self.run = None;
        self.record.revision.base = None;
        self.record.revision.was_approved = false;
        self.requeue();
    }

    /// Queues the review again, to continue from where it stopped.
    pub fn requeue(&mut self) {
        self.state = JobState::Waiting;
        self.attempts = 0;
        self.due_at = now_millis();
        self.detail = None;
        self.record.revision.failures = 0;
    }

    pub fn set_ignored(&mut self, is_ignored: bool) {
        self.ignored = is_ignored;
        if is_ignored {
            self.record.request = None;
            self.record.revision.is_requested = false;
        }
    }

    /// Leaves a request for the next sync. A full review includes a plain one.
    pub fn request_review(&mut self, request: ManualReview) {
        self.record.request = self.record.request.max(Some(request));
    }
}
