//! The whole text of a notebook as people and reviewers read it: each cell at its line numbers,
//! with blank lines where the file has JSON and outputs.

use super::by_line::readable_lines;
use super::document::{Document, Section};
use super::json::Json;
use crate::change::text::file_text::{FileText, apply_hunks};
use crate::model::{Cell, FileDiff, LineKind, Notebook, Side};
use crate::redact::PLACEHOLDER;

/// Gives each section its line numbers.
pub fn place(sections: &[Section]) -> Vec<Cell> {
    let mut cells = Vec::new();
    let mut first_free = 1;
    for section in sections {
        let mut lines_in_file: Vec<u32> = section.lines.iter().map(|(_, line)| *line).collect();
        let start = lines_in_file[0].max(first_free);
        first_free = start + lines_in_file.len() as u32;
        if lines_in_file.iter().copied().eq(start..first_free) {
            lines_in_file.clear();
        }
        cells.push(Cell {
            number: section.number,
            kind: section.kind,
            language: section.language.clone(),
            lines: start..first_free,
            lines_in_file,
        });
    }
    cells
}

/// The text of `sections`, which are at `cells`.
pub fn text_of(sections: &[Section], cells: &[Cell]) -> String {
    let lines = sections.iter().flat_map(|section| &section.lines);
    spread_out(lines.map(|(line, _)| line.as_str()), cells)
}

/// Puts `lines` at the line numbers of `cells`.
fn spread_out<'a>(lines: impl Iterator<Item = &'a str>, cells: &[Cell]) -> String {
    let mut text = String::new();
    let mut next = 1;
    for (line, number) in lines.zip(line_numbers(cells)) {
        text.push_str(&"\n".repeat(number.saturating_sub(next) as usize));
        text.push_str(line);
        text.push('\n');
        next = number + 1;
    }
    text
}

fn line_numbers(cells: &[Cell]) -> impl Iterator<Item = u32> {
    cells.iter().flat_map(|cell| cell.lines.clone())
}

/// The text of a notebook file: as cells if it is valid, and otherwise line by line.
pub fn readable_text(json: &str) -> String {
    match Document::parse(&Json::new(json)) {
        Ok(document) => text_of(&document.sections, &place(&document.sections)),
        Err(_) => readable_lines(json),
    }
}

/// The old and the new text of a changed notebook. None if its hunks do not fit `old_json`.
pub fn versions(file: &FileDiff, notebook: &Notebook, old_json: &str) -> Option<[FileText; 2]> {
    if notebook.is_read_by_line {
        let old = FileText::new(readable_lines(old_json));
        let new = FileText::new(apply_hunks(&old, file)?);
        return Some([old, new]);
    }
    let old = FileText::new(readable_text(old_json));
    let mut old_numbers = line_numbers(&notebook.old_cells).peekable();
    let mut new_lines = Vec::new();
    for hunk in file.text_hunks() {
        let start = hunk.range(Side::Old).start;
        while let Some(number) = old_numbers.next_if(|number| *number < start) {
            new_lines.push(old.line(number)?);
        }
        for line in hunk.lines() {
            if line.kind != LineKind::Added {
                let old_line = old.line(old_numbers.next()?)?;
                // A redacted line cannot be compared.
                if old_line != line.text && !line.text.contains(PLACEHOLDER) {
                    return None;
                }
            }
            if line.kind != LineKind::Removed {
                new_lines.push(line.text);
            }
        }
    }
    for number in old_numbers {
        new_lines.push(old.line(number)?);
    }
    if new_lines.len() != line_numbers(&notebook.new_cells).count() {
        return None;
    }
    let new = FileText::new(spread_out(new_lines.into_iter(), &notebook.new_cells));
    Some([old, new])
}
