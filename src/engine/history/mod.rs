//! Reads the history of a change for the cockpit: its revisions, its commits, and their diffs.
//!
//! This runs on a thread of its own, so that neither a key nor the review waits for it. It calls no
//! model, and the only thing that it stores is that the user has looked at this revision.
//!
//! `revisions` finds what there is to compare, `reader` makes each [`Comparison`], and `worker`
//! decides which comes next.

mod messages;
mod reader;
mod revisions;
mod worker;

pub use messages::{
    Commits, Comparison, HistoryPart, HistoryRequest, HistoryUpdate, RevisionDetails, Revisions,
};
pub use reader::Subject as HistorySubject;
pub use worker::spawn;
