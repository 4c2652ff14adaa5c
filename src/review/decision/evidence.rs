//! Gathers the evidence for the decision: a fact or a hole for everything in a review.
//!
//! Each function here names the cases in which it has a positive fact. Any other case is a hole.

use std::collections::BTreeSet;

use super::{ClaimState, Evidence, Fact, Hole, Objection, Part, Participation, UnmarkedWarning};
use crate::model::{
    Category, Concern, Family, FileDiff, Finding, FindingState, InvalidFinding, Mark, Notebook,
    Panelist, ReviewerStatus, Severity, Vote,
};
use crate::review::state::Review;
use crate::review::state::annotations::PlacedComment;
use crate::review::state::panel::TaskState;

impl Review {
    pub(super) fn evidence(&self) -> Evidence {
        Evidence {
            parts: self.classify_parts(),
            reviewers: self.classify_reviewers(),
            claims: self.classify_claims(),
            escalated: self
                .reviewable_hunks()
                .filter(|hunk| self.heat(*hunk).escalated)
                .collect(),
            has_random_strings: !self.info.random_strings.is_empty(),
            has_unread_code: !self.info.unread.is_empty() || !self.notebook_concerns().is_empty(),
            is_narrowed_pull: self.info.pull.is_some() && !self.info.only_paths.is_empty(),
            quorum: self.policy.quorum,
        }
    }

    /// The notebooks with their details, except those that the user or the base has excluded.
    pub(super) fn notebooks(&self) -> impl Iterator<Item = (&FileDiff, &Notebook)> {
        let files = self.index.files().iter();
        files
            .filter(|file| file.hunks.is_empty() || self.info.exclusion_reason(file).is_none())
            .filter_map(|file| Some((&**file, file.notebook.as_ref()?)))
    }

    /// The path and the concern of each notebook that has one.
    pub(super) fn notebook_concerns(&self) -> Vec<(String, Concern)> {
        self.notebooks()
            .filter_map(|(file, notebook)| Some((file.path.clone(), notebook.concern?)))
            .collect()
    }

    fn classify_parts(&self) -> Vec<Fact<Part>> {
        let mut facts = Vec::new();
        for (number, file) in self.index.files().iter().enumerate() {
            if self.info.skip_reason(file).is_some() || file.hunks.is_empty() {
                facts.push(self.classify_file(file));
            } else {
                facts.extend(
                    self.index
                        .of_file(number)
                        .map(|hunk| self.classify_hunk(hunk)),
                );
            }
        }
        if let Some(pull) = &self.info.pull
            && pull.has_several_merge_bases
        {
            facts.push(Err(Hole::SeveralMergeBases));
        }
        facts
    }

    fn classify_reviewers(&self) -> Vec<Fact<Participation>> {
        let mut facts = Vec::new();
        for reason in &self.recorded_holes {
            facts.push(Err(Hole::Recorded(reason.clone())));
        }
        for panelist in &self.panel.panelists {
            facts.push(self.classify_panelist(panelist));
        }
        facts
    }

    fn classify_claims(&self) -> Vec<Fact<ClaimState>> {
        let mut facts = Vec::new();
        for finding in self.findings.all() {
            facts.push(self.classify_finding(finding));
        }
        for rejection in &self.findings.rejected {
            facts.push(self.classify_rejection(rejection));
        }
        for placed in self.annotations.comments.values() {
            if self.is_bug(&placed.comment) {
                facts.push(Ok(self.classify_bug(placed)));
            }
        }
        facts
    }

    /// Classifies a file that is not sent to voters.
    fn classify_file(&self, file: &FileDiff) -> Fact<Part> {
        if self.info.excluded.contains_key(&file.path) {
            return Ok(Part::Excluded);
        }
        let reason = match self.info.skip_reason(file) {
            Some(reason) => reason,
            // This text is part of a key in `keys.rs`, so it must not change.
            None => format!("{}, without a hunk", file.status),
        };
        Err(Hole::UnreadableFile {
            path: file.path.clone(),
            reason,
        })
    }

    fn classify_hunk(&self, hunk: usize) -> Fact<Part> {
        let id = self.index.hunk(hunk).id;
        let mut has_reader = false;
        let mut awaited = None;
        let mut missing = Vec::new();
        let mut confident_panelists = Vec::new();
        for (panelist, vote) in self.panel.active_panelists().zip(&self.heat(hunk).votes) {
            if !panelist.is_voter {
                continue;
            }
            // Once a finding decides a vote, the vote no longer shows what its reviewer has read.
            let vote_from_tasks = self.panel.vote_from_tasks(&panelist.name, id);
            let task = self.panel.task_for(&panelist.name, id);
            let has_finished = task.is_some_and(|task| task.state == TaskState::Done);
            match (vote, vote_from_tasks) {
                (Vote::Cleared, _) => {
                    has_reader = true;
                    let confidence = self.panel.confidence_on(&panelist.name, id).unwrap_or(0.0);
                    if confidence >= self.policy.approve_confidence {
                        confident_panelists.push(panelist);
                    }
                }
                (Vote::Flagged, _) if has_finished || vote_from_tasks != Vote::Unseen => {
                    has_reader = true;
                }
                (Vote::Abstained, Vote::Cleared | Vote::Abstained) => {}
                (_, Vote::Pending) => {
                    awaited.get_or_insert(&panelist.name);
                }
                _ => missing.push(panelist.name.clone()),
            }
        }
        if !has_reader {
            return Err(Hole::UnreadHunk(hunk));
        }
        if !missing.is_empty() {
            return Err(Hole::PartlyReadHunk { hunk, missing });
        }
        if let Some(reviewer) = awaited {
            return Err(Hole::AwaitedHunk(reviewer.clone()));
        }
        let path = &self.index.file(hunk).path;
        confident_panelists.retain(|it| !self.fixes.is_author(it, path, self.index.hunk(hunk)));
        Ok(Part::Read {
            families: self.independent_families(confident_panelists.into_iter()),
        })
    }

    fn classify_panelist(&self, panelist: &Panelist) -> Fact<Participation> {
        if panelist.judge_only {
            return Ok(Participation::OnlyJudges);
        }
        let reviewer = panelist.name.clone();
        // A debate that does not finish is not a hole, because it leaves its finding outstanding.
        let (status, reason) = self.panel.review_status(panelist);
        let reason = reason.unwrap_or_default().to_owned();
        // A voter needs no task here, because what it has read is accounted for hunk by hunk.
        let has_had_work = panelist.is_voter
            || self.panel.has_hunks_to_review(&panelist.name)
            || self.index.all().is_empty();
        match status {
            ReviewerStatus::Done if has_had_work => Ok(Participation::Finished),
            ReviewerStatus::Skipped
                if panelist.is_voter && panelist.is_in_families(&self.info.author_families) =>
            {
                Ok(Participation::SkippedAsAuthor)
            }
            ReviewerStatus::Skipped if panelist.is_voter && panelist.is_in_reserve => {
                Ok(Participation::InReserve)
            }
            ReviewerStatus::Done => Err(Hole::NoTask(reviewer)),
            ReviewerStatus::Skipped => Err(Hole::NotRun { reviewer, reason }),
            ReviewerStatus::Running => Err(Hole::StillWorking(reviewer)),
            ReviewerStatus::Failed | ReviewerStatus::OverBudget => {
                Err(Hole::Failed { reviewer, reason })
            }
        }
    }

    fn classify_finding(&self, finding: &Finding) -> Fact<ClaimState> {
        let place = &finding.details().place;
        if finding.is_outstanding() {
            let objection = if self.is_blocking(finding) {
                Objection::Blocking(finding.id.clone())
            } else {
                Objection::Finding(finding.id.clone())
            };
            return Ok(ClaimState::Outstanding(objection));
        }
        if finding.is_weakened_critical {
            return Err(Hole::WeakenedCritical(finding.id.clone()));
        }
        if finding.state() == FindingState::Muted && finding.severity.is_serious() {
            let warning = UnmarkedWarning::Muted(finding.id.clone(), place.clone());
            return Ok(ClaimState::Unmarked(warning));
        }
        Ok(ClaimState::Closed)
    }

    fn is_blocking(&self, finding: &Finding) -> bool {
        if finding.severity != Severity::Critical {
            return false;
        }
        if finding.mark.is_some_and(Mark::is_acceptance) || finding.is_upheld() {
            return true;
        }
        if finding.is_reproduced_in_full() {
            return true;
        }
        let supporters = finding
            .supporters
            .iter()
            .filter(|(_, severity)| **severity == Severity::Critical)
            .filter_map(|(name, _)| {
                self.panel
                    .known_panelists()
                    .find(|panelist| panelist.name == *name)
            });
        families(supporters).len() >= 2
    }

    fn classify_rejection(&self, rejection: &InvalidFinding) -> Fact<ClaimState> {
        let id = rejection.id.clone();
        let mark = self.mark_of(&id).map(|given| given.mark);
        match (rejection.error.severity, mark) {
            (Severity::Question | Severity::Nit, _) => Ok(ClaimState::Closed),
            (_, Some(Mark::Dismiss | Mark::FalsePositive)) => Ok(ClaimState::Closed),
            (_, Some(Mark::Accept | Mark::CausedBug)) => Err(Hole::AcceptedRejection(id)),
            (Severity::Warning, None) => Ok(ClaimState::Unmarked(UnmarkedWarning::Rejected(id))),
            (Severity::Critical, None) => Err(Hole::RejectedCritical(id)),
        }
    }

    /// A bug that a person has pointed out is outstanding for as long as its hunk or its line is
    /// there.
    fn classify_bug(&self, placed: &PlacedComment) -> ClaimState {
        let bug = self.annotations.missed_bugs.get(placed.comment.id.as_str());
        let original_hunk = bug.and_then(|bug| bug.hunk);
        let has_hunk = original_hunk.is_some_and(|hunk| self.index.number(hunk).is_some());
        if has_hunk || placed.hunk.is_some() || placed.comment.revision == self.info.revision {
            ClaimState::Outstanding(Objection::Comment(self.place_in_file(&placed.place)))
        } else {
            ClaimState::Closed
        }
    }

    /// How many model families other than the author's these panelists bring. They are counted for
    /// correctness and for security, and the lower number is returned.
    pub fn independent_families<'a>(
        &self,
        panelists: impl Iterator<Item = &'a Panelist> + Clone,
    ) -> usize {
        let count_covering = |category| {
            let voters = panelists
                .clone()
                .filter(|panelist| panelist.is_voter && panelist.reviews_category(category));
            let mut families = families(voters);
            families.retain(|family| !self.info.author_families.contains(family));
            families.len()
        };
        count_covering(Category::CORRECTNESS).min(count_covering(Category::SECURITY))
    }
}

fn families<'a>(panelists: impl Iterator<Item = &'a Panelist>) -> BTreeSet<&'a Family> {
    panelists
        .filter_map(|panelist| panelist.family.as_ref())
        .collect()
}
