//! The reviewers' votes on each hunk, and the decisions that a review can end in.
//!
//! The *heat* of a hunk is the list of the reviewers' votes on it. It shows where reviewers agree,
//! where they disagree and where nobody has looked.

use crate::model::words;

words!(
    /// One reviewer's position on one hunk.
    Vote { Flagged, Abstained, Cleared, Pending, Unseen }
);

words!(HunkState {
    Clear,
    Unreviewed,
    Flagged,
    Contested
});

words!(Decision {
    Block,
    Escalate,
    RequestChanges,
    Incomplete,
    Skipped,
    Approve,
    NoFindings
});

/// The votes on one hunk.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Heat {
    /// One vote for each active panelist, in the panel's order.
    pub votes: Vec<Vote>,
    /// How many reviewers that have left the panel have an outstanding finding on the hunk.
    pub flags_from_former_reviewers: usize,
    /// Whether the hunk waits for a person.
    pub escalated: bool,
}

impl Heat {
    pub fn count(&self, vote: Vote) -> usize {
        self.votes.iter().filter(|cast| **cast == vote).count()
    }

    pub fn flagged_count(&self) -> usize {
        self.count(Vote::Flagged) + self.flags_from_former_reviewers
    }

    pub fn reviewed_count(&self) -> usize {
        self.flagged_count() + self.count(Vote::Cleared)
    }

    /// Returns 0 when all who reviewed the hunk agree, and 1 at an even split.
    pub fn disagreement(&self) -> f64 {
        let share = self.flagged_count() as f64 / self.reviewed_count().max(1) as f64;
        4.0 * share * (1.0 - share)
    }

    pub fn state(&self) -> HunkState {
        match (self.flagged_count(), self.count(Vote::Cleared)) {
            (0, 0) => HunkState::Unreviewed,
            (0, _) => HunkState::Clear,
            (_, 0) => HunkState::Flagged,
            _ => HunkState::Contested,
        }
    }
}
