//! What a changed Jupyter notebook has beside its hunks: where its cells are, and what is left out.
//!
//! The hunks of a notebook hold the text of its cells, and not its JSON. Jupyter writes each line
//! of a cell on a line of the file, and such a line keeps its number. The lines between two cells
//! belong to no hunk. Only where the file has several lines of a cell on one of its own are they
//! numbered on from there, and [`Cell::line_in_file`] leads back.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::words;

/// What a reader sees in the place of an embedded image.
pub const IMAGE_LEFT_OUT: &str = "[image left out]";

pub fn is_notebook_path(path: &str) -> bool {
    path.rsplit_once('.')
        .is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("ipynb"))
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Notebook {
    /// Whether the hunks are lines of the JSON, because a version is not valid or not known whole.
    /// Then there are no cells.
    pub is_read_by_line: bool,
    pub old_cells: Vec<Cell>,
    pub new_cells: Vec<Cell>,
    /// Whether the new version has outputs or images that the old one lacks.
    pub has_new_outputs: bool,
    pub concern: Option<Concern>,
}

/// Something in a notebook that reviewers cannot see, and that rules out an approval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Concern {
    pub kind: ConcernKind,
    /// The line of the new file.
    pub line: u32,
}

words!(ConcernKind {
    ScriptInOutput,
    SecretInOutput,
    Invalid
});

words!(
    /// The last two are no cells to Jupyter: the notebook's own settings, and a secret in an output.
    CellKind { Code, Markdown, Raw, Metadata, Output }
);

/// The lines of one cell. The first is a marker such as `# %% [code]`, and the rest are its text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cell {
    /// Counted from 1. The notebook's metadata has none.
    pub number: Option<u32>,
    pub kind: CellKind,
    /// The name of the language, as a Markdown fence would give it.
    pub language: String,
    pub lines: Range<u32>,
    /// For each of `lines`, the line of the file that holds it. Empty if they are the same.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lines_in_file: Vec<u32>,
}

impl Cell {
    /// Such as `cell 3, code`.
    pub fn title(&self) -> String {
        match self.number {
            Some(number) => format!("cell {number}, {}", self.kind),
            None => self.kind.to_string(),
        }
    }

    /// The line of the file that holds `line`, which is one of this cell's.
    pub fn line_in_file(&self, line: u32) -> u32 {
        let index = line.saturating_sub(self.lines.start) as usize;
        self.lines_in_file.get(index).copied().unwrap_or(line)
    }

    /// Whether `lines` are all text that a person has typed into this cell.
    pub fn has_source_at(&self, lines: &Range<u32>) -> bool {
        let is_typed = !matches!(self.kind, CellKind::Metadata | CellKind::Output);
        is_typed && self.lines.start < lines.start && lines.end <= self.lines.end
    }
}

impl Notebook {
    /// How the notebook is shown, for the heading of its file.
    pub fn description(&self) -> &'static str {
        if self.is_read_by_line {
            "notebook as lines of JSON, unescaped, images left out"
        } else {
            "notebook as cells, outputs and images left out"
        }
    }
}
