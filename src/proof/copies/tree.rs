//! The files of one revision, in memory. Paths start at the root of the repository, which is "".

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use crate::change::FileText;
use crate::encoding::{self, UTF_8};
use crate::model::{FileEdit, Place, Side, is_notebook_path};

pub type Files = BTreeMap<String, Entry>;

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    File {
        bytes: Arc<[u8]>,
        is_executable: bool,
    },
    Link(PathBuf),
}

impl Entry {
    pub fn file(bytes: impl AsRef<[u8]>, is_executable: bool) -> Self {
        Self::File {
            bytes: bytes.as_ref().into(),
            is_executable,
        }
    }

    /// None for a link or a binary file.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        let Self::File { bytes, .. } = self else {
            return None;
        };
        if encoding::is_binary(bytes) {
            return None;
        }
        match str::from_utf8(bytes) {
            Ok(text) => Some(text.into()),
            Err(_) => Some(encoding::decode(bytes, None).text.into()),
        }
    }

    /// The same file with another text. It keeps its mode, and its encoding if the text fits that.
    pub fn with_text(&self, text: &str) -> Self {
        let Self::File {
            bytes,
            is_executable,
        } = self
        else {
            return Self::file(text, false);
        };
        let old_encoding = match str::from_utf8(bytes) {
            Ok(_) => UTF_8,
            Err(_) => encoding::decode(bytes, None).encoding,
        };
        let encoded = if encoding::has_utf16_bom(bytes) {
            encoding::encode(&format!("\u{feff}{text}"), old_encoding)
        } else {
            encoding::encode(text, old_encoding)
        };
        Self::file(
            encoded.as_deref().unwrap_or(text.as_bytes()),
            *is_executable,
        )
    }
}

#[derive(Clone, Debug, Default)]
pub struct Tree {
    pub files: Files,
    /// The revision's files that no copy has, such as keys.
    pub left_out: BTreeSet<String>,
    /// The files that have a placeholder for a secret.
    pub redacted: BTreeSet<String>,
}

impl Tree {
    #[cfg(any(test, fuzzing))]
    pub fn of(files: &[(&str, &str)]) -> Self {
        let files = files.iter();
        let files = files.map(|(path, text)| ((*path).to_owned(), Entry::file(text, false)));
        Self {
            files: files.collect(),
            ..Self::default()
        }
    }

    pub fn has(&self, path: &str) -> bool {
        self.files.contains_key(path)
    }

    pub fn text(&self, path: &str) -> Option<Cow<'_, str>> {
        self.files.get(path)?.text()
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    /// The files in `folder`, at any depth.
    pub fn paths_in(&self, folder: &str) -> impl Iterator<Item = &str> + use<'_> {
        let prefix = join(folder, "");
        let later = self.files.range(prefix.clone()..);
        later
            .map(|(path, _)| path.as_str())
            .take_while(move |path| path.starts_with(&prefix))
    }

    pub fn has_folder(&self, folder: &str) -> bool {
        self.paths_in(folder).next().is_some()
    }

    /// Whether a new file can be put at `path` without replacing or entering another.
    pub fn has_room_for(&self, path: &str) -> bool {
        let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        !self.has(path) && !self.has_folder(path) && !folders.any(|folder| self.has(folder))
    }

    /// The folders that have a file with one of these names.
    pub fn folders_with(&self, names: &[&str]) -> BTreeSet<String> {
        let paths = self.paths().filter(|path| names.contains(&file_name(path)));
        paths.map(|path| parent(path).to_owned()).collect()
    }

    /// Applies the edits of a patch, or says why it cannot.
    pub fn apply<'a>(
        &mut self,
        edits: impl Iterator<Item = &'a FileEdit> + Clone,
    ) -> Result<(), String> {
        for edit in edits.clone() {
            if edit.new.is_none() {
                self.files.remove(&edit.path);
            }
        }
        for FileEdit { path, new, .. } in edits {
            let Some(text) = new else { continue };
            let entry = match self.files.get(path) {
                Some(old) => old.with_text(text),
                None if is_plain_path(path) && self.has_room_for(path) => Entry::file(text, false),
                None => return Err(format!("the patch cannot have a file at {path}")),
            };
            self.files.insert(path.clone(), entry);
        }
        Ok(())
    }

    /// The tree with `code` in place of some lines. None if it has no such lines.
    pub fn replacing(&self, place: &Place, code: &str) -> Option<Self> {
        if place.side != Side::New || is_notebook_path(&place.path) {
            return None;
        }
        let old = self.files.get(&place.path)?;
        let text = FileText::new(old.text()?.into_owned());
        let new = old.with_text(&text.replacing(place.line_start, place.line_end, code)?);
        let mut tree = self.clone();
        tree.files.insert(place.path.clone(), new);
        Some(tree)
    }
}

/// Whether `path` is relative, has one spelling, and stays out of git's own folder.
pub fn is_plain_path(path: &str) -> bool {
    path.split('/').all(|part| {
        !matches!(part, "" | "." | "..")
            && !part.eq_ignore_ascii_case(".git")
            && !part.contains('\0')
    })
}

pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn join(folder: &str, path: &str) -> String {
    if folder.is_empty() {
        path.to_owned()
    } else {
        format!("{folder}/{path}")
    }
}

pub fn is_inside(path: &str, folder: &str) -> bool {
    let rest = path.strip_prefix(folder);
    folder.is_empty() || rest.is_some_and(|rest| rest.starts_with('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edited_file_keeps_its_encoding_and_its_mode() {
        let old = Entry::file(b"\xff\xfea\0\n\0", true);
        assert_eq!(old.with_text("b\n"), Entry::file(b"\xff\xfeb\0\n\0", true));
    }

    #[test]
    fn a_patch_cannot_write_outside_the_tree_or_through_a_link() {
        let mut tree = Tree::of(&[("a/b.py", "")]);
        tree.files.insert("link".into(), Entry::Link("a".into()));
        for path in ["../x", "/x", "link/x", "a", ".git/config"] {
            let edit = FileEdit {
                path: path.into(),
                old: None,
                new: Some(String::new()),
            };
            assert!(tree.apply([&edit].into_iter()).is_err(), "{path}");
        }
    }
}
