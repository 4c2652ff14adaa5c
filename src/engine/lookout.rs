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
use crate::contract::{Change, Head};
use crate::git::Repo;

/// The system limits how many folders a user can watch. Those of the changed files come first.
const MOST_FOLDERS: usize = 4_000;
/// The change is loaded anew once the disk has been quiet for the first of these, or busy for the second.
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
pub fn watch_change(order: &Order, change: &Arc<Change>, updates: &UnboundedSender<Update>) -> Option<ChangeWatch> {
    let Subject::Change { selection, .. } = order.subject.clone() else { return None };
    if change.info.pull.is_some() || change.info.head == Head::Patch {
        return None;
    }
    let (change, settings, updates) = (Arc::clone(change), order.config.review.clone(), updates.downgrade());
    let (stir, stirred) = channel();
    let watch = ChangeWatch(stir.clone());
    std::thread::spawn(move || {
        let repo = Repo::discover(&selection.cwd).ok()?;
        let mut watcher = watcher(move |_| drop(stir.send(Stir::Touched)))?;
        let _ = watcher.watch(&repo.common_dir.join("refs"), RecursiveMode::Recursive);
        for folder in folders(&repo, &change) {
            let _ = watcher.watch(&folder, RecursiveMode::NonRecursive);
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
            let Ok(now) = load(&selection, &settings, &mut |_| ()) else { continue };
            let differs = now.info.revision != change.info.revision;
            if std::mem::replace(&mut differed, differs) != differs {
                updates.upgrade()?.send(Update::Superseded(differs)).ok()?;
            }
        }
        Some(())
    });
    Some(watch)
}

fn folders(repo: &Repo, change: &Change) -> Vec<PathBuf> {
    let mut folders = vec![repo.common_dir.clone(), repo.common_dir.join("reftable")];
    folders
        .extend(repo.common_dir.join("worktrees").read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
    if change.info.head == Head::WorkTree {
        let (tracked, mut known) = (listing(repo, &Head::WorkTree).unwrap_or_default(), BTreeSet::new());
        let paths = change.files.iter().map(|file| &file.path).chain(tracked.keys());
        let above = paths.flat_map(|path| Path::new(path).ancestors().skip(1)).chain([Path::new("")]);
        folders.extend(
            above.filter(|folder| known.insert(*folder)).take(MOST_FOLDERS).map(|folder| repo.root().join(folder)),
        );
    }
    folders
}

fn watcher(on_write: impl Fn(&[PathBuf]) + Send + 'static) -> Option<RecommendedWatcher> {
    let on_event = move |event: notify::Result<notify::Event>| {
        event.into_iter().filter(|event| !event.kind.is_access()).for_each(|event| on_write(&event.paths));
    };
    notify::recommended_watcher(on_event).ok()
}
