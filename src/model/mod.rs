//! The types that all other modules share. There is no I/O and no policy here.
//!
//! Events and annotations are stored as JSON, and reports are printed as JSON. So a field may be
//! added with a default, but its name in JSON must never change. That is why some names have a
//! `#[serde(rename)]`.
//!
//! `swisscheese schema` prints the types that derive `JsonSchema`, with their doc comments as the
//! descriptions.

mod change;
mod context;
mod conversation;
mod error;
mod findings;
mod ids;
mod notebook;
mod patch;
mod pull;
mod report;
mod run;
mod stats;
mod summary;
mod text;

pub use change::{
    Change, ChangeInfo, DiffLine, ExternalContext, FileDiff, FileStatus, Head, Hunk, LineKind,
    Place, RedactedLineHash, Side, UNREAD_PREFIX, Unreadable,
};
pub use context::{Alteration, Context, ContextItem, Layer, Symbol};
pub use conversation::{
    Account, Attachment, GeneralComment, OwnThreadInfo, Participant, Post, ReviewStatus, TeamMark,
    Thread, ThreadKey, is_same_account,
};
pub use error::{ErrorKind, Hint, UserError};
pub use findings::annotation::{
    Annotation, Bookmark, Comment, MissedBug, PostablePart, StoredAnnotation, fix_commit_key,
};
pub use findings::carry_over::{
    Baseline, CarriedStatus, CarryInfo, DebateTranscript, FixKind, History, Recheck,
};
pub use findings::claim_key::claim_key;
pub use findings::code_hash::{CodeChange, CodeHash, FunctionHash};
pub use findings::debate::{
    DebateMessage, DebateMode, Judgement, Position, PresentedFinding, PresentedMessage,
    RoundPosition, Ruling, Stance, TradeOff, TradeOffState, sureness,
};
pub use findings::defect_line::find_defect_line;
pub use findings::finding::{
    DebateResult, Finding, FindingDetails, FindingGroup, FindingState, FixStatus, InvalidFinding,
    LapsedMark, Mark, Origin, RawFinding, Severity, ValidationError,
};
pub use findings::heat::{Decision, Heat, HunkState, Vote};
pub use findings::other_reports::{MAX_LINE_DISTANCE, OtherReport, Wording};
pub use findings::proof::{Execution, ExecutionResult, Proof, ProofOutcome, Reproduction};
pub use findings::proof_record::{
    ProofObstacle, ProofRecord, ProofStage, ReproductionNotes, SuggestionTest,
};
pub use findings::proof_text::shell_line;
pub use findings::signer::{AnnotationAuthor, may_be_author};
pub use findings::support::Support;
pub use findings::thread_draft::{ThreadAction, ThreadDraft};
pub use ids::{
    Category, CommentId, Family, FindingId, HunkId, ReviewerName, RunId, TaskId, TopicId, random_id,
};
pub use notebook::{
    Cell, CellKind, Concern, ConcernKind, IMAGE_LEFT_OUT, Notebook, is_notebook_path,
};
pub use patch::{FileEdit, LocalEdit, Patch, PatchWarning, PatchWarningKind};
pub use pull::{
    Check, CheckState, CommitStatus, ForgeKind, LinkedIssue, Project, Pull, PullId, PullSize,
    PullState, PullSummary, StatusState, Verdict,
};
pub use report::{
    REPORT_SCHEMA, Report, ReportCell, ReportChange, ReportComment, ReportFile, ReportFinding,
    ReportHunk, ReportRejection, ReportReviewer, ReportSince, ReportSource,
};
pub use run::cost::{Billing, BillingKind, Charge, Limit, Usage, format_dollars};
pub use run::event::{EVENT_VERSION, ReviewEvent, StoredEvent, now_millis};
pub use run::failure::FailureReason;
pub use run::fix::{
    CheckedPatch, FindingCheck, FindingFixStatus, Fix, FixCost, FixEvent, FixEvidence, FixPlan,
    FixState, FixStep, FixVerdict, MAX_FIX_ROUNDS, NewFinding, TestCheck, TestOutcome,
};
pub use run::panel::{Opinion, Panelist, Policy, ReviewerStatus, RunConditions};
pub use run::question::{AnswerState, Dialogue, Exchange, Topic};
pub use run::request::{Correction, PROTOCOL, RequestHunk, ReviewRequest};
pub use run::task::{TaskKind, TaskSpec};
pub use stats::{
    Calibration, CalibrationBand, CaughtBug, CaughtBugs, Dimension, ReviewerPair, Stats, StatsRow,
};
pub use summary::{ChangeSummary, ChapterSummary};
pub use text::{
    abbreviate_age, abbreviate_number, is_unprintable, join_with_and, one_line, pluralize,
    printable, similar_name, time_ago, visible_escape,
};

/// Declares an enum whose variants have one kebab-case name in JSON, TOML, on the command line and
/// on screen.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($body:tt)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr)]
        #[derive(strum::VariantArray, strum::VariantNames)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
        pub enum $name { $($body)* }
    };
}
pub(crate) use words;
