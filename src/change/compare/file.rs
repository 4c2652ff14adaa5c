//! One file of a comparison.

use std::sync::Arc;

use crate::change::text::file_text::FileText;
use crate::change::text::line_map::LineMap;
use crate::change::text::versions::ChangedFileReader;
use crate::model::{FileDiff, HunkId, Side};

/// What a reader must know to understand a compared file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileNote {
    /// The later revision no longer makes this change.
    TakenBack,
    /// The earlier revision does not apply to the later base, so its side shows the conflict.
    Conflict,
    /// The texts cannot be read, so these are whole hunks of the later revision.
    WholeHunks,
    /// Nothing tells whether the file is the same in both revisions.
    MayHaveChanged,
}

#[derive(Debug)]
pub struct ComparedFile {
    pub diff: Arc<FileDiff>,
    pub note: Option<FileNote>,
    /// The old side, where that is not the blob that `diff` names.
    pub old_text: Option<Arc<FileText>>,
    /// Whether the hunks are the later revision's own, with its line numbers on both sides.
    pub(super) has_own_hunks: bool,
    /// Leads from the file in the earlier revision to the old side.
    pub(super) from_earlier: Option<LineMap>,
    /// The hunks of the earlier revision that the old side was made from.
    pub earlier_hunks: Vec<HunkId>,
}

impl ComparedFile {
    pub(super) fn new(diff: Arc<FileDiff>) -> Self {
        Self {
            diff,
            note: None,
            old_text: None,
            has_own_hunks: false,
            from_earlier: None,
            earlier_hunks: Vec::new(),
        }
    }

    /// A file of the later revision, or some of its hunks.
    pub(super) fn of_later(diff: Arc<FileDiff>, note: Option<FileNote>) -> Self {
        Self {
            note,
            has_own_hunks: true,
            ..Self::new(diff)
        }
    }

    /// The whole text of one side, if it can be had.
    pub fn read(&self, reader: &ChangedFileReader, side: Side) -> Option<FileText> {
        reader.read_with(self.old_text.as_deref(), &self.diff, side)
    }
}
