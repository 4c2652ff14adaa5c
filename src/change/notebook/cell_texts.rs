//! Reads and replaces the texts of all of a notebook's cells, for a patch. Outputs and every other
//! byte stay as they are.

use super::document::Document;
use super::edit::replace_source;
use super::json::Json;
use crate::model::CellKind;

pub struct CellText {
    pub kind: CellKind,
    /// The line that shows its kind and its settings.
    pub marker: String,
    pub text: String,
}

/// The cells of the notebook file `json`. None if it is not a notebook.
pub fn cell_texts(json: &str) -> Option<Vec<CellText>> {
    let document = Document::parse(&Json::new(json)).ok()?;
    let mut cells = Vec::new();
    for section in document.sections {
        if section.number.is_some() {
            cells.push(CellText {
                kind: section.kind,
                marker: section.lines.first()?.0.clone(),
                text: section.source.map(|source| source.text).unwrap_or_default(),
            });
        }
    }
    Some(cells)
}

/// The notebook file `json` with `texts` in its cells. None unless there is one for each cell.
pub fn with_cell_texts(json: &str, texts: &[String]) -> Option<String> {
    let document = Document::parse(&Json::new(json)).ok()?;
    let sections = document.sections.iter().enumerate();
    let cells: Vec<_> = sections.filter(|(_, cell)| cell.number.is_some()).collect();
    if cells.len() != texts.len() {
        return None;
    }
    let mut edited = json.to_owned();
    for ((index, cell), text) in cells.into_iter().zip(texts) {
        if cell.source.as_ref().map_or("", |source| &source.text) != text {
            edited = replace_source(&edited, index, text)?;
        }
    }
    Some(edited)
}
