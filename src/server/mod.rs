//! The server: webhooks say where to look, threads work off the queue, and teammates follow and
//! mark its runs.

mod access;
mod operating;
mod runs;
mod threads;
mod webhooks;
#[cfg(feature = "workers")]
mod workers;

use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use tokio::sync::watch;

pub use self::access::{Access, webhook_secret};
#[cfg(feature = "workers")]
pub use self::workers::{Dispatcher, Worker};
use crate::forge::Forges;
use crate::model::{Project, UserError};
use crate::queue::Watcher;
use crate::store::{Store, StoreError};

/// How often an idle thread looks at the queue, which other processes can change.
const PULSE: Duration = Duration::from_secs(1);

pub struct Server {
    data: PathBuf,
    access: Access,
    projects: Vec<Project>,
    forges: Arc<Forges>,
    /// Connections that no request is using.
    stores: Mutex<Vec<Store>>,
    /// Changes with each write to the store.
    bell: watch::Sender<()>,
    signals: threads::Signals,
    is_draining: AtomicBool,
    deliveries: operating::Deliveries,
}

type App = State<Arc<Server>>;

/// The answer to a request that cannot be served.
struct Refused(StatusCode, String);

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        (self.0, axum::Json(serde_json::json!({"error": self.1}))).into_response()
    }
}

impl From<StoreError> for Refused {
    fn from(error: StoreError) -> Self {
        if matches!(
            error,
            StoreError::UnknownRun(_) | StoreError::Pruned(_) | StoreError::NoRuns
        ) {
            return Self(StatusCode::NOT_FOUND, error.to_string());
        }
        tracing::error!(%error, "the store has failed a request");
        Self(
            StatusCode::SERVICE_UNAVAILABLE,
            "the server's store has failed".into(),
        )
    }
}

impl Server {
    /// Serves until `stop` ends and the reviews under way are finished, or until it ends a second
    /// time. `more` are further routes.
    pub fn run(
        watcher: &Watcher,
        forges: Arc<Forges>,
        access: Access,
        listener: TcpListener,
        more: Router,
        mut stop: impl AsyncFnMut(),
    ) -> Result<(), UserError> {
        let server = Arc::new(Self {
            data: watcher.folders.data.clone(),
            access,
            projects: watcher.projects.clone(),
            forges,
            stores: Mutex::default(),
            bell: watch::Sender::new(()),
            signals: Default::default(),
            is_draining: AtomicBool::new(false),
            deliveries: Default::default(),
        });
        let broken = |error: std::io::Error| {
            UserError::new(
                format!("cannot serve: {error}"),
                "check the limits on threads and open files",
            )
        };
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .enable_all()
            .build()
            .map_err(broken)?;
        let listener = listener
            .set_nonblocking(true)
            .and_then(|()| runtime.block_on(async { tokio::net::TcpListener::from_std(listener) }))
            .map_err(broken)?;
        let bell = server.bell.clone();
        let _listening = Store::open(&server.data)?.listen(move || bell.send_replace(()));
        let mut threads = Vec::new();
        for role in threads::roles(watcher) {
            threads.push((role, Store::open(&server.data)?));
        }
        // It answers while it drains: deliveries are stored for the next start, and workers still
        // report.
        runtime.spawn(axum::serve(listener, routes(Arc::clone(&server)).merge(more)).into_future());
        std::thread::scope(|scope| {
            let (alive, mut all_gone) = tokio::sync::mpsc::channel::<()>(1);
            for (role, mut store) in threads {
                let (server, alive) = (&server, alive.clone());
                scope.spawn(move || {
                    server.work_as(role, watcher, &mut store);
                    drop(alive);
                });
            }
            drop(alive);
            runtime.block_on(async {
                stop().await;
                tracing::info!("draining; a second signal stops at once");
                server.is_draining.store(true, Ordering::Relaxed);
                tokio::select! {
                    _ = all_gone.recv() => {}
                    // As after a kill, the next start takes up what is left.
                    () = stop() => std::process::exit(130),
                }
            });
        });
        runtime.shutdown_timeout(Duration::from_millis(200));
        Ok(())
    }

    fn is_draining(&self) -> bool {
        self.is_draining.load(Ordering::Relaxed)
    }

    fn require_served(&self, project: &Project) -> Result<(), Refused> {
        if self
            .projects
            .iter()
            .any(|served| served.key() == project.key() && served.forge == project.forge)
        {
            return Ok(());
        }
        Err(Refused(
            StatusCode::FORBIDDEN,
            "that repository is not served here".into(),
        ))
    }

    /// Runs `work` where it may block.
    async fn with_store<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&mut Store) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, Refused> {
        let server = Arc::clone(self);
        let done = tokio::task::spawn_blocking(move || {
            let idle = || server.stores.lock().unwrap_or_else(PoisonError::into_inner);
            let spare = idle().pop();
            let mut store = spare.map_or_else(|| Store::open(&server.data), Ok)?;
            let result = work(&mut store);
            idle().push(store);
            result
        });
        Ok(done
            .await
            .map_err(|error| Refused(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))??)
    }
}

fn routes(server: Arc<Server>) -> Router {
    Router::new()
        .route("/healthz", get(operating::health))
        .route("/metrics", get(operating::metrics))
        .route("/webhooks/{forge}", post(webhooks::receive))
        .route("/inbox", get(operating::inbox))
        .route("/queue", get(operating::queue).post(operating::steer))
        .route("/approvals", post(runs::approve))
        .route("/runs/{id}", get(runs::report))
        .route("/runs/{id}/events", get(runs::events))
        .route("/runs/{id}/change", get(runs::change))
        .route("/runs/{id}/news", get(runs::news))
        .route("/runs/{id}/annotations", post(runs::annotate))
        .with_state(server)
}
