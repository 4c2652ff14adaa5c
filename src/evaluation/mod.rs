//! Measures reviews against bugs that are known from later fixes, since marks alone cannot tell
//! what was missed.

mod escapes;
mod trial;

pub use escapes::{Escape, Escapes};
pub use trial::{Standings, Tally, Trial, TrialCase};
