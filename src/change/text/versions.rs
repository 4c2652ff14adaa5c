//! Reads both versions of a changed file, whole.
//!
//! The new version is the old one with the hunks applied. So it is the text that was reviewed,
//! whatever has happened to the work tree since.

use super::encodings::Encodings;
use super::file_text::{FileText, apply_hunks};
use crate::change::limits::{MAX_FILE_SIZE, size_limit};
use crate::change::logging::OkOrLog;
use crate::change::notebook;
use crate::encoding;
use crate::git::{Objects, Repo};
use crate::model::{ChangeInfo, FileDiff, FileStatus, Side};

/// Reads the files of one change.
pub struct ChangedFileReader {
    /// None if the change has no repository here.
    objects: Option<Objects>,
}

impl ChangedFileReader {
    pub fn open(info: &ChangeInfo) -> Self {
        Self::opener(info)()
    }

    pub fn of(repo: Option<&Repo>) -> Self {
        Self {
            objects: repo.map(Objects::open),
        }
    }

    /// A function that opens a reader for each thread that needs one. The repository is looked for
    /// only once.
    pub fn opener(info: &ChangeInfo) -> impl Fn() -> Self + Send + Sync + use<> {
        let repo = info
            .root
            .as_deref()
            .and_then(|root| Repo::discover(root).ok_or_log("open the repository"));
        move || Self::of(repo.as_ref())
    }

    /// One version of `file`. None if the old version is not available, as for a patch from
    /// elsewhere, or if the hunks do not fit it.
    pub fn read(&self, file: &FileDiff, side: Side) -> Option<FileText> {
        let stored = stored_old_text(self.objects.as_ref(), file)?;
        let [old, new] = match &file.notebook {
            Some(notebook) => notebook::versions(file, notebook, &stored)?,
            None => {
                let old = FileText::new(stored);
                let new = FileText::new(apply_hunks(&old, file)?);
                [old, new]
            }
        };
        match side {
            Side::Old => Some(old),
            Side::New => Some(new),
        }
    }

    /// Like [`Self::read`], with `old` as the old version if it is given.
    pub fn read_with(
        &self,
        old: Option<&FileText>,
        file: &FileDiff,
        side: Side,
    ) -> Option<FileText> {
        match (old, side) {
            (Some(old), Side::Old) => Some(old.clone()),
            (Some(old), Side::New) => apply_hunks(old, file).map(FileText::new),
            (None, _) => self.read(file, side),
        }
    }
}

/// The old version of `file` as the repository has it, which for a notebook is its JSON.
pub fn stored_old_text(objects: Option<&Objects>, file: &FileDiff) -> Option<String> {
    let Some(blob) = &file.old_blob else {
        let is_new_file = file.status == FileStatus::Added && file.old_path.is_none();
        return if is_new_file {
            Some(String::new())
        } else {
            None
        };
    };
    let bytes = objects?
        .blob(blob, size_limit(&file.path, MAX_FILE_SIZE))
        .ok_or_log("read the old version of a file")??;
    if !file.has_line_changes() && encoding::is_binary(&bytes) {
        return None;
    }
    let expected = Encodings::of(file).map(|encodings| encodings.old);
    Some(encoding::decode(&bytes, expected).text)
}
