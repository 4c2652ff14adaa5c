//! The log of what people say about each series.

use super::{Result, SeriesId, Store};
use crate::contract::{Annotation, Mark, Signed, may_be_author, now};
use crate::redact::Redacted;

impl Store {
    /// Stores all of `annotations` or none, in the name of this system's user.
    pub fn annotate(&mut self, series: SeriesId, annotations: &Redacted<Vec<Annotation>>) -> Result<()> {
        let author =
            ["USER", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok()).unwrap_or_else(|| "me".into());
        self.annotate_as(&author, series, annotations)
    }

    pub fn annotate_as(
        &mut self,
        author: &str,
        series: SeriesId,
        annotations: &Redacted<Vec<Annotation>>,
    ) -> Result<()> {
        let is_author = author.starts_with(['@', '~']) && may_be_author(author, &self.author_of(series)?);
        self.write(|db| {
            for annotation in annotations.iter() {
                db.execute(
                    "INSERT OR REPLACE INTO annotation (series, key, at, author, body) VALUES (?, ?, ?, ?, ?)",
                    (series.0, annotation.key(), now(), author, serde_json::to_string(annotation)?),
                )?;
                if let Annotation::Mark { sources, mark, .. } = annotation {
                    let (mark, seq) = mark.map(|mark| (mark.to_string(), db.last_insert_rowid())).unzip();
                    // What is learned stays with someone else's accept, whatever a pull request's author says to it.
                    let sql = "UPDATE raw_finding SET mark = ?1, marked_in = ?2 WHERE id = ?3 AND NOT (?4 AND EXISTS (\
                               SELECT 1 FROM annotation WHERE seq = marked_in AND author != ?5 AND mark IN ('accept', 'caused-bug')))";
                    for source in sources {
                        db.execute(sql, (&mark, seq, source.as_str(), is_author && can_weaken(annotation), author))?;
                    }
                }
            }
            db.execute("UPDATE run SET decision = NULL WHERE series = ?", [series.0])?;
            Ok(())
        })
    }

    pub fn annotations(&self, series: SeriesId, after: i64) -> Result<Vec<Signed>> {
        let mut select = self
            .db
            .prepare_cached("SELECT seq, at, author, body FROM annotation WHERE series = ? AND seq > ? ORDER BY seq")?;
        let rows = select.query_and_then((series.0, after), |row| {
            let annotation = serde_json::from_str(&row.get::<_, String>(3)?)?;
            Ok(Signed { seq: row.get(0)?, at: row.get(1)?, author: row.get(2)?, annotation })
        })?;
        let mut all = rows.collect::<Result<Vec<_>>>()?;
        if self.is_gate && !all.is_empty() {
            let author = self.author_of(series)?;
            all.retain(|signed| !can_weaken(&signed.annotation) || !may_be_author(&signed.author, &author));
        }
        Ok(all)
    }

    /// With `is_gate`, it reads as if the author of a pull request had said nothing in its favour.
    pub fn for_gate(self, is_gate: bool) -> Self {
        Self { is_gate, ..self }
    }

    /// Whether `signer` may be the author, and would take back a comment or a miss of someone else's.
    pub fn is_overreach(&self, signer: &str, series: SeriesId, annotations: &[Annotation]) -> Result<bool> {
        let held = annotations.iter().filter(|it| matches!(it, Annotation::Comment(_) | Annotation::Miss { .. }));
        let keys = serde_json::to_string(&held.filter_map(Annotation::key).collect::<Vec<_>>())?;
        let sql =
            "SELECT 1 FROM annotation WHERE series = ? AND author != ? AND key IN (SELECT value FROM json_each(?))";
        Ok(may_be_author(signer, &self.author_of(series)?)
            && self.db.prepare_cached(sql)?.exists((series.0, signer, keys))?)
    }

    fn author_of(&self, series: SeriesId) -> Result<String> {
        let sql = "SELECT coalesce(max(change ->> '$.pull.author'), '') FROM run WHERE series = ?";
        Ok(self.db.query_row(sql, [series.0], |row| row.get(0))?)
    }
}

fn can_weaken(annotation: &Annotation) -> bool {
    match annotation {
        Annotation::Mark { mark, .. } => !mark.is_some_and(Mark::upholds),
        Annotation::Regrade { .. } | Annotation::Split { .. } | Annotation::Wording { .. } => true,
        _ => false,
    }
}
