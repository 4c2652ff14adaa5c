//! Runs reproductions on a worker.
//!
//! The worker's own settings decide whether it runs a repository's code, and how that is set up, so
//! a ticket alone is no permission. A runner is kept for a while, because the next reproduction of
//! the same revision can use its copies and its build.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::host::{Host, worker_failure};
use super::{Revision, RunnerRequest};
use crate::config::{Config, ProofMode, SandboxMode};
use crate::proof::{LocalRunner, Runner};
use crate::redact::Redactor;
use crate::reviewers::{Failure, ReviewerResolver};
use crate::server::lock;

/// Long enough for a model to write the reproductions that a runner was prepared for.
const KEEP_FOR: Duration = Duration::from_secs(600);
const SWEEP_INTERVAL: Duration = Duration::from_secs(30);

pub struct OfferedRunners {
    host: Arc<Host>,
    /// The runner that was used longest ago comes first.
    kept: Mutex<Vec<KeptRunner>>,
}

struct KeptRunner {
    revision: Revision,
    loaded: Arc<OnceCell<LoadedRunner>>,
    last_used: Instant,
}

struct LoadedRunner {
    runner: LocalRunner,
    redactor: Arc<Redactor>,
}

impl OfferedRunners {
    /// Returns `None` unless the settings allow some code to run here, and there is a sandbox.
    pub async fn new(host: Arc<Host>) -> Option<Self> {
        if !allows_any_repository(&host.config) {
            return None;
        }
        if host.config.review.sandbox == SandboxMode::Off {
            tracing::warn!("this worker runs no reproductions, because its sandbox is off");
            return None;
        }
        let resolver = ReviewerResolver::new(&host.config, &host.folders, None);
        if let Err(error) = resolver.sandbox().await {
            tracing::warn!(%error, "this worker runs no reproductions, because it has no sandbox");
            return None;
        }
        let kept = Mutex::default();
        Some(Self { host, kept })
    }

    pub async fn run(
        &self,
        revision: &Revision,
        request: &RunnerRequest,
    ) -> Result<Value, Failure> {
        let slot = self.slot_for(revision);
        let LoadedRunner { runner, redactor } =
            slot.get_or_try_init(|| self.load(revision)).await?;
        Ok(match request {
            RunnerRequest::Prepare => match runner.prepare().await {
                Ok(description) => json!(redactor.text(&description).into_inner()),
                Err(error) => {
                    // The next review should try again, and not meet this error.
                    lock(&self.kept).retain(|kept| kept.revision != *revision);
                    return Err(worker_failure(redactor.text(&error.cause).into_inner()));
                }
            },
            RunnerRequest::Prove(experiment) => json!(runner.prove(experiment).await),
            RunnerRequest::Replay(proof, patch) => json!(runner.replay(proof, patch).await),
            RunnerRequest::RunTests(patch) => json!(runner.run_tests(patch).await),
        })
    }

    /// Removes the copies of revisions that nobody asks about any more. It never returns.
    pub async fn sweep(&self) {
        loop {
            tokio::time::sleep(SWEEP_INTERVAL).await;
            lock(&self.kept).retain(|kept| {
                let is_in_use = Arc::strong_count(&kept.loaded) > 1;
                is_in_use || kept.last_used.elapsed() < KEEP_FOR
            });
        }
    }

    fn slot_for(&self, revision: &Revision) -> Arc<OnceCell<LoadedRunner>> {
        let mut kept = lock(&self.kept);
        let loaded = match kept.iter().position(|kept| kept.revision == *revision) {
            Some(position) => kept.remove(position).loaded,
            None => Arc::default(),
        };
        if kept.len() >= self.host.config.review.parallel.0 as usize {
            kept.remove(0);
        }
        kept.push(KeptRunner {
            revision: revision.clone(),
            loaded: Arc::clone(&loaded),
            last_used: Instant::now(),
        });
        loaded
    }

    async fn load(&self, revision: &Revision) -> Result<LoadedRunner, Failure> {
        let Host {
            config, folders, ..
        } = &*self.host;
        let project = &revision.pull.project;
        let names = [project.repository.clone(), project.key()];
        let settings = config.proof.for_repository(&names);
        if settings.mode != ProofMode::Always {
            return Err(worker_failure(format!(
                "config.toml does not have mode = \"always\" under [proof] for {}",
                project.repository
            )));
        }

        let revision = revision.clone();
        let loading = self
            .host
            .run_blocking(move |host| host.load_change(&revision));
        let (change, redactor) = loading.await?;
        let resolver = ReviewerResolver::new(config, folders, Some(&change.info));
        let sandbox = resolver.sandbox().await.map_err(worker_failure)?;
        let redactor = Arc::new(redactor);
        let runner = LocalRunner::new(
            Arc::new(change),
            Arc::clone(&redactor),
            sandbox,
            settings,
            folders.data.join("proof"),
        );
        Ok(LoadedRunner { runner, redactor })
    }
}

fn allows_any_repository(config: &Config) -> bool {
    let mut tables = config.proof.repository.values().chain([&config.proof]);
    tables.any(|table| table.mode == Some(ProofMode::Always))
}
