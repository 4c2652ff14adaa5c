//! The decision on a change.
//!
//! An all-clear is never what is left when no problem is known. Each part of the change, each
//! reviewer and each claim is either a positive fact or a [`Hole`]. The all-clears are methods of
//! [`Accounted`], which only a list without a hole can become. So a case that nobody has thought of
//! cannot end in an approval: there is no fact for it.

use crate::model::{Decision, FindingId, Place, ReviewerName};

pub type Fact<T> = Result<T, Hole>;

pub struct Evidence {
    /// One for each hunk, and one for each file that is excluded or has no hunk.
    pub parts: Vec<Fact<Part>>,
    /// One for each seat, and for each pack that the repository asks for and nobody has.
    pub reviewers: Vec<Fact<Work>>,
    /// One for each finding, each record that failed the check, and each comment that is marked as
    /// a bug.
    pub claims: Vec<Fact<Claim>>,
    /// How many hunks wait for a person.
    pub escalated: usize,
    /// Whether an added string was hidden from reviewers only for its randomness. It could be
    /// anything.
    pub has_random_strings: bool,
    /// Whether this is only some paths of a pull request.
    pub is_narrowed_pull: bool,
    pub quorum: usize,
}

pub enum Part {
    /// By every voter whose pack applies, and by at least one. Of those, so many families count
    /// towards the quorum.
    Read { families: usize },
    /// By a named rule.
    Excluded,
}

pub enum Work {
    Finished,
    SatOutAsAuthor,
    OnlyJudges,
}

pub enum Claim {
    Stands(Objection),
    /// It is fixed, refuted, set aside by a person for these bytes, or only a nit or a question.
    Settled,
    /// Nobody has judged it. That is no objection, and it rules out an approval.
    Unjudged(Doubt),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Objection {
    /// A critical that two families are behind, the judge upheld or a person accepted.
    Blocking(Place),
    Finding,
    Comment,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Doubt {
    Muted(FindingId, Place),
    RejectedWarning(FindingId),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Hole {
    /// The run has recorded it, in these words.
    Recorded(String),
    StillWorking(ReviewerName),
    Failed {
        reviewer: ReviewerName,
        why: String,
    },
    NotRun {
        reviewer: ReviewerName,
        why: String,
    },
    /// A merge can then change lines that the diff does not show.
    SeveralMergeBases,
    UnreadHunk,
    /// Some voters have read it, and one has not and never will.
    PartlyReadHunk,
    /// Some voters have read it, and this one is yet to.
    AwaitedHunk(ReviewerName),
    UnreadableFile {
        path: String,
        why: String,
    },
    WeakenedCritical(FindingId),
    RejectedCritical(FindingId),
    AcceptedRejection(FindingId),
}

/// A decision with its grounds.
#[derive(Clone, Debug, PartialEq)]
pub enum Grounds {
    Block(Vec<Place>),
    Escalate { hunks: usize },
    StandingFindings(usize),
    CommentsOnBugs(usize),
    Incomplete,
    AllClear(AllClear),
}

/// Its field is private, so only [`Accounted::all_clear`] can make one.
#[derive(Clone, Debug, PartialEq)]
pub struct AllClear(Clearance);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Clearance {
    NothingToReview,
    PartOfPull,
    Doubts,
    RandomStrings,
    BelowQuorum { hunks: usize },
    Approved,
}

/// A review in which nothing is missing and nothing stands.
struct Accounted {
    /// For each hunk, the families that have cleared it.
    hunks: Vec<usize>,
    has_doubts: bool,
    has_random_strings: bool,
}

impl Evidence {
    pub fn decide(&self) -> Grounds {
        if let Some(objection) = self.objection() {
            return objection;
        }
        match Accounted::from_evidence(self) {
            Some(accounted) => {
                Grounds::AllClear(accounted.all_clear(self.quorum, self.is_narrowed_pull))
            }
            None => Grounds::Incomplete,
        }
    }

    pub fn holes(&self) -> impl Iterator<Item = &Hole> {
        let reviewers = self.reviewers.iter().filter_map(|fact| fact.as_ref().err());
        let parts = self.parts.iter().filter_map(|fact| fact.as_ref().err());
        reviewers
            .chain(parts)
            .chain(self.claims.iter().filter_map(|fact| fact.as_ref().err()))
    }

    fn objection(&self) -> Option<Grounds> {
        let mut blocking = Vec::new();
        let mut findings = 0;
        let mut comments = 0;
        for claim in self.claims.iter().flatten() {
            match claim {
                Claim::Stands(Objection::Blocking(place)) => blocking.push(place.clone()),
                Claim::Stands(Objection::Finding) => findings += 1,
                Claim::Stands(Objection::Comment) => comments += 1,
                Claim::Settled | Claim::Unjudged(_) => {}
            }
        }
        if !blocking.is_empty() {
            Some(Grounds::Block(blocking))
        } else if self.escalated > 0 {
            Some(Grounds::Escalate {
                hunks: self.escalated,
            })
        } else if findings > 0 {
            Some(Grounds::StandingFindings(findings))
        } else if comments > 0 {
            Some(Grounds::CommentsOnBugs(comments))
        } else {
            None
        }
    }
}

impl Accounted {
    fn from_evidence(evidence: &Evidence) -> Option<Self> {
        let mut accounted = Self {
            hunks: Vec::new(),
            has_doubts: false,
            has_random_strings: evidence.has_random_strings,
        };
        for part in &evidence.parts {
            match part.as_ref().ok()? {
                Part::Read { families } => accounted.hunks.push(*families),
                Part::Excluded => {}
            }
        }
        for reviewer in &evidence.reviewers {
            match reviewer.as_ref().ok()? {
                Work::Finished | Work::SatOutAsAuthor | Work::OnlyJudges => {}
            }
        }
        for claim in &evidence.claims {
            match claim.as_ref().ok()? {
                Claim::Settled => {}
                Claim::Unjudged(_) => accounted.has_doubts = true,
                Claim::Stands(_) => return None,
            }
        }
        Some(accounted)
    }

    fn all_clear(self, quorum: usize, is_narrowed_pull: bool) -> AllClear {
        let below_quorum = self
            .hunks
            .iter()
            .filter(|families| **families < quorum)
            .count();
        AllClear(if self.hunks.is_empty() {
            Clearance::NothingToReview
        } else if is_narrowed_pull {
            Clearance::PartOfPull
        } else if self.has_doubts {
            Clearance::Doubts
        } else if self.has_random_strings {
            Clearance::RandomStrings
        } else if below_quorum > 0 {
            Clearance::BelowQuorum {
                hunks: below_quorum,
            }
        } else {
            Clearance::Approved
        })
    }
}

impl AllClear {
    pub fn clearance(&self) -> Clearance {
        self.0
    }
}

impl Grounds {
    pub fn decision(&self) -> Decision {
        match self {
            Self::Block(_) => Decision::Block,
            Self::Escalate { .. } => Decision::Escalate,
            Self::StandingFindings(_) | Self::CommentsOnBugs(_) => Decision::RequestChanges,
            Self::Incomplete => Decision::Incomplete,
            Self::AllClear(AllClear(Clearance::NothingToReview)) => Decision::Skipped,
            Self::AllClear(AllClear(Clearance::Approved)) => Decision::Approve,
            Self::AllClear(_) => Decision::NoFindings,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clean() -> Evidence {
        Evidence {
            parts: vec![Ok(Part::Read { families: 2 }), Ok(Part::Excluded)],
            reviewers: vec![Ok(Work::Finished), Ok(Work::SatOutAsAuthor)],
            claims: vec![Ok(Claim::Settled)],
            escalated: 0,
            has_random_strings: false,
            is_narrowed_pull: false,
            quorum: 2,
        }
    }

    fn decision_after(edit: impl FnOnce(&mut Evidence)) -> Decision {
        let mut evidence = clean();
        edit(&mut evidence);
        evidence.decide().decision()
    }

    #[test]
    fn a_review_with_a_fact_for_everything_is_approved() {
        assert_eq!(clean().decide().decision(), Decision::Approve);
    }

    #[test]
    fn a_hole_in_any_list_is_incomplete() {
        assert_eq!(
            decision_after(|it| it.parts.push(Err(Hole::UnreadHunk))),
            Decision::Incomplete
        );
        assert_eq!(
            decision_after(|it| it.reviewers.push(Err(Hole::StillWorking("ann".into())))),
            Decision::Incomplete
        );
        assert_eq!(
            decision_after(|it| it.claims.push(Err(Hole::RejectedCritical("f1".into())))),
            Decision::Incomplete
        );
    }

    #[test]
    fn a_warning_that_nobody_has_judged_rules_out_an_approval() {
        let doubt = Claim::Unjudged(Doubt::RejectedWarning("f1".into()));
        assert_eq!(
            decision_after(|it| it.claims.push(Ok(doubt))),
            Decision::NoFindings
        );
    }

    #[test]
    fn one_hunk_below_the_quorum_rules_out_an_approval() {
        assert_eq!(
            decision_after(|it| it.parts.push(Ok(Part::Read { families: 1 }))),
            Decision::NoFindings
        );
    }
}
