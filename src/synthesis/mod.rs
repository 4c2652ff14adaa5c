//! Check, merge, heat and decision. Everything here is pure: the same events give the same review.

mod annotations;
mod carry;
mod check;
mod confidence;
mod convergence;
mod debates;
mod decision;
mod effects;
mod experience;
mod findings;
mod heat;
mod hunks;
mod locate;
mod merge;
mod mutes;
mod rechecks;
mod recorded;
mod review;
mod roster;
pub mod stats;
mod suggestion;
mod terms;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod trace;
mod trade_offs;

pub use annotations::PlacedComment;
pub use carry::{Ancestry, Carrier};
pub use check::{Checker, HeadText};
pub use decision::Outcome;
pub use experience::{Experience, Lesson};
pub use merge::Merger;
pub use mutes::{Claim, Mutes};
pub use recorded::{RecordedCase, SHOWN_AT, metrics};
pub use review::{INTERRUPTED, Review};
pub use roster::{Task, TaskState};
pub use terms::is_rewording;
pub use trace::Contents;
