//! The server's own threads: one polls, some sync pull requests, and some review them.
//!
//! Syncs have threads of their own, so that a success is withdrawn at once however long the reviews
//! take.
//!
//! They are not a pool: each runs one loop for as long as the server does. The work is handed out
//! by the store, so that it survives a restart and is shared with other processes.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::{IDLE_INTERVAL, Server, lock};
use crate::model::{Project, UserError};
use crate::queue::{Poller, Watcher, WorkResult};
use crate::store::Store;

/// How many threads run syncs. A sync mostly waits for the forge, and one that posts many comments
/// must not hold up all the others.
const SYNC_THREADS: usize = 3;
/// The server's poll interval, as a multiple of the configured one. Polling is only a fallback for
/// lost webhooks, which no forge resends.
const POLL_INTERVAL_FACTOR: u32 = 5;

/// What one thread does.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Poll,
    Sync,
    Review,
}

/// How the routes and the threads tell each other that there may be work.
#[derive(Default)]
pub(super) struct Wakeups {
    syncs: Wakeup,
    reviews: Wakeup,
    /// How many threads with [`Role::Review`] have not ended yet.
    review_threads: AtomicUsize,
    /// The projects in which a branch has moved or a pipeline has started.
    active_projects: Mutex<BTreeSet<Project>>,
}

/// A signal that wakes one waiting thread. If none is waiting, it wakes the next one that does.
#[derive(Default)]
struct Wakeup {
    is_pending: Mutex<bool>,
    condvar: Condvar,
}

impl Wakeup {
    fn notify(&self) {
        *lock(&self.is_pending) = true;
        self.condvar.notify_one();
    }

    /// Waits for the signal, but for at most `IDLE_INTERVAL`, since other processes can also change
    /// the queue.
    fn wait(&self) {
        let (mut is_pending, _) = self
            .condvar
            .wait_timeout_while(lock(&self.is_pending), IDLE_INTERVAL, |is_pending| {
                !*is_pending
            })
            .unwrap_or_else(PoisonError::into_inner);
        *is_pending = false;
    }
}

impl Wakeups {
    pub fn sync_is_due(&self) {
        self.syncs.notify();
    }

    pub fn project_is_active(&self, project: Project) {
        lock(&self.active_projects).insert(project);
    }
}

/// One role for each thread to start.
pub(super) fn roles(watcher: &Watcher) -> Vec<Role> {
    let reviews = vec![Role::Review; watcher.config.serve.jobs.0 as usize];
    [vec![Role::Poll], vec![Role::Sync; SYNC_THREADS], reviews].concat()
}

impl Server {
    /// The body of a thread. It returns once the server has drained.
    pub(super) fn run_role(&self, role: Role, watcher: &Watcher, store: &mut Store) {
        let wakeups = &self.wakeups;
        match role {
            Role::Poll => self.poll_loop(watcher, store),
            Role::Sync => self.work_loop(role, &wakeups.syncs, || watcher.sync_next(store)),
            Role::Review => {
                wakeups.review_threads.fetch_add(1, Ordering::Relaxed);
                self.work_loop(role, &wakeups.reviews, || watcher.review_next(store));
                wakeups.review_threads.fetch_sub(1, Ordering::Relaxed);
            }
        }
    }

    /// Whether a thread with `role` should keep running. During shutdown, polls and syncs continue
    /// until the last review has finished, so that a success can still be withdrawn.
    fn should_continue(&self, role: Role) -> bool {
        if !self.is_draining() {
            return true;
        }
        role != Role::Review && self.wakeups.review_threads.load(Ordering::Relaxed) > 0
    }

    /// Calls `work` again and again, and waits for `wakeup` whenever it finds nothing to do.
    fn work_loop(
        &self,
        role: Role,
        wakeup: &Wakeup,
        mut work: impl FnMut() -> Result<Option<WorkResult>, UserError>,
    ) {
        while self.should_continue(role) {
            match work() {
                // A sync can admit a review, and either can request a sync of another pull request.
                Ok(Some(_)) => {
                    self.wakeups.syncs.notify();
                    self.wakeups.reviews.notify();
                }
                Ok(None) => wakeup.wait(),
                Err(error) => {
                    tracing::error!(%error, "the queue has failed");
                    std::thread::sleep(IDLE_INTERVAL);
                }
            }
        }
    }

    fn poll_loop(&self, watcher: &Watcher, store: &mut Store) {
        let interval =
            Duration::from_secs(watcher.config.review.poll.0).saturating_mul(POLL_INTERVAL_FACTOR);
        let mut pollers = Poller::for_each_project(watcher);
        let mut last_poll: Option<Instant> = None;
        while self.should_continue(Role::Poll) {
            let is_due = last_poll.is_none_or(|then| then.elapsed() >= interval);
            let active = std::mem::take(&mut *lock(&self.wakeups.active_projects));
            for poller in &mut pollers {
                let polled = if is_due {
                    poller.poll(store)
                } else if active.contains(poller.project) {
                    poller.poll_branches_and_pipelines(store)
                } else {
                    continue;
                };
                if let Err(error) = polled {
                    tracing::warn!(repository = poller.project.key(), %error, "cannot poll");
                }
                self.wakeups.sync_is_due();
            }
            if is_due {
                last_poll = Some(Instant::now());
            }
            std::thread::sleep(IDLE_INTERVAL / 2);
        }
    }
}
