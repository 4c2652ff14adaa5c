//! Works out the change that a patch would lead to, so that the panel can review it unapplied.
//!
//! Nothing is written to the repository. The result keeps the head of the original, with the
//! patched files as an overlay, and has the hunks that git would give once the patch is applied.

use std::sync::Arc;

use super::{decoding, notebooks, revision_digest};
use crate::change::PatchedFile;
use crate::change::error::ChangeError;
use crate::change::exclude;
use crate::change::hunks::HunkIds;
use crate::change::limits::{MAX_FILE_SIZE, size_limit};
use crate::change::text::compare::compare;
use crate::change::text::escape::escape;
use crate::change::text::reader::FileReader;
use crate::git::{Objects, Repo};
use crate::model::{Change, FileDiff, FileStatus, Patch, Unreadable};

/// Returns `change` as it would be with `patch`, whose real bytes are `files`. It is not redacted.
pub fn with_patch(
    repo: &Repo,
    change: &Change,
    patch: &Patch,
    files: &[PatchedFile],
) -> Result<Change, ChangeError> {
    let mut patched = change.clone();
    let is_patched = |path: &str| files.iter().any(|file| file.path == path);
    patched.files.retain(|file| !is_patched(&file.path));

    let mut ids = HunkIds::beside(&patched.files);
    let objects = Objects::open(repo);
    for file in files {
        if let Some(diff) = diff_from_base(repo, &objects, change, file)? {
            patched.files.push(Arc::new(ids.split_and_assign(diff)));
        }
    }
    patched.files.sort_by(|a, b| a.path.cmp(&b.path));

    for edit in &patch.edits {
        let overlay = &mut patched.info.overlay;
        overlay.insert(edit.path.clone(), edit.new.clone());
    }
    // Those of the other files stay as they were decided on the text with its secrets.
    patched.info.excluded.retain(|path, _| !is_patched(path));
    patched.info.unread.retain(|path| !is_patched(path));
    for (path, exclusion) in exclude::excluded_paths(&patched, Some(repo))? {
        if !is_patched(&path) {
            continue;
        }
        if exclusion.is_unread {
            patched.info.unread.insert(path.clone());
        }
        patched.info.excluded.insert(path, exclusion.reason);
    }
    patched.info.random_strings.clear();
    patched.info.revision = revision_digest(&patched);
    Ok(patched)
}

/// Compares a patched file with the base. `None` if the patch takes it back to the base.
fn diff_from_base(
    repo: &Repo,
    objects: &Objects,
    change: &Change,
    patched: &PatchedFile,
) -> Result<Option<FileDiff>, ChangeError> {
    let mut file = FileDiff::without_hunks(patched.path.clone(), FileStatus::Modified, None);
    if let Some(before) = change.files.iter().rfind(|it| it.path == patched.path) {
        file.old_path.clone_from(&before.old_path);
        file.old_blob.clone_from(&before.old_blob);
        file.mode.clone_from(&before.mode);
    } else if let Some(base) = &change.info.base {
        let mut entries = repo.tree(base, &[&patched.path])?.into_iter();
        let entry = entries.find(|entry| entry.path == patched.path);
        file.old_blob = entry.map(|entry| entry.blob);
    }
    file.status = match (&file.old_blob, &patched.new) {
        (None, None) => return Ok(None),
        (None, Some(_)) => FileStatus::Added,
        (Some(_), None) => FileStatus::Deleted,
        (Some(_), Some(_)) if file.old_path.is_some() => FileStatus::Renamed,
        (Some(_), Some(_)) => FileStatus::Modified,
    };
    if file.status == FileStatus::Deleted {
        file.mode = None;
        if let Some(old_path) = file.old_path.take() {
            file.path = old_path;
        }
    }

    let old = match &file.old_blob {
        Some(id) => objects.blob(id, size_limit(&file.path, MAX_FILE_SIZE))?,
        None => Some(Vec::new()),
    };
    let Some(old) = old else {
        file.unreadable = Some(Unreadable::TooLarge);
        return Ok(Some(file));
    };
    let versions = [old, patched.new.clone().unwrap_or_default()];
    if versions[0] == versions[1] && file.status == FileStatus::Modified && file.mode.is_none() {
        return Ok(None);
    }
    add_hunks(
        &mut file,
        &versions,
        &FileReader::for_head(repo, &change.info),
    )?;
    notebooks::read(&mut file, Some(objects))?;
    Ok(Some(file))
}

fn add_hunks(
    file: &mut FileDiff,
    versions: &[Vec<u8>; 2],
    reader: &FileReader,
) -> Result<(), ChangeError> {
    if decoding::compare_utf16(file, versions)? {
        return Ok(());
    }
    let [old, new] = versions;
    let diff = compare(&escape(old), &escape(new), decoding::CONTEXT_LINES)?;
    file.hunks = diff.hunks;
    file.added = diff.added;
    file.removed = diff.removed;
    if !decoding::needs_no_decoding(file) {
        let for_new = reader.expected_encoding(&file.path, new)?;
        let for_old = reader.expected_encoding(&file.path, old)?;
        decoding::decode_hunks(file, versions, for_new.or(for_old));
    }
    Ok(())
}
