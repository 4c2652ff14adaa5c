//! The log of what people say. Each entry is made in one series, and shows in all that have the
//! code that it is about.

use std::collections::BTreeMap;

use rusqlite::Connection;

use super::job::Urgency;
use super::{Result, SeriesId, Store, items, queue};
use crate::model::{Annotation, CodeHash, FindingId, Mark, Signed, may_be_author, now};
use crate::redact::Redacted;
use crate::review::Review;

impl Store {
    /// Stores all of `annotations` or none, in the name of this system's user. `shown` is what they
    /// had before them.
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

    pub fn annotate_as(
        &mut self,
        author: &str,
        series: SeriesId,
        shown: &Review,
        annotations: &Redacted<Vec<Annotation>>,
    ) -> Result<()> {
        let is_pull_author =
            author.starts_with(['@', '~']) && may_be_author(author, &self.author_of(series)?);
        self.write(|db| {
            for annotation in annotations.iter() {
                let body = serde_json::to_string(annotation)?;
                let code = serde_json::to_string(&code_seen(annotation, shown))?;
                let mut insert = db.prepare_cached(
                    "INSERT OR REPLACE INTO annotation (series, key, at, author, body, code) VALUES (?, ?, ?, ?, ?, ?)",
                )?;
                let seq = insert.insert((series.0, annotation.key(), now(), author, body, code))?;
                let hunk = match annotation {
                    Annotation::Comment(comment) => shown.hunk_of_comment(comment),
                    _ => None,
                };
                items::index_annotation(db, series, seq, annotation, hunk)?;
                note_mark(db, seq, annotation, shown, is_pull_author.then_some(author))?;
                db.execute(
                    "UPDATE run SET decision = NULL
                     WHERE series IN (SELECT series FROM visible_annotation WHERE seq = ?) AND decision NOT NULL",
                    [seq],
                )?;
                if bears_on_decision(annotation) {
                    // An answer on the forge is stored by the very look that goes on to weigh it.
                    let already_looking = author.starts_with('@').then_some(series.0);
                    let affected = "run IN (SELECT id FROM run WHERE series IS NOT ?2
                                    AND series IN (SELECT series FROM visible_annotation WHERE seq = ?1))";
                    queue::ask_for_looks(db, affected, (seq, already_looking), Urgency::Urgent)?;
                }
            }
            Ok(())
        })
    }

    /// Those that show in `series`, oldest first.
    pub fn annotations(&self, series: SeriesId, after: i64) -> Result<Vec<Signed>> {
        let mut select = self.db.prepare_cached(
            "SELECT seq, at, annotation.author, body, code, series != ?1, series.author,
                    series.repository = (SELECT repository FROM series WHERE id = ?1), can_write
             FROM annotation JOIN series ON series.id = annotation.series
             LEFT JOIN access ON access.repository = series.repository AND login = substr(annotation.author, 2)
             WHERE seq IN (SELECT seq FROM visible_annotation WHERE series = ?1 AND seq > ?2) ORDER BY seq",
        )?;
        let pull_author = self.author_of(series)?;
        let mut all = Vec::new();
        let mut rows = select.query((series.0, after))?;
        while let Some(row) = rows.next()? {
            let signed = Signed {
                seq: row.get(0)?,
                at: row.get(1)?,
                author: row.get(2)?,
                annotation: serde_json::from_str(&row.get::<_, String>(3)?)?,
                code: serde_json::from_str(&row.get::<_, String>(4)?)?,
                is_inherited: row.get(5)?,
            };
            let author_there: String = row.get(6)?;
            let is_from_same_project: bool = row.get(7)?;
            let is_impartial = is_from_same_project
                && has_access(&signed.author, row.get(8)?)
                && !may_be_author(&signed.author, &pull_author)
                && !may_be_author(&signed.author, &author_there);
            let is_in_favour = can_weaken(&signed.annotation)
                || signed.is_inherited && takes_back(&signed.annotation);
            if !self.is_gate || is_impartial || !is_in_favour {
                all.push(signed);
            }
        }
        Ok(all)
    }

    /// With `is_gate`, a word in favour of a pull request counts only if it was said in the same
    /// project, and by someone with write access who wrote neither that pull request nor the one in
    /// which it was said.
    pub fn for_gate(self, is_gate: bool) -> Self {
        Self { is_gate, ..self }
    }

    /// Whether `signer` would replace a comment or a miss of someone else's.
    pub fn replaces_others(
        &self,
        signer: &str,
        series: SeriesId,
        annotations: &[Annotation],
    ) -> Result<bool> {
        let held = annotations
            .iter()
            .filter(|it| matches!(it, Annotation::Comment(_) | Annotation::Miss { .. }));
        let keys = serde_json::to_string(&held.filter_map(Annotation::key).collect::<Vec<_>>())?;
        let mut others = self.db.prepare_cached(
            "SELECT 1 FROM annotation WHERE seq IN (SELECT seq FROM visible_annotation WHERE series = ?)
             AND author != ? AND key IN (SELECT value FROM json_each(?))",
        )?;
        Ok(others.exists((series.0, signer, keys))?)
    }

    fn author_of(&self, series: SeriesId) -> Result<String> {
        Ok(self
            .db
            .prepare_cached("SELECT author FROM series WHERE id = ?")?
            .query_row([series.0], |row| row.get(0))?)
    }
}

/// For each source that `annotation` judges, its code in `shown`.
fn code_seen<'a>(
    annotation: &'a Annotation,
    shown: &'a Review,
) -> BTreeMap<&'a FindingId, &'a CodeHash> {
    let (Annotation::Mark { sources, .. } | Annotation::Regrade { sources, .. }) = annotation
    else {
        return BTreeMap::new();
    };
    sources
        .iter()
        .filter_map(|source| Some((source, &shown.findings.raw(source)?.code)))
        .collect()
}

/// Records a mark for the statistics and for learning. Whatever the author of a pull request says,
/// what is learned stays with someone else's accept.
fn note_mark(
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
        "UPDATE raw_finding SET mark = ?1, marked_in = ?2, lines = ?3 WHERE id = ?4 AND NOT EXISTS (
             SELECT 1 FROM annotation WHERE seq = marked_in AND author != ?5 AND mark IN ('accept', 'caused-bug')
         )",
    )?;
    let word = mark.map(|mark| mark.to_string());
    let yielding_author = pull_author.filter(|_| can_weaken(annotation));
    for source in sources {
        let lines = shown
            .findings
            .raw(source)
            .map(|raw| shown.cited(&raw.said).join("\n"))
            .unwrap_or_default();
        update.execute((
            &word,
            mark.map(|_| seq),
            lines,
            source.as_str(),
            yielding_author,
        ))?;
    }
    Ok(())
}

/// `can_write` is what the forge has last said of the signer.
fn has_access(signer: &str, can_write: Option<bool>) -> bool {
    if signer.starts_with('~') {
        can_write == Some(true)
    } else if signer.starts_with('@') {
        // An answer on the forge is stored only if its author had access at the time.
        can_write != Some(false)
    } else {
        // It was given on the server's own machine, by whoever runs it.
        true
    }
}

fn bears_on_decision(annotation: &Annotation) -> bool {
    match annotation {
        Annotation::Mark { .. }
        | Annotation::Regrade { .. }
        | Annotation::Split { .. }
        | Annotation::Miss { .. } => true,
        Annotation::Comment(comment) => comment.text.is_empty(),
        Annotation::Seen { .. } | Annotation::Note { .. } | Annotation::Wording { .. } => false,
    }
}

fn can_weaken(annotation: &Annotation) -> bool {
    match annotation {
        Annotation::Mark { mark, .. } => !mark.is_some_and(Mark::upholds),
        Annotation::Regrade { .. } | Annotation::Split { .. } | Annotation::Wording { .. } => true,
        _ => false,
    }
}

/// Within one series, the server takes these only from someone whose word counts.
fn takes_back(annotation: &Annotation) -> bool {
    match annotation {
        Annotation::Comment(comment) => comment.text.is_empty(),
        Annotation::Miss { miss, .. } => miss.is_none(),
        _ => false,
    }
}
