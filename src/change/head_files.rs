//! Lists all files of a change's head, whether that is a commit, the index or the work tree.

use std::collections::BTreeMap;

use crate::git::{GitError, Repo, split_nul};
use crate::model::Head;

/// The head's regular files, each with its blob unless it is in the work tree.
pub fn list_head_files(
    repo: &Repo,
    head: &Head,
) -> Result<BTreeMap<String, Option<String>>, GitError> {
    match head {
        Head::Commit(id) => {
            let output = repo.output(&["ls-tree", "-r", "-z", "--full-tree", id])?;
            Ok(regular_files(&output, 2))
        }
        Head::Index => {
            let output = repo.output(&["ls-files", "--stage", "-z"])?;
            Ok(regular_files(&output, 1))
        }
        Head::WorkTree | Head::Patch => {
            let args = [
                "ls-files",
                "--cached",
                "--others",
                "--exclude-standard",
                "-z",
            ];
            let output = repo.output(&args)?;
            Ok(split_nul(&output)
                .map(|path| (path.into_owned(), None))
                .collect())
        }
    }
}

/// Parses entries that begin with a mode, have the blob in `blob_column`, and end in a tab and a
/// path. The mode of a regular file starts with 100.
fn regular_files(output: &[u8], blob_column: usize) -> BTreeMap<String, Option<String>> {
    split_nul(output)
        .filter(|entry| entry.starts_with("100"))
        .filter_map(|entry| {
            let (details, path) = entry.split_once('\t')?;
            let blob = details.split(' ').nth(blob_column)?;
            Some((path.to_owned(), Some(blob.to_owned())))
        })
        .collect()
}
