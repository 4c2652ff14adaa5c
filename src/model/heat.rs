//! Where reviewers agree, disagree or never looked, and what follows from it.

use super::words;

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

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Heat {
    /// One for each seated reviewer, in the panel's order.
    pub votes: Vec<Vote>,
    /// How many reviewers that are no longer seated have a finding standing there.
    pub absent: usize,
    /// Whether the hunk waits for a person.
    pub escalated: bool,
}

impl Heat {
    pub fn count(&self, vote: Vote) -> usize {
        self.votes.iter().filter(|cast| **cast == vote).count()
    }

    pub fn flagging(&self) -> usize {
        self.count(Vote::Flagged) + self.absent
    }

    pub fn looked(&self) -> usize {
        self.flagging() + self.count(Vote::Cleared)
    }

    /// 0 when all who looked agree, 1 at an even split.
    pub fn disagreement(&self) -> f64 {
        let share = self.flagging() as f64 / self.looked().max(1) as f64;
        4.0 * share * (1.0 - share)
    }

    pub fn state(&self) -> HunkState {
        match (self.flagging(), self.count(Vote::Cleared)) {
            (0, 0) => HunkState::Unreviewed,
            (0, _) => HunkState::Clear,
            (_, 0) => HunkState::Flagged,
            _ => HunkState::Contested,
        }
    }
}
