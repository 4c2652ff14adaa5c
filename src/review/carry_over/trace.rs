//! Follows a finding from the revision that it was raised on to the current one, by the content of
//! both.
//!
//! It always starts from that first revision, so no step in between can lose a finding, and one
//! that was fixed can return.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::site::Site;
use super::versions::FileVersions;
use crate::change::{Contents, LineMap};
use crate::model::{
    DiffLine, FileDiff, FileStatus, FindingDetails, FixKind, Hunk, HunkId, LineKind, Place, Side,
};
use crate::redact::PLACEHOLDER;
use crate::review::state::Review;

/// Shorter lines, such as a lone bracket, are too common to identify any code.
pub const MIN_DISTINCTIVE_LINE_BYTES: usize = 4;

/// What happened to the lines of a finding.
#[derive(Clone, Debug, PartialEq)]
pub enum Trace {
    /// Its hunks are as they were.
    Same(Site),
    /// Its lines, or other lines of its hunks, have been edited or moved.
    Altered(Site),
    Fixed(FixKind, Option<Site>),
    /// The current target does not show what happened to it.
    Outside,
}

impl Trace {
    pub fn site(&self) -> Option<&Site> {
        match self {
            Self::Same(site) | Self::Altered(site) => Some(site),
            Self::Fixed(_, site) => site.as_ref(),
            Self::Outside => None,
        }
    }
}

/// Maps files, hunks and findings from the change of an earlier run to the current change.
pub struct Tracer<'a> {
    pub earlier: &'a Review,
    pub current: &'a Review,
    pub contents: &'a dyn Contents,
}

impl Tracer<'_> {
    /// Whether the current target includes the earlier one. Only then is missing code really gone.
    pub fn covers_earlier_target(&self) -> bool {
        let earlier = &self.earlier.info;
        let current = &self.current.info;
        current.covers_series
            || (earlier.scope == current.scope && earlier.only_paths == current.only_paths)
    }

    fn current_files(&self) -> impl DoubleEndedIterator<Item = &FileDiff> {
        self.current.index.files().iter().map(Arc::as_ref)
    }

    /// The file of the current change that the earlier `file` has become, under whichever name.
    pub fn current_file(&self, file: &FileDiff) -> Option<&FileDiff> {
        if let Some(same_path) = self
            .current_files()
            .rfind(|current| current.path == file.path)
        {
            let is_newly_deleted =
                same_path.status == FileStatus::Deleted && file.status != FileStatus::Deleted;
            if is_newly_deleted && let Some(similar) = self.similar_new_file(file) {
                return Some(similar);
            }
            return Some(same_path);
        }
        let renamed = self
            .current_files()
            .find(|current| current.base_path() == file.base_path());
        if renamed.is_none() && self.covers_earlier_target() {
            return self.similar_new_file(file);
        }
        renamed
    }

    /// A file that is new in the change and adds at least half the lines that `file` added. Git
    /// sees no rename of a file that the base never had, nor of one that was edited too much.
    fn similar_new_file(&self, file: &FileDiff) -> Option<&FileDiff> {
        let lines: HashSet<&str> = added_lines(file).collect();
        let earlier_files = self.earlier.index.files().iter();
        let earlier_paths: HashSet<&str> = earlier_files.map(|file| file.path.as_str()).collect();
        let count_shared = |current| {
            added_lines(current)
                .filter(|line| lines.contains(line))
                .count()
        };
        let (shared, best) = self
            .current_files()
            .filter(|current| !earlier_paths.contains(current.path.as_str()))
            .map(|current| (count_shared(current), current))
            .max_by_key(|(shared, _)| *shared)?;
        if 2 * shared < lines.len().max(1) {
            return None;
        }
        Some(best)
    }

    /// Returns the current hunks that equal these earlier `hunks` of `file`. The result can be
    /// longer than `hunks` if the file contains the same hunk twice.
    pub fn equal_hunks(&self, file: &FileDiff, hunks: &[&Hunk]) -> Vec<HunkId> {
        if hunks.is_empty() {
            return Vec::new();
        }
        let Some(current_file) = self.current_file(file) else {
            return Vec::new();
        };
        let by_body: HashMap<&str, &Hunk> = hunks.iter().map(|hunk| (&*hunk.body, *hunk)).collect();
        let mut equal = Vec::new();
        for hunk in &current_file.hunks {
            if let Some(earlier) = by_body.get(&*hunk.body)
                && is_same_hunk((file, earlier), (current_file, hunk))
            {
                equal.push(hunk.id);
            }
        }
        equal
    }

    /// Finds out what happened to a finding. `fixes` are the suggestions that would fix it.
    pub fn trace(&self, details: &FindingDetails, fixes: &[&str]) -> Trace {
        let index = &self.earlier.index;
        let numbers: Vec<usize> = index.numbers(&details.hunks).collect();
        let Some(&first) = numbers.first() else {
            return Trace::Outside;
        };
        let file = index.file(first);
        let hunks: Vec<&Hunk> = numbers.iter().map(|number| index.hunk(*number)).collect();
        if details.place.is_whole_file() {
            return self.trace_file_hunk(file, hunks[0]);
        }

        let current_file = self.current_file(file);
        if let Some(current) = current_file {
            if let Some(site) = Site::in_unchanged_diff(file, current, &details.place, hunks[0]) {
                return Trace::Same(site);
            }
            if current.unreadable.is_some() && current.hunks.is_empty() {
                return Trace::Outside;
            }
        } else if !self.covers_earlier_target() {
            return Trace::Outside;
        }

        let Some(versions) = self.read_versions(file, current_file) else {
            return self.trace_by_hunks(details, &hunks, current_file);
        };
        let trace = self.trace_by_content(details, fixes, &hunks, current_file, &versions);
        // "Reverted" closes a finding, so its code must not be anywhere else.
        if let Trace::Fixed(FixKind::Reverted, _) = trace {
            if !self.covers_earlier_target() {
                return Trace::Outside;
            }
            if let Some(site) = self.find_reworked_line(details) {
                return Trace::Altered(site);
            }
        }
        trace
    }

    /// Follows a finding about a rename, a mode, a symlink or an empty file. Such a finding has no
    /// lines of text to follow.
    fn trace_file_hunk(&self, file: &FileDiff, hunk: &Hunk) -> Trace {
        let mut related: Vec<&FileDiff> = self
            .current_files()
            .filter(|current| current.path == file.path || current.base_path() == file.base_path())
            .collect();
        if let Some(current) = self.current_file(file) {
            related.push(current);
        }
        // A path that has become a symlink is listed twice, so an equal hunk is looked for first.
        related.sort_by_key(|current| {
            current
                .hunks
                .first()
                .is_none_or(|first| first.body != hunk.body)
        });
        for current in &related {
            if let Some(site) = Site::new(current, Side::New, 0..1, true) {
                return self.same_or_altered(site, &[hunk]);
            }
        }
        // Git shows a rename as a deletion and an addition once the file is edited enough.
        related.retain(|current| {
            current.status != FileStatus::Modified || current.unreadable.is_some()
        });
        if related.is_empty() && self.covers_earlier_target() {
            return Trace::Fixed(FixKind::Reverted, None);
        }
        let place = Place::whole_file(file.path.clone());
        match related
            .iter()
            .find_map(|current| Site::nearest(current, &place))
        {
            Some(site) => Trace::Altered(site),
            None => Trace::Outside,
        }
    }

    fn read_versions(
        &self,
        file: &FileDiff,
        current_file: Option<&FileDiff>,
    ) -> Option<FileVersions> {
        let current = match current_file {
            Some(current) => self.contents.version(current, Side::New),
            None => self.contents.untouched(file.base_path()),
        };
        Some(FileVersions {
            base: self.contents.version(file, Side::Old)?,
            earlier: self.contents.version(file, Side::New)?,
            current: current?,
        })
    }

    /// Follows a finding when only the hunks of its file are known, as for a patch.
    fn trace_by_hunks(
        &self,
        details: &FindingDetails,
        hunks: &[&Hunk],
        current_file: Option<&FileDiff>,
    ) -> Trace {
        let Some(file) = current_file else {
            return Trace::Outside;
        };
        let found = self.find_cited_lines(details, [file], |_| true);
        match found.or_else(|| Site::nearest(file, &details.place)) {
            Some(site) => self.same_or_altered(site, hunks),
            None => Trace::Outside,
        }
    }

    /// Follows a finding on the earlier `hunks` by comparing the whole versions of its file.
    fn trace_by_content(
        &self,
        details: &FindingDetails,
        fixes: &[&str],
        hunks: &[&Hunk],
        current_file: Option<&FileDiff>,
        versions: &FileVersions,
    ) -> Trace {
        let lines = details.place.lines();
        let since_base = LineMap::new(&versions.base.text, &versions.current.text);
        let without_site = || self.trace_without_site(details, hunks, current_file, &since_base);
        if details.place.side == Side::Old {
            if let Some(site) = self.find_cited_lines(details, current_file, |_| true) {
                return self.same_or_altered(site, hunks);
            }
            // The removed lines are back.
            if self.cites_an_edit(details) && since_base.leaves_unchanged(&lines) {
                return Trace::Fixed(FixKind::Reverted, None);
            }
            return without_site();
        }

        let since_earlier = LineMap::new(&versions.earlier.text, &versions.current.text);
        let has_same_lines = since_earlier.leaves_unchanged(&lines);
        let site = current_file.and_then(|file| {
            Site::new(
                file,
                Side::New,
                since_earlier.follow(&lines),
                has_same_lines,
            )
        });
        if let Some(site) = &site
            && self.is_unchanged(site, hunks)
        {
            return Trace::Same(site.clone());
        }
        if fixes.iter().any(|fix| versions.has_applied(&lines, fix)) {
            return Trace::Fixed(FixKind::Applied, site);
        }
        if !has_same_lines {
            // Lines that have moved are in a new hunk. Their own file is searched first.
            let files = current_file.into_iter().chain(self.current_files());
            let is_new = |hunk: &Hunk| self.earlier.index.number(hunk.id).is_none();
            if let Some(moved) = self.find_cited_lines(details, files, is_new) {
                return Trace::Altered(moved);
            }
            if versions.has_reverted(&lines, &since_earlier, &since_base) {
                return Trace::Fixed(FixKind::Reverted, None);
            }
        }
        let mut trace = match site {
            Some(site) => Trace::Altered(site),
            None => without_site(),
        };
        if has_same_lines && let Trace::Altered(site) = &mut trace {
            site.has_same_lines = true;
        }
        trace
    }

    /// Follows a finding whose lines no current hunk shows.
    fn trace_without_site(
        &self,
        details: &FindingDetails,
        hunks: &[&Hunk],
        current_file: Option<&FileDiff>,
        since_base: &LineMap,
    ) -> Trace {
        let is_undone = |hunk: &&Hunk| {
            since_base
                .edits_around(&hunk.range(Side::Old))
                .next()
                .is_none()
        };
        if hunks.iter().all(is_undone) {
            return Trace::Fixed(FixKind::Reverted, None);
        }
        if self.covers_earlier_target()
            && let Some(file) = current_file
            && let Some(site) = Site::nearest(file, &details.place)
        {
            return Trace::Altered(site);
        }
        Trace::Outside
    }

    /// Finds a newly added line that has two thirds of the words of the longest cited one. It may
    /// be that line, moved and edited.
    fn find_reworked_line(&self, details: &FindingDetails) -> Option<Site> {
        let cited = self.earlier.cited_lines(details);
        let longest = cited.into_iter().max_by_key(|line| line.trim().len())?;
        let wanted = words_of(longest);
        if wanted.len() < 2 || details.place.side != Side::New {
            return None;
        }
        let earlier_files = self.earlier.index.files().iter();
        let added_before: HashSet<&str> =
            earlier_files.flat_map(|file| added_lines(file)).collect();
        let is_reworked = |line: &DiffLine| {
            line.kind == LineKind::Added
                && !added_before.contains(line.text.trim())
                && 3 * words_of(line.text).intersection(&wanted).count() >= 2 * wanted.len()
        };
        self.current_files().find_map(|file| {
            let line = file.hunks.iter().flat_map(Hunk::lines).find(is_reworked)?;
            let number = line.new?;
            Site::new(file, Side::New, number..number + 1, false)
        })
    }

    /// Whether any cited line was added or removed by the earlier change.
    fn cites_an_edit(&self, details: &FindingDetails) -> bool {
        let index = &self.earlier.index;
        index
            .numbers(&details.hunks)
            .flat_map(|hunk| index.hunk(hunk).lines())
            .filter(|line| line.kind != LineKind::Context)
            .filter_map(|line| line.number(details.place.side))
            .any(|number| details.place.lines().contains(&number))
    }

    /// Whether `site` holds the cited lines, in hunks that equal the `earlier_hunks`.
    fn is_unchanged(&self, site: &Site, earlier_hunks: &[&Hunk]) -> bool {
        let index = &self.current.index;
        let bodies = index
            .numbers(&site.hunks)
            .map(|hunk| &index.hunk(hunk).body);
        site.is_exact_match && bodies.eq(earlier_hunks.iter().map(|hunk| &hunk.body))
    }

    fn same_or_altered(&self, site: Site, earlier_hunks: &[&Hunk]) -> Trace {
        if self.is_unchanged(&site, earlier_hunks) {
            Trace::Same(site)
        } else {
            Trace::Altered(site)
        }
    }

    /// Finds the cited lines again, however they are indented. Returns the nearest place in the
    /// first of `files` that has one.
    fn find_cited_lines<'f>(
        &self,
        details: &FindingDetails,
        files: impl IntoIterator<Item = &'f FileDiff>,
        is_searched: impl Fn(&Hunk) -> bool,
    ) -> Option<Site> {
        let cited = self.earlier.cited_lines(details);
        let side = details.place.side;
        let cites_an_edit = self.cites_an_edit(details);
        let equals_cited = |found: &[(u32, DiffLine)], trim: fn(&str) -> &str| {
            found
                .iter()
                .map(|(_, line)| trim(line.text))
                .eq(cited.iter().map(|line| trim(line)))
        };
        let is_match = |found: &[(u32, DiffLine)]| {
            equals_cited(found, str::trim)
                && (!cites_an_edit || found.iter().any(|(_, line)| line.kind != LineKind::Context))
        };
        files.into_iter().find_map(|file| {
            let numbered_lines: Vec<(u32, DiffLine)> = file
                .text_hunks()
                .filter(|hunk| is_searched(hunk))
                .flat_map(Hunk::lines)
                .filter_map(|line| Some((line.number(side)?, line)))
                .collect();
            let matches = numbered_lines
                .windows(cited.len().max(1))
                .filter(|found| is_match(found));
            let found =
                matches.min_by_key(|found| found[0].0.abs_diff(details.place.line_start))?;
            let (start, _) = found[0];
            let has_same_indentation = equals_cited(found, str::trim_end);
            Site::new(
                file,
                side,
                start..start + cited.len() as u32,
                has_same_indentation,
            )
        })
    }
}

/// Whether two hunks, each with its file, were made from the same bytes.
pub fn is_same_hunk(
    (file, hunk): (&FileDiff, &Hunk),
    (other_file, other): (&FileDiff, &Hunk),
) -> bool {
    if hunk.body != other.body || file.encoding != other_file.encoding {
        return false;
    }
    let cell_kind = |file: &FileDiff, hunk| file.cell_of(hunk).map(|cell| cell.kind);
    if cell_kind(file, hunk) != cell_kind(other_file, other) {
        return false;
    }
    if hunk.id == other.id || !hunk.body.contains(PLACEHOLDER) {
        return true;
    }
    // Redacted lines look alike whatever they hide.
    let digests = redacted_digests(file, hunk);
    !digests.is_empty() && digests == redacted_digests(other_file, other)
}

fn redacted_digests<'a>(file: &'a FileDiff, hunk: &Hunk) -> Vec<&'a str> {
    let lines = file
        .redacted_lines
        .iter()
        .filter(|line| line.hunk == hunk.id);
    lines.map(|line| line.digest.as_str()).collect()
}

fn words_of(line: &str) -> HashSet<&str> {
    let words = line.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty()).collect()
}

/// The distinctive lines that the diff of `file` adds, without their indentation.
fn added_lines(file: &FileDiff) -> impl Iterator<Item = &str> {
    file.hunks
        .iter()
        .flat_map(Hunk::lines)
        .filter(|line| line.kind == LineKind::Added)
        .map(|line| line.text.trim())
        .filter(|text| text.len() >= MIN_DISTINCTIVE_LINE_BYTES)
}
