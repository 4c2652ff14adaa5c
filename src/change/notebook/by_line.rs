//! Shows a notebook that cannot be read as cells: one that is not valid, or of which a patch has
//! only some lines.
//!
//! One line does not tell whether it is code or output, so every line stays, under its own number.
//! Only images are taken out. Strings are unescaped, so that code can be quoted as it reads, and so
//! that the secrets in it are recognised.

use std::borrow::Cow;

use super::images::{images_in, without_images};
use crate::model::{Concern, FileDiff, LineKind, Notebook};

/// Rewrites the hunks that git has made of a notebook.
pub fn read_by_line(file: &mut FileDiff, concern: Option<Concern>) {
    let mut has_new_outputs = false;
    for hunk in &mut file.hunks {
        let mut body = String::new();
        let mut copied_up_to = 0;
        for line in hunk.lines() {
            if line.kind == LineKind::Added && images_in(line.text).next().is_some() {
                has_new_outputs = true;
            }
            body.push_str(&hunk.body[copied_up_to..line.offset]);
            body.push_str(&readable_line(line.text));
            copied_up_to = line.offset + line.text.len();
        }
        body.push_str(&hunk.body[copied_up_to..]);
        hunk.body = body.into();
    }
    file.notebook = Some(Notebook {
        is_read_by_line: true,
        has_new_outputs,
        concern,
        ..Notebook::default()
    });
}

pub fn readable_lines(json: &str) -> String {
    let lines: Vec<Cow<str>> = json.split('\n').map(readable_line).collect();
    lines.join("\n")
}

fn readable_line(line: &str) -> Cow<'_, str> {
    let line = without_images(line);
    let element = line.trim().trim_end_matches(',');
    if let Ok(text) = serde_json::from_str::<String>(element) {
        let text = text.strip_suffix('\n').unwrap_or(&text);
        return text.replace('\n', "\\n").into();
    }
    if line.contains("\\\"") {
        return line.replace("\\\"", "\"").into();
    }
    line
}
