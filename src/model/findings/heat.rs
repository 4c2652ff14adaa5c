//! The reviewers' votes on each hunk, and the decisions that a review can end in.
//!
//! The *heat* of a hunk is the list of the reviewers' votes on it. It shows where reviewers agree,
//! where they disagree and where nobody has looked. Reviewers of one model family are not
//! independent, so together they count as one opinion.

use crate::model::words;

words!(
    /// One reviewer's position on one hunk.
    Vote { Flagged, Abstained, Cleared, Pending, Unseen }
);

impl Vote {
    /// The vote to show where one sign stands for both. What was never read outweighs what was
    /// cleared, so that no hole is hidden.
    pub fn combined_with(self, other: Self) -> Self {
        let weight = |vote: &Self| match vote {
            Self::Abstained => 0,
            Self::Cleared => 1,
            Self::Pending => 2,
            Self::Unseen => 3,
            Self::Flagged => 4,
        };
        std::cmp::max_by_key(self, other, weight)
    }
}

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
    /// How many opinions flag the hunk, including those of reviewers that have left the panel. A
    /// model family flags it if any of its reviewers does.
    pub flagging: usize,
    /// How many opinions clear it.
    pub clearing: usize,
    /// Whether the hunk waits for a person.
    pub escalated: bool,
}

impl Heat {
    pub fn count(&self, vote: Vote) -> usize {
        self.votes.iter().filter(|cast| **cast == vote).count()
    }

    pub fn flagged_count(&self) -> usize {
        self.flagging
    }

    pub fn reviewed_count(&self) -> usize {
        self.flagging + self.clearing
    }

    /// Returns 0 when all who reviewed the hunk agree, and 1 at an even split.
    pub fn disagreement(&self) -> f64 {
        let share = self.flagged_count() as f64 / self.reviewed_count().max(1) as f64;
        4.0 * share * (1.0 - share)
    }

    pub fn state(&self) -> HunkState {
        match (self.flagging, self.clearing) {
            (0, 0) => HunkState::Unreviewed,
            (0, _) => HunkState::Clear,
            (_, 0) => HunkState::Flagged,
            _ => HunkState::Contested,
        }
    }
}
