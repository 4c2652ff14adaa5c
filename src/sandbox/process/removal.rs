//! Removes a folder that a program has written to, whatever modes it has left there.

use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Removes `folder` with all that is in it. It follows no symlink, and a missing folder is no
/// error.
pub fn remove_folder(folder: &Path) -> std::io::Result<()> {
    match std::fs::remove_dir_all(folder) {
        Ok(()) => Ok(()),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(_) => {
            make_writable(folder);
            std::fs::remove_dir_all(folder)
        }
    }
}

/// What fails here makes the removal fail too, and is reported then.
fn make_writable(root: &Path) {
    let mut pending = vec![root.to_owned()];
    while let Some(path) = pending.pop() {
        if path.symlink_metadata().is_ok_and(|entry| entry.is_dir())
            && std::fs::set_permissions(&path, PermissionsExt::from_mode(0o700)).is_ok()
            && let Ok(entries) = path.read_dir()
        {
            pending.extend(entries.flatten().map(|entry| entry.path()));
        }
    }
}
