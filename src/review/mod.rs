//! The logic of a review, from a reviewer's raw output to the decision on the change.
//!
//! A finding passes through these modules in turn:
//!
//! - [`validate`] checks each record that a reviewer writes, and repairs small mistakes in it.
//! - [`merge`] groups the raw findings that describe one defect, and gives each group a confidence.
//! - [`state`] replays a run's events and people's annotations into a [`Review`].
//! - [`debate`] decides what a debate needs next, and what it does to its finding.
//! - [`decision`] turns a `Review` into a decision, with its reasons and its holes.
//! - [`carry_over`] follows findings into the next revision.
//! - [`learning`] works out from people's marks which reviewers to trust and what to mute.
//!
//! Nothing here does I/O, so the same events always give the same review.

mod carry_over;
mod code_hash;
mod debate;
mod decision;
mod learning;
mod merge;
mod similarity;
mod state;
mod terms;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod validate;

pub use carry_over::{
    Ancestry, CarryOver, CarryOverContext, EarlierRun, OriginalSource, Relation, StoredRuns,
};
pub use code_hash::CodeHasher;
pub use code_hash::lines::line_lookup_key;
pub use debate::effects::is_critical_security;
pub use debate::progress::DebateProgress;
pub use decision::AllClearKind;
pub use decision::outcome::Outcome;
pub use learning::benchmark::{MIN_REPORTED_CONFIDENCE, RecordedCase, metrics};
pub use learning::mutes::{MarkedClaim, Mutes};
pub use learning::stats;
pub use learning::track_record::{TrackRecord, TrainingExample};
pub use merge::Merger;
pub use similarity::is_rewording;
pub use state::Review;
pub use state::annotations::PlacedComment;
pub use state::dialogues::Dialogues;
pub use state::fixes::Fixes;
pub use state::hunks::HunkIndex;
pub use state::panel::{RecordedTask, TaskState, covers_finding, family_of};
pub use validate::{HeadText, Validator};
