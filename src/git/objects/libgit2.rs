//! Reads objects in this process, with libgit2.
//!
//! Only the object database is opened, which works whatever format the refs and the index have.
//! What libgit2 cannot read from there is passed on to the git executable, which also resolves
//! names and abbreviated ids, and fetches what a partial clone lacks.

use std::sync::{Mutex, MutexGuard, PoisonError};

use git2::{FileMode, ObjectType, Odb, Oid, Repository, Tree};

use super::executable::ExecutableReader;
use super::{ObjectReader, TreeEntry};
use crate::git::{GitError, Repo};

const SHA1_HEX_LENGTH: usize = 40;
/// A crafted tree could overflow the stack, so deeper ones are left to git.
const MAX_TREE_DEPTH: usize = 100;

pub struct Libgit2Reader {
    /// libgit2 lets only one thread at a time use it.
    repository: Mutex<Repository>,
    fallback: ExecutableReader,
}

impl Libgit2Reader {
    /// Opens the object database. Returns `None` if libgit2 cannot read this repository.
    pub fn open(repo: &Repo) -> Option<Self> {
        if repo.is_sha256 {
            return None;
        }
        let folder = repo.common_dir.join("objects");
        match open_database(folder.to_str()?) {
            Ok(repository) => Some(Self {
                repository: Mutex::new(repository),
                fallback: ExecutableReader::new(repo),
            }),
            Err(error) => {
                tracing::debug!(%error, "libgit2 cannot open the object database");
                None
            }
        }
    }

    fn repository(&self) -> MutexGuard<'_, Repository> {
        self.repository
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn read_blob(&self, id: Oid, limit: usize) -> Result<Option<Vec<u8>>, git2::Error> {
        let repository = self.repository();
        let database = repository.odb()?;
        let (size, _) = database.read_header(id)?;
        if size > limit {
            return Ok(None);
        }
        Ok(Some(database.read(id)?.data().to_vec()))
    }

    /// Lists the files of a tree. `id` may also name a commit or tag that points to one.
    pub(super) fn read_tree(&self, id: Oid, paths: &[&str]) -> Result<Vec<TreeEntry>, git2::Error> {
        let repository = self.repository();
        let root = repository.find_object(id, None)?.peel_to_tree()?;
        let mut walk = TreeWalk {
            repository: &repository,
            paths,
            files: Vec::new(),
        };
        walk.visit(&root, b"", 0)?;
        Ok(walk.files)
    }
}

impl ObjectReader for Libgit2Reader {
    fn blob(&self, id: &str, limit: usize) -> Result<Option<Vec<u8>>, GitError> {
        if let Some(oid) = parse_full_id(id) {
            match self.read_blob(oid, limit) {
                Ok(content) => return Ok(content),
                Err(error) => tracing::debug!(id, %error, "libgit2 cannot read a blob"),
            }
        }
        self.fallback.blob(id, limit)
    }

    fn tree(&self, tree: &str, paths: &[&str]) -> Result<Vec<TreeEntry>, GitError> {
        // libgit2 ignores replacements, and would list another tree than the one that git diffs.
        if let Some(oid) = parse_full_id(tree)
            && paths.iter().all(|path| is_normalized(path))
            && !self.fallback.has_replacements()
        {
            match self.read_tree(oid, paths) {
                Ok(files) => return Ok(files),
                Err(error) => tracing::debug!(tree, %error, "libgit2 cannot read a tree"),
            }
        }
        self.fallback.tree(tree, paths)
    }
}

fn open_database(folder: &str) -> Result<Repository, git2::Error> {
    let database = Odb::new()?;
    database.add_disk_alternate(folder)?;
    Repository::from_odb(database)
}

fn parse_full_id(text: &str) -> Option<Oid> {
    if text.len() != SHA1_HEX_LENGTH {
        return None;
    }
    text.parse().ok()
}

/// Whether `path` is spelled as trees spell it, so that it can be compared byte for byte.
fn is_normalized(path: &str) -> bool {
    path.split('/').all(|name| !["", ".", ".."].contains(&name))
}

/// Collects files in the order of `git ls-tree -r`, and opens only the folders that matter.
struct TreeWalk<'a> {
    repository: &'a Repository,
    /// The paths to collect. Empty means all files.
    paths: &'a [&'a str],
    files: Vec<TreeEntry>,
}

impl TreeWalk<'_> {
    /// `prefix` is the path of `tree` with a slash after it, and is empty for the root.
    fn visit(&mut self, tree: &Tree, prefix: &[u8], depth: usize) -> Result<(), git2::Error> {
        if depth > MAX_TREE_DEPTH {
            return Err(git2::Error::from_str("its folders are nested too deeply"));
        }
        for entry in tree {
            let mut path = [prefix, entry.name_bytes()].concat();
            match entry.kind() {
                Some(ObjectType::Blob) if self.is_wanted(&path) => self.files.push(TreeEntry {
                    path: String::from_utf8_lossy(&path).into_owned(),
                    blob: entry.id().to_string(),
                    is_symlink: entry.filemode() == i32::from(FileMode::Link),
                }),
                Some(ObjectType::Tree) if self.is_wanted(&path) || self.leads_to_wanted(&path) => {
                    let subtree = self.repository.find_tree(entry.id())?;
                    path.push(b'/');
                    self.visit(&subtree, &path, depth + 1)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn is_wanted(&self, path: &[u8]) -> bool {
        self.paths.is_empty()
            || self
                .paths
                .iter()
                .any(|wanted| is_at_or_under(path, wanted.as_bytes()))
    }

    fn leads_to_wanted(&self, folder: &[u8]) -> bool {
        self.paths
            .iter()
            .any(|wanted| is_at_or_under(wanted.as_bytes(), folder))
    }
}

fn is_at_or_under(path: &[u8], ancestor: &[u8]) -> bool {
    path.strip_prefix(ancestor)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(b"/"))
}
