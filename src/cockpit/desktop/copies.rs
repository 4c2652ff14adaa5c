//! Read-only copies of files that the work tree does not have, for the user's editor.
//!
//! An editor with a window of its own returns at once, so a copy stays until the cockpit closes.
//! Each is alone in a private folder, under the last part of its path. So no path can lead out of
//! that folder, and no settings file of the change lies beside it.

use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;

const FOLDER_PREFIX: &str = "swisscheese-read-only-";
/// The copies of a cockpit that was killed are removed at this age.
const MAX_AGE: Duration = Duration::from_secs(7 * 24 * 60 * 60);

#[derive(Default)]
pub struct Copies(Vec<FileCopy>);

struct FileCopy {
    folder: TempDir,
    path: PathBuf,
    bytes: Vec<u8>,
}

impl FileCopy {
    fn was_edited(&self) -> bool {
        std::fs::read(&self.path).is_ok_and(|present| present != self.bytes)
    }
}

impl Copies {
    /// Writes a copy of the file that has `path` in the repository, and returns where it is.
    pub fn write(&mut self, path: &str, bytes: Vec<u8>) -> std::io::Result<PathBuf> {
        if self.0.is_empty() {
            std::thread::spawn(remove_old_folders);
        }
        let folder = tempfile::Builder::new()
            .prefix(FOLDER_PREFIX)
            .permissions(std::fs::Permissions::from_mode(0o700))
            .tempdir()?;
        let name = Path::new(path).file_name().unwrap_or("file".as_ref());
        let path = std::path::absolute(folder.path().join(name))?;
        let mut options = std::fs::File::options();
        options.write(true).create_new(true).mode(0o400);
        options.open(&path)?.write_all(&bytes)?;
        self.0.push(FileCopy {
            folder,
            path: path.clone(),
            bytes,
        });
        Ok(path)
    }

    /// Whether the user has overwritten this copy.
    pub fn was_edited(&self, path: &Path) -> bool {
        self.0
            .iter()
            .any(|copy| copy.path == path && copy.was_edited())
    }
}

/// Removes the copies, but for those that hold the user's own text by now.
impl Drop for Copies {
    fn drop(&mut self) {
        for copy in &mut self.0 {
            let was_edited = copy.was_edited();
            copy.folder.disable_cleanup(was_edited);
        }
    }
}

fn remove_old_folders() {
    let Ok(entries) = std::env::temp_dir().read_dir() else {
        return;
    };
    for entry in entries.flatten() {
        if !entry
            .file_name()
            .to_string_lossy()
            .starts_with(FOLDER_PREFIX)
        {
            continue;
        }
        let modified = entry.metadata().and_then(|metadata| metadata.modified());
        if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > MAX_AGE))
            && let Err(error) = std::fs::remove_dir_all(entry.path())
        {
            tracing::debug!(%error, "cannot remove an old read-only copy");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_is_read_only_stays_in_its_folder_and_goes_with_the_cockpit() {
        let mut copies = Copies::default();
        let path = copies
            .write("../../etc/cart.py", b"one\n".to_vec())
            .unwrap();
        assert_eq!(path, copies.0[0].folder.path().join("cart.py"));
        assert!(path.metadata().unwrap().permissions().readonly());
        drop(copies);
        assert!(!path.parent().unwrap().exists());
    }

    #[test]
    fn a_copy_that_the_user_has_overwritten_is_kept() {
        let mut copies = Copies::default();
        let path = copies.write("cart.py", b"one\n".to_vec()).unwrap();
        std::fs::remove_file(&path).unwrap();
        std::fs::write(&path, "mine\n").unwrap();
        drop(copies);
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "mine\n");
        std::fs::remove_dir_all(path.parent().unwrap()).unwrap();
    }
}
