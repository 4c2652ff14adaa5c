//! The disposable copy of the head that reviewers may read.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path};
use std::sync::Arc;

use super::{ChangeError, FileReader, LARGEST_FILE, Texts, Withheld};
use crate::git::{GitError, Objects, Repo, fields};
use crate::model::{Change, ChangeInfo, FileDiff, FileStatus, Head, Side};
use crate::redact::{PLACEHOLDER, Redacted, Redactor, holds_keys, is_key_file, secrets_in};

/// An unchanged file with more bytes is data, and is left out.
pub(super) const LARGEST_COPY: usize = 2 << 20;

/// Agent CLIs load these as instructions, or run what they name. In lower case.
const AGENT_CONFIGURATION: [&str; 20] = [
    ".git",
    ".claude",
    ".codex",
    ".gemini",
    ".qwen",
    ".opencode",
    ".agents",
    ".cursor",
    ".mcp.json",
    ".geminiignore",
    ".qwenignore",
    "opencode.json",
    "opencode.jsonc",
    "claude.md",
    "claude.local.md",
    "agents.md",
    "agents.override.md",
    "gemini.md",
    "qwen.md",
    "copilot-instructions.md",
];

/// Fills `folder` with the head's text files: in UTF-8, redacted, read-only, and without symlinks,
/// agent configuration, keys or what is [withheld](Withheld).
///
/// Of a patch, it holds the files whose whole text is known.
pub fn write_snapshot(
    change: &Change,
    redactor: &Redactor,
    folder: &Path,
) -> Result<(), ChangeError> {
    let failed = |path: &Path, source| ChangeError::File {
        action: "write",
        path: path.to_owned(),
        source,
    };
    std::fs::create_dir_all(folder).map_err(|error| failed(folder, error))?;
    let put = |path: &str, text: &str| {
        write(&folder.join(path), &redactor.text(text))
            .map_err(|error| failed(&folder.join(path), error))
    };
    let texts = Texts::open(&change.info);
    let repo = match &change.info.root {
        Some(root) if change.info.head != Head::Patch => Some(Repo::discover(root)?),
        _ => None,
    };
    let withheld = Withheld::new(&change.info, repo.as_ref());
    let mut settled = BTreeSet::new();
    // Where a mail series changes a file twice, the last version is the head's.
    for file in change.files.iter().rev().filter(|file| belongs(&file.path)) {
        // A key file holds keys under any new name too.
        if holds_keys(file) || withheld.covers_changed(file) {
            settled.insert(file.path.as_str());
        }
        if file.status != FileStatus::Deleted
            && !file.is_symlink()
            && file.has_line_changes()
            && let Some(new) = texts.read(file, Side::New)
            && settled.insert(file.path.as_str())
        {
            put(&file.path, &new.text)?;
        }
    }
    let Some(repo) = repo else { return Ok(()) };
    let objects = Objects::open(&repo);
    let reader = FileReader::for_head(&repo, &change.info);
    for (path, blob) in listing(&repo, &change.info.head)? {
        if belongs(&path)
            && !settled.contains(path.as_str())
            && !withheld.covers(&path)?
            && let Some(text) = reader.text(&objects, &path, blob.as_deref(), LARGEST_COPY)?
        {
            put(&path, &text)?;
        }
    }
    Ok(())
}

/// The secrets behind the placeholders of a stored change, as far as its repository still has them.
pub fn hidden_in(info: &ChangeInfo, files: &[Arc<FileDiff>]) -> Vec<String> {
    let redacted: Vec<_> = files
        .iter()
        .filter(|file| {
            file.hunks
                .iter()
                .any(|hunk| hunk.body.contains(PLACEHOLDER))
        })
        .collect();
    let Some(repo) = info
        .root
        .as_deref()
        .filter(|_| !redacted.is_empty())
        .and_then(|root| Repo::discover(root).ok())
    else {
        return Vec::new();
    };
    let (objects, head) = (
        Objects::open(&repo),
        listing(&repo, &info.head).unwrap_or_default(),
    );
    let reader = FileReader::for_head(&repo, info);
    let mut secrets = Vec::new();
    for file in redacted {
        let old = file.old_blob.as_deref().map(Some);
        let new = head.get(&file.path).map(Option::as_deref);
        for blob in [old, new].into_iter().flatten() {
            if let Ok(Some(text)) = reader.text(&objects, &file.path, blob, LARGEST_FILE) {
                secrets.extend(secrets_in(&text));
            }
        }
    }
    secrets
}

/// The head's regular files, each with its blob unless it is in the work tree.
pub fn listing(repo: &Repo, head: &Head) -> Result<BTreeMap<String, Option<String>>, GitError> {
    let (output, id_column) = match head {
        Head::Commit(id) => (repo.output(&["ls-tree", "-r", "-z", "--full-tree", id])?, 2),
        Head::Index => (repo.output(&["ls-files", "--stage", "-z"])?, 1),
        Head::WorkTree | Head::Patch => {
            let output = repo.output(&[
                "ls-files",
                "--cached",
                "--others",
                "--exclude-standard",
                "-z",
            ])?;
            return Ok(fields(&output)
                .map(|path| (path.into_owned(), None))
                .collect());
        }
    };
    let entries = fields(&output)
        .filter(|entry| entry.starts_with("100"))
        .filter_map(|entry| {
            let (details, path) = entry.split_once('\t')?;
            Some((
                path.to_owned(),
                Some(details.split(' ').nth(id_column)?.to_owned()),
            ))
        });
    Ok(entries.collect())
}

pub fn belongs(path: &str) -> bool {
    let lower = path.to_lowercase();
    !path.is_empty()
        && Path::new(path)
            .components()
            .all(|part| matches!(part, Component::Normal(_)))
        && !lower
            .split('/')
            .any(|part| AGENT_CONFIGURATION.contains(&part))
        && !["hooks", "instructions", "skills", "agents"]
            .iter()
            .any(|name| lower.starts_with(&format!(".github/{name}/")))
        && !is_key_file(path)
}

fn write(path: &Path, text: &Redacted<String>) -> std::io::Result<()> {
    use std::io::ErrorKind::{
        AlreadyExists, InvalidFilename, InvalidInput, IsADirectory, NotADirectory,
    };
    let written = (path.parent().map_or(Ok(()), std::fs::create_dir_all))
        .and_then(|()| {
            std::fs::OpenOptions::new()
                .write(true)
                .create_new(true)
                .mode(0o444)
                .open(path)
        })
        .and_then(|mut file| file.write_all(text.as_bytes()));
    match written {
        // A name that this file system cannot hold costs that file alone. Its hunks are still in
        // the prompt.
        Err(error)
            if [
                AlreadyExists,
                InvalidFilename,
                InvalidInput,
                IsADirectory,
                NotADirectory,
            ]
            .contains(&error.kind()) =>
        {
            Ok(())
        }
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_keys_and_agent_configuration_do_not_belong() {
        let unwanted = [
            "../x",
            "/etc/x",
            "a/../../x",
            ".env",
            "a/.env.local",
            "a/Claude.md",
            ".codex/config.toml",
            "k.pem",
        ];
        assert_eq!(
            unwanted
                .into_iter()
                .filter(|path| belongs(path))
                .collect::<Vec<_>>(),
            [""; 0]
        );
        assert!(
            ["src/env.rs", "keys.py", ".github/workflows/ci.yml"]
                .into_iter()
                .all(belongs)
        );
    }
}
