//! Accounts for everything in a review, for the decision.
//!
//! Each function here names the cases in which it has a positive fact. Whatever else there is, is a
//! hole.

use std::collections::BTreeSet;

use super::decision::{Claim, Doubt, Evidence, Fact, Hole, Objection, Part, Work};
use super::roster::{Task, TaskState};
use super::{PlacedComment, Review};
use crate::model::{
    Category, Family, FileDiff, Finding, FindingState, Mark, Rejection, ReviewerStatus, Seat,
    Severity, Vote,
};

impl Review {
    pub(super) fn evidence(&self) -> Evidence {
        let mut parts = Vec::new();
        for (number, file) in self.index.files().iter().enumerate() {
            if self.info.skipped(file).is_some() || file.hunks.is_empty() {
                parts.push(self.account_for_file(file));
            } else {
                parts.extend(
                    self.index
                        .of_file(number)
                        .map(|hunk| self.account_for_hunk(hunk)),
                );
            }
        }
        if self
            .info
            .pull
            .as_ref()
            .is_some_and(|pull| pull.has_several_merge_bases)
        {
            parts.push(Err(Hole::SeveralMergeBases));
        }
        let recorded = self
            .declared_holes
            .iter()
            .map(|reason| Err(Hole::Recorded(reason.clone())));
        let seats = self
            .roster
            .seats
            .iter()
            .map(|seat| self.account_for_seat(seat));
        let findings = self
            .findings
            .all()
            .map(|finding| self.account_for_finding(finding));
        let rejected = self
            .findings
            .rejected
            .iter()
            .map(|rejection| self.account_for_rejection(rejection));
        let bugs = self
            .said
            .comments
            .values()
            .filter(|placed| self.is_bug(&placed.comment));
        let bugs = bugs.map(|placed| Ok(self.account_for_bug(placed)));
        Evidence {
            parts,
            reviewers: recorded.chain(seats).collect(),
            claims: findings.chain(rejected).chain(bugs).collect(),
            escalated: self
                .reviewable()
                .filter(|hunk| self.heat(*hunk).escalated)
                .count(),
            has_random_strings: !self.info.random_strings.is_empty(),
            is_narrowed_pull: self.info.pull.is_some() && !self.info.only.is_empty(),
            quorum: self.policy.quorum,
        }
    }

    /// A file that no voter gets.
    fn account_for_file(&self, file: &FileDiff) -> Fact<Part> {
        if self.info.excluded.contains_key(&file.path) {
            return Ok(Part::Excluded);
        }
        let why = self
            .info
            .skipped(file)
            .unwrap_or_else(|| format!("{}, without a hunk", file.status));
        Err(Hole::UnreadableFile {
            path: file.path.clone(),
            why,
        })
    }

    fn account_for_hunk(&self, hunk: usize) -> Fact<Part> {
        let id = self.index.hunk(hunk).id;
        let mut has_reader = false;
        let mut lacking = None;
        let mut sure = Vec::new();
        for (seat, vote) in self
            .roster
            .seated()
            .zip(&self.heat(hunk).votes)
            .filter(|(seat, _)| seat.voter)
        {
            // A vote hides what its reviewer has read, once a finding there takes its place.
            let reading = self.roster.reading(&seat.name, id);
            let has_finished = self
                .roster
                .task_for(&seat.name, id)
                .is_some_and(|task| task.state == TaskState::Done);
            match (vote, reading) {
                (Vote::Cleared, _) => {
                    has_reader = true;
                    if self.roster.sureness(&seat.name, id) >= self.policy.approve_confidence {
                        sure.push(seat);
                    }
                }
                (Vote::Flagged, _) if has_finished || reading != Vote::Unseen => has_reader = true,
                (Vote::Abstained, Vote::Cleared | Vote::Abstained) => {}
                (_, Vote::Pending) => {
                    lacking = lacking.or(Some(Hole::AwaitedHunk(seat.name.clone())))
                }
                _ => lacking = Some(Hole::PartlyReadHunk),
            }
        }
        match lacking {
            None if has_reader => Ok(Part::Read {
                families: self.independent_families(sure.into_iter()),
            }),
            Some(hole) if has_reader => Err(hole),
            _ => Err(Hole::UnreadHunk),
        }
    }

    fn account_for_seat(&self, seat: &Seat) -> Fact<Work> {
        if seat.judge_only {
            return Ok(Work::OnlyJudges);
        }
        let reviewer = seat.name.clone();
        // A debate that does not finish leaves its finding standing, which says all there is to
        // say.
        let (status, why) = self
            .roster
            .status_in(seat, |task: &Task| task.hearing.is_none());
        let why = why.unwrap_or_default().to_owned();
        // What a voter has read is accounted for hunk by hunk.
        let has_had_work =
            seat.voter || self.roster.has_duty(&seat.name) || self.index.all().is_empty();
        match status {
            ReviewerStatus::Done if has_had_work => Ok(Work::Finished),
            ReviewerStatus::Benched if seat.voter && seat.is_of(&self.info.author_families) => {
                Ok(Work::SatOutAsAuthor)
            }
            ReviewerStatus::Done => Err(Hole::NotRun {
                reviewer,
                why: "it was given no task".into(),
            }),
            ReviewerStatus::Benched => Err(Hole::NotRun { reviewer, why }),
            ReviewerStatus::Running => Err(Hole::StillWorking(reviewer)),
            ReviewerStatus::Failed | ReviewerStatus::OverBudget => {
                Err(Hole::Failed { reviewer, why })
            }
        }
    }

    fn account_for_finding(&self, finding: &Finding) -> Fact<Claim> {
        let place = &finding.said().place;
        if finding.is_standing() {
            let objection = if self.blocks(finding) {
                Objection::Blocking(place.clone())
            } else {
                Objection::Finding
            };
            return Ok(Claim::Stands(objection));
        }
        if finding.is_weakened_critical {
            return Err(Hole::WeakenedCritical(finding.id.clone()));
        }
        if finding.state() == FindingState::Muted && finding.severity.is_serious() {
            return Ok(Claim::Unjudged(Doubt::Muted(
                finding.id.clone(),
                place.clone(),
            )));
        }
        Ok(Claim::Settled)
    }

    fn blocks(&self, finding: &Finding) -> bool {
        let backers = finding
            .backers
            .iter()
            .filter(|(_, severity)| **severity == Severity::Critical);
        let seats =
            backers.filter_map(|(name, _)| self.roster.known().find(|seat| seat.name == *name));
        finding.severity == Severity::Critical
            && (finding.mark.is_some_and(Mark::upholds)
                || finding.is_upheld
                || families(seats).len() >= 2)
    }

    fn account_for_rejection(&self, rejection: &Rejection) -> Fact<Claim> {
        let id = rejection.id.clone();
        match (
            rejection.fault.severity,
            self.mark_of(&rejection.id).map(|given| given.mark),
        ) {
            (Severity::Question | Severity::Nit, _) => Ok(Claim::Settled),
            (_, Some(Mark::Dismiss | Mark::FalsePositive)) => Ok(Claim::Settled),
            (_, Some(Mark::Accept | Mark::CausedBug)) => Err(Hole::AcceptedRejection(id)),
            (Severity::Warning, None) => Ok(Claim::Unjudged(Doubt::RejectedWarning(id))),
            (Severity::Critical, None) => Err(Hole::RejectedCritical(id)),
        }
    }

    /// A bug that a person has pointed out stands for as long as its hunk or its line is there.
    fn account_for_bug(&self, placed: &PlacedComment) -> Claim {
        let miss = self.said.misses.get(placed.comment.id.as_str());
        let has_hunk = miss
            .and_then(|miss| miss.hunk)
            .is_some_and(|hunk| self.index.number(hunk).is_some());
        if has_hunk || placed.hunk.is_some() || placed.comment.revision == self.info.revision {
            Claim::Stands(Objection::Comment)
        } else {
            Claim::Settled
        }
    }

    /// How many families other than the author's these seats bring, for correctness and for
    /// security each.
    pub fn independent_families<'a>(&self, seats: impl Iterator<Item = &'a Seat> + Clone) -> usize {
        let covering = |category| {
            let families = families(
                seats
                    .clone()
                    .filter(|seat| seat.voter && seat.covers(category)),
            );
            families
                .into_iter()
                .filter(|family| !self.info.author_families.contains(family))
                .count()
        };
        covering(Category::CORRECTNESS).min(covering(Category::SECURITY))
    }
}

fn families<'a>(seats: impl Iterator<Item = &'a Seat>) -> BTreeSet<&'a Family> {
    seats.filter_map(|seat| seat.family.as_ref()).collect()
}
