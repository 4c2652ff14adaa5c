//! Why a task failed.
//!
//! An event stores the reason as one string. Most are messages from a reviewer, but one is a key
//! that decides whether the task is resumed. This type tells them apart, so that no other code
//! compares the text.

/// The stored form of [`FailureReason::Interrupted`]. Stores hold it, so it must never change.
const INTERRUPTED_KEY: &str = "the run was interrupted";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureReason<'a> {
    /// The run stopped while the task was open. The task did nothing wrong, and can be resumed.
    Interrupted,
    Error(&'a str),
}

impl<'a> FailureReason<'a> {
    pub fn from_stored(stored: &'a str) -> Self {
        if stored == INTERRUPTED_KEY {
            Self::Interrupted
        } else {
            Self::Error(stored)
        }
    }

    pub fn as_stored(self) -> &'a str {
        match self {
            Self::Interrupted => INTERRUPTED_KEY,
            Self::Error(message) => message,
        }
    }

    /// The text to show to a person.
    pub fn message(self) -> &'a str {
        match self {
            Self::Interrupted => "the run was interrupted",
            Self::Error(message) => message,
        }
    }
}
