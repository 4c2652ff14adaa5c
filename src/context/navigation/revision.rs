//! Reads any file as it is in the reviewed revision, whatever is checked out or has been edited.
//!
//! A changed file is its old version with the hunks applied. Any other file is the same as in the
//! base, so even a review of the work tree or the index is read from git's objects.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::change::{ChangedFileReader, FileReader, FileText, list_head_files};
use crate::git::{GitError, Objects, Repo};
use crate::model::{ChangeInfo, FileDiff, FileStatus, Head, Side};
use crate::redact::{is_key_file, is_or_was_key_file};

const MAX_FILE_MEGABYTES: usize = 16;

/// A reason why the code cannot be followed, in words for the user.
#[derive(Debug, thiserror::Error)]
pub enum NavigationError {
    #[error("A patch holds only its changed lines; review the branch or commit to follow code")]
    Patch,
    #[error("The repository of this change is not here; review it from a clone to follow code")]
    NoRepository,
    #[error("{0} is not in the reviewed revision")]
    Missing(String),
    #[error("{0} is binary or larger than {MAX_FILE_MEGABYTES} MB, so it cannot be shown")]
    NotText(String),
    #[error("{0} may hold keys, so it is not shown; open it in your editor")]
    KeyFile(String),
    #[error("Cannot read the whole of {0} as it was reviewed; the diff has what is known of it")]
    Unreadable(String),
    #[error("Cannot read the reviewed revision: {0}")]
    Git(#[from] GitError),
}

pub struct Revision {
    repo: Repo,
    objects: Objects,
    /// The place from which the unchanged files are read.
    source: Head,
    /// The tree whose attributes say which files are text.
    attribute_tree: String,
    /// Maps each unchanged path to its blob id, or to `None` for a file in the work tree.
    unchanged: BTreeMap<String, Option<String>>,
    changed: BTreeMap<String, Arc<FileDiff>>,
    /// The blobs of changed files, where git has their new version. They serve where the hunks do
    /// not, as for a file that is only renamed.
    new_blobs: BTreeMap<String, String>,
    unchanged_reader: FileReader,
    changed_reader: ChangedFileReader,
}

impl Revision {
    /// Lists the revision. `files` must be all the files of the change.
    pub fn open(info: &ChangeInfo, files: &[Arc<FileDiff>]) -> Result<Self, NavigationError> {
        if info.head == Head::Patch {
            return Err(NavigationError::Patch);
        }
        let repo = match &info.root {
            Some(root) if root.is_dir() => Repo::discover(root)?.at_root(),
            _ => return Err(NavigationError::NoRepository),
        };

        // A review of some paths says nothing of the others, so those are read as they are now.
        let source = match (&info.head, &info.base) {
            (Head::Index | Head::WorkTree, Some(base)) if info.only_paths.is_empty() => {
                Head::Commit(base.clone())
            }
            (head, _) => head.clone(),
        };
        let mut unchanged = list_head_files(&repo, &source)?;
        let mut changed = BTreeMap::new();
        let mut new_blobs = BTreeMap::new();
        for file in files {
            let blob = if matches!(info.head, Head::Commit(_)) {
                unchanged.get(&file.path)
            } else if !file.has_line_changes() && file.unreadable.is_none() {
                unchanged.get(file.base_path())
            } else {
                None
            };
            if let Some(Some(blob)) = blob {
                new_blobs.insert(file.path.clone(), blob.clone());
            }
        }
        for file in files {
            unchanged.remove(&file.path);
            if file.status == FileStatus::Renamed && source != info.head {
                unchanged.remove(file.base_path());
            }
            changed.insert(file.path.clone(), Arc::clone(file));
        }

        Ok(Self {
            objects: Objects::open(&repo),
            source,
            attribute_tree: info.settings_commit().unwrap_or(repo.empty_tree()).into(),
            unchanged,
            changed,
            new_blobs,
            unchanged_reader: FileReader::for_head(&repo, info),
            changed_reader: ChangedFileReader::open(info),
            repo,
        })
    }

    /// The paths of the files that the change does not touch, in order.
    pub fn unchanged_paths(&self) -> Vec<String> {
        self.unchanged.keys().cloned().collect()
    }

    /// The diff of the file at `path`, if the change touches it.
    pub fn diff(&self, path: &str) -> Option<&FileDiff> {
        self.changed.get(path).map(Arc::as_ref)
    }

    /// Reads one version of a file. Only a changed file has two.
    pub fn read(&self, path: &str, side: Side) -> Result<FileText, NavigationError> {
        if is_key_file(path) || self.diff(path).is_some_and(is_or_was_key_file) {
            return Err(NavigationError::KeyFile(path.into()));
        }
        if let Some(file) = self.diff(path) {
            // Without its hunks, the old version of a file would pass for the new one.
            let lacks_hunks = file.unreadable.is_some() && !file.has_line_changes();
            if !lacks_hunks && let Some(text) = self.changed_reader.read(file, side) {
                return Ok(text);
            }
            return match self.new_blobs.get(path) {
                Some(blob) if side == Side::New => self.read_whole(path, Some(blob)),
                _ => Err(NavigationError::Unreadable(path.into())),
            };
        }

        let Some(blob) = self.unchanged.get(path) else {
            return Err(NavigationError::Missing(path.into()));
        };
        self.read_whole(path, blob.as_deref())
    }

    fn read_whole(&self, path: &str, blob: Option<&str>) -> Result<FileText, NavigationError> {
        let limit = MAX_FILE_MEGABYTES << 20;
        match self
            .unchanged_reader
            .text(&self.objects, path, blob, limit)?
        {
            Some(text) => Ok(FileText::new(text)),
            None => Err(NavigationError::NotText(path.into())),
        }
    }

    /// Returns the files that may have `word` in either version, and whether git found too many
    /// matches to list them all.
    pub(super) fn files_with(&self, word: &str) -> Result<(Vec<&str>, bool), NavigationError> {
        let found = self
            .repo
            .occurrences(&self.source, &self.attribute_tree, &[word])?;
        let matching: BTreeSet<&str> = found
            .by_word
            .values()
            .flat_map(BTreeMap::keys)
            .map(String::as_str)
            .collect();

        let mut paths = Vec::new();
        for path in &matching {
            if let Some((path, _)) = self.unchanged.get_key_value(*path) {
                paths.push(path.as_str());
            }
        }
        for (path, file) in &self.changed {
            if matching.contains(path.as_str())
                || matching.contains(file.base_path())
                || file.hunks.iter().any(|hunk| hunk.body.contains(word))
            {
                paths.push(path);
            }
        }
        Ok((paths, found.is_truncated))
    }
}
