//! What people add to a review: marks, comments, notes and changes of severity.
//!
//! Annotations form a log of their own, apart from the events of a run. That log outlives any one
//! run, and its entries follow the code that they are about into later revisions and other
//! branches.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::thread_draft::ThreadDraft;
use crate::model::{
    CodeHash, CommentId, FindingId, HunkId, Mark, Place, ReviewerName, RunId, Severity,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Annotation {
    /// Marks the sources that the person saw. A `mark` of `None` removes their mark.
    Mark {
        sources: Vec<FindingId>,
        mark: Option<Mark>,
        reason: Option<String>,
    },
    /// Overrides the severity of these sources. `None` restores the reviewers' own severities.
    #[serde(rename = "regrade")]
    SetSeverity {
        sources: Vec<FindingId>,
        severity: Option<Severity>,
    },
    /// Keeps a source out of every merge, or lets it be merged again.
    Split {
        source: FindingId,
        #[serde(rename = "apart")]
        is_split: bool,
    },
    /// Records whether the person has read these hunks.
    Seen { hunks: Vec<HunkId>, seen: bool },
    /// Replaces the comment with the same id. Empty text deletes it.
    Comment(Comment),
    /// Replaces the note on that source. Empty text deletes it.
    Note { source: FindingId, text: String },
    /// Records a bug that no reviewer reported, under the id of the comment or the commit that
    /// revealed it. `None` removes the record.
    #[serde(rename = "miss")]
    MissedBug {
        id: String,
        #[serde(rename = "miss")]
        bug: Option<MissedBug>,
    },
    /// Replaces the text that is posted for a part of the review. Empty text restores the default.
    #[serde(rename = "wording")]
    EditedText {
        #[serde(rename = "passage")]
        part: PostablePart,
        text: String,
    },
    /// Replaces the draft with the same id.
    ThreadDraft(ThreadDraft),
    /// Records that the forge has this part with this text, so that it is a draft no longer. The
    /// draft itself is left alone, because the user may have typed on while it was being sent.
    Sent { part: PostablePart, text: String },
}

/// A part of a review that can be posted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PostablePart {
    /// The user's own summary of the revision with this id.
    #[serde(rename = "message")]
    Introduction(String),
    Comment(CommentId),
    Finding(FindingId),
    /// The report on the automated review, which follows the user's summary.
    Report,
    ThreadDraft(CommentId),
}

impl Annotation {
    /// Returns the key under which this annotation replaces an earlier one instead of being
    /// appended to the log. Text is saved while it is typed, and would otherwise flood the log.
    pub fn replacement_key(&self) -> Option<String> {
        match self {
            Self::Comment(comment) => Some(format!("comment {}", comment.id.as_str())),
            Self::Note { source, .. } => Some(format!("note {source}")),
            Self::MissedBug { id, .. } => Some(format!("miss {id}")),
            Self::EditedText { part, .. } => serde_json::to_string(part).ok(),
            Self::ThreadDraft(draft) => Some(format!("thread draft {}", draft.id.as_str())),
            Self::Sent { part, .. } => Some(format!("sent {}", serde_json::to_string(part).ok()?)),
            _ => None,
        }
    }
}

/// A person's comment on some lines of the diff, or on a whole file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comment {
    pub id: CommentId,
    #[serde(flatten)]
    pub place: Place,
    /// The revision that `place` refers to.
    pub revision: String,
    /// The last line commented on, by which the comment is placed in other revisions.
    pub quote: String,
    /// The paths that the file has been renamed to since the comment was written.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub later_paths: Vec<String>,
    pub text: String,
}

impl Comment {
    /// Whether the comment is about its file, and not about any row of the diff.
    pub fn is_on_file(&self) -> bool {
        self.place.is_whole_file() && self.quote.is_empty()
    }

    /// Whether it is on lines that only a commit, or a diff between two revisions, had. Those are
    /// named in words, while the id of a revision has no space.
    pub fn is_on_history(&self) -> bool {
        self.revision.contains(' ')
    }
}

/// A bug that no reviewer reported. It counts against the reviewers that cleared its hunk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MissedBug {
    pub run: RunId,
    #[serde(flatten)]
    pub place: Place,
    pub text: String,
    pub cleared_by: Vec<ReviewerName>,
    /// The hunk of the comment, if a comment revealed the bug. As long as that hunk is unchanged,
    /// the bug is still there.
    #[serde(default)]
    pub hunk: Option<HunkId>,
}

/// The start of the reason that is stored with a mark or a missed bug when a later `commit` has
/// fixed the bug. The record is found again by this key, so it must never change.
pub fn fix_commit_key(commit: &str) -> String {
    format!("mended by {commit:.10}: ")
}

/// An annotation as it was stored, with its author and its position in the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredAnnotation {
    /// The position in the log. A later annotation has a higher number.
    pub seq: i64,
    pub at: i64,
    /// The [`AnnotationAuthor`](crate::model::AnnotationAuthor) in its stored form.
    pub author: String,
    pub annotation: Annotation,
    /// For each source that is marked or given a severity, the hash of the code that the author
    /// saw.
    #[serde(rename = "code", default)]
    pub code_hashes: BTreeMap<FindingId, CodeHash>,
    /// Whether the annotation was made in another series and followed its code into this one.
    #[serde(default)]
    pub is_inherited: bool,
}

/// Where a reader left the cockpit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bookmark {
    pub hunk: HunkId,
    /// The line's position within the hunk.
    pub line: usize,
    /// The cursor's row on screen.
    pub row: usize,
    /// The hunk's file and first new line, which are used if the hunk has changed.
    #[serde(rename = "near", default)]
    pub fallback: Option<(String, u32)>,
}
