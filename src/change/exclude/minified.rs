//! Recognises files that a minifier has written. In doubt, a file is not minified, and is reviewed.
//!
//! A long line alone shows nothing, since people paste data into source. Nor does a name such as
//! `app.min.js`. Nearly all of the file must be long lines of dense code.

use crate::change::text::file_text::FileText;
use crate::model::{FileDiff, FileStatus, Hunk, Side};

/// Some minifiers break their lines at about 500 bytes.
const LONG_LINE: usize = 400;
/// A smaller file costs little to review.
const MIN_CODE_SIZE: usize = 2_000;
/// Settings and fixtures are often JSON on one line, so data must be much larger.
const MIN_DATA_SIZE: usize = 20_000;

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Code,
    Data,
}

/// Whether `file` is minified both before and after the change. Source that the change minifies is
/// still reviewed, or it could escape review that way. `read` gives a whole version.
pub fn is_minified(file: &FileDiff, read: impl Fn(Side) -> Option<FileText>) -> bool {
    let Some(format) = format_of(&file.path) else {
        return false;
    };
    let mut lines = file.text_hunks().flat_map(Hunk::lines);
    if !lines.any(|line| line.text.len() >= LONG_LINE) {
        return false;
    }
    let sides: &[Side] = match file.status {
        FileStatus::Added if file.old_path.is_none() => &[Side::New],
        FileStatus::Deleted => &[Side::Old],
        _ => &[Side::Old, Side::New],
    };
    let has_min_name = file.path.contains(".min.") || file.path.contains("-min.");
    sides.iter().all(|side| match read(*side) {
        Some(whole) => is_minified_text(&whole.text, format, has_min_name),
        // A patch shows only some lines, and those around them may be ordinary source.
        None => {
            let starts_at_top = file.text_hunks().any(|hunk| hunk.range(*side).start == 1);
            (starts_at_top || has_min_name)
                && is_minified_text(&shown_text(file, *side), format, has_min_name)
        }
    })
}

fn format_of(path: &str) -> Option<Format> {
    match path.rsplit_once('.')?.1.to_lowercase().as_str() {
        "js" | "mjs" | "cjs" | "css" => Some(Format::Code),
        "json" | "map" => Some(Format::Data),
        _ => None,
    }
}

fn shown_text(file: &FileDiff, side: Side) -> String {
    let lines = file.text_hunks().flat_map(Hunk::lines);
    lines
        .filter(|line| line.number(side).is_some())
        .flat_map(|line| [line.text, "\n"])
        .collect()
}

fn is_minified_text(text: &str, format: Format, has_min_name: bool) -> bool {
    if format == Format::Data {
        return text.len() >= MIN_DATA_SIZE && !text.trim().contains('\n');
    }
    let mut long_lines = 0;
    let mut long_bytes = 0;
    let mut short_bytes = 0;
    let mut punctuation = 0;
    let mut spaces = 0;
    let mut typed_lines = 0;
    let mut is_in_comment = false;
    for line in text.lines() {
        let start = line.trim_start();
        // A licence or a source map says nothing about the code.
        if is_in_comment || start.starts_with("/*") {
            let end = line.split_once("*/");
            is_in_comment = end.is_none();
            if end.is_none_or(|(_, rest)| rest.trim().is_empty()) {
                continue;
            }
        } else if start.starts_with("//") {
            continue;
        }
        if line.len() >= LONG_LINE {
            long_lines += 1;
            long_bytes += line.len();
            punctuation += line.matches([';', '(', '{']).count();
            spaces += line.matches(' ').count();
        } else {
            short_bytes += line.len();
            typed_lines += usize::from(looks_typed(line));
        }
    }
    let is_dense = 200 * punctuation >= long_bytes && 8 * spaces <= long_bytes;
    if long_bytes < MIN_CODE_SIZE || !is_dense {
        return false;
    }
    // A bundle keeps the line breaks of its template strings, which look typed. It also has many
    // long lines, where source with something pasted in has few.
    let allowed_typed_lines = if has_min_name {
        usize::MAX
    } else {
        long_lines / 3
    };
    long_bytes >= 4 * short_bytes && typed_lines <= allowed_typed_lines
}

/// Whether a line has the white space that people type and minifiers take out.
fn looks_typed(line: &str) -> bool {
    // The inside of a comment that has begun at the end of a long line.
    if line.starts_with(" * ") {
        return false;
    }
    let is_indented = line.starts_with([' ', '\t']) && !line.trim().is_empty();
    let spaced = [" = ", " {", ", ", " => ", " from "];
    is_indented || spaced.iter().any(|text| line.contains(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code(statements: usize) -> String {
        "function a(b){return b&&c(b,1)};".repeat(statements)
    }

    fn is_minified_code(text: &str) -> bool {
        is_minified_text(text, Format::Code, false)
    }

    #[test]
    fn a_bundle_is_minified_whatever_comments_it_keeps() {
        let licence = " * Permission is granted, free of charge\n".repeat(200);
        let text = format!(
            "/*!\n{licence} */\n{}\n//# sourceMappingURL=a.map\n",
            code(99)
        );
        assert!(is_minified_code(&text));
        assert!(is_minified_code(&format!("/*! v1 */{}", code(99))));
    }

    #[test]
    fn source_with_one_long_line_is_not_minified() {
        let source = "export function pay(total) {\n  return charge(total);\n}\n";
        assert!(!is_minified_code(&format!("{}\n{source}", code(9_000))));
    }

    #[test]
    fn a_long_string_or_table_is_not_minified() {
        assert!(!is_minified_code(&format!("x='{}';", "QUJD".repeat(9_000))));
        assert!(!is_minified_code(&format!("x=[{}];", "1,".repeat(9_000))));
    }

    #[test]
    fn a_name_alone_makes_nothing_minified() {
        let source = "if (paid) {\n  ship();\n}\n".repeat(500);
        assert!(!is_minified_text(&source, Format::Code, true));
    }

    #[test]
    fn a_small_file_is_not_minified() {
        assert!(!is_minified_code(&code(20)));
        assert!(!is_minified_text(&"[1],".repeat(900), Format::Data, false));
    }
}
