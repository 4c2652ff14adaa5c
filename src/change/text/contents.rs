//! Whole files for comparing one revision with another.
//!
//! Every version is redacted in the same way, so that a hidden secret does not look like an edit.

use std::cell::OnceCell;
use std::sync::Arc;

use super::file_text::FileText;
use super::versions::ChangedFileReader;
use crate::change::logging::OkOrLog;
use crate::change::notebook;
use crate::encoding;
use crate::git::Repo;
use crate::model::{ChangeInfo, FileDiff, Head, Side, is_notebook_path};
use crate::redact::Redactor;

/// A source of whole, redacted files.
pub trait Contents {
    /// One version of a changed file. `file` may be part of any revision that the repository still
    /// has.
    fn version(&self, file: &FileDiff, side: Side) -> Option<FileText>;
    /// Returns the text of a file that the current change does not touch. The text is empty if
    /// there is no such file.
    fn untouched(&self, path: &str) -> Option<FileText>;
}

/// Reads from the repository of one change, which it opens on first use.
pub struct RepositoryContents {
    info: ChangeInfo,
    redactor: Arc<Redactor>,
    repo: OnceCell<Option<Repo>>,
    texts: OnceCell<ChangedFileReader>,
}

impl RepositoryContents {
    pub fn new(info: &ChangeInfo, redactor: Arc<Redactor>) -> Self {
        Self {
            info: info.clone(),
            redactor,
            repo: OnceCell::new(),
            texts: OnceCell::new(),
        }
    }

    fn redacted(&self, text: &str) -> FileText {
        FileText::new(self.redactor.text(text).into_inner())
    }
}

impl Contents for RepositoryContents {
    fn version(&self, file: &FileDiff, side: Side) -> Option<FileText> {
        let texts = self
            .texts
            .get_or_init(|| ChangedFileReader::open(&self.info));
        Some(self.redacted(&texts.read(file, side)?.text))
    }

    fn untouched(&self, path: &str) -> Option<FileText> {
        let root = self.info.root.as_ref()?;
        let repo = self
            .repo
            .get_or_init(|| Repo::discover(root).ok_or_log("open the repository"))
            .as_ref()?;
        let bytes = repo
            .file_at(self.info.base.as_ref()?, path)
            .ok_or_log("read a file of the base")?;
        // A file that git has been told to ignore is still there.
        let is_on_disk = self.info.head == Head::WorkTree && root.join(path).exists();
        if bytes.is_none() && is_on_disk && !self.info.overlay.contains_key(path) {
            return None;
        }
        let text = encoding::decode(&bytes.unwrap_or_default(), None).text;
        if is_notebook_path(path) {
            return Some(self.redacted(&notebook::readable_text(&text)));
        }
        Some(self.redacted(&text))
    }
}
