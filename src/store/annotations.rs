//! The log of what people say about each series.

use super::{Result, SeriesId, Store};
use crate::contract::{Annotation, Signed, now};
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
        self.write(|db| {
            for annotation in annotations.iter() {
                db.execute(
                    "INSERT OR REPLACE INTO annotation (series, key, at, author, body) VALUES (?, ?, ?, ?, ?)",
                    (series.0, annotation.key(), now(), author, serde_json::to_string(annotation)?),
                )?;
                if let Annotation::Mark { sources, mark, .. } = annotation {
                    let (mark, seq) = mark.map(|mark| (mark.to_string(), db.last_insert_rowid())).unzip();
                    for source in sources {
                        db.execute(
                            "UPDATE raw_finding SET mark = ?, marked_in = ? WHERE id = ?",
                            (&mark, seq, source.as_str()),
                        )?;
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
        rows.collect()
    }
}
