//! What people say about a change. This log outlives any one run, and its entries follow the code
//! that they are about.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{CodeHash, CommentId, FindingId, HunkId, Mark, Place, ReviewerName, RunId, Severity};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Annotation {
    /// A verdict on the sources that the person saw. None takes it back.
    Mark {
        sources: Vec<FindingId>,
        mark: Option<Mark>,
        reason: Option<String>,
    },
    /// None restores the reviewers' own severities.
    Regrade {
        sources: Vec<FindingId>,
        severity: Option<Severity>,
    },
    /// Whether a source is kept out of every merge.
    Split {
        source: FindingId,
        apart: bool,
    },
    Seen {
        hunks: Vec<HunkId>,
        seen: bool,
    },
    /// Replaces the comment with the same id. Empty text deletes it.
    Comment(Comment),
    /// Replaces the note on that source. Empty text deletes it.
    Note {
        source: FindingId,
        text: String,
    },
    /// A bug that nobody raised, by the id of the comment or the commit that tells of it. None
    /// takes it back.
    Miss {
        id: String,
        miss: Option<Miss>,
    },
    /// Replaces the words in which that is posted. Empty text restores them.
    Wording {
        passage: Passage,
        text: String,
    },
}

/// A part of a review that can be posted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Passage {
    /// The user's own words above the summary of this revision.
    Message(String),
    Comment(CommentId),
    Finding(FindingId),
}

impl Annotation {
    /// Text is stored as it is typed, so an annotation with this key replaces the last one instead
    /// of joining the log.
    pub fn key(&self) -> Option<String> {
        match self {
            Self::Comment(comment) => Some(format!("comment {}", comment.id.as_str())),
            Self::Note { source, .. } => Some(format!("note {source}")),
            Self::Miss { id, .. } => Some(format!("miss {id}")),
            Self::Wording { passage, .. } => serde_json::to_string(passage).ok(),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comment {
    pub id: CommentId,
    #[serde(flatten)]
    pub place: Place,
    /// The revision that `place` refers to.
    pub revision: String,
    /// The last line commented on, by which the comment is placed in other revisions.
    pub quote: String,
    /// The names that its file has had since.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub later_paths: Vec<String>,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Miss {
    pub run: RunId,
    #[serde(flatten)]
    pub place: Place,
    pub text: String,
    pub cleared_by: Vec<ReviewerName>,
    /// That of a comment. As long as it is unchanged, the bug is still there.
    #[serde(default)]
    pub hunk: Option<HunkId>,
}

/// Whether `signer` may be the `author` of a pull request. A name from a forge begins with `@`, and
/// one from a server's token with `~`. The shared token has no name, and could be anyone's.
pub fn may_be_author(signer: &str, author: &str) -> bool {
    let name = signer.trim_start_matches(['@', '~']);
    name.is_empty() || name.eq_ignore_ascii_case(author)
}

/// An annotation as it was stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signed {
    /// Rises with time.
    pub seq: i64,
    pub at: i64,
    pub author: String,
    pub annotation: Annotation,
    /// For each source that it marks or grades, the code that its author had before them.
    #[serde(default)]
    pub code: BTreeMap<FindingId, CodeHash>,
    /// Whether it was said in another series, and has come here with its code.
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
    /// The hunk's file and first new line, for when it has changed.
    #[serde(default)]
    pub near: Option<(String, u32)>,
}
