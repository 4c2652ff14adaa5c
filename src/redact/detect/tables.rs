//! Finds the values in a column of passwords or tokens: in CSV and its like, in a Markdown table,
//! or in an SQL `INSERT`.

use std::ops::Range;

use super::literals::{QUOTES, quoted_string, trim_quotes, window, window_before};
use super::names::NameKind;
use super::secret::Secret;
use super::values::{self, Threshold};

/// How far a table's header can extend on either side of a column's name, in bytes.
const MAX_HEADER_LENGTH: usize = 400;

const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];

struct Column {
    cells: Vec<Range<usize>>,
    /// Where the last row ends.
    end: usize,
}

/// Returns the secrets in the column that `name` heads, and where its rows end. None if `name`
/// heads no column.
pub fn column_secrets(
    text: &str,
    name: Range<usize>,
    kind: NameKind,
) -> Option<(Vec<Secret>, usize)> {
    let next = text[name.end..].trim_start_matches(QUOTES).chars().next()?;
    if !SEPARATORS.contains(&next) && !" )\r\n".contains(next) {
        return None;
    }

    let before = window_before(text, name.start, MAX_HEADER_LENGTH);
    let column = sql_column(text, before, name.end).or_else(|| table_column(text, before, name))?;
    let threshold = if kind == NameKind::Password {
        Threshold::Word
    } else {
        Threshold::Number
    };

    let mut secrets = Vec::new();
    for cell in column.cells {
        let value = &text[cell.clone()];
        if values::is_secret(value, threshold) {
            secrets.push(Secret::credential(cell, values::is_plausible(value)));
        }
    }
    Some((secrets, column.end))
}

/// Reads a column of CSV and its like, or of Markdown. `before` is the text before `name`.
fn table_column(text: &str, before: &str, name: Range<usize>) -> Option<Column> {
    let before_name = before.rsplit('\n').next()?;
    let (after_name, _) = window(text, name.end, MAX_HEADER_LENGTH).split_once('\n')?;
    let mut row_start = name.end + after_name.len() + 1;
    let header = text[name.start - before_name.len()..row_start].trim_end();
    let separator = header.chars().find(|c| SEPARATORS.contains(c))?;
    if !is_header(header, separator) {
        return None;
    }

    let column_count = header.split(separator).count();
    let column_index = before_name.matches(separator).count();
    let mut cells = Vec::new();
    for row in text[row_start..].split_inclusive('\n') {
        let fields = split_row(row, separator);
        if fields.len() != column_count {
            break;
        }
        let field = &fields[column_index];
        cells.push(trim_quotes(
            text,
            row_start + field.start..row_start + field.end,
        ));
        row_start += row.len();
    }
    Some(Column {
        cells,
        end: row_start,
    })
}

fn is_header(line: &str, separator: char) -> bool {
    let is_in_label =
        |c: char| c.is_alphanumeric() || "_- \"\u{feff}".contains(c) || c == separator;
    // A list of arguments is indented, or has spaces between them.
    let is_arguments =
        line.starts_with([' ', '\t']) || line.contains(", ") || line.ends_with([',', ';']);
    let is_condition = separator == '|' && line.contains("||");
    !is_arguments && !is_condition && line.chars().all(is_in_label)
}

/// Splits `row` into fields. A separator inside double quotes is text.
fn split_row(row: &str, separator: char) -> Vec<Range<usize>> {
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

/// Reads a column of `INSERT INTO users (name, password) VALUES ('ann', '…'), ('oli', '…')`.
fn sql_column(text: &str, before: &str, name_end: usize) -> Option<Column> {
    const KEYWORD: &str = "values";

    let (_, earlier_columns) = before.rsplit_once('(')?;
    if earlier_columns.contains(')') {
        return None;
    }
    let (later_columns, rest) = window(text, name_end, MAX_HEADER_LENGTH).split_once(')')?;
    if !rest
        .trim_start()
        .get(..KEYWORD.len())?
        .eq_ignore_ascii_case(KEYWORD)
    {
        return None;
    }

    let column_index = earlier_columns.matches(',').count();
    let spaces = rest.len() - rest.trim_start().len();
    let mut at = name_end + later_columns.len() + ")".len() + spaces + KEYWORD.len();
    let mut cells = Vec::new();
    let mut depth = 0;
    let mut index = 0;
    while let Some(byte) = text.as_bytes().get(at) {
        match byte {
            b'(' if depth == 0 => {
                depth = 1;
                index = 0;
            }
            _ if depth == 0 && (byte.is_ascii_whitespace() || *byte == b',') => {}
            _ if depth == 0 => break,
            b'(' => depth += 1,
            b')' => depth -= 1,
            b',' if depth == 1 => index += 1,
            b'\'' | b'"' => {
                let Some(string) = quoted_string(text, at) else {
                    break;
                };
                if index == column_index {
                    cells.push(string.value);
                }
                at = string.end - 1;
            }
            _ => {}
        }
        at += 1;
    }
    Some(Column { cells, end: at })
}
