//! Compares two texts that git has not compared, because it has them only in another form.

use crate::change::error::ChangeError;
use crate::change::patch;
use crate::model::{FileDiff, FileStatus};

/// The diff of two texts. libgit2 has git's own algorithm, so these hunks are like all others.
pub fn compare(old: &str, new: &str, context_lines: u32) -> Result<FileDiff, ChangeError> {
    if old == new {
        return Ok(FileDiff::without_hunks(
            String::new(),
            FileStatus::Modified,
            None,
        ));
    }
    let mut options = git2::DiffOptions::new();
    options
        .force_text(true)
        .indent_heuristic(true)
        .context_lines(context_lines);
    let diff = git2::Patch::from_buffers(
        old.as_bytes(),
        None,
        new.as_bytes(),
        None,
        Some(&mut options),
    )
    .and_then(|mut patch| patch.to_buf())
    .map_err(|error| ChangeError::BrokenPatch(error.message().to_owned()))?;
    // Only a heading, which is cut short, can be invalid.
    patch::parse_git_output(&String::from_utf8_lossy(&diff))
}
