//! The pages that lead from a finding to its fix.
//!
//! `apply` writes a reviewer's suggestion, and `task` hands the work to the author. An agent's fix
//! goes through `start`, `patch` and `take`.

mod apply;
mod hunk;
mod patch;
mod start;
mod take;
mod task;

pub use apply::ApplyPage;
pub use patch::PatchPage;
pub use start::StartFixPage;
pub use take::TakePatchPage;
pub use task::TaskPage;
