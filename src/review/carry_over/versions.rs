//! Compares three versions of a file, to tell whether a finding's lines were fixed or reverted.

use std::collections::HashSet;
use std::ops::Range;

use crate::change::{FileText, LineEdit, LineMap};

pub struct FileVersions {
    /// The file before the change.
    pub base: FileText,
    /// The file as it was reviewed.
    pub earlier: FileText,
    pub current: FileText,
}

impl FileVersions {
    /// Whether `lines` of the earlier version have been replaced by `fix`.
    pub fn has_applied(&self, lines: &Range<u32>, fix: &str) -> bool {
        let Some(fixed) = self.earlier.replacing(lines.start, lines.end - 1, fix) else {
            return false;
        };
        if edits_between(&self.earlier.text, &fixed).is_empty() {
            return false;
        }
        let since_fix = LineMap::new(&fixed, &self.current.text);
        let fixed_lines = lines.start..lines.start + fix.lines().count() as u32;
        // A fix that was pasted beside the cited lines, and not over them, has not been applied.
        let cited: Vec<&str> = self.earlier.lines(lines).map(str::trim).collect();
        let keeps_cited_line = |edit: &LineEdit| {
            self.current
                .lines(&edit.after)
                .any(|line| cited.contains(&line.trim()))
        };
        since_fix.leaves_unchanged(&fixed_lines)
            && !since_fix.edits_around(&fixed_lines).any(keeps_cited_line)
    }

    /// Whether the edits that made `lines` of the earlier version have been undone. The two maps
    /// lead to the current version.
    pub fn has_reverted(
        &self,
        lines: &Range<u32>,
        since_earlier: &LineMap,
        since_base: &LineMap,
    ) -> bool {
        if self.current.text.is_empty() {
            return true;
        }
        let mut edits = edits_between(&self.base.text, &self.earlier.text);
        edits.retain(|edit| edit.after.start < lines.end && lines.start < edit.after.end);
        let replaced_lines: HashSet<&str> = edits
            .iter()
            .flat_map(|edit| self.base.lines(&edit.before))
            .map(str::trim_end)
            .collect();
        let has_only_base_lines = since_earlier
            .edits_within(lines)
            .flat_map(|edit| self.current.lines(&edit.after))
            .all(|line| replaced_lines.contains(line.trim_end()));
        let is_undone = |edit: &LineEdit| {
            let was_insertion = edit.before.is_empty();
            if was_insertion {
                since_earlier.follow(lines).is_empty()
                    || since_base.edits_around(&edit.before).next().is_none()
            } else {
                since_base.leaves_unchanged(&edit.before)
            }
        };
        !edits.is_empty() && has_only_base_lines && edits.iter().all(is_undone)
    }
}

fn edits_between(before: &str, after: &str) -> Vec<LineEdit> {
    LineMap::new(before, after).0
}
