//! The server's own threads: one polls, some look at pull requests, and some review them.
//!
//! Looks have threads of their own, so that a success is withdrawn at once however long the reviews
//! take.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::{PULSE, Server};
use crate::model::{Project, UserError};
use crate::queue::{Poller, Watcher, Worked};
use crate::store::Store;

/// A look mostly waits for the forge, and one with many comments to post must not hold up all
/// others.
const LOOKING_THREADS: usize = 3;
/// Webhooks get lost, and no forge sends one again. So it also polls, at this many times the usual
/// interval.
const POLLS_APART: u32 = 5;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Poll,
    Look,
    Review,
}

/// How the routes and the threads tell each other that there may be work.
#[derive(Default)]
pub(super) struct Signals {
    looks: Signal,
    reviews: Signal,
    reviewing_threads: AtomicUsize,
    /// Those in which a branch has moved or a pipeline has started.
    active_projects: Mutex<BTreeSet<Project>>,
}

#[derive(Default)]
struct Signal {
    is_raised: Mutex<bool>,
    changed: Condvar,
}

impl Signal {
    fn raise(&self) {
        *self
            .is_raised
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = true;
        self.changed.notify_one();
    }

    /// Other processes can change the queue too, so it never waits for long.
    fn wait(&self) {
        let guard = self
            .is_raised
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let waited = self
            .changed
            .wait_timeout_while(guard, PULSE, |is_raised| !*is_raised);
        *waited.unwrap_or_else(PoisonError::into_inner).0 = false;
    }
}

impl Signals {
    pub fn look_is_due(&self) {
        self.looks.raise();
    }

    pub fn project_is_active(&self, project: Project) {
        self.active_projects
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(project);
    }
}

pub(super) fn roles(watcher: &Watcher) -> Vec<Role> {
    let reviews = vec![Role::Review; watcher.config.serve.jobs.0 as usize];
    [vec![Role::Poll], vec![Role::Look; LOOKING_THREADS], reviews].concat()
}

impl Server {
    /// Returns once the server has drained.
    pub(super) fn work_as(&self, role: Role, watcher: &Watcher, store: &mut Store) {
        match role {
            Role::Poll => self.poll(watcher, store),
            Role::Look => self.work_off(role, &self.signals.looks, || watcher.look_next(store)),
            Role::Review => {
                self.signals
                    .reviewing_threads
                    .fetch_add(1, Ordering::Relaxed);
                self.work_off(role, &self.signals.reviews, || watcher.review_next(store));
                self.signals
                    .reviewing_threads
                    .fetch_sub(1, Ordering::Relaxed);
            }
        }
    }

    /// The last reviews can take long, and a success must still be withdrawn meanwhile.
    fn goes_on(&self, role: Role) -> bool {
        !self.is_draining()
            || role != Role::Review && self.signals.reviewing_threads.load(Ordering::Relaxed) > 0
    }

    fn work_off(
        &self,
        role: Role,
        signal: &Signal,
        mut work: impl FnMut() -> Result<Option<Worked>, UserError>,
    ) {
        while self.goes_on(role) {
            match work() {
                // A look can admit a review, and either can call for a look at another pull
                // request.
                Ok(Some(_)) => {
                    self.signals.looks.raise();
                    self.signals.reviews.raise();
                }
                Ok(None) => signal.wait(),
                Err(error) => {
                    tracing::error!(%error, "the queue has failed");
                    std::thread::sleep(PULSE);
                }
            }
        }
    }

    fn poll(&self, watcher: &Watcher, store: &mut Store) {
        let interval =
            Duration::from_secs(watcher.config.review.poll.0).saturating_mul(POLLS_APART);
        let mut pollers = Poller::for_each_project(watcher);
        let mut last_poll: Option<Instant> = None;
        while self.goes_on(Role::Poll) {
            let is_due = last_poll.is_none_or(|then| then.elapsed() >= interval);
            let active = std::mem::take(
                &mut *self
                    .signals
                    .active_projects
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner),
            );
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
                self.signals.look_is_due();
            }
            if is_due {
                last_poll = Some(Instant::now());
            }
            std::thread::sleep(PULSE / 2);
        }
    }
}
