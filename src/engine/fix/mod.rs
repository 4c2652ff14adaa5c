//! Has an agent fix the accepted findings of a run in a copy, and checks its patch.

mod messages;

pub use self::messages::{FixCommand, FixUpdate};
