//! Finds the values that are secrets because of where they stand: in a column of passwords, or in a
//! Kubernetes Secret.

use std::ops::Range;

use super::literals::{QUOTES, quoted, window};
use super::names::Holds;
use super::secrets::{Basis, Secret};
use super::values::{self, Needs};

/// In bytes, on either side of a column's name.
const MAX_HEADER_LENGTH: usize = 400;
const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];

/// The secrets in the column that `name` heads, in a table or an `INSERT`. Also returns where its
/// rows end.
pub fn column(text: &str, name: Range<usize>, holds: Holds) -> Option<(Vec<Secret>, usize)> {
    let next = text[name.end..].trim_start_matches(QUOTES).chars().next()?;
    if !SEPARATORS.contains(&next) && !" )\r\n".contains(next) {
        return None;
    }
    let before =
        &text[text.ceil_char_boundary(name.start.saturating_sub(MAX_HEADER_LENGTH))..name.start];
    let (cells, end) =
        inserted_values(text, before, name.end).or_else(|| table_cells(text, before, name))?;
    let needs = if holds == Holds::Password {
        Needs::Word
    } else {
        Needs::Number
    };
    let cells = cells
        .into_iter()
        .filter(|cell| values::is_secret(&text[cell.clone()], needs));
    Some((cells.map(|cell| credential(text, cell)).collect(), end))
}

/// In CSV and its like, or in Markdown.
fn table_cells(text: &str, before: &str, name: Range<usize>) -> Option<(Vec<Range<usize>>, usize)> {
    let left = before.rsplit('\n').next()?;
    let (right, _) = window(text, name.end, MAX_HEADER_LENGTH).split_once('\n')?;
    let mut start = name.end + right.len() + 1;
    let header = text[name.start - left.len()..start].trim_end();
    let separator = header.chars().find(|c| SEPARATORS.contains(c))?;
    let is_in_label =
        |c: char| c.is_alphanumeric() || "_- \"\u{feff}".contains(c) || c == separator;
    // A list of arguments is indented, or has spaces between them.
    let is_code =
        header.starts_with([' ', '\t']) || header.contains(", ") || header.ends_with([',', ';']);
    if is_code || !header.chars().all(is_in_label) || separator == '|' && header.contains("||") {
        return None;
    }
    let position = left.matches(separator).count();
    let mut cells = Vec::new();
    for row in text[start..].split_inclusive('\n') {
        let fields = fields(row, separator);
        if fields.len() != header.split(separator).count() {
            break;
        }
        let field = &fields[position];
        cells.push(trimmed(text, start + field.start..start + field.end));
        start += row.len();
    }
    Some((cells, start))
}

/// A separator inside double quotes is text.
fn fields(row: &str, separator: char) -> Vec<Range<usize>> {
    let mut fields = Vec::new();
    let mut start = 0;
    let mut is_quoted = false;
    for (at, c) in row.char_indices() {
        if c == '"' {
            is_quoted = !is_quoted;
        } else if c == separator && !is_quoted {
            fields.push(start..at);
            start = at + 1;
        }
    }
    fields.push(start..row.len());
    fields
}

/// `INSERT INTO users (name, password) VALUES ('ann', '…'), ('oli', '…')`
fn inserted_values(
    text: &str,
    before: &str,
    name_end: usize,
) -> Option<(Vec<Range<usize>>, usize)> {
    let (_, earlier_columns) = before
        .rsplit_once('(')
        .filter(|(_, columns)| !columns.contains(')'))?;
    let (later_columns, rest) = window(text, name_end, MAX_HEADER_LENGTH).split_once(')')?;
    if !rest.trim_start().get(..6)?.eq_ignore_ascii_case("values") {
        return None;
    }
    let wanted = earlier_columns.matches(',').count();
    let mut at = name_end + later_columns.len() + 1 + (rest.len() - rest.trim_start().len()) + 6;
    let mut cells = Vec::new();
    let mut depth = 0;
    let mut position = 0;
    while let Some(byte) = text.as_bytes().get(at) {
        match byte {
            b'(' if depth == 0 => {
                depth = 1;
                position = 0;
            }
            _ if depth == 0 && (byte.is_ascii_whitespace() || *byte == b',') => {}
            _ if depth == 0 => break,
            b'(' => depth += 1,
            b')' => depth -= 1,
            b',' if depth == 1 => position += 1,
            b'\'' | b'"' => {
                let Some(string) = quoted(text, at) else {
                    break;
                };
                if position == wanted {
                    cells.push(string.value);
                }
                at = string.end - 1;
            }
            _ => {}
        }
        at += 1;
    }
    Some((cells, at))
}

/// Every value under `data` or `stringData`, whatever its key.
pub fn kubernetes_secrets(text: &str) -> Vec<Secret> {
    let mut secrets = Vec::new();
    if !text.contains("kind: Secret") {
        return secrets;
    }
    let mut document_start = 0;
    for document in text.split_inclusive("\n---") {
        if document
            .lines()
            .any(|line| line.trim_end() == "kind: Secret")
        {
            let mut is_in_data = false;
            let mut start = document_start;
            for line in document.split_inclusive('\n') {
                if !line.starts_with([' ', '#', '\r', '\n']) {
                    is_in_data = ["data:", "stringData:"].contains(&line.trim_end());
                } else if is_in_data && let Some((key, _)) = line.split_once(": ") {
                    let value = trimmed(text, start + key.len() + 2..start + line.len());
                    let is_comment = key.trim_start().starts_with('#');
                    if !is_comment && value.len() >= 6 && !values::is_stand_in(&text[value.clone()])
                    {
                        secrets.push(credential(text, value));
                    }
                }
                start += line.len();
            }
        }
        document_start += document.len();
    }
    secrets
}

/// Without spaces and quotes at either end.
fn trimmed(text: &str, range: Range<usize>) -> Range<usize> {
    let is_padding = |c: char| c.is_whitespace() || QUOTES.contains(&c);
    let rest = text[range.clone()].trim_start_matches(is_padding);
    let start = range.end - rest.len();
    start..start + rest.trim_end_matches(is_padding).len()
}

fn credential(text: &str, range: Range<usize>) -> Secret {
    let is_plausible = values::is_plausible(&text[range.clone()]);
    Secret {
        name: "a hard-coded credential",
        range,
        basis: Basis::Context,
        is_plausible,
    }
}
