//! Finds the other series that a change has grown out of, and takes over their comments and seen
//! marks.
//!
//! A branch name or a folder says little about which code is under review, so commits are compared
//! instead. Two repositories are *linked* once they share a commit. The *neighbours* of a series
//! are all series in the same or a linked repository. A *related run* is a neighbour's run that
//! this change grew out of, typically one made on one of its commits.

use std::collections::BTreeSet;

use crate::model::{Annotation, ChangeInfo, RunId};
use crate::review::Review;
use crate::store::runs::repository_of;
use crate::store::{Result, SeriesId, Store, columns, items};

const MAX_RELATED_SERIES: u32 = 50;
/// When looking for shared commits, only this many of another repository's latest series are
/// checked.
const MAX_COMPARED_SERIES: u32 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RepositoryId(i64);

/// The latest run of another series that the current work has grown out of.
#[derive(Clone, Debug)]
pub struct RelatedRun {
    pub series: SeriesId,
    pub(super) number: i64,
    pub run: RunId,
}

impl Store {
    /// Recent commits of the repositories that may be the same as that of `series`, and are not yet
    /// linked to it.
    ///
    /// Two projects on forges are never linked. A fork shares its parent's commits, but has
    /// different maintainers.
    pub fn unlinked_commits(&self, series: SeriesId) -> Result<Vec<(RepositoryId, String)>> {
        let mut others = self.db.prepare(
            "SELECT other.id
             FROM series JOIN repository AS own ON own.id = series.repository, repository AS other
             WHERE series.id = ? AND (own.key GLOB '/*' OR other.key GLOB '/*')
             AND other.id NOT IN (SELECT other FROM repository_link WHERE repository = own.id)",
        )?;
        let mut latest = self.db.prepare(
            "SELECT base, tip FROM run WHERE number IN (
                 SELECT max(number) FROM series JOIN run ON run.series = series.id
                 WHERE repository = ? GROUP BY series.id ORDER BY 1 DESC LIMIT ?
             )",
        )?;
        let mut commits = Vec::new();
        for other in others.query_map([series.0], |row| row.get(0))? {
            let other = RepositoryId(other?);
            let mut rows = latest.query((other.0, MAX_COMPARED_SERIES))?;
            while let Some(row) = rows.next()? {
                for column in ["base", "tip"] {
                    if let Some(commit) = row.get(column)? {
                        commits.push((other, commit));
                    }
                }
            }
        }
        Ok(commits)
    }

    /// Records that the repository of `series` shares a commit with each of `others`.
    pub fn link_repositories(
        &mut self,
        series: SeriesId,
        others: &BTreeSet<RepositoryId>,
    ) -> Result<()> {
        if others.is_empty() {
            return Ok(());
        }
        self.write(|db| {
            let repository = repository_of(db, series)?;
            for other in others {
                db.execute(
                    "INSERT OR IGNORE INTO repository_link VALUES (?1, ?2), (?2, ?1)",
                    (repository, other.0),
                )?;
            }
            Ok(())
        })
    }

    /// Whether any other series may have code in common with this one.
    pub fn has_neighbours(&self, series: SeriesId) -> Result<bool> {
        let sql = "SELECT 1 FROM neighbour WHERE series = ?1 AND other != ?1";
        self.exists(sql, [series.0])
    }

    /// The related runs, newest first. A run is related if it was made on one of `commits`, if it
    /// was of uncommitted work in this folder on the current base, or if it was of this branch
    /// under another name of the repository.
    pub fn related_runs(
        &self,
        series: SeriesId,
        info: &ChangeInfo,
        commits: &[String],
    ) -> Result<Vec<RelatedRun>> {
        let mut select = self.db.prepare(
            "SELECT run.series, max(number), run.id
             FROM whole_run AS run JOIN series ON series.id = run.series
             WHERE run.series != ?1
             AND run.series IN (SELECT other FROM neighbour WHERE series = ?1)
             AND number IN (
                 SELECT number FROM run WHERE tip IN (SELECT value FROM json_each(?2))
                 UNION SELECT number FROM run
                       WHERE tip = ?3 AND base = tip AND change ->> 'root' = ?4
                 UNION SELECT number FROM run JOIN series ON series.id = run.series
                       WHERE branch = ?5
                       AND repository != (SELECT repository FROM series WHERE id = ?1)
             )
             GROUP BY run.series ORDER BY 2 DESC LIMIT ?6",
        )?;
        let root = info.root.as_ref().and_then(|root| root.to_str());
        let parameters = (
            series.0,
            serde_json::to_string(commits)?,
            &info.base,
            root,
            &info.branch,
            MAX_RELATED_SERIES,
        );
        let runs = select.query_map(parameters, |row| {
            Ok(RelatedRun {
                series: SeriesId(row.get(0)?),
                number: row.get(1)?,
                run: columns::id(row, 2)?,
            })
        })?;
        Ok(runs.collect::<rusqlite::Result<_>>()?)
    }

    /// Copies to `series` the comments and seen marks that other series have on the code of
    /// `review`. A new series also inherits the packs and the reading position of the latest
    /// related run.
    pub fn adopt_annotations(
        &mut self,
        series: SeriesId,
        review: &Review,
        related: &[RelatedRun],
    ) -> Result<()> {
        let mut adopted = self.items_on_same_hunks(series, review)?;
        for related_run in related {
            adopted.extend(self.applicable_comments(series, related_run.series, review)?);
        }
        if adopted.is_empty() && (related.is_empty() || self.has_runs(series)?) {
            return Ok(());
        }
        self.write(|db| {
            for item in &adopted {
                items::add_to_series(db, series, item)?;
            }
            db.execute(
                "UPDATE run SET decision = NULL WHERE series = ? AND decision NOT NULL",
                [series.0],
            )?;
            if let Some(nearest) = related.first() {
                db.execute(
                    "UPDATE series SET leads = iif(series.leads = '{}', other.leads, series.leads),
                                       bookmark = coalesce(series.bookmark, other.bookmark)
                     FROM series AS other WHERE series.id = ? AND other.id = ?",
                    (series.0, nearest.series.0),
                )?;
            }
            Ok(())
        })
    }

    fn has_runs(&self, series: SeriesId) -> Result<bool> {
        self.exists("SELECT 1 FROM run WHERE series = ?", [series.0])
    }

    /// The comments and seen marks that neighbours have on the hunks of `review`, and `series`
    /// lacks.
    fn items_on_same_hunks(&self, series: SeriesId, review: &Review) -> Result<Vec<String>> {
        let mut select = self.db.prepare(
            "SELECT DISTINCT item FROM anchor CROSS JOIN series_item USING (item)
             WHERE key IN (SELECT value FROM json_each(?2)) AND run IS NULL
             AND +series IN (SELECT other FROM neighbour WHERE series = ?1)
             AND item NOT IN (SELECT item FROM series_item WHERE series = ?1)",
        )?;
        let hunks: Vec<u32> = review
            .index
            .all()
            .map(|hunk| review.index.hunk(hunk).id.0)
            .collect();
        let items =
            select.query_map((series.0, serde_json::to_string(&hunks)?), |row| row.get(0))?;
        Ok(items.collect::<rusqlite::Result<_>>()?)
    }

    /// Returns the comments of the `related` series that `series` lacks, and whose line is in
    /// `review`.
    fn applicable_comments(
        &self,
        series: SeriesId,
        related: SeriesId,
        review: &Review,
    ) -> Result<Vec<String>> {
        let mut select = self.db.prepare_cached(
            "SELECT body FROM series_item
             JOIN annotation_item USING (item) JOIN annotation ON seq = annotation
             WHERE series_item.series = ?2 AND item GLOB 'comment *' AND annotation.key = item
             AND item NOT IN (SELECT item FROM series_item WHERE series = ?1)",
        )?;
        let mut comments = Vec::new();
        for body in select.query_map((series.0, related.0), |row| row.get::<_, String>(0))? {
            if let Annotation::Comment(comment) = serde_json::from_str(&body?)?
                && review.hunk_of_comment(&comment).is_some()
            {
                comments.push(items::comment_item(&comment.id));
            }
        }
        Ok(comments)
    }
}
