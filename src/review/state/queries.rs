//! The questions that views and the engine ask of a [`Review`]. None of them changes it.

use std::collections::{BTreeSet, HashSet};

use super::Review;
use super::annotations::place_comment;
use super::marks::{GivenMark, MarkState};
use crate::model::{
    Category, Comment, CommentId, FileDiff, Finding, FindingDetails, FindingId, Heat, HunkId,
    MissedBug, OtherReport, Place, ReviewerName, Support, Vote, is_notebook_path,
};
use crate::review::code_hash::lines;

impl Review {
    /// The votes on the hunk with this number.
    pub fn heat(&self, hunk: usize) -> &Heat {
        &self.heat[hunk]
    }

    /// Whether voters get this hunk.
    pub fn is_reviewable(&self, hunk: usize) -> bool {
        !self.is_file_skipped[self.index.file_number(hunk)]
    }

    /// Whether the change has a hunk with this id, and voters get it.
    pub fn has_reviewable_hunk(&self, id: HunkId) -> bool {
        self.index
            .number(id)
            .is_some_and(|hunk| self.is_reviewable(hunk))
    }

    /// The numbers of the hunks that voters get.
    pub fn reviewable_hunks(&self) -> impl Iterator<Item = usize> + Clone {
        self.index.all().filter(|hunk| self.is_reviewable(*hunk))
    }

    /// The reviewers that have read this hunk and found nothing serious in it.
    pub fn cleared_by(&self, hunk: usize) -> Vec<ReviewerName> {
        let votes = self.panel.active_panelists().zip(&self.heat(hunk).votes);
        votes
            .filter(|(_, vote)| **vote == Vote::Cleared)
            .map(|(panelist, _)| panelist.name.clone())
            .collect()
    }

    pub fn is_seen(&self, hunk: usize) -> bool {
        self.annotations.seen.contains(&self.index.hunk(hunk).id)
    }

    /// The hunks that have changed since the baseline run, and those on which a finding has. The
    /// first run of a series has no baseline, and returns `None`.
    pub fn revised_hunks(&self) -> Option<BTreeSet<usize>> {
        let changed = &self.baseline.as_ref()?.changed_hunks;
        let mut hunks: BTreeSet<usize> = self.index.numbers(changed).collect();
        for finding in self.findings.all() {
            if finding.differs_from_baseline {
                hunks.extend(self.index.numbers(&finding.hunks));
            }
        }
        Some(hunks)
    }

    /// Whether a finding of this run has this category, or could have it.
    pub fn knows_category(&self, category: &str) -> bool {
        let panelists = self.panel.panelists.iter();
        let mut declared = panelists.flat_map(|panelist| panelist.categories.iter().flatten());
        Category::BUILT_IN.contains(&category)
            || declared.any(|name| name.as_str() == category)
            || self
                .findings
                .all()
                .any(|finding| finding.has_category(category))
    }

    /// The text of the lines that a finding cites.
    pub fn cited_lines(&self, details: &FindingDetails) -> Vec<&str> {
        match self.index.numbers(&details.hunks).next() {
            Some(hunk) => lines::cited_text(self.index.file(hunk), details),
            None => Vec::new(),
        }
    }

    /// The notebook that `place` is in, if it is in one.
    pub fn notebook_at(&self, place: &Place) -> Option<&FileDiff> {
        if !is_notebook_path(&place.path) {
            return None;
        }
        let mut files = self.index.files().iter();
        files
            .rfind(|file| file.path == place.path)
            .map(|file| &**file)
    }

    /// `place` as reports and forges need it: [in the file itself](FileDiff::place_in_file).
    pub fn place_in_file(&self, place: &Place) -> Place {
        match self.notebook_at(place) {
            Some(file) => file.place_in_file(place),
            None => place.clone(),
        }
    }

    /// The further places and claims of a finding, each place [in its file](Self::place_in_file).
    pub fn other_reports_in_files(&self, finding: &Finding) -> Vec<OtherReport> {
        let mut reports = finding.other_reports();
        for report in &mut reports {
            report.place = report.place.as_ref().map(|place| self.place_in_file(place));
        }
        reports
    }

    /// The reverse of [`Self::place_in_file`].
    pub fn place_in_hunks(&self, place: &Place) -> Place {
        match self.notebook_at(place) {
            Some(file) => file.place_in_hunks(place),
            None => place.clone(),
        }
    }

    /// A hash of a claim and the text that it cites. It stays the same in other runs, and when the
    /// lines shift.
    pub fn fingerprint(&self, details: &FindingDetails) -> String {
        lines::fingerprint(details, &self.cited_lines(details))
    }

    /// The current fingerprint of each source, and then the one that each was raised with, without
    /// repeats.
    pub fn fingerprints(&self, finding: &Finding) -> Vec<String> {
        let mut fingerprints = Vec::new();
        for source in &finding.sources {
            if !source.details.hunks.is_empty() {
                fingerprints.push(self.fingerprint(&source.details));
            }
        }
        for source in &finding.sources {
            if let Some(carry_info) = self.findings.carry_info(&source.id) {
                fingerprints.push(carry_info.original_fingerprint.clone());
            }
        }
        let mut seen = HashSet::new();
        fingerprints.retain(|fingerprint| seen.insert(fingerprint.clone()));
        fingerprints
    }

    /// The mark that holds for one source or invalid record. A finding's own mark is in
    /// [`Finding::mark`].
    pub fn mark_of(&self, id: &FindingId) -> Option<&GivenMark> {
        let state = match self.findings.raw_finding(id) {
            Some(raw) => self.annotations.mark_state(raw),
            None => self.annotations.mark_state_of_rejection(id),
        };
        match state {
            MarkState::Holds(given, _) => Some(given),
            MarkState::Lapsed(..) | MarkState::Unmarked => None,
        }
    }

    /// Who found a finding, and who checked it.
    pub fn support<'a>(&'a self, finding: &'a Finding) -> Support<'a> {
        let debate = self.debate_of(finding);
        let messages = debate.into_iter().flat_map(|debate| debate.messages());
        let ruling = debate.and_then(|debate| debate.ruling());
        let finders = finding.reviewers();
        let is_one_family = self.panel.are_one_family(&finders);
        let proof = finding.proof.as_deref();
        Support::new(finders, is_one_family, messages, ruling, proof)
    }

    /// Whether a person has begun to mark the findings.
    pub fn has_marks(&self) -> bool {
        let is_marked = |finding: &Finding| finding.mark.is_some() || finding.lapsed_mark.is_some();
        self.findings.all().any(is_marked)
            || self
                .annotations
                .marked_by
                .keys()
                .any(|id| self.mark_of(id).is_some())
    }

    /// A person's notes on a finding, each with the source that it was written on. A merge can
    /// bring several together.
    pub fn notes<'a>(
        &'a self,
        finding: &'a Finding,
    ) -> impl Iterator<Item = (&'a FindingId, &'a str)> {
        finding.sources.iter().filter_map(|source| {
            let note = self.annotations.notes.get(&source.id)?;
            Some((&source.id, note.as_str()))
        })
    }

    /// All the notes on a finding as one text.
    pub fn joined_notes(&self, finding: &Finding) -> Option<String> {
        let notes: Vec<&str> = self.notes(finding).map(|(_, note)| note).collect();
        if notes.is_empty() {
            return None;
        }
        Some(notes.join("\n"))
    }

    /// The hunk of this revision that holds the last line of `comment`.
    pub fn hunk_of_comment(&self, comment: &Comment) -> Option<HunkId> {
        let (hunk, _) = place_comment(comment, &self.info, &self.index)?;
        Some(self.index.hunk(hunk).id)
    }

    /// Whether a person has said that this comment points out a bug.
    pub fn is_bug(&self, comment: &Comment) -> bool {
        self.annotations
            .missed_bugs
            .contains_key(comment.id.as_str())
    }

    /// The record that counts a comment as a bug against the reviewers that cleared its hunk.
    /// Returns `None` unless the comment is on this run's diff.
    pub fn missed_bug_for(&self, comment: &CommentId) -> Option<MissedBug> {
        let placed = self.annotations.comments.get(comment)?;
        let hunk = placed.hunk?;
        Some(MissedBug {
            run: self.run.clone()?,
            place: placed.place.clone(),
            text: placed.comment.text.clone(),
            cleared_by: self.cleared_by(hunk),
            hunk: Some(self.index.hunk(hunk).id),
        })
    }
}
