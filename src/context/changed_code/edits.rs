//! The changed lines of a file, each with its place in the new version.

use crate::model::{DiffLine, FileDiff, HunkId, LineKind, Side};

/// A changed line that is not blank.
pub struct Edit<'a> {
    pub line: DiffLine<'a>,
    pub hunk: HunkId,
    /// The line number on the new side. A removed line takes the number of the line before it.
    pub new_line: u32,
}

pub fn of_file(file: &FileDiff) -> Vec<Edit<'_>> {
    let mut edits = Vec::new();
    for hunk in &file.hunks {
        let mut new_line = hunk.range(Side::New).start.saturating_sub(1);
        for line in hunk.lines() {
            new_line = line.new.unwrap_or(new_line);
            if line.kind != LineKind::Context && !line.text.trim().is_empty() {
                edits.push(Edit {
                    line,
                    hunk: hunk.id,
                    new_line,
                });
            }
        }
    }
    edits
}
