//! Decides whether the code of a change may be run, and makes the [`Runner`] if it may.
//!
//! Every way to run code comes through [`runner_for`], so that no caller can forget a rule.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use crate::config::{ProofMode, ProofSettings, SandboxMode};
use crate::engine::event_log::EventLog;
use crate::engine::options::RunOptions;
use crate::model::{Change, ChangeInfo, ProofObstacle};
use crate::proof::{LocalRunner, Runner, repository_names};
use crate::reviewers::ReviewerResolver;
use crate::store::StoreError;

/// What has led to running code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trigger {
    /// It is part of the review.
    Automatic,
    /// The user has asked for it. That is no agreement to run someone else's code.
    Requested,
}

/// The `[proof]` settings for the repository of a change.
pub fn settings(options: &RunOptions, info: &ChangeInfo) -> ProofSettings {
    let table = &options.config.proof;
    if table.repository.is_empty() {
        return table.for_repository(&[]);
    }
    table.for_repository(&repository_names(info))
}

/// Returns the settings, if they and the user allow the change to run. Whether there is a sandbox
/// shows only in [`runner_for`].
pub fn check_permission(
    options: &RunOptions,
    log: &EventLog,
    trigger: Trigger,
) -> Result<ProofSettings, ProofObstacle> {
    let info = &log.change().info;
    let settings = settings(options, info);
    let panel = &options.panel;
    let obstacle = match settings.mode {
        ProofMode::Off => ProofObstacle::Off,
        // A trial measures what a panel finds, and nothing else.
        _ if panel.is_blind => ProofObstacle::Off,
        ProofMode::Always => return Ok(settings),
        _ if panel.is_unattended => ProofObstacle::NotAllowedOnServer,
        _ if panel.prove => return Ok(settings),
        ProofMode::OnDemand if trigger == Trigger::Automatic => ProofObstacle::OnDemand,
        _ if info.may_have_other_authors && !has_agreed(log) => ProofObstacle::NeedsAgreement,
        ProofMode::Auto | ProofMode::OnDemand => return Ok(settings),
    };
    Err(obstacle)
}

/// Makes what runs the code of the log's change, or says why nothing may run.
pub fn runner_for(
    options: &RunOptions,
    log: &EventLog,
    trigger: Trigger,
) -> BoxFuture<'static, Result<Arc<dyn Runner>, ProofObstacle>> {
    let permission = check_permission(options, log, trigger);
    let runners = options.panel.runners.clone();
    let config = options.config.clone();
    let folders = options.folders.clone();
    let change = Arc::clone(log.change());
    let redactor = Arc::clone(log.redactor());
    Box::pin(async move {
        let settings = permission?;
        if let Some(runners) = runners {
            return Ok(runners.runner(&change, &settings));
        }
        if config.review.sandbox == SandboxMode::Off {
            let reason = "config.toml has sandbox = \"off\"";
            return Err(ProofObstacle::NoSandbox(reason.into()));
        }
        let resolver = ReviewerResolver::new(&config, &folders, Some(&change.info));
        let sandbox = resolver.sandbox().await;
        let sandbox = sandbox.map_err(|error| ProofObstacle::NoSandbox(error.cause))?;
        let change = Arc::new(Change::clone(&change));
        let cache_folder = folders.data.join("proof");
        let runner = LocalRunner::new(change, redactor, sandbox, settings, cache_folder);
        Ok(Arc::new(runner) as Arc<dyn Runner>)
    })
}

/// Stores that the user agrees to run the code of the log's change.
pub fn agree(log: &mut EventLog) -> Result<(), StoreError> {
    let change = Arc::clone(log.change());
    let info = &change.info;
    log.store_mut()
        .agree_to_run(&info.repository, agreement_subject(info))
}

fn has_agreed(log: &EventLog) -> bool {
    let info = &log.change().info;
    let store = log.store();
    match store.has_agreed_to_run(&info.repository, agreement_subject(info)) {
        Ok(has_agreed) => has_agreed,
        Err(error) => {
            tracing::warn!(%error, "cannot read whether the user has agreed to run this change");
            false
        }
    }
}

/// An agreement holds for a whole pull request. Any other series, such as the commits of the
/// default branch, may have a new author in each revision.
fn agreement_subject(info: &ChangeInfo) -> &str {
    match info.pull {
        Some(_) => &info.series,
        None => &info.revision,
    }
}
