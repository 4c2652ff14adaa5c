//! The files of the head that reviewers may be told about, whether they are changed or not.

use std::collections::BTreeMap;

use crate::change::{FileReader, WithheldFiles, list_head_files, readable_notebook};
use crate::git::{GitError, Objects, Repo};
use crate::model::{Change, is_notebook_path};
use crate::redact::is_key_file;
use crate::syntax::MAX_PARSED_SIZE;

pub struct Checkout {
    pub repo: Repo,
    /// Maps each path to its blob id, or to `None` for a file in the work tree.
    pub files: BTreeMap<String, Option<String>>,
    /// The texts that take the place of the repository's.
    overlay: BTreeMap<String, Option<String>>,
    reader: FileReader,
    withheld: WithheldFiles,
}

impl Checkout {
    /// Lists the head, without key files and what the user or the repository excludes from review.
    pub fn open(change: &Change, repo: &Repo) -> Result<Self, GitError> {
        let mut files = list_head_files(repo, &change.info.head)?;
        for (path, text) in &change.info.overlay {
            match text {
                Some(_) => files.insert(path.clone(), None),
                None => files.remove(path),
            };
        }
        let withheld = WithheldFiles::new(&change.info, Some(repo));
        files.retain(|path, _| !is_key_file(path) && !withheld.is_excluded(path));
        Ok(Self {
            repo: repo.clone(),
            files,
            overlay: change.info.overlay.clone(),
            reader: FileReader::for_head(repo, &change.info),
            withheld,
        })
    }

    /// Returns the text of a file. Returns `None` if the file is unreadable or encrypted, or if git
    /// cannot tell whether it is encrypted.
    pub fn read(&self, objects: &Objects, path: &str) -> Option<String> {
        self.try_read(objects, path).unwrap_or_else(|error| {
            tracing::debug!(%error, path, "cannot read a file for context");
            None
        })
    }

    fn try_read(&self, objects: &Objects, path: &str) -> Result<Option<String>, GitError> {
        if self.withheld.is_withheld(path)? {
            return Ok(None);
        }
        let Some(blob) = self.files.get(path) else {
            return Ok(None);
        };
        match self.overlay.get(path) {
            Some(Some(json)) if is_notebook_path(path) => return Ok(Some(readable_notebook(json))),
            Some(text) => return Ok(text.clone()),
            None => {}
        }
        self.reader
            .text(objects, path, blob.as_deref(), MAX_PARSED_SIZE)
    }
}
