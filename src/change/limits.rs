//! The limits on the size of a change and of its files.

/// The largest file that is read whole, in bytes.
pub const MAX_FILE_SIZE: usize = 32 << 20;

/// An unchanged file with more bytes is data, and is left out of the snapshot. A suggestion is not
/// applied to such a file either.
pub const MAX_COPY_SIZE: usize = 2 << 20;

/// A change whose diff has more bytes is refused.
pub const MAX_DIFF_SIZE: usize = 128 << 20;

/// A change with more files is refused.
pub const MAX_FILES: usize = 50_000;

/// A change that adds and removes more lines is refused.
pub const MAX_LINES: usize = 2_000_000;
