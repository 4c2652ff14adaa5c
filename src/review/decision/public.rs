//! The reasons for a decision, worded for a pull request.
//!
//! Its readers may never have heard of this program, and cannot run it. So these sentences name
//! files and lines, and never a reviewer, a model family, an id or a command. They also leave out
//! why a reviewer failed, which is about the machine that ran it.

use super::AllClearKind;
use super::messages::{
    criticals_marked, describe_concern, findings, list_files, list_some, list_with_reasons,
};
use super::reasons::{HoleSummary, Reason};
use crate::model::{FindingId, Mark, Place, Severity, pluralize};
use crate::review::state::Review;

impl Review {
    /// The reasons for the decision, the main one first.
    pub fn public_reasons(&self) -> Vec<String> {
        let evidence = self.evidence();
        let mut sentences = Vec::new();
        for reason in Reason::list(self, &evidence, evidence.decide()) {
            let sentence = describe(self, &reason);
            if !sentences.contains(&sentence) {
                sentences.push(sentence);
            }
        }
        sentences
    }
}

fn describe(review: &Review, reason: &Reason) -> String {
    match reason {
        Reason::BlockingFindings(ids) | Reason::OutstandingFindings(ids) => {
            describe_problems(review, ids)
        }
        Reason::EscalatedHunks(hunks) => {
            let escalated = hunks
                .iter()
                .flat_map(|hunk| review.escalated_findings(*hunk));
            let mut ids: Vec<FindingId> = escalated.map(|finding| finding.id.clone()).collect();
            ids.sort();
            ids.dedup();
            format!("a person must judge {}", describe_problems(review, &ids))
        }
        Reason::CommentsOnBugs(places) => {
            format!("a person has pointed out a bug at {}", list_some(places))
        }
        Reason::AllClear(kind) => describe_all_clear(review, *kind),
        Reason::Hole(hole) => describe_hole(review, hole),
        Reason::MutedWarnings(warnings) => {
            let places: Vec<Place> = warnings
                .iter()
                .map(|(_, place)| review.place_in_file(place))
                .collect();
            format!(
                "nobody has checked {} at {}",
                pluralize(places.len(), "likely false alarm"),
                list_some(&places)
            )
        }
        Reason::RejectedWarnings(ids) => describe_unverified(ids, "reported problem"),
        Reason::RandomStrings(places) => format!(
            "text that may be a secret was not reviewed: {}",
            list_some(places)
        ),
        Reason::OnlyPaths(paths) => format!("only these paths were reviewed: {}", list_some(paths)),
        Reason::OutOfScope(ids) => format!(
            "an earlier review left {} open in lines that this one does not cover",
            pluralize(ids.len(), "problem")
        ),
        Reason::ExcludedFiles(paths) => format!("excluded from review: {}", list_some(paths)),
        Reason::UnreadFiles(files) => format!("left unread: {}", list_with_reasons(files)),
        Reason::NotebookConcern(path, concern) => describe_concern(path, *concern),
        Reason::NotebookOutputs(paths) => format!(
            "notebook outputs and embedded images were not reviewed: {}",
            list_some(paths)
        ),
    }
}

/// Counts and locates findings, such as "2 problems (1 critical) at db.py:5, cart.py:3".
fn describe_problems(review: &Review, ids: &[FindingId]) -> String {
    let mut found = findings(review, ids);
    found.sort_by(|a, b| a.cmp_worst_first(b));
    let criticals = found
        .iter()
        .filter(|finding| finding.severity == Severity::Critical);
    let count = match criticals.count() {
        0 => pluralize(found.len(), "problem"),
        all if all == found.len() => pluralize(all, "critical problem"),
        some => format!("{} problems ({some} critical)", found.len()),
    };
    let places: Vec<Place> = found
        .iter()
        .map(|one| review.place_in_file(&one.details().place))
        .collect();
    format!("{count} at {}", list_some(&places))
}

fn describe_unverified(ids: &[FindingId], noun: &str) -> String {
    format!(
        "{} could not be matched with the code, and must be checked by a person",
        pluralize(ids.len(), noun)
    )
}

fn describe_all_clear(review: &Review, kind: AllClearKind) -> String {
    let mut sentence = "no open problems".to_owned();
    let set_aside = criticals_marked(review, Mark::Dismiss).len()
        + criticals_marked(review, Mark::FalsePositive).len();
    if set_aside > 0 {
        let count = pluralize(set_aside, "critical problem");
        sentence += &format!(" apart from {count} that a person has set aside");
    }
    let limit = match kind {
        AllClearKind::NothingToReview if !review.info.unread.is_empty() => {
            return "no changed file was reviewed".into();
        }
        AllClearKind::NothingToReview => return "there was nothing to review".into(),
        AllClearKind::Approved => return sentence,
        AllClearKind::PartOfPull => "only part of the change was reviewed",
        AllClearKind::UnmarkedWarnings => "a person has yet to check a doubtful one",
        AllClearKind::RandomStrings => "possible secrets were not reviewed",
        AllClearKind::UnreadCode => "part of the change is unread",
        AllClearKind::BelowQuorum { .. } => {
            "too few independent checks confirm that for an automatic approval"
        }
    };
    format!("{sentence}, but {limit}")
}

fn describe_hole(review: &Review, hole: &HoleSummary) -> String {
    match hole {
        HoleSummary::Recorded(_) => "a check that this repository asks for was not run".into(),
        HoleSummary::StillWorking(_) => "some checks were still running".into(),
        HoleSummary::Failed { .. } => "some checks did not finish".into(),
        HoleSummary::NotRun { .. } | HoleSummary::NoTask(_) => "some checks were not run".into(),
        HoleSummary::SeveralMergeBases => {
            "the pull request has several merge bases, so merging it can change lines that the \
             diff does not show; merge the target branch into it"
                .into()
        }
        HoleSummary::UnreadHunks(hunks) => {
            format!("not reviewed: changes in {}", list_files(review, hunks))
        }
        HoleSummary::PartlyReadHunks { hunks, .. } => {
            format!("only partly reviewed: {}", list_files(review, hunks))
        }
        HoleSummary::UnreadableFiles(files) => {
            format!("could not be reviewed: {}", list_with_reasons(files))
        }
        HoleSummary::WeakenedCriticals(ids) => format!(
            "disputed, and not yet checked by a person: {}",
            describe_problems(review, ids)
        ),
        HoleSummary::RejectedCriticals(ids) => describe_unverified(ids, "critical problem"),
        HoleSummary::AcceptedRejections(ids) => format!(
            "a person has confirmed {} that could not be matched with a line",
            pluralize(ids.len(), "problem")
        ),
    }
}
