//! The index by which findings, comments and seen marks follow their code.
//!
//! Each of them is an item. A series lists the items that it has, an annotation lists those that it
//! is about, and anchors find an item by its code. So what is said of an item in one series shows
//! in every series that has taken it over.

use rusqlite::{Connection, Result};

use super::SeriesId;
use crate::model::{Annotation, CommentId, HunkId, Passage, ReviewEvent};
use crate::model::{Fate, FindingId, RawFinding, Rejection};

/// A fixed finding is shown by so many runs. After that, it comes back only if its lines do.
const RUNS_THAT_SHOW_A_FIX: u32 = 100;

pub(super) fn of_comment(id: &CommentId) -> String {
    format!("comment {}", id.as_str())
}

fn of_hunk(id: HunkId) -> String {
    format!("hunk {id}")
}

/// The items that `annotation` is about.
pub(super) fn subjects(annotation: &Annotation) -> Vec<String> {
    match annotation {
        Annotation::Mark { sources, .. } | Annotation::Regrade { sources, .. } => {
            sources.iter().map(FindingId::to_string).collect()
        }
        Annotation::Split { source, .. }
        | Annotation::Note { source, .. }
        | Annotation::Wording {
            passage: Passage::Finding(source),
            ..
        } => vec![source.to_string()],
        Annotation::Seen { hunks, .. } => hunks.iter().copied().map(of_hunk).collect(),
        Annotation::Comment(comment) => vec![of_comment(&comment.id)],
        Annotation::Wording {
            passage: Passage::Comment(id),
            ..
        } => vec![of_comment(id)],
        Annotation::Miss { id, .. } => vec![of_comment(&id.as_str().into())],
        Annotation::Wording {
            passage: Passage::Message(_),
            ..
        } => Vec::new(),
    }
}

/// Indexes the annotation `seq`. For a comment, `hunk` is the one that it is on.
pub(super) fn index_annotation(
    db: &Connection,
    series: SeriesId,
    seq: i64,
    annotation: &Annotation,
    hunk: Option<HunkId>,
) -> Result<()> {
    for item in subjects(annotation) {
        db.prepare_cached("INSERT OR IGNORE INTO annotation_item VALUES (?, ?)")?
            .execute((&item, seq))?;
    }
    match annotation {
        Annotation::Seen { hunks, .. } => {
            for hunk in hunks {
                add(db, series, &of_hunk(*hunk))?;
                anchor_to_hunk(db, &of_hunk(*hunk), *hunk)?;
            }
        }
        Annotation::Comment(comment) => {
            add(db, series, &of_comment(&comment.id))?;
            if let Some(hunk) = hunk {
                anchor_to_hunk(db, &of_comment(&comment.id), hunk)?;
            }
        }
        _ => {}
    }
    Ok(())
}

/// Gives `series` an item that belongs to none of its runs.
pub(super) fn add(db: &Connection, series: SeriesId, item: &str) -> Result<()> {
    db.prepare_cached("INSERT OR IGNORE INTO series_item (series, item) VALUES (?, ?)")?
        .execute((series.0, item))?;
    Ok(())
}

/// Notes that the run with this `number` has the source that `event` tells of, if it tells of one.
pub(super) fn index_source(db: &Connection, number: i64, event: &ReviewEvent) -> Result<()> {
    let (id, is_fixed) = match event {
        ReviewEvent::FindingEmitted { finding } | ReviewEvent::FindingRevised { finding, .. } => {
            (&finding.id, false)
        }
        ReviewEvent::FindingCarried { finding, past } => {
            (&finding.id, matches!(past.fate, Fate::Fixed(_)))
        }
        ReviewEvent::FindingRejected { rejection }
        | ReviewEvent::RejectionCarried { rejection } => (&rejection.id, false),
        ReviewEvent::FindingRepeated { finding } => {
            let sql = "UPDATE series_item SET fixed_runs = 0, is_retired = 0
                       WHERE series = (SELECT series FROM run WHERE number = ?) AND item = ?";
            return db
                .prepare_cached(sql)?
                .execute((number, finding.as_str()))
                .map(drop);
        }
        _ => return Ok(()),
    };
    let mut upsert = db.prepare_cached(
        "INSERT INTO series_item (series, item, run, fixed_runs) SELECT series, ?2, number, ?3 FROM run WHERE number = ?1
         ON CONFLICT DO UPDATE
         SET run = excluded.run, fixed_runs = iif(?3, fixed_runs + 1, 0), is_retired = ?3 AND fixed_runs + 1 >= ?4",
    )?;
    upsert.execute((number, id.as_str(), is_fixed, RUNS_THAT_SHOW_A_FIX))?;
    anchor_source(db, event)
}

pub(super) fn anchor_source(db: &Connection, event: &ReviewEvent) -> Result<()> {
    match event {
        ReviewEvent::FindingEmitted { finding }
        | ReviewEvent::FindingRevised { finding, .. }
        | ReviewEvent::FindingCarried { finding, .. } => anchor_finding(db, finding),
        ReviewEvent::FindingRejected { rejection }
        | ReviewEvent::RejectionCarried { rejection } => anchor_rejection(db, rejection),
        _ => Ok(()),
    }
}

fn anchor_finding(db: &Connection, raw: &RawFinding) -> Result<()> {
    anchor(db, raw.code.anchor, raw.id.as_str(), &raw.said.place.path)
}

fn anchor_rejection(db: &Connection, rejection: &Rejection) -> Result<()> {
    for hunk in &rejection.fault.hunks {
        anchor_to_hunk(db, rejection.id.as_str(), *hunk)?;
    }
    Ok(())
}

fn anchor_to_hunk(db: &Connection, item: &str, hunk: HunkId) -> Result<()> {
    anchor(db, hunk.0.into(), item, "")
}

fn anchor(db: &Connection, key: i64, item: &str, path: &str) -> Result<()> {
    db.prepare_cached("INSERT OR IGNORE INTO anchor VALUES (?, ?, ?)")?
        .execute((key, item, path))?;
    Ok(())
}
