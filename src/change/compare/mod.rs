//! Diffs other than the change itself: between two of its revisions, and of each of its commits.
//!
//! They are only ever shown. Reviewers, marks and the decision all belong to the whole change, so
//! `link` says which lines of such a diff are lines of that change.
//!
//! `replay` compares two revisions by their texts, and `hunks_only` where a text cannot be had.
//! `commits` reads one commit.

mod commits;
mod file;
mod hidden_lines;
mod hunks_only;
mod link;
mod renames;
mod replay;
#[cfg(test)]
mod tests;
mod version;

pub use commits::{of_commit, of_uncommitted_work};
pub use file::{ComparedFile, FileNote};
pub use link::{LinkedFile, link_files};
pub use replay::between;
pub use version::{Fingerprints, Version, fingerprints};
