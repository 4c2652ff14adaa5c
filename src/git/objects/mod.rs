//! Reads blobs and trees.
//!
//! [`Objects::open`] chooses the reader once: libgit2 if it can open the object database, and
//! otherwise the git executable, which takes a process for each read.

mod executable;
mod libgit2;
#[cfg(test)]
mod tests;

use self::executable::ExecutableReader;
use self::libgit2::Libgit2Reader;
use super::{GitError, Repo};

/// A file in a tree.
#[derive(Debug, PartialEq)]
pub struct TreeEntry {
    pub path: String,
    pub blob: String,
    pub is_symlink: bool,
}

trait ObjectReader: Send + Sync {
    /// See [`Objects::blob`].
    fn blob(&self, id: &str, limit: usize) -> Result<Option<Vec<u8>>, GitError>;
    /// See [`Repo::tree`].
    fn tree(&self, tree: &str, paths: &[&str]) -> Result<Vec<TreeEntry>, GitError>;
}

/// The object database of a repository.
pub struct Objects {
    reader: Box<dyn ObjectReader>,
}

impl Objects {
    pub fn open(repo: &Repo) -> Self {
        match Libgit2Reader::open(repo) {
            Some(reader) => Self {
                reader: Box::new(reader),
            },
            None => Self {
                reader: Box::new(ExecutableReader::new(repo)),
            },
        }
    }

    /// The blob with this id, unless it has more than `limit` bytes.
    pub fn blob(&self, id: &str, limit: usize) -> Result<Option<Vec<u8>>, GitError> {
        self.reader.blob(id, limit)
    }
}

impl Repo {
    /// The files of `tree` at and under `paths`, or all of them if `paths` is empty. Submodules are
    /// left out.
    pub fn tree(&self, tree: &str, paths: &[&str]) -> Result<Vec<TreeEntry>, GitError> {
        Objects::open(self).reader.tree(tree, paths)
    }

    /// The content of the file at `path` in `tree`, if there is one. A folder there is an error.
    pub fn file_at(&self, tree: &str, path: &str) -> Result<Option<Vec<u8>>, GitError> {
        let objects = Objects::open(self);
        match &objects.reader.tree(tree, &[path])?[..] {
            [] => Ok(None),
            [file] if file.path == path => objects.blob(&file.blob, usize::MAX),
            // It is a folder, or a path such as `./a`. Git reads it, or says why not.
            _ => self
                .output(&["cat-file", "blob", &format!("{tree}:{path}")])
                .map(Some),
        }
    }
}
