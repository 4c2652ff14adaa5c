//! The part of the migration to version 3 that SQL cannot do.
//!
//! It moves every diff and event into the `content` table. On the way it gives each finding the
//! hashes of its code, and each mark those of the code that was shown when it was made. A mark
//! whose code cannot be recovered gets none, and is then shown as lapsed.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use rusqlite::Connection;

use crate::change::{RepositoryContents, recover_secrets};
use crate::model::{
    Annotation, AnnotationAuthor, CarriedStatus, Change, CodeHash, FileDiff, FindingId, FixKind,
    ReviewEvent,
};
use crate::redact::Redactor;
use crate::review::{CodeHasher, Review};
use crate::store::{Result, SeriesId, content, items};

/// A mark or a change of severity, as it concerns one source.
struct OldMark {
    seq: i64,
    at: i64,
    /// An answer on a forge was stored when it was read, which can be after a push that its author
    /// never saw.
    is_from_forge: bool,
    /// The hashes and the text of the lines that the person saw.
    seen: Option<(CodeHash, String)>,
}

struct Migration<'a> {
    db: &'a Connection,
    marks: HashMap<FindingId, Vec<OldMark>>,
    /// The code of each source in the latest run so far.
    codes: HashMap<FindingId, CodeHash>,
}

pub(super) fn migrate(db: &Connection) -> Result<()> {
    let mut migration = Migration {
        db,
        marks: HashMap::new(),
        codes: HashMap::new(),
    };
    migration.index_annotations()?;
    let mut runs = db.prepare("SELECT number, id, change FROM run ORDER BY number")?;
    let mut rows = runs.query(())?;
    while let Some(row) = rows.next()? {
        let number = row.get(0)?;
        let id: String = row.get(1)?;
        let change = migration.move_files(number, &id, &row.get::<_, String>(2)?)?;
        migration.move_events(number, &id, &change)?;
    }
    migration.write_marks()?;
    drop(rows);
    Ok(db.execute_batch("DROP TABLE old_event; DROP TABLE old_run_file")?)
}

// An entry that cannot be parsed is moved as it is. It then fails only the command that reads it,
// as it did before.
impl Migration<'_> {
    fn index_annotations(&mut self) -> Result<()> {
        let mut select = self
            .db
            .prepare("SELECT seq, series, at, author, body FROM annotation ORDER BY seq")?;
        let mut rows = select.query(())?;
        while let Some(row) = rows.next()? {
            let Ok(annotation) = serde_json::from_str(&row.get::<_, String>(4)?) else {
                continue;
            };
            let seq = row.get(0)?;
            items::index_annotation(self.db, SeriesId(row.get(1)?), seq, &annotation, None)?;
            if let Annotation::Mark { sources, .. } | Annotation::SetSeverity { sources, .. } =
                annotation
            {
                let is_from_forge =
                    AnnotationAuthor::from_stored(&row.get::<_, String>(3)?).is_from_forge();
                for source in sources {
                    self.marks.entry(source).or_default().push(OldMark {
                        seq,
                        at: row.get(2)?,
                        is_from_forge,
                        seen: None,
                    });
                }
            }
        }
        Ok(())
    }

    fn move_files(&self, number: i64, id: &str, info: &str) -> Result<Change> {
        let mut change = Change {
            info: serde_json::from_str(info).unwrap_or_default(),
            files: Vec::new(),
        };
        let mut select = self.db.prepare_cached(
            "SELECT position, body FROM old_run_file WHERE run = ? ORDER BY position",
        )?;
        let mut insert = self
            .db
            .prepare_cached("INSERT INTO run_file VALUES (?, ?, ?)")?;
        let mut rows = select.query([id])?;
        while let Some(row) = rows.next()? {
            let body: String = row.get(1)?;
            let file: Option<Arc<FileDiff>> = serde_json::from_str(&body).ok();
            let content =
                content::insert(self.db, file.as_ref().map(|file| file.path.as_str()), &body)?;
            insert.execute((number, row.get::<_, i64>(0)?, content))?;
            if let Some(file) = file {
                change.files.push(file);
            }
        }
        Ok(change)
    }

    fn move_events(&mut self, number: i64, id: &str, change: &Change) -> Result<()> {
        let review = Review::from_change(change);
        let hasher = CodeHasher::new(&review);
        let redactor = Redactor::new(&[], recover_secrets(&change.info, &change.files));
        let contents = RepositoryContents::new(&change.info, Arc::new(redactor));

        let db = self.db;
        let mut select = db.prepare_cached(
            "SELECT seq, at, version, body FROM old_event WHERE run = ? ORDER BY seq",
        )?;
        let mut insert = db.prepare_cached("INSERT INTO event VALUES (?, ?, ?, ?, ?)")?;
        let mut rows = select.query([id])?;
        while let Some(row) = rows.next()? {
            let seq: u32 = row.get(0)?;
            let at: i64 = row.get(1)?;
            let mut body: String = row.get(3)?;
            if let Ok(mut event) = serde_json::from_str::<ReviewEvent>(&body) {
                let is_code_gone = matches!(&event, ReviewEvent::FindingCarried { carry_info, .. }
                    if matches!(carry_info.status, CarriedStatus::Fixed(FixKind::Applied | FixKind::Reverted)));
                if let ReviewEvent::FindingEmitted { finding }
                | ReviewEvent::FindingRevised { finding, .. }
                | ReviewEvent::FindingCarried { finding, .. } = &mut event
                {
                    let raw = Arc::make_mut(finding);
                    raw.code_hash = match self.codes.get(&raw.id) {
                        Some(last) if is_code_gone => last.clone(),
                        _ => hasher.hash(&review, &contents, &raw.details),
                    };
                    // Older versions computed this hash differently. Keeping it would send every
                    // finding to a recheck.
                    raw.dependency_hash = None;
                    self.record_shown(
                        &raw.id,
                        &raw.code_hash,
                        &review.cited_lines(&raw.details),
                        at,
                    );
                    body = serde_json::to_string(&event)?;
                }
                if let ReviewEvent::FindingEmitted { finding }
                | ReviewEvent::FindingRevised { finding, .. } = &event
                {
                    db.execute(
                        "UPDATE raw_finding SET event = ? WHERE id = ?",
                        (seq, finding.id.as_str()),
                    )?;
                }
                items::anchor_source(db, &event)?;
            }
            let version: i64 = row.get(2)?;
            let content = content::insert(db, None, &body)?;
            insert.execute((number, seq, at, version, content))?;
        }
        Ok(())
    }

    /// Records that from the time `at` on, `source` was shown with this code.
    fn record_shown(&mut self, source: &FindingId, code: &CodeHash, lines: &[&str], at: i64) {
        self.codes.insert(source.clone(), code.clone());
        let Some(marks) = self.marks.get_mut(source) else {
            return;
        };
        for mark in marks {
            if at <= mark.at && !(mark.is_from_forge && mark.seen.is_some()) {
                mark.seen = Some((code.clone(), lines.join("\n")));
            }
        }
    }

    fn write_marks(&self) -> Result<()> {
        let mut codes = BTreeMap::<i64, BTreeMap<&FindingId, &CodeHash>>::new();
        for (source, marks) in &self.marks {
            for mark in marks {
                let Some((code, lines)) = &mark.seen else {
                    continue;
                };
                codes.entry(mark.seq).or_default().insert(source, code);
                let sql = "UPDATE raw_finding SET lines = ? WHERE id = ? AND marked_in = ?";
                self.db.execute(sql, (lines, source.as_str(), mark.seq))?;
            }
        }
        for (seq, code) in codes {
            self.db.execute(
                "UPDATE annotation SET code = ? WHERE seq = ?",
                (serde_json::to_string(&code)?, seq),
            )?;
        }
        // The rules of the decision have changed.
        Ok(self.db.execute_batch("UPDATE run SET decision = NULL")?)
    }
}
