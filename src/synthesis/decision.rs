//! The decision on a change: the first row of the table in `docs/review.md` that holds.

use std::collections::BTreeSet;

use super::Review;
use crate::contract::{
    Category, Comment, Decision, Family, Finding, HunkState, Mark, Miss, ReviewerStatus, Seat, Severity, Vote, count,
    one_line,
};

/// A reason names this many files or findings, and counts the rest.
const NAMED: usize = 5;

#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub decision: Decision,
    pub reasons: Vec<String>,
    /// Why the review is not whole. These are among the reasons too, whatever the decision.
    pub holes: Vec<String>,
}

impl Review {
    pub fn outcome(&self) -> Outcome {
        let holes = self.holes();
        let (decision, mut reasons) = match self.objection() {
            Some((decision, reason)) => (decision, vec![reason]),
            None if !holes.is_empty() => (Decision::Incomplete, Vec::new()),
            None if self.reviewable().next().is_none() => {
                (Decision::Skipped, vec!["there is no hunk to review".into()])
            }
            None if self.info.pull.is_some() && !self.info.only.is_empty() => {
                (Decision::NoFindings, vec!["nothing is standing, but approval needs the whole pull request".into()])
            }
            None => self.clearance(),
        };
        reasons.extend(holes.iter().cloned());
        if !self.info.only.is_empty() {
            reasons.push(format!("only these paths were reviewed: {}", some_of(self.info.only.clone())));
        }
        if let Some(outside) = self.since.as_ref().map(|since| &since.outside).filter(|outside| !outside.is_empty()) {
            let ids = outside.iter().map(ToString::to_string).collect();
            reasons.push(format!("still open, in lines that this target leaves out: {}", some_of(ids)));
        }
        if !self.info.excluded.is_empty() {
            reasons.push(format!("excluded from review: {}", some_of(self.info.excluded.keys().cloned().collect())));
        }
        Outcome { decision, reasons, holes }
    }

    fn objection(&self) -> Option<(Decision, String)> {
        let standing: Vec<&Finding> = self.findings.all().filter(|finding| finding.is_standing()).collect();
        let blocking = standing.iter().filter(|finding| {
            let backers = finding.backers.iter().filter(|(_, severity)| **severity == Severity::Critical);
            let seats = backers.filter_map(|(name, _)| self.roster.known().find(|seat| seat.name == *name));
            finding.severity == Severity::Critical
                && (finding.mark.is_some_and(Mark::upholds) || finding.is_upheld || families(seats).len() >= 2)
        });
        let mut blocking: Vec<String> = blocking.map(|finding| finding.said().place.to_string()).collect();
        blocking.sort();
        let escalated = self.reviewable().filter(|hunk| self.heat(*hunk).escalated).count();
        if !blocking.is_empty() {
            let what = count(blocking.len(), "critical finding");
            Some((
                Decision::Block,
                format!(
                    "{what} that two families are behind, the judge upheld or a person accepted: {}",
                    some_of(blocking)
                ),
            ))
        } else if escalated > 0 {
            Some((Decision::Escalate, format!("a person must decide on {}", count(escalated, "hunk"))))
        } else if !standing.is_empty() {
            Some((Decision::RequestChanges, format!("{} standing", count(standing.len(), "finding"))))
        } else {
            let comments = self.said.comments.values().map(|placed| &placed.comment);
            let stands = |comment: &&Comment| {
                let is_unchanged = |miss: &Miss| miss.hunk.is_some_and(|hunk| self.index.number(hunk).is_some());
                let miss = self.said.misses.get(comment.id.as_str());
                miss.is_some_and(|miss| comment.revision == self.info.revision || is_unchanged(miss))
            };
            let bugs = comments.filter(stands).count();
            (bugs > 0).then(|| (Decision::RequestChanges, format!("{} marked as a bug", count(bugs, "comment"))))
        }
    }

    fn holes(&self) -> Vec<String> {
        let mut holes = self.declared_holes.clone();
        for seat in self.roster.seated() {
            // A debate that does not finish leaves its finding standing, which says all there is to say.
            match self.roster.status_in(seat, |task| task.hearing.is_none()) {
                (ReviewerStatus::Running, _) => holes.push(format!("{} is still working", seat.name)),
                (ReviewerStatus::Failed | ReviewerStatus::OverBudget, why) => {
                    holes.push(format!("{} did not finish: {}", seat.name, one_line(why.unwrap_or_default(), 200)));
                }
                (ReviewerStatus::Done | ReviewerStatus::Benched, _) => {}
            }
        }
        let heats = self.reviewable().map(|hunk| self.heat(hunk));
        let unreviewed = heats.clone().filter(|heat| heat.state() == HunkState::Unreviewed).count();
        let missed = heats.filter(|heat| heat.looked() > 0 && heat.count(Vote::Unseen) > 0).count();
        if unreviewed > 0 {
            holes.push(format!("no voter has read {}", count(unreviewed, "hunk")));
        }
        if missed > 0 {
            holes.push(format!("part of the panel has not read {}", count(missed, "hunk")));
        }
        let files = self.index.files().iter().filter(|file| !self.info.excluded.contains_key(&file.path));
        let unreadable: Vec<_> =
            files.filter_map(|file| Some(format!("{} ({})", file.path, self.info.skipped(file)?))).collect();
        if !unreadable.is_empty() {
            holes.push(format!("no reviewer can read {}", some_of(unreadable)));
        }
        let mut weakened: Vec<_> =
            self.findings.all().filter(|it| it.is_weakened_critical).map(|it| it.id.to_string()).collect();
        weakened.sort();
        if !weakened.is_empty() {
            holes.push(format!(
                "a critical finding was refuted or lowered in debate, and nobody has marked it: {}",
                some_of(weakened)
            ));
        }
        let criticals =
            self.findings.rejected.iter().filter(|rejection| rejection.fault.severity == Severity::Critical);
        let (mut unmarked, mut accepted) = (Vec::new(), Vec::new());
        for rejection in criticals {
            match self.said.marks.get(&rejection.id) {
                None => unmarked.push(rejection.id.to_string()),
                Some((mark, _)) if mark.upholds() => accepted.push(rejection.id.to_string()),
                Some(_) => {}
            }
        }
        for (ids, what) in [(unmarked, "nobody has marked it"), (accepted, "a person has accepted it")] {
            if !ids.is_empty() {
                holes.push(format!("a critical finding failed the check, and {what}: {}", some_of(ids)));
            }
        }
        holes
    }

    /// The decision on a whole review that found nothing.
    fn clearance(&self) -> (Decision, Vec<String>) {
        let (quorum, sure) = (self.policy.quorum, self.policy.approve_confidence);
        let falls_short = |hunk: &usize| {
            let id = self.index.hunk(*hunk).id;
            let votes = self.roster.seated().zip(&self.heat(*hunk).votes);
            let clearing =
                votes.filter(|(seat, vote)| **vote == Vote::Cleared && self.roster.sureness(&seat.name, id) >= sure);
            self.independent_families(clearing.map(|(seat, _)| seat)) < quorum
        };
        let needed = format!("{quorum} {} other than the author's", if quorum == 1 { "family" } else { "families" });
        match self.reviewable().filter(falls_short).count() {
            0 => (Decision::Approve, vec![format!("every hunk was cleared by at least {needed}")]),
            short => {
                let lack = format!("clearance for correctness and security, at confidence {sure}, by {needed}");
                (
                    Decision::NoFindings,
                    vec![format!("nothing is standing, but approval needs {lack} on {}", count(short, "more hunk"))],
                )
            }
        }
    }

    /// How many families other than the author's these seats bring, for correctness and for security each.
    pub fn independent_families<'a>(&self, seats: impl Iterator<Item = &'a Seat> + Clone) -> usize {
        let covering = |category| {
            let families = families(seats.clone().filter(|seat| seat.voter && seat.covers(category)));
            families.into_iter().filter(|family| !self.info.author_families.contains(family)).count()
        };
        covering(Category::CORRECTNESS).min(covering(Category::SECURITY))
    }
}

fn families<'a>(seats: impl Iterator<Item = &'a Seat>) -> BTreeSet<&'a Family> {
    seats.filter_map(|seat| seat.family.as_ref()).collect()
}

fn some_of(names: Vec<String>) -> String {
    match names.split_at_checked(NAMED) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
