//! Applies a suggestion to the work tree, when a person asks for that.
//!
//! It refuses whenever it is not sure that it would replace exactly the lines that were
//! reviewed.

use std::io::Write;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::limits::{MAX_COPY_SIZE, size_limit};
use super::notebook;
use super::text::file_text::FileText;
use super::text::line_map::LineMap;
use super::text::reader::{FileReader, read_from_work_tree};
use super::text::versions::ChangedFileReader;
use super::work_tree::{EditableText, reviewed_encoding, work_tree_of};
use crate::encoding::Encoding;
use crate::git::Repo;
use crate::model::{Change, Place, Side, UserError, is_notebook_path};
use crate::redact::PLACEHOLDER;

/// The replacement of some lines of one file with `code`.
#[derive(Clone, Debug, PartialEq)]
pub struct Rewrite {
    root: PathBuf,
    path: String,
    /// The version of the file that `lines` are counted in. It may have been edited elsewhere
    /// since.
    known_text: Arc<str>,
    lines: Range<u32>,
    code: String,
    /// The encoding in which the file was reviewed, unless that was UTF-8.
    encoding: Option<&'static Encoding>,
}

impl Rewrite {
    pub fn of(change: &Change, place: &Place, code: &str) -> Result<Self, UserError> {
        if code.contains(PLACEHOLDER) {
            return Err(UserError::new(
                format!(
                    "the suggestion for {} contains {PLACEHOLDER} in place of a secret",
                    place.path
                ),
                "make the edit by hand",
            ));
        }
        let root = work_tree_of(&change.info)?;
        let file = change
            .files
            .iter()
            .rfind(|file| file.path == place.path && place.side == Side::New);
        let cell = file.and_then(|file| file.cell_at(Side::New, place.line_start));
        if is_notebook_path(&place.path) && cell.is_none() {
            return Err(UserError::new(
                format!("{} could not be read as cells", place.path),
                "edit it by hand",
            ));
        }
        let known_text =
            file.and_then(|file| ChangedFileReader::open(&change.info).read(file, Side::New));
        let known_text = known_text.ok_or_else(|| {
            UserError::new(
                format!("cannot read the reviewed version of {}", place.path),
                "edit it by hand",
            )
        })?;
        let encoding = reviewed_encoding(change, &place.path);
        Ok(Self {
            root,
            path: place.path.clone(),
            known_text: known_text.text,
            lines: place.lines(),
            code: code.into(),
            encoding,
        })
    }

    /// Writes the file, and returns the rewrite that undoes this one.
    pub fn apply(&self) -> Result<Self, UserError> {
        let Self {
            root,
            path,
            known_text,
            lines,
            code,
            ..
        } = self;
        let stored = self.read()?;
        let encoding = stored.encoding;
        let text = FileText::new(self.as_reviewed(&stored.text));
        let map = LineMap::new(known_text, &text.text);
        if self.is_already_applied(&map, &text) {
            return Err(UserError::new(
                format!("{path} already has the suggested code"),
                "review it again first",
            ));
        }

        let lines_changed = || {
            UserError::new(
                format!("those lines of {path} have changed"),
                "review it again first",
            )
        };
        if !map.leaves_unchanged(lines) {
            return Err(lines_changed());
        }
        let lines = map.follow(lines);
        let new_text = if is_notebook_path(path) {
            notebook::replace_lines(&stored.text, &lines, code)
        } else {
            text.replacing(lines.start, lines.end - 1, code)
        };
        let new_text = new_text.ok_or_else(lines_changed)?;

        let Some(bytes) = stored.encode(&new_text) else {
            let problem = format!(
                "the suggestion has a character that {}, the encoding of {path}, lacks",
                encoding.name()
            );
            return Err(UserError::new(problem, "make the edit by hand"));
        };
        replace_file(&root.join(path), &bytes).map_err(|error| {
            UserError::new(
                format!("cannot write {path}: {error}"),
                "check its permissions",
            )
        })?;
        Ok(Self {
            known_text: self.as_reviewed(&new_text).into(),
            code: text.lines(&lines).flat_map(|line| [line, "\n"]).collect(),
            lines: lines.start..lines.start + code.lines().count().max(1) as u32,
            encoding: Some(encoding),
            ..self.clone()
        })
    }

    /// The file's `text` in the form that lines are counted in.
    fn as_reviewed(&self, text: &str) -> String {
        if is_notebook_path(&self.path) {
            notebook::readable_text(text)
        } else {
            text.to_owned()
        }
    }

    /// Whether an edit since the review has put a line of the suggestion at or next to its place.
    fn is_already_applied(&self, map: &LineMap, text: &FileText) -> bool {
        let is_suggested = |line: &str| {
            let line = line.trim();
            !line.is_empty() && self.code.lines().any(|suggested| suggested.trim() == line)
        };
        map.edits_around(&self.lines)
            .any(|edit| text.lines(&edit.after).any(is_suggested))
    }

    fn read(&self) -> Result<EditableText, UserError> {
        let refusal =
            |problem: &str| UserError::new(format!("{} {problem}", self.path), "edit it by hand");
        let is_inside = Path::new(&self.path)
            .components()
            .all(|part| matches!(part, Component::Normal(_)));
        let bytes = if is_inside {
            read_from_work_tree(
                &self.root,
                &self.path,
                size_limit(&self.path, MAX_COPY_SIZE),
            )
        } else {
            None
        };
        let bytes = bytes
            .ok_or_else(|| refusal("is missing, is not a regular file, or is larger than 2 MB"))?;
        let reader = FileReader::new(&Repo::discover(&self.root)?, None);
        let declared = reader.declared_encoding(&self.path)?;
        EditableText::decode(&self.path, &bytes, declared, self.encoding)
    }
}

/// Replaces the file in one step, so that a full disk leaves it as it was.
fn replace_file(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let mut temp_file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    temp_file.write_all(bytes)?;
    let permissions = path.metadata()?.permissions();
    temp_file.as_file().set_permissions(permissions)?;
    temp_file.persist(path)?;
    Ok(())
}
