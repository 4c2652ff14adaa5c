//! The text that reviewers are sent, and how a change is split into calls.
//!
//! Everything here is pure, and takes only redacted input. Text that comes from the change or from
//! a model is always fenced, so that it cannot pose as an instruction. Which prompt a task sends is
//! decided in `engine/tasks/`.

mod batch;
mod diff;
mod fence;
mod findings;
mod fit;
mod fix;
mod follow_up;
mod pack;
mod plain;
mod portion;
mod proof;
mod question;
mod review;
pub mod schema;
mod summary;

use std::collections::HashSet;

pub use batch::{batches, estimate_diff, estimate_tokens};
pub use findings::compose_about_findings;
pub use fit::{FittedLayer, fit_context};
pub use fix::{FixBrief, FixPoint, FixProblem, compose_fix};
pub use follow_up::compose_follow_up;
pub use pack::pack_text;
pub use plain::compose_plain;
pub use proof::{ProofMaterial, compose_proof};
pub use question::compose_question;
pub use review::{compose_review, compose_with_diff, version};
pub use schema::record_schema;
pub use summary::{change_description, summary_sections};

use crate::config::Pack;
use crate::model::{Change, Context, Correction, FileDiff, Hunk, HunkId, Panelist};
use crate::redact::Redacted;

const MAX_LISTED_FILES: usize = 60;

/// What a prompt is made from.
pub struct PromptInput<'a> {
    pub change: &'a Redacted<Change>,
    pub context: &'a Redacted<Context>,
    pub context_tokens: u64,
    pub panelist: &'a Panelist,
    pub pack: &'a Pack,
    pub hunks: &'a [HunkId],
    /// What the reviewer must correct. Empty for a first request.
    pub corrections: &'a [Correction],
}

impl PromptInput<'_> {
    /// The hunks of the task, each with its file, in path order.
    pub fn hunks(&self) -> impl Iterator<Item = (&FileDiff, &Hunk)> {
        let wanted: HashSet<HunkId> = self.hunks.iter().copied().collect();
        self.change
            .files
            .iter()
            .flat_map(|file| file.hunks.iter().map(move |hunk| (&**file, hunk)))
            .filter(move |(_, hunk)| wanted.contains(&hunk.id))
    }
}
