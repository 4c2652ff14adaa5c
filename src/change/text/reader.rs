//! Reads a repository's files as text, with regard to the encodings that its attributes declare.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use crate::change::limits::size_limit;
use crate::change::logging::OkOrLog;
use crate::change::notebook;
use crate::encoding::{self, Encoding};
use crate::git::{AttributeReader, GitError, Objects, Repo};
use crate::model::{ChangeInfo, Head, is_notebook_path};

pub struct FileReader {
    repo: Repo,
    /// The tree whose attributes apply. None stands for the work tree.
    attribute_source: Option<String>,
    /// Started when it is first needed, which in most changes is never.
    attributes: Mutex<Option<AttributeReader<1>>>,
}

/// What a path's `working-tree-encoding` says.
pub enum DeclaredEncoding {
    Nothing,
    Known(&'static Encoding),
    Unknown,
}

impl FileReader {
    pub fn new(repo: &Repo, attribute_source: Option<&str>) -> Self {
        Self {
            repo: repo.clone(),
            attribute_source: attribute_source.map(str::to_owned),
            attributes: Mutex::default(),
        }
    }

    /// A reader for the files of a change's head.
    pub fn for_head(repo: &Repo, info: &ChangeInfo) -> Self {
        let attribute_source = match info.head {
            Head::WorkTree => None,
            _ => info.settings_commit(),
        };
        Self::new(repo, attribute_source)
    }

    /// The text of `blob`, or without one, of `path` in the work tree. None for a file that is
    /// missing, binary or larger than `limit`. A notebook is read as cells.
    pub fn text(
        &self,
        objects: &Objects,
        path: &str,
        blob: Option<&str>,
        limit: usize,
    ) -> Result<Option<String>, GitError> {
        let stored = self.stored_text(objects, path, blob, size_limit(path, limit))?;
        if !is_notebook_path(path) {
            return Ok(stored);
        }
        let text = stored.map(|json| notebook::readable_text(&json));
        Ok(text.filter(|text| text.len() <= limit))
    }

    /// Like [`Self::text`], but gives the JSON of a notebook.
    pub fn stored_text(
        &self,
        objects: &Objects,
        path: &str,
        blob: Option<&str>,
        limit: usize,
    ) -> Result<Option<String>, GitError> {
        let bytes = match blob {
            Some(id) => objects.blob(id, limit)?,
            None => match read_from_work_tree(self.repo.root(), path, limit) {
                Some(bytes) => self.as_stored(path, bytes)?,
                None => None,
            },
        };
        let Some(bytes) = bytes else {
            return Ok(None);
        };
        if encoding::is_binary(&bytes) {
            return Ok(None);
        }
        let expected = self.expected_encoding(path, &bytes)?;
        Ok(Some(encoding::decode(&bytes, expected).text))
    }

    /// What git would store for these bytes of the work tree: UTF-8, if the path declares an
    /// encoding. None if they cannot be read in that encoding.
    pub fn as_stored(&self, path: &str, bytes: Vec<u8>) -> Result<Option<Vec<u8>>, GitError> {
        if bytes.is_ascii() && !bytes.contains(&0) && !bytes.contains(&b'\x1b') {
            return Ok(Some(bytes));
        }
        Ok(match self.declared_encoding(path)? {
            DeclaredEncoding::Nothing => Some(bytes),
            DeclaredEncoding::Unknown => None,
            DeclaredEncoding::Known(declared) => {
                let decoded = encoding::decode_as(&bytes, declared);
                if decoded.is_exact {
                    Some(decoded.text.into_bytes())
                } else {
                    None
                }
            }
        })
    }

    /// The declared encoding of a blob that is not UTF-8. Git stores such a blob if the file was
    /// committed before the declaration.
    pub fn expected_encoding(
        &self,
        path: &str,
        blob: &[u8],
    ) -> Result<Option<&'static Encoding>, GitError> {
        if str::from_utf8(blob).is_ok() {
            return Ok(None);
        }
        Ok(match self.declared_encoding(path)? {
            DeclaredEncoding::Known(declared) => Some(declared),
            DeclaredEncoding::Nothing | DeclaredEncoding::Unknown => None,
        })
    }

    /// The encoding that the attributes declare for `path`.
    pub fn declared_encoding(&self, path: &str) -> Result<DeclaredEncoding, GitError> {
        let mut slot = self
            .attributes
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        // After an error the reader is out of sync with git, so it is put back only on success.
        let mut attributes = match slot.take() {
            Some(running) => running,
            None => AttributeReader::start(
                &self.repo,
                ["working-tree-encoding"],
                self.attribute_source.as_deref(),
            )?,
        };
        let [name] = attributes.values(path)?;
        *slot = Some(attributes);
        let Some(name) = name else {
            return Ok(DeclaredEncoding::Nothing);
        };
        Ok(encoding::by_name(&name).map_or(DeclaredEncoding::Unknown, DeclaredEncoding::Known))
    }
}

/// The bytes of a regular file, unless it has more than `limit`.
pub fn read_from_work_tree(root: &Path, path: &str, limit: usize) -> Option<Vec<u8>> {
    let path = root.join(path);
    // A folder on the way may have become a symlink since git saw it.
    let is_direct = path.canonicalize().ok()? == path;
    let metadata = path.symlink_metadata().ok()?;
    if is_direct && metadata.is_file() && metadata.len() <= limit as u64 {
        std::fs::read(path).ok_or_log("read a file of the work tree")
    } else {
        None
    }
}
