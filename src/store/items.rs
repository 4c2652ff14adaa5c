//! The index by which findings, comments and seen marks follow their code.
//!
//! Each of them is an item. A series lists the items that it has, an annotation lists those that it
//! is about, and anchors find an item by its code. So an annotation on an item in one series shows
//! in every series that has taken it over.

use rusqlite::{Connection, Result};

use super::SeriesId;
use crate::model::{
    Annotation, CarriedStatus, CommentId, Execution, ExecutionResult, FindingId, HunkId,
    InvalidFinding, PostablePart, RawFinding, ReviewEvent,
};

/// A fixed finding is shown by this many runs. After that, it comes back only if its lines do.
const MAX_RUNS_SHOWING_FIX: u32 = 100;

pub(super) fn comment_item(id: &CommentId) -> String {
    format!("comment {}", id.as_str())
}

fn hunk_item(id: HunkId) -> String {
    format!("hunk {id}")
}

/// The items that `annotation` is about.
fn annotated_items(annotation: &Annotation) -> Vec<String> {
    match annotation {
        Annotation::Mark { sources, .. } | Annotation::SetSeverity { sources, .. } => {
            sources.iter().map(FindingId::to_string).collect()
        }
        Annotation::Split { source, .. }
        | Annotation::Note { source, .. }
        | Annotation::EditedText {
            part: PostablePart::Finding(source),
            ..
        } => vec![source.to_string()],
        Annotation::Seen { hunks, .. } => hunks.iter().copied().map(hunk_item).collect(),
        Annotation::Comment(comment) => vec![comment_item(&comment.id)],
        Annotation::EditedText {
            part: PostablePart::Comment(id),
            ..
        } => vec![comment_item(id)],
        Annotation::MissedBug { id, .. } => vec![comment_item(&id.as_str().into())],
        Annotation::EditedText {
            part:
                PostablePart::Introduction(_) | PostablePart::Report | PostablePart::ThreadDraft(_),
            ..
        }
        | Annotation::ThreadDraft(_)
        | Annotation::Sent { .. } => Vec::new(),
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
    for item in annotated_items(annotation) {
        db.prepare_cached("INSERT OR IGNORE INTO annotation_item VALUES (?, ?)")?
            .execute((&item, seq))?;
    }
    match annotation {
        Annotation::Seen { hunks, .. } => {
            for hunk in hunks {
                add_to_series(db, series, &hunk_item(*hunk))?;
                anchor_to_hunk(db, &hunk_item(*hunk), *hunk)?;
            }
        }
        Annotation::Comment(comment) => {
            add_to_series(db, series, &comment_item(&comment.id))?;
            if let Some(hunk) = hunk {
                anchor_to_hunk(db, &comment_item(&comment.id), hunk)?;
            }
        }
        _ => {}
    }
    Ok(())
}

/// Gives `series` an item that belongs to none of its runs.
pub(super) fn add_to_series(db: &Connection, series: SeriesId, item: &str) -> Result<()> {
    db.prepare_cached("INSERT OR IGNORE INTO series_item (series, item) VALUES (?, ?)")?
        .execute((series.0, item))?;
    Ok(())
}

/// Records that the run with this `number` has the source that `event` is about, if there is one.
pub(super) fn index_source(db: &Connection, number: i64, event: &ReviewEvent) -> Result<()> {
    let (id, is_fixed) = match event {
        ReviewEvent::FindingEmitted { finding } | ReviewEvent::FindingRevised { finding, .. } => {
            (&finding.id, false)
        }
        ReviewEvent::FindingCarried {
            finding,
            carry_info,
        } => (
            &finding.id,
            matches!(carry_info.status, CarriedStatus::Fixed(_)),
        ),
        ReviewEvent::FindingRejected { rejection }
        | ReviewEvent::RejectionCarried { rejection } => (&rejection.id, false),
        ReviewEvent::FindingRepeated { finding }
        | ReviewEvent::Replayed {
            source: finding,
            execution:
                Execution {
                    result: ExecutionResult::Defect,
                    ..
                },
        } => {
            let sql = "UPDATE series_item SET fixed_runs = 0, is_retired = 0
                       WHERE series = (SELECT series FROM run WHERE number = ?) AND item = ?";
            db.prepare_cached(sql)?
                .execute((number, finding.as_str()))?;
            return Ok(());
        }
        _ => return Ok(()),
    };
    let mut upsert = db.prepare_cached(
        "INSERT INTO series_item (series, item, run, fixed_runs)
         SELECT series, ?2, number, ?3 FROM run WHERE number = ?1
         ON CONFLICT DO UPDATE
         SET run = excluded.run, fixed_runs = iif(?3, fixed_runs + 1, 0),
             is_retired = ?3 AND fixed_runs + 1 >= ?4",
    )?;
    upsert.execute((number, id.as_str(), is_fixed, MAX_RUNS_SHOWING_FIX))?;
    anchor_source(db, event)
}

/// Makes the source that `event` is about findable by its code.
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
    insert_anchor(
        db,
        raw.code_hash.lookup_key,
        raw.id.as_str(),
        &raw.details.place.path,
    )
}

fn anchor_rejection(db: &Connection, rejection: &InvalidFinding) -> Result<()> {
    for hunk in &rejection.error.hunks {
        anchor_to_hunk(db, rejection.id.as_str(), *hunk)?;
    }
    Ok(())
}

fn anchor_to_hunk(db: &Connection, item: &str, hunk: HunkId) -> Result<()> {
    insert_anchor(db, hunk.0.into(), item, "")
}

/// `key` is the hash of a line, or the id of a hunk. An empty `path` matches any file.
fn insert_anchor(db: &Connection, key: i64, item: &str, path: &str) -> Result<()> {
    db.prepare_cached("INSERT OR IGNORE INTO anchor VALUES (?, ?, ?)")?
        .execute((key, item, path))?;
    Ok(())
}
