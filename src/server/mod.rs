//! The server for a team. Webhooks say which pull requests have changed, threads work through the
//! queue, and teammates follow and mark the runs over HTTP.
//!
//! The queue and the gate themselves are in the `queue` module, which `watch` shares.

mod access;
mod error;
mod routes;
mod threads;
mod webhooks;
#[cfg(feature = "workers")]
mod workers;

use std::cell::RefCell;
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use tokio::runtime::Runtime;
use tokio::sync::watch;

pub use self::access::{Access, webhook_secret};
use self::error::HttpError;
use self::threads::{Role, Wakeups};
use self::webhooks::DeliveryCounts;
#[cfg(feature = "workers")]
pub use self::workers::{Dispatcher, RemoteRunners, Worker};
use crate::forge::Forges;
use crate::model::{Project, UserError};
use crate::queue::Watcher;
use crate::store::{Store, StoreError};

/// The shell's exit code for a process that was stopped by Ctrl-C: 128 + SIGINT.
const EXIT_INTERRUPTED: i32 = 130;
/// How often an idle thread checks the store, which other processes can change.
const IDLE_INTERVAL: Duration = Duration::from_secs(1);

/// What the routes and the threads share.
pub struct Server {
    data_folder: PathBuf,
    access: Access,
    projects: Vec<Project>,
    forges: Arc<Forges>,
    /// Fires after each write to the store.
    store_changed: watch::Sender<()>,
    wakeups: Wakeups,
    /// Whether the server has been asked to stop, and is only finishing the running reviews.
    is_draining: AtomicBool,
    deliveries: DeliveryCounts,
}

type ServerState = State<Arc<Server>>;

impl Server {
    /// Serves until `wait_for_stop` returns and the running reviews have finished. If
    /// `wait_for_stop` returns a second time before that, the process exits immediately.
    pub fn run(
        runtime: Runtime,
        watcher: &Watcher,
        forges: Arc<Forges>,
        access: Access,
        listener: TcpListener,
        extra_routes: Router,
        wait_for_stop: impl AsyncFnMut(),
    ) -> Result<(), UserError> {
        let server = Arc::new(Self {
            data_folder: watcher.folders.data.clone(),
            access,
            projects: watcher.projects.clone(),
            forges,

            store_changed: watch::Sender::new(()),
            wakeups: Wakeups::default(),
            is_draining: AtomicBool::new(false),
            deliveries: DeliveryCounts::default(),
        });
        let listener = into_async(listener, &runtime).map_err(|error| {
            UserError::system(
                "cannot accept connections",
                error,
                "check the limit on open files (`ulimit -n`)",
            )
        })?;
        let store_changed = server.store_changed.clone();
        let _store_watcher =
            Store::open(&server.data_folder)?.watch_changes(move || store_changed.send_replace(()));
        let mut threads = Vec::new();
        for role in threads::roles(watcher) {
            threads.push((role, Store::open(&server.data_folder)?));
        }
        // The routes keep answering while the server drains: deliveries are stored for the next
        // start, and workers still report.
        let router = routes::router(Arc::clone(&server)).merge(extra_routes);
        runtime.spawn(axum::serve(listener, router).into_future());
        server.run_threads(watcher, threads, &runtime, wait_for_stop);
        runtime.shutdown_timeout(Duration::from_millis(200));
        Ok(())
    }

    /// Runs a thread for each role, until the server has drained.
    fn run_threads(
        &self,
        watcher: &Watcher,
        threads: Vec<(Role, Store)>,
        runtime: &Runtime,
        mut wait_for_stop: impl AsyncFnMut(),
    ) {
        std::thread::scope(|scope| {
            // Nothing is sent on this channel. It closes once every thread has dropped its sender.
            let (running, mut all_ended) = tokio::sync::mpsc::channel::<()>(1);
            for (role, mut store) in threads {
                let running = running.clone();
                scope.spawn(move || {
                    self.run_role(role, watcher, &mut store);
                    drop(running);
                });
            }
            drop(running);
            runtime.block_on(async {
                wait_for_stop().await;
                tracing::info!("draining; a second signal stops at once");
                self.is_draining.store(true, Ordering::Relaxed);
                tokio::select! {
                    _ = all_ended.recv() => {}
                    // As after a kill, the next start resumes what is left.
                    () = wait_for_stop() => std::process::exit(EXIT_INTERRUPTED),
                }
            });
        });
    }

    fn is_draining(&self) -> bool {
        self.is_draining.load(Ordering::Relaxed)
    }

    fn require_served(&self, project: &Project) -> Result<(), HttpError> {
        let is_same =
            |served: &Project| served.key() == project.key() && served.forge == project.forge;
        if self.projects.iter().any(is_same) {
            Ok(())
        } else {
            Err(HttpError::repository_not_served())
        }
    }

    /// Runs `work` with a connection to the store, on a thread where it may block.
    async fn with_store<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&mut Store) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, HttpError> {
        thread_local! {
            /// Each of the runtime's blocking threads keeps one connection. The runtime starts such
            /// threads as needed and ends idle ones, so the connections need no pool of their own.
            static CONNECTION: RefCell<Option<Store>> = const { RefCell::new(None) };
        }
        let server = Arc::clone(self);
        let task = tokio::task::spawn_blocking(move || {
            CONNECTION.with_borrow_mut(|connection| match connection {
                Some(store) => work(store),
                None => work(connection.insert(Store::open(&server.data_folder)?)),
            })
        });
        Ok(task.await??)
    }
}

/// Hands `listener` over to `runtime`.
fn into_async(
    listener: TcpListener,
    runtime: &Runtime,
) -> std::io::Result<tokio::net::TcpListener> {
    listener.set_nonblocking(true)?;
    let _context = runtime.enter();
    tokio::net::TcpListener::from_std(listener)
}

/// Locks `mutex`, even if a thread has panicked while holding it. One bug must not stop the server.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
