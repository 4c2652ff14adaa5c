//! Measures reviews against bugs that are known from later fixes, since marks alone cannot tell
//! what was missed.

mod baseline;
mod escapes;
mod fixes;
mod line_matching;
mod scoring;
mod trial;

pub use baseline::{deduct_spending, plain_options};
pub use escapes::{EscapeTracer, EscapedBug};
pub use scoring::{TrialResults, TrialScore};
pub use trial::{Trial, TrialCase};

/// A finding that is at most this many lines from a bug is about that bug.
const NEAR_LINES: u32 = 2;
