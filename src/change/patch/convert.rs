//! Turns what diffy has parsed into a `FileDiff`.

use diffy::patch_set::{FileMode, FileOperation, FilePatch};

use crate::change::error::ChangeError;
use crate::change::text::escape::unescape;
use crate::model::{FileDiff, FileStatus, Hunk, HunkId, Unreadable};

/// Strips `folders` leading components from `path`, like `patch -p`.
pub fn without_prefix(path: &str, folders: usize) -> &str {
    path.splitn(folders + 1, '/').last().unwrap_or(path)
}

/// Converts one file of a patch. `prefix_folders` is the number of leading path components, such as
/// `a/` and `b/`, to strip.
pub fn to_file_diff(
    patch: &FilePatch<'_, [u8]>,
    prefix_folders: usize,
) -> Result<FileDiff, ChangeError> {
    let stripped = |path: &[u8]| without_prefix(&decode_path(path), prefix_folders).to_owned();
    let (path, old_path, status) = match patch.operation() {
        FileOperation::Create(path) => (stripped(path), None, FileStatus::Added),
        FileOperation::Delete(path) => (stripped(path), None, FileStatus::Deleted),
        FileOperation::Modify { modified, .. } => (stripped(modified), None, FileStatus::Modified),
        FileOperation::Rename { from, to } => (
            decode_path(to),
            Some(decode_path(from)),
            FileStatus::Renamed,
        ),
        FileOperation::Copy { from, to } => {
            (decode_path(to), Some(decode_path(from)), FileStatus::Added)
        }
    };
    let mut file = FileDiff {
        old_path,
        ..FileDiff::without_hunks(path, status, None)
    };
    set_mode(&mut file, patch);
    let Some(text) = patch.patch().as_text() else {
        file.unreadable = Some(Unreadable::Binary);
        return Ok(file);
    };
    for hunk in text.hunks() {
        add_hunk(&mut file, hunk)?;
    }
    Ok(file)
}

/// Decodes a path, which is escaped like the rest of the patch unless git has quoted it.
fn decode_path(path: &[u8]) -> String {
    match str::from_utf8(path) {
        Ok(path) => String::from_utf8_lossy(&unescape(path)).into_owned(),
        Err(_) => String::from_utf8_lossy(path).into_owned(),
    }
}

fn set_mode(file: &mut FileDiff, patch: &FilePatch<'_, [u8]>) {
    let mode = match (patch.old_mode(), patch.new_mode()) {
        (Some(FileMode::Gitlink), _) | (_, Some(FileMode::Gitlink)) => {
            file.unreadable = Some(Unreadable::Submodule);
            return;
        }
        (Some(FileMode::Symlink), None) | (_, Some(FileMode::Symlink)) => "symlink",
        (Some(FileMode::Symlink), Some(FileMode::Regular)) => "no longer a symlink",
        (None, Some(FileMode::Executable)) => "executable",
        (Some(_), Some(FileMode::Executable)) => "now executable",
        (Some(FileMode::Executable), Some(_)) => "no longer executable",
        _ => return,
    };
    file.mode = Some(mode.into());
}

fn add_hunk(file: &mut FileDiff, hunk: &diffy::Hunk<'_, [u8]>) -> Result<(), ChangeError> {
    if hunk.lines().is_empty() {
        return Err(ChangeError::BrokenPatch(format!(
            "a hunk of {} has no lines",
            file.path
        )));
    }
    let mut body = String::new();
    for line in hunk.lines() {
        let (marker, text) = match line {
            diffy::Line::Context(text) => (" ", text),
            diffy::Line::Delete(text) => ("-", text),
            diffy::Line::Insert(text) => ("+", text),
        };
        file.added += u32::from(marker == "+");
        file.removed += u32::from(marker == "-");
        body.extend([marker, &String::from_utf8_lossy(text)]);
        if !text.ends_with(b"\n") {
            body.extend(["\n", Hunk::NO_NEWLINE]);
        }
    }
    // With 31 bits for each, the sum of a start and a length still fits in a `u32`.
    let checked = |number: usize| match i32::try_from(number) {
        Ok(small) => Ok(small.unsigned_abs()),
        Err(_) => Err(ChangeError::BrokenPatch(format!(
            "a hunk of {} has the impossible line number {number}",
            file.path
        ))),
    };
    let old = hunk.old_range();
    let new = hunk.new_range();
    let heading = String::from_utf8_lossy(hunk.function_context().unwrap_or_default());
    file.hunks.push(Hunk {
        id: HunkId(0),
        old_start: checked(old.start())?,
        old_lines: checked(old.len())?,
        new_start: checked(new.start())?,
        new_lines: checked(new.len())?,
        heading: heading.trim().to_owned(),
        body: body.into(),
    });
    Ok(())
}
