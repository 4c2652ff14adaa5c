//! Compares a file of two revisions by its hunks alone.
//!
//! This is for a file whose texts cannot be had: it is binary, encrypted or a notebook, it comes
//! from a patch, or its base has left the repository. It shows more than has changed, and never
//! less: each hunk that is new, whole, and each hunk that has gone, in reverse.

use std::collections::HashMap;
use std::sync::Arc;

use super::file::{ComparedFile, FileNote};
use super::hidden_lines::HiddenLines;
use super::version::needs_fingerprint;
use crate::model::{FileDiff, FileStatus, Hunk, LineKind};

/// What one revision has for a path. A path can be listed twice, as when a file becomes a link.
#[derive(Clone, Copy)]
pub struct Entries<'a> {
    pub files: &'a [&'a Arc<FileDiff>],
    pub fingerprint: Option<&'a String>,
}

pub fn compare(earlier: Entries, later: Entries, hidden: &HiddenLines) -> Vec<ComparedFile> {
    // On the same base, the same lines in another place are another edit.
    let old_blob = |entries: Entries| entries.files.first()?.old_blob.clone();
    let has_same_base = old_blob(earlier).is_some() && old_blob(earlier) == old_blob(later);
    let key = |file: &FileDiff, hunk: &Hunk| {
        let start = if has_same_base { hunk.old_start } else { 0 };
        format!("{start} {}", hidden.key_of(file, hunk))
    };

    let mut compared = Vec::new();
    for (file, hunks) in hunks_missing_from(later, earlier, &key) {
        let is_rest_same = earlier
            .files
            .iter()
            .any(|other| has_same_header(file, other));
        if needs_fingerprint(file) {
            compared.extend(without_content(file, is_rest_same, earlier, later));
        } else if hunks.len() == file.hunks.len() || !is_rest_same {
            let had_lines = earlier.files.iter().any(|other| other.has_line_changes());
            let note = if had_lines {
                Some(FileNote::WholeHunks)
            } else {
                None
            };
            compared.push(ComparedFile::of_later(Arc::clone(file), note));
        } else if !hunks.is_empty() {
            let part = Arc::new(with_hunks(file, hunks));
            compared.push(ComparedFile::of_later(part, Some(FileNote::WholeHunks)));
        }
    }
    for (file, hunks) in hunks_missing_from(earlier, later, &key) {
        if !hunks.is_empty() || later.files.is_empty() {
            let mut gone = ComparedFile::new(Arc::new(reversed(file, &hunks, later)));
            gone.note = Some(FileNote::TakenBack);
            compared.push(gone);
        }
    }
    compared
}

/// Each file of `entries`, with those of its hunks that `others` lacks.
fn hunks_missing_from<'a>(
    entries: Entries<'a>,
    others: Entries,
    key: &dyn Fn(&FileDiff, &Hunk) -> String,
) -> Vec<(&'a Arc<FileDiff>, Vec<Hunk>)> {
    let mut counts = HashMap::<String, usize>::new();
    for file in others.files {
        for hunk in &file.hunks {
            *counts.entry(key(file, hunk)).or_default() += 1;
        }
    }
    let mut missing = Vec::new();
    for &file in entries.files {
        let mut hunks = Vec::new();
        for hunk in &file.hunks {
            match counts.get_mut(&key(file, hunk)) {
                Some(count) if *count > 0 => *count -= 1,
                _ => hunks.push(hunk.clone()),
            }
        }
        missing.push((file, hunks));
    }
    missing
}

fn has_same_header(one: &FileDiff, other: &FileDiff) -> bool {
    one.status == other.status
        && one.old_path == other.old_path
        && one.mode == other.mode
        && one.unreadable == other.unreadable
}

/// A file such as an image, unless its fingerprints show that it is the same in both revisions.
fn without_content(
    file: &Arc<FileDiff>,
    is_rest_same: bool,
    earlier: Entries,
    later: Entries,
) -> Option<ComparedFile> {
    let note = match (earlier.fingerprint, later.fingerprint) {
        _ if !is_rest_same => None,
        (Some(before), Some(after)) if before == after => return None,
        (Some(_), Some(_)) => None,
        _ => Some(FileNote::MayHaveChanged),
    };
    Some(ComparedFile::of_later(Arc::clone(file), note))
}

/// `file` with other hunks, which no longer lead from its blob to its new text.
fn with_hunks(file: &FileDiff, hunks: Vec<Hunk>) -> FileDiff {
    let count = |kind: LineKind| {
        let lines = hunks.iter().flat_map(Hunk::lines);
        lines.filter(|line| line.kind == kind).count() as u32
    };
    FileDiff {
        added: count(LineKind::Added),
        removed: count(LineKind::Removed),
        old_blob: None,
        redacted_lines: Vec::new(),
        hunks,
        ..file.clone()
    }
}

/// The diff that undoes `hunks` of `file`.
fn reversed(file: &FileDiff, hunks: &[Hunk], later: Entries) -> FileDiff {
    let status = match file.status {
        FileStatus::Added if later.files.is_empty() => FileStatus::Deleted,
        _ => FileStatus::Modified,
    };
    FileDiff {
        status,
        old_path: None,
        mode: None,
        notebook: None,
        ..with_hunks(file, hunks.iter().map(reversed_hunk).collect())
    }
}

fn reversed_hunk(hunk: &Hunk) -> Hunk {
    if hunk.is_file_hunk() {
        let sentence = hunk.body.trim_start_matches('\\').trim();
        return Hunk {
            id: hunk.id,
            ..Hunk::file_hunk(hunk.heading.clone(), &format!("no longer: {sentence}"))
        };
    }
    // In each run of changed lines, the removed ones must still come first.
    let mut body = String::new();
    let mut added = String::new();
    for line in hunk.lines() {
        let (out, marker) = match line.kind {
            LineKind::Added => (&mut body, '-'),
            LineKind::Removed => (&mut added, '+'),
            LineKind::Context => {
                body.push_str(&std::mem::take(&mut added));
                (&mut body, ' ')
            }
        };
        out.push_str(&format!("{marker}{}\n", line.text));
        if !line.has_newline {
            out.push_str(Hunk::NO_NEWLINE);
        }
    }
    Hunk {
        old_start: hunk.new_start,
        old_lines: hunk.new_lines,
        new_start: hunk.old_start,
        new_lines: hunk.old_lines,
        body: (body + &added).into(),
        ..hunk.clone()
    }
}
