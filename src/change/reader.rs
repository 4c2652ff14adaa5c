//! Reads a repository's files as text, with regard to the encodings that its attributes declare.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use crate::encoding::{self, Encoding};
use crate::git::{AttributeReader, GitError, Objects, Repo};
use crate::model::{ChangeInfo, Head};

pub struct FileReader {
    repo: Repo,
    /// The tree whose attributes hold. None stands for the work tree.
    source: Option<String>,
    /// Started when it is first needed, which in most changes is never.
    attributes: Mutex<Option<AttributeReader<1>>>,
}

/// What a path's `working-tree-encoding` says.
pub enum Declared {
    Nothing,
    Known(&'static Encoding),
    Unknown,
}

impl FileReader {
    pub fn new(repo: &Repo, source: Option<&str>) -> Self {
        Self {
            repo: repo.clone(),
            source: source.map(str::to_owned),
            attributes: Mutex::default(),
        }
    }

    pub fn for_head(repo: &Repo, info: &ChangeInfo) -> Self {
        Self::new(
            repo,
            if info.head == Head::WorkTree {
                None
            } else {
                info.judge()
            },
        )
    }

    /// The text of `blob`, or without one, of `path` in the work tree. None for a file that is
    /// missing, binary or larger than `limit`.
    pub fn text(
        &self,
        objects: &Objects,
        path: &str,
        blob: Option<&str>,
        limit: usize,
    ) -> Result<Option<String>, GitError> {
        let bytes = match blob {
            Some(id) => objects.blob(id, limit)?,
            None => match from_work_tree(self.repo.root(), path, limit) {
                Some(bytes) => self.as_stored(path, bytes)?,
                None => None,
            },
        };
        match bytes {
            Some(bytes) if !encoding::is_binary(&bytes) => Ok(Some(
                encoding::decode(&bytes, self.expected(path, &bytes)?).text,
            )),
            _ => Ok(None),
        }
    }

    /// What git would store for these bytes of the work tree: UTF-8, if the path declares an
    /// encoding. None if they cannot be read in that encoding.
    pub fn as_stored(&self, path: &str, bytes: Vec<u8>) -> Result<Option<Vec<u8>>, GitError> {
        if bytes.is_ascii() && !bytes.contains(&0) && !bytes.contains(&b'\x1b') {
            return Ok(Some(bytes));
        }
        Ok(match self.declared(path)? {
            Declared::Nothing => Some(bytes),
            Declared::Unknown => None,
            Declared::Known(declared) => {
                let decoded = encoding::decode_as(&bytes, declared);
                if decoded.is_exact {
                    Some(decoded.text.into_bytes())
                } else {
                    None
                }
            }
        })
    }

    /// The declared encoding of a blob that is not UTF-8, as one is that was committed before the
    /// declaration.
    pub fn expected(&self, path: &str, blob: &[u8]) -> Result<Option<&'static Encoding>, GitError> {
        if str::from_utf8(blob).is_ok() {
            return Ok(None);
        }
        Ok(match self.declared(path)? {
            Declared::Known(declared) => Some(declared),
            Declared::Nothing | Declared::Unknown => None,
        })
    }

    pub fn declared(&self, path: &str) -> Result<Declared, GitError> {
        let mut slot = self
            .attributes
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let mut attributes = match slot.take() {
            Some(running) => running,
            None => AttributeReader::start(
                &self.repo,
                ["working-tree-encoding"],
                self.source.as_deref(),
            )?,
        };
        let [name] = attributes.values(path)?;
        *slot = Some(attributes);
        Ok(name.map_or(Declared::Nothing, |name| {
            encoding::named(&name).map_or(Declared::Unknown, Declared::Known)
        }))
    }
}

/// The bytes of a regular file, unless it has more than `limit`.
pub fn from_work_tree(root: &Path, path: &str, limit: usize) -> Option<Vec<u8>> {
    let path = root.join(path);
    // A folder on the way may have become a symlink since git saw it.
    let is_direct = path.canonicalize().ok()? == path;
    let metadata = path.symlink_metadata().ok()?;
    if is_direct && metadata.is_file() && metadata.len() <= limit as u64 {
        std::fs::read(path).ok()
    } else {
        None
    }
}
