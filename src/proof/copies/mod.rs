//! The copies of the code in which commands run.
//!
//! `revisions` reads the head and the base into a [`Tree`] each, from what `listing` finds in git.
//! A [`WorkingCopy`] puts a tree on disk. It is written once and then reused, since `stamps` can
//! tell what a command has done to it.

mod listing;
mod revisions;
mod stamps;
mod tree;
mod working_copy;

pub use revisions::{Revisions, outline_of_work_tree, redacted_entry};
pub use tree::{Entry, Files, Tree, file_name, is_inside, is_plain_path, join, parent};
pub use working_copy::{Leftovers, WorkingCopy, write_files};
