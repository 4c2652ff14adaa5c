//! Traces a fix back to the runs that let its bug through, and records that against them.
//!
//! If a finding had pointed at the bug, it is marked as having caused one. Otherwise a missed bug
//! is recorded against the run.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use serde::Serialize;

use super::NEAR_LINES;
use super::fixes::{load_commit, suspect_files, suspect_lines};
use super::line_matching::{LineMatcher, TracedBy, TracedLine, line_pairs};
use crate::change::ChangedFileReader;
use crate::context::is_fix_commit;
use crate::engine;
use crate::git::Repo;
use crate::model::{
    Annotation, Change, FileDiff, Finding, FindingId, Head, Mark, MissedBug, Place, ReviewerName,
    RunId, Side, UserError, fix_commit_key,
};
use crate::redact::Redactor;
use crate::review::Review;
use crate::store::{RunEntry, Store, StoreError};

/// How many of the latest commits a scan reads.
const MAX_SCANNED_COMMITS: usize = 500;

/// A bug that got past one run.
#[derive(Serialize)]
pub struct EscapedBug {
    /// The id of the fix commit.
    pub commit: String,
    /// The subject line of the fix's commit message.
    pub subject: String,
    pub run: RunId,
    /// Where the bug was, in the revision that the run reviewed.
    #[serde(flatten)]
    pub place: Place,
    pub traced_by: TracedBy,
    /// The finding that had reported the bug. None if the reviewers missed it.
    pub finding: Option<FindingId>,
    /// The mark that the finding had before this bug was recorded.
    pub marked: Option<Mark>,
    /// The reviewers who had cleared its hunk.
    pub cleared_by: Vec<ReviewerName>,
}

/// Finds and records the escapes of one repository.
pub struct EscapeTracer<'a> {
    repo: Repo,
    store: &'a mut Store,
    /// The store's keys for this repository: its folder, and its projects on forges.
    repository_keys: Vec<String>,
}

/// The fix that is being traced.
struct Fix<'a> {
    change: &'a Change,
    texts: ChangedFileReader,
    committed_at: i64,
    /// The runs that this fix is already recorded against.
    blamed_runs: Vec<RunId>,
}

impl<'a> EscapeTracer<'a> {
    pub fn open(cwd: &Path, store: &'a mut Store) -> Result<Self, UserError> {
        let repo = Repo::discover(cwd)?;
        let git_directory = repo.common_dir.display().to_string();
        let repository_keys = store.repository_keys(&git_directory, repo.root())?;
        Ok(Self {
            repo,
            store,
            repository_keys,
        })
    }

    /// Traces the fixes and reverts in the log of `tip`, and returns the escaped bugs that are not
    /// recorded yet.
    pub fn scan(&self, tip: &str) -> Result<Vec<EscapedBug>, UserError> {
        let tip = self.repo.commit_id(tip).ok_or_else(|| {
            UserError::usage(
                format!("unknown revision `{tip}`"),
                "name a branch or a commit",
            )
        })?;
        let log = self.repo.subjects(&tip, MAX_SCANNED_COMMITS)?;
        if self.repository_keys.is_empty() {
            return Ok(Vec::new());
        }
        let mut found = Vec::new();
        for (commit, subject) in &log {
            if !is_fix_commit(subject) {
                continue;
            }
            let escapes = match self.trace(commit) {
                Ok(escapes) => escapes,
                // This happens for the oldest commit of a shallow clone, which has no diff.
                Err(error) => {
                    tracing::debug!(commit, %error, "cannot trace a commit");
                    continue;
                }
            };
            for escape in escapes {
                if self.is_worth_proposing(&escape, commit)? {
                    found.push(escape);
                }
            }
        }
        Ok(found)
    }

    fn is_worth_proposing(&self, escape: &EscapedBug, commit: &str) -> Result<bool, StoreError> {
        let (_, review) = self.load_run(&escape.run)?;
        // A fix on the reviewed branch itself means that the bug did not escape.
        if self.store.series_has_commit(&escape.run, commit)? {
            return Ok(false);
        }
        if let Some(finding) = &escape.finding
            && self.store.is_fixed(finding)?
        {
            return Ok(false);
        }
        let is_recorded = escape.marked == Some(Mark::CausedBug)
            || review.annotations.missed_bugs.contains_key(commit);
        Ok(!is_recorded)
    }

    /// Traces the fix in `commit`. Returns at most one escaped bug for each series of runs.
    pub fn trace(&self, commit: &str) -> Result<Vec<EscapedBug>, UserError> {
        let change = load_commit(self.repo.folder(), commit)?;
        let Head::Commit(commit) = &change.info.head else {
            return Ok(Vec::new());
        };
        let fix = Fix {
            change: &change,
            blamed_runs: self.store.runs_blamed(commit, &fix_commit_key(commit))?,
            texts: ChangedFileReader::open(&change.info),
            committed_at: self.repo.committed_at(commit).unwrap_or(i64::MAX),
        };
        let mut lines_by_run = BTreeMap::<RunId, Vec<TracedLine>>::new();
        for file in suspect_files(&change) {
            for (run, line) in self.trace_file(&fix, file)? {
                lines_by_run.entry(run).or_default().push(line);
            }
        }

        let mut candidates = Vec::new();
        for (run, lines) in lines_by_run {
            let (entry, review) = self.load_run(&run)?;
            if let Some(escape) = escape_from(&review, &lines, commit, &change.info.title) {
                candidates.push((entry.series, escape));
            }
        }
        // Within a series, prefer a run that reported the bug to one that missed it.
        candidates.sort_by_key(|(_, escape)| escape.finding.is_none());
        let mut seen_series = Vec::new();
        let mut escapes = Vec::new();
        for (series, escape) in candidates {
            if !seen_series.contains(&series) {
                seen_series.push(series);
                escapes.push(escape);
            }
        }
        Ok(escapes)
    }

    /// Assigns each suspect line of one file of the fix to the run that has reviewed it.
    fn trace_file(
        &self,
        fix: &Fix,
        file: &FileDiff,
    ) -> Result<Vec<(RunId, TracedLine)>, UserError> {
        let suspects = suspect_lines(&self.repo, fix.change, file)?;
        let mut paths: BTreeSet<&str> = suspects.iter().map(|line| &*line.path).collect();
        paths.insert(file.base_path());
        let mut diffs = self
            .store
            .files_reviewed(&self.repository_keys, &Vec::from_iter(paths))?;
        // A review of the fix itself did not let the bug through.
        let fix_info = &fix.change.info;
        diffs.retain(|diff| {
            diff.info.revision != fix_info.revision && diff.info.head != fix_info.head
        });

        let text_before_fix = fix.texts.read(file, Side::Old);
        let pairs_before_fix = match &text_before_fix {
            Some(text) => line_pairs(text.lines(&(1..text.line_count() + 1))),
            None => HashSet::new(),
        };
        let matcher = LineMatcher {
            repo: &self.repo,
            fix: file,
            suspects: &suspects,
            pairs_before_fix,
        };
        let mut matches: Vec<_> = diffs
            .iter()
            .map(|diff| (diff, matcher.trace(diff)))
            .collect();
        // Rank the runs that compete for a line. Prefer, in order: a run that the fix is already
        // recorded against, a run from before the fix, a run that contained the line's commit, and
        // the latest run whose code is most like what was merged.
        matches.sort_by_cached_key(|(diff, lines)| {
            Reverse((
                fix.blamed_runs.contains(&diff.run),
                diff.started_at <= fix.committed_at,
                lines.iter().map(|line| line.traced_by).max(),
                matcher.percent_merged(&diff.file.hunks),
            ))
        });

        let mut assigned_suspects = HashSet::new();
        let mut assigned = Vec::new();
        for (diff, lines) in matches {
            for line in lines {
                if assigned_suspects.insert(line.suspect) {
                    assigned.push((diff.run.clone(), line));
                }
            }
        }
        Ok(assigned)
    }

    /// Whether the run has a miss or a mark that comes from this escape's fix.
    pub fn is_recorded(&self, escape: &EscapedBug) -> Result<bool, StoreError> {
        let (_, review) = self.load_run(&escape.run)?;
        let Some(finding) = escape.finding_in(&review) else {
            return Ok(review.annotations.missed_bugs.contains_key(&escape.commit));
        };
        let prefix = fix_commit_key(&escape.commit);
        Ok(finding
            .mark_reason
            .as_ref()
            .is_some_and(|reason| reason.starts_with(&prefix)))
    }

    /// Marks the escape's finding as having caused a bug, or gives its run a miss.
    pub fn record(&mut self, escape: &EscapedBug) -> Result<(), StoreError> {
        let (entry, review) = self.load_run(&escape.run)?;
        let reason = fix_commit_key(&escape.commit) + &escape.subject;
        let annotation = match escape.finding_in(&review) {
            Some(finding) if finding.mark == Some(Mark::CausedBug) => return Ok(()),
            Some(finding) => Annotation::Mark {
                sources: finding.source_ids(),
                mark: Some(Mark::CausedBug),
                reason: Some(reason),
            },
            None => Annotation::MissedBug {
                id: escape.commit.clone(),
                bug: Some(MissedBug {
                    run: escape.run.clone(),
                    place: escape.place.clone(),
                    text: reason,
                    cleared_by: escape.cleared_by.clone(),
                    hunk: None,
                }),
            },
        };
        engine::annotate(self.store, &entry, None, vec![annotation])?;
        Ok(())
    }

    /// Takes back what [`Self::record`] has done. A finding gets its earlier mark again.
    pub fn undo(&mut self, escape: &EscapedBug) -> Result<(), StoreError> {
        let (entry, review) = self.load_run(&escape.run)?;
        let annotation = match escape.finding_in(&review) {
            Some(finding) if finding.mark != Some(Mark::CausedBug) => return Ok(()),
            Some(finding) => {
                let (mark, reason) = self.earlier_mark(&entry, finding)?;
                Annotation::Mark {
                    sources: finding.source_ids(),
                    mark,
                    reason,
                }
            }
            None => Annotation::MissedBug {
                id: escape.commit.clone(),
                bug: None,
            },
        };
        engine::annotate(self.store, &entry, None, vec![annotation])?;
        Ok(())
    }

    /// The last mark of `finding` other than caused-bug, with its reason.
    fn earlier_mark(
        &self,
        entry: &RunEntry,
        finding: &Finding,
    ) -> Result<(Option<Mark>, Option<String>), StoreError> {
        for signed in self.store.annotations(entry.series, 0)?.into_iter().rev() {
            if let Annotation::Mark {
                sources,
                mark,
                reason,
            } = signed.annotation
                && sources.contains(&finding.id)
                && mark != Some(Mark::CausedBug)
            {
                return Ok((mark, reason));
            }
        }
        Ok((None, None))
    }

    fn load_run(&self, run: &RunId) -> Result<(RunEntry, Review), StoreError> {
        let entry = self.store.run(Some(run.as_str()))?;
        let review = self.store.review(&entry)?;
        Ok((entry, review))
    }
}

impl EscapedBug {
    fn finding_in<'r>(&self, review: &'r Review) -> Option<&'r Finding> {
        review.findings.get(self.finding.as_ref()?)
    }
}

/// Builds the escaped bug for `review`. `lines` are the reviewed lines that the fix in `commit` was
/// traced to.
fn escape_from(
    review: &Review,
    lines: &[TracedLine],
    commit: &str,
    subject: &str,
) -> Option<EscapedBug> {
    let (finding, line) = match nearest_finding(review, lines) {
        Some((finding, line)) => (Some(finding), line),
        None => {
            // A miss is best shown in a hunk that has no finding at all.
            let has_finding = |line: &TracedLine| {
                review
                    .findings
                    .all()
                    .any(|finding| finding.hunks.contains(&line.hunk))
            };
            let unflagged = lines.iter().find(|line| !has_finding(line));
            (None, unflagged.or(lines.first())?)
        }
    };
    Some(EscapedBug {
        commit: commit.into(),
        subject: Redactor::default().text(subject).into_inner(),
        run: review.run.clone()?,
        place: line.place.clone(),
        traced_by: line.traced_by,
        finding: finding.map(|finding| finding.id.clone()),
        marked: finding.and_then(|finding| finding.mark),
        cleared_by: review.cleared_by(review.index.number(line.hunk)?),
    })
}

/// Returns the serious finding that is nearest to one of `lines`, together with that line. Ties go
/// to the finding that ranks highest.
fn nearest_finding<'a>(
    review: &'a Review,
    lines: &'a [TracedLine],
) -> Option<(&'a Finding, &'a TracedLine)> {
    let mut candidates = Vec::new();
    for finding in review.findings.ranked() {
        if !finding.severity.is_serious() || finding.is_fixed() {
            continue;
        }
        // A fix that reaches beyond the finding's hunks, such as a revert, may be for something
        // else. So it does not overrule a person who has called the finding false.
        let reaches_further = lines.iter().any(|line| !finding.hunks.contains(&line.hunk));
        if finding.mark == Some(Mark::FalsePositive) && reaches_further {
            continue;
        }
        for line in lines {
            let sources = finding.sources.iter();
            let distance = sources
                .filter_map(|source| source.details.place.distance(&line.place))
                .min();
            if let Some(distance) = distance
                && distance <= NEAR_LINES
            {
                candidates.push((distance, finding, line));
            }
        }
    }
    let (_, finding, line) = candidates
        .into_iter()
        .min_by_key(|(distance, ..)| *distance)?;
    Some((finding, line))
}
