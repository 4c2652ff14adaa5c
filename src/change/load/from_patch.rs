//! Loads a change from a patch.
//!
//! The patch may be from anywhere. If the user is in a repository, that is consulted about
//! encodings and encrypted files, but it need not have the patch's base.

use sha2::{Digest, Sha256};

use super::target::Selection;
use super::{
    LoadProgress, OnProgress, authors, check_paths, collect_files, decoding, notebooks,
    repository_info,
};
use crate::change::encryption::Encryption;
use crate::change::error::ChangeError;
use crate::change::limits::MAX_FILE_SIZE;
use crate::change::patch;
use crate::change::text::escape::{has_escapes, unescape};
use crate::config::{PathPattern, ReviewSettings};
use crate::encoding;
use crate::git::{Objects, Repo};
use crate::model::{Change, ChangeInfo, Family, FileDiff, Head, Unreadable};

/// Returns the change, and the families that the patch credits. `name` is its title if it has no
/// subject.
pub fn load(
    selection: &Selection,
    settings: &ReviewSettings,
    name: &str,
    bytes: &[u8],
    on_progress: OnProgress,
) -> Result<(Change, Vec<Family>), ChangeError> {
    let text = patch::normalise(bytes)?;
    let mut files = patch::parse(&text)?;
    check_paths(selection, |pattern| {
        files.iter().any(|file| selects(pattern, &file.path))
    })?;
    if !selection.paths.is_empty() {
        files.retain(|file| {
            selection
                .paths
                .iter()
                .any(|pattern| selects(pattern, &file.path))
        });
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));

    // A patch can be reviewed outside any repository.
    let repo = Repo::discover(&selection.cwd).ok();
    for file in &mut files {
        if !decoding::needs_no_decoding(file) {
            decode(file, repo.as_ref());
        }
    }
    if let Some(repo) = &repo {
        // `git diff` prints an encrypted file as plain text.
        let encryption = Encryption::new(repo, [], &Head::Patch);
        for file in &mut files {
            if encryption.is_encrypted_file(file)? {
                file.unreadable = Some(Unreadable::Encrypted);
            }
        }
    }
    let objects = repo.as_ref().map(Objects::open);
    for file in &mut files {
        notebooks::read(file, objects.as_ref())?;
    }

    let info = ChangeInfo {
        title: subject(&text).unwrap_or_else(|| name.to_owned()),
        scope: "a patch".into(),
        only_paths: selection.paths.clone(),
        exclude_patterns: settings
            .exclude
            .iter()
            .map(|pattern| pattern.text.clone())
            .collect(),
        series: format!("patch {:x}", Sha256::digest(&text)),
        ..repository_info(repo.as_ref())
    };
    on_progress(LoadProgress::Opened(Box::new(info.clone()), Vec::new()));
    let mut change = collect_files(info, files.into_iter().map(Ok), on_progress)?;
    change.info.may_have_other_authors = true;
    Ok((change, authors::in_message(&text)))
}

/// Whether a path after `--` selects this file of a patch.
fn selects(pattern: &str, path: &str) -> bool {
    let pattern = pattern.trim_start_matches("./");
    if matches!(pattern, "" | ".") {
        return true;
    }
    let anchored = if pattern.starts_with('*') {
        pattern.to_owned()
    } else {
        format!("/{pattern}")
    };
    let Ok(pattern) = PathPattern::try_from(anchored) else {
        return false;
    };
    pattern
        .globs
        .iter()
        .any(|glob| glob.compile_matcher().is_match(path))
}

/// Turns escaped hunks into text. The old version helps to detect the encoding, if `repo` has it.
fn decode(file: &mut FileDiff, repo: Option<&Repo>) {
    let old = match (repo, &file.old_blob) {
        (Some(repo), Some(id)) if file.hunks.iter().any(|hunk| has_escapes(&hunk.body)) => {
            Objects::open(repo).blob(id, MAX_FILE_SIZE).ok().flatten()
        }
        _ => None,
    };
    let versions = decoding::raw_versions(file, old);
    decoding::decode_hunks(file, &versions, None);
}

/// The subject of a mailed patch, without a tag such as `[PATCH]`.
fn subject(text: &str) -> Option<String> {
    let line = text
        .lines()
        .take(50)
        .find_map(|line| line.strip_prefix("Subject: "))?;
    let subject = line.split_once("] ").map_or(line, |(_, subject)| subject);
    Some(encoding::decode(&unescape(subject), None).text)
}
