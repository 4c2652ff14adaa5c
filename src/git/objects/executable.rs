//! Reads objects with the git executable, which is slow but can read every repository.

use super::{ObjectReader, TreeEntry};
use crate::git::{GitError, Repo, split_nul};

const SYMLINK_MODE: &str = "120000";

pub struct ExecutableReader {
    repo: Repo,
}

impl ExecutableReader {
    pub fn new(repo: &Repo) -> Self {
        Self { repo: repo.clone() }
    }

    /// Whether `git replace` makes git read some objects in place of others.
    pub fn has_replacements(&self) -> bool {
        *self.repo.has_replacements.get_or_init(|| {
            let refs = self
                .repo
                .query(&["for-each-ref", "--count=1", "refs/replace/"]);
            refs.is_none_or(|refs| !refs.is_empty())
        })
    }
}

impl ObjectReader for ExecutableReader {
    fn blob(&self, id: &str, limit: usize) -> Result<Option<Vec<u8>>, GitError> {
        let content = self.repo.output(&["cat-file", "blob", id])?;
        if content.len() > limit {
            return Ok(None);
        }
        Ok(Some(content))
    }

    fn tree(&self, tree: &str, paths: &[&str]) -> Result<Vec<TreeEntry>, GitError> {
        let mut args = vec![
            "--literal-pathspecs",
            "ls-tree",
            "-r",
            "-z",
            "--full-tree",
            tree,
            "--",
        ];
        args.extend(paths);
        let output = self.repo.output(&args)?;
        Ok(split_nul(&output)
            .filter_map(|line| parse_entry(&line))
            .collect())
    }
}

/// Reads `<mode> blob <id>\t<path>`. None for a submodule.
fn parse_entry(line: &str) -> Option<TreeEntry> {
    let (details, path) = line.split_once('\t')?;
    let (mode, blob) = details.split_once(" blob ")?;
    Some(TreeEntry {
        path: path.into(),
        blob: blob.into(),
        is_symlink: mode == SYMLINK_MODE,
    })
}
