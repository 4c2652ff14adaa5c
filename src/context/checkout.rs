//! The files of the head, changed or not.

use std::collections::BTreeMap;

use crate::change::{FileReader, Withheld, listing};
use crate::git::{GitError, Objects, Repo};
use crate::model::Change;
use crate::redact::is_key_file;
use crate::syntax::LARGEST_PARSED;

pub struct Checkout {
    pub repo: Repo,
    /// Each with its blob, unless it is in the work tree.
    pub files: BTreeMap<String, Option<String>>,
    reader: FileReader,
    withheld: Withheld,
}

impl Checkout {
    /// Without those that the user or the repository excludes from review.
    pub fn open(change: &Change, repo: &Repo) -> Result<Self, GitError> {
        let mut files = listing(repo, &change.info.head)?;
        let withheld = Withheld::new(&change.info, Some(repo));
        files.retain(|path, _| !is_key_file(path) && !withheld.is_excluded(path));
        Ok(Self {
            repo: repo.clone(),
            files,
            reader: FileReader::for_head(repo, &change.info),
            withheld,
        })
    }

    /// None for a file that is kept encrypted, and if git cannot say whether it is.
    pub fn read(&self, objects: &Objects, path: &str) -> Option<String> {
        if self.withheld.covers(path).ok()? {
            return None;
        }
        self.reader
            .text(
                objects,
                path,
                self.files.get(path)?.as_deref(),
                LARGEST_PARSED,
            )
            .ok()?
    }
}

pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The word by which other files name this one: its own, or its folder's where it stands for that.
pub fn module_of(path: &str) -> &str {
    let mut names = path.rsplit('/');
    let stem = names
        .next()
        .and_then(|name| name.split('.').next())
        .unwrap_or_default();
    let is_the_folder =
        ["mod", "lib", "index", "__init__"].contains(&stem) || path.ends_with(".go");
    names
        .find(|folder| is_the_folder && *folder != "src")
        .unwrap_or(stem)
}

/// How many folders lie between two files.
pub fn distance(one: &str, other: &str) -> usize {
    let [one, other] = [one, other].map(|path| folder_of(path).split_terminator('/'));
    let shared = one
        .clone()
        .zip(other.clone())
        .take_while(|(a, b)| a == b)
        .count();
    one.count() + other.count() - 2 * shared
}
