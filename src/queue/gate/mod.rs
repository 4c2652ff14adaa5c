//! The gate: a commit status that a team can require, and an approval where the settings allow one.
//!
//! [`plan`] is a pure function from what is true now to what should be on the forge. The other
//! files find out what it needs to know about people, and carry out what it says.

mod approvals;
mod people;
mod plan;
mod statuses;

pub use approvals::{approve, find_approver, note_new_approvals, withdraw_approval};
pub use people::{call_owners, check_access};
pub use plan::{Facts, Plan, Progress, plan};
pub use statuses::set_statuses;
