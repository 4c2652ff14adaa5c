//! The events of a run.
//!
//! A run is an append-only list of these events. Every view of a run is computed by replaying them,
//! so a live run and a reopened one look the same.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{
    Baseline, CarryInfo, ChangeSummary, DebateTranscript, Dialogue, Execution, FindingGroup,
    FindingId, FixEvent, HunkId, InvalidFinding, Limit, Panelist, Policy, Proof, ProofObstacle,
    ProofRecord, ProofStage, RawFinding, Recheck, Reproduction, ReproductionNotes, ReviewerName,
    Ruling, RunId, Stance, SuggestionTest, TaskId, TaskSpec, Topic, Usage,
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
    #[serde(rename = "panel-seated")]
    PanelChosen {
        #[serde(rename = "seats")]
        panelists: Vec<Panelist>,
    },
    /// A panelist turned out to lack a feature. The reason is added to its `degradations`.
    Degraded {
        reviewer: ReviewerName,
        #[serde(rename = "why")]
        reason: String,
    },
    /// A reviewer's pack does not apply to these hunks.
    Abstained {
        reviewer: ReviewerName,
        hunks: Vec<HunkId>,
    },
    /// The series has earlier runs.
    #[serde(rename = "continued")]
    SeriesContinued {
        #[serde(rename = "since")]
        baseline: Baseline,
    },
    /// A reviewer's result for these hunks is reused from an earlier run.
    Reused {
        reviewer: ReviewerName,
        hunks: Vec<HunkId>,
        confidence: Option<f64>,
        /// An estimate of the tokens that sending the hunks again would have cost.
        tokens: u64,
    },
    /// A source was carried over from an earlier run. It is given at its current place.
    FindingCarried {
        finding: Arc<RawFinding>,
        #[serde(rename = "past")]
        carry_info: CarryInfo,
    },
    RejectionCarried {
        rejection: Arc<InvalidFinding>,
    },
    DebateCarried {
        debate: Box<DebateTranscript>,
    },
    /// The reviewer of a carried source has reported it again.
    FindingRepeated {
        finding: FindingId,
    },
    /// A carried finding was rechecked. `task` is `None` if the outcome was inferred because the
    /// program that raised the finding no longer reports it.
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
        /// `None` for a task that reviews hunks.
        #[serde(rename = "hearing", default, skip_serializing_if = "Option::is_none")]
        spec: Option<TaskSpec>,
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
        /// The size of the unparsed text that the correction asks about. The task's next `usage`
        /// event holds the cost of the call.
        #[serde(rename = "leftover_bytes", default)]
        unparsed_bytes: usize,
    },
    /// A call failed temporarily and will be retried once.
    RetryPlanned {
        task: TaskId,
        reason: String,
        wait_seconds: u64,
    },
    /// A finding passed validation after its reviewer corrected it.
    FindingRevised {
        finding: Arc<RawFinding>,
        problem: String,
    },
    FindingRejected {
        rejection: Arc<InvalidFinding>,
    },
    /// Each group replaces those that held any of its sources.
    FindingsGrouped {
        groups: Vec<FindingGroup>,
    },
    Coverage {
        task: TaskId,
        hunks: Vec<HunkId>,
        confidence: Option<f64>,
    },
    /// Opens or reopens a debate. Reopening discards any earlier ruling.
    DebateOpened {
        finding: FindingId,
        /// The source whose words are debated.
        lead: FindingId,
        sources: Vec<FindingId>,
        debaters: Vec<ReviewerName>,
        #[serde(rename = "is_check")]
        is_self_check: bool,
        /// Whether a person asked for it.
        #[serde(rename = "is_asked")]
        is_requested: bool,
        question: Option<String>,
    },
    /// A debater's stance. It replaces any earlier stance from the same task on the same finding.
    Stance {
        task: TaskId,
        finding: FindingId,
        stance: Stance,
    },
    /// A judge's ruling, or `None` if it gave no valid one. It replaces any earlier ruling from the
    /// same task on the same finding.
    Ruling {
        task: TaskId,
        finding: FindingId,
        ruling: Option<Ruling>,
    },
    /// A reviewer has written a test for the claim of `source`. It replaces any earlier one.
    ReproductionWritten {
        source: FindingId,
        reproduction: Reproduction,
        notes: ReproductionNotes,
    },
    /// The test of `source` runs. It ends with `proved`, `suggestion-tested`, `replayed` or
    /// `proving-stopped`.
    ProofStarted {
        source: FindingId,
    },
    /// What the test of `source` has shown on this revision, or why there is no test.
    Proved {
        source: FindingId,
        proof: Arc<Proof>,
        /// The suggestion that was on offer, as its reviewer wrote it.
        suggestion: Option<String>,
        stage: ProofStage,
    },
    /// The test of `source` has run with a further suggestion.
    SuggestionTested {
        source: FindingId,
        test: SuggestionTest,
    },
    /// A test that has shown the defect has run again, on this revision.
    Replayed {
        source: FindingId,
        execution: Execution,
    },
    ProofCarried {
        record: Box<ProofRecord>,
    },
    /// No test runs any more.
    ProvingStopped {
        /// Whether a resumed run goes on with them.
        was_interrupted: bool,
    },
    /// Why the tests that are due are not written or run. `None` lifts an earlier obstacle.
    ProvingBlocked {
        obstacle: Option<ProofObstacle>,
    },
    /// A model's summary of the change, new or from the cache. It has no part in the decision.
    Summarised {
        summary: ChangeSummary,
    },
    /// A person's question, which the optional task `task` answers.
    Asked {
        task: TaskId,
        reviewer: ReviewerName,
        topic: Box<Topic>,
        question: String,
    },
    /// The answer to a question. If its task has failed, this is as much as had arrived.
    Answered {
        task: TaskId,
        text: String,
    },
    /// The questions and answers on one topic, from an earlier run of the series.
    DialogueCarried {
        dialogue: Box<Dialogue>,
    },
    /// A step of an agent's attempt to fix the accepted findings. It has no part in the decision.
    Fix {
        fix: RunId,
        event: FixEvent,
    },
    Usage {
        task: TaskId,
        model: Option<String>,
        usage: Usage,
        /// Tokens counted against budgets: an estimate where the reviewer reported none.
        #[serde(rename = "charged")]
        charged_tokens: u64,
    },
    Warning {
        message: String,
    },
    /// A required part of the review was not done.
    Hole {
        reason: String,
    },
    #[serde(rename = "cap-raised")]
    BudgetRaised {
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
    /// No required task is left. A rerun, or the end of an optional task, can follow.
    ReviewDone,
}

/// An event as it was stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Logged")]
pub struct StoredEvent {
    pub version: u32,
    /// The event's position in its run. Numbers start at 1 and have no gaps.
    pub seq: u32,
    /// Milliseconds since the Unix epoch.
    pub at: i64,
    #[serde(flatten)]
    pub event: ReviewEvent,
}

/// The current time, in milliseconds since the Unix epoch.
pub fn now_millis() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
