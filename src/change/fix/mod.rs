//! Takes what an agent has edited in a copy of the code to the user's own files.
//!
//! The copy is in UTF-8, has placeholders for secrets, and lacks the outputs of notebooks. So is a
//! [`Patch`](crate::model::Patch). It is never written to a real file as it is: only the lines that
//! it changes are carried over, and every other byte stays.
//!
//! | Module | Job |
//! |---|---|
//! | `copy`, `copy_files` | Make the agent's copy, and read the patch back from it |
//! | `hunks`, `unified` | Show a patch, and cut it down to some of its hunks |
//! | `warnings`, `evasion` | Say what a person should look at first |
//! | `lines`, `merge` | Compare lines, and carry an edit over to another version of its file |
//! | `secrets`, `translate` | Turn the text of the copy into that of the real file |
//! | `patched` | Gives the head's files with the patch, without writing them |
//! | `apply`, `journal`, `writes` | Write to the work tree, all files or none, and undo that |

mod apply;
mod copy;
mod copy_files;
mod evasion;
#[cfg(any(test, fuzzing))]
mod fuzz;
mod hunks;
mod journal;
mod lines;
mod merge;
mod patched;
mod secrets;
#[cfg(test)]
mod tests;
mod translate;
mod unified;
mod warnings;
mod writes;

pub use apply::AppliedPatches;
pub use copy::{CopyEdits, FixerCopy};
#[cfg(any(test, fuzzing))]
pub use fuzz::check_edits;
pub use hunks::{PatchHunk, patch_hunks, select_hunks};
pub use patched::{PatchedFile, patched_files};
pub use unified::{UnifiedDiff, unified_diff};
pub use warnings::patch_warnings;
