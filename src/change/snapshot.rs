//! Writes the snapshot: the disposable copy of the head that reviewers may read.
//!
//! Reviewers never get the work tree, which holds secrets and configuration that an agent would
//! follow.

use std::collections::BTreeSet;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path};

use super::error::ChangeError;
use super::head_files::list_head_files;
use super::limits::{MAX_COPY_SIZE, size_limit};
use super::notebook::{changed_copy, unchanged_copy};
use super::text::reader::FileReader;
use super::text::versions::ChangedFileReader;
use super::withheld::WithheldFiles;
use crate::git::{Objects, Repo};
use crate::model::{Change, FileStatus, Head, Side, is_notebook_path};
use crate::redact::{Redacted, Redactor, is_key_file, is_or_was_key_file};

/// Agent CLIs load these as instructions, or run what they name. The names are in lower case.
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
/// agent configuration, keys or [withheld files](WithheldFiles). Notebooks have no outputs there.
///
/// For a patch, only the files whose whole text is known are written.
pub fn write_snapshot(
    change: &Change,
    redactor: &Redactor,
    folder: &Path,
) -> Result<(), ChangeError> {
    let write_error = |path: &Path, source| ChangeError::File {
        action: "write",
        path: path.to_owned(),
        source,
    };
    std::fs::create_dir_all(folder).map_err(|error| write_error(folder, error))?;
    let add_file = |path: &str, text: Redacted<String>| {
        let path = folder.join(path);
        write_file(&path, &text).map_err(|error| write_error(&path, error))
    };
    let texts = ChangedFileReader::open(&change.info);
    let repo = match &change.info.root {
        Some(root) if change.info.head != Head::Patch => Some(Repo::discover(root)?),
        _ => None,
    };
    let withheld = WithheldFiles::new(&change.info, repo.as_ref());
    // The paths that have been written, or must not be.
    let mut handled = BTreeSet::new();
    // Where a mail series changes a file twice, the last version is the head's.
    for file in change
        .files
        .iter()
        .rev()
        .filter(|file| belongs_in_snapshot(&file.path))
    {
        // A key file holds keys under any new name too.
        if is_or_was_key_file(file) || withheld.is_changed_file_withheld(file) {
            handled.insert(file.path.as_str());
        }
        if file.status != FileStatus::Deleted
            && !file.is_symlink()
            && file.has_line_changes()
            && let Some(new) = texts.read(file, Side::New)
            && handled.insert(file.path.as_str())
        {
            let copy = match &file.notebook {
                Some(notebook) => changed_copy(notebook, &new.text, redactor),
                None => redactor.text(&new.text),
            };
            add_file(&file.path, copy)?;
        }
    }
    for (path, text) in &change.info.overlay {
        if belongs_in_snapshot(path)
            && handled.insert(path.as_str())
            && let Some(text) = text
        {
            add_file(path, redactor.text(text))?;
        }
    }
    let Some(repo) = repo else { return Ok(()) };
    let objects = Objects::open(&repo);
    let reader = FileReader::for_head(&repo, &change.info);
    for (path, blob) in list_head_files(&repo, &change.info.head)? {
        let limit = size_limit(&path, MAX_COPY_SIZE);
        if belongs_in_snapshot(&path)
            && !handled.contains(path.as_str())
            && !withheld.is_withheld(&path)?
            && let Some(text) = reader.stored_text(&objects, &path, blob.as_deref(), limit)?
        {
            let copy = if is_notebook_path(&path) {
                unchanged_copy(&text, redactor)
            } else {
                redactor.text(&text)
            };
            add_file(&path, copy)?;
        }
    }
    Ok(())
}

/// Whether a file with this path may be copied: it stays inside the snapshot, and it is neither an
/// agent's configuration nor a key file.
pub fn belongs_in_snapshot(path: &str) -> bool {
    let stays_inside = Path::new(path)
        .components()
        .all(|part| matches!(part, Component::Normal(_)));
    !path.is_empty() && stays_inside && !is_agent_configuration(path) && !is_key_file(path)
}

pub fn is_agent_configuration(path: &str) -> bool {
    let path = path.to_lowercase();
    path.split('/')
        .any(|part| AGENT_CONFIGURATION.contains(&part))
        || ["hooks", "instructions", "skills", "agents"]
            .iter()
            .any(|name| path.starts_with(&format!(".github/{name}/")))
}

fn write_file(path: &Path, text: &Redacted<String>) -> std::io::Result<()> {
    match create_read_only(path, text.as_bytes()) {
        // Skip a file whose name this file system rejects. Its hunks are still in the prompt.
        Err(error) if is_about_the_name(&error) => Ok(()),
        result => result,
    }
}

fn create_read_only(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder)?;
    }
    let mut file = std::fs::OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o444)
        .open(path)?;
    file.write_all(bytes)
}

fn is_about_the_name(error: &std::io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::AlreadyExists
            | ErrorKind::InvalidFilename
            | ErrorKind::InvalidInput
            | ErrorKind::IsADirectory
            | ErrorKind::NotADirectory
    )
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
        for path in unwanted {
            assert!(!belongs_in_snapshot(path), "{path}");
        }
        for path in ["src/env.rs", "keys.py", ".github/workflows/ci.yml"] {
            assert!(belongs_in_snapshot(path), "{path}");
        }
    }
}
