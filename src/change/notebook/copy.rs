//! Writes a notebook for the reviewers' copy of the repository.
//!
//! The copy is a valid notebook without outputs, so that linters can read it. Each line of a cell
//! has the number that it has in the prompt. It is made from the text of the cells after redaction,
//! since a secret is harder to recognise among JSON's escapes.

use serde_json::{Value, json};

use super::by_line::readable_lines;
use super::document::Document;
use super::json::{Json, quoted};
use super::view::{place, text_of};
use crate::change::text::file_text::FileText;
use crate::model::{Cell, CellKind, Notebook};
use crate::redact::{Redacted, Redactor};

/// The copy of a changed notebook, whose new version reads as `text`.
pub fn changed_copy(notebook: &Notebook, text: &str, redactor: &Redactor) -> Redacted<String> {
    if notebook.is_read_by_line {
        return redactor.text(text);
    }
    redactor.encoded_text(text, |text| to_json(text, &notebook.new_cells))
}

/// The copy of the notebook file that holds `json`.
pub fn unchanged_copy(json: &str, redactor: &Redactor) -> Redacted<String> {
    let Ok(document) = Document::parse(&Json::new(json)) else {
        return redactor.text(&readable_lines(json));
    };
    let cells = place(&document.sections);
    let text = text_of(&document.sections, &cells);
    redactor.encoded_text(&text, |text| to_json(text, &cells))
}

/// A copy that an agent may have saved in any layout, in one that depends only on its cells. None
/// if it is not a notebook.
pub fn compact_copy(json: &str) -> Option<String> {
    let mut document = Document::parse(&Json::new(json)).ok()?;
    document.sections.retain(|section| section.number.is_some());
    let mut cells = Vec::new();
    for section in &document.sections {
        let mut cell = cell_opening(section.kind, &section.lines.first()?.0);
        let text = section.source.as_ref().map_or("", |source| &source.text);
        let lines: Vec<String> = text.split_inclusive('\n').map(quoted).collect();
        if !lines.is_empty() {
            cell += &format!("\n{}", lines.join(",\n"));
        }
        cells.push(cell + "\n]}");
    }
    let cells = cells.join(",\n");
    Some(format!(
        "{{\"cells\":[\n{cells}\n],\"metadata\":{{}},\"nbformat\":4,\"nbformat_minor\":4}}\n"
    ))
}

fn to_json(text: String, cells: &[Cell]) -> String {
    let text = FileText::new(text);
    let mut out = String::from(r#"{"cells":["#);
    let mut line_number = 1;
    let mut separator = "";
    for cell in cells {
        if matches!(cell.kind, CellKind::Metadata | CellKind::Output) {
            continue;
        }
        out.push_str(separator);
        separator = ",";
        out.push_str(&"\n".repeat(cell.lines.start.saturating_sub(line_number) as usize));
        line_number = cell.lines.end - 1;

        let mut lines = text.lines(&cell.lines).peekable();
        out.push_str(&cell_opening(cell.kind, lines.next().unwrap_or_default()));
        while let Some(line) = lines.next() {
            if lines.peek().is_some() {
                out.push_str(&format!("\n{},", quoted(&format!("{line}\n"))));
            } else {
                out.push_str(&format!("\n{}", quoted(line)));
            }
        }
        out.push_str("]}");
    }
    // The first line of a cell may switch it to another language than the notebook's.
    let first_code = cells.iter().find(|cell| {
        let first_line = text.line(cell.lines.start + 1).unwrap_or_default();
        cell.kind == CellKind::Code && !first_line.starts_with("%%")
    });
    let language = first_code.map_or("python", |cell| &cell.language);
    let metadata = json!({"language_info": {"name": language}});
    out + &format!("\n],\"metadata\":{metadata},\"nbformat\":4,\"nbformat_minor\":4}}\n")
}

/// The JSON of a cell up to its first line. Its metadata is what follows its `marker`.
fn cell_opening(kind: CellKind, marker: &str) -> String {
    let settings = marker.split_once("] ").map_or("", |(_, settings)| settings);
    let metadata = serde_json::from_str::<Value>(settings).unwrap_or_else(|_| json!({}));
    let results = if kind == CellKind::Code {
        r#""execution_count":null,"outputs":[],"#
    } else {
        ""
    };
    format!(r#"{{"cell_type":"{kind}","metadata":{metadata},{results}"source":["#)
}
