//! Queries across all runs, for learning from marks and for the statistics.

mod escapes;
mod lessons;
mod past_findings;
mod stats;

pub use escapes::ReviewedFile;
pub use past_findings::PastFinding;
pub use stats::StatsScope;
