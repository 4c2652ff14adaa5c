//! What a new run can take over from earlier ones: findings, annotations and cached results.
//!
//! They belong to code, not to a branch name, so they are also looked for in a series'
//! *neighbours*: all series of the same repository, or of a repository that is linked to it.

mod ancestry;
mod cache;
mod relatives;

pub use cache::CachedResult;
pub use relatives::RelatedRun;
