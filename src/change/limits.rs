//! The limits on the size of a change and of its files.

use crate::model::is_notebook_path;

/// The largest file that is read whole, in bytes.
pub const MAX_FILE_SIZE: usize = 32 << 20;

/// An unchanged file with more bytes is data, and is left out of the snapshot. A suggestion is not
/// applied to such a file either.
pub const MAX_COPY_SIZE: usize = 2 << 20;

/// A change whose diff has more bytes is refused.
pub const MAX_DIFF_SIZE: usize = 128 << 20;

/// The largest notebook that is read whole. Most of its bytes are outputs, which are left out.
const MAX_NOTEBOOK_SIZE: usize = MAX_DIFF_SIZE;

/// A change with more files is refused.
pub const MAX_FILES: usize = 50_000;

/// A change that adds and removes more lines is refused.
pub const MAX_LINES: usize = 2_000_000;

/// How many bytes of the file at `path` are read, where those of other files are held to `limit`.
pub fn size_limit(path: &str, limit: usize) -> usize {
    if is_notebook_path(path) {
        MAX_NOTEBOOK_SIZE
    } else {
        limit
    }
}
