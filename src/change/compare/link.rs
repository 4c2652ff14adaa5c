//! Says which lines of a compared file are lines of the change under review.
//!
//! That puts findings and threads on a comparison, and takes comments and seen marks from it. A
//! line that a later commit has rewritten has no link, so nothing that is known of the change is
//! ever said about it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::file::{ComparedFile, FileNote};
use super::renames;
use crate::change::text::line_map::LineMap;
use crate::change::text::versions::ChangedFileReader;
use crate::git::Repo;
use crate::model::{Change, DiffLine, FileDiff, Hunk, LineKind, Place, Side};

/// The hunks of the change that have the lines which one compared hunk changes.
#[derive(Debug, Default)]
pub struct Cover {
    /// Their indices in their file.
    pub hunks: BTreeSet<usize>,
    /// Whether they have all of those lines.
    pub is_complete: bool,
}

#[derive(Debug)]
pub struct LinkedFile {
    pub compared: ComparedFile,
    link: Option<Link>,
    /// One for each hunk.
    pub covers: Vec<Cover>,
}

#[derive(Debug)]
struct Link {
    /// The number and the diff of the same file in the change.
    number: usize,
    diff: Arc<FileDiff>,
    /// Each leads from a side of the compared file to that side in the change, if both are known.
    old: Option<LineMap>,
    new: Option<LineMap>,
}

/// Links `files` to `change`. `head` is the commit on their new side, if that is one, and
/// `is_current` says that their new side is the change's own.
pub fn link_files(
    files: Vec<ComparedFile>,
    change: &Change,
    repo: Option<&Repo>,
    head: Option<&str>,
    is_current: bool,
) -> Vec<LinkedFile> {
    let mut numbers = HashMap::new();
    for (number, file) in change.files.iter().enumerate() {
        numbers.entry(file.base_path()).or_insert(number);
    }
    for (number, file) in change.files.iter().enumerate() {
        numbers.insert(&file.path, number);
    }
    let mut later_names = HashMap::new();
    if !is_current
        && files
            .iter()
            .any(|file| !numbers.contains_key(file.diff.path.as_str()))
        && let Some(((repo, head), tip)) = repo.zip(head).zip(change.info.tip.as_deref())
    {
        later_names = renames::between_commits(repo, head, tip);
    }

    let reader = ChangedFileReader::of(repo);
    let mut linked = Vec::new();
    for compared in files {
        let path = &compared.diff.path;
        let name = later_names.get(path).unwrap_or(path);
        let number = numbers.get(path.as_str()).or(numbers.get(name.as_str()));
        let is_taken_back = compared.note == Some(FileNote::TakenBack);
        let link = match number {
            // Hunks in reverse have the line numbers of another revision.
            Some(_) if is_taken_back && compared.old_text.is_none() => None,
            Some(&number) if is_current && change.files[number].path != *path => None,
            Some(&number) => Some(Link::new(&compared, number, change, &reader, is_current)),
            None => None,
        };
        let hunks = compared.diff.hunks.iter();
        let covers = hunks.map(|hunk| link.as_ref().map_or_else(Cover::default, |l| l.cover(hunk)));
        linked.push(LinkedFile {
            covers: covers.collect(),
            compared,
            link,
        });
    }
    linked
}

impl Link {
    fn new(
        compared: &ComparedFile,
        number: usize,
        change: &Change,
        reader: &ChangedFileReader,
        is_current: bool,
    ) -> Self {
        let diff = &change.files[number];
        let is_same_diff = (is_current && compared.has_own_hunks)
            || (compared.diff.old_blob == diff.old_blob && compared.diff.hunks == diff.hunks);
        let map = |side: Side| {
            if is_same_diff || (is_current && side == Side::New) {
                return Some(LineMap(Vec::new()));
            }
            let here = compared.read(reader, side)?;
            Some(LineMap::new(&here.text, &reader.read(diff, side)?.text))
        };
        Self {
            number,
            diff: Arc::clone(diff),
            old: map(Side::Old),
            new: map(Side::New),
        }
    }

    fn map(&self, side: Side) -> Option<&LineMap> {
        match side {
            Side::Old => self.old.as_ref(),
            Side::New => self.new.as_ref(),
        }
    }

    /// The index of the change's hunk that has this line of the compared file.
    fn hunk_with(&self, side: Side, line: u32) -> Option<usize> {
        let line = self.map(side)?.unedited_after(line)?;
        let has_line = |hunk: &Hunk| !hunk.is_file_hunk() && hunk.range(side).contains(&line);
        self.diff.hunks.iter().position(has_line)
    }

    fn cover(&self, hunk: &Hunk) -> Cover {
        let mut found = Vec::new();
        if hunk.is_file_hunk() {
            let mut others = self.diff.hunks.iter();
            found.push(others.position(|other| other.body == hunk.body));
        }
        let mut next_new = hunk.range(Side::New).start;
        for line in hunk.lines() {
            match (line.old, line.new) {
                (None, Some(new)) => found.push(self.hunk_with(Side::New, new)),
                // A removed line that the base does not have counts where it used to be.
                (Some(old), None) => found.push(
                    self.hunk_with(Side::Old, old)
                        .or_else(|| self.hunk_around(next_new)),
                ),
                _ => {}
            }
            next_new = line.new.map_or(next_new, |new| new + 1);
        }
        Cover {
            is_complete: !found.is_empty() && found.iter().all(Option::is_some),
            hunks: found.into_iter().flatten().collect(),
        }
    }

    /// The index of the change's hunk that has the lines on both sides of the gap above `line`.
    fn hunk_around(&self, line: u32) -> Option<usize> {
        let below = self.hunk_with(Side::New, line)?;
        if line > 1 && self.hunk_with(Side::New, line - 1) != Some(below) {
            return None;
        }
        Some(below)
    }
}

fn is_changed_within(line: &DiffLine, place: &Place) -> bool {
    let number = line.number(place.side);
    line.kind != LineKind::Context && number.is_some_and(|number| place.lines().contains(&number))
}

impl LinkedFile {
    /// The number of the same file in the change, unless the change no longer touches it.
    pub fn number_in_change(&self) -> Option<usize> {
        Some(self.link.as_ref()?.number)
    }

    /// Where the change has the lines of `place`, provided that it has all of them, unedited.
    pub fn place_in_change(&self, place: &Place) -> Option<Place> {
        let link = self.link.as_ref()?;
        let path = link.diff.path.clone();
        if place.is_whole_file() {
            return Some(Place::whole_file(path));
        }
        let map = link.map(place.side)?;
        if !map.leaves_unchanged(&place.lines()) {
            return None;
        }
        Some(Place {
            path,
            side: place.side,
            line_start: map.unedited_after(place.line_start)?,
            line_end: map.unedited_after(place.line_end)?,
        })
    }

    /// The index of the hunk that shows some lines of the change, and their numbers there.
    ///
    /// With `must_bring_them`, lines that the change adds or removes count only where this file
    /// adds or removes them, and not where it has them as context.
    pub fn show(&self, place: &Place, must_bring_them: bool) -> Option<(usize, Place)> {
        let link = self.link.as_ref()?;
        let diff = &self.compared.diff;
        if place.is_whole_file() {
            if !diff.hunks.first()?.is_file_hunk() {
                return None;
            }
            return Some((0, Place::whole_file(diff.path.clone())));
        }
        let mut in_change = link.diff.text_hunks().flat_map(Hunk::lines);
        let needs_edit = must_bring_them && in_change.any(|line| is_changed_within(&line, place));
        self.find(
            link.map(place.side)?,
            place,
            needs_edit,
            LineMap::unedited_after,
        )
    }

    /// The index of the hunk that removes some lines of the earlier revision, and their numbers on
    /// its old side.
    pub fn show_earlier(&self, place: &Place) -> Option<(usize, Place)> {
        if place.side != Side::New {
            return None;
        }
        let on_old_side = Place {
            side: Side::Old,
            ..place.clone()
        };
        let map = self.compared.from_earlier.as_ref()?;
        self.find(map, &on_old_side, true, LineMap::unedited_before)
    }

    /// Finds the last hunk with lines that `follow` leads into `place`.
    fn find(
        &self,
        map: &LineMap,
        place: &Place,
        needs_edit: bool,
        follow: fn(&LineMap, u32) -> Option<u32>,
    ) -> Option<(usize, Place)> {
        let diff = &self.compared.diff;
        for (index, hunk) in diff.hunks.iter().enumerate().rev() {
            let mut numbers = Vec::new();
            let mut has_edit = false;
            for line in hunk.lines() {
                if let Some(number) = line.number(place.side)
                    && follow(map, number).is_some_and(|there| place.lines().contains(&there))
                {
                    numbers.push(number);
                    has_edit |= line.kind != LineKind::Context;
                }
            }
            if let (Some(&line_start), Some(&line_end)) = (numbers.first(), numbers.last())
                && (has_edit || !needs_edit)
            {
                let here = Place {
                    path: diff.path.clone(),
                    side: place.side,
                    line_start,
                    line_end,
                };
                return Some((index, here));
            }
        }
        None
    }

    /// The lines of the change that a reader of the hunk at `index` has had before their eyes.
    pub fn lines_shown_by(&self, index: usize) -> Vec<(Side, u32)> {
        let Some(link) = &self.link else {
            return Vec::new();
        };
        let hunk = &self.compared.diff.hunks[index];
        if hunk.is_file_hunk() {
            let is_same = self.covers[index].is_complete;
            return if is_same {
                vec![(Side::New, 0)]
            } else {
                Vec::new()
            };
        }
        let in_change = |line: DiffLine| {
            let side = if line.new.is_some() {
                Side::New
            } else {
                Side::Old
            };
            Some((side, link.map(side)?.unedited_after(line.number(side)?)?))
        };
        hunk.lines().filter_map(in_change).collect()
    }
}
