//! Notices when the user's packs are edited, or one is dropped in.

use std::path::Path;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use crate::config::Folders;

/// Calls `wake` while the result lives. None if the system has no watch to spare.
pub fn watch_packs(folders: &Folders, wake: impl Fn() + Send + 'static) -> Option<RecommendedWatcher> {
    let packs = folders.packs();
    // A folder that is not there cannot be watched.
    std::fs::create_dir_all(&packs).ok()?;
    watch(&packs, wake)
}

fn watch(folder: &Path, wake: impl Fn() + Send + 'static) -> Option<RecommendedWatcher> {
    let on_event = move |event: notify::Result<notify::Event>| {
        if event.is_ok_and(|event| !event.kind.is_access()) {
            wake();
        }
    };
    let mut watcher = notify::recommended_watcher(on_event).ok()?;
    watcher.watch(folder, RecursiveMode::Recursive).ok()?;
    Some(watcher)
}
