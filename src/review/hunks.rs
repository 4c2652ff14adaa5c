//! The hunks of a change, numbered through all its files.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use crate::model::{FileDiff, Hunk, HunkId};

#[derive(Default)]
pub struct HunkIndex {
    files: Vec<Arc<FileDiff>>,
    /// The number of each file's first hunk.
    firsts: Vec<usize>,
    file_of: Vec<usize>,
    by_id: HashMap<HunkId, usize>,
}

impl HunkIndex {
    pub(super) fn push(&mut self, file: Arc<FileDiff>) {
        self.firsts.push(self.file_of.len());
        for hunk in &file.hunks {
            self.by_id.insert(hunk.id, self.file_of.len());
            self.file_of.push(self.files.len());
        }
        self.files.push(file);
    }

    pub fn files(&self) -> &[Arc<FileDiff>] {
        &self.files
    }

    pub fn all(&self) -> Range<usize> {
        0..self.file_of.len()
    }

    pub fn of_file(&self, file: usize) -> Range<usize> {
        self.firsts[file]..self.firsts[file] + self.files[file].hunks.len()
    }

    pub fn file_number(&self, hunk: usize) -> usize {
        self.file_of[hunk]
    }

    pub fn file(&self, hunk: usize) -> &Arc<FileDiff> {
        &self.files[self.file_of[hunk]]
    }

    pub fn hunk(&self, hunk: usize) -> &Hunk {
        &self.file(hunk).hunks[hunk - self.firsts[self.file_of[hunk]]]
    }

    pub fn number(&self, id: HunkId) -> Option<usize> {
        self.by_id.get(&id).copied()
    }
}
