//! Notices what changes on disk while the cockpit is open: the user's packs, and the change itself.
//!
//! Watching is a convenience. If the system refuses a watch, that is logged and nothing else.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

use super::messages::{Update, UpdateSender, WeakUpdateSender};
use super::options::{RunOptions, Subject};
use crate::change::{Selection, list_head_files, load};
use crate::config::ReviewSettings;
use crate::git::Repo;
use crate::model::{Change, Head};

/// The system limits how many folders a user can watch. Those of the changed files come first.
const MAX_FOLDERS: usize = 4_000;
/// Whether to use only a few recursive watches. On macOS each watch takes several of a process's
/// 256 open files, and a recursive watch costs no more than a plain one.
const HAS_FEW_WATCHES: bool = cfg!(target_os = "macos");
/// The change is loaded again once the disk has been quiet for this long.
const QUIET_PERIOD: Duration = Duration::from_millis(250);
/// The change is reloaded after this long even if the disk stays busy.
const MAX_DELAY: Duration = Duration::from_secs(5);

/// Notifies `changed` for as long as the result lives. `None` if the folder cannot be watched.
pub fn watch_packs(folder: &Path, changed: &Arc<Notify>) -> Option<RecommendedWatcher> {
    // Watch the parent too, to see this folder being created or removed.
    let parent = folder.parent()?;
    if let Err(error) = std::fs::create_dir_all(parent) {
        tracing::debug!(folder = %parent.display(), %error, "cannot create a folder to watch");
        return None;
    }

    let pack_folder = folder.to_owned();
    let changed = Arc::clone(changed);
    let mut watcher = new_watcher(move |paths| {
        if paths.iter().any(|path| path.starts_with(&pack_folder)) {
            changed.notify_one();
        }
    })?;
    add_watch(&mut watcher, parent, RecursiveMode::NonRecursive);
    add_watch(&mut watcher, folder, RecursiveMode::Recursive);
    Some(watcher)
}

/// Stops watching the change when it is dropped.
pub struct ChangeWatcher(Sender<Signal>);

enum Signal {
    FileChanged,
    Stop,
}

impl Drop for ChangeWatcher {
    fn drop(&mut self) {
        if self.0.send(Signal::Stop).is_err() {
            tracing::debug!("the file watcher had already stopped");
        }
    }
}

/// Sends an update whenever a local change comes to differ from `change`, or to equal it again.
/// `None` for a change that is not local.
pub fn watch_change(
    options: &RunOptions,
    change: &Arc<Change>,
    updates: &UpdateSender,
) -> Option<ChangeWatcher> {
    let Subject::Change { selection, .. } = &options.subject else {
        return None;
    };
    if change.info.pull.is_some() || change.info.head == Head::Patch {
        return None;
    }
    let watched = WatchedChange {
        selection: selection.clone(),
        settings: options.config.review.clone(),
        change: Arc::clone(change),
        updates: updates.downgrade(),
    };
    let (sender, signals) = channel();
    let guard = ChangeWatcher(sender.clone());
    std::thread::spawn(move || {
        if let Some(_watcher) = watched.start_watching(sender) {
            watched.report_changes(&signals);
        }
    });
    Some(guard)
}

struct WatchedChange {
    selection: Selection,
    settings: ReviewSettings,
    change: Arc<Change>,
    updates: WeakUpdateSender,
}

impl WatchedChange {
    fn start_watching(&self, signals: Sender<Signal>) -> Option<RecommendedWatcher> {
        let repo = Repo::discover(&self.selection.cwd)
            .inspect_err(|error| tracing::debug!(%error, "cannot watch the repository"))
            .ok()?;
        let watches = Watches {
            refs: repo.common_dir.join("refs"),
            folders: folders_to_watch(&repo, &self.change),
        };
        let registrations = watches.registrations(HAS_FEW_WATCHES);
        let mut watcher = new_watcher(move |paths| {
            let is_relevant = !HAS_FEW_WATCHES || watches.are_touched_by(paths);
            if is_relevant && signals.send(Signal::FileChanged).is_err() {
                tracing::trace!("a file changed after the watch had ended");
            }
        })?;
        for (folder, mode) in registrations {
            add_watch(&mut watcher, &folder, mode);
        }
        Some(watcher)
    }

    fn report_changes(&self, signals: &Receiver<Signal>) {
        let mut was_different = false;
        while wait_for_changes(signals) {
            match load(&self.selection, &self.settings, &mut |_| ()) {
                Ok(now) => {
                    let is_different = now.info.revision != self.change.info.revision;
                    if is_different != was_different {
                        self.updates.send(Update::Outdated(is_different));
                        was_different = is_different;
                    }
                }
                Err(error) => tracing::debug!(%error, "cannot load the change again"),
            }
        }
    }
}

/// Waits until files have changed and the disk is quiet again. Returns false if the watch has
/// ended.
fn wait_for_changes(signals: &Receiver<Signal>) -> bool {
    if !matches!(signals.recv(), Ok(Signal::FileChanged)) {
        return false;
    }
    let started = Instant::now();
    while started.elapsed() < MAX_DELAY {
        match signals.recv_timeout(QUIET_PERIOD) {
            Ok(Signal::FileChanged) => {}
            Err(RecvTimeoutError::Timeout) => break,
            Ok(Signal::Stop) | Err(RecvTimeoutError::Disconnected) => return false,
        }
    }
    true
}

/// The places where a write can alter a change.
struct Watches {
    /// Git's folder of refs, which is watched recursively.
    refs: PathBuf,
    /// The folders that are watched non-recursively.
    folders: Vec<PathBuf>,
}

impl Watches {
    /// Returns the paths to watch. With `has_few_watches`, only the outermost folders are watched:
    /// the work tree, and git's folder if it is elsewhere.
    fn registrations(&self, has_few_watches: bool) -> Vec<(PathBuf, RecursiveMode)> {
        if !has_few_watches {
            let mut registrations = vec![(self.refs.clone(), RecursiveMode::Recursive)];
            for folder in &self.folders {
                registrations.push((folder.clone(), RecursiveMode::NonRecursive));
            }
            return registrations;
        }
        let all: BTreeSet<&Path> = self
            .folders
            .iter()
            .chain([&self.refs])
            .map(PathBuf::as_path)
            .collect();
        let outermost = all
            .iter()
            .filter(|folder| !folder.ancestors().skip(1).any(|above| all.contains(above)));
        outermost
            .map(|folder| (folder.to_path_buf(), RecursiveMode::Recursive))
            .collect()
    }

    /// Whether an event on `paths` can affect the change. A recursive watch also reports unrelated
    /// writes, such as build output. An event without paths means that events were lost.
    fn are_touched_by(&self, paths: &[PathBuf]) -> bool {
        let is_watched = |path: &PathBuf| {
            path.starts_with(&self.refs)
                || self
                    .folders
                    .iter()
                    .any(|folder| folder == path || Some(&**folder) == path.parent())
        };
        paths.is_empty() || paths.iter().any(is_watched)
    }
}

fn folders_to_watch(repo: &Repo, change: &Change) -> Vec<PathBuf> {
    let mut folders = vec![repo.common_dir.clone(), repo.common_dir.join("reftable")];
    // This folder exists only if the repository has linked work trees.
    if let Ok(entries) = repo.common_dir.join("worktrees").read_dir() {
        folders.extend(entries.flatten().map(|entry| entry.path()));
    }
    if change.info.head != Head::WorkTree {
        return folders;
    }

    let tracked = list_head_files(repo, &Head::WorkTree).unwrap_or_else(|error| {
        tracing::debug!(%error, "cannot list the tracked files to watch");
        Default::default()
    });
    let changed = change.files.iter().map(|file| &file.path);
    let parents = changed
        .chain(tracked.keys())
        .flat_map(|path| Path::new(path).ancestors().skip(1));
    let mut seen = BTreeSet::new();
    for folder in parents.chain([Path::new("")]) {
        if seen.len() == MAX_FOLDERS {
            break;
        }
        if seen.insert(folder) {
            folders.push(repo.root().join(folder));
        }
    }
    folders
}

fn new_watcher(on_write: impl Fn(&[PathBuf]) + Send + 'static) -> Option<RecommendedWatcher> {
    let on_event = move |event: notify::Result<notify::Event>| match event {
        Ok(event) if event.kind.is_access() => {}
        Ok(event) => on_write(&event.paths),
        Err(error) => tracing::debug!(%error, "a file watcher has failed"),
    };
    notify::recommended_watcher(on_event)
        .inspect_err(|error| tracing::debug!(%error, "cannot start a file watcher"))
        .ok()
}

fn add_watch(watcher: &mut RecommendedWatcher, folder: &Path, mode: RecursiveMode) {
    if let Err(error) = watcher.watch(folder, mode) {
        tracing::debug!(folder = %folder.display(), %error, "cannot watch a folder");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn watches(git: &str) -> Watches {
        let mut folders = vec![PathBuf::from(git), PathBuf::from("/shop")];
        folders.extend((0..100).map(|number| PathBuf::from(format!("/shop/part{number}"))));
        Watches {
            refs: Path::new(git).join("refs"),
            folders,
        }
    }

    #[test]
    fn where_watches_are_few_a_checkout_takes_one_and_a_linked_work_tree_two() {
        let recursive = |path: &str| (PathBuf::from(path), RecursiveMode::Recursive);
        assert_eq!(
            watches("/shop/.git").registrations(true),
            [recursive("/shop")]
        );
        assert_eq!(
            watches("/main/.git").registrations(true),
            [recursive("/main/.git"), recursive("/shop")]
        );
    }

    #[test]
    fn a_recursive_watch_ignores_what_a_build_writes() {
        let is_touched = |path: &str| watches("/shop/.git").are_touched_by(&[path.into()]);
        assert!(is_touched("/shop/part7/cart.py"));
        assert!(is_touched("/shop/.git/refs/heads/feature"));
        assert!(!is_touched("/shop/target/debug/shop"));
        assert!(!is_touched("/shop/.git/objects/ab/cdef"));
    }
}
