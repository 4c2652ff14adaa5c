//! Reads the head and the base of a change, for copies in which code runs.
//!
//! What a command prints goes to a model, so the rules are those of the reviewers' snapshot:
//! secrets are redacted, and there is no key, encrypted or excluded file. Unlike the snapshot,
//! these trees must build. So they keep modes, encodings, binary files, links, submodules and the
//! agents' instruction files, which no agent reads here.

use std::collections::BTreeSet;
use std::path::{Component, Path};

use sha2::{Digest, Sha256};

use super::listing::{Content, Kind, Listed, Listing, list_commit, list_head, read_work_tree};
use super::tree::{Entry, Tree, file_name, is_plain_path, join};
use crate::change::{
    LOCK_FILES, MAX_FILE_SIZE, WithheldFiles, list_head_files, notebook_without_outputs,
};
use crate::encoding;
use crate::git::{GitError, Objects, Repo};
use crate::model::{Change, Head, UserError, is_notebook_path};
use crate::redact::{Redactor, is_key_file, is_or_was_key_file};

/// The trees are held in memory.
const MAX_TOTAL_BYTES: usize = 2 << 30;
const LFS_POINTER_START: &[u8] = b"version https://git-lfs";
/// The files whose text tells which toolchains a project needs, and how it runs its tests.
const MANIFESTS: [&str; 5] = [
    "package.json",
    "go.mod",
    "rust-toolchain",
    "rust-toolchain.toml",
    ".python-version",
];

pub struct Revisions {
    pub repo: Repo,
    pub head: Tree,
    pub base: Tree,
}

impl Revisions {
    pub fn read(change: &Change, redactor: &Redactor) -> Result<Self, UserError> {
        let info = &change.info;
        let (Some(root), Some(base_id), false) = (&info.root, &info.base, info.head == Head::Patch)
        else {
            return Err(UserError::usage(
                "a patch has only the changed lines",
                "apply it on a branch, and review that",
            ));
        };
        let repo = Repo::discover(root)?.at_root();
        let base_listing = list_commit(&repo, base_id)?;
        let head_listing = list_head(&repo, change, base_id, &base_listing)?;

        let mut reader = Reader::new(change, &repo, redactor);
        let mut head = Tree::default();
        reader.add(&mut head, &repo, "", &head_listing)?;
        // The hunks of a stored change have their placeholders already.
        for file in &change.files {
            if !file.redacted_lines.is_empty() && head.has(&file.path) {
                head.redacted.insert(file.path.clone());
            }
        }

        let mut base = Tree::default();
        let mut other_files = Listing::new();
        for (path, listed) in base_listing {
            match head.files.get(&path) {
                Some(entry) if head_listing.get(&path) == Some(&listed) => {
                    if head.redacted.contains(&path) {
                        base.redacted.insert(path.clone());
                    }
                    base.files.insert(path, entry.clone());
                }
                _ => {
                    other_files.insert(path, listed);
                }
            }
        }
        reader.add(&mut base, &repo, "", &other_files)?;
        Ok(Self { repo, head, base })
    }
}

struct Reader<'a> {
    redactor: &'a Redactor,
    withheld: WithheldFiles,
    /// Both paths of each changed file that is withheld. A key file holds keys under any new name.
    withheld_changes: BTreeSet<&'a str>,
    /// The files that the change moves into an excluded path, which are not withheld.
    moved_in: BTreeSet<&'a str>,
    total_bytes: usize,
}

impl<'a> Reader<'a> {
    fn new(change: &'a Change, repo: &Repo, redactor: &'a Redactor) -> Self {
        let withheld = WithheldFiles::new(&change.info, Some(repo));
        let mut withheld_changes = BTreeSet::new();
        let mut moved_in = BTreeSet::new();
        for file in &change.files {
            if is_or_was_key_file(file) || withheld.is_changed_file_withheld(file) {
                withheld_changes.extend([file.path.as_str(), file.base_path()]);
            } else if withheld.is_excluded(&file.path) {
                moved_in.insert(file.path.as_str());
            }
        }
        Self {
            redactor,
            withheld,
            withheld_changes,
            moved_in,
            total_bytes: 0,
        }
    }

    /// Adds the files of `repo`, which is the repository itself or its submodule in `folder`.
    fn add(
        &mut self,
        tree: &mut Tree,
        repo: &Repo,
        folder: &str,
        listing: &Listing,
    ) -> Result<(), UserError> {
        let objects = Objects::open(repo);
        for (own_path, listed) in listing {
            let path = join(folder, own_path);
            let is_added = if !is_plain_path(&path) || self.is_withheld(&path)? {
                false
            } else if listed.kind == Kind::Submodule {
                self.add_submodule(tree, &repo.root().join(own_path), &path, listed)?
            } else if let Some(bytes) = read_content(repo, &objects, own_path, listed)? {
                self.count(bytes.len())?;
                self.add_file(tree, &path, listed.kind, &bytes)
            } else {
                false
            };
            if !is_added {
                tree.left_out.insert(path);
            }
        }
        Ok(())
    }

    fn is_withheld(&self, path: &str) -> Result<bool, GitError> {
        if is_key_file(path) || self.withheld_changes.contains(path) {
            return Ok(true);
        }
        Ok(!self.moved_in.contains(path) && self.withheld.is_withheld(path)?)
    }

    fn count(&mut self, bytes: usize) -> Result<(), UserError> {
        self.total_bytes += bytes;
        if self.total_bytes > MAX_TOTAL_BYTES {
            return Err(UserError::new(
                format!(
                    "the repository has more than {} GB of files",
                    MAX_TOTAL_BYTES >> 30
                ),
                "list the large folders that its tests do not need in `exclude`",
            ));
        }
        Ok(())
    }

    fn add_file(&self, tree: &mut Tree, path: &str, kind: Kind, bytes: &[u8]) -> bool {
        if kind == Kind::Link {
            let target = String::from_utf8_lossy(bytes);
            if !stays_inside(path, &target) {
                return false;
            }
            let link = Entry::Link(target.into_owned().into());
            tree.files.insert(path.to_owned(), link);
            return true;
        }
        // A placeholder would damage it.
        if encoding::is_binary(bytes) && self.redactor.finds_secret_in_binary(bytes) {
            return false;
        }
        let mut entry = Entry::file(bytes, kind == Kind::Executable);
        if let Some(redacted) = redacted_entry(path, &entry, self.redactor) {
            tree.redacted.insert(path.to_owned());
            entry = redacted;
        }
        tree.files.insert(path.to_owned(), entry);
        true
    }

    /// Adds the recorded commit of a submodule, if the user has checked it out and has that commit.
    fn add_submodule(
        &mut self,
        tree: &mut Tree,
        checkout: &Path,
        path: &str,
        listed: &Listed,
    ) -> Result<bool, UserError> {
        if let Content::Object(commit) = &listed.content
            && checkout.join(".git").exists()
            && let Ok(repo) = Repo::discover(checkout)
            && let Ok(listing) = list_commit(&repo, commit)
        {
            self.add(tree, &repo, path, &listing)?;
            return Ok(true);
        }
        Ok(false)
    }
}

/// The file with placeholders for its secrets. None if it has nothing to hide.
pub fn redacted_entry(path: &str, entry: &Entry, redactor: &Redactor) -> Option<Entry> {
    let text = entry.text()?;
    let name = file_name(path);
    let redacted = if is_notebook_path(path) {
        notebook_without_outputs(&text, redactor)
    } else if LOCK_FILES.contains(&name) || name == ".cargo-checksum.json" {
        // Checksums look random, and nothing builds without them.
        redactor.composed_text(&text)
    } else {
        redactor.text(&text)
    };
    if *redacted == text {
        None
    } else {
        Some(entry.with_text(&redacted))
    }
}

fn read_content(
    repo: &Repo,
    objects: &Objects,
    path: &str,
    listed: &Listed,
) -> Result<Option<Vec<u8>>, GitError> {
    let bytes = match &listed.content {
        Content::Object(id) => objects.blob(id, MAX_FILE_SIZE)?,
        Content::Bytes(bytes) => Some(bytes.clone()),
        Content::Unavailable => None,
    };
    match bytes {
        Some(pointer) if pointer.starts_with(LFS_POINTER_START) => {
            Ok(content_behind_pointer(repo, path, &pointer))
        }
        other => Ok(other),
    }
}

/// The work tree's version of a file in Git LFS, if it is the one that `pointer` names.
fn content_behind_pointer(repo: &Repo, path: &str, pointer: &[u8]) -> Option<Vec<u8>> {
    let Content::Bytes(bytes) = read_work_tree(repo.work_tree.as_ref()?, path)?.content else {
        return None;
    };
    let id = format!("oid sha256:{:x}", Sha256::digest(&bytes));
    if String::from_utf8_lossy(pointer).contains(&id) {
        Some(bytes)
    } else {
        None
    }
}

/// Whether a link at `path` leads to somewhere in the repository.
fn stays_inside(path: &str, target: &str) -> bool {
    let mut depth = path.matches('/').count();
    for part in Path::new(target).components() {
        match part {
            Component::Normal(_) => depth += 1,
            Component::CurDir => {}
            Component::ParentDir if depth > 0 => depth -= 1,
            _ => return false,
        }
    }
    !target.is_empty() && !target.contains('\0')
}

/// The paths of the work tree's files, with the text of its manifests alone.
pub fn outline_of_work_tree(repo: &Repo) -> Result<Tree, GitError> {
    let mut tree = Tree::default();
    for path in list_head_files(&repo.at_root(), &Head::WorkTree)?.into_keys() {
        let mut entry = Entry::file("", false);
        if MANIFESTS.contains(&file_name(&path))
            && let Some(listed) = read_work_tree(repo.root(), &path)
            && let Content::Bytes(bytes) = listed.content
        {
            entry = Entry::file(bytes, false);
        }
        tree.files.insert(path, entry);
    }
    Ok(tree)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_links_that_stay_in_the_repository_are_kept() {
        assert!(stays_inside("docs/index.md", "../README.md"));
        for target in ["../../other", "/etc/passwd", "a/../../../b"] {
            assert!(!stays_inside("docs/index.md", target), "{target}");
        }
    }
}
