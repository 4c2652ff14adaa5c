//! The one write to the work tree: lines that a person has asked to have replaced.

use std::io::Write;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::{FileText, LineMap, Texts, from_work_tree};
use crate::contract::{Change, ChangeInfo, Head, Place, Side, UserError};
use crate::git::Repo;
use crate::redact::PLACEHOLDER;

#[derive(Clone, Debug, PartialEq)]
pub struct Rewrite {
    root: PathBuf,
    path: String,
    /// The version of the file that `lines` are counted in. It may have been edited elsewhere since.
    known: Arc<str>,
    lines: Range<u32>,
    code: String,
}

impl Rewrite {
    pub fn of(change: &Change, place: &Place, code: &str) -> Result<Self, UserError> {
        if code.contains(PLACEHOLDER) {
            return Err(UserError::new("the suggestion has a hidden secret in it", "make the edit by hand"));
        }
        let root = work_tree_of(&change.info)?;
        let file = change.files.iter().rfind(|file| file.path == place.path && place.side == Side::New);
        let known = file.and_then(|file| Texts::open(&change.info).read(file, Side::New));
        let known =
            known.ok_or_else(|| UserError::new(format!("{} cannot be read whole", place.path), "edit it by hand"))?;
        Ok(Self { root, path: place.path.clone(), known: known.text, lines: place.lines(), code: code.into() })
    }

    /// Returns what undoes it.
    pub fn perform(&self) -> Result<Self, UserError> {
        let Self { root, path, known, lines, code } = self;
        let is_inside = Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
        let text = from_work_tree(root, path).filter(|_| is_inside).and_then(|bytes| String::from_utf8(bytes).ok());
        let text = text.ok_or_else(|| {
            UserError::new(format!("{path} is no plain UTF-8 file of up to 2 MB in the work tree"), "edit it by hand")
        })?;
        let (map, text) = (LineMap::new(known, &text), FileText::new(text));
        let is_suggested = |line: &str| !line.trim().is_empty() && code.lines().any(|own| own.trim() == line.trim());
        if map.around(lines).any(|edit| text.lines(&edit.after).any(is_suggested)) {
            return Err(UserError::new(format!("{path} has that already"), "review the new revision first"));
        }
        let lines = Some(map.follow(lines)).filter(|_| map.leaves(lines));
        let (lines, new) = lines
            .and_then(|lines| Some((lines.clone(), text.replacing(lines.start, lines.end - 1, code)?)))
            .ok_or_else(|| {
                UserError::new(format!("those lines of {path} have changed"), "review the new revision first")
            })?;
        replace(&root.join(path), &new)
            .map_err(|error| UserError::new(format!("cannot write {path}: {error}"), "check its permissions"))?;
        Ok(Self {
            known: new.into(),
            code: text.lines(&lines).flat_map(|line| [line, "\n"]).collect(),
            lines: lines.start..lines.start + code.lines().count().max(1) as u32,
            ..self.clone()
        })
    }
}

/// Its root, if it has the change checked out.
fn work_tree_of(info: &ChangeInfo) -> Result<PathBuf, UserError> {
    let repo = info.root.as_deref().and_then(|root| Repo::discover(root).ok());
    let has_it = |repo: &Repo| match &info.head {
        Head::Patch => false,
        Head::Commit(id) => repo.merge_base("HEAD", std::slice::from_ref(id)).as_ref() == Some(id),
        Head::Index | Head::WorkTree => repo.branches().current.as_deref() == info.series.strip_prefix("branch "),
    };
    let root = repo.filter(has_it).and_then(|repo| repo.work_tree?.canonicalize().ok());
    root.ok_or_else(|| {
        UserError::new("the work tree is not this change", "check out its branch, and open it from there")
    })
}

/// In one step, so that a full disk leaves the file as it was.
fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().set_permissions(path.metadata()?.permissions())?;
    Ok(draft.persist(path).map(drop)?)
}
