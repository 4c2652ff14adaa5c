//! Keeps built dependencies in our own folder, so that the base and later runs need not build them.
//!
//! No command can reach this folder: builds are copied in and out. They are made before any code of
//! a reproduction runs, but a change's own build scripts do run. So what someone else's change has
//! built is offered only to later revisions of that change.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};

use super::toolchain::{Build, children};
use crate::model::{ChangeInfo, random_id};
use crate::sandbox::process::{TempFolder, remove_folder};

const MAX_TOTAL_BYTES: u64 = 8 << 30;
const MAX_ENTRY_BYTES: u64 = MAX_TOTAL_BYTES / 2;
const MAX_UNUSED_TIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// The file in an entry that has its size. Its modification time is that of the entry's last use.
const SIZE_FILE: &str = "size";
const FILES_FOLDER: &str = "files";

pub struct BuildCache {
    folder: PathBuf,
    /// Whose builds may be used, the best first. Builds are saved for the first alone.
    owners: Vec<String>,
}

impl BuildCache {
    pub fn new(cache_folder: &Path, info: &ChangeInfo) -> Self {
        let mut owners = vec![info.repository.clone()];
        if info.may_have_other_authors {
            owners.insert(0, format!("{}\n{}", info.repository, info.series));
        }
        Self {
            folder: cache_folder.join("builds"),
            owners,
        }
    }

    fn entry(&self, owner: &str, build: &Build) -> PathBuf {
        let digest = Sha256::digest(format!("{owner}\n{}", build.compiler));
        let name = format!("{}-{}", build.folder, hex::encode(&digest[..8]));
        self.folder.join(name)
    }

    /// Keeps other runs from replacing or removing an entry, until the file is dropped.
    fn lock(&self) -> std::io::Result<File> {
        std::fs::create_dir_all(&self.folder)?;
        let file = File::create(self.folder.join("lock"))?;
        file.lock()?;
        Ok(file)
    }

    /// Fills `target` with what has been saved, if anything has.
    pub fn restore(&self, build: &Build, target: &Path) -> std::io::Result<()> {
        let _lock = self.lock()?;
        let mut entries = self.owners.iter().map(|owner| self.entry(owner, build));
        let Some(entry) = entries.find(|entry| size_of(entry).is_some()) else {
            return Ok(());
        };
        File::open(entry.join(SIZE_FILE))?.set_modified(SystemTime::now())?;
        let mut pending = vec![(entry.join(FILES_FOLDER), target.to_owned())];
        while let Some((from, to)) = pending.pop() {
            std::fs::create_dir_all(&to)?;
            for (name, path) in children(&from) {
                if path.is_dir() {
                    pending.push((path, to.join(name)));
                } else {
                    copy_file(&path, &to.join(name), build.needs_times)?;
                }
            }
        }
        Ok(())
    }

    /// Saves `files` of the folder `source`, if they are clearly more than what has been saved.
    pub fn save(&self, build: &Build, source: &Path, files: &[(&str, u64)]) -> std::io::Result<()> {
        let entry = self.entry(&self.owners[0], build);
        let size: u64 = files.iter().map(|(_, size)| size).sum();
        let saved_size = self
            .owners
            .iter()
            .find_map(|owner| size_of(&self.entry(owner, build)));
        let saved_size = saved_size.unwrap_or(0);
        if size <= saved_size + saved_size / 20 {
            return Ok(());
        }
        let _lock = self.lock()?;
        remove_folder(&entry)?;
        // Old versions of dependencies pile up. The next run starts afresh.
        if size > MAX_ENTRY_BYTES {
            return Ok(());
        }
        self.make_room(size)?;

        let draft = TempFolder::at(self.folder.join(random_id('d')))?;
        for (path, _) in files {
            let from = source.join(path);
            // A link could lead to any file of the user's.
            if from.symlink_metadata()?.is_file() {
                let to = draft.path().join(FILES_FOLDER).join(path);
                std::fs::create_dir_all(to.with_file_name(""))?;
                copy_file(&from, &to, build.needs_times)?;
            }
        }
        std::fs::write(draft.path().join(SIZE_FILE), size.to_string())?;
        std::fs::rename(draft.path(), entry)
    }

    /// Removes the entries that are old or unfinished, and the least recently used ones for which
    /// there is no room beside `needed` bytes.
    fn make_room(&self, needed: u64) -> std::io::Result<()> {
        let mut entries = Vec::new();
        for (_, path) in children(&self.folder) {
            if path.is_dir() {
                let used_at = path
                    .join(SIZE_FILE)
                    .metadata()
                    .and_then(|file| file.modified());
                let unused_time = used_at.map(|time| time.elapsed().unwrap_or_default());
                entries.push((unused_time.unwrap_or(Duration::MAX), path));
            }
        }
        entries.sort();
        let mut total = needed;
        for (unused_time, path) in entries {
            total += size_of(&path).unwrap_or(0);
            if unused_time > MAX_UNUSED_TIME || total > MAX_TOTAL_BYTES {
                remove_folder(&path)?;
            }
        }
        Ok(())
    }
}

fn size_of(entry: &Path) -> Option<u64> {
    std::fs::read_to_string(entry.join(SIZE_FILE))
        .ok()?
        .parse()
        .ok()
}

fn copy_file(from: &Path, to: &Path, keeps_time: bool) -> std::io::Result<()> {
    std::fs::copy(from, to)?;
    let time = if keeps_time {
        from.metadata()?.modified()?
    } else {
        SystemTime::now()
    };
    File::open(to)?.set_modified(time)
}
