//! Notices when the user's packs are edited, or one is dropped in.

use std::path::Path;
use std::sync::Arc;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

/// Notifies `edited` while the result lives. None if the system has no watch to spare.
pub fn watch_packs(packs: &Path, edited: &Arc<Notify>) -> Option<RecommendedWatcher> {
    // Only the folder above can tell when this one comes or goes.
    let parent = packs.parent()?;
    std::fs::create_dir_all(parent).ok()?;
    let (own, edited) = (packs.to_owned(), Arc::clone(edited));
    let on_event = move |event: notify::Result<notify::Event>| {
        if event.is_ok_and(|event| !event.kind.is_access() && event.paths.iter().any(|path| path.starts_with(&own))) {
            edited.notify_one();
        }
    };
    let mut watcher = notify::recommended_watcher(on_event).ok()?;
    watcher.watch(parent, RecursiveMode::NonRecursive).ok()?;
    let _ = watcher.watch(packs, RecursiveMode::Recursive);
    Some(watcher)
}
