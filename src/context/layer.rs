//! What one source adds to a layer of the context.

use crate::change::FileText;
use crate::model::{Change, ContextItem, FileDiff, HunkId, Side};

/// The code of a test ranks this many times lower than other code.
const TEST_PENALTY: usize = 4;
/// A shorter listing ranks no higher, since it says less too.
const MIN_RANKED_LENGTH: usize = 300;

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

/// Returns the hunks that show any of these lines of the head.
pub fn hunks_showing(change: &Change, path: &str, first: u32, last: u32) -> Vec<HunkId> {
    let mut hunks = Vec::new();
    for file in change.reviewable_files().filter(|file| file.path == path) {
        for hunk in &file.hunks {
            let range = hunk.range(Side::New);
            if range.start <= last && first < range.end {
                hunks.push(hunk.id);
            }
        }
    }
    hunks
}

/// Lists lines of code with their numbers. Blank lines are left out.
pub fn numbered_lines<'a>(lines: impl Iterator<Item = (u32, &'a str)>) -> String {
    let lines: Vec<String> = lines
        .filter(|(_, line)| !line.trim().is_empty())
        .map(|(number, line)| format!("{number} {line}"))
        .collect();
    lines.join("\n")
}

/// The rank of a listing of code. Short ones come first, so that the room serves many hunks. The
/// higher its `weight`, the less a listing is worth.
pub fn code_rank(listing: &str, weight: usize, is_test: bool) -> usize {
    let penalty = if is_test { TEST_PENALTY } else { 1 };
    listing.len().max(MIN_RANKED_LENGTH) * weight * penalty
}

/// The line at which the `#[cfg(test)]` tests of a Rust file start, if it has any.
pub fn start_of_inline_tests(text: &FileText) -> Option<u32> {
    (1..=text.line_count()).find(|line| text.line(*line) == Some("#[cfg(test)]"))
}
