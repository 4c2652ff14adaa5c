//! Finds the lines of a reviewed diff that a later fix is about.
//!
//! Blame names the commit that wrote each line, and a run that had that commit has reviewed it.
//! After a squash or a rebase no run had it. The line is then looked for by its text, among the
//! lines that runs have added to the same file.

use std::collections::{BTreeMap, HashSet};

use crate::git::{BlamedLine, Repo};
use crate::model::{
    ChangeInfo, DiffLine, FileDiff, FileStatus, Head, Hunk, HunkId, LineKind, Place, Side, words,
};
use crate::store::ReviewedFile;

/// How many letters and digits a line needs to be traced by its text. Shorter lines, such as a
/// brace or an `else`, appear in every change.
const MIN_DISTINCTIVE_CHARACTERS: usize = 8;

words!(
    /// How a line was traced. Blame is the stronger evidence, and sorts last.
    TracedBy { Content, Blame }
);

/// Two lines that follow each other, without their indentation.
pub type LinePair<'a> = (&'a str, &'a str);

/// A line of a run that the fix is about.
pub struct TracedLine {
    /// The line's index among the suspect lines. None for a line that the reviewed change removed
    /// and the fix restores.
    pub suspect: Option<usize>,
    pub traced_by: TracedBy,
    pub place: Place,
    pub hunk: HunkId,
}

/// Matches one file of a fix against the diffs of that file in earlier runs.
pub struct LineMatcher<'a> {
    pub repo: &'a Repo,
    /// The fix's diff of the file.
    pub fix: &'a FileDiff,
    pub suspects: &'a [BlamedLine],
    /// Every pair of lines in the file as it was before the fix.
    pub pairs_before_fix: HashSet<LinePair<'a>>,
}

impl LineMatcher<'_> {
    /// Returns the suspect lines that `reviewed` added. If there are none, returns one line that it
    /// removed and the fix restores, if there is one.
    pub fn trace(&self, reviewed: &ReviewedFile) -> Vec<TracedLine> {
        let mut traced = self.added_suspects(reviewed);
        if traced.is_empty()
            && let Some(line) = self.restored_line(&reviewed.file)
        {
            traced.push(line);
        }
        traced
    }

    fn added_suspects(&self, reviewed: &ReviewedFile) -> Vec<TracedLine> {
        // Asking git is slow, and many lines come from the same commit.
        let mut by_commit = BTreeMap::new();
        let mut traced = Vec::new();
        for (position, suspect) in self.suspects.iter().enumerate() {
            let nearest = lines_of_kind(&reviewed.file, LineKind::Added)
                .filter(|(_, line)| line.text.trim() == suspect.text.trim())
                .min_by_key(|(_, line)| line.new.map(|number| number.abs_diff(suspect.line)));
            let Some((hunk, line)) = nearest else {
                continue;
            };
            let evidence = by_commit
                .entry(&suspect.commit)
                .or_insert_with(|| self.evidence_for(&suspect.commit, &reviewed.info));
            let Some(traced_by) = *evidence else {
                continue;
            };
            if traced_by == TracedBy::Content && !is_distinctive(&suspect.text) {
                continue;
            }
            if let Some(place) = place_of(&reviewed.file, &line, Side::New) {
                traced.push(TracedLine {
                    suspect: Some(position),
                    traced_by,
                    place,
                    hunk,
                });
            }
        }
        traced
    }

    /// How a line from `commit` can be traced to the run of `reviewed`. None if the commit is older
    /// than that change.
    fn evidence_for(&self, commit: &str, reviewed: &ChangeInfo) -> Option<TracedBy> {
        if let Some(base) = &reviewed.base
            && self.repo.is_ancestor(commit, base)
        {
            return None;
        }
        match &reviewed.head {
            Head::Commit(head) if self.repo.is_ancestor(commit, head) => Some(TracedBy::Blame),
            _ => Some(TracedBy::Content),
        }
    }

    /// The first line that `reviewed` removed, in a hunk that was merged, and that the fix adds.
    fn restored_line(&self, reviewed: &FileDiff) -> Option<TracedLine> {
        let restored: HashSet<&str> = lines_of_kind(self.fix, LineKind::Added)
            .map(|(_, line)| line.text.trim())
            .collect();
        let was_merged = |id: HunkId| {
            if self.fix.status == FileStatus::Added {
                return reviewed.status == FileStatus::Deleted;
            }
            self.percent_merged(reviewed.hunks.iter().filter(|hunk| hunk.id == id)) > 0
        };
        let (hunk, line) = lines_of_kind(reviewed, LineKind::Removed).find(|(hunk, line)| {
            is_distinctive(line.text) && restored.contains(line.text.trim()) && was_merged(*hunk)
        })?;
        Some(TracedLine {
            suspect: None,
            traced_by: TracedBy::Content,
            place: place_of(reviewed, &line, Side::Old)?,
            hunk,
        })
    }

    /// Estimates how much of `hunks` was merged before the fix. Returns the percentage of the
    /// adjacent line pairs created by `hunks` that were in the file at that time.
    pub fn percent_merged<'h>(&self, hunks: impl IntoIterator<Item = &'h Hunk>) -> usize {
        let mut created = 0_usize;
        let mut merged = 0_usize;
        for hunk in hunks {
            let before = pairs_without(hunk, LineKind::Added);
            let after = pairs_without(hunk, LineKind::Removed);
            for pair in after.difference(&before) {
                created += 1;
                if self.pairs_before_fix.contains(pair) {
                    merged += 1;
                }
            }
        }
        // Removing lines at the start or end of a file creates no pair. Such a hunk may have been
        // merged, so it gets 1%, the lowest value that counts as merged.
        (100 * merged).checked_div(created).unwrap_or(1)
    }
}

/// Returns every pair of adjacent `lines`, with their indentation removed.
pub fn line_pairs<'a>(lines: impl Iterator<Item = &'a str>) -> HashSet<LinePair<'a>> {
    let lines: Vec<&str> = lines.map(str::trim).collect();
    lines.windows(2).map(|pair| (pair[0], pair[1])).collect()
}

/// Returns the adjacent pairs on one side of `hunk`: the side that lacks the lines of `kind`.
fn pairs_without(hunk: &Hunk, kind: LineKind) -> HashSet<LinePair<'_>> {
    line_pairs(
        hunk.lines()
            .filter(|line| line.kind != kind)
            .map(|line| line.text),
    )
}

fn lines_of_kind(file: &FileDiff, kind: LineKind) -> impl Iterator<Item = (HunkId, DiffLine<'_>)> {
    file.hunks
        .iter()
        .flat_map(|hunk| hunk.lines().map(|line| (hunk.id, line)))
        .filter(move |(_, line)| line.kind == kind)
}

fn place_of(file: &FileDiff, line: &DiffLine, side: Side) -> Option<Place> {
    let number = line.number(side)?;
    Some(Place {
        path: file.path.clone(),
        side,
        line_start: number,
        line_end: number,
    })
}

fn is_distinctive(line: &str) -> bool {
    line.chars().filter(|c| c.is_alphanumeric()).count() >= MIN_DISTINCTIVE_CHARACTERS
}
