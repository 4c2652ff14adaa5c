//! Notices what changes on disk while the cockpit is open: the user's packs, and the change itself.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;
use tokio::sync::mpsc::UnboundedSender;

use super::{Order, Subject, Update};
use crate::change::{listing, load};
use crate::git::Repo;
use crate::model::{Change, Head};

/// The system limits how many folders a user can watch. Those of the changed files come first.
const MOST_FOLDERS: usize = 4_000;
/// On macOS each watch takes several of a process's 256 open files, and a recursive one costs no
/// more than another.
const HAS_FEW_WATCHES: bool = cfg!(target_os = "macos");
/// The change is loaded anew once the disk has been quiet for the first of these, or busy for the
/// second.
const QUIET: Duration = Duration::from_millis(250);
const PATIENCE: Duration = Duration::from_secs(5);

/// Notifies `edited` while the result lives. None if the system has no watch to spare.
pub fn watch_packs(packs: &Path, edited: &Arc<Notify>) -> Option<RecommendedWatcher> {
    // Only the folder above can tell when this one comes or goes.
    let parent = packs.parent()?;
    std::fs::create_dir_all(parent).ok()?;
    let (own, edited) = (packs.to_owned(), Arc::clone(edited));
    let mut watcher = watcher(move |paths| {
        if paths.iter().any(|path| path.starts_with(&own)) {
            edited.notify_one();
        }
    })?;
    watcher.watch(parent, RecursiveMode::NonRecursive).ok()?;
    let _ = watcher.watch(packs, RecursiveMode::Recursive);
    Some(watcher)
}

/// Ends the watch of a change when it is dropped.
pub struct ChangeWatch(Sender<Stir>);

enum Stir {
    Touched,
    Stop,
}

impl Drop for ChangeWatch {
    fn drop(&mut self) {
        let _ = self.0.send(Stir::Stop);
    }
}

/// Says whenever a local change comes to differ from `change`, or to equal it again.
pub fn watch_change(
    order: &Order,
    change: &Arc<Change>,
    updates: &UnboundedSender<Update>,
) -> Option<ChangeWatch> {
    let Subject::Change { selection, .. } = order.subject.clone() else {
        return None;
    };
    if change.info.pull.is_some() || change.info.head == Head::Patch {
        return None;
    }
    let (change, settings, updates) = (
        Arc::clone(change),
        order.config.review.clone(),
        updates.downgrade(),
    );
    let (stir, stirred) = channel();
    let watch = ChangeWatch(stir.clone());
    std::thread::spawn(move || {
        let repo = Repo::discover(&selection.cwd).ok()?;
        let watches = Watches {
            refs: repo.common_dir.join("refs"),
            folders: folders(&repo, &change),
        };
        let registrations = watches.registrations(HAS_FEW_WATCHES);
        let mut watcher = watcher(move |paths| {
            if !HAS_FEW_WATCHES || watches.are_touched_by(paths) {
                // Nobody listens once the watch has ended.
                let _ = stir.send(Stir::Touched);
            }
        })?;
        for (folder, mode) in registrations {
            if let Err(error) = watcher.watch(&folder, mode) {
                tracing::debug!(folder = %folder.display(), %error, "cannot watch a folder");
            }
        }
        let mut differed = false;
        while let Ok(Stir::Touched) = stirred.recv() {
            let started = Instant::now();
            while started.elapsed() < PATIENCE {
                match stirred.recv_timeout(QUIET) {
                    Ok(Stir::Touched) => {}
                    Err(RecvTimeoutError::Timeout) => break,
                    _ => return None,
                }
            }
            let Ok(now) = load(&selection, &settings, &mut |_| ()) else {
                continue;
            };
            let differs = now.info.revision != change.info.revision;
            if std::mem::replace(&mut differed, differs) != differs {
                updates.upgrade()?.send(Update::Superseded(differs)).ok()?;
            }
        }
        Some(())
    });
    Some(watch)
}

/// The places where a write can alter a change.
struct Watches {
    /// With all that is below it.
    refs: PathBuf,
    /// Each with only what is directly in it.
    folders: Vec<PathBuf>,
}

impl Watches {
    /// With few watches to spare, only the outermost folders get one: the work tree, and git's
    /// folder if it is elsewhere.
    fn registrations(&self, has_few_watches: bool) -> Vec<(PathBuf, RecursiveMode)> {
        if !has_few_watches {
            let folders = self
                .folders
                .iter()
                .map(|folder| (folder.clone(), RecursiveMode::NonRecursive));
            return [(self.refs.clone(), RecursiveMode::Recursive)]
                .into_iter()
                .chain(folders)
                .collect();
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

    /// A recursive watch also reports what a build writes. An event without paths means that some
    /// were lost.
    fn are_touched_by(&self, paths: &[PathBuf]) -> bool {
        let is_watched = |path: &PathBuf| {
            path.starts_with(&self.refs)
                || self
                    .folders
                    .iter()
                    .any(|own| own == path || Some(&**own) == path.parent())
        };
        paths.is_empty() || paths.iter().any(is_watched)
    }
}

fn folders(repo: &Repo, change: &Change) -> Vec<PathBuf> {
    let mut folders = vec![repo.common_dir.clone(), repo.common_dir.join("reftable")];
    folders.extend(
        repo.common_dir
            .join("worktrees")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path()),
    );
    if change.info.head == Head::WorkTree {
        let (tracked, mut known) = (
            listing(repo, &Head::WorkTree).unwrap_or_default(),
            BTreeSet::new(),
        );
        let paths = change
            .files
            .iter()
            .map(|file| &file.path)
            .chain(tracked.keys());
        let above = paths
            .flat_map(|path| Path::new(path).ancestors().skip(1))
            .chain([Path::new("")]);
        folders.extend(
            above
                .filter(|folder| known.insert(*folder))
                .take(MOST_FOLDERS)
                .map(|folder| repo.root().join(folder)),
        );
    }
    folders
}

fn watcher(on_write: impl Fn(&[PathBuf]) + Send + 'static) -> Option<RecommendedWatcher> {
    let on_event = move |event: notify::Result<notify::Event>| {
        event
            .into_iter()
            .filter(|event| !event.kind.is_access())
            .for_each(|event| on_write(&event.paths));
    };
    notify::recommended_watcher(on_event).ok()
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
    fn a_recursive_watch_passes_over_what_a_build_writes() {
        let is_touched = |path: &str| watches("/shop/.git").are_touched_by(&[path.into()]);
        assert!(is_touched("/shop/part7/cart.py"));
        assert!(is_touched("/shop/.git/refs/heads/feature"));
        assert!(!is_touched("/shop/target/debug/shop"));
        assert!(!is_touched("/shop/.git/objects/ab/cdef"));
    }
}
