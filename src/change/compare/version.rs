//! One side of a comparison: a revision of the change.

use std::collections::BTreeMap;

use crate::change::head_files::list_head_files;
use crate::change::limits::MAX_FILE_SIZE;
use crate::change::logging::OkOrLog;
use crate::change::text::reader::read_from_work_tree;
use crate::git::Repo;
use crate::model::{Change, FileDiff, FileStatus};
use crate::redact::Redactor;

/// By path, a keyed hash of each file whose diff says nothing about its content, such as an image.
pub type Fingerprints = BTreeMap<String, String>;

#[derive(Clone)]
pub struct Version {
    /// As it was loaded, or as it was stored.
    pub change: Change,
    /// What a conflict calls it, such as "revision 2".
    pub name: String,
    pub fingerprints: Fingerprints,
}

pub(super) fn needs_fingerprint(file: &FileDiff) -> bool {
    file.unreadable.is_some() && file.hunks.is_empty()
}

/// Reads the fingerprints from the change's head. A work tree or an index must still be as it was
/// when the change was loaded. A file that cannot be read gets none.
pub fn fingerprints(repo: &Repo, change: &Change, redactor: &Redactor) -> Fingerprints {
    let mut found = Fingerprints::new();
    if !change.files.iter().any(|file| needs_fingerprint(file)) {
        return found;
    }
    let head_files = list_head_files(&repo.at_root(), &change.info.head)
        .ok_or_log("list the files of a revision")
        .unwrap_or_default();
    for file in change.files.iter().filter(|file| needs_fingerprint(file)) {
        let content = match head_files.get(&file.path) {
            _ if file.status == FileStatus::Deleted => Some("deleted".to_owned()),
            Some(Some(blob)) => Some(blob.clone()),
            Some(None) => blob_id_in_work_tree(repo, &file.path),
            None => None,
        };
        if let Some(content) = content {
            found.insert(file.path.clone(), redactor.digest(&content));
        }
    }
    found
}

fn blob_id_in_work_tree(repo: &Repo, path: &str) -> Option<String> {
    let bytes = read_from_work_tree(repo.root(), path, MAX_FILE_SIZE)?;
    let id = git2::Oid::hash_object(git2::ObjectType::Blob, &bytes).ok_or_log("hash a file")?;
    Some(id.to_string())
}
