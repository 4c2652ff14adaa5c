//! Gathers what reviewers are told beside the diff, in six layers: the code that each hunk is in or
//! calls, the intent, the repository's conventions, the history, the test coverage and the callers.
//!
//! The same repository, change and store always give the same items. Each layer is gathered apart
//! from the others, so a source that is missing, huge or unreadable costs that layer alone, and is
//! recorded as a gap. Gaps go into the prompt as well as to the user, so rewording one changes the
//! prompt. Items are only ranked here. The prompt fits them to each call.

mod blast_radius;
mod changed_code;
mod checkout;
mod conventions;
mod coverage;
mod definitions;
mod gather;
mod history;
mod intent;
mod layer;
pub mod navigation;
mod owners;
mod parallel;
mod past_reviews;
mod paths;
mod related_tests;
mod sources;

pub use gather::gather;
pub use history::is_fix_commit;
pub use owners::Owners;
pub use past_reviews::{PastComment, PastReviews};
pub use sources::{ContextInputs, read_sources};
