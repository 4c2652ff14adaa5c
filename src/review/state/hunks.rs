//! Numbers the hunks of a change from 0, through all its files.
//!
//! A [`HunkId`] is what is stored and printed. A number only means something within one change, and
//! indexes its per-hunk lists.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use crate::model::{FileDiff, Hunk, HunkId};

#[derive(Default)]
pub struct HunkIndex {
    files: Vec<Arc<FileDiff>>,
    /// For each file, the number of its first hunk.
    first_hunk_of_file: Vec<usize>,
    /// For each hunk, the number of its file.
    file_of_hunk: Vec<usize>,
    by_id: HashMap<HunkId, usize>,
}

impl HunkIndex {
    pub fn of(files: impl IntoIterator<Item = Arc<FileDiff>>) -> Self {
        let mut index = Self::default();
        for file in files {
            index.push(file);
        }
        index
    }

    pub(super) fn push(&mut self, file: Arc<FileDiff>) {
        self.first_hunk_of_file.push(self.file_of_hunk.len());
        for hunk in &file.hunks {
            self.by_id.insert(hunk.id, self.file_of_hunk.len());
            self.file_of_hunk.push(self.files.len());
        }
        self.files.push(file);
    }

    pub fn files(&self) -> &[Arc<FileDiff>] {
        &self.files
    }

    /// The numbers of all hunks.
    pub fn all(&self) -> Range<usize> {
        0..self.file_of_hunk.len()
    }

    /// The numbers of the hunks of the file with this number.
    pub fn of_file(&self, file: usize) -> Range<usize> {
        let first = self.first_hunk_of_file[file];
        first..first + self.files[file].hunks.len()
    }

    pub fn file_number(&self, hunk: usize) -> usize {
        self.file_of_hunk[hunk]
    }

    /// The file that holds the hunk with this number.
    pub fn file(&self, hunk: usize) -> &Arc<FileDiff> {
        &self.files[self.file_number(hunk)]
    }

    pub fn hunk(&self, hunk: usize) -> &Hunk {
        let file = self.file_number(hunk);
        &self.files[file].hunks[hunk - self.first_hunk_of_file[file]]
    }

    /// The number of the hunk with this id, if the change has it.
    pub fn number(&self, id: HunkId) -> Option<usize> {
        self.by_id.get(&id).copied()
    }

    /// The numbers of those of these hunks that the change has.
    pub fn numbers<'a>(
        &self,
        ids: impl IntoIterator<Item = &'a HunkId>,
    ) -> impl Iterator<Item = usize> {
        ids.into_iter().filter_map(|id| self.number(*id))
    }
}
