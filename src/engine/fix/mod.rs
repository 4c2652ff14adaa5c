//! Has an agent fix the accepted findings of a run in a copy, and checks its patch.
//!
//! A fix runs on a thread of its own beside the session, which [`jobs`] starts. [`plan`] says who
//! would fix what. Each of the [`rounds`] then has four steps:
//!
//! 1. [`agent`] has the fixer edit a fresh copy, with the task that [`brief`] writes.
//! 2. [`checks`] runs the stored reproductions on the patch.
//! 3. It also runs the project's tests, whose results [`test_comparison`] compares.
//! 4. [`trial`] has the panel review the patched change as a further revision, which is not stored.
//!
//! All calls are paid for under the fix's own name, so one run's budget is the cap on all of them.

mod agent;
mod brief;
mod checks;
mod context;
mod freshness;
mod jobs;
pub mod messages;
mod plan;
mod results;
mod rounds;
mod selection;
mod stop;
mod test_comparison;
mod trial;

pub use self::jobs::FixJobs;
pub use self::messages::{FixCommand, FixUpdate};
pub use self::selection::diff_of_fix;
