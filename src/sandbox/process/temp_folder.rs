//! Temporary folders that are removed even if we are killed.
//!
//! A folder's watchdog starts before the folder exists, and ends after it is gone. If the watchdog
//! is killed too, the folder's lock is free, and the next start removes it.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Once, PoisonError, Weak};

use tempfile::TempDir;

use super::call_tag::CallTag;
use super::group::ProcessGroup;
use super::removal::remove_folder;
use crate::model::random_id;

const PREFIX: &str = "swisscheese";
/// The file that is locked for as long as the folder's owner lives.
const LOCK_FILE: &str = "in-use";
/// The longest TMPDIR that we use. A Unix socket's whole path is limited to about 100 bytes.
const MAX_TEMP_DIR_BYTES: usize = 64;

pub struct TempFolder {
    path: PathBuf,
    lock: Option<File>,
    /// Has no member but its watchdog, which removes the folder.
    _group: ProcessGroup,
}

impl TempFolder {
    /// Makes a folder that only the user can enter. It needs a runtime.
    pub fn new() -> std::io::Result<Self> {
        static SWEEP: Once = Once::new();
        let mut parent = std::env::temp_dir().canonicalize()?;
        if parent.as_os_str().len() > MAX_TEMP_DIR_BYTES {
            parent = Path::new("/tmp").canonicalize()?;
        }
        SWEEP.call_once(|| remove_abandoned_folders(&parent));

        let path = parent.join(format!("{PREFIX}{}", random_id('-')));
        let group = ProcessGroup::new(&CallTag::for_probe(), std::slice::from_ref(&path))?;
        DirBuilder::new().mode(0o700).create(&path)?;
        let mut folder = Self {
            path,
            lock: None,
            _group: group,
        };
        // It gets its name only once it is locked, or another start could take the folder.
        let draft = folder.path.join("starting");
        let lock = File::create(&draft)?;
        if lock.try_lock().is_ok() {
            std::fs::rename(draft, folder.path.join(LOCK_FILE))?;
            folder.lock = Some(lock);
        }
        Ok(folder)
    }

    /// Takes charge of the folder at `path`, which need not exist yet.
    pub fn at(path: PathBuf) -> std::io::Result<Self> {
        let group = ProcessGroup::new(&CallTag::for_probe(), std::slice::from_ref(&path))?;
        Ok(Self {
            path,
            lock: None,
            _group: group,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for TempFolder {
    fn drop(&mut self) {
        if let Err(error) = remove_folder(&self.path) {
            tracing::warn!(path = %self.path.display(), %error, "cannot remove a temporary folder");
        }
    }
}

/// An empty folder that only the user can enter, and that a socket can be put in. All that exist at
/// one time share a [`TempFolder`], and so one watchdog.
pub struct PrivateFolder {
    folder: TempDir,
    _parent: Arc<TempFolder>,
}

impl PrivateFolder {
    /// It needs a runtime.
    pub fn new() -> std::io::Result<Self> {
        static SHARED: Mutex<Weak<TempFolder>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        let parent = match shared.upgrade() {
            Some(parent) if parent.path.exists() => parent,
            _ => Arc::new(TempFolder::new()?),
        };
        *shared = Arc::downgrade(&parent);
        let folder = tempfile::Builder::new()
            .prefix("")
            .rand_bytes(4)
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir_in(parent.path())?;
        Ok(Self {
            folder,
            _parent: parent,
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl std::fmt::Debug for PrivateFolder {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.folder.fmt(formatter)
    }
}

/// Removes the user's folders in `parent` whose owners have died.
fn remove_abandoned_folders(parent: &Path) {
    let Ok(entries) = parent.read_dir() else {
        return;
    };
    let user = rustix::process::geteuid().as_raw();
    for entry in entries.flatten() {
        let path = entry.path();
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && let Ok(metadata) = entry.metadata()
            && metadata.is_dir()
            && metadata.uid() == user
            && let Ok(lock) = File::open(path.join(LOCK_FILE))
            && lock.try_lock().is_ok()
            && let Err(error) = remove_folder(&path)
        {
            tracing::debug!(path = %path.display(), %error, "cannot remove an abandoned folder");
        }
    }
}
