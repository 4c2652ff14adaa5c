//! Creates a run, and updates what is kept about it outside its event log.

use rusqlite::params;

use super::events::insert_events;
use crate::model::{Change, ChangeInfo, ReviewEvent, RunId, StoredEvent, now_millis};
use crate::redact::Redacted;
use crate::review::Review;
use crate::store::{Result, SeriesId, Store, content};

impl Store {
    /// Stores a run together with its first events, so that nobody sees it without its panel.
    pub fn create_run(
        &mut self,
        run: &RunId,
        series: SeriesId,
        panel: &str,
        change: &Redacted<Change>,
        events: Redacted<Vec<ReviewEvent>>,
    ) -> Result<Vec<StoredEvent>> {
        let info = &change.info;
        if let Some(pull) = &info.pull {
            self.record_pull_state(&pull.summary)?;
        }
        self.write(|db| {
            let mut insert_run = db.prepare(
                "INSERT INTO run
                 (id, series, revision, panel, title, started_at, change, base, tip, branch)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            )?;
            let info_json = serde_json::to_string(info)?;
            let number = insert_run.insert(params![
                run.as_str(),
                series.0,
                info.revision,
                panel,
                info.title,
                now_millis(),
                info_json,
                info.base,
                info.tip,
                info.branch
            ])?;
            if let Some(pull) = &info.pull {
                let sql = "UPDATE series SET author = ? WHERE id = ?";
                db.execute(sql, (&pull.summary.author, series.0))?;
            }
            let mut insert_file = db.prepare("INSERT INTO run_file VALUES (?, ?, ?)")?;
            for (position, file) in (0_i64..).zip(&change.files) {
                let content = content::insert(db, Some(&file.path), &serde_json::to_string(file)?)?;
                insert_file.execute((number, position, content))?;
            }
            insert_events(db, run, events)
        })
    }

    /// Replaces what is known of a run's pull request. The revision stays the same.
    pub fn update_change_info(&mut self, run: &RunId, info: &Redacted<ChangeInfo>) -> Result<()> {
        if let Some(pull) = &info.pull {
            self.record_pull_state(&pull.summary)?;
        }
        let sql = "UPDATE run SET change = ?, title = ? WHERE id = ? AND revision = ?";
        let info_json = serde_json::to_string(&**info)?;
        self.db
            .execute(sql, (info_json, &info.title, run.as_str(), &info.revision))?;
        Ok(())
    }

    /// Records that a person has had this run on screen.
    pub fn set_opened(&mut self, run: &RunId) -> Result<()> {
        let sql = "UPDATE run SET is_opened = 1 WHERE id = ?";
        self.db.execute(sql, [run.as_str()])?;
        Ok(())
    }

    /// Saves a run's decision and Markdown report, unless either log has grown since `review` was
    /// computed.
    pub fn save_outcome(
        &mut self,
        run: &RunId,
        review: &Review,
        report: &Redacted<String>,
    ) -> Result<()> {
        let folder = self.run_folder(run);
        let decision = review.outcome().decision.to_string();
        self.write(|db| {
            let sql = "SELECT series FROM run WHERE id = ?";
            let series: i64 = db.query_row(sql, [run.as_str()], |row| row.get(0))?;
            let updated_rows = db.execute(
                "UPDATE run SET decision = ?2 WHERE id = ?1
                 AND NOT EXISTS (SELECT 1 FROM event WHERE event.run = run.number AND seq > ?3)
                 AND NOT EXISTS (SELECT 1 FROM visible_annotation WHERE series = ?5 AND seq > ?4)",
                (
                    run.as_str(),
                    decision,
                    review.seq,
                    review.annotations.seq,
                    series,
                ),
            )?;
            if updated_rows > 0 {
                folder.write("report.md", report)?;
            }
            Ok(())
        })
    }
}
