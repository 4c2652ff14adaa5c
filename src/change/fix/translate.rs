//! Turns an edit of the agent's copy into the new bytes of the real file.

use std::collections::HashSet;

use super::lines::{Lines, diff, follow, without_ending};
use super::merge::{Conflict, merge};
use super::secrets::{RedactedEdit, SecretProblem};
use crate::change::notebook::{self, CellText};
use crate::change::snapshot::belongs_in_snapshot;
use crate::change::work_tree::EditableText;
use crate::encoding::{self, Encoding};
use crate::model::{FileEdit, UserError, is_notebook_path};
use crate::redact::{PLACEHOLDER, Redactor};

/// Starts the line that stands for the beginning of a cell. No text file has this character.
const CELL_START: &str = "\0";

/// Why an edit cannot be carried over to a file.
pub enum Refusal {
    /// The file has changed where the edit is: at this line, if one can be named.
    Changed(Option<usize>),
    Other(UserError),
}

impl Refusal {
    pub fn into_error(self, path: &str) -> UserError {
        let place = match self {
            Self::Other(error) => return error,
            Self::Changed(Some(line)) => format!("{path}:{line}"),
            Self::Changed(None) => path.to_owned(),
        };
        UserError::new(
            format!("{place} has changed since the patch was made"),
            "leave those hunks out, or review the change and fix it again",
        )
    }
}

impl From<UserError> for Refusal {
    fn from(error: UserError) -> Self {
        Self::Other(error)
    }
}

/// Refuses an edit that no real file may get, whatever it holds now.
pub fn check_edit(edit: &FileEdit) -> Result<(), UserError> {
    let path = &edit.path;
    if !belongs_in_snapshot(path) {
        return Err(UserError::new(
            format!("a patch cannot change {path}"),
            "edit that file by hand",
        ));
    }
    if edit.old.is_none()
        && edit
            .new
            .as_ref()
            .is_some_and(|new| new.contains(PLACEHOLDER))
    {
        return Err(UserError::new(
            format!("the new file {path} has {PLACEHOLDER} in place of a secret"),
            "a secret is never copied to another file, so leave it where it is or move it by hand",
        ));
    }
    Ok(())
}

/// The bytes of the real `file` after it is edited from `old` to `new`. None if it is deleted.
pub fn translate(
    path: &str,
    old: &str,
    new: Option<&str>,
    file: &EditableText,
    redactor: &Redactor,
) -> Result<Option<Vec<u8>>, Refusal> {
    let Some(new) = new else {
        return if is_unchanged(path, old, &file.text, redactor) {
            Ok(None)
        } else {
            Err(Refusal::Changed(None))
        };
    };
    let text = if is_notebook_path(path) {
        translate_notebook(path, old, new, &file.text, redactor)?
    } else {
        translate_text(path, old, new, &file.text, redactor)?
    };
    match file.encode(&text) {
        Some(bytes) => Ok(Some(bytes)),
        None => Err(missing_character(path, &text, file.encoding).into()),
    }
}

pub fn missing_character(path: &str, text: &str, encoding: &'static Encoding) -> UserError {
    let is_missing = |c: &char| encoding::encode(&c.to_string(), encoding).is_none();
    let character = match text.chars().find(is_missing) {
        Some(character) => format!("`{character}`"),
        None => "a character".into(),
    };
    UserError::new(
        format!(
            "the patch puts {character} into {path}, whose encoding {} lacks it",
            encoding.name()
        ),
        "write it as an escape sequence, or leave it out",
    )
}

fn is_unchanged(path: &str, old: &str, real: &str, redactor: &Redactor) -> bool {
    let is_same = |old: &str, real: &str| {
        let old = Lines::of(old).texts;
        as_in_copy(&old, real, &redactor.text(real)) == old
    };
    if is_notebook_path(path)
        && let Some(old) = notebook::cell_texts(old)
    {
        let copy = notebook::cell_texts(&notebook::unchanged_copy(real, redactor));
        return copy.is_some_and(|copy| join_cells(&copy) == join_cells(&old));
    }
    is_same(old, real)
}

/// The lines of `real`, each `redacted` if the copy's `old` lines have it that way.
fn as_in_copy<'a>(old: &[&str], real: &'a str, redacted: &'a str) -> Vec<&'a str> {
    let in_copy: HashSet<&str> = old.iter().copied().collect();
    let mut lines = Lines::of(real).texts;
    for (line, hidden) in lines.iter_mut().zip(Lines::of(redacted).texts) {
        if in_copy.contains(hidden) {
            *line = hidden;
        }
    }
    lines
}

fn translate_text(
    path: &str,
    old: &str,
    new: &str,
    real: &str,
    redactor: &Redactor,
) -> Result<String, Refusal> {
    let old = Lines::of(old).texts;
    let new = Lines::of(new).texts;
    let current = Lines::of(real);
    let later_edits = diff(&old, &as_in_copy(&old, real, &redactor.text(real)));
    let real_lines: Vec<Option<&str>> = (0..old.len())
        .map(|index| Some(current.texts[follow(&later_edits, index)?]))
        .collect();
    let edit = RedactedEdit {
        old: &old,
        new: &new,
        real: &real_lines,
    };
    let real_new = edit
        .real_new(redactor)
        .map_err(|problem| secret_error(path, &new, &problem))?;
    let real_new: Vec<&str> = real_new.iter().map(String::as_str).collect();
    let merged = merge(&edit.real_old(), &real_new, &current)
        .map_err(|Conflict { line }| Refusal::Changed(Some(line)))?;
    // Only a line whose secret is no longer known could have brought one.
    if merged.matches(PLACEHOLDER).count() > real.matches(PLACEHOLDER).count() {
        return Err(Refusal::Changed(None));
    }
    Ok(merged)
}

fn secret_error(path: &str, new: &[&str], problem: &SecretProblem) -> UserError {
    let (index, what) = match problem {
        SecretProblem::Uncertain(index) => (index, "it is not certain which secret belongs in"),
        SecretProblem::Exposed(index) => (index, "later reviews would not hide the secret in"),
    };
    UserError::new(
        format!("{what} `{:.80}` in {path}", new[*index].trim()),
        format!("keep the lines with {PLACEHOLDER} as they were, or make that edit by hand"),
    )
}

/// Translates the texts of the cells, and leaves the rest of the real notebook as it is.
fn translate_notebook(
    path: &str,
    old: &str,
    new: &str,
    real: &str,
    redactor: &Redactor,
) -> Result<String, Refusal> {
    let unreadable = || {
        UserError::new(
            format!("{path} could not be read as cells"),
            "keep it a valid notebook, or edit it by hand",
        )
    };
    let old = notebook::cell_texts(old).ok_or_else(unreadable)?;
    let new = notebook::cell_texts(new).ok_or_else(unreadable)?;
    let current = notebook::cell_texts(real).ok_or_else(unreadable)?;
    let old_markers = old.iter().map(|cell| &cell.marker);
    if !old_markers.eq(new.iter().map(|cell| &cell.marker)) {
        return Err(Refusal::Other(UserError::new(
            format!("the patch adds or removes cells of {path}, or changes their settings"),
            "change only the text of its cells, or edit it by hand",
        )));
    }

    let [old, new, joined] = [&old, &new, &current].map(|cells| join_cells(cells));
    let merged = match translate_text(path, &old, &new, &joined, redactor) {
        // The line is not one of the file.
        Err(Refusal::Changed(_)) => return Err(Refusal::Changed(None)),
        result => result?,
    };
    let mut texts = Vec::new();
    for (cell, merged) in current.iter().zip(merged.split(CELL_START).skip(1)) {
        let text = merged.split_once('\n').map_or("", |(_, text)| text);
        if cell.text.ends_with('\n') {
            texts.push(text.to_owned());
        } else {
            texts.push(without_ending(text).to_owned());
        }
    }
    if merged.matches(CELL_START).count() != current.len() || !merged.starts_with(CELL_START) {
        return Err(Refusal::Changed(None));
    }
    Ok(notebook::with_cell_texts(real, &texts).ok_or_else(unreadable)?)
}

/// The cells as one text, each after a line that marks its start.
fn join_cells(cells: &[CellText]) -> String {
    let mut joined = String::new();
    for cell in cells {
        joined += &format!("{CELL_START}{}\n{}", cell.kind, cell.text);
        if !joined.ends_with('\n') {
            joined.push('\n');
        }
    }
    joined
}
