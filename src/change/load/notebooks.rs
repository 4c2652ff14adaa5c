//! Finds the two versions of a changed notebook, so that it can be read as cells.
//!
//! The new version is the old one with git's hunks applied. So it is what git would store, after
//! any filter that strips outputs.

use crate::change::error::ChangeError;
use crate::change::notebook::{read_as_cells, read_by_line};
use crate::change::text::file_text::{FileText, apply_hunks};
use crate::change::text::versions::stored_old_text;
use crate::git::Objects;
use crate::model::{FileDiff, Side, is_notebook_path};

/// What a repository stores in the place of a file that Git LFS keeps.
const LFS_POINTER: &str = "version https://git-lfs.";

/// Gives a notebook the hunks of its cells. Any other file stays as it is.
pub fn read(file: &mut FileDiff, objects: Option<&Objects>) -> Result<(), ChangeError> {
    let is_unread_notebook = is_notebook_path(&file.path) && file.notebook.is_none();
    if !is_unread_notebook || file.unreadable.is_some() || file.is_symlink() {
        return Ok(());
    }
    match stored_versions(file, objects).or_else(|| versions_in_hunks(file)) {
        Some([_, new]) if new.starts_with(LFS_POINTER) => {}
        Some([old, new]) => read_as_cells(file, [&old, &new])?,
        None if file.has_line_changes() => read_by_line(file, None),
        None => {}
    }
    Ok(())
}

fn stored_versions(file: &FileDiff, objects: Option<&Objects>) -> Option<[String; 2]> {
    let old = FileText::new(stored_old_text(objects, file)?);
    let new = apply_hunks(&old, file)?;
    Some([old.text.to_string(), new])
}

/// The versions of a file that a patch shows whole: it deletes the file, or its one hunk has the
/// JSON from its first brace to its last.
fn versions_in_hunks(file: &FileDiff) -> Option<[String; 2]> {
    let [hunk] = &file.hunks[..] else {
        return None;
    };
    if hunk.old_start > 1 || hunk.new_start > 1 {
        return None;
    }
    let [old, new] = [Side::Old, Side::New].map(|side| {
        let lines = hunk.lines().filter(|line| line.number(side).is_some());
        lines.flat_map(|line| [line.text, "\n"]).collect::<String>()
    });
    let old_json = old.trim_start_matches('\u{feff}');
    serde_json::from_str::<serde::de::IgnoredAny>(old_json).ok()?;
    Some([old, new])
}
