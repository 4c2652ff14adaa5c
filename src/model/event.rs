//! The log of a run. Every view of a run is a fold of these events.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    FindingId, Group, Hearing, HunkId, Limit, Past, Policy, RawFinding, Recheck, Rejection,
    ReviewerName, Ruling, RunId, Seat, Since, Stance, TaskId, Transcript, Usage,
};

/// The version of the event format, stored and printed with every event.
pub const EVENT_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum ReviewEvent {
    ReviewStarted {
        run: RunId,
        policy: Policy,
        /// Whether the reviewers play a script, as in the demo.
        scripted: bool,
    },
    /// The whole panel, each time that it changes. The tasks of a reviewer that is left out go with
    /// it.
    PanelSeated {
        seats: Vec<Seat>,
    },
    /// A seat has turned out to do without something, which adds to its `degradations`.
    Degraded {
        reviewer: ReviewerName,
        why: String,
    },
    /// A reviewer's pack does not apply to these hunks.
    Abstained {
        reviewer: ReviewerName,
        hunks: Vec<HunkId>,
    },
    /// The series has earlier runs.
    Continued {
        since: Since,
    },
    /// A reviewer has read these hunks in an earlier run, and been this sure.
    Reused {
        reviewer: ReviewerName,
        hunks: Vec<HunkId>,
        confidence: Option<f64>,
        /// What it would have taken to send them again, by estimate.
        tokens: u64,
    },
    /// A source of an earlier run, at its present place.
    FindingCarried {
        finding: Arc<RawFinding>,
        past: Past,
    },
    RejectionCarried {
        rejection: Arc<Rejection>,
    },
    DebateCarried {
        debate: Box<Transcript>,
    },
    /// A carried source's reviewer has said the same again.
    FindingRepeated {
        finding: FindingId,
    },
    /// Without a task, it is the silence of the program that had raised it.
    Rechecked {
        task: Option<TaskId>,
        finding: FindingId,
        outcome: Recheck,
    },
    /// Queues a task, or queues it again.
    TaskPlanned {
        task: TaskId,
        reviewer: ReviewerName,
        hunks: Vec<HunkId>,
        /// None for a review.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        hearing: Option<Hearing>,
    },
    TaskStarted {
        task: TaskId,
        attempt: u32,
    },
    FileRead {
        task: TaskId,
        path: String,
    },
    FindingEmitted {
        finding: Arc<RawFinding>,
    },
    CorrectionRequested {
        task: TaskId,
        problems: Vec<String>,
        /// How much text that was no record it asks about. The task's next `usage` is what the call
        /// cost.
        #[serde(default)]
        leftover_bytes: usize,
    },
    /// A call met a passing fault, and is made once more.
    RetryPlanned {
        task: TaskId,
        reason: String,
        wait_seconds: u64,
    },
    /// A finding that passed the check at the second try.
    FindingRevised {
        finding: Arc<RawFinding>,
        problem: String,
    },
    FindingRejected {
        rejection: Arc<Rejection>,
    },
    /// Each group replaces those that held any of its sources.
    FindingsGrouped {
        groups: Vec<Group>,
    },
    Coverage {
        task: TaskId,
        hunks: Vec<HunkId>,
        confidence: Option<f64>,
    },
    /// Opens a debate, or opens it again. Its ruling then no longer holds.
    DebateOpened {
        finding: FindingId,
        /// The source whose words are debated.
        lead: FindingId,
        sources: Vec<FindingId>,
        debaters: Vec<ReviewerName>,
        is_check: bool,
        /// Whether a person asked for it.
        is_asked: bool,
        question: Option<String>,
    },
    /// Replaces what that task has said of that finding.
    Stance {
        task: TaskId,
        finding: FindingId,
        stance: Stance,
    },
    /// Likewise. None says that there is no valid one.
    Ruling {
        task: TaskId,
        finding: FindingId,
        ruling: Option<Ruling>,
    },
    Usage {
        task: TaskId,
        model: Option<String>,
        usage: Usage,
        /// Tokens counted against budgets: an estimate where the reviewer reported none.
        charged: u64,
    },
    Warning {
        message: String,
    },
    /// Something that should have been reviewed for was not.
    Hole {
        reason: String,
    },
    CapRaised {
        run_tokens: u64,
        run_usd: Option<f64>,
    },
    TaskDone {
        task: TaskId,
    },
    TaskFailed {
        task: TaskId,
        reason: String,
        over_budget: Option<Limit>,
    },
    /// No task is left. A rerun can follow.
    ReviewDone,
}

/// An event as it was stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Logged {
    pub version: u32,
    /// From 1, without gaps.
    pub seq: u32,
    /// Milliseconds since the Unix epoch.
    pub at: i64,
    #[serde(flatten)]
    pub event: ReviewEvent,
}

/// The present, in milliseconds since the Unix epoch.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
