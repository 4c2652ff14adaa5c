//! Turns revisions and patches into a `Change`, and a change into files that a reviewer can read.
//!
//! Start at [`load`](load::load). It resolves what the user asked for, has `patch` parse the diff,
//! has `hunks` split and identify the hunks, and asks `exclude` and `encryption` which files
//! reviewers do not get. Afterwards `text` gives the whole versions of a changed file, `snapshot`
//! writes the reviewers' copy of the head, and `rewrite` applies a suggestion to the work tree. At
//! each of these steps, `notebook` turns a Jupyter notebook into cells or back.
//! `compare` makes the diffs between a change's revisions, and of its commits. `fix` turns what an
//! agent has edited in a copy into a patch, and applies it.

mod chapter;
mod compare;
mod encryption;
mod error;
mod exclude;
mod fix;
mod folds;
#[cfg(any(test, fuzzing))]
mod fuzz;
mod head_files;
mod hunks;
mod instructions;
mod limits;
mod load;
mod logging;
mod notebook;
mod patch;
mod rewrite;
mod risk;
mod snapshot;
#[cfg(test)]
pub mod testing;
mod text;
mod withheld;
mod work_tree;

pub use chapter::Chapter;
pub use compare::{
    ComparedFile, FileNote, Fingerprints, LinkedFile, Version, between, fingerprints, link_files,
    of_commit, of_uncommitted_work,
};
pub use error::ChangeError;
pub use exclude::LOCK_FILES;
#[cfg(any(test, fuzzing))]
pub use fix::check_edits;
pub use fix::{
    AppliedPatches, CopyEdits, FixerCopy, PatchHunk, PatchedFile, UnifiedDiff, patch_hunks,
    patch_warnings, patched_files, select_hunks, unified_diff,
};
pub use folds::{Fold, FoldKind, FoldLine, Folds, OtherEnd, Spacing, is_pure_rename};
#[cfg(any(test, fuzzing))]
pub use fuzz::check_patch;
pub use head_files::list_head_files;
pub use instructions::first_imported_file;
pub use limits::{MAX_DIFF_SIZE, MAX_FILE_SIZE, size_limit};
pub use load::moved_on::{has_moved_on, local_edits};
pub use load::patched::with_patch;
pub use load::target::{Selection, Target};
pub use load::{LoadProgress, load};
pub use notebook::{
    readable_text as readable_notebook, unchanged_copy as notebook_without_outputs,
};
pub use rewrite::Rewrite;
pub use risk::{Risk, RiskLevel, sensitive_word};
pub use snapshot::{belongs_in_snapshot, write_snapshot};
pub use text::contents::{Contents, RepositoryContents};
pub use text::file_text::FileText;
pub use text::line_map::{LineEdit, LineMap};
pub use text::reader::FileReader;
pub use text::secrets::recover_secrets;
pub use text::shown::{Found, ShownFile};
pub use text::versions::ChangedFileReader;
pub use withheld::WithheldFiles;
pub use work_tree::work_tree_of;
