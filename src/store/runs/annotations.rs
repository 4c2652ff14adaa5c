//! The log of annotations: marks, comments, and whatever else people add to a review.
//!
//! Each annotation is made in one series, and shows in every series that has the code that it is
//! about.
//!
//! The author's name says where an annotation came from. `@login` answered on the forge, `~login`
//! used a server's token, and a plain name is a user of this machine.

use std::collections::BTreeMap;

use rusqlite::Connection;

use crate::model::{
    Annotation, AnnotationAuthor, CodeHash, FindingId, Mark, StoredAnnotation, may_be_author,
    now_millis,
};
use crate::redact::Redacted;
use crate::review::Review;
use crate::store::queue::{Urgency, request_syncs};
use crate::store::{Result, SeriesId, Store, columns, items};

impl Store {
    /// Stores all of `annotations` or none, in the name of this system's user. `shown` is the
    /// review that they had on screen.
    pub fn annotate(
        &mut self,
        series: SeriesId,
        shown: &Review,
        annotations: &Redacted<Vec<Annotation>>,
    ) -> Result<()> {
        let author = ["USER", "LOGNAME"]
            .into_iter()
            .find_map(|name| std::env::var(name).ok())
            .unwrap_or_else(|| "me".into());
        self.annotate_as(&author, series, shown, annotations)
    }

    /// Like [`Self::annotate`], in the name of `author`.
    pub fn annotate_as(
        &mut self,
        author: &str,
        series: SeriesId,
        shown: &Review,
        annotations: &Redacted<Vec<Annotation>>,
    ) -> Result<()> {
        let signer = AnnotationAuthor::from_stored(author);
        let is_pull_author =
            !signer.is_local() && may_be_author(author, &self.pull_author_of(series)?);
        let pull_author = if is_pull_author { Some(author) } else { None };
        // A reply on the forge is stored by a sync, so its own series needs no further sync.
        let already_syncing = if signer.is_from_forge() {
            Some(series.0)
        } else {
            None
        };
        self.write(|db| {
            for annotation in annotations.iter() {
                let seq = insert_annotation(db, author, series, shown, annotation)?;
                record_mark(db, seq, annotation, shown, pull_author)?;
                db.execute(
                    "UPDATE run SET decision = NULL
                     WHERE series IN (SELECT series FROM visible_annotation WHERE seq = ?)
                     AND decision NOT NULL",
                    [seq],
                )?;
                if affects_decision(annotation) {
                    let affected_jobs = "run IN (
                        SELECT id FROM run WHERE series IS NOT ?2
                        AND series IN (SELECT series FROM visible_annotation WHERE seq = ?1)
                    )";
                    request_syncs(db, affected_jobs, (seq, already_syncing), Urgency::Urgent)?;
                }
            }
            Ok(())
        })
    }

    /// The annotations that show in `series` and whose sequence number is above `after`, oldest
    /// first.
    pub fn annotations(&self, series: SeriesId, after: i64) -> Result<Vec<StoredAnnotation>> {
        let mut select = self.db.prepare_cached(
            "SELECT seq, at, annotation.author, body, code, series != ?1, series.author,
                    series.repository = (SELECT repository FROM series WHERE id = ?1), can_write
             FROM annotation JOIN series ON series.id = annotation.series
             LEFT JOIN access ON access.repository = series.repository
                 AND login = substr(annotation.author, 2)
             WHERE seq IN (SELECT seq FROM visible_annotation WHERE series = ?1 AND seq > ?2)
             ORDER BY seq",
        )?;
        let pull_author = self.pull_author_of(series)?;
        let mut annotations = Vec::new();
        let mut rows = select.query((series.0, after))?;
        while let Some(row) = rows.next()? {
            let stored = StoredAnnotation {
                seq: row.get(0)?,
                at: row.get(1)?,
                author: row.get(2)?,
                annotation: columns::json(row, 3)?,
                code_hashes: columns::json(row, 4)?,
                is_inherited: row.get(5)?,
            };
            // The author of the pull request in which the annotation was made.
            let other_pull_author: String = row.get(6)?;
            let is_from_same_project: bool = row.get(7)?;
            let is_impartial = is_from_same_project
                && has_access(&stored.author, row.get(8)?)
                && !may_be_author(&stored.author, &pull_author)
                && !may_be_author(&stored.author, &other_pull_author);
            let is_in_favour = can_weaken(&stored.annotation)
                || (stored.is_inherited && is_deletion(&stored.annotation));
            if !self.is_gate || is_impartial || !is_in_favour {
                annotations.push(stored);
            }
        }
        Ok(annotations)
    }

    /// With `is_gate`, an annotation in favour of a pull request counts only if it was made in the
    /// same project, and by someone with write access who wrote neither that pull request nor the
    /// one in which the annotation was made.
    pub fn for_gate(self, is_gate: bool) -> Self {
        Self { is_gate, ..self }
    }

    /// Whether `annotations` by `signer` would replace someone else's comment or missed bug.
    pub fn replaces_others(
        &self,
        signer: &str,
        series: SeriesId,
        annotations: &[Annotation],
    ) -> Result<bool> {
        let keys: Vec<_> = annotations
            .iter()
            .filter(|annotation| {
                matches!(
                    annotation,
                    Annotation::Comment(_) | Annotation::MissedBug { .. }
                )
            })
            .filter_map(Annotation::replacement_key)
            .collect();
        let sql = "SELECT 1 FROM annotation
                   WHERE seq IN (SELECT seq FROM visible_annotation WHERE series = ?)
                   AND author != ? AND key IN (SELECT value FROM json_each(?))";
        self.exists(sql, (series.0, signer, serde_json::to_string(&keys)?))
    }

    /// Returns the author of the series' pull request, or an empty string if it is not a pull
    /// request.
    fn pull_author_of(&self, series: SeriesId) -> Result<String> {
        let mut select = self
            .db
            .prepare_cached("SELECT author FROM series WHERE id = ?")?;
        Ok(select.query_row([series.0], |row| row.get(0))?)
    }
}

/// Appends one annotation to the log, indexes it, and returns its sequence number.
fn insert_annotation(
    db: &Connection,
    author: &str,
    series: SeriesId,
    shown: &Review,
    annotation: &Annotation,
) -> Result<i64> {
    let body = serde_json::to_string(annotation)?;
    let code = serde_json::to_string(&code_seen(annotation, shown))?;
    let mut insert = db.prepare_cached(
        "INSERT OR REPLACE INTO annotation (series, key, at, author, body, code)
         VALUES (?, ?, ?, ?, ?, ?)",
    )?;
    let seq = insert.insert((
        series.0,
        annotation.replacement_key(),
        now_millis(),
        author,
        body,
        code,
    ))?;
    let hunk = match annotation {
        Annotation::Comment(comment) => shown.hunk_of_comment(comment),
        _ => None,
    };
    items::index_annotation(db, series, seq, annotation, hunk)?;
    Ok(seq)
}

/// For each source that `annotation` judges, its code in `shown`.
fn code_seen<'a>(
    annotation: &'a Annotation,
    shown: &'a Review,
) -> BTreeMap<&'a FindingId, &'a CodeHash> {
    let (Annotation::Mark { sources, .. } | Annotation::SetSeverity { sources, .. }) = annotation
    else {
        return BTreeMap::new();
    };
    sources
        .iter()
        .filter_map(|source| Some((source, &shown.findings.raw_finding(source)?.code_hash)))
        .collect()
}

/// Records a mark for the statistics and for learning.
///
/// `pull_author` is given if the mark is by the author of the pull request. For learning, their
/// mark cannot undo someone else's accept.
fn record_mark(
    db: &Connection,
    seq: i64,
    annotation: &Annotation,
    shown: &Review,
    pull_author: Option<&str>,
) -> Result<()> {
    let Annotation::Mark { sources, mark, .. } = annotation else {
        return Ok(());
    };
    let mut update = db.prepare_cached(
        "UPDATE raw_finding SET mark = ?1, marked_in = ?2, lines = ?3
         WHERE id = ?4 AND NOT EXISTS (
             SELECT 1 FROM annotation
             WHERE seq = marked_in AND author != ?5 AND mark IN ('accept', 'caused-bug')
         )",
    )?;
    let mark_name = mark.map(|mark| mark.to_string());
    let marked_in = if mark.is_some() { Some(seq) } else { None };
    let outranked_author = if can_weaken(annotation) {
        pull_author
    } else {
        None
    };
    for source in sources {
        let lines = shown
            .findings
            .raw_finding(source)
            .map(|raw| shown.cited_lines(&raw.details).join("\n"))
            .unwrap_or_default();
        update.execute((
            &mark_name,
            marked_in,
            lines,
            source.as_str(),
            outranked_author,
        ))?;
    }
    Ok(())
}

/// Whether `signer` has write access. `can_write` is the forge's last answer to that, if any.
fn has_access(signer: &str, can_write: Option<bool>) -> bool {
    match AnnotationAuthor::from_stored(signer) {
        AnnotationAuthor::Token(_) => can_write == Some(true),
        // An answer on the forge is stored only if its author had access at the time.
        AnnotationAuthor::Forge(_) => can_write != Some(false),
        // The annotation was made on the server's own machine, by whoever runs the server.
        AnnotationAuthor::Local(_) => true,
    }
}

fn affects_decision(annotation: &Annotation) -> bool {
    match annotation {
        Annotation::Mark { .. }
        | Annotation::SetSeverity { .. }
        | Annotation::Split { .. }
        | Annotation::MissedBug { .. } => true,
        Annotation::Comment(comment) => comment.text.is_empty(),
        Annotation::Seen { .. }
        | Annotation::Note { .. }
        | Annotation::EditedText { .. }
        | Annotation::ThreadDraft(_)
        | Annotation::Sent { .. } => false,
    }
}

/// Whether the annotation can make a finding count for less.
fn can_weaken(annotation: &Annotation) -> bool {
    match annotation {
        Annotation::Mark { mark, .. } => !mark.is_some_and(Mark::is_acceptance),
        Annotation::SetSeverity { .. }
        | Annotation::Split { .. }
        | Annotation::EditedText { .. }
        | Annotation::Sent { .. } => true,
        _ => false,
    }
}

/// Whether the annotation deletes a comment or a missed bug. Within one series, the server has
/// already checked the access of whoever does that.
fn is_deletion(annotation: &Annotation) -> bool {
    match annotation {
        Annotation::Comment(comment) => comment.text.is_empty(),
        Annotation::MissedBug { bug, .. } => bug.is_none(),
        _ => false,
    }
}
