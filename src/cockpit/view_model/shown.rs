//! The diff that the panes show: the whole change, or a part of its history.
//!
//! The numbers of files and hunks in the panes belong to this diff, and those of a `Review` to the
//! whole change. [`Shown`] goes between them. A hunk of the history has no state of its own. It is
//! clear or seen only if the change has all the lines that it edits, in hunks that are.

use std::sync::Arc;

use super::ViewModel;
use super::history::{HistoryDiff, OpenDiff};
use super::order::ReadingOrder;
use super::proof::ProofState;
use super::threads::{PlacedThread, ThreadLocation};
use super::totals::Totals;
use crate::change::FileNote;
use crate::engine::HistoryPart;
use crate::model::{
    Attachment, Comment, FileDiff, Finding, FindingDetails, Heat, HunkState, Place, Side, Thread,
};
use crate::redact::PLACEHOLDER;
use crate::review::{HunkIndex, PlacedComment};

#[derive(Clone, Copy)]
pub struct Shown<'a> {
    pub model: &'a ViewModel,
    pub index: &'a HunkIndex,
    pub order: &'a ReadingOrder,
    pub totals: &'a Totals,
    open: Option<&'a OpenDiff>,
}

/// Where the card of a thread or of a comment goes in its file.
#[derive(Clone)]
pub struct CardPlace {
    /// `None` puts it under the file's header.
    pub hunk: Option<usize>,
    pub place: Place,
}

/// The hunks of the whole change that have lines which one hunk on screen edits.
#[derive(Default)]
pub struct Overlap {
    pub hunks: Vec<usize>,
    /// Whether they have all of those lines.
    pub is_complete: bool,
}

impl ViewModel {
    pub fn shown(&self) -> Shown<'_> {
        let Some(open) = &self.open_diff else {
            return self.whole();
        };
        Shown {
            model: self,
            index: &open.diff.index,
            order: &open.order,
            totals: &open.totals,
            open: Some(open),
        }
    }

    /// The whole change, whatever is on screen.
    pub fn whole(&self) -> Shown<'_> {
        Shown {
            model: self,
            index: &self.review.index,
            order: &self.order,
            totals: &self.totals,
            open: None,
        }
    }

    /// The part of the history that is on screen, if one is.
    pub fn shown_part(&self) -> Option<HistoryPart> {
        Some(self.open_diff.as_ref()?.diff.part)
    }

    /// Recomputes what the open diff takes from the review.
    pub(super) fn refresh_open_diff(&mut self) {
        let Some(open) = &mut self.open_diff else {
            return;
        };
        if open.order.is_by_path() != self.order.is_by_path() {
            open.order.toggle();
        }
        open.order.extend(open.diff.index.files(), true);
        open.finding_places.clear();
        open.findings_by_hunk.clear();
        for finding in self.review.findings.all() {
            let id = &finding.id;
            for (hunk, place) in open.diff.locate_finding(&self.review.index, finding) {
                let ids = open.findings_by_hunk.entry(hunk).or_default();
                if ids.last() != Some(id) {
                    ids.push(id.clone());
                }
                open.finding_places
                    .entry(id.clone())
                    .or_insert((hunk, place));
            }
        }

        let totals = Totals::of(self.shown());
        if let Some(open) = &mut self.open_diff {
            open.totals = totals;
        }
    }
}

impl<'a> Shown<'a> {
    /// The part of the history, unless this is the whole change.
    pub fn history_diff(self) -> Option<&'a HistoryDiff> {
        Some(&self.open?.diff)
    }

    /// The number by which the highlighter knows a file.
    pub fn key_of(self, file: usize) -> usize {
        self.history_diff().map_or(0, |diff| diff.first_key) + file
    }

    pub fn file_with_key(self, key: usize) -> Option<&'a Arc<FileDiff>> {
        self.index.files().get(key.checked_sub(self.key_of(0))?)
    }

    pub fn note(self, file: usize) -> Option<FileNote> {
        self.history_diff()?.file(file).compared.note
    }

    /// The number of the same file in the change, if the change touches it.
    pub fn file_in_review(self, file: usize) -> Option<usize> {
        match self.history_diff() {
            Some(diff) => diff.file(file).number_in_change(),
            None => Some(file),
        }
    }

    /// The file that shows the change's file with this number.
    pub fn file_showing(self, in_review: usize) -> Option<usize> {
        match self.history_diff() {
            Some(diff) => diff.files_showing(in_review).first().copied(),
            None => Some(in_review),
        }
    }

    /// Where the change has some lines of `file`. `None` if it does not have them as they are.
    pub fn place_in_review(self, file: usize, place: &Place) -> Option<Place> {
        match self.history_diff() {
            Some(diff) => diff.file(file).place_in_change(place),
            None => Some(place.clone()),
        }
    }

    /// The hunk that shows `place`, which is in the change's hunk `in_review`, and its lines there.
    pub fn locate(self, in_review: usize, place: &Place) -> Option<(usize, Place)> {
        match self.history_diff() {
            Some(diff) => diff.locate(self.model.review.index.file_number(in_review), place),
            None => Some((in_review, place.clone())),
        }
    }

    /// Where the lines that `hunk` edits are in the whole change.
    pub fn overlap(self, hunk: usize) -> Overlap {
        let Some(diff) = self.history_diff() else {
            return Overlap {
                hunks: vec![hunk],
                is_complete: true,
            };
        };
        let (file, offset) = diff.file_of_hunk(hunk);
        let Some(number) = file.number_in_change() else {
            return Overlap::default();
        };
        let first = self.model.review.index.of_file(number).start;
        let cover = &file.covers[offset];
        let hunks = cover.hunks.iter().map(|offset| first + offset);
        Overlap {
            hunks: hunks.collect(),
            is_complete: cover.is_complete,
        }
    }

    /// The hunk of the change whose state `hunk` shows: the worst of those with its lines.
    pub fn hunk_in_review(self, hunk: usize) -> Option<usize> {
        if self.open.is_none() {
            return Some(hunk);
        }
        let Overlap { hunks, is_complete } = self.overlap(hunk);
        let worst = hunks
            .into_iter()
            .max_by_key(|hunk| self.model.heat_level(*hunk))?;
        if !is_complete && self.model.hunk_state(worst) == Some(HunkState::Clear) {
            return None;
        }
        Some(worst)
    }

    pub fn heat(self, hunk: usize) -> Option<&'a Heat> {
        Some(self.model.review.heat(self.hunk_in_review(hunk)?))
    }

    /// See [`ViewModel::hunk_state`].
    pub fn hunk_state(self, hunk: usize) -> Option<HunkState> {
        self.model.hunk_state(self.hunk_in_review(hunk)?)
    }

    /// See [`ViewModel::known_hunk_state`].
    pub fn proof_state(self, hunk: usize) -> Option<ProofState> {
        self.model.proof_state(self.hunk_in_review(hunk)?)
    }

    pub fn known_hunk_state(self, hunk: usize) -> Option<HunkState> {
        self.model.known_hunk_state(self.hunk_in_review(hunk)?)
    }

    /// Whether voters get the file of this hunk.
    pub fn is_reviewable(self, hunk: usize) -> bool {
        let review = &self.model.review;
        match self.open {
            Some(_) => review.info.skip_reason(self.index.file(hunk)).is_none(),
            None => review.is_reviewable(hunk),
        }
    }

    /// Whether a file is part of a run, but no reviewer can read it.
    pub fn is_unreadable(self, file: usize) -> bool {
        let in_review = self.file_in_review(file);
        in_review.is_some_and(|file| self.model.is_unreadable(file))
    }

    /// Whether the change's own seen marks cover this hunk.
    pub fn is_seen_in_review(self, hunk: usize) -> bool {
        let review = &self.model.review;
        let Some(diff) = self.history_diff() else {
            return review.is_seen(hunk);
        };
        // If the earlier revision had the same hunk elsewhere, its mark is not for this edit.
        let earlier = &diff.file_of_hunk(hunk).0.compared.earlier_hunks;
        let is_seen_anew =
            |hunk| review.is_seen(hunk) && !earlier.contains(&review.index.hunk(hunk).id);
        let Overlap { hunks, is_complete } = self.overlap(hunk);
        is_complete && hunks.into_iter().all(is_seen_anew)
    }

    /// Whether the user has marked this hunk, here or in the whole change.
    pub fn is_seen(self, hunk: usize) -> bool {
        let read_hunks = &self.model.history.read_hunks;
        self.history_diff()
            .is_some_and(|diff| read_hunks.contains(&(diff.part, hunk)))
            || self.is_seen_in_review(hunk)
    }

    /// Whether a file has hunks, and the user has marked them all.
    pub fn is_file_seen(self, file: usize) -> bool {
        let mut hunks = self.index.of_file(file);
        !hunks.is_empty() && hunks.all(|hunk| self.is_seen(hunk))
    }

    /// The hunk that has the card of `finding`.
    pub fn hunk_of(self, finding: &Finding) -> Option<usize> {
        match self.open {
            Some(open) => Some(open.finding_places.get(&finding.id)?.0),
            None => self.model.hunk_of(finding),
        }
    }

    /// The lines that a finding of this diff cites.
    pub fn place_of(self, finding: &'a Finding) -> &'a Place {
        let here = self
            .open
            .and_then(|open| open.finding_places.get(&finding.id));
        here.map_or(&finding.details().place, |(_, place)| place)
    }

    /// The last hunk that one reviewer's report cites, and its lines there.
    pub fn locate_report(self, report: &FindingDetails) -> Option<(usize, Place)> {
        let in_review = self.model.review.index.number(*report.hunks.last()?)?;
        self.locate(in_review, &report.place)
    }

    /// The lines in `hunk` that the sources of a finding cite.
    pub fn places_in(self, finding: &Finding, hunk: usize) -> Vec<Place> {
        let Some(diff) = self.history_diff() else {
            return self.model.places_in(finding, hunk).cloned().collect();
        };
        let mut places = diff.locate_finding(&self.model.review.index, finding);
        places.retain(|(other, _)| *other == hunk);
        places.into_iter().map(|(_, place)| place).collect()
    }

    /// Every finding that cites `hunk`.
    pub fn findings_on(self, hunk: usize) -> Vec<&'a Finding> {
        let Some(open) = self.open else {
            return self.model.findings_on(hunk).collect();
        };
        let ids = open.findings_by_hunk.get(&hunk).into_iter().flatten();
        ids.filter_map(|id| self.model.review.findings.get(id))
            .collect()
    }

    /// The findings that have their cards in `hunk`, worst first.
    pub fn findings_shown_in(self, hunk: usize) -> Vec<&'a Finding> {
        let mut findings = self.findings_on(hunk);
        findings.retain(|finding| self.model.shows(finding) && self.hunk_of(finding) == Some(hunk));
        findings.sort_by(|a, b| a.cmp_worst_first(b));
        findings
    }

    /// The threads of `file`, each with where it goes.
    pub fn threads(self, file: usize) -> Vec<(PlacedThread<'a>, CardPlace)> {
        let threads = match self.file_in_review(file) {
            Some(in_review) => self.model.threads(in_review),
            None => self.threads_outside_change(file),
        };
        let mut placed = Vec::new();
        for thread in threads {
            if let Some(place) = self.place_thread(thread.thread, thread.hunk) {
                placed.push((thread, place));
            }
        }
        placed
    }

    /// The threads on a file that the change no longer touches.
    fn threads_outside_change(self, file: usize) -> Vec<PlacedThread<'a>> {
        let path = &self.index.files()[file].path;
        let threads = self.model.all_threads().iter();
        threads
            .filter(|thread| thread.place.path == *path)
            .map(|thread| PlacedThread { thread, hunk: None })
            .collect()
    }

    /// Where a thread has its card in this diff.
    pub fn locate_thread(self, thread: &Thread) -> ThreadLocation {
        let (in_review, file) = match self.model.locate_thread(thread) {
            ThreadLocation::Hunk(hunk) => (Some(hunk), None),
            ThreadLocation::File(file) => (None, self.file_showing(file)),
            ThreadLocation::Elsewhere => {
                let mut files = self.index.files().iter();
                (None, files.position(|file| file.path == thread.place.path))
            }
        };
        match (self.place_thread(thread, in_review), file) {
            (
                Some(CardPlace {
                    hunk: Some(hunk), ..
                }),
                _,
            ) => ThreadLocation::Hunk(hunk),
            (Some(_), Some(file)) => ThreadLocation::File(file),
            _ => ThreadLocation::Elsewhere,
        }
    }

    /// Where a thread goes, which the whole change shows in its hunk `in_review`.
    fn place_thread(self, thread: &Thread, in_review: Option<usize>) -> Option<CardPlace> {
        let place = self.model.review.place_in_hunks(&thread.place);
        let found = match (self.history_diff(), in_review) {
            (_, Some(hunk)) => Some(self.locate(hunk, &place)?),
            (Some(diff), None) if matches!(diff.part, HistoryPart::Commit(_)) => return None,
            (Some(diff), None) if self.was_started_on_old_side(thread) => {
                diff.locate_earlier(&thread.place)
            }
            (_, None) => None,
        };
        Some(CardPlace::new(found, &place))
    }

    /// Whether a thread is outdated, and was started while the earlier revision was the latest.
    fn was_started_on_old_side(self, thread: &Thread) -> bool {
        let Some(HistoryPart::Revisions { from, .. }) = self.model.shown_part() else {
            return false;
        };
        let (Some(revisions), Some(first)) = (self.model.history.revisions(), thread.posts.first())
        else {
            return false;
        };
        // A forge gives times in whole seconds.
        let began = revisions.list[from].at / 1000 * 1000;
        let next = revisions.list.get(from + 1);
        thread.attachment == Attachment::Outdated
            && first.at >= began
            && next.is_none_or(|next| first.at <= next.at)
    }

    /// The user's comments in `file`, each with where it goes.
    pub fn comments(self, file: usize) -> Vec<(&'a PlacedComment, CardPlace)> {
        let comments = self.model.review.annotations.comments.values();
        comments
            .filter_map(|placed| Some((placed, self.place_comment(placed, file)?)))
            .collect()
    }

    fn place_comment(self, placed: &PlacedComment, file: usize) -> Option<CardPlace> {
        let path = &self.index.files()[file].path;
        let written_at = &placed.comment.place;
        if self.open.is_some() && placed.comment.revision == self.revision_name() {
            let has_line = |hunk: &usize| {
                let lines = self.index.hunk(*hunk).range(written_at.side);
                lines.contains(&written_at.line_end)
            };
            if written_at.path != *path {
                return None;
            }
            return Some(CardPlace {
                hunk: self.index.of_file(file).find(has_line),
                place: written_at.clone(),
            });
        }

        let Some(hunk) = placed.hunk else {
            let files = self.model.review.index.files();
            let path = self
                .file_in_review(file)
                .map_or(path, |file| &files[file].path);
            if placed.place.path != *path {
                return None;
            }
            return Some(CardPlace::new(None, &placed.place));
        };
        if Some(self.model.review.index.file_number(hunk)) != self.file_in_review(file) {
            return None;
        }
        let found = match self.history_diff() {
            // It may have been written on any line that a commit shows.
            Some(diff) => {
                let (offset, here) = diff.file(file).show(&placed.place, false)?;
                (self.index.of_file(file).start + offset, here)
            }
            None => (hunk, placed.place.clone()),
        };
        Some(CardPlace::new(Some(found), &placed.place))
    }

    /// What [`Comment::revision`] is for lines of this diff that the change does not have.
    pub fn revision_name(self) -> String {
        let model = self.model;
        let revision = &model.review.info.revision;
        match model.shown_part() {
            Some(part) => match model.history.commit(part) {
                Some(commit) => format!("commit {}", commit.id),
                None => format!("{} of {revision}", model.history.title(part)),
            },
            None => revision.clone(),
        }
    }

    /// Moves a new comment on lines of `file` to those lines in the change. If the change's diff
    /// does not have them, it stays on this diff, and counts as outdated.
    pub fn adopt_comment(self, file: usize, comment: Comment) -> Comment {
        if self.open.is_none() {
            return comment;
        }
        let index = &self.model.review.index;
        let is_in_diff = |place: &Place| {
            let has_line = |hunk| index.hunk(hunk).range(place.side).contains(&place.line_end);
            let in_review = self.file_in_review(file);
            place.is_whole_file() || in_review.is_some_and(|file| index.of_file(file).any(has_line))
        };
        match self.place_in_review(file, &comment.place) {
            Some(place) if is_in_diff(&place) => Comment { place, ..comment },
            // A quote is stored, and nothing knows the secrets of lines that the change lacks.
            _ => Comment {
                revision: self.revision_name(),
                quote: PLACEHOLDER.to_owned(),
                ..comment
            },
        }
    }

    /// Whether no test runs this line of the new side of `file`.
    pub fn is_untested(self, file: usize, line: u32) -> bool {
        let info = &self.model.review.info;
        if info.external_context.untested.is_empty() {
            return false;
        }
        let place = Place::line(self.index.files()[file].path.clone(), Side::New, line);
        self.place_in_review(file, &place)
            .is_some_and(|place| info.is_untested(&place.path, place.line_end))
    }
}

impl CardPlace {
    fn new(found: Option<(usize, Place)>, otherwise: &Place) -> Self {
        let (hunk, place) = found.unzip();
        Self {
            hunk,
            place: place.unwrap_or_else(|| otherwise.clone()),
        }
    }
}
