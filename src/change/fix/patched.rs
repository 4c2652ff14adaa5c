//! Gives the files of a change's head as they are with a patch, and writes nothing.

use std::collections::BTreeMap;

use super::translate::{Refusal, check_edit, missing_character, translate};
use crate::change::head_files::list_head_files;
use crate::change::limits::{MAX_FILE_SIZE, size_limit};
use crate::change::text::reader::{DeclaredEncoding, FileReader, read_from_work_tree};
use crate::change::work_tree::{EditableText, reviewed_encoding};
use crate::encoding;
use crate::git::{Objects, Repo};
use crate::model::{Change, FileEdit, Head, Patch, UserError, is_notebook_path};
use crate::redact::{PLACEHOLDER, Redactor};

/// Both versions of a file as git stores them. They have their secrets, so they must not be shown
/// or kept.
pub struct PatchedFile {
    pub path: String,
    /// None for a new file.
    pub old: Option<Vec<u8>>,
    /// None for a deleted file.
    pub new: Option<Vec<u8>>,
}

/// The files that `patch` changes. A change that came as a patch has no real files, so its own keep
/// their placeholders.
pub fn patched_files(
    change: &Change,
    redactor: &Redactor,
    patch: &Patch,
) -> Result<Vec<PatchedFile>, UserError> {
    let head = match &change.info.root {
        Some(root) if change.info.head != Head::Patch => {
            Some(HeadFiles::open(Repo::discover(root)?, change)?)
        }
        _ => None,
    };
    let mut files = Vec::new();
    for edit in &patch.edits {
        check_edit(edit)?;
        files.push(match &head {
            Some(head) => head.patch(edit, change, redactor)?,
            None => as_in_copy(edit),
        });
    }
    Ok(files)
}

fn as_in_copy(edit: &FileEdit) -> PatchedFile {
    PatchedFile {
        path: edit.path.clone(),
        old: edit.old.clone().map(String::into_bytes),
        new: edit.new.clone().map(String::into_bytes),
    }
}

struct HeadFiles {
    repo: Repo,
    objects: Objects,
    reader: FileReader,
    blobs: BTreeMap<String, Option<String>>,
}

impl HeadFiles {
    fn open(repo: Repo, change: &Change) -> Result<Self, UserError> {
        Ok(Self {
            objects: Objects::open(&repo),
            reader: FileReader::for_head(&repo, &change.info),
            blobs: list_head_files(&repo, &change.info.head)?,
            repo,
        })
    }

    fn patch(
        &self,
        edit: &FileEdit,
        change: &Change,
        redactor: &Redactor,
    ) -> Result<PatchedFile, UserError> {
        let path = &edit.path;
        if let Some(new) = &edit.new
            && let DeclaredEncoding::Known(declared) = self.reader.declared_encoding(path)?
            && encoding::encode(new, declared).is_none()
        {
            return Err(missing_character(path, new, declared));
        }
        let Some(old) = &edit.old else {
            return Ok(as_in_copy(edit));
        };
        // The index and the work tree may have moved on, or have the patch by now. The copy still
        // says what was reviewed, unless it hides something.
        let is_copy_whole = !old.contains(PLACEHOLDER) && !is_notebook_path(path);
        let can_use_copy = is_copy_whole && !matches!(change.info.head, Head::Commit(_));
        match self.patch_real_file(edit, old, change, redactor) {
            Ok(file) if file.old == file.new && can_use_copy => Ok(as_in_copy(edit)),
            Err(Refusal::Changed(_)) if can_use_copy => Ok(as_in_copy(edit)),
            result => result.map_err(|refusal| refusal.into_error(path)),
        }
    }

    fn patch_real_file(
        &self,
        edit: &FileEdit,
        old: &str,
        change: &Change,
        redactor: &Redactor,
    ) -> Result<PatchedFile, Refusal> {
        let path = &edit.path;
        let bytes = self.read(path)?.ok_or(Refusal::Changed(None))?;
        let expected = self.reader.expected_encoding(path, &bytes);
        let expected = expected.map_err(UserError::from)?;
        let reviewed = expected.or(reviewed_encoding(change, path));
        let file = EditableText::decode(path, &bytes, DeclaredEncoding::Nothing, reviewed)?;
        Ok(PatchedFile {
            path: path.clone(),
            new: translate(path, old, edit.new.as_deref(), &file, redactor)?,
            old: Some(bytes),
        })
    }

    fn read(&self, path: &str) -> Result<Option<Vec<u8>>, UserError> {
        let limit = size_limit(path, MAX_FILE_SIZE);
        match self.blobs.get(path) {
            Some(Some(blob)) => Ok(self.objects.blob(blob, limit)?),
            Some(None) if read_from_work_tree(self.repo.root(), path, limit).is_some() => {
                Ok(Some(self.repo.cleaned(path)?))
            }
            _ => Ok(None),
        }
    }
}
