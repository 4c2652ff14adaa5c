//! Reads Jupyter notebooks as cells of code and text.
//!
//! A notebook is JSON in which the code is escaped, and most bytes are outputs and images. So
//! `document` parses it, `view` lays its cells out at their line numbers, and `diff` compares two
//! versions cell by cell. What is left out is searched by `outputs`. A notebook that cannot be
//! parsed is still reviewed, as `by_line` shows it. `copy` and `edit` write JSON again, for the
//! reviewers' copy and for a suggestion. `cell_texts` does so for a patch.

mod by_line;
mod cell_texts;
mod copy;
mod diff;
mod document;
mod edit;
mod images;
mod json;
mod outputs;
#[cfg(test)]
mod tests;
mod view;

pub use by_line::read_by_line;
pub use cell_texts::{CellText, cell_texts, with_cell_texts};
pub use copy::{changed_copy, compact_copy, unchanged_copy};
pub use diff::read_as_cells;
pub use edit::replace_lines;
pub use view::{readable_text, versions};
