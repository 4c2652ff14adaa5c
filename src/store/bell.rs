//! Wakes the processes that follow the store, so that none has to poll.
//!
//! The database's own files change before a commit is visible. The bell is a file that is written
//! after.

use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use super::Store;

const BELL: &str = "changed";

impl Store {
    pub(super) fn ring(&self) {
        let _ = std::fs::write(self.folder.join(BELL), "\n");
    }

    /// Calls `wake` after each write by any process, while the result lives. None if the system has
    /// no watch to spare.
    pub fn listen(&self, wake: impl Fn() + Send + 'static) -> Option<RecommendedWatcher> {
        self.ring();
        let mut watcher = notify::recommended_watcher(move |_| wake()).ok()?;
        watcher
            .watch(&self.folder.join(BELL), RecursiveMode::NonRecursive)
            .ok()?;
        Some(watcher)
    }
}
