//! Reads and writes single files of the work tree, never through a symlink.

use std::fs::{File, Permissions};
use std::io::{Error, ErrorKind, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::copy_files::read_regular_file;
use super::merge::merge_texts;
use crate::change::limits::{MAX_FILE_SIZE, size_limit};
use crate::change::logging::OkOrLog;
use crate::change::text::reader::DeclaredEncoding;
use crate::change::work_tree::EditableText;
use crate::encoding;
use crate::model::UserError;

/// The replacement of one file. It has real bytes, so it is stored only sealed.
#[derive(Clone, Serialize, Deserialize)]
pub struct FileWrite {
    pub path: String,
    /// None if the file is created.
    pub before: Option<Content>,
    /// None if the file is deleted.
    pub after: Option<Content>,
    /// The name of the encoding of both.
    pub encoding: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Content {
    #[serde(serialize_with = "to_hex", deserialize_with = "from_hex")]
    pub bytes: Vec<u8>,
    /// None for the mode that any new file gets.
    pub mode: Option<u32>,
}

fn to_hex<S: serde::Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&hex::encode(bytes))
}

fn from_hex<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    hex::decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

fn bytes_of(content: Option<&Content>) -> Option<&[u8]> {
    Some(&content?.bytes)
}

impl FileWrite {
    pub fn changes_nothing(&self) -> bool {
        bytes_of(self.before.as_ref()) == bytes_of(self.after.as_ref())
    }

    /// Writes the new content to the file `temporary`, beside its place.
    pub fn stage(&self, root: &Path, temporary: &str) -> std::io::Result<()> {
        let Some(after) = &self.after else {
            return Ok(());
        };
        check_folders(root, &self.path)?;
        let staged = self.beside(root, temporary);
        std::fs::create_dir_all(staged.parent().unwrap_or(root))?;
        let mut file = File::options()
            .write(true)
            .create_new(true)
            .mode(after.mode.map_or(0o666, |_| 0o600))
            .open(staged)?;
        file.write_all(&after.bytes)?;
        if let Some(mode) = after.mode {
            file.set_permissions(Permissions::from_mode(mode))?;
        }
        file.sync_all()
    }

    /// Puts what was staged in place, in one step.
    pub fn commit(&self, root: &Path, temporary: &str) -> std::io::Result<()> {
        let current = read_content(root, &self.path)?;
        if bytes_of(current.as_ref()) != bytes_of(self.before.as_ref()) {
            return Err(Error::other("another program has just changed it"));
        }
        let target = root.join(&self.path);
        if self.after.is_some() {
            std::fs::rename(self.beside(root, temporary), &target)?;
        } else {
            std::fs::remove_file(&target)?;
        }
        // The file has changed by now, and some file systems cannot sync a folder.
        let folder = File::open(target.parent().unwrap_or(root));
        folder
            .and_then(|folder| folder.sync_all())
            .ok_or_log("sync a folder");
        Ok(())
    }

    /// Removes what was staged, if anything was.
    pub fn unstage(&self, root: &Path, temporary: &str) -> std::io::Result<()> {
        let staged = self.beside(root, temporary);
        if check_folders(root, &self.path).is_ok() && staged.symlink_metadata().is_ok() {
            std::fs::remove_file(staged)?;
        }
        Ok(())
    }

    fn beside(&self, root: &Path, name: &str) -> PathBuf {
        root.join(&self.path).with_file_name(name)
    }

    /// The write that takes this one back, and keeps later edits elsewhere in the file.
    pub fn reverse(&self, root: &Path) -> Result<Self, UserError> {
        let path = &self.path;
        let current = read_content(root, path).map_err(|error| file_error("read", path, error))?;
        let changed = |place: String| {
            UserError::new(
                format!("{place} has changed since the patch was applied"),
                "take that edit back first, or undo the patch by hand",
            )
        };
        let now = bytes_of(current.as_ref());
        let restored = match (&self.before, &self.after, &current) {
            _ if now == bytes_of(self.before.as_ref()) => current.clone(),
            (Some(before), Some(after), Some(current)) => {
                let bytes = if current.bytes == after.bytes {
                    before.bytes.clone()
                } else {
                    let file = self.decode(current)?;
                    let old = self.decode(after)?.text;
                    let text = merge_texts(&old, &self.decode(before)?.text, &file.text)
                        .map_err(|conflict| changed(format!("{path}:{}", conflict.line)))?;
                    file.encode(&text).ok_or_else(|| changed(path.clone()))?
                };
                let mode = current.mode;
                Some(Content { bytes, mode })
            }
            _ if now == bytes_of(self.after.as_ref()) => self.before.clone(),
            _ => return Err(changed(path.clone())),
        };
        Ok(Self {
            path: path.clone(),
            before: current,
            after: restored,
            encoding: self.encoding.clone(),
        })
    }

    fn decode(&self, content: &Content) -> Result<EditableText, UserError> {
        let declared = match encoding::by_name(&self.encoding) {
            Some(encoding) => DeclaredEncoding::Known(encoding),
            None => DeclaredEncoding::Nothing,
        };
        EditableText::decode(&self.path, &content.bytes, declared, None)
    }
}

/// The file at `path`. None if nothing is there.
pub fn read_content(root: &Path, path: &str) -> std::io::Result<Option<Content>> {
    check_folders(root, path)?;
    let file = root.join(path);
    let metadata = match file.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        result => result?,
    };
    let limit = size_limit(path, MAX_FILE_SIZE) as u64;
    if metadata.is_symlink() {
        return Err(Error::other("it is a symlink"));
    }
    if !metadata.is_file() || metadata.len() > limit {
        return Err(Error::other("it is not a regular file, or is too large"));
    }
    Ok(Some(Content {
        bytes: read_regular_file(&file, limit)?,
        mode: Some(metadata.permissions().mode() & 0o7777),
    }))
}

/// Checks that the way to `path` leads only through real folders of this repository. Returns the
/// folders on it that do not exist yet.
pub fn check_folders(root: &Path, path: &str) -> std::io::Result<Vec<String>> {
    let mut missing = Vec::new();
    for (end, _) in path.match_indices('/') {
        let name = &path[..end];
        let folder = root.join(name);
        let problem = match folder.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                missing.push(name.to_owned());
                continue;
            }
            Err(error) => return Err(error),
            Ok(metadata) if metadata.is_symlink() => "a symlink",
            Ok(metadata) if !metadata.is_dir() => "not a folder",
            Ok(_) if folder.join(".git").exists() => "another repository",
            Ok(_) => continue,
        };
        return Err(Error::other(format!("{name} is {problem}")));
    }
    Ok(missing)
}

pub fn file_error(action: &str, path: &str, error: Error) -> UserError {
    UserError::system(
        format!("cannot {action} {path}"),
        error,
        "check the file, its folder and the free space, and try again",
    )
}
