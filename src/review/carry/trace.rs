//! Follows a finding from the revision that it was raised on to the present one, by the content of
//! both.
//!
//! It always starts from that first revision, so no step in between can lose a finding, and one
//! that was fixed can return.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::change::{Contents, FileText, LineEdit, LineMap};
use crate::model::{
    FileDiff, FileStatus, Hunk, HunkId, LineKind, Observation, Place, Remedy, Side,
};
use crate::redact::PLACEHOLDER;
use crate::review::Review;

#[derive(Clone, Debug, PartialEq)]
pub struct Site {
    pub place: Place,
    pub hunks: Vec<HunkId>,
    /// Whether these are the very lines that were cited, so that a suggestion still fits.
    pub is_intact: bool,
    /// Whether the cited lines are still in the file. They may have left the diff, and then `place`
    /// is only near them.
    pub has_same_lines: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Trace {
    /// Its hunks are as they were.
    Same(Site),
    Altered(Site),
    Fixed(Remedy, Option<Site>),
    /// The present target does not show what has become of it.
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

pub struct Tracer<'a> {
    pub then: &'a Review,
    pub now: &'a Review,
    pub contents: &'a dyn Contents,
}

/// One file before the change, as it was reviewed, and as it is now.
struct Versions {
    base: FileText,
    then: FileText,
    now: FileText,
}

impl Tracer<'_> {
    /// Whether the present target takes in the earlier one, so that what it lacks has really gone.
    pub fn has_whole_view(&self) -> bool {
        let (then, now) = (&self.then.info, &self.now.info);
        now.is_whole || (&then.scope, &then.only) == (&now.scope, &now.only)
    }

    /// What `file` is called in the present change.
    pub fn successor(&self, file: &FileDiff) -> Option<&FileDiff> {
        let files = || self.now.index.files().iter().map(|file| &**file);
        let renamed = || files().find(|own| own.former_path() == file.former_path());
        // Git sees no rename of a file that the base never had, nor of one that was edited too
        // much.
        let alike = || {
            let lines: HashSet<&str> = added(file).collect();
            let known: HashSet<&str> = self
                .then
                .index
                .files()
                .iter()
                .map(|known| &*known.path)
                .collect();
            let is_newcomer = |own: &&FileDiff| !known.contains(&*own.path);
            let shared = files()
                .filter(is_newcomer)
                .map(|own| (added(own).filter(|line| lines.contains(line)).count(), own));
            shared
                .filter(|(shared, _)| 2 * shared >= lines.len().max(1))
                .max_by_key(|(shared, _)| *shared)
                .map(|(_, own)| own)
        };
        let kept = files().rfind(|own| own.path == file.path);
        let is_gone = |own: &&FileDiff| {
            own.status == FileStatus::Deleted && file.status != FileStatus::Deleted
        };
        match kept {
            Some(kept) if !is_gone(&kept) => Some(kept),
            Some(kept) => alike().or(Some(kept)),
            None => renamed().or_else(|| self.has_whole_view().then(alike)?),
        }
    }

    /// The hunks of the present change that are what these of `file` were. There are more where
    /// they have twins.
    pub fn equals(&self, file: &FileDiff, hunks: &[&Hunk]) -> Vec<HunkId> {
        if hunks.is_empty() {
            return Vec::new();
        }
        let Some(successor) = self.successor(file) else {
            return Vec::new();
        };
        let by_body: HashMap<&str, &Hunk> = hunks.iter().map(|hunk| (&*hunk.body, *hunk)).collect();
        let is_kept = |own: &&Hunk| {
            by_body
                .get(&*own.body)
                .is_some_and(|was| is_same_hunk((file, was), (successor, own)))
        };
        successor
            .hunks
            .iter()
            .filter(is_kept)
            .map(|own| own.id)
            .collect()
    }

    /// `fixes` are the suggestions that would settle it.
    pub fn trace(&self, said: &Observation, fixes: &[&str]) -> Trace {
        let numbers: Vec<usize> = said
            .hunks
            .iter()
            .filter_map(|id| self.then.index.number(*id))
            .collect();
        let Some(file) = numbers.first().map(|first| &**self.then.index.file(*first)) else {
            return Trace::Outside;
        };
        let hunks: Vec<&Hunk> = numbers
            .iter()
            .map(|number| self.then.index.hunk(*number))
            .collect();
        if said.place.is_whole_file() {
            return self.trace_file_hunk(file, hunks[0]);
        }
        let successor = self.successor(file);
        if let Some(site) = successor.and_then(|now| in_same_file(file, now, &said.place, hunks[0]))
        {
            return Trace::Same(site);
        } else if successor.map_or(!self.has_whole_view(), |now| {
            now.unreadable.is_some() && now.hunks.is_empty()
        }) {
            return Trace::Outside;
        }
        let Some(versions) = self.versions(file, successor) else {
            let site = successor.and_then(|now| {
                self.found_again(said, [now], |_| true)
                    .or_else(|| nearest(now, &said.place))
            });
            return site.map_or(Trace::Outside, |site| self.judged(site, &hunks));
        };
        match self.by_content(said, fixes, &hunks, successor, &versions) {
            Trace::Fixed(Remedy::Reverted, _) if !self.has_whole_view() => Trace::Outside,
            reverted @ Trace::Fixed(Remedy::Reverted, _) => {
                self.reworked(said).map_or(reverted, Trace::Altered)
            }
            trace => trace,
        }
    }

    /// Follows a finding on a rename, a mode, a symlink or an empty file. No line of text tells
    /// what became of that.
    fn trace_file_hunk(&self, file: &FileDiff, hunk: &Hunk) -> Trace {
        let files = self.now.index.files().iter().map(|now| &**now);
        let mut related: Vec<&FileDiff> = files
            .filter(|now| now.path == file.path || now.former_path() == file.former_path())
            .collect();
        related.extend(self.successor(file));
        // A path that has become a symlink is listed twice, so an equal hunk is looked for first.
        related.sort_by_key(|now| now.hunks.first().is_none_or(|own| own.body != hunk.body));
        if let Some(site) = related
            .iter()
            .find_map(|now| site(now, Side::New, 0..1, true))
        {
            return self.judged(site, &[hunk]);
        }
        // Git shows a rename as a deletion and an addition once the file is edited enough.
        related.retain(|now| now.status != FileStatus::Modified || now.unreadable.is_some());
        if related.is_empty() && self.has_whole_view() {
            return Trace::Fixed(Remedy::Reverted, None);
        }
        let place = Place::whole_file(file.path.clone());
        related
            .iter()
            .find_map(|now| nearest(now, &place))
            .map_or(Trace::Outside, Trace::Altered)
    }

    fn versions(&self, file: &FileDiff, successor: Option<&FileDiff>) -> Option<Versions> {
        let now = successor.map_or_else(
            || self.contents.untouched(file.former_path()),
            |now| self.contents.version(now, Side::New),
        );
        Some(Versions {
            base: self.contents.version(file, Side::Old)?,
            then: self.contents.version(file, Side::New)?,
            now: now?,
        })
    }

    fn by_content(
        &self,
        said: &Observation,
        fixes: &[&str],
        hunks: &[&Hunk],
        file: Option<&FileDiff>,
        versions: &Versions,
    ) -> Trace {
        let (lines, since_base) = (
            said.place.lines(),
            LineMap::new(&versions.base.text, &versions.now.text),
        );
        let is_undone = hunks
            .iter()
            .all(|hunk| since_base.around(&hunk.range(Side::Old)).next().is_none());
        let fallback = || match file.and_then(|file| nearest(file, &said.place)) {
            _ if is_undone => Trace::Fixed(Remedy::Reverted, None),
            Some(site) if self.has_whole_view() => Trace::Altered(site),
            _ => Trace::Outside,
        };
        if said.place.side == Side::Old {
            return match self.found_again(said, file, |_| true) {
                Some(site) => self.judged(site, hunks),
                None if self.cites_an_edit(said) && since_base.leaves(&lines) => {
                    Trace::Fixed(Remedy::Reverted, None)
                }
                None => fallback(),
            };
        }
        let map = LineMap::new(&versions.then.text, &versions.now.text);
        let site =
            file.and_then(|file| site(file, Side::New, map.follow(&lines), map.leaves(&lines)));
        let is_new = |hunk: &Hunk| self.then.index.number(hunk.id).is_none();
        let everywhere = self.now.index.files().iter().map(|file| &**file);
        if let Some(same @ Trace::Same(_)) = site.clone().map(|site| self.judged(site, hunks)) {
            same
        } else if fixes.iter().any(|fix| versions.has_applied(&lines, fix)) {
            Trace::Fixed(Remedy::Applied, site)
        } else if map.leaves(&lines) {
            match site.map_or_else(fallback, Trace::Altered) {
                Trace::Altered(site) => Trace::Altered(Site {
                    has_same_lines: true,
                    ..site
                }),
                other => other,
            }
        } else if let Some(moved) =
            self.found_again(said, file.into_iter().chain(everywhere), is_new)
        {
            Trace::Altered(moved)
        } else if versions.has_reverted(&lines, &map, &since_base) {
            Trace::Fixed(Remedy::Reverted, None)
        } else {
            site.map_or_else(fallback, Trace::Altered)
        }
    }

    /// A line that the change has newly added, with most words of the longest cited one. It may be
    /// that line, moved and edited.
    fn reworked(&self, said: &Observation) -> Option<Site> {
        let longest = self
            .then
            .cited(said)
            .into_iter()
            .max_by_key(|line| line.trim().len())?;
        let wanted =
            Some(words(longest)).filter(|words| words.len() > 1 && said.place.side == Side::New)?;
        let known: HashSet<&str> = self
            .then
            .index
            .files()
            .iter()
            .flat_map(|file| added(file))
            .collect();
        self.now.index.files().iter().find_map(|file| {
            let lines = file.hunks.iter().flat_map(Hunk::lines);
            let mut new = lines
                .filter(|line| line.kind == LineKind::Added && !known.contains(line.text.trim()));
            let number = new
                .find(|line| {
                    3 * words(line.text).intersection(&wanted).count() >= 2 * wanted.len()
                })?
                .new?;
            site(file, Side::New, number..number + 1, false)
        })
    }

    fn cites_an_edit(&self, said: &Observation) -> bool {
        let hunks = said
            .hunks
            .iter()
            .filter_map(|id| self.then.index.number(*id));
        let mut lines = hunks
            .flat_map(|hunk| self.then.index.hunk(hunk).lines())
            .filter(|line| line.kind != LineKind::Context);
        lines.any(|line| {
            line.number(said.place.side)
                .is_some_and(|number| said.place.lines().contains(&number))
        })
    }

    fn judged(&self, site: Site, before: &[&Hunk]) -> Trace {
        let now = site
            .hunks
            .iter()
            .filter_map(|id| self.now.index.number(*id))
            .map(|hunk| &self.now.index.hunk(hunk).body);
        if site.is_intact && now.eq(before.iter().map(|hunk| &hunk.body)) {
            Trace::Same(site)
        } else {
            Trace::Altered(site)
        }
    }

    /// The nearest place, in the first of `files` that has one, where the cited lines stand,
    /// however indented.
    fn found_again<'f>(
        &self,
        said: &Observation,
        files: impl IntoIterator<Item = &'f FileDiff>,
        is_searched: impl Fn(&Hunk) -> bool,
    ) -> Option<Site> {
        let (cited, side, is_edit) = (
            self.then.cited(said),
            said.place.side,
            self.cites_an_edit(said),
        );
        files.into_iter().find_map(|file| {
            let lines = file
                .text_hunks()
                .filter(|hunk| is_searched(hunk))
                .flat_map(Hunk::lines);
            let lines: Vec<_> = lines
                .filter_map(|line| Some((line.number(side)?, line)))
                .collect();
            let places = lines.windows(cited.len().max(1)).filter(|found| {
                found
                    .iter()
                    .map(|(_, line)| line.text.trim())
                    .eq(cited.iter().map(|line| line.trim()))
                    && (!is_edit || found.iter().any(|(_, line)| line.kind != LineKind::Context))
            });
            let found = places.min_by_key(|found| found[0].0.abs_diff(said.place.line_start))?;
            let is_intact = found
                .iter()
                .map(|(_, line)| line.text.trim_end())
                .eq(cited.iter().map(|line| line.trim_end()));
            site(
                file,
                side,
                found[0].0..found[0].0 + cited.len() as u32,
                is_intact,
            )
        })
    }
}

impl Versions {
    fn has_applied(&self, lines: &Range<u32>, fix: &str) -> bool {
        let fixed = self.then.replacing(lines.start, lines.end - 1, fix);
        let Some(fixed) = fixed.filter(|fixed| !LineMap::new(&self.then.text, fixed).0.is_empty())
        else {
            return false;
        };
        let (map, own) = (
            LineMap::new(&fixed, &self.now.text),
            lines.start..lines.start + fix.lines().count() as u32,
        );
        let cited: Vec<&str> = self.then.lines(lines).map(str::trim).collect();
        let keeps_the_fault = |edit: &LineEdit| {
            self.now
                .lines(&edit.after)
                .any(|line| cited.contains(&line.trim()))
        };
        map.leaves(&own) && !map.around(&own).any(keeps_the_fault)
    }

    fn has_reverted(&self, lines: &Range<u32>, map: &LineMap, since_base: &LineMap) -> bool {
        let edits = LineMap::new(&self.base.text, &self.then.text).0;
        let own: Vec<_> = edits
            .iter()
            .filter(|edit| edit.after.start < lines.end && lines.start < edit.after.end)
            .collect();
        let old: HashSet<&str> = own
            .iter()
            .flat_map(|edit| self.base.lines(&edit.before))
            .map(str::trim_end)
            .collect();
        let is_all_old = map
            .within(lines)
            .flat_map(|edit| self.now.lines(&edit.after))
            .all(|line| old.contains(line.trim_end()));
        let is_as_before = |edit: &&LineEdit| match edit.before.is_empty() {
            true => {
                map.follow(lines).is_empty() || since_base.around(&edit.before).next().is_none()
            }
            false => since_base.leaves(&edit.before),
        };
        self.now.text.is_empty() || !own.is_empty() && is_all_old && own.iter().all(is_as_before)
    }
}

/// Whether two hunks, each with its file, were made from the same bytes.
pub fn is_same_hunk(
    (file, hunk): (&FileDiff, &Hunk),
    (other_file, other): (&FileDiff, &Hunk),
) -> bool {
    let hidden = |file: &'_ FileDiff, hunk: &Hunk| -> Vec<String> {
        file.hidden
            .iter()
            .filter(|line| line.hunk == hunk.id)
            .map(|line| line.digest.clone())
            .collect()
    };
    if hunk.body != other.body || file.encoding != other_file.encoding {
        return false;
    }
    if hunk.id == other.id || !hunk.body.contains(PLACEHOLDER) {
        return true;
    }
    let digests = hidden(file, hunk);
    !digests.is_empty() && digests == hidden(other_file, other)
}

fn words(line: &str) -> HashSet<&str> {
    line.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
        .collect()
}

fn added(file: &FileDiff) -> impl Iterator<Item = &str> {
    let lines = file
        .hunks
        .iter()
        .flat_map(Hunk::lines)
        .filter(|line| line.kind == LineKind::Added);
    lines
        .map(|line| line.text.trim())
        .filter(|text| text.len() > 3)
}

/// Where a file has all the hunks that it had and no other, nothing need be read.
fn in_same_file(then: &FileDiff, now: &FileDiff, place: &Place, first: &Hunk) -> Option<Site> {
    let is_same = then
        .hunks
        .iter()
        .map(|hunk| &hunk.body)
        .eq(now.hunks.iter().map(|hunk| &hunk.body));
    let own = now.hunks.get(
        then.hunks
            .iter()
            .position(|hunk| hunk.id == first.id)
            .filter(|_| is_same)?,
    )?;
    let start = place
        .line_start
        .checked_sub(first.range(place.side).start)?
        + own.range(place.side).start;
    site(
        now,
        place.side,
        start..start + place.lines().len() as u32,
        true,
    )
}

/// As much of `lines` as the hunks show. Where lines have merely gone, the one in their place.
fn site(file: &FileDiff, side: Side, lines: Range<u32>, is_intact: bool) -> Option<Site> {
    let wanted = if lines.is_empty() {
        lines.start.saturating_sub(1).max(1)..lines.start + 1
    } else {
        lines.clone()
    };
    let overlaps = |hunk: &&Hunk| {
        hunk.range(side).start.max(wanted.start) < hunk.range(side).end.min(wanted.end)
    };
    let hunks: Vec<&Hunk> = file.hunks.iter().filter(overlaps).collect();
    let (start, end) = (
        wanted.start.max(hunks.first()?.range(side).start),
        wanted.end.min(hunks.last()?.range(side).end),
    );
    Some(Site {
        place: Place {
            path: file.path.clone(),
            side,
            line_start: start,
            line_end: end - 1,
        },
        hunks: hunks.iter().map(|hunk| hunk.id).collect(),
        is_intact: is_intact && lines == (start..end),
        has_same_lines: is_intact,
    })
}

/// The first changed line of the hunk nearest to `place`.
fn nearest(file: &FileDiff, place: &Place) -> Option<Site> {
    let hunk = file
        .text_hunks()
        .min_by_key(|hunk| hunk.range(place.side).start.abs_diff(place.line_start))?;
    let line = hunk.lines().find(|line| line.kind != LineKind::Context)?;
    let (side, number) = line
        .new
        .map(|number| (Side::New, number))
        .or(line.old.map(|number| (Side::Old, number)))?;
    site(file, side, number..number + 1, false)
}
