//! Finds the secrets of a stored change again.
//!
//! A change is stored redacted. Whoever reopens it needs the original values, to hide them wherever
//! else they turn up.

use std::sync::Arc;

use super::reader::FileReader;
use crate::change::head_files::list_head_files;
use crate::change::limits::MAX_FILE_SIZE;
use crate::git::{Objects, Repo};
use crate::model::{ChangeInfo, FileDiff};
use crate::redact::{PLACEHOLDER, secrets_in};

/// The secrets behind the placeholders of a stored change, as far as its repository still has them.
pub fn recover_secrets(info: &ChangeInfo, files: &[Arc<FileDiff>]) -> Vec<String> {
    let redacted: Vec<_> = files.iter().filter(|file| has_placeholder(file)).collect();
    if redacted.is_empty() {
        return Vec::new();
    }
    let Some(Ok(repo)) = info.root.as_deref().map(Repo::discover) else {
        return Vec::new();
    };
    let objects = Objects::open(&repo);
    // The head's commit may be gone by now.
    let head_files = list_head_files(&repo, &info.head).unwrap_or_default();
    let reader = FileReader::for_head(&repo, info);
    let mut secrets = Vec::new();
    for file in redacted {
        let mut search = |blob: Option<&str>| {
            if let Ok(Some(text)) = reader.text(&objects, &file.path, blob, MAX_FILE_SIZE) {
                secrets.extend(secrets_in(&text));
            }
        };
        if file.old_blob.is_some() {
            search(file.old_blob.as_deref());
        }
        if let Some(new_blob) = head_files.get(&file.path) {
            search(new_blob.as_deref());
        }
    }
    secrets
}

fn has_placeholder(file: &FileDiff) -> bool {
    file.hunks
        .iter()
        .any(|hunk| hunk.body.contains(PLACEHOLDER))
}
