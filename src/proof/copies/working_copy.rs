//! A folder in which commands run, and which is put back as it was after each of them.
//!
//! It holds `code`, `home`, and a folder for each toolchain's builds. Writing all that anew for
//! each run would take too long. So every file has a stamp, and only what differs is removed or
//! written. The folder is never touched while a command runs in it.

use std::collections::BTreeSet;
use std::io::{Error, ErrorKind, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use super::stamps::{self, Stamp, Stamps};
use super::tree::{Entry, Files, is_inside, parent};

const STANDARD_FOLDERS: [&str; 2] = ["code", "home"];

pub struct WorkingCopy {
    folder: PathBuf,
    /// What we have written, by paths from `folder`.
    written: Files,
    /// All that belongs in the folder: what we have written, and what builds have.
    stamps: Stamps,
}

/// What a command has done to a copy, by paths from the copy's folder.
#[derive(Debug, Default)]
pub struct Leftovers {
    /// The files that it has changed, replaced or removed.
    pub changed: Vec<String>,
    /// The files that it has made.
    pub added: Vec<String>,
}

impl WorkingCopy {
    pub fn create(folder: PathBuf) -> std::io::Result<Self> {
        std::fs::create_dir(&folder)?;
        Ok(Self {
            folder,
            written: Files::new(),
            stamps: Stamps::new(),
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The files in one of the copy's folders, with their sizes.
    pub fn files_in<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = (&'a str, u64)> {
        self.stamps.iter().filter_map(move |(path, stamp)| {
            let path = path.strip_prefix(folder)?.strip_prefix('/')?;
            match stamp {
                Stamp::File { size, .. } => Some((path, *size)),
                Stamp::Folder => None,
            }
        })
    }

    /// Makes the copy have `wanted`, and no other file of those that we have written.
    pub fn update(&mut self, wanted: Files) -> std::io::Result<()> {
        let mut outdated = Vec::new();
        for (path, entry) in &self.written {
            if wanted.get(path) != Some(entry) {
                outdated.push(path.clone());
            }
        }
        for path in outdated {
            self.remove(&path)?;
            self.remove_empty_folders(parent(&path));
        }

        for folder in STANDARD_FOLDERS {
            self.create_folder(folder)?;
        }
        for (path, entry) in wanted {
            if self.written.contains_key(&path) {
                continue;
            }
            // A build has made a file of this name.
            if self.stamps.contains_key(&path) {
                self.remove(&path)?;
            }
            let full_path = self.folder.join(&path);
            let result = self
                .create_folder(parent(&path))
                .and_then(|()| write_entry(&full_path, &entry));
            match result {
                Ok(()) => {}
                // Two of the repository's names differ only in case, which this file system
                // ignores.
                Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
                Err(error) => {
                    let name = path.strip_prefix("code/").unwrap_or(&path);
                    return Err(Error::new(error.kind(), format!("{name}: {error}")));
                }
            }
            let stamp = Stamp::of(&full_path.symlink_metadata()?);
            self.stamps.insert(path.clone(), stamp);
            self.written.insert(path, entry);
        }
        Ok(())
    }

    /// Takes all that is in the folder now as belonging there. Only what has run none of a
    /// reproduction's code may be kept so.
    pub fn keep_changes(&mut self) -> std::io::Result<()> {
        self.stamps = stamps::scan(&self.folder)?;
        self.written
            .retain(|path, _| self.stamps.contains_key(path));
        Ok(())
    }

    /// Removes all that has been made or touched. The next update writes our own files again.
    pub fn undo_changes(&mut self) -> std::io::Result<Leftovers> {
        let present = stamps::scan(&self.folder)?;
        let mut leftovers = Leftovers::default();
        let mut removed = BTreeSet::new();
        for (path, stamp) in &present {
            let known = self.stamps.get(path);
            if known == Some(stamp) {
                continue;
            }
            if known.is_none() && *stamp != Stamp::Folder {
                leftovers.added.push(path.clone());
            }
            if !removed.contains(parent(path)) {
                stamps::remove(&self.folder.join(path))?;
            }
            removed.insert(path.as_str());
        }

        self.stamps.retain(|path, stamp| {
            let is_untouched = present.get(path) == Some(stamp);
            if !is_untouched && *stamp != Stamp::Folder {
                leftovers.changed.push(path.clone());
            }
            is_untouched
        });
        for path in &leftovers.changed {
            self.written.remove(path);
        }
        Ok(leftovers)
    }

    /// Removes the files and folders for whose paths `is_unwanted` holds.
    pub fn remove_matching(&mut self, is_unwanted: impl Fn(&str) -> bool) -> std::io::Result<()> {
        let paths = self.stamps.keys().filter(|path| is_unwanted(path));
        for path in paths.cloned().collect::<Vec<_>>() {
            self.remove(&path)?;
        }
        Ok(())
    }

    fn remove(&mut self, path: &str) -> std::io::Result<()> {
        stamps::remove(&self.folder.join(path))?;
        self.written.remove(path);
        if self.stamps.remove(path) == Some(Stamp::Folder) {
            self.stamps.retain(|other, _| !is_inside(other, path));
            self.written.retain(|other, _| !is_inside(other, path));
        }
        Ok(())
    }

    /// Python can import an empty folder, so none may stay behind.
    fn remove_empty_folders(&mut self, mut folder: &str) {
        while !folder.is_empty() && std::fs::remove_dir(self.folder.join(folder)).is_ok() {
            self.stamps.remove(folder);
            folder = parent(folder);
        }
    }

    /// Creates a folder with those above it. It never goes through a link.
    fn create_folder(&mut self, folder: &str) -> std::io::Result<()> {
        if folder.is_empty() || self.stamps.get(folder) == Some(&Stamp::Folder) {
            return Ok(());
        }
        self.create_folder(parent(folder))?;
        let path = self.folder.join(folder);
        match std::fs::create_dir(&path) {
            Ok(()) => {}
            // The file system may ignore case.
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                if !path.symlink_metadata()?.is_dir() {
                    return Err(error);
                }
            }
            Err(error) => return Err(error),
        }
        self.stamps.insert(folder.to_owned(), Stamp::Folder);
        Ok(())
    }
}

/// Writes `files` into a folder that no command can write to.
pub fn write_files(folder: &Path, files: &Files) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    for (path, entry) in files {
        std::fs::create_dir_all(folder.join(parent(path)))?;
        write_entry(&folder.join(path), entry)?;
    }
    Ok(())
}

fn write_entry(path: &Path, entry: &Entry) -> std::io::Result<()> {
    match entry {
        Entry::Link(target) => symlink(target, path),
        Entry::File {
            bytes,
            is_executable,
        } => std::fs::OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(if *is_executable { 0o755 } else { 0o644 })
            .open(path)?
            .write_all(bytes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proof::copies::tree::Tree;

    fn copy_of(files: &[(&str, &str)]) -> (tempfile::TempDir, WorkingCopy) {
        let folder = tempfile::tempdir().unwrap();
        let mut copy = WorkingCopy::create(folder.path().join("copy")).unwrap();
        copy.update(Tree::of(files).files).unwrap();
        (folder, copy)
    }

    #[test]
    fn what_a_command_has_done_is_reported_and_undone() {
        let files = [("code/a", "1"), ("code/b/c", "2"), ("code/d", "3")];
        let (_folder, mut copy) = copy_of(&files);
        let code = copy.folder().join("code");
        std::fs::write(code.join("a"), "other").unwrap();
        std::fs::remove_dir_all(code.join("b")).unwrap();
        std::fs::create_dir(code.join("new")).unwrap();
        std::fs::write(code.join("new/file"), "").unwrap();

        let leftovers = copy.undo_changes().unwrap();
        copy.update(Tree::of(&files).files).unwrap();

        assert_eq!(leftovers.changed, ["code/a", "code/b/c"]);
        assert_eq!(leftovers.added, ["code/new/file"]);
        assert_eq!(std::fs::read(code.join("a")).unwrap(), b"1");
        assert!(code.join("b/c").exists() && !code.join("new").exists());
    }

    #[test]
    fn a_folder_that_was_replaced_by_a_link_is_not_followed() {
        let files = [("code/a", "1")];
        let (folder, mut copy) = copy_of(&files);
        let outside = folder.path().join("outside");
        std::fs::create_dir(&outside).unwrap();
        std::fs::write(outside.join("a"), "mine").unwrap();
        std::fs::remove_dir_all(copy.folder().join("code")).unwrap();
        symlink(&outside, copy.folder().join("code")).unwrap();

        copy.undo_changes().unwrap();
        copy.update(Tree::of(&files).files).unwrap();

        assert_eq!(std::fs::read(outside.join("a")).unwrap(), b"mine");
    }

    #[test]
    fn the_folder_of_an_earlier_reproduction_goes_with_its_files() {
        let (_folder, mut copy) = copy_of(&[("code/a", ""), ("code/x/y/repro.py", "")]);
        copy.update(Tree::of(&[("code/a", "")]).files).unwrap();
        assert!(!copy.folder().join("code/x").exists());
    }
}
