//! Finds the earlier findings that a new run may take over, and reads them for the carrier.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use rusqlite::{OptionalExtension, Row};

use super::series::part;
use super::{RelatedRun, Result, SeriesId, Store, StoreError};
use crate::model::{Change, ChangeInfo, FileDiff, FileStatus, FindingId, ReviewEvent, RunId};
use crate::review::{Ancestry, EarlierRun, Raised, Relation, Review, StoredRuns, line_anchor};

/// Of the sources that only have a line in common with a change, the latest so many are looked at.
const MAX_UNRELATED_SOURCES: usize = 2_000;

/// What [`Candidate::from_row`] reads, and the joins that it needs beside `series_item`.
const COLUMNS: &str = "series_item.item, raw_finding.rowid, origin.number, last.number, last.id";
const JOINS: &str = "CROSS JOIN raw_finding ON raw_finding.id = series_item.item
                     CROSS JOIN run AS origin ON origin.id = raw_finding.run
                     CROSS JOIN whole_run AS last ON last.number = series_item.run";

/// A source that a new run may take over.
struct Candidate {
    source: FindingId,
    relation: Relation,
    /// Rises with the time at which it was raised.
    order: i64,
    /// The numbers of the run that raised it and of the last that had it.
    raised_in: i64,
    last_in: i64,
    last_run: RunId,
}

impl Candidate {
    fn from_row(row: &Row, relation: Relation) -> rusqlite::Result<Self> {
        Ok(Self {
            source: row.get::<_, String>(0)?.into(),
            relation,
            order: row.get(1)?,
            raised_in: row.get(2)?,
            last_in: row.get(3)?,
            last_run: row.get::<_, String>(4)?.into(),
        })
    }
}

impl Store {
    pub fn ancestry(
        &self,
        series: SeriesId,
        change: &Change,
        related: &[RelatedRun],
    ) -> Result<Ancestry> {
        let mut candidates = self.candidates(series, change, related)?;
        candidates.sort_by_key(|candidate| candidate.order);
        let mut runs = BTreeMap::new();
        for Candidate {
            source,
            relation,
            last_in,
            last_run,
            ..
        } in candidates
        {
            let empty = || EarlierRun {
                run: last_run,
                relation,
                sources: Vec::new(),
            };
            runs.entry((relation, last_in))
                .or_insert_with(empty)
                .sources
                .push(source);
        }
        let (baseline, latest) = self.baseline_and_latest(series, &change.info)?;
        let nearest = related.first().map(|relative| &relative.run);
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
        let number = super::runs::number_of(&self.db, run)?;
        Ok(self
            .candidates(series, change, related)?
            .iter()
            .any(|candidate| candidate.raised_in > number))
    }

    /// Later runs of `series` take these sources only if their lines come back.
    pub fn retire_sources(&mut self, series: SeriesId, sources: &[FindingId]) -> Result<()> {
        if sources.is_empty() {
            return Ok(());
        }
        let sql = "UPDATE series_item SET is_retired = 1 WHERE series = ? AND item IN (SELECT value FROM json_each(?))";
        self.write(|db| {
            Ok(db
                .execute(sql, (series.0, serde_json::to_string(sources)?))
                .map(drop)?)
        })
    }

    /// The baseline is the last other revision that was opened in the cockpit, or else the last
    /// that was reviewed whole.
    fn baseline_and_latest(
        &self,
        series: SeriesId,
        info: &ChangeInfo,
    ) -> Result<(Option<RunId>, Option<RunId>)> {
        let recent = "SELECT * FROM whole_run WHERE series = ?1 AND (?2 IS NULL OR base = ?2) ORDER BY number DESC LIMIT 100";
        let id = |row: &Row| row.get::<_, String>(0).map(RunId::from);
        let baseline = format!(
            "SELECT id FROM ({recent})
             ORDER BY revision = ?3, NOT is_opened, json_array_length(change, '$.only') > 0, number DESC LIMIT 1"
        );
        let baseline = self
            .db
            .query_row(&baseline, (series.0, part(info), &info.revision), id)
            .optional()?;
        let latest = format!("SELECT id FROM ({recent}) ORDER BY number DESC LIMIT 1");
        Ok((
            baseline,
            self.db
                .query_row(&latest, (series.0, part(info)), id)
                .optional()?,
        ))
    }

    /// Each source once, under its closest relation.
    fn candidates(
        &self,
        series: SeriesId,
        change: &Change,
        related: &[RelatedRun],
    ) -> Result<Vec<Candidate>> {
        let mut candidates = self.own_candidates(series, &change.info)?;
        for relative in related {
            candidates.extend(self.related_candidates(series, relative)?);
        }
        let mut known = HashSet::new();
        candidates.retain(|candidate| known.insert(candidate.source.clone()));

        let mut unrelated = HashMap::<FindingId, Candidate>::new();
        if self.db.prepare_cached("SELECT 1 FROM anchor")?.exists(())? {
            for file in &change.files {
                for candidate in self.candidates_in(series, file)? {
                    let is_later = unrelated
                        .get(&candidate.source)
                        .is_none_or(|other| other.last_in < candidate.last_in);
                    if is_later && !known.contains(&candidate.source) {
                        unrelated.insert(candidate.source.clone(), candidate);
                    }
                }
            }
        }
        let mut unrelated: Vec<Candidate> = unrelated.into_values().collect();
        unrelated.sort_by_key(|candidate| Reverse(candidate.order));
        candidates.extend(unrelated.into_iter().take(MAX_UNRELATED_SOURCES));
        Ok(candidates)
    }

    fn own_candidates(&self, series: SeriesId, info: &ChangeInfo) -> Result<Vec<Candidate>> {
        let mut select = self.db.prepare_cached(&format!(
            "SELECT {COLUMNS} FROM series_item {JOINS}
             WHERE series_item.series = ?1 AND NOT is_retired AND (?2 IS NULL OR last.base = ?2)"
        ))?;
        let rows = select.query_map((series.0, part(info)), |row| {
            Candidate::from_row(row, Relation::SameSeries)
        })?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    /// What the other series has raised since it parted from this one may be about other code.
    fn related_candidates(
        &self,
        series: SeriesId,
        relative: &RelatedRun,
    ) -> Result<Vec<Candidate>> {
        let mut select = self.db.prepare_cached(&format!(
            "SELECT {COLUMNS} FROM series_item {JOINS}
             WHERE series_item.series = ?2 AND NOT is_retired AND origin.number <= ?3
             AND (last.number >= ?3 OR last.base = (SELECT base FROM run WHERE number = ?3))
             AND series_item.item NOT IN (SELECT item FROM series_item WHERE series = ?1 AND is_retired)"
        ))?;
        let parameters = (series.0, relative.series.0, relative.number);
        let rows = select.query_map(parameters, |row| {
            Candidate::from_row(row, Relation::Related)
        })?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    /// The sources that are anchored to a line or a hunk of `file`. A new file may be an earlier
    /// one under another name.
    fn candidates_in(&self, series: SeriesId, file: &FileDiff) -> Result<Vec<Candidate>> {
        let mut select = self.db.prepare_cached(&format!(
            "SELECT {COLUMNS} FROM anchor CROSS JOIN series_item USING (item) {JOINS}
             WHERE anchor.key IN (SELECT value FROM json_each(?2)) AND (?3 OR anchor.path IN ('', ?4, ?5))
             AND EXISTS (SELECT 1 FROM neighbour WHERE series = ?1 AND other = series_item.series)"
        ))?;
        let mut keys = HashSet::new();
        for hunk in &file.hunks {
            keys.insert(i64::from(hunk.id.0));
            keys.extend(hunk.lines().map(|line| line_anchor(line.text)));
        }
        let is_new = file.status == FileStatus::Added;
        let parameters = (
            series.0,
            serde_json::to_string(&keys)?,
            is_new,
            &file.path,
            file.former_path(),
        );
        let rows = select.query_map(parameters, |row| {
            Candidate::from_row(row, Relation::Unrelated)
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

    fn raised(&self, source: &FindingId) -> Result<Option<Raised>> {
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
        let (ReviewEvent::FindingEmitted { finding } | ReviewEvent::FindingRevised { finding, .. }) =
            serde_json::from_str(&row.get::<_, String>(0)?)?
        else {
            return Ok(None);
        };
        let info = serde_json::from_str(&row.get::<_, String>(4)?)?;
        let files = self.files_named(row.get(2)?, &finding.said.place.path)?;
        let run = row.get::<_, String>(1)?.into();
        Ok(Some(Raised {
            finding,
            run,
            started_at: row.get(3)?,
            change: Change { info, files },
        }))
    }
}

impl Store {
    /// There are two if a file has become a symlink, or the other way round.
    fn files_named(&self, run: i64, path: &str) -> Result<Vec<Arc<FileDiff>>> {
        let mut select = self.db.prepare_cached(
            "SELECT body FROM content CROSS JOIN run_file INDEXED BY run_file_by_content ON run_file.content = content.id
             WHERE path = ? AND run = ? ORDER BY position",
        )?;
        let files = select.query_and_then((path, run), |row| {
            Ok(serde_json::from_str(&row.get::<_, String>(0)?)?)
        })?;
        files.collect()
    }
}
