//! Series, runs and their changes.

use std::sync::Arc;

use rusqlite::{Connection, OptionalExtension, params};

use super::events::insert_events;
use super::{Result, Store, StoreError, content};
use crate::model::{
    Bookmark, Change, ChangeInfo, Decision, FindingId, Logged, PullId, ReviewEvent, RunId, now,
};
use crate::redact::Redacted;
use crate::review::Review;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SeriesId(pub(super) i64);

#[derive(Clone, Debug)]
pub struct RunEntry {
    pub run: RunId,
    pub series: SeriesId,
    pub title: String,
    pub started_at: i64,
    /// None if it has to be folded anew.
    pub decision: Option<Decision>,
}

pub(super) fn number_of(db: &Connection, run: &RunId) -> Result<i64> {
    Ok(db
        .prepare_cached("SELECT number FROM run WHERE id = ?")?
        .query_row([run.as_str()], |row| row.get(0))?)
}

impl Store {
    pub fn series(&mut self, change: &Redacted<Change>) -> Result<SeriesId> {
        let ChangeInfo {
            repository, series, ..
        } = &change.info;
        let find = "SELECT series.id FROM series JOIN repository ON repository.id = repository \
                    WHERE repository.key = ? AND series.key = ?";
        if let Some(id) = self
            .db
            .query_row(find, (repository, series), |row| row.get(0))
            .optional()?
        {
            return Ok(SeriesId(id));
        }
        self.write(|db| {
            db.execute("INSERT OR IGNORE INTO repository (key) VALUES (?)", [repository])?;
            db.execute(
                "INSERT OR IGNORE INTO repository_link SELECT id, id FROM repository WHERE key = ?",
                [repository],
            )?;
            db.execute(
                "INSERT OR IGNORE INTO series (repository, key) SELECT id, ?2 FROM repository WHERE key = ?1",
                (repository, series),
            )?;
            Ok(SeriesId(db.query_row(find, (repository, series), |row| row.get(0))?))
        })
    }

    /// Stores a run together with its first events, so that nobody sees it without its panel.
    pub fn create_run(
        &mut self,
        run: &RunId,
        series: SeriesId,
        panel: &str,
        change: &Redacted<Change>,
        events: Redacted<Vec<ReviewEvent>>,
    ) -> Result<Vec<Logged>> {
        let info = &change.info;
        info.pull
            .iter()
            .try_for_each(|pull| self.note_state(&pull.heading))?;
        self.write(|db| {
            let mut insert = db.prepare(
                "INSERT INTO run (id, series, revision, panel, title, started_at, change, base, tip, branch)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            )?;
            let ChangeInfo { revision, title, base, tip, branch, .. } = info;
            let body = serde_json::to_string(info)?;
            let number = insert.insert(params![
                run.as_str(),
                series.0,
                revision,
                panel,
                title,
                now(),
                body,
                base,
                tip,
                branch
            ])?;
            if let Some(pull) = &info.pull {
                db.execute("UPDATE series SET author = ? WHERE id = ?", (&pull.heading.author, series.0))?;
            }
            let mut insert = db.prepare("INSERT INTO run_file VALUES (?, ?, ?)")?;
            for (position, file) in (0_i64..).zip(&change.files) {
                let content = content::insert(db, Some(&file.path), &serde_json::to_string(file)?)?;
                insert.execute((number, position, content))?;
            }
            insert_events(db, run, events)
        })
    }

    /// Every run, newest first.
    pub fn runs(&self) -> Result<Vec<RunEntry>> {
        self.entries("ORDER BY number DESC", ())
    }

    /// The run with this id, or the latest.
    pub fn run(&self, id: Option<&str>) -> Result<RunEntry> {
        let found = match id {
            Some(id) => self.entries("WHERE id = ?", [id])?,
            None => self.entries("ORDER BY number DESC LIMIT 1", ())?,
        };
        match (found.into_iter().next(), id) {
            (Some(entry), _) => Ok(entry),
            (None, Some(id))
                if self
                    .db
                    .prepare("SELECT 1 FROM run WHERE id = ?")?
                    .exists([id])? =>
            {
                Err(StoreError::Pruned(id.into()))
            }
            (None, Some(id)) => Err(StoreError::UnknownRun(id.into())),
            (None, None) => Err(StoreError::NoRuns),
        }
    }

    /// The latest run of this revision by this panel.
    pub fn run_of(
        &self,
        series: SeriesId,
        revision: &str,
        panel: &str,
    ) -> Result<Option<RunEntry>> {
        let clause = "WHERE series = ? AND revision = ? AND panel = ? ORDER BY number DESC LIMIT 1";
        Ok(self.entries(clause, (series.0, revision, panel))?.pop())
    }

    /// The run of `series` that was the latest at this time, or else its first.
    pub fn run_at(&self, series: SeriesId, time: i64) -> Result<Option<RunEntry>> {
        let clause = "WHERE series = ?1 ORDER BY iif(started_at <= ?2, -number, number) LIMIT 1";
        Ok(self.entries(clause, (series.0, time))?.pop())
    }

    pub fn latest_run_of(&self, pull: &PullId) -> Result<Option<RunEntry>> {
        let clause = "WHERE series = (SELECT series.id FROM series JOIN repository ON repository.id = repository \
                      WHERE repository.key = ? AND series.key = ?) ORDER BY number DESC LIMIT 1";
        Ok(self
            .entries(clause, (pull.project.key(), pull.series()))?
            .pop())
    }

    /// Replaces what is known of a run's pull request. The revision stays the same.
    pub fn describe(&mut self, run: &RunId, info: &Redacted<ChangeInfo>) -> Result<()> {
        info.pull
            .iter()
            .try_for_each(|pull| self.note_state(&pull.heading))?;
        let sql = "UPDATE run SET change = ?, title = ? WHERE id = ? AND revision = ?";
        Ok(self
            .db
            .execute(
                sql,
                (
                    serde_json::to_string(&**info)?,
                    &info.title,
                    run.as_str(),
                    &info.revision,
                ),
            )
            .map(drop)?)
    }

    /// Whether the id is taken, if only in a run that was pruned.
    pub fn has_finding(&self, finding: &FindingId) -> Result<bool> {
        Ok(self
            .db
            .prepare_cached("SELECT 1 FROM raw_finding WHERE id = ?")?
            .exists([finding.as_str()])?)
    }

    /// The latest run that has this finding.
    pub fn run_with(&self, finding: &FindingId) -> Result<Option<RunEntry>> {
        Ok(self
            .entries(
                "WHERE id = (SELECT last_run FROM raw_finding WHERE id = ?)",
                [finding.as_str()],
            )?
            .pop())
    }

    /// The latest run of the series that has this comment.
    pub fn run_with_comment(&self, id: &str) -> Result<Option<RunEntry>> {
        let clause = "WHERE series IN (SELECT series FROM series_item WHERE item = 'comment ' || ?) ORDER BY number DESC LIMIT 1";
        Ok(self.entries(clause, [id])?.pop())
    }

    pub(super) fn entries(
        &self,
        clause: &str,
        parameters: impl rusqlite::Params,
    ) -> Result<Vec<RunEntry>> {
        let mut select = self.db.prepare_cached(&format!(
            "SELECT id, series, title, started_at, decision FROM whole_run {clause}"
        ))?;
        let entries = select.query_map(parameters, |row| {
            Ok(RunEntry {
                run: row.get::<_, String>(0)?.into(),
                series: SeriesId(row.get(1)?),
                title: row.get(2)?,
                started_at: row.get(3)?,
                decision: row
                    .get::<_, Option<String>>(4)?
                    .and_then(|word| word.parse().ok()),
            })
        })?;
        Ok(entries.collect::<rusqlite::Result<_>>()?)
    }

    pub fn change_info(&self, run: &RunId) -> Result<ChangeInfo> {
        let info: String = self.db.query_row(
            "SELECT change FROM run WHERE id = ?",
            [run.as_str()],
            |row| row.get(0),
        )?;
        Ok(serde_json::from_str(&info)?)
    }

    pub fn change(&self, run: &RunId) -> Result<Change> {
        let mut select = self.db.prepare_cached(
            "SELECT body FROM run_file JOIN content ON content.id = content WHERE run = ? ORDER BY position",
        )?;
        let bodies =
            select.query_map([number_of(&self.db, run)?], |row| row.get::<_, String>(0))?;
        let files = bodies
            .map(|body| Ok(Arc::new(serde_json::from_str(&body?)?)))
            .collect::<Result<_>>()?;
        Ok(Change {
            info: self.change_info(run)?,
            files,
        })
    }

    /// A run as it stands now. One whose process has died reads as interrupted.
    pub fn review(&self, entry: &RunEntry) -> Result<Review> {
        // Asked first: a run that ends after its events were read has not been interrupted.
        let is_alive = self.folder(&entry.run).is_alive();
        let mut review = Review::of(&self.change(&entry.run)?);
        for logged in self.events(&entry.run, 0)? {
            review.apply(&logged);
        }
        for signed in self.annotations(entry.series, 0)? {
            review.annotate(&signed);
        }
        if !is_alive {
            review.interrupt();
        }
        review.settle();
        Ok(review)
    }

    /// Saves a run's decision and Markdown report, unless either log has moved on since `review`
    /// folded it.
    pub fn publish(
        &mut self,
        run: &RunId,
        review: &Review,
        report: &Redacted<String>,
    ) -> Result<()> {
        let (folder, decision) = (self.folder(run), review.outcome().decision.to_string());
        self.write(|db| {
            let series: i64 = db.query_row(
                "SELECT series FROM run WHERE id = ?",
                [run.as_str()],
                |row| row.get(0),
            )?;
            let is_current = db.execute(
                "UPDATE run SET decision = ?2 WHERE id = ?1 \
                 AND NOT EXISTS (SELECT 1 FROM event WHERE event.run = run.number AND seq > ?3) \
                 AND NOT EXISTS (SELECT 1 FROM visible_annotation WHERE series = ?5 AND seq > ?4)",
                (run.as_str(), decision, review.seq, review.said.seq, series),
            )?;
            if is_current > 0 {
                folder.write("report.md", report)
            } else {
                Ok(())
            }
        })
    }

    pub fn bookmark(&self, series: SeriesId) -> Result<Option<Bookmark>> {
        let body: Option<String> = self.db.query_row(
            "SELECT bookmark FROM series WHERE id = ?",
            [series.0],
            |row| row.get(0),
        )?;
        Ok(body.and_then(|body| serde_json::from_str(&body).ok()))
    }

    pub fn set_bookmark(&mut self, series: SeriesId, bookmark: &Bookmark) -> Result<()> {
        let body = serde_json::to_string(bookmark)?;
        self.write(|db| {
            Ok(db
                .execute(
                    "UPDATE series SET bookmark = ? WHERE id = ?",
                    (body, series.0),
                )
                .map(drop)?)
        })
    }
}
