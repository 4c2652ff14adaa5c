//! What the cockpit knows of the change's history, and the part of it that is on screen.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::order::ReadingOrder;
use super::totals::Totals;
use crate::change::LinkedFile;
use crate::engine::{Commits, Comparison, HistoryPart, RevisionDetails, Revisions};
use crate::git::LoggedCommit;
use crate::model::{Finding, FindingDetails, FindingId, Place, UserError};
use crate::review::HunkIndex;

/// The highlighter knows each file by one number. Those of a comparison start at a multiple of
/// this, which is above the number of files in any change.
const FILE_KEYS_PER_COMPARISON: usize = 1 << 18;

/// What the user has asked to see, while it is being read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wanted {
    SinceLastLook,
    /// A commit, counted from the first or, if negative, from the end.
    Commit(isize),
    Part(HistoryPart),
}

/// The parts are `None`, or missing, until the engine has read them.
#[derive(Default)]
pub struct KnownHistory {
    pub revisions: Option<Result<Revisions, UserError>>,
    pub commits: Option<Result<Commits, UserError>>,
    pub details: HashMap<usize, RevisionDetails>,
    pub diffs: HashMap<HistoryPart, Result<Arc<HistoryDiff>, UserError>>,
    pub wanted: Option<Wanted>,
    /// The hunks of each diff that the user has marked as read. This is not stored. A hunk of the
    /// change is marked as seen once they cover all of it.
    pub read_hunks: HashSet<(HistoryPart, usize)>,
}

impl KnownHistory {
    pub fn revisions(&self) -> Option<&Revisions> {
        self.revisions.as_ref()?.as_ref().ok()
    }

    pub fn commits(&self) -> Option<&Commits> {
        self.commits.as_ref()?.as_ref().ok()
    }

    /// The commit of `part`. Uncommitted work has none.
    pub fn commit(&self, part: HistoryPart) -> Option<&LoggedCommit> {
        match part {
            HistoryPart::Commit(index) => self.commits()?.list.get(index),
            HistoryPart::Revisions { .. } => None,
        }
    }

    pub fn diff(&self, part: HistoryPart) -> Option<&Arc<HistoryDiff>> {
        self.diffs.get(&part)?.as_ref().ok()
    }

    pub fn insert(&mut self, part: HistoryPart, result: Result<Arc<Comparison>, UserError>) {
        let first_key = (self.diffs.len() + 1) * FILE_KEYS_PER_COMPARISON;
        let diff = result.map(|comparison| Arc::new(HistoryDiff::new(part, comparison, first_key)));
        self.diffs.insert(part, diff);
    }

    /// Such as "revision 1 → 3" or "commit 2/5".
    pub fn title(&self, part: HistoryPart) -> String {
        match part {
            HistoryPart::Revisions { from, to } => format!("revision {} → {}", from + 1, to + 1),
            HistoryPart::Commit(_) if self.commit(part).is_none() => "uncommitted work".into(),
            HistoryPart::Commit(index) => {
                let count = self.commits().map_or(0, |commits| commits.list.len());
                format!("commit {}/{count}", index + 1)
            }
        }
    }
}

/// A comparison, with its hunks numbered.
pub struct HistoryDiff {
    pub part: HistoryPart,
    pub comparison: Arc<Comparison>,
    pub index: HunkIndex,
    /// The highlighter's number for its first file.
    pub first_key: usize,
    /// Its files, by their numbers in the change.
    by_number_in_change: HashMap<usize, Vec<usize>>,
}

impl HistoryDiff {
    fn new(part: HistoryPart, comparison: Arc<Comparison>, first_key: usize) -> Self {
        let mut by_number_in_change = HashMap::<_, Vec<_>>::new();
        for (number, file) in comparison.files.iter().enumerate() {
            if let Some(in_change) = file.number_in_change() {
                by_number_in_change
                    .entry(in_change)
                    .or_default()
                    .push(number);
            }
        }
        let diffs = comparison.files.iter();
        Self {
            part,
            index: HunkIndex::of(diffs.map(|file| Arc::clone(&file.compared.diff))),
            comparison,
            first_key,
            by_number_in_change,
        }
    }

    pub fn file(&self, number: usize) -> &LinkedFile {
        &self.comparison.files[number]
    }

    /// The file of a hunk, and the hunk's index in that file.
    pub fn file_of_hunk(&self, hunk: usize) -> (&LinkedFile, usize) {
        let file = self.index.file_number(hunk);
        (self.file(file), hunk - self.index.of_file(file).start)
    }

    /// The files that show the file with this number in the change.
    pub fn files_showing(&self, in_change: usize) -> &[usize] {
        let files = self.by_number_in_change.get(&in_change);
        files.map_or(&[], Vec::as_slice)
    }

    /// The hunk that shows `place`, which is in the change's file `in_change`, and its lines there.
    /// A commit shows only the lines that it has brought.
    pub fn locate(&self, in_change: usize, place: &Place) -> Option<(usize, Place)> {
        let is_commit = matches!(self.part, HistoryPart::Commit(_));
        self.files_showing(in_change).iter().find_map(|&file| {
            let (offset, here) = self.file(file).show(place, is_commit)?;
            Some((self.index.of_file(file).start + offset, here))
        })
    }

    /// Like [`Self::locate`], for lines of the earlier revision that have been removed since.
    pub fn locate_earlier(&self, place: &Place) -> Option<(usize, Place)> {
        let mut files = self.index.files().iter();
        let file = files.position(|file| file.base_path() == place.path)?;
        let (offset, here) = self.file(file).show_earlier(place)?;
        Some((self.index.of_file(file).start + offset, here))
    }

    /// The places of `finding` that this diff has. Its card goes at the first. `change` has the
    /// hunks of the change.
    pub fn locate_finding(&self, change: &HunkIndex, finding: &Finding) -> Vec<(usize, Place)> {
        let is_news = finding.differs_from_baseline && !matches!(self.part, HistoryPart::Commit(_));
        let locate = |report: &FindingDetails| match change.numbers(&report.hunks).last() {
            Some(hunk) => self.locate(change.file_number(hunk), &report.place),
            // Its code has gone, so it still has its place in an earlier revision.
            None if is_news => self.locate_earlier(&report.place),
            None => None,
        };
        let sources = finding.sources.iter().map(|source| &source.details);
        let reports = std::iter::once(finding.details()).chain(sources);
        reports.filter_map(locate).collect()
    }
}

/// The diff that is on screen in place of the whole change.
pub struct OpenDiff {
    pub diff: Arc<HistoryDiff>,
    pub order: ReadingOrder,
    pub totals: Totals,
    /// The hunk and the lines of each finding that is in it.
    pub finding_places: HashMap<FindingId, (usize, Place)>,
    pub findings_by_hunk: HashMap<usize, Vec<FindingId>>,
}

impl OpenDiff {
    pub fn new(diff: Arc<HistoryDiff>) -> Self {
        Self {
            diff,
            order: ReadingOrder::default(),
            totals: Totals::default(),
            finding_places: HashMap::new(),
            findings_by_hunk: HashMap::new(),
        }
    }
}
