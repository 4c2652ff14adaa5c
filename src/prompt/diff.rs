//! The diff as a prompt shows it. Every line has its numbers, so a model need not count to cite it.

use super::PromptInput;
use crate::model::{FileDiff, Hunk};

/// Tells a model how to read [`numbered_diff`].
pub const DIFF_LEGEND: &str = "Lines have their new numbers, and deleted ones their old.";

pub fn numbered_diff(input: &PromptInput) -> String {
    let mut lines = Vec::new();
    let mut last_file: Option<&FileDiff> = None;
    for (file, hunk) in input.hunks() {
        if last_file.is_none_or(|last| !std::ptr::eq(last, file)) {
            lines.push(format!("file {}", file_heading(file)));
            last_file = Some(file);
        }
        push_hunk(&mut lines, hunk);
    }
    lines.join("\n")
}

fn push_hunk(lines: &mut Vec<String>, hunk: &Hunk) {
    let heading = format!("hunk {} {}", hunk.id, hunk.heading);
    lines.push(heading.trim_end().to_owned());

    if hunk.is_file_hunk() {
        let sentence: String = hunk.lines().map(|line| line.text.trim()).collect();
        lines.push(format!("0  {sentence}"));
        return;
    }
    for line in hunk.lines() {
        let number = line.new.or(line.old).unwrap_or_default();
        let text = line.text.trim_end_matches('\r');
        lines.push(format!("{number} {}{text}", line.kind.marker()));
    }
}

/// The path of a file, and what has happened to it.
pub fn file_heading(file: &FileDiff) -> String {
    let mut details = file.status.to_string();
    if let Some(old_path) = &file.old_path {
        details += &format!(" from {}", one_line_path(old_path));
    }
    if let Some(mode) = &file.mode {
        details += &format!(", {mode}");
    }
    if let Some(encoding) = &file.encoding {
        details += &format!(", read as {encoding}");
    }
    if let Some(notebook) = &file.notebook {
        details += &format!(", {}", notebook.description());
    }
    format!("{} ({details})", one_line_path(&file.path))
}

/// Escapes newlines in a path, which could otherwise fake the next line of a list.
pub fn one_line_path(path: &str) -> String {
    path.replace('\n', "\\n")
}
