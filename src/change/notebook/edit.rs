//! Puts a suggestion into a cell of a notebook file. Every byte outside that cell's text stays as
//! it is, and so do the lines of the cell that the suggestion keeps.

use std::collections::HashMap;
use std::ops::Range;

use super::document::{Document, Source};
use super::json::{Json, quoted};
use super::view::place;
use crate::change::text::file_text::FileText;

/// The notebook file `text`, with `code` in the place of `lines` of its
/// [readable text](super::view::readable_text). None unless they are the text of one cell.
pub fn replace_lines(text: &str, lines: &Range<u32>, code: &str) -> Option<String> {
    let json = Json::new(text);
    let document = Document::parse(&json).ok()?;
    let cells = place(&document.sections);
    let index = cells.iter().position(|cell| cell.has_source_at(lines))?;
    let source = document.sections[index].source.as_ref()?;
    let marker_line = cells[index].lines.start;
    let new_source = FileText::new(source.text.clone()).replacing(
        lines.start - marker_line,
        lines.end - 1 - marker_line,
        code,
    )?;
    replace_source(text, index, &new_source)
}

/// The notebook file `text`, with `new_source` as the text of its section number `index`.
pub fn replace_source(text: &str, index: usize, new_source: &str) -> Option<String> {
    let json = Json::new(text);
    let document = Document::parse(&json).ok()?;
    let source = document.sections.get(index)?.source.as_ref()?;
    let strings = match (source.strings.first(), source.strings.last()) {
        (Some(first), Some(last)) => first.start..last.end,
        // The inside of an empty list.
        _ => source.span.start + 1..source.span.end - 1,
    };
    let byte_order_mark = &text[..text.len() - json.text.len()];
    let edited = [
        byte_order_mark,
        &json.text[..strings.start],
        &encode(new_source, source, json.text),
        &json.text[strings.end..],
    ]
    .concat();

    let read_back = Json::new(&edited);
    let document = Document::parse(&read_back).ok()?;
    if document.sections.get(index)?.source.as_ref()?.text != new_source {
        return None;
    }
    Some(edited)
}

/// `text` as the strings that take the place of those of `source`, laid out as they are in `json`.
fn encode(text: &str, source: &Source, json: &str) -> String {
    let separator = match &source.strings[..] {
        [first, second, ..] => json[first.end..second.start].to_owned(),
        [only] if *only != source.span => format!(",{}", &json[source.span.start + 1..only.start]),
        _ => return quoted(text),
    };
    // One character can be escaped in several ways.
    let mut spellings = HashMap::new();
    for string in &source.strings {
        let written = &json[string.clone()];
        if let Ok(line) = serde_json::from_str::<String>(written) {
            spellings.insert(line, written);
        }
    }
    let mut lines = Vec::new();
    for line in text.split_inclusive('\n') {
        match spellings.get(line) {
            Some(written) => lines.push((*written).to_owned()),
            None => lines.push(quoted(line)),
        }
    }
    lines.join(&separator)
}
