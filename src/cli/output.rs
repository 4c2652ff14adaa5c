//! Writing to the standard streams.

use std::io::{ErrorKind, IsTerminal, Write};

use crate::model::{UserError, printable};

pub fn is_terminal() -> bool {
    std::io::stdout().is_terminal()
}

pub fn is_coloured() -> bool {
    is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// A reader that has had enough, such as `head`, is no error.
pub fn print(text: &str) -> Result<(), UserError> {
    let mut stdout = std::io::stdout().lock();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(UserError::new(
            format!("cannot write the output: {error}"),
            "check where it is redirected",
        )),
        _ => Ok(()),
    }
}

/// A line on stderr.
pub fn remark(line: &str) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

/// Rows in columns, the first row being their names.
pub fn table<Row: AsRef<[String]>>(rows: &[Row]) -> String {
    let width = |column| {
        rows.iter()
            .filter_map(|row| row.as_ref().get(column))
            .map(|cell: &String| cell.chars().count())
            .max()
    };
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let line = |row: &Row| {
        let cells: String = row
            .as_ref()
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell:width$}  "))
            .collect();
        format!("{}\n", printable(cells.trim_end()))
    };
    rows.iter().map(line).collect()
}
