//! Runs reproductions and the project's own tests, in throwaway copies of the code.
//!
//! Nothing here talks to a model. The engine gets a reproduction from a reviewer, and hands it to a
//! [`Runner`], so that the result is something we have seen and not something a model reports.

mod runner;

pub use runner::{Experiment, Runner, Suggestion, TestResults};
