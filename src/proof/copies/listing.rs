//! Lists the files of a change's base and head, with where each one's content is to be had.
//!
//! Uncommitted work is listed as the base with the change applied. So both sides have the same line
//! endings, and the head is what was reviewed, whatever has happened to the work tree since.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::change::{ChangedFileReader, MAX_FILE_SIZE};
use crate::git::{GitError, Repo, split_nul};
use crate::model::{Change, FileStatus, Head, Side};

pub type Listing = BTreeMap<String, Listed>;

#[derive(Clone, PartialEq)]
pub struct Listed {
    pub kind: Kind,
    pub content: Content,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    File,
    Executable,
    Link,
    Submodule,
}

#[derive(Clone, PartialEq)]
pub enum Content {
    /// The id of a blob, or of a submodule's commit.
    Object(String),
    Bytes(Vec<u8>),
    Unavailable,
}

pub fn list_commit(repo: &Repo, commit: &str) -> Result<Listing, GitError> {
    let output = repo.output(&["ls-tree", "-r", "-z", "--full-tree", commit])?;
    Ok(parse(&output, 2))
}

pub fn list_head(
    repo: &Repo,
    change: &Change,
    base_id: &str,
    base: &Listing,
) -> Result<Listing, GitError> {
    if let Head::Commit(id) = &change.info.head {
        return list_commit(repo, id);
    }
    let index = parse(&repo.output(&["ls-files", "--stage", "-z"])?, 1);
    let is_staged = change.info.head == Head::Index;
    let present_version = |path: &str| {
        let staged = index.get(path);
        if is_staged || staged.is_some_and(|file| file.kind == Kind::Submodule) {
            staged.cloned()
        } else {
            read_work_tree(repo.root(), path)
        }
    };

    let mut head = base.clone();
    // A review of some paths still needs the rest of the work in order to build.
    if !change.info.only_paths.is_empty() {
        for path in uncommitted_paths(repo, base_id, is_staged)? {
            match present_version(&path) {
                Some(file) => head.insert(path, file),
                None => head.remove(&path),
            };
        }
    }
    for file in &change.files {
        if matches!(file.status, FileStatus::Deleted | FileStatus::Renamed) {
            head.remove(file.base_path());
        }
    }
    let texts = ChangedFileReader::of(Some(repo));
    for file in &change.files {
        if file.status == FileStatus::Deleted {
            continue;
        }
        let mut listed = present_version(&file.path).unwrap_or(Listed {
            kind: Kind::File,
            content: Content::Unavailable,
        });
        // The hunks of a notebook, or of a file in another encoding, do not give its bytes.
        if matches!(listed.kind, Kind::File | Kind::Executable)
            && file.has_line_changes()
            && file.notebook.is_none()
            && file.encoding.is_none()
            && let Some(new) = texts.read(file, Side::New)
        {
            listed.content = Content::Bytes(new.text.as_bytes().to_vec());
        }
        head.insert(file.path.clone(), listed);
    }
    Ok(head)
}

fn uncommitted_paths(
    repo: &Repo,
    base: &str,
    is_staged: bool,
) -> Result<BTreeSet<String>, GitError> {
    let mut output;
    if is_staged {
        output = repo.output(&["diff-index", "--name-only", "-z", "--cached", base, "--"])?;
    } else {
        output = repo.output(&["diff-index", "--name-only", "-z", base, "--"])?;
        output.extend(repo.output(&["ls-files", "--others", "--exclude-standard", "-z"])?);
    }
    Ok(split_nul(&output).map(String::from).collect())
}

/// Returns None unless there is a file or a link at `path`, and no link on the way to it.
pub fn read_work_tree(root: &Path, path: &str) -> Option<Listed> {
    let path = root.join(path);
    let folder = path.parent()?;
    if folder.canonicalize().ok()? != folder {
        return None;
    }
    let metadata = path.symlink_metadata().ok()?;
    if metadata.is_symlink() {
        let target = path.read_link().ok()?.into_os_string();
        return Some(Listed {
            kind: Kind::Link,
            content: Content::Bytes(target.into_encoded_bytes()),
        });
    }
    if !metadata.is_file() {
        return None;
    }
    let kind = if metadata.permissions().mode() & 0o100 == 0 {
        Kind::File
    } else {
        Kind::Executable
    };
    let content = if metadata.len() > MAX_FILE_SIZE as u64 {
        Content::Unavailable
    } else {
        std::fs::read(path).map_or(Content::Unavailable, Content::Bytes)
    };
    Some(Listed { kind, content })
}

/// Parses entries that begin with a mode, have the id in `id_column`, and end in a tab and a path.
fn parse(output: &[u8], id_column: usize) -> Listing {
    let parse_entry = |entry: &str| {
        let (details, path) = entry.split_once('\t')?;
        let kind = match details.split(' ').next()? {
            "100755" => Kind::Executable,
            "120000" => Kind::Link,
            "160000" => Kind::Submodule,
            _ => Kind::File,
        };
        let content = Content::Object(details.split(' ').nth(id_column)?.to_owned());
        Some((path.to_owned(), Listed { kind, content }))
    };
    split_nul(output)
        .filter_map(|entry| parse_entry(&entry))
        .collect()
}
