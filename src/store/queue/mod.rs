//! The queue of watched pull requests, with one job for each.
//!
//! A job has two kinds of work. A *sync* reads the pull request from the forge and brings the forge
//! up to date, and calls no model. A *review* costs money, and begins only after a sync has
//! admitted it.
//!
//! In the names of columns, JSON fields and lock files, a sync is called a "look".

mod claims;
mod gate;
mod job;
mod job_table;
mod jobs;

pub use claims::JobClaim;
pub use gate::CommandState;
pub use job::{HeadAndTarget, Job, JobState, ManualReview, Urgency, WatchMode};
pub(super) use job_table::request_syncs;
