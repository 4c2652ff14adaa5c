//! Check, merge, heat and decision. Everything here is pure: the same events give the same review.

mod annotations;
mod assemble;
mod carry;
mod check;
mod cited;
mod confidence;
mod convergence;
mod debates;
mod decision;
mod effects;
mod evidence;
mod experience;
mod findings;
mod functions;
mod heat;
mod hunks;
mod locate;
mod marks;
mod merge;
mod mutes;
mod outcome;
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
mod trade_offs;

pub use annotations::PlacedComment;
pub use carry::{Ancestry, Carrier, CarryOver, EarlierRun, Raised, Relation, StoredRuns};
pub use check::{Checker, HeadText};
pub use cited::line_anchor;
pub use decision::Clearance;
pub use experience::{Experience, Lesson};
pub use functions::CodeHasher;
pub use merge::Merger;
pub use mutes::{Claim, Mutes};
pub use outcome::Outcome;
pub use recorded::{RecordedCase, SHOWN_AT, metrics};
pub use review::{INTERRUPTED, Review};
pub use roster::{Task, TaskState};
pub use terms::is_rewording;
