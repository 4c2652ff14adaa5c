//! The decision on a change.
//!
//! An all-clear needs positive evidence: the absence of known problems is not enough. Each part of
//! the change, each reviewer and each claim is classified as either a positive fact or a [`Hole`].
//! An all-clear can only be made from an [`Accounted`], which can only be built from evidence
//! without holes. So a case that nobody has thought of cannot end in an approval.
//!
//! This file holds the rules. [`evidence`] gathers the facts from a review, [`reasons`] lists why
//! the result is what it is, and [`messages`] puts those reasons into words.

mod evidence;
mod keys;
mod messages;
pub mod outcome;
mod public;
mod reasons;

use crate::model::{Decision, FindingId, Place, ReviewerName};

/// Either a positive fact about the review, or the hole where that fact is missing.
pub type Fact<T> = Result<T, Hole>;

/// Everything that the decision depends on.
pub struct Evidence {
    /// One for each hunk, and one for each file that is excluded or has no hunk.
    pub parts: Vec<Fact<Part>>,
    /// One for each panelist, and for each pack that the repository asks for and nobody has.
    pub reviewers: Vec<Fact<Participation>>,
    /// One for each finding, each record that failed validation, and each comment that is marked as
    /// a bug.
    pub claims: Vec<Fact<ClaimState>>,
    /// The numbers of the hunks that wait for a person.
    pub escalated: Vec<usize>,
    /// Whether an added string was hidden from reviewers only for its randomness. It could be
    /// anything.
    pub has_random_strings: bool,
    /// Whether something that may be code was kept from the voters: a vendored or minified file, or
    /// a part of a notebook that gives concern.
    pub has_unread_code: bool,
    /// Whether this is only some paths of a pull request.
    pub is_narrowed_pull: bool,
    /// How many model families must clear each hunk for an approval.
    pub quorum: usize,
}

/// How a part of the change is accounted for.
pub enum Part {
    /// Every voter whose pack applies has read the hunk, and there is at least one. `families` is
    /// the number of their model families that count towards the quorum.
    Read { families: usize },
    /// A named rule excludes it from review.
    Excluded,
}

/// How a reviewer is accounted for.
pub enum Participation {
    Finished,
    SkippedAsAuthor,
    /// The change is too small to need it. The quorum applies all the same.
    InReserve,
    OnlyJudges,
}

/// What happened to a claim that something is wrong.
pub enum ClaimState {
    Outstanding(Objection),
    /// The claim is fixed, refuted, dismissed by a person for this code, or only a nit or a
    /// question.
    Closed,
    /// A muted or invalid warning that nobody has marked. It is not an objection, but it rules out
    /// an approval.
    Unmarked(UnmarkedWarning),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Objection {
    /// A critical finding that a test reproduced, two model families support, the judge upheld or
    /// a person accepted.
    Blocking(FindingId),
    Finding(FindingId),
    Comment(Place),
}

#[derive(Clone, Debug, PartialEq)]
pub enum UnmarkedWarning {
    Muted(FindingId, Place),
    Rejected(FindingId),
}

/// Something that the review lacks. One is enough to rule out an all-clear.
#[derive(Clone, Debug, PartialEq)]
pub enum Hole {
    /// A hole that the run recorded as an event, with its reason.
    Recorded(String),
    StillWorking(ReviewerName),
    Failed {
        reviewer: ReviewerName,
        reason: String,
    },
    NotRun {
        reviewer: ReviewerName,
        reason: String,
    },
    /// The reviewer is not a voter, and was given nothing to do.
    NoTask(ReviewerName),
    /// The pull request has several merge bases, so a merge can change lines that the diff does not
    /// show.
    SeveralMergeBases,
    /// No voter has read the hunk with this number.
    UnreadHunk(usize),
    /// Some voters have read the hunk, but the `missing` ones have not and never will.
    PartlyReadHunk {
        hunk: usize,
        missing: Vec<ReviewerName>,
    },
    /// Some voters have read a hunk, and this reviewer is still working on it.
    AwaitedHunk(ReviewerName),
    UnreadableFile {
        path: String,
        reason: String,
    },
    /// A debate has refuted or lowered a critical finding, and nobody has marked it.
    WeakenedCritical(FindingId),
    /// A critical record has failed validation, and nobody has marked it.
    RejectedCritical(FindingId),
    /// A record has failed validation, and a person has accepted it.
    AcceptedRejection(FindingId),
}

/// A decision, with what it rests on.
#[derive(Clone, Debug, PartialEq)]
pub enum Conclusion {
    Block(Vec<FindingId>),
    Escalate { hunks: Vec<usize> },
    OutstandingFindings(Vec<FindingId>),
    CommentsOnBugs(Vec<Place>),
    Incomplete,
    AllClear(AllClear),
}

/// Proof of an all-clear. The field is private, so only [`Accounted::all_clear`] can make one.
#[derive(Clone, Debug, PartialEq)]
pub struct AllClear(AllClearKind);

/// Whether an all-clear is an approval, or why it falls short of one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AllClearKind {
    NothingToReview,
    PartOfPull,
    UnmarkedWarnings,
    RandomStrings,
    UnreadCode,
    /// These many hunks were each cleared by between `fewest` and `most` model families.
    BelowQuorum {
        hunks: usize,
        fewest: usize,
        most: usize,
    },
    Approved,
}

/// A review in which nothing is missing and nothing is outstanding.
struct Accounted {
    /// For each hunk, how many model families have cleared it.
    families_per_hunk: Vec<usize>,
    has_unmarked_warnings: bool,
    has_random_strings: bool,
    has_unread_code: bool,
}

impl Evidence {
    pub fn decide(&self) -> Conclusion {
        if let Some(objection) = self.objection() {
            return objection;
        }
        match Accounted::from_evidence(self) {
            Some(accounted) => {
                Conclusion::AllClear(accounted.all_clear(self.quorum, self.is_narrowed_pull))
            }
            None => Conclusion::Incomplete,
        }
    }

    pub fn holes(&self) -> impl Iterator<Item = &Hole> {
        let reviewers = self.reviewers.iter().filter_map(|fact| fact.as_ref().err());
        let parts = self.parts.iter().filter_map(|fact| fact.as_ref().err());
        let claims = self.claims.iter().filter_map(|fact| fact.as_ref().err());
        reviewers.chain(parts).chain(claims)
    }

    fn objection(&self) -> Option<Conclusion> {
        let mut blocking = Vec::new();
        let mut findings = Vec::new();
        let mut comments = Vec::new();
        for claim in self.claims.iter().flatten() {
            match claim {
                ClaimState::Outstanding(Objection::Blocking(id)) => blocking.push(id.clone()),
                ClaimState::Outstanding(Objection::Finding(id)) => findings.push(id.clone()),
                ClaimState::Outstanding(Objection::Comment(place)) => comments.push(place.clone()),
                ClaimState::Closed | ClaimState::Unmarked(_) => {}
            }
        }
        if !blocking.is_empty() {
            Some(Conclusion::Block(blocking))
        } else if !self.escalated.is_empty() {
            Some(Conclusion::Escalate {
                hunks: self.escalated.clone(),
            })
        } else if !findings.is_empty() {
            Some(Conclusion::OutstandingFindings(findings))
        } else if !comments.is_empty() {
            Some(Conclusion::CommentsOnBugs(comments))
        } else {
            None
        }
    }
}

impl Accounted {
    /// Returns `None` if there is any hole or objection. The matches list every case, so that a new
    /// one cannot pass unnoticed.
    fn from_evidence(evidence: &Evidence) -> Option<Self> {
        let mut accounted = Self {
            families_per_hunk: Vec::new(),
            has_unmarked_warnings: false,
            has_random_strings: evidence.has_random_strings,
            has_unread_code: evidence.has_unread_code,
        };
        for part in &evidence.parts {
            match part.as_ref().ok()? {
                Part::Read { families } => accounted.families_per_hunk.push(*families),
                Part::Excluded => {}
            }
        }
        for reviewer in &evidence.reviewers {
            match reviewer.as_ref().ok()? {
                Participation::Finished
                | Participation::SkippedAsAuthor
                | Participation::InReserve
                | Participation::OnlyJudges => {}
            }
        }
        for claim in &evidence.claims {
            match claim.as_ref().ok()? {
                ClaimState::Closed => {}
                ClaimState::Unmarked(_) => accounted.has_unmarked_warnings = true,
                ClaimState::Outstanding(_) => return None,
            }
        }
        Some(accounted)
    }

    fn all_clear(self, quorum: usize, is_narrowed_pull: bool) -> AllClear {
        let mut below_quorum = self.families_per_hunk.clone();
        below_quorum.retain(|families| *families < quorum);
        below_quorum.sort_unstable();
        let kind = if self.families_per_hunk.is_empty() {
            AllClearKind::NothingToReview
        } else if is_narrowed_pull {
            AllClearKind::PartOfPull
        } else if self.has_unmarked_warnings {
            AllClearKind::UnmarkedWarnings
        } else if self.has_random_strings {
            AllClearKind::RandomStrings
        } else if self.has_unread_code {
            AllClearKind::UnreadCode
        } else if let (Some(&fewest), Some(&most)) = (below_quorum.first(), below_quorum.last()) {
            AllClearKind::BelowQuorum {
                hunks: below_quorum.len(),
                fewest,
                most,
            }
        } else {
            AllClearKind::Approved
        };
        AllClear(kind)
    }
}

impl AllClear {
    pub fn kind(&self) -> AllClearKind {
        self.0
    }
}

impl Conclusion {
    pub fn decision(&self) -> Decision {
        match self {
            Self::Block(_) => Decision::Block,
            Self::Escalate { .. } => Decision::Escalate,
            Self::OutstandingFindings(_) | Self::CommentsOnBugs(_) => Decision::RequestChanges,
            Self::Incomplete => Decision::Incomplete,
            Self::AllClear(AllClear(AllClearKind::NothingToReview)) => Decision::Skipped,
            Self::AllClear(AllClear(AllClearKind::Approved)) => Decision::Approve,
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
            reviewers: vec![
                Ok(Participation::Finished),
                Ok(Participation::SkippedAsAuthor),
            ],
            claims: vec![Ok(ClaimState::Closed)],
            escalated: Vec::new(),
            has_random_strings: false,
            has_unread_code: false,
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
            decision_after(|evidence| evidence.parts.push(Err(Hole::UnreadHunk(0)))),
            Decision::Incomplete
        );
        assert_eq!(
            decision_after(|evidence| evidence
                .reviewers
                .push(Err(Hole::StillWorking("ann".into())))),
            Decision::Incomplete
        );
        assert_eq!(
            decision_after(|evidence| evidence
                .claims
                .push(Err(Hole::RejectedCritical("f1".into())))),
            Decision::Incomplete
        );
    }

    #[test]
    fn a_warning_that_nobody_has_marked_rules_out_an_approval() {
        let warning = ClaimState::Unmarked(UnmarkedWarning::Rejected("f1".into()));
        assert_eq!(
            decision_after(|evidence| evidence.claims.push(Ok(warning))),
            Decision::NoFindings
        );
    }

    #[test]
    fn one_hunk_below_the_quorum_rules_out_an_approval() {
        assert_eq!(
            decision_after(|evidence| evidence.parts.push(Ok(Part::Read { families: 1 }))),
            Decision::NoFindings
        );
    }
}
