//! The gate: a commit status that a team can require, and an approval where the settings allow one.
//!
//! [`plan()`] is a pure function from the current facts to what should be on the forge. The other
//! files gather the facts about people, and carry out the plan.

mod approvals;
mod people;
mod plan;
mod statuses;

pub use approvals::{approve, find_approver, record_new_approvals, withdraw_approval};
pub use people::{check_access, request_owner_reviews};
pub use plan::{GateFacts, GatePlan, ReviewProgress, plan};
pub use statuses::set_statuses;
