//! Reads both versions of a changed file, whole.
//!
//! The new version is the old one with the hunks applied. So it is the text that was reviewed,
//! whatever has happened to the work tree since.

use super::encodings::Encodings;
use super::file_text::{FileText, apply_hunks};
use crate::change::limits::MAX_FILE_SIZE;
use crate::change::logging::OkOrLog;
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

    /// A function that opens a reader for each thread that needs one. The repository is looked for
    /// only once.
    pub fn opener(info: &ChangeInfo) -> impl Fn() -> Self + Send + Sync + use<> {
        let repo = info
            .root
            .as_deref()
            .and_then(|root| Repo::discover(root).ok_or_log("open the repository"));
        move || Self {
            objects: repo.as_ref().map(Objects::open),
        }
    }

    /// One version of `file`. None if the old version is not available, as for a patch from
    /// elsewhere, or if the hunks do not fit it.
    pub fn read(&self, file: &FileDiff, side: Side) -> Option<FileText> {
        let old = FileText::new(self.old_text(file)?);
        let new = apply_hunks(&old, file)?;
        match side {
            Side::Old => Some(old),
            Side::New => Some(FileText::new(new)),
        }
    }

    fn old_text(&self, file: &FileDiff) -> Option<String> {
        let Some(blob) = &file.old_blob else {
            let is_new_file = file.status == FileStatus::Added && file.old_path.is_none();
            return if is_new_file {
                Some(String::new())
            } else {
                None
            };
        };
        let bytes = self
            .objects
            .as_ref()?
            .blob(blob, MAX_FILE_SIZE)
            .ok_or_log("read the old version of a file")??;
        if !file.has_line_changes() && encoding::is_binary(&bytes) {
            return None;
        }
        let expected = Encodings::of(file).map(|encodings| encodings.old);
        Some(encoding::decode(&bytes, expected).text)
    }
}
