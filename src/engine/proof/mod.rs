//! The engine's side of proving findings: what may run, what is due, and who writes a test.
//!
//! `tasks/prove.rs` asks a reviewer for the tests, `scheduler/proofs.rs` fits that work in beside
//! the review, and `crate::proof` runs the code.

mod due;
mod execute;
mod keep;
mod permission;
#[cfg(test)]
mod scene;
#[cfg(test)]
mod tests;
mod writer;

pub use due::{Step, Work, due_work, requested_work};
pub use execute::execute;
pub use keep::{KeptProof, keep};
pub use permission::{Trigger, agree, check_permission, runner_for, settings};
pub use writer::{
    MAX_CAP_FACTOR, MAX_FINDINGS_PER_CALL, choose_writer, estimate_tokens, possible_writers,
};
