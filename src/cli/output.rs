//! Writes to the standard streams, without panicking if they are closed, and lays out tables.

use std::io::{ErrorKind, IsTerminal, Write};

use crate::model::{UserError, printable};

pub fn is_terminal() -> bool {
    std::io::stdout().is_terminal()
}

pub fn is_coloured() -> bool {
    is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Prints to stdout. A closed pipe, as with `| head`, is not an error.
pub fn print(text: &str) -> Result<(), UserError> {
    print_bytes(text.as_bytes())
}

/// Prints a patch. A pipe gets its exact bytes, and a terminal no control character.
pub fn print_patch(patch: &[u8]) -> Result<(), UserError> {
    if is_terminal() {
        return print(&printable(&String::from_utf8_lossy(patch)));
    }
    print_bytes(patch)
}

fn print_bytes(bytes: &[u8]) -> Result<(), UserError> {
    let mut stdout = std::io::stdout().lock();
    let written = stdout.write_all(bytes).and_then(|()| stdout.flush());
    match written {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(UserError::system(
            "cannot write to stdout",
            error,
            "check the file or program that it is redirected to",
        )),
        _ => Ok(()),
    }
}

/// Prints a line to stderr.
pub fn print_stderr(line: &str) {
    // If stderr cannot be written, there is nowhere left to report that.
    let _ = writeln!(std::io::stderr(), "{line}");
}

/// Lays out `rows` under the names of their columns.
pub fn table<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> String {
    let mut all_rows = vec![header.map(String::from)];
    all_rows.extend(rows);
    align_columns(&all_rows)
}

/// Pads each cell to the width of its column.
pub fn align_columns<Row: AsRef<[String]>>(rows: &[Row]) -> String {
    let mut widths: Vec<usize> = Vec::new();
    for row in rows {
        let cells = row.as_ref();
        widths.resize(widths.len().max(cells.len()), 0);
        for (width, cell) in widths.iter_mut().zip(cells) {
            *width = cell.chars().count().max(*width);
        }
    }
    let mut text = String::new();
    for row in rows {
        let mut line = String::new();
        for (cell, width) in row.as_ref().iter().zip(&widths) {
            line += &format!("{cell:width$}  ");
        }
        text += &printable(line.trim_end());
        text.push('\n');
    }
    text
}
