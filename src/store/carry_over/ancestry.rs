//! Finds the earlier findings that may apply to a new run, and reads them from the store.
//!
//! This module only lists candidates. `review::carry_over` decides whether each still applies, and
//! copies it into the new run. Three terms recur:
//!
//! - A *source* is one reviewer's report, before it was merged with others into a finding.
//! - A *series* is all the runs of one branch or pull request.
//! - The table `series_item` has a row for each source in each series, with the last run of that
//!   series that contained it. Its column `item` is the source's id.
//!
//! Candidates come from three places, nearest first: the new run's own series, the series that it
//! branched from, and any other series whose sources quote a line that this change has too.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use rusqlite::{OptionalExtension, Row, named_params};

use super::RelatedRun;
use crate::model::{Change, ChangeInfo, FileDiff, FileStatus, FindingId, ReviewEvent, RunId};
use crate::review::{
    Ancestry, EarlierRun, OriginalSource, Relation, Review, StoredRuns, line_lookup_key,
};
use crate::store::runs::{default_branch_base, run_number};
use crate::store::{Result, SeriesId, Store, StoreError, columns};

/// The limit on sources that only share a line with a change. The latest ones are kept.
const MAX_SHARED_LINE_SOURCES: usize = 2_000;

/// The columns that [`CandidateSource::from_row`] reads.
const COLUMNS: &str = "series_item.item, raw_finding.rowid AS age_order,
                       origin.number AS first_run_number, last.number AS last_run_number,
                       last.id AS last_run";
/// Joins a `series_item` to the run that first reported it, and to the last run that contained it.
/// `whole_run` leaves out pruned runs. `CROSS JOIN` makes SQLite keep this order of the tables.
const JOINS: &str = "CROSS JOIN raw_finding ON raw_finding.id = series_item.item
                     CROSS JOIN run AS origin ON origin.id = raw_finding.run
                     CROSS JOIN whole_run AS last ON last.number = series_item.run";

/// An earlier source that may apply to a new run.
struct CandidateSource {
    source: FindingId,
    relation: Relation,
    /// A sort key that increases with the time at which the source was reported.
    order: i64,
    /// The run that reported it. Run numbers increase with time.
    first_run_number: i64,
    /// The last run that contained it, by number and by id.
    last_run_number: i64,
    last_run: RunId,
}

impl CandidateSource {
    fn from_row(row: &Row, relation: Relation) -> rusqlite::Result<Self> {
        Ok(Self {
            source: columns::id(row, 0)?,
            relation,
            order: row.get("age_order")?,
            first_run_number: row.get("first_run_number")?,
            last_run_number: row.get("last_run_number")?,
            last_run: columns::id(row, 4)?,
        })
    }
}

impl Store {
    /// The earlier sources that may be about `change`, grouped by the last run that had them.
    pub fn ancestry(
        &self,
        series: SeriesId,
        change: &Change,
        related: &[RelatedRun],
    ) -> Result<Ancestry> {
        let mut candidates = self.candidates(series, change, related)?;
        candidates.sort_by_key(|candidate| candidate.order);
        let mut runs = BTreeMap::new();
        for candidate in candidates {
            let run = runs
                .entry((candidate.relation, candidate.last_run_number))
                .or_insert_with(|| EarlierRun {
                    run: candidate.last_run,
                    relation: candidate.relation,
                    sources: Vec::new(),
                });
            run.sources.push(candidate.source);
        }
        let (baseline, latest) = self.baseline_and_latest(series, &change.info)?;
        let nearest = related.first().map(|related_run| &related_run.run);
        Ok(Ancestry {
            runs: runs.into_values().collect(),
            baseline: baseline.or_else(|| nearest.cloned()),
            latest: latest.or_else(|| nearest.cloned()),
        })
    }

    /// Whether a later run than `run` has raised something that may be about the code of `change`.
    pub fn has_found_more_since(
        &self,
        run: &RunId,
        series: SeriesId,
        change: &Change,
        related: &[RelatedRun],
    ) -> Result<bool> {
        let number = run_number(&self.db, run)?;
        let candidates = self.candidates(series, change, related)?;
        Ok(candidates
            .iter()
            .any(|candidate| candidate.first_run_number > number))
    }

    /// Stops offering these sources to later runs of `series`, because their code is gone. If the
    /// code returns, they are found again by the lines that they quote.
    pub fn retire_sources(&mut self, series: SeriesId, sources: &[FindingId]) -> Result<()> {
        if sources.is_empty() {
            return Ok(());
        }
        let sql = "UPDATE series_item SET is_retired = 1
                   WHERE series = ? AND item IN (SELECT value FROM json_each(?))";
        self.execute(sql, (series.0, serde_json::to_string(sources)?))
    }

    /// Returns the baseline run and the latest run of `series`. The baseline is the last other
    /// revision that was opened in the cockpit, or else the last that was reviewed in full.
    fn baseline_and_latest(
        &self,
        series: SeriesId,
        info: &ChangeInfo,
    ) -> Result<(Option<RunId>, Option<RunId>)> {
        let base = default_branch_base(info);
        let recent = "SELECT * FROM whole_run WHERE series = ?1 AND (?2 IS NULL OR base = ?2)
                      ORDER BY number DESC LIMIT 100";
        let read_id = |row: &Row| columns::id(row, 0);

        let sql = format!(
            "SELECT id FROM ({recent})
             ORDER BY
                 revision = ?3, -- Another revision comes before the present one.
                 NOT is_opened, -- Then one that was opened in the cockpit.
                 json_array_length(change, '$.only') > 0, -- Then one not narrowed to some paths.
                 number DESC
             LIMIT 1"
        );
        let baseline = self
            .db
            .query_row(&sql, (series.0, base, &info.revision), read_id)
            .optional()?;

        let sql = format!("SELECT id FROM ({recent}) ORDER BY number DESC LIMIT 1");
        let latest = self
            .db
            .query_row(&sql, (series.0, base), read_id)
            .optional()?;
        Ok((baseline, latest))
    }

    /// Returns each candidate source once, with its closest relation.
    fn candidates(
        &self,
        series: SeriesId,
        change: &Change,
        related: &[RelatedRun],
    ) -> Result<Vec<CandidateSource>> {
        let mut candidates = self.same_series_candidates(series, &change.info)?;
        for related_run in related {
            candidates.extend(self.related_candidates(series, related_run)?);
        }
        // The nearest relations were listed first, so those are the ones that are kept.
        let mut known = HashSet::new();
        candidates.retain(|candidate| known.insert(candidate.source.clone()));

        candidates.extend(self.shared_line_candidates(series, change, &known)?);
        Ok(candidates)
    }

    /// The sources that only share a line or a hunk with `change`, except for the `known` ones.
    fn shared_line_candidates(
        &self,
        series: SeriesId,
        change: &Change,
        known: &HashSet<FindingId>,
    ) -> Result<Vec<CandidateSource>> {
        if !self.exists("SELECT 1 FROM anchor", ())? {
            return Ok(Vec::new());
        }
        let mut by_source = HashMap::<FindingId, CandidateSource>::new();
        for file in &change.files {
            for candidate in self.candidates_in_file(series, file)? {
                let is_later = by_source
                    .get(&candidate.source)
                    .is_none_or(|other| other.last_run_number < candidate.last_run_number);
                if is_later && !known.contains(&candidate.source) {
                    by_source.insert(candidate.source.clone(), candidate);
                }
            }
        }
        let mut candidates: Vec<CandidateSource> = by_source.into_values().collect();
        candidates.sort_by_key(|candidate| Reverse(candidate.order));
        candidates.truncate(MAX_SHARED_LINE_SOURCES);
        Ok(candidates)
    }

    fn same_series_candidates(
        &self,
        series: SeriesId,
        info: &ChangeInfo,
    ) -> Result<Vec<CandidateSource>> {
        let mut select = self.db.prepare_cached(&format!(
            "SELECT {COLUMNS} FROM series_item {JOINS}
             WHERE series_item.series = ?1 AND NOT is_retired AND (?2 IS NULL OR last.base = ?2)"
        ))?;
        let rows = select.query_map((series.0, default_branch_base(info)), |row| {
            CandidateSource::from_row(row, Relation::SameSeries)
        })?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    /// Returns the sources of a related series, except those raised after it diverged from this
    /// one, which may be about other code.
    fn related_candidates(
        &self,
        series: SeriesId,
        related_run: &RelatedRun,
    ) -> Result<Vec<CandidateSource>> {
        let mut select = self.db.prepare_cached(&format!(
            "SELECT {COLUMNS} FROM series_item {JOINS}
             WHERE series_item.series = :related AND NOT is_retired
             -- It was reported before the two series diverged.
             AND origin.number <= :fork
             -- It was still there when they did, or was last seen on the same base.
             AND (last.number >= :fork OR last.base = (SELECT base FROM run WHERE number = :fork))
             -- Our own series has not already found that its code is gone.
             AND series_item.item NOT IN (
                 SELECT item FROM series_item WHERE series = :own AND is_retired
             )"
        ))?;
        let parameters = named_params! {
            ":own": series.0,
            ":related": related_run.series.0,
            ":fork": related_run.number,
        };
        let rows = select.query_map(parameters, |row| {
            CandidateSource::from_row(row, Relation::Related)
        })?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    /// The sources that are anchored to a line or a hunk of `file`. A new file may be an earlier
    /// one under another name.
    fn candidates_in_file(
        &self,
        series: SeriesId,
        file: &FileDiff,
    ) -> Result<Vec<CandidateSource>> {
        let mut select = self.db.prepare_cached(&format!(
            "SELECT {COLUMNS} FROM anchor CROSS JOIN series_item USING (item) {JOINS}
             WHERE anchor.key IN (SELECT value FROM json_each(:keys))
             -- An anchor on a hunk has no path, since a hunk's id already depends on it.
             AND (:is_new OR anchor.path IN ('', :path, :old_path))
             -- Only series of this repository, or of its other clones, count.
             AND EXISTS (
                 SELECT 1 FROM neighbour WHERE series = :own AND other = series_item.series
             )"
        ))?;
        // An anchor's key is the hash of a source's longest line, or else the id of its hunk.
        let mut keys = HashSet::new();
        for hunk in &file.hunks {
            keys.insert(i64::from(hunk.id.0));
            keys.extend(hunk.lines().map(|line| line_lookup_key(line.text)));
        }
        let parameters = named_params! {
            ":own": series.0,
            ":keys": serde_json::to_string(&keys)?,
            ":is_new": file.status == FileStatus::Added,
            ":path": file.path,
            ":old_path": file.base_path(),
        };
        let rows = select.query_map(parameters, |row| {
            CandidateSource::from_row(row, Relation::Unrelated)
        })?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }
}

impl StoredRuns for Store {
    type Error = StoreError;

    fn stored_review(&self, run: &RunId) -> Result<Review> {
        self.review(&self.run(Some(run.as_str()))?)
    }

    fn stored_change(&self, run: &RunId) -> Result<Change> {
        self.change(run)
    }

    fn original_source(&self, source: &FindingId) -> Result<Option<OriginalSource>> {
        let mut select = self.db.prepare_cached(
            "SELECT body, run.id, number, started_at, change FROM raw_finding
             JOIN run ON run.id = raw_finding.run
             JOIN event ON event.run = run.number AND event.seq = raw_finding.event
             JOIN content ON content.id = event.content
             WHERE raw_finding.id = ?",
        )?;
        let mut rows = select.query([source.as_str()])?;
        let Some(row) = rows.next()? else {
            return Ok(None);
        };
        let finding = match columns::json(row, 0)? {
            ReviewEvent::FindingEmitted { finding }
            | ReviewEvent::FindingRevised { finding, .. } => finding,
            _ => return Ok(None),
        };
        let info = columns::json(row, 4)?;
        let files = self.diffs_of_path(row.get(2)?, &finding.details.place.path)?;
        let run = columns::id(row, 1)?;
        Ok(Some(OriginalSource {
            finding,
            run,
            started_at: row.get(3)?,
            change: Change { info, files },
        }))
    }
}

impl Store {
    /// The diffs of `path` in a run. There are two if a file has become a symlink, or the other way
    /// round.
    fn diffs_of_path(&self, run: i64, path: &str) -> Result<Vec<Arc<FileDiff>>> {
        let mut select = self.db.prepare_cached(
            "SELECT body FROM content
             CROSS JOIN run_file INDEXED BY run_file_by_content ON run_file.content = content.id
             WHERE path = ? AND run = ? ORDER BY position",
        )?;
        let files = select.query_and_then((path, run), |row| columns::json(row, 0))?;
        files.collect()
    }
}
