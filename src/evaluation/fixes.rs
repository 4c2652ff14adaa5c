//! Reads a commit that fixes a bug, to find the lines that had the bug.

use std::collections::BTreeSet;
use std::path::Path;

use crate::change::{Selection, Target, load};
use crate::config::ReviewSettings;
use crate::git::{BlamedLine, Repo};
use crate::model::{Change, DiffLine, FileDiff, Hunk, LineKind, UserError};
use crate::syntax::{Language, is_test_path};

pub fn load_commit(cwd: &Path, commit: &str) -> Result<Change, UserError> {
    let selection = Selection {
        cwd: cwd.into(),
        target: Target::Revision(format!("{commit}^{{commit}}")),
        ..Selection::default()
    };
    Ok(load(&selection, &ReviewSettings::default(), &mut |_| ())?)
}

/// Returns the files of `fix` that may have contained the bug. Tests and documents are included
/// only if the fix touches nothing else.
pub fn suspect_files(fix: &Change) -> Vec<&FileDiff> {
    let files = fix.reviewable_files().map(|file| &**file);
    let (code, rest): (Vec<_>, Vec<_>) = files
        .partition(|file| !is_test_path(&file.path) && Language::of(&file.path) != Language::Prose);
    if code.is_empty() { rest } else { code }
}

/// The lines of `file` that may have had the bug, each with the commit that wrote it.
pub fn suspect_lines(
    repo: &Repo,
    fix: &Change,
    file: &FileDiff,
) -> Result<Vec<BlamedLine>, UserError> {
    let numbers: BTreeSet<u32> = file.hunks.iter().flat_map(suspect_line_numbers).collect();
    let Some(base) = &fix.info.base else {
        return Ok(Vec::new());
    };
    if numbers.is_empty() {
        return Ok(Vec::new());
    }
    let mut blamed = repo.blame(base, file.base_path(), &Vec::from_iter(numbers))?;
    // Git gives the bytes of a line, while reviews know its decoded text.
    for line in file.text_hunks().flat_map(Hunk::lines) {
        if let Some(suspect) = line.old.and_then(|number| blamed.get_mut(&number)) {
            suspect.text = line.text.trim_end_matches('\r').to_owned();
        }
    }
    Ok(blamed
        .into_values()
        .filter(|line| !line.text.trim().is_empty())
        .collect())
}

/// Returns the old numbers of the lines that `hunk` removes. If the hunk only adds lines, returns
/// the numbers of the lines directly above and below the additions.
fn suspect_line_numbers(hunk: &Hunk) -> Vec<u32> {
    let lines: Vec<DiffLine> = hunk.lines().collect();
    let is_removed = |line: &DiffLine| line.kind == LineKind::Removed;
    if lines.iter().any(is_removed) {
        return lines
            .iter()
            .filter(|line| is_removed(line))
            .filter_map(|line| line.old)
            .collect();
    }
    lines
        .windows(2)
        .filter(|pair| pair[0].kind != pair[1].kind)
        .flatten()
        .filter_map(|line| line.old)
        .collect()
}
