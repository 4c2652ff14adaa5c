//! Divides a patch into hunks, which a person reads and takes one by one.

use std::collections::BTreeSet;
use std::ops::Range;

use super::lines::{Edit, diff, with_endings, without_ending};
use crate::model::{FileEdit, FileStatus, LineKind, Patch};

/// How many unchanged lines are shown on each side of an edit.
pub const CONTEXT: usize = 3;

/// Edits that are close together. A new or deleted file is one hunk.
#[derive(Clone, Debug, PartialEq)]
pub struct PatchHunk {
    pub path: String,
    pub status: FileStatus,
    /// The number of the first line, counted from 1, before the patch.
    pub old_start: u32,
    pub new_start: u32,
    /// Without their endings.
    pub lines: Vec<(LineKind, String)>,
}

impl PatchHunk {
    /// The `@@` line of a unified diff.
    pub fn header(&self) -> String {
        let kinds = self.lines.iter().map(|(kind, _)| *kind);
        header(self.old_start as usize, self.new_start as usize, kinds)
    }
}

/// The hunks of all files. A hunk's number is its index here.
pub fn patch_hunks(patch: &Patch) -> Vec<PatchHunk> {
    patch.edits.iter().flat_map(file_hunks).collect()
}

pub fn file_hunks(file: &FileEdit) -> Vec<PatchHunk> {
    let status = match (&file.old, &file.new) {
        (None, _) => FileStatus::Added,
        (_, None) => FileStatus::Deleted,
        _ => FileStatus::Modified,
    };
    let old = with_endings(file.old.as_deref().unwrap_or_default());
    let new = with_endings(file.new.as_deref().unwrap_or_default());
    let mut hunks = Vec::new();
    for edits in group_edits(file, &old, &new) {
        let span = span_of(&edits);
        let above = span.before.start.min(CONTEXT);
        let shown = span.before.start - above..old.len().min(span.before.end + CONTEXT);
        let lines = interleave(&edits, shown.clone(), &old, &new).into_iter();
        hunks.push(PatchHunk {
            path: file.path.clone(),
            status,
            old_start: shown.start as u32 + 1,
            new_start: (span.after.start - above) as u32 + 1,
            lines: lines
                .map(|(kind, line)| (kind, without_ending(line).to_owned()))
                .collect(),
        });
    }
    hunks
}

/// The patch that has only the hunks with the `chosen` numbers.
pub fn select_hunks(patch: &Patch, chosen: &BTreeSet<usize>) -> Patch {
    let mut selected = Patch::default();
    let mut number = 0;
    for file in &patch.edits {
        let old = with_endings(file.old.as_deref().unwrap_or_default());
        let new = with_endings(file.new.as_deref().unwrap_or_default());
        let mut taken = Vec::new();
        for edits in group_edits(file, &old, &new) {
            if chosen.contains(&number) {
                taken.push(edits);
            }
            number += 1;
        }
        if taken.is_empty() {
            continue;
        }
        let mut file = file.clone();
        if let Some(text) = &mut file.new {
            let lines = interleave(&taken.concat(), 0..old.len(), &old, &new).into_iter();
            *text = lines
                .filter(|(kind, _)| *kind != LineKind::Removed)
                .map(|(_, line)| line)
                .collect();
        }
        selected.edits.push(file);
    }
    selected
}

/// The edits of each hunk. An empty file that is added or deleted has a hunk without any.
fn group_edits(file: &FileEdit, old: &[&str], new: &[&str]) -> Vec<Vec<Edit>> {
    let edits = diff(old, new);
    if file.old.is_none() || file.new.is_none() {
        return vec![edits];
    }
    edits
        .chunk_by(|above, below| below.before.start - above.before.end <= 2 * CONTEXT)
        .map(<[Edit]>::to_vec)
        .collect()
}

/// The lines from the first of `edits` to the last.
pub fn span_of(edits: &[Edit]) -> Edit {
    match (edits.first(), edits.last()) {
        (Some(first), Some(last)) => Edit {
            before: first.before.start..last.before.end,
            after: first.after.start..last.after.end,
        },
        _ => Edit {
            before: 0..0,
            after: 0..0,
        },
    }
}

/// The `shown` lines of `old` with `edits` among them, in the order of a unified diff.
pub fn interleave<'a>(
    edits: &[Edit],
    shown: Range<usize>,
    old: &[&'a str],
    new: &[&'a str],
) -> Vec<(LineKind, &'a str)> {
    let mut lines = Vec::new();
    let mut add = |kind, texts: &[&'a str]| lines.extend(texts.iter().map(|text| (kind, *text)));
    let mut next = shown.start;
    for edit in edits {
        add(LineKind::Context, &old[next..edit.before.start]);
        add(LineKind::Removed, &old[edit.before.clone()]);
        add(LineKind::Added, &new[edit.after.clone()]);
        next = edit.before.end;
    }
    add(LineKind::Context, &old[next..shown.end]);
    lines
}

/// The `@@` line for lines of these `kinds`. The starts are counted from 1.
pub fn header(
    old_start: usize,
    new_start: usize,
    kinds: impl Iterator<Item = LineKind> + Clone,
) -> String {
    let range = |start: usize, other_side: LineKind| {
        match kinds.clone().filter(|kind| *kind != other_side).count() {
            // An empty range is named by the line above it.
            0 => format!("{},0", start - 1),
            count => format!("{start},{count}"),
        }
    };
    let old = range(old_start, LineKind::Added);
    let new = range(new_start, LineKind::Removed);
    format!("@@ -{old} +{new} @@")
}
