//! Puts a decision and its grounds into words. Nothing here has a say in what is decided.

use super::Review;
use super::decision::{Claim, Clearance, Doubt, Evidence, Grounds, Hole};
use crate::model::{Decision, count, one_line};

/// A reason names this many files or findings, and counts the rest.
const MAX_NAMED: usize = 5;
const MAX_FAILURE_LENGTH: usize = 600;

#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub decision: Decision,
    pub reasons: Vec<String>,
    /// Why the review is not whole. These are among the reasons too, whatever the decision.
    pub holes: Vec<String>,
}

impl Review {
    pub fn outcome(&self) -> Outcome {
        let evidence = self.evidence();
        let grounds = evidence.decide();
        let holes = describe_holes(&evidence);
        let mut reasons = Vec::from_iter(self.describe_grounds(&grounds));
        reasons.extend(holes.iter().cloned());
        reasons.extend(describe_doubts(&evidence));
        if !self.info.random_strings.is_empty() {
            let places = some_of(&self.info.random_strings);
            reasons.push(format!(
                "a random-looking string was hidden from reviewers, so read it yourself: {places}"
            ));
        }
        if !self.info.only.is_empty() {
            reasons.push(format!(
                "only these paths were reviewed: {}",
                some_of(&self.info.only)
            ));
        }
        if let Some(since) = &self.since
            && !since.outside.is_empty()
        {
            reasons.push(format!(
                "still open, in lines that this target leaves out: {}",
                some_of(&since.outside)
            ));
        }
        if !self.info.excluded.is_empty() {
            reasons.push(format!(
                "excluded from review: {}",
                some_of(&Vec::from_iter(self.info.excluded.keys()))
            ));
        }
        Outcome {
            decision: grounds.decision(),
            reasons,
            holes,
        }
    }

    /// How far the all-clear goes. None if something stands or is missing.
    pub fn clearance(&self) -> Option<Clearance> {
        match self.evidence().decide() {
            Grounds::AllClear(all_clear) => Some(all_clear.clearance()),
            _ => None,
        }
    }

    /// None where the holes say it all.
    fn describe_grounds(&self, grounds: &Grounds) -> Option<String> {
        Some(match grounds {
            Grounds::Block(places) => {
                let mut places: Vec<String> = places.iter().map(ToString::to_string).collect();
                places.sort();
                let findings = count(places.len(), "critical finding");
                let places = some_of(&places);
                format!(
                    "{findings} that two families are behind, the judge upheld or a person accepted: {places}"
                )
            }
            Grounds::Escalate { hunks } => {
                format!("a person must decide on {}", count(*hunks, "hunk"))
            }
            Grounds::StandingFindings(number) => format!("{} standing", count(*number, "finding")),
            Grounds::CommentsOnBugs(number) => {
                format!("{} marked as a bug", count(*number, "comment"))
            }
            Grounds::Incomplete => return None,
            Grounds::AllClear(all_clear) => self.describe_clearance(all_clear.clearance()),
        })
    }

    fn describe_clearance(&self, clearance: Clearance) -> String {
        let quorum = self.policy.quorum;
        let families = format!(
            "{quorum} {} other than the author's",
            if quorum == 1 { "family" } else { "families" }
        );
        match clearance {
            Clearance::NothingToReview => "there is no hunk to review".into(),
            Clearance::PartOfPull => {
                "nothing is standing, but approval needs the whole pull request".into()
            }
            Clearance::Doubts => {
                "nothing is standing, but approval needs a person's mark on each warning".into()
            }
            Clearance::RandomStrings => {
                "nothing is standing, but approval needs reviewers to see every added string".into()
            }
            Clearance::BelowQuorum { hunks } => format!(
                "nothing is standing, but approval needs clearance for correctness and security, at confidence {}, by \
                 {families} on {}",
                self.policy.approve_confidence,
                count(hunks, "more hunk")
            ),
            Clearance::Approved => format!("every hunk was cleared by at least {families}"),
        }
    }
}

/// Holes of one kind share a sentence.
fn describe_holes(evidence: &Evidence) -> Vec<String> {
    let mut sentences = Vec::new();
    let mut unread = 0;
    let mut partly_read = 0;
    let mut unreadable = Vec::new();
    let mut weakened = Vec::new();
    let mut rejected = Vec::new();
    let mut accepted = Vec::new();
    for hole in evidence.holes() {
        match hole {
            Hole::Recorded(reason) => sentences.push(reason.clone()),
            Hole::StillWorking(reviewer) | Hole::AwaitedHunk(reviewer) => {
                let sentence = format!("{reviewer} is still working");
                if !sentences.contains(&sentence) {
                    sentences.push(sentence);
                }
            }
            Hole::Failed { reviewer, why } => {
                sentences.push(format!("{reviewer} did not finish: {}", one_line(why, MAX_FAILURE_LENGTH)));
            }
            Hole::NotRun { reviewer, why } => sentences.push(format!("{reviewer} was not run: {why}")),
            Hole::SeveralMergeBases => sentences.push(
                "it has several merge bases, so the diff is not all that it would change; merge its target into it"
                    .into(),
            ),
            Hole::UnreadHunk => unread += 1,
            Hole::PartlyReadHunk => partly_read += 1,
            Hole::UnreadableFile { path, why } => unreadable.push(format!("{path} ({why})")),
            Hole::WeakenedCritical(id) => weakened.push(id),
            Hole::RejectedCritical(id) => rejected.push(id),
            Hole::AcceptedRejection(id) => accepted.push(id),
        }
    }
    if unread > 0 {
        sentences.push(format!("no voter has read {}", count(unread, "hunk")));
    }
    if partly_read > 0 {
        sentences.push(format!(
            "part of the panel has not read {}",
            count(partly_read, "hunk")
        ));
    }
    if !unreadable.is_empty() {
        sentences.push(format!("no reviewer can read {}", some_of(&unreadable)));
    }
    weakened.sort();
    for (ids, what) in [
        (
            weakened,
            "a critical finding was refuted or lowered in debate, and nobody has marked it",
        ),
        (
            rejected,
            "a critical finding failed the check, and nobody has marked it",
        ),
        (
            accepted,
            "a finding failed the check, and a person has accepted it",
        ),
    ] {
        if !ids.is_empty() {
            sentences.push(format!("{what}: {}", some_of(&ids)));
        }
    }
    sentences
}

fn describe_doubts(evidence: &Evidence) -> Vec<String> {
    let mut muted = Vec::new();
    let mut rejected = Vec::new();
    for claim in evidence.claims.iter().flatten() {
        match claim {
            Claim::Unjudged(Doubt::Muted(id, place)) => muted.push(format!("{place} [{id}]")),
            Claim::Unjudged(Doubt::RejectedWarning(id)) => rejected.push(id.to_string()),
            Claim::Stands(_) | Claim::Settled => {}
        }
    }
    muted.sort();
    let mut sentences = Vec::new();
    if !muted.is_empty() {
        sentences.push(format!(
            "a warning is muted, and nobody has marked it: {}",
            some_of(&muted)
        ));
    }
    if !rejected.is_empty() {
        sentences.push(format!(
            "a warning failed the check, and nobody has marked it: {}",
            some_of(&rejected)
        ));
    }
    sentences
}

fn some_of(names: &[impl ToString]) -> String {
    let first: Vec<String> = names
        .iter()
        .take(MAX_NAMED)
        .map(ToString::to_string)
        .collect();
    match names.len() - first.len() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}
