//! The one write to the work tree: lines that a person has asked to have replaced.

use std::io::Write;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::decoding::Encodings;
use super::reader::{Declared, from_work_tree};
use super::snapshot::LARGEST_COPY;
use super::{FileReader, FileText, LineMap, Texts};
use crate::encoding::{self, Decoded, Encoding};
use crate::git::Repo;
use crate::model::{Change, ChangeInfo, Head, Place, Side, UserError};
use crate::redact::PLACEHOLDER;

#[derive(Clone, Debug, PartialEq)]
pub struct Rewrite {
    root: PathBuf,
    path: String,
    /// The version of the file that `lines` are counted in. It may have been edited elsewhere
    /// since.
    known: Arc<str>,
    lines: Range<u32>,
    code: String,
    /// The one in which the file was reviewed, unless that was UTF-8.
    encoding: Option<&'static Encoding>,
}

impl Rewrite {
    pub fn of(change: &Change, place: &Place, code: &str) -> Result<Self, UserError> {
        if code.contains(PLACEHOLDER) {
            return Err(UserError::new(
                "the suggestion has a hidden secret in it",
                "make the edit by hand",
            ));
        }
        let root = work_tree_of(&change.info)?;
        let file = change
            .files
            .iter()
            .rfind(|file| file.path == place.path && place.side == Side::New);
        let known = file.and_then(|file| Texts::open(&change.info).read(file, Side::New));
        let known = known.ok_or_else(|| {
            UserError::new(
                format!("{} cannot be read whole", place.path),
                "edit it by hand",
            )
        })?;
        let encoding = file
            .and_then(|file| Encodings::of(file))
            .map(|encodings| encodings.new);
        Ok(Self {
            root,
            path: place.path.clone(),
            known: known.text,
            lines: place.lines(),
            code: code.into(),
            encoding,
        })
    }

    /// Returns what undoes it.
    pub fn perform(&self) -> Result<Self, UserError> {
        let Self {
            root,
            path,
            known,
            lines,
            code,
            ..
        } = self;
        let (byte_order_mark, Decoded { text, encoding, .. }) = self.read()?;
        let map = LineMap::new(known, &text);
        let text = FileText::new(text);
        let is_suggested = |line: &str| {
            !line.trim().is_empty() && code.lines().any(|own| own.trim() == line.trim())
        };
        if map
            .around(lines)
            .any(|edit| text.lines(&edit.after).any(is_suggested))
        {
            return Err(UserError::new(
                format!("{path} has that already"),
                "review the new revision first",
            ));
        }
        let lines = Some(map.follow(lines)).filter(|_| map.leaves(lines));
        let (lines, new) = lines
            .and_then(|lines| {
                Some((
                    lines.clone(),
                    text.replacing(lines.start, lines.end - 1, code)?,
                ))
            })
            .ok_or_else(|| {
                UserError::new(
                    format!("those lines of {path} have changed"),
                    "review the new revision first",
                )
            })?;
        let bytes = encoding::encode(&new, encoding).ok_or_else(|| {
            let problem = format!(
                "the suggestion has a character that {}, the encoding of {path}, lacks",
                encoding.name()
            );
            UserError::new(problem, "make the edit by hand")
        })?;
        replace(&root.join(path), &[byte_order_mark, bytes].concat()).map_err(|error| {
            UserError::new(
                format!("cannot write {path}: {error}"),
                "check its permissions",
            )
        })?;
        Ok(Self {
            known: new.into(),
            code: text.lines(&lines).flat_map(|line| [line, "\n"]).collect(),
            lines: lines.start..lines.start + code.lines().count().max(1) as u32,
            encoding: Some(encoding),
            ..self.clone()
        })
    }

    /// The file's byte order mark, if its text leaves that out, and the text. It refuses a file
    /// that could not be written back with the same bytes.
    fn read(&self) -> Result<(Vec<u8>, Decoded), UserError> {
        let refusal =
            |problem: &str| UserError::new(format!("{} {problem}", self.path), "edit it by hand");
        let is_inside = Path::new(&self.path)
            .components()
            .all(|part| matches!(part, Component::Normal(_)));
        let bytes = if is_inside {
            from_work_tree(&self.root, &self.path, LARGEST_COPY)
        } else {
            None
        };
        let bytes =
            bytes.ok_or_else(|| refusal("is no plain file of up to 2 MB in the work tree"))?;
        let reader = FileReader::new(&Repo::discover(&self.root)?, None);
        let decoded = match (reader.declared(&self.path)?, self.encoding) {
            (Declared::Unknown, _) => {
                return Err(refusal("has a working-tree-encoding that is not supported"));
            }
            (Declared::Known(declared), _) => encoding::decode_as(&bytes, declared),
            (Declared::Nothing, Some(reviewed))
                if bytes.is_ascii() && reviewed.is_ascii_compatible() =>
            {
                encoding::decode_as(&bytes, reviewed)
            }
            (Declared::Nothing, reviewed) => encoding::decode(&bytes, reviewed),
        };
        let (mark, rest) = bytes.split_at(if encoding::has_utf16_mark(&bytes) {
            2
        } else {
            0
        });
        if !decoded.is_exact
            || encoding::encode(&decoded.text, decoded.encoding).as_deref() != Some(rest)
        {
            return Err(refusal(&format!(
                "has bytes that would change if it were saved as {}",
                decoded.encoding.name()
            )));
        }
        Ok((mark.to_vec(), decoded))
    }
}

/// Its root, if it has the change checked out.
fn work_tree_of(info: &ChangeInfo) -> Result<PathBuf, UserError> {
    let repo = info
        .root
        .as_deref()
        .and_then(|root| Repo::discover(root).ok());
    let has_it = |repo: &Repo| match &info.head {
        Head::Patch => false,
        Head::Commit(id) => repo.merge_base("HEAD", std::slice::from_ref(id)).as_ref() == Some(id),
        Head::Index | Head::WorkTree => {
            repo.branches().current.as_deref() == info.series.strip_prefix("branch ")
        }
    };
    let root = repo
        .filter(has_it)
        .and_then(|repo| repo.work_tree?.canonicalize().ok());
    root.ok_or_else(|| {
        UserError::new(
            "the work tree is not this change",
            "check out its branch, and open it from there",
        )
    })
}

/// In one step, so that a full disk leaves the file as it was.
fn replace(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    draft.write_all(bytes)?;
    draft
        .as_file()
        .set_permissions(path.metadata()?.permissions())?;
    Ok(draft.persist(path).map(drop)?)
}
