//! What earlier reviews said of the changed files: findings with their marks, and people's
//! comments. It keeps reviewers from repeating what was already found wrong.

use std::collections::HashSet;

use super::layer::{LayerContent, hunk_ids};
use crate::model::{Change, ContextItem, FileDiff, Layer, Mark, one_line};
use crate::redact::without_addresses;
use crate::store::PastFinding;

const MAX_FINDINGS_PER_FILE: usize = 6;
const MAX_COMMENTS_PER_FILE: usize = 3;

const MUTED_TOPIC: &str = "People here have found such findings wrong at least three times. \
    Report one only if it is critical, more severe than these, or of another category:";

/// What the store and the forge know of these files, newest first.
#[derive(Default)]
pub struct PastReviews {
    pub findings: Vec<PastFinding>,
    pub comments: Vec<PastComment>,
    /// The claim of each learned mute.
    pub muted: Vec<String>,
    /// What could not be loaded, and why.
    pub gaps: Vec<String>,
}

/// A person's remark in the review of another change.
pub struct PastComment {
    pub path: String,
    pub text: String,
}

pub fn gather(change: &Change, past: PastReviews) -> LayerContent {
    let mut items = Vec::new();
    for claim in &past.muted {
        items.push(ContextItem::new(
            Layer::History,
            MUTED_TOPIC,
            one_line(claim, 240),
            0,
        ));
    }
    for file in change.reviewable_files() {
        items.extend(finding_items(file, &past.findings));
        items.extend(comment_items(file, &past.comments));
    }
    LayerContent {
        items,
        gaps: past.gaps,
    }
}

fn finding_items(file: &FileDiff, findings: &[PastFinding]) -> Vec<ContextItem> {
    let mut findings: Vec<_> = findings
        .iter()
        .filter(|finding| has_path(file, &finding.path))
        .collect();
    // Findings that caused a bug come first, and unmarked ones last.
    findings.sort_by_key(|finding| {
        (
            finding.mark != Some(Mark::CausedBug),
            finding.mark.is_none(),
        )
    });
    let mut seen_claims = HashSet::new();
    findings.retain(|finding| seen_claims.insert(&finding.claim));
    findings.truncate(MAX_FINDINGS_PER_FILE);

    let mut items = Vec::new();
    for (index, finding) in findings.into_iter().enumerate() {
        let topic = format!("Earlier findings in {}:", file.path);
        let rank = if finding.mark.is_some() {
            index
        } else {
            index + MAX_FINDINGS_PER_FILE
        };
        items.push(ContextItem {
            is_background: finding.mark.is_none(),
            ..ContextItem::new(Layer::History, topic, describe(finding), rank)
                .for_hunks(hunk_ids(file))
        });
    }
    items
}

fn describe(finding: &PastFinding) -> String {
    let outcome = match finding.mark {
        Some(Mark::Accept) => "a person accepted it",
        Some(Mark::CausedBug) => "it went on to cause a bug",
        Some(Mark::Dismiss) => "a person chose not to act",
        Some(Mark::FalsePositive) => "a person found it wrong",
        None => "nobody judged it",
    };
    let reason = match &finding.reason {
        Some(reason) => format!(": {}", one_line(reason, 200)),
        None => String::new(),
    };
    format!(
        "{}: {} ({outcome}{reason})",
        finding.severity,
        one_line(&finding.claim, 240)
    )
}

fn comment_items(file: &FileDiff, comments: &[PastComment]) -> Vec<ContextItem> {
    let on_file = comments
        .iter()
        .filter(|comment| has_path(file, &comment.path));
    let mut items = Vec::new();
    for (index, comment) in on_file.take(MAX_COMMENTS_PER_FILE).enumerate() {
        let topic = format!("People's comments on {} in earlier reviews:", file.path);
        let text = one_line(&without_addresses(&comment.text), 400);
        items.push(
            ContextItem::background(Layer::History, topic, text, 2 * index + 1)
                .for_hunks(hunk_ids(file)),
        );
    }
    items
}

/// Whether `file` is at `path`, before or after the change.
fn has_path(file: &FileDiff, path: &str) -> bool {
    path == file.path || path == file.base_path()
}
