//! What people's marks teach: which reviewers to trust, and which findings to mute.
//!
//! The store reads the marks of all runs, and the code here does the counting.

pub mod benchmark;
mod measures;
pub mod mutes;
pub mod stats;
pub mod track_record;
