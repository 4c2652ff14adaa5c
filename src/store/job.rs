//! What the queue knows of one pull request.
//!
//! A job has two kinds of work. A *look* reads the pull request from the forge and brings the forge
//! up to date, and calls no model. A *review* costs money, and begins only after a look has
//! admitted it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::{CommitStatus, PullHeading, PullId, RunId, now, words};

words!(
    /// Where the review of the present head stands. A skipped one is held back, as for a draft, and
    /// `detail` says why.
    JobState { Waiting, Running, Done, Failed, Skipped }
);
words!(
    /// How much a process does with a pull request. Each includes the one before.
    Duty { Review, Post, Gate }
);
words!(
    /// What a person has asked for. `Full` reads every hunk afresh.
    ReviewRequest { Review, Full }
);

/// Urgent looks go first, so that news does not wait behind a sweep over every pull request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Urgency {
    Urgent,
    Routine,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    #[serde(skip)]
    pub(super) row: i64,
    #[serde(flatten)]
    pub pull: PullId,
    pub head: String,
    #[serde(skip)]
    pub target: String,
    pub state: JobState,
    pub ignored: bool,
    /// How often a review of this head has begun.
    pub attempts: u32,
    #[serde(skip)]
    pub due_at: i64,
    /// How the last work on it ended, or why it is held back.
    pub detail: Option<String>,
    /// The run that has reviewed this head against this target.
    pub run: Option<RunId>,
    /// What makes two deliveries one review.
    pub key: String,
    /// The last thing that has happened in its pull request's latest run.
    pub last_event: Option<LastEvent>,
    /// None until the forge has been asked.
    #[serde(skip)]
    pub heading: Option<PullHeading>,
    #[serde(skip)]
    pub look_due_at: Option<i64>,
    #[serde(skip)]
    pub(super) look_is_urgent: bool,
    /// The head that a delivery has named, until a look has followed it.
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

/// The part of a job that no query needs. It is stored as JSON, so a field may be added, and never
/// renamed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JobRecord {
    /// How many looks have been asked for, and how many of those requests the last look came after.
    pub looks_asked: u64,
    pub looks_answered: u64,
    /// Since when every look has failed, and why the last one did.
    pub failing_since: Option<i64>,
    pub look_error: Option<String>,
    pub looked_at: i64,
    /// That of the process whose look has last succeeded.
    pub looked_as: Option<Duty>,
    /// Such a job is kept only while it is ignored or its review is under way.
    pub is_closed: bool,
    /// The next look takes it, once it knows which head is meant.
    pub request: Option<ReviewRequest>,
    /// Whether it was open before watching began, and has not changed since.
    pub is_backlog: bool,
    /// Whether the gate's approval may be standing.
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
    pub fn is_of(&self, pull: &PullHeading) -> bool {
        self.head == pull.head && self.target == pull.target_branch
    }
}

/// What holds only for the present head and target.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RevisionRecord {
    /// Whether a look has found that it may be reviewed.
    pub is_admitted: bool,
    /// Whether a person has asked for its review, which overrides whatever would hold it back.
    pub is_requested: bool,
    /// When a person asked for every hunk to be read afresh.
    pub full_since: Option<i64>,
    /// Reviews that ended in an error. One that a kill has interrupted is none.
    pub failures: u32,
    /// The merge base of its run.
    pub base: Option<String>,
    /// What this pull request alone would make of its head's status.
    pub status: Option<CommitStatus>,
    /// Whether that status turns on someone's approval or write access, which can change without an
    /// event.
    pub depends_on_people: bool,
    /// Whether the gate has approved it and has not taken that back. If the approval is gone, a
    /// person has dismissed it.
    pub was_approved: bool,
    /// The logins that have approved it in the cockpit.
    pub cockpit_approvals: BTreeSet<String>,
    /// The files whose code owners have been asked for a review.
    pub owners_asked_for: BTreeSet<String>,
}

impl Job {
    pub fn ask_for_look(&mut self, urgency: Urgency) {
        self.record.looks_asked += 1;
        self.look_due_at = Some(self.look_due_at.map_or(now(), |due| due.min(now())));
        self.look_is_urgent |= urgency == Urgency::Urgent;
    }

    /// Whether nothing has been heard of it since the last look.
    pub fn is_up_to_date(&self) -> bool {
        self.record.looks_answered == self.record.looks_asked
    }

    pub fn is_of(&self, pull: &PullHeading) -> bool {
        self.head == pull.head && self.target == pull.target_branch
    }

    /// Takes in what the forge says now. Another head or target is another change, for which
    /// nothing has been earned.
    pub fn take_heading(&mut self, pull: &PullHeading) {
        if !self.is_of(pull) {
            self.record.is_backlog = false;
            self.head.clone_from(&pull.head);
            self.target.clone_from(&pull.target_branch);
            self.record.revision = RevisionRecord::default();
            self.drop_review();
        }
        self.record.is_closed = false;
        self.heading = Some(pull.clone());
    }

    /// Has it reviewed anew. A review that is under way no longer counts.
    pub fn drop_review(&mut self) {
        self.run = None;
        self.record.revision.base = None;
        self.record.revision.was_approved = false;
        self.requeue();
    }

    /// Has its review go on from where it stopped.
    pub fn requeue(&mut self) {
        self.state = JobState::Waiting;
        self.attempts = 0;
        self.due_at = now();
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

    /// A full review includes a plain one.
    pub fn request(&mut self, request: ReviewRequest) {
        self.record.request = self.record.request.max(Some(request));
    }
}
