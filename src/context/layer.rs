//! What one source adds to a layer of the context.

use crate::model::{ContextItem, FileDiff, HunkId};

#[derive(Default)]
pub struct LayerContent {
    pub items: Vec<ContextItem>,
    /// What could not be gathered, and why.
    pub gaps: Vec<String>,
}

impl LayerContent {
    /// Returns empty content that records why nothing could be gathered.
    pub fn gap(reason: impl ToString) -> Self {
        Self {
            items: Vec::new(),
            gaps: vec![reason.to_string()],
        }
    }
}

/// Returns the ids of all hunks in `file`, for an item that concerns the whole file.
pub fn hunk_ids(file: &FileDiff) -> impl Iterator<Item = HunkId> {
    file.hunks.iter().map(|hunk| hunk.id)
}
