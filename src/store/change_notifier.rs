//! Wakes the processes that follow the store, so that none has to poll.
//!
//! Watching the database would not do, since its files change before a commit is visible. So each
//! write touches a marker file afterwards, and followers watch that.

use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use super::Store;

const MARKER_FILE: &str = "changed";

impl Store {
    pub(super) fn notify_change(&self) {
        if let Err(error) = std::fs::write(self.folder.join(MARKER_FILE), "\n") {
            tracing::debug!(%error, "cannot notify other processes of a write");
        }
    }

    /// Calls `on_change` after each write by any process, until the watcher is dropped. Returns
    /// `None` if the system cannot watch another file.
    pub fn watch_changes(
        &self,
        on_change: impl Fn() + Send + 'static,
    ) -> Option<RecommendedWatcher> {
        // The file must exist before it can be watched.
        self.notify_change();
        let watch = || -> notify::Result<RecommendedWatcher> {
            let mut watcher = notify::recommended_watcher(move |_| on_change())?;
            watcher.watch(&self.folder.join(MARKER_FILE), RecursiveMode::NonRecursive)?;
            Ok(watcher)
        };
        match watch() {
            Ok(watcher) => Some(watcher),
            Err(error) => {
                tracing::debug!(%error, "cannot watch the store for writes");
                None
            }
        }
    }
}
