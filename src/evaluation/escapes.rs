//! Traces the lines that a fix changes back to the run that reviewed them.
//!
//! Blame names the commit that wrote each line. A run that had that commit reviewed it. After a
//! squash or a rebase no run had it, and the line is looked for by its text among those that runs
//! have added to the same file.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use serde::Serialize;

use crate::change::{Selection, Target, Texts, load};
use crate::config::ReviewSettings;
use crate::context::is_repair;
use crate::git::{Blamed, Repo};
use crate::model::*;
use crate::redact::Redactor;
use crate::review::Review;
use crate::store::{ReviewedFile, Store, StoreError};
use crate::syntax::{Language, is_test_path};

const SCANNED: usize = 500;
/// A finding this many lines from a traced one is about it.
pub const NEAR_LINES: u32 = 2;

words!(TracedBy { Content, Blame });

/// A bug that got past one run.
#[derive(Serialize)]
pub struct Escape {
    pub commit: String,
    pub subject: String,
    pub run: RunId,
    /// In the run's revision.
    #[serde(flatten)]
    pub place: Place,
    pub traced_by: TracedBy,
    /// None for a miss.
    pub finding: Option<FindingId>,
    /// The mark that the finding has until this is recorded.
    pub marked: Option<Mark>,
    pub cleared_by: Vec<ReviewerName>,
}

pub struct Escapes<'a> {
    repo: Repo,
    store: &'a mut Store,
    /// The store's names for this repository: its folder, and its projects on forges.
    names: Vec<String>,
}

/// A line of a run that the fix is about.
struct Hit {
    traced_by: TracedBy,
    place: Place,
    hunk: HunkId,
}

pub fn load_commit(cwd: &Path, commit: &str) -> Result<Change, UserError> {
    let selection = Selection {
        cwd: cwd.into(),
        target: Target::Revision(format!("{commit}^{{commit}}")),
        ..Selection::default()
    };
    Ok(load(&selection, &ReviewSettings::default(), &mut |_| ())?)
}

/// The lines that a fix takes out of a file. Where it only adds, those above and below.
pub fn suspects(repo: &Repo, fix: &Change, file: &FileDiff) -> Result<Vec<Blamed>, UserError> {
    let mut numbers = BTreeSet::new();
    for hunk in &file.hunks {
        let lines: Vec<DiffLine> = hunk.lines().collect();
        let removed = lines.iter().filter(|line| line.kind == LineKind::Removed);
        let beside = lines
            .windows(2)
            .filter(|pair| pair[0].kind != pair[1].kind)
            .flatten();
        match removed.clone().next() {
            Some(_) => numbers.extend(removed.filter_map(|line| line.old)),
            None => numbers.extend(beside.filter_map(|line| line.old)),
        }
    }
    let Some(base) = fix.info.base.as_ref().filter(|_| !numbers.is_empty()) else {
        return Ok(Vec::new());
    };
    let mut blamed = repo.blame(base, file.former_path(), &Vec::from_iter(numbers))?;
    // Git gives the bytes of a line, and reviews know its decoded text.
    for line in file.text_hunks().flat_map(Hunk::lines) {
        if let Some(own) = line.old.and_then(|number| blamed.get_mut(&number)) {
            own.text = line.text.trim_end_matches('\r').to_owned();
        }
    }
    Ok(blamed
        .into_values()
        .filter(|line| !line.text.trim().is_empty())
        .collect())
}

/// A fix also touches its tests and its documents, which did not have the bug.
pub fn culprits(fix: &Change) -> Vec<&FileDiff> {
    let files = fix.reviewable().map(|file| &**file);
    let (code, rest): (Vec<_>, Vec<_>) = files
        .partition(|file| !is_test_path(&file.path) && Language::of(&file.path) != Language::Prose);
    if code.is_empty() { rest } else { code }
}

impl<'a> Escapes<'a> {
    pub fn open(cwd: &Path, store: &'a mut Store) -> Result<Self, UserError> {
        let repo = Repo::discover(cwd)?;
        let names = store.names_of(&repo.common_dir.display().to_string(), repo.root())?;
        Ok(Self { repo, store, names })
    }

    /// The fixes and reverts in the log that lead to a run, and are not recorded yet.
    pub fn scan(&self, tip: &str) -> Result<Vec<Escape>, UserError> {
        let tip = self.repo.commit_id(tip).ok_or_else(|| {
            UserError::new(
                format!("unknown revision `{tip}`"),
                "name a branch or a commit",
            )
        })?;
        let mut found = Vec::new();
        for (commit, _) in self
            .repo
            .subjects(&tip, SCANNED)?
            .iter()
            .filter(|(_, subject)| is_repair(subject) && !self.names.is_empty())
        {
            // The edge of a shallow clone has no diff.
            for escape in self.trace(commit).unwrap_or_default() {
                let review = self.review(&escape.run)?;
                let is_marked = escape.marked == Some(Mark::CausedBug);
                // A fix on the same branch is the review doing its work.
                let is_own = self.store.has_reviewed(&escape.run, commit)?
                    || escape
                        .finding
                        .as_ref()
                        .map_or(Ok(false), |id| self.store.is_fixed(id))?;
                found.extend(
                    (!is_marked && !is_own && !review.said.misses.contains_key(commit))
                        .then_some(escape),
                );
            }
        }
        Ok(found)
    }

    /// One escape for each series that it leads to.
    pub fn trace(&self, commit: &str) -> Result<Vec<Escape>, UserError> {
        let fix = load_commit(self.repo.folder(), commit)?;
        let Head::Commit(commit) = &fix.info.head else {
            return Ok(Vec::new());
        };
        let mut hits = BTreeMap::<RunId, Vec<Hit>>::new();
        let (blamed, texts) = (
            self.store.runs_blamed(commit, &mended_by(commit))?,
            Texts::open(&fix.info),
        );
        let fixed_at = self.repo.committed_at(commit).unwrap_or(i64::MAX);
        for file in culprits(&fix) {
            let (suspects, mut claimed) = (suspects(&self.repo, &fix, file)?, HashSet::new());
            let paths: BTreeSet<&str> = suspects
                .iter()
                .map(|line| &*line.path)
                .chain([file.former_path()])
                .collect();
            let mut reviewed = self
                .store
                .files_reviewed(&self.names, &Vec::from_iter(paths))?;
            reviewed.retain(|it| {
                it.info.revision != fix.info.revision && it.info.head != fix.info.head
            });
            let text = texts.read(file, Side::Old);
            let lines: Vec<&str> = text
                .iter()
                .flat_map(|text| text.lines(&(1..text.line_count() + 1)))
                .map(str::trim)
                .collect();
            let seams: HashSet<Seam> = lines.windows(2).map(|pair| (pair[0], pair[1])).collect();
            let mut all: Vec<_> = reviewed
                .iter()
                .map(|it| (it, self.hits(&it.info, &it.file, &suspects, file, &seams)))
                .collect();
            // A line stays with the run that it is recorded against. Else it goes to one from
            // before the fix: that which had its commit, or the latest of those whose code is most
            // like what has landed.
            all.sort_by_cached_key(|(it, hits)| {
                let traced_by = hits.iter().map(|(_, hit)| hit.traced_by).max();
                std::cmp::Reverse((
                    blamed.contains(&it.run),
                    it.started_at <= fixed_at,
                    traced_by,
                    landed(&it.file.hunks, &seams),
                ))
            });
            for (ReviewedFile { run, .. }, own) in all {
                for (_, hit) in own
                    .into_iter()
                    .filter(|(suspect, _)| claimed.insert(*suspect))
                {
                    hits.entry(run.clone()).or_default().push(hit);
                }
            }
        }
        let (mut escapes, mut series) = (Vec::new(), Vec::new());
        for (run, hits) in hits {
            let entry = self.store.run(Some(run.as_str()))?;
            escapes.extend(
                escape(&self.store.review(&entry)?, &hits, commit, &fix.info.title)
                    .map(|escape| (entry.series, escape)),
            );
        }
        escapes.sort_by_key(|(_, escape)| escape.finding.is_none());
        escapes.retain(|(own, _)| !series.contains(own) && (series.push(*own), true).1);
        Ok(escapes.into_iter().map(|(_, escape)| escape).collect())
    }

    /// Each with the position of its suspect. None stands for lines that the run removed and the
    /// fix puts back.
    fn hits(
        &self,
        info: &ChangeInfo,
        reviewed: &FileDiff,
        suspects: &[Blamed],
        fix: &FileDiff,
        seams: &HashSet<Seam>,
    ) -> Vec<(Option<usize>, Hit)> {
        let lines = |kind| {
            reviewed
                .hunks
                .iter()
                .flat_map(|hunk| hunk.lines().map(|line| (hunk.id, line)))
                .filter(move |(_, line)| line.kind == kind)
        };
        let hit = |traced_by, side, (hunk, line): (HunkId, DiffLine)| {
            let number = line.number(side)?;
            Some(Hit {
                traced_by,
                hunk,
                place: Place {
                    path: reviewed.path.clone(),
                    side,
                    line_start: number,
                    line_end: number,
                },
            })
        };
        let mut relations = BTreeMap::new();
        let mut relation = |commit: &str| {
            *relations
                .entry(commit.to_owned())
                .or_insert_with(|| match &info.head {
                    _ if info
                        .base
                        .as_ref()
                        .is_some_and(|base| self.repo.is_ancestor(commit, base)) =>
                    {
                        None
                    }
                    Head::Commit(head) if self.repo.is_ancestor(commit, head) => {
                        Some(TracedBy::Blame)
                    }
                    _ => Some(TracedBy::Content),
                })
        };
        let found = suspects.iter().enumerate().filter_map(|(nth, suspect)| {
            let same =
                lines(LineKind::Added).filter(|(_, line)| line.text.trim() == suspect.text.trim());
            let nearest =
                same.min_by_key(|(_, line)| line.new.map(|number| number.abs_diff(suspect.line)))?;
            let traced_by = relation(&suspect.commit)
                .filter(|how| *how == TracedBy::Blame || is_telling(&suspect.text))?;
            Some((Some(nth), hit(traced_by, Side::New, nearest)?))
        });
        let found: Vec<_> = found.collect();
        let restored: HashSet<&str> = fix
            .hunks
            .iter()
            .flat_map(Hunk::lines)
            .filter(|line| line.kind == LineKind::Added)
            .map(|line| line.text.trim())
            .collect();
        let has_landed = |id: HunkId| match fix.status {
            FileStatus::Added => reviewed.status == FileStatus::Deleted,
            _ => landed(reviewed.hunks.iter().filter(|hunk| hunk.id == id), seams) > 0,
        };
        let put_back = || {
            lines(LineKind::Removed).find(|(hunk, line)| {
                is_telling(line.text) && restored.contains(line.text.trim()) && has_landed(*hunk)
            })
        };
        if found.is_empty() {
            Vec::from_iter(
                put_back().and_then(|line| Some((None, hit(TracedBy::Content, Side::Old, line)?))),
            )
        } else {
            found
        }
    }

    /// Whether this commit is what its miss or its mark comes from.
    pub fn is_recorded(&self, escape: &Escape) -> Result<bool, StoreError> {
        let review = self.review(&escape.run)?;
        Ok(
            match escape
                .finding
                .as_ref()
                .and_then(|id| review.findings.get(id))
            {
                Some(finding) => finding
                    .mark_reason
                    .as_ref()
                    .is_some_and(|why| why.starts_with(&mended_by(&escape.commit))),
                None => review.said.misses.contains_key(&escape.commit),
            },
        )
    }

    /// With `holds` false, it takes back what it had recorded.
    pub fn record(&mut self, escape: &Escape, holds: bool) -> Result<(), StoreError> {
        let (entry, text) = (
            self.store.run(Some(escape.run.as_str()))?,
            mended_by(&escape.commit) + &escape.subject,
        );
        let review = self.store.review(&entry)?;
        let annotation = match escape
            .finding
            .as_ref()
            .and_then(|id| review.findings.get(id))
        {
            Some(finding) if (finding.mark == Some(Mark::CausedBug)) == holds => return Ok(()),
            Some(finding) if holds => Annotation::Mark {
                sources: finding.source_ids(),
                mark: Some(Mark::CausedBug),
                reason: Some(text),
            },
            Some(finding) => {
                let earlier = self
                    .store
                    .annotations(entry.series, 0)?
                    .into_iter()
                    .rev()
                    .find_map(|signed| match signed.annotation {
                        Annotation::Mark {
                            sources,
                            mark,
                            reason,
                        } if sources.contains(&finding.id) && mark != Some(Mark::CausedBug) => {
                            Some((mark, reason))
                        }
                        _ => None,
                    });
                let (mark, reason) = earlier.unwrap_or_default();
                Annotation::Mark {
                    sources: finding.source_ids(),
                    mark,
                    reason,
                }
            }
            None => {
                let miss = Miss {
                    run: escape.run.clone(),
                    place: escape.place.clone(),
                    text,
                    cleared_by: escape.cleared_by.clone(),
                    hunk: None,
                };
                Annotation::Miss {
                    id: escape.commit.clone(),
                    miss: holds.then_some(miss),
                }
            }
        };
        crate::engine::annotate(self.store, &entry, None, vec![annotation]).map(drop)
    }

    fn review(&self, run: &RunId) -> Result<Review, StoreError> {
        self.store.review(&self.store.run(Some(run.as_str()))?)
    }
}

fn mended_by(commit: &str) -> String {
    format!("mended by {commit:.10}: ")
}

/// Two lines that follow each other.
type Seam<'a> = (&'a str, &'a str);

/// Of the seams that `hunks` make, the percentage that is among `seams`.
fn landed<'a>(hunks: impl IntoIterator<Item = &'a Hunk>, seams: &HashSet<Seam>) -> usize {
    let without = |hunk: &'a Hunk, kind| {
        let lines: Vec<&str> = hunk
            .lines()
            .filter(|line| line.kind != kind)
            .map(|line| line.text.trim())
            .collect();
        lines
            .windows(2)
            .map(|pair| (pair[0], pair[1]))
            .collect::<HashSet<Seam>>()
    };
    let made: Vec<Seam> = hunks
        .into_iter()
        .flat_map(|hunk| &without(hunk, LineKind::Removed) - &without(hunk, LineKind::Added))
        .collect();
    // Lines taken from either end of a file leave no seam.
    (100 * made.iter().filter(|seam| seams.contains(*seam)).count())
        .checked_div(made.len())
        .unwrap_or(1)
}

/// A brace or an `else` is in every change.
fn is_telling(line: &str) -> bool {
    line.chars().filter(|c| c.is_alphanumeric()).count() >= 8
}

fn escape(review: &Review, hits: &[Hit], commit: &str, subject: &str) -> Option<Escape> {
    let near = |finding: &Finding| {
        let distances = hits.iter().filter_map(|hit| {
            Some((
                finding
                    .sources
                    .iter()
                    .filter_map(|it| it.said.place.distance(&hit.place))
                    .min()?,
                hit,
            ))
        });
        distances
            .filter(|(lines, _)| *lines <= NEAR_LINES)
            .min_by_key(|(lines, _)| *lines)
    };
    // A fix that reaches further, such as a revert, may be for something else. It does not overrule
    // who called one false.
    let is_in_question = |finding: &Finding| {
        finding.mark != Some(Mark::FalsePositive)
            || hits.iter().all(|hit| finding.hunks.contains(&hit.hunk))
    };
    let candidates = review
        .findings
        .ranked()
        .into_iter()
        .filter(|finding| finding.severity.is_serious() && finding.fixed.is_none());
    let best = candidates
        .filter(|finding| is_in_question(finding))
        .filter_map(|finding| Some((finding, near(finding)?)))
        .min_by_key(|(_, (lines, _))| *lines);
    let is_unraised = |hit: &&Hit| {
        !review
            .findings
            .all()
            .any(|finding| finding.hunks.contains(&hit.hunk))
    };
    let hit = best.map_or(
        hits.iter().find(is_unraised).or(hits.first()),
        |(_, (_, hit))| Some(hit),
    )?;
    Some(Escape {
        commit: commit.into(),
        subject: Redactor::default().text(subject).into_inner(),
        run: review.run.clone()?,
        place: hit.place.clone(),
        traced_by: hit.traced_by,
        finding: best.map(|(finding, _)| finding.id.clone()),
        marked: best.and_then(|(finding, _)| finding.mark),
        cleared_by: review.cleared_by(review.index.number(hit.hunk)?),
    })
}
